"""Writes a calibrated friction into a copy of the user's own model."""
