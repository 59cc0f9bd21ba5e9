"""What a calibration was made with, so that it is questioned under another box or layout."""

import numpy as np

from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig

# Each key: what it is called, and the least difference that matters.
_PARTS = {
    "box_size": ("a box of size", 0.001),
    "box_mass": ("a box of mass", 0.001),
    "lane_origin": ("the lane's origin at", 0.002),
    "lane_heading": ("a lane heading of", 0.005),
    "contact_pose": ("the contact pose", 0.01),
    "joint_zeros": ("the joint zeros", 0.005),
}


def of(rig: Rig) -> Document:
    names = rig.chain.names
    return {
        "box_size": list(rig.box.size),
        "box_mass": rig.box.mass,
        "lane_origin": list(rig.lane.origin),
        "lane_heading": rig.lane.heading,
        "contact_pose": [rig.arm.contact_pose.get(name, 0.0) for name in names],
        "joint_zeros": [rig.hardware.zeros.get(name, 0.0) for name in names],
    }


def checked(stored: Document) -> Document:
    """Raises TypeError or ValueError for what is not numbers."""
    return {key: np.array(stored[key], dtype=float).tolist() for key in _PARTS if key in stored}


def doubts(stored: Document, rig: Rig) -> list[str]:
    """Each way in which a calibration's set-up differs from the rig's."""
    if not stored:  # as of release 0.2.0, in which no arm steered
        return ["an arm that did not steer"] if rig.arm.steering else []
    now = of(rig)
    return [
        f"{name} {stored[key]}, not {now[key]}"
        for key, (name, least) in _PARTS.items()
        if key in stored
        and not (
            np.shape(stored[key]) == np.shape(now[key])
            and np.allclose(stored[key], now[key], rtol=0, atol=least)
        )
    ]
