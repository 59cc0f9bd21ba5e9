"""`simreal twin`: on Gazebo's pictures of a known scene, and on pictures that will not do."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.commands import in_process

from simreal_ros import Rig
from simreal_ros.pushing.tracking.learned.renderer import Renderer
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

RIG = Rig.load("paddle")


@pytest.fixture(scope="module")
def camera():
    return RenderedCamera(RIG, World.load("paddle"), tilt=0.5, barrel=0)


def covered(camera, tmp_path, *places):
    """A picture without the box, in which the table's markers at these x are hidden too."""
    image = camera.render([])
    for x in places:
        column = round(640 + (x - 0.63) * 830)
        image[:, max(column - 70, 0) : column + 70] = 150
    cv2.imwrite(str(tmp_path / "p.png"), image)
    return tmp_path / "p.png"


def test_a_picture_with_too_few_markers_says_which_are_missing(camera, tmp_path, capsys):
    photo = covered(camera, tmp_path, 1.3)
    error = in_process(capsys, "twin", photo, "--rig", "paddle", "--out", tmp_path / "t", status=2)
    assert "does not show marker 0 (on the box), 4 (beside the lane). All five" in error["error"]
    assert not (tmp_path / "t").exists()


def test_a_marker_printed_for_another_rig_is_questioned(camera, tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "p.png"), camera.render([(0, 0, 0, 0)]))
    options = ["--rig", "paddle", "--set", "markers.box_size=0.075", "--out", tmp_path / "t"]
    error = in_process(capsys, "twin", tmp_path / "p.png", *options, status=2)["error"]
    assert "name the rig that it was printed for" in error


def test_a_video_gives_a_twin_that_training_keeps_near(camera, tmp_path, capsys):
    video = cv2.VideoWriter(
        str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"FFV1"), 30, (1280, 400)
    )
    for index in range(12):  # the box is put down late, on a green table
        gray = camera.render([(0.4, 0, 0.3, 0)] if index > 7 else [])
        video.write(np.dstack([gray // 2, gray, gray // 2]))
    video.release()
    made = in_process(
        capsys, "twin", tmp_path / "v.avi", "--rig", "paddle", "--out", tmp_path / "t"
    )
    assert made["box"] == pytest.approx(RIG.box.size, abs=0.005)
    renderer = Renderer(Rig.load(made["rig"]), np.random.default_rng(0))
    colours = np.array([np.median(renderer.example().image, axis=(0, 1)) for _ in range(60)])
    assert 0.3 < np.mean((colours[:, 1] > 1.15 * colours[:, ::2].T).all(axis=0)) < 0.8


@pytest.mark.gazebo
@pytest.mark.gazebo_camera
@pytest.mark.slow
@pytest.mark.usefixtures("gazebo_installed")
def test_one_picture_of_a_gazebo_scene_gives_its_twin(tmp_path, capsys):
    from support.gazebo_photos import Studio

    rng = np.random.default_rng(0)
    floor = cv2.resize(rng.integers(60, 220, (6, 16, 3), np.uint8), (1600, 560))
    cv2.imwrite(str(tmp_path / "real.png"), floor)
    sizes = ["lane.length=1.15", "lane.width=0.34", "box.size=[0.11, 0.09, 0.05]"]
    sizes += ["markers.cut_line=0.08"]  # as printed for the bundled rig
    pose = workbench.camera_pose(Rig.load("paddle", sizes), tilt=0.5)
    camera = [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_euler("xyz").tolist()]
    scene = [f"scene.camera_pose={camera}", f"scene.floor={tmp_path / 'real.png'}"]
    studio = Studio(
        "paddle", [*sizes, *scene, "markers.box_size=0.06", "world.image_size=[1280, 560]"]
    )
    photo = studio.photograph()
    studio.close()
    cv2.imwrite(str(tmp_path / "photo.png"), photo[..., ::-1])

    made = in_process(
        capsys, "twin", tmp_path / "photo.png", "--rig", "paddle", "--out", tmp_path / "t"
    )
    assert made["lane"] == pytest.approx({"length": 1.15, "width": 0.34}, rel=0.01)
    assert made["box"] == pytest.approx([0.11, 0.09, 0.05], abs=0.005)
    assert made["camera"] == pytest.approx(camera, abs=0.03)

    studio = Studio(made["rig"], [], file=tmp_path / "t/world.sdf")
    again = studio.photograph()
    studio.close()
    lane = np.s_[200:400, 300:1100]
    assert np.corrcoef(photo[lane].ravel(), again[lane].ravel())[0, 1] > 0.95
    assert np.abs(photo[lane].astype(int) - again[lane]).mean() < 15
