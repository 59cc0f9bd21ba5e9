import mujoco
import numpy as np
import pytest
from support.commands import in_process

from simreal_ros.cli import excite
from simreal_ros.data.recording import JointSeries, Recording, Signal, Trial
from simreal_ros.sysid import servo_fit

SERVO = """<mujoco><option timestep="0.0005"/><worldbody><body>
  <joint name="j" axis="0 1 0" damping="0.8" armature="0.02" frictionloss="0.05"/>
  <geom size="0.02" pos="0.08 0 -0.08" mass="0.3"/>
</body></worldbody><actuator><position joint="j" kp="{}"/></actuator></mujoco>"""
TIMES, SUBSTEPS = np.arange(100) / 100, 20


def followed(commands, kp, rng):
    """The noisy positions of a servo whose commands are one frame late, which is 10 ms."""
    m = mujoco.MjModel.from_xml_string(SERVO.format(kp))
    data, positions = mujoco.MjData(m), []
    data.ctrl[0] = commands[0]
    mujoco.mj_step(m, data, 2000)
    for command in commands:
        positions.append(data.qpos[0])
        mujoco.mj_step(m, data, SUBSTEPS)
        data.ctrl[0] = command
    return positions + rng.normal(0, 0.001, len(commands))


@pytest.mark.slow
def test_the_delay_is_told_from_the_inertia_at_several_gains(tmp_path, capsys):
    rng, rows = np.random.default_rng(0), []
    for run, kp in enumerate([15, 30, 30, 15, 20]):
        commands = np.repeat(rng.uniform(-0.4, 0.4, 4), 25)
        columns = TIMES, commands, followed(commands, kp, rng)
        rows += [(run, 16 * kp, *row) for row in zip(*columns, strict=True)]  # in a register's unit
    log = tmp_path / "log.csv"
    np.savetxt(log, rows, "%g", ",", header="run,kp,t,command,position", comments="")

    found = in_process(capsys, "excite", "--log", log, "--out", tmp_path)["joints"]["joint"]
    servo = found["servo"]
    assert found["delay"] > 0.025  # the dead time, which holds the inertia
    assert servo["delay"] == pytest.approx(0.01, abs=0.002)
    assert servo["low"] < 0.01 < servo["high"]
    assert servo["error"] < 0.002 < found["error"]


@pytest.mark.slow
def test_one_slow_sine_cannot_show_the_delay():
    rng, trials = np.random.default_rng(0), []
    for run, size in enumerate([0.2, 0.3, 0.4]):
        commands = size * np.sin(TIMES)
        positions = Signal(TIMES[40:], followed(commands, 20, rng)[40:])
        trials.append(Trial(run, joints={"j": JointSeries(positions, Signal(TIMES, commands))}))
    found = servo_fit.fit(Recording(trials), "j", 0.05)
    assert found.delay is None
    assert "cannot show its delay" in excite._described(found)


def test_runs_too_short_to_hold_some_out_give_a_reason_and_no_error():
    ramp = Signal(TIMES[:20], TIMES[:20])
    trials = [Trial(run, joints={"j": JointSeries(ramp, ramp)}) for run in range(2)]
    found = servo_fit.fit(Recording(trials), "j", 0.0)
    assert (found.delay, found.error) == (None, None)
    assert "2 usable trials" in found.reason
