"""A delay and an actuator model inside ``mj_step``, against the same written out by hand."""

import copy

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simreal_ros import InputError
from simreal_ros.engines.actuator_model import ActuatorModel, ActuatorNetwork
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.mujoco.actuation import Hook
from simreal_ros.engines.simulator import PdLoop

STEP, NOTHING = 0.005, ActuatorModel({}, None)
ACTUATORS = {
    "motor": '<motor joint="j" gear="2" ctrlrange="-0.8 0.8"/>',
    "position": '<position joint="j" kp="8" kv="0.2"/>',
    "filtered": '<position joint="j" kp="8" timeconst="0.03"/>',
    "velocity": '<velocity joint="j" kv="1"/>',
    "intvelocity": '<intvelocity joint="j" kp="8" actrange="-3 3"/>',
}


def xml(actuator, integrator="implicitfast"):
    return f"""<mujoco><option timestep="{STEP}" integrator="{integrator}"/><worldbody><body>
    <joint name="j" axis="0 1 0" damping="0.1" armature="0.02"/><geom size="0.02" pos="0.1 0 0"
    mass="0.4"/></body></worldbody><actuator>{actuator}</actuator></mujoco>"""


def model(actuator, **options):
    return mujoco.MjModel.from_xml_string(xml(actuator, **options))


def commands(count=300):
    return np.repeat(np.random.default_rng(0).uniform(-0.8, 0.8, count // 4), 4)


def path(m, sent, before=lambda data: None):
    data, found = mujoco.MjData(m), []
    mujoco.mj_forward(m, data)  # as a reset does, with zeros in the controls
    for command in sent:
        data.ctrl = command
        before(data)
        mujoco.mj_step(m, data)
        found.append(data.qpos[0])
    return np.array(found)


def hooked(m, actuators=NOTHING, delay=0.0, loops=None):
    (hook := Hook(m, loops)).start(actuators, delay)
    return hook


@pytest.mark.parametrize("kind", ACTUATORS)
@pytest.mark.parametrize("steps", [0, 0.4, 3, 6.5])
def test_a_delay_is_that_of_a_queue_of_commands(kind, steps):
    sent, m = commands(), model(ACTUATORS[kind])
    first = sent[0] if kind in ("position", "filtered") else 0
    late = np.interp(np.arange(len(sent)) - steps, np.arange(-1, len(sent)), [first, *sent])
    expected, _hook = path(m, late), hooked(m, delay=steps * STEP)
    assert path(m, sent) == pytest.approx(expected, abs=1e-9)
    assert path(m, sent) == pytest.approx(expected, abs=1e-9)  # nothing is left of the first run


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast", "RK4"])
@pytest.mark.parametrize("delay", [0.002, 0.0125, 0.04])
def test_a_file_holds_the_delay_that_the_hook_gives_or_else_states_it(tmp_path, integrator, delay):
    (file := tmp_path / "m.xml").write_text(xml(ACTUATORS["motor"], integrator))
    simulator, m = open_model(file), model(ACTUATORS["motor"], integrator=integrator)
    written = next(iter(simulator.copy({"delay": delay}, tmp_path / "out").values())).decode()
    file.write_text(written)
    assert open_model(file).delay == pytest.approx(delay)
    assert ("<!-- simreal" in written) == (delay < STEP) == bool(simulator.outside(delay))
    if delay > STEP:
        undelayed, _hook = path(m, commands()), hooked(m, delay=delay)
        plain, expected = (
            path(mujoco.MjModel.from_xml_string(written), commands()),
            path(m, commands()),
        )
        assert np.abs(plain - expected).max() < 0.05 * np.abs(undelayed - expected).max()


def test_a_servos_delay_stays_outside_since_mujoco_would_send_it_to_zero(tmp_path):
    (file := tmp_path / "m.xml").write_text(xml(ACTUATORS["position"]))
    assert open_model(file).outside(0.03) == 0.03
    assert not open_model(file).compiled({"delay": 0.03}).actuator_delay.any()


@pytest.mark.parametrize("clipped", [False, True])
def test_of_a_pd_loop_only_the_target_is_delayed(clipped):
    def loop(data):
        data.ctrl = 6 * (data.ctrl - data.qpos) - 0.3 * data.qvel
        data.ctrl = data.ctrl.clip(-2, 2) if clipped else data.ctrl

    m, sent = model('<motor joint="j" ctrlrange="-2 2"/>'), np.repeat([0, 0.8, -0.3], 100)
    hook = Hook(m, {"j": PdLoop(6, 0.3)})
    m.actuator_gear[0, 0] = 0.7  # as a draw does
    hook.start(NOTHING, 8 * STEP)
    servo = model('<position joint="j" kp="4.2" kv="0.21" forcerange="-1.4 1.4"/>')
    expected = path(servo, np.r_[[sent[0]] * 8, sent[:-8]])
    assert path(m, sent, loop) == pytest.approx(expected, abs=0.01 if clipped else 1e-9)


def test_a_scratch_mjdata_of_the_same_model_disturbs_nothing():
    m, parts = model(ACTUATORS["position"]), ActuatorModel({"j.load_friction": 0.2}, None)
    scratch, hook = mujoco.MjData(m), hooked(m, parts, 0.02)
    expected = path(m, commands())
    hook.release()
    hook.start(parts, 0.02)
    assert path(m, commands(), lambda data: mujoco.mj_forward(m, scratch)) == pytest.approx(
        expected
    )


def test_load_friction_does_not_pile_up_over_episodes():
    m = model(ACTUATORS["position"])
    _hook = hooked(m, ActuatorModel({"j.load_friction": 0.2}, None))
    _, second, *_, last = (path(m, commands()) for _ in range(6))
    assert last == pytest.approx(second, abs=1e-6)


def test_only_the_robots_own_actuators_are_late():
    m = model(ACTUATORS["motor"] * 2)
    hook = Hook(m, own=np.array([1]))
    hook.start(NOTHING, 0.02)
    data = mujoco.MjData(m)
    data.ctrl = 0.5
    mujoco.mj_step(m, data)
    assert list(data.actuator_force) == [0.5, 0]


@pytest.mark.parametrize("gear", [1, -2])
def test_load_friction_a_top_speed_and_backlash_do_what_they_say(gear):
    servo = f'<position joint="j" gear="{gear}" kp="{8 / gear**2}" forcerange="-1.5 1.5"/>'
    m, plain, stall = model(servo), model(servo), 1.5 * abs(gear)

    loads = [0.0]

    def by_hand(data):
        error, fraction = data.ctrl[0] / gear - data.qpos[0], data.qvel[0] / 6
        plain.dof_frictionloss = 0.2 * loads[-1]  # MuJoCo reads it before it works out the forces
        loads.append(min(8 * abs(error), stall) * (data.time > 0))
        data.ctrl -= gear * np.clip(error, -0.025, 0.025)
        ends = np.clip([-1 - fraction, 1 - fraction], [-1, 0], [0, 1])
        plain.actuator_forcerange[0] = np.sort(stall * ends / gear)

    parts = {"j.load_friction": 0.2, "j.top_speed": 6, "j.backlash": 0.05}
    sent, without = gear * commands(), path(m, gear * commands())
    hook = hooked(m, ActuatorModel(parts, None))
    assert path(m, sent) == pytest.approx(path(plain, sent, by_hand), abs=1e-9)
    assert np.abs(path(m, sent) - without).max() > 0.05
    hook.release()
    assert path(m, sent) == pytest.approx(without)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=4))
def test_a_network_stays_bounded_whatever_it_is_given(seed, inputs):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(7, 5)), rng.normal(0, 100, (2, 5))
    network = ActuatorNetwork(("a", "b"), np.ones((2, 2)), *weights, np.array([0.1, 3]))
    actuators = ActuatorModel({}, ActuatorNetwork.of(network.document()))
    pull, velocity = np.reshape(inputs, (2, 2))
    for sign in (1, -1, 1):
        torque = actuators.update(sign * pull, 0 * pull, velocity, np.ones(2), np.ones(2)).torque
        assert (np.abs(torque) <= [0.1, 3]).all()


def test_a_copy_of_a_hooked_model_still_has_its_gain():
    m = model(ACTUATORS["position"])
    expected, _hook = path(m, commands()), hooked(m)
    assert path(copy.copy(m), commands()) == pytest.approx(expected)


def test_an_actuator_that_is_not_affine_is_refused_by_name():
    with pytest.raises(InputError, match="'brake' has a force that is not affine"):
        Hook(model('<damper name="brake" joint="j" kv="1" ctrlrange="0 1"/>'))
