"""Kinematic calibration: the zeros of the joints and the place of the lane, from touches."""
