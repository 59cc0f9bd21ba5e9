"""The actuator file that ``simreal excite`` writes, and a rig may name."""

from simreal_ros.config.documents import Document, number, section
from simreal_ros.robot.actuator import FEATURES, Actuator, Residual

FORMAT = 1


def to_actuator(joint: Document) -> Actuator:
    residual = joint.get("residual")
    values: Document = joint | {"residual": Residual(**residual) if residual else None}
    return Actuator(**values)


def _list_of(item: Document, *sizes: int) -> Document:
    return {
        "type": "array",
        "items": item,
        "anyOf": [{"minItems": n, "maxItems": n} for n in sizes],
    }


_JOINT = section(
    {
        "delay": number(0, 1),
        "lag": number(0, 2),
        "speed_limit": number(1e-3, 1e4),
        "backlash": number(0, 3),
        "residual": section(
            {
                "weights": _list_of({"type": "number"}, FEATURES, 3 * FEATURES),
                "command_range": _list_of({"type": "number"}, 2),
                "gain_range": _list_of(number(1e-9, 1e9), 2),
            }
        ),
    },
    optional=["speed_limit", "residual"],
)
SCHEMA = section(
    {"format": {"const": FORMAT}, "joints": {"type": "object", "additionalProperties": _JOINT}}
)
