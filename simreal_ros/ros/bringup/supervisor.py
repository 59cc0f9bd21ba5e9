"""Starts a graph as one process per node, relays what they print, and leaves none behind.

Most nodes are forked from this process, which has already imported their libraries. The driver and
the console, which move and stop an arm, always start in a fresh interpreter. So does every node of
a run with the user's own policy class, since importing that may have changed this process.
"""

import atexit
import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.evaluation.conclusion import Conclusion
from simreal_ros.ros.bringup import fork, isolation
from simreal_ros.ros.bringup.graph import PAGE, Graph

Printer = Callable[[str], None]

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PYTHON = (sys.executable, "-m")
_NEVER_FORKED = ("driver", "console")


@dataclass
class _Child:
    """A node's or a window's process."""

    name: str
    process: subprocess.Popen[bytes] | fork.ForkedProcess
    reason: str = ""  # the error that it gave as it ended
    killed: bool = False  # by the supervisor, for not ending in time
    warning: str = ""  # what the operator was told about its end

    def signal(self, number: int) -> None:
        """Signals the child's process group, which holds whatever it has started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def failure(self) -> SimrealError:
        """The error that says how the child ended: in its own words, or else by its status."""
        status = self.process.returncode or 0
        if self.reason:
            kind = InputError if status == InputError.exit_status else SimrealError
            return kind(f"the {self.name} node stopped the run: {self.reason}")
        how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        return SimrealError(f"the {self.name} node died ({how})")


def require_ros() -> None:
    """Raises ``InputError``, with what to do about it, unless rclpy is installed."""
    if not find_spec("rclpy"):
        raise InputError(
            "this needs ROS 2, and rclpy is not installed. Source your ROS installation, or run "
            "`pip install '.[ros]'` in the checkout"
        )


def _has_keyboard() -> bool:
    """In the background, the keys are meant for the shell, and must not reach the console."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # a pipe, or a terminal that no shell controls
        return True


class Supervisor:
    """Runs a graph's processes for a ``simreal`` command, as ``ros2 launch`` does for its file.

    Args:
        graph: The nodes to start, with their parameters.
        on_trial: Called with each line that the orchestrator prints on its standard output.
        on_log: Called with every other line that a process prints.

    Attributes:
        interrupted: Whether a signal, or a reader that went away, has ended the run.
    """

    def __init__(self, graph: Graph, on_trial: Printer, on_log: Printer) -> None:
        self._graph, self._on_trial, self._on_log = graph, on_trial, on_log
        self._children: list[_Child] = []
        self._selector = selectors.DefaultSelector()
        self.interrupted = False

    def run(self, environment: dict[str, str]) -> None:
        """Starts the processes, and stops them once a node ends or the user interrupts.

        However the run ends, a live page stays, and waits for ``concluding`` to end.

        Args:
            environment: The processes' environment variables, to which the graph's are added.

        Raises:
            SimrealError: A node failed, or ended before the orchestrator.
        """
        environment = environment | self._graph.environment
        # The nodes must import this very copy of the package, whatever folder the user is in.
        paths = [
            *environment.get("PYTHONPATH", "").split(os.pathsep),
            str(Path(__file__).parents[3]),
        ]
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, filter(None, paths)))
        with (
            isolation.claim_namespace(environment.get("ROS_DOMAIN_ID", ""), self._graph.namespace),
            tempfile.TemporaryDirectory(prefix="simreal-") as scratch,
            self._catching_signals(),
        ):
            try:
                for name, command in self._commands(Path(scratch)):
                    self._start(name, command, environment, scratch)
                first = self._wait_for_an_end()
            finally:
                self._stop_all()
        if first and (first.process.returncode or first.name != self._graph.orchestrator):
            raise first.failure()
        for child in self._nodes():
            # Killed by the interrupt itself is how a node ends that had barely started.
            harmless = child.killed and child.name not in ("recorder", "driver")
            if child.process.returncode not in (None, 0, -signal.SIGINT) and not harmless:
                raise child.failure()

    @contextmanager
    def concluding(self) -> Iterator[Callable[[Conclusion], None]]:
        """Concludes as the block ends: with its error, or with what it has given the function."""
        found = [Conclusion()]
        try:
            yield found.append
        except (SimrealError, OSError) as error:
            found.append(Conclusion(failure=str(error)))
            raise
        finally:
            self._conclude(found[-1])

    def _conclude(self, conclusion: Conclusion) -> None:
        """Gives a live page the run's result. This process waits for the page as it exits."""
        warning = " ".join(child.warning for child in self._children if child.warning)
        self._graph.conclude(replace(conclusion, interrupted=self.interrupted, warning=warning))
        for page in (child for child in self._children if child.process.poll() is None):
            atexit.register(self._outlive, page)

    def _outlive(self, page: _Child) -> None:
        """Relays the live page's output until it ends, its grace period does, or Ctrl-C comes."""
        deadline = time.monotonic() + self._graph.grace(page.name)
        with suppress(KeyboardInterrupt):
            while page.process.poll() is None and time.monotonic() < deadline:
                self._relay(0.05)
        page.process.kill()
        page.process.wait()

    def _commands(self, scratch: Path) -> Iterator[tuple[str, list[str]]]:
        """Each process's name and command line. The nodes' parameter files go into ``scratch``."""
        remaps = [("__ns", self._graph.namespace), *self._graph.remappings]
        for name, parameters in self._graph.nodes.items():
            file = scratch / f"{name}.yaml"
            # JSON is YAML whose strings are all quoted, so that none is taken for a number.
            text = json.dumps({"/**": {"ros__parameters": parameters}}, ensure_ascii=False)
            file.write_text(text, encoding="utf-8")
            command = [
                *_PYTHON,
                "simreal_ros.ros.nodes",
                self._graph.executable(name),
                "--ros-args",
            ]
            command += ["--disable-external-lib-logs", "--params-file", str(file)]
            yield name, command + [part for old, new in remaps for part in ("-r", f"{old}:={new}")]
        yield from self._graph.windows.items()

    def _start(self, name: str, command: list[str], environment: dict[str, str], cwd: str) -> None:
        is_node = name in self._graph.nodes
        process: subprocess.Popen[bytes] | fork.ForkedProcess
        # A node inherits the mask, and lifts it once an interrupt would give no traceback.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT] if is_node else [])
        try:
            if is_node and self._may_fork(name):
                process = fork.ForkedProcess(name, command[len(_PYTHON) :], environment, cwd)
            else:
                process = subprocess.Popen(
                    command,
                    env=environment,
                    cwd=cwd,
                    stdin=None if name == "console" and _has_keyboard() else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        child = _Child(name, process)
        self._children.append(child)
        for pipe in filter(None, (process.stdout, process.stderr)):
            self._selector.register(pipe, selectors.EVENT_READ, (child, bytearray()))

    def _may_fork(self, node: str) -> bool:
        return node not in _NEVER_FORKED and self._graph.forks and fork.is_safe()

    def _nodes(self) -> list[_Child]:
        return [child for child in self._children if child.name in self._graph.nodes]

    def _wait_for_an_end(self) -> _Child | None:
        while not self.interrupted:
            self._relay(0.05)
            for child in self._nodes():
                if child.process.poll() is not None:
                    return child
        return None

    def _stop_all(self) -> None:
        """Interrupts every process, and kills any but the live page that outlasts its grace."""
        for child in self._children:
            if child.process.poll() is None:
                child.signal(signal.SIGINT)
                child.signal(signal.SIGCONT)
        started = time.monotonic()
        others = [child for child in self._children if child.name != PAGE]
        while running := [child for child in others if child.process.poll() is None]:
            self._warn()
            self._relay(0.02)
            for child in running:
                if time.monotonic() - started > self._graph.grace(child.name):
                    self._kill(child)
        while self._relay(0):
            pass
        self._warn()

    def _warn(self) -> None:
        """Tells the operator of a killed driver at once: the other nodes may be slow to end."""
        for child in (child for child in self._children if not child.warning):
            if warning := self._graph.warning_after(child.name, child.process.returncode or 0):
                child.warning = warning
                self._print(child, warning, is_output=False)

    def _kill(self, child: _Child) -> None:
        """Has the child print where it is stuck (on SIGUSR1), and kills it."""
        self._print(child, f"{child.name} did not end when asked, and is killed", is_output=False)
        child.signal(signal.SIGUSR1)
        time.sleep(0.1)
        child.signal(signal.SIGKILL)
        child.process.wait()
        child.killed = True

    def _relay(self, timeout: float) -> bool:
        """Passes on whole lines. Returns whether anything was read."""
        events = self._selector.select(timeout)
        for key, _ in events:
            child, pending = key.data
            data = os.read(key.fd, 65536)
            is_output = key.fileobj is child.process.stdout
            if not data:
                self._selector.unregister(key.fileobj)
                (child.process.stdout if is_output else child.process.stderr).close()
                data = b"\n" if pending else b""
            *lines, pending[:] = (pending + data).split(b"\n")
            for line in lines:
                self._print(child, line.decode(errors="replace"), is_output)
        return bool(events)

    def _print(self, child: _Child, line: str, is_output: bool) -> None:
        last_words = f"{self._graph.executable(child.name)}: "
        try:
            if line.startswith(last_words):
                child.reason = line.removeprefix(last_words)
            elif is_output and child.name == self._graph.orchestrator:
                self._on_trial(line)
            else:
                self._on_log(line)
        except OSError:  # nobody is reading any more, as after `| head`
            self.interrupted = True

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Within the block, a signal that would end this process sets ``interrupted`` instead."""

        def interrupt(*_: object) -> None:
            self.interrupted = True

        # Ctrl-Z would suspend this process alone, and leave an arm running with nobody watching.
        numbers = (*_SIGNALS, signal.SIGTSTP) if "driver" in self._graph.nodes else _SIGNALS
        previous = [signal.signal(number, interrupt) for number in numbers]
        try:
            yield
        finally:
            for number, handler in zip(numbers, previous, strict=True):
                signal.signal(number, handler)
