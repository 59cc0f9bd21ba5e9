"""What a user is told who has left out the pip step."""

import json
import shlex
import subprocess
import sys
from importlib import metadata

import pytest
import yaml
from support import ROOT
from support.commands import in_process

from simreal_ros.common import requirements


def without(libraries, script, *arguments):
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({list(libraries)}))\n"
        f"runpy.run_path({str(ROOT / 'scripts' / script)!r})"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_command_names_the_missing_library_and_the_pip_command():
    done = without(requirements.listed(), "simreal", "doctor", "--json")
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert f"is not installed. Run: {requirements.command()}" in json.loads(done.stdout)["error"]


@pytest.mark.usefixtures("network")
def test_so_does_a_node_that_launch_starts():
    done = without(["ftfy"], "calibrator")
    assert done.returncode == 2
    assert "calibrator: the library ftfy is not installed. Run: " in done.stderr


def test_the_doctor_lists_those_that_only_some_commands_need():
    late = set(requirements.listed()) - {"ftfy"}
    done = without(late, "simreal", "doctor", "--json")
    (check,) = [one for one in json.loads(done.stdout)["checks"] if one["check"] == "libraries"]
    assert (done.returncode, check["status"]) == (1, "fail")
    assert all(name in check["detail"] for name in late)


def test_the_doctor_notices_one_that_is_too_old(monkeypatch, capsys):
    monkeypatch.setattr(requirements, "listed", lambda: {"mujoco": "1000.1", "mcap": "0.999"})
    checks = in_process(capsys, "doctor", status=1)["checks"]
    (failed,) = [one for one in checks if one["status"] == "fail"]
    assert failed["detail"] == "missing or too old: mujoco>=1000.1"


def test_the_failed_import_of_anything_else_is_not_blamed_on_the_pip_step():
    with pytest.raises(ModuleNotFoundError), requirements.explained():
        __import__("no_such_library")


def steps(tmp_path, monkeypatch, managed, in_venv):
    if managed:
        (tmp_path / "EXTERNALLY-MANAGED").touch()
    monkeypatch.setattr(requirements.sysconfig, "get_path", lambda _: str(tmp_path))
    monkeypatch.setattr(sys, "base_prefix", "/elsewhere" if in_venv else sys.prefix)
    return [shlex.split(step) for step in requirements.command().split(" && ")]


@pytest.mark.parametrize(("managed", "in_venv"), [(True, True), (False, False)])
def test_the_command_suits_this_python_and_keeps_its_numpy(tmp_path, monkeypatch, managed, in_venv):
    (words,) = steps(tmp_path, monkeypatch, managed, in_venv)
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    assert f"numpy=={metadata.version('numpy')}" in words


def test_a_distributions_python_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMREAL_VENV", venv := str(tmp_path / "my ws/.simreal_venv"))
    make, install = steps(tmp_path, monkeypatch, managed=True, in_venv=False)
    subprocess.run(make, check=True)
    asked = [install[0], "-c", "import sys; print(sys.prefix)"]
    assert subprocess.check_output(asked, text=True).strip() == venv
    assert f"numpy=={metadata.version('numpy')}" in install


def test_outside_a_workspace_the_command_activates_what_it_makes(tmp_path, monkeypatch):
    monkeypatch.delenv("SIMREAL_VENV", raising=False)
    make, _, activate = steps(tmp_path, monkeypatch, managed=True, in_venv=False)
    assert activate == [".", f"{make[-1]}/bin/activate"]


@pytest.mark.parametrize("prefix", ["install", "install/simreal_ros"], ids=["merged", "isolated"])
@pytest.mark.parametrize("before", ["", "/opt/ros"])
def test_sourcing_a_workspace_twice_adds_its_libraries_once(tmp_path, prefix, before):
    workspace = tmp_path / "my ws"
    (workspace / prefix / "lib/python3.12").mkdir(parents=True)
    (workspace / "install/.colcon_install_layout").touch()
    (hook,) = yaml.safe_load((ROOT / "colcon.pkg").read_text())["hooks"]
    script = '. "$0"; . "$0"; printenv SIMREAL_VENV PYTHONPATH'
    shown = subprocess.check_output(
        ["sh", "-euc", script, ROOT / hook.removeprefix("share/simreal_ros/")],
        env={"COLCON_CURRENT_PREFIX": str(workspace / prefix), "PYTHONPATH": before},
        text=True,
    )
    venv = workspace / ".simreal_venv"
    path = f"{before}:{venv}/lib/python3.12/site-packages".removeprefix(":")
    assert shown.splitlines() == [str(venv), path]


def test_the_doctor_says_what_is_lost_without_tf2(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tf2_ros", None)
    (check,) = [one for one in in_process(capsys, "doctor")["checks"] if one["check"] == "tf2"]
    assert check["status"] == "note"
    assert "no frames are published" in check["detail"]
