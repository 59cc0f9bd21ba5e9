"""Checks that the Python libraries, ROS and Gazebo are installed."""

import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec

from simreal_ros.common import requirements
from simreal_ros.common.errors import InputError
from simreal_ros.engines.gazebo import bindings
from simreal_ros.ros.bringup import supervisor
from simreal_ros.ros.doctor.result import Check


def check_software() -> Iterator[Check]:
    """Yields a check of the libraries, rclpy, ``ros2 launch``, tf2 and Gazebo, in turn."""
    if lacking := requirements.lacking():
        found = f"missing or too old: {', '.join(lacking)}"
        yield Check("libraries", "fail", found, f"run: {requirements.command()}")
    else:
        yield Check("libraries", "ok", ", ".join(requirements.listed()))
    try:
        supervisor.require_ros()
        yield Check("ros", "ok", f"rclpy ({os.environ.get('ROS_DISTRO') or 'no ROS_DISTRO set'})")
    except InputError as error:
        yield Check("ros", "fail", "rclpy is not installed", str(error))
    if shutil.which("ros2"):
        yield Check("ros2 launch", "ok", "the ros2 command is there")
    else:
        fix = "source a ROS installation for it; `simreal run` does without"
        yield Check("ros2 launch", "note", "there is no ros2 command", fix)
    if find_spec("tf2_ros"):
        yield Check("tf2", "ok", "tf2_ros is installed")
    else:
        state = (
            "tf2_ros is not installed, so no frames are published, and poses and targets must be "
            "in the lane's frame or the arm's root frame"
        )
        yield Check("tf2", "note", state, "source a ROS installation that has tf2_ros")
    yield _gazebo()


def _gazebo() -> Check:
    """Checks Gazebo. It is only a note at worst, since everything else works without it."""
    state = "not installed, which only the gazebo backend minds"
    try:
        release = bindings.release()
        state = f"{release.name} is installed, but does not load"
        bindings.load()
        state = f"{release.name} ({release.sim}), without its camera"
        bindings.load_camera()
    except InputError as error:
        return Check("gazebo", "note", state, str(error))
    return Check("gazebo", "ok", f"{release.name} ({release.sim})")
