"""A rig file that may lack nearly everything, made whole enough to compute with."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.calibration.kinematic.aligned_rig import merged
from simreal_ros.config import rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.robot import urdf

_DEFAULTS: Document = {
    "lane": {"width": 0.3},
    "box": {"size": [0.08, 0.08, 0.04], "mass": 0.1},
    "targets": {"tolerance": 0.02},
    "belief": {"friction": 0.25},
}
_LAG = 0.02  # s, for an arm whose swing is derived too
# These let the rig load until the pose has given the true ones. None is ever written.
_PLACEHOLDERS: Document = {
    "arm": {"contact_pose": {}},
    "lane": {"origin": [0, 0, 0], "length": 100},
    "targets": {"min": 0.001},
    "speeds": {"min": 0.01, "max": 50},
}
MEASURED = {"arm": ("contact_pose", "contact_point"), "lane": ("origin", "heading")}
_ORDER = ("format", "name", "arm", "lane", "box", "targets", "speeds", "belief")
_SELF_COLLISION = "_sc"  # Franka's suffix for links that hold an inflated hull of another


class Draft:
    """``stated`` is what the file says and the defaults, without what a pose measures."""

    def __init__(self, document: Document, path: Path, source: str) -> None:
        """Relative paths start beside ``path``, whose stem also names a rig that has no name."""
        self._path, self._source, self.folder = path, source, path.absolute().parent
        sections: Document = {key: value for key, value in document.items() if value is not None}
        for name in _ORDER[2:]:
            if not isinstance(section := sections.get(name, {}), dict):
                raise InputError(f"{source}: '{name}' must hold 'key: value' lines")
            kept = {
                key: value
                for key, value in section.items()
                if value is not None and key not in MEASURED.get(name, ())
            }
            sections[name] = _DEFAULTS.get(name, {}) | kept
        header: Document = {"format": rig_file.FORMAT, "name": path.stem}
        self.stated: Document = dict.fromkeys(_ORDER) | header | sections

        arm: Document = self.stated["arm"]
        unread = self._whole({"arm": {"tip": "?", "swing": {"?": 1}, **arm}})
        rig_file.check(unread, source)
        self._urdf = rig_file.read_urdf(unread, path)
        robot = urdf.parse(self._urdf)
        arm["tip"] = arm.get("tip") or urdf.end_link(robot)
        if "ignore" not in arm and (hulls := _self_collision_hulls(robot)):
            arm["ignore"] = hulls
        if "swing" not in arm:
            arm.setdefault("lag", _LAG)
        self._first_joint = urdf.read_chain(robot, arm["tip"], np.eye(4)).names[0]

    def rig(self, found: Document) -> Rig:
        """The rig with the keys that have been ``found`` so far."""
        swing = {} if "swing" in self.stated["arm"] else {"swing": {self._first_joint: 1}}
        document = self._whole(merged({"arm": swing}, found))
        if "targets" not in found:  # a spread depends on their range, and on the steering
            document["targets"] = document["targets"] | {"spread": 0}
        return Rig.from_document(document, self._urdf, self._source, self.folder)

    def _whole(self, found: Document) -> Document:
        filled = {name: keys | self.stated[name] for name, keys in _PLACEHOLDERS.items()}
        filled["targets"].setdefault("max", filled["targets"]["min"])
        document = merged(self.stated | filled, found)
        document.pop("world", None)
        rig_file.inline_actuator(document, self._path)
        return document


def _self_collision_hulls(robot: Element) -> list[str]:
    names = [link.get("name", "") for link in robot.findall("link")]
    suffixed = [name for name in names if name.endswith(_SELF_COLLISION)]
    return [name for name in suffixed if name.removesuffix(_SELF_COLLISION) in names]
