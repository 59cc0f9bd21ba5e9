"""Runs the commands that the manual shows, page by page and in order, with fewer trials.

One that needs a device, a person or a full training is only parsed: a test must never open the
port of a real arm. The tests of those paths run them on emulated devices.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import cv2
import pytest
from support import ROOT, tables, witness
from support.commands import SIMREAL
from support.desk import NEAR_HOME
from support.models import SDF

from simreal_ros import Calibrator, Rig
from simreal_ros.cli.main import main, simreal
from simreal_ros.drivers.playback.options import RecordOptions
from simreal_ros.pushing import options, rig_file
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
ONLY_PARSED = (
    "--port",
    "--backend gazebo",
    "--backend ros2_control",
    "world.operator=false",
    "arm.actuator",
    "--resume",
)
# The last value of an option counts, so these shorten what the page asks for.
SHORTER = {
    "run": "--trials 7 --seed 0 --no-report",
    "run --backend emulator": f"--trials 1 --set '{NEAR_HOME['so101']}'",
    "run --backend mujoco": "--trials 4",
    "run --backend mujoco --rig so101": "--trials 1 --rate 0",
    "identify cube.xml": "--fit friction",
    "identify examples/box.xml": "--fit friction",
    "evaluate": "--draws 6",
    "replay": "--trials 2",
    "study": "--repeats 2 --targets 20 --real-trials 3",
    "vision": "--steps 1",
}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return [
        shlex.split(line, comments=True) for line in "".join(blocks).splitlines() if line.strip()
    ]


def leaf(words):
    command = simreal
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def launch_arguments():
    kinds = options.RunOptions, RecordOptions
    return {argument.name for kind in kinds for argument in kind.launch_arguments()}


def provide(name, request):
    """Makes a file that a page takes the reader to have."""
    rig, file = Rig.load("paddle"), Path(name)
    if name == "bench.png":
        camera = RenderedCamera(rig, World.load("paddle"), tilt=0.5, barrel=0)
        cv2.imwrite(name, camera.render([(0, 0, 0, 0)]))
    elif name == "paddle.yaml":
        Calibrator(rig).estimate().save(file)
    elif name == "my_rig.yaml":
        shutil.copy(rig_file.locate("so101"), file)
    elif name == "my_world.sdf":
        file.write_text(SDF)
    elif name == "slides.mp4":
        shutil.copy(request.getfixturevalue("video"), file)
    elif name == "recorded.csv":
        shutil.copy(request.getfixturevalue("data") / "cube_slides/slides.csv", file)
    elif name == "cube.xml":
        shutil.copy(request.getfixturevalue("data") / "cube_tosses/cube.xml", file)
    elif name == "tosses.csv":
        witness.subset(request.getfixturevalue("data") / "cube_tosses/tosses.csv", range(5), file)
    elif name.startswith("examples/"):
        shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    elif name.startswith("urdf/"):
        shutil.copytree(ROOT / "urdf", "urdf", dirs_exist_ok=True)
    elif name == "runs/first":
        shutil.copytree(ROOT / "test/released/0.1.0", file)


@pytest.mark.parametrize("page", filter(commands, PAGES), ids=lambda page: page.name)
@pytest.mark.slow
def test_the_commands_of_a_page_work(page, tmp_path, monkeypatch, request, capfd):
    monkeypatch.chdir(tmp_path)
    for program, *words in commands(page):
        line = shlex.join(words)
        if program == "make":
            subprocess.run(
                ["make", "-n", *words, "CONDA=c"], cwd=ROOT, check=True, capture_output=True
            )
        elif program == "ros2":
            assert {word.split(":=")[0] for word in words if ":=" in word} <= launch_arguments()
        elif program == "python":
            subprocess.run([sys.executable, *words], check=True)
        elif program != "simreal":
            assert program in ("rosdep", "pip", "colcon", "python3", ".simreal_venv/bin/python")
        elif any(mark in line for mark in ONLY_PARSED):
            command, rest = leaf(words)
            command.make_context("simreal", rest, **simreal.context_settings)
        else:
            for word in (word for word in words if not Path(word).exists()):
                provide(word, request)
            if words[0] == "vision":
                pytest.importorskip("torch")
            extra = " ".join(more for start, more in SHORTER.items() if line.startswith(start))
            words = shlex.split(f"{line} {extra}".replace("teleop", "calibrated"))
            # A run forks its nodes only from a process that has no threads.
            status = (
                subprocess.call([*SIMREAL, *words])
                if words[0] in ("run", "record")
                else main(words)
            )
            inconclusive = "gate" in line  # so few trials show nothing
            assert status == (3 if inconclusive else 0), (line, capfd.readouterr())
    if page.name == "recording-a-motion.md":
        tables.check_the_guides_correction()


def test_the_reference_names_every_command_option_and_launch_argument():
    text = (ROOT / "docs/reference.md").read_text()
    groups = {name: getattr(c, "commands", {"": c}) for name, c in simreal.commands.items()}
    for group, members in groups.items():
        for name, command in members.items():
            assert f"`simreal {group} {name}".strip() in text
            flags = [one.opts[0] for one in command.params if isinstance(one, click.Option)]
            assert [flag for flag in flags if flag not in text] == []
    assert [name for name in launch_arguments() if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_of_a_page_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_source_file_that_a_page_names_exists(page):
    named = re.findall(r"`(\w+/[\w/]*(?:\.py|/))`", page.read_text())
    folders = ROOT, ROOT / "simreal_ros"
    missing = {name for name in named if not any((one / name).exists() for one in folders)}
    assert missing <= {"bag/", "bin/", "regression/", "site/"}
