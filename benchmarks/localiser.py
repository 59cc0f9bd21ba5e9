"""Localisers on Gazebo's camera, which they never saw: `python benchmarks/localiser.py FILE...`.

Run it in Gazebo's environment, on files from `simreal vision train --rig paddle`. With `loop`
before one file, the whole graph runs on it instead. The floors are photographs that ship with
scikit-image, and owe nothing to the training renderer.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from common import run, table
from skimage import data
from support.gazebo_photos import Studio

from simreal_ros.pushing.tracking.learned.network import Network
from simreal_ros.pushing.tracking.learned.tracker import LearnedTracker
from simreal_ros.pushing.tracking.tracker import Tracker
from simreal_ros.pushing.worlds.gazebo import world_file

# Each floor: its tint, the light's direction, colour and ambient part, and the box's colour.
SCENES = {
    "plain": None,
    "brick": ([1, 0.6, 0.5], [0.8, 0.3, -1], [1, 0.9, 0.7], 0.3, [0.2, 0.4, 0.9]),
    "gravel": ([0.9, 0.9, 0.9], [-0.6, 0.6, -1], [1, 1, 1], 0.5, [0.8, 0.1, 0.1]),
    "grass": ([0.5, 0.9, 0.4], [0, -1, -0.8], [0.7, 0.8, 1], 0.2, [0.95, 0.95, 0.9]),
    "moon": ([1, 0.85, 0.6], [0.1, 0.1, -1], [0.3, 0.3, 0.3], 0.15, [0.1, 0.1, 0.1]),
    "page": ([1, 1, 1], [-1, -0.4, -0.7], [1, 0.7, 0.5], 0.6, [0.6, 0.45, 0.3]),
    "immunohistochemistry": ([1, 1, 1], [0.5, -0.5, -1], [0.9, 1, 0.9], 0.4, [0.1, 0.6, 0.3]),
    "coffee": ([1, 1, 1], [-0.3, -0.8, -1], [0.9, 0.9, 1], 0.35, [0.9, 0.8, 0.2]),
    "coins": ([0.8, 0.8, 1], [1, 0.9, -1], [1, 1, 0.9], 0.25, [0.6, 0.3, 0.7]),
}
DISTRACTORS, FRAMES = 4, 40  # frames with the box, and as many without


def settings(name: str, folder: str) -> list[str]:
    distractors = (
        f"world.distractors={DISTRACTORS + list(SCENES).index(name) % 3}"  # and their shapes
    )
    if not SCENES[name]:
        return [distractors]
    tint, direction, colour, ambient, box = SCENES[name]
    photo = np.atleast_3d(getattr(data, name)()) * tint
    cv2.imwrite(f"{folder}/{name}.png", np.tile(photo[..., ::-1], (1, 3, 1)).astype(np.uint8))
    light = json.dumps({"direction": direction, "colour": colour, "ambient": ambient})
    scene = [f"scene.floor={folder}/{name}.png", f"scene.box_colour={box}"]
    return [*scene, f"world.light={light}", distractors]


def photographs(studio: Studio, rng: np.random.Generator) -> list[tuple[np.ndarray, tuple | None]]:
    """The distractors move in every frame, and keep clear of the box and of the markers' sheet."""
    frames = []
    for there in [True, False] * FRAMES:
        box = (rng.uniform(0, 1.15), rng.uniform(-0.06, 0.03), rng.uniform(0, np.pi))
        places = {"box": box if there else (0, -5, 0)}
        while len(places) <= studio.world.distractors:
            place = (rng.uniform(0.32, 1.15), rng.uniform(-0.18, 0.18), rng.uniform(0, np.pi))
            if all(np.hypot(place[0] - x, place[1] - y) > 0.14 for x, y, _ in places.values()):
                places[world_file.DISTRACTOR.format(len(places) - 1)] = place
        frames.append((studio.photograph(**places), box[:2] if there else None))
    return frames


def across_renderers(files: list[str], folder: str) -> None:
    results, times = {file: {} for file in files}, {"learned": [], "aruco": []}
    for seed, name in enumerate(SCENES, 100):
        studio = Studio("paddle", settings(name, folder), box_marker=False)
        first, frames = studio.photograph(), photographs(studio, np.random.default_rng(seed))
        studio.close()
        os.sched_setaffinity(0, {0})
        for file in files:
            tracker = LearnedTracker(studio.rig, Network.load(Path(file)), studio.intrinsics)
            peer, rows = Tracker(studio.rig, studio.intrinsics), []
            for number, (image, truth) in enumerate([(first, None)] * 8 + frames):
                started = time.perf_counter()
                pose = tracker.track(image, number / 30)
                between = time.perf_counter()
                peer.track(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), number / 30)
                if number >= 8:
                    times["learned"].append(between - started)
                    times["aruco"].append(time.perf_counter() - between)
                    error = np.hypot(*np.subtract(pose[:2], truth)) if pose and truth else np.nan
                    rows.append((bool(truth), bool(pose), error))
            results[file][name] = np.array(rows, dtype=float)
        os.sched_setaffinity(0, range(os.cpu_count()))

    def cells(rows: np.ndarray) -> str:
        there, claimed, error = rows[:, 0] > 0, rows[:, 1], rows[:, 2]
        mean = f"{100 * np.nanmean(error):.2f}" if claimed[there].any() else "none"
        false = f"{claimed[~there].sum():.0f} of {(~there).sum()}"
        return f"{mean} / {claimed[there].mean():.0%} / {false}"

    for by_scene in results.values():
        by_scene["all"] = np.concatenate(list(by_scene.values()))
    header = ["floor", *(f"{Path(f).stem}: mean error (cm) / seen / false claims" for f in files)]
    table(header, ([name, *(cells(results[f][name]) for f in files)] for name in (*SCENES, "all")))
    learned, aruco = (1 / np.mean(seconds) for seconds in times.values())
    print(f"On one core: {learned:.0f} frames a second; a full-frame ArUco search {aruco:.0f}")


def loop(file: str, folder: str) -> None:
    changes = [*settings("gravel", folder), "world.frame_rate=20", "world.image_size=[960, 300]"]
    options = ["--rig", "paddle", "--tracker", "learned", "--localiser", file, "--seed", 1]
    options += [part for change in changes for part in ("--set", change)]
    result = run("--backend", "gazebo", *options, "--trials", 30)
    hits = [push["success"] for push in result["pushes"]]
    print(f"{sum(hits[10:])} of 20 hit after 10 pushes; friction {result['friction']:.3f}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "loop":
            loop(sys.argv[2], scratch)
        else:
            across_renderers(sys.argv[1:], scratch)
