"""The policies by name, and the file that a trained one is saved in."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.documents import Document, number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import LARGEST
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.track_record import TrackRecord
from simreal_ros.pushing.policies.adr import Adr
from simreal_ros.pushing.policies.base import MEMORY, Policy, SlideSample
from simreal_ros.pushing.policies.baselines import Averaging, Randomized, RealOnly, SimOnly
from simreal_ros.pushing.policies.calibrated import Calibrated, CalibratedRandomized, Correcting
from simreal_ros.pushing.policies.custom import Custom
from simreal_ros.pushing.policies.demonstrations import Imitation, Teleop
from simreal_ros.pushing.policies.speed_curve import CoTrained, FineTuned
from simreal_ros.pushing.policies.two_push import TwoPush
from simreal_ros.pushing.policies.world_model import WorldModel
from simreal_ros.pushing.records.push import SMALLEST, Push
from simreal_ros.pushing.rig import Rig

_FORMAT = 1

_KINDS: tuple[type[Policy], ...] = (
    *(SimOnly, Randomized, RealOnly, Averaging, Calibrated),
    *(CalibratedRandomized, Adr, CoTrained, FineTuned, WorldModel, Imitation, TwoPush),
    Correcting,
)
METHODS = {kind.name: kind for kind in _KINDS}  # all that can be trained and saved
STRIKING = tuple(name for name, kind in METHODS.items() if not kind.corrects)  # a study can play
NAMES = (*METHODS, Teleop.name)

_HEADING = (
    "# A simreal_ros policy: data only. Run it with `simreal run --policy FILE`.\n"
    "# Each row of `lessons` is a real push: its speed, distance, target (0 for none) and start.\n"
)
_SAMPLE = vector({}, 4) | {"items": [number(SMALLEST, LARGEST)] * 2 + [number(0, LARGEST)] * 2}
_SCHEMA = section(
    {
        "format": {"const": _FORMAT},
        "method": {"enum": list(METHODS)},
        "rig": {"type": "string"},
        "weights": {"type": "array", "items": number(-1e12, 1e12)},
        "lessons": {"type": "array", "items": _SAMPLE, "maxItems": MEMORY},
        "records": vector({"type": "object"}, 2),
        "calibration": {"type": "object"},
    },
    optional=["records"],
)


def saved_at(given: str) -> Path | None:
    """The file of the saved policy ``given``, or None for a method's name or a ``module:Class``.

    Raises InputError if it is none of those, and no run's folder.
    """
    path = user_path(given)
    if given in NAMES or (":" in given and not os.path.exists(path)):
        return None
    if not given or not os.path.exists(path):
        close = difflib.get_close_matches(given.lower(), NAMES, n=1)
        raise InputError(
            f"the policy '{given}' is not a saved policy, a run, a module:Class or a method. "
            + (f"Did you mean '{close[0]}'?" if close else f"The methods are: {', '.join(NAMES)}")
        )
    return RunFolder(path).policy if path.is_dir() else path


def make(given: str, rig: Rig) -> Policy:
    """Makes or loads a policy.

    Args:
        given: A method's name, a saved policy, a run's folder or a ``module:Class``.
        rig: The rig that it is to run on.

    Raises:
        InputError: If there is no such policy, or it is not for this rig.
    """
    if file := saved_at(given):
        return from_document(documents.load(file), rig, str(file))
    if given == Teleop.name:
        return Teleop(rig)
    return METHODS[given](rig) if given in METHODS else Custom(rig, given)


def train(
    method: str, rig: Rig, estimate: Estimate, pushes: Iterable[Push], made_by: str = ""
) -> Policy:
    """Trains one of the ``METHODS`` on recorded pushes and their calibration.

    ``made_by`` is the method that chose the pushes, if that is known. The calibration's track
    record knows nothing of second pushes. So a policy that makes them gets its own record, if the
    pushes were its own.
    """
    policy = METHODS[method](rig)
    policy.inform(estimate)
    own = made_by == method and (policy.pushes > 1 or policy.corrects)
    if not own:
        policy.inherit(estimate)
    for push in pushes:
        policy.learn(push)
        if own:
            policy.score(push)
    return policy


def to_document(policy: Policy) -> Document:
    """The policy as its file stores it.

    The track records are left out until they overrule the model's chances, so that a frozen
    policy's file otherwise stays the same.
    """
    overruled = any(record.overrules for record in policy.records)
    return {
        "format": _FORMAT,
        "method": policy.name,
        "rig": policy.rig.name,
        "weights": policy.weights.tolist(),
        "lessons": [list(map(float, sample)) for sample in policy.samples],
        **({"records": [record.to_document() for record in policy.records]} if overruled else {}),
        "calibration": policy.estimate.to_document(),
    }


def to_yaml(policy: Policy) -> str:
    """The text of the policy's file."""
    return _HEADING + documents.dump(to_document(policy))


def from_document(document: Document, rig: Rig, source: str) -> Policy:
    """Rebuilds a stored policy. Raises InputError, naming ``source``, if it is not for this rig.

    The same goes for a document that is malformed, or of a later format.
    """
    documents.check_format(document, _FORMAT, source)
    if "method" not in document and "friction" in document:
        raise InputError(f"{source} is a calibration, not a policy: give it as 'calibration'")
    documents.check(document, _SCHEMA, source)
    if document["rig"] != rig.name:
        raise InputError(f"{source} is a policy for the rig '{document['rig']}', not '{rig.name}'")
    policy, weights = METHODS[document["method"]](rig), np.array(document["weights"], dtype=float)
    if len(weights) != policy.size:
        raise InputError(
            f"{source} has {len(weights)} 'weights', and {policy.name} takes {policy.size}"
        )
    estimate = Estimate.from_document(document["calibration"], f"the calibration in {source}")
    policy.inform(estimate)
    policy.samples.extend(SlideSample(*sample) for sample in document["lessons"])
    policy.weights = weights
    if "records" in document:
        policy.records = [_record(one, source) for one in document["records"]]
    return policy


def _record(document: Document, source: str) -> TrackRecord:
    try:
        return TrackRecord.from_document(document)
    except KeyError as error:
        raise InputError(f"{source}: one of its 'records' has no {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{source}: in its 'records', {error}") from error
