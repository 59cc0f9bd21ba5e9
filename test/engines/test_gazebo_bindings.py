"""What a user is told whose Python lacks some of Gazebo."""

import sys

import pytest

from simreal_ros import InputError
from simreal_ros.engines.gazebo import bindings
from simreal_ros.pushing.worlds import simulation


@pytest.fixture
def no_gazebo(monkeypatch):
    monkeypatch.setattr(bindings, "_RELEASES", ())


@pytest.mark.parametrize(
    ("distribution", "cure"),
    [
        ("jazzy", r"gz_sim_vendor 0\.0\.13 .* install ros-jazzy-gz-sim-vendor ros-jazzy-gz-math"),
        ("kilted", r"gz_sim_vendor 0\.2\.5 .* install ros-kilted-gz-sim-vendor"),
        ("lyrical", r"\(gz\.sim\)\. Run .* install ros-lyrical-gz-sim-vendor"),
        ("", "Source your ROS installation, or run `make gazebo`"),
    ],
)
def test_the_packages_with_the_bindings_are_named(no_gazebo, monkeypatch, distribution, cure):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    with pytest.raises(InputError, match=f"no Gazebo bindings .*{cure}"):
        simulation.start("gazebo", "gym")


@pytest.mark.gazebo
@pytest.mark.usefixtures("gazebo_installed")
def test_a_camera_without_its_own_bindings_names_them(monkeypatch):
    transport = bindings.release().transport
    monkeypatch.setitem(sys.modules, transport, None)
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    with pytest.raises(InputError, match=f"camera needs .*{transport} .*jazzy-gz-transport-vendor"):
        bindings.load_camera()
