"""What any command does with a name that no file can have, and with a reader that has left."""

import os
import subprocess
import sys

import click
import pytest
from support import RELEASED
from support.commands import SIMREAL, in_process

from simreal_ros import Calibrator, Estimate, InputError, Rig
from simreal_ros.cli.main import simreal

LONG = "x" * 300
RUN = RELEASED / "0.2.0/two_push"


def leaves(group, words=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from leaves(command, (*words, name))
        else:
            yield (*words, name), command


def with_a_long_name():
    """Each command with it for all its arguments, and as its --rig."""
    for words, command in leaves(simreal):
        arguments = [one for one in command.params if isinstance(one, click.Argument)]
        given = [LONG] * sum(1 if one.nargs == 1 else 2 for one in arguments)
        if given:
            yield [*words, *given, *["--policy", "calibrated"] * (words == ("train",))]
        elif any("--rig" in one.opts for one in command.params) and words != ("doctor",):
            yield [*words, "--rig", LONG]


@pytest.mark.parametrize(
    "words",
    [
        *with_a_long_name(),
        *([name, RUN, "--out", LONG] for name in ("calibrate", "report", "table")),
        *(["run", flag, LONG] for flag in ("--out", "--calibration", "--policy")),
        ["export", RUN, LONG],
        ["excite", "--log", LONG],
        ["regress", "run", "--cases", LONG],
        ["markers", "--out", LONG],
    ],
    ids=lambda words: " ".join(str(word)[-8:] for word in words),
)
def test_a_name_too_long_for_a_file_is_bad_input(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert in_process(capsys, *words, status=2)["error"]
    assert not os.listdir(tmp_path)


def test_the_longest_name_that_a_file_can_have_is_written(tmp_path, capsys):
    out = tmp_path / ("x" * 255)
    in_process(capsys, "calibrate", RUN, "--out", out)
    assert Estimate.load(out).pushes


def test_the_library_raises_its_own_error():
    for call, given in [
        (Rig.load, LONG),
        (Estimate.load, LONG),
        (Calibrator, "no"),
        (Calibrator, 3),
    ]:
        with pytest.raises(InputError):
            call(given)
    with pytest.raises(InputError, match=r"Estimate\.load"):
        Calibrator("gym", "runs/first")
    assert Calibrator("so101").estimate().rig == "so101"


@pytest.mark.parametrize("words", [["--help"], ["gate", "missing.csv", "--json"], ["table", RUN]])
def test_a_closed_pipe_is_no_failed_gate(words):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        done = subprocess.run([*SIMREAL, *words], stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 141
    assert "BrokenPipe" not in done.stderr


def test_the_help_lists_the_general_commands_first_and_loads_nothing_of_the_box_task():
    script = "import sys; from simreal_ros.cli.main import main; main(['-h']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    *text, modules = done.stdout.splitlines()
    listed = [line.split()[0] for line in text if line[2:11].strip() in simreal.commands]
    general = "design record identify validate evaluate trainer regress watch trials gate compare"
    assert " ".join(listed).startswith(general)
    assert len(listed) == len(simreal.commands)
    assert [name for name in modules.split() if ".pushing" in name] == []
