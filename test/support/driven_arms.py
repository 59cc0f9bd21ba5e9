"""Small random arms in plain MuJoCo, and the messages that ros2_control would leave of them."""

import mujoco
import numpy as np
from support import bags
from support.bags import header, make

from simreal_ros.data import sources
from simreal_ros.data.recording import Selection
from simreal_ros.engines.simulator import held

NAMES = ["waist", "lift", "elbow", "roll", "pitch", "yaw"]
ACTUATORS = {
    "position": '<position joint="{}" kp="{}"/>',
    "velocity": '<velocity joint="{}" kv="{}"/>',
    "effort": '<motor joint="{}"/>',
}
bags.define(
    "control_msgs/JointTrajectoryControllerState",
    "std_msgs/Header header\nstring[] joint_names\ntrajectory_msgs/JointTrajectoryPoint reference\n"
    "trajectory_msgs/JointTrajectoryPoint feedback\ntrajectory_msgs/JointTrajectoryPoint output\n"
    "float64 speed_scaling_factor",
)


class Arm:
    """A chain that hangs from its base, with one ``interface``. Its last joint slides."""

    def __init__(self, count=3, interface="position", seed=0, rate=100, noise=3e-4):
        self.names, self.interface, self.rate, self.noise = NAMES[:count], interface, rate, noise
        self.random = np.random.default_rng(seed)
        links = actuators = ""
        for index, name in enumerate(self.names):
            size = self.random.uniform(0.7, 1.4) * (count - index)
            slides = index == count - 1 > 1
            axis = 'type="slide" axis="1 0 0"' if slides else f'axis="{index % 2} 1 0"'
            damping = 8 if slides else 0.5 * size
            links += (
                f'<body pos="0 0 -0.2"><joint name="{name}" {axis} damping="{damping}" '
                f'armature="0.02" frictionloss="{0.03 * size}"/><geom pos="0 0 -0.1" size="0.03" '
                'mass="0.4" contype="0" conaffinity="0"/>'
            )
            gain = damping * (30 if interface == "position" else 10)
            actuators += ACTUATORS[interface].format(name, gain)
        self.xml = (
            '<mujoco><option timestep="0.002" integrator="implicitfast"/><worldbody>'
            f"{links}{'</body>' * count}</worldbody><actuator>{actuators}</actuator></mujoco>"
        )
        self.reach = np.where(np.arange(count) == count - 1, 0.1 if count > 1 else 0.5, 0.5)

    def waves(self):
        """A controller that sends each joint its own sum of sines."""
        rates, phases = self.random.uniform([[[1]], [[0]]], 7, (2, 3, len(self.names)))
        size = self.reach * {"position": 0.5, "velocity": 1, "effort": 1}[self.interface]
        if self.interface == "effort":
            size = np.arange(len(size), 0, -1) * 0.4
        return lambda time, _: size * min(time, 1) * np.sin(rates * time + phases).sum(axis=0)

    def run(self, controller, seconds=4):
        """The times, positions and commands, under ``controller(time, positions)``."""
        model = mujoco.MjModel.from_xml_string(self.xml)
        data, rows = mujoco.MjData(model), []
        times = np.arange(round(seconds * self.rate)) / self.rate
        for time in times:
            seen = data.qpos + self.random.normal(0, self.noise * self.reach / 0.5)
            data.ctrl = controller(time, seen)
            rows.append([seen, data.ctrl.copy()])
            mujoco.mj_step(model, data, round(500 / self.rate))
        return times, *np.array(rows).transpose(1, 0, 2)


def read(folder, topics, order=(), /, **selection):
    """Records the topics, and reads them for a model whose joints have this ``order``."""
    bag = folder / "bag"
    if not bag.exists():
        bags.record(bag, topics)
    return sources.read(bag, Selection(joints=dict.fromkeys(order, (-9, 9)), **selection))


def sent_to(recording, names, times):
    """The command that each joint had at these times, which are counted from the first state."""
    (trial,) = recording.trials
    return np.transpose([held(trial.joints[name].command, times + 2e-3) for name in names])


def state(stamp, names, position=(), velocity=(), effort=()):
    fields = (np.array(values, float) for values in (position, velocity, effort))
    return make("sensor_msgs/JointState", header(stamp), list(names), *fields)


def states(names, times, rows, field="position", clock=0.0, latency=0.0):
    """JointStates in alphabetical order, stamped by a ``clock`` so far ahead, or not for None."""
    order = np.argsort(list(names))
    return [
        (arrival, state(None if clock is None else time + clock, sorted(names), **{field: row}))
        for time, arrival, row in zip(times, times + latency, rows[:, order], strict=True)
    ]


def arrays(times, rows, labels=()):
    dimensions = [make("std_msgs/MultiArrayDimension", label, 1, 1) for label in labels]
    layout = make("std_msgs/MultiArrayLayout", dimensions, 0)
    return [
        (time, make("std_msgs/Float64MultiArray", layout, np.array(row)))
        for time, row in zip(times, rows, strict=True)
    ]


def controller_states(names, times, reference, feedback, output=None, scaling=1.0):
    kind = "control_msgs/JointTrajectoryControllerState"
    output = np.zeros((len(times), 0)) if output is None else output
    return [
        (time, make(kind, header(time), list(names), *map(bags.point, points), scaling))
        for time, *points in zip(times, reference, feedback, output, strict=True)
    ]


def trajectory(names, *points, stamp=None):
    return make("trajectory_msgs/JointTrajectory", header(stamp), list(names), list(points))


def parameter(node, name, flag=False, text="", texts=()):
    """The event by which a node declares a parameter."""
    empty = [np.zeros(0, kind) for kind in (np.uint8, bool, np.int64, float)]
    value = make("rcl_interfaces/ParameterValue", 0, flag, 0, 0.0, text, *empty, list(texts))
    declared = [make("rcl_interfaces/Parameter", name, value)]
    return 0, make("rcl_interfaces/ParameterEvent", header(0).stamp, node, declared, [], [])


class GoalController:
    """Goes to a new goal every ``pause`` seconds, as joint_trajectory_controller would."""

    def __init__(self, arm, pause=1.0, lasts=0.5, from_measured=True, speed=lambda _: 1.0):
        self.arm, self.pause, self.lasts, self.sent = arm, pause, lasts, []
        self.from_measured, self.speed = from_measured, speed
        self.start = self.goal = self.command = 0.8 * arm.reach
        self.elapsed = 0.0

    def __call__(self, time, positions):
        self.elapsed += self.speed(time) / self.arm.rate
        if round((time - 0.5) * self.arm.rate) % round(self.pause * self.arm.rate) == 0:
            self.start = positions if self.from_measured else self.command
            self.goal, self.elapsed = (
                self.arm.random.uniform(-1, 1, len(positions)) * self.arm.reach,
                0,
            )
            point = bags.point(self.goal, seconds=self.lasts)
            self.sent.append((time, trajectory(self.arm.names, point)))
        self.command = self.start + (self.goal - self.start) * min(self.elapsed / self.lasts, 1)
        return self.command
