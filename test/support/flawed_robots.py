"""Small robots drawn from a seed, each with a log that has one flaw or none.

Nothing here comes from the package: the robots are simulated by MuJoCo's own stepping.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np

EXACT, CLEAN = "exact", "clean"
ACTUATORS = ("position", "velocity", "motor")
NAMES = [
    ("shoulder", "elbow", "wrist"),
    ("joint1", "joint2", "joint3"),
    ("hip", "knee", "ankle"),
    ("A", "B", "C"),
    ("pan_joint", "lift_joint", "tool_joint"),
]


@dataclass
class Link:
    """A link with its joint and drive. ``reach`` is where the next one is mounted."""

    name: str
    sliding: bool
    axis: np.ndarray
    reach: np.ndarray
    mass: float
    centre: float  # of its motion
    amplitude: float
    limits: tuple[float, float] | None
    values: dict[str, float] = field(default_factory=dict)


@dataclass
class Robot:
    links: list[Link]
    actuator: str
    step: float
    tilt: tuple[float, ...] = (1, 0, 0, 0)  # the base's axis and angle
    gravcomp: int = 0
    delay: float = 0.0

    def xml(self) -> str:
        bodies, drives, mount = "", "", np.zeros(3)
        for link in self.links:
            value, moment = link.values, link.mass * (link.reach @ link.reach) / 12
            limits = f' range="{_text(link.limits)}"' if link.limits else ""
            bodies += f"""
    <body name="{link.name}_link" pos="{_text(mount)}" gravcomp="{self.gravcomp}">
      <inertial pos="{_text(link.reach / 2)}" mass="{link.mass:.6g}" diaginertia="{_text([moment] * 3)}"/>
      <joint name="{link.name}" type="{"slide" if link.sliding else "hinge"}" axis="{_text(link.axis)}"{limits}
             damping="{value.get("damping", 0):.6g}" frictionloss="{value.get("dry_friction", 0):.6g}" armature="{value.get("armature", 0):.6g}"/>"""
            key = {"position": "kp", "velocity": "kv", "motor": "gear"}[self.actuator]
            gain = value.get("gear" if key == "gear" else "gain", 1)
            drives += f'\n    <{self.actuator} joint="{link.name}" {key}="{gain:.6g}"/>'
            mount = link.reach
        return f"""<mujoco>
  <compiler angle="radian"/>
  <option timestep="{self.step}" integrator="implicitfast"/>
  <worldbody>
    <body name="base" pos="0 0 1" axisangle="{_text(self.tilt)}">{bodies}
    {"</body>" * (len(self.links) + 1)}
  </worldbody>
  <actuator>{drives}
  </actuator>
</mujoco>
"""


@dataclass
class Log:
    """A table, with a column of ``commands`` and of ``positions`` for each joint. NaN is blank."""

    trials: np.ndarray
    times: np.ndarray
    commands: np.ndarray
    positions: np.ndarray

    def keep(self, rows: np.ndarray) -> None:
        for key, column in vars(self).items():
            setattr(self, key, column[rows])

    def write(self, path: Path, names: list[str]) -> None:
        columns = {"trial": self.trials, "t": self.times}
        for name, command, position in zip(names, self.commands.T, self.positions.T, strict=True):
            columns[f"{name}.position"] = position
            if np.isfinite(command).any():
                columns[f"{name}.command"] = command
        rows = (
            ",".join("" if np.isnan(cell) else f"{cell:.7g}" for cell in row)
            for row in np.column_stack(list(columns.values()))
        )
        path.write_text("\n".join([",".join(columns), *rows, ""]))


@dataclass
class Case:
    """A model as it came, the robot that it stands for, and what that robot logged.

    ``joint`` is the index of the joint that a flaw of one joint strikes. ``truth`` has the right
    value of each parameter, by the name that ``identify`` gives it.
    """

    flaw: str
    model: Robot
    real: Robot
    joint: int
    rng: np.random.Generator
    truth: dict[str, float] = field(default_factory=dict)
    log: Log = field(init=False)

    @property
    def name(self) -> str:
        return self.model.links[self.joint].name

    def write(self, folder: Path) -> tuple[Path, Path]:
        """The paths of the model as it came and of the log."""
        (folder / "model.xml").write_text(self.model.xml())
        self.log.write(folder / "log.csv", [link.name for link in self.model.links])
        return folder / "model.xml", folder / "log.csv"

    def describe(self) -> str:
        joints = "".join("P" if link.sliding else "R" for link in self.real.links)
        return f"{joints} {self.real.actuator}"


def _text(numbers) -> str:
    return " ".join(f"{number:.6g}" for number in numbers)


def _between(rng, low, high) -> float:
    """Uniform in the logarithm."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _signed(rng, low, high) -> float:
    return rng.uniform(low, high) * rng.choice([-1, 1])


def _direction(rng, usual) -> np.ndarray:
    vector = np.eye(3)[rng.choice(3, p=usual)] if rng.random() < 0.75 else rng.normal(size=3)
    return vector / np.linalg.norm(vector) * rng.choice([-1, 1])


def _robot(rng, count: int, actuator: str, turning: int | None) -> Robot:
    """A chain whose drives suit its loads. Under torques it hangs, since upright it would fall."""
    size, mass, links = _between(rng, 0.08, 0.5), _between(rng, 0.1, 6), []
    for index, name in enumerate(NAMES[rng.integers(len(NAMES))][:count]):
        sliding, hangs = rng.random() < 0.25 and index != turning, actuator == "motor"
        along = np.array([0, 0, -1.0]) if hangs else _direction(rng, [0.5, 0.1, 0.4])
        amplitude = size * rng.uniform(0.15, 0.5) if sliding else rng.uniform(0.25, 0.9)
        centre = amplitude * rng.uniform(-1, 1) * (0.3 if hangs else 1.2)
        end = abs(centre) + amplitude * rng.uniform(2, 3)
        limits = (-end, end) if rng.random() < 0.6 else None
        axis, reach = _direction(rng, [0.25, 0.5, 0.25]), along * size * rng.uniform(0.6, 1.2)
        links.append(Link(name, sliding, axis, reach, mass, centre, amplitude, limits))
        mass *= rng.uniform(0.4, 0.9)
    robot = Robot(links, actuator, rng.choice([0.004, 0.005]))
    inertias = mujoco.MjModel.from_xml_string(robot.xml()).dof_M0
    for index, (link, inertia) in enumerate(zip(links, inertias, strict=True)):
        carried = links[index:]
        lever = 1 if link.sliding else sum(np.linalg.norm(one.reach) for one in carried) / 2
        weight = 9.81 * lever * sum(one.mass for one in carried)
        armature = inertia * _between(rng, 0.1, 1.5)
        inertia = inertia + armature
        stiffness = max(inertia * _between(rng, 10, 35) ** 2, weight / link.amplitude * 2.5)
        critical = 2 * math.sqrt(stiffness * inertia)
        link.values = {
            "damping": critical * _between(rng, 0.2, 1.3)
            if actuator == "position"
            else inertia * _between(rng, 2, 12),
            "dry_friction": weight * _between(rng, 0.02, 0.15),
            "armature": armature,
        }
        if actuator == "motor":
            link.values["gear"] = 1.0
        else:
            link.values["gain"] = stiffness if actuator == "position" else critical
    return robot


def _altered(rng, model: Robot) -> Robot:
    """Each value is off by up to a factor of two, and each damping by a third or more."""
    real = copy.deepcopy(model)
    for link in real.links:
        for kind in link.values:
            if kind != "gear":
                link.values[kind] *= math.exp(_signed(rng, 0.3 * (kind == "damping"), 0.7))
    if rng.random() < 0.4:
        real.links[-1].mass *= math.exp(rng.uniform(-0.3, 0.4))
    if rng.random() < 0.5:
        real.delay = real.step * rng.integers(1, 5 if real.actuator == "motor" else 10)
    return real


def _motion(rng, kind: str, times: np.ndarray) -> np.ndarray:
    """A reference between -1 and 1."""
    if kind == "sines":
        rates, phases = rng.uniform([1, 3, 8], [3, 8, 18]), rng.uniform(0, 2 * np.pi, 3)
        return np.sin(np.outer(times, rates) + phases) @ [0.6, 0.3, 0.1]
    if kind == "chirp":
        rate = rng.uniform(1.5, 3) + rng.uniform(6, 14) * times / times[-1]
        phase = np.cumsum(rate) * times[1] + rng.uniform(0, 2 * np.pi)
        return np.sin(phase) * np.sqrt(rate[0] / rate)
    knots = np.r_[0, np.cumsum(rng.uniform(0.35, 0.8, int(times[-1] / 0.35) + 2))]
    goals, leg = rng.uniform(-1, 1, len(knots)), np.searchsorted(knots, times, "right") - 1
    done = np.minimum((times - knots[leg]) / np.diff(knots)[leg] / 0.8, 1)
    if kind == "steps":
        return 0.7 * goals[leg + (done > 0.4)]
    return goals[leg] + (goals[leg + 1] - goals[leg]) * done**2 * (3 - 2 * done)


def record(rng, robot: Robot) -> Log:
    """Speeds and torques come from a feedback loop at the log's rate, as they do on a robot."""
    m, links = mujoco.MjModel.from_xml_string(robot.xml()), robot.links
    every = rng.choice([1, 2, 4] if robot.actuator == "motor" else [2, 4, 5, 8])
    period, late = every * robot.step, round(robot.delay / robot.step)
    count = 1 if rng.random() < 0.25 else rng.integers(4, 7)
    times = np.arange(0, rng.uniform(5.5, 7.5) / count, period)
    kind = rng.choice(["sines", "chirp", "waypoints", "steps"], p=[0.4, 0.2, 0.25, 0.15])
    centres, amplitudes = np.array([(link.centre, link.amplitude) for link in links]).T
    noise = amplitudes * _between(rng, 3e-4, 5e-3)
    tick = 3 * noise if rng.random() < 0.3 else None
    lead_in, rows = round(0.4 / period), []
    for trial in range(count):
        goals = centres + amplitudes * np.column_stack([_motion(rng, kind, times) for _ in links])
        speeds = np.gradient(goals, period, axis=0) * (kind != "steps")
        if rng.random() < 0.5:  # it starts from rest
            ease = np.clip(times / 0.4 - 0.25, 0, 1)[:, None]
            goals, speeds = goals[0] + (goals - goals[0]) * ease, speeds * ease
        data, sent = mujoco.MjData(m), []
        data.qpos[:] = goals[0]
        mujoco.mj_forward(m, data)
        for frame in range(-lead_in, len(times)):
            goal = goals[max(frame, 0)] + speeds[0] * min(frame, 0) * period * 0.3
            speed = speeds[max(frame, 0)] * (1 if frame >= 0 else 0.3)
            seen = data.qpos + rng.normal(0, noise) * (1 if tick is None else 0.3)
            seen = seen if tick is None else np.round(seen / tick) * tick
            command = goal
            if robot.actuator == "velocity":
                command = speed + 4 * (goal - seen)
            elif robot.actuator == "motor":
                wanted, command = 60 * (goal - seen) + 10 * (speed - data.qvel), np.zeros(m.nv)
                mujoco.mj_mulM(m, data, command, wanted)
                command += data.qfrc_bias - data.qfrc_gravcomp + m.dof_damping * speed
            if frame >= 0:
                rows.append([trial, times[frame], *command, *seen])
            for _ in range(every):
                sent.append(command)
                data.ctrl[:] = sent[max(len(sent) - 1 - late, 0)]
                mujoco.mj_step(m, data)
    table = np.array(rows)
    return Log(table[:, 0], table[:, 1], *np.hsplit(table[:, 2:], 2))


# Flaws of the robot or its model, which come before the log is made.


def _gravity_compensation(case: Case) -> None:
    case.real.gravcomp = 1


def _mounted(case: Case, angle: float) -> None:
    heading = case.rng.uniform(0, 2 * np.pi)
    case.real.tilt = (math.cos(heading), math.sin(heading), 0, angle)


def _torque_constant(case: Case) -> None:
    for link in case.real.links:
        link.values["gear"] = math.exp(_signed(case.rng, 0.12, 0.45))


def _tiny_start(case: Case) -> None:
    tiny = _between(case.rng, 1e-9, 1e-5)
    for link in case.model.links:
        link.values |= dict.fromkeys(("damping", "dry_friction", "armature"), tiny)


def _wrong_kind(case: Case) -> None:
    others = [kind for kind in ACTUATORS if kind != case.real.actuator]
    case.model.actuator = others[case.rng.integers(2)]
    for link in case.model.links:
        link.values.setdefault("gain", 20 * link.values["damping"])


def _blocked(case: Case) -> None:
    """An obstacle that the model lacks stops one joint on one side."""
    link = case.real.links[case.joint]
    side, room = case.rng.choice([-1, 1]), link.amplitude * case.rng.uniform(0.15, 0.45)
    link.limits = tuple(sorted([link.centre + side * room, link.centre - side * 10]))


def _continuous(case: Case) -> None:
    for robot in (case.model, case.real):
        link = robot.links[case.joint]
        link.limits = None
        if robot.actuator != "motor":
            link.centre += np.pi - 0.8 * link.centre


# Flaws of the log.


def _reversed(case: Case) -> None:
    case.log.positions[:, case.joint] *= -1


def _stuck(case: Case) -> None:
    column = case.log.positions[:, case.joint]
    jitter = case.rng.choice([0, 1e-3]) * case.real.links[case.joint].amplitude
    column[:] = column[0] + case.rng.normal(0, jitter, len(column))


def _swapped(case: Case) -> None:
    pair = [case.joint, case.joint - 1]
    case.log.positions[:, pair] = case.log.positions[:, pair[::-1]]


def _rescaled(case: Case, turning: float, sliding: float, positions: bool, commands: bool) -> None:
    factors = [sliding if link.sliding else turning for link in case.real.links]
    if positions:
        case.log.positions *= factors
    if commands and case.real.actuator != "motor":
        case.log.commands *= factors


def _mixed_units(case: Case) -> None:
    positions = case.rng.random() < 0.5
    _rescaled(case, 180 / np.pi, 1000, positions, not positions)


def _wrapped(case: Case) -> None:
    """To ±π if it moves about π, and else from 0 to 2π."""
    least, columns = 0 if case.real.actuator == "motor" else -np.pi, [case.log.positions]
    if case.real.actuator == "position" and case.rng.random() < 0.5:
        columns.append(case.log.commands)
    for column in columns:
        column[:, case.joint] = (column[:, case.joint] - least) % (2 * np.pi) + least


def _zeros(case: Case) -> None:
    """A second publisher's rows, on a period of its own, with the latest commands."""
    log, rows = case.log, np.arange(len(case.log.times))
    period = log.times[1] - log.times[0]
    extra = np.arange(case.rng.uniform(1, 5), len(rows) - 1, _between(case.rng, 1.2, 25))
    log.keep(np.r_[rows, extra.astype(int)])
    log.times[len(rows) :] += period * (0.1 + 0.8 * (extra % 1))
    log.positions[len(rows) :] = 0
    log.keep(np.lexsort([log.times, log.trials]))


def _gaps(case: Case) -> None:
    """In commands, in positions or in whole rows, once in about two seconds."""
    log, lost = case.log, np.zeros(len(case.log.times), bool)
    for trial in np.unique(log.trials):
        for begin in np.arange(0, log.times.max() - 0.6, 2.0):
            since = log.times - begin - case.rng.uniform(0.3, 0.6)
            lost |= (log.trials == trial) & (since > 0) & (since < case.rng.uniform(0.15, 0.45))
    what = case.rng.choice(["commands", "positions", "rows"], p=[0.5, 0.25, 0.25])
    if what == "rows":
        log.keep(~lost)
    else:
        getattr(log, what)[lost] = np.nan


def _shifted(case: Case, sign: int) -> None:
    """Commands are stamped late or early. A log shows only the sum of that and the delay."""
    log, period = case.log, case.log.times[1] - case.log.times[0]
    frames = sign * max(round(_between(case.rng, 0.03, 0.25) / period), 1)
    source = np.arange(len(log.times)) - frames
    within = source.clip(0, len(source) - 1)
    log.commands = log.commands[within]
    log.keep((source == within) & (log.trials[within] == log.trials))
    case.truth["delay"] -= frames * period
    if case.truth["delay"] < 0:
        del case.truth["delay"]


def _noise(case: Case) -> None:
    column = case.log.positions[:, case.joint]
    column[:] = case.rng.normal(column.mean(), column.std(), len(column))


def _unrelated(case: Case) -> None:
    log, link = case.log, case.real.links[case.joint]
    motion = _motion(case.rng, "sines", log.times + 10 * log.trials)
    log.positions[:, case.joint] = link.centre + link.amplitude * motion


def _no_commands(case: Case) -> None:
    case.log.commands[:, case.joint] = np.nan


def _offset(case: Case) -> None:
    """The true angle is the encoder's plus the offset. A servo's commands share the encoder."""
    offset = case.truth[f"{case.name}.offset"] = _signed(case.rng, 0.1, 0.6)
    case.log.positions[:, case.joint] -= offset
    if case.real.actuator == "position":
        case.log.commands[:, case.joint] -= offset


@dataclass(frozen=True)
class Flaw:
    """What a flaw does to the robot and to its log, and which robots can have it."""

    of_log: Callable[[Case], None] | None = None
    of_robot: Callable[[Case], None] | None = None
    actuators: tuple[str, ...] = ACTUATORS
    fewest_joints: int = 1
    turning: bool = False


FLAWS = {
    "reversed": Flaw(_reversed),
    "stuck": Flaw(_stuck),
    "swapped": Flaw(_swapped, fewest_joints=2),
    "degrees": Flaw(lambda case: _rescaled(case, 180 / np.pi, 1000, True, True)),
    "ticks": Flaw(lambda case: _rescaled(case, 4096 / (2 * np.pi), 1e4, True, True)),
    "mixed_units": Flaw(_mixed_units, actuators=ACTUATORS[:2]),
    "wrapped": Flaw(_wrapped, _continuous, turning=True),
    "zeros": Flaw(_zeros),
    "gaps": Flaw(_gaps),
    "late": Flaw(lambda case: _shifted(case, 1)),
    "early": Flaw(lambda case: _shifted(case, -1)),
    "wrong_kind": Flaw(of_robot=_wrong_kind),
    "no_commands": Flaw(_no_commands),
    "noise": Flaw(_noise),
    "unrelated": Flaw(_unrelated),
    "blocked": Flaw(of_robot=_blocked, actuators=ACTUATORS[:1]),
    "offset": Flaw(_offset, turning=True),
    "gravcomp": Flaw(of_robot=_gravity_compensation),
    "tilted": Flaw(of_robot=lambda case: _mounted(case, case.rng.uniform(0.1, 0.6))),
    "wall": Flaw(of_robot=lambda case: _mounted(case, np.pi / 2)),
    "torque_constant": Flaw(of_robot=_torque_constant, actuators=ACTUATORS[2:]),
    "tiny_start": Flaw(of_robot=_tiny_start),
}


def flaw_of(seed: int) -> str:
    """Of five seeds in a row one is exact, one is clean, and three take the next flaws in turn."""
    group, place = divmod(seed, 5)
    return (EXACT, CLEAN)[place] if place < 2 else list(FLAWS)[(3 * group + place - 2) % len(FLAWS)]


def draw(seed: int, flaw: str | None = None, actuator: str | None = None) -> Case:
    """The robot of a seed. Its flaw and its kind of actuator are drawn too, unless given."""
    rng, flaw = np.random.default_rng([seed, 22]), flaw or flaw_of(seed)
    kind = Flaw() if flaw in (EXACT, CLEAN) else FLAWS[flaw]
    odds = np.array([3 if one == "position" else 1 for one in kind.actuators])
    drawn = str(rng.choice(kind.actuators, p=odds / odds.sum()))
    count = int(rng.integers(kind.fewest_joints, 4))
    joint = int(rng.integers(count))
    model = _robot(rng, count, actuator or drawn, joint if kind.turning else None)
    real = copy.deepcopy(model) if flaw == EXACT else _altered(rng, model)
    case = Case(flaw, model, real, joint, rng)
    if kind.of_robot:
        kind.of_robot(case)
    case.truth["delay"] = real.delay
    for link in real.links:
        case.truth |= {f"{link.name}.{key}": value for key, value in link.values.items()}
        case.truth |= {f"{link.name}_link.mass": link.mass, f"{link.name}.offset": 0.0}
    case.log = record(rng, real)
    if kind.of_log:
        kind.of_log(case)
    return case
