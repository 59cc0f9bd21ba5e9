"""Causes of an error that are not gains, and values of which only a ratio can be seen."""

import math

import mujoco
import numpy as np
import pytest
from support import altered, flawed_robots, witness

from simreal_ros import identify, validate
from simreal_ros.engines.parameters import encoder_offset
from simreal_ros.sysid import explanations
from simreal_ros.sysid.fit import FinalFit, Solution
from simreal_ros.sysid.objective import ParameterSpace
from simreal_ros.sysid.uncertainty import ConfidenceIntervals

pytestmark = pytest.mark.slow

ARM = {
    f"{joint}.{kind}": value
    for joint, values in (("shoulder", (60, 3, 0.4, 0.05)), ("elbow", (25, 1, 0.15, 0.02)))
    for kind, value in zip(("gain", "damping", "dry_friction", "armature"), values, strict=True)
}


def fitted(*files, **options):
    found = identify(*files, **options)
    assert found.verdict == "better"
    return found, {one.name: one for one in found.parameters}


def row(faults, name):
    return fitted(faults / name / "start.xml", faults / name / "log.csv")


def assert_true_arm(found, values):
    assert {name: values[name].mean for name in ARM} == pytest.approx(ARM, rel=0.08)
    assert found.delay < 0.001
    assert math.degrees(found.after.error["joints"]) < 0.05
    assert not found.offsets
    assert not any(one.suspect for one in found.parameters)


def test_gravity_compensation_is_found_in_place_of_stiff_servos(faults):
    found, values = row(faults, "gravcomp")
    assert_true_arm(found, values)
    assert "gravity is now compensated" in found.changes[0]
    assert list(found.model().body_gravcomp[-2:]) == [1, 1]


def test_an_arm_on_a_wall_is_put_on_it(faults):
    found, values = row(faults, "wall")
    assert_true_arm(found, values)
    real = mujoco.MjModel.from_xml_path(str(faults / "wall/true.xml"))
    assert found.model().body("base").quat == pytest.approx(real.body("base").quat, abs=0.02)
    assert any("tilted by 90°" in note for note in found.notes)


def test_values_that_start_next_to_zero_are_found(faults):
    assert_true_arm(*row(faults, "tiny_start"))


def test_a_weak_motor_gets_its_torque_constant(faults):
    _, values = row(faults, "swing_up")
    assert values["elbow.gear"].mean == pytest.approx(0.85, rel=0.03)
    assert values["elbow.dry_friction"].mean == pytest.approx(0.12, rel=0.12)


def test_what_is_seen_only_in_a_ratio_gets_no_tight_interval(faults):
    found, values = row(faults, "resonance")
    truth = {"gain": 40, "damping": 0.45, "dry_friction": 0.05, "armature": 0.02}
    for kind, value in truth.items():
        assert values[f"elbow.{kind}"].low <= value <= values[f"elbow.{kind}"].high
    assert found.delay == pytest.approx(0.008, abs=5e-4)
    assert any("only ratios" in note and "elbow.gain" in note for note in found.notes)


def test_an_offset_is_found_and_travels_with_the_model(faults, tmp_path):
    log = faults / "flawed/offset_both.csv"
    found, values = fitted(faults / "flawed/servo.xml", log)
    assert found.offsets == pytest.approx({"elbow": -math.pi / 6}, abs=0.01)
    others = [one for name, one in values.items() if name != "elbow.offset"]
    assert [one.mean for one in others] == pytest.approx([one.start for one in others], rel=0.01)
    assert any("A tilted base would explain" in note for note in found.notes)
    assert values["elbow.offset"].high == 0
    file, motions = found.save(tmp_path / "out"), witness.trials(log).values()
    error = witness.arm_error(file, motions, found.delay, ["elbow"], found.offsets)
    assert error < 0.1 < 1 < witness.arm_error(file, motions, found.delay, ["elbow"])
    assert np.degrees(validate(file, log).error["joints"]) < 0.1


@pytest.mark.parametrize(
    ("seed", "flaw"),
    [(105, "offset"), (114, "gravcomp"), (108, "wall"), (109, "torque_constant")],
)
def test_the_cause_is_found_on_other_robots(tmp_path, seed, flaw):
    case = flawed_robots.draw(seed, flaw)
    found, values = fitted(*case.write(tmp_path))
    real = mujoco.MjModel.from_xml_string(case.real.xml())
    assert list(found.model().body_gravcomp) == list(real.body_gravcomp)
    for link in case.real.links:
        offset = case.truth[f"{link.name}.offset"]
        assert found.offsets.get(link.name, 0) == pytest.approx(offset, abs=0.05)
    stated = {name: one for name, one in values.items() if name.endswith(("gain", "gear"))}
    assert all(one.low <= case.truth[name] <= one.high for name, one in stated.items())
    assert found.after.fraction_of_motion < found.before.fraction_of_motion / 10


def test_a_value_far_from_its_start_is_suspect_and_a_known_load_gives_a_tight_interval(tmp_path):
    (model := tmp_path / "model.xml").write_text(altered.SERVO.replace('kp="10"', 'kp="0.4"'))
    truth = {"gain": 6.0, "damping": 0.3, "dry_friction": 0, "delay": 0}
    log = altered.sweeps(tmp_path / "log.csv", truth, trials=5, scatter=0.01)
    found, values = fitted(model, log, fit="gain")
    assert values["elbow.gain"].suspect
    assert any(note.startswith("suspect") and "elbow.gain" in note for note in found.notes)
    assert 5.7 < values["elbow.gain"].low < 6 < values["elbow.gain"].high < 6.3


@pytest.mark.parametrize(
    ("offsets", "dropped"), [((0.3, 0.2), True), ((0.3, 0.9), False), ((0, 0), False)]
)
def test_offsets_are_dropped_if_every_interval_holds_zero(offsets, dropped):
    space = ParameterSpace([encoder_offset(name, 0.0) for name in ("shoulder", "elbow")])
    point, half = np.array(offsets, float), np.full(2, 0.5)
    intervals = ConfidenceIntervals(point, half, half, 0 * half)
    final = FinalFit(Solution(point, []), intervals, 8, np.zeros(2, bool), np.eye(2), np.eye(2))
    assert explanations.unsupported(space, final, 0.7) == dropped
    assert not explanations.unsupported(space, final, 0.3)
