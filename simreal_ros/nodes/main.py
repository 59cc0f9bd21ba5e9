"""Runs one node as a process: start, spin, and a shutdown that a second signal cannot spoil."""

import faulthandler
import importlib
import signal
import sys
from types import FrameType

from simreal_ros.errors import SimrealError
from simreal_ros.nodes import deadline, discovery

_LEAVE_WITHIN = 2  # seconds


def main(name: str) -> int:
    """Runs the node of the module ``name``, and returns the exit status."""
    signals: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        signals.append(number)

    # First, so that a Ctrl-C during the slow imports is as quiet as any other.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, note)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # a supervisor holds it back
    faulthandler.register(signal.SIGUSR1)  # shows where a node is stuck

    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from simreal_ros.nodes.executor import FairExecutor

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, status, problem = None, 1, "crashed"  # as Python's own, after a crash
    try:
        discovery.skip_type_lookup()
        kind = importlib.import_module(f"simreal_ros.nodes.{name}").NODE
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
        with deadline.exit_after(_LEAVE_WITHIN, status):
            if node and node.is_watched:
                node.health.sign_off(problem)
            if node:
                node.destroy_node()
            rclpy.try_shutdown()
        # Python restores the default handlers as it exits, and a late signal would then kill it.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
    return status
