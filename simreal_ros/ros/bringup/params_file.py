"""A ROS parameter file, as the source of a run's options.

The nodes of a run must agree on the rig, the seed and the rest, and all of that is checked before
any starts. So the file is read here, and is not handed to each node.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.options import Option, typed_like
from simreal_ros.common.paths import user_path
from simreal_ros.pushing.options import OPTIONS
from simreal_ros.ros.bringup.node_table import NODES
from simreal_ros.ros.bringup.settings import Settings

_PARAMETERS = "ros__parameters"
# Parameters of ROS itself, which are passed on to the node.
_ROS_OWN = ("start_type_description_service", "qos_overrides")
# A dump has these, and they held only for the run that it was made of.
_SET_BY_THE_LAUNCHER = (
    *("peers", "supervisor", "save", "folder", "policy_file", "policy_sha256"),
    *("run_options", "progress"),
)


class ParamsFile:
    """The file that ``settings`` name, if any, as it applies in their namespace."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._name = settings, settings.params_file
        document = documents.load(user_path(self._name)) if self._name else {}
        self._entries = list(self._read(document, "/"))

    def settings(self) -> Settings:
        """The settings, with the file's value for each option that was not given.

        Raises:
            InputError: A value has the wrong type, or the file gives two nodes different values.
        """
        values: Document = {}
        for name, option in OPTIONS.items():
            stated = dict(self._stated(option))
            if option.kind is tuple:  # later changes win
                changes = [change for changes in stated.values() for change in changes if change]
                values[name] = tuple(reversed(dict.fromkeys(reversed(changes))))
                values[name] += getattr(self._settings, name)
            elif stated and name not in self._settings.given:
                values[name] = self._agreed(option, stated)
        return replace(self._settings, **values)

    def completed(self, node: str, chosen: Document) -> Document:
        """The parameters that the launcher has ``chosen`` for a node, plus the file's for ROS.

        Raises:
            InputError: The file gives the node an unknown parameter, or contradicts the launcher.
        """
        options = [one.parameter for one in OPTIONS.values() if _takes(node, one)]
        # A wildcard's parameters may be for other packages' nodes, so only a near miss is refused.
        known = [one.parameter for one in OPTIONS.values() if one.nodes]
        for name in (
            self._parameters_of(node).keys()
            - self._parameters_of(node, by_name=True).keys()
            - {*known}
        ):
            if near := get_close_matches(name, known, 1, cutoff=0.8):
                raise InputError(f"{self._name}: '{name}' is unknown: did you mean '{near[0]}'?")
        for name, value in self._parameters_of(node, by_name=True).items():
            if name in (*options, *_SET_BY_THE_LAUNCHER) or name.startswith(_ROS_OWN):
                continue
            if name not in chosen:
                near = get_close_matches(name, [*options, *chosen], 1)
                hint = f": did you mean '{near[0]}'?" if near else ""
                raise InputError(f"{self._name}: the {node} node has no parameter '{name}'{hint}")
            if name != "keyboard" and value != chosen[name]:
                raise InputError(
                    f"{self._name}: '{name}' of the {node} node follows from the backend and the "
                    f"tracker, which make it {chosen[name]!r}: take it out of the file"
                )
        return {
            k: v for k, v in self._parameters_of(node).items() if k.startswith(_ROS_OWN)
        } | chosen

    def _stated(self, option: Option) -> Iterator[tuple[str, Any]]:
        """The value for each node that has one. A dump gives an unset one as its type's zero."""
        for node in (node for node in NODES if _takes(node, option)):
            parameters, unset = self._parameters_of(node), option.default_for(node)
            if option.parameter not in parameters:
                continue
            try:
                value = typed_like(unset, option.parameter, parameters[option.parameter])
            except InputError as error:
                raise InputError(f"{self._name}: {error}") from error
            if value != "" and (value or option.name != "gate"):
                yield node, value

    def _agreed(self, option: Option, stated: Document) -> Any:
        """A value under a node's own name wins over a wildcard's, for all nodes."""
        named = {
            n: v
            for n, v in stated.items()
            if option.parameter in self._parameters_of(n, by_name=True)
        }
        (first, value), *others = (named or stated).items()
        if differing := [entry for entry in others if entry[1] != value]:
            node, other = differing[0]
            raise InputError(
                f"{self._name} gives '{option.parameter}' as {value!r} for the {first} node and "
                f"as {other!r} for the {node} node, and a run has only one"
            )
        return value

    def _parameters_of(self, node: str, by_name: bool = False) -> Document:
        """The file's parameters for a node or, with ``by_name``, only those under its own name.

        Those win over a wildcard's. In a wildcard, ``*`` is one name, and ``**`` any number.
        """
        full = posixpath.join("/", self._settings.namespace, node)
        named: Document = {}
        general: Document = {}
        for key, parameters in self._entries:
            pattern = re.escape(key).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
            if re.fullmatch(pattern, full):
                (named if key.endswith(f"/{node}") else general).update(parameters)
        return named if by_name else general | named

    def _read(self, document: Document, above: str) -> Iterator[tuple[str, Document]]:
        for key, value in document.items():
            if not isinstance(value, dict) or (key == _PARAMETERS and above == "/"):
                raise InputError(
                    f"{self._name}: '{key}' is out of place. Parameters go under a node's name, "
                    f"or under /**, and then under '{_PARAMETERS}'"
                )
            if key == _PARAMETERS:
                yield above, dict(_flattened(value))
            else:
                yield from self._read(value, posixpath.join(above, str(key).strip("/")))


def _takes(node: str, option: Option) -> bool:
    return option.is_for(node) or option.name == "use_sim_time"


def _flattened(parameters: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in parameters.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
