"""`simreal identify` on whole robots: real ones beside mujoco.sysid, a walking Go1, and a payload.

Usage: robots.py real | walking [SEEDS [FIRST [VARIANT ...]]] | payload [DRAWS] | length
Each fit has one thread, and its time is in CPU seconds. No score comes from the package's code.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from common import table
from identify import DATA, FOLDER, OURS, PEER, saved
from support import whole_robots, witness

from simreal_ros import identify
from simreal_ros.sysid.fit_result import FitResult

Log = dict[str, np.ndarray]
# Each variant's seconds, rate, and the rows by which its IMU is late.
WALKS = {"60s": (60, 200, 0), "10s": (10, 200, 0), "50Hz": (60, 50, 0), "late": (60, 200, 2)}


def timed(action: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.process_time()
    return action(*arguments, **options), time.process_time() - began


def fitted(model: Any, logs: list[Log], **options: Any) -> tuple[FitResult, float]:
    with ThreadPoolExecutor(1) as executor:
        return timed(identify, model, logs, executor=executor, **options)


def written(found: FitResult) -> Path:
    return found.save(tempfile.mkdtemp(dir=FOLDER), force=True)


def part(log: Log, kept: np.ndarray) -> Log:
    return {name: column[kept] for name, column in log.items()}


def real() -> None:
    """The splits are those that the data's owners and earlier prototypes used."""
    import sysid_peer

    def looped(name: str, file: Path, logs: list[Log], held_out: list[Log]) -> Iterator[list[str]]:
        yield [name, "uncorrected", f"{witness.loop_error(file, held_out):.2f}°", ""]
        found, seconds = fitted(file, logs, base="fixed")
        error = witness.loop_error(written(found), held_out, found.delay, found.offsets)
        yield [name, OURS, f"{error:.2f}°", f"{seconds:.0f}"]
        joints = [key[:-3] for key in logs[0] if key.endswith(".kp")]
        spec = witness.held_still(file, logs[0], joints)
        fit, seconds = timed(sysid_peer.driven, spec, logs[-1:], joints, masses=False)
        error = witness.arm_error(saved(fit.xml), held_out, fit.values["delay"], joints)
        yield [name, PEER, f"{error:.2f}°", f"{seconds:.0f}"]

    def pendulum() -> Iterator[list[str]]:
        file, joints = DATA / "double_pendulum/pendulum.xml", ["shoulder", "elbow"]
        runs = witness.trials(DATA / "double_pendulum/joints.csv")
        held_out, logs = [runs.pop(name) for name in "24"], list(runs.values())

        def errors(model: Path, *more: Any) -> str:
            each = (witness.window_error(model, run, joints, *more) for run in held_out)
            return " and ".join(f"{error:.1f}°" for error in each)

        yield ["pendulum", "uncorrected", errors(file), ""]
        found, seconds = fitted(file, logs)
        yield [
            "pendulum",
            OURS,
            errors(written(found), found.delay, found.offsets),
            f"{seconds:.0f}",
        ]
        pieces = [
            part(log, log["t"] // 1 == second)
            for log in logs
            for second in range(int(log["t"][-1]))
        ]
        spec = mujoco.MjSpec.from_file(str(file))
        fit, seconds = timed(sysid_peer.driven, spec, pieces, joints, masses=True)
        yield ["pendulum", PEER, errors(saved(fit.xml), fit.values["delay"]), f"{seconds:.0f}"]

    def rows() -> Iterator[list[str]]:
        runs = list(witness.trials(DATA / "go2_stand/joints.csv").values())
        yield from looped("Go2", DATA / "go2_stand/go2.xml", runs[:3], runs[3:])
        (run,) = witness.trials(DATA / "z1_arm/joints.csv").values()
        early, late = part(run, run["t"] < 16), part(run, run["t"] >= 16)
        yield from looped("Z1", DATA / "z1_arm/z1.xml", [early], [late])
        yield from pendulum()

    table(["robot", "model", "held-out error", "CPU s"], rows())


def walking(count: int = 12, first: int = 100, *variants: str) -> None:
    """The fit was developed on seeds below 100."""
    sys.path.insert(0, str(DATA / "go1_walking"))
    import score
    import walker

    def results(variant: str) -> Iterator[list[float]]:
        seconds, rate, late = WALKS[variant]
        for seed in range(first, first + count):
            truth = truths.setdefault(seed, walker.Truth(seed))
            log = walker.record(truth, seconds, seed, rate=rate)
            log = {k: np.roll(v, late * k.startswith("imu."))[late:] for k, v in log.items()}
            found, took = fitted(walker.NOMINAL, [log])
            offsets = [-found.offsets.get(name, 0.0) for name in walker.JOINTS]
            share = score.score(written(found), truth, found.delay, offsets) * found.improved
            m, values = found.model(force=True), {one.name: one for one in found.parameters}
            nominal = mujoco.MjModel.from_xml_path(str(walker.NOMINAL))
            misses = (
                1000 * (found.delay - truth.delay),
                np.median(m.actuator_gainprm[:, 0]) / walker.KP / truth.motor - 1,
                m.body_subtreemass[0] - nominal.body_subtreemass[0] - truth.payload,
            )
            true = {"trunk.payload": truth.payload, "FR_hip.motor_constant": truth.motor}
            covered = [values[k].low <= v <= values[k].high for k, v in true.items() if k in values]
            print(variant, seed, f"{share:.3f} {took:.0f} s", np.round(misses, 3), file=sys.stderr)
            yield [share, took, *np.abs(misses), sum(covered)]

    def row(variant: str) -> list[str]:
        shares, seconds, delay, motor, payload, covered = np.transpose(list(results(variant)))
        scores = f"{shares.mean():.2f}", f"{shares.min():.2f}", f"{seconds.max():.0f}"
        worst = f"{delay.max():.1f} ms", f"{motor.max():.1%}", f"{payload.max():.2f} kg"
        return [variant, *scores, *worst, f"{covered.sum():.0f} of {2 * count}"]

    truths: dict[int, Any] = {}
    header = ["mean score", "worst", "most CPU s", "delay", "motor constant", "payload", "covered"]
    table([f"{count} seeds", *header], map(row, variants or WALKS))


def payload(draws: int = 3) -> None:
    def row(seed: int) -> list[object]:
        at = np.random.default_rng(seed).uniform([-0.05, -0.05, 0.03], [0.05, 0.05, 0.15])
        log = whole_robots.sweep(whole_robots.arm(3.0, at), 30, seed)
        found, seconds = fitted(whole_robots.arm(), [log])
        values = {one.name.rpartition(".")[2]: one.mean for one in found.parameters}
        off = np.linalg.norm([values[f"payload_{axis}"] for axis in "xyz"] - at)
        changed = max(abs(p.mean / p.start - 1) for p in found.parameters if "gain" in p.name)
        return [
            seed,
            f"{values['payload']:.3f} kg",
            f"{1000 * off:.1f} mm",
            f"{changed:.1%}",
            f"{seconds:.0f}",
        ]

    table(
        ["draw", "3 kg", "its place", "largest change of a gain", "CPU s"],
        map(row, range(1, draws + 1)),
    )


def length() -> None:
    """A trotting quadruped. The times include the reading."""
    robot, model = whole_robots.dog(payload=1.0, gear=0.85), whole_robots.dog()
    log = whole_robots.onboard(whole_robots.trot(robot, 300, delay=0.015))
    seconds = {
        end: fitted(saved(model), [part(log, log["t"] < end)], pd=whole_robots.GAINS)[1]
        for end in (30, 300)
    }
    rows = ([end, f"{took:.0f}", f"{took / seconds[30]:.1f}"] for end, took in seconds.items())
    table(["seconds of log", "CPU s", "ratio"], rows)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (real, walking, payload, length)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        raise SystemExit(__doc__)
    jobs[sys.argv[1]](*(int(word) if word.isdigit() else word for word in sys.argv[2:]))
