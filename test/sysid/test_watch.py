"""`simreal watch` over recordings of arms in full physics."""

import json

import mujoco
import numpy as np
import pandas as pd
import pytest
from support import bags, driven_arms, ur5e, whole_robots, working_arms
from support.commands import in_process
from support.working_arms import Shift

import simreal_ros
from simreal_ros import Correction
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.series import read_columns
from simreal_ros.sysid.conditions import Conditions
from simreal_ros.sysid.drift.balance import Balance
from simreal_ros.sysid.drift.options import WatchOptions
from simreal_ros.sysid.drift.refit import WatchedModel
from simreal_ros.sysid.drift.session import WatchSession


def model_of(shift, folder):
    (file := folder / "arm.xml").write_text(shift.xml)
    return file


def watch(model, log, **options):
    session = WatchSession(WatchOptions(model=str(model), **options), lambda _: None)
    session.replay(read_columns(log, Selection()))
    return session.summary()


def values(change):
    return {one["name"]: one for one in change["parameters"]}


def holds(parameter, truth):
    return parameter["low"] <= truth <= parameter["high"]


@pytest.mark.parametrize("arm", working_arms.ARMS)
def test_the_balance_is_mujocos_own_inverse_dynamics(arm, tmp_path):
    """With gravity compensation too, which the tree of links does not have."""
    shift = Shift(arm)
    (file := tmp_path / "arm.xml").write_text(shift.xml.replace("<body ", '<body gravcomp="0.4" '))
    rates, times = np.random.default_rng(0).uniform(0.5, 1, shift.m.nv), np.arange(0, 4, 0.002)
    waves = 0.2 * np.sin(np.outer(times, rates))
    log = {"t": times} | {f"{n}.position": waves[:, k] for k, n in enumerate(shift.names)}
    recording = Conditions().stated(read_columns(log, Selection()))
    model = WatchedModel.open(file).simulator.for_recording(recording)
    samples = Balance(model, {}).samples(recording.trials[0], np.array([1.2]))
    m = mujoco.MjModel.from_xml_path(str(file))
    m.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    data = mujoco.MjData(m)
    data.qpos, data.qvel = 0.2 * np.sin(1.2 * rates), 0.2 * rates * np.cos(1.2 * rates)
    data.qacc = -(rates**2) * data.qpos
    mujoco.mj_inverse(m, data)
    assert samples.load[0] == pytest.approx(data.qfrc_inverse + m.dof_frictionloss, abs=0.03)


def test_a_payload_is_picked_up_and_put_down(tmp_path, capsys):
    shift = Shift("ur5e", 1, [(14, "payload", 0.5), (26, "payload", -0.5)])
    model, log = model_of(shift, tmp_path), working_arms.table(tmp_path / "log.csv", shift.log(36))
    found = in_process(capsys, "watch", model, log, "--out", tmp_path / "out")
    up, down = found["changes"]
    assert found["fits"]
    for change, when, mass in ((up, 14, 0.5), (down, 26, 0.0)):
        assert (change["cause"], change["began"]) == ("payload", pytest.approx(when, abs=0.7))
        assert when < change["time"] < when + 10
        assert holds(values(change)["wrist_3_link.payload"], mass)
        own = mujoco.MjModel.from_xml_path(change["model"]).body("wrist_3_link").mass[0]
        assert own == pytest.approx(0.365 + mass, abs=0.1)
    refitted = Correction.load(tmp_path / "out/change_1")
    assert len({refitted.sample(seed).body("wrist_3_link").mass[0] for seed in range(3)}) == 3
    assert json.loads((tmp_path / "out/watch.json").read_text()) == found
    again = in_process(capsys, "watch", model, log, "--out", tmp_path / "out", status=2)
    assert "not overwritten" in again["error"]


@pytest.mark.parametrize(
    ("arm", "event", "name", "truth"),
    [
        ("seven", ("rub", 4, 2.0), "joint5.dry_friction", lambda s: s.friction[4]),
        ("scara", ("rub", 2, 2.0), "joint3.dry_friction", lambda s: s.friction[2]),
        ("scara", ("lag", 0.02), "delay", lambda s: s.delay),
        ("ur5e", ("soften", 2, 0.7), "elbow_joint.gain", lambda s: s.m.actuator_gainprm[2, 0]),
    ],
)
def test_a_change_is_named_and_measured(arm, event, name, truth, tmp_path):
    shift = Shift(arm, 2, [(14, *event)])
    (change,) = watch(model_of(shift, tmp_path), shift.log(24))["changes"]
    assert list(values(change)) == [name]
    assert holds(values(change)[name], truth(shift))


def test_noisy_encoders_still_show_a_larger_payload(tmp_path):
    shift = Shift("ur5e", 901, [(15, "payload", 1.5)], noise=1e-3)
    (change,) = watch(model_of(shift, tmp_path), shift.log(25))["changes"]
    assert change["cause"] == "payload"


def test_what_no_parameter_explains_is_not_named(tmp_path):
    shift = Shift("ur5e", 7, [(14, "snag", 1, 30)])
    (change,) = watch(model_of(shift, tmp_path), shift.log(32), out=str(tmp_path / "out"))[
        "changes"
    ]
    assert (change["cause"], change["parameters"], change["model"]) == ("unexplained", [], None)
    assert "shoulder_lift_joint" in change["text"]


def test_blows_rests_gaps_and_other_paces_are_no_drift(tmp_path):
    events = [(10, "collide", 0.3), (14, "collide", 2), (20, "hurry", 2.2), (28, "rest", 10)]
    shift = Shift("ur5e", 3, [*events, (44, "hurry", 0.4)])
    log = shift.log(55)
    kept = (np.abs(log["t"] - 25) > 1) & (np.abs(log["t"] - 47) > 0.1)
    found = watch(model_of(shift, tmp_path), {name: one[kept] for name, one in log.items()})
    assert (found["changes"], found["fits"]) == ([], True)
    assert 25 < found["moving"] < 45


def test_a_model_that_never_fitted_is_said_to(tmp_path):
    shift = Shift("ur5e", 4, [(0, "lag", 0.15)])
    found = watch(model_of(shift, tmp_path), shift.log(24))
    assert (found["changes"], found["fits"]) == ([], False)
    assert "does not fit" in found["reason"]


def test_an_idle_robot_is_not_judged(tmp_path):
    shift = Shift("ur5e")
    log = {name: one if name == "t" else 0 * one + one[0] for name, one in shift.log(4).items()}
    found = watch(model_of(shift, tmp_path), log)
    assert (found["changes"], found["fits"]) == ([], None)


def test_motor_currents_show_a_payload_that_the_positions_hide(tmp_path):
    """As under an industrial controller: the positions are the commands, a moment later."""
    shift = Shift("ur5e", 5, [(14, "payload", 1.0)], efforts=True)
    log = shift.log(24)
    for name in shift.names:
        log[f"{name}.command"] = np.interp(log["t"] + 0.1, log["t"], log[f"{name}.position"])
        log[f"{name}.effort"] /= 11
    (change,) = watch(model_of(shift, tmp_path), log)["changes"]
    assert values(change)["wrist_3_link.payload"]["mean"] == pytest.approx(1.0, abs=0.2)


def test_a_correction_keeps_its_delay_offsets_and_gains(tmp_path):
    shift = Shift("seven", 6, [(0, "lag", 0.03), (22, "rub", 0, 2.0)])
    model, first = model_of(shift, tmp_path), shift.log(8)
    simreal_ros.identify(model, first, fit="delay").save(tmp_path / "corrected")
    log = {name: one for name, one in shift.log(24).items() if not name.endswith((".kp", ".kd"))}
    found = watch(tmp_path / "corrected", log, out=str(tmp_path / "out"))
    (change,) = found["changes"]
    assert (found["fits"], list(values(change))) == (True, ["joint1.dry_friction"])
    refitted = Correction.load(tmp_path / "out/change_1")
    assert refitted.delay == pytest.approx(shift.delay, abs=0.003)
    assert refitted.model().joint("joint1").frictionloss[0] == change["parameters"][0]["mean"]
    assert refitted.draw(0).delay != refitted.delay


def test_a_urdf_is_refitted_into_an_mjcf(tmp_path):
    """Its servos are made up, so only the measured efforts can show the payload."""
    log = Shift("ur5e", 5, [(13, "payload", 1.0)], efforts=True).log(22)
    for name in ur5e.JOINTS:  # as much later as its own servos are
        log[f"{name}.command"] = np.interp(log["t"] + 1 / 30, log["t"], log[f"{name}.position"])
    (change,) = watch(ur5e.URDF, log, out=str(tmp_path))["changes"]
    refitted = Correction.load(tmp_path / "change_1").model()
    assert change["cause"] == "payload"
    assert refitted.body("wrist_2_link").subtreemass[0] == pytest.approx(1.3 + 0.365 + 1, abs=0.2)


@pytest.fixture(scope="module")
def loaded():
    shift = Shift("ur5e", 8, [(13, "payload", 0.5)])
    return shift, shift.log(23)


@pytest.mark.parametrize("commands", ["array", "state", "trajectory"])
def test_each_kind_of_command_in_a_bag(commands, loaded, tmp_path, capsys):
    model = model_of(loaded[0], tmp_path)
    bag = bags.record(tmp_path / "bag", working_arms.messages(*loaded, commands))
    (change,) = in_process(capsys, "watch", model, bag, "--out", tmp_path / "out")["changes"]
    assert holds(values(change)["wrist_3_link.payload"], 0.5)
    assert simreal_ros.validate(change["model"], change["bag"]).fraction_of_motion < 0.02


@pytest.mark.parametrize("jump", [0.02, -3600])
def test_a_clock_that_is_set_is_no_drift(jump, tmp_path, capsys):
    shift = Shift("ur5e", 9)
    log = shift.log(26)
    topics = working_arms.messages(shift, log)
    for arrival, state in topics["/joint_states"][13 * working_arms.RATE :]:
        state.header = bags.header(arrival - 5e-4 + jump)
    found = in_process(
        capsys, "watch", model_of(shift, tmp_path), bags.record(tmp_path / "b", topics)
    )
    assert found["changes"] == []
    assert found["moving"] > 17


def test_what_cannot_be_watched_is_refused(tmp_path, capsys):
    shift = Shift("ur5e")
    model, log = model_of(shift, tmp_path), shift.log(4)
    states = {"/joint_states": working_arms.messages(shift, log)["/joint_states"]}
    (dog := tmp_path / "dog.xml").write_text(whole_robots.dog())
    trot = whole_robots.onboard(whole_robots.trot(whole_robots.dog(), 3))
    others = driven_arms.states(["a", "b"], log["t"], np.zeros((len(log["t"]), 2)))
    degrees = {name: one if name == "t" else np.degrees(one) for name, one in log.items()}
    for arguments, reason in (
        ((model, bags.record(tmp_path / "states", states)), "no commands"),
        ((model, bags.record(tmp_path / "others", {"/joint_states": others})), "--match"),
        ((dog, working_arms.table(tmp_path / "trot.csv", trot), "--pd", "12,0.3"), "base is held"),
        ((model, working_arms.table(tmp_path / "turned.csv", degrees)), "(deg)"),
        ((tmp_path / "none.xml", tmp_path / "states"), "does not exist"),
        ((tmp_path / "states", tmp_path / "states"), "holds no correction"),
        ((model, tmp_path / "states", "--dashboard"), "live"),
    ):
        assert reason in in_process(capsys, "watch", *arguments, status=2)["error"]


def test_a_real_go2_drifts_only_where_it_is_made_to(data):
    """Its sweep gets ever faster. In the second run, its commands are logged 20 ms earlier."""
    log = pd.read_csv(data / "go2_stand/joints.csv").query("trial < 2")
    late = log.trial == 1
    for name in (name for name in log if name.endswith(".command")):
        log.loc[late, name] = log.loc[late, name].shift(-4).ffill()
    (change,) = watch(data / "go2_stand/go2.xml", log, base="fixed")["changes"]
    assert (change["trial"], change["cause"]) == (1, "delay")
    assert change["parameters"][0]["mean"] == pytest.approx(0.02, abs=0.005)
