"""A correction of a model: its values, the corrected model, draws of it, and its result file."""

import json
import os
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import read_text
from simreal_ros.engines.model_files import ModelCopy
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid.actuator_parts import FittedActuators
from simreal_ros.sysid.distribution import Distribution
from simreal_ros.sysid.logged import LoggedJoint
from simreal_ros.sysid.rollouts import offsets_in
from simreal_ros.sysid.stored_model import StoredModel, beside

if TYPE_CHECKING:
    from mujoco import MjModel

RESULT_FILE = "correction.json"
_KIND, _FORMAT, _MAX_BYTES = "correction", 1, 2**26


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
    """A model's correction. ``identify`` returns one, and ``load`` reads one that was saved.

    Attributes:
        parameters: Every parameter that was fitted, identifiable or not.
        changes: The changes to the model's structure, such as a wider joint limit, in words.
        notes: What was assumed or left out, the ``changes``, and any warnings.
        values: All that differs from the model as it came, by name, in SI units.
        delay: The seconds by which commands must be delayed outside the model. It is 0 where the
            model holds the delay itself.
        offsets: The encoder offsets (rad or m) by joint: the true position is the encoder's plus
            this. Add them to the robot's commands and readings on their way into the model, and
            subtract them from the model's positions. A joint without one is not listed.
        joints: For each recorded joint, how far and how fast it moved, and its PD loop's gains.
        actuators: The actuator model, if one predicted held-out trials better. No ``MjModel`` can
            hold it: ``CorrectedEnv`` runs it.
    """

    parameters: list[FittedParameter]
    changes: list[str]
    notes: list[str]
    values: Values = field(repr=False)
    delay: float
    offsets: dict[str, float]
    joints: dict[str, LoggedJoint] = field(repr=False)
    actuators: FittedActuators | None = field(repr=False)
    _distribution: Distribution | None = field(repr=False)
    _source: Simulator | StoredModel = field(repr=False)

    @staticmethod
    def load(folder: str | os.PathLike[str]) -> "Correction":
        """Reads what ``simreal identify`` or ``save`` wrote. That runs no code.

        A folder from before there were result files gives its model and its delay, but no draws.

        Args:
            folder: The folder, or the model or the result file in it.

        Raises:
            InputError: It holds no correction, or a damaged one, or one of a later format.
        """
        path = user_path(folder).absolute()
        file = (path.parent if path.is_file() else path) / RESULT_FILE
        if not file.exists():
            stored = StoredModel.without_result(path)
            delay, offsets = stored.stated()
            return Correction([], [], [], {}, delay, offsets, {}, None, None, stored)
        try:
            document = json.loads(read_text(file, _MAX_BYTES), parse_constant=_no_number)
            if document["kind"] != _KIND:
                raise ValueError(f"its kind is not '{_KIND}'")
            documents.check_format(document, _FORMAT, str(file))
            found = _read(document, file.parent)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            fault = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{file} is damaged: {fault}. Run `simreal identify` again") from error
        assert isinstance(found._source, StoredModel)
        if path.is_file() and path not in (file, found._source.path):
            raise InputError(f"{file} is the result for {found._source.path.name}, not {path.name}")
        return found

    def model(self) -> "MjModel":
        """The corrected model, compiled by MuJoCo, without ``delay``, ``offsets`` or ``actuators``.

        Raises:
            InputError: The model is Gazebo's.
        """
        if isinstance(stored := self._source, StoredModel):
            if self.values == stored.values:
                return stored.corrected()
            stored.check_unedited()
        return self.simulator.compiled(self.values)

    def sample(self, seed: int | None = None) -> "MjModel":
        """A model for domain randomisation: ``draw(seed).model()``.

        Args:
            seed: The same seed gives the same model. Without one, each call draws anew.

        Raises:
            InputError: The model is Gazebo's, or its saved file has been edited since.
        """
        return self.draw(seed).model()

    def draw(self, seed: int | None = None) -> "Correction":
        """Another correction that fits the recording, with its own values, delay and offsets.

        It comes from the fit's uncertainty and the scatter between trials, with their correlations.
        What the recording left open varies over its prior, in ways that still fit.

        Args:
            seed: The same seed gives the same draw. Without one, each call draws anew.

        Raises:
            InputError: The fit was rejected, or was saved without a result file.
        """
        if not self._distribution:
            raise InputError(
                "there is nothing to draw from: the fit was rejected, or its folder has no "
                f"{RESULT_FILE}. Run `simreal identify` again"
            )
        return self.with_values(
            {**self.values, **self._distribution.draw(np.random.default_rng(seed))}
        )

    def with_values(self, values: Values, *, actuators: bool = True) -> "Correction":
        """The same model with other values in place of all of these.

        Args:
            values: By name, as ``values`` has them. With none, it is the model as it came.
            actuators: Whether to keep the actuator model.
        """
        model, own = self.simulator, {f.name: getattr(self, f.name) for f in fields(Correction)}
        own |= {"values": values, "actuators": self.actuators if actuators else None}
        own |= {"delay": delay_outside(model, values), "offsets": offsets_in(values, model)}
        return Correction(**own)

    @property
    def simulator(self) -> Simulator:
        """The model as it came, in its engine. It is no part of the public interface."""
        return self._source.original if isinstance(self._source, StoredModel) else self._source

    def _files(self, folder: Path) -> tuple[ModelCopy, ModelCopy]:
        """The corrected model's files in a folder, and those that ``load`` needs beside them."""
        corrected = self.simulator.copy(self.values, folder)
        kept, listing = beside(corrected, self.simulator.copy({}, folder), folder)
        return corrected, kept | {folder / RESULT_FILE: self._document(listing)}

    def _document(self, files: Document) -> bytes:
        """The result file, in which ``files`` say where the model is."""
        parts = {"actuators": self.actuators, "distribution": self._distribution}
        document = {
            "kind": _KIND,
            "format": _FORMAT,
            "units": "SI: seconds, metres, radians, kilograms, N and N m",
            **files,
            **{key: getattr(self, key) for key in ("delay", "offsets", "changes", "notes")},
            "parameters": [asdict(one) for one in self.parameters],
            "values": dict(self.values),
            "joints": {name: asdict(one) for name, one in self.joints.items()},
            **{key: one and one.document() for key, one in parts.items()},
        }
        lines = (f" {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in document.items())
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def actuators_beside(model: object) -> FittedActuators | None:
    """The actuator model in the result file of a corrected model's path, if it has both."""
    if not (isinstance(model, Path) and (model.parent / RESULT_FILE).is_file()):
        return None
    found = Correction.load(model.parent)
    assert isinstance(found._source, StoredModel)
    return found.actuators if found._source.path == model.absolute() else None


def delay_outside(model: Simulator, values: Values) -> float:
    """The seconds of delay that the model with these values leaves to its user."""
    if DELAY not in values:
        return model.files.delay
    return round(model.outside(values[DELAY]), 5)


def _read(document: Document, folder: Path) -> Correction:
    parameters = [FittedParameter(**one) for one in document["parameters"]]
    values, offsets = (
        {name: float(value) for name, value in document[key].items()}
        for key in ("values", "offsets")
    )
    actuators, distribution = document["actuators"], document["distribution"]
    joints = {name: LoggedJoint(**one) for name, one in document["joints"].items()}
    looped = any(one.kp is not None for one in joints.values())
    return Correction(
        [replace(one, range=(one.range[0], one.range[1])) for one in parameters],
        list(document["changes"]),
        list(document["notes"]),
        values,
        float(document["delay"]),
        offsets,
        joints,
        actuators and FittedActuators.read(actuators),
        distribution and Distribution.read(distribution),
        StoredModel(folder, document["model"], document["as_it_came"], values, looped),
    )


def _no_number(text: str) -> float:
    raise ValueError(f"{text} is not a number")
