"""The balance of each joint's efforts, as equations that are linear in all that may drift.

What a joint's drive makes of its commands must equal the load that the inverse dynamics give for
its motion. Both go through one low-pass filter, and what is left is the imbalance. Where a joint's
effort is measured, that splits its equation in two: the effort against the load, and the drive
against the effort. So a payload shows even under a controller that hides it from the positions.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import JointSeries, Trial
from simreal_ros.data.smoothness import noise
from simreal_ros.engines.actuator_model import PERIOD, ActuatorModel
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.tree import rigid_body_tree
from simreal_ros.engines.parameters import Values
from simreal_ros.engines.rigid_body import LinearDrive, LinkMotion
from simreal_ros.engines.simulator import Simulator, held, per_step
from simreal_ros.sysid import preprocessing
from simreal_ros.sysid.rollouts import offsets_in

SPACING = 0.1  # s between samples
BEFORE, AFTER = 1.0, 0.3  # s of a log that a sample needs on each side
# A joint's terms. `gain` and `strength` are fractions by which its stiffness and its whole drive
# fall short. `stribeck` is friction at low speed. `scale` and `offset` are errors of its effort.
KINDS = (
    *("dry_friction", "damping", "gain", "strength"),
    *("armature", "load_friction", "stribeck", "drag", "bias", "spring", "scale", "offset"),
)
_BLUR, _SPEED_BLUR, _REACH = 0.04, 0.02, 4.0  # s of standard deviation, and how many are filtered
_DRIVE_BLUR = 0.006  # s, so that an encoder's noise does not seem to saturate a drive
_NUDGE = 0.008  # s by which the delay is varied
_SLOW, _STRIBECK = 0.03, 0.15  # rad/s: below the first, friction has no known size or direction
_RADIAN = 0.2  # m of a slide that count as one radian
_HELD = 0.7  # s for which a servo's goal may stay as it is before the log is taken to lack some
_MOST_MISFIT = 0.35  # of a measured effort that the load must leave unexplained for it to be used


class Rows(NamedTuple):
    """Equations: ``imbalance`` = ``terms`` @ (how far each value is off the model's) + noise.

    Attributes:
        sample: The number of the moment that each is of. Only moments with motion are counted.
        time: That moment, in seconds.
        equation: Its joint's index or, for a drive against its effort, that plus the joints' count.
        imbalance: In N m or N.
        terms: A column for each of ``Balance.columns``.
        unsure: The fraction of the joint's friction that has no known direction.
        load: The effort that the model gives for the motion.
        pace: The whole robot's greatest speed and acceleration.
    """

    sample: Indices
    time: Floats
    equation: Indices
    imbalance: Floats
    terms: Floats
    unsure: Floats
    load: Floats
    pace: Floats

    def where(self, chosen: Flags) -> "Rows":
        """Some of them."""
        return Rows._make(column[chosen] for column in self)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Several, one after another."""
        return cls._make(np.concatenate(columns) for columns in zip(*parts, strict=True))


class Moments(NamedTuple):
    """Filtered moments of a log, with a column for each joint. What is unknown is NaN."""

    time: Floats
    load: Floats
    drive: Floats
    effort: Floats
    terms: Floats  # moments × joints × columns
    unsure: Floats
    pace: Floats


class Balance:
    """Makes the equations of a robot whose base is held.

    Args:
        model: It suits the recording, and has a ``tree``.
        values: Those of its correction, with the actuator model's.

    Attributes:
        tree: The robot with those values.
        names: Its joints, in the order of all columns.
        columns: The indices of the terms: of each of ``KINDS`` for each joint, of ``delay`` and
            its half square, of a steady ``push`` on the last link, and of ``links``, with
            ten inertial parameters for each.
        friction: Each joint's dry friction. ``damping`` and ``armature`` are likewise.
        delay: The seconds from a command to its effect.
        drives: Each joint's law. It is None where tendons or mimics hide the effort on it.
    """

    def __init__(self, model: Simulator, values: Values) -> None:
        assert model.tree
        m: Any = model.compiled(values, visuals=False)
        pose = m.key("home").qpos if "home" in (m.key(k).name for k in range(m.nkey)) else m.qpos0
        tree = rigid_body_tree(m, [one.name for one in model.tree.joints], pose, free=False)
        assert tree
        self.tree, self.names = tree, [joint.name for joint in tree.joints]
        self.drives = [joint.drive for joint in tree.joints]
        if not any(self.drives):
            raise InputError("every joint is coupled to another, so the effort on none is known")
        self._model, self.delay = model, model.delay_with(values)
        self._offsets = offsets_in(values, model)
        self._actuators = ActuatorModel(values, model.network)
        if lacking := [name for name in self._actuators.joints if name not in self.names]:
            raise InputError(
                f"'{lacking[0]}' was corrected with an actuator model, but is not logged"
            )
        dofs = m.jnt_dofadr[[mjcf.joints(m)[name] for name in self.names]]
        self.friction, self.damping = m.dof_frictionloss[dofs], m.dof_damping[dofs]
        self.armature, self.inertia = m.dof_armature[dofs], m.dof_M0[dofs]
        borne = {mjcf.link_name(m, body): m.body_gravcomp[body] for body in range(m.nbody)}
        self.links = [
            k for k, link in enumerate(tree.links) if self.movers(k) and link.inertial.mass
        ]
        self._borne = [borne[tree.links[k].name] for k in self.links]
        self.units = np.array([_RADIAN if joint.sliding else 1.0 for joint in tree.joints])
        count = len(self.names)
        self.columns = {kind: np.arange(count) + k * count for k, kind in enumerate(KINDS)}
        self.columns["delay"] = np.arange(2) + len(KINDS) * count
        self.columns["push"] = np.arange(3) + self.columns["delay"][-1] + 1
        first = self.columns["push"][-1] + 1
        self.columns["links"] = first + np.arange(10 * len(self.links)).reshape(-1, 10)
        self.size = int(first + 10 * len(self.links))
        self._centre: Floats | None = None
        self.scales = np.full(count, np.nan)  # of the measured efforts that are used

    def movers(self, link: int) -> list[int]:
        """The joints of known effort that move a link, from the link towards the base."""
        found = []
        while link:
            if (joint := self.tree.links[link].joint) and joint.drive:
                found.append(self.names.index(joint.name))
            link = self.tree.links[link].parent
        return found

    def samples(self, trial: Trial, times: Floats) -> Moments | None:
        """Those of these times (s) at which a joint moves and the log is whole, if any."""
        logs = [trial.joints[name] for name in self.names]
        period = max(float(np.median(np.diff(log.position.times))) for log in logs)
        blur, step = max(_BLUR, period), float(np.clip(period, 0.002, PERIOD))
        reach = min(_REACH * blur, AFTER)
        for log in logs:
            times = times[(times - reach > log.position.times[0])]
            times = times[(times + reach < log.position.times[-1])]
        for since, until in set().union(*preprocessing.gaps(trial, self._model).values()):
            times = times[(times < since - reach) | (times > until + reach)]
        if not len(times):
            return None
        grid = np.arange(times[0] - BEFORE, times[-1] + AFTER, step)
        offsets = [self._offsets.get(name, 0.0) for name in self.names]
        position = np.column_stack([np.interp(grid, *log.position) for log in logs]) + offsets
        velocity = np.gradient(position, step, axis=0)
        smooth = gaussian_filter1d(velocity, _SPEED_BLUR / step, axis=0, mode="nearest")
        jitter = np.array([noise(log.position.values[:, None]) for log in logs])
        jitter *= math.sqrt(period / (4 * math.sqrt(math.pi) * _SPEED_BLUR**3))
        slow = np.abs(smooth) < np.maximum(_SLOW * self.units, 4 * jitter)
        kernel = np.exp(-0.5 * ((grid - times[:, None]) / blur) ** 2)
        kernel *= np.abs(grid - times[:, None]) < reach - step
        kernel /= kernel.sum(axis=1, keepdims=True)
        if not (moving := (kernel @ slow < 0.5).any(axis=1)).any():
            return None
        kernel, times = kernel[moving], times[moving]
        q, v, a = (
            kernel @ one for one in (position, velocity, np.gradient(velocity, step, axis=0))
        )
        felt = gaussian_filter1d(velocity, _DRIVE_BLUR / step, axis=0, mode="nearest")
        drives = _Drives(self._model, self.names, self.drives, logs, grid, position, felt)
        late, plain, early = (drives.at(self.delay + by, offsets) for by in (_NUDGE, 0, -_NUDGE))
        now = drives.at(self.delay, offsets, self._actuators) if self._actuators.joints else plain
        self._centre = q.mean(axis=0) if self._centre is None else self._centre
        sign, free = np.sign(smooth) * ~slow, kernel @ now.free
        terms = np.zeros((len(times), len(logs), self.size))
        load = self._rigid(q, v, a, terms) + self.armature * a + self.damping * v
        load += kernel @ (sign * (self.friction + now.friction))
        each = {
            "dry_friction": kernel @ sign,
            "damping": v,
            "gain": free * load + kernel @ (now.free * drives.damper * velocity),
            "strength": load,
            "armature": a,
            "load_friction": np.abs(load) * (kernel @ sign),
            "stribeck": kernel @ (sign * np.exp(-np.abs(smooth) / (_STRIBECK * self.units))),
            "drag": v * np.abs(v),
            "bias": np.ones(v.shape),
            "spring": (q - self._centre) / self.units,
        }
        for kind, column in each.items():
            terms[:, np.arange(len(logs)), self.columns[kind]] = column
        slope = kernel @ (early.effort - late.effort) / (2 * _NUDGE)
        bend = kernel @ (2 * plain.effort - early.effort - late.effort) / _NUDGE**2
        terms[:, :, self.columns["delay"]] = np.stack([slope, bend], axis=2)
        unsure = kernel @ slow
        unsure[(unsure > 0.5) | (kernel @ drives.unknown > 0)] = np.nan
        efforts = [log.channels.get("effort") for log in logs]
        effort = [np.interp(grid, *one) if one else np.nan * grid for one in efforts]
        pace = np.column_stack([np.abs(rate / self.units).max(axis=1) for rate in (v, a)])
        measured = kernel @ np.column_stack(effort)
        return Moments(times, load, kernel @ now.effort, measured, terms, unsure, pace)

    def calibrate(self, parts: Sequence[Moments]) -> None:
        """Use each measured effort that follows its load. A motor's current has its own scale."""
        whole = Moments._make(np.concatenate(columns) for columns in zip(*parts, strict=True))
        for joint, (load, effort) in enumerate(zip(whole.load.T, whole.effort.T, strict=True)):
            known = np.isfinite(whole.unsure[:, joint] + effort)
            load, effort = load[known], effort[known]
            if len(load) * SPACING >= 1 and load @ effort:
                scale = float(load @ effort / (load @ load))
                if np.linalg.norm(effort / scale - load) < _MOST_MISFIT * np.linalg.norm(load):
                    self.scales[joint] = 1.0 if abs(scale - 1) < _MOST_MISFIT else scale

    def rows(self, samples: Moments, first: int) -> Rows:
        """Their equations, where the moments are numbered from ``first``."""
        joints, measured = np.arange(len(self.names)), np.isfinite(self.scales)
        effort = np.where(measured, samples.effort / self.scales, samples.drive)
        of_drive = np.zeros(self.size, bool)
        of_drive[np.r_[tuple(self.columns[kind] for kind in ("gain", "strength", "delay"))]] = True
        scale = np.zeros(samples.terms.shape)
        scale[:, joints, self.columns["scale"]] = samples.load * measured
        drive = samples.terms * (measured[:, None] & of_drive)
        terms = np.hstack([samples.terms - drive + scale, drive - scale])
        terms[:, len(joints) + joints, self.columns["offset"]] = 1
        for kind in ("gain", "strength"):  # a drive bears the load that is measured
            terms[:, len(joints) + joints, self.columns[kind]] += effort - samples.load
        imbalance = np.hstack([effort - samples.load, samples.drive - effort])
        unsure = np.hstack([samples.unsure, np.where(measured, 0 * samples.unsure, np.nan)])
        known = at, equation = np.nonzero(np.isfinite(imbalance + unsure))
        sample = first + np.unique(at, return_inverse=True)[1]
        load = samples.load[at, equation % len(joints)]
        found = imbalance[known], terms[known], unsure[known], load, samples.pace[at]
        return Rows(sample, samples.time[at], equation, *found)

    def _rigid(self, q: Floats, v: Floats, a: Floats, terms: Floats) -> Floats:
        """The efforts that the links and springs take. The links' regressors go into ``terms``."""
        tree, gravity = self.tree, self._model.gravity
        motions = tree.motion(LinkMotion.at_rest(tree.links[0].rotation, gravity, len(q)), q, v, a)
        load = (q - [joint.rest for joint in tree.joints]) * [j.stiffness for j in tree.joints]
        for link, columns, borne in zip(
            self.links, self.columns["links"], self._borne, strict=True
        ):
            own, motion = tree.links[link].inertial, motions[link]
            terms[:, :, columns] = regressor = tree.regressor(motions, link)
            load += regressor @ own.vector
            if borne:  # by its controller, unasked
                centre = motion.position + motion.rotation @ own.centre
                load += borne * own.mass * gravity @ tree.jacobian(motions, link, centre)[:, :3]
        pushed = tree.jacobian(motions, self.links[-1], motions[self.links[-1]].position)[:, :3]
        terms[:, :, self.columns["push"]] = pushed.transpose(0, 2, 1)
        return np.asarray(load)


class _Driven(NamedTuple):
    """The drives' efforts, where those are within their limits, and the friction that they add."""

    effort: Floats
    free: Flags
    friction: Floats


class _Drives:
    """The joints' drives over a grid of times, with a column for each joint.

    Attributes:
        unknown: Where the log does not show what acts on a joint.
        damper: A position servo's effort for each unit of speed.
    """

    def __init__(
        self,
        model: Simulator,
        names: list[str],
        drives: Sequence[LinearDrive | None],
        logs: Sequence[JointSeries],
        grid: Floats,
        position: Floats,
        velocity: Floats,
    ) -> None:
        self._names, self._logs, self._grid = names, logs, grid
        self._joints = [model.joints[name] for name in names]
        self._position, self._velocity, self._step = position, velocity, grid[1] - grid[0]
        self._gain, kp, kd, self._limit = np.array([one or LinearDrive() for one in drives]).T
        self._kp, self._kd = np.tile(kp, (len(grid), 1)), np.tile(kd, (len(grid), 1))
        self.unknown = np.zeros(position.shape, bool)
        for k, (joint, log) in enumerate(zip(self._joints, logs, strict=True)):
            margin = preprocessing.least_motion(joint) / 5
            unknown = (position[:, k] < joint.lower + margin) | (
                position[:, k] > joint.upper - margin
            )
            unknown |= not drives[k] or (joint.driven and not log.command)
            if "torque_enable" in log.channels:
                unknown |= held(log.channels["torque_enable"], grid) == 0
            if joint.servo and log.command:
                sent = log.command.times[np.r_[True, np.diff(log.command.values) != 0]]
                latest = np.searchsorted(sent, grid, "right") - 1
                unknown |= (latest < 0) | (grid - sent[latest] > _HELD)
            for gains, key in ((self._kp, "kp"), (self._kd, "kd")) if joint.looped else ():
                gains[:, k] = (
                    self._gain[k] * held(log.channels[key], grid) if key in log.channels else 0
                )
            self.unknown[:, k] = unknown
        self.damper = self._kd * (self._kp > 0)

    def at(
        self, delay: float, offsets: Sequence[float], actuators: ActuatorModel | None = None
    ) -> _Driven:
        """What they do with their commands delayed by so many seconds."""
        pull, drag = -self._kp * self._position, -self._kd * self._velocity
        for k, (joint, log) in enumerate(zip(self._joints, self._logs, strict=True)):
            if not log.command:
                continue
            parts = [(self._kp[:, k] if joint.looped else self._gain[k], log.command)]
            pull[:, k] += parts[0][0] * offsets[k] * joint.servo
            factors = {"velocity_command": self._kd[:, k], "effort_command": self._gain[k]}
            parts += [
                (f, log.channels[n])
                for n, f in factors.items()
                if joint.looped and n in log.channels
            ]
            for factor, signal in parts:
                late = delay - self._grid[0] + self._step / 2
                pull[:, k] += factor * per_step(signal, self._step, len(self._grid), late)
        effort, friction = pull + drag, np.zeros(pull.shape)
        least, most = (np.tile(side * self._limit, (len(pull), 1)) for side in (-1, 1))
        if actuators:
            own = [self._names.index(name) for name in actuators.joints]
            actuators.reset(self._step)
            limit = self._limit[own].clip(max=1e12)
            for row, at in enumerate(
                zip(
                    pull[:, own],
                    drag[:, own],
                    self._velocity[:, own],
                    self._kp[:, own],
                    strict=True,
                )
            ):
                found = actuators.update(*at, limit)
                if found.torque is not None:
                    effort[row, own] += found.torque
                if found.friction is not None:
                    friction[row, own] = found.friction
                if found.least is not None:
                    least[row, own], most[row, own] = found.least, found.most
        return _Driven(effort.clip(least, most), (least < effort) & (effort < most), friction)
