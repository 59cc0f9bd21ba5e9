"""Keeps a Gazebo process for each thread, and starts another when one has died."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import weakref
from typing import IO

from simreal_ros.identification.gazebo.server import Answer, Request
from simreal_ros.sim.gazebo import engine
from simreal_ros.sim.models import files

_LOADS = 200  # after which a process is renewed, since each world leaves some memory behind
_local = threading.local()


class _Process:
    def __init__(self) -> None:
        self.loads, self._log = 0, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        paths = {"PYTHONPATH": sys.path, "GZ_SIM_RESOURCE_PATH": files.resource_folders()}
        self._child = subprocess.Popen(
            [sys.executable, "-c", f"import {Request.__module__} as server; server.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ
            | engine.environment(str(threading.get_ident()))
            | {name: os.pathsep.join(folders) for name, folders in paths.items()},
            start_new_session=True,  # Gazebo would take Ctrl-C for itself
        )
        weakref.finalize(self, _end, self._child, self._log)

    def ask(self, request: Request) -> Answer | None:
        assert self._child.stdin
        assert self._child.stdout
        self.loads += 1
        self._log.truncate(self._log.seek(0))
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            answer: Answer | None = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.loads, answer = _LOADS, None
        return answer

    def complaints(self) -> str:
        self._log.seek(0)
        text = re.sub(r"\x1b\[[\d;]*m", "", self._log.read(2**16).decode(errors="replace"))
        text = re.sub(r"\(\d{4}-[\d :.-]+\) |\[\w+\.(cc|hh):\d+\] ?", "", text)
        lines = list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
        return " ".join(([line for line in lines if "err" in line.lower()] or lines)[:6])


def ask(request: Request) -> Answer | None:
    """None if the world did not load, or Gazebo died."""
    if not hasattr(_local, "process") or _local.process.loads >= _LOADS:
        _local.process = _Process()
    process: _Process = _local.process
    return process.ask(request)


def complaints() -> str:
    """What Gazebo said during this thread's last request."""
    return str(_local.process.complaints())


def _end(child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    child.kill()
    child.communicate()
    log.close()
