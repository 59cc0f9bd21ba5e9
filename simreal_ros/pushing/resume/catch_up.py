"""Rebuilds the state of a resumed run's nodes, by going through the run's earlier pushes again."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Protocol

from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig

if TYPE_CHECKING:  # the calibrator and the recorder load no policy
    from simreal_ros.pushing.policies.executor import PolicyExecutor

_MOST_FITS = 150  # for the report's plot, which must not hold up the start of a long run


class _Report(Protocol):
    """What is used of a ``RunReport``, whose module reads the simulated world's true values."""

    def add_push(self, push: Push) -> None: ...
    def add_estimate(self, estimate: Estimate) -> None: ...


def restore_calibrator(rig: Rig, pushes: Sequence[Push], start: Estimate | None) -> Calibrator:
    """A calibrator that began from the saved calibration ``start``, and has seen ``pushes``."""
    calibrator = Calibrator(rig, start)
    for push in pushes:
        calibrator.add(push)
    return calibrator


def restore_policy(
    executor: "PolicyExecutor", pushes: Sequence[Push], start: Estimate | None, freezes: bool
) -> None:
    """Brings a newly made policy to the state that it had after ``pushes``.

    Args:
        executor: The executor of the policy, which has not yet decided anything.
        pushes: The run's earlier pushes, in order.
        start: The saved calibration that the run began from, if any.
        freezes: Whether the policy keeps the estimate that it had when it first aimed.
    """
    policy = executor.policy
    before_freezing = list(takewhile(lambda push: not (freezes and push.target), pushes))
    calibrator = Calibrator(policy.rig, start)

    def inform() -> None:
        document = calibrator.estimate().to_document()  # as a message would bring it
        executor.inform(Estimate.from_document(document, "the run's calibration"))

    # A saved policy that never heard of another push keeps its weights, and its track record.
    if calibrator.estimate().effective_curve != policy.estimate.effective_curve:
        inform()
    for push in pushes:
        executor.learn(push)
    for push in before_freezing:
        calibrator.add(push)
    if before_freezing:
        inform()
    practice = [push for push in pushes if not push.target]
    practised = sum(bool(push.speed) or push.outcome is PushOutcome.DECLINED for push in practice)
    executor.carry_on(practised, frozen=len(before_freezing) < len(pushes))


def restore_report(
    report: _Report, rig: Rig, pushes: Sequence[Push], start: Estimate | None
) -> None:
    """Adds the earlier pushes and their estimates to a new report, so that it covers the run."""
    calibrator = Calibrator(rig, start)
    stride = 1 + len(pushes) // _MOST_FITS
    for index, push in enumerate(pushes):
        calibrator.add(push)
        report.add_push(push)
        if index % stride == 0:
            estimate = calibrator.estimate()
        if push.final:
            report.add_estimate(estimate)
