"""The task in MuJoCo: an arm with mass and servos, and a box that can veer, spin and tip."""
