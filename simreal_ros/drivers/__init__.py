"""Drives a real arm: the ``Arm`` protocol, and the guard between any policy and the motors."""
