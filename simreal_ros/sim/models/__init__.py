"""The files of a user's own model: MJCF, SDF or URDF."""
