"""Rendered pictures and films of a rig's lane, with its printed markers."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from simreal_ros import Rig
from simreal_ros.pushing import slide
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

SPEEDS, FRICTION = (1.0, 1.4), 0.3  # of the phone video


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


def _box_x(time):
    """Every 2.4 s: a rest, a slide, a rest, and a hand that carries the box back."""
    turn, time = divmod(time, 2.4)
    carried = np.clip((time - 1.4) / 0.9, 0, 1)
    there = slide.travelled(time - 0.4, SPEEDS[int(turn)], FRICTION)
    return float(there * (1 - carried**2 * (3 - 2 * carried)))


def write_phone_video(path):
    """The rate swings from 20 to 60, which OpenCV's own figure hides (opencv/opencv#24000)."""
    av = pytest.importorskip("av")
    camera = RenderedCamera(Rig.load("so101"), World.load("so101"), tilt=0.4, barrel=0)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=30, options={"crf": "20", "preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = 640, 400, "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, 6000)
        time = 0.0
        while time < 4.7:
            shake = np.array([[1, 0, 5 * np.sin(3 * time)], [0, 1, 4 * np.sin(5 * time)]])
            image = cv2.warpAffine(camera.render([(_box_x(time), 0, 0, 0)]), shake, (640, 400))
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts, frame.time_base = round(time * 6000), Fraction(1, 6000)
            file.mux(stream.encode(frame))
            time += 1 / (40 + 20 * np.sin(2 * time))
        file.mux(stream.encode())
    return path
