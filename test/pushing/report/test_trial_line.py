import pytest

from simreal_ros import Calibrator
from simreal_ros.cli import sources
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.report import wording


@pytest.mark.parametrize(("launch", "name"), [(None, "effective friction"), (2.7, "friction")])
def test_a_trial_line_calls_the_friction_what_the_summary_does(capsys, launch, name):
    calibrator = Calibrator("gym")
    push = Push(1, target=1.0, speed=3.0, launch_speed=launch, distance=1.02, success=True)
    calibrator.add(push)
    estimate = calibrator.estimate()
    sources.print_estimate(estimate)
    assert ("effective" in capsys.readouterr().out) == (launch is None)
    line = wording.describe(push, estimate)
    assert line.endswith(f"cm  {name} {wording.interval(estimate.friction)}")
