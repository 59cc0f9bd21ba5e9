"""The diagnosis as a whole."""

from statistics import median

from simreal_ros.common.documents import Document
from simreal_ros.pushing.analysis import findings
from simreal_ros.pushing.estimation import experiment_design, offline
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source

_FEWEST_SINCE_A_CHANGE = 10


def diagnose(source: Source, estimate: Estimate | None = None) -> Document:
    """The gaps, largest first. One whose removal would lose success has a share of zero.

    ``estimate`` is the source's calibration, where the caller has it already.
    """
    estimate = estimate or offline.calibrate(source).estimate
    rig, pushes, notes = source.rig, source.pushes, []
    latest = offline.segments(rig, pushes)[-1]
    if _FEWEST_SINCE_A_CHANGE <= len(latest) < len(pushes):
        notes.append(f"The world changed at trial {latest[0].trial}. This is of the time since.")
        pushes = latest
    result = findings.find(rig, pushes, estimate)
    typical = median(push.distance for push in pushes if push.distance)
    if not rig.targets.min / 3 < typical < 3 * rig.targets.max:
        notes.append(
            f"The success figures are for the targets of the rig '{rig.name}', and these slides of "
            f"about {typical:.2f} m are nothing like those. Name a rig that fits them."
        )
    by_kind = {kind: [one for one in result.found if one.kind == kind] for kind in findings.KINDS}
    kinds = [kind for kind in findings.KINDS if by_kind[kind]]

    def losses(calibrated: bool) -> dict[str, float]:
        values = findings.shapley(
            kinds,
            lambda group: (
                -findings.success(rig, [f for f in result.found if f.kind in group], calibrated)
            ),
        )
        return {kind: max(round(value, 9), 0.0) for kind, value in values.items()}

    lost, remaining = losses(calibrated=False), losses(calibrated=True)
    at_best = findings.success(rig, result.found, calibrated=True)
    if estimate.record.overrules:  # then the gaps that were found are not all there is
        at_best = min(at_best, experiment_design.advise(estimate, rig).success)
    return {
        "pushes": len(pushes),
        "simulated": findings.success(rig, []),
        "real": findings.success(rig, result.found),
        "calibrated": at_best,
        "gaps": [
            {
                "kind": kind,
                "share": lost[kind] / sum(lost.values()) if lost[kind] else 0.0,
                "size": by_kind[kind][0].size,
                "remaining": remaining[kind],
                "evidence": " ".join(one.evidence for one in by_kind[kind]),
                "next": " ".join(dict.fromkeys(one.next for one in by_kind[kind])),
            }
            for kind in sorted(kinds, key=lambda kind: -lost[kind])
        ],
        "ambiguous": [
            {"between": list(one.between), "measure": one.measure} for one in result.ambiguities
        ],
        "notes": notes,
    }
