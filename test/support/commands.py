"""Ways to use the product as its users do."""

import json
import subprocess
import sys
import time

import psutil

from simreal_ros.cli.main import main

SIMREAL = [sys.executable, "-m", "simreal_ros"]


def simreal(*arguments, status=0):
    """Runs the command with --json in a process of its own, and returns the object."""
    command = [*SIMREAL, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def run_trials(*arguments, status=0):
    """`simreal run` without its report, which takes as long to draw as the nodes take to start.

    Every kind of run (each backend, two pushes, a gate, lost boxes) still draws one in some test.
    """
    return simreal("run", "--no-report", *arguments, status=status)


def in_process(capsys, *arguments, status=0):
    """The same without a new process, for commands that start no nodes."""
    assert main([*map(str, arguments), "--json"]) == status, capsys.readouterr()
    return json.loads(capsys.readouterr().out)


def node_command(name, *ros_arguments, **parameters):
    given = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
    return [
        sys.executable,
        "-m",
        "simreal_ros.ros.nodes",
        name,
        "--ros-args",
        *ros_arguments,
        *given,
    ]


def read_trials(process, count):
    """Waits for so many trial lines of a running `simreal run` or `ros2 launch`."""
    lines = []
    for line in process.stdout:
        if " friction " in line:
            lines.append(line)
        if len(lines) == count:
            return lines
    raise AssertionError(f"the run ended after {lines}")


def nodes_of(process):
    """The node processes of a `simreal run`, by name."""
    return {_node_name(child): child for child in psutil.Process(process.pid).children()}


def _node_name(process):
    """A fresh node has it on its command line, and a forked one as its process name."""
    line = process.cmdline()
    return line[line.index("--ros-args") - 1] if "--ros-args" in line else process.name()


def all_end(processes, timeout=30):
    deadline = time.monotonic() + timeout
    while any(map(_runs, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(_runs, processes))


def _runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
