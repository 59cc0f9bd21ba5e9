"""Where a rig's lane lies in a user's model, and whether the model can be that rig's world."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds.world import World

_ON_THE_MARK = 0.05  # m
_SAME_SIZE = 0.1
_PHYSICAL = (
    *("drag", "gain", "gain_drop", "patch", "servo_lag", "tilt", "heading", "shift"),
    *("mass_offset", "joint_zeros", "tip_friction", "restitution", "stamp_offset"),
)


def check(world: World) -> None:
    """Raise ``InputError`` if the world sets a physical value, which is the model's to state."""
    world.refuse(_PHYSICAL, "does not apply to a model of your own: change the model instead")


def box_among(free: Collection[str], path: Path) -> str | None:
    """The name of the free body that is struck: the only one, or else ``box``. None without any."""
    if len(free) > 1 and "box" not in free:
        raise InputError(f"{path} has the free bodies {', '.join(free)}: name the struck one 'box'")
    return "box" if "box" in free else next(iter(free), None)


def check_size(rig: Rig, size: Floats, path: Path) -> None:
    """Raise ``InputError`` unless the model's box is about as long as the rig's.

    The strike is planned for the rig's.
    """
    if abs(size[0] / rig.box.size[0] - 1) > _SAME_SIZE:
        own = ",".join(f"{side:.4g}" for side in size)
        raise InputError(
            f"the box of {path} is {size[0]:.3g} m long, and the rig's {rig.box.size[0]:g} m: "
            f"add --set 'box.size=[{own}]'"
        )


def has_arm(rig: Rig, joints: Collection[str], path: Path) -> bool:
    """Whether a model's joints include the rig's. Raises if it has joints, but not all of those."""
    missing = [name for name in rig.chain.names if name not in joints]
    if joints and missing:
        raise InputError(
            f"{path} lacks the joints {', '.join(missing)} of the rig '{rig.name}'. "
            f"It has: {', '.join(joints)}"
        )
    return not missing


def beside_arm(rig: Rig, box: Floats) -> Floats:
    """The lane's 4×4 pose in a model that has the rig's arm, and its box at the position ``box``.

    The model's world frame must be that of the lane or of the arm's root: whichever puts the box
    on its mark.
    """
    root = np.linalg.inv(rig.base_pose)
    pose = min((np.eye(4), root), key=lambda one: float(np.linalg.norm(one[:2, 3] - box[:2])))
    if np.linalg.norm(pose[:2, 3] - box[:2]) > _ON_THE_MARK:
        raise InputError(
            "the model's arm cannot strike its box, since that is not on its mark. "
            f"Put it at x, y = {root[0, 3]:.3f}, {root[1, 3]:.3f}, from the arm's root"
        )
    return np.asarray(pose, float)
