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
    """How a run was set up. It holds nothing of a simulated world's true values.

    Attributes:
        rig: The rig, with its URDF.
        backend: The name of what moved the arm.
        seed: The seed of the targets, and of a simulated world's scatter.
        start: The saved calibration that the run began from, if any.
        version: The release that recorded the run.
        policy: The name of the policy's method.
        trained: The saved policy that the run began from, if any.
        gate: The success rate that the run set out to show, if any.
        code: For the user's own policy class, the ``file`` that defined it, and its ``sha256``.
        options: The run's options, with which it can be resumed. From format 2 on.
        follows: In a later part of a run, the fingerprint of the progress before. From format 2 on.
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
        """The text of the message on the ``run`` topic."""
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
        """Reads that text, in this format or an older one. ``source`` names it in an InputError."""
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
