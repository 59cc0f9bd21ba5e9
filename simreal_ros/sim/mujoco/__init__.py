"""Full physics: an arm with mass, servos and real shapes, and a box that can veer, spin and tip."""
