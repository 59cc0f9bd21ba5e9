"""The worked example: an arm strikes a box, so that it slides to a target."""
