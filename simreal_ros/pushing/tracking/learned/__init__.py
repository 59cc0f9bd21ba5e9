"""Finds the box without a marker, by a small network trained on rendered images alone."""
