"""Keeps runs apart: a simulated one from any real arm, and a real arm from other computers.

It chooses a ROS domain and the range of discovery, and has the locks that runs on one computer take
on their namespaces and devices.
"""

import os
import random
import socket
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from simreal_ros.common.errors import InputError

# Higher domains use ports that Linux also hands out at random. Domain 0 is everyone's default.
_DOMAINS = range(1, 102)
LAUNCHER = "SIMREAL_LAUNCHER"  # in a node's environment: the process that started it as its own
_OTHER_DISCOVERY = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")
# What keeps a node on this computer. ROS takes an empty variable for one that is not set.
LOOPBACK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"} | dict.fromkeys(_OTHER_DISCOVERY, "")


@contextmanager
def private_network(domain: int | None = None) -> Iterator[dict[str, str]]:
    """An environment for ROS on loopback alone: in ``domain``, or else in one that nobody uses."""
    with ExitStack() as held:
        if domain is None:
            domain = _reserve(held)
        yield os.environ | LOOPBACK | {"ROS_DOMAIN_ID": str(domain)}


def users_network(domain: int | None) -> dict[str, str]:
    """The environment for a real arm: in ``domain``, or else in the user's own."""
    return os.environ | ({} if domain is None else {"ROS_DOMAIN_ID": str(domain)})


def claim_namespace(domain: str, namespace: str) -> socket.socket:
    """Locks a namespace of a ROS domain, until the socket that is returned is closed.

    Raises:
        InputError: A run on this machine has it. The second is refused before it disturbs the
            first.
    """
    if lock := try_claim(f"run/{domain or 0}", namespace):
        return lock
    raise InputError(
        f"a run is already going on in the namespace {namespace} of ROS domain {domain or 0}: "
        "stop it, or give this one its own namespace"
    )


def claim_as_emulated(port: str) -> socket.socket | None:
    """Tells drivers on this machine that no real arm is behind the port, until it is closed."""
    return try_claim("emulator", os.path.abspath(port))


def is_emulated(port: str) -> bool:
    """Whether an emulator on this machine has claimed the serial port."""
    if claim := claim_as_emulated(port):
        claim.close()
    return claim is None


def try_claim(kind: str, name: str) -> socket.socket | None:
    """Takes the machine-wide lock on ``name`` among those of its ``kind``. None if it is taken.

    The lock is an abstract socket, which needs no file, and dies with its process.
    """
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0simreal_ros/{kind}/{zlib.crc32(os.fsencode(name))}")
    except OSError:
        lock.close()
        return None
    return lock


def _reserve(held: ExitStack) -> int:
    for domain in random.sample(_DOMAINS, len(_DOMAINS)):
        if str(domain) == os.environ.get("ROS_DOMAIN_ID") or _in_use(domain):
            continue
        if lock := try_claim("domain", str(domain)):
            held.enter_context(lock)
            return domain
    raise InputError("every ROS domain on this machine is in use: name one with --domain")


def _in_use(domain: int) -> bool:
    """DDS gives each domain 250 UDP ports from 7400 up. Its first nodes hold the lowest ones."""
    first = 7400 + 250 * domain
    for port in (first, *range(first + 10, first + 50, 2)):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                return True
    return False
