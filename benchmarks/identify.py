"""`simreal identify` beside mujoco.sysid, on real recordings and on known truth.

Usage: identify.py tosses [TOSSES [DRAWS]] | arms | truth [N [SEED]] | scale | gazebo [DRAWS]
Errors in MuJoCo are scored by `support/witness.py`, which shares no code with the package.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from common import table
from mujoco import rollout
from support import ROOT, altered, witness

from simreal_ros import identify, validate

DATA = Path(os.environ.get("SIMREAL_TEST_DATA", ROOT.parent / "shared" / "data"))
TOSSES, CUBE = DATA / "cube_tosses/tosses.csv", DATA / "cube_tosses/cube.xml"
ARM = DATA / "so101_model/so101.xml"
POOL = 300  # Tosses to fit on are drawn from the first so many. The other 237 are held out.
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
_BUT_THE_MASS = ("gain", "damping", "dry_friction", "armature", "creep", "delay")
OURS, PEER = "`simreal identify`", "`mujoco.sysid`"


def timed(action: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float, float]:
    """The result, its CPU seconds on all threads, and the share of those in MuJoCo's rollouts."""
    inside, plain = [], rollout.rollout

    def clocked(*arguments: Any, **options: Any) -> Any:
        began = time.thread_time()
        result = plain(*arguments, **options)
        inside.append(time.thread_time() - began)
        return result

    began = time.process_time()
    with mock.patch.object(rollout, "rollout", clocked):
        result = action(*arguments, **options)
    seconds = time.process_time() - began
    return result, seconds, sum(inside) / seconds


def saved(xml: str) -> Path:
    (FOLDER / "model.xml").write_text(xml)
    return FOLDER / "model.xml"


def draw(count: int, seed: int) -> Path:
    names = list(witness.trials(TOSSES))[:POOL]
    return witness.subset(
        TOSSES, np.random.default_rng(seed).choice(names, count, replace=False), FOLDER / "fit.csv"
    )


def tosses(count: int = 10, draws: int = 10) -> None:
    import sysid_peer

    held_out = [witness.toss(one) for one in list(witness.trials(TOSSES).values())[POOL:]]
    results = {"as it came": [[*witness.toss_error(CUBE, held_out), 0, 0]], OURS: [], PEER: []}
    for seed in range(draws):
        found, *cost = timed(identify, CUBE, source := draw(count, seed), seed=seed)
        results[OURS].append(
            [
                *witness.toss_error(found.save(tempfile.mkdtemp(dir=FOLDER), force=True), held_out),
                *cost,
            ]
        )
        throws = [witness.toss(one) for one in witness.trials(source).values()]
        fit, seconds, _ = timed(
            sysid_peer.bodies, CUBE.read_text(), throws, "elliptic", contact=True
        )
        results[PEER].append([*witness.toss_error(saved(fit.xml), held_out), seconds, 0])
        print(*(f"{runs[-1][0]:.1%}" for runs in results.values()), file=sys.stderr)
    rows = []
    for method, runs in results.items():
        (position, rotation, seconds, share), errors = np.median(runs, axis=0), np.array(runs)[:, 0]
        spread = f" ({errors.min():.1%} to {errors.max():.1%})" * (len(runs) > 1)
        rows.append([method, f"{position:.1%}{spread}", f"{rotation:.0f}°", *costs(seconds, share)])
    table(
        [f"{count} tosses, {draws} draws", "position", "rotation", "CPU s", "in the engine"], rows
    )


def costs(seconds: float, share: float) -> list[str]:
    return [f"{seconds:.0f}" if seconds else "", f"{share:.0%}" if share else ""]


def arms() -> None:
    import sysid_peer

    def rows() -> Iterator[list[str]]:
        for name in ("so101_sage", "so101_chirp"):
            motions = witness.trials(source := DATA / name / "joints.csv")
            fitted, held_out = list(motions)[:5], list(motions.values())[5:9]
            yield [name, "as it came", f"{witness.arm_error(ARM, held_out):.2f}°", "", ""]
            found, *cost = timed(identify, ARM, witness.subset(source, fitted, FOLDER / "fit.csv"))
            file = found.save(FOLDER / name, force=True)
            error = witness.arm_error(file, held_out, found.delay, offsets=found.offsets)
            yield [name, OURS, f"{error:.2f}°", *costs(*cost)]
            logs = [motions[one] for one in fitted]
            fit, seconds, _ = timed(sysid_peer.joints, ARM.read_text(), logs, witness.FIVE_JOINTS)
            error = witness.arm_error(saved(fit.xml), held_out, fit.values["delay"])
            yield [name, PEER, f"{error:.2f}°", *costs(seconds, 0)]

    table(["recording", "model", "held-out error", "CPU s", "in the engine"], rows())


def _scored(one: Any, value: float, seconds: float) -> list[float]:
    """Whether an interval holds the true value, the relative error and half-width, and the time."""
    half = (one.high - one.low) / 2
    return [one.low <= value <= one.high, abs(one.mean / value - 1), half / value, seconds]


def truth(count: int = 102, first_seed: int = 3000) -> None:
    """The fit was developed on seeds below 3000."""
    import sysid_peer

    kinds, masses = ("slides", "tosses", "a servo"), 0
    results: dict[tuple[str, str], list] = {
        (kind, m): [] for kind in (*kinds, "all") for m in (OURS, PEER)
    }
    for seed in range(first_seed, first_seed + count):
        xml, values, cone = altered.drawn(source := FOLDER / "fit.csv", seed)
        found, seconds, _ = timed(identify, saved(xml), source, seed=seed)
        fitted, logs = {one.name: one for one in found.parameters}, witness.trials(source).values()
        if not cone:
            given, took, _ = timed(identify, saved(xml), source, fit=_BUT_THE_MASS, seed=seed)
            results.setdefault(("a servo, its mass given", OURS), []).extend(
                _scored(one, values[one.name], took)
                for one in given.parameters
                if one.name in values
            )
        masses += seed % 3 == 0 and not fitted["box.mass"].identified
        if cone:
            throws = [witness.toss(one, 0.08) if seed % 3 else witness.throw(one) for one in logs]
            fit, peer_seconds, _ = timed(sysid_peer.bodies, xml, throws, cone, contact=False)
        else:
            fit, peer_seconds, _ = timed(sysid_peer.joints, xml, list(logs), ["elbow"])
        for name, value in values.items():
            one, key = fitted[name], name.rpartition(".")[2]
            missed = abs(fit.values[key] - value)
            for kind in (kinds[seed % 3], "all"):
                results[kind, OURS].append(_scored(one, value, seconds))
                results[kind, PEER].append(
                    [
                        missed <= fit.margins[key],
                        missed / value,
                        fit.margins[key] / value,
                        peer_seconds,
                    ]
                )
    rows = [
        [
            *key,
            f"{np.mean(runs, axis=0)[0]:.0%} of {len(runs)}",
            *"{1:.1%} ±{2:.1%} {3:.1f}".format(*np.median(runs, axis=0)).split(),
        ]
        for key, runs in results.items()
    ]
    table(
        [f"{count} recordings", "method", "covered", "median error", "median interval", "CPU s"],
        rows,
    )
    print(
        f"The sliding box's mass was not identified in {masses} of {len(results['slides', OURS])}."
    )


def scale() -> None:
    seconds = {count: timed(identify, CUBE, draw(count, 0))[1] for count in (10, 100)}
    table(
        ["tosses", "CPU s", "ratio"],
        ([n, f"{s:.0f}", f"{s / seconds[10]:.1f}"] for n, s in seconds.items()),
    )


def gazebo(draws: int = 3) -> None:
    """Run it with Gazebo's Python. Here the score is `simreal validate`'s."""
    model = ROOT / "test/support/cube.sdf"
    held_out = witness.subset(TOSSES, list(witness.trials(TOSSES))[POOL:], FOLDER / "held_out.csv")

    def row(name: str, file: Path, seconds: float = 0) -> list[str]:
        error = validate(file, held_out).error
        return [
            name,
            f"{error['position'] / witness.CUBE_WIDTH:.1%}",
            f"{np.degrees(error['rotation']):.0f}°",
            costs(seconds, 0)[0],
        ]

    def rows() -> Iterator[list[str]]:
        yield row("as it came", model)
        for seed in range(draws):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            found, seconds, _ = timed(identify, model, draw(10, seed), seed=seed)
            seconds += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            yield row(f"draw {seed + 1}", found.save(FOLDER / str(seed), force=True), seconds)

    table(["10 tosses in Gazebo", "position", "rotation", "CPU s"], rows())


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (tosses, arms, truth, scale, gazebo)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        raise SystemExit(__doc__)
    jobs[sys.argv[1]](*map(int, sys.argv[2:]))
