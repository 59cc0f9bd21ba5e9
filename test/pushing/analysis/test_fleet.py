"""Many robots, and many machines."""

import json
import shutil
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from support import RELEASED, fleets
from support.cluster import cluster
from support.commands import in_process
from support.marks import slow

from simreal_ros import Estimate, InputError
from simreal_ros.pushing.analysis import fleet
from simreal_ros.ros.bringup import fleet as bringup
from simreal_ros.ros.bringup.settings import Settings


@pytest.fixture(scope="module")
def priors():
    rng = np.random.default_rng(1)
    return [fleet.pool(fleets.twenty(rng))[0] for _ in range(5)]


@pytest.fixture
def tables(tmp_path):
    rng, speeds = np.random.default_rng(0), np.linspace(2, 3.6, 12)
    for name, friction in zip("abcde", (0.35, 0.36, 0.345, 0.5, 0.34), strict=True):
        distances = speeds**2 / (2 * 9.81 * friction) * rng.normal(1, 0.02, 12)
        rows = "".join(f"{v},{d},{v**2 / 5}\n" for v, d in zip(speeds, distances, strict=True))
        (tmp_path / f"{name}.csv").write_text(f"speed,distance,target\n{rows}")
    return sorted(tmp_path.glob("*.csv"))


def mean_success(starts, worlds, pushes):
    runs = enumerate(worlds)
    return np.mean([fleets.success(starts[n % len(starts)], w, pushes, n) for n, w in runs])


def test_a_new_robots_first_push_mostly_hits(priors):
    rng = np.random.default_rng(2)
    worlds = [fleets.like_the_rest(rng) for _ in range(100)]
    assert mean_success(priors, worlds, 0) >= 0.6
    assert mean_success([None], worlds, 0) == 0


@pytest.mark.parametrize(
    "oddity", ["friction +10%", slow("weak arm"), slow("viscous, alike at 3 m/s")]
)
def test_an_odd_robot_soon_sheds_the_fleets_prior(priors, oddity):
    worlds = [replace(fleets.REFERENCE, **fleets.ODD[oddity])] * 100
    assert mean_success(priors, worlds, 3) >= mean_success([None], worlds, 3) - 0.03


def test_the_odd_robot_is_named_and_left_out_of_the_prior(tables, tmp_path, capsys):
    found = in_process(capsys, "fleet", *tables, tables[0], "--out", tmp_path / "fleet.yaml")
    assert found["unlike"] == [str(tables[3])]
    assert [robot["unlike"] for robot in found["robots"]] == [None, None, None, "friction", None]
    prior = Estimate.load(tmp_path / "fleet.yaml").friction
    assert prior.low < 0.33 < 0.345 < prior.mean < 0.353 < 0.37 < prior.high < 0.4


def test_robots_of_different_rigs_are_not_pooled(tables, tmp_path, capsys):
    shutil.copytree(RELEASED / "0.1.0", tmp_path / "cell" / "left")
    assert len(in_process(capsys, "fleet", tmp_path / "cell", tables[1])["robots"]) == 2
    error = in_process(capsys, "fleet", tmp_path / "cell", tables[0], "--rig", "so101", status=2)
    assert f"'so101': {tables[0]}" in error["error"]
    assert "two robots or more" in in_process(capsys, "fleet", tables[0], status=3)["error"]


def test_a_copy_of_a_robots_pushes_does_not_narrow_the_prior(tables, tmp_path, capsys):
    alone = in_process(capsys, "fleet", *tables[:3])
    copied = in_process(capsys, "fleet", *tables[:3], shutil.copy(tables[0], tmp_path / "copy.csv"))
    assert f"copy.csv holds the same pushes as {tables[0]}" in copied.pop("notes")[-1]
    assert copied == {key: value for key, value in alone.items() if key != "notes"}
    for name in ("left", "right"):
        shutil.copytree(RELEASED / "0.1.0", tmp_path / "cell" / name)
    assert "the same pushes" in in_process(capsys, "fleet", tmp_path / "cell", status=3)["error"]


def test_each_robot_of_a_launch_has_its_own_namespace_seed_folder_and_settings(tmp_path):
    overrides = ("box.mass=1", "right:world.friction=0.5")
    settings = Settings(overrides=overrides, seed=7, namespace="cell", out=str(tmp_path))
    left, right = bringup.describe(replace(settings, robots="left, right"))
    assert (left.namespace, left.seed, left.folder.path) == ("/cell/left", 7, tmp_path / "left")
    assert (right.namespace, right.seed) == ("/cell/right", 8)
    assert left.nodes["simulator"]["set"] == right.nodes["policy"]["set"] == ["box.mass=1"]
    assert right.nodes["simulator"]["set"] == ["box.mass=1", "world.friction=0.5"]
    assert left.environment["GZ_PARTITION"] != right.environment["GZ_PARTITION"]
    assert bringup.names("3") == ["robot1", "robot2", "robot3"]


ZEROS = "hardware.zeros={swing: 0}"


@pytest.mark.parametrize(
    ("robots", "options", "message"),
    [
        ("0", {}, "give a count"),
        (
            "2",
            {"backend": "ros2_control", "overrides": ("hardware.controller=/arm", ZEROS)},
            "same",
        ),
        ("a,a", {}, "different names"),
        ("a,2b", {}, "not a ROS namespace"),
        ("a,b", {"overrides": ("c:box.mass=1",)}, "not one of: a, b"),
        ("a,b", {"backend": "hardware", "rig": "paddle", "port": "/dev/x"}, "cannot share a port"),
        (
            "a,b",
            {"backend": "hardware", "rig": "paddle", "overrides": ("hardware.port=/x", ZEROS)},
            "same",
        ),
    ],
)
def test_a_fleet_that_cannot_run_is_refused(robots, options, message):
    with pytest.raises(InputError, match=message):
        bringup.describe(Settings(**options, robots=robots))


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(tables, tmp_path, capsys):
    client = pytest.importorskip("distributed").Client
    in_process(capsys, "regress", "add", tables[0], "--cases", tmp_path / "cases")
    commands = [
        (["fleet", *tables], 0),
        (["regress", "run", "--cases", tmp_path / "cases", "--junit"], 1),
        (
            [
                "study",
                "--methods",
                "calibrated,adr",
                "--real-trials",
                10,
                "--repeats",
                150,
                "--out",
            ],
            0,
        ),
    ]

    def results(place, *options):
        for index, (command, status) in enumerate(commands):
            out = [tmp_path / f"{place}{index}"] if index else []
            found = in_process(capsys, *command, *out, *options, status=status)
            yield json.dumps(found).replace(place, "")

    def kill_a_busy_worker():
        while not all(watcher.processing().values()):
            time.sleep(0.01)
        workers[0].kill()

    local = list(results("locally"))
    with cluster(2) as (address, workers), client(address, set_as_default=False) as watcher:
        remote = results("remotely", "--scheduler", address)
        assert [next(remote), next(remote)] == local[:2]
        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        assert next(remote) == local[2]
        assert workers[0].poll() == -9
