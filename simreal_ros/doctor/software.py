"""Is ROS there, and Gazebo?"""

import os
import shutil
from collections.abc import Iterator

from simreal_ros.bringup import supervisor
from simreal_ros.doctor.finding import Finding
from simreal_ros.errors import InputError
from simreal_ros.sim.gazebo import engine
from simreal_ros.sim.world import World


def check() -> Iterator[Finding]:
    try:
        supervisor.require_ros()
        yield Finding("ros", "ok", f"rclpy ({os.environ.get('ROS_DISTRO') or 'no ROS_DISTRO set'})")
    except InputError as error:
        yield Finding("ros", "fail", "rclpy is not installed", str(error))
    if shutil.which("ros2"):
        yield Finding("ros2 launch", "ok", "the ros2 command is there")
    else:
        fix = "source a ROS installation for it; `simreal run` does without"
        yield Finding("ros2 launch", "note", "there is no ros2 command", fix)
    try:
        yield Finding("gazebo", "ok", engine.check(World(friction=1))[0])
    except InputError as error:
        yield Finding(
            "gazebo", "note", "not installed, which only the gazebo backend minds", str(error)
        )
