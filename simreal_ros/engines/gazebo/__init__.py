"""Loads, edits and steps an SDF or a URDF in Gazebo."""
