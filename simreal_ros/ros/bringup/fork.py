"""Starts ``python -m MODULE`` by forking this process, which saves importing everything again.

A fresh node spends about a second on NumPy, SciPy and this package, all of which the launcher has
already loaded. The fork is made to look like a fresh process: it has its own session, environment,
folder and pipes, and none of the launcher's files, signal handlers or exit handlers. It keeps the
launcher's command line, so it takes the node's name as its process name, which ``ps -e`` shows.
"""

import atexit
import gc
import os
import runpy
import signal
import sys
import traceback
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO


def is_safe() -> bool:
    """Whether this process may fork: it has a single thread, and all three standard streams.

    A lock that another thread held at the fork would stay locked in the child for ever. Importing
    rclpy starts threads (LTTng's), and so does NumPy unless BLAS is held to one.
    """
    streams = (sys.__stdin__, sys.__stdout__, sys.__stderr__)
    try:
        return all(streams) and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


class ForkedProcess:
    """Runs a module in a child process, with the part of ``Popen``'s interface that is needed.

    The child reads nothing, inherits the signal mask, and leads a new session by the time that
    the constructor returns.

    Args:
        name: The child's process name, of which Linux keeps 15 bytes.
        arguments: The module and its arguments, as they would follow ``python -m``.
        environment: All of the child's environment variables.
        folder: Its working directory.

    Attributes:
        returncode: The exit status, or minus the signal that killed it. None until ``poll`` or
            ``wait`` has seen it end.
    """

    def __init__(
        self, name: str, arguments: Sequence[str], environment: Mapping[str, str], folder: str
    ) -> None:
        self.returncode: int | None = None
        (out, child_out), (err, child_err), (ready, child_ready) = os.pipe(), os.pipe(), os.pipe()
        _flush()  # or the child would print it again
        # No handler of this process may run in the child.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.pid = os.fork()
            if self.pid == 0:
                status = 1
                try:
                    _detach(name, environment, folder, child_out, child_err)
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                    status = _run_module(arguments)
                except BaseException:
                    traceback.print_exc()
                finally:
                    _exit(status)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            for descriptor in (child_out, child_err, child_ready):
                os.close(descriptor)
        os.read(ready, 1)  # returns when the child has closed its copy, in `_detach`
        os.close(ready)
        self.stdout: IO[bytes] = os.fdopen(out, "rb")
        self.stderr: IO[bytes] = os.fdopen(err, "rb")

    def poll(self) -> int | None:
        """Returns ``returncode`` without waiting."""
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        """Waits for the child to end, and returns ``returncode``."""
        return self._reap(0)

    def kill(self) -> None:
        """Sends SIGKILL, unless the child has ended."""
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

    def _reap(self, options: int) -> int | None:
        if self.returncode is None:
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:  # SIGCHLD is ignored, so the status is lost, as for Popen
                pid, status = self.pid, 0
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode


def _detach(name: str, environment: Mapping[str, str], folder: str, out: int, err: int) -> None:
    """Sheds what ``exec`` would have shed of the parent, in the child."""
    # The parent's exit handlers remove its folders and wait for its children. Python has no public
    # way to forget them; multiprocessing calls the same private functions of atexit.
    atexit._clear()
    vars(weakref.finalize)["_registry"].clear()
    weakref.finalize._registered_with_atexit = False  # type: ignore[attr-defined]
    gc.freeze()  # a collected file of the parent's would close a number that is now another's

    os.setsid()
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)
    for source, standard in ((os.open(os.devnull, os.O_RDONLY), 0), (out, 1), (err, 2)):
        os.dup2(source, standard)
    sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    os.chdir(folder)
    wanted = dict(environment)
    os.environ.clear()
    os.environ.update(wanted)


def _run_module(arguments: Sequence[str]) -> int:
    """Runs the module as ``python -m`` does, and returns its exit status."""
    sys.argv = list(arguments)
    try:
        runpy.run_module(arguments[0], run_name="__main__")
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    return 0


def _exit(status: int) -> None:
    """Ends the child after its own exit handlers, without returning into the parent's code."""
    try:
        atexit._run_exitfuncs()
        _flush()
    finally:
        os._exit(status)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
