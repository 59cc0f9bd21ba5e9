"""How a trial of any task ended, which is all that a gate or a comparison needs of it."""

from typing import NamedTuple, Protocol

from simreal_ros.data.recording import TrialId


class Scored(Protocol):
    """A record of a trial, or of one step in it."""

    @property
    def trial(self) -> TrialId:
        """The trial's number or name."""

    @property
    def success(self) -> bool | None:
        """Whether the trial is known to have succeeded. None if this record ends no trial."""

    @property
    def measured(self) -> bool:
        """False if the result is unknown, as when the trial was interrupted."""

    @property
    def frozen(self) -> bool:
        """False if the policy learnt from the trial, which is then no evidence about it."""


class Score(NamedTuple):
    """The plainest ``Scored``."""

    trial: TrialId
    success: bool
    measured: bool = True
    frozen: bool = True
