"""All that the launch file decides, without importing ``launch``.

The file may be included in a larger launch. Launch arguments are inherited, so those that arrive
then need not have been meant for it, and other robots may run beside its own.
"""

import itertools
import os
import posixpath
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from simreal_ros.common.errors import InputError
from simreal_ros.data import run_folder
from simreal_ros.ros.bringup import box_graph, fleet, isolation, one_off
from simreal_ros.ros.bringup.box_graph import BoxGraph
from simreal_ros.ros.bringup.graph import launch_namespace
from simreal_ros.ros.bringup.params_file import ParamsFile
from simreal_ros.ros.bringup.settings import Settings

# The arguments from which the backend and the tracker follow.
_DECIDING = ("backend", "tracker", "use_sim_time", "params_file", "namespace", "ros_namespace")


def read_arguments(configurations: Mapping[str, Any], included: bool) -> tuple[Settings, list[str]]:
    """The settings from launch's configurations, and notes on those that were ignored.

    ``configurations`` must not hold the launch file's own defaults. If the file is ``included``, an
    argument that the backend would refuse is taken to be the parent's own.
    """
    texts = {name: text for name, text in configurations.items() if text != ""}
    # What SetParameter has set; the other entries are files.
    pairs = [one for one in texts.get("global_params", ()) if isinstance(one, tuple)]
    shared: dict[str, Any] = dict(pairs)
    if "use_sim_time" in shared:
        texts.setdefault("use_sim_time", str(shared["use_sim_time"]))
    notes = []
    if included and "resume" not in texts:  # whose backend is not known yet
        deciding = {name: texts[name] for name in _DECIDING if name in texts}
        for name in _inapplicable(ParamsFile(_settings(deciding)).settings()):
            if (text := texts.pop(name, "")) and text.lower() not in ("false", "0"):
                notes.append(
                    f"'{name}' is {text}, which this backend has no use for: it is ignored"
                )
    return _settings(texts), notes


def describe_robots(settings: Settings, included: bool, held: ExitStack) -> list[BoxGraph]:
    """The graph of each robot, once it is known to share nothing with another launch.

    The locks on their namespaces, folders, controllers and keyboard are entered into ``held``.

    Raises:
        InputError: A graph fails a check, or another run has one of those.
    """
    if settings.record and not settings.resume and not ParamsFile(settings).settings().out:
        out = _new_folder(settings.namespace, held)
        settings = replace(settings, out=str(out), given=settings.given | {"out"})
    several = settings.robots and not settings.resume  # which then refuses them
    runs = fleet.describe(settings) if several else [box_graph.describe(settings)]
    for run in runs:
        domain = os.environ.get("ROS_DOMAIN_ID", "")
        held.enter_context(isolation.claim_namespace(domain, run.namespace))
        if run.folder and not _claim(held, "folder", run.folder.path):
            raise InputError(f"another run records to {run.folder.path}: give each its own 'out'")
        controller = posixpath.join(run.namespace, run.rig.hardware.controller)
        if run.settings.chosen_backend.controller and not _claim(held, f"arm{domain}", controller):
            raise InputError(f"another run drives {controller}: give each its own controller")
        if "console" in run.nodes:
            _assign_keyboard(run, included, held)
    if simulated := [run.namespace for run in runs if not run.settings.chosen_backend.real]:
        one_off.run("namespace_check", simulated[0], {"namespaces": simulated})
    return runs


def _assign_keyboard(run: BoxGraph, included: bool, held: ExitStack) -> None:
    """Lets only an arm that is alone take its go from the keyboard. Otherwise a line stops all."""
    console, first = run.nodes["console"], _claim(held, "console", os.getpid())
    if not first or (included and run.namespace != "/"):
        console["shared_keyboard"] = True
    with ExitStack() as briefly:
        if not _claim(briefly if console["shared_keyboard"] else held, "keys", os.getpid()):
            raise InputError("another arm of this launch has the keyboard: give it a namespace too")


def _settings(texts: Mapping[str, Any]) -> Settings:
    values = Settings.from_launch(texts)
    values["namespace"] = launch_namespace(texts)
    return Settings(**values, given=frozenset(values))


def _inapplicable(settings: Settings) -> list[str]:
    """The arguments that this backend would refuse, and whose names a parent may well use."""
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    applies = {
        "port": backend.bus and backend.real,
        "camera": backend.real and tracker and tracker.uses_camera,
        "network": backend.real,
        "source": backend.replays,
        "model": backend.own_scene,
        "gui": backend.window,
        "rate": settings.on_sim_time and not backend.driven,
    }
    return [name for name in applies if not applies[name]]


def _new_folder(namespace: str, held: ExitStack) -> Path:
    """A name for the run's folder that no other launch of the same second can choose."""
    dated = run_folder.dated(namespace=namespace)
    numbered = (dated.with_name(f"{dated.name}_{number}") for number in itertools.count(2))
    names = itertools.chain([dated], numbered)
    return next(name for name in names if not name.exists() and _claim(held, "name", name))


def _claim(held: ExitStack, kind: str, name: object) -> bool:
    claim = isolation.try_claim(kind, str(name))
    return bool(claim and held.enter_context(claim))
