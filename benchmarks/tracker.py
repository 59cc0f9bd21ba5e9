"""The tracker on rendered images: its error at rest, and its speed beside plain detection."""

import dataclasses
import math
import time

import cv2
import numpy as np
from common import table

from simreal_ros import Rig
from simreal_ros.pushing import slide
from simreal_ros.pushing.tracking.tracker import Tracker
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

PLACES, FRAMES_AT_REST = 40, 4


def world_of(name: str) -> World:
    return dataclasses.replace(World.load(name), image_size=(1280, 720), image_noise=4)


def rest_errors(name: str, tilt: float, barrel: float, seed: int) -> list[float]:
    """Millimetres from the truth, of the mean of as many frames as the meter averages."""
    rig, rng = Rig.load(name), np.random.default_rng(seed)
    camera = RenderedCamera(rig, world_of(name), seed, math.radians(tilt), barrel)
    tracker, errors, clock = Tracker(rig, camera.intrinsics), [], iter(np.arange(0, 1000, 1 / 30))
    while not tracker.track(camera.render([(0, 0, 0, 0)]), next(clock)):
        pass
    for _ in range(PLACES):
        x, y, yaw = rng.uniform([0, -0.015, -0.2], [workbench.visible_length(rig), 0.015, 0.2])
        poses = [
            tracker.track(camera.render([(x, y, yaw, 0)]), next(clock))
            for _ in range(FRAMES_AT_REST)
        ]
        errors.append(1000 * math.dist(np.mean(poses, axis=0)[:2], (x, y)))
    return errors


def accuracy(name: str) -> list[object]:
    views = [(0, -0.1), (10, -0.3), (20, -0.12), (30, -0.2), (40, 0.05)]
    errors = [e for seed, view in enumerate(views) for e in rest_errors(name, *view, seed)]
    return [
        name,
        workbench.visible_length(Rig.load(name)),
        f"{np.median(errors):.2f}",
        f"{max(errors):.2f}",
    ]


def speed() -> list[list[object]]:
    """Only frames in which the box slides count, the whole-image checks of the table included."""
    cv2.setNumThreads(1)
    rig, world = Rig.load("paddle"), world_of("paddle")
    camera = RenderedCamera(rig, world)
    times = np.arange(-0.2, 0.75, 1 / 60)
    exposure = np.linspace(0, 0.001, 3)
    images = [
        camera.render([(x, 0, 0, 0) for x in slide.travelled(t + exposure, 2.5, 0.35)])
        for t in times
    ]
    tracker = Tracker(rig, camera.intrinsics)
    plain = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    ours, theirs, found = [], [], []
    for repeat in range(10):
        for t, image in zip(times, images, strict=True):
            started = time.perf_counter()
            pose = not tracker.is_repeat(image) and tracker.track(
                image, repeat * len(times) / 60 + t
            )
            middle = time.perf_counter()
            plain.detectMarkers(image)
            if t > 0:
                ours.append(middle - started)
                theirs.append(time.perf_counter() - middle)
                found.append(bool(pose))
    return [
        [f"the tracker (box found in {np.mean(found):.0%})", f"{1 / np.mean(ours):.0f}"],
        ["plain full-frame detection", f"{1 / np.mean(theirs):.0f}"],
        ["ratio", f"{np.mean(theirs) / np.mean(ours):.1f}"],
    ]


if __name__ == "__main__":
    header = ["rig", "lane in view (m)", "median error (mm)", "worst error (mm)"]
    table(header, map(accuracy, ("so101", "paddle")))
    table(["1280x720, one thread", "frames a second"], speed())
