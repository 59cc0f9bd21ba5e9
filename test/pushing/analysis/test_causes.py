"""A miss gets no cause that its data do not show."""

from dataclasses import replace

import numpy as np
import pytest

from simreal_ros.pushing import slide
from simreal_ros.pushing.analysis import regression_cases
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

WORLD = World.load("gym")


@pytest.mark.parametrize(
    ("table", "causes"),
    [
        ("target,distance\n1,1.4\n1.5,1.9", ["unknown"] * 2),
        ("target,speed,distance\n1,2.6,0.5", ["unknown"]),
        ("target,speed,distance,success\n1,2.6,1.0,no", ["unknown"]),
        ("target,speed,distance,sideways\n1,2.6,1.0,0.3", ["sideways"]),
        ("target,speed,distance,outcome\n1,2,,lost\n1,,,declined", ["mishap", "declined"]),
    ],
    ids=["no speeds", "one slide", "said to fail", "beside", "no slide"],
)
def test_a_table_that_shows_little(tmp_path, table, causes):
    (tmp_path / "t.csv").write_text(table)
    found = regression_cases.misses(source.read(tmp_path / "t.csv", judged=True))
    assert [case.cause for case in found] == causes


def causes_of(rig, worlds, frictions):
    """Each push is made in its world, at the speed that is right for its friction."""
    rng, pushes = np.random.default_rng(0), []
    for trial, (world, friction) in enumerate(zip(worlds, frictions, strict=True)):
        target = rng.uniform(0.5, 2)
        speed = float(slide.speed_for(target, friction))
        push = Push(
            trial, target=target, speed=speed, distance=float(batch.push(world, speed, rng))
        )
        pushes.append(replace(push, success=push.is_hit(rig.targets)))
    return [case.cause for case in regression_cases.misses(Source(rig, pushes))]


def test_misses_that_a_rough_patch_repeats_are_not_called_scatter(rig):
    patched = replace(WORLD, patch={"start": 1.0, "end": 1.3, "friction": 0.9})
    causes = causes_of(rig, [patched] * 40, [0.4] * 40)
    assert len(causes) > 15
    assert "scatter" not in causes


def test_sound_strikes_are_not_blamed_for_what_the_floor_later_became(rig):
    frictions = np.linspace(0.35, 0.38, 60)
    worlds = [replace(WORLD, friction=one, friction_scatter=0.025) for one in frictions]
    causes = causes_of(rig, worlds, frictions)
    assert len(causes) > 5
    assert "avoidable" not in causes


def test_the_calibration_of_strikes_does_not_explain_a_nudge(rig):
    strikes = [Push(n, speed=2 + n / 10, distance=(2 + n / 10) ** 2 / 6.867) for n in range(15)]
    nudge = Push(15, target=1.0, speed=1.0, distance=0.05, step=2, start=0.85, success=False)
    assert [case.cause for case in regression_cases.misses(Source(rig, [*strikes, nudge]))] == [
        "unknown"
    ]
