"""Wheeled bases, against rovers whose true values are known. Plain MuJoCo makes their logs."""

import mujoco
import numpy as np
import pytest
from support import rovers
from support.bags import header, make, pose, record
from support.rovers import NOMINAL, TRUE

from simreal_ros import InputError, identify, validate
from simreal_ros.data import sources

OPPOSED = {"port": (1, 1), "starboard": (-1, -1)}
FOUR = {"fl": (1, 1), "fr": (-1, 1), "rl": (1, 1), "rr": (-1, 1)}
TWISTS = ("t", "cmd_v", "cmd_w", "x", "y", "yaw")


def written(folder, text):
    (folder / "rover.xml").write_text(text)
    return folder / "rover.xml"


def true_model(folder, kind):
    """With the true delay, and the geometry of the controller that drove it."""
    stated = f"""<!-- simreal: commands take effect after {rovers.DELAY} s --><custom>
    <numeric name="diff_drive_controller" data="{NOMINAL["radius"]} {NOMINAL["track"]}"/>
    </custom>"""
    return written(folder, kind(**TRUE).replace("<mujoco>", f"<mujoco>{stated}"))


def only(table, names):
    return {name: table[name] for name in names}


def assert_true(found, truth, within):
    fitted = {one.name: one for one in found.parameters}
    for name, value in truth.items():
        assert fitted[name].low <= value <= fitted[name].high, fitted[name]
        assert fitted[name].mean == pytest.approx(value, rel=within.get(name, 0.1))


def as_bag(path, table, stamped):
    def twist(v, w):
        parts = make("geometry_msgs/Vector3", v, 0, 0), make("geometry_msgs/Vector3", 0, 0, w)
        return make("geometry_msgs/Twist", *parts)

    topics = {"/cmd_vel": [], "/odom": []}
    for time, v, w, x, y, yaw in zip(*only(table, TWISTS).values(), strict=True):
        sent = make("geometry_msgs/TwistStamped", header(time), twist(v, w))
        placed = pose((x, y, 0), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))
        placed = make("geometry_msgs/PoseWithCovariance", placed, np.zeros(36))
        still = make("geometry_msgs/TwistWithCovariance", twist(0, 0), np.zeros(36))
        odometry = make("nav_msgs/Odometry", header(time, "odom"), "base_link", placed, still)
        topics["/cmd_vel"].append((time, sent if stamped else sent.twist))
        topics["/odom"].append((time, odometry))
    return record(path, topics)


@pytest.fixture(scope="module")
def log():
    return rovers.drive(rovers.sideways(**TRUE), OPPOSED, 12)


@pytest.mark.slow
def test_wheel_speeds_and_poses_give_the_true_values(faults):
    found = identify(faults / "rover/start.xml", faults / "rover/log.csv")
    truth = {"wheels.radius": 0.047, "wheels.track": 0.24, "left.gain": 0.1, "delay": 0.04}
    assert_true(found, truth, {"wheels.radius": 0.005, "wheels.track": 0.005})


@pytest.mark.slow
def test_twists_and_poses_leave_the_radius_open_and_the_copy_replays_them(faults, tmp_path):
    table = faults / "rover/cmd_vel.csv"
    found = identify(faults / "rover/start.xml", table)
    truth = {"wheels.radius": 0.047, "wheels.track": 0.24, "delay": 0.04}
    # Without the wheels' angles, the delay trades off against the drives' own lag.
    assert_true(found, truth, {"wheels.track": 0.02, "delay": 0.15})
    assert "only their product is seen" in " ".join(found.notes)
    found.save(tmp_path / "out")
    assert validate(tmp_path / "out/start.xml", table).error["position"] < 0.001


@pytest.mark.slow
def test_geometry_is_written_for_other_axes_and_a_welded_parent(log, tmp_path):
    start = written(tmp_path, rovers.sideways(**NOMINAL))
    found = identify(start, log, fit=["wheel_radius", "track", "gain", "delay"])
    found.save(tmp_path / "out")
    m = mujoco.MjModel.from_xml_path(str(tmp_path / "out/rover.xml"))
    data = mujoco.MjData(m)
    mujoco.mj_kinematics(m, data)
    assert m.geom_size[-2:, :2] == pytest.approx(np.tile([0.085, 0.01], (2, 1)), rel=0.01)
    assert data.geom_xpos[-2:, :2] == pytest.approx(np.array([[-0.165, 0], [0.165, 0]]), abs=0.002)


@pytest.mark.parametrize(
    "columns",
    [TWISTS, ("t", "port.command", "starboard.command", "x", "y", "yaw")],
    ids=["twists", "wheel speeds"],
)
def test_poses_without_wheel_angles_tell_the_true_model_from_a_wrong_one(log, tmp_path, columns):
    table = only(log, columns)
    assert validate(true_model(tmp_path, rovers.sideways), table).error["position"] < 0.002
    assert validate(written(tmp_path, rovers.sideways(**NOMINAL)), table).error["position"] > 0.01


def test_a_swivel_caster_is_no_steering(tmp_path):
    caster = """<body pos="0 -.2 -.05"><joint axis="0 0 1" armature="0" damping="1e-4"/>
    <geom size=".005" mass=".02"/><body pos="0 -.02 0"><joint axis="1 0 0" armature="0"/>
    <geom size=".03" mass=".05"/></body></body>"""

    def kind(**values):
        return rovers.sideways(**values).replace(rovers.CASTER.format("0 -.2 -.05"), caster)

    table = only(rovers.drive(kind(**TRUE), OPPOSED, 8), TWISTS)
    assert validate(true_model(tmp_path, kind), table).error["position"] < 0.004


def test_a_skid_steer_replays_its_twists(tmp_path):
    table = only(rovers.drive(rovers.skid_steer(**TRUE), FOUR, 8), TWISTS)
    error = validate(true_model(tmp_path, rovers.skid_steer), table).error
    assert error["position"] < 0.003
    assert error["rotation"] < 0.01


@pytest.mark.parametrize("stamped", [False, True], ids=["Twist", "TwistStamped"])
def test_a_bag_of_twists_and_odometry_with_x_forwards_is_replayed(log, tmp_path, stamped):
    bag = as_bag(tmp_path / "bag", log | {"yaw": log["yaw"] + np.pi / 2}, stamped)
    result = validate(true_model(tmp_path, rovers.sideways), bag)
    assert result.error["position"] < 0.002
    assert "as a diff_drive_controller does" in " ".join(result.notes)


def test_twists_that_pause_time_out(tmp_path):
    times = np.arange(150) / 50
    table = {"t": times, "x": 0.3 * times.clip(0, 1.5), "y": 0 * times, "yaw": 0 * times}
    table |= {"cmd_v": np.where(times <= 1, 0.3, np.nan), "cmd_w": np.where(times <= 1, 0, np.nan)}
    result = validate(written(tmp_path, rovers.skid_steer(**NOMINAL)), table)
    assert result.error["joints"] < 0.3
    assert "time out" in " ".join(result.notes)


@pytest.mark.parametrize("digits", [4, 12])
def test_odometry_from_the_wheels_does_not_confirm_their_geometry(log, tmp_path, digits):
    odometry = {k: v.round(digits) for k, v in rovers.dead_reckoning(log, OPPOSED).items()}
    table, model = only(log, TWISTS) | odometry, true_model(tmp_path, rovers.sideways)
    result = validate(model, table)
    assert list(result.error) == ["joints"]
    assert result.error["joints"] < 0.03
    assert "neither fitted nor confirmed" in " ".join(result.notes)
    with pytest.raises(InputError, match="no such parameter bears on this recording"):
        identify(model, table, fit=["track"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rovers.steered(), "steered by 'steer'"),
        (rovers.mecanum(), "mecanum"),
        (
            rovers.sideways(**TRUE).replace("<velocity", "<position").replace("kv", "kp"),
            "<velocity>",
        ),
        (rovers.sideways(**TRUE).replace('<geom type="plane" size="0 0 1" />', ""), "no floor"),
        (rovers.sideways(**TRUE).replace('<joint type="free" armature="0"/>', ""), "no free base"),
    ],
    ids=["steered", "mecanum", "servos", "floorless", "fixed"],
)
def test_a_model_that_cannot_take_twists_is_refused(log, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        validate(written(tmp_path, text), only(log, TWISTS))


@pytest.mark.gazebo
def test_twists_are_refused_in_gazebo(log, tmp_path):
    joint = """<link name="{0}"/><joint name="{0}_axle" type="continuous"><parent>cart</parent>
    <child>{0}</child><axis><xyz>0 1 0</xyz></axis></joint>"""
    wheels = joint.format("l") + joint.format("r")
    text = f'<sdf version="1.9"><model name="m"><link name="cart"/>{wheels}</model></sdf>'
    (tmp_path / "m.sdf").write_text(text)
    with pytest.raises(InputError, match="runs in Gazebo"):
        validate(tmp_path / "m.sdf", only(log, TWISTS))


@pytest.mark.parametrize(
    ("name", "factor", "cause"),
    [
        ("cmd_w", -1, "does not follow its twists"),
        ("cmd_v", 1000, "does not follow its twists"),
        ("yaw", 57.3, "radians"),
        ("yaw", np.nan, "lacks the heading"),
        ("cmd_w", np.nan, "lack cmd_w"),
        ("cmd_vy", 1, "sideways"),
    ],
)
def test_a_log_that_cannot_be_of_the_drive_is_refused(log, tmp_path, name, factor, cause):
    table = only(log, TWISTS) | {name: factor * log.get(name, log["cmd_v"])}
    with pytest.raises(InputError, match=cause):
        validate(written(tmp_path, rovers.sideways(**NOMINAL)), table)


def test_an_exported_cmd_vel_is_read(tmp_path):
    heads = "t,base.x,base.y,base.yaw (deg),/cmd_vel/twist/linear/x,/cmd_vel/twist/angular/z"
    (tmp_path / "log.csv").write_text(f"{heads}\n0,0,0,90,0.5,0.25\n0.1,0,0,90,0.5,0.25\n")
    (trial,) = sources.read(tmp_path / "log.csv").trials
    firsts = {name: signal.values[0] for name, signal in trial.channels.items()}
    assert firsts == pytest.approx({"cmd_v": 0.5, "cmd_w": 0.25, "yaw": np.pi / 2})
