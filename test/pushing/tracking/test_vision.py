import dataclasses
import io
import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process

from simreal_ros import InputError, Rig
from simreal_ros.camera import frames
from simreal_ros.camera.aruco import Detector
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.tracking import layout, printing
from simreal_ros.pushing.tracking.tracker import Tracker
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

RIG, WORLD = Rig.load("paddle"), World.load("paddle")
ON_MARK = [(0, 0, 0, 0)]


@pytest.fixture(scope="module")
def camera():
    return RenderedCamera(RIG, WORLD)


def locked_on(camera, intrinsics=True):
    tracker = Tracker(RIG, camera.intrinsics if intrinsics else None)
    assert [tracker.track(camera.render(ON_MARK), n / 30) for n in range(9)][-1], tracker.problem
    return tracker


@pytest.mark.parametrize(
    ("photo", "dictionary", "ids"),
    [
        ("opencv/singlemarkersoriginal.jpg", "DICT_6X6_250", [23, 40, 62, 98, 124, 203]),
        ("opencv/choriginal.jpg", "DICT_6X6_250", list(range(17))),
        ("opencv/chocclusion_original.jpg", "dict_6x6_250", [*range(11), 12, 15]),
        ("opencv/gboriginal.png", "opencv/tutorial_dict.yml", list(range(35))),
        ("fiducials/tag_245-246_d7_14cm.png", "5X5_1000", [245, 246]),
    ],
)
def test_real_photos_give_their_markers(data, capsys, photo, dictionary, ids):
    folder = data / "markers"
    dictionary = folder / dictionary if dictionary.endswith(".yml") else dictionary
    markers = in_process(capsys, "track", folder / photo, "--dictionary", dictionary)["markers"]
    assert [marker["id"] for marker in markers] == ids
    if ids[0] == 245:  # the source's own test gives these
        found = [marker["corners"][0] for marker in markers]
        assert found == pytest.approx(np.array([[307.7, 157.4], [671.5, 173.5]]), abs=1.5)


@pytest.mark.parametrize("setting", ["hardware.supply=12", "hardware.supply=5", "targets.max=0.12"])
def test_the_emulated_camera_shows_the_markers_however_near_the_targets(setting):
    rig = Rig.load("so101", [setting])
    camera = RenderedCamera(rig, World.load("so101"))
    tracker = Tracker(rig, camera.intrinsics)
    assert [tracker.track(camera.render(ON_MARK), n / 30) for n in range(9)][-1], tracker.problem


def test_real_calibrations_load_and_undistort_exactly(data):
    assert Intrinsics.load(data / "camera_info/usb_cam.yaml").focal == pytest.approx(
        438.783, abs=1e-3
    )
    files = [data / "camera_info/usb_cam.yaml", *data.glob("markers/opencv/tutorial_camera_*.yml")]
    assert len(files) == 3
    for intrinsics in map(Intrinsics.load, files):
        rays = np.random.default_rng(0).uniform(-0.45, 0.45, (50, 2))
        points, zero = np.column_stack([rays, np.ones(50)]), np.zeros(3)
        pixels = cv2.projectPoints(points, zero, zero, intrinsics.matrix, intrinsics.distortion)[0]
        assert intrinsics.rays(pixels) == pytest.approx(rays, abs=1e-5)


def test_a_lens_follows_a_scaled_image_but_not_a_cropped_one(camera):
    half = camera.intrinsics.fitted_to(640, 200)
    assert half.rays(np.array([[99.75, 49.75]])) == pytest.approx(
        camera.intrinsics.rays(np.array([[200.0, 100]]))
    )
    with pytest.raises(InputError, match="calibrated at 1280x400"):
        camera.intrinsics.fitted_to(640, 480)


@pytest.mark.parametrize(("tilt", "barrel"), [(5, -0.25), (33, 0.04)])
def test_the_rest_position_is_right_to_two_millimetres(tilt, barrel):
    noisy = dataclasses.replace(WORLD, image_noise=5)
    camera = RenderedCamera(RIG, noisy, 3, math.radians(tilt), barrel)
    tracker = locked_on(camera)
    for x in np.linspace(0, 1.25, 9):
        pose = tracker.track(camera.render([(x, 0.01, 0.3, 0)]), 1 + x / 10)
        assert math.dist(pose[:2], (x, 0.01)) < 0.002
        assert pose.yaw == pytest.approx(0.3, abs=0.02)


def test_an_uncalibrated_camera_is_good_to_a_percent():
    camera = RenderedCamera(RIG, WORLD, tilt=math.radians(25), barrel=0)
    assert locked_on(camera, intrinsics=False).track(
        camera.render([(1, 0, 0, 0)]), 1
    ).x == pytest.approx(1, 0.01)


def test_frames_lost_to_blur_do_not_spoil_the_push(camera):
    """A fast marker dropped out in UbiquityRobotics/fiducials#145."""
    tracker, meter, pushes, lost = locked_on(camera), Meter(RIG, unannounced=True), [], 0
    for time in np.arange(0.5, 2.3, 1 / 60):
        exposed = slide.travelled(time - 1 + np.linspace(-0.006, 0.006, 13), 2.6, 0.35)
        if pose := tracker.track(camera.render([(x, 0, 0, 0) for x in exposed]), time):
            pushes += meter.see(round(time * 1e9), pose.x, pose.y)
        lost += pose is None
    assert lost > 10
    (push,) = pushes
    assert push.distance == pytest.approx(2.6**2 / (0.7 * 9.81), abs=0.002)
    assert push.launch_speed == pytest.approx(2.6, rel=0.02)


@pytest.mark.parametrize(
    ("places", "problem"), [([], "hidden, blurred or out of view"), ([(0.5, 0, 0, 0.1)], "lifted")]
)
def test_a_box_that_is_not_on_the_table_gives_no_pose(camera, places, problem):
    tracker = locked_on(camera)
    assert tracker.track(camera.render(places), 0.5) is None
    assert problem in tracker.problem


def test_a_frozen_camera_is_noticed(camera):
    tracker, image = Tracker(RIG), camera.render(ON_MARK)
    assert [tracker.is_repeat(i) for i in (camera.render(ON_MARK), image, image)] == [
        False,
        False,
        True,
    ]
    assert "frozen" in tracker.problem


def test_a_mirrored_image_and_a_hidden_sheet_are_named(camera):
    """Mirroring hid a clear marker in opencv/opencv_contrib#2669."""
    image, tracker = camera.render(ON_MARK), Tracker(RIG)
    assert tracker.track(image[:, ::-1].copy(), 0) is None
    assert "mirrored" in tracker.problem
    left, top = Detector("DICT_4X4_50").detect(image)[2].corners.min(axis=0).astype(int)
    image[top : top + 40, left : left + 40] = 200
    assert tracker.track(image, 0.1) is None
    assert "marker 2 of the printed sheet is not in view" in tracker.problem


def test_a_camera_that_is_bumped_is_found_again(camera):
    tracker, bumped = locked_on(camera), RenderedCamera(RIG, WORLD, tilt=math.radians(17))
    assert tracker.track(bumped.render([(0.8, 0, 0, 0)]), 5)[:2] == pytest.approx(
        (0.8, 0), abs=0.002
    )


@pytest.mark.parametrize("paper", printing.PAPERS)
def test_the_printed_markers_are_true_to_scale(paper):
    found = {}
    for page in printing.pages(RIG, paper):
        picture = io.BytesIO()
        page.savefig(picture, format="png", dpi=127)  # five pixels a millimetre
        gray = cv2.imdecode(np.frombuffer(picture.getvalue(), np.uint8), cv2.IMREAD_GRAYSCALE)
        found |= {m.id: m.corners * [1, -1] / 5000 for m in Detector("DICT_4X4_50").detect(gray)}
    assert sorted(found) == [0, 1, 2, 3, 4]
    for number, corners in found.items():
        size = 0.06 if number == layout.BOX_ID else 0.07
        assert corners - corners.mean(axis=0) == pytest.approx(
            layout.corners(0, 0, 0, size), abs=1e-4
        )
    assert found[2] - found[1] == pytest.approx(np.array([[0.16, 0]] * 4), abs=1e-4)


def test_the_markers_command_writes_a_pdf_once(tmp_path, capsys):
    command = ("markers", "--set", "name='$\\frac$'", "--out", tmp_path / "m.pdf")
    in_process(capsys, *command)
    assert b"/MediaBox [ 0 0 841.88" in (tmp_path / "m.pdf").read_bytes()
    assert "already exists" in in_process(capsys, *command, status=2)["error"]


@given(st.floats(-5, 5), st.floats(-5, 5), st.floats(-3, 3))
def test_a_markers_place_follows_from_its_corners(x, y, yaw):
    assert layout.marker_pose(layout.corners(x, y, yaw, 0.07)) == pytest.approx(
        (x, y, yaw), abs=1e-9
    )


@pytest.mark.parametrize(
    ("encoding", "pixel", "expected"),
    [
        ("mono8", [90], 90),
        ("rgb8", [255, 0, 0], 76),
        ("bgr8", [255, 0, 0], 29),
        ("bgra8", [0, 0, 255, 9], 76),
        ("mono16", [1, 90], 90),
        ("yuv422", [128, 90], 90),
        ("yuv422_yuy2", [90, 128], 90),
        ("bayer_rggb8", [90], 90),
    ],
)
def test_each_encoding_gives_grey_despite_padded_rows(encoding, pixel, expected):
    row = bytes(pixel * 40 + [7] * 8)
    assert frames.decode(row * 32, 40, 32, len(row), encoding) == pytest.approx(expected, abs=1)
    with pytest.raises(InputError, match="bytes are not a 40x33"):
        frames.decode(row * 32, 40, 33, len(row), encoding)
