"""Episodes that failed in a drawn model, kept as regression cases for the next policy."""

import os
import uuid
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.common import documents, workers
from simreal_ros.common.errors import InputError
from simreal_ros.engines.parameters import Values
from simreal_ros.evaluation.junit import JunitCase
from simreal_ros.transfer.episodes import RETURN, STEPS, SUCCESS, EnvSetup, Episodes
from simreal_ros.transfer.prediction import Prediction

KIND, _FORMAT = "episode", 1
_HEADING = "# A simreal_ros regression case: an episode that failed in a drawn model.\n"
_SEED = {"type": "integer", "minimum": 0, "maximum": 2**32 - 1}
_SCHEMA = documents.section(
    {
        "kind": {"const": KIND},
        "format": {"const": _FORMAT},
        "correction": {"type": "string"},
        "env": {"type": "string"},
        "steps": {"type": ["integer", "null"], "exclusiveMinimum": 0},
        "pd": {"type": "boolean"},
        "seed": _SEED,
        "draw": _SEED,
        "values": {"type": "object", "additionalProperties": {"type": "number"}},
        "happened": {"type": "object"},
    },
    optional=["happened"],
)


@dataclass(frozen=True)
class EpisodeCase:
    """One failed episode. It keeps the draw's values, so it outlives a new fit of the same model.

    Attributes:
        name: The stem of its file.
        setup: Where it was played. That environment's name is never imported: a file runs no code.
        seed: The episode's.
        values: The draw's.
    """

    name: str
    setup: EnvSetup
    seed: int
    values: Values

    @classmethod
    def load(cls, path: Path) -> "EpisodeCase":
        """Reads a case's file. Raises an InputError that names what is wrong in it."""
        found = documents.load(path)
        documents.check_format(found, _FORMAT, str(path))
        documents.check(found, _SCHEMA, str(path))
        folder = Path(os.path.abspath(path.parent / found["correction"]))
        setup = EnvSetup(folder, found["env"], found["steps"], found["pd"], "")
        return cls(path.stem, setup, found["seed"], found["values"])


def failures(prediction: Prediction, setup: EnvSetup, folder: Path) -> dict[Path, bytes]:
    """The file of a case for each episode without success. The same episode gets the same name."""
    files = {}
    for seed, draw, values, outcome in (one for some in prediction.played for one in some):
        if not outcome.metrics.get(SUCCESS):
            document = {
                "kind": KIND,
                "format": _FORMAT,
                "correction": os.path.relpath(setup.folder, folder),
                **{key: getattr(setup, key) for key in ("env", "steps", "pd")},
                "seed": seed,
                "draw": draw,
                "values": dict(values),
            }
            name = f"episode_{seed}_{zlib.crc32(documents.dump(document).encode()):08x}.yaml"
            document["happened"] = {"policy": prediction.policy, **outcome.metrics}
            files[folder / name] = (_HEADING + documents.dump(document)).encode()
    return files


def play(
    cases: Sequence[EpisodeCase], env: str, policy: str, scheduler: str
) -> Iterator[JunitCase]:
    """Plays each case against a policy. It passes if the environment reports success."""
    if not env:
        raise InputError(f"these cases need their environment: give --env {cases[0].setup.env}")
    run = uuid.uuid4().hex
    setups = (EnvSetup(one.setup.folder, env, one.setup.steps, one.setup.pd, run) for one in cases)
    tasks = [
        Episodes(s, policy, c.values, True, [c.seed]) for s, c in zip(setups, cases, strict=True)
    ]
    for case, (outcome,) in zip(cases, workers.run(tasks, scheduler), strict=True):
        detail = f"a return of {outcome.metrics[RETURN]:.4g} in {outcome.metrics[STEPS]:.0f} steps"
        failure = None if outcome.metrics.get(SUCCESS) else f"no success, with {detail}"
        yield JunitCase(KIND, case.name, detail, failure, KIND)
