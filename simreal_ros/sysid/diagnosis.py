"""Checks before any fit that a log of joints can be of the model, and names the cause if not.

A fit would hide such a flaw in wrong values. Three questions are asked: do commands exist, are they
of the kind that the actuator takes, and do the positions follow them? What is unambiguous is
mended, with a note. The rest is refused, unless the model as it came reproduces it.
"""

import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal
from simreal_ros.data.segmentation import FEWEST_FRAMES
from simreal_ros.data.smoothness import noise
from simreal_ros.engines.simulator import Episode, Rollout, Simulator, joint_logs
from simreal_ros.sysid import preprocessing, windows
from simreal_ros.sysid.preprocessing import Span, least_motion
from simreal_ros.sysid.problem import Problem, Trials, window
from simreal_ros.sysid.response import JointResponse, clock_offset, responses
from simreal_ros.sysid.wheeled import WheeledLog

_KINDS = {
    Interface.POSITION: ("positions", "<position>"),
    Interface.VELOCITY: ("speeds", "<velocity>"),
    Interface.EFFORT: ("forces or torques", "<motor>"),
}
_FOLLOWED = (Interface.POSITION, Interface.VELOCITY)  # the kinds that a joint's motion copies
# Beyond these, a joint without a range is taken to be logged in another unit.
_FARTHEST_SWING, _FASTEST_SWING = 2 * math.tau, 35.0  # rad, and rad/s
_FARTHEST_SLIDE, _FASTEST_SLIDE = 20.0, 10.0  # m, and m/s
_LARGE_OFFSET = 0.1  # s between two clocks, beyond which the model as it came must gain by it too
_TORQUE_DELAYS = np.arange(0, 0.05, 0.01)  # s
_NUDGE = 0.004  # s by which an offset is varied
_SHORTEST_PIECE = 0.25  # s that are worth keeping between two stalls
_LEAST_UNBLOCKED = 0.15  # of the recording. With less left, the blocked joint is left out instead.


def diagnose(model: Simulator, recording: Recording) -> Problem:
    """Mends and checks a recording, and makes the problem that is fitted or validated.

    Args:
        model: The model in its engine.
        recording: Under the model's names, as ``match_to_model`` gives it. It is not changed.

    Returns:
        The problem, whose model suits the recording, and whose notes say what was mended.

    Raises:
        InputError: A joint's log cannot be of this model. The message names the joint and the
            cause, and says what would settle it.
        NotEnoughEvidence: The recording holds no motion.
    """
    simulator = model.for_recording(recording)
    if not simulator.wheeled:
        return _diagnosed(model, simulator, recording)
    log = WheeledLog(recording, simulator)
    problem = _diagnosed(model, simulator, log.of_wheels)
    if not log.tracked:
        return problem
    trials = _recut(
        problem.trials, lambda one: [*map(log.with_poses, _outside(one, log.gaps(one)))]
    )
    if not trials:
        raise InputError(
            f"the poses of '{simulator.wheeled.base}' and the log of its wheels have no time in "
            "common. Stamp both on one clock"
        )
    return replace(problem, trials=trials)


def _diagnosed(model: Simulator, simulator: Simulator, recording: Recording) -> Problem:
    """The same, where ``simulator`` is the model as it suits the recording."""
    recording = preprocessing.mended(recording, simulator)
    logs = joint_logs(recording)
    joints = {
        name: _LoggedJoint(name, logs[name], simulator)
        for name in simulator.joints
        if logs.get(name)
    }
    for joint in joints.values():
        joint.check_units()
        joint.check_actuator(recording.notes)
    problem = Problem.of(simulator, recording)
    checks = _MotionChecks(problem, joints)
    checks.check_commands_exist(recording.hint)
    if offset := checks.clock_offset():
        checks = _MotionChecks(problem := _retimed(problem, offset), joints)
    checks.check_kinds()
    checks.check_wiring()
    checks.check_following()
    stalls = checks.stalls()
    free = _without(problem, stalls)
    if _seconds(free.trials) < _LEAST_UNBLOCKED * _seconds(problem.trials):
        name = max(stalls, key=lambda name: sum(end - begin for _, (begin, end) in stalls[name]))
        if len(joints) == 1:
            raise InputError(f"'{name}' is blocked nearly throughout: record it moving freely")
        recording = _without_joint(recording, name)
        suited = simulator if simulator.wheeled else model.for_recording(recording)
        return _diagnosed(model, suited, recording)
    return free


class _LoggedJoint:
    """One joint's logs in all trials, with the checks that need nothing else."""

    def __init__(self, name: str, logs: list[JointSeries], model: Simulator) -> None:
        self.name, self.logs, self.joint = name, logs, model.joints[name]
        self.file = model.name
        self._logged_as = name if logs[0].logged_as is None else logs[0].logged_as

    def column(self, quantity: str, unit: str = "") -> str:
        """The option that names a table's column for its ``position`` or ``command``."""
        name = f"{self._logged_as}.{quantity}".lstrip(".")
        return f"--column {shlex.quote(f'{name}=HEADER ({unit})' if unit else f'{name}=HEADER')}"

    @property
    def leave_out(self) -> str:
        """The advice to do without it."""
        return f"leave the joint out with --match {shlex.quote(f'{self._logged_as}=')}"

    @property
    def other_unit(self) -> str:
        """The unit that is most often mistaken for its own."""
        return "mm" if self.joint.sliding else "deg"

    def check_units(self) -> None:
        """Refuses positions that are far outside the range or, without one, implausibly large."""
        joint = self.joint
        positions = np.concatenate([log.position.values for log in self.logs])
        unit, short = ("metres", "m") if joint.sliding else ("radians", "rad")
        seen = f"'{self.name}' is recorded from {positions.min():.4g} to {positions.max():.4g}"
        cure = (
            f"Is it in {unit}? A table's unit can be given, for its commands too, as in "
            f"{self.column('position', self.other_unit)}. Encoder ticks must be converted first"
        )
        if np.isfinite(span := joint.upper - joint.lower):
            beyond = np.maximum(positions - joint.upper, joint.lower - positions)
            if np.percentile(beyond, 90) > span:
                raise InputError(
                    f"{seen}, far outside its range of {joint.lower:.3g} to {joint.upper:.3g} in "
                    f"{self.file}. {cure}"
                )
        elif any(self._is_implausible(log.position) for log in self.logs if not log.unit_stated):
            raise InputError(
                f"{seen}, which is too far or too fast for {unit}. {cure}. If it is right, say so "
                f"with {self.column('position', short)}, or give it that range in {self.file}"
            )

    def _is_implausible(self, position: Signal) -> bool:
        """A wheel or a turntable may go any distance one way, but not swing so far to and fro."""
        times, values = position
        if len(times) < FEWEST_FRAMES:
            return False
        steps, span = np.diff(values), np.ptp(values)
        speed = np.percentile(np.abs(steps) / np.diff(times).clip(1e-3), 90)
        if self.joint.sliding:
            return bool(span > _FARTHEST_SLIDE or (span > 1 and speed > _FASTEST_SLIDE))
        swing = min(np.max(np.maximum.accumulate(one) - one) for one in (values, -values))
        return bool(swing > _FARTHEST_SWING and (self.joint.servo or speed > _FASTEST_SWING))

    def check_actuator(self, notes: list[str]) -> None:
        """Refuses commands that its actuator cannot take, by what the source says of them."""
        name, taken = self.name, self.joint.interface
        for log in self.logs:
            if not (command := log.command):
                continue
            if not taken and not self.joint.coupled_to:
                raise InputError(
                    f"'{name}' has commands, but no actuator in {self.file} to take them: add one"
                )
            if taken and log.interface not in (None, taken):
                raise InputError(self.wrong_kind(f"the commands of '{name}' are", log.interface))
            begin, end = log.position.times[[0, -1]]
            apart = max(command.times[0] - end, begin - command.times[-1])
            if (
                apart > 0
                and len(command.times) >= FEWEST_FRAMES
                and self.moves(log.position.values)
            ):
                raise InputError(
                    f"the commands and the positions of '{name}' are {apart:.3g} s apart, with no "
                    "time in common: their clocks differ. Stamp both on one clock"
                )
        gains = {float(log.channels["kp"].values[0]) for log in self.logs if "kp" in log.channels}
        if len(gains) > 1 and not self.joint.looped:
            notes.append(
                f"'{name}' was recorded at {len(gains)} servo gains, and a model has one: "
                "give the trials of each gain on their own"
            )

    def wrong_kind(self, opening: str, sent: Interface | None) -> str:
        """The refusal of commands that are of the ``sent`` kind."""
        assert sent
        assert self.joint.interface
        if sent is Interface.POSITION and self.joint.interface is Interface.EFFORT:
            return (
                f"{opening} positions, but {self.file} takes forces or torques for them. If the "
                "robot's drives run a PD loop, give its gains with --pd KP,KD. Otherwise give the "
                "model the actuator that the robot has (<position> in an MJCF), or read other "
                f"commands, with --topic or {self.column('command')}"
            )
        return (
            f"{opening} {_KINDS[sent][0]}, but {self.file} takes {_KINDS[self.joint.interface][0]} "
            f"for them. Give the model the actuator that the robot has ({_KINDS[sent][1]} in an "
            f"MJCF), or read other commands, with --topic or {self.column('command')}"
        )

    def moves(self, positions: Floats) -> bool:
        """Whether these positions span more than noise and sag do."""
        known = positions[np.isfinite(positions)]
        return bool(len(known) and np.ptp(np.percentile(known, [1, 99])) > least_motion(self.joint))

    @property
    def is_noise(self) -> bool:
        """Whether its positions jump about, from one sample to the next, as far as they ever go."""
        return all(
            self.moves(values) and noise(values[:, None]) > 0.6 * values.std()
            for _, values in (log.position for log in self.logs)
        )


class _MotionChecks:
    """The checks that compare the joints' motion with their commands."""

    def __init__(self, problem: Problem, joints: Mapping[str, _LoggedJoint]) -> None:
        self._model, self._joints = problem.model, joints
        self._episodes = [one for trial in problem.trials.values() for one in trial if one.joints]
        self._all = [
            one for one in responses(self._episodes, self._model.joints) if one.joint.driven
        ]
        self._moving = [one for one in self._all if one.travel > least_motion(one.joint)]

    def check_commands_exist(self, hint: str) -> None:
        """Refuses an actuated joint that moves without commands, unless it swings freely."""
        for name, logged in self._joints.items():
            joint = logged.joint
            unasked = [
                one
                for one in self._episodes
                if name in one.joints
                and not one.joints[name].command
                and logged.moves(one.recorded.joints[name])
            ]
            if not unasked or not joint.driven or (joint.coupled_to and not joint.needs_commands):
                continue
            if joint.needs_commands or not self._is_passive(name, unasked):
                how = "" if joint.needs_commands else " as no free swing would"
                hint = hint or f"A table gives them with {logged.column('command')}"
                raise InputError(
                    f"'{name}' moves{how}, and has an actuator in {logged.file}, but the "
                    f"recording has no commands for it. {hint}"
                )

    def _is_passive(self, name: str, episodes: Sequence[Episode]) -> bool:
        """Whether its motion dies away, or the unpowered model beats standing and coasting."""
        if all(_dies_away(one.recorded.joints[name]) for one in episodes):
            return True
        ratios = []
        for one, rollout in self._simulated(episodes, 0.25, 24):
            recorded, start = one.recorded.joints[name], one.joints[name]
            if (
                np.nanmax(np.abs(recorded - start.position))
                > least_motion(self._model.joints[name]) / 2
            ):
                guesses = (
                    rollout.joints[name],
                    start.position,
                    start.position + start.velocity * one.times,
                )
                model, *trivial = (np.nansum((guess - recorded) ** 2) for guess in guesses)
                ratios.append(model / (min(trivial) + 1e-12))
        return not ratios or bool(np.median(ratios) < 0.5)

    def check_kinds(self) -> None:
        """Refuses commands that the positions or the speeds copy, if the model takes others."""
        for kind in _FOLLOWED:
            for taken in set(Interface) - {kind}:
                group = [one for one in self._moving if one.joint.interface is taken]
                alike = [one.name for one in group if self._seem_to_be(one, kind)]
                # One torque among several may equal its joint's angle or speed by chance.
                by_chance = taken is Interface.EFFORT and 2 * len(alike) < len(group)
                if not by_chance and not all(map(self._is_reproduced, alike)):
                    opening = f"the commands of {listed([repr(n) for n in alike])} look like"
                    raise InputError(self._joints[alike[0]].wrong_kind(opening, kind))

    def _seem_to_be(self, one: JointResponse, kind: Interface) -> bool:
        if any(log.interface for log in self._joints[one.name].logs):
            return False
        like, taken = one.likeness(kind), one.joint.interface
        if taken in _FOLLOWED and one.likeness(taken).error < 2 * like.error:
            return False
        size = np.sqrt(np.mean(one.commands**2))
        return like.most > 0.9 and 0.6 < like.scale < 1.3 and like.error < 0.5 * size

    def check_wiring(self) -> None:
        """Refuses joints that are swapped, reversed or stuck, or whose positions are noise."""
        for one in self._all:
            name, logged = one.name, self._joints[one.name]
            if logged.is_noise:
                raise InputError(
                    f"'{name}' does not follow its commands: its positions are noise, or come from "
                    f"two publishers. Choose others with --topic or {logged.column('position')}, "
                    f"or {logged.leave_out}"
                )
            if other := self._swapped_with(one):
                raise InputError(
                    f"'{other}' follows the commands of '{name}': the joints are swapped. Put the "
                    "names in order, or say which column is whose with "
                    f"{logged.column('position')} "
                    f"{self._joints[other].column('position')}"
                )
        for one in self._all:
            name, logged = one.name, self._joints[one.name]
            if _seems_reversed(one) and self._agreement(name)[0] < 0.2:
                raise InputError(
                    f"'{name}' is reversed: it moves against its commands. Negate its positions or "
                    f"its commands, whichever disagree with its axis in {logged.file}, or "
                    f"{logged.leave_out}"
                )
            if self._is_stuck(one):
                raise InputError(
                    f"'{name}' never moves, although its commands do: it is stuck or unpowered, or "
                    f"its encoder is not read. Record it again, or {logged.leave_out}"
                )

    def _swapped_with(self, one: JointResponse) -> str | None:
        """The joint that answers these commands far better than this one does, and than its own."""

        def misfit(commanded: JointResponse, moved: str) -> float:
            kind = commanded.joint.interface
            if kind in _FOLLOWED:
                size = np.var(commanded.commands) + 1e-12
                return float(commanded.likeness(kind, moved).error ** 2 / size)
            return commanded.misfit(of=moved)

        if (own := misfit(one, one.name)) < 0.3:
            return None
        for other in self._moving:
            if other is not one and other.name in one.motions:
                crossed = misfit(one, other.name)
                if crossed < min(0.3, own / 5, misfit(other, other.name) / 5):
                    return None if self._is_reproduced(other.name) else other.name
        return None

    def _is_stuck(self, one: JointResponse) -> bool:
        least = least_motion(one.joint)
        if one.travel > least / 2:
            return False
        if one.joint.interface is Interface.EFFORT:
            # These may be what holds it still. The model then moves less with them than without.
            steady = Signal(np.zeros(1), np.full(1, one.commands.mean()))
            return self._wandering(one.name) > max(least, 1.5 * self._wandering(one.name, steady))
        return (
            one.asked_travel > max(2 * least, 20 * one.travel)
            and not _presses_throughout(one)
            and one.misfit() > 0.3
        )

    def _wandering(self, name: str, command: Signal | None = None) -> float:
        """The scatter of a joint's travel in short rollouts, under its own commands or this one."""
        episodes = [
            replace(one, joints=one.joints | {name: own._replace(command=command or own.command)})
            for one in self._episodes
            if (own := one.joints.get(name))
        ]
        paths = [rollout.joints[name] for _, rollout in self._simulated(episodes, 0.4, 24)]
        return float(np.std([path[-1] - path[0] for path in paths])) if paths else 0.0

    def clock_offset(self) -> float:
        """The seconds to add to the commands' times, or 0 if the clocks agree."""
        sent = (log.command for one in self._moving for log in self._joints[one.name].logs)
        intervals = [np.diff(one.times) for one in sent if one and len(one.times) > 1]
        if not intervals:
            return 0.0
        # A joint that tracks a smooth path leads the held samples of it by half their interval.
        period = min(float(np.median(np.concatenate(intervals))), 0.04)
        if not (offset := clock_offset(self._moving, period / 2 + 0.006)):
            return 0.0
        before, at, after = (self._squared_error(offset + k * _NUDGE) for k in (-1, 0, 1))
        if abs(offset) > _LARGE_OFFSET and at > 0.8 * self._squared_error(0):
            return 0.0
        # A model that is nearly right finds the offset more finely: the error is a parabola in it.
        slope, bend = (after - before) / 2, max(before + after - 2 * at, 1e-18)
        if abs(slope) < 2 * bend and slope**2 / bend > 0.4 * at:
            offset -= _NUDGE * slope / bend
        return offset

    def _squared_error(self, offset: float) -> float:
        """The mean square of the errors of the model as it came, with the commands moved."""
        pieces = [piece for one in self._episodes for piece in _shifted(one, offset)]
        errors = [
            np.nanmean((rollout.joints[name] - recorded) ** 2)
            for one, rollout in self._simulated(pieces, 2.0, 12)
            for name, recorded in one.recorded.joints.items()
            if np.isfinite(recorded[0])
        ]
        return float(np.mean(errors)) if errors else 0.0

    def check_following(self) -> None:
        """Refuses positions or speeds that are unrelated to their commands, or of another size."""
        for one in self._all:
            name, logged, kind = one.name, self._joints[one.name], one.joint.interface
            least = least_motion(one.joint)
            if kind not in _FOLLOWED or _presses_throughout(one):
                continue
            if one.asked_travel < 2 * least and one.travel < 8 * least:
                continue
            like, misfit = one.likeness(kind), one.misfit()
            if self._model.standing and 1 / 25 < like.scale < 25:
                continue  # the floor moves a leg as much as its commands do
            related = like.most > 0.7 or misfit < 0.4
            # Friction and gravity may hold a weak speed loop far below its commands.
            if related and (1 / 8 if one.joint.servo else 1 / 25) < like.scale < 5:
                continue
            if (not related or 1 / 20 < like.scale < 20) and self._is_reproduced(name):
                continue
            if not related:
                raise InputError(
                    f"'{name}' does not follow its commands. Are they its own, on the clock of its "
                    f"positions, and was it powered? Choose others with --topic or "
                    f"{logged.column('command')}, or {logged.leave_out}"
                )
            larger = "command" if like.scale < 1 else "position"
            unit = logged.other_unit + "/s" * (larger == "command" and kind is Interface.VELOCITY)
            raise InputError(
                f"'{name}' moves {like.scale:.3g} times as far as it is commanded to. Its commands "
                f"are in another unit than its positions, or are no {_KINDS[kind][0]}. A table's "
                f"unit can be given, as in {logged.column(larger, unit)}"
            )

    def stalls(self) -> dict[str, list[tuple[Episode, Span]]]:
        """Where each servo is blocked. With a recorded body, the model has the contact."""
        found = {}
        for one in self._all if not self._model.standing else ():
            if one.joint.servo and _presses_throughout(one):
                spans = [(episode, (0.0, episode.duration)) for episode in self._episodes]
            else:
                spans = list(one.stalls()) if one.joint.servo else []
            if spans := [(episode, span) for episode, span in spans if not episode.bodies]:
                found[one.name] = spans
        return found

    def _is_reproduced(self, name: str) -> bool:
        """Whether the model as it came moves the joint much as it was recorded."""
        correlation, factor = self._agreement(name)
        return correlation > 0.7 and factor < 3

    def _agreement(self, name: str) -> tuple[float, float]:
        """The correlation of a joint's rollouts with its log, and the ratio of their sizes."""
        pairs = [
            np.array([one.recorded.joints[name], rollout.joints[name]])
            for one, rollout in self._rollouts
            if name in one.joints and np.isfinite(one.recorded.joints[name]).all()
        ]
        if not pairs:
            return 0.0, math.inf
        real, simulated = np.hstack([pair - pair.mean(axis=1, keepdims=True) for pair in pairs])
        sizes = np.linalg.norm([real, simulated], axis=1) + 1e-12
        return real @ simulated / sizes.prod(), sizes.max() / sizes.min()

    @cached_property
    def _rollouts(self) -> list[tuple[Episode, Rollout]]:
        return self._simulated(self._episodes, 2.0, 12)

    def _simulated(
        self, episodes: Sequence[Episode], seconds: float, most: int
    ) -> list[tuple[Episode, Rollout]]:
        """Windows of about so many seconds, spread over the episodes, with their rollouts."""
        if self._model.standing:  # it would fall
            seconds, most = min(seconds, windows.STANDING), 3 * most
        spans = [
            (one, begin)
            for one in episodes
            for begin in np.arange(0, max(one.duration - seconds / 2, 1e-9), seconds)
        ]
        pieces = [
            window(one, begin, begin + seconds)
            for one, begin in spans[:: len(spans) // (most + 1) + 1]
            if _frames(one, begin, begin + seconds) > 2
        ]
        pairs = zip(pieces, self._model.rollout({}, pieces), strict=True)
        return [(one, rollout) for one, rollout in pairs if rollout]


def _dies_away(positions: Floats) -> bool:
    """Whether a joint travels less in each third of the time than in the one before."""
    if len(known := positions[np.isfinite(positions)]) < FEWEST_FRAMES:
        return True
    first, second, last = map(np.ptp, np.array_split(known, 3))
    return bool(second < 0.9 * first and last < max(0.9 * second, 0.05 * first))


def _seems_reversed(one: JointResponse) -> bool:
    """By the log alone. A torque that holds or brakes a joint may seem so too."""
    least, kind = least_motion(one.joint), one.joint.interface
    if one.travel < least or (kind in _FOLLOWED and one.asked_travel < least):
        return False
    if kind not in _FOLLOWED:
        forward, mirrored = (one.misfit_by_delay(_TORQUE_DELAYS, sign).min() for sign in (1, -1))
        return bool(mirrored < min(forward / 2, 0.4))
    like, forward, mirrored = one.likeness(kind), one.misfit(), one.misfit(-1)
    if like.least < -0.5 and like.scale > 0.3:  # a lone sine fits either way, at some delay
        return like.most < -0.9 or mirrored < min(forward + 0.02, 0.3)
    return mirrored < min(forward / 10, 0.05)


def _presses_throughout(one: JointResponse) -> bool:
    """Whether a servo never moves, and is always commanded well to one side of where it stands."""
    errors, least = one.commands - one.motions[one.name][0], least_motion(one.joint)
    return bool(
        one.joint.servo
        and one.travel < least / 2
        and one.asked_travel > 2 * least
        and max(errors.min(), -errors.max()) > least
        and one.misfit() > 0.3
    )


def _shifted(episode: Episode, offset: float) -> list[Episode]:
    """Adds ``offset`` seconds to the commands' times, and trims what is then without commands."""
    joints = dict(episode.joints)
    for name, state in episode.joints.items():
        if sent := state.command:
            joints[name] = state._replace(command=Signal(sent.times + offset, sent.values))
        if state.loop and (sent := state.loop.feedforward):
            loop = state.loop._replace(feedforward=Signal(sent.times + offset, sent.values))
            joints[name] = joints[name]._replace(loop=loop)
    moved = replace(episode, joints=joints)
    lacking = (episode.duration + offset, math.inf) if offset < 0 else (-math.inf, offset)
    return _outside(moved, [lacking]) if episode.divisible else [moved]


def _recut(trials: Trials, pieces_of: Callable[[Episode], list[Episode]]) -> Trials:
    """Replaces each episode by its pieces, and drops the trials that have none left."""
    cut = {name: [p for one in trial for p in pieces_of(one)] for name, trial in trials.items()}
    return {name: pieces for name, pieces in cut.items() if pieces}


def _retimed(problem: Problem, offset: float) -> Problem:
    trials = _recut(problem.trials, lambda one: _shifted(one, offset))
    relation, way = ("lead", "earlier") if offset < 0 else ("trail", "later")
    note = (
        f"the positions {relation} their commands by {1000 * abs(offset):.0f} ms, so their clocks "
        f"differ. The commands are moved that much {way}, and the true delay cannot be known"
    )
    return replace(problem, trials=trials, notes=[*problem.notes, note])


def _without(problem: Problem, stalls: Mapping[str, Sequence[tuple[Episode, Span]]]) -> Problem:
    """Leaves out the stretches in which any servo is blocked."""
    if not stalls:
        return problem
    spans: dict[int, list[Span]] = {}
    for episode, span in (stall for found in stalls.values() for stall in found):
        spans.setdefault(id(episode), []).append(span)
    trials = _recut(
        problem.trials, lambda one: _outside(one, spans[id(one)]) if id(one) in spans else [one]
    )
    whole = _seconds(problem.trials)
    note = (
        f"left out {whole - _seconds(trials):.1f} s of {whole:.1f} s, in which a servo stands "
        "short of its command, blocked as by a grasp or a contact: "
        f"{listed([repr(name) for name in stalls])}"
    )
    return replace(problem, trials=trials, notes=[*problem.notes, note])


def _without_joint(recording: Recording, name: str) -> Recording:
    trials = [
        replace(trial, joints={n: log for n, log in trial.joints.items() if n != name})
        for trial in recording.trials
    ]
    note = f"'{name}' is left out: it is blocked nearly throughout, as by a grasp"
    return replace(recording, trials=trials, notes=[*recording.notes, note])


def _outside(episode: Episode, spans: Sequence[Span]) -> list[Episode]:
    """The pieces of an episode that lie outside these spans, and are long enough to simulate."""
    pieces, begin = [], 0.0
    for end, resumed in [*sorted(spans), (episode.duration, math.inf)]:
        if end - begin >= _SHORTEST_PIECE and _frames(episode, begin, end) >= FEWEST_FRAMES:
            pieces.append(window(episode, begin, end))
        begin = max(begin, resumed)
    return pieces


def _frames(episode: Episode, begin: float, end: float) -> int:
    return int(np.diff(np.searchsorted(episode.times, [begin, end]))[0])


def _seconds(trials: Trials) -> float:
    return sum(episode.duration for trial in trials.values() for episode in trial)
