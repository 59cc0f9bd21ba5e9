"""From the sightings of a box to measured pushes, live or from a file."""
