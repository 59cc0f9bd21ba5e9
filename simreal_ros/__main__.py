"""The executables: ``simreal``, which is also ``python -m simreal_ros``, and the nodes'."""

import gc
import json
import os
import signal
import sys
from typing import NoReturn

from simreal_ros.common.errors import InputError

_START_NODES = ("run", "replay", "excite", "record", "trials")  # the commands that do
_ENDING = (signal.SIGTERM, signal.SIGHUP)


def main() -> int:
    """Runs the ``simreal`` command that ``sys.argv`` holds, and returns its exit status."""
    # Loading takes a while, and some libraries turn an interrupt into an ImportError.
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual if usual == signal.SIG_IGN else _leave)
    gc.set_threshold(50_000)  # at the usual 700, collecting takes a tenth of a short command
    from simreal_ros.common import requirements

    if sys.argv[1:] and sys.argv[1] in _START_NODES:
        from simreal_ros.common.workers import ONE_THREAD

        os.environ.update(ONE_THREAD)  # before NumPy loads: a process with threads cannot fork
    else:  # those commands end their nodes first, by handlers of their own
        for number in _ENDING:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, _unwind)
    try:
        with requirements.explained():
            from simreal_ros.cli import main as commands

            signal.signal(signal.SIGINT, usual)
            return commands.main()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        return error.exit_status
    except KeyboardInterrupt:
        _leave()
    finally:  # the answer stands, whatever comes while Python cleans up
        for number in (signal.SIGINT, *_ENDING):
            signal.signal(number, signal.SIG_IGN)
        gc.freeze()  # and there is no use in collecting what the system is about to take back


def node(name: str) -> int:
    """Runs the node ``name`` for ``ros2 run`` or ``ros2 launch``, and returns its exit status."""
    from simreal_ros.common import requirements
    from simreal_ros.ros.support import process

    try:
        with requirements.explained():
            return process.main(name)
    except InputError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return error.exit_status


def _unwind(number: int, frame: object) -> NoReturn:
    """Exits in order, so that temporary folders, half-written results and child processes go."""
    for again in _ENDING:  # `timeout` signals a command twice
        signal.signal(again, signal.SIG_IGN)
    sys.exit(128 + number)


def _leave(*_: object) -> NoReturn:
    """Exits at once, with the status that a shell gives to an interrupted command."""
    if "--json" in sys.argv:
        print('{"error": "interrupted"}', flush=True)
    os._exit(128 + signal.SIGINT)


if __name__ == "__main__":
    sys.exit(main())
