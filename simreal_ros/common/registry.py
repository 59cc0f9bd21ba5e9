"""A table of things that users choose by name."""

from collections.abc import Iterator, Mapping
from typing import Protocol, TypeVar

from simreal_ros.common.errors import InputError


class Named(Protocol):
    """Anything that has a name."""

    @property
    def name(self) -> str:
        """The name by which users choose it."""


Entry = TypeVar("Entry", bound=Named)


class Registry(Mapping[str, Entry]):
    """A mapping of entries by name. ``kind`` is what errors call one, such as "backend".

    An entry names its code as ``module:Class``, so that only the chosen one is imported.
    """

    def __init__(self, kind: str, *entries: Entry) -> None:
        self._kind, self._entries = kind, {entry.name: entry for entry in entries}

    def choose(self, name: str) -> Entry:
        """The entry of this name. Raises InputError, with the names there are, for any other."""
        if name not in self:
            raise InputError(f"there is no {self._kind} '{name}': use {', '.join(self)}")
        return self[name]

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
