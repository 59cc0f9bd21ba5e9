"""The learned tracker: its renderer, its training, its file, and its view of the lane."""

import io
from array import array

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import Image
from support.commands import in_process, node_command

from simreal_ros import InputError, Rig
from simreal_ros.camera import frames
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.learned import network
from simreal_ros.pushing.tracking.learned.network import Network
from simreal_ros.pushing.tracking.learned.renderer import Renderer
from simreal_ros.pushing.tracking.learned.tracker import LearnedTracker
from simreal_ros.pushing.tracking.overhead import Overhead
from simreal_ros.pushing.tracking.tracker import Tracker
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.support import topics

RIG = Rig.load("paddle")


@pytest.fixture(scope="module")
def trained():
    pytest.importorskip("torch")
    from simreal_ros.pushing.tracking.learned.training import Training

    training = Training(RIG, steps=100)
    before = training.scores()
    losses = list(training.run())
    return training, before, losses


def untrained():
    ins = [3, *(layer[0] for layer in network.LAYERS)]
    shapes = [(size, size, ins[n], out) for n, (out, size, _) in enumerate(network.LAYERS)]
    kernels = [np.zeros(shape, np.float32) for shape in shapes]
    return Network(kernels, [np.zeros(shape[-1], np.float32) for shape in shapes], RIG.box.size)


@pytest.mark.slow
def test_a_brief_training_lowers_the_error(trained):
    training, before, losses = trained
    assert np.mean(losses[-20:]) < 0.8 * np.mean(losses[:20])
    assert training.scores().error < 0.7 * before.error


@pytest.mark.slow
def test_the_saved_network_gives_pytorchs_outputs(trained, tmp_path):
    import torch

    (tmp_path / "l.npz").write_bytes(trained[0].network().to_bytes())
    image = np.random.default_rng(0).integers(0, 256, (37, 90, 3), np.uint8)
    inputs = torch.from_numpy(network.LEVELS[image]).permute(2, 0, 1)[None]
    expected = trained[0]._model.eval()(inputs)[0].permute(1, 2, 0).detach().numpy()
    assert Network.load(tmp_path / "l.npz").outputs(image) == pytest.approx(expected, abs=2e-3)


def test_the_renderers_label_is_where_it_draws_the_box():
    renderer, checked = Renderer(RIG, np.random.default_rng(0), randomised=False), 0
    for image, centre in (renderer.example() for _ in range(40)):
        top = np.argwhere((image[..., 0] > 200) & (image[..., 2] < 60))[:, ::-1]
        if np.isnan(centre).any():
            assert not len(top)
        elif (np.abs(centre - 32) < 22).all():
            assert top.mean(axis=0) == pytest.approx(centre, abs=0.6)
            checked += 1
    assert checked > 10


def test_the_overhead_view_puts_things_where_they_are_through_a_distorting_lens():
    camera = RenderedCamera(RIG, World.load("paddle"), tilt=0.5, barrel=-0.2)
    tracker = Tracker(RIG, camera.intrinsics, recheck=0)
    image = camera.render([(0.9, -0.03, 0.0, 0.0)])
    tracker.track(image, 0)
    overhead = Overhead(tracker.extrinsics, (0.83, 1.0, -0.09, 0.05), RIG.box.size[2], 0.001)
    ink = np.argwhere(overhead.view(image) < 90)[:, ::-1]
    middle = overhead.position_of((ink.min(axis=0) + ink.max(axis=0)) / 2)
    assert middle == pytest.approx([0.9, -0.03], abs=0.001)
    assert tracker.extrinsics.position == pytest.approx(
        workbench.camera_pose(RIG, 0.5)[:3, 3], abs=0.01
    )


@given(st.floats(-0.3, 0.1), st.sampled_from(["plumb_bob", "equidistant"]), st.integers(0, 99))
def test_a_lens_takes_its_rays_back_to_their_pixels(barrel, model, seed):
    intrinsics = Intrinsics.build(
        [900, 0, 640, 0, 900, 360, 0, 0, 1], [barrel / 2, 0, 0, 0], model, None
    )
    pixels = np.random.default_rng(seed).uniform([0, 0], [1280, 720], (5, 2))
    assert intrinsics.pixels(intrinsics.rays(pixels)) == pytest.approx(pixels, abs=0.01)


@pytest.mark.slow
def test_a_trained_localiser_finds_the_box_in_a_camera_image_and_on_the_topic(
    probe, spawn, tmp_path
):
    """It is trained on the one look that it is shown, which takes seconds."""
    pytest.importorskip("torch")
    from simreal_ros.pushing.tracking.learned.training import Training

    training = Training(RIG, steps=120, randomised=False)
    list(training.run())
    (tmp_path / "l.npz").write_bytes(training.network().to_bytes())
    camera = RenderedCamera(RIG, World.load("paddle"), barrel=0)
    locator = Tracker(RIG, camera.intrinsics, recheck=0)
    locator.track(camera.render([]), 0)
    top = locator.extrinsics.project(
        np.column_stack([layout.corners(0.5, 0.02, 0.3, 0.08), [0.04] * 4])
    )

    spawn(node_command("tracker", rig="paddle", localiser=tmp_path / "l.npz"))
    poses, confidences = probe.collect(topics.POSE), probe.collect(topics.CONFIDENCE)
    topic = probe.publisher(topics.IMAGE)
    for index in range(14):
        image = np.clip(camera.render([])[..., None] * [1.34, 1.31, 1.23], 0, 255).astype(np.uint8)
        if index < 12:
            cv2.fillConvexPoly(image, np.rint(top).astype(np.int32), (213, 119, 24))
        message = Image(height=400, width=1280, step=3840, encoding="rgb8")
        message.data = array("B", image.tobytes())
        topic.publish(message)
        probe.wait(lambda count=index: len(confidences) > count)
    assert len(poses) == 5  # the first seven images locate the table
    place = poses[-1].pose.position
    assert (place.x, place.y) == pytest.approx((0.5, 0.02), abs=0.01)
    assert confidences[11].data > network.SURE > 0.3 > confidences[13].data


def test_an_unsure_localiser_says_that_the_box_is_not_seen():
    camera = RenderedCamera(RIG, World.load("paddle"))
    tracker = LearnedTracker(RIG, untrained(), camera.intrinsics, recheck=0)
    assert tracker.track(np.dstack([camera.render([])] * 3), 0) is None
    assert (tracker.problem, tracker.confidence) == ("the box is not seen", 0.5)


@pytest.mark.parametrize(
    ("encoding", "pixels"),
    [
        ("rgb8", [200, 100, 50] * 2),
        ("bgr8", [50, 100, 200] * 2),
        ("bgra8", [50, 100, 200, 255] * 2),
        ("yuyv", [123, 91, 123, 175]),
        ("uyvy", [91, 123, 175, 123]),
    ],
)
def test_a_colour_image_comes_out_as_rgb(encoding, pixels):
    data = bytes(pixels) * 16 * 32
    image = frames.decode(data, 32, 32, len(data) // 32, encoding, colour=True)
    assert image[9, 9].tolist() == pytest.approx([200, 100, 50], abs=3)


def test_a_file_that_is_no_localiser_for_this_rig_is_refused(tmp_path, capsys):
    def error(rig="paddle"):
        options = ["--backend", "hardware", "--rig", rig, "--port", "/none", "--tracker", "learned"]
        options += ["--set", f"hardware.zeros={{{Rig.load(rig).chain.names[0]}: 0}}"]
        return in_process(capsys, "run", *options, "--localiser", file, status=2)["error"]

    file = tmp_path / "l.npz"
    assert "`simreal vision train` makes" in error()
    file.write_bytes(untrained().to_bytes()[:5000])
    assert "is not a localiser" in error()
    arrays = dict(np.load(io.BytesIO(untrained().to_bytes())))
    for change, message in [
        ({"format": 2}, "upgrade simreal_ros"),
        ({"bias_0": np.array([print] * 16)}, "allow_pickle=False"),
        ({"kernel_3": arrays["kernel_3"] * np.nan}, "finite numbers"),
        ({"box": [0.2, 0.2, 0.1]}, "trained for a box of [0.2, 0.2, 0.1] m"),
    ]:
        np.savez(file, **arrays | change)
        assert message in error()
    with pytest.raises(InputError, match="trained for a box"):
        LearnedTracker(Rig.load("so101"), untrained())
