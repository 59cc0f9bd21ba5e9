"""Arms at pick-and-place in full physics, and models of them that are only approximately right.

Their physics has nothing of the package. The true arm is stepped at 1 kHz. It has what its model
lacks: friction that grows with the load and at low speed, cogging, and a cable's pull.
"""

import itertools
import time
from dataclasses import dataclass, field

import mujoco
import numpy as np
from support import bags, driven_arms, whole_robots

RATE, STEP = 500, 0.001


def ur5e():
    spec = whole_robots.arm()
    for joint in spec.joints:
        joint.damping[0] = 0.5 * joint.frictionloss
    return spec, [0, -1.2, 1.3, -1.5, -1.4, 0], [1.2, 0.4, 0.5, 0.6, 0.6, 1.2], None


def _chain(links, actuator, more="", tail=""):
    """Each link is a joint's type, its axis, the way to the next, a mass, and a joint's size."""
    bodies, drives, at = "", "", "0 0 0.3"
    for number, (kind, axis, reach, mass, size) in enumerate(links, 1):
        bodies += (
            f'<body name="link{number}" pos="{at}"><joint name="joint{number}" type="{kind}" '
            f'axis="{axis}" armature="{0.1 * size}" damping="{0.5 * size}" frictionloss="{size}"/>'
            f'<geom type="capsule" size="0.04" fromto="0 0 0 {reach}" mass="{mass}"/>'
        )
        drives, at = drives + actuator(f"joint{number}", size, kind == "slide"), reach
    return mujoco.MjSpec.from_string(
        '<mujoco><compiler angle="radian"/><option integrator="implicitfast"/><default><geom '
        f'contype="0" conaffinity="0"/></default><worldbody>{bodies}{more}{"</body>" * len(links)}'
        f"</worldbody><actuator>{drives}</actuator>{tail}</mujoco>"
    )


def seven():
    """Seven motors under a PD loop outside the model."""
    axes, reaches = ["0 0 1", "0 1 0"] * 4, [0.1, 0.2, 0.15, 0.2, 0.18, 0.08, 0.1]
    masses, sizes = [4, 3, 3, 2.5, 2, 1.5, 0.8], [1.2, 1.2, 1, 1, 0.5, 0.4, 0.3]
    links = [
        ("hinge", axis, f"0.02 0 {reach}", mass, size)
        for axis, reach, mass, size in zip(axes, reaches, masses, sizes, strict=False)
    ]
    spec = _chain(links, lambda name, *_: f'<motor joint="{name}" ctrlrange="-120 120"/>')
    gains = np.outer([1500, 50], sizes)
    return spec, [0, 0.4, 0, 1.4, 0, 1.0, 0], [1.2, 0.4, 0.6, 0.5, 0.8, 0.5, 1.2], gains


def scara():
    """Position servos, a vertical slide, and a gripper whose second finger mimics the first."""
    links = [
        ("hinge", "0 0 1", "0.35 0 0", 5, 2),
        ("hinge", "0 0 1", "0.3 0 0", 3, 1),
        ("slide", "0 0 1", "0 0 -0.2", 1.5, 3),
        ("hinge", "0 0 1", "0.03 0 -0.08", 0.8, 0.2),
    ]
    fingers = "".join(
        f'<body name="{name}" pos="0 0 -0.1"><joint name="{name}" type="slide" axis="0 {side} 0" '
        'damping="5" armature="0.1"/><geom size="0.01" mass="0.03"/></body>'
        for name, side in (("finger", 1), ("thumb", -1))
    )
    tail = (
        '<equality><joint joint1="thumb" joint2="finger"/></equality>'
        '<actuator><position joint="finger" kp="500"/></actuator>'
    )

    def servo(name, size, slides):
        return (
            f'<position joint="{name}" kp="{(3000 if slides else 800) * size}" kv="{60 * size}"/>'
        )

    return (
        _chain(links, servo, fingers, tail),
        [0, 1.2, 0, 0, 0.02],
        [1, 0.8, 0.12, 1.5, 0.02],
        None,
    )


ARMS = {"ur5e": ur5e, "seven": seven, "scara": scara}


@dataclass
class Shift:
    """A stretch of work. Each event is a time, the name of a method here, and its arguments.

    ``error`` is the fraction by which each of the model's values is off, as a standard deviation.
    """

    arm: str = "ur5e"
    seed: int = 0
    events: list = field(default_factory=list)
    error: float = 0.05
    noise: float = 1e-4
    efforts: bool = False

    def __post_init__(self):
        self._spec, self._home, self._reach, self.gains = ARMS[self.arm]()
        self._spec.option.timestep = 0.002
        self._spec.compile()
        self.xml, self.rng = self._spec.to_xml(), np.random.default_rng(self.seed)
        self.m = m = self._spec.compile()
        self.names = [m.joint(j).name for j in range(m.njnt)]
        self.driven = self.names[: m.nu]
        self.tool = int(m.jnt_bodyid[m.nu - 1 - (self.arm == "scara")])

        def off(shape, times=1):
            return np.exp(self.rng.normal(0, times * self.error, shape))

        m.body_mass[:] *= (factors := off(m.nbody))
        m.body_inertia[:] *= factors[:, None]
        m.body_ipos[:] += self.rng.normal(0, 0.06 * self.error, (m.nbody, 3))
        m.body_sameframe[:] = m.body_simple[:] = 0
        for values in (m.dof_frictionloss, m.dof_damping, m.dof_armature):
            values[:] *= off(m.nv, 2)
        for actuator, factor in enumerate(off(m.nu)):
            m.actuator_gainprm[actuator, 0] *= factor
            m.actuator_biasprm[actuator, 1:3] *= factor, factor * off(())
        m.opt.timestep, self.data = STEP, mujoco.MjData(m)
        mujoco.mj_setConst(m, self.data)
        self.friction, self.delay = m.dof_frictionloss.copy(), self.rng.uniform(0, 0.003)
        self._cogs, self._sizes = self.rng.uniform(0, 6, m.nv), self.friction.copy()
        self._pace, self._idle, self._push, self._spring = 1.0, 0.0, (0.0, 0.0), np.zeros(m.nv)
        self._plan, self._goal = [], np.array(self._home, float)
        self._sent, self.starts = [self._goal] * 200, []
        self.data.qpos[: m.nu] = self._goal
        self.data.qpos[m.nu :] = self._goal[-1]

    def payload(self, mass, at=(0.0, 0.02, 0.08)):
        """A point mass joins the last link, or with a negative mass leaves it."""
        m, body = self.m, self.tool
        axes, own = np.empty(9), m.body_mass[body]
        mujoco.mju_quat2Mat(axes, m.body_iquat[body])
        axes, centre = (
            axes.reshape(3, 3),
            (own * m.body_ipos[body] + mass * np.array(at)) / (own + mass),
        )
        inertia = axes @ np.diag(m.body_inertia[body]) @ axes.T + np.eye(3) * mass * 0.001
        for part, arm in ((own, m.body_ipos[body] - centre), (mass, at - centre)):
            inertia += part * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        m.body_inertia[body], axes = np.linalg.eigh(inertia)
        mujoco.mju_mat2Quat(m.body_iquat[body], (axes * np.linalg.det(axes)).ravel())
        m.body_mass[body], m.body_ipos[body] = own + mass, centre
        mujoco.mj_setConst(m, mujoco.MjData(m))

    def rub(self, joint, factor, viscous=False):
        self.friction[joint] *= factor
        self.m.dof_damping[joint] *= factor if viscous else 1

    def lag(self, seconds):
        self.delay += seconds

    def soften(self, joint, factor):
        """A position servo's stiffness changes, or a motor's strength."""
        self.m.actuator_gainprm[joint, 0] *= factor
        self.m.actuator_biasprm[joint, 1] *= factor

    def snag(self, joint, stiffness):
        """A cable catches, and pulls the joint towards one end of its work."""
        self._spring[joint] = stiffness

    def collide(self, seconds, force=40.0):
        way = self.rng.normal(size=3)
        self._push = self.data.time + seconds, force * way / np.linalg.norm(way)

    def rest(self, seconds):
        self._idle = seconds

    def hurry(self, factor):
        self._pace = factor

    def _next_command(self):
        """Moves of minimum jerk: over to a place, down, a wait, and up."""
        if not self._plan:
            reach, rng = np.array(self._reach), self.rng
            above = self._home + reach * rng.uniform(-1, 1, len(reach))
            down = above + 0.25 * reach * rng.uniform(-1, 1, len(reach)) * (
                np.arange(len(reach)) > 0
            )
            moves = [(above, rng.uniform(1.2, 2.2)), (down, rng.uniform(0.5, 0.9))]
            moves += [(down, rng.uniform(0.2, 0.6) + self._idle), (above, rng.uniform(0.5, 0.9))]
            for goal, seconds in moves:
                s = np.linspace(0, 1, round(seconds / self._pace * RATE))[:, None]
                self._plan += [*self._goal + (goal - self._goal) * s**3 * (10 - 15 * s + 6 * s**2)]
                self._goal = goal
            self._plan.reverse()
            self.starts.append(round(self.data.time * RATE))
            self._idle = 0.0
        return self._plan.pop()

    def log(self, seconds):
        """The next so many seconds, as a table's columns."""
        m, data, count, rows = self.m, self.data, self.m.nu, []
        home = np.r_[self._home, np.zeros(m.nv - count)]
        for tick in range(round(seconds * RATE)):
            while self.events and self.events[0][0] <= data.time:
                _, name, *arguments = self.events.pop(0)
                getattr(self, name)(*arguments)
            self._sent = [self._next_command(), *self._sent[:-1]]
            rows.append((data.time, self._sent[0], data.qpos.copy(), data.qfrc_actuator.copy()))
            if tick % 5 == 0:
                slow = np.exp(-np.abs(data.qvel) / 0.08)
                m.dof_frictionloss[:] = self.friction * (0.9 + 0.25 * slow) + 0.02 * np.abs(
                    data.qfrc_actuator
                )
                data.qfrc_applied[:] = self._sizes * (
                    0.05 * np.sin(40 * data.qpos + self._cogs) - 0.08 * (data.qpos - home)
                ) - self._spring * (data.qpos - home + 0.3)
                data.xfrc_applied[self.tool, :3] = self._push[1] * (data.time < self._push[0])
            for half in (0, 1):
                goal = self._sent[max(round(self.delay / STEP) - half + 1, 0) // 2]
                if self.gains is not None:
                    goal = self.gains[0] * (goal - data.qpos) - self.gains[1] * data.qvel
                data.ctrl = goal
                mujoco.mj_step(m, data)
        times, commands, positions, efforts = map(np.array, zip(*rows, strict=True))
        slides = np.where(m.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE, 0.2, 1)
        positions += self.rng.normal(0, self.noise * slides, positions.shape)
        efforts += self.rng.normal(0, 0.2 * self._sizes, efforts.shape)
        columns = {"t": times}
        for k, name in enumerate(self.names):
            columns[f"{name}.position"] = positions[:, k]
            if k < count:
                columns[f"{name}.command"] = commands[:, k]
            if self.efforts:
                columns[f"{name}.effort"] = efforts[:, k]
            if self.gains is not None:
                columns[f"{name}.kp"], columns[f"{name}.kd"] = np.outer(self.gains[:, k], times**0)
        return columns


def table(path, columns):
    rows = np.column_stack([*columns.values()])
    np.savetxt(path, rows, "%.7g", ",", header=",".join(columns), comments="")
    return path


def messages(shift, columns, commands="array"):
    """What ros2_control would leave of a log, by topic. The commands are of one of three kinds."""
    times = columns["t"]
    positions, sent = (
        np.column_stack([columns[f"{name}.{key}"] for name in names])
        for key, names in (("position", shift.names), ("command", shift.driven))
    )
    topics = {"/joint_states": driven_arms.states(shift.names, times, positions, latency=5e-4)}
    if commands == "array":
        return topics | {"/forward_position_controller/commands": driven_arms.arrays(times, sent)}
    if commands == "state":
        return topics | {"/joint_commands": driven_arms.states(shift.driven, times, sent)}
    goals = []
    for begin, end in itertools.pairwise([*shift.starts, len(times)]):  # one for each pick
        points = [
            bags.point(sent[k], seconds=times[k] - times[begin]) for k in range(begin + 5, end, 10)
        ]
        goals.append((times[begin], driven_arms.trajectory(shift.driven, *points)))
    return topics | {"/arm_controller/joint_trajectory": goals}


class Publisher:
    """Plays a log on real topics in real time. Its stamps are right even if it is late."""

    def __init__(self, node, shift, namespace=""):
        from sensor_msgs.msg import JointState

        self._fields = (shift.names, "position"), (shift.driven, "command")
        self.publishers = [
            node.create_publisher(JointState, f"{namespace}/{name}", 1000)
            for name in ("joint_states", "joint_commands")
        ]
        self._origin = None

    def play(self, columns, stride=1):
        from simreal_ros.ros.support import messages

        self._origin = self._origin or time.time() - columns["t"][0]
        for row in range(0, len(columns["t"]), stride):
            due = self._origin + columns["t"][row]
            time.sleep(max(due - time.time(), 0))
            for publisher, (names, key) in zip(self.publishers, self._fields, strict=True):
                values = [columns[f"{name}.{key}"][row] for name in names]
                publisher.publish(messages.joint_state(int(due * 1e9), names, values, ()))
