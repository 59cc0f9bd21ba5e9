"""A user's model in MuJoCo. Every candidate is loaded from edited files, as the result will be."""

import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.mujoco import mjcf, rollouts
from simreal_ros.engines.mujoco.contact import MjcfContact
from simreal_ros.engines.mujoco.mjcf import Elements
from simreal_ros.engines.mujoco.parameters import (
    Creep,
    Drive,
    MjcfInertia,
    MjcfJointDynamics,
    MjcfSize,
)
from simreal_ros.engines.parameters import DELAY, Parameter, Part, StructuralOption, Values
from simreal_ros.engines.simulator import Episode, FreeBody, ModelJoint, Rollout

_ELLIPTIC = "elliptic cone"
_GENERATORS = ("attach", "replicate", "composite", "flexcomp")
_STEP_COST = 1e-6  # s, for each degree of freedom


class MujocoSimulator:
    engine = "MuJoCo"

    def __init__(self, path: Path) -> None:
        spec, self.notes = mjcf.load(path), list[str]()
        self.files = ModelFiles(path)
        if self.files.root.tag == model_files.URDF or any(self.files.every(*_GENERATORS)):
            self._save_as_plain_mjcf(spec)
        m = spec.compile()
        self._name, self._assets = uuid.uuid4().hex, self.files.assets()
        self._pyramidal = m.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
        self.gravity = np.array(m.opt.gravity)
        self.cost = _STEP_COST * max(m.nv, 3) / m.opt.timestep
        self._actuators = mjcf.actuators(m)
        self.bodies = {name: _body(m, body) for name, body in mjcf.free_bodies(m).items()}
        self.joints = {name: self._joint(m, joint) for name, joint in mjcf.joints(m).items()}
        self._parts = self._find_parts(Elements(self.files, spec, m))

    @staticmethod
    def installed() -> bool:
        return True

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        return [one for part in self._parts if part.bears_on(recorded) for one in part.parameters]

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]:
        if not (self._pyramidal and set(recorded) & set(self.bodies)):
            return []
        text = "the friction cone is now elliptic: the pyramid's friction depends on direction"
        return [StructuralOption(text, {_ELLIPTIC: 1})]

    def copy(self, values: Values, folder: Path) -> dict[Path, bytes | Path]:
        draft, root = ModelEdits(self.files), self.files.root
        for part in self._parts:
            part.write(draft, values)
        if _ELLIPTIC in values and (options := list(self.files.children(root, "option"))):
            draft.set(options[-1], cone="elliptic")
        elif _ELLIPTIC in values:
            draft[root].append(root, '  <option cone="elliptic"/>\n')
        if DELAY in values:
            draft.set_delay(values[DELAY])
        return draft.finish(folder, self._assets)

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        file = model_files.lay_out(self.copy(values, model_files.folder(self._name)))
        return rollouts.replay(file, episodes, values.get(DELAY, self.files.delay))

    def _save_as_plain_mjcf(self, spec: mujoco.MjSpec) -> None:
        path = self.files.path
        self.notes.append(
            "a URDF cannot hold MuJoCo's contacts or servos, so it runs as MuJoCo's own MJCF of "
            "it, with a position servo on each joint, or else free on a floor at z = 0"
            if self.files.root.tag == model_files.URDF
            else f"{path.name} generates some of its elements, so it runs as MuJoCo saves it"
        )
        with mjcf.loading(path):
            self.files = ModelFiles(path.with_suffix(".xml"), spec.to_xml().encode())

    def _joint(self, m: mujoco.MjModel, joint: int) -> ModelJoint:
        lower, upper = m.jnt_range[joint] if m.jnt_limited[joint] else (-np.inf, np.inf)
        actuator = self._actuators.get(joint)
        if actuator and actuator.servo and m.actuator(actuator.id).ctrllimited.flat[0]:
            ends = np.sort(m.actuator(actuator.id).ctrlrange.flat[:2] / np.array(actuator.scale))
            lower, upper = max(lower, ends[0]), min(upper, ends[1])
        servo = bool(actuator and actuator.servo)
        return ModelJoint(
            float(lower),
            float(upper),
            sliding=bool(m.jnt_type[joint] == mjcf.SLIDE),
            driven=bool(actuator),
            servo=servo,
            needs_commands=servo,
            aliases=(m.actuator(actuator.id).name,) if actuator else (),
        )

    def _find_parts(self, elements: Elements) -> list[Part]:
        m, parts = elements.model, list[Part]()
        for name, body in mjcf.free_bodies(m).items():
            parts += [
                MjcfContact.of_body(elements, name, body),
                MjcfSize(elements, name, body),
                MjcfInertia(elements, name, body, self.bodies[name].radius),
                MjcfJointDynamics(elements, name, int(m.body_jntadr[body])),
            ]
        joints = mjcf.joints(m)
        for name, joint in joints.items():
            parts.append(MjcfJointDynamics(elements, name, joint))
            if joint in self._actuators:
                parts.append(Drive(elements, name, self._actuators[joint]))
        for body, name in {
            int(m.jnt_bodyid[joint]): name for name, joint in joints.items()
        }.items():
            parts.append(MjcfInertia(elements, name, body))
        return [*parts, Creep(elements), MjcfContact.of_arm(elements)]


def _body(m: mujoco.MjModel, body: int) -> FreeBody:
    joint = m.joint(m.body_jntadr[body])
    pose = m.qpos0[joint.qposadr[0] :][:7]
    heaviest = max(np.flatnonzero(m.body_weldid == body), key=lambda one: m.body_mass[one])
    radius = np.sqrt(m.body_inertia[heaviest].sum() / 2 / m.body_mass[heaviest])
    aliases = joint.name, *(m.geom(geom).name for geom in mjcf.colliding(m, body))
    return FreeBody(pose[:3].copy(), mjcf.to_xyzw(pose[3:]), float(radius), aliases)
