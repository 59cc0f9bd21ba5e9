"""The one description of a run's graph, from which ``ros2 launch`` and ``simreal run`` both start.

Everything that can be checked is checked here, before any process starts.
"""

import os
import re
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path

from simreal_ros.bringup import backend_nodes
from simreal_ros.bringup.settings import DRIVEN, Settings, absolute
from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config import rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.evaluation.gate import Gate
from simreal_ros.measurement import recorded_slides
from simreal_ros.policies import catalog
from simreal_ros.policies.executor import Conduct
from simreal_ros.records import bag_library
from simreal_ros.records.run_folder import RunFolder
from simreal_ros.sim.gazebo import engine
from simreal_ros.task import sweeps
from simreal_ros.task.strike import StrikePlanner

# A namespace covers the clock and the transforms too, so that robots can run side by side.
REMAPPINGS = (("/clock", "clock"), ("/tf", "tf"), ("/tf_static", "tf_static"))

# How the leader ends a gated run. Python itself ends with 1 after a crash.
VERDICT_STATUS = {"pass": 0, "fail": 4, "inconclusive": 3}

_PRACTICE_BEFORE_A_GATE, _PATIENCE_OF_A_GATE = 10, 20
_KNOW_THE_WORLD = ("simulator", "emulator")
# Seconds that a node gets to end by itself: to draw its plot, to park, or to outlive the driver.
_GRACE = {"recorder": 60, "driver": 60, "emulator": 60, "console": 60}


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
    windows: dict[str, list[str]]
    use_sim_time: bool


def grace(node: str) -> int:
    return _GRACE.get(node, 5)


def describe(settings: Settings) -> Graph:
    """The graph for this process to start."""
    settings.check()
    overrides = list(settings.all_overrides)
    overrides += backend_nodes.simulation_overrides(settings, Rig.load(settings.rig, overrides))
    rig = Rig.load(settings.rig, overrides)
    seed = secrets.randbelow(10**6) if settings.seed is None else settings.seed
    saved = catalog.saved_at(settings.policy)
    start = absolute(settings.calibration or str(saved or ""))
    Calibrator(rig, Estimate.load(start) if start else None)

    paced = settings.gui or settings.markers or bool(settings.tracker)
    rate = float(paced if settings.rate is None else settings.rate)
    lead = {"backend": settings.backend, "seed": seed, "calibration": start}
    nodes: dict[str, Document]
    if settings.backend == "replay":
        recorded_slides.load(user_path(settings.source))
        source, trials = absolute(settings.source), settings.trials or 0
        nodes = {"player": lead | {"source": source, "trials": trials, "rate": rate}}
    elif settings.excite:
        sweeps.plan(rig)
        nodes = {"exciter": {}, **backend_nodes.moving(settings, rig, seed, rate)}
    else:
        policy = _policy(settings, rig, saved) | {"seed": seed}
        nodes = {
            "trials": lead | _trials(settings) | {"policy": policy["policy"]},
            "policy": policy,
        }
        nodes |= backend_nodes.moving(settings, rig, seed, rate)
    if not settings.excite:
        nodes |= backend_nodes.seeing(settings, rig) | {"calibrator": {"calibration": start}}
    if settings.markers:
        nodes["view"] = {}
    folder = None
    if settings.record:
        bag_library.require()
        folder = RunFolder.choose(settings.out)
        nodes["recorder"] = {"out": str(folder.path)}
        nodes.get("policy", {})["save"] = str(folder.policy)

    use_sim_time = settings.backend not in DRIVEN
    shared = {
        "use_sim_time": use_sim_time,
        "rig": str(rig_file.locate(settings.rig).absolute()),
        "peers": list(nodes),
        "supervisor": os.getpid(),
    }
    return Graph(
        rig=rig,
        seed=seed,
        namespace="/" + settings.namespace.strip("/"),
        leader=next(iter(nodes)),
        nodes={name: shared | _changes(name, overrides) | own for name, own in nodes.items()},
        folder=folder,
        environment={
            **engine.environment(settings.namespace),
            # The matrices are tiny: threads would only fight over the cores.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        },
        windows={"gazebo_window": ["gz", "sim", "-g"]} if settings.gui else {},
        use_sim_time=use_sim_time,
    )


def _trials(settings: Settings) -> Document:
    """A gate that is still open after many times its fewest trials is given up."""
    if settings.gate is None:
        return {"trials": 30 if settings.trials is None else settings.trials}
    most = _PATIENCE_OF_A_GATE * (Gate(settings.gate).more_trials(1.0) or 1)
    return {
        "trials": max(most, 1000) if settings.trials is None else settings.trials,
        "gate": float(settings.gate),
        "verdict_as_status": settings.verdict_as_status,
    }


def _policy(settings: Settings, rig: Rig, saved: Path | None) -> Document:
    """The policy node's parameters. A policy that could not run on this rig is refused."""
    policy = catalog.make(settings.policy, rig)
    practice = settings.practice
    if practice is None:
        practice = 0 if saved else policy.practice
        if (
            settings.gate
            and policy.learns
            and not (saved or settings.calibration or settings.explore)
        ):
            practice = _PRACTICE_BEFORE_A_GATE
    conduct = Conduct(
        practice,
        settings.frozen or bool(settings.gate),
        settings.explore,
        float(settings.min_chance),
    )
    conduct.check(policy)
    StrikePlanner(rig)
    given = absolute(str(saved)) if saved else settings.policy
    return {"policy": given, "folder": str(Path.cwd()), **asdict(conduct)}


def _changes(node: str, overrides: list[str]) -> Document:
    """The simulated world's true values go to the node that plays it, and to no other."""
    if node not in _KNOW_THE_WORLD:
        overrides = [change for change in overrides if not re.match(r"\s*world\s*[.=]", change)]
    return {"set": overrides} if overrides else {}  # an empty list has no type, and ROS refuses it
