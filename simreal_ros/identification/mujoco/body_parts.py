"""A body's size and inertia in an MJCF."""

from dataclasses import replace

import mujoco
import numpy as np

from simreal_ros.identification import parameters
from simreal_ros.identification.mujoco.elements import Elements
from simreal_ros.identification.parameters import Parameter, Part, Values, written
from simreal_ros.sim.models import mjcf
from simreal_ros.sim.models.files import Draft

_SIZES = {"SPHERE": 1, "CAPSULE": 2, "CYLINDER": 2, "ELLIPSOID": 3, "BOX": 3}


class Size(Part):
    """A factor on a body that is one simple shape."""

    def __init__(self, elements: Elements, name: str, body: int) -> None:
        m, self.parameters = elements.model, []
        geoms = mjcf.colliding(m, body).tolist()
        if len(geoms) != 1 or not (node := elements.geoms.get(geoms[0])):
            return
        count = _SIZES.get(mujoco.mjtGeom(m.geom_type[geoms[0]]).name.removeprefix("mjGEOM_"))
        if count and "fromto" not in node.attributes:
            self._node, self._size = node, m.geom_size[geoms[0], :count].copy()
            self.parameters = [Parameter.around(name, "size", 1.0).within(0.9, 1.1)]

    def write(self, draft: Draft, values: Values) -> None:
        if changed := self._changed(values):
            draft.set(self._node, size=written(*self._size * changed["size"]))


class Inertia(Part):
    """A free body has a ``radius``. Of an arm's links, only the last is fitted unasked: it carries
    the payload, and the others' masses set the scale of every force.
    """

    def __init__(self, elements: Elements, owner: str, body: int, radius: float = 0.0) -> None:
        m, self.parameters = elements.model, []
        ignored = elements.spec.compiler.inertiafromgeom == 1  # "true" overrides an <inertial>
        if body not in elements.bodies or ignored or not m.body_mass[body]:
            return
        self._body = elements.bodies[body]
        self._node = next(elements.files.children(self._body, "inertial"), None)
        self._mass, self._centre = float(m.body_mass[body]), m.body_ipos[body].tolist()
        self._moments, self._axes = m.body_inertia[body].copy(), m.body_iquat[body].copy()
        name = owner if radius else m.body(body).name or owner
        reach = radius or max(float(np.linalg.norm(self._centre)), 0.02)
        found = parameters.inertial(name, self._mass, self._centre, reach)
        last = body not in m.body_weldid[m.body_parentid[m.jnt_bodyid]]
        self.parameters = [
            replace(one, owner=owner, usual=bool(radius) or (last and one.kind == "mass"))
            for one in found
        ]

    def write(self, draft: Draft, values: Values) -> None:
        if not (changed := self._changed(values)):
            return
        mass = changed.get("mass", self._mass)
        centre = [changed.get(f"centre_{a}", at) for a, at in zip("xyz", self._centre, strict=True)]
        factor = changed.get("inertia", 1.0) * mass / self._mass
        if not self._node:
            draft[self._body].append(
                self._body,
                f'<inertial pos="{written(*centre)}" quat="{written(*self._axes)}" '
                f'mass="{written(mass)}" diaginertia="{written(*self._moments * factor)}"/>',
            )
            return
        attributes = {"mass": written(mass)} if "mass" in changed else {}
        if centre != self._centre:
            attributes["pos"] = written(*centre)
        for key in (
            {"diaginertia", "fullinertia"} & set(self._node.attributes) if factor != 1 else ()
        ):
            attributes[key] = written(*np.array(self._node.attributes[key].split(), float) * factor)
        draft.set(self._node, **attributes)
