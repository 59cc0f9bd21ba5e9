"""A robot: its configuration, URDF, kinematics, dynamics, trajectories and actuators."""
