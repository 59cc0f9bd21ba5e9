"""The one description of a run's graph, from which ``ros2 launch`` and ``simreal run`` both start.

Everything that can be checked is checked here, before any process starts.
"""

import os
import re
import secrets
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.errors import InputError
from simreal_ros.measurement import recorded_slides
from simreal_ros.model import rig_file
from simreal_ros.model.documents import Document
from simreal_ros.model.rig import Rig
from simreal_ros.model.strike import StrikePlanner
from simreal_ros.records import bag_library
from simreal_ros.records.run_folder import RunFolder
from simreal_ros.sim import backends

BACKENDS = (*backends.NAMES, "replay")

# A namespace covers the clock and the transforms too, so that robots can run side by side.
REMAPPINGS = (("/clock", "clock"), ("/tf", "tf"), ("/tf_static", "tf_static"))


@dataclass(frozen=True)
class Settings:
    """What the user chose. docs/reference.md describes each."""

    backend: str = "builtin"
    rig: str = "gym"
    overrides: tuple[str, ...] = ()
    trials: int | None = None
    seed: int | None = None
    calibration: str = ""
    source: str = ""
    record: bool = True
    out: str = ""
    namespace: str = ""
    rate: float | None = None
    gui: bool = False
    markers: bool = False


@dataclass(frozen=True)
class Graph:
    """``nodes`` has each node's parameters. The run ends well when ``leader`` does.

    ``windows`` has the commands of programs that only show the run, and may be closed.
    """

    rig: Rig
    seed: int
    namespace: str
    leader: str
    nodes: dict[str, Document]
    folder: RunFolder | None
    environment: dict[str, str]
    windows: dict[str, list[str]] = field(default_factory=dict)
    use_sim_time: bool = True


def describe(settings: Settings) -> Graph:
    """The graph for this process to start."""
    _check(settings)
    rig = Rig.load(settings.rig, settings.overrides)
    seed = secrets.randbelow(10**6) if settings.seed is None else settings.seed
    start = _absolute(settings.calibration)
    Calibrator(rig, Estimate.load(start) if start else None)

    watched = settings.gui or settings.markers
    rate = float(watched if settings.rate is None else settings.rate)
    lead = {"backend": settings.backend, "seed": seed, "calibration": start}
    nodes: dict[str, Document]
    if settings.backend == "replay":
        recorded_slides.load(Path(settings.source).expanduser())
        source, trials = _absolute(settings.source), settings.trials or 0
        nodes = {"player": lead | {"source": source, "trials": trials, "rate": rate}}
    else:
        backends.check(settings.backend, settings.rig, settings.overrides)
        StrikePlanner(rig)
        nodes = {
            "trials": lead | {"trials": 30 if settings.trials is None else settings.trials},
            "policy": {},
            "simulator": {
                "backend": settings.backend,
                "seed": seed,
                "rate": rate,
                "gui": settings.gui,
            },
        }
    nodes |= {"meter": {"unannounced": False}, "calibrator": {"calibration": start}}
    if settings.markers:
        nodes["view"] = {}
    folder = None
    if settings.record:
        bag_library.require()
        folder = RunFolder.choose(settings.out)
        nodes["recorder"] = {"out": str(folder.path)}

    return Graph(
        rig=rig,
        seed=seed,
        namespace="/" + settings.namespace.strip("/"),
        leader=next(iter(nodes)),
        nodes={name: _shared(settings, name, list(nodes)) | own for name, own in nodes.items()},
        folder=folder,
        environment={
            "GZ_IP": "127.0.0.1",
            "GZ_PARTITION": f"simreal_{os.getpid()}",
            # The matrices are tiny: threads would only fight over the cores.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        },
        windows={"gazebo_window": ["gz", "sim", "-g"]} if settings.gui else {},
    )


def _shared(settings: Settings, node: str, peers: list[str]) -> Document:
    parameters: Document = {
        "use_sim_time": True,
        "rig": str(rig_file.locate(settings.rig).absolute()),
        "peers": peers,
        "supervisor": os.getpid(),
    }
    # The stand-in world's true values go to the simulator alone.
    overrides = [
        setting
        for setting in settings.overrides
        if node == "simulator" or not re.match(r"\s*world\s*[.=]", setting)
    ]
    # An empty list has no type, and ROS refuses it.
    return parameters | ({"set": overrides} if overrides else {})


def _check(settings: Settings) -> None:
    if settings.backend not in BACKENDS:
        raise InputError(f"there is no backend '{settings.backend}': use {', '.join(BACKENDS)}")
    if (settings.backend == "replay") != bool(settings.source):
        raise InputError("the replay backend needs a 'source', and no other takes one")
    for name, high in (("trials", 10**9), ("seed", 2**31 - 1), ("rate", 1000)):
        value = getattr(settings, name)
        if value is not None and not 0 <= value <= high:
            raise InputError(f"'{name}' is {value}, and must be from 0 to {high}")
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", settings.namespace, re.ASCII):
        raise InputError(
            f"'{settings.namespace}' is not a ROS namespace: each part takes letters, digits and "
            "underscores, and does not begin with a digit"
        )
    if settings.gui and settings.backend != "gazebo":
        raise InputError("'gui' opens Gazebo's window, so it needs the gazebo backend")
    if settings.gui and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("Gazebo's window needs a screen, and DISPLAY is not set")
    if settings.gui and not shutil.which("gz"):
        raise InputError("Gazebo's window needs the `gz` command: activate Gazebo's environment")


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute()) if path else ""
