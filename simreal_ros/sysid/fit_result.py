"""What ``identify`` returns: a correction, the evidence for it, and the files that it writes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.run_folder import write_all
from simreal_ros.engines.model_files import ModelCopy
from simreal_ros.engines.rigid_body import RigidBodyTree
from simreal_ros.sysid.correction import Correction
from simreal_ros.sysid.validation import Validation
from simreal_ros.sysid.verdict import BETTER, VerdictName

if TYPE_CHECKING:
    from mujoco import MjModel

_RANGES_KIND, _RANGES_FORMAT = "parameter_ranges", 1
_RANGES_HEADING = (
    "# Each range holds 95% of single trials, scatter included. The values are correlated, so\n"
    "# randomise with Correction.sample, and not over each range on its own.\n"
    "# A parameter that is not identifiable has no range.\n"
)


@dataclass(frozen=True)
class FitResult(Correction):
    """A ``Correction`` with the evidence for it.

    Unless the verdict is ``better``, the fit is rejected. It then gives no model and no ranges, and
    its values only show what was tried.

    Attributes:
        before: The errors of the model as it came, on the held-out trials.
        after: The errors on those trials of a fit that had not seen them. The values in
            ``parameters`` come from a later fit to all trials.
        verdict: ``better`` if the fit beats the model as it came on the held-out trials, by more
            than they scatter or through a joint limit that the robot passed, and explains most of
            their motion. ``poor fit`` if neither model explains it, and otherwise ``no better``.
        reason: Why, as a sentence without its capital and full stop.
        trials: How many trials there were, with those held out.
    """

    before: Validation
    after: Validation
    verdict: VerdictName
    reason: str
    trials: int

    @property
    def improved(self) -> bool:
        """Whether the verdict is ``better``. Only then is the corrected model worth using."""
        return self.verdict == BETTER

    @property
    def tree(self) -> RigidBodyTree | None:
        """The recorded robot's links, as the model came. None in Gazebo, and for loose bodies."""
        return self.simulator.tree

    @property
    def standing(self) -> str | None:
        """The name of the robot's free base, if it stood on the floor."""
        return self.simulator.standing

    def model(self, *, force: bool = False) -> "MjModel":
        """The corrected model, compiled by MuJoCo, without ``delay``, ``offsets`` or ``actuators``.

        Args:
            force: Give it even if the fit was rejected, in order to see what went wrong.

        Raises:
            InputError: The fit was rejected, or was made in Gazebo.
        """
        self._check_accepted(force)
        return super().model()

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Writes the corrected model with the files that it needs and its result file, or nothing.

        ``Correction.load`` reads the folder. Comments in the model state ``delay`` and ``offsets``,
        which ``validate`` and ``identify`` obey. An ``MjModel`` is saved as ``model.mjb``, with
        those comments in ``model.mjb.xml``.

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
        corrected, added = self._files(user_path(folder))
        if clash := corrected.keys() & added.keys():
            raise InputError(
                f"the model's own {min(clash).name} has the name of a result: rename it"
            )
        return corrected | added

    def edits(self) -> dict[str, tuple[str, str]]:
        """The text of each of the model's XML files before and after the correction, by name."""
        before, after = (self.simulator.copy(values, Path()) for values in ({}, self.values))
        return {
            path.name: (old.decode(errors="replace"), new.decode(errors="replace"))
            for path, old in before.items()
            if isinstance(old, bytes) and isinstance(new := after[path], bytes) and b"\0" not in old
        }

    def ranges(self, *, force: bool = False) -> str:
        """The text of ``ranges.yaml``.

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
            "actuators": self.actuators and self.actuators.summary(),
            "notes": self.notes,
        }

    def _check_accepted(self, force: bool) -> None:
        if not (self.improved or force):
            raise InputError(
                f"the fit was rejected as '{self.verdict}': {self.reason}. Check `improved` first, "
                "or pass force=True to look at it all the same"
            )
