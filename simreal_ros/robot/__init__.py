"""The arm: its URDF, kinematics, trajectories and actuators."""
