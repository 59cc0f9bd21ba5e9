"""Compressed images, as image_transport and camera drivers send them."""

import json
import time
from array import array
from subprocess import PIPE

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import CameraInfo, CompressedImage
from support.commands import SIMREAL, node_command

from simreal_ros import InputError, Rig
from simreal_ros.camera import frames
from simreal_ros.camera.stream import COMPRESSED, RAW, TransportChoice
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.support import messages, topics

ORANGE = np.full((32, 40, 3), (250, 120, 10), np.uint8)
MOSAIC = np.tile(np.array([[250, 120], [120, 10]], np.uint8), (16, 20))


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


@pytest.mark.parametrize(
    ("described", "suffix", "pixels"),
    [
        ("jpeg", ".jpg", ORANGE[..., ::-1]),
        ("rgb8; jpeg compressed bgr8", ".jpg", ORANGE[..., ::-1]),
        ("bgr8; png compressed rgb8", ".png", ORANGE),
        ("rgb16; png compressed bgr16", ".png", ORANGE[..., ::-1].astype(np.uint16) * 257),
        ("bayer_rggb8; png compressed ", ".png", MOSAIC),
    ],
)
def test_colours_are_as_the_format_says(described, suffix, pixels):
    data = encoded(suffix, pixels)
    assert frames.decompress(data, described, colour=True) == pytest.approx(ORANGE, abs=3)
    assert frames.decompress(data, described) == pytest.approx(np.full((32, 40), 146), abs=3)


@given(st.binary(max_size=40), st.sampled_from([b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"]))
def test_bytes_that_are_no_image_are_refused(noise, start):
    with pytest.raises(InputError, match="are not a JPEG, PNG or TIFF image"):
        frames.decompress(start + noise, "jpeg")


def test_a_depth_image_is_refused():
    with pytest.raises(InputError, match="depth image"):
        frames.decompress(encoded(".png", MOSAIC), "16UC1; compressedDepth png")


@pytest.mark.parametrize(
    ("order", "raw_every", "kept"),
    [
        ((RAW, COMPRESSED), 1, RAW),
        ((COMPRESSED, RAW), 1, RAW),
        ((RAW, COMPRESSED), 3, COMPRESSED),
        ((COMPRESSED,), 1, COMPRESSED),
    ],
)
def test_each_frame_is_taken_once_and_raw_ones_unless_they_get_lost(order, raw_every, kept):
    choice = TransportChoice()
    sent = [(n, kind) for n in range(1, 91) for kind in order if kind != RAW or n % raw_every == 0]
    taken = [(n, kind) for n, kind in sent if choice.takes(kind, n * 10**9 // 30, n / 30)]
    numbers = [n for n, _ in taken]
    assert numbers == sorted(set(numbers))
    assert taken[-40:] == [(n, kept) for n in range(51, 91)]
    other = RAW if kept == COMPRESSED else COMPRESSED
    assert choice.takes(other, 5 * 10**9, now=5)  # the camera is back, with the other


@pytest.mark.slow
def test_the_tracker_and_the_doctor_see_a_camera_that_sends_only_jpeg(probe, spawn):
    camera = RenderedCamera(Rig.load("paddle"), World.load("paddle"))
    pictures = [encoded(".jpg", camera.render([(0.1, 0, 0, 0)])) for _ in range(3)]
    publishers = [
        probe.node.create_publisher(CompressedImage, f"{name}/compressed", 8)
        for name in ("camera/image_raw", "usb/image")
    ]

    infos = probe.node.create_publisher(CameraInfo, topics.CAMERA_INFO.name, 1)
    (width, height), matrix = camera.intrinsics.size, camera.intrinsics.matrix.ravel().tolist()
    info = CameraInfo(width=width, height=height, k=matrix, distortion_model="plumb_bob")
    info.d = camera.intrinsics.distortion.tolist()

    def publish():
        infos.publish(info)
        pictures.append(pictures.pop(0))
        header = messages.header(time.time_ns(), "camera")
        for publisher in publishers:
            data = array("B", pictures[0])
            publisher.publish(CompressedImage(header=header, format="jpeg", data=data))

    probe.node.create_timer(0.05, publish)
    poses = probe.collect(topics.POSE)
    spawn(node_command("tracker", "-r", "camera/image_raw:=usb/image", rig="paddle"))
    doctor = spawn([*SIMREAL, "doctor", "--rig", "paddle", "--json"], stdout=PIPE)
    probe.wait(lambda: len(poses) > 10)
    assert poses[-1].pose.position.x == pytest.approx(0.1, abs=0.005)
    assert publishers[1].get_subscription_count() == 1
    probe.wait(lambda: doctor.poll() is not None)
    checks = {check["check"]: check["status"] for check in json.load(doctor.stdout)["checks"]}
    assert checks["camera"] == checks["markers"] == "ok"
