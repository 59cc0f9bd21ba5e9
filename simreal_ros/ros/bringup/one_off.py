"""Runs a node that looks at the ROS graph, says what it saw, and ends."""

import json
import subprocess
import sys

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.ros.bringup import supervisor


def run(node: str, namespace: str, parameters: Document) -> str:
    """Runs the module ``node`` of ``ros/nodes`` to its end, and returns what it printed.

    Raises:
        InputError: ROS is not installed, or the node failed. The message is its last line.
    """
    supervisor.require_ros()
    command = [sys.executable, "-m", "simreal_ros.ros.nodes", node, "--ros-args"]
    command += ["-r", f"__ns:=/{namespace.strip('/')}"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(done.stderr.strip().rpartition("\n")[2].removeprefix(f"{node}: "))
    return done.stdout
