"""A user's model in MuJoCo. Every candidate is loaded from edited files, as the result will be."""

import copy
import math
from collections.abc import Collection, Sequence
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, Recording
from simreal_ros.engines import model_files
from simreal_ros.engines.actuator_model import ActuatorModel
from simreal_ros.engines.model_files import ModelCopy, ModelEdits, ModelFiles
from simreal_ros.engines.mujoco import (
    actuation,
    binary,
    contact,
    from_urdf,
    hulls,
    mjcf,
    opening,
    staging,
    tree,
    wheels,
)
from simreal_ros.engines.mujoco.delay import NativeDelay
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.parameters import parameter_sets
from simreal_ros.engines.mujoco.stepper import Staging, Stepper
from simreal_ros.engines.parameters import DELAY, Parameter, StructuralOption, Values
from simreal_ros.engines.simulator import (
    Episode,
    FreeBody,
    ModelJoint,
    OwnActuator,
    Rollout,
    Simulator,
    joint_logs,
)

_ELLIPTIC = "elliptic cone"
_MOST_SPREAD = 0.1  # of an arm's mass, that is shared out among its links
_STEP_COST = 1e-6  # s, for each degree of freedom
_IN_CONTACT = 1.5  # the factor on that for a robot that stands
_ON_WHEELS = 5.0  # and for one that drives, with a run-up to each window


class MujocoSimulator(Simulator):
    """An MJCF, a URDF, an ``MjSpec`` or an ``MjModel`` in MuJoCo.

    Its one structural option is an elliptic friction cone. An object is copied, and never changed.
    """

    engine = "MuJoCo"

    def __init__(self, source: object, recording: Recording | None = None) -> None:
        model = opening.editable(source, recording or Recording())
        m, self._staging = model.compiled, Staging()
        self.files, self.notes, self._scratch = model.files, model.notes, model.scratch
        self.name, self._takes_twists = model.path.name, False
        self._urdf = model.path if model.from_urdf else None
        self._binary = (m, model.spec.compile()) if model.outlined else None
        self._hulls = {} if model.outlined else hulls.of(model.spec, m)
        self._pyramidal = m.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
        self.gravity = np.array(m.opt.gravity)
        self.cost = _STEP_COST * max(m.nv, 3) / m.opt.timestep
        if m.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4:
            self.velocity_lag = m.opt.timestep / 2
        self.bodies = {name: _free_body(m, body) for name, body in mjcf.free_bodies(m).items()}
        self.joints = _model_joints(m, (), ())
        self.parameter_sets, self._native = (
            parameter_sets(model, self.bodies),
            NativeDelay.of(model),
        )

    @property
    def delay(self) -> float:
        return self.files.delay + self._native.seconds

    def outside(self, delay: float) -> float:
        return 0.0 if self._native.holds(delay) else delay

    def keep_delay_outside(self) -> None:
        self._native = self._native._replace(step=math.inf)

    def for_recording(self, recording: Recording) -> Simulator:
        other = MujocoSimulator(self._urdf, recording) if self._urdf else copy.copy(self)
        m, logs = other.compiled({}, visuals=False), joint_logs(recording)
        commanded = {name for name, series in logs.items() if any(one.command for one in series)}
        other.notes = list(other.notes)
        other._staging = staged = staging.stage(m, recording, other.notes)
        other.joints, other.standing = _model_joints(m, commanded, staged.looped), staged.standing
        other.bodies = {n: one for n, one in other.bodies.items() if n not in staged.held}
        other.tree = tree.rigid_body_tree(m, logs, staging.pose(m, staged), bool(staged.standing))
        if staged.rolling:  # the floor's forces on its wheels are unknown
            other.wheeled, other.tree = staged.rolling.drive, None
            other.cost = self.cost * _ON_WHEELS
            base, driven, track = (
                other.wheeled.base,
                other.wheeled.wheels,
                other.wheeled.geometry.track,
            )
            # Beside its own radius, an error in its heading would hardly count.
            other.bodies[base] = other.bodies[base]._replace(radius=track)
            other._takes_twists = any(one.needs_twist(driven) for one in recording.trials)
        if staged.standing and not other.tree:
            raise InputError(
                f"joints of another robot were logged with those of '{staged.standing}'"
            )
        if staged.looped:
            other.velocity_lag = m.opt.timestep / 2
            other.keep_delay_outside()
        if staged.standing:
            other.cost = self.cost * _IN_CONTACT
        for name in sorted(commanded):
            if not other.joints[name].driven:
                _check_no_indirect_drive(m, name)
        return other

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        offered = super().parameters(recorded)
        if self.wheeled:
            return wheels.for_driving(offered, self.wheeled)
        return [one for one in offered if one.kind not in wheels.GEOMETRY_KINDS]

    def weighed(self, total: float, recorded: Collection[str]) -> dict[str, float]:
        m = self.compiled({}, visuals=False)
        ids = mjcf.free_bodies(m) | {n: m.jnt_bodyid[j] for n, j in mjcf.joints(m).items()}
        if len(roots := {int(m.body_rootid[ids[name]]) for name in recorded}) != 1:
            raise InputError("--total-mass is of one robot or body, and several were recorded")
        (root,) = roots
        name, lacking = mjcf.link_name(m, root), total - float(m.body_subtreemass[root])
        offered = {one.name: one.start for own in self.parameter_sets for one in own.parameters}
        free = root in mjcf.free_bodies(m).values()
        if free and lacking > 0 and f"{name}.payload" in offered:
            return {f"{name}.payload": lacking}
        links = [root] if free else np.flatnonzero(m.body_rootid == root).tolist()
        masses = {
            k: offered[k] for link in links if (k := f"{mjcf.link_name(m, link)}.mass") in offered
        }
        change = lacking / sum(masses.values()) if masses else -1.0
        if change < -0.9 or (len(masses) > 1 and abs(change) > _MOST_SPREAD):
            raise InputError(
                f"--total-mass {total:g}: {self.name} weighs {total - lacking:.4g} kg, and the "
                "weight does not show which of its links are that far off. Correct their masses"
            )
        return {key: mass * (1 + change) for key, mass in masses.items()}

    def drives(self, values: Values) -> dict[str, OwnActuator]:
        m = self.compiled({**values, DELAY: 0.0}, visuals=False)
        found = {}
        for name, actuator in actuation.modelled(m).items():
            (gear,), own = actuator.moments.values(), m.actuator(actuator.id)
            looped = self.joints[name].looped
            limited = own.forcelimited.any() or (looped and own.ctrllimited.any())
            stiffness = own.gainprm.flat[0] * gear if looped else -own.biasprm.flat[1] * gear**2
            found[name] = OwnActuator(float(stiffness), bool(limited))
        return found

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]:
        loose = set(recorded) & set(self.bodies) - {self.standing}
        if self.wheeled or not (self._pyramidal and loose):
            return []
        text = "the friction cone is now elliptic: the pyramid's friction depends on direction"
        return [StructuralOption(text, {_ELLIPTIC: 1})]

    def edits(self, values: Values) -> ModelEdits:
        edits = super().edits(values)
        if DELAY in values:
            self._native.write(edits, values[DELAY])
        if _ELLIPTIC in values:
            contact.make_cone_elliptic(edits)
        if self.wheeled and self._takes_twists and any(k.startswith("wheels.") for k in values):
            wheels.state_controller(edits, self.wheeled.controller)
        return edits

    def copy(self, values: Values, folder: Path) -> ModelCopy:
        files = super().copy(values, folder)
        if not self._binary:
            return files
        path, outline = next(iter(files.items()))
        assert isinstance(outline, bytes)
        saved: ModelCopy = {path: binary.to_bytes(self.compiled(values))}
        stated = ModelFiles(path, outline).saved_as(
            binary.companion(path), b"<mujoco>\n</mujoco>\n"
        )
        if stated.delay or stated.offsets:
            saved[binary.companion(path)] = stated.documents[stated.path].content
        return saved

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        with mjcf.silenced():
            try:
                m = self.compiled({**values, DELAY: 0.0}, visuals=False)  # the stepper delays
            except InputError:  # these values make no valid model
                return [None] * len(episodes)
            actuators = ActuatorModel(values, self.network)
            stepper = Stepper(m, self.delay_with(values), actuators, self._staging)
            return [stepper.run(episode) for episode in episodes]

    def compiled(self, values: Values, visuals: bool = True) -> mujoco.MjModel:
        with mjcf.loading(Path(self.name)):
            files = self.edits(values).copy_into(model_files.scratch_folder(self._scratch))
            spec = mjcf.read_spec(model_files.lay_out(files))
            if self._urdf and not visuals:
                from_urdf.remove_visuals(spec)
            if not visuals:
                hulls.use(spec, self._hulls)
            m = spec.compile()
            return binary.changed(*self._binary, m) if self._binary else m


def _free_body(m: mujoco.MjModel, body: int) -> FreeBody:
    joint = m.joint(m.body_jntadr[body])
    pose = m.qpos0[joint.qposadr[0] :][:7]
    heaviest = max(np.flatnonzero(m.body_weldid == body), key=lambda one: m.body_mass[one])
    radius = np.sqrt(m.body_inertia[heaviest].sum() / 2 / (m.body_mass[heaviest] or 1))
    aliases = joint.name, *(m.geom(geom).name for geom in mjcf.colliding(m, body))
    return FreeBody(pose[:3].copy(), mjcf.to_xyzw(pose[3:]), float(radius), aliases)


def _model_joints(
    m: mujoco.MjModel, commanded: Collection[str], looped: Collection[str]
) -> dict[str, ModelJoint]:
    """The joints, whose limits are narrowed to their servos' control ranges.

    Commands for a joint without an actuator go to a servo that an equality ties it to.
    """
    drivetrain, like, found = Drivetrain(m), tree.like_joints(m), {}
    names = {joint: name for name, joint in mjcf.joints(m).items()}
    for joint, name in names.items():
        actuator = drivetrain.driving.get(joint)
        own = actuator if actuator and len(actuator.moments) == 1 else None
        lower, upper = m.jnt_range[joint] if m.jnt_limited[joint] else (-np.inf, np.inf)
        if own and own.servo and m.actuator(own.id).ctrllimited.flat[0]:
            ends = np.sort(m.actuator(own.id).ctrlrange.flat[:2] / np.array(own.scale))
            lower, upper = max(lower, ends[0]), min(upper, ends[1])
        others = [names[one] for one in sorted(drivetrain.groups[joint] - {joint}) if one in names]
        if not actuator and name in commanded:
            tied = map(drivetrain.driving.get, drivetrain.positions({joint: 0.0}))
            actuator = next((a for a in tied if a and a.interface is not Interface.EFFORT), None)
        interface = (
            Interface.POSITION if name in looped else actuator.interface if actuator else None
        )
        controlled = interface not in (None, Interface.EFFORT)
        led = any(other in commanded for other in others)
        found[name] = ModelJoint(
            float(lower),
            float(upper),
            sliding=bool(m.jnt_type[joint] == mjcf.SLIDE),
            interface=interface,
            needs_commands=controlled and not led,
            aliases=(m.actuator(own.id).name,) if own else (),
            coupled_to=() if own and not (led and name not in commanded) else tuple(others),
            like=names[like[joint]] if joint in like else "",
            looped=name in looped,
        )
    return found


def _check_no_indirect_drive(m: mujoco.MjModel, joint: str) -> None:
    """Refuse commands for a joint that only spatial tendons, sites or several tendons may drive."""
    drivetrain = Drivetrain(m)
    for actuator in drivetrain.actuators:
        on_tendon = m.actuator_trntype[actuator.id] == int(mujoco.mjtTrn.mjTRN_TENDON)
        if on_tendon and not drivetrain.takes_commands(actuator):
            tendon = int(m.actuator_trnid[actuator.id, 0])
            raise InputError(
                f"'{joint}' has commands, but no actuator of its own, and they cannot be converted "
                f"for the one on the tendon {m.tendon(tendon).name or tendon!r}. Drive the joint "
                "directly, or by a servo on a <fixed> tendon"
            )
