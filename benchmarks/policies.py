"""Each method where it should help and where it should not: `python benchmarks/policies.py`.

With `gazebo`, the two-push policy in Gazebo instead.
"""

import sys
from collections import defaultdict

import numpy as np
from common import run, table

FIVE = "reference,slick,grippy,weak_arm,viscous"
# A hybrid, the method that it is set against, and the world.
PAIRS = [
    ("calibrated_randomized", "randomized", "reference"),
    ("calibrated_randomized", "calibrated", "slick"),
    ("adr", "randomized", "grippy"),
    ("adr", "calibrated", "glitches"),
    ("cotrained", "real_only", "as_believed"),
    ("cotrained", "real_only", "reference"),
    ("finetuned", "real_only", "reference"),
    ("finetuned", "calibrated", "glitches"),
    ("world_model", "calibrated", "rough_patch"),
    ("world_model", "calibrated", "weak_arm"),
    ("imitation", "imitation_unfiltered", "reference"),
    ("imitation", "calibrated", "weak_arm"),
]


def study(methods: str, worlds: str, counts: str, repeats: int) -> dict[tuple[str, str], list]:
    options = ["--methods", methods, "--worlds", worlds, "--real-trials", counts]
    lines = defaultdict(list)
    for row in run(*options, "--repeats", repeats, "--seed", 1, command="study")["rows"]:
        lines[row["method"], row["world"]].append(row)
    return lines


def cells(values: list[float], form: str = ".0f") -> str:
    return " / ".join(format(100 * value, form) for value in values)


def hybrids() -> None:
    def line(hybrid: str, other: str, world: str) -> list[str]:
        found = study(f"{hybrid},{other}", world, "1,3,10,30", 300).values()
        ours, theirs = (cells([row["success"] for row in rows]) for rows in found)
        return [f"`{hybrid}`", world, ours, f"`{other}`", theirs]

    header = ["hybrid", "world", "% hit after 1 / 3 / 10 / 30", "against", "its % hit"]
    table(header, (line(*pair) for pair in PAIRS))


def two_pushes_and_chances() -> None:
    worlds = f"{FIVE},glitches,rough_patch"
    two, stated = (
        study("two_push", worlds, "10", 500),
        study("calibrated", worlds, "1,3,10,30", 500),
    )
    table(
        ["world", "`two_push` hits (%)", "it states", "`calibrated`: stated less observed"],
        (
            [
                world,
                "{:.2f} ({:.2f} to {:.2f})".format(
                    *(100 * row[k] for k in ("success", "low", "high"))
                ),
                f"{100 * row['chance']:.1f}",
                cells([r["chance"] - r["success"] for r in stated["calibrated", world]], "+.1f"),
            ]
            for (_, world), (row,) in two.items()
        ),
    )


def in_gazebo(seed: int) -> list[object]:
    options = ["--policy", "two_push", "--practice", 10, "--frozen", "--trials", 55, "--seed", seed]
    result = run("--backend", "gazebo", *options)
    aimed = [push for push in result["pushes"] if push["target"]]
    stated = np.mean([push["chance"] for push in aimed if push["step"] == 1])
    nudges = sum(push["step"] == 2 for push in aimed)
    return [seed, f"{result['successes']} of 50", nudges, f"{stated:.1%}"]


if __name__ == "__main__":
    if sys.argv[1:] == ["gazebo"]:
        table(["seed", "hits", "nudges", "stated chance"], map(in_gazebo, (1, 2)))
    else:
        two_pushes_and_chances()
        hybrids()
