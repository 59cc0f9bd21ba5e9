"""A user's model in Gazebo. Its bindings can set no parameter, so each candidate is a new world."""

import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.identification import scratch
from simreal_ros.identification.gazebo import process
from simreal_ros.identification.gazebo.contact import Contact
from simreal_ros.identification.gazebo.parts import Inertia, Mechanics, Size
from simreal_ros.identification.gazebo.server import Address, Answer, Request
from simreal_ros.identification.model import Body, Episode, Joint, Track
from simreal_ros.identification.parameters import DELAY, Choice, Parameter, Part, Values
from simreal_ros.sim.gazebo import controller, engine
from simreal_ros.sim.models import files, sdf
from simreal_ros.sim.models.files import Draft, ModelFiles

_STEP_COST, _JOINT_COST = 1e-4, 4e-5  # s


class GazeboModel:
    engine = "Gazebo"

    def __init__(self, path: Path) -> None:
        engine.modules()
        try:
            self.files = ModelFiles(path)
        except InputError as error:
            process.ask(Request(str(path.absolute()), 1.0, {}, {}, {}))
            raise InputError(
                f"Gazebo cannot load {path}: {process.complaints() or error}"
            ) from error
        self._name, self.notes = uuid.uuid4().hex, list[str]()
        self._contents = contents = sdf.Contents(self.files)
        self.gravity, self._parts = contents.gravity, list[Part]()
        self._links = {item.path[0]: Address(item.path, item.base.name) for item in contents.free}
        self._addresses, self._mechanics = dict[str, Address](), dict[str, Mechanics]()
        self.joints, self.bodies = dict[str, Joint](), dict[str, Body]()
        # A file that is included twice is edited once.
        for item in {item.node: item for item in reversed(contents.items)}.values():
            self._add_joints(item)
        self.cost = (_STEP_COST + _JOINT_COST * len(self.joints)) / contents.step
        answer = self._ask({}, [])
        said = process.complaints().replace(str(scratch.folder(self._name)), str(path.parent))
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

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        return [one for part in self._parts if part.bears_on(recorded) for one in part.parameters]

    def choices(self, recorded: Collection[str]) -> list[Choice]:
        return []

    def copy(self, values: Values, folder: Path) -> dict[Path, bytes | Path]:
        draft = self._draft(values)
        for mechanics in self._mechanics.values():
            mechanics.write_gains(draft, values)
        if DELAY in values:
            draft.set_delay(values[DELAY])
        return draft.finish(folder)

    def replay(self, values: Values, episodes: Sequence[Episode]) -> list[Track | None]:
        """A world in which one episode has diverged is of no use for the next."""
        tracks: list[Track | None] = []
        while rest := episodes[len(tracks) :]:
            answer = self._ask(values, rest)
            if not answer and len(rest) > 1:
                return tracks + [track for one in rest for track in self.replay(values, [one])]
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

    def _draft(self, values: Values) -> Draft:
        draft = Draft(self.files)
        for part in self._parts:
            part.write(draft, values)
        return draft

    def _ask(self, values: Values, episodes: Sequence[Episode]) -> Answer | None:
        world = self._contents.runnable(self._draft(values), scratch.folder(self._name))
        return process.ask(
            Request(
                str(files.lay_out(world)),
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
            child = Inertia(item, link, name, free=False, last=link.name not in carrying)
            mechanics = Mechanics(
                item, joint, name, child, controller.plugin_of(self.files, joint.name)
            )
            self._parts += [mechanics, child]
            self._addresses[name], self._mechanics[name] = Address(item.path, joint.name), mechanics
            self.joints[name] = Joint(
                mechanics.lower,
                mechanics.upper,
                mechanics.sliding,
                driven=True,
                servo=True,
                needs_commands=mechanics.controller.stated,
            )

    def _add_body(self, item: sdf.Item, loaded: Answer) -> None:
        name, pose = item.path[0], loaded.poses[item.path[0]]
        massive = [link for link in item.links if link.at("inertial")] or [item.base]
        link = max(massive, key=lambda one: sdf.numbers(one.at("inertial"), ["mass"], "1")[0])
        inertia = Inertia(item, link, name, free=True)
        self.bodies[name] = Body(
            pose[:3], pose[3:], inertia.radius, tuple(one.name for one in item.links)
        )
        if item is next(one for one in self._contents.items if one.node is item.node):
            self._parts += [Contact(self._contents, item, pose[:3]), Size(item), inertia]


def _is_finite(episode: Episode) -> bool:
    return all(np.isfinite(np.concatenate(state)).all() for state in episode.bodies.values())
