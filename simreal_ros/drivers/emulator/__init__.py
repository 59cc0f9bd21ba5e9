"""Emulated servos on a pseudo-terminal. They share no code with the driver that they test."""
