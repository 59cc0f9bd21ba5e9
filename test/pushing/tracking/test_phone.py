"""What phones, editors and printers do to a video. Each in phone/ has three slides at 0.30."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process

from simreal_ros import Estimate, InputError, Rig
from simreal_ros.camera import frames
from simreal_ros.camera.aruco import Detector
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.pushing import slide
from simreal_ros.pushing.tracking import cadence, extrinsics
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

PHONE = Path(__file__).with_name("phone")
RIG = Rig.load("so101")
MATRIX = [520, 0, 335, 0, 510, 228, 0, 0, 1]


@pytest.fixture
def track(tmp_path, capsys):
    def run(video, *options):
        out = tmp_path / "slides.csv"
        found = in_process(capsys, "track", PHONE / video, "--rig", "so101", "--out", out, *options)
        friction = in_process(capsys, "calibrate", out)["friction"]["mean"]
        return len(found["slides"]), friction, found["notes"]

    return run


def rewritten(path, source, picks, change=lambda image: image):
    """A video at 30 frames a second, of those of another."""
    images = [image for _, image in frames.read_video(PHONE / source)]
    images = [np.ascontiguousarray(change(images[pick])) for pick in picks]
    size = images[0].shape[::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 30, size)
    for image in images:
        writer.write(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


@pytest.mark.parametrize(
    ("arguments", "notes"),
    [
        (["repeated.mp4"], ["left out 5 frames that repeat the one before as the box moves"]),
        (["rolling.mp4", "--readout", 0.03], []),
        (["small-sheet.mp4", "--sheet-scale", 0.94], []),
        (["portrait.mp4", "--camera-info", PHONE / "lens-plain.yaml"], []),
        (["good.mp4", "--camera-info", PHONE / "lens-eight-terms.yaml"], []),
    ],
    ids=["repeated", "rolling", "small-sheet", "portrait", "eight-terms"],
)
def test_each_gives_the_true_friction(track, arguments, notes):
    assert track(*arguments) == (3, pytest.approx(0.3, rel=0.01), notes)


def test_an_unstated_rolling_shutter_is_noted_with_its_size(track, tmp_path):
    _, friction, (note,) = track(rewritten(tmp_path / "v.avi", "rolling.mp4", range(45)))
    assert "give --readout" in note
    assert f"the friction {friction / 0.3 - 1:+.0%} off" in note


def test_an_unstated_small_sheet_is_noted_with_its_scale(track, tmp_path):
    (note,) = track(rewritten(tmp_path / "v.avi", "small-sheet.mp4", range(45)))[2]
    assert "give --sheet-scale 0.94" in note


@pytest.mark.parametrize(
    ("video", "change"),
    [
        ("rolling.mp4", lambda image: image),
        ("rolling.mp4", np.rot90),
        ("small-sheet.mp4", lambda image: image),
    ],
    ids=["rolling", "rolling, and turned by an app", "small sheet"],
)
def test_an_unstated_fault_widens_the_interval_however_many_slides_agree(
    video, change, tmp_path, capsys
):
    once, often, again = (tmp_path / f"{name}.csv" for name in ("once", "often", "again"))
    video = rewritten(tmp_path / "v.avi", video, range(45), change)
    in_process(capsys, "track", video, "--rig", "so101", "--out", once)
    header, *rows = once.read_text().splitlines()
    often.write_text("\n".join([header, *(f"{n}{row}" for n in range(1, 20) for row in rows)]))
    in_process(capsys, "table", often, "--frames", "--out", again)
    found = in_process(capsys, "calibrate", again, "--out", tmp_path / "c.yaml")
    friction = Estimate.load(tmp_path / "c.yaml").friction
    assert (found["pushes"], found["notes"]) == (19, [])
    assert 0.29 < friction.low == found["friction"]["low"] < 0.3015 < 0.315 < friction.mean


def test_a_sound_video_keeps_its_narrow_interval(tmp_path, capsys):
    table = tmp_path / "slides.csv"
    in_process(capsys, "track", PHONE / "good.mp4", "--rig", "so101", "--out", table)
    friction = in_process(capsys, "calibrate", table)["friction"]
    assert 0.298 < friction["low"] < 0.3 < friction["high"] < 0.302


def test_a_systematic_error_in_percent_is_refused(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("t,x,y,systematic_error\n0,0,0,6.7\n")
    error = in_process(capsys, "calibrate", tmp_path / "t.csv", status=2)["error"]
    assert "'systematic_error' is 6.7, and must be a fraction from 0 to 1" in error


def test_frames_that_an_app_has_turned_take_the_calibration(track, tmp_path):
    video = rewritten(tmp_path / "v.avi", "good.mp4", range(45), np.rot90)
    _, friction, (note,) = track(video, "--camera-info", PHONE / "lens-plain.yaml")
    assert friction == pytest.approx(0.3, rel=0.01)
    assert "stored upright" in note


def test_a_converted_video_is_timed_at_its_first_rate(track, tmp_path):
    """Taken to be filmed at 24 frames a second, the slide has 0.8² of its friction."""
    video = rewritten(tmp_path / "v.avi", "good.mp4", np.arange(118, 165) * 4 // 5)
    _, friction, notes = track(video)
    assert friction == pytest.approx(0.3 * 0.8**2, rel=0.01)
    assert "converted from 24 to 30" in notes[1]


def test_repeats_that_no_usual_rate_explains_are_refused(tmp_path, capsys):
    video = rewritten(tmp_path / "v.avi", "good.mp4", np.arange(157) * 6 // 7)
    options = ("--rig", "so101", "--out", tmp_path / "t.csv")
    error = in_process(capsys, "track", video, *options, status=2)["error"]
    assert "in no usual pattern: slide 1 jerks" in error


def test_a_slide_that_the_video_cuts_short_is_named(track, tmp_path):
    video = rewritten(tmp_path / "v.avi", "good.mp4", [*range(45), *range(21)])
    count, _, (note,) = track(video)
    assert (count, note[:43]) == (1, "left out the motion down the lane at 2.0 s:")


@pytest.mark.parametrize("option", ["--readout=30", "--sheet-scale=94", "--slow-motion=nan"])
def test_an_option_in_other_units_is_refused(capsys, option):
    error = in_process(capsys, "track", PHONE / "good.mp4", option, status=2)["error"]
    assert error.startswith(option.replace("=", " is "))


def three_slides(times, seed):
    rng = np.random.default_rng(seed)
    starts, speeds = rng.uniform([0.3, 1.15, 2.2], [0.4, 1.25, 2.3]), rng.uniform(1.2, 1.6, 3)
    x = sum(slide.travelled(times - t, v, 0.3) for t, v in zip(starts, speeds, strict=True))
    return np.c_[x, 0 * x] + rng.normal(0, 1e-4, (len(x), 2))


@given(
    st.sampled_from([(24, 30), (25, 30), (50, 60), (30, 25), (30, 24), (60, 50), (60, 25)]),
    st.floats(0.01, 0.99),
    st.integers(0, 99),
)
def test_the_rate_before_a_conversion_is_found(rates, phase, seed):
    (filmed, stored), tracking = rates, RIG.tracking
    times = np.arange(3 * stored) / stored
    places = three_slides(np.floor(times * filmed + phase) / filmed, seed)
    repeated = cadence.repeats(times, places, tracking)
    _, rate = cadence.retime(times, places, repeated, tracking, stored)
    assert rate == pytest.approx(filmed, rel=0.002)


@given(st.sampled_from([24, 30, 60, 120]), st.integers(0, 99))
def test_true_times_are_left_alone_however_uneven(rate, seed):
    times = np.cumsum(np.random.default_rng(seed).uniform(0.8, 1.2, 3 * rate)) / rate
    places = three_slides(times, seed)
    repeated = cadence.repeats(times, places, RIG.tracking)
    assert not repeated.any()
    assert cadence.retime(times, places, repeated, RIG.tracking, rate) is None


@given(st.lists(st.floats(-0.02, 0.02), max_size=12), st.sampled_from(["plumb_bob", "equidistant"]))
def test_a_turned_lens_gives_the_turned_pixels(terms, model):
    lens = Intrinsics.build(
        MATRIX, terms[:4] if model == "equidistant" else terms, model, (640, 480)
    )
    rays = np.random.default_rng(0).uniform(-0.5, 0.5, (9, 2))
    u, v = lens.pixels(rays).T
    assert lens.turned().pixels(rays[:, ::-1] * [1, -1]) == pytest.approx(np.c_[v, 639 - u])


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("turns", range(4))
def test_the_markers_tell_which_way_up_the_calibration_was(turns, stated):
    camera = RenderedCamera(RIG, World.load("so101"), 0, 0.4, -0.25)
    image = np.ascontiguousarray(np.rot90(camera.render([]), turns))
    seen = dict(Detector(RIG.markers.dictionary).detect(image))
    lens = camera.intrinsics if stated else replace(camera.intrinsics, size=None)
    found = extrinsics.solve_any_way_up(RIG, lens, image, seen).intrinsics
    for _ in range(-turns % 4):
        found = found.turned()
    assert found.matrix == pytest.approx(camera.intrinsics.matrix)


@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial"])
@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_a_pinhole_has_opencvs_terms_under_either_name(model, count):
    terms, rays, still = np.linspace(0.03, 0.01, count), np.array([[0.4, -0.3]]), np.zeros(3)
    matrix = np.reshape(MATRIX, (3, 3)).astype(float)
    pixels = cv2.projectPoints(np.c_[rays, 1], still, still, matrix, terms)[0]
    assert Intrinsics.build(MATRIX, terms, model, None).rays(pixels) == pytest.approx(
        rays, abs=1e-5
    )


@pytest.mark.parametrize("k1", [0, 0.04])
def test_a_fisheye_may_be_padded_to_five_terms(k1):
    lens = Intrinsics.build(MATRIX, [k1, 0, 0, 0, 0], "equidistant", None)
    pixel = np.array([[335 + 520 * (0.5 + k1 * 0.5**3), 228]])
    assert lens.rays(pixel)[0] == pytest.approx([np.tan(0.5), 0])


@pytest.mark.parametrize(
    ("model", "message"), [("equidistant", "at most 4 terms"), ("omni", "'omni' is not one of")]
)
def test_terms_that_cannot_be_placed_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        Intrinsics.build(MATRIX, [0.1] * 5, model, None)
