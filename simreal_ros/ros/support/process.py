"""Runs one node as a process: start, spin, and a shutdown that a second signal cannot spoil."""

import ctypes
import faulthandler
import gc
import importlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from simreal_ros.common import paths
from simreal_ros.common.errors import SimrealError

# The variables that name a Fast DDS profile, since version 3 and before it.
PROFILE = "FASTDDS_DEFAULT_PROFILES_FILE"
FORMER_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"

_LEAVE_WITHIN = 2  # seconds for rclpy to shut down
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SIGEV_THREAD = 2  # from <signal.h>
_GC_THRESHOLD = 700  # Python's usual


def main(name: str) -> int:
    """Runs the node of the module ``ros.nodes.NAME`` until it finishes or a signal ends it.

    Returns:
        The process's exit status: the node's own, or that of the ``SimrealError`` that ended it.
    """
    signals: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        signals.append(number)

    # First, so that a Ctrl-C during the slow imports is as quiet as any other.
    for number in _ENDING_SIGNALS:
        signal.signal(number, note)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # a supervisor holds it back
    faulthandler.register(signal.SIGUSR1)  # shows where a node is stuck
    gc.set_threshold(50_000)  # imports make many objects, and no garbage

    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from simreal_ros.ros.support.executor import FairExecutor

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, status, problem = None, 1, "crashed"  # as Python's own, after a crash
    try:
        skip_type_lookup()
        kind = importlib.import_module(f"simreal_ros.ros.nodes.{name}").NODE
        gc.freeze()  # so that no collection walks the modules again, while spinning or at exit
        gc.set_threshold(_GC_THRESHOLD)
        if signals:
            status = 0
            return status
        node = kind()
        executor = FairExecutor()
        executor.add_node(node)
        try:
            while not (signals or node.finished):
                executor.spin_once(timeout_sec=node.work())
        finally:
            node.close(executor)
        status, problem = int(node.exit_status), ""
    except SimrealError as error:
        print(f"{name}: {error}", file=sys.stderr, flush=True)
        status, problem = error.exit_status, str(error)
    finally:
        # Fast DDS 3.2 now and then deadlocks here, when other nodes leave at the same moment.
        with exit_after(_LEAVE_WITHIN, status):
            if node and node.is_watched:
                node.health.sign_off(problem)
            if node:
                node.destroy_node()
            rclpy.try_shutdown()
        # Python restores the default handlers as it exits, and a late signal would then kill it.
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return status


def skip_type_lookup() -> None:
    """Turns off Fast DDS's type lookup, unless the user has named a profile of their own.

    Call it before the process makes its first node. It avoids a race in Fast DDS 3's discovery:
    ``TypeLookupManager::notify_callbacks`` (3.2 to 3.6 at least) walks the endpoints that wait for
    a type without its lock, while another thread may add one. The node then crashes, or never
    learns of that endpoint. ROS needs no such lookup: topics are then matched by their type's name.
    """
    if not (os.environ.get(PROFILE) or os.environ.get(FORMER_PROFILE)):
        os.environ[PROFILE] = str(paths.share() / "config" / "fastdds.xml")


class _Event(ctypes.Structure):
    """``struct sigevent``, with room to spare for its padding."""

    _fields_ = (
        ("argument", ctypes.c_void_p),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("function", ctypes.c_void_p),
        ("rest", ctypes.c_byte * 64),
    )


@contextmanager
def exit_after(seconds: int, status: int) -> Iterator[None]:
    """Exits with ``status``, and no clean-up, if the block takes longer than ``seconds``.

    This is for a native call that never returns. Such a call holds the interpreter's lock, so no
    Python thread or signal handler could act, and a signal's default action would lose the exit
    status. A POSIX timer can call ``_exit`` by itself.
    """
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    libc, timer = ctypes.CDLL("librt.so.1", use_errno=True), ctypes.c_void_p()
    event = _Event(status, 0, _SIGEV_THREAD, ctypes.cast(libc._exit, ctypes.c_void_p))
    if libc.timer_create(time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(timer)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    once = (ctypes.c_long * 4)(0, 0, seconds, 0)  # struct itimerspec: no period, then the delay
    libc.timer_settime(timer, 0, once, None)
    try:
        yield
    finally:
        libc.timer_delete(timer)
