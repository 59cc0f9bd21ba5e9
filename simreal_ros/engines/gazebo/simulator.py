"""A user's model in Gazebo. Its bindings can set no parameter, so each candidate is a new world."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.engines.gazebo import bindings, parameters, server
from simreal_ros.engines.gazebo.parameters import SdfJointDynamics
from simreal_ros.engines.gazebo.sdf import ModelInstance, SdfModel
from simreal_ros.engines.gazebo.server import RolloutAnswer, RolloutRequest, ScopedName
from simreal_ros.engines.model_files import ModelCopy, scratch_folder
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.simulator import Episode, FreeBody, ModelJoint, Rollout, Simulator

_STEP_COST, _JOINT_COST = 1e-4, 4e-5  # s of computing for a step, and more for each joint


class GazeboSimulator(Simulator):
    """An SDF or a URDF in gz-sim, which runs in a child process."""

    engine = "Gazebo"

    def __init__(self, path: Path) -> None:
        bindings.release()
        try:
            self._model = model = SdfModel(path)
        except InputError as error:  # which Gazebo's own reason replaces, if it has one
            server.ask(RolloutRequest(str(path.absolute()), 1.0, {}, {}, {}))
            reason = server.last_errors() or error
            raise InputError(f"Gazebo cannot load {path}: {reason}") from error
        self.files, self.gravity, self._scratch = model.files, model.gravity, uuid.uuid4().hex
        self.notes, self.parameter_sets, self.joints, self.bodies = [], [], {}, {}
        self._links = {one.path[0]: ScopedName(one.path, one.base.name) for one in model.free}
        self._scoped_joints, self._dynamics = dict[str, ScopedName](), dict[str, SdfJointDynamics]()
        # A file that is included twice is edited once, as its first instance.
        firsts = {one.node: one for one in reversed(model.instances)}
        for instance in firsts.values():
            if not instance.static:
                self._add_joints(instance)
        self.cost = (_STEP_COST + _JOINT_COST * len(self.joints)) / model.step
        poses = self._loaded_poses(path)
        for instance in model.free:
            name = instance.path[0]
            position, orientation = poses[name][:3], poses[name][3:]
            links = tuple(link.name for link in instance.links)
            radius = parameters.radius_of_gyration(instance)
            self.bodies[name] = FreeBody(position, orientation, radius, links)
            if instance is firsts[instance.node]:
                self.parameter_sets += parameters.body_parameter_sets(model, instance, position)
        if not model.world:
            around = "a ground at z = 0" if model.free else "its base fixed"
            self.notes.append(
                f"{path.name} holds no world, so it runs in a default one with {around}"
            )

    @staticmethod
    def installed() -> bool:
        return bindings.installed()

    def copy(self, values: Values, folder: Path) -> ModelCopy:
        edits = self.edits(values)
        for dynamics in self._dynamics.values():
            dynamics.write_gains(edits, values)
        return edits.copy_into(folder)

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        # A world in which one episode has diverged is of no use for the next.
        done: list[Rollout | None] = []
        while rest := episodes[len(done) :]:
            answer = self._ask(values, rest)
            if not answer and len(rest) > 1:
                return done + [self.rollout(values, [one])[0] for one in rest]
            if answer and answer.unthrown and answer.rollouts:  # a fresh world may do better
                done += answer.rollouts
                continue
            if answer and answer.unthrown and _is_finite(rest[0]):
                raise InputError(
                    f"Gazebo Harmonic cannot give '{answer.unthrown[0]}' the velocity that it "
                    "starts with: use its default engine, DART, with a step of a few milliseconds"
                )
            done += [*(answer.rollouts if answer else []), None][: len(rest)]
        return done

    def _ask(self, values: Values, episodes: Sequence[Episode]) -> RolloutAnswer | None:
        world = self._model.write_world(self.edits(values), scratch_folder(self._scratch))
        return server.ask(
            RolloutRequest(
                str(world),
                self._model.step,
                self._links,
                self._scoped_joints,
                {name: one.controller_with(values) for name, one in self._dynamics.items()},
                episodes,
                values.get(DELAY, self.files.delay),
                self._model.featherstone,
            )
        )

    def _loaded_poses(self, path: Path) -> dict[str, Floats]:
        """Have Gazebo load the model, and return where it puts each free body."""
        answer = self._ask({}, [])
        said = server.last_errors().replace(str(scratch_folder(self._scratch)), str(path.parent))
        if not answer or "Error Code" in said:  # after which it runs an empty world instead
            reason = said or "some of its parts are missing"
            raise InputError(f"Gazebo cannot load {path}: {reason}")
        return answer.poses

    def _add_joints(self, instance: ModelInstance) -> None:
        for joint in instance.moving_joints:
            taken = joint.name in self.joints
            name = "::".join([*instance.path, joint.name]) if taken else joint.name
            dynamics = self._dynamics[name] = SdfJointDynamics(self._model, instance, joint, name)
            self._scoped_joints[name] = ScopedName(instance.path, joint.name)
            self.parameter_sets += parameters.joint_parameter_sets(dynamics)
            self.joints[name] = ModelJoint(
                dynamics.lower,
                dynamics.upper,
                dynamics.sliding,
                Interface.POSITION,
                needs_commands=dynamics.controller.stated,
            )


def _is_finite(episode: Episode) -> bool:
    return all(np.isfinite(np.concatenate(state)).all() for state in episode.bodies.values())
