"""Ends the process if a native call never returns.

Such a call holds the interpreter's lock, so no Python thread or signal handler could act, and a
signal's default action would lose the exit status. A POSIX timer can call ``_exit`` by itself.
"""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGEV_THREAD = 2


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
    """Exits with ``status``, and no clean-up, if the block takes longer than ``seconds``."""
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
