"""Policies: from a target to the speed of a strike."""
