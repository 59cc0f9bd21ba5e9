"""Marks for single cases of a parametrised test."""

import pytest


def slow(*values):
    """A case that `make test` leaves out, since a quick case shows the same behaviour."""
    return pytest.param(*values, marks=pytest.mark.slow)
