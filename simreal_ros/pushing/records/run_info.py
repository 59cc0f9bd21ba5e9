"""What a bag says about its own run, on the ``run`` topic."""

import json
from dataclasses import dataclass

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.version import __version__

FORMAT = 2


@dataclass(frozen=True)
class RunInfo:
    """``start`` is the saved calibration that the run began from, if any.

    ``policy`` is the method's name, and ``trained`` the saved policy that the run began from.
    ``gate`` is the success rate that it set out to show. Where the policy is the user's own
    class, ``code`` has the ``file`` that defined it, and that file's ``sha256``.

    Format 2 added ``options``, with which the run can be resumed, and ``follows``: in a later part
    of a run, the fingerprint of its progress until then.
    """

    rig: Rig
    backend: str
    seed: int
    start: Document | None = None
    version: str = __version__
    policy: str = ""
    trained: Document | None = None
    gate: float | None = None
    code: Document | None = None
    options: Document | None = None
    follows: Document | None = None

    def to_json(self) -> str:
        return json.dumps(
            {
                "format": FORMAT,
                "version": self.version,
                "backend": self.backend,
                "seed": self.seed,
                "rig": self.rig.document,
                "urdf": self.rig.urdf,
                "start": self.start,
                "policy": self.policy,
                "trained": self.trained,
                "gate": self.gate,
                "code": self.code,
                "options": self.options,
                "follows": self.follows,
            }
        )

    @classmethod
    def from_json(cls, text: str, source: str) -> "RunInfo":
        try:
            data = json.loads(text)
            documents.check_format(data, FORMAT, source)
            rig = Rig.from_document(data["rig"], data["urdf"], f"the rig in {source}")
            later = ("policy", "trained", "gate", "code", "options", "follows")
            optional = {key: data[key] for key in later if key in data}
            return cls(
                rig, data["backend"], data["seed"], data["start"], data["version"], **optional
            )
        except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} is not a description of a run: {error}") from error
