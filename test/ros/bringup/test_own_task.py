"""`simreal trials` on real nodes: with the example, and with the probe as the user's node."""

import json
import os
import re
import shutil
import signal
import time
from contextlib import closing
from subprocess import PIPE, STDOUT

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, MagneticField
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support import ROOT
from support.browser import DESKTOP, PHONE, chromium_or_skip, expect, read_link
from support.commands import SIMREAL, all_end, in_process, nodes_of, simreal
from support.task_runs import grasp, trial_lines

from simreal_ros.data.bag.reader import BagReader
from simreal_ros.evaluation import task_run
from simreal_ros.ros.support import topics


@pytest.fixture
def trials(network, spawn, tmp_path):
    def start(*options, **how):
        out = [] if "--resume" in options else ["--out", tmp_path / "run"]
        return spawn([*SIMREAL, "trials", *out, *options], stdout=PIPE, **how)

    return start


@pytest.fixture
def judge(probe):
    return Judge(probe)


class Judge:
    """The user's node, played by the test."""

    def __init__(self, probe):
        self.probe, self.tickets, self._taken = probe, [], 0
        self._result = probe.node.create_publisher(String, "trial/result", 10)
        self.subscribe()

    def subscribe(self):
        hear = lambda message: self.tickets.append(message.data)  # noqa: E731
        self.subscription = self.probe.node.create_subscription(String, "trial/reset", hear, 10)

    def next(self):
        self._taken += 1
        self.probe.wait(lambda: len(self.tickets) >= self._taken)
        return self.tickets[self._taken - 1]

    def say(self, *texts):
        for text in texts:
            self._result.publish(String(data=text))

    def hears_no_more(self):
        until = time.monotonic() + 1.5
        self.probe.wait(lambda: time.monotonic() > until)
        return len(self.tickets) == self._taken


def results(process):
    return [one["result"] for one in json.loads(process.communicate(timeout=60)[0])["results"]]


def test_the_example_passes_a_gate_after_it_and_the_run_were_killed(
    trials, spawn, tmp_path, capsys
):
    assert sum(len(one.read_text().splitlines()) for one in ROOT.glob("examples/grasp.*")) < 80
    run, robot = tmp_path / "run", spawn(grasp())
    first = trials("--gate", 0.7, "--topic", "joint_states")
    printed = trial_lines(first, 3)
    robot.send_signal(signal.SIGSTOP)
    while task_run.read_if_own(run).trials[-1].measured:  # until the next one is under way
        time.sleep(0.1)
    time.sleep(0.5)
    nodes = list(nodes_of(first).values())
    for process in (first, *nodes, robot):
        process.kill()
    printed += first.stdout.readlines()
    assert all_end(nodes)

    spawn(grasp())
    found = simreal("trials", "--resume", run)
    assert (found["gate"]["verdict"], found["unmeasured"]) == ("pass", 1)
    assert [one["result"] for one in found["results"]].index("unmeasured") == len(printed)
    assert found["messages"]["/joint_states"] >= 125 * (found["trials"] - 2)
    again = in_process(capsys, "gate", run, "--require", 0.7)
    assert found["gate"].items() <= again.items()
    assert "Pass: above 70%" in (run / "report.html").read_text()


def test_a_worse_camera_fails_the_gate_and_nothing_of_the_box_task_is_loaded(trials, spawn):
    spawn(grasp(noise=0.05))
    logged = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}  # which the nodes inherit
    process = trials("--gate", 0.9, "--dashboard", stderr=STDOUT, env=logged)
    text = process.communicate(timeout=120)[0]
    assert (process.returncode, "\nFAIL " in text) == (1, True)
    loaded = set(re.findall(r"\| +simreal_ros\.([\w.]+)", text))
    assert {f"ros.support.{one}" for one in ("orchestrator", "recording", "page_node")} <= loaded
    assert [name for name in loaded if re.match(r"pushing|task\b|.*box", name)] == []


def test_only_the_first_timely_result_with_a_trials_ticket_counts(judge, trials):
    process = trials("--trials", 4, "--timeout", 4, "--json")
    first = judge.next()
    judge.say("success", "1 success", "2 success", f"{first}0 success", f"{first} success: false")
    judge.say(f"{first} failure", f"{first} failure", f"{first} success")
    second = judge.next()
    judge.say(f"{first} success")
    judge.probe.wait(lambda: any(one.key == "held" for one in judge.probe.statuses[-1].values))
    assert judge.hears_no_more()
    judge.say(f"{second} success")  # too late to count, but it shows that the robot is free
    judge.say(f"{judge.next()} unmeasured the camera was dark", f"{second} success")
    judge.say(f"{judge.next()} True")
    assert results(process) == ["failure", "unmeasured", "unmeasured", "success"]
    assert [ticket.split("-")[0] for ticket in judge.tickets] == ["1", "2", "3", "4"]


def test_a_pause_a_restarted_node_and_a_ctrl_c_lose_no_trial(judge, trials):
    process, probe = trials("--json"), judge.probe
    first = judge.next()
    assert probe.call(Trigger, "run/pause").message == "pausing once trial 1 is over"
    judge.say(f"{first} success")
    probe.wait_for_status("trials", "paused")
    assert judge.hears_no_more()
    probe.call(Trigger, "run/resume")
    judge.next()
    probe.node.destroy_subscription(judge.subscription)
    judge.subscribe()
    assert judge.next().startswith("3-")  # the second is not tried again
    process.send_signal(signal.SIGINT)
    assert results(process) == ["success", "unmeasured", "unmeasured"]
    assert process.returncode == 130


def test_topics_of_any_type_are_recorded_as_they_are_offered(judge, trials, tmp_path):
    node = judge.probe.node
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_publisher(String, "description", latched).publish(String(data="a robot"))
    named = ("description", "/imu", "field", "typo")
    process = trials("--trials", 1, "--json", *(f"--topic={name}" for name in named))
    ticket, quick = judge.next(), QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
    late = {node.create_publisher(Imu, "imu", quick): Imu()}
    late[node.create_publisher(MagneticField, "field", 10)] = MagneticField()
    judge.probe.wait(lambda: all(one.get_subscription_count() for one in late))
    judge.hears_no_more()
    for publisher, message in [*late.items()] * 5:
        publisher.publish(message)
    judge.say(f"{ticket} success")
    found = json.loads(process.communicate(timeout=60)[0])
    assert found["messages"] == {"/description": 1, "/imu": 5, "/field": 5, "/typo": 0}
    assert found["notes"] == ["nothing was recorded on /typo: check its name"]
    bag = BagReader(tmp_path / "run")
    decoded = {message.topic: value for message, value in bag.decoded(list(bag.channels()))}
    assert (decoded["/description"].data, decoded["/imu"].orientation.w) == ("a robot", 1)


def test_a_node_that_would_hear_no_request_is_told_why(probe, trials):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    probe.node.create_subscription(topics.TASK_RESET.type, "trial/reset", print, latched)
    process = trials("--json")
    probe.wait_for_status("trials", "/probe is transient local, and must be volatile")
    process.terminate()
    assert results(process) == []


@pytest.mark.slow
def test_the_page_shows_the_trials_pauses_them_and_speaks_of_no_box(judge, trials):
    process = trials("--gate", 0.5, "--policy", "<b>v1", "--dashboard", stderr=STDOUT)
    link = read_link(process.stdout)
    with chromium_or_skip() as browser, closing(browser.new_page(**PHONE)) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        ticket = judge.next()
        expect(page.locator("#panels")).to_contain_text(ticket)
        expect(page.locator("#stop")).to_be_hidden()  # it could not stop the user's robot
        page.tap("#pause")
        expect(page.locator("#headline")).to_have_text("Pausing")
        judge.say(f"{ticket} failure <i>" + "long" * 40)
        expect(page.locator("#headline")).to_have_text("Paused")
        expect(page.locator("#panels")).to_contain_text("<i>long")
        for size in (DESKTOP["viewport"], PHONE["viewport"]):
            page.set_viewport_size(size)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        page.tap("#pause")
        for _ in range(6):
            judge.say(f"{judge.next()} failure")
        expect(page.locator("#headline")).to_have_text("The gate is failed")
        expect(page.locator("#hits")).to_have_text("0 of 7")
        assert not re.search(r"box|strike|push|lane|\bhit|\barm", page.inner_text("body"), re.I)
        assert errors == []


@pytest.mark.ros2
@pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed")
def test_ros2_launch_passes_a_gate_after_a_kill(network, spawn, tmp_path, capsys):
    def launch(*arguments):
        command = ["ros2", "launch", "simreal_ros", "trials.launch.py", *arguments]
        options = {"env": os.environ | {"PYTHONUNBUFFERED": "1"}, "start_new_session": True}
        return spawn(command, stdout=PIPE, stderr=STDOUT, cwd=tmp_path, **options)

    spawn([*grasp(), "-r", "__ns:=/left"])
    first = launch("gate:=0.7", "namespace:=left", "topics:=joint_states", "policy:=1")
    trial_lines(first, 3)
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    (run,) = tmp_path.glob("runs/trials_*_left")
    second = launch(f"resume:={run}")
    text = second.communicate(timeout=120)[0]
    assert (second.returncode, "PASS: " in text) == (0, True), text
    assert in_process(capsys, "gate", run, "--require", 0.7)["unmeasured"] <= 1
    assert task_run.read_if_own(run).messages["/left/joint_states"] > 1000
