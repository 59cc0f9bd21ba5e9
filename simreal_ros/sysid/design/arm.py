"""A model as an arm that follows commanded positions: its joints, drives and dynamics.

Positions here are true ones, with a column for each joint that the design moves.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal, Trial
from simreal_ros.engines import drives, model_files, parameters
from simreal_ros.engines.mujoco import mjcf, opening
from simreal_ros.engines.mujoco.actuation import LoopedMotor
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.simulator import MujocoSimulator
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.engines.simulator import Episode, JointState, PdLoop, Rollout
from simreal_ros.sysid.conditions import Conditions, Gains
from simreal_ros.sysid.rollouts import offsets_in

_PLAY = 0.05  # rad: a passive joint with less travel than this is a gear's backlash
_MOST_JOINTS = 24
_FRICTION = 0.03  # of a joint's limit of effort
_SAGGINGS = 8  # steps toward the pose in which the servos bear the weight


class JointTerms(NamedTuple):
    """Each joint's drive and transmission, with those of the joints that follow it.

    Its drive's effort is ``gain`` × (command − position) − ``velocity_gain`` × velocity.
    """

    gain: Floats
    velocity_gain: Floats
    damping: Floats
    dry_friction: Floats
    armature: Floats
    force_limit: Floats


class ServoedArm:
    """The joints of a model that can be commanded to positions.

    Args:
        path: An MJCF or a URDF.
        pd: The gains of the loops that drive its motors, as ``identify`` takes them.
        values: Those that differ from the model's own, as a correction has them.

    Attributes:
        names: The joints that are moved. Those that follow them, and those held, are not listed.
        lower: The least position that each may have, by its own limits and its followers'.
        upper: The greatest.
        rated_speed: Each one's velocity limit, which only a URDF states.
        sliding: Which of them are prismatic.
        units: Of each one's position.
        offsets: What each one's encoder reads too little.
        home: The pose of the keyframe ``home``, if there is one.
        roots: The first body of each robot that is moved.
        simulator: The model as ``identify`` would open it for a recording of these joints.
        coupling: How fast each of the model's degrees of freedom moves with each joint.
        parameters: Those that ``identify`` fits by default.
        likely: Their values, with a usual dry friction where an uncorrected model states none.
        spec: The model's description, with its visuals.
        notes: What was assumed, for the user.

    Raises:
        InputError: The model cannot be loaded, or is not of an arm whose motion can be made safe.
    """

    def __init__(self, path: Path, pd: Gains | None = None, values: Values | None = None) -> None:
        self.name, self.values, self.notes = path.name, dict(values or {}), list[str]()
        kind = model_files.format_of(path) if path.suffix != model_files.MJB else "compiled"
        if kind not in (model_files.MJCF, model_files.URDF):
            raise InputError(f"{path} is not an MJCF or a URDF: give the robot's URDF")
        model = mjcf.MjcfModel(path)
        m = model.compiled  # which refuses a URDF whose collision meshes are missing
        speeds = _rated_speeds(model) if kind == model_files.URDF else {}
        self._drivetrain, self._ids = Drivetrain(m), mjcf.joints(m)
        keys = [m.key(key).name for key in range(m.nkey)]
        home = keys.index("home") if "home" in keys else None
        self._pose = np.array(m.qpos0 if home is None else m.key_qpos[home])
        self.names = self._commanded(m)
        self._joints = [self._ids[name] for name in self.names]
        self._addresses = m.jnt_qposadr.copy()
        self.sliding = m.jnt_type[self._joints] == mjcf.SLIDE
        self.units = ["m" if slides else "rad" for slides in self.sliding]
        self.home = None if home is None else self._pose[self._addresses[self._joints]]
        self._loops = self._pd_loops(pd, kind == model_files.URDF)
        self.offsets, still = np.zeros(len(self.names)), self.positions(self._pose[None])
        recording = self.recording(np.zeros(1), still, still)  # which shows how it is driven
        self.simulator = MujocoSimulator(path).for_recording(recording)
        self.spec = opening.editable(path, recording).spec
        offered = [*self.simulator.parameters(self.names), parameters.delay(self.simulator.delay)]
        self.parameters = parameters.select(offered, ())
        stated = offsets_in(self.values, self.simulator)
        self.offsets = np.array([stated.get(name, 0.0) for name in self.names])
        self._read_limits(m, speeds)
        self.likely = {one.name: self.values.get(one.name, one.start) for one in self.parameters}
        usual = dict(zip(self.names, _FRICTION * self.dynamics().terms.force_limit, strict=True))
        for one in (one for one in self.parameters if one.kind == "dry_friction"):
            if not (one.start or values) and np.isfinite(usual[one.owner]):
                self.likely[one.name] = float(f"{min(usual[one.owner], one.high / 2):.2g}")

    def qpos(self, positions: Floats) -> Floats:
        """The model's whole ``qpos`` for each row of positions."""
        rows = np.tile(self._pose, (len(positions), 1))
        known = self._drivetrain.positions(dict(zip(self._joints, positions.T, strict=True)))
        for joint, column in known.items():
            rows[:, self._addresses[joint]] = column
        return rows

    def dynamics(self, values: Values | None = None) -> "ArmDynamics":
        """The dynamics with some further values changed."""
        m = self.simulator.compiled({**self.values, **(values or {}), DELAY: 0.0}, visuals=False)
        drivetrain = Drivetrain(m)
        for name, loop in self._loops.items():
            LoopedMotor(m, drivetrain.driving[self._ids[name]]).close(loop)
        return ArmDynamics(self, m)

    def follow(
        self, values: Values, start: Floats, commands: Floats, period: float, times: Floats
    ) -> Floats | None:
        """The model's ``qpos`` at some times, in full physics. None if the simulation diverges.

        It sets out from rest at ``start``. Each row of ``commands`` holds for ``period`` seconds.
        """
        sent, (first,) = np.arange(len(commands), dtype=float) * period, self.qpos(start[None])
        states = {
            name: JointState(first[self._addresses[joint]], 0.0, None)
            for name, joint in self._moving.items()
        }
        for name, column in zip(self.names, commands.T, strict=True):
            command, loop = Signal(sent, column), self._loops.get(name)
            states[name] = states[name]._replace(command=command, loop=loop)
        episode = Episode(0, times, {}, states, Rollout())
        (rollout,) = self.simulator.rollout({**self.values, **values}, [episode])
        if not rollout:
            return None
        rows = np.tile(self._pose, (len(times), 1))
        for name, positions in rollout.joints.items():
            rows[:, self._addresses[self._ids[name]]] = positions
        return rows

    def positions(self, qpos: Floats) -> Floats:
        """The inverse of ``qpos``."""
        return np.asarray(qpos[:, self._addresses[self._joints]])

    def recording(self, times: Floats, commands: Floats, positions: Floats) -> Recording:
        """The log that the arm would leave of a motion, as its encoders read it."""
        logs, first = {}, times[:1]
        for name, *columns, offset in zip(
            self.names, positions.T, commands.T, self.offsets, strict=True
        ):
            pairs = zip(("kp", "kd"), self._loops.get(name, ())[:2], strict=False)
            gains = {key: Signal(first, np.array([gain])) for key, gain in pairs}
            position, command = (Signal(times, one - offset) for one in columns)
            logs[name] = JointSeries(position, command, gains, Interface.POSITION)
        return Recording([Trial(0, joints=logs)])

    def _commanded(self, m: mujoco.MjModel) -> list[str]:
        """One joint of each set that moves as one. It also sets ``roots`` and ``_moving``."""
        drivetrain, names = self._drivetrain, {joint: name for name, joint in self._ids.items()}
        if not drivetrain.driving:
            raise InputError(f"{self.name} has no joint with an actuator, so nothing can move it")
        self.roots = np.unique(m.body_rootid[m.jnt_bodyid[list(drivetrain.driving)]])
        own = np.flatnonzero(np.isin(m.body_rootid[m.jnt_bodyid], self.roots)).tolist()
        for joint in (joint for joint in own if m.jnt_type[joint] == mjcf.FREE):
            raise InputError(
                f"'{mjcf.link_name(m, m.jnt_bodyid[joint])}' is a free base, and nothing here "
                "keeps such a robot from falling. If it is bolted to a stand, remove the free "
                "joint from a copy of the model, and give the table's height with --table"
            )
        self._moving, found, seen = {names[j]: j for j in own if j in names}, [], set[int]()
        for joint in own:
            if joint in seen:
                continue
            seen |= (group := drivetrain.groups[joint])
            driven = sorted(group & drivetrain.driving.keys())
            label = names.get(driven[0] if driven else joint, m.joint(joint).name)
            led = drivetrain.positions(dict.fromkeys(driven[:1], np.arange(3.0)))
            if led.keys() == group and np.allclose(np.diff([*led.values()], 2), 0):
                found.append(label)
            elif driven and all(drivetrain.driving[one].servo for one in driven):
                place = self._pose[m.jnt_qposadr[driven[0]]]
                self.notes.append(
                    f"'{label}' is in a linkage, so it gets no commands: keep it at {place:.3g}"
                )
            elif driven or not _has_only_play(m, joint):
                raise InputError(
                    f"no servo of its own holds '{label}', so where it swings cannot be kept "
                    "within limits. Give it an actuator, or remove it from a copy of the model"
                )
        if not 0 < len(found) <= _MOST_JOINTS:
            raise InputError(
                f"{self.name} has {len(found)} joints that can be commanded by themselves, and a "
                f"motion is designed for 1 to {_MOST_JOINTS}"
            )
        return found

    def _pd_loops(self, pd: Gains | None, urdf: bool) -> dict[str, PdLoop]:
        """A URDF has no actuators, so any joint of one that is given gains gets a motor."""
        kinds = {name: self._drivetrain.driving[self._ids[name]].interface for name in self.names}
        if rates := [repr(name) for name, kind in kinds.items() if kind is Interface.VELOCITY]:
            raise InputError(
                f"a designed motion is a table of positions, and {listed(rates)} of {self.name} "
                "must be sent velocities. Give each a <position> actuator"
            )
        still = Signal(np.zeros(1), np.zeros(1))
        logs = {name: JointSeries(still, still) for name in self.names}
        gains = Conditions(pd=pd).gains(Recording([Trial(0, joints=logs)]))
        motors = [name for name, kind in kinds.items() if kind is Interface.EFFORT]
        motors += list(gains) * urdf
        if lacking := [repr(name) for name in motors if name not in gains]:
            raise InputError(
                f"{listed(lacking)} of {self.name} must be sent efforts. Give the gains of the "
                "loop that makes them follow positions, as in --pd 100,5"
            )
        if gains and not motors:
            raise InputError(f"--pd is for a <motor>, and the servos of {self.name} have gains")
        return {name: PdLoop(gains[name][0], gains[name][1]) for name in motors}

    def _read_limits(self, m: mujoco.MjModel, speeds: Mapping[str, float]) -> None:
        count = len(self.names)
        self.coupling = np.zeros((m.nv, count))
        self.lower, self.upper, self.rated_speed = np.outer([-1, 1, 1], np.full(count, np.inf))
        for column, leader in enumerate(self._joints):
            at, beside = (self._drivetrain.positions({leader: x}) for x in (0.0, 1.0))
            for name, joint in self._moving.items():
                if joint in at and (ratio := beside[joint] - at[joint]):
                    own = self.simulator.joints[name]
                    low, high = np.sort((np.array([own.lower, own.upper]) - at[joint]) / ratio)
                    self.coupling[m.jnt_dofadr[joint], column] = ratio
                    self.lower[column] = max(self.lower[column], low)
                    self.upper[column] = min(self.upper[column], high)
                    fastest = speeds.get(name, np.inf) / abs(ratio)
                    self.rated_speed[column] = min(self.rated_speed[column], fastest)
        # A driver applies the limits to what the encoders read.
        self.lower, self.upper = (
            self.lower + self.offsets.clip(0),
            self.upper - (-self.offsets).clip(0),
        )


class ArmDynamics:
    """An arm's dynamics under one set of values, in the coordinates of the joints that it moves.

    Attributes:
        terms: What does not depend on the pose.
        step: The model's time step, in seconds.
    """

    def __init__(self, arm: ServoedArm, m: mujoco.MjModel) -> None:
        self._arm, self._m, self._data = arm, m, mujoco.MjData(m)
        self._columns, self.step = arm.coupling.T.copy(), float(m.opt.timestep)
        m.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
        gains, limits = np.zeros((2, len(arm.names))), np.zeros(len(arm.names))
        for actuator in Drivetrain(m).actuators:
            dofs, own = m.jnt_dofadr[list(actuator.moments)], m.actuator(actuator.id)
            levers = np.abs(np.array([*actuator.moments.values()]) @ arm.coupling[dofs])
            if own.biasprm.flat[1:3].any():
                gains -= np.outer(own.biasprm.flat[1:3], levers**2)
                most = np.abs(own.forcerange).min() if own.forcelimited.any() else np.inf
                limits[levers > 0] += most * levers[levers > 0]
        of_joints = np.where(m.jnt_actfrclimited, np.abs(m.jnt_actfrcrange).min(axis=1), np.inf)
        limits = np.minimum(limits, of_joints[[mjcf.joints(m)[name] for name in arm.names]])
        squares, sizes = self._columns**2, np.abs(self._columns)
        passive = squares @ m.dof_damping, sizes @ m.dof_frictionloss, squares @ m.dof_armature
        self.terms = JointTerms(gains[0], gains[1], *passive, limits)

    def at(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """For each pose: the inertia matrix, the servos' static load, and what is borne for them.

        That last part is a controller's gravity compensation, which the motors must still make.
        """
        m, data, columns = self._m, self._data, self._columns
        momenta = np.empty((len(positions), *columns.shape))
        loads, borne = np.empty((2, len(positions), m.nv))
        for row, qpos in enumerate(self._arm.qpos(positions)):
            data.qpos[:] = qpos
            mujoco.mj_fwdPosition(m, data)
            mujoco.mj_fwdVelocity(m, data)
            for momentum, column in zip(momenta[row], columns, strict=True):
                mujoco.mj_mulM(m, data, momentum, column)
            loads[row], borne[row] = data.qfrc_bias - data.qfrc_spring, data.qfrc_gravcomp
        return momenta @ columns.T, (loads - borne) @ columns.T, borne @ columns.T

    def sagged(self, commands: Floats) -> Floats:
        """Where the arm comes to rest under these commands."""
        pose = commands
        for _ in range(_SAGGINGS):
            pose = (pose + commands - self.at(pose[None])[1][0] / self.terms.gain) / 2
        return pose


def _has_only_play(m: mujoco.MjModel, joint: int) -> bool:
    turns = m.jnt_type[joint] == mjcf.HINGE and m.jnt_limited[joint]
    return bool(turns and np.ptp(m.jnt_range[joint]) < _PLAY)


def _rated_speeds(urdf: mjcf.MjcfModel) -> dict[str, float]:
    """A URDF's velocity limits. CAD exporters write 0 for one that was not filled in."""
    joints = urdf.files.root.all("joint")
    speeds = {one.name: drives.number(one.at("limit"), "velocity", 0.0) for one in joints}
    return {name: speed for name, speed in speeds.items() if speed > 0}
