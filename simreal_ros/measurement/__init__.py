"""From the detections of a box to measured pushes, live or from a file."""
