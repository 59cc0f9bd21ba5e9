import pkgutil
import re
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest
from support import ROOT
from support.commands import in_process

import simreal_ros
from simreal_ros.ros.bringup import box_graph, isolation
from simreal_ros.ros.bringup.settings import Settings

OPTIONAL = ("rclpy", "std_msgs", "torch", "gymnasium", "distributed", "onnxruntime")
WITHOUT_EXTRAS = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL}))\n"
EXTRA_OF = {
    "simreal_ros.envs": "gymnasium",
    "simreal_ros.cli.evaluate": "gymnasium",
    **{
        f"simreal_ros.transfer.{name}": "gymnasium"
        for name in ("environment", "episodes", "prediction", "cases", "real_results")
    },
    "simreal_ros.pushing.tracking.learned.training": "vision",
}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_manifest_has_the_packages_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == simreal_ros.__version__


def test_all_but_the_nodes_imports_without_ros_or_any_extra():
    found = pkgutil.walk_packages(simreal_ros.__path__, "simreal_ros.")
    names = [m.name for m in found if not re.search(r"ros\.(nodes|support)|__main__", m.name)]
    done = python(WITHOUT_EXTRAS + f"import {', '.join(n for n in names if n not in EXTRA_OF)}")
    assert len(names) > 30
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("module", "extra"), EXTRA_OF.items())
def test_a_module_that_needs_an_extra_says_how_to_get_it(module, extra):
    assert f"pip install '.[{extra}]'" in python(WITHOUT_EXTRAS + f"import {module}").stderr


def test_a_run_without_ros_says_how_to_get_it():
    done = python(WITHOUT_EXTRAS + "from simreal_ros.cli.main import main; sys.exit(main(['run']))")
    assert done.returncode == 2
    assert "pip install '.[ros]'" in done.stderr


def test_tests_import_neither_each_other_nor_the_benchmarks():
    theirs = {
        file.stem for file in [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("test/**/test_*.py")]
    }
    for file in ROOT.glob("test/**/*.py"):
        imported = re.findall(r"^\s*(?:from|import) (\w+)", file.read_text(), re.MULTILINE)
        assert not set(imported) & {*theirs, "benchmarks"}, file


def test_every_node_has_an_executable_for_ros2_launch():
    for name in box_graph.describe(Settings(markers=True)).nodes:
        script = ROOT / "scripts" / name
        assert script.stat().st_mode & 0o111
        assert f'node("{name}")' in script.read_text()


def test_a_simulated_run_keeps_to_a_loopback_domain_of_its_own(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.2")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("ROS_DOMAIN_ID", "5")
    monkeypatch.setattr(isolation, "_DOMAINS", range(5, 10))
    with isolation.private_network() as first, isolation.private_network() as second:
        assert len({first["ROS_DOMAIN_ID"], second["ROS_DOMAIN_ID"], "5"}) == 3
        assert first["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        assert not first["ROS_STATIC_PEERS"]


@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} {{}}" for name in ("calibrate", "rig", "fleet", "replay", "compare adr")),
        *(f"run --{option} {{}}" for option in ("policy", "calibration")),
    ],
)
def test_a_home_that_does_not_exist_is_a_missing_file(capsys, command):
    error = in_process(capsys, *command.format("~typo/x.csv").split(), status=2)["error"]
    assert "~typo/x.csv" in error


def test_no_class_name_stands_for_two_things():
    sources = (file.read_text() for file in ROOT.glob("simreal_ros/**/*.py"))
    names = Counter(re.findall(r"^class (\w+)", "".join(sources), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
