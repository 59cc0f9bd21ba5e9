"""Designed motions, judged by a replay in plain MuJoCo, by the guard's checks and by `identify`."""

import re

import mujoco
import numpy as np
import pytest
from support import ROOT, designed, ur5e, whole_robots
from support.commands import in_process
from support.marks import slow

import simreal_ros
from simreal_ros import InputError, Rig
from simreal_ros.cli.main import main
from simreal_ros.drivers import motions
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.sysid.design import designer, rehearsal
from simreal_ros.sysid.design.arm import ServoedArm
from simreal_ros.sysid.design.envelope import MotionLimits, envelope
from simreal_ros.sysid.design.information import Knowledge
from simreal_ros.sysid.design.shapes import ArmShapes
from simreal_ros.sysid.design.surrogate import Aims, Surrogate

ARM = ROOT / "examples/arm.xml"


def changed(folder, *pairs, text=None, name="changed.xml"):
    text = text or ARM.read_text()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)
    return folder / name


def columns(motion):
    header, *rows = motion.table().decode().splitlines()
    return dict(zip(header.split(","), np.loadtxt(rows, delimiter=",").T, strict=True))


def opened(path, **limits):
    arm = ServoedArm(path)
    shapes = ArmShapes(arm, None, None)
    return arm, shapes, envelope(arm, shapes, MotionLimits(**limits))


@pytest.mark.parametrize("kind", ["ur5e", "scara", slow("so101"), slow("seven joints")])
def test_every_joint_moves_and_no_altered_arm_breaks_a_limit(kind, tmp_path, capsys):
    path, file = designed.arms(tmp_path)[kind], tmp_path / "motion.csv"
    found = in_process(capsys, "design", path, "--seconds", 5, "--max-speed", 0.9, "--out", file)
    table = designed.read_table(file)
    assert list(table) == ["t", *(f"{name}.command" for name in found["joints"])]
    assert table["t"] == pytest.approx(np.arange(501) / 100)
    assert file.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    for values in (None, designed.altered(path, 0)):
        played = designed.replay(path, table, values)
        assert (played.touched, played.beyond) == (set(), [])
        for name, joint in found["joints"].items():
            commands, scale = table[f"{name}.command"], 0.2 if joint["unit"] == "m" else 1
            assert [*commands[:20], *commands[-20:]] == pytest.approx([joint["start"]] * 40)
            assert np.abs(np.diff(commands, 2)).max() <= 4 * scale * 0.01**2
            assert joint["max_speed"] <= 0.9 * scale
            assert 0.3 < np.abs(played.speeds[name]).max() / joint["max_speed"] <= 1
            assert np.abs(played.efforts[name]).max() <= 0.8
    if kind in ("ur5e", "so101"):
        rig, names = Rig.load(kind), tuple(found["joints"])
        rows = np.column_stack([table[f"{name}.command"] for name in names])
        sent = Trajectory(names, table["t"], rows, np.gradient(rows, 0.01, axis=0))
        motion = sent.executed_by(rig.chain, rows[0, [names.index(n) for n in rig.chain.names]])
        motions.check_tool_speed(rig, motion)
        if kind == "so101":  # the other rig adds a striker
            Clearance(rig, motion.positions[0]).check_low_motion(motion, "motion")


def test_the_replay_and_the_rehearsal_both_see_a_motion_that_is_not_safe():
    arm, shapes, limits = opened(ur5e.URDF)
    times = np.arange(201) / 100
    dive = limits.start + np.outer(1 - np.cos(np.pi * times / 2), [0, 1.0, 0, 0, 0, 0])
    table = {"t": times} | {f"{name}.command": dive[:, k] for k, name in enumerate(arm.names)}
    assert any("table" in pair for pair in designed.replay(ur5e.URDF, table).touched)
    did = rehearsal.rehearse(arm, shapes, dive, 0.01)
    text = "\n".join(rehearsal.breaches(arm, shapes, limits, did))
    for part in ("and the table meet", "'shoulder_lift_joint' moves at 1.5", "the tool moves at"):
        assert part in text


def test_the_rehearsal_measures_the_effort_that_plain_mujoco_does(tmp_path, monkeypatch):
    monkeypatch.setattr(rehearsal, "doubts", lambda arm, start: [])
    path = designed.arms(tmp_path)["seven joints"]
    arm, shapes, limits = opened(path)
    times = np.arange(201) / 100
    rows = limits.start + np.outer(np.sin(np.pi * times / 2) ** 4, 0.3 * limits.speed)
    table = {"t": times} | {f"{name}.command": rows[:, k] for k, name in enumerate(arm.names)}
    did, played = rehearsal.rehearse(arm, shapes, rows, 0.01), designed.replay(path, table)
    plain = [np.abs(played.efforts[name]).max() for name in arm.names[:7]]
    assert did.effort[:7] / ([87] * 4 + [12] * 3) == pytest.approx(plain, rel=0.05, abs=0.005)


def test_the_surrogate_has_the_slope_of_its_own_cost():
    arm, shapes, limits = opened(ROOT / "urdf/so101.urdf", effort=0.2, tool_speed=0.3)
    quick = Surrogate(
        arm, shapes, limits, Knowledge(arm, 1e-3, 300), rehearsal.doubts(arm, limits.start), 3
    )
    rng, ones = np.random.default_rng(0), np.ones(6)
    sines = np.sin(np.outer(quick.times, np.arange(1, 9)) * np.pi / 3)
    commands = limits.start + sines @ rng.normal(0, 0.3, (8, 6))
    aims = Aims(np.zeros((2, 6)), ones, ones, 1.0, np.full(len(shapes.required), 2.0))
    quick.linearise(commands)
    for wanted, turn in ((None, 0), (aims, 1)):
        nudge = 1e-7 * sines @ rng.normal(0, 1, (8, 6))
        up, down = (quick.cost(commands + side * nudge, wanted, 1.0, turn)[0] for side in (1, -1))
        slope = quick.cost(commands, wanted, 1.0, turn)[1]
        assert (up - down) / 2 == pytest.approx((slope * nudge).sum(), rel=1e-3)


def test_a_gap_changes_with_the_joints_as_its_slope_says():
    arm, shapes, _ = opened(ur5e.URDF)
    pose, nudge = np.array([[0.3, -0.1, 0.2, 0.4, 0.5, 0.6]]), np.linspace(1e-3, -1e-3, 6)
    gaps, slopes = shapes.slopes(pose, 2)
    after = {gap.pair: gap.distance for gap in shapes.gaps(arm.qpos(pose + nudge), 3)}
    assert any("the table" in shapes.described(gap.pair) for gap in gaps)
    assert [after[gap.pair] - gap.distance for gap in gaps] == pytest.approx(
        slopes @ nudge, abs=3e-5
    )


def test_the_predicted_intervals_are_about_those_of_identify(tmp_path):
    """The arm is damped, so that it has stopped ringing when the log begins."""
    path = changed(tmp_path, 'damping="0.2"', 'damping="0.8"')
    motion = designer.design(path, 6)
    log = designed.log_of(path, columns(motion), designed.altered(path, 0), 1e-3, 0)
    found = simreal_ros.identify(path, log)
    widths = {one.name: one.high - one.low for one in found.parameters}
    factors = [(one.high - one.low) / widths[one.name] for one in motion.parameters]
    assert found.improved
    assert 0.4 < np.median(factors) < 2.5
    sines = motion.limits.start + [0.25, 0.4] * np.sin(np.outer(motion.times, [4, 2.5]))
    plain = Knowledge(motion.arm, 1e-3, len(sines)).predicted(sines, 0.01)
    pairs = zip(motion.parameters, plain, strict=True)
    assert (
        np.median([(one.high - one.low) / (other.high - other.low) for one, other in pairs]) < 0.8
    )


def test_a_motion_aims_at_what_an_earlier_recording_left_unknown(tmp_path):
    """That recording was slow, so it showed the gains, but no inertia."""
    times, truth = np.arange(301) / 50, designed.altered(ARM, 1)
    slowly = {"t": times, "shoulder.command": -0.5 + 0.5 * np.sin(0.6 * times) ** 2}
    slowly["elbow.command"] = 0.8 * np.sin(0.6 * times) ** 2
    simreal_ros.identify(ARM, designed.log_of(ARM, slowly, truth, 1e-3, 1)).save(tmp_path / "fit")
    earlier = simreal_ros.Correction.load(tmp_path / "fit")
    motion = designer.design(ARM, 4, earlier=earlier)
    found = {one.name: one for one in motion.parameters}
    assert found["elbow.gain"].value == pytest.approx(earlier.values["elbow.gain"])
    armature = found["elbow.armature"]
    assert armature.high - armature.low < np.ptp(armature.earlier) / 3

    def worth(correction):
        """That of a little information on the shoulder's gain, beside some on an armature."""
        known = Knowledge(motion.arm, 1e-3, 400, correction)
        slopes = np.diag(known.cost(np.zeros((6, len(found), len(found))))[1][0])
        return slopes[list(found).index("shoulder.gain")] / slopes[list(found).index(armature.name)]

    assert worth(earlier) < worth(None) / 3
    with pytest.raises(InputError, match=r"the correction is not of ur5e\.urdf"):
        designer.design(ur5e.URDF, earlier=earlier)


def test_an_arm_that_rings_keeps_its_speed_wherever_its_resonances_are():
    table = columns(designer.design(ARM, 6))
    for seed in range(100, 110):
        speeds = designed.replay(ARM, table, designed.altered(ARM, seed)).speeds
        assert np.abs([*speeds.values()]).max() <= 1


def test_stated_limits_hold_and_a_seed_repeats(tmp_path, capsys):
    line = ["design", ARM, "--seconds", 4, "--rate", 50, "--table", 0.42, "--clearance", 0.03]
    line += ["--range", "elbow=-1:0", "--start", "elbow=-0.2", "--max-tool-speed", 0.2]
    line += ["--start", "shoulder=-0.1", "--max-acceleration", 2, "--max-travel", 0.5]
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    for file, seed in zip(files, (3, 3, 4), strict=True):
        assert main([*map(str, line), "--seed", str(seed), "--out", str(file)]) == 0
    assert "at least 3 cm from a table at z = 0.42 m" in capsys.readouterr().out
    assert files[0].read_bytes() == files[1].read_bytes() != files[2].read_bytes()
    table = designed.read_table(files[0])
    assert table["elbow.command"][0] == -0.2
    assert -0.7 <= table["elbow.command"].min() < -0.3
    played = designed.replay(ARM, table)
    lift, bend = played.positions["shoulder"], played.positions["elbow"]
    tip = 0.25 * np.exp(-1j * lift) + 0.2 * np.exp(-1j * (lift + bend))
    assert bend.max() < 0
    assert 0.5 + tip.imag.min() - 0.02 > 0.42 + 0.03
    assert np.abs(np.diff(tip)).max() / 0.002 < 0.2


def test_an_obstacle_in_the_model_is_kept_clear_of(tmp_path):
    shelf = '<geom name="shelf" type="box" pos="0.3 0 0.75" size="0.2 0.2 0.01" contype="1"/>'
    path = changed(tmp_path, "<worldbody>", f"<worldbody>{shelf}")
    played = designed.replay(path, columns(designer.design(path, 4)))
    lift, bend = played.positions["shoulder"], played.positions["elbow"]
    assert 0.5 - (0.25 * np.sin(lift) + 0.2 * np.sin(lift + bend)).min() + 0.02 < 0.74


def test_motors_follow_by_the_gains_that_are_given(tmp_path):
    servos = ARM.read_text().partition("<actuator>")[2].partition("</actuator>")[0]
    motors = '<motor joint="shoulder" ctrlrange="-3 3"/><motor joint="elbow" ctrlrange="-3 3"/>'
    path = changed(tmp_path, servos, motors)
    with pytest.raises(InputError, match=r"'shoulder', 'elbow' of .* as in --pd"):
        designer.design(path)
    motion = designer.design(path, 4, pd={"*": (40, 1)})
    m = mujoco.MjModel.from_xml_path(str(path))
    data, most = mujoco.MjData(m), np.zeros((2, 2))
    data.qpos = motion.commands[0]
    for time in np.arange(-2, 4, 0.002):
        goal = [np.interp(time, motion.times, one) for one in motion.commands.T]
        data.ctrl = 40 * (goal - data.qpos) - data.qvel
        mujoco.mj_step(m, data)
        most = np.maximum(most, np.abs([data.qvel, data.ctrl]) * (time > 0))
    assert (most <= [[1], [2.4]]).all()
    assert (most[0] > 0.5).all()


def test_a_urdf_may_be_given_gains_too():
    arm = ServoedArm(ur5e.URDF, {"wrist*": (300, 10)})
    assert arm.dynamics().terms.gain[3:] == pytest.approx(300)
    assert {one.owner for one in arm.parameters if one.kind == "gear"} == set(ur5e.JOINTS[3:])


def test_links_without_shapes_are_rods_that_keep_clear_of_the_real_shapes(tmp_path):
    bare = ur5e.altered_urdf(
        tmp_path, lambda robot: [ur5e.without(tag)(robot) for tag in ("collision", "visual")]
    )
    motion = designer.design(bare, 4)
    assert "the model gives no shape for 'base_link'" in motion.arm.notes[0]
    assert designed.replay(ur5e.URDF, columns(motion)).touched == set()


def test_a_wrist_with_only_some_shapes_has_a_clear_start(data):
    arm = ServoedArm(data / "z1_arm/z1.xml", {"*": (200, 8)})
    shapes = ArmShapes(arm, None, None)
    assert shapes.gaps(arm.qpos(envelope(arm, shapes, MotionLimits()).start[None]), 1.2) == []


def test_a_mesh_is_checked_and_a_missing_one_refused(tmp_path):
    corners = "\n".join(f"v {x} {y} {z}" for x in (0, 0.1) for y in (0, 0.1) for z in (-0.2, 0))
    (tmp_path / "tool.obj").write_text(f"{corners}\nf 1 2 4\nf 5 7 8\nf 1 5 6\nf 3 4 8\n")
    box, mesh = '<box size="0.04 0.1 0.04"/>', '<mesh filename="tool.obj"/>'
    path = changed(tmp_path, box, mesh, text=designed.scara(), name="scara.urdf")
    arm, shapes, _ = opened(path)
    gaps = shapes.gaps(arm.qpos(np.array([[0, 0, -0.05, 0, 0.02]])), 2)
    heights = {shapes.described(gap.pair): gap.distance for gap in gaps}
    assert heights["'hand' and the table"] == pytest.approx(0.445 - 0.05 - 0.15 - 0.22, abs=1e-4)
    (tmp_path / "tool.obj").unlink()
    with pytest.raises(InputError, match=r"tool\.obj is not found"):
        designer.design(path)


def test_the_table_is_level_and_under_the_base_whatever_the_models_defaults(tmp_path):
    text = designed.seven_joints().replace('name="base"', 'name="base" pos="0 0 0.8"')
    path = changed(tmp_path, "<default>", '<default><geom euler="0.1 0 0"/>', text=text)
    _, shapes, _ = opened(path)
    plane = shapes.model.geom("simreal table")
    assert [*plane.pos, *plane.quat] == pytest.approx([0, 0, 0.8, 1, 0, 0, 0])


def test_a_gripper_with_a_closed_linkage_is_left_as_it_is(tmp_path):
    loop = '<connect body1="left_finger" body2="right_finger" anchor="0 0 0"/>'
    path = changed(
        tmp_path, '<joint joint1="left" joint2="right" solref="0.005 1"/>', loop,
        text=designed.seven_joints(),
    )  # fmt: skip
    arm = ServoedArm(path)
    assert arm.names == [f"joint{k}" for k in range(1, 8)]
    assert arm.notes == ["'left' is in a linkage, so it gets no commands: keep it at 0.04"]


def test_commands_are_what_the_encoders_should_read():
    arm = ServoedArm(ARM, values={"elbow.offset": 0.1})
    shapes = ArmShapes(arm, None, None)
    limits = envelope(arm, shapes, MotionLimits(start={"elbow": 0.3}))
    rows = np.tile(limits.start, (2, 1))
    motion = designer.DesignedMotion(arm, shapes, limits, np.arange(2), rows, None, [])
    assert limits.start[1] == pytest.approx(0.4)
    assert columns(motion)["elbow.command"] == pytest.approx(0.3)


ELBOW = '<position name="elbow" joint="elbow" kp="15"/>'


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ((ELBOW, ""), "", "no servo of its own holds 'elbow'"),
        (
            (ELBOW, '<velocity joint="elbow"/>'),
            "",
            "'elbow' of changed.xml must be sent velocities",
        ),
        (
            ('kp="30"', 'kp="30" forcerange="-0.1 0.1"'),
            "--start shoulder=0",
            "at rest at its start.*'shoulder' needs",
        ),
        ((), "--table 1.5", "and the table meet in every pose"),
        ((), "--table 0.3 --start shoulder=0.8 --start elbow=0", "'.*arm' and the table meet"),
        ((), "--start elbow=2.09", "--start elbow must be from -1.944 to 1.944 rad"),
        ((), "--start knee=0", "the joints that move are shoulder, elbow"),
        ((), "--start elbow=nan", "write JOINT=POSITION"),
        ((), "--range elbow=1:0", "LOW must be a number below HIGH"),
        ((), "--range elbow=3:4", "'elbow' has no room to move"),
        ((), "--max-speed nan", "--max-speed must be from"),
        ((), "--max-speed 0", "--max-speed must be from"),
        ((), "--seconds 1e9", "--seconds must be from 3 to 120"),
        ((), "--table nan", "--table is a height"),
        ((), "--pd 20,1", "--pd is for a <motor>"),
        ((), "--correction nowhere", "does not exist"),
    ],
)
def test_what_cannot_be_made_safe_is_refused_by_its_cause(change, options, cause, tmp_path, capsys):
    path = changed(tmp_path, *change)
    assert main(["design", str(path), "--out", str(tmp_path / "a.csv"), *options.split()]) == 2
    assert re.search(cause, " ".join(capsys.readouterr().err.split()))
    assert list(tmp_path.iterdir()) == [path]


def test_a_free_base_is_refused(tmp_path):
    with pytest.raises(InputError, match="'trunk' is a free base"):
        designer.design(changed(tmp_path, text=whole_robots.dog()))


@pytest.mark.parametrize("taken", ["motion.csv", "motion.png"])
def test_nothing_is_overwritten(taken, tmp_path):
    (tmp_path / taken).write_text("mine")
    assert main(["design", str(ARM), "--out", str(tmp_path / "motion.csv")]) == 2
    assert [one.read_text() for one in tmp_path.iterdir()] == ["mine"]
