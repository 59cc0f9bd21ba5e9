"""The model that is watched, and the correction of it that a change calls for."""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import write_all
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.model_files import MJB, SDF, format_of
from simreal_ros.engines.parameters import DELAY, KINDS, Parameter, delay, written
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid import stored_model
from simreal_ros.sysid.correction import RESULT_FILE, Correction, FittedParameter, delay_outside
from simreal_ros.sysid.distribution import Distribution
from simreal_ros.sysid.drift import causes
from simreal_ros.sysid.drift.balance import Balance
from simreal_ros.sysid.drift.causes import Cause
from simreal_ros.sysid.drift.detector import Finding
from simreal_ros.sysid.logged import LoggedJoint
from simreal_ros.sysid.rollouts import offsets_in

_NORMAL = 1.96  # standard deviations that hold 95%
_SCALE = 0.07  # the standard deviation of any effort's scale, as a fraction: no model is exact

Estimate = tuple[str, float, float]  # a parameter's name, its value and its standard deviation


class WatchedModel(Correction):
    """A correction that may be refitted and saved. A plain model is one that changes nothing."""

    @classmethod
    def open(cls, path: Path) -> "WatchedModel":
        """Opens a folder that ``identify`` wrote, the model in one, or any model that MuJoCo runs.

        Raises:
            InputError: It is none of these.
        """
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if path.is_dir() or (path.parent / RESULT_FILE).is_file():
            found = Correction.load(path if path.is_dir() else path.parent)
            stored = found._source
            assert isinstance(stored, stored_model.StoredModel)
            if path.is_dir() or path.name in (RESULT_FILE, stored.path.name):
                if found.values:
                    stored.check_unedited()
                    return cls(**{one.name: getattr(found, one.name) for one in fields(found)})
                path = stored.path
        if path.suffix != MJB and format_of(path) == SDF:
            raise InputError(f"{path} is an SDF, and a robot is watched in MuJoCo: give its URDF")
        model = open_model(path, "mujoco")
        return cls(
            [], [], [], {}, model.files.delay, dict(model.files.offsets), {}, None, None, model
        )

    def on(self, model: Simulator, joints: dict[str, LoggedJoint]) -> "WatchedModel":
        """The same on its model as that suits a recording, which covered these joints."""
        return replace(self, joints=joints | self.joints, _source=model)

    @property
    def running(self) -> dict[str, float]:
        """Its values with those of its actuator model."""
        return self.actuators.added_to(self.values) if self.actuators else dict(self.values)

    def refitted(
        self, finding: Finding, balance: Balance
    ) -> tuple["WatchedModel", list[FittedParameter]]:
        """The model after a change, and the parameters that it moved."""
        model = self.simulator
        offered = {one.name: one for one in (*model.parameters(model.joints), delay(model.delay))}
        now = {name: self.values.get(name, one.start) for name, one in offered.items()}
        estimates = [
            one
            for cause in finding.causes
            for one in _estimates(cause, finding, balance, now)
            if one[0] in offered
        ]
        moved = [_fitted(offered[name], now[name], *rest) for name, *rest in estimates]
        values = {**self.values, **{one.name: one.mean for one in moved}}
        listed = {one.name: one for one in self.parameters}
        listed |= {one.name: replace(one, start=offered[one.name].start) for one in moved}
        return replace(
            self,
            parameters=list(listed.values()),
            notes=[*dict.fromkeys([*self.notes, *(f"refitted for {c}" for c in finding.causes)])],
            values=values,
            delay=delay_outside(model, values),
            offsets=offsets_in(values, model),
            _distribution=_redrawn(self._distribution, moved),
        ), moved

    def save(self, folder: Path) -> Path:
        """Writes new files that ``Correction.load`` reads, and returns the model's."""
        corrected, added = self._files(folder)
        write_all(corrected | added)
        return next(iter(corrected))


def _estimates(
    cause: Cause, finding: Finding, balance: Balance, now: dict[str, float]
) -> Iterator[Estimate]:
    """Each value is the model's plus the jump, so that no error of the model passes for drift."""
    terms = dict(cause.named)
    if cause.kind == causes.PAYLOAD and causes.PAYLOAD not in terms:  # its mass does not show
        return
    if len(terms) > 1:  # a term that hardly moved, or moved the other way, only shapes the other
        scores = {term: finding.jump[column] / finding.sd[column] for term, column in terms.items()}
        main = max(scores.values(), key=abs)
        terms = {t: terms[t] for t, one in scores.items() if one == main or one * np.sign(main) > 3}
    for term, column in terms.items():
        jump, name = float(finding.jump[column]), f"{cause.part}.{term}"
        sd = math.hypot(finding.sd[column], _SCALE * jump)
        if cause.kind == causes.PAYLOAD:
            yield from _payload(cause, finding, now, sd)
        elif cause.kind == causes.DELAY:
            own = balance.delay
            yield (
                DELAY,
                now[DELAY] + jump,
                math.hypot(
                    sd,
                    _SCALE * now[DELAY],
                    finding.before_sd[column],
                    (own + finding.before[column] - now[DELAY]) / 2,
                    0.001,
                ),
            )
        elif cause.kind == causes.DRIVE:
            if term == "strength":
                geared = f"{cause.part}.gear" in now
                name = f"{cause.part}.{'gear' if geared else 'motor_constant'}"
            value = now.get(name, 0.0) / max(1 + jump, 0.05)
            yield name, value, value * math.hypot(sd / max(1 + jump, 0.05), _SCALE)
        elif name in now:  # a model's own friction may have been off, which the reference knows
            own = getattr(balance, term.removeprefix("dry_"))[balance.names.index(cause.part)]
            off = math.hypot(own + finding.before[column] - now[name], finding.before_sd[column])
            yield (
                name,
                now[name] + jump,
                math.hypot(sd, min(off, 3 * _SCALE * (now[name] + abs(jump)))),
            )


def _payload(
    cause: Cause, finding: Finding, now: dict[str, float], sd: float
) -> Iterator[Estimate]:
    """What is put down comes off the payload, and then off the link, which may have held it."""
    name, places = f"{cause.part}.payload", [f"{cause.part}.payload_{axis}" for axis in "xyz"]
    if name not in now:
        return
    jump, sds = finding.jump[cause.columns], finding.sd[cause.columns]
    mass = now[name] + jump[0]
    if jump[0] < 0 and mass < 3 * math.hypot(sd, _SCALE * now[name]):
        yield name, 0.0, math.hypot(sd, max(mass, 0))
        unmodelled = max(float(finding.before[cause.columns[0]]) - now[name], 0)
        if mass + unmodelled < 0.5 * jump[0]:
            own = now[link := f"{cause.part}.mass"]
            yield link, max(own + mass + unmodelled, own / 10), math.hypot(sd, _SCALE * own)
        return
    yield name, mass, math.hypot(sd, _SCALE * now[name])
    for place, moment, doubt in zip(places, jump[1:4], sds[1:4], strict=True):
        at = (now[name] * now[place] + moment) / mass
        yield place, at, math.hypot(doubt, at * sd) / mass


def _fitted(parameter: Parameter, start: float, mean: float, sd: float) -> FittedParameter:
    least = -math.inf if KINDS[parameter.kind].signed else 0.0
    numbers = (start, mean, mean - _NORMAL * sd, mean + _NORMAL * sd)
    start, mean, low, high = (float(written(max(one, least))) for one in numbers)
    facts = KINDS[parameter.kind].experiment, parameter.unit, False
    return FittedParameter(parameter.name, start, mean, low, high, True, (low, high), *facts)


def _redrawn(old: Distribution | None, moved: list[FittedParameter]) -> Distribution | None:
    """The same, but that each value which moved is drawn by itself, within its interval."""
    if not moved:
        return old
    mean, low, high = np.array([(one.mean, one.low, one.high) for one in moved]).T
    sd = np.maximum(high - mean, mean - low) / _NORMAL
    new = Distribution(tuple(one.name for one in moved), mean, sd, np.eye(len(sd)), low, high)
    if not old:
        return new
    kept = [k for k, name in enumerate(old.names) if name not in new.names]
    arrays = {
        key: np.r_[getattr(old, key)[kept], getattr(new, key)]
        for key in ("mean", "sd", "low", "high")
    }
    correlation = block_diag(old.correlation[np.ix_(kept, kept)], new.correlation)
    return Distribution(
        (*(old.names[k] for k in kept), *new.names), correlation=correlation, **arrays
    )
