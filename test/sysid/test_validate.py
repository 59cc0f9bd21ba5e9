"""`simreal validate`, on recordings that MuJoCo made without the package."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import altered, witness
from support.commands import in_process

from simreal_ros import InputError, validate
from simreal_ros.cli.main import main
from simreal_ros.data.recording import PoseSeries
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid import initial_state, residuals

RIGHT_BOX = altered.BOX.replace("<option", '<option cone="elliptic"').replace(
    "<geom", '<geom friction="0.3"'
)
AS_MODELLED = {"gain": 10, "damping": 0.3, "dry_friction": 0, "delay": 0}
GRAVITY = np.array([0, 0, -9.81])


@pytest.fixture
def model(tmp_path):
    def write(text, name="model.xml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def slides(tmp_path):
    return altered.throws(tmp_path / "slides.csv", 0.3, trials=4, scatter=0, noise=2e-4)


@pytest.fixture
def sweeps(tmp_path):
    return altered.sweeps(tmp_path / "sweeps.csv", AS_MODELLED, trials=3, scatter=0, noise=0)


def rewritten(path, change, header=None):
    first = path.read_text().partition("\n")[0]
    return altered.write(
        path, header or first, [change(np.loadtxt(path, delimiter=",", skiprows=1))]
    )


@pytest.mark.parametrize("tossed", [False, True])
def test_the_true_model_replays_its_recording_and_a_wrong_one_does_not(model, tmp_path, tossed):
    source = altered.throws(tmp_path / "r.csv", 0.3, trials=4, scatter=0, noise=2e-4, tossed=tossed)
    assert validate(model(RIGHT_BOX), source).error["position"] < 0.004
    assert validate(model(altered.BOX), source).error["position"] > 0.025


def test_the_errors_of_joints_are_those_of_plain_stepping(model, sweeps, capsys):
    assert validate(model(altered.SERVO), sweeps).error["joints"] < 1e-4
    weak = model(altered.SERVO.replace('kp="10"', 'kp="3"'))
    answer = in_process(capsys, "validate", weak, sweeps)
    expected = witness.arm_error(weak, witness.trials(sweeps).values(), joints=["elbow"])
    assert np.degrees(answer["error"]["joints"]) == pytest.approx(expected, rel=1e-3)
    assert (answer["trials"], len(answer["by_trial"])) == (3, 3)
    assert answer["by_part"] == [{"name": "elbow", **answer["error"]}]
    assert main(["validate", str(weak), str(sweeps)]) == 0
    assert f"joints {expected:.2f}°, over 3 trials in MuJoCo" in capsys.readouterr().out


def test_real_tosses_score_as_they_do_for_the_witness(data, tmp_path):
    source = witness.subset(data / "cube_tosses/tosses.csv", range(40), tmp_path / "t.csv")
    cube, tosses = data / "cube_tosses/cube.xml", map(witness.toss, witness.trials(source).values())
    expected = witness.toss_error(cube, tosses)[0] * witness.CUBE_WIDTH
    assert validate(cube, source).error["position"] == pytest.approx(expected, rel=0.1)


def y_up(rows):
    turn = Rotation.from_rotvec([-np.pi / 2, 0, 0])
    turned = turn * Rotation.from_quat(rows[:, 5:]) * turn.inv()
    return np.c_[rows[:, :2], turn.apply(rows[:, 2:5].copy()), turned.as_quat()]


def one_take(rows):
    """Each slide comes after a rest, and a hand brings the box back after it."""
    pieces, share = [], (1 - np.cos(np.linspace(0, np.pi, 150)))[:, None] / 2
    for trial in np.unique(rows[:, 0]):
        slide = rows[rows[:, 0] == trial, 2:]
        back = slide[-1] + share * (slide[0] - slide[-1])
        pieces += [np.tile(slide[0], (80, 1)), slide, np.tile(slide[-1], (80, 1)), back]
    poses = np.vstack(pieces)
    return np.c_[np.zeros(len(poses)), 0.008 * np.arange(len(poses)), poses]


def glitch(rows):
    rows[20, 2] += 0.4
    return rows


@pytest.mark.parametrize(
    ("change", "header", "note"),
    [
        (y_up, None, "y axis is taken to point up"),
        (lambda rows: rows + np.eye(9)[4] * 0.74, None, "740 mm lower in the model"),
        (lambda rows: rows[:, :4], "trial,t,x,y", ""),
        (lambda rows: rows[:, :5], "trial,t,x,y,z", ""),
        (lambda rows: rows + np.eye(9)[1] * 1000, None, ""),
        (one_take, None, "as if a hand made them: 4"),
        (glitch, None, ""),
    ],
    ids=["y up", "a high table", "x and y", "no orientation", "late", "one take", "a glitch"],
)
def test_slides_as_trackers_record_them_replay_alike(model, slides, change, header, note):
    result = validate(model(RIGHT_BOX), rewritten(slides, change, header))
    assert len(result.trials) == 4
    assert result.error["position"] < 0.005
    assert ("rotation" in result.error) == (header is None)
    assert note in " ".join(result.notes)


def test_names_are_matched_or_both_sides_are_listed(model, sweeps):
    other = '<body pos="1 0 0"><joint name="wrist"/><geom size="0.1"/></body></worldbody>'
    two = model(altered.SERVO.replace("</worldbody>", other), "two.xml")
    rewritten(sweeps, lambda rows: rows, "trial,t,Elbow_joint.command,Elbow_joint.position")
    assert list(validate(two, sweeps).by_part) == ["elbow"]
    rewritten(sweeps, lambda rows: rows, "trial,t,j1.command,j1.position")
    assert (
        "'j1' is taken for the model's 'elbow'" in validate(model(altered.SERVO), sweeps).notes[0]
    )
    with pytest.raises(InputError, match=r"joints 'j1'.*joints 'elbow', 'wrist'.*--match j1=elbow"):
        validate(two, sweeps)
    assert validate(two, sweeps, match={"j1": "elbow"}).error["joints"] < 1e-4
    with pytest.raises(InputError, match="not there"):
        validate(two, sweeps, match={"j1": "knee"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            altered.BOX.replace('type="box"', 'type="brick"'),
            "MuJoCo cannot load .*model.xml.*brick",
        ),
        (altered.BOX[:100], "MuJoCo cannot load .*model.xml.*XML"),
        ('<mujoco><include file="gone.xml"/></mujoco>', "MuJoCo cannot load .*gone.xml"),
        ("<html/>", "not MJCF, SDF or URDF"),
        ('<robot name="r"><xacro:arm/></robot>', "expand them"),
        (altered.SERVO, "nothing that was recorded.*no free bodies and the joints 'elbow'"),
        (
            altered.BOX.replace('<geom name="floor" type="plane" size="5 5 0.1"/>', ""),
            "nothing under",
        ),
    ],
    ids=range(7),
)
def test_a_model_that_cannot_replay_it_is_refused_with_the_cause(model, slides, text, message):
    with pytest.raises(InputError, match=message):
        validate(model(text), slides)


def test_joints_that_cannot_be_the_models_are_refused(model, sweeps):
    unpowered = model(altered.SERVO.replace('<position joint="elbow" kp="10"/>', ""), "limp.xml")
    with pytest.raises(InputError, match="no actuator"):
        validate(unpowered, sweeps)
    with pytest.raises(InputError, match=r"radians|degrees"):
        validate(model(altered.SERVO), rewritten(sweeps, lambda rows: rows * [1, 1, 57.3, 57.3]))
    rewritten(sweeps, lambda rows: rows[:, [0, 1, 3]] / [1, 1, 57.3], "trial,t,elbow.position")
    with pytest.raises(InputError, match="no commands"):
        validate(model(altered.SERVO), sweeps)


def test_a_diverging_model_gets_the_worst_score_and_leaves_no_log(
    model, sweeps, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    unstable = altered.SERVO.replace('kp="10"', 'kp="1e9"').replace("implicitfast", "Euler")
    answer = in_process(capfd, "validate", model(unstable), sweeps)
    assert answer["error"]["joints"] == pytest.approx(np.pi)
    assert len(answer["diverged"]) == 3
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.xml", "sweeps.csv"]


def test_a_urdf_runs_in_mujoco_as_an_object_or_as_an_arm(model, slides, sweeps):
    box = validate(model(altered.BOX_URDF, "box.urdf"), slides, engine="mujoco")
    assert 0.025 < box.error["position"] < 0.2
    arm = validate(model(altered.SERVO_URDF, "arm.urdf"), sweeps, engine="mujoco")
    assert 0.005 < arm.error["joints"] < 0.1


VECTORS = st.tuples(*[st.floats(-1.7, 1.7)] * 3).map(np.array)


@given(VECTORS, VECTORS)
def test_the_rotation_error_is_the_angle_between_the_orientations(first, second):
    one, other = Rotation.from_rotvec([first, second])
    real, simulated = (
        Rollout({"b": np.r_[0, 0, 0, q][None]}) for q in (one.as_quat(), -other.as_quat())
    )
    deviations = residuals.deviations(Episode(0, np.zeros(1), {}, {}, real), simulated)
    assert residuals.error([deviations])["rotation"] == pytest.approx(
        (one.inv() * other).magnitude(), abs=1e-6
    )


@given(VECTORS, VECTORS, VECTORS, st.integers(6, 40))
def test_a_flight_starts_near_its_end_with_its_true_velocities(velocity, spin, tilt, frames):
    velocity = np.add(velocity, [2.5, 0, 0])
    times = np.arange(frames + 20) / 150
    flown = np.minimum(times, times[frames - 1])  # and then it sticks
    places = np.outer(flown, velocity) + np.outer(flown**2 / 2, GRAVITY)
    turns = Rotation.from_rotvec(tilt) * Rotation.from_rotvec(np.outer(flown, 5 * spin))
    first, state = initial_state.body_state(PoseSeries(times, places, turns.as_quat()), GRAVITY)
    assert frames - 4 <= first < frames
    assert state.velocity == pytest.approx(velocity + GRAVITY * times[first], abs=1e-3)
    assert state.angular_velocity == pytest.approx(5 * spin, abs=1e-3)
