"""The tracker and the doctor, as processes, behind a camera driver whose stamps are wrong."""

import json
import time
from dataclasses import replace
from subprocess import PIPE

import numpy as np
import pytest
from support.commands import SIMREAL, node_command, run_trials
from support.tracks import detections

from simreal_ros import Rig
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.support import box_messages, messages, topics
from simreal_ros.ros.support.images import CameraPublisher


class Driver:
    """Publishes 25 images a second whenever the probe waits, stamped ``error`` seconds off."""

    def __init__(self, probe, error, intrinsics=None, turns=0):
        self._turns = turns
        self.error, self.stamps, self._node, self._publishers = error, set(), probe.node, []
        self._camera = RenderedCamera(Rig.load("paddle"), World.load("paddle"))
        self._images = CameraPublisher(self, intrinsics or self._camera.intrinsics)
        self._timer = self._node.create_timer(0.04, self._publish)

    def advertise(self, topic):
        self._publishers.append(self._node.create_publisher(topic.type, topic.name, topic.qos()))
        return self._publishers[-1]

    def stop(self):
        self._node.destroy_timer(self._timer)
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def _publish(self):
        image = np.ascontiguousarray(np.rot90(self._camera.render([(0, 0, 0, 0)]), self._turns))
        self.stamps.add(stamp := time.time_ns() + round(self.error * 1e9))
        self._images.publish(stamp, image)


def figure(probe, name):
    reports = [status for status in probe.statuses if status.name == "/tracker"]
    values = {item.key: item.value for item in reports[-1].values} if reports else {}
    return json.loads(values.get(name) or "null")


@pytest.mark.slow
def test_a_restarted_driver_is_measured_anew_but_a_stalled_one_is_not(probe, spawn):
    tracker = spawn(node_command("tracker", rig="paddle"), stderr=PIPE)
    poses, driver = probe.collect(topics.POSE), Driver(probe, -0.3)
    first = probe.wait(lambda: figure(probe, "stamp_offset"))
    probe.wait(lambda: len(poses) > 20)
    stamps = [messages.nanoseconds(pose.header.stamp) for pose in poses]
    shifts = {stamps[0] - sent for sent in driver.stamps}
    [shift] = [s for s in shifts if {stamp - s for stamp in stamps} <= driver.stamps]
    assert shift * 1e-9 == pytest.approx(first, abs=1e-4)
    assert first >= 0.3

    time.sleep(0.6)  # the stall, after which every image is that much older
    driver.error = -0.9
    probe.wait_for_status("/tracker", "have fallen over 0.4 s behind", alarmed=True)
    assert figure(probe, "stamp_offset") == first

    driver.stop()
    probe.statuses.clear()
    probe.wait_for_status("/tracker", "no image comes")
    Driver(probe, -0.9)
    probe.wait(lambda: (figure(probe, "stamp_offset") or 0) >= 0.9)
    tracker.terminate()
    assert tracker.stderr.read().count("taken out as an offset") == 2


@pytest.mark.slow
@pytest.mark.parametrize(("error", "simulated"), [(-86_400, False), (-0.7, True)])
def test_a_bag_and_simulated_time_keep_their_stamps(probe, spawn, error, simulated):
    spawn(node_command("tracker", rig="paddle", use_sim_time=simulated))
    poses, driver = probe.collect(topics.POSE), Driver(probe, error)
    probe.wait(lambda: len(poses) > 40)
    assert {messages.nanoseconds(pose.header.stamp) for pose in poses} <= driver.stamps


@pytest.mark.slow
def test_stamps_that_are_left_wrong_are_explained_where_there_is_an_arm(probe, spawn):
    spawn(node_command("tracker", rig="paddle", peers="[driver]"))
    Driver(probe, -3)
    assert "synchronise" in probe.wait_for_status("/tracker", "from this clock", True).message


@pytest.mark.slow
def test_the_doctor_sees_through_usb_cams_stock_launch(probe, spawn, data):
    Driver(probe, -0.7, Intrinsics.load(data / "camera_info/usb_cam.yaml"))
    doctor = spawn([*SIMREAL, "doctor", "--rig", "paddle", "--json"], stdout=PIPE)
    probe.wait(lambda: doctor.poll() is not None)
    checks = {check["check"]: check for check in json.load(doctor.stdout)["checks"]}
    statuses = [checks[name]["status"] for name in ("stamp age", "blur", "lens", "markers")]
    assert statuses == ["note", "note", "fail", "ok"]
    assert "camera_info_url" in checks["lens"]["fix"]


@pytest.mark.realtime
@pytest.mark.parametrize("offset", [-0.9, 2.0])
def test_the_whole_chain_works_with_images_that_are_stamped_early_or_late(tmp_path, offset):
    options = ["--rig", "paddle", "--set", f"world.stamp_offset={offset}", "--trials", 4]
    result = run_trials("--backend", "emulator", *options, "--seed", 1, "--out", tmp_path)
    # On a busy machine a swing may falter, which the guard then voids.
    assert {push["outcome"] for push in result["pushes"]} - {"aborted"} == {"stopped"}
    assert result["friction"] == pytest.approx(0.35, rel=0.1)  # effective, so with the gain in it


def across_the_lane(probe):
    lens = RenderedCamera(Rig.load("paddle"), World.load("paddle")).intrinsics.turned()
    return Driver(probe, 0, lens, turns=1)


@pytest.mark.slow
def test_a_camera_whose_rows_cross_the_lane_marks_each_push_with_its_error(probe, spawn):
    tracker = spawn(node_command("tracker", rig="paddle"), stderr=PIPE)
    errors, driver = probe.collect(topics.SYSTEMATIC_ERROR), across_the_lane(probe)
    probe.wait(lambda: errors and errors[-1].data > 0.05)
    driver.stop()
    spawn(node_command("meter", "-r", "box/pose:=own", rig="paddle"))
    pushes, poses = probe.collect(topics.PUSH), probe.publisher(replace(topics.POSE, name="own"))
    probe.meet("/meter")
    # These poses are not the tracker's, so a slide may reach the meter before it has found that.
    for slide in range(40):
        for stamp, x, y in detections(1.5 - slide / 100, t0=100 + 10 * slide):
            poses.publish(box_messages.box_pose(stamp, x, y, 0.02))
        probe.wait(lambda before=slide: len(pushes) > before)
        if marked := messages.to_record(Push, pushes[-1]).systematic_error:
            break
        time.sleep(0.5)
    assert marked == errors[-1].data
    tracker.terminate()
    assert tracker.stderr.read().count("set 'camera.readout'") == 1


@pytest.mark.slow
def test_a_stated_readout_gives_each_pose_the_time_of_its_row(probe, spawn):
    spawn(node_command("tracker", rig="paddle", use_sim_time=True, set="[camera.readout=0.02]"))
    poses, driver = probe.collect(topics.POSE), across_the_lane(probe)
    probe.wait(lambda: len(poses) > 10 and figure(probe, "systematic_error") is not None)
    stamp = messages.nanoseconds(poses[-1].header.stamp)
    delay = min(stamp - sent for sent in driver.stamps if sent <= stamp)
    assert 0.85 * 0.02 < delay * 1e-9 < 0.95 * 0.02  # the mark is near the picture's bottom
    assert figure(probe, "systematic_error") < 0.01
