"""Kinematic calibration: the joints' zeros and the lane's pose, from touches or a jogged pose."""
