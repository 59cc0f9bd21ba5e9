"""`record.launch.py` under `ros2 launch`, on the real trajectory controller and mock hardware.

Run with -s, they print what they measured.
"""

import os
import signal
from subprocess import STDOUT

import numpy as np
import pytest
from support import mock_cell, tables
from support.operator import Operator
from support.tables import UR5E, UR_JOINTS, UR_START

from simreal_ros import Rig
from simreal_ros.data import sources
from simreal_ros.ros.support import topics

pytestmark = mock_cell.NEEDS_ROS2_CONTROL
RIG = Rig.load("ur5e")
TIMES, ROWS = tables.wave(3, sway=1.5 * np.array(tables.UR_SWAY))


class Recording:
    def __init__(self, probe, spawn, folder):
        self.probe, self.folder = probe, folder
        near = np.add(UR_START, 0.2)
        spawners = mock_cell.start_controller(spawn, RIG, folder, start=near)
        probe.wait(lambda: all(one.poll() == 0 for one in spawners), 90)
        self.operator, self.states = Operator(probe), probe.collect(topics.JOINTS)
        arguments = {
            "model": UR5E,
            "table": tables.write(folder / "motion.csv", TIMES, ROWS),
            "backend": "ros2_control",
            "controller": RIG.hardware.controller,
            "table_height": 0,
            "out": folder / "run",
        }
        command = ["ros2", "launch", "simreal_ros", "record.launch.py"]
        command += [f"{key}:={value}" for key, value in arguments.items()]
        with (folder / "log").open("w") as log:
            self.process = spawn(command, stdout=log, stderr=STDOUT, start_new_session=True)

    def begin_the_full_pass(self):
        self.operator.home()
        self.operator.insist("go")
        self.operator.wait("striking")
        self.operator.wait("waiting")
        self.operator.insist("go")

    def pan_speed(self):
        return self.states[-1].velocity[self.states[-1].name.index(UR_JOINTS[0])]

    def ended(self):
        """The stamps, commands and positions in the bag of the full pass."""
        self.probe.wait(lambda: self.process.poll() is not None, 90)
        print((self.folder / "log").read_text())
        joints = sources.read(self.folder / "run").trials[0].joints
        times = joints[UR_JOINTS[0]].position.times
        commands = np.transpose([np.interp(times, *joints[name].command) for name in UR_JOINTS])
        return times, commands, np.transpose([joints[name].position.values for name in UR_JOINTS])


@pytest.fixture
def recording(probe, spawn, tmp_path):
    return Recording(probe, spawn, tmp_path)


def test_a_recording_completes(recording):
    recording.begin_the_full_pass()
    times, commands, positions = recording.ended()
    assert recording.process.wait() == 0
    begins = np.arange(times[0] + 1, times[0] + 2.5, 0.001)
    table = [[np.interp(times - begin, TIMES, joint) for joint in ROWS.T] for begin in begins]
    apart = np.abs(np.transpose(table, (0, 2, 1)) - commands).max(axis=(1, 2)).min()
    print(f"{len(times)} states; the reference is within {1000 * apart:.2f} mrad of the table")
    assert apart < 0.005
    assert positions == pytest.approx(commands, abs=0.03)


def test_a_stop_in_mid_motion_brakes(recording):
    recording.begin_the_full_pass()
    recording.probe.wait(lambda: recording.pan_speed() > 0.5)
    asked = len(recording.states)
    recording.operator.insist("stop")
    recording.operator.insist("clear")
    after = recording.states[asked - 1 :]
    os.killpg(recording.process.pid, signal.SIGINT)
    _, _, positions = recording.ended()
    stamps = np.array([one.header.stamp.sec + 1e-9 * one.header.stamp.nanosec for one in after])
    path = np.array([[one.position[one.name.index(name)] for name in UR_JOINTS] for one in after])
    speeds = np.diff(path, axis=0) / np.diff(stamps)[:, None]
    rested = stamps[1:][np.abs(speeds).max(axis=1) > 0.02][-1] - stamps[0]
    went = path[-1, 0] - path[0, 0]
    print(f"from {speeds[0, 0]:.2f} rad/s, at rest after {rested:.2f} s and {went:.3f} rad")
    assert rested < 0.4
    assert speeds[:, 0].min() > -0.3  # it does not bounce back
    assert path[-1, 0] < ROWS[:, 0].max() - 0.1
    assert positions[-1] == pytest.approx(path[-1], abs=1e-3)  # the bag has the brake too
