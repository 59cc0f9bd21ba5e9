"""The box task's graph, from which ``ros2 launch`` and ``simreal run`` both start.

``describe`` checks all that can be checked before any process starts, and fills in the defaults.
It then takes the nodes from ``node_table.NODES``, and gives each its parameters.
"""

import re
import secrets
from dataclasses import dataclass, replace
from pkgutil import resolve_name

from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.bag import storage
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.drivers import readiness
from simreal_ros.drivers.servo import link, mapping
from simreal_ros.engines.gazebo import bindings
from simreal_ros.evaluation.gate import most_trials
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import recorded_slides
from simreal_ros.pushing.planning import preflight, sweeps
from simreal_ros.pushing.policies import catalog, custom
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.resume import restart
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.bringup.graph import (
    Graph,
    membership,
    node_environment,
    page_parameters,
    scratch_folder,
)
from simreal_ros.ros.bringup.node_table import NODES, RunPlan
from simreal_ros.ros.bringup.params_file import ParamsFile
from simreal_ros.ros.bringup.settings import Settings, absolute
from simreal_ros.ros.dashboard.access import ListenAddress

# A namespace covers the clock and the transforms too, so that robots can run side by side.
_OWN_CLOCK, _OWN_FRAMES = [("/clock", "clock")], [("/tf", "tf"), ("/tf_static", "tf_static")]

_PRACTICE_BEFORE_A_GATE = 10  # pushes


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxGraph(Graph):
    """The processes of one robot's run of the box task.

    Attributes:
        rig: The rig, with all overrides.
        seed: The run's seed, whether it was given or drawn.
        settings: Those that it was made from, with the parameter file's and a resumed run's.
    """

    rig: Rig
    seed: int
    settings: Settings


def describe(settings: Settings) -> BoxGraph:
    """Checks a run's settings, and returns the graph for this process to start. Nothing moves.

    Raises:
        InputError: The options conflict, a file or a device is unusable, or the rig fails a check.
    """
    file = ParamsFile(settings)
    settings, resumed = file.settings(), None
    if settings.resume:
        resumed = restart.Restart.prepare(settings, settings.given, scratch_folder())
        settings = replace(settings, **resumed.options)
    settings.check()
    backend, overrides = settings.chosen_backend, list(settings.all_overrides)
    overrides += _backend_overrides(settings, Rig.load(settings.rig, overrides))
    rig = Rig.load(settings.rig, overrides)
    plan, notes = _plan(settings, rig, overrides)
    run = plan.settings

    chosen = {name: node for name, node in NODES.items() if node.runs(plan)}
    shared = {"use_sim_time": run.on_sim_time} | membership(chosen)
    nodes = {}
    for name, node in chosen.items():
        visible = overrides if node.knows_world else _without_world(overrides)
        parameters = shared | replace(run, overrides=tuple(visible)).parameters_for(name)
        parameters |= node.parameters(plan) | (resumed.parameters_for(name) if resumed else {})
        nodes[name] = file.completed(name, parameters)

    environment = bindings.environment(settings.namespace) | _discovery(settings, rig)
    assert run.seed is not None
    return BoxGraph(
        rig=rig,
        seed=run.seed,
        namespace="/" + settings.namespace.strip("/"),
        nodes=nodes,
        folder=plan.folder,
        environment=node_environment() | environment,
        windows={f"{backend.name}_window": list(backend.window)} if settings.gui else {},
        # A controller's clock, if any, is that of the simulator in which it runs.
        remappings=_OWN_FRAMES + ([] if backend.controller else _OWN_CLOCK),
        graces={name: node.grace for name, node in chosen.items()},
        gated=bool(settings.gate),
        drives_controller=backend.controller,
        forks=not custom.is_class(settings.policy),
        settings=settings,
        notes=notes + (resumed.notes if resumed else []),
    )


def new_seed() -> int:
    """A random seed that is short enough to type."""
    return secrets.randbelow(10**6)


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
        plan = replace(plan, **page_parameters(settings.dashboard_address))
    if settings.record:
        storage.require()
        folder = RunFolder.choose(settings.out, settings.namespace)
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
    return most_trials(settings.gate)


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
        from simreal_ros.drivers.emulator import bench  # no other driven backend needs MuJoCo

        bench.device_kind(rig)
        overrides += bench.prepare(rig, scratch_folder())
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


def _discovery(settings: Settings, rig: Rig) -> dict[str, str]:
    """A real arm stays on loopback, unless it needs a controller's, camera's or tracker's node."""
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    sees = tracker and (tracker.by_hand or (tracker.uses_camera and rig.camera.path))
    local = (backend.bus and sees) or settings.domain is not None
    return isolation.LOOPBACK if backend.real and local and not settings.network else {}


def _without_world(overrides: list[str]) -> list[str]:
    """The overrides that hold none of a simulated world's true values."""
    return [change for change in overrides if not re.match(r"\s*world\s*[.=]", change)]
