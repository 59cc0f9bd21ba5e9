"""How often `simreal diagnose` finds what was injected: `python benchmarks/diagnosis.py [RUNS]`.

Each run has 30 pushes, in a world that is as the rig believes but for the gaps named.
"""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor

from common import table
from support import one_process

from simreal_ros.pushing.analysis.diagnosis import diagnose

ONE = {
    "contact": ["friction=0.35", "friction=0.27", "friction=0.2", "friction_scatter=0.06"],
    "actuation": ["gain=0.85", "gain=0.97", "gain=1.1", "gain_drop=0.03"],
    "sensing": ["sensor_scale=1.1", "sensor_scale=0.93", "sensor_noise=0.03", "sensor_noise=0.06"],
    "long_tail": ["glitch_rate=0.1", "glitch_rate=0.25"],
    "timing": ["latency=0.1"],
}
IN_PAIRS = [
    ("contact", "friction=0.3"),
    ("actuation", "gain=0.9"),
    ("sensing", "sensor_scale=0.9"),
    ("sensing", "sensor_noise=0.04"),
    ("long_tail", "glitch_rate=0.15"),
]


def kinds_found(settings: list[str], seed: int) -> list[str]:
    world = [f"world.{setting}" for setting in ("friction=0.25", *settings)]
    return [gap["kind"] for gap in diagnose(one_process.run(world, 30, seed))["gaps"]]


def row(case: dict[str, str], runs: int, pool: ProcessPoolExecutor) -> list[str]:
    found = list(pool.map(kinds_found, [list(case.values())] * runs, range(100, 100 + runs)))
    leading = sum(set(kinds[: len(case) or None]) == set(case) for kinds in found)
    alone = sum(set(kinds) == set(case) for kinds in found)
    return [", ".join(case.values()) or "none", f"{leading / runs:.0%}", f"{alone / runs:.0%}"]


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    cases = [{}] + [{kind: setting} for kind, settings in ONE.items() for setting in settings]
    cases += [dict(pair) for pair in itertools.combinations(IN_PAIRS, 2) if len(dict(pair)) == 2]
    with ProcessPoolExecutor() as workers:
        table(
            ["injected", "leads", "and no other is listed"], (row(c, count, workers) for c in cases)
        )
