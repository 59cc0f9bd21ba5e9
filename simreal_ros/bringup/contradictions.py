"""Tells the options that a resumed run must keep from those of the machine that it runs on."""

import json
from collections.abc import Iterator
from typing import Any

from simreal_ros.bringup.settings import Settings, absolute
from simreal_ros.bringup.stored_run import StoredRun
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config import documents
from simreal_ros.config.documents import Document
from simreal_ros.config.options import OPTIONS
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.policies import catalog, custom
from simreal_ros.records import run_parts

# These hold for one start only.
OF_THE_MACHINE = (
    *("port", "camera", "domain", "dashboard", "dashboard_address", "markers", "gui", "rate"),
    *("peer_timeout", "params_file", "resume", "out", "record", "robots", "network"),
)
# These are carried on unless they are given anew.
REPLACEABLE = ("localiser", "namespace", "use_sim_time")
DEVICES = (
    *("hardware.port", "hardware.baud", "hardware.controller", "camera.device"),
    *("hardware.aligned_on", "hardware.max_tool_speed"),
)


def is_given(settings: Settings, name: str) -> bool:
    value = getattr(settings, name)
    return value != OPTIONS[name].default or (
        name in settings.given and value not in ("", (), None)
    )


def refuse(settings: Settings, run: StoredRun) -> None:
    """An option may be repeated as the run had it, so that its command can be typed again."""
    for problem in _problems(settings, run):
        raise InputError(f"{run.folder.path} cannot be resumed with these options: {problem}")


def _problems(settings: Settings, run: StoredRun) -> Iterator[str]:
    info = run.info
    if settings.robots:
        yield "'robots' starts several runs. Resume each robot's own folder"
    if not settings.record:
        yield "'record' is off, and a run's trials must all be on record"
    if settings.out and (
        run_parts.folder_of(user_path(settings.out)).path.resolve() != run.folder.path.resolve()
    ):
        yield "'out' names another folder, and a run goes on in its own"
    compared_by_content = ("rig", "overrides", "model", "policy", "calibration")
    for name, had in run.options.items():
        if name in OPTIONS and name not in (*REPLACEABLE, *compared_by_content):
            value = getattr(settings, name)
            if is_given(settings, name) and value != had and (value or had):
                yield f"'{name}' is {_shown(value)}, and the run's is {_shown(had)}"
    if is_given(settings, "policy") and not _is_its_policy(settings.policy, run):
        began = f"a saved {info.policy}" if info.trained else info.policy
        yield f"'policy' is {settings.policy}, and the run began with {began}"
    if info.code and custom.provenance(info.policy).get("sha256") != info.code["sha256"]:
        yield f"the 'policy' {info.policy} has been edited since it ran from {info.code['file']}"
    if (
        settings.calibration
        and _plain(Estimate.load(settings.calibration).to_document()) != info.start
    ):
        yield f"'calibration' is {settings.calibration}, which the run did not begin with"
    if settings.model and absolute(settings.model) != (run.world and run.world.model):
        yield f"'model' is {settings.model}, which the run did not have"
    yield from _rig_problems(settings, run)


def _is_its_policy(given: str, run: StoredRun) -> bool:
    if saved := catalog.saved_at(given):
        return bool(_plain(documents.load(saved)) == run.info.trained)
    return given == run.info.policy and not run.info.trained


def _rig_problems(settings: Settings, run: StoredRun) -> Iterator[str]:
    rig, had = run.info.rig, run.options["overrides"]
    if is_given(settings, "rig"):
        named = Rig.load(settings.rig, had)
        if named.name != rig.name:
            yield f"'rig' is {named.name}, and the run's is {rig.name}"
        for key, value, stored in _differences(_plain(named.document), rig.document):
            yield f"'rig' has '{key}' as {_shown(value)}, and the run has {_shown(stored)}"
        if named.urdf != rig.urdf:
            yield "'rig' has another URDF than the run had"
    whole: Document = rig.document | {"world": json.loads(run.world.to_json()) if run.world else {}}
    changed = documents.override(whole, [one for one in settings.overrides if one not in had])
    for key, value, stored in _differences(changed, whole):
        if run.world or not key.startswith("world."):
            yield f"'set' makes '{key}' {_shown(value)}, and the run has {_shown(stored)}"


def _differences(new: Any, old: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key, other than a device's, with its two values."""
    if isinstance(new or {}, dict) and isinstance(old or {}, dict) and (new or old):
        new, old = new or {}, old or {}
        for name in dict.fromkeys([*new, *old]):
            yield from _differences(new.get(name), old.get(name), f"{key}.{name}".lstrip("."))
    elif new != old and key not in DEVICES:
        yield key, new, old


def _plain(document: Document) -> Any:
    """As it is once it has been stored."""
    return json.loads(json.dumps(document, default=str))


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value in (None, "") else str(value)
