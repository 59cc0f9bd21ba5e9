"""Files that a release wrote. They are never regenerated: they must go on opening as they are."""

from pathlib import Path

import pytest
from helpers import in_process

from simreal_ros import Estimate, Rig
from simreal_ros.evaluation.regression.cases import Case
from simreal_ros.measurement import source
from simreal_ros.policies import catalog

FIRST = Path(__file__).parent / "released" / "0.1.0"
SECOND = FIRST.with_name("0.2.0")


def test_the_first_releases_run_gives_the_estimate_that_it_saved(capsys):
    saved = Estimate.load(FIRST).summary()
    read = in_process(capsys, "calibrate", FIRST)
    assert (read["pushes"], read["notes"]) == (4, [])
    assert read["friction"] == pytest.approx(saved["friction"])
    assert [push.success for push in source.read(FIRST).pushes] == [False, True, False, False]


def test_the_first_releases_rig_loads():
    assert Rig.load(FIRST / "rig.yaml").belief.friction == 0.25


def test_the_second_releases_policy_strikes_as_it_did_in_its_run(rig):
    policy = catalog.make(str(SECOND / "policy.yaml"), rig)
    assert policy.speed_for(1.869) == pytest.approx(3.56, abs=0.005)
    assert policy.nudge_for(1.869, 1.693) == pytest.approx(0.91, abs=0.005)


def test_the_second_releases_case_loads():
    case = Case.load(SECOND / "case.yaml")
    assert (case.target, case.cause, case.world.gain) == (0.5059, "mishap", 0.9005)
