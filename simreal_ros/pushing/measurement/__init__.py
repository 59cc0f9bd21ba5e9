"""From the box's poses to measured pushes, live or from a file."""
