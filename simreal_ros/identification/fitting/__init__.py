"""Finds the values that make a replay agree with its recording, and how sure they are."""
