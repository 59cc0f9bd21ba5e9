"""Verdicts on the trials of any task: sequential tests, the gate and comparisons."""
