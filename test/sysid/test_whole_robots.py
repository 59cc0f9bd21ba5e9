"""PD loops, a base that is held or free, windows, payloads and like joints."""

import itertools

import mujoco
import numpy as np
import pytest
from support import ur5e, whole_robots, witness
from support.commands import simreal
from support.whole_robots import GAINS, JOINTS, dog, onboard, trot

from simreal_ros import InputError, identify, validate
from simreal_ros.sysid import splits, windows


def model(**changes):
    return mujoco.MjSpec.from_string(dog(**changes))


def values(found):
    return {one.name: one for one in found.parameters}


@pytest.fixture(scope="module")
def walked():
    return trot(dog(), 4)


@pytest.fixture(scope="module")
def hung():
    return onboard(trot(dog(), 2, held=True, feedforward=0.5))


def test_a_clamped_base_replays_dry_friction_as_a_welded_one_does():
    log = onboard(trot(dog(friction=0.2), 2, held=True), imu=False)
    clamped, welded = model(friction=0.2), model(friction=0.2)
    welded.delete(welded.keys[0])
    welded.delete(welded.joints[0])
    welded.body("trunk").pos = [0, 0, 1]
    errors = [validate(one, log, pd=GAINS, base="fixed").error for one in (clamped, welded)]
    assert errors[0] == pytest.approx(errors[1], rel=0.03)


def test_a_pd_loop_is_replayed_with_its_feedforward_and_its_gains_stated_or_logged(hung):
    stated = validate(model(), hung, pd=GAINS)
    assert np.degrees(stated.error["joints"]) < 0.4  # the log has a finer step than the model
    assert any("clamped" in note for note in stated.notes)
    gains = {
        key: np.full(len(hung["t"]), gain) for key, gain in zip(("kp", "kd"), GAINS, strict=True)
    }
    assert validate(model(), hung | gains).error == stated.error
    assert (
        validate(model(), hung, pd={"*": (1, 1), "*_hip": GAINS, "*knee": GAINS}).error
        == stated.error
    )
    without = {name: column for name, column in hung.items() if "effort" not in name}
    assert validate(model(), without, pd=GAINS).error["joints"] > 4 * stated.error["joints"]


def test_a_trial_is_cut_where_its_gains_change(hung):
    gains = {"kp": np.where(hung["t"] < 1, GAINS[0], 30.0), "kd": np.full(len(hung["t"]), GAINS[1])}
    (trial,) = validate(model(), hung | gains).trials.values()
    assert [one.joints[JOINTS[0]].loop.kp for one in trial.episodes] == [GAINS[0], 30.0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "look like positions.*--pd KP,KD"),
        ({"pd": (0, 1)}, "KP above zero"),
        ({"pd": (1, float("nan"))}, "KP above zero"),
        ({"pd": {"elbow": GAINS}}, "no such joint"),
        ({"pd": GAINS, "base": "loose"}, "fixed or free"),
        ({"pd": GAINS, "total_mass": -1}, "above zero"),
        ({"pd": GAINS, "total_mass": 0.5}, "weighs 4.62 kg"),
    ],
)
def test_conditions_that_cannot_hold_are_refused(hung, options, cause):
    with pytest.raises(InputError, match=cause):
        validate(model(), hung, **options)


def test_gains_are_refused_for_a_servo_and_a_free_base_for_an_arm():
    log = whole_robots.sweep(whole_robots.arm(), 1)
    with pytest.raises(InputError, match="gains of its own"):
        validate(whole_robots.arm(), log, pd=GAINS)
    with pytest.raises(InputError, match="holds the robot in place"):
        validate(whole_robots.arm(), log, base="free")


@pytest.mark.parametrize("sensors", ["imu", "late imu", "pose", "both"])
def test_a_walk_is_replayed_in_windows_from_the_state_that_its_sensors_give(walked, sensors):
    log = onboard(walked, imu=sensors != "pose")
    if sensors in ("pose", "both"):
        log |= {key: walked[key] for key in ("x", "y", "z", "qx", "qy", "qz", "qw")}
    if sensors == "late imu":
        log = {key: np.roll(rows, 4 * key.startswith("imu"))[4:] for key, rows in log.items()}
    result = validate(model(), log, pd=GAINS)
    (trial,) = result.trials.values()
    true = np.column_stack([walked[f"true.v{axis}"] for axis in "xyz"])
    errors = [
        one.bodies["trunk"].velocity - true[round(one.began / 0.005)] for one in trial.episodes
    ]
    assert np.sqrt(np.mean(np.square(errors))) < 0.04
    assert max(one.duration for one in trial.episodes) == pytest.approx(windows.STANDING, abs=0.01)
    assert np.degrees(result.error["joints"]) < 0.7
    assert any("ms late" in note for note in result.notes) == (sensors == "late imu")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda log: onboard(log, imu=False), "legs seem to bear its weight.*--base fixed"),
        (lambda log: {k: v / 9.81 if "imu.a" in k else v for k, v in log.items()}, "accelerometer"),
        (lambda log: {k: np.degrees(v) if "imu.w" in k else v for k, v in log.items()}, "gyro"),
        (lambda log: log | {"imu.qw": log["imu.qx"], "imu.qx": log["imu.qw"]}, "quaternion"),
    ],
)
def test_a_walk_without_a_sound_orientation_is_refused(walked, change, cause):
    with pytest.raises(InputError, match=cause):
        validate(model(), change(onboard(walked)), pd=GAINS)


def test_a_walk_needs_a_floor(walked):
    with pytest.raises(InputError, match="no floor"):
        validate(model(floor=False), onboard(walked), pd=GAINS)


def test_no_piece_that_stands_in_for_a_trial_touches_the_next(hung):
    (trial,) = validate(model(), onboard(trot(dog(), 4, held=True)), pd=GAINS).trials.values()
    pieces = [one for (one,) in splits.with_enough_trials({0: trial.episodes}, []).values()]
    gaps = [b.began - a.began - a.duration for a, b in itertools.pairwise(pieces)]
    assert min(gaps) > 0.05


@pytest.mark.slow
def test_a_walk_gives_the_payload_the_motors_and_the_delay_and_the_copy_keeps_its_motors(tmp_path):
    log = onboard(trot(dog(payload=1.0, gear=0.85, damping=0.08), 10, delay=0.015))
    (file := tmp_path / "dog.xml").write_text(dog())
    np.savetxt(
        tmp_path / "log.csv",
        np.transpose([*log.values()]),
        "%.6f",
        ",",
        header=",".join(log),
        comments="",
    )
    found = simreal(
        "identify", file, tmp_path / "log.csv", "--pd", "12,0.3", "--out", tmp_path / "out"
    )
    m, fitted = (
        mujoco.MjModel.from_xml_path(found["model"]),
        {p["name"]: p for p in found["parameters"]},
    )
    assert found["verdict"] == "better"
    assert m.body_subtreemass[0] == pytest.approx(5.62, abs=0.2)
    assert m.actuator_gear[:, 0] == pytest.approx(0.85, rel=0.04)
    assert not m.actuator_biasprm.any()
    assert found["delay"] == pytest.approx(0.015, abs=0.003)
    assert fitted["hind_left_knee.damping"]["shared"] == "*_knee.damping"
    assert fitted["trunk.payload"]["low"] < 1 < fitted["trunk.payload"]["high"]
    assert not found["actuators"]


@pytest.mark.slow
def test_a_walk_gives_the_armature_and_the_friction_that_grows_with_the_load():
    heavier = dog().replace('armature="0.004"', 'armature="0.008"')
    log = onboard(trot(heavier, 10, delay=0.01, load_friction=0.1))
    found = identify(model(), log, pd=GAINS)
    assert found.actuators.summary()["load_friction"] == pytest.approx(0.1, rel=0.3)
    armature = values(found)["hind_left_knee.armature"]
    assert 0.004 < armature.low < 0.008 < armature.high


@pytest.mark.slow
def test_on_a_stand_the_one_knee_that_is_unlike_the_others_is_named():
    log = onboard(trot(dog(friction=0.1, stiff_knee=0.25), 6, held=True), imu=False)
    found = identify(model(), log, pd=GAINS, base="fixed")
    fitted = values(found)
    assert [note.split("'")[1] for note in found.notes if "unlike" in note] == ["hind_left_knee"]
    assert fitted["hind_left_knee.dry_friction"].mean == pytest.approx(0.35, rel=0.2)
    assert fitted["hind_right_knee.dry_friction"].mean == pytest.approx(0.1, rel=0.25)


@pytest.mark.slow
def test_logged_efforts_give_an_arms_payload_and_leave_its_gains():
    at = np.array([0.02, -0.03, 0.09])
    found = identify(whole_robots.arm(), whole_robots.sweep(whole_robots.arm(3.0, at)))
    fitted, own = values(found), whole_robots.arm().compile()
    assert fitted["wrist_3_link.payload"].mean == pytest.approx(3.0, rel=0.03)
    assert np.linalg.norm([fitted[f"wrist_3_link.payload_{a}"].mean for a in "xyz"] - at) < 0.01
    assert found.model().actuator_gainprm == pytest.approx(own.actuator_gainprm)
    assert all(fitted[f"{name}.gain"].identified for name in ur5e.JOINTS[1:4])


@pytest.mark.slow
def test_a_real_arm_with_a_pd_loop_is_predicted_at_speeds_that_it_was_not_fitted_on(data, tmp_path):
    (run,) = witness.trials(data / "z1_arm/joints.csv").values()
    early, late = (
        {k: v[(run["t"] < 16) == first] for k, v in run.items()} for first in (True, False)
    )
    found = identify(data / "z1_arm/z1.xml", early)
    assert witness.loop_error(found.save(tmp_path), [late], found.delay, found.offsets) < 1.4
    assert any("'jointGripper' stops at" in change for change in found.changes)
