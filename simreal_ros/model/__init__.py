"""The rig, its kinematics and the physics of a slide. Every other package builds on this one."""
