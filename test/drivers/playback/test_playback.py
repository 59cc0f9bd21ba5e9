"""What `simreal record` checks before anything moves, and the order in which it plays."""

import re
from contextlib import ExitStack
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, tables
from support.tables import SO101, SO_JOINTS, SO_START, SO_SWAY, UR5E, UR_JOINTS, UR_START, boom

from simreal_ros import InputError
from simreal_ros.drivers.arm import JointReading
from simreal_ros.drivers.guard import Guard, State
from simreal_ros.drivers.operator import Command, OperatorRules, instruction
from simreal_ros.drivers.playback import spline, stand_ins
from simreal_ros.drivers.playback.options import SIMULATED_CONTROLLER, RecordOptions
from simreal_ros.drivers.playback.setup import PlaybackSetup
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.robot import urdf
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.ros.bringup import isolation, record_graph

REAL = {"backend": "ros2_control", "table_height": 0.0}
TWO_JOINTS = urdf.read_chain(urdf.parse(UR5E.read_text()), "upper_arm_link", np.eye(4))
CROOKED = """<mujoco><compiler angle="radian"/><worldbody>
  <geom name="post" type="box" pos="-0.35 0 0.6" size="0.03 0.3 0.3"/>
  <body pos="0 0.1 0.3" euler="0 1.5707963267948966 0.3"><geom size="0.03"/>
    <body name="upper" pos="0 0 0.05" euler="0.2 -1.2 0">
      <joint name="a" axis="0 1 0" pos="0 0 0.02" ref="0.4" range="-3 3"/>
      <joint name="b" axis="1 0 0" pos="0.01 0 0" range="-1 1"/>
      <geom type="capsule" fromto="0 0 0.06 0 0 0.3" size="0.02"/>
      <body name="fore" pos="0 0 0.3">
        <joint name="c" type="slide" axis="0 0 1" ref="0.02" range="-0.1 0.2"/>
        <geom type="box" pos="0 0 0.1" size="0.02 0.03 0.05" euler="0.3 0 0"/></body></body></body>
  </worldbody><actuator><position joint="a" kp="80" kv="4"/><position joint="b" kp="80" kv="4"/>
  <position joint="c" kp="900" kv="30"/></actuator></mujoco>"""


@pytest.fixture
def describe(tmp_path):
    def described(table=None, model=UR5E, **options):
        if not hasattr(table, "exists"):
            table = tables.write(tmp_path / "motion.csv", *(table or tables.wave()))
        options = RecordOptions(
            model=str(model), motion=str(table), out=str(tmp_path / "run"), **options
        )
        with ExitStack() as held:
            return record_graph.describe(options, held, {})

    return described


def setup_of(folder, model, *table, **options):
    motion = tables.write(folder / "motion.csv", *table)
    return PlaybackSetup(RecordOptions(model=str(model), motion=str(motion), **options))


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.sampled_from([25, 100, 500]), st.sampled_from([3, 9]))
def test_the_spline_keeps_to_the_table_and_ignores_its_rounding(seed, rate, digits):
    rng, times = np.random.default_rng(seed), np.arange(4 * rate + 1) / rate
    sizes, rates = rng.uniform(0.1, 0.5, 2), rng.uniform(1, 5, 2)

    def exact(t):
        return np.sin(np.pi * t / 4)[:, None] ** 4 * sizes * np.sin(np.outer(t, rates))

    motion = spline.fitted(TWO_JOINTS, times, exact(times).round(digits))
    fine = np.arange(0, 4, 0.001)
    assert motion.sample(fine + spline.HOLD)[0] == pytest.approx(exact(fine), abs=2.5e-3)
    true = np.abs(np.diff(exact(fine), 2, axis=0)).max() / 1e-6
    assert np.abs(motion.accelerations(fine + spline.HOLD)).max() < 1.3 * true + 1.5
    assert not motion.velocities[[0, -1]].any()


def test_sparse_rows_may_reach_a_limit_and_do_not_pass_it(describe):
    rows = np.tile(UR_START, (4, 1)).astype(float)
    rows[:, 5] = 5.5, 6.283185, 6.283185, 5.9
    assert describe(([0, 2, 3, 5], rows))


def swayed(joint, to, seconds=6.0):
    return tables.wave(seconds, sway=np.eye(6)[joint] * (to - UR_START[joint]))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (swayed(5, 7.0, 20), {}, "outside its limits"),
        (swayed(5, 3.0, 2), {}, "above its velocity limit"),
        (tables.wave(), {"max_speed": 0.5}, "a speed of 0.8"),
        (swayed(5, 0.3, 0.8), {}, r"an acceleration of 1\d.* at 0.4\d s"),
        (swayed(0, 1.5, 2), {"max_acceleration": 30}, "moves the tool at"),
        (swayed(1, 0.1), {}, "into the table"),
        (tables.wave(), {"table_height": 0.4}, "into the table"),
        (swayed(2, 3.0), {"table_height": -2.0}, "links '.*' and '.*' would meet at 2"),
        (
            ([0, 1, 1.01, 2], np.add(UR_START, [[0], [0], [0.3], [0.3]])),
            {},
            "jumps or jerks at 1.0",
        ),
        (([0, 2000], [UR_START] * 2), {}, r"t \(ms\)"),
        (([0, 1, 1], [UR_START] * 3), {}, "line 4: 't' must increase"),
        (([0], [UR_START]), {}, "two rows"),
        (([0, 1], [UR_START[:5]] * 2, UR_JOINTS[:5]), {}, "no commands for wrist_3_joint"),
        (([0, 1], [UR_START] * 2, [*UR_JOINTS[:5], "w"]), {}, "commands 'w', which is no joint"),
        (([0, 1], np.degrees([UR_START] * 2)), {}, "the first row of .* outside its limits"),
        (None, {"backend": "ros2_control"}, "say where the table is"),
        (None, {"backend": "ros2_control", "robot": "ur5e"}, "say where the table is"),
        (None, {"port": "/dev/null"}, "'port' is not for the backend mujoco"),
        (None, REAL | {"alter": 0}, "'alter' is not for the backend ros2_control"),
        (None, {"backend": "emulator"}, "servos need their protocol"),
        (None, {"max_acceleration": float("nan")}, "must be from"),
    ],
)
def test_what_is_refused_before_anything_starts(describe, tmp_path, table, options, message):
    with pytest.raises(InputError, match=message):
        describe(table, **options)
    assert not (tmp_path / "run").exists()


def test_a_motion_that_is_clear_but_whose_brake_is_not(describe, tmp_path):
    """The tool skims the table on a curve in joint space, which a straight brake cuts."""
    times, rows = tables.wave(1.6, sway=[0, 0.5, 0, 0, 0, 0])
    rows[:, 2] -= 2.2 * (rows[:, 1] - rows[0, 1]) ** 2 + 0.5 * (rows[:, 1] - rows[0, 1])
    robot = setup_of(tmp_path, UR5E, times, rows).robot
    lowest = robot.links.heights(rows)[:, 2:].min()
    options = {"max_acceleration": 50.0, "overrides": ("arm.ignore=[upper_arm_link]",)}
    assert describe((times, rows), table_height=lowest - 0.1, **options)
    with pytest.raises(InputError, match="brake after a stop"):
        describe((times, rows), table_height=lowest - 0.002, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("-1.300000", "", 1), "line 2: .* has no value"),
        (lambda text: text.replace("3_joint.command", "3_joint.command (N m)"), "be a position"),
        (lambda text: text.replace(".command", ".position"), "needs a header"),
    ],
)
def test_a_table_is_never_mended(describe, tmp_path, change, message):
    file = tables.write(tmp_path / "own.csv", *tables.wave())
    file.write_text(change(file.read_text()))
    with pytest.raises(InputError, match=message):
        describe(file)


def test_a_spreadsheet_in_degrees_gives_the_same_motion(tmp_path):
    times, rows = tables.wave()
    plain = setup_of(tmp_path, UR5E, times, rows).motion
    file = tables.write(
        tmp_path / "own.csv", 1000 * times + 50, np.degrees(rows)[:, ::-1], UR_JOINTS[::-1]
    )
    header, body = file.read_text().replace(",", ";").split("\n", 1)
    header = header.replace("t;", "t (ms);", 1).replace("command", "command (deg)")
    file.write_text(f"{header}\r\n{body.replace('.', ',')}", encoding="utf-8-sig")
    own = PlaybackSetup(RecordOptions(model=str(UR5E), motion=str(file))).motion
    assert own.sample(times)[0] == pytest.approx(plain.sample(times)[0], abs=1e-4)


def test_a_simulated_run_is_kept_from_any_real_device(describe, tmp_path):
    settings = ("hardware.controller=real_one", "hardware.port=/dev/null")
    graph = describe(overrides=settings, alter=3, namespace="left")
    assert (graph.namespace, graph.keeps_to_loopback) == ("/simulated/left", True)
    assert graph.environment["ROS_DOMAIN_ID"] != "0"
    robot = setup_of(tmp_path, UR5E, *tables.wave(), overrides=settings).robot
    assert robot.hardware.controller == SIMULATED_CONTROLLER
    knowing = [
        name for name, own in graph.nodes.items() if "world.urdf" in str(own) or "alter" in own
    ]
    assert knowing == ["simulated_arm"]
    with pytest.raises(InputError, match="already exists"):
        describe(alter=3)

    table = (*tables.wave(2, SO_START, SO_SWAY), SO_JOINTS)
    driver = describe(table, SO101, backend="emulator", robot="so101", overrides=settings).nodes[
        "driver"
    ]
    own = RecordOptions(
        **{k: driver[k] for k in ("model", "motion", "backend", "robot")}, overrides=driver["set"]
    )
    assert re.search(r"/simreal-\w+/port$", PlaybackSetup(own).robot.hardware.port)


def test_a_real_arm_has_a_console_and_nothing_that_gives_the_go(describe):
    assert list(describe(**REAL).nodes) == ["recorder", "driver", "console"]


def test_real_servos_need_their_zeros(describe):
    table = (*tables.wave(2, SO_START, SO_SWAY), SO_JOINTS)
    with pytest.raises(InputError, match="is not aligned"):
        describe(table, SO101, backend="hardware", robot="so101", port="/dev/null")


def test_a_second_run_cannot_have_the_controller(describe):
    lock = isolation.try_claim("arm77", "/joint_trajectory_controller")
    with lock, pytest.raises(InputError, match="another run drives"):
        describe(**REAL, domain=77)


def test_an_mjcf_is_checked_where_mujoco_has_its_shapes(describe, tmp_path):
    model = tmp_path / "arm.xml"
    model.write_text(CROOKED)
    table = (*tables.wave(3, [0.4, 0, 0], [0.3, 0.2, 0.05]), "abc")
    robot = setup_of(tmp_path, model, *table).robot
    m = mujoco.MjModel.from_xml_string(
        CROOKED.replace("<geom name", '<geom type="plane" pos="0 0 -2" size="0 0 1"/><geom name')
    )
    data, links = mujoco.MjData(m), [robot.links.names.index(name) for name in ("upper", "fore")]
    for pose in np.random.default_rng(0).uniform(*m.jnt_range.T, (20, 3)):
        data.qpos[:] = pose
        mujoco.mj_kinematics(m, data)
        heights = [mujoco.mj_geomDistance(m, data, 0, geom, 9, None) - 2 for geom in (3, 4)]
        assert robot.links.heights(pose)[links] == pytest.approx(heights, abs=2e-4)

    assert describe(table, model)
    with pytest.raises(InputError, match="'post' and 'fore' would meet"):
        describe((*tables.wave(6, [0.4, 0, 0], [-1.6, 0, 0]), "abc"), model)
    with pytest.raises(InputError, match="no limits of speed"):
        describe(table, model, **REAL)
    model.write_text(CROOKED.replace('<geom size="0.03"/>', '<freejoint/><geom size="0.03"/>'))
    with pytest.raises(InputError, match="free joint"):
        describe(table, model)


@pytest.mark.parametrize(
    ("angle", "message"), [(2.0, "'rod' into the table"), (-0.9, "'wall' and 'rod' would meet")]
)
def test_a_lone_upright_link_is_checked_too(describe, tmp_path, angle, message):
    model = tmp_path / "rod.xml"
    model.write_text(
        """<mujoco><worldbody><body pos="0 0 0.1"><geom size="0.03"/>
        <body name="wall" pos="-0.2 0 0.2"><geom type="box" size="0.01 0.1 0.1"/></body>
        <body name="rod"><joint name="a" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.4" size="0.02"/>
        </body></body></worldbody></mujoco>"""
    )
    assert describe((*tables.wave(6, [0], [1.0]), "a"), model)
    with pytest.raises(InputError, match=message):
        describe((*tables.wave(6, [0], [angle]), "a"), model)


def test_a_simulated_arm_has_the_delay_that_its_file_asks_for(tmp_path):
    model = tmp_path / "arm.xml"
    text, paths = (ROOT / "examples/arm.xml").read_text(), []
    for note in ("", "<!-- simreal: commands take effect after 0.02 s -->"):
        model.write_text(text.replace("<option", f"{note}<option"))
        robot = setup_of(tmp_path, model, [0, 1], [[0, 0]] * 2, ["shoulder", "elbow"]).robot
        arm = stand_ins.MujocoArm(model, robot.chain.names, robot.home)
        controller = stand_ins.SimulatedController(arm, ModelFiles(model), robot)
        for _ in range(4000):
            controller.cycle()
        controller.follow(robot.chain.names, np.array([0.2]), np.array([[-0.5, 0.5]]), None)
        paths.append([controller.cycle().positions for _ in range(200)])
    assert np.array(paths[1][60:]) == pytest.approx(np.array(paths[0][50:-10]), abs=2e-3)


class Puppet:
    """An arm that is wherever it is told to be."""

    holding = lets_go = stopping = False
    interlock, answers, sunk_to, longest_gap, cut_out = "", True, None, np.inf, np.inf

    def __init__(self, setup, at):
        self.at, self.temperatures, self.sent, self.playing, self.now = (
            np.array(at),
            {},
            [],
            None,
            0.0,
        )
        self.guard = Guard(setup.robot, self, setup.task())
        self.run()

    def poll(self, now):
        if self.playing:
            self.at = self.playing[0].sample(now - self.playing[1])[0]
        return JointReading(self.at, 0 * self.at)

    def follow(self, motion, now, sets_down=False):
        self.playing = motion, now
        self.sent.append(motion)

    def hold(self):
        self.playing = None

    def engage(self):
        return False

    def connect(self):
        pass

    def check(self, motion):
        pass

    def run(self, seconds=30):
        for _ in range(round(10 * seconds)):
            self.now += 0.1
            self.guard.cycle(self.now)
            if self.guard.state is State.READY:
                self.guard.play(self.guard.task.trajectory, self.now, at_once=False)

    def go(self, seconds=30):
        """Returns the top speed of what that go set off."""
        count = len(self.sent)
        self.guard.go(self.now)
        self.run(seconds)
        (motion,) = self.sent[count:]
        return np.abs(motion.sample(motion.dense_times())[1]).max()


def test_each_pass_needs_its_go_and_a_stop_brings_back_the_slow_one(tmp_path):
    arm = Puppet(
        setup_of(tmp_path, UR5E, *tables.wave(), max_acceleration=5.0), np.add(UR_START, 0.15)
    )
    assert not arm.sent
    arm.go()
    home = arm.sent[0]
    assert np.abs(home.accelerations(np.linspace(0, home.duration, 50))).max() <= 5.001
    assert "25% of its speed" in instruction(arm.guard, arm.now)
    slow = arm.go()
    assert "FULL SPEED" in instruction(arm.guard, arm.now)
    assert arm.go(2.5) == pytest.approx(4 * slow)
    arm.guard.stop("a test")
    arm.guard.clear()
    arm.run(1)
    arm.go()
    assert arm.go() == pytest.approx(slow)
    assert not arm.guard.task.done
    assert arm.go() == pytest.approx(4 * slow)
    assert arm.guard.task.done
    with pytest.raises(InputError):
        arm.guard.go(arm.now)


def test_the_way_to_the_start_is_checked_against_the_arm_itself(tmp_path):
    model = tmp_path / "arm.xml"
    model.write_text(
        CROOKED.replace(
            'pos="-0.35 0 0.6" size="0.03 0.3 0.3"', 'pos="0.21 0 0.62" size="0.005 0.3 0.005"'
        )
    )
    arm = Puppet(setup_of(tmp_path, model, [0, 1], [[0.15, 0, 0]] * 2, "abc"), [0.8, 0, 0])
    with pytest.raises(InputError, match="'post' and 'fore' meet on the way"):
        arm.guard.go(arm.now)
    assert not arm.sent


def test_pause_stops_an_arm_whose_run_cannot_pause():
    rules = OperatorRules(pauses=False)
    rules.see(State.STRIKING.value, 0.0)
    assert (rules.meaning("pause", 9.0), "pause" in rules.help) == (Command.STOP, False)


def test_the_set_points_of_servos_are_their_own_profiles(make_desk, tmp_path):
    desk = make_desk("so101")
    desk.bench.remove_box()
    desk.box_in_sight = False
    desk.arm.close()
    table = (*tables.wave(1.5, SO_START, SO_SWAY), SO_JOINTS)
    own = {
        "backend": "emulator",
        "robot": "so101",
        "overrides": tuple(one for one in desk.settings if one.startswith("hardware.")),
    }
    setup = setup_of(tmp_path, SO101, *table, **own)
    desk.arm = ServoArm(setup.robot)
    desk.guard = Guard(setup.robot, desk.arm, task := setup.task())
    desk.homed()
    for _ in range(2):
        desk.go()
        desk.guard.play(task.trajectory, desk.now(), at_once=False)
        apart = []
        while desk.guard.state is State.STRIKING:
            desk.run(0.01)
            if (points := desk.arm.set_points(desk.bench.time)) is not None:
                apart.append(points - desk.physics.profile)
    assert task.done
    assert np.abs(apart).max() < 0.004


def test_a_last_link_without_a_tool_frame_is_timed_at_its_far_end(describe, tmp_path):
    model, table = boom(tmp_path), (*tables.wave(2, [0], [0.8]), ["turn"])
    with pytest.raises(InputError, match=r"moves the tool at 1\.6"):
        describe(table, model, overrides=("hardware.max_tool_speed=1",), **REAL)
    slow = setup_of(tmp_path, model, *table).task().trajectory
    assert np.abs(slow.sample(slow.dense_times())[1]).max() == pytest.approx(0.25, abs=0.002)


def test_a_finger_that_mimics_another_is_kept_off_the_table(describe, tmp_path):
    model, times = boom(tmp_path, gripper=True), [0, 2]
    options = {"table_height": 0.065}
    assert describe((times, [[0, 0.01], [0.3, 0.02]], ["turn", "upper"]), model, **options)
    with pytest.raises(InputError, match="'lower_finger' and 'the table' would meet"):
        describe((times, [[0, 0.01], [0.3, 0.03]], ["turn", "upper"]), model, **options)


def test_a_gripper_may_be_closed(describe, tmp_path):
    table = (*tables.wave(2, [0], [0.3]), ["turn"])
    assert describe(table, boom(tmp_path, gripper=True), overrides=("arm.hold.upper=0",))


def test_a_gripper_may_read_a_little_beyond_its_limit(tmp_path):
    table, held = (*tables.wave(2, [0], [0.3]), ["turn"]), ("arm.hold.upper=0.04",)
    setup = setup_of(tmp_path, boom(tmp_path, gripper=True), *table, overrides=held)
    trajectory, chain = setup.task().trajectory, setup.robot.chain
    assert trajectory.executed_by(chain, np.array([0, 0.0404])).positions[0, 1] == 0.04
    with pytest.raises(InputError, match="outside its limits"):
        trajectory.executed_by(chain, np.array([0, 0.05]))


def test_a_plane_that_is_a_wall_is_an_obstacle(describe, tmp_path):
    model = tmp_path / "arm.xml"
    wall = 'type="plane" pos="-0.32 0 0" zaxis="1 0 0" size="0 0 1"'
    model.write_text(CROOKED.replace('type="box" pos="-0.35 0 0.6" size="0.03 0.3 0.3"', wall))
    assert describe((*tables.wave(3, [0.4, 0, 0], [0.3, 0.2, 0.05]), "abc"), model)
    with pytest.raises(InputError, match="'post' and 'fore' would meet"):
        describe((*tables.wave(6, [0.4, 0, 0], [-1.6, 0, 0]), "abc"), model)


def test_a_table_is_not_carried_over_to_a_model_with_another_origin(describe, tmp_path):
    raised, file = tmp_path / "raised.urdf", tmp_path / "robot.yaml"
    robot = urdf.parse(boom(tmp_path).read_text())
    urdf.attach(robot, "floor", "base", np.array([0, 0, 0.8]), 0.0)
    raised.write_bytes(ElementTree.tostring(robot))
    file.write_text(
        "{format: 1, arm: {urdf: boom.urdf}, table: {origin: [0, 0, 0]},"
        " hardware: {max_tool_speed: 2}}"
    )
    table, real = (*tables.wave(2, [0], [0.3]), ["turn"]), {"backend": "ros2_control"}
    assert describe(table, tmp_path / "boom.urdf", robot=str(file), **real)
    with pytest.raises(InputError, match=r"0\.800 m higher"):
        describe(table, raised, robot=str(file), **real)
    assert describe(table, raised, robot=str(file), table_height=0.8, **real)
    with pytest.raises(InputError, match=r"base is at 0\.8 m"):
        describe(table, raised, **real)


def test_a_way_to_another_home_does_not_lift_the_limit_on_jogging(tmp_path):
    via = ("hardware.via={shoulder_pan_joint: 1.0}",)
    setup = setup_of(tmp_path, UR5E, *tables.wave(), overrides=via)
    arm = Puppet(setup, np.add(UR_START, [2.5, 0, 0, 0, 0, 0]))
    with pytest.raises(InputError, match="too far from its start"):
        arm.guard.go(arm.now)


def test_a_go_for_the_way_back_never_plays_at_full_speed(tmp_path):
    """The table ends where noise decides whether the arm counts as at its start."""
    arm = Puppet(setup_of(tmp_path, boom(tmp_path), [0, 0.5], [[0], [0.1]], ["turn"]), [0.0])
    arm.go(), arm.go()
    arm.playing, arm.at = None, np.array([0.1001])
    arm.run(0.1)
    assert "slowly to its start" in instruction(arm.guard, arm.now)
    arm.at = np.array([0.0999])
    arm.run(0.1)
    arm.go()
    assert not arm.guard.task.done
    assert "FULL SPEED" in instruction(arm.guard, arm.now)


def test_a_step_between_two_of_many_points_is_seen():
    times = np.r_[np.arange(200) * 0.25, 49.752]
    positions = np.zeros((201, 2))
    positions[-1, 0] = 0.5
    with pytest.raises(InputError, match="above its velocity limit"):
        Trajectory(TWO_JOINTS.names, times, positions, 0 * positions).check_limits(TWO_JOINTS)
