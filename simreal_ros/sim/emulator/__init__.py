"""Servos on a pseudo-terminal, and a world for them to move in: a dry run of the hardware."""
