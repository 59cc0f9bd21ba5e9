"""The one description of a run's graph, from which ``ros2 launch`` and ``simreal run`` both start.

Everything that can be checked is checked here, before any process starts.
"""

import os
import re
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from simreal_ros.bringup import backend_nodes, isolation, page_node, resume
from simreal_ros.bringup.params_file import ParamsFile
from simreal_ros.bringup.settings import Settings, absolute
from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config import rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.evaluation import workers
from simreal_ros.evaluation.gate import Gate
from simreal_ros.measurement import recorded_slides
from simreal_ros.policies import catalog, custom
from simreal_ros.policies.base import Policy
from simreal_ros.policies.executor import PolicyExecutor
from simreal_ros.records import bag_library
from simreal_ros.records.run_folder import RunFolder
from simreal_ros.report.conclusion import Conclusion
from simreal_ros.sim.gazebo import engine
from simreal_ros.task import description, sweeps

PAGE = "dashboard"  # the node that outlives the others, to show how they ended

# A namespace covers the clock and the transforms too, so that robots can run side by side.
_OWN_CLOCK, _OWN_FRAMES = [("/clock", "clock")], [("/tf", "tf"), ("/tf_static", "tf_static")]

_PRACTICE_BEFORE_A_GATE, _PATIENCE_OF_A_GATE = 10, 20
_KNOW_THE_WORLD = ("simulator", "emulator")
# Seconds that a node gets to end by itself: to draw its plot, to park, or to outlive the driver.
_GRACE = {"recorder": 60, "driver": 60, "emulator": 60, "console": 60, "dashboard": 90}


@dataclass(frozen=True, eq=False)
class Graph:
    """``nodes`` has each node's parameters. The run ends well when ``leader`` does.

    ``windows`` has the commands of programs that only show the run, and may be closed.
    ``settings`` are those that it was made from, with the parameter file's.
    ``notes`` say what could not be checked before a real arm moves, and where a resumed run is.
    """

    rig: Rig
    seed: int
    namespace: str
    leader: str
    nodes: dict[str, Document]
    folder: RunFolder | None
    environment: dict[str, str]
    windows: dict[str, list[str]]
    settings: Settings
    notes: list[str]

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """A controller's clock, if any, is that of the simulator in which it runs."""
        return _OWN_FRAMES + ([] if self.settings.chosen_backend.controller else _OWN_CLOCK)

    @property
    def keeps_to_loopback(self) -> bool:
        """Whether a real arm's nodes are hidden from other computers."""
        return isolation.LOOPBACK.items() <= self.environment.items()

    def conclude(self, conclusion: Conclusion) -> None:
        """Tells the live page, if there is one, how the run has ended, and where its report is."""
        if PAGE in self.nodes:
            report = self.folder.report.absolute() if self.folder else None
            named = replace(conclusion, report=str(report) if report and report.exists() else "")
            named.save(Path(self.nodes[PAGE]["conclusion"]))


def grace(node: str) -> int:
    return _GRACE.get(node, 5)


def describe(settings: Settings) -> Graph:
    """The graph for this process to start."""
    file = ParamsFile(settings)
    settings = file.settings()
    resumed = resume.Resumption.of(settings) if settings.resume else None
    settings = resumed.settings if resumed else settings
    settings.check()
    backend, overrides = settings.chosen_backend, list(settings.all_overrides)
    overrides += backend_nodes.simulation_overrides(settings, Rig.load(settings.rig, overrides))
    rig = Rig.load(settings.rig, overrides)
    run = _with_defaults(settings)
    Calibrator(rig, Estimate.load(run.calibration) if run.calibration else None)

    nodes: dict[str, Document]
    nudges = False
    if backend.replays:
        recorded_slides.load(user_path(settings.source), rig)
        run, nodes = replace(run, policy=""), {"player": {}}
    elif settings.excite:
        sweeps.plan(rig)
        nodes = {"exciter": {}, **backend_nodes.moving(settings, rig)}
    else:
        run, policy = _with_policy(replace(run, trials=_trials(settings)), rig)
        nudges = policy.pushes > 1
        own = custom.is_class(run.policy) and not catalog.saved_at(run.policy)
        code = {f"policy_{k}": v for k, v in custom.provenance(run.policy).items()} if own else {}
        nodes = {
            "trials": {"verdict_as_status": settings.verdict_as_status, **code},
            "policy": {"folder": str(Path.cwd())},
            **backend_nodes.moving(settings, rig, policy.corrects),
        }
    notes = description.check_for_real_arm(rig, nudges) if backend.real else []
    if not settings.excite:
        nodes |= backend_nodes.seeing(settings, rig) | {"calibrator": {}}
    if settings.markers:
        nodes["view"] = {}
    if settings.dashboard:
        nodes |= page_node.serving(settings)
    folder = None
    if settings.record:
        bag_library.require()
        folder = RunFolder.choose(settings.out)
        run, nodes["recorder"] = replace(run, out=str(folder.path)), {}
        nodes.get("policy", {})["save"] = str(folder.policy)
        changes = _public(overrides), _public([*settings.all_overrides])
        nodes.get("trials", {})["run_options"] = resume.options_to_record(run, *changes)
    if resumed:
        nodes = {name: own | resumed.parameters_for(name) for name, own in nodes.items()}
        notes += resumed.notes

    shared = {"use_sim_time": settings.on_sim_time, "peers": list(nodes), "supervisor": os.getpid()}
    nodes = {name: shared | _options(name, run, overrides) | own for name, own in nodes.items()}
    environment = engine.environment(settings.namespace) | workers.ONE_THREAD
    environment |= {isolation.LAUNCHER: str(os.getpid())} | _discovery(settings, rig)
    assert run.seed is not None
    return Graph(
        rig=rig,
        seed=run.seed,
        namespace="/" + settings.namespace.strip("/"),
        leader=next(iter(nodes)),
        nodes={name: file.completed(name, chosen) for name, chosen in nodes.items()},
        folder=folder,
        environment=environment,
        windows={f"{backend.name}_window": list(backend.window)} if settings.gui else {},
        settings=settings,
        notes=notes,
    )


def new_seed() -> int:
    return secrets.randbelow(10**6)


def _discovery(settings: Settings, rig: Rig) -> dict[str, str]:
    """A real arm stays on loopback, unless it needs a controller's, camera's or tracker's node."""
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    sees = tracker and (tracker.by_hand or (tracker.uses_camera and rig.camera.path))
    local = (backend.bus and sees) or settings.domain is not None
    return isolation.LOOPBACK if backend.real and local and not settings.network else {}


def _with_defaults(settings: Settings) -> Settings:
    """Fills in what was left open, and makes the paths absolute for the nodes."""
    saved, tracker = catalog.saved_at(settings.policy), settings.chosen_tracker
    watched = settings.gui or settings.markers or settings.dashboard or bool(settings.tracker)
    return replace(
        settings,
        rig=str(rig_file.locate(settings.rig).absolute()),
        seed=new_seed() if settings.seed is None else settings.seed,
        rate=float(watched or not settings.on_sim_time if settings.rate is None else settings.rate),
        calibration=absolute(settings.calibration or str(saved or "")),
        source=absolute(settings.source),
        tracker=tracker.name if tracker else None,
        localiser=absolute(settings.localiser),
        frozen=settings.frozen or bool(settings.gate),
    )


def _trials(settings: Settings) -> int | None:
    """A gate that is still open after many times its fewest trials is given up."""
    if settings.gate is None or settings.trials is not None:
        return settings.trials
    return max(_PATIENCE_OF_A_GATE * (Gate(settings.gate).more_trials(1.0) or 1), 1000)


def _with_policy(run: Settings, rig: Rig) -> tuple[Settings, Policy]:
    """Fills in the policy's file and its practice. One that cannot run on this rig is refused."""
    policy, saved = catalog.make(run.policy, rig), catalog.saved_at(run.policy)
    if run.practice is None and not saved:
        untrained = run.gate and policy.learns and not (run.calibration or run.explore)
        run = replace(run, practice=_PRACTICE_BEFORE_A_GATE if untrained else policy.practice)
    PolicyExecutor(policy, run)
    return replace(run, policy=absolute(str(saved))) if saved else run, policy


def _options(node: str, run: Settings, overrides: list[str]) -> Document:
    """The simulated world's true values go to the node that plays it, and to no other."""
    if node not in _KNOW_THE_WORLD:
        overrides = _public(overrides)
    return replace(run, overrides=tuple(overrides)).parameters_for(node)


def _public(overrides: list[str]) -> list[str]:
    return [change for change in overrides if not re.match(r"\s*world\s*[.=]", change)]
