"""Ctrl-C before a command, or a node, has got going."""

import json
import signal
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest
from support.commands import SIMREAL


def interrupted_when(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
    process.send_signal(signal.SIGINT)
    printed, errors = process.communicate(timeout=60)
    assert "Traceback" not in errors
    assert (process.returncode, json.loads(printed)) == (130, {"error": "interrupted"}), errors


def test_while_the_libraries_load(spawn):
    process = spawn([*SIMREAL, "study", "--json"], stdout=PIPE, stderr=PIPE)
    interrupted_when(process, lambda: "numpy" in Path(f"/proc/{process.pid}/maps").read_text())


@pytest.mark.slow
def test_while_the_nodes_start(network, spawn, tmp_path):
    command = [*SIMREAL, "run", "--domain", network, "--out", tmp_path, "--json"]
    process = spawn(command, stdout=PIPE, stderr=PIPE)
    interrupted_when(process, lambda: len(psutil.Process(process.pid).children()) > 1)
