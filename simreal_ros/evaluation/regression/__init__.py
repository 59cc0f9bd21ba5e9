"""Misses kept as cases, for later policies to be tried against."""
