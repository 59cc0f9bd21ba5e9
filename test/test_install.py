"""What package.xml and requirements.txt declare, against what the code and the tests import."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml
from support import ROOT

from simreal_ros.common import requirements
from simreal_ros.engines.gazebo import bindings

# The keys that rosdep resolves with apt on Ubuntu 24.04, and the modules that they bring.
# A key's name does not tell. Before adding one, run `rosdep resolve --os ubuntu:noble KEY`.
FROM_APT = {
    "python3-click": "click",
    "python3-hypothesis": "hypothesis",
    "python3-jinja2": "jinja2",
    "python3-jsonschema": "jsonschema",
    "python3-matplotlib": "matplotlib",
    "python3-numpy": "numpy",
    "python3-opencv": "cv2",
    "python3-openpyxl": "openpyxl",
    "python3-pandas": "pandas",
    "python3-pip": "pip",
    "python3-psutil": "psutil",
    "python3-pytest": "pytest",
    "python3-pytest-xdist": "xdist",
    "python3-scipy": "scipy",
    "python3-serial": "serial",
    "python3-tornado": "tornado",
    "python3-yaml": "yaml",
}
EXTRAS = {"distributed", "gymnasium", "onnxruntime", "torch"}
MANUAL = (ROOT / "docs/guides/installing.md").read_text()


def keys(*kinds):
    manifest = ElementTree.parse(ROOT / "package.xml").getroot()
    return {one.text for one in manifest if one.tag.endswith(kinds)}


def modules(*kinds):
    declared = {FROM_APT.get(key, key) for key in keys(*kinds)}
    return {*declared, *requirements.listed(), *sys.stdlib_module_names, "simreal_ros"}


def imported(statements):
    for one in statements:
        if isinstance(one, ast.Import):
            yield from (alias.name for alias in one.names)
        elif isinstance(one, ast.ImportFrom) and not one.level:
            yield one.module
            yield from (f"{one.module}.{alias.name}" for alias in one.names)


def test_rosdep_is_asked_for_nothing_that_comes_from_pip():
    """It refuses to run at all then, where Python is externally managed."""
    ros_packages = {key for key in keys("depend") if re.fullmatch(r"[a-z0-9_]+", key)}
    assert keys("depend") - ros_packages <= set(FROM_APT)


def test_all_that_the_package_imports_is_declared():
    known = modules("exec_depend") | EXTRAS
    for file in [*ROOT.glob("simreal_ros/**/*.py"), *ROOT.glob("launch/*.py")]:
        names = imported(ast.walk(ast.parse(file.read_text())))
        assert {name.partition(".")[0] for name in names} - known == set(), file


def test_every_test_file_loads_with_the_declared_dependencies_alone():
    """Any other library is asked for with ``pytest.importorskip``, or inside a test."""
    known = modules("depend") | {"support"}
    files = [ROOT / "test/conftest.py", *ROOT.glob("test/**/test_*.py")]
    for file in files:
        names = set(imported(ast.parse(file.read_text()).body))
        assert {name.partition(".")[0] for name in names} - known == set(), file
        used = (ROOT / "test" / f"{name.replace('.', '/')}.py" for name in names)
        files += [helper for helper in used if helper.is_file() and helper not in files]


@pytest.mark.parametrize("library", ["sim", "math", "transport", "msgs"])
def test_gazebo_is_declared_and_the_manual_has_the_versions_that_errors_name(library):
    assert f"gz_{library}_vendor" in keys("exec_depend")
    (row,) = re.findall(rf"^\| `gz_{library}_vendor` .*", MANUAL, re.MULTILINE)
    assert re.findall(r"\d+\.\d+\.\d+", row) == [
        bindings._VENDORED_FROM[distribution][library] for distribution in ("jazzy", "kilted")
    ]


@pytest.mark.parametrize("page", ["README.md", "docs/guides/installing.md"])
def test_the_pip_step_brings_the_rest_and_keeps_ubuntus_numpy(page):
    text = (ROOT / page).read_text()
    (make,) = re.findall(r"^python3 -m venv .*", text, re.MULTILINE)
    (line,) = re.findall(r"^\S+ -m pip install -r .*", text, re.MULTILINE)
    (*flags, venv), words = shlex.split(make, comments=True), shlex.split(line, comments=True)
    assert f'/{venv}"' in (ROOT / "config/libraries.sh").read_text()
    assert "--system-site-packages" in flags
    assert (words[0], words[-1]) == (f"{venv}/bin/python", "numpy<2")
    assert (ROOT / words[words.index("-r") + 1].removeprefix("src/simreal_ros/")).is_file()


@pytest.mark.parametrize("plugin", ["launch_testing", "launch_ros"])
def test_the_pytest_plugins_of_ros_stay_off(pytestconfig, plugin):
    """With them, one file that skips leaves `colcon test` with nothing to run."""
    assert pytestconfig.pluginmanager.is_blocked(plugin)


SKIPS = {
    "a test": "import pytest\ndef test_it(): pytest.importorskip('no_such_library')",
    "a file": "import pytest\npytest.importorskip('no_such_library')",
}


@pytest.mark.parametrize("what", SKIPS)
@pytest.mark.parametrize("colcon", [False, True])
def test_a_skip_fails_our_ci_but_not_colcon_test_in_a_users(tmp_path, what, colcon):
    shutil.copy(ROOT / "test/conftest.py", tmp_path)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "test_skips.py").write_text(SKIPS[what])
    (tmp_path / "test_passes.py").write_text("def test_it(): pass")
    given = yaml.safe_load((ROOT / "colcon.pkg").read_text())["pytest-args"]
    command = [sys.executable, "-m", "pytest", ".", *([*given, "-n", "0"] if colcon else [])]
    environment = os.environ | {"CI": "true", "PYTEST_ADDOPTS": ""}  # colcon sets the second
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode == 0) == colcon, done.stdout
    assert "no_such_library" in done.stdout
