"""Checks that a rig's URDF says enough for the table and torque checks, and for full physics."""

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, listed
from simreal_ros.task import contact, preflight

_ON_THE_SHAPE = 0.005  # m between the tip and what meets the box


def check_for_real_arm(rig: Rig, nudges: bool = False) -> list[str]:
    """What a real arm must pass. Nothing is moved.

    Raises if a strike would take a link into the table, a joint beyond its effort limit or the tool
    beyond its speed limit, or if a link's shape or mass is not known. Returns notes.
    """
    survey = preflight.Survey(rig, nudges)
    survey.check()
    if problems := survey.unchecked_shapes():
        raise InputError(". Also, ".join(problems))
    check_links(rig)
    return survey.unchecked_torques() + check_tip(rig, survey.contact)


def check_links(rig: Rig) -> None:
    """Raises if a mesh's file is missing, or a moving link's inertia."""
    problems = [
        f"the collision mesh of the link '{link}' is missing: {error}"
        for link, error in rig.links.unread.items()
        if error.missing
    ][:1]
    if bare := preflight.without_inertia(rig):
        problems.append(
            f"the URDF gives no mass and inertia for {listed(bare)}, so no torque can be checked "
            "or simulated. Give each an <inertial>, or expand the description's xacro file, which "
            "may have them where a ready-made URDF does not"
        )
    if problems:
        raise InputError(". Also, ".join(problems))


def check_tip(rig: Rig, angles: Floats) -> list[str]:
    """Raises unless a collision shape meets the box at these angles. Returns notes."""
    first, links = contact.foremost(rig, angles), rig.links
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
