"""Rendered pictures and films of a rig's lane, with its printed markers."""

import cv2
import numpy as np

from simreal_ros import Rig
from simreal_ros.sim.camera import RenderedCamera
from simreal_ros.sim.world import World


def _camera(rig):
    return RenderedCamera(Rig.load(rig), World.load(rig), tilt=0.4, barrel=0)


def write_photo(path, rig):
    """The box on its mark."""
    cv2.imwrite(str(path), _camera(rig).render([(0, 0, 0, 0)]))


def write_video(path, rig, speed=1.0, friction=0.3, rate=30):
    """An AVI file of a box that rests, slides once, and rests again."""
    camera, slowing = _camera(rig), friction * 9.81
    sliding = np.clip(np.arange(-0.4, speed / slowing + 0.5, 1 / rate), 0, speed / slowing)
    images = [camera.render([(speed * t - slowing * t**2 / 2, 0, 0, 0)]) for t in sliding]
    height, width = images[0].shape
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), rate, (width, height))
    for image in images:
        writer.write(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    writer.release()
