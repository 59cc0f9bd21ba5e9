"""The one description of a run's graph, from which ``ros2 launch`` and ``simreal run`` both start.

Everything that can be checked is checked here, before any process starts.
"""

import os
import re
import secrets
import signal
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from simreal_ros.common import workers
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.bag import storage
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.drivers import alignment
from simreal_ros.drivers.servo import link, mapping
from simreal_ros.engines.gazebo import bindings
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.backends import Backend
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import recorded_slides
from simreal_ros.pushing.planning import preflight, sweeps
from simreal_ros.pushing.policies import catalog, custom
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.report.conclusion import Conclusion
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.bringup import isolation, resume, scratch
from simreal_ros.ros.bringup import settings as slow_pushing
from simreal_ros.ros.bringup.params_file import ParamsFile
from simreal_ros.ros.bringup.settings import Settings, absolute
from simreal_ros.ros.dashboard.access import ListenAddress

# MERGED The nodes that differ from backend to backend: what moves the box, and what sees it.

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
        from simreal_ros.pushing.worlds import emulator  # no other driven backend needs MuJoCo

        emulator.device_kind(rig)
        overrides += emulator.prepare(rig, scratch.folder())
    return overrides


def _supply(settings: Settings, rig: Rig) -> float | None:
    """What the servos report, or would. If they cannot be asked, the driver will say why."""
    backend = settings.chosen_backend
    if backend.real:
        return link.measure(rig) if backend.bus and rig.hardware.port else None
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
        simulation.scene_for(backend, _world(settings))
        marked = not (tracker and tracker.markerless)
        simulator: Nodes = {
            "simulator": {"camera": camera, "box_marker": marked, "corrects": corrects}
        }
        return simulator | (console if settings.teleoperated else {})

    watched = not (tracker and tracker.by_hand)
    driver = {"ros2_control": backend.controller, "watch_box": watched, "corrects": corrects}
    nodes: Nodes = {"driver": driver, **console}
    if backend.bus:
        mapping.family(rig)
        if not rig.hardware.port:
            raise InputError(
                "name the arm's serial port with 'port'. `simreal doctor` lists the ports"
            )
        mapping.load(rig)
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


# MERGED The node that serves the live page.


def serving(settings: Settings) -> Nodes:
    """An address that cannot be had is refused here, before any process starts."""
    address, tracker = ListenAddress.parse(settings.dashboard_address), settings.chosen_tracker
    if settings.robots and address.port and not settings.params_file:
        raise InputError(
            "several robots cannot share the port in 'dashboard_address': leave it out, and each "
            "page takes a free one"
        )
    address.listen().close()
    parameters = {
        "camera": bool(tracker and tracker.uses_camera),
        "ros2_control": settings.chosen_backend.controller,
        "unattended": settings.reset == "arm",
        "conclusion": str(scratch.folder() / "conclusion.json"),
    }
    return {"dashboard": parameters}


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
    overrides += simulation_overrides(settings, Rig.load(settings.rig, overrides))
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
        nodes = {"exciter": {}, **moving(settings, rig)}
    else:
        run, policy = _with_policy(replace(run, trials=_trials(settings)), rig)
        nudges = policy.pushes > 1
        own = custom.is_class(run.policy) and not catalog.saved_at(run.policy)
        code = {f"policy_{k}": v for k, v in custom.provenance(run.policy).items()} if own else {}
        nodes = {
            "trials": {"verdict_as_status": settings.verdict_as_status, **code},
            "policy": {"folder": str(Path.cwd())},
            **moving(settings, rig, policy.corrects),
        }
    notes = preflight.check_for_real_arm(rig, nudges) if backend.real else []
    if not settings.excite:
        nodes |= seeing(settings, rig) | {"calibrator": {}}
    if settings.markers:
        nodes["view"] = {}
    if settings.dashboard:
        nodes |= serving(settings)
    folder = None
    if settings.record:
        storage.require()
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
    environment = bindings.environment(settings.namespace) | workers.ONE_THREAD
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
