"""The executables: ``simreal``, which is also ``python -m simreal_ros``, and the nodes'."""

import gc
import json
import os
import signal
import sys
from typing import NoReturn

from simreal_ros.common.errors import InputError


def main() -> int:
    # Loading takes a while, and some libraries turn an interrupt into an ImportError.
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual if usual == signal.SIG_IGN else _leave)
    gc.set_threshold(50_000)  # at the usual 700, collecting takes a tenth of a short command
    from simreal_ros.common import requirements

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
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.freeze()  # and there is no use in collecting what the system is about to take back


def node(name: str) -> int:
    """What ``ros2 run`` and ``ros2 launch`` start."""
    from simreal_ros.common import requirements
    from simreal_ros.ros.support import process as nodes

    try:
        with requirements.explained():
            return nodes.main(name)
    except InputError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return error.exit_status


def _leave(*_: object) -> NoReturn:
    if "--json" in sys.argv:
        print('{"error": "interrupted"}', flush=True)
    os._exit(128 + signal.SIGINT)


if __name__ == "__main__":
    sys.exit(main())
