"""Runs Gazebo rollouts in a child process, since DART aborts when a simulation diverges.

Each thread keeps one such process, and starts another when it has died. ``ask`` sends it a pickled
``RolloutRequest``, and its ``main`` answers.
"""

import math
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from types import ModuleType
from typing import IO, Any, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines import model_files
from simreal_ros.engines.gazebo import bindings
from simreal_ros.engines.gazebo.controller import JointDrive
from simreal_ros.engines.simulator import (
    BodyState,
    Episode,
    JointState,
    Rollout,
    interpolated,
    per_step,
)

_LOADS = 200  # worlds after which a process is renewed, since each leaves some memory behind
_ALOFT = 100.0  # m, where a body touches nothing
_THROW_STEPS = 12  # in which impulses bring a body up to speed
_SETTLING = 3  # of those steps, after which what is left of the error is steady
_RELATIVE, _ABSOLUTE = 0.005, 0.001  # the error that may remain; the second in m/s and rad/s
_local = threading.local()


class ScopedName(NamedTuple):
    """A link's or a joint's name, with the names of the models around it."""

    models: tuple[str, ...]
    name: str


class RolloutRequest(NamedTuple):
    """Episodes to simulate in the world file ``world``. With none, the world is only loaded.

    ``step`` is that world's physics step, and ``delay`` that of the commands, in seconds.
    """

    world: str
    step: float
    bodies: Mapping[str, ScopedName]
    joints: Mapping[str, ScopedName]
    drives: Mapping[str, JointDrive]
    episodes: Sequence[Episode] = ()
    delay: float = 0.0
    featherstone: bool = False


class RolloutAnswer(NamedTuple):
    """What a request gave.

    Attributes:
        poses: Each body's x, y, z and quaternion, as the world places it.
        rollouts: One for each episode, up to the first that diverged or could not be started.
        unthrown: The bodies that could not be given their velocities in that episode.
    """

    poses: dict[str, Floats]
    rollouts: list[Rollout]
    unthrown: list[str]


def ask(request: RolloutRequest) -> RolloutAnswer | None:
    """Run a request in this thread's process. None if the world did not load, or Gazebo died."""
    if not hasattr(_local, "process") or _local.process.loads >= _LOADS:
        _local.process = _Process()
    process: _Process = _local.process
    return process.ask(request)


def last_errors() -> str:
    """The errors, or else whatever Gazebo printed, during this thread's last request."""
    return str(_local.process.last_errors())


def main() -> None:
    """Answer each pickled request on standard input. Gazebo's own output goes to standard error."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        run = _Run(pickle.load(requests))
        run.run()
        pickle.dump(run.answer, answers)
        answers.flush()


class _Process:
    """A child process that runs ``main``, and ends with this object."""

    def __init__(self) -> None:
        self.loads, self._log = 0, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        paths = {"PYTHONPATH": sys.path, "GZ_SIM_RESOURCE_PATH": model_files.resource_folders()}
        self._child = subprocess.Popen(
            [sys.executable, "-c", f"import {__name__} as server; server.main()"],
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

    def last_errors(self) -> str:
        self._log.seek(0)
        text = re.sub(r"\x1b\[[\d;]*m", "", self._log.read(2**16).decode(errors="replace"))
        text = re.sub(r"\(\d{4}-[\d :.-]+\) |\[\w+\.(cc|hh):\d+\] ?", "", text)
        lines = list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
        return " ".join(([line for line in lines if "err" in line.lower()] or lines)[:6])


def _end(child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    child.kill()
    child.communicate()
    log.close()


class _Run:
    """One request's world, driven by a generator that runs before each physics step."""

    def __init__(self, request: RolloutRequest) -> None:
        self._request = request
        self._sim, self._math = bindings.load()
        self._by_impulse = bool(request.bodies) and bindings.release() is bindings.HARMONIC
        self.answer: RolloutAnswer | None = None

    def run(self) -> None:
        request, script = self._request, None

        def before_step(info: Any, ecm: Any) -> None:
            nonlocal script
            script = script or self._script(ecm)
            next(script, None)

        fixture = self._sim.TestFixture(request.world)
        fixture.on_pre_update(before_step)
        fixture.finalize()
        before = _THROW_STEPS if self._by_impulse else 1
        steps = sum(before + self._steps(episode) + 1 for episode in request.episodes)
        fixture.server().run(True, steps + 3, False)

    def _steps(self, episode: Episode) -> int:
        return int(episode.duration / self._request.step) + 2

    def _script(self, ecm: Any) -> Iterator[None]:
        """A step of physics passes at each ``yield``."""
        self._ecm, sim = ecm, self._sim
        self._models = {name: self._model(at) for name, at in self._request.bodies.items()}
        self._links = {n: sim.Link(model.canonical_link(ecm)) for n, model in self._models.items()}
        self._joints = {
            name: sim.Joint(self._model(at).joint_by_name(ecm, at.name))
            for name, at in self._request.joints.items()
        }
        if not all(one.valid(ecm) for one in (*self._links.values(), *self._joints.values())):
            return
        for joint in self._joints.values():
            joint.enable_position_check(ecm, True)
        for name in self._links if self._by_impulse else ():
            for link in self._links_of(name):
                link.enable_velocity_checks(ecm, True)
        answer = RolloutAnswer({name: np.array(self._pose(name)) for name in self._links}, [], [])
        yield
        self._offsets = yield from self._link_offsets()
        self.answer = answer
        for episode in self._request.episodes:
            if not (rollout := (yield from self._rollout(episode, answer))):
                return
            answer.rollouts.append(rollout)

    def _model(self, address: ScopedName) -> Any:
        ecm, sim = self._ecm, self._sim
        model = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, address.models[0]))
        for name in address.models[1:]:
            model = next(
                (m for m in map(sim.Model, model.models(ecm)) if m.name(ecm) == name), model
            )
        return model

    def _links_of(self, body: str) -> list[Any]:
        """A body's links, with those of nested models. The one whose pose is recorded is first."""
        ecm, sim, models = self._ecm, self._sim, [self._models[body]]
        for model in models:
            models += map(sim.Model, model.models(ecm))
        first = self._links[body]
        entities = [entity for model in models for entity in model.links(ecm)]
        return [first, *(sim.Link(entity) for entity in entities if entity != first.entity())]

    def _link_offsets(self) -> Generator[None, None, dict[str, Any]]:
        """Each link's pose in its model, since a pose is set for a model and read from its link."""
        aloft = {
            name: self._math.Pose3d(0, 0, _ALOFT * k, 0, 0, 0)
            for k, name in enumerate(self._links, 1)
        }
        for name, pose in aloft.items():
            self._models[name].set_world_pose_cmd(self._ecm, pose)
        yield
        return {
            n: pose.inverse() * self._links[n].world_pose(self._ecm) for n, pose in aloft.items()
        }

    def _pose(self, body: str) -> tuple[float, ...]:
        pose = self._links[body].world_pose(self._ecm)
        rotation = pose.rot()
        return pose.x(), pose.y(), pose.z(), rotation.x(), rotation.y(), rotation.z(), rotation.w()

    def _rollout(
        self, episode: Episode, answer: RolloutAnswer
    ) -> Generator[None, None, Rollout | None]:
        ecm, step, still = self._ecm, self._request.step, np.zeros(3)
        bodies = {n: BodyState(at[:3], at[3:], still, still) for n, at in answer.poses.items()}
        joints = dict.fromkeys(self._joints, JointState(0.0, 0.0, None)) | episode.joints
        mimics = {name: one.mimic for name, one in self._request.drives.items() if one.mimic}
        gains = {name: self._request.drives[name].mimic_gain(step) for name in mimics}
        for name, (leader, multiplier, offset) in mimics.items():
            position, velocity = joints[leader][:2]
            joints[name] = JointState(multiplier * position + offset, multiplier * velocity, None)
        bodies |= {name: self._for_engine(name, state) for name, state in episode.bodies.items()}
        if not self._by_impulse:
            yield from self._start(bodies, episode.bodies)
        elif unthrown := (yield from self._start_by_impulse(bodies)):
            answer.unthrown.extend(unthrown)
            return None
        poses = [v for one in episode.bodies.values() for v in (*one.position, *one.orientation)]
        for name, state in joints.items():
            self._joints[name].reset_position(ecm, [state.position])
            self._joints[name].reset_velocity(ecm, [state.velocity])
        count, drives = self._steps(episode), self._drives(episode, joints)
        before = (episode.times / step).astype(int)
        wanted, rows = np.union1d(before, before + 1), []
        read = set(wanted.tolist())
        angles = {name: state.position for name, state in joints.items()}
        for index in range(count):
            if index:
                angles = {name: joint.position(ecm)[0] for name, joint in self._joints.items()}
            if index in read:
                if index:
                    poses = [v for name in episode.bodies for v in self._pose(name)]
                rows.append(poses + [angles[name] for name in episode.joints])
                if not math.isfinite(sum(rows[-1])):
                    return None
            for name, (drive, goals) in drives.items():
                drive(goals[index], angles[name])
            for name, (leader, multiplier, offset) in mimics.items():
                error = multiplier * angles[leader] + offset - angles[name]
                self._joints[name].set_velocity(ecm, [error * gains[name]])
            yield
        return _resampled(episode, wanted * step, np.array(rows))

    def _start(self, bodies: Mapping[str, BodyState], thrown: Collection[str]) -> Iterator[None]:
        for name, state in bodies.items():
            self._put(name, self._start_pose(state))
            self._throw(name, state._replace(velocity=np.zeros(3), angular_velocity=np.zeros(3)))
        yield
        for name in thrown:  # a velocity is taken in the pose now reached
            self._throw(name, bodies[name])

    def _start_by_impulse(
        self, bodies: Mapping[str, BodyState]
    ) -> Generator[None, None, list[str]]:
        """Start the bodies on Harmonic, and return those that did not reach their velocities."""
        step, featherstone = self._request.step, self._request.featherstone
        throws = {
            name: _Throw(self._math, self._links_of(name), state, step, featherstone)
            for name, state in bodies.items()
        }
        for index in range(_THROW_STEPS):
            for k, (name, throw) in enumerate(throws.items(), 1):
                # Gazebo reports a velocity only of a link whose pose has changed.
                aloft = self._math.Vector3d(0, 0, _ALOFT * k + index)
                self._put(name, self._math.Pose3d(aloft, throw.rotation))
                throw.push(self._ecm)
            yield
        for name, state in bodies.items():
            self._put(name, self._start_pose(state))
        return [name for name, throw in throws.items() if not throw.reached(self._ecm)]

    def _for_engine(self, body: str, state: BodyState) -> BodyState:
        """Bullet Featherstone takes a link's velocity to be that of its centre of mass."""
        if not self._request.featherstone:
            return state
        link, angular = self._links[body], self._math.Vector3d(*state.angular_velocity)
        centre = link.world_pose(self._ecm).inverse() * link.world_inertial_pose(self._ecm)
        more = self._start_pose(state).rot().rotate_vector(angular.cross(centre.pos()))
        return state._replace(velocity=state.velocity + np.array([more.x(), more.y(), more.z()]))

    def _start_pose(self, state: BodyState) -> Any:
        x, y, z, w = state.orientation
        return self._math.Pose3d(*state.position, w, x, y, z)

    def _put(self, body: str, pose: Any) -> None:
        self._models[body].set_world_pose_cmd(self._ecm, pose * self._offsets[body].inverse())

    def _throw(self, body: str, state: BodyState) -> None:
        link, vector = self._links[body], self._math.Vector3d
        rotation = link.world_pose(self._ecm).rot().inverse()
        link.set_linear_velocity(self._ecm, rotation.rotate_vector(vector(*state.velocity)))
        link.set_angular_velocity(self._ecm, vector(*state.angular_velocity))

    def _drives(
        self, episode: Episode, joints: dict[str, JointState]
    ) -> dict[str, tuple[Callable[[float, float], None], list[float]]]:
        """Each driven joint's control function, and its goal at each step.

        A driven joint that was not recorded is held still.
        """
        request, drives = self._request, {}
        count = self._steps(episode)
        for name, state in joints.items():
            drive, joint = request.drives[name], self._joints[name]
            if drive.interface and state.command:
                goals = per_step(state.command, request.step, count, request.delay).tolist()
                drives[name] = drive.commanding(joint, self._ecm, request.step), goals
            elif drive.interface and (drive.holds or name not in episode.joints):
                hold = drive.controller.driving(joint, self._ecm, request.step)
                drives[name] = hold, [state.position] * count
        return drives


def _resampled(episode: Episode, times: Floats, rows: Floats) -> Rollout:
    """Interpolate rows, of the bodies' poses and then the joints, at an episode's times."""
    for first in range(3, 7 * len(episode.bodies), 7):  # q and -q are one rotation
        rotations = rows[:, first : first + 4]
        rotations[1:] *= np.cumprod(
            np.where((rotations[1:] * rotations[:-1]).sum(axis=1) < 0, -1, 1)
        )[:, None]
    rows = interpolated(episode.times, times, rows)
    return Rollout(
        {name: rows[:, 7 * k : 7 * k + 7] for k, name in enumerate(episode.bodies)},
        {name: rows[:, k] for k, name in enumerate(episode.joints, 7 * len(episode.bodies))},
    )


class _Throw:
    """Gives a body a velocity in Gazebo Harmonic, by impulses.

    There, a link's velocity command is never withdrawn: from the next step on it holds the link
    still. So the body is brought up to speed where it touches nothing, and is then moved to its
    start. ``state`` is that of the first link, which must be set to ``rotation`` before each
    ``push``.
    """

    def __init__(
        self, maths: ModuleType, links: list[Any], state: BodyState, step: float, featherstone: bool
    ) -> None:
        x, y, z, w = state.orientation
        rotation = maths.Quaterniond(w, x, y, z)
        velocity = maths.Vector3d(*state.velocity)
        angular = rotation.rotate_vector(maths.Vector3d(*state.angular_velocity))
        self._links, self._step, self._featherstone = links, step, featherstone
        self._wanted = self._aim = velocity, angular
        self._pushes = 0
        # DART turns a body's velocity with the body, so each step must end in the wanted rotation.
        self.rotation = maths.Quaterniond(angular, -angular.length() * step) * rotation

    def push(self, ecm: Any) -> None:
        """Every link gets its own impulse, so that the joints between them carry none."""
        if self._pushes >= _SETTLING:  # allow for what gravity and the gyroscopic torque add
            linear_error, angular_error = self._errors(ecm)
            self._aim = self._aim[0] + linear_error, self._aim[1] + angular_error
        self._pushes += 1
        (velocity, angular), origin = self._aim, self._links[0].world_pose(ecm).pos()
        for link in self._links:
            inertial, own_angular = link.world_inertial(ecm), link.world_angular_velocity(ecm)
            centre = inertial.pose().pos()
            lever = centre - link.world_pose(ecm).pos()
            wanted = velocity + angular.cross(centre - origin)
            present = link.world_linear_velocity(ecm) + own_angular.cross(lever)
            force = (wanted - present) * (inertial.mass_matrix().mass() / self._step)
            torque = inertial.moi() * (angular - own_angular) / self._step + lever.cross(force)
            if self._featherstone:  # which takes a torque in the link's principal axes
                axes = inertial.pose().rot() * inertial.mass_matrix().principal_axes_offset(1e-6)
                torque = axes.inverse().rotate_vector(torque)
            link.add_world_wrench(ecm, force, torque)

    def reached(self, ecm: Any) -> bool:
        return all(
            error.length() <= _ABSOLUTE + _RELATIVE * wanted.length()
            for error, wanted in zip(self._errors(ecm), self._wanted, strict=True)
        )

    def _errors(self, ecm: Any) -> tuple[Any, Any]:
        (velocity, angular), first = self._wanted, self._links[0]
        return velocity - first.world_linear_velocity(ecm), angular - first.world_angular_velocity(
            ecm
        )
