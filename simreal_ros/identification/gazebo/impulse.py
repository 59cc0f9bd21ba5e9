"""Gives a body a velocity in Gazebo Harmonic, by impulses.

There, a link's velocity command is never withdrawn: from the next step on it holds the link still.
So the body is brought up to speed where it touches nothing, and is then moved to its start.
"""

from types import ModuleType
from typing import Any

from simreal_ros.identification.model import BodyState

STEPS = 12
_SETTLING = 3  # steps after which what is left of the error is steady
_RELATIVE, _ABSOLUTE = 0.005, 0.001  # the error that may remain; the second in m/s and rad/s


class Throw:
    """``state`` is that of the first link. Put that in ``rotation`` before each ``push``."""

    def __init__(
        self, maths: ModuleType, links: list[Any], state: BodyState, step: float, featherstone: bool
    ) -> None:
        x, y, z, w = state.orientation
        turn = maths.Quaterniond(w, x, y, z)
        velocity = maths.Vector3d(*state.velocity)
        spin = turn.rotate_vector(maths.Vector3d(*state.spin))
        self._links, self._step, self._featherstone = links, step, featherstone
        self._wanted = self._aim = velocity, spin
        self._pushes = 0
        # DART turns a body's velocity with the body, so each step must end in the wanted rotation.
        self.rotation = maths.Quaterniond(spin, -spin.length() * step) * turn

    def push(self, ecm: Any) -> None:
        """Every link gets its own impulse, so that the joints between them carry none."""
        if self._pushes >= _SETTLING:  # allow for what gravity and the gyroscopic torque add
            slower, less_spin = self._errors(ecm)
            self._aim = self._aim[0] + slower, self._aim[1] + less_spin
        self._pushes += 1
        (velocity, spin), origin = self._aim, self._links[0].world_pose(ecm).pos()
        for link in self._links:
            inertial, own_spin = link.world_inertial(ecm), link.world_angular_velocity(ecm)
            centre = inertial.pose().pos()
            lever = centre - link.world_pose(ecm).pos()
            wanted = velocity + spin.cross(centre - origin)
            present = link.world_linear_velocity(ecm) + own_spin.cross(lever)
            force = (wanted - present) * (inertial.mass_matrix().mass() / self._step)
            torque = inertial.moi() * (spin - own_spin) / self._step + lever.cross(force)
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
        (velocity, spin), first = self._wanted, self._links[0]
        return velocity - first.world_linear_velocity(ecm), spin - first.world_angular_velocity(ecm)
