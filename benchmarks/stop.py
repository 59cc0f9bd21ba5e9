"""How soon the driver answers `arm/stop` under load: `python benchmarks/stop.py`.

The real driver node, with the ros2_control backend, shares one core with three busy loops, and
gets `joint_states` at 1000 Hz. The peer is a bare rclpy service on the same core, which hears no
topic. The caller and the joint states' publisher have the other cores.
"""

import os
import subprocess
import sys
import time

import numpy as np
import rclpy
from common import table
from rclpy.node import Node
from std_srvs.srv import Trigger

from simreal_ros import Rig
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import messages, process, topics

CALLS, RATE, BUSY_LOOPS, GIVE_UP = 1000, 1000, 3, 3.0


def bare_service() -> None:
    node = Node("bare")
    node.create_service(Trigger, "bare", lambda _, response: response)
    rclpy.spin(node)


def controller() -> None:
    node, rig = Node("controller"), Rig.load("gym")
    name = f"{rig.hardware.controller}/joint_trajectory"
    node.create_subscription(topics.TRAJECTORY.type, name, lambda _: None, 1)
    joints = node.create_publisher(topics.JOINTS.type, topics.JOINTS.name, 10)
    started = time.monotonic()
    for count in range(10**9):
        time.sleep(max(started + count / RATE - time.monotonic(), 0))
        joints.publish(messages.joint_state(time.time_ns(), rig.chain.names, [0, 0], [0, 0]))


def answer_times(node: Node, service: str) -> np.ndarray:
    """In milliseconds: the median, p99 and the worst. It gives up after five calls unanswered."""
    client, rng, delays = node.create_client(Trigger, service), np.random.default_rng(0), []
    client.wait_for_service(60)
    time.sleep(5)
    while len(delays) < CALLS and sum(delay >= GIVE_UP for delay in delays) < 5:
        time.sleep(rng.uniform(0.01, 0.03))
        sent = time.perf_counter()
        call = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, call, timeout_sec=GIVE_UP)
        delays.append(time.perf_counter() - sent)
    return 1e3 * np.percentile(delays, [50, 99, 100])


def main() -> None:
    shared, *others = sorted(os.sched_getaffinity(0))
    driver = ["-m", "simreal_ros.ros.nodes", "driver", "--ros-args", "-p", "ros2_control:=true"]
    driver += ["-p", "set:=[hardware.aligned_on=pose]"]
    on_shared_core = [driver, [__file__, "bare_service"], *[["-c", "while True: 0"]] * BUSY_LOOPS]
    with isolation.private_network() as environment:
        os.environ.clear()
        os.environ.update(environment, OMP_NUM_THREADS="1")
        process.skip_type_lookup()
        os.sched_setaffinity(0, {shared})
        children = [subprocess.Popen([sys.executable, *line]) for line in on_shared_core]
        os.sched_setaffinity(0, others)
        children.append(subprocess.Popen([sys.executable, __file__, "controller"]))
        try:
            rclpy.init()
            node = Node("benchmark")
            ours, bare = (answer_times(node, service) for service in ("arm/stop", "bare"))
        finally:
            for child in children:
                child.kill()
                child.wait()
    rows = {"`arm/stop`": ours, "a bare rclpy service": bare, "ratio": ours / bare}
    table(
        ["answer from", "median (ms)", "p99 (ms)", "worst (ms)"],
        ([name, *np.round(row, 1)] for name, row in rows.items()),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        rclpy.init()
        {"bare_service": bare_service, "controller": controller}[sys.argv[1]]()
    else:
        main()
