"""The one description of a run's graph, from which ``ros2 launch`` and ``simreal run`` both start.

``describe`` checks all that can be checked before any process starts, and fills in the defaults.
It then takes the nodes from ``node_table.NODES``, and gives each its parameters.
"""

import atexit
import os
import re
import secrets
import shutil
import signal
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from simreal_ros.common import workers
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.bag import storage
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.drivers import readiness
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
from simreal_ros.pushing.resume import restart
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.bringup.node_table import NODES, USUAL_GRACE, RunPlan
from simreal_ros.ros.bringup.params_file import ParamsFile
from simreal_ros.ros.bringup.settings import Settings, absolute
from simreal_ros.ros.dashboard.access import ListenAddress

PAGE = "dashboard"  # the node that outlives the others, to show how they ended

# A namespace covers the clock and the transforms too, so that robots can run side by side.
_OWN_CLOCK, _OWN_FRAMES = [("/clock", "clock")], [("/tf", "tf"), ("/tf_static", "tf_static")]

_PRACTICE_BEFORE_A_GATE = 10  # pushes
_PATIENCE_OF_A_GATE = 20  # times the fewest trials in which it could pass


@dataclass(frozen=True, eq=False)
class Graph:
    """The processes of one robot's run, checked and ready to start.

    Attributes:
        rig: The rig, with all overrides.
        seed: The run's seed, whether it was given or drawn.
        namespace: The absolute ROS namespace of every node.
        nodes: Each node's parameters, by the node's name.
        folder: Where the run is recorded, if it is.
        environment: The variables that every process gets, on top of the launcher's.
        windows: The commands of programs that only show the run, and may be closed.
        settings: Those that it was made from, with the parameter file's and a resumed run's.
        notes: For the user: what could not be checked before a real arm moves, and with which
            trial a resumed run goes on.
    """

    rig: Rig
    seed: int
    namespace: str
    nodes: dict[str, Document]
    folder: RunFolder | None
    environment: dict[str, str]
    windows: dict[str, list[str]]
    settings: Settings
    notes: list[str]

    @property
    def orchestrator(self) -> str:
        """The node that begins each trial. The run has ended well when this node has."""
        return next(iter(self.nodes))

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """The topics that move into the namespace: TF and, without ros2_control, the clock.

        A controller's clock, if any, is that of the simulator in which it runs.
        """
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


def describe(settings: Settings) -> Graph:
    """Checks a run's settings, and returns the graph for this process to start. Nothing moves.

    Raises:
        InputError: The options conflict, a file or a device is unusable, or the rig fails a check.
    """
    file = ParamsFile(settings)
    settings, resumed = file.settings(), None
    if settings.resume:
        resumed = restart.Restart.prepare(settings, settings.given, _scratch_folder())
        settings = replace(settings, **resumed.options)
    settings.check()
    backend, overrides = settings.chosen_backend, list(settings.all_overrides)
    overrides += _backend_overrides(settings, Rig.load(settings.rig, overrides))
    rig = Rig.load(settings.rig, overrides)
    plan, notes = _plan(settings, rig, overrides)
    run = plan.settings

    chosen = {name: node for name, node in NODES.items() if node.runs(plan)}
    shared = {"use_sim_time": run.on_sim_time, "peers": list(chosen), "supervisor": os.getpid()}
    nodes = {}
    for name, node in chosen.items():
        visible = overrides if node.knows_world else _without_world(overrides)
        parameters = shared | replace(run, overrides=tuple(visible)).parameters_for(name)
        parameters |= node.parameters(plan) | (resumed.parameters_for(name) if resumed else {})
        nodes[name] = file.completed(name, parameters)

    environment = bindings.environment(settings.namespace) | workers.ONE_THREAD
    environment |= {isolation.LAUNCHER: str(os.getpid())} | _discovery(settings, rig)
    assert run.seed is not None
    return Graph(
        rig=rig,
        seed=run.seed,
        namespace="/" + settings.namespace.strip("/"),
        nodes=nodes,
        folder=plan.folder,
        environment=environment,
        windows={f"{backend.name}_window": list(backend.window)} if settings.gui else {},
        settings=settings,
        notes=notes + (resumed.notes if resumed else []),
    )


def new_seed() -> int:
    """A random seed that is short enough to type."""
    return secrets.randbelow(10**6)


def grace(process: str) -> int:
    """The seconds that a node or a window gets to end by itself, before it is killed."""
    return NODES[process].grace if process in NODES else USUAL_GRACE


def warning_after(backend: Backend, node: str, status: int) -> str:
    """The warning for the operator when ``node`` has exited with ``status``, or nothing.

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


def _plan(settings: Settings, rig: Rig, overrides: list[str]) -> tuple[RunPlan, list[str]]:
    """Tries out all that the nodes will need. Also returns notes on what could not be checked."""
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    run, policy = _with_defaults(settings), None
    Calibrator(rig, Estimate.load(run.calibration) if run.calibration else None)
    if backend.replays:
        recorded_slides.load(user_path(settings.source), rig)
        run = replace(run, policy="")
    elif settings.excite:
        sweeps.plan(rig)
        _check_backend(settings, rig, corrects=False)
    else:
        run, policy = _with_policy(replace(run, trials=_trials(settings)), rig)
        _check_backend(settings, rig, policy.corrects)
    nudges = bool(policy and policy.pushes > 1)
    notes = preflight.check_for_real_arm(rig, nudges) if backend.real else []
    if tracker and tracker.uses_camera and not settings.excite:
        resolve_name(tracker.code).factory(rig, run.localiser)

    plan = RunPlan(
        run,
        corrects=bool(policy and policy.corrects),
        emulated_operator=backend.emulated and _world(settings).operator,
    )
    if policy and custom.is_class(run.policy) and not catalog.saved_at(run.policy):
        plan = replace(plan, policy_code=custom.provenance(run.policy))
    if settings.dashboard:
        _check_page_address(settings)
        plan = replace(plan, conclusion=str(_scratch_folder() / "conclusion.json"))
    if settings.record:
        storage.require()
        folder = RunFolder.choose(settings.out)
        run = replace(run, out=str(folder.path))
        changes = _without_world(overrides), _without_world([*settings.all_overrides])
        record = restart.options_to_record(run, *changes)
        plan = replace(plan, settings=run, folder=folder, options_record=record)
    return plan, notes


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
        use_sim_time=settings.on_sim_time,
        frozen=settings.frozen or bool(settings.gate),
    )


def _trials(settings: Settings) -> int | None:
    """The most trials to make: a gate that stays inconclusive is given up at some point."""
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


def _backend_overrides(settings: Settings, rig: Rig) -> list[str]:
    """Changes that keep a simulated run away from real devices, and that fill in the supply."""
    backend = settings.chosen_backend
    overrides = ["camera={}"] if "camera" in rig.document and not backend.real else []
    if rig.hardware.low_supply and not rig.hardware.supply and (volts := _supply(settings, rig)):
        overrides.append(f"hardware.supply={volts}")
    if backend.emulated:
        from simreal_ros.pushing.worlds import emulator  # no other driven backend needs MuJoCo

        emulator.device_kind(rig)
        overrides += emulator.prepare(rig, _scratch_folder())
    return overrides


def _supply(settings: Settings, rig: Rig) -> float | None:
    """The volts that the servos report, or would. If they cannot be asked, the driver says why."""
    backend = settings.chosen_backend
    if backend.real:
        return link.measure_supply(rig) if backend.bus and rig.hardware.port else None
    return None if backend.replays else _world(settings).supply


def _world(settings: Settings) -> World:
    return World.load(settings.rig, settings.all_overrides, bool(settings.chosen_backend.own_scene))


def _check_backend(settings: Settings, rig: Rig, corrects: bool) -> None:
    """Refuses a rig that the backend cannot move. ``corrects`` is as in ``RunPlan``."""
    settings.check_slow_pushing(rig, corrects)
    backend = settings.chosen_backend
    if backend.scene:
        simulation.scene_for(backend, _world(settings))
    if backend.bus:
        mapping.servo_family(rig)
        if not rig.hardware.port:
            raise InputError(
                "name the arm's serial port with 'port'. `simreal doctor` lists the ports"
            )
        mapping.load_mappings(rig)
    if backend.real:
        readiness.check_alignment(rig, backend.bus)


def _check_page_address(settings: Settings) -> None:
    address = ListenAddress.parse(settings.dashboard_address)
    if settings.robots and address.port and not settings.params_file:
        raise InputError(
            "several robots cannot share the port in 'dashboard_address': leave it out, and each "
            "page takes a free one"
        )
    address.listen().close()


def _discovery(settings: Settings, rig: Rig) -> dict[str, str]:
    """A real arm stays on loopback, unless it needs a controller's, camera's or tracker's node."""
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    sees = tracker and (tracker.by_hand or (tracker.uses_camera and rig.camera.path))
    local = (backend.bus and sees) or settings.domain is not None
    return isolation.LOOPBACK if backend.real and local and not settings.network else {}


def _without_world(overrides: list[str]) -> list[str]:
    """The overrides that hold none of a simulated world's true values."""
    return [change for change in overrides if not re.match(r"\s*world\s*[.=]", change)]


def _scratch_folder() -> Path:
    """A new folder for files that the launcher and its nodes share, removed when it exits."""
    path = tempfile.mkdtemp(prefix="simreal-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)
