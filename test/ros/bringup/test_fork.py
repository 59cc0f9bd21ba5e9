"""A forked module behaves as `python -m` would. Each launcher here is a process with one thread."""

import json
import os
import signal
import subprocess
import sys

import pytest

LAUNCHER = """
import atexit, json, os, signal, sys, tempfile
from simreal_ros.ros.bringup import fork

kept = tempfile.TemporaryDirectory()
atexit.register(print, "the launcher's exit handler", file=sys.stderr)
signal.signal(signal.SIGTERM, lambda *_: print("the launcher's signal handler"))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
secret = open(os.devnull)
print("unflushed", end=" ", file=sys.stderr)
assert fork.is_safe()
child = fork.ForkedProcess("meter", ["child", "one"], {"GIVEN": "yes"}, sys.argv[1])
session = os.getsid(child.pid)
out, err = child.stdout.read().decode(), child.stderr.read().decode()
found = {"status": child.wait(), "out": out, "err": err, "own_session": session == child.pid}
print(json.dumps(found | {"kept": os.path.isdir(kept.name)}))
"""


@pytest.fixture
def forked(tmp_path):
    def run(code):
        (tmp_path / "child.py").write_text(f"import atexit, json, os, signal, sys\n{code}")
        (tmp_path / "folder").mkdir()
        (tmp_path / "launcher.py").write_text(LAUNCHER)
        command = [sys.executable, tmp_path / "launcher.py", tmp_path / "folder"]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=buffered)
        assert done.stderr == "unflushed the launcher's exit handler\n"
        found = json.loads(done.stdout)
        assert found["own_session"]
        assert found["kept"]
        return found

    return run


def test_the_child_has_its_own_surroundings_and_none_of_the_launchers_files(forked, tmp_path):
    found = forked(
        "mask = list(signal.pthread_sigmask(signal.SIG_BLOCK, []))\n"
        "files = sorted(os.listdir('/proc/self/fd'))\n"
        "name = open('/proc/self/comm').read().strip()\n"
        "seen = [sys.argv[1:], dict(os.environ), os.getcwd(), sys.stdin.read(), name]\n"
        "print(json.dumps([seen, mask, files]))"
    )
    seen, mask, files = json.loads(found["out"])
    assert seen == [["one"], {"GIVEN": "yes"}, str(tmp_path / "folder"), "", "meter"]
    assert mask == [signal.SIGINT]
    assert files == ["0", "1", "2", "3"]  # the last is the listing's own
    assert (found["status"], found["err"]) == (0, "")


@pytest.mark.parametrize(
    ("code", "status", "last_error"),
    [
        ("sys.exit(3)", 3, []),
        ("sys.exit('why')", 1, ["why"]),
        ("raise ValueError('why')", 1, ["ValueError: why"]),
        ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM, []),
    ],
)
def test_the_exit_status_is_pythons(forked, code, status, last_error):
    found = forked(code)
    assert (found["status"], found["out"]) == (status, "")
    assert found["err"].splitlines()[-1:] == last_error


def test_the_child_cleans_up_after_itself(forked):
    found = forked(
        "import tempfile\n"
        "sys.held = tempfile.TemporaryDirectory()\n"
        "atexit.register(print, sys.held.name, end='')"
    )
    assert os.path.isabs(found["out"])
    assert not os.path.exists(found["out"])


def test_a_process_with_threads_does_not_fork():
    code = (
        "import threading\n"
        "from simreal_ros.ros.bringup import fork\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "print(fork.is_safe())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
