"""The arms in MuJoCo: `python benchmarks/full_physics.py [PART|RIG.yaml]...`.

The parts are so101, guesses, paddle, ur5e, friction and speed. A rig file is scored on the untidy
bench. Each run makes ten pushes that are not scored. The seeds start at 0: the rigs and the
calibrator were tuned on seeds from 100 up.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from common import SIMREAL, table
from support import benches
from support.benches import FLAWS, UNTIDY

from simreal_ros import Rig
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing.worlds.world import World

FIRST_SEED, SEEDS, TRIALS = int(os.environ.get("FIRST_SEED", 0)), 5, 60
SUPPLIES = (12, 7.4, 5)
PADDLE_BENCHES = {
    "level and true": {},
    "lane 3° left": {"heading": 0.052},
    "lane 3° right": {"heading": -0.052},
    "table tilted 1°": {"tilt": 0.0175},
    "mass 1 cm off centre": {"mass_offset": 0.01},
    "untidy": FLAWS,
}


def one_run(rig: str, settings: list[str], trials: int, seed: int) -> tuple:
    played, pushes = benches.scored(rig, settings, seed, trials)
    return pushes, played.simulation.scene.physics.table_touches, played.calibrator.estimate()


def after_advice(flaws: dict[str, float], seed: int) -> tuple:
    return one_run("paddle", benches.bench(**benches.advised("paddle", flaws, seed)), TRIALS, seed)


def over_seeds(work: partial) -> tuple[list, int, list]:
    with ProcessPoolExecutor(2) as pool:
        results = pool.map(work, range(FIRST_SEED, FIRST_SEED + SEEDS))
        pushes, touches, estimates = zip(*results, strict=True)
    return [push for some in pushes for push in some], sum(touches), list(estimates)


def cells(pushes: list) -> list[str]:
    hit, stated = benches.rates(pushes)
    return [f"{hit:.1%} of {len(pushes)}", f"{stated:.1%}"]


def so101() -> None:
    def row(volts: float, more: list[str]) -> list:
        settings = UNTIDY + benches.on_supply(volts) + more
        pushes, touches, _ = over_seeds(partial(one_run, "so101", settings, TRIALS))
        targets = Rig.load("so101", settings).targets
        aside = f", ±{targets.spread:g}" if targets.spread else ""
        return [f"{volts} V", f"{targets.min:g} to {targets.max:g}{aside}", *cells(pushes), touches]

    cases = [*((volts, []) for volts in SUPPLIES), (12, ["targets.spread=0.02"])]
    header = ["so101, untidy", "targets (m)", "hit", "stated", "table touched"]
    table(header, (row(*case) for case in cases))


def untidy(rig: str, changes: tuple[str, ...] = ()) -> None:
    def row(more: list[str]) -> list:
        pushes, touches, estimates = over_seeds(partial(one_run, rig, UNTIDY + more, TRIALS))
        return [" ".join(more) or "as it is", *cells(pushes), touches, frictions(estimates)]

    cases = [[], *([change] for change in changes)]
    header = [f"{Path(rig).stem}, untidy", "hit", "stated", "table touched", "friction, of 0.35"]
    table(header, map(row, cases))


def frictions(estimates: list) -> str:
    """The span of the runs' 95% intervals."""
    found = [estimate.friction for estimate in estimates if not estimate.effective]
    if not found:
        return "effective"
    span = f"{min(one.low for one in found):.3f} to {max(one.high for one in found):.3f}"
    return span + ", or effective" * (len(found) < len(estimates))


def ur5e() -> None:
    guessed = ("tip_friction=0.02", "tip_friction=0.8", "restitution=0.05", "restitution=0.5")
    misjogged = "world.shift=[0.003, 0.005, 0.003]"
    untidy("ur5e", ("targets.spread=0.02", misjogged, *(f"world.{guess}" for guess in guessed)))


def guesses() -> None:
    def row(key: str, value: float) -> list:
        results = []
        for volts in SUPPLIES:
            settings = [*UNTIDY, *benches.on_supply(volts), f"world.{key}={value}"]
            pushes, touches, _ = over_seeds(partial(one_run, "so101", settings, TRIALS // 3))
            results.append("{:.0%} / {:.0%}".format(*benches.rates(pushes)) + "!" * bool(touches))
        return [f"{key} {value}", *results]

    varied = {"tip_friction": (0.02, 0.15, 0.8), "restitution": (0.05, 0.5)}
    rows = (row(key, value) for key, values in varied.items() for value in values)
    table(["hit / stated (! if the table was touched)", *(f"{v} V" for v in SUPPLIES)], rows)


def paddle() -> None:
    def row(name: str, flaws: dict[str, float]) -> list:
        before = over_seeds(partial(one_run, "paddle", benches.bench(**flaws), TRIALS))[0]
        return [name, *cells(before), *cells(over_seeds(partial(after_advice, flaws))[0])]

    header = ["paddle, placed by hand", "hit", "stated", "hit after its advice", "stated"]
    table(header, (row(*case) for case in PADDLE_BENCHES.items()))


def friction() -> None:
    def reported(rig: str, settings: list[str]) -> str:
        estimates = over_seeds(partial(one_run, rig, settings, 10))[2]
        return ", ".join(
            "effective" if e.effective else f"{e.friction.mean:.3f}" for e in estimates
        )

    rows = (
        [rig, reported(rig, benches.CAMERA), reported(rig, UNTIDY)]
        for rig in ("gym", "paddle", "so101")
    )
    table(["friction reported for 0.35, after 20 pushes", "exact bench", "untidy bench"], rows)


def speed() -> None:
    """Simulated over real seconds, between a short run and a long one: starting costs the same."""

    def seconds(rig: str, trials: int) -> np.ndarray:
        with tempfile.TemporaryDirectory() as out:
            began = time.monotonic()
            command = ["--rig", rig, "--backend", "mujoco", "--trials", str(trials), "--out", out]
            subprocess.run([*SIMREAL, "run", *command], capture_output=True, check=True)
            took = time.monotonic() - began
            poses = BagReader(Path(out)).messages()
            frames = sum(message.topic.endswith("box/pose") for message in poses)
        return np.array([frames / World.load(rig).frame_rate, took])

    rows = []
    for rig in ("gym", "paddle", "so101"):
        simulated, real = seconds(rig, 105) - seconds(rig, 5)
        rows.append([rig, f"{simulated / real:.1f}"])
    table(["the whole graph on MuJoCo", "times real time"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (so101, guesses, paddle, ur5e, friction, speed)}
    for name in sys.argv[1:] or parts:
        parts.get(name, partial(untidy, name))()
