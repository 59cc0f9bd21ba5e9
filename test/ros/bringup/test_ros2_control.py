"""The `ur5e` rig under `ros2 launch`, on the real joint_trajectory_controller and mock hardware.

Run with -s, they print what they measured.
"""

import os
import signal
from subprocess import PIPE, STDOUT

import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from support import mock_cell
from support.commands import SIMREAL, simreal
from support.operator import Operator

from simreal_ros import Rig
from simreal_ros.pushing.records.push import PushOutcome, Strike
from simreal_ros.ros.support import messages, topics

pytestmark = mock_cell.NEEDS_ROS2_CONTROL
RIG = Rig.load("ur5e")


class Cell:
    def __init__(self, probe, spawn, folder, pace=None, **controller):
        self.probe, self._spawn, self.folder = probe, spawn, folder
        self.box = mock_cell.Box(probe, RIG, pace)
        spawners = mock_cell.start_controller(spawn, RIG, folder, sim_time=bool(pace), **controller)
        probe.wait(lambda: all(one.poll() == 0 for one in spawners), 90)
        self.operator, self.prompts = Operator(probe), probe.collect(topics.PROMPT)

    def launch(self, **arguments):
        arguments |= {"backend": "ros2_control", "rig": "ur5e", "tracker": "external", "seed": 1}
        arguments |= {"set": "hardware.aligned_on=pose"}
        command = ["ros2", "launch", "simreal_ros", "simreal.launch.py", f"out:={self.folder}/run"]
        with (self.folder / "log").open("w") as log:
            self.process = self._spawn(
                [*command, *(f"{key}:={value}" for key, value in arguments.items())],
                stdout=log,
                stderr=STDOUT,
                start_new_session=True,
            )
        return self

    def ended(self, interrupt=False):
        if interrupt:
            os.killpg(self.process.pid, signal.SIGINT)
        self.probe.wait(lambda: self.process.poll() is not None, 90)
        print(shown := (self.folder / "log").read_text())
        return shown

    def doctor(self):
        command = [*SIMREAL, "doctor", "--rig", "ur5e", "--tracker", "external"]
        doctor = self._spawn(command, stdout=PIPE)
        self.probe.wait(lambda: doctor.poll() is not None)
        print(shown := doctor.stdout.read())
        return shown

    def told(self, text):
        self.probe.wait(lambda: self.prompts and text in self.prompts[-1].data)

    def swing(self, share):
        """Returns once the arm goes forward at that share of its joints' top speed."""
        self.operator.insist("go")
        self.operator.wait("striking")
        self.probe.wait(lambda: self.velocities(3)[-1, 0] > share * RIG.chain.max_velocity[0])

    def velocities(self, last):
        stamps, positions = (np.array(one[-last:]) for one in (self.box.stamps, self.box.positions))
        return np.diff(positions, axis=0) / np.diff(stamps)[:, None] * 1e9


@pytest.fixture
def cell(probe, spawn, tmp_path):
    return lambda **options: Cell(probe, spawn, tmp_path, **options)


@pytest.mark.parametrize(("pace", "trials"), [(None, 6), (0.5, 2)], ids=["real time", "sim time"])
def test_the_ur5e_completes_a_run(cell, pace, trials):
    cell = cell(pace=pace)
    assert "is active, and drives the joints" in cell.doctor()
    strikes = cell.probe.collect(topics.STRIKE)
    cell.launch(trials=trials, use_sim_time=bool(pace)).operator.home()
    pushes = [cell.operator.push() for _ in range(trials)]
    shown = cell.ended()
    assert (cell.process.wait(), "let go" in shown) == (0, False)
    assert [push.success for push in pushes] == [False] + [True] * (trials - 1)
    asked = [messages.to_record(Strike, strike).speed for strike in strikes]
    print("tip speed, measured over asked:", np.divide(cell.box.speeds, asked).round(3))
    assert cell.box.speeds == pytest.approx(asked, rel=0.05)
    friction = simreal("calibrate", cell.folder / "run")["friction"]["mean"]
    assert friction == pytest.approx(mock_cell.FRICTION, rel=0.05)


def test_a_rig_for_another_model_of_arm_is_refused(cell):
    cell = cell(urdf=RIG.urdf.replace("-0.425", "-0.24355").replace("-0.3922", "-0.2132"))
    assert "is not this arm's" in cell.doctor()
    assert "is not this arm's" in cell.launch().ended()
    assert cell.process.wait() != 0


def test_an_inactive_controller_is_named_at_the_start(cell):
    cell = cell(active=False)
    problem = f"the controller {RIG.hardware.controller} is inactive"
    assert problem in cell.doctor()
    assert problem in cell.launch(peer_timeout=5).ended()
    assert cell.process.wait() != 0


@pytest.mark.parametrize("share", [0.15, 0.4])
def test_a_stop_in_mid_swing_brakes_within_the_limits(cell, share):
    cell = cell().launch()
    planned = cell.probe.collect(topics.TRAJECTORY)
    cell.operator.home()
    cell.swing(share)
    first = len(cell.box.stamps)
    cell.operator.insist("stop")
    cell.operator.insist("clear")
    velocities = cell.velocities(len(cell.box.stamps) - first + 1)
    seconds = (np.array(cell.box.stamps[first:]) - cell.box.stamps[first - 1]) * 1e-9
    rested = seconds[np.abs(velocities).max(axis=1) > 0.02][-1]
    plan = messages.to_trajectory(planned[0])
    places, rates = plan.sample(plan.dense_times())
    pan, path = velocities[:, 0], np.array(cell.box.positions[first:])
    print(f"from {pan[0]:.2f} rad/s, at most {pan.max():.2f}, at rest after {rested:.2f} s")
    assert rested < 0.35
    assert pan.min() > -0.3  # it does not bounce back
    assert (np.abs(velocities) <= np.abs(rates).max(axis=0) * 1.15 + 0.02).all()
    assert (np.abs(np.clip(path, places.min(axis=0), places.max(axis=0)) - path) < 0.01).all()
    cell.probe.wait(lambda: cell.operator.pushes)
    assert cell.operator.last_push().outcome is PushOutcome.ABORTED
    assert "emergency stop" not in cell.ended(interrupt=True).partition("STOPPED")[2].split("\n")[0]


def test_speed_scaling_holds_the_go_back_and_ends_a_swing(cell):
    from control_msgs.msg import SpeedScalingFactor

    cell = cell().launch()
    topic = f"{RIG.hardware.controller}/speed_scaling_input"
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    slider = cell.probe.node.create_publisher(SpeedScalingFactor, topic, latched)
    cell.operator.home()
    slider.publish(SpeedScalingFactor(factor=0.7))
    cell.told("Wait: the arm's speed is scaled to 70%")
    slider.publish(SpeedScalingFactor(factor=1.0))
    cell.swing(0.1)
    slider.publish(SpeedScalingFactor(factor=0.5))
    cell.told("STOPPED: the arm's speed is scaled to 50%")
    cell.operator.insist("clear")
    assert "does not obey" not in cell.ended(interrupt=True)


def test_an_abort_is_named(cell):
    tight = {name: {"trajectory": 1e-7} for name in RIG.chain.names}
    cell = cell(constraints=tight).launch()
    cell.probe.meet("/driver")
    cell.operator.insist("go")
    cell.told("aborted the trajectory (the arm left its path tolerance")
    cell.ended(interrupt=True)


def test_a_controller_that_is_deactivated_in_mid_swing_is_named(cell):
    from controller_manager_msgs.srv import SwitchController

    cell = cell().launch()
    cell.probe.client(SwitchController, "controller_manager/switch_controller")
    cell.operator.home()
    cell.swing(0.1)
    off = SwitchController.Request(deactivate_controllers=[RIG.hardware.controller], strictness=2)
    assert cell.probe.call(SwitchController, "controller_manager/switch_controller", off).ok
    cell.told("is inactive")
    cell.probe.wait(lambda: cell.operator.pushes)
    assert cell.operator.last_push().outcome is PushOutcome.ABORTED
    cell.ended(interrupt=True)
