"""Files that a release wrote. They are never regenerated: they must go on opening as they are."""

from pathlib import Path

import pytest
from helpers import in_process

from simreal_ros import Estimate, Rig
from simreal_ros.measurement import source

FIRST = Path(__file__).parent / "released" / "0.1.0"


def test_the_first_releases_run_gives_the_estimate_that_it_saved(capsys):
    saved = Estimate.load(FIRST).summary()
    read = in_process(capsys, "calibrate", FIRST)
    assert (read["pushes"], read["notes"]) == (4, [])
    assert read["friction"] == pytest.approx(saved["friction"])
    assert [push.success for push in source.read(FIRST).pushes] == [False, True, False, False]


def test_the_first_releases_rig_loads():
    assert Rig.load(FIRST / "rig.yaml").belief.friction == 0.25
