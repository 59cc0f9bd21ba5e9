"""Checks every strike that a rig allows against the table, and the limits of effort and speed."""

from typing import NamedTuple

import numpy as np

from simreal_ros.arrays import Floats, Indices
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, listed
from simreal_ros.robot import dynamics
from simreal_ros.task import envelope
from simreal_ros.task.envelope import Strike
from simreal_ros.task.slide import GRAVITY
from simreal_ros.task.swing import Swing

TOUCHING = 0.001  # m. The table stops a link, so the encoders show it no lower than about this
ADVISED_LOAD = 0.8  # of an effort limit: rotors and friction take their share too
ADVISED_SPEED = 0.95  # of the tool's limit: an arm slows itself down as it nears that
_SAME_HEIGHT = 1e-5  # m


class Lowest(NamedTuple):
    height: float
    link: str
    strike: Strike
    time: float


class Heaviest(NamedTuple):
    """``load`` is the torque as a share of the joint's effort limit."""

    load: float
    joint: str
    strike: Strike


class Survey:
    """The table is taken for an endless plane."""

    def __init__(self, rig: Rig, nudges: bool = False) -> None:
        self.rig, self.strikes = rig, envelope.strikes(rig, nudges)
        self.contact = Swing.straight(rig).contact
        times, *states = zip(*(strike.states() for strike in self.strikes), strict=True)
        self.times = np.concatenate(times)
        # For each instant, the index of its strike.
        self.owners = np.repeat(np.arange(len(times)), [len(some) for some in times])
        self.positions, self._velocities, accelerations = map(np.concatenate, states)
        self._torques = self._needed(self._velocities, accelerations)
        self.loads = np.abs(self._torques) / rig.chain.max_effort
        heights = rig.links.heights(self.positions)
        self._watched = self._over_the_table(heights)
        self.heights = heights[:, self._watched]

    @property
    def lowest(self) -> Lowest:
        """All strikes share their start, so of equally low ones this names the first."""
        instant, link = np.argwhere(self.heights <= self.heights.min() + _SAME_HEIGHT)[0]
        name, strike = self.rig.links.names[self._watched[link]], self.strikes[self.owners[instant]]
        return Lowest(float(self.heights.min()), name, strike, float(self.times[instant]))

    @property
    def heaviest(self) -> Heaviest:
        instant, joint = np.unravel_index(self.loads.argmax(), self.loads.shape)
        strike = self.strikes[self.owners[instant]]
        return Heaviest(float(self.loads.max()), self.rig.chain.names[joint], strike)

    @property
    def clearance_at_contact(self) -> float:
        contact = self.rig.links.heights(self.contact)
        return float(contact[self._watched].min())

    @property
    def fastest(self) -> float:
        """The tool's highest speed, in m/s."""
        return float(self.rig.chain.tool_speed(self.positions, self._velocities).max())

    def check(self) -> None:
        problems = [self._table_problem()] if self.lowest.height < TOUCHING else []
        problems += [self._torque_problem()] if self.heaviest.load > 1 else []
        problems += [self._speed_problem()] if self.fastest > self.rig.max_tool_speed else []
        if problems:
            raise InputError(". Also, ".join(problems))

    def unchecked_shapes(self) -> list[str]:
        """Why links could not be checked against the table."""
        links, problems = self.rig.links, []
        if links.unread:
            problems.append(
                f"{listed(list(links.unread))} cannot be checked against the table, so a real arm "
                f"refuses the rig: {next(iter(links.unread.values()))}"
            )
        if shapeless := self._without_shape():
            problems.append(
                f"{listed(shapeless)} cannot be checked against the table, so a real arm refuses "
                "the rig: give each a <collision>, or list it in 'arm.ignore' if it has no body"
            )
        return problems

    def unchecked_torques(self) -> list[str]:
        joints, notes = self.rig.chain.leading, []
        if bare := without_inertia(self.rig):
            notes.append(f"the torques leave out {listed(bare)}, for want of an <inertial>")
        if free := [joint.name for joint in joints if np.isinf(joint.max_effort)]:
            notes.append(
                f"the torques of {listed(free)} were not checked: give each an effort limit in the "
                "URDF"
            )
        return notes

    def gentler_swing(self) -> dict[str, float] | None:
        """An ``arm.swing`` that should keep the loads at ``ADVISED_LOAD``, if any can."""
        steady = self._needed(self._velocities, 0 * self._velocities)
        extra, most = self._torques - steady, self.rig.chain.max_effort
        if (np.abs(steady) >= most).any():
            return None
        allowed = np.maximum(ADVISED_LOAD * most, (np.abs(steady).max(axis=0) + most) / 2)
        share = np.min((allowed - steady * np.sign(extra)) / np.maximum(np.abs(extra), 1e-12))
        swing = self.rig.arm.swing
        return {name: float(f"{min(share, 1) * limit:.3g}") for name, limit in swing.items()}

    def _needed(self, velocities: Floats, accelerations: Floats) -> Floats:
        chain, bodies = self.rig.chain, self.rig.links.bodies
        return dynamics.torques(chain, bodies, self.positions, velocities, accelerations, GRAVITY)

    def _over_the_table(self, heights: Floats) -> Indices:
        """All links but the ignored, and a turret or carriage, which stays level on its base."""
        links = self.rig.links
        on_base = np.equal(links.carriers, 0) & (np.ptp(heights, axis=0) < TOUCHING)
        on_base &= len(self.rig.chain.leading) > 1
        watched = np.flatnonzero(~on_base & np.isin(links.names, self.rig.arm.ignore, invert=True))
        if not len(watched):
            raise InputError("'arm.ignore' leaves no link to check against the table")
        return watched

    def _without_shape(self) -> list[str]:
        """The first watched link of each set that moves as one, and has no collision shape."""
        links = self.rig.links
        shaped = [link for link, _ in links.solids(self.contact)] + list(links.unread)
        covered = {links.carriers[links.names.index(link)] for link in shaped}
        found: dict[int, str] = {}
        for index in self._watched:
            if links.carriers[index] not in covered:
                found.setdefault(links.carriers[index], links.names[index])
        return list(found.values())

    def _table_problem(self) -> str:
        height, link, strike, time = self.lowest
        depth = (
            f"{-100 * height:.1f} cm below the table"
            if height < -TOUCHING
            else f"within {1000 * TOUCHING:g} mm of the table"
        )
        links, index = self.rig.links, self.rig.links.names.index(link)
        if links.heights(self.contact)[index] < TOUCHING:
            cure = (
                "Use a taller box or a slimmer tool, or point the tool further down"
                if links.carriers[index] == len(self.rig.chain.leading) - 1
                else "Jog the arm to a pose that holds it higher, and run `simreal align` with "
                "that. If the link is never over the table, list it in 'arm.ignore'"
            )
            return (
                f"the link '{link}' comes {depth}, and is too low even where the tip meets the "
                f"box. {cure}"
            )
        fixes = "'speeds.max'" + " or 'arm.steering'" * bool(strike.action.heading)
        return (
            f"{strike} takes the link '{link}' {depth}, {self._phase(strike, time)}. Shorten the "
            f"swing with a lower {fixes}, or run `simreal align` with a pose that holds the link "
            "higher"
        )

    def _phase(self, strike: Strike, time: float) -> str:
        if time > strike.motion.times[-2]:
            return "on its way back"
        tip = self.rig.chain.position(strike.motion.sample(time)[0])
        before = tip[0] < strike.box.x - self.rig.box.size[0] / 2
        return "in its wind-up" if before else "in its follow-through"

    def _speed_problem(self) -> str:
        limit = self.rig.max_tool_speed
        allowed = ADVISED_SPEED * self.rig.speeds.max * limit / self.fastest
        whose = (
            "'hardware.max_tool_speed'" if self.rig.hardware.max_tool_speed else "a UR's default"
        )
        return (
            f"the tool reaches {self.fastest:.2f} m/s, above the limit of {limit:g} m/s that is "
            f"{whose}. Lower 'speeds.max' to {allowed:.2f}, and 'targets.max' with it. If the "
            "arm's safety settings allow more, state that in 'hardware.max_tool_speed'"
        )

    def _torque_problem(self) -> str:
        load, name, strike = self.heaviest
        chain = self.rig.chain
        joint = chain.joints[chain.names.index(name)]
        cause = (
            f"{strike} needs {load * joint.max_effort:.4g} {'N' if joint.slides else 'N m'} of the "
            f"joint '{name}', above its effort limit of {joint.max_effort:g}"
        )
        if swing := self.gentler_swing():
            advice = ", ".join(f"{name}: {limit:g}" for name, limit in swing.items())
            return f"{cause}. Lower 'arm.swing' at least to {{{advice}}}"
        still = 0 * self._velocities
        if (np.abs(self._needed(still, still)) < chain.max_effort).all():
            return f"{cause}, and its speed alone takes too much. Lower 'speeds.max'"
        return (
            f"{cause}, and the arm's weight alone takes too much. Bring the box nearer to the "
            "base, use a lighter tool, or mend the URDF's masses and efforts"
        )


def without_inertia(rig: Rig) -> list[str]:
    """The first link of each set that moves as one, and has no mass or no moment of inertia."""
    links = rig.links
    solid = {body.carrier for body in links.bodies if body.mass > 0 and body.inertia.trace() > 0}
    bare = [carrier for carrier in dict.fromkeys(links.carriers) if carrier not in solid]
    return [links.names[links.carriers.index(carrier)] for carrier in bare]
