"""The nodes that differ from backend to backend: what moves the box, and what sees it."""

import signal
from pkgutil import resolve_name

from simreal_ros.bringup import scratch, slow_pushing
from simreal_ros.bringup.settings import Settings, absolute
from simreal_ros.config.backends import Backend
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import alignment, supply, wiring
from simreal_ros.sim import backends
from simreal_ros.sim.world import World

Nodes = dict[str, Document]


def warning_after(backend: Backend, node: str, status: int) -> str:
    """What the operator must hear when a node has ended so; mostly nothing.

    A driver parks on any signal that it can catch, and one that dies of SIGINT had barely started.
    """
    if node != "driver" or status >= 0 or status == -signal.SIGINT:
        return ""
    if backend.controller:
        return (
            "The driver was killed. The controller finishes the motion that it was sent, and only "
            "the arm's emergency stop ends it sooner."
        )
    return (
        "The driver was killed, so the arm was not parked. It may still be holding its position: "
        "support it before you switch it off."
    )


def simulation_overrides(settings: Settings, rig: Rig) -> list[str]:
    """Changes that keep a simulated run away from real devices, and that fill in the supply."""
    backend = settings.chosen_backend
    overrides = ["camera={}"] if "camera" in rig.document and not backend.real else []
    if rig.hardware.low_supply and not rig.hardware.supply and (volts := _supply(settings, rig)):
        overrides.append(f"hardware.supply={volts}")
    if backend.emulated:
        from simreal_ros.sim.emulator import bench  # no other driven backend needs MuJoCo

        bench.device_kind(rig)
        overrides += bench.prepare(rig, scratch.folder())
    return overrides


def _supply(settings: Settings, rig: Rig) -> float | None:
    """What the servos report, or would. If they cannot be asked, the driver will say why."""
    backend = settings.chosen_backend
    if backend.real:
        return supply.measure(rig) if backend.bus and rig.hardware.port else None
    return None if backend.replays else _world(settings).supply


def _world(settings: Settings) -> World:
    return World.load(settings.rig, settings.all_overrides, bool(settings.chosen_backend.own_scene))


def moving(settings: Settings, rig: Rig, corrects: bool = False) -> Nodes:
    """``corrects`` says whether the policy sends goals for slow pushing."""
    slow_pushing.check(settings, rig, corrects)
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    camera = bool(tracker and tracker.uses_camera)
    keyboard = {"keyboard": settings.keyboard, "shared_keyboard": settings.shared_keyboard}
    console: Nodes = {"console": keyboard | {"ros2_control": backend.controller}}
    if backend.scene:
        backends.scene_for(backend, _world(settings))
        marked = not (tracker and tracker.markerless)
        simulator: Nodes = {
            "simulator": {"camera": camera, "box_marker": marked, "corrects": corrects}
        }
        return simulator | (console if settings.teleoperated else {})

    watched = not (tracker and tracker.by_hand)
    driver = {"ros2_control": backend.controller, "watch_box": watched, "corrects": corrects}
    nodes: Nodes = {"driver": driver, **console}
    if backend.bus:
        wiring.family(rig)
        if not rig.hardware.port:
            raise InputError(
                "name the arm's serial port with 'port'. `simreal doctor` lists the ports"
            )
        wiring.load(rig)
    if backend.real:
        alignment.check(rig, backend.bus)
    if backend.emulated:
        nodes["emulator"] = {"camera": camera}
        if World.load(settings.rig, settings.all_overrides).operator:
            del nodes["console"]
    return nodes


def seeing(settings: Settings, rig: Rig) -> Nodes:
    tracker = settings.chosen_tracker
    if tracker and tracker.by_hand:
        return {"tape": {"teleop": settings.teleoperated}}
    nodes: Nodes = {"meter": {"unannounced": False, "confirmed": settings.chosen_backend.driven}}
    if tracker and tracker.uses_camera:
        resolve_name(tracker.code).factory(rig, absolute(settings.localiser))
        nodes["tracker"] = {}
    return nodes
