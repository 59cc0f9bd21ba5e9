"""A correction as one Python module for mjlab, MuJoCo Playground or Isaac Lab."""
