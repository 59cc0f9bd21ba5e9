"""``identify`` and ``validate`` as users call them: on files, or on objects in memory.

This module opens the files, and ``sysid`` does the work on the objects. The box task is imported
only for a recording of that task.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import sources
from simreal_ros.data.bag import decoding, poses
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.tf import TfTree
from simreal_ros.data.checks import check_joinable, checked
from simreal_ros.data.recording import Base, Recording, Selection
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.data.table.memory import Columns
from simreal_ros.data.table.series import read_columns
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.gazebo.ros2_control import LaunchArguments, plugins_in
from simreal_ros.engines.model_files import MJB, SDF, URDF, ModelFiles, format_of
from simreal_ros.sysid import identification, validation
from simreal_ros.sysid.conditions import Conditions, Gains
from simreal_ros.sysid.correction import actuators_beside
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.frame_alignment import in_model_frame
from simreal_ros.sysid.matching import joined, match_to_model
from simreal_ros.sysid.problem import Problem
from simreal_ros.sysid.validation import Validation

if TYPE_CHECKING:
    from mujoco import MjModel, MjSpec

    ModelLike: TypeAlias = str | os.PathLike[str] | MjSpec | MjModel

PathLike = str | os.PathLike[str]
SourceLike = str | os.PathLike[str] | Recording | Columns


def identify(
    model: "ModelLike",
    source: SourceLike | Sequence[SourceLike],
    *,
    fit: str | Sequence[str] = (),
    seed: int = 0,
    engine: str | None = None,
    match: Mapping[str, str] | None = None,
    namespace: str | None = None,
    topic: str | Sequence[str] = (),
    frame: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    base: Base | None = None,
    pd: Gains | None = None,
    total_mass: float | None = None,
    controllers: PathLike | Sequence[PathLike] = (),
    update_rate: int | None = None,
    xacro_args: Mapping[str, str] | None = None,
    executor: Executor | None = None,
    progress: Callable[[float], None] | None = None,
) -> FitResult:
    """Fits a simulator model's parameters to a recording, and validates them on held-out trials.

    The model is fitted on 70% of the trials and scored on the rest. It is then refitted on all of
    them, and each parameter whose change is not significant is reset. No file is written until
    the result's ``save`` is called.

    Args:
        model: An MJCF, SDF, URDF or xacro file, or an ``MjSpec`` or ``MjModel``. It is not changed.
        source: The recording. It is the path of a table, a bag, a LeRobot dataset or a run, or a
            DataFrame or a dict of arrays with a table's columns, or a ``Recording``. A list of
            these gives the trials of all.
        fit: What to fit: names such as ``"elbow.damping"``, kinds such as ``"friction"``, or
            patterns such as ``"contact_*"``. Bounds may follow, as in ``"friction=0.1:0.8"``. By
            default, the usual parameters of the recorded bodies and joints, and the delay.
        seed: Seeds the split into trials and the search. The same seed gives the same result,
            whatever the ``executor``.
        engine: ``"mujoco"`` or ``"gazebo"``, for a URDF. By default Gazebo if it is installed,
            unless the file has settings for MuJoCo.
        match: The model's name for a recorded body or joint, where the names do not show it. An
            empty name leaves the recorded one out.
        namespace: The robot's ROS namespace, in a bag of several.
        topic: The bag's topics to read. By default they are found.
        frame: The TF frames, or the named bodies, to follow.
        columns: The table's own header for a column, as in ``{"t": "stamp"}``. For a bag or a
            dataset, the topic or the feature, as in ``{"command": "/arm/commands"}``.
        base: ``"fixed"`` if a robot with a free joint was held, and ``"free"`` if it stood on the
            floor. By default the recording shows which.
        pd: The gains ``(kp, kd)`` of the PD loop that turns commanded positions into a
            ``<motor>``'s effort, or a dict of them by joint or pattern. By default those logged.
        total_mass: What the robot or the body weighed in kg, with all that it carried.
        controllers: The YAML files of gz_ros2_control, in place of those that the plugin names.
        update_rate: The rate of its controller manager in Hz, in place of the one in those files.
        xacro_args: The arguments of a xacro file, by name.
        executor: Runs the rollouts. By default there is a thread for each core.
        progress: Is called now and then with the fraction of the work that is done.

    Returns:
        The fitted parameters with their 95% confidence intervals, and the errors on the held-out
        trials before and after. Only a result that is ``improved`` gives a model.

    Raises:
        InputError: A file cannot be read, the recording cannot be of this model, or ``fit`` names
            no parameter of it.
        NotEnoughEvidence: The recording has no motion, or too few trials to hold some out.

    Examples:
        >>> found = identify("examples/arm.xml", "examples/arm_log.csv")
        >>> if found.improved:
        ...     file, compiled = found.save("corrected"), found.model()
    """
    selection = Selection(namespace, _several(topic), _several(frame), columns or {})
    conditions = Conditions(base, pd, total_mass)
    launch = _launch(controllers, update_rate, xacro_args)
    problem = _open(model, source, engine, match or {}, selection, conditions, launch)
    return identification.identify(problem, _several(fit), seed, executor, progress)


def validate(
    model: "ModelLike",
    source: SourceLike | Sequence[SourceLike],
    *,
    engine: str | None = None,
    match: Mapping[str, str] | None = None,
    namespace: str | None = None,
    topic: str | Sequence[str] = (),
    frame: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    base: Base | None = None,
    pd: Gains | None = None,
    total_mass: float | None = None,
    controllers: PathLike | Sequence[PathLike] = (),
    update_rate: int | None = None,
    xacro_args: Mapping[str, str] | None = None,
    executor: Executor | None = None,
) -> Validation:
    """Measures the sim-to-real gap: how far a model's open-loop rollouts are from a recording.

    Each trial starts from its recorded state, and gets the recorded commands. Nothing is fitted.

    Args:
        model: An MJCF, SDF, URDF or xacro file, or an ``MjSpec`` or ``MjModel``. A file that
            ``identify`` wrote is run with its delay and its encoder offsets.
        source: The recording. It is the path of a table, a bag, a LeRobot dataset or a run, or a
            DataFrame or a dict of arrays with a table's columns, or a ``Recording``. A list of
            these gives the trials of all.
        engine: ``"mujoco"`` or ``"gazebo"``, for a URDF. By default Gazebo if it is installed,
            unless the file has settings for MuJoCo.
        match: The model's name for a recorded body or joint, where the names do not show it. An
            empty name leaves the recorded one out.
        namespace: The robot's ROS namespace, in a bag of several.
        topic: The bag's topics to read. By default they are found.
        frame: The TF frames, or the named bodies, to follow.
        columns: The table's own header for a column, as in ``{"t": "stamp"}``. For a bag or a
            dataset, the topic or the feature, as in ``{"command": "/arm/commands"}``.
        base: ``"fixed"`` if a robot with a free joint was held, and ``"free"`` if it stood on the
            floor. By default the recording shows which.
        pd: The gains ``(kp, kd)`` of the PD loop that turns commanded positions into a
            ``<motor>``'s effort, or a dict of them by joint or pattern. By default those logged.
        total_mass: What the robot or the body weighed in kg, with all that it carried.
        controllers: The YAML files of gz_ros2_control, in place of those that the plugin names.
        update_rate: The rate of its controller manager in Hz, in place of the one in those files.
        xacro_args: The arguments of a xacro file, by name.
        executor: Runs the rollouts. By default there is a thread for each core.

    Returns:
        The errors in metres and radians: in all, by trial, and by body or joint.

    Raises:
        InputError: A file cannot be read, or the recording cannot be of this model.
        NotEnoughEvidence: The recording has no motion.

    Examples:
        >>> gap = validate("examples/arm.xml", "examples/arm_log.csv")
        >>> list(gap.by_part)
        ['shoulder', 'elbow']
    """
    selection = Selection(namespace, _several(topic), _several(frame), columns or {})
    conditions = Conditions(base, pd, total_mass)
    launch = _launch(controllers, update_rate, xacro_args)
    problem = _open(model, source, engine, match or {}, selection, conditions, launch)
    return validation.validate(problem, executor, actuators_beside(_path_or_object(model)))


def _open(
    model: "ModelLike",
    source: SourceLike | Sequence[SourceLike],
    engine: str | None,
    match: Mapping[str, str],
    selection: Selection,
    conditions: Conditions,
    launch: LaunchArguments | None = None,
) -> Problem:
    given_model = _path_or_object(model)
    if conditions.need_mujoco and isinstance(given_model, Path) and given_model.suffix != MJB:
        if engine == "gazebo" or format_of(given_model) == SDF:
            raise InputError("--base free, --pd and --total-mass need an MJCF or a URDF, in MuJoCo")
        engine = "mujoco"
    simulator = open_model(given_model, engine, launch)
    ranges = {name: (joint.lower, joint.upper) for name, joint in simulator.joints.items()}
    selection = replace(selection, joints=ranges)
    given = [*map(_path_or_object, source if isinstance(source, list | tuple) else [source])]
    if not given:
        raise InputError("the list of sources is empty")
    read = [_read(one, selection) for one in given]
    anywhere = {name for recording in read if recording for name in _names(recording)}
    matched = []
    for number, (one, recording) in enumerate(zip(given, read, strict=True), 1):
        label = os.path.basename(os.path.abspath(one)) if isinstance(one, Path) else str(number)
        try:
            if recording:
                elsewhere = anywhere - _names(recording)
                names = {name: own for name, own in match.items() if name not in elsewhere}
                matched.append((label, match_to_model(recording, simulator, names)))
            else:
                from simreal_ros.pushing.identification import recording_for

                matched.append((label, recording_for(simulator, one, selection, match)))
        except InputError as error:
            if len(given) == 1:
                raise
            raise InputError(f"in the source {label}, {error}") from error
    if len(matched) > 1:
        check_joinable(matched)
        matched = [(label, in_model_frame(one, simulator)) for label, one in matched]
    problem = conditions.problem(simulator, joined(matched))
    if not engine and simulator.engine == "MuJoCo" and _has_control_plugin(given_model):
        problem.notes.append(
            f"{simulator.name} ran in MuJoCo, so this says nothing of it under gz_ros2_control. "
            "For that, install Gazebo's bindings and give --engine gazebo"
        )
    return problem


def _launch(
    controllers: PathLike | Sequence[PathLike],
    update_rate: int | None,
    xacro_args: Mapping[str, str] | None,
) -> LaunchArguments:
    files = [controllers] if isinstance(controllers, str | os.PathLike) else controllers
    return LaunchArguments([*map(user_path, files)], update_rate, xacro_args or {})


def _has_control_plugin(model: object) -> bool:
    is_urdf = isinstance(model, Path) and model.suffix != MJB and format_of(model) == URDF
    return is_urdf and bool(plugins_in(ModelFiles(cast(Path, model)).root))


def _path_or_object(given: Any) -> Any:
    return user_path(given) if isinstance(given, str | os.PathLike) else given


def _read(source: object, selection: Selection) -> Recording | None:
    """None for a run of the box task, which cannot be read without the model."""
    if isinstance(source, Path):
        return None if _is_of_box_task(source) else sources.read(source, selection)
    if isinstance(source, Recording):
        return checked(source)
    if callable(getattr(source, "items", None)):
        return read_columns(cast(Columns, source), selection)
    raise InputError(
        "a source is a path, a DataFrame, a dict of arrays or a Recording, "
        f"and not a {type(source).__name__}"
    )


def _names(recording: Recording) -> set[str]:
    return {name for trial in recording.trials for name in (*trial.bodies, *trial.joints)}


def _is_of_box_task(path: Path) -> bool:
    """Whether a SOURCE is a run or a bag with the task's records or its lane in TF."""
    if sources.kind_of(path) != sources.BAG:
        return False
    parts = RunFolder.holding(path).parts
    bags = [part.bag for part in parts if part.is_recorded] if parts[1:] else [path]
    return any(_has_box_task(BagReader(bag)) for bag in bags)


def _has_box_task(bag: BagReader) -> bool:
    records = (channel.topic for channel in bag.channels() if channel.type == decoding.DIAGNOSTICS)
    boxes = (channel.topic for channel in bag.channels() if channel.topic.endswith(f"/{poses.BOX}"))
    return any(topic.endswith(("/push", "/executed")) for topic in records) or any(
        "lane" in TfTree.of_bag(bag, topic.removesuffix(poses.BOX)).frames for topic in boxes
    )


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
