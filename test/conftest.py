"""Shared fixtures, the order of parallel runs, and the rule that CI skips nothing."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

from simreal_ros import InputError, Rig
from simreal_ros.engines.gazebo import bindings
from simreal_ros.ros.bringup import isolation

_SLOW_TEST_COUNTS_AS = 40  # quick ones

pytest.register_assert_rewrite("support")
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# Tests that run in the background inherit an ignored SIGINT, and their children would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ.update(
    ROS_PYTHON_CHECK_FIELDS="1",
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
    GZ_IP="127.0.0.1",
    GZ_PARTITION=f"simreal_test_{os.getpid()}",
)


def pytest_addoption(parser):
    parser.addoption(
        "--allow-skips",
        action="store_true",
        help="let tests skip even with CI set, as under a user's `colcon test`",
    )


def pytest_configure(config):
    config.option.loadscopereorder = False  # pytest-xdist's own order leaves slow files for last


@pytest.hookimpl(tryfirst=True)  # before `-m` takes the slow tests out
def pytest_collection_modifyitems(config, items):
    """Parallel workers take the longest files first, so that none is left to finish alone."""
    if hasattr(config, "workerinput"):
        lengths = Counter()
        for item in items:
            lengths[item.path] += _SLOW_TEST_COUNTS_AS if item.get_closest_marker("slow") else 1
        items.sort(key=lambda item: (-lengths[item.path], item.path))


def _skips_fail(config):
    return os.environ.get("CI") and not config.getoption("--allow-skips")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip would hide a missing dependency, so it fails, unless it needs `ros2`."""
    report = (yield).get_result()
    if report.skipped and _skips_fail(item.config) and not item.get_closest_marker("ros2"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    """The same for a whole file that skips because it lacks a witness from PyPI."""
    report = (yield).get_result()
    if report.skipped and _skips_fail(collector.config):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def rig():
    return Rig.load("gym")


@pytest.fixture(scope="session")
def data():
    """Public recordings, which are kept beside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SIMREAL_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"the real recordings are not at {folder}; set SIMREAL_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def faults():
    """Logs that MuJoCo generated, each with one flaw. Beside each, ``true.xml`` is what made it."""
    return Path(__file__).with_name("flawed_logs")


@pytest.fixture
def gazebo_installed(request):
    try:
        bindings.release()
        if request.node.get_closest_marker("gazebo_camera"):
            bindings.load_camera()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _gazebo_where_marked(request):
    if request.node.get_closest_marker("gazebo"):
        request.getfixturevalue("gazebo_installed")


@pytest.fixture
def network(monkeypatch):
    """A ROS domain of this test's own, on loopback, for this process and its children."""
    with isolation.private_network() as environment:
        for key in set(os.environ) - set(environment):
            monkeypatch.delenv(key)
        monkeypatch.setenv("ROS_DOMAIN_ID", environment["ROS_DOMAIN_ID"])
        yield int(environment["ROS_DOMAIN_ID"])


@pytest.fixture
def spawn():
    """Starts processes, and ends those that the test leaves running."""
    started = []

    def start(command, **options):
        started.append(subprocess.Popen(list(map(str, command)), text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
    for process in started:
        try:
            process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()


@pytest.fixture
def probe(network):
    """Name it before ``spawn``: Fast DDS may deadlock if it closes while other nodes leave."""
    from support.ros_probe import Probe

    probe = Probe(network)
    yield probe
    probe.close()


@pytest.fixture
def make_desk(tmp_path):
    from support.desk import Desk

    desks = []

    def make(name, *settings):
        desks.append(Desk(name, tmp_path, *settings))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()


@pytest.fixture(params=["paddle", "so101"])
def desk(request, make_desk):
    return make_desk(request.param)


@pytest.fixture
def night(tmp_path):
    from support.night import Night

    desk = Night(tmp_path)
    yield desk
    desk.close()


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    from support import footage

    return footage.write_phone_video(tmp_path_factory.mktemp("video") / "my slides.mp4")
