"""Several robots in one launch: each is a whole graph of its own, under its own namespace."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.data import run_folder
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.box_graph import BoxGraph
from simreal_ros.ros.bringup.params_file import ParamsFile
from simreal_ros.ros.bringup.settings import Settings

_MOST_ROBOTS = 50
_OWN_SETTING = re.compile(r"\s*(\w+):(.*)", re.DOTALL)  # as in left:world.friction=0.4


def names(robots: str) -> list[str]:
    """The robots' names, from a count ("3" gives robot1 to robot3) or a list ("left,right")."""
    listed = robots.replace(",", " ").split()
    if len(listed) == 1 and listed[0].isdecimal():
        listed = [
            f"robot{number + 1}" for number in range(min(int(listed[0][:9]), _MOST_ROBOTS + 1))
        ]
    if not 0 < len(set(listed)) == len(listed) <= _MOST_ROBOTS or "/" in robots:
        raise InputError(
            f"'robots' is '{robots}': give a count up to {_MOST_ROBOTS}, or different names"
        )
    return listed


def describe(settings: Settings) -> list[BoxGraph]:
    """The graph of each of ``settings.robots``, with folders side by side and seeds that count up.

    An override that begins with a robot's name, as in ``left:world.friction=0.4``, is for it alone.

    Raises:
        InputError: A graph fails a check, or two robots would share a device.
    """
    shared = ParamsFile(settings).settings()
    fleet, tracker = names(settings.robots), shared.chosen_tracker
    seed = box_graph.new_seed() if shared.seed is None else shared.seed
    if (
        settings.port
        or settings.camera
        or shared.gui
        or shared.teleoperated
        or (tracker and tracker.by_hand)
    ):
        raise InputError(
            "several robots cannot share a port, a camera, a window or a keyboard. "
            f"Name each one's devices in 'set', as in {fleet[0]}:hardware.port=/dev/ttyACM0"
        )
    changes = [_addressed(change, fleet) for change in settings.overrides]
    folder = Path(shared.out) if shared.out else run_folder.dated(namespace=settings.namespace)
    graphs = [
        box_graph.describe(
            replace(
                settings,
                namespace=posixpath.join(settings.namespace, name),
                overrides=tuple(change for whose, change in changes if whose in ("", name)),
                seed=seed + index,
                out=str(folder / name),
                given=settings.given | {"seed", "out"},
                shared_keyboard=True,
            )
        )
        for index, name in enumerate(fleet)
    ]
    used = Counter(device for one in graphs for device in _devices(one))
    if duplicates := [device for device, count in used.items() if count > 1]:
        key, device = duplicates[0]
        raise InputError(f"two of the robots have the same '{key}': {device}")
    return graphs


def _devices(one: BoxGraph) -> Iterator[tuple[str, str]]:
    """The rig's keys that name real devices, with their values. A simulated robot has none."""
    backend, hardware, camera = one.settings.chosen_backend, one.rig.hardware, one.rig.camera.path
    if backend.bus and backend.real:
        yield "hardware.port", os.path.realpath(hardware.port)
    if backend.controller:
        yield "hardware.controller", posixpath.join(one.namespace, hardware.controller)
    if camera:
        yield "camera.device", os.path.realpath(camera)


def _addressed(change: str, fleet: list[str]) -> tuple[str, str]:
    """The robot that a change is for, or nothing if it is for all; and the change."""
    own = _OWN_SETTING.fullmatch(change)
    if own and own[1] not in fleet:
        raise InputError(f"'{change}' is for a robot that is not one of: {', '.join(fleet)}")
    return (own[1], own[2]) if own else ("", change)
