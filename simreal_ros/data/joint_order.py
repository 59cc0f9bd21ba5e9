"""Names the joints of a source that only numbers them, by their order in the model."""

import re
from collections.abc import Iterable

# As in the descriptions of Franka's, Robotiq's, Kinova's and UFACTORY's grippers.
_OF_GRIPPER = re.compile(
    r"gripper|finger|thumb|knuckle|jaw|claw|robotiq|driver|coupler|follower_joint|spring_link", re.I
)


def in_model_order(count: int, joints: Iterable[str]) -> list[str]:
    """The names for ``count`` numbered joints, or none if the model's ``joints`` do not settle it.

    An arm's controller does not know of its gripper. So they are all the joints if there are as
    many, or else all but a gripper's.
    """
    every = list(joints)
    arm = [name for name in every if not _OF_GRIPPER.search(name)]
    return next((names for names in (every, arm) if len(names) == count), [])


def plain_name(name: str) -> str:
    """A name without namespace, case, punctuation, and the k of a constant such as kLeftElbow."""
    own = re.sub(r"^k(?=[A-Z][a-z])", "", re.split(r"/|::", name)[-1])
    return re.sub(r"[\W_]|joint$", "", own.lower()) or name
