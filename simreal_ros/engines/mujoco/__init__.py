"""Loads, edits and steps an MJCF or a URDF in MuJoCo."""
