"""From the box at rest to the new calibration at the policy, beside a bare rclpy round trip.

This process stands where the camera and the policy do. The meter and the calibrator are the real
nodes, each in its own process. The clock starts as the pose that completes the meter's settling
window is published, and stops once the calibration is decoded, as the policy does it.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
import rclpy
from common import table
from rclpy.node import Node
from std_msgs.msg import Float64

from simreal_ros import Rig
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import Strike
from simreal_ros.pushing.worlds import simulation as backends
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import box_messages, messages, process, topics

SAMPLES = 1000
FRAME_PAUSE = 0.001  # lets the meter keep up, as it does at any camera's rate


def echo() -> None:
    rclpy.init()
    node = Node("echo")
    node.create_subscription(
        Float64, "ping", node.create_publisher(Float64, "pong", 10).publish, 10
    )
    rclpy.spin(node)


def wait(node: Node, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        rclpy.spin_once(node, timeout_sec=0.1)
        if time.monotonic() > deadline:
            raise SystemExit("no answer within 30 s")


def round_trips(node: Node) -> list[float]:
    heard: list[float] = []
    ping = node.create_publisher(Float64, "ping", 10)
    node.create_subscription(Float64, "pong", lambda _: heard.append(time.perf_counter()), 10)
    wait(node, ping.get_subscription_count)
    time.sleep(2)
    delays = []
    for _ in range(SAMPLES):
        time.sleep(FRAME_PAUSE)
        heard.clear()
        sent = time.perf_counter()
        ping.publish(Float64())
        wait(node, lambda: heard)
        delays.append(heard[0] - sent)
    return delays


def updates(node: Node) -> list[float]:
    rig, heard = Rig.load("gym"), []
    simulation, planner = backends.start("builtin", "gym"), StrikePlanner(rig)
    twin = Meter(rig, unannounced=False)  # tells which pose the real meter will stop at

    def on_calibration(message: object) -> None:
        box_messages.to_estimate(message)
        heard.append(time.perf_counter())

    poses, strikes = (
        node.create_publisher(t.type, t.name, t.qos()) for t in (topics.POSE, topics.STRIKE)
    )
    calibration = topics.CALIBRATION
    node.create_subscription(calibration.type, calibration.name, on_calibration, calibration.qos())
    wait(node, lambda: heard and poses.get_subscription_count())
    time.sleep(2)

    delays, stamp = [], time.time_ns()

    def play() -> None:
        nonlocal stamp
        while simulation.busy:
            stamp += simulation.period_ns
            x, y, _ = simulation.step().box
            last = twin.see(stamp, x, y)
            message = box_messages.box_pose(stamp, x, y, 0)
            time.sleep(simulation.period if last else FRAME_PAUSE)
            heard.clear()
            sent = time.perf_counter()
            poses.publish(message)
            if last:
                wait(node, lambda: heard)
                delays.append(heard[0] - sent)

    for trial, speed in enumerate(np.random.default_rng(0).uniform(1.9, 3.7, SAMPLES).tolist()):
        simulation.reset()
        play()
        trajectory = planner.plan(speed)
        strike = Strike(trial, 1.0, speed, trajectory.duration)
        twin.announce(strike, stamp)
        strikes.publish(messages.from_record(strike, stamp))
        simulation.follow(trajectory)
        play()
    return delays


def main() -> None:
    with isolation.private_network() as environment:
        os.environ.clear()
        os.environ.update(environment, OMP_NUM_THREADS="1")
        process.skip_type_lookup()
        run_node = [sys.executable, "-m", "simreal_ros.ros.nodes"]
        commands = [
            [*run_node, "meter", "--ros-args", "-p", "unannounced:=false"],
            [*run_node, "calibrator"],
            [sys.executable, __file__, "echo"],
        ]
        children = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
        try:
            rclpy.init()
            node = Node("benchmark")
            bare, ours = (1e3 * np.percentile(f(node), [50, 99]) for f in (round_trips, updates))
        finally:
            for child in children:
                child.terminate()
                child.wait()
    table(
        ["path", "median (ms)", "p99 (ms)"],
        [
            ["box at rest to calibration", *np.round(ours, 2)],
            ["bare rclpy round trip", *np.round(bare, 2)],
            ["ratio", *np.round(ours / bare, 1)],
        ],
    )


if __name__ == "__main__":
    echo() if sys.argv[1:] == ["echo"] else main()
