"""The file in which touches are kept as they are made."""

from pathlib import Path

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import write_file
from simreal_ros.pushing.alignment.touches import Readings, Touch
from simreal_ros.pushing.rig import Rig

FORMAT = 1

_HEADING = "# Touches for `simreal align --touches`. Angles are the encoders', in radians.\n"


class TouchFile:
    """Holds the ``asked`` touches that have been made, starting with any that ``path`` has.

    ``servos`` is the fingerprint of a real arm's calibration, and empty for a rehearsal.
    """

    def __init__(self, path: Path, rig: Rig, asked: list[Touch], servos: str) -> None:
        self.path, self._rig, self._asked, self._servos = path, rig, asked, servos
        self.made: dict[int, Floats] = self._read() if path.exists() else {}

    def readings(self) -> Readings:
        touches = [touch for touch in self._asked if touch.number in self.made]
        return Readings(touches, np.array([self.made[touch.number] for touch in touches]))

    def add(self, touch: Touch, angles: Floats) -> None:
        self.made[touch.number] = np.round(angles, 5)
        readings, names = self.readings(), self._rig.chain.names
        rows = [
            {
                "number": made.number,
                "mark": made.mark,
                "point": np.round(made.point, 5).tolist(),
                "angles": dict(zip(names, row, strict=True)),
            }
            for made, row in zip(readings.touches, readings.angles.tolist(), strict=True)
        ]
        head = {"format": FORMAT, "rig": self._rig.name, "servos": self._servos}
        write_file(self.path, (_HEADING + documents.dump(head | {"touches": rows})).encode())

    def _read(self) -> dict[int, Floats]:
        path, rig, document = self.path, self._rig, documents.load(self.path)
        documents.check_format(document, FORMAT, str(path))
        if "touches" not in document:
            raise InputError(f"{path} is not a file of touches from `simreal align`")
        if document.get("rig", rig.name) != rig.name:
            raise InputError(f"{path} is for the rig '{document['rig']}', not '{rig.name}'")
        documents.check(document, self._schema(), str(path))
        if bool(document["servos"]) != bool(self._servos):
            kind = "a real arm" if document["servos"] else "a rehearsal"
            raise InputError(f"{path} holds the touches of {kind}: check --backend")
        if document["servos"] != self._servos:
            raise InputError(
                f"the servos' calibration has changed since the touches in {path} were made, so "
                "their angles no longer hold: delete it, and start again"
            )
        made = {}
        for row in document["touches"]:
            touch = self._asked[int(row["number"]) - 1]
            if touch.number in made:
                raise InputError(f"{path} has touch {touch.number} twice")
            if row["mark"] != touch.mark or not np.allclose(row["point"], touch.point, atol=1e-4):
                raise InputError(
                    f"{path} has touch {touch.number} on {row['mark']} at {row['point']}, and this "
                    f"rig on {touch.mark} at {np.round(touch.point, 5).tolist()}: use the --rig "
                    "and --set that it was made with"
                )
            made[touch.number] = np.array([row["angles"][name] for name in rig.chain.names], float)
        return made

    def _schema(self) -> documents.Document:
        row = {
            "number": number(1, len(self._asked)) | {"type": "integer"},
            "mark": {"type": "string"},
            "point": vector(number(-100, 100), 3),
            "angles": section(dict.fromkeys(self._rig.chain.names, number(-7, 7))),
        }
        return section(
            {
                "format": {"const": FORMAT},
                "rig": {"type": "string"},
                "servos": {"type": "string"},
                "touches": {"type": "array", "items": section(row)},
            }
        )
