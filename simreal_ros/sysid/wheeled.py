"""Makes a problem of a differential drive's log: twists or wheel speeds, with poses or odometry.

The log first becomes one of wheels alone, which is checked and cut as any log of joints is. Wheels
that were not logged get the angles that the poses imply. The poses are then put back, in the
floor's plane, and implied angles are taken out again: they are no evidence of their own.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import (
    TWIST,
    YAW,
    Interface,
    JointSeries,
    Recording,
    Signal,
    Trial,
    TrialId,
)
from simreal_ros.data.segmentation import FEWEST_FRAMES
from simreal_ros.engines.differential_drive import headings, turned
from simreal_ros.engines.simulator import BaseMotion, Episode, Rollout, Simulator, held
from simreal_ros.sysid.preprocessing import Span
from simreal_ros.sysid.problem import window

_LEVEL = np.array([0.0, 0.0, 0.0, 1.0])
_MOST_TILT = 0.5  # rad
_STRIDE = 0.3  # s over which a motion is compared with its commands, and exceeds its noise
_CREEPING = 0.02  # m/s or rad/s, below which a base is not taken to move
_SIDEWAYS = 0.5  # of its forward speed, beyond which a base does not go where it faces
_NO_SLIP = 1e-4  # of the distance gone: a real wheel, or a simulated one, slips more in a bend
_TIMEOUT = 0.5  # s without a twist, after which a diff_drive_controller stops by default
_BLUR = 0.025  # s, the standard deviation of the filter on velocities
_LONGEST_GAP, _GAP_PERIODS = 0.1, 3.5  # a gap in the poses is longer than both: s, and intervals


class _Path(NamedTuple):
    """A base's motion in the plane. ``heading`` is the unwrapped direction of its front, in rad."""

    times: Floats
    positions: Floats
    heading: Floats

    def steps(self, at: float = 0.5) -> tuple[Floats, Floats, Floats]:
        """Each step forwards and leftwards, by the heading ``at`` a part of it, and its turn."""
        turns = np.diff(self.heading)
        moves = np.diff(self.positions @ [1, 1j]) * np.exp(-1j * (self.heading[:-1] + at * turns))
        return moves.real, moves.imag, turns

    def travel(self) -> Floats:
        """The rows of the distances gone forwards and to the left, and of the angle turned."""
        return np.asarray(np.cumsum(np.c_[np.zeros(3), np.array(self.steps())], axis=1))

    def rates(self, times: Floats) -> Floats:
        """The same rows as speeds, over a stride around each of these times."""
        ends = [
            [np.interp(times + k * _STRIDE / 2, self.times, row) for row in self.travel()]
            for k in (-1, 1)
        ]
        return np.asarray(np.diff(ends, axis=0)[0] / _STRIDE)


class WheeledLog:
    """A matched recording of a model whose ``wheeled`` is set.

    Attributes:
        of_wheels: The recording without its poses, in which each wheel has angles and commands.
        tracked: Whether it has poses that are evidence of their own, for ``with_poses``.

    Raises:
        InputError: The poses lack a heading or do not follow the commands, or the model's wheels
            cannot obey the twists.
    """

    def __init__(self, recording: Recording, model: Simulator) -> None:
        assert model.wheeled
        self._model, self._drive, self._notes = model, model.wheeled, list(recording.notes)
        base = self._drive.base
        posed = [one for one in recording.trials if base in one.bodies]
        posed = [one for one in posed if len(one.bodies[base].times) >= FEWEST_FRAMES]
        self._paths = self._facing_forwards(posed)
        self._twisted = [one for one in recording.trials if one.needs_twist(self._drive.wheels)]
        self._front = self._check_twists() if self._twisted else 1
        self.tracked = bool(posed) and not _is_dead_reckoning(list(self._paths.values()))
        self._implied: set[tuple[TrialId, str]] = set()
        trials = [self._of_wheels(one) for one in recording.trials]
        if posed:
            self._notes.append(self._on_poses())
        self.of_wheels = replace(
            recording, trials=[one for one in trials if one.joints], notes=self._notes
        )

    def gaps(self, episode: Episode) -> list[Span]:
        """Where an episode's poses are missing, in its own time."""
        if episode.trial not in self._paths:
            return [(-math.inf, math.inf)]
        times = np.r_[-math.inf, self._paths[episode.trial].times - episode.began, math.inf]
        intervals = np.diff(times)
        late = intervals > max(_LONGEST_GAP, _GAP_PERIODS * float(np.median(intervals)))
        spans = zip(times[:-1][late], times[1:][late] - 1e-9, strict=True)
        return [(since, until) for since, until in spans if since < episode.duration]

    def with_poses(self, episode: Episode) -> Episode:
        """An episode of ``of_wheels`` with the base's poses, and the velocities to start from."""
        path, times = self._paths[episode.trial], episode.times
        body = self._model.bodies[self._drive.base]
        x, y, heading = (
            np.interp(episode.began + times, path.times, row)
            for row in (*path.positions.T, path.heading)
        )
        orientations = turned(body.orientation, heading - self._drive.forward)
        poses = np.c_[x, y, np.full(len(times), body.position[2]), orientations]
        joints = dict(episode.recorded.joints)
        speeds = {name: _rate(times, angles) for name, angles in joints.items()}
        wheels = [name for name in self._drive.wheels if name in joints]
        bends = sum(np.abs(speeds[n] - _rate(times, joints[n], 3 * _BLUR)) for n in wheels)
        steady = np.asarray(bends <= np.percentile(bends, 40))
        rolling = np.column_stack([speeds[name] for name in wheels])
        for name in (name for name in wheels if (episode.trial, name) in self._implied):
            joints[name] = np.full(len(times), np.nan)
            # A wheel that skids turns faster than the poses imply.
            if (sent := episode.joints[name].command) and self._drive.skids:
                asked = held(sent, times)[steady]
                speeds[name] = rolling @ np.linalg.lstsq(rolling[steady], asked, rcond=0.02)[0]
        velocity = np.c_[_rate(times, x), _rate(times, y), 0 * times]
        spin = np.outer(_rate(times, heading), _own_vertical(body.orientation))
        motion = BaseMotion(velocity, spin, 0 * velocity, steady)
        whole = replace(
            episode,
            recorded=Rollout({self._drive.base: poses}, joints),
            sensed=replace(episode.sensed, velocities=speeds, base=motion),
        )
        return window(whole, 0.0, whole.duration)

    def _facing_forwards(self, trials: list[Trial]) -> dict[TrialId, _Path]:
        """The paths, if the poses are of the model's body, or else of a frame with x forwards."""
        base, found = self._drive.base, None
        own = self._model.bodies[base].orientation, self._drive.forward
        for reference, forward in (own, (_LEVEL, 0.0)):
            paths, tilts = {}, [0.0]
            for trial in trials:
                poses = trial.bodies[base]
                angles, tilt = headings(_orientations(trial, base), reference)
                paths[trial.name] = _Path(poses.times, poses.positions[:, :2], angles + forward)
                tilts.append(float(np.median(tilt)))
            if max(tilts) < _MOST_TILT:
                found = paths
                if not _goes_sideways(list(paths.values())):
                    return paths
        if found is None:
            raise InputError(f"'{base}' is not recorded upright. Its poses must have z upwards")
        raise InputError(
            f"'{base}' moves sideways, which its wheels cannot do. Is its heading in radians, and "
            "that of the base itself? Mecanum and omni wheels cannot be fitted"
        )

    def _check_twists(self) -> int:
        """Gives -1 if a twist drives the model backwards, and otherwise 1."""
        drive, model, (forwards, turning, sideways) = self._drive, self._model, TWIST
        for name in drive.wheels:
            if model.joints[name].interface is not Interface.VELOCITY:
                raise InputError(
                    f"a twist gives wheel speeds, which '{name}' does not take in {model.name}: "
                    "give it a <velocity> actuator"
                )
        sent, seen = [np.zeros((2, 0))], [np.zeros((2, 0))]
        for trial in self._twisted:
            if lacking := [name for name in (forwards, turning) if name not in trial.channels]:
                raise InputError(
                    f"the twists lack {lacking[0]}: name it with --column {lacking[0]}=HEADER"
                )
            if (
                sideways in trial.channels
                and abs(trial.channels[sideways].values).max() > _CREEPING
            ):
                raise InputError(
                    "the twists ask for sideways motion, which a differential drive cannot make. "
                    "Mecanum and omni wheels cannot be fitted"
                )
            if path := self._paths.get(trial.name):
                times, twists = self._twists(trial)
                sent.append(np.array([held(Signal(times, row), path.times) for row in twists]))
                seen.append(path.rates(path.times)[::2])
        asked, made = np.hstack(sent), np.hstack(seen)
        sizes = (asked**2).sum(axis=1)
        told = sizes > asked.shape[1] * _CREEPING**2
        ahead, around = np.where(told, (asked * made).sum(axis=1) / (sizes + 1e-12), 1.0)
        if not (0.3 < abs(ahead) < 2.5 and 0.05 < around < 2.5):
            raise InputError(
                f"'{drive.base}' does not follow its twists: it drives {ahead:.2g} times and turns "
                f"{around:.2g} times as fast as they ask. They must be in m/s and in rad/s to the "
                "left, on the clock of its poses, which must be in metres and radians"
            )
        if ahead < 0:
            self._notes.append(f"a twist that asks for forwards drives '{drive.base}' backwards")
        self._notes.append(
            "twists are turned into wheel speeds as a diff_drive_controller does, with the model's "
            f"radius of {drive.controller.radius:.4g} m and track of {drive.controller.track:.4g} "
            "m. If the robot's controller has others, the fitted ones are off by the same factors"
        )
        return -1 if ahead < 0 else 1

    def _twists(self, trial: Trial) -> tuple[Floats, Floats]:
        """Their times and two rows, with a stop wherever they paused and the base came to rest."""
        signals = [trial.channels[name] for name in TWIST[:2]]
        times = np.union1d(*(one.times for one in signals))
        twists = np.array([held(one, times) for one in signals])
        if not (path := self._paths.get(trial.name)):
            return times, twists
        until = np.r_[times[1:], path.times[-1]]
        speeds = np.abs(path.rates(until - _STRIDE / 2)[::2]).sum(axis=0)
        stopped = (until - times > _TIMEOUT + _STRIDE) & (speeds < np.abs(twists).sum(axis=0) / 5)
        note = f"where the twists pause and the base stops, they time out after {_TIMEOUT:g} s"
        if stopped.any() and note not in self._notes:
            self._notes.append(note)
        after = np.flatnonzero(stopped) + 1
        return np.insert(times, after, times[stopped] + _TIMEOUT), np.insert(twists, after, 0, 1)

    def _of_wheels(self, trial: Trial) -> Trial:
        drive, joints, path = self._drive, dict(trial.joints), self._paths.get(trial.name)
        twists = self._twists(trial) if trial.needs_twist(drive.wheels) else None
        for name, row in zip(drive.wheels, drive.kinematics(drive.controller), strict=True):
            if name not in joints and path:
                angles = Signal(path.times, row @ path.travel()[::2])
                joints[name] = JointSeries(angles, trial.command_for(name), unit_stated=True)
                self._implied.add((trial.name, name))
            if name in joints and twists:
                speeds = Signal(twists[0], row * [self._front, 1] @ twists[1])
                joints[name] = replace(
                    joints[name], command=speeds, interface=Interface.VELOCITY, unit_stated=True
                )
        return replace(trial, bodies={}, joints=joints)

    def _on_poses(self) -> str:
        base = self._drive.base
        if not self.tracked:
            return (
                f"the poses of '{base}' never slip sideways, so they are odometry that was "
                "computed from the wheels. That only repeats the controller's radius and track, so "
                "those are neither fitted nor confirmed, and the drive's values rest on them. Only "
                "the wheels' angles are compared. Record a pose by motion capture, lidar or camera"
            )
        if all(one.kind != "track" for one in self._model.parameters([base, *self._drive.wheels])):
            return (
                "the wheels' radius and track cannot be edited in a compiled model or in a "
                "<frame>, so they are taken to be right"
            )
        note = (
            f"the poses of '{base}' are compared in the plane. If a filter fused them from the "
            "wheels' odometry, the radius and the track may only repeat the controller's"
        )
        if self._implied:
            note += (
                ". Without the wheels' angles, a smaller radius looks like a drive that falls "
                "short of its commands: only their product is seen"
            )
        if self._drive.skids:
            note += ". Its wheels skid, so the track is effective: it holds for this floor and load"
        return note


def _orientations(trial: Trial, base: str) -> Floats:
    poses = trial.bodies[base]
    if poses.orientations is not None:
        return poses.orientations
    if YAW not in trial.channels:
        raise InputError(
            f"trial {trial.name} lacks the heading of '{base}'. Log its orientation, or name a "
            f"table's column with --column {YAW}=HEADER"
        )
    times, angles = trial.channels[YAW]
    return turned(_LEVEL, np.interp(poses.times, times, np.unwrap(angles)))


def _own_vertical(orientation: Floats) -> Floats:
    """The world's z axis, in a body's frame."""
    x, y, z, w = orientation
    return np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])


def _beside_turning(sideways: Floats, turns: Floats) -> Floats:
    """The sideways motion that is not that of a point ahead of the axle or behind it."""
    return np.asarray(sideways - turns * (sideways @ turns) / (turns @ turns + 1e-12))


def _goes_sideways(paths: list[_Path]) -> bool:
    if not paths:
        return False
    ahead, sideways, turns = np.hstack([one.rates(one.times) for one in paths])
    slip, speed = (np.sqrt(np.mean(row**2)) for row in (_beside_turning(sideways, turns), ahead))
    return bool(slip > max(_SIDEWAYS * speed, _CREEPING))


def _is_dead_reckoning(paths: list[_Path]) -> bool:
    """Whether each step in a bend is along the heading, but for rounding, as an integrator's is.

    That may take the heading at the start of a step, in its middle or at its end.
    """
    positions = np.concatenate([one.positions for one in paths])
    rounding = next(
        (10.0**-k for k in range(3, 9) if np.allclose(positions.round(k), positions, 0, 1e-11)), 0
    )
    for at in (0.5, 0.0, 1.0):
        ahead, sideways, turns = np.hstack([one.steps(at) for one in paths])
        bends = np.abs(ahead * turns)
        used = (bends >= np.percentile(bends, 75)) & (ahead != 0)
        if not used.any():
            return True
        ahead, sideways, turns = ahead[used], sideways[used], turns[used]
        slip = min(np.median(np.abs(one)) for one in (sideways, _beside_turning(sideways, turns)))
        if slip < _NO_SLIP * np.median(np.abs(ahead)) + 0.4 * rounding:
            return True
    return False


def _rate(times: Floats, values: Floats, blur: float = _BLUR) -> Floats:
    """The low-pass filtered derivative of values, of which some may be missing."""
    from scipy.ndimage import gaussian_filter1d  # slow to import

    known = np.isfinite(values)
    filled = np.interp(times, times[known], values[known]) if known.any() else 0 * times
    frames = blur / float(np.median(np.diff(times)))
    return np.asarray(gaussian_filter1d(np.gradient(filled, times), frames))
