"""Slow pushing with feedback: short strokes that bring the box to a pose. See docs/pushing.md."""
