"""Checks every strike that a rig allows against the table, and the limits of effort and speed.

Nothing moves. The strikes at the edges of the rig's range stand for all that lie between them. The
URDF must also say enough for those checks, and for full physics.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.common.errors import InputError, listed
from simreal_ros.drivers.readiness import check_links, unchecked_shapes, without_inertia
from simreal_ros.pushing import slide
from simreal_ros.pushing.planning.strike import (
    StrikePlanner,
    Swing,
    check_nudging,
    most_offset,
    nudge_positions,
)
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose
from simreal_ros.robot import dynamics
from simreal_ros.robot.config import TOUCHING
from simreal_ros.robot.trajectory import Trajectory

_SPEEDS = 20  # that are tried from the top down, where a line does not allow the rig's top speed
_INSTANTS = np.linspace(1e-3, 1 - 1e-3, 25)  # of each stretch between two points

ADVISED_LOAD = 0.8  # of an effort limit: rotors and friction take some of it too
_ADVISED_SPEED = 0.95  # of the tool's limit: an arm slows itself down as it nears that
_SAME_HEIGHT = 1e-5  # m

_ON_THE_SHAPE = 0.005  # m between the tip and what meets the box


class PlannedStrike(NamedTuple):
    """An action at a box, and its whole motion, from home and back there."""

    action: Action
    box: PlanarPose
    motion: Trajectory

    def __str__(self) -> str:
        text = f"the strike at {self.action.speed:.3g} m/s"
        if self.action.heading:
            side = "left" if self.action.heading > 0 else "right"
            text += f", steered {abs(math.degrees(self.action.heading)):.0f}° {side},"
        return text

    def states(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Times, and the joints' positions, velocities and accelerations then."""
        motion = self.motion
        spans = np.diff(motion.times)[:, None]
        times = (motion.times[:-1, None] + spans * _INSTANTS).ravel()
        return times, *motion.sample(times), motion.accelerations(times)


class Lowest(NamedTuple):
    """The lowest point of any strike: its height over the table, and whose it is and when."""

    height: float
    link: str
    strike: PlannedStrike
    time: float


class Heaviest(NamedTuple):
    """The most loaded joint of any strike. ``load`` is a fraction of its effort limit."""

    load: float
    joint: str
    strike: PlannedStrike


class Foremost(NamedTuple):
    """The link that meets the box first, and how many metres ``ahead`` of the tip it does."""

    ahead: float
    link: str


class Survey:
    """The clearances and torques along a rig's extreme strikes. The table is an endless plane.

    With ``nudges``, second pushes are among the strikes. The arrays have a row for each sampled
    instant of all of them.

    Attributes:
        contact: The joint positions at which a straight strike meets the box.
        times: Seconds into the instant's strike.
        owners: The index of that strike in ``strikes``.
        positions: The joint positions.
        loads: Each joint's torque, as a fraction of its effort limit.
        heights: The height over the table of each link that is checked.
    """

    def __init__(self, rig: Rig, nudges: bool = False) -> None:
        self.rig, self.strikes = rig, _extreme_strikes(rig, nudges)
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
        """The least clearance. All strikes share their start, so of equal ones it is the first."""
        instant, link = np.argwhere(self.heights <= self.heights.min() + _SAME_HEIGHT)[0]
        name, strike = self.rig.links.names[self._watched[link]], self.strikes[self.owners[instant]]
        return Lowest(float(self.heights.min()), name, strike, float(self.times[instant]))

    @property
    def heaviest(self) -> Heaviest:
        """The highest load on any joint."""
        instant, joint = np.unravel_index(self.loads.argmax(), self.loads.shape)
        strike = self.strikes[self.owners[instant]]
        return Heaviest(float(self.loads.max()), self.rig.chain.names[joint], strike)

    @property
    def clearance_at_contact(self) -> float:
        """The lowest link's height over the table when the tip meets the box, in metres."""
        contact = self.rig.links.heights(self.contact)
        return float(contact[self._watched].min())

    @property
    def fastest(self) -> float:
        """The tool's highest speed, in m/s."""
        return float(self.rig.chain.tool_speed(self.positions, self._velocities).max())

    def check(self) -> None:
        """Raise InputError, with the cures, if a strike meets the table or breaks a limit."""
        problems = []
        if self.lowest.height < TOUCHING:
            problems.append(self._table_problem())
        if self.heaviest.load > 1:
            problems.append(self._torque_problem())
        if self.fastest > self.rig.max_tool_speed:
            problems.append(self._speed_problem())
        if problems:
            raise InputError(". Also, ".join(problems))

    def unchecked_shapes(self) -> list[str]:
        """Why links could not be checked against the table."""
        return unchecked_shapes(self.rig, self._watched, self.contact)

    def unchecked_torques(self) -> list[str]:
        """Notes on the links and joints that the check of torques had to leave out."""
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
        fraction = np.min((allowed - steady * np.sign(extra)) / np.maximum(np.abs(extra), 1e-12))
        swing = self.rig.arm.swing
        return {name: float(f"{min(fraction, 1) * limit:.3g}") for name, limit in swing.items()}

    def _needed(self, velocities: Floats, accelerations: Floats) -> Floats:
        chain, bodies = self.rig.chain, self.rig.links.bodies
        return dynamics.torques(
            chain, bodies, self.positions, velocities, accelerations, slide.GRAVITY
        )

    def _over_the_table(self, heights: Floats) -> Indices:
        """All links but the ignored, and a turret or carriage, which stays level on its base."""
        links = self.rig.links
        on_base = np.equal(links.carriers, 0) & (np.ptp(heights, axis=0) < TOUCHING)
        on_base &= len(self.rig.chain.leading) > 1
        watched = np.flatnonzero(~on_base & np.isin(links.names, self.rig.arm.ignore, invert=True))
        if not len(watched):
            raise InputError("'arm.ignore' leaves no link to check against the table")
        return watched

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
        fixes = "'speeds.max' or 'arm.steering'" if strike.action.heading else "'speeds.max'"
        return (
            f"{strike} takes the link '{link}' {depth}, {self._phase(strike, time)}. Shorten the "
            f"swing with a lower {fixes}, or run `simreal align` with a pose that holds the link "
            "higher"
        )

    def _phase(self, strike: PlannedStrike, time: float) -> str:
        if time > strike.motion.times[-2]:
            return "on its way back"
        tip = self.rig.chain.position(strike.motion.sample(time)[0])
        before = tip[0] < strike.box.x - self.rig.box.size[0] / 2
        return "in its wind-up" if before else "in its follow-through"

    def _speed_problem(self) -> str:
        limit = self.rig.max_tool_speed
        allowed = _ADVISED_SPEED * self.rig.speeds.max * limit / self.fastest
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
            "base, use a lighter tool, or correct the URDF's masses and efforts"
        )


def check_for_real_arm(rig: Rig, nudges: bool = False) -> list[str]:
    """Run the checks that a rig must pass before a real arm moves.

    Args:
        rig: The rig to check.
        nudges: Whether the policy makes second pushes.

    Returns:
        Warnings for the operator.

    Raises:
        InputError: If a strike would take a link into the table, a joint beyond its effort limit or
            the tool beyond its speed limit, or if a link's shape or mass is not known.
    """
    survey = Survey(rig, nudges)
    survey.check()
    if problems := survey.unchecked_shapes():
        raise InputError(". Also, ".join(problems))
    check_links(rig)
    return survey.unchecked_torques() + _check_tip(rig, survey.contact)


def review(survey: Survey) -> list[str]:
    """Judge a rig for its author. Raises InputError with every cause, or returns warnings.

    Unlike ``check_for_real_arm``, it only warns of links that could not be checked against the
    table.
    """
    rig, problems = survey.rig, []
    notes = survey.unchecked_shapes() + survey.unchecked_torques()
    for check in (
        survey.check,
        partial(check_links, rig),
        partial(_check_tip, rig, survey.contact),
    ):
        try:
            notes += check() or []
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError(". Also, ".join(problems))
    return notes + _reach_notes(rig) + _nudge_notes(rig)


def foremost(rig: Rig, angles: Floats) -> Foremost | None:
    """Which collision shape reaches farthest down the lane, at these joint positions.

    Only the parts within the box's width and below its top count. None if there are none.
    """
    from scipy.optimize import linprog  # slow to import

    tip, (_, width, height) = rig.chain.position(angles), rig.box.size
    found = []
    for link, points in rig.links.solids(angles):
        x, y, z = points.T
        if z.min() < height:  # a convex shape is the weighted means of its points
            bounds = [height, width / 2, width / 2]
            best = linprog(-x, [z, y, -y], bounds, [np.ones_like(x)], [1.0])
            found += [Foremost(float(-best.fun - tip[0]), link)] if best.success else []
    return max(found, default=None)


def _check_tip(rig: Rig, angles: Floats) -> list[str]:
    """Raise unless a collision shape meets the box at these angles. Returns warnings."""
    first, links = foremost(rig, angles), rig.links
    if first is None or first.ahead < -_ON_THE_SHAPE:
        last = len(rig.chain.leading) - 1
        if any(links.carriers[links.names.index(link)] == last for link in links.unread):
            return []  # it has a mesh, and another note says that this was not read
        short = (
            f": that of '{first.link}' stops {-1000 * first.ahead:.0f} mm short" if first else ""
        )
        raise InputError(
            f"the tip '{rig.arm.tip}' has no collision shape where it meets the box{short}. Give "
            "its link a <collision> in the URDF, or describe a rod on it with 'arm.striker'"
        )
    if first.ahead > _ON_THE_SHAPE:
        return [
            f"the link '{first.link}' meets the box {1000 * first.ahead:.0f} mm before the tip "
            "does. `simreal align --pose` finds the point that touches; if that shape is only a "
            "safety margin, list the link in 'arm.ignore'"
        ]
    return []


def _extreme_strikes(rig: Rig, nudges: bool = False) -> list[PlannedStrike]:
    """On each line, the fastest strike that the planner accepts, the slowest, and one between.

    The first is the fastest down the middle. With ``nudges``, second pushes are among them.
    """
    planner = StrikePlanner(rig)
    found = list(_on_line(rig, planner, Action(0.0), PlanarPose(0.0), 1))
    for action, box in _steered_lines(rig):
        found += _on_line(rig, planner, action, box, 1)
    for box_at in nudge_positions(rig) if nudges else ():
        found += _on_line(rig, planner, Action(0.0), PlanarPose(box_at), 2)
    return found


def _steered_lines(rig: Rig) -> Iterator[tuple[Action, PlanarPose]]:
    """As far as the arm may steer, at a box that is as far from its mark as the driver allows."""
    if steering := rig.arm.steering:
        away = rig.hardware.placement
        for sign, along, side in itertools.product((-1, 0, 1), (-1, 1), (-1, 1)):
            action = Action(0.0, sign * steering, side * most_offset(rig))
            yield action, PlanarPose(along * away, side * away)


def _on_line(
    rig: Rig, planner: StrikePlanner, line: Action, box: PlanarPose, step: int
) -> Iterator[PlannedStrike]:
    def planned(speeds: Floats) -> Iterator[PlannedStrike]:
        for speed in speeds.tolist():
            with suppress(InputError):  # what the planner refuses is never sent to an arm
                action = line._replace(speed=speed)
                yield PlannedStrike(action, box, planner.plan_action(action, box, step))

    if fastest := next(planned(np.linspace(rig.speeds.max, rig.speeds.min, _SPEEDS)), None):
        yield fastest
        yield from planned(np.linspace(rig.speeds.min, fastest.action.speed, 2, endpoint=False))


def _reach_notes(rig: Rig) -> list[str]:
    reach = float(slide.distance(rig.speeds.max, rig.belief.friction))
    if reach >= rig.targets.max:
        return []
    return [
        f"at the believed friction, 'speeds.max' slides the box only {reach:.2f} m, short of "
        f"'targets.max' of {rig.targets.max:g} m"
    ]


def _nudge_notes(rig: Rig) -> list[str]:
    """Warn of second pushes that fail the checks. Most policies make none, so the rig passes."""
    try:
        check_nudging(rig)
    except InputError:
        return []  # that policy refuses such a rig by itself
    try:
        Survey(rig, nudges=True).check()
    except InputError as error:
        return [f"do not use a policy that pushes twice: at a box down the lane, {error}"]
    return []
