"""Finds Gazebo's Python modules, whose names differ by release, or says how to get them."""

import importlib
import importlib.util
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple

from simreal_ros.common.errors import InputError


class Release(NamedTuple):
    """A release of Gazebo, with the names of its Python modules."""

    name: str
    sim: str
    math: str
    transport: str
    msgs: str


HARMONIC = Release("Harmonic", "gz.sim8", "gz.math7", "gz.transport13", "gz.msgs10")
_RELEASES: tuple[Release, ...] = (
    Release("Jetty or later", "gz.sim", "gz.math", "gz.transport", "gz.msgs"),
    Release("Ionic", "gz.sim9", "gz.math8", "gz.transport14", "gz.msgs11"),
    HARMONIC,
)
# By ROS distribution, the first version of each gz_*_vendor package that has Python bindings.
_VENDORED_FROM = {
    "jazzy": {"sim": "0.0.13", "math": "0.0.11", "transport": "0.0.9", "msgs": "0.0.8"},
    "kilted": {"sim": "0.2.5", "math": "0.2.9", "transport": "0.2.6", "msgs": "0.2.6"},
}


def release() -> Release:
    """The newest release that is installed. Without any, ``InputError`` says how to get one."""
    if importlib.util.find_spec("gz"):
        for one in _RELEASES:
            if all(map(importlib.util.find_spec, (one.sim, one.math))):
                return one
    raise InputError(
        f"this Python has no Gazebo bindings (gz.sim). {_how_to_install('sim', 'math')}"
    )


def installed() -> bool:
    """Whether this Python has the bindings of some release."""
    try:
        return bool(release())
    except InputError:
        return False


def environment(namespace: str = "") -> dict[str, str]:
    """The variables that keep Gazebo's traffic on loopback, and apart from any other server's."""
    partition = "-".join(["simreal", str(os.getpid()), *namespace.split("/")])
    return {"GZ_IP": "127.0.0.1", "GZ_PARTITION": partition}


def load() -> tuple[ModuleType, ModuleType]:
    """Import gz-sim and gz-math."""
    found = release()
    try:
        return importlib.import_module(found.sim), importlib.import_module(found.math)
    except ImportError as error:
        raise InputError(
            f"Gazebo's bindings do not load ({error}). {_how_to_install('sim', 'math')}"
        ) from error


def load_camera() -> tuple[ModuleType, ModuleType]:
    """Import gz-transport, and the module of gz-msgs that has ``Image``."""
    found = release()
    try:
        transport = importlib.import_module(found.transport)
        return transport, importlib.import_module(f"{found.msgs}.image_pb2")
    except ImportError as error:
        raise InputError(
            f"Gazebo's camera needs the bindings {found.transport} and {found.msgs} ({error}). "
            f"{_how_to_install('transport', 'msgs')}"
        ) from error


@contextmanager
def own_signal_handlers() -> Iterator[None]:
    """Restore the handlers of SIGINT and SIGTERM, which Gazebo's server takes for itself."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, handlers)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _how_to_install(*libraries: str) -> str:
    conda = "`make gazebo` in the checkout"
    if not (distribution := os.environ.get("ROS_DISTRO")):
        return f"Source your ROS installation, or run {conda}"
    packages = " ".join(f"ros-{distribution}-gz-{library}-vendor" for library in libraries)
    first = _VENDORED_FROM.get(distribution, {})
    versions = [f"gz_{one}_vendor {first[one]}" for one in libraries if one in first]
    since = f"They come with {' and '.join(versions)} or later. " if versions else ""
    return (
        f"{since}Run `sudo apt update && sudo apt install {packages}` and source ROS again. "
        f"Without ROS's own packages, run {conda}"
    )
