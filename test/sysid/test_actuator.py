import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process, simreal

from simreal_ros import InputError, Rig
from simreal_ros.pushing.planning import sweeps
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.worlds import simulation as backends
from simreal_ros.robot.actuator import STEP, Actuator
from simreal_ros.sysid import actuator_fit
from simreal_ros.sysid.actuator_fit import JointLog


@given(st.floats(0, 0.2), st.floats(0, 0.2), st.floats(0, 0.1), st.floats(0.5, 3))
def test_a_ramp_is_trailed_by_the_delay_the_lag_and_half_the_play(delay, lag, backlash, speed):
    ramp = speed * STEP * np.arange(800)
    behind = ramp[-1] - Actuator(delay, lag, None, backlash).follow(ramp)[-1]
    assert behind == pytest.approx(speed * (delay + lag) + backlash / 2, abs=1e-6)
    assert np.diff(Actuator(delay, lag, 0.4, backlash).follow(ramp)).max() == pytest.approx(
        0.4 * STEP
    )


@pytest.mark.parametrize("limit", [None, 2.5])
def test_a_known_servo_is_recovered_and_needs_no_residual(limit):
    truth, rng, times = (
        Actuator(0.03, 0.06, limit, 0.02),
        np.random.default_rng(0),
        np.arange(0, 3, STEP),
    )
    commands = [
        size * np.sin(pace * times**2) for size, pace in ((0.2, 3), (0.6, 2), (1, 0.5), (0.05, 1))
    ]
    runs = [
        JointLog(c, truth.follow(c) + rng.normal(0, 0.001, len(c)), times >= 0) for c in commands
    ]
    model = actuator_fit.fit(runs).model
    assert (model.delay, model.lag, model.backlash) == pytest.approx((0.03, 0.06, 0.02), abs=0.006)
    assert model.speed_limit == pytest.approx(limit, rel=0.05)
    assert model.residual is None


@pytest.mark.slow
def test_real_servo_logs_are_predicted_three_times_better_than_by_the_command(
    data, tmp_path, capsys
):
    result = in_process(
        capsys, "excite", "--log", data / "servo_xl330/xl330.csv", "--no-servo", "--out", tmp_path
    )
    fit = result["joints"]["joint"]
    assert (fit["runs"], fit["residual"]) == (16, True)
    assert fit["error"] < fit["naive_error"] / 3
    assert fit["error"] < 0.7 * fit["physical_error"]


@pytest.mark.parametrize("name", ["gym", "paddle", "so101"])
def test_the_sweeps_keep_clear_of_the_box(name):
    rig = Rig.load(name)
    for sweep in sweeps.plan(rig):
        tips = rig.chain.position(sweep.sample(sweep.dense_times())[0])
        assert tips[:, 0].max() < -rig.box.size[0] / 2 - 0.03


@pytest.mark.realtime
def test_exciting_the_emulated_arm_measures_it_for_the_planner_and_the_simulator(tmp_path):
    options = ("--rig", "paddle", "--set", "world.servo_lag=0.07")
    result = simreal("excite", "--backend", "emulator", *options, "--out", tmp_path)
    assert result["joints"]["swing"]["error"] < result["joints"]["swing"]["naive_error"] / 4
    settings = [f"arm.actuator={result['actuator']}", "speeds.max=2.5"]
    rig = Rig.load("paddle", settings)
    assert rig.lag == pytest.approx(0.07, abs=0.015)

    strike, simulation = StrikePlanner(rig).plan(2.0), backends.start("builtin", "paddle", settings)
    assert strike.positions[2, 0] == pytest.approx(2.0 * rig.lag / 0.4)  # its follow-through
    simulation.follow(strike)
    swings = [simulation.step().positions[0] for _ in range(45)]
    told = strike.sample(simulation.period * np.arange(1, 46))[0][:, 0]
    assert np.max(told - swings) == pytest.approx(5 * rig.lag, rel=0.3)


def test_a_speed_that_the_servo_was_not_seen_to_reach_is_refused():
    model = "{format: 1, joints: {swing: {delay: 0, lag: 0.03, backlash: 0, speed_limit: 6}}}"
    with pytest.raises(InputError, match=r"reach only 6\.00, so lower it to 2\.28 m/s"):
        StrikePlanner(Rig.load("paddle", [f"arm.actuator={model}"]))
