"""Writes a calibration back into the files of the user's own simulator."""
