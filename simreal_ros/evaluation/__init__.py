"""Verdicts on the trials of any task: sequential tests, the gate, comparisons and JUnit XML."""
