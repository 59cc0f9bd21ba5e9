"""Fits a user's own models to recordings, and writes the results back into their files."""
