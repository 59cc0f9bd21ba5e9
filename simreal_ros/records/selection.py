"""What the user picks out of a SOURCE."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Selection:
    """Whatever is left empty is found, where only one thing could be meant.

    ``namespace``, ``topics`` and TF ``frames`` are a bag's. ``columns`` gives, for a column's name
    here, its header in the user's table.
    """

    namespace: str | None = None
    topics: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)


AUTOMATIC = Selection()
