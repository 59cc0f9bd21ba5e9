"""A user's model in Gazebo. Its bindings can set no parameter, so each candidate is a new world."""

import copy
import math
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, JointSeries, Recording
from simreal_ros.engines import drives
from simreal_ros.engines.gazebo import bindings, parameters, ros2_control, server, xacro_files
from simreal_ros.engines.gazebo.controller import JointDrive
from simreal_ros.engines.gazebo.parameters import SdfJointDynamics
from simreal_ros.engines.gazebo.patch import PATCH, SourceFiles
from simreal_ros.engines.gazebo.ros2_control import OVERLAY, ControlPlugin, LaunchArguments
from simreal_ros.engines.gazebo.sdf import ModelInstance, SdfModel
from simreal_ros.engines.gazebo.server import RolloutAnswer, RolloutRequest, ScopedName
from simreal_ros.engines.gazebo.stand_in import KinematicServos
from simreal_ros.engines.model_files import (
    ModelCopy,
    ModelEdits,
    check_step,
    scratch_folder,
)
from simreal_ros.engines.parameters import DELAY, ParameterSet, Values
from simreal_ros.engines.simulator import (
    Episode,
    FreeBody,
    ModelJoint,
    Rollout,
    Simulator,
    joint_logs,
)

_STEP_COST, _JOINT_COST = 1e-4, 4e-5  # s of computing for a step, and more for each joint
_NO_LIMIT = 1e6
_SUSTAINED = 0.1  # s over which a recorded speed is taken


class GazeboSimulator(Simulator):
    """An SDF, a URDF or a xacro file in gz-sim, which runs in a child process."""

    engine = "Gazebo"
    _plugin: ControlPlugin | None

    def __init__(self, path: Path, launch: LaunchArguments | None = None) -> None:
        bindings.release()
        self._launch, self._plugin = launch or LaunchArguments(), None
        self.name, self.notes, content, sources = path.name, [], None, None
        if xacro_files.is_xacro(path):
            path, content, sources = xacro_files.expand(path, self._launch.xacro_args)
        elif self._launch.xacro_args:
            raise InputError(f"--xacro-arg is for a xacro file, and {path} holds no macros")
        try:
            self._model = model = self._opened(path, content)
        except InputError as error:  # which Gazebo's own reason replaces, if it has one
            server.ask(RolloutRequest(str(path.absolute()), 1.0, {}, {}, {}))
            reason = server.last_errors() or error
            raise InputError(f"Gazebo cannot load {path}: {reason}") from error
        self.files, self.gravity, self._scratch = model.files, model.gravity, uuid.uuid4().hex
        check_step(model.step, path)
        self._lifted = dict[str, float]()  # limits of zero, which stand for none
        self._sources = sources or list(self.files.documents)
        self._drives = dict[str, JointDrive]()
        self.parameter_sets, self.joints, self.bodies = [], {}, {}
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

    def for_recording(self, recording: Recording) -> Simulator:
        if not (logs := joint_logs(recording)):
            return self
        if recording.base == "free":
            raise InputError("a robot with a free base runs in MuJoCo: give --engine mujoco")
        other = copy.copy(self)
        other.notes, other.joints, other._drives = [*self.notes], {**self.joints}, {**self._drives}
        tracked = {name for trial in recording.trials for name in trial.bodies}
        for instance in self._model.instances:
            own = [n for n, at in self._scoped_joints.items() if at == (instance.path, n)]
            wheels = sum(math.isinf(self.joints[name].upper) for name in own if name in logs)
            base = instance.path[0]
            if base in self.bodies.keys() - tracked and logs.keys() & own and wheels < 2:
                raise InputError(
                    f"nothing holds '{base}' in {self.name}, but only its joints were logged. "
                    "If it was clamped, give it a fixed joint whose parent is 'world'. "
                    "If not, log its pose"
                )
            other._infer_drives(instance, own, recording)
            if logs.keys() & own and not instance.static:
                other._obey_plugin(instance, own, logs)
        if not other._plugin and (self._launch.controllers or self._launch.update_rate):
            raise InputError(
                "--controllers and --update-rate are for gz_ros2_control, and in "
                f"{self.name} that plugin drives none of the recorded joints"
            )
        idle = [name for name, joint in other.joints.items() if joint.driven and name not in logs]
        other._lifted = {
            f"{name}.{kind}": _NO_LIMIT
            for name, one in self._dynamics.items()
            for kind in one.zero_limits
            if kind == "speed_limit" or other._drives[name].interface or other._drives[name].mimic
        }
        if other._lifted:
            other.notes.append(
                "a limit of 0 would stall a joint in Gazebo, so it is lifted: "
                + ", ".join(other._lifted)
            )
        if idle:
            other.notes.append(f"not logged, and so held at zero: {', '.join(map(repr, idle))}")
        if other._plugin and not tracked and all(map(other._is_servo, logs.keys() & self.joints)):
            other.stand_in = KinematicServos(other, self._model.step, copy.copy(other)._drives_with)
        return other

    def edits(self, values: Values) -> ModelEdits:
        return super().edits({**self._lifted, **values})

    def copy(self, values: Values, folder: Path) -> ModelCopy:
        edits = self.edits(values)
        for dynamics in self._dynamics.values():
            dynamics.write_gains(edits, values)
        if not (plugin := self._plugin):
            return edits.copy_into(folder)
        overlay, patch = (folder.absolute() / name for name in (OVERLAY, PATCH))
        plugin.write_for_gazebo(edits, values, overlay)
        files = edits.copy_into(folder)
        if values:
            files[overlay] = plugin.overlay(values)
            files[patch] = self._maker.patch({**self._lifted, **values}, plugin, self._dynamics)
        return files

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
                self._drives_with(values),
                episodes,
                values.get(DELAY, self.files.delay),
                self._model.featherstone,
            )
        )

    def _drives_with(self, values: Values) -> dict[str, JointDrive]:
        loop = self._plugin.loop_with(values) if self._plugin else None
        return {
            name: drive._replace(
                controller=self._dynamics[name].controller_with(values),
                loop=drive.loop and loop,
                limits=self._dynamics[name].limits_with(values),
            )
            for name, drive in self._drives.items()
        }

    def _opened(self, path: Path, content: bytes | None) -> SdfModel:
        """The model as Gazebo takes it: with gz_ros2_control, nobody obeys a comment's delay."""
        model = SdfModel(path, content)
        files = model.files
        if not (files.delay or files.offsets) or not any(
            map(ros2_control.plugins_of, model.instances)
        ):
            return model
        self.notes.append(
            f"the delay or the offsets in the comments of {path.name} are left out: "
            "gz_ros2_control applies neither"
        )
        return SdfModel(path, files.without_delay_or_offsets())

    def _loaded_poses(self, path: Path) -> dict[str, Floats]:
        """Have Gazebo load the model, and return where it puts each free body."""
        answer = self._ask({}, [])
        said = server.last_errors().replace(str(scratch_folder(self._scratch)), str(path.parent))
        if not answer or "Error Code" in said:  # after which it runs an empty world instead
            reason = said or "some of its parts are missing"
            if "could not be resolved" in said:
                reason += " Source the workspace that has that package: `source install/setup.bash`"
            raise InputError(f"Gazebo cannot load {path}: {reason}")
        return answer.poses

    def _infer_drives(self, instance: ModelInstance, own: list[str], recording: Recording) -> None:
        """Decide what drives those of a model's joints that have no controller plugin."""
        followers = drives.mimics(instance.node)
        found = {
            name: interface
            for name, interface in drives.interfaces(instance.node, recording).items()
            if name in own and not self._drives[name].controller.stated
        }
        logs = joint_logs(recording)
        for name, interface in found.items():
            mimic, holds = followers.get(name), interface not in (None, Interface.EFFORT)
            self._drives[name] = JointDrive(self._drives[name].controller, interface, holds, mimic)
            # A mimic's own commands only repeat its leader's, so they are accepted and not used.
            redundant = mimic and any(one.command for one in logs.get(name, ()))
            self.joints[name] = self.joints[name]._replace(
                interface=Interface.POSITION if redundant else interface,
                needs_commands=holds,
                coupled_to=(mimic.leader,) if mimic else (),
            )
        for name in found.keys() & followers.keys():
            leader = self._drives[followers[name].leader]
            if leader.controller.by_force or not leader.holds:
                raise InputError(
                    f"'{name}' mimics '{followers[name].leader}', which no stiff servo drives, and "
                    "in Gazebo a mimic does not load its leader. Run a URDF with --engine mujoco"
                )
        if set(found.values()) - {Interface.POSITION}:
            self.notes.append(f"{self.name} runs with {drives.described(found, followers)}")

    def _obey_plugin(
        self, instance: ModelInstance, own: list[str], logs: dict[str, list[JointSeries]]
    ) -> None:
        """Put a recorded model's joints under its gz_ros2_control plugin, if it has one."""
        nodes = ros2_control.plugins_of(instance)
        own = [name for name in own if not self._drives[name].controller.stated]
        if not (nodes and logs.keys() & own):
            return
        if self._plugin or nodes[1:]:
            raise InputError(
                f"the recorded joints of {self.name} are under several gz_ros2_control plugins, "
                "each with a gain of its own: give each robot's description on its own"
            )
        plugin = self._plugin = ControlPlugin(self.files, instance.node, nodes[0], self._launch)
        self._maker, self.self_contained = SourceFiles(self._sources), True
        self._dynamics, replaced = {**self._dynamics}, dict[ParameterSet, ParameterSet]()
        for name in own:
            drive, old = self._drives[name], self._dynamics[name]
            if drive.interface and any(one.command for one in logs.get(name, ())):
                plugin.check(name, drive.interface)
                if drive.interface is Interface.POSITION:
                    plugin.offer_gain(name)
            if drive.mimic and plugin.frees(name):
                drive = JointDrive(drive.controller, None)
                self.notes.append(f"'{name}' is no mimic, since <ros2_control> switches that off")
            if plugin.lists(name) and drive.mimic and drive.mimic.offset:
                drive = drive._replace(mimic=drive.mimic._replace(offset=0.0))
                self.notes.append(f"gz_ros2_control ignores the offset of the mimic '{name}'")
            if plugin.lists(name):
                self._drives[name] = drive._replace(loop=plugin.loop)
            else:  # so nothing moves it, whether it is a mimic or not
                self._drives[name] = JointDrive(drive.controller, None)
                self.joints[name] = self.joints[name]._replace(needs_commands=False)
                self.notes.append(f"'{name}' swings freely, since <ros2_control> does not list it")
            if self._is_servo(name):
                new = self._dynamics[name] = old.as_velocity_servo(_reached(logs.get(name, [])))
                replaced |= {old: new, old.child: new.child}
        self.parameter_sets = [plugin, *(replaced.get(one, one) for one in self.parameter_sets)]
        gain, rate, _ = plugin.loop
        self.notes += [
            f"{self.name} runs by the law of gz_ros2_control, at {rate} Hz and a "
            f"{ros2_control.GAIN} of {gain:g}, with no delay and no offsets",
            *plugin.notes,
        ]

    def _is_servo(self, joint: str) -> bool:
        """Whether gz_ros2_control gives a joint velocities."""
        drive = self._drives[joint]
        return bool(drive.loop and (drive.holds or drive.mimic))

    def _add_joints(self, instance: ModelInstance) -> None:
        for joint in instance.moving_joints:
            taken = joint.name in self.joints
            name = "::".join([*instance.path, joint.name]) if taken else joint.name
            dynamics = self._dynamics[name] = SdfJointDynamics(self._model, instance, joint, name)
            self._scoped_joints[name] = ScopedName(instance.path, joint.name)
            self._drives[name] = JointDrive(dynamics.controller, holds=dynamics.controller.stated)
            self.parameter_sets += parameters.joint_parameter_sets(dynamics)
            self.joints[name] = ModelJoint(
                dynamics.lower,
                dynamics.upper,
                dynamics.sliding,
                Interface.POSITION,
                needs_commands=dynamics.controller.stated,
            )


def _reached(logs: Sequence[JointSeries]) -> float:
    """A speed that a joint has surely reached, whatever the noise and glitches of its logs."""
    speeds = [
        np.abs(np.interp(times + _SUSTAINED, times, positions) - positions) / _SUSTAINED
        for times, positions in (one.position for one in logs if len(one.position.times))
    ]
    return 0.9 * float(np.percentile(np.nan_to_num(np.concatenate([[0], *speeds])), 99.5))


def _is_finite(episode: Episode) -> bool:
    return all(np.isfinite(np.hstack(state)).all() for state in episode.bodies.values())
