"""The ``simreal`` command, which is also ``python -m simreal_ros``."""

import gc
import os
import signal
import sys
from typing import NoReturn


def main() -> int:
    # Loading takes a while, and some libraries turn an interrupt into an ImportError.
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, usual if usual == signal.SIG_IGN else _leave)
    gc.set_threshold(50_000)  # at the usual 700, collecting takes a tenth of a short command
    from simreal_ros.cli import main as commands

    try:
        signal.signal(signal.SIGINT, usual)
        return commands.main()
    except KeyboardInterrupt:
        _leave()
    finally:  # the answer stands, whatever comes while Python cleans up
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.freeze()  # and there is no use in collecting what the system is about to take back


def _leave(*_: object) -> NoReturn:
    if "--json" in sys.argv:
        print('{"error": "interrupted"}', flush=True)
    os._exit(128 + signal.SIGINT)


if __name__ == "__main__":
    sys.exit(main())
