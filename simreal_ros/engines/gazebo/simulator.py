"""A user's model in Gazebo. Its bindings can set no parameter, so each candidate is a new world."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.engines import model_files
from simreal_ros.engines.gazebo import bindings, controller, sdf
from simreal_ros.engines.gazebo.contact import SdfContact
from simreal_ros.engines.gazebo.parameters import SdfInertia, SdfJointDynamics, SdfSize
from simreal_ros.engines.gazebo.server import RolloutAnswer, RolloutRequest, ScopedName
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.parameters import DELAY, Parameter, Part, StructuralOption, Values
from simreal_ros.engines.simulator import Episode, FreeBody, ModelJoint, Rollout

# MERGED Keeps a Gazebo process for each thread, and starts another when one has died.

_LOADS = 200  # after which a process is renewed, since each world leaves some memory behind
_local = threading.local()


class _Process:
    def __init__(self) -> None:
        self.loads, self._log = 0, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        paths = {"PYTHONPATH": sys.path, "GZ_SIM_RESOURCE_PATH": model_files.resource_folders()}
        self._child = subprocess.Popen(
            [sys.executable, "-c", f"import {RolloutRequest.__module__} as server; server.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ
            | bindings.environment(str(threading.get_ident()))
            | {name: os.pathsep.join(folders) for name, folders in paths.items()},
            start_new_session=True,  # Gazebo would take Ctrl-C for itself
        )
        weakref.finalize(self, _end, self._child, self._log)

    def ask(self, request: RolloutRequest) -> RolloutAnswer | None:
        assert self._child.stdin
        assert self._child.stdout
        self.loads += 1
        self._log.truncate(self._log.seek(0))
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            answer: RolloutAnswer | None = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.loads, answer = _LOADS, None
        return answer

    def complaints(self) -> str:
        self._log.seek(0)
        text = re.sub(r"\x1b\[[\d;]*m", "", self._log.read(2**16).decode(errors="replace"))
        text = re.sub(r"\(\d{4}-[\d :.-]+\) |\[\w+\.(cc|hh):\d+\] ?", "", text)
        lines = list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
        return " ".join(([line for line in lines if "err" in line.lower()] or lines)[:6])


def ask(request: RolloutRequest) -> RolloutAnswer | None:
    """None if the world did not load, or Gazebo died."""
    if not hasattr(_local, "process") or _local.process.loads >= _LOADS:
        _local.process = _Process()
    process: _Process = _local.process
    return process.ask(request)


def complaints() -> str:
    """What Gazebo said during this thread's last request."""
    return str(_local.process.complaints())


def _end(child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    child.kill()
    child.communicate()
    log.close()


_STEP_COST, _JOINT_COST = 1e-4, 4e-5  # s


class GazeboSimulator:
    engine = "Gazebo"

    def __init__(self, path: Path) -> None:
        bindings.release()
        try:
            self.files = ModelFiles(path)
        except InputError as error:
            ask(RolloutRequest(str(path.absolute()), 1.0, {}, {}, {}))
            raise InputError(f"Gazebo cannot load {path}: {complaints() or error}") from error
        self._name, self.notes = uuid.uuid4().hex, list[str]()
        self._contents = contents = sdf.Contents(self.files)
        self.gravity, self._parts = contents.gravity, list[Part]()
        self._links = {
            item.path[0]: ScopedName(item.path, item.base.name) for item in contents.free
        }
        self._addresses, self._mechanics = dict[str, ScopedName](), dict[str, SdfJointDynamics]()
        self.joints, self.bodies = dict[str, ModelJoint](), dict[str, FreeBody]()
        # A file that is included twice is edited once.
        for item in {item.node: item for item in reversed(contents.items)}.values():
            self._add_joints(item)
        self.cost = (_STEP_COST + _JOINT_COST * len(self.joints)) / contents.step
        answer = self._ask({}, [])
        said = complaints().replace(str(model_files.folder(self._name)), str(path.parent))
        if not answer or "Error Code" in said:  # after which it runs an empty world instead
            raise InputError(
                f"Gazebo cannot load {path}: {said or 'some of its parts are missing'}"
            )
        for item in contents.free:
            self._add_body(item, answer)
        if not contents.world:
            around = "a ground at z = 0" if contents.free else "its base fixed"
            self.notes.append(
                f"{path.name} holds no world, so it runs in a default one with {around}"
            )

    @staticmethod
    def installed() -> bool:
        return bindings.installed()

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        return [one for part in self._parts if part.bears_on(recorded) for one in part.parameters]

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]:
        return []

    def copy(self, values: Values, folder: Path) -> dict[Path, bytes | Path]:
        draft = self._draft(values)
        for mechanics in self._mechanics.values():
            mechanics.write_gains(draft, values)
        if DELAY in values:
            draft.set_delay(values[DELAY])
        return draft.finish(folder)

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        """A world in which one episode has diverged is of no use for the next."""
        tracks: list[Rollout | None] = []
        while rest := episodes[len(tracks) :]:
            answer = self._ask(values, rest)
            if not answer and len(rest) > 1:
                return tracks + [track for one in rest for track in self.rollout(values, [one])]
            if answer and answer.unthrown and answer.tracks:  # a fresh world may do better
                tracks += answer.tracks
                continue
            if answer and answer.unthrown and _is_finite(rest[0]):
                raise InputError(
                    f"Gazebo Harmonic cannot give '{answer.unthrown[0]}' the velocity that it "
                    "starts with: use its default engine, DART, with a step of a few milliseconds"
                )
            tracks += [*(answer.tracks if answer else []), None][: len(rest)]
        return tracks

    def _draft(self, values: Values) -> ModelEdits:
        draft = ModelEdits(self.files)
        for part in self._parts:
            part.write(draft, values)
        return draft

    def _ask(self, values: Values, episodes: Sequence[Episode]) -> RolloutAnswer | None:
        world = self._contents.runnable(self._draft(values), model_files.folder(self._name))
        return ask(
            RolloutRequest(
                str(model_files.lay_out(world)),
                self._contents.step,
                self._links,
                self._addresses,
                {name: one.controlled(values) for name, one in self._mechanics.items()},
                episodes,
                values.get(DELAY, self.files.delay),
                self._contents.featherstone,
            )
        )

    def _add_joints(self, item: sdf.Item) -> None:
        links = {link.name: link for link in item.links}
        carrying = {sdf.end(joint, "parent") for joint in item.moving_joints}
        for joint in item.moving_joints if not item.static else ():
            name = "::".join([*item.path, joint.name]) if joint.name in self.joints else joint.name
            link = links.get(sdf.end(joint, "child"), item.base)
            child = SdfInertia(item, link, name, free=False, last=link.name not in carrying)
            mechanics = SdfJointDynamics(
                item, joint, name, child, controller.plugin_of(self.files, joint.name)
            )
            self._parts += [mechanics, child]
            self._addresses[name], self._mechanics[name] = (
                ScopedName(item.path, joint.name),
                mechanics,
            )
            self.joints[name] = ModelJoint(
                mechanics.lower,
                mechanics.upper,
                mechanics.sliding,
                driven=True,
                servo=True,
                needs_commands=mechanics.controller.stated,
            )

    def _add_body(self, item: sdf.Item, loaded: RolloutAnswer) -> None:
        name, pose = item.path[0], loaded.poses[item.path[0]]
        massive = [link for link in item.links if link.at("inertial")] or [item.base]
        link = max(massive, key=lambda one: sdf.numbers(one.at("inertial"), ["mass"], "1")[0])
        inertia = SdfInertia(item, link, name, free=True)
        self.bodies[name] = FreeBody(
            pose[:3], pose[3:], inertia.radius, tuple(one.name for one in item.links)
        )
        if item is next(one for one in self._contents.items if one.node is item.node):
            self._parts += [SdfContact(self._contents, item, pose[:3]), SdfSize(item), inertia]


def _is_finite(episode: Episode) -> bool:
    return all(np.isfinite(np.concatenate(state)).all() for state in episode.bodies.values())
