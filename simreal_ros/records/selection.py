"""What the user picks out of a SOURCE."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Selection:
    """Whatever is left empty is found, where only one thing could be meant.

    ``namespace``, ``topics`` and TF ``frames`` are a bag's. ``columns`` gives, for a column's name
    here, its header in the user's table, and ``policy`` is one of several in that table.
    """

    namespace: str | None = None
    topics: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    policy: str | None = None

    def covers(self, topic: str) -> bool:
        """Whether a bag's topic is in the namespace."""
        return topic.startswith(posixpath.join("/", (self.namespace or "").strip("/"), ""))

    def names(self, topic: str) -> bool:
        """Whether ``topics`` has it, in full or relative to the namespace."""
        homes = ("", self.namespace or "")
        return any(
            topic == posixpath.join("/", home, name).rstrip("/")
            for name in self.topics
            for home in homes
        )


AUTOMATIC = Selection()
