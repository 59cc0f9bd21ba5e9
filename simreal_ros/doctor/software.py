"""Is ROS there, and Gazebo?"""

import os
import shutil
from collections.abc import Iterator

from simreal_ros.bringup import supervisor
from simreal_ros.doctor.result import Check
from simreal_ros.errors import InputError
from simreal_ros.sim.gazebo import engine


def check() -> Iterator[Check]:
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
    try:
        yield Check("gazebo", "ok", engine.modules()[0])
    except InputError as error:
        yield Check(
            "gazebo", "note", "not installed, which only the gazebo backend minds", str(error)
        )
