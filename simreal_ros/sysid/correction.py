"""The result of identification: the fitted parameters, the corrected model and their ranges."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.run_folder import write_all
from simreal_ros.engines.model_files import ModelCopy
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.rigid_body import RigidBodyTree
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid.rollouts import offsets_in
from simreal_ros.sysid.validation import Validation
from simreal_ros.sysid.verdict import BETTER, VerdictName

if TYPE_CHECKING:
    from mujoco import MjModel

_RANGES_KIND, _RANGES_FORMAT = "parameter_ranges", 1
_RANGES_HEADING = (
    "# Each range holds 95% of single trials, scatter included: randomise over these, not over\n"
    "# the narrower interval of the mean. A parameter that is not identifiable has no range.\n"
)


@dataclass(frozen=True)
class FittedParameter:
    """One parameter's estimate. Values are in SI units, as the engine takes them.

    Attributes:
        name: Such as ``elbow.damping``: its body or joint, and its kind.
        start: Its value in the model as it came.
        mean: Its value in the corrected model. That is ``start`` unless the change is significant.
        low: The lower end of the 95% confidence interval.
        high: Its upper end.
        identified: Whether the recording determines it. If not, it is left as it was.
        range: The lowest and highest value of 95% of single trials, for domain randomisation.
        experiment: What to record in order to identify it.
        unit: Such as ``N m s/rad``. That of a ratio is ``1``.
        suspect: Whether it is so far from its start that it may stand in for something that the
            model lacks.
        effective: Whether it was fitted by rollouts that stay far off the recording's noise. It is
            then the value with which this model moves most like the robot, and need not be the
            physical one, nor need its interval hold that.
        shared: The name of the value that it shares with like joints, such as ``*_calf.damping``.
            Empty if it has one of its own.
    """

    name: str
    start: float
    mean: float
    low: float
    high: float
    identified: bool
    range: tuple[float, float]
    experiment: str
    unit: str
    suspect: bool
    effective: bool = False
    shared: str = ""

    def summary(self) -> Document:
        """Its entry in ``simreal identify --json``."""
        numbers = ("start", "mean", "low", "high")
        keys = ("name", *numbers, "identified", "unit", "suspect", "effective", "shared")
        advice = {} if self.identified else {"experiment": self.experiment}
        return {key: getattr(self, key) for key in keys} | advice


@dataclass(frozen=True)
class Correction:
    """A model's correction, and the evidence for it. ``identify`` returns one.

    Unless the verdict is ``better``, the fit is rejected. It then gives no model and no ranges, and
    its values only show what was tried.

    Attributes:
        parameters: Every parameter that was fitted, identifiable or not.
        changes: The changes to the model's structure, such as a wider joint limit, in words.
        before: The errors of the model as it came, on the held-out trials.
        after: The errors on those trials of a fit that had not seen them. The values in
            ``parameters`` come from a later fit to all trials.
        verdict: ``better`` if the fit beats the model as it came on the held-out trials, by more
            than they scatter, and explains most of their motion. ``poor fit`` if neither model
            explains it, and otherwise ``no better``.
        reason: Why, as a sentence without its capital and full stop.
        trials: How many trials there were, with those held out.
        notes: What was assumed or left out, the ``changes``, and any warnings.
    """

    parameters: list[FittedParameter]
    changes: list[str]
    before: Validation
    after: Validation
    verdict: VerdictName
    reason: str
    trials: int
    notes: list[str]
    _model: Simulator = field(repr=False)
    _values: Values = field(repr=False)

    @property
    def improved(self) -> bool:
        """Whether the verdict is ``better``. Only then is the corrected model worth using."""
        return self.verdict == BETTER

    @property
    def offsets(self) -> dict[str, float]:
        """The encoder offsets (rad or m) by joint: the true position is the encoder's plus this.

        Add them to the robot's commands and readings on their way into the model, and subtract
        them from the model's positions. A joint without one is not listed.
        """
        return offsets_in(self._values, self._model)

    @property
    def delay(self) -> float:
        """The seconds by which commands must be delayed outside the model."""
        return round(self._values.get(DELAY, self._model.files.delay), 5)

    @property
    def tree(self) -> RigidBodyTree | None:
        """The recorded robot's links, as the model came. None in Gazebo, and for loose bodies."""
        return self._model.tree

    @property
    def standing(self) -> str | None:
        """The name of the robot's free base, if it stood on the floor."""
        return self._model.standing

    def model(self, *, force: bool = False) -> "MjModel":
        """The corrected model, compiled by MuJoCo. It holds neither ``delay`` nor ``offsets``.

        Args:
            force: Give it even if the fit was rejected, in order to see what went wrong.

        Raises:
            InputError: The fit was rejected, or was made in Gazebo.
        """
        self._check_accepted(force)
        return self._model.compiled(self._values)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Writes the corrected model with the files that it needs, or else nothing.

        Comments in it state ``delay`` and ``offsets``, which ``validate`` and ``identify`` obey.
        An ``MjModel`` is saved as ``model.mjb``, with those comments in ``model.mjb.xml``.

        Args:
            folder: Where to write. It is made if need be.
            force: Write it even if the fit was rejected, in order to see what went wrong.

        Returns:
            The path of the model's main file.

        Raises:
            InputError: The fit was rejected, or a file exists already or cannot be written.
        """
        files = self.files(folder, force=force)
        write_all(files)
        return next(iter(files))

    def files(self, folder: str | os.PathLike[str], *, force: bool = False) -> ModelCopy:
        """What ``save`` would write: each path's content, or the file that it is a copy of.

        Args:
            folder: As for ``save``.
            force: As for ``save``.
        """
        self._check_accepted(force)
        return self._model.copy(self._values, user_path(folder))

    def edits(self) -> dict[str, tuple[str, str]]:
        """The text of each of the model's XML files before and after the correction, by name."""
        before, after = (self._model.copy(values, Path()) for values in ({}, self._values))
        return {
            path.name: (old.decode(errors="replace"), new.decode(errors="replace"))
            for path, old in before.items()
            if isinstance(old, bytes) and isinstance(new := after[path], bytes) and b"\0" not in old
        }

    def ranges(self, *, force: bool = False) -> str:
        """The text of ``ranges.yaml``, for domain randomisation.

        Each identifiable parameter has its ``mean`` and ``unit``, and a ``low`` and a ``high``
        between which 95% of single trials lie.

        Args:
            force: Give them even if the fit was rejected, when they mean little.

        Raises:
            InputError: The fit was rejected.
        """
        self._check_accepted(force)
        ranges = {
            one.name: dict(zip(("mean", "low", "high"), (one.mean, *one.range), strict=True))
            | {"unit": one.unit}
            for one in self.parameters
            if one.identified
        }
        document = {"kind": _RANGES_KIND, "format": _RANGES_FORMAT, "parameters": ranges}
        return _RANGES_HEADING + documents.dump(document)

    def summary(self) -> Document:
        """What ``simreal identify --json`` prints, as a dict, but for the paths of its files."""
        return {
            "engine": self.before.engine,
            "trials": self.trials,
            "held_out": list(self.before.trials),
            "before": self.before.error,
            "after": self.after.error,
            "fraction_of_motion": {
                "before": self.before.fraction_of_motion,
                "after": self.after.fraction_of_motion,
            },
            "verdict": self.verdict,
            "reason": self.reason,
            "improved": self.improved,
            "parameters": [parameter.summary() for parameter in self.parameters],
            "changes": self.changes,
            "delay": self.delay,
            "offsets": self.offsets,
            "notes": self.notes,
        }

    def _check_accepted(self, force: bool) -> None:
        if not (self.improved or force):
            raise InputError(
                f"the fit was rejected as '{self.verdict}': {self.reason}. Check `improved` first, "
                "or pass force=True to look at it all the same"
            )
