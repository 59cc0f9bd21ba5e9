"""What the live page costs, with Chromium on it: `python benchmarks/dashboard.py [PART [COUNT]]`.

stop     From the press on Stop until the driver's answer is back in the browser, in a run on the
         emulator. The driver has the stop sooner. The peer is a direct call of the same service.
latency  As `latency.py`, with the page open and drawing an arm that never rests.
memory   The real node and the page, fed each trial's messages as fast as the node takes them.
run      The same memory over a whole `simreal run`. It takes long, so it is not run unless named.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import latency
import numpy as np
import psutil
import rclpy
from common import SIMREAL, table
from rcl_interfaces.srv import GetParameterTypes
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support.browser import DESKTOP, chromium, expect, read_link
from support.commands import node_command, nodes_of

from simreal_ros import Calibrator, Rig
from simreal_ros.pushing.estimation import experiment_design
from simreal_ros.pushing.records.push import Push, Strike, TrialRequest
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import box_messages, messages, topics
from simreal_ros.ros.support.process import skip_type_lookup

PIPED = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
TIME_STOPS = """() => {
    window.delays = [];
    addEventListener("pointerdown", (event) => (window.pressed = event.timeStamp), true);
    new PerformanceObserver((list) => list.getEntries().forEach((entry) => {
        if (entry.name.includes("command/stop")) delays.push(entry.responseEnd - pressed);
    })).observe({ type: "resource" });
}"""


@contextmanager
def started(command: list[Any]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), text=True, **PIPED) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def watched(command: list[Any]) -> Iterator[tuple[subprocess.Popen[str], Any]]:
    """A process that serves the page, and the page."""
    with started(command) as process, chromium() as browser:
        page = browser.new_page(**DESKTOP)
        page.goto(read_link(process.stdout))
        expect(page.locator("#link")).to_have_text("live")
        yield process, page


def whole_run(out: str, *options: object) -> list[Any]:
    shared = ["--seed", 1, "--out", out, "--domain", os.environ["ROS_DOMAIN_ID"]]
    return [*SIMREAL, "run", "--dashboard", "--peer-timeout", 120, *shared, *options]


def call(node: Node, client: Any) -> float:
    """The seconds that the answer took."""
    sent, answer = time.perf_counter(), client.call_async(client.srv_type.Request())
    latency.wait(node, answer.done)
    return time.perf_counter() - sent


def compare(paths: dict[str, Any]) -> None:
    """Two paths' times in seconds, and their ratio."""
    rows = {name: 1e3 * np.percentile(times, [50, 99, 100]) for name, times in paths.items()}
    rows["ratio"] = np.divide(*rows.values())
    header = ["path", "median (ms)", "p99 (ms)", "worst (ms)"]
    table(header, ([name, *np.round(row, 1)] for name, row in rows.items()))


def stop(node: Node, count: int = 150) -> None:
    client, direct = node.create_client(Trigger, "arm/stop"), []
    with (
        tempfile.TemporaryDirectory() as out,
        watched(whole_run(out, "--backend", "emulator", "--rig", "so101")) as (_, page),
    ):
        expect(page.locator("#no-image")).to_be_hidden()
        latency.wait(node, client.service_is_ready)
        page.evaluate(TIME_STOPS)
        page.hover("#stop")
        for _ in range(count):
            with page.expect_response("**/command/stop*") as answered:
                page.mouse.down()
            assert answered.value.json() == {"message": "stopped"}
            page.mouse.up()
            direct.append(call(node, client))
        pressed = np.divide(page.evaluate("delays"), 1e3)
    compare({"Stop on the page, and back": pressed, "`arm/stop` from rclpy, and back": direct})


def wave(node: Node) -> None:
    names = Rig.load("gym").chain.names
    joints = node.create_publisher(topics.JOINTS.type, topics.JOINTS.name, 10)
    while True:
        angles = [math.sin(time.monotonic())] * len(names)
        joints.publish(messages.joint_state(time.time_ns(), names, angles, angles))
        time.sleep(0.02)


def box_to_policy(node: Node, count: int = 300) -> None:
    latency.SAMPLES = count
    others = [
        node_command("meter", "-r", "joint_states:=unheard", unannounced="false"),
        node_command("calibrator"),
        [sys.executable, latency.__file__, "echo"],
        [sys.executable, __file__, "wave"],
    ]
    with ExitStack() as stack:
        for command in others:
            stack.enter_context(started(command))
        _, page = stack.enter_context(watched(node_command("dashboard")))
        bare, ours = latency.round_trips(node), latency.updates(node)
        expect(page.locator("#last")).to_contain_text("cm")
    compare({"box at rest to calibration, page open": ours, "bare rclpy round trip": bare})


def sizes(process: psutil.Process, page: Any) -> list[float]:
    """The node's own memory, and the page's after a garbage collection."""
    expect(page.locator("#link")).to_have_text("live")
    tools, memory = page.context.new_cdp_session(page), process.memory_info()
    tools.send("HeapProfiler.collectGarbage")
    heap, elements = tools.send("Runtime.getHeapUsage"), tools.send("Memory.getDOMCounters")
    return [(memory.rss - memory.shared) / 1e6, heap["usedSize"] / 1e6, elements["nodes"]]


def marks(count: int) -> list[int]:
    return [count // 10, count // 2, count]


def growth(count: int, found: list[list[float]]) -> None:
    names = ["dashboard node (MB)", "page's heap (MB)", "page's DOM nodes"]
    table(
        ["memory of", *(f"at trial {mark}" for mark in marks(count)), "last / first"],
        (
            [name, *np.round(row, 2), f"{row[-1] / row[0]:.3f}"]
            for name, row in zip(names, np.transpose(found), strict=True)
        ),
    )


def trials(rig: Rig, count: int) -> Iterator[dict[topics.Topic, Any]]:
    """What the page's node hears of each."""
    estimate, names = Calibrator(rig).estimate(), rig.chain.names
    calibration = box_messages.from_estimate(
        estimate, 0, experiment_design.advise(estimate, rig), 0
    )
    pushes = [item for item in calibration.status[0].values if item.key.endswith("pushes")]
    for trial, x in enumerate(np.random.default_rng(0).uniform(0.6, 1.9, count).tolist(), 1):
        for item in pushes:
            item.value = str(trial)
        report = [("run", "1"), ("trials", str(trial)), ("successes", str(trial))]
        yield {
            topics.RESET: messages.from_record(TrialRequest(trial), 0),
            topics.PROMPT: String(data=f"Trial {trial}"),
            topics.STRIKE: messages.from_record(Strike(trial, x, 1 + x), 0),
            topics.JOINTS: messages.joint_state(0, names, [x] * len(names), []),
            topics.POSE: box_messages.box_pose(0, x, 0, 0),
            topics.PUSH: messages.from_record(Push(trial, target=x, distance=x, success=True), 0),
            topics.CALIBRATION: calibration,
            topics.DIAGNOSTICS: messages.status(0, "/trials", report, message=f"at trial {trial}"),
        }


def memory(node: Node, count: int = 10_000) -> None:
    rig, found = Rig.load("gym"), []
    publishers = {t: node.create_publisher(t.type, t.name, t.qos()) for t in next(trials(rig, 1))}
    # The node serves all that is waiting before it answers twice.
    barrier = node.create_client(GetParameterTypes, "dashboard/get_parameter_types")
    with watched(node_command("dashboard")) as (process, page):
        latency.wait(node, lambda: all(one.get_subscription_count() for one in publishers.values()))
        latency.wait(node, barrier.service_is_ready)
        for trial, heard in enumerate(trials(rig, count), 1):
            for topic, message in heard.items():
                publishers[topic].publish(message)
            call(node, barrier)
            if trial in marks(count):
                expect(page.locator("#hits")).to_have_text(f"{trial} of {trial}")
                found.append(sizes(psutil.Process(process.pid), page))
    growth(count, found)


def memory_of_a_run(_: Node, count: int = 10_000) -> None:
    found = []
    with (
        tempfile.TemporaryDirectory() as out,
        watched(whole_run(out, "--trials", 10 * count, "--rate", 0)) as (run, page),
    ):
        lines = (line for line in run.stdout if line.startswith("trial"))
        for trial, _ in zip(range(1, count + 1), lines, strict=False):
            if trial in marks(count):
                found.append(sizes(nodes_of(run)["dashboard"], page))
    growth(count, found)


PARTS = {"stop": stop, "latency": box_to_policy, "memory": memory, "run": memory_of_a_run}


def main(part: str = "", *count: str) -> None:
    if part == "wave":
        rclpy.init()
        wave(Node("wave"))
    if not part:  # each in a process and a ROS domain of its own
        for name in ("stop", "latency", "memory"):
            subprocess.run([sys.executable, __file__, name], check=True)
        return
    with isolation.private_network() as environment:
        os.environ.clear()
        os.environ.update(environment, OMP_NUM_THREADS="1")
        skip_type_lookup()
        rclpy.init()
        PARTS[part](Node("benchmark"), *map(int, count))


if __name__ == "__main__":
    main(*sys.argv[1:])
