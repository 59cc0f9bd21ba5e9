"""The nodes that differ from backend to backend: what moves the box, and what sees it."""

import atexit
import shutil
import tempfile
from pathlib import Path

from simreal_ros.bringup.settings import DRIVEN, REAL, Settings, absolute
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import wiring
from simreal_ros.sim import backends
from simreal_ros.sim.emulator import bench
from simreal_ros.sim.world import World

Nodes = dict[str, Document]


def simulation_overrides(settings: Settings, rig: Rig) -> list[str]:
    """Changes that keep a simulated run away from the devices that the rig names."""
    overrides = ["camera={}"] if "camera" in rig.document and settings.backend not in REAL else []
    if settings.backend == "emulator":
        wiring.family(rig)
        folder = tempfile.mkdtemp(prefix="simreal-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        overrides += bench.prepare(rig, Path(folder))
    return overrides


def moving(settings: Settings, rig: Rig, seed: int, rate: float) -> Nodes:
    tracker = settings.chosen_tracker
    console: Nodes = {"console": {"keyboard": settings.keyboard}}
    if settings.backend not in DRIVEN:
        backends.check(settings.backend, settings.rig, settings.overrides)
        options = {"seed": seed, "rate": rate, "gui": settings.gui, "camera": bool(tracker)}
        options["box_marker"] = tracker != "learned"
        simulator: Nodes = {"simulator": {"backend": settings.backend, **options}}
        return simulator | (console if settings.teleoperated else {})

    nodes: Nodes = {
        "driver": {
            "ros2_control": settings.backend == "ros2_control",
            "watch_box": tracker != "manual",
        },
        **console,
    }
    if settings.backend != "ros2_control":
        wiring.family(rig)
        if not rig.hardware.port:
            raise InputError(
                "name the arm's serial port with 'port'. `simreal doctor` lists the ports"
            )
        wiring.load(rig)
    if settings.backend == "emulator":
        nodes["emulator"] = {"seed": seed, "camera": tracker == "aruco"}
        if World.load(settings.rig, settings.all_overrides).operator:
            del nodes["console"]
    return nodes


def seeing(settings: Settings, rig: Rig) -> Nodes:
    tracker = settings.chosen_tracker
    if tracker == "manual":
        return {"tape": {"teleop": settings.teleoperated}}
    meter: Nodes = {"meter": {"unannounced": False, "confirmed": settings.backend in DRIVEN}}
    if tracker == "learned":
        from simreal_ros.vision.learned.network import Network  # OpenCV is slow to import

        Network.load(Path(absolute(settings.localiser))).check_rig(rig)
        return meter | {"tracker": {"localiser": absolute(settings.localiser)}}
    return meter | ({"tracker": {}} if tracker == "aruco" else {})
