"""Follows a robot through a stream of short logs: replays them, and refits when it changes."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal, Trial, TrialId
from simreal_ros.data.segmentation import FEWEST_FRAMES
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid import baselines, logged, preprocessing, windows
from simreal_ros.sysid.conditions import Conditions
from simreal_ros.sysid.correction import FittedParameter
from simreal_ros.sysid.diagnosis import diagnose
from simreal_ros.sysid.drift import causes, wording
from simreal_ros.sysid.drift.balance import AFTER, BEFORE, SPACING, Balance, Moments, Rows
from simreal_ros.sysid.drift.detector import DriftDetector, Finding
from simreal_ros.sysid.drift.refit import WatchedModel
from simreal_ros.sysid.drift.stalls import Stalls
from simreal_ros.sysid.matching import match_to_model
from simreal_ros.sysid.problem import Problem, Trials
from simreal_ros.sysid.residuals import Error
from simreal_ros.sysid.rollouts import rollout_runner
from simreal_ros.sysid.validation import Validation

WAITING, LEARNING, WATCHING, IDLE = "waiting", "learning", "watching", "idle"
UNEXPLAINED = "unexplained"

LEARNS = 6.0  # s of motion from which the first reference is learned
_KEPT, _EVERY = 16, 5  # stretches with motion that are kept, and of which one is replayed
_UNDER_TORQUE = 0.25  # s for which a log of efforts is replayed
_BESIDE_COMMANDS = 0.4  # the fraction of the commands' own error that a model which fits may have
_CLOSER = 0.9  # of its old error, that a refit of a model which does not fit must bring a joint to
_BEYOND = 0.5  # rad or m outside a joint's range, at which its log is checked
_MOST_NOTES = 30


class LogPiece(NamedTuple):
    """The part of a trial from ``begin`` to ``end`` (s), with ``BEFORE`` and ``AFTER`` around it.

    ``time`` is that of its beginning as it is reported, and ``elapsed`` the seconds watched so far.
    ``skew`` changes by as much as the states' clock is set against that of the commands.
    """

    recording: Recording
    begin: float
    end: float
    time: float
    elapsed: float
    skew: float = 0.0


@dataclass(frozen=True)
class RobotChange:
    """A lasting change of the robot.

    Attributes:
        time: When it was noticed, in seconds.
        began: When it happened, as far as the motion shows.
        trial: The trial in which it was noticed.
        cause: ``payload``, ``friction``, ``drive`` or ``delay``, two joined by ``+``, or else
            ``unexplained``.
        text: The same in a sentence, without its capital and full stop.
        parameters: Each value that changed. Its ``start`` is what the model had until then.
        before: The errors of the old model, replayed on the motion since the change.
        after: Those of the refitted model.
        model: The refitted model. None if the change is unexplained.
    """

    time: float
    began: float
    trial: TrialId
    cause: str
    text: str
    parameters: list[FittedParameter]
    before: Error
    after: Error
    model: WatchedModel | None

    def summary(self) -> Document:
        """Its entry in ``simreal watch --json``."""
        keys = ("trial", "cause", "text", "before", "after")
        times = {"time": round(self.time, 2), "began": round(self.began, 2)}
        parameters = [one.summary() for one in self.parameters]
        return {**times, **{key: getattr(self, key) for key in keys}, "parameters": parameters}


class Watcher:
    """Watches one robot. Its memory does not grow.

    Args:
        model: The robot's model.
        conditions: Its base and its PD gains, where the logs lack them. A correction has its own.
        match: The model's name for a logged joint, where the names do not show it.

    Attributes:
        model: The model with all changes so far.
        state: ``WAITING`` for commanded motion, ``LEARNING``, ``WATCHING`` or ``IDLE``.
        gap: The errors of the latest replay. ``usual`` has those of the reference's first motion.
        first: What was usual before any change.
        fault: Why the model did not fit then, or else nothing.
        refused: Whether the log itself was at fault then, so that it is learned anew.
        moving: The seconds of motion that were watched.
        notes: What was assumed or left out.
    """

    def __init__(
        self, model: WatchedModel, conditions: Conditions, match: Mapping[str, str]
    ) -> None:
        own = {n: (j.kp, j.kd or 0.0) for n, j in model.joints.items() if j.kp is not None}
        self.model, self._conditions, self._match, self._gains = model, conditions, match, own
        self.state, self.fault, self.refused, self.moving = WAITING, "", False, 0.0
        self._commanded, self._hopeless, self._reported = set[str](), False, False
        self.gap, self.usual, self.notes = Error(), Error(), dict[str, None]()
        self._original, self.first = model.simulator, Error()
        self._balance: Balance | None = None
        self._detector: DriftDetector | None = None
        self._stalls: Stalls | None = None
        self._first = list[Moments]()
        self._recent = deque[LogPiece](maxlen=_KEPT)
        self._count, self._stretches, self._skew = 0, 0, 0.0

    def add(self, stretch: LogPiece) -> RobotChange | None:
        """Takes the next stretch, and returns the change that it made sure of, if any.

        Raises:
            InputError: The log cannot be of this model, or is of a robot that cannot be watched.
        """
        recording = self._prepared(stretch.recording)
        (trial,) = recording.trials
        if self._balance and self._has_new_drives(trial):
            self._start_over(None)
        if not (balance := self._balance or self._begin(recording)):
            return None
        if lacking := [name for name in balance.names if name not in trial.joints]:
            self.note([f"the states of '{lacking[0]}' were missing at times, which were left out"])
            return None
        if stall := self._stalled(stretch._replace(recording=recording), balance):
            return stall
        first = math.ceil(stretch.elapsed / SPACING - 1e-6) * SPACING - stretch.elapsed
        samples = balance.samples(
            trial, np.arange(stretch.begin + first, stretch.end - 1e-6, SPACING)
        )
        if not samples or not (count := int(np.isfinite(samples.unsure).any(axis=1).sum())):
            self.state = IDLE if self._detector else self.state
            return None
        samples = samples._replace(time=samples.time - stretch.begin + stretch.elapsed)
        self._recent.append(stretch._replace(recording=recording))
        self.moving, self._stretches = self.moving + count * SPACING, self._stretches + 1
        if not self._detector:
            self._skew = stretch.skew
            self._learn(balance, samples)
            return None
        self.state = WATCHING
        finding = self._detector.add(self._rows(balance, samples))
        if finding and self._can_tell(finding) and not self._is_of_clocks(finding, stretch.skew):
            return self._changed(finding, balance)
        if not self._stretches % _EVERY and (replay := self._replayed([self._recent[-1]])):
            self.gap = replay.error
        return None

    def _prepared(self, recording: Recording) -> Recording:
        """Only its joints, under the model's names, with their gains, and mended."""
        (trial,) = recording.trials
        joints = {
            n: one for n, one in trial.joints.items() if len(one.position.times) >= FEWEST_FRAMES
        }
        if not joints:
            return replace(recording, trials=[Trial(trial.name)])
        trials = [replace(trial, bodies={}, joints=joints)]
        recording = match_to_model(replace(recording, trials=trials), self._original, self._match)
        logs = {n: one for n, one in recording.trials[0].joints.items() if one.command}
        lacking = {n: self._gains[n] for n in logs if n in self._gains and not logs[n].has_gains}
        for conditions in (Conditions(pd=lacking), self._conditions) if logs else ():
            recording = conditions.stated(recording)
        return preprocessing.mended(recording, self.model.simulator)

    def _has_new_drives(self, trial: Trial) -> bool:
        """Whether a joint gets its first commands, for which the model was not suited."""
        joints, new = self.model.simulator.joints, False
        for name, log in trial.joints.items():
            if log.command and name not in self._commanded:
                self._commanded.add(name)
                motor = joints[name].interface is Interface.EFFORT
                new |= not joints[name].driven or (motor and log.has_gains)
        return new

    def _start_over(self, balance: Balance | None) -> None:
        self._balance, self._detector, self._first, self.state = balance, None, [], LEARNING
        self._stalls = None
        self._recent.clear()

    def _begin(self, recording: Recording) -> Balance | None:
        """Suit the model to the robot, once a joint moves under commands."""
        joints = self._original.joints
        if not any(
            log.command
            and np.ptp(log.position.values) > preprocessing.least_motion(joints[name]) / 2
            for name, log in recording.trials[0].joints.items()
        ):
            return None
        for name, log in recording.trials[0].joints.items():
            middle = np.median(log.position.values)
            if not joints[name].lower - _BEYOND < middle < joints[name].upper + _BEYOND:
                diagnose(self._original, recording)  # which names a wrong unit or zero
        model = self._original.for_recording(recording)
        if model.standing or model.wheeled or not model.tree:
            raise InputError(
                "only one robot whose base is held can be watched, and this one seems to stand or "
                "drive on the floor, or to be several. If it is on a stand, give --base fixed"
            )
        model.network = self.model.actuators.network if self.model.actuators else None
        self.model = self.model.on(model, logged.joints(Problem.of(model, recording).trials))
        self._balance = balance = Balance(model, self.model.running)
        self.note([*model.notes, *recording.notes])
        if hidden := [
            n for n, drive in zip(balance.names, balance.drives, strict=True) if not drive
        ]:
            self.note([f"not watched, since the effort on them is not known: {listed(hidden)}"])
        return balance

    def _learn(self, balance: Balance, samples: Moments) -> None:
        self._first.append(samples)
        self.state = LEARNING
        if sum(np.isfinite(one.unsure).any(axis=1).sum() for one in self._first) * SPACING < LEARNS:
            return
        if replay := self._replayed(self._recent):
            self.fault, self.refused = self._fault(replay), False
            self.gap = self.usual = replay.error
            self.first = self.first if self._reported else self.usual
            self._hopeless = bool(replay.unexplained_motion())
        balance.calibrate(self._first)
        rows = Rows.joined([self._rows(balance, one) for one in self._first])
        self._detector, self._first, self.state = DriftDetector(balance, rows), [], WATCHING
        self._stalls = None if self.fault else Stalls(balance, self.model.simulator.joints)
        far = list(dict.fromkeys(map(str, self._detector.far_off())))
        if far and not (self.fault or self._reported):
            self.note([f"unlike the model from the start, and so no drift: {listed(far)}"])

    def _fault(self, replay: Validation) -> str:
        """Why a replay is poor, if it is. Raises InputError if the log itself is at fault."""
        if not (fault := replay.unexplained_motion() or _beside_commands(replay)):
            return ""
        trials = [
            replace(one.recording.trials[0], name=number) for number, one in enumerate(self._recent)
        ]
        try:
            with suppress(NotEnoughEvidence):
                if not self._reported:  # after which it is the robot that is at fault
                    diagnose(self._original, replace(self._recent[-1].recording, trials=trials))
        except InputError:
            self.refused = True
            self._start_over(self._balance)
            raise
        return f"the model does not fit this robot: {fault}. Correct it with `simreal identify`"

    def _rows(self, balance: Balance, samples: Moments) -> Rows:
        rows = balance.rows(samples, self._count)
        self._count += len(np.unique(rows.sample))
        return rows

    def _replayed(self, stretches: Sequence[LogPiece]) -> Validation | None:
        """Each stretch simulated open loop in the present model, from its measured state."""
        model = self.model.simulator
        if not (trials := _episodes(model, stretches)):
            return None
        with rollout_runner(model, None) as runner:
            return Validation.of(runner, self.model.running, trials)

    def _can_tell(self, finding: Finding) -> bool:
        """A model that does not fit errs anew with each new motion, most of all in its drives."""
        kinds = {cause.kind for cause in finding.causes}
        loads = bool(kinds) and kinds <= {causes.PAYLOAD, causes.FRICTION}
        return not self.fault or (loads and not self._hopeless)

    def _is_of_clocks(self, finding: Finding, skew: float) -> bool:
        """Whether a change is only of the delay, and came with as large a change between clocks."""
        if [cause.kind for cause in finding.causes] != [causes.DELAY]:
            return False
        moved, self._skew = abs(skew - self._skew), skew
        if moved < abs(finding.jump[finding.causes[0].columns[0]]) / 2:
            return False
        self.note(["a clock was set, which moved the states' stamps against the commands'"])
        return True

    def _stalled(self, stretch: LogPiece, balance: Balance) -> RobotChange | None:
        """The change, if joints have long failed to follow their commands as the model does."""

        def replayed() -> dict[str, Error]:
            if not (replay := self._replayed([stretch])):
                return {}
            self.gap = replay.error
            return replay.by_part

        trial = cut(stretch.recording.trials[0], stretch.begin, stretch.end)
        since = self._stalls and self._stalls.add(trial, stretch.elapsed, self.usual, replayed)
        if not since:
            return None
        self._start_over(balance)
        self._reported = True
        now = stretch.time + stretch.end - stretch.begin + AFTER
        began = stretch.time + min(since.values()) - stretch.elapsed
        text = wording.stalled(list(since))
        return RobotChange(now, began, trial.name, UNEXPLAINED, text, [], self.gap, self.gap, None)

    def _changed(self, finding: Finding, balance: Balance) -> RobotChange | None:
        latest, old = self._recent[-1], self.model
        since = [one for one in self._recent if one.elapsed >= finding.began] or [latest]
        origin = next(
            (one for one in reversed(self._recent) if one.elapsed <= finding.began), latest
        )
        before, moved = self._replayed(since), list[FittedParameter]()
        if finding.causes:
            self.model, moved = self.model.refitted(finding, balance)
        after = self._replayed(since) if moved else before
        # Measured efforts weigh a payload, however wrong the model's servos are.
        kinds = {cause.kind for cause in finding.causes}
        weighed = kinds == {causes.PAYLOAD} and np.isfinite(balance.scales).any()
        if self.fault and not (weighed or _bears_out(before, after)):
            self.model = old
            return None
        self.gap, self._reported = after.error if after else self.gap, True
        # The other causes are linear in the equations, which so stay right for the old model.
        if not moved or any(cause.kind == causes.DRIVE for cause in finding.causes):
            self._start_over(Balance(self.model.simulator, self.model.running))
        elif self._stalls:  # the new model may explain what the old one did not
            self._stalls = Stalls(balance, self.model.simulator.joints)
        return RobotChange(
            latest.time + latest.end - latest.begin + AFTER,
            origin.time + finding.began - origin.elapsed,
            latest.recording.trials[0].name,
            "+".join(dict.fromkeys(one.kind for one in finding.causes)) if moved else UNEXPLAINED,
            wording.described(finding, moved, balance.names),
            moved,
            before.error if before else {},
            after.error if after else {},
            self.model if moved else None,
        )

    def note(self, notes: Sequence[str]) -> None:
        """Adds to ``notes``, up to a limit."""
        self.notes |= dict.fromkeys(notes[: max(_MOST_NOTES - len(self.notes), 0)])


def cut(trial: Trial, begin: float, end: float) -> Trial:
    """A trial's joints between two times (s). Each signal keeps its last few values before them."""

    def part(signal: Signal, earlier: int) -> Signal:
        first, last = np.searchsorted(signal.times, [begin, end])
        kept = slice(max(first - earlier, 0), max(last, int(earlier > 0)))
        return Signal(signal.times[kept], signal.values[kept])

    def joint(log: JointSeries) -> JointSeries:
        channels = {name: part(signal, 1) for name, signal in log.channels.items()}
        command = log.command and part(log.command, 2 * FEWEST_FRAMES)
        return replace(log, position=part(log.position, 0), command=command, channels=channels)

    channels = {name: part(signal, 1) for name, signal in trial.channels.items()}
    return Trial(trial.name, {}, {n: joint(log) for n, log in trial.joints.items()}, None, channels)


def _bears_out(before: Validation | None, after: Validation | None) -> bool:
    """Whether a refit brings some joint's replay plainly closer, and the whole no further."""
    if not (before and after) or after.error["joints"] > before.error["joints"]:
        return False
    old, new = before.by_part, after.by_part
    return any(new[part]["joints"] < _CLOSER * old[part]["joints"] for part in old)


def _beside_commands(replay: Validation) -> str:
    """Says so if the model leaves much of the servos' distance from their commands unexplained."""
    commands = replay.baseline(partial(baselines.at_command, servos=replay.servos)).error
    share = max(replay.error[key] / max(commands[key], 1e-9) for key in replay.measures)
    if replay.at_noise or share < _BESIDE_COMMANDS:
        return ""
    return f"its error is {share:.0%} of that of taking each joint to be at its command"


def _episodes(model: Simulator, stretches: Sequence[LogPiece]) -> Trials:
    trials = [
        replace(cut(one.recording.trials[0], one.begin - BEFORE / 4, one.end), name=number)
        for number, one in enumerate(stretches)
    ]
    trials = [t for t in trials if min(len(log.position.times) for log in t.joints.values()) > 1]
    try:
        found = Problem.of(model, Recording(trials)).trials
    except NotEnoughEvidence:
        return {}
    if any(joint.interface is Interface.EFFORT for joint in model.joints.values()):
        found = {
            n: [replace(one, horizon=_UNDER_TORQUE) for one in own] for n, own in found.items()
        }
    return windows.cut(found)
