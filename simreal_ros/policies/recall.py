"""Brings the policy of a resumed run back to where it was, by going through its pushes again."""

from collections.abc import Sequence
from itertools import takewhile

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.policies.executor import PolicyExecutor
from simreal_ros.records.push import Outcome, Push


def recall(
    executor: PolicyExecutor, pushes: Sequence[Push], start: Estimate | None, freezes: bool
) -> None:
    """``start`` is the calibration that the run began from.

    A policy that ``freezes`` keeps the estimate that it had when it first aimed.
    """
    policy = executor.policy
    heeded = list(takewhile(lambda push: not (freezes and push.target), pushes))
    calibrator = Calibrator(policy.rig, start)

    def inform() -> None:
        document = calibrator.estimate().to_document()  # as a message would bring it
        executor.inform(Estimate.from_document(document, "the run's calibration"))

    # A saved policy that never heard of another push keeps its weights, and its track record.
    if calibrator.estimate().effective_curve != policy.estimate.effective_curve:
        inform()
    for push in pushes:
        executor.learn(push)
    for push in heeded:
        calibrator.add(push)
    if heeded:
        inform()
    aimless = [push for push in pushes if not push.target]
    practised = sum(bool(push.speed) or push.outcome is Outcome.DECLINED for push in aimless)
    executor.carry_on(practised, frozen=len(heeded) < len(pushes))
