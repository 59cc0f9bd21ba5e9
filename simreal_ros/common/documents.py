"""Strict YAML: parsing, checking against a schema, and ``key.path=value`` overrides."""

import copy
import difflib
import json
import math
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_text

if TYPE_CHECKING:
    from jsonschema import ValidationError

Document = dict[str, Any]

MAX_BYTES = 2**20
_MAX_DEPTH = 16
_MAX_VALUES = 20_000

_POINT = "write numbers with a decimal point"


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-3 as text. People mean the number, as YAML 1.2 and JSON do.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def load(path: Path) -> Document:
    """Reads the mapping in a YAML file. Raises InputError, with the line, for anything else."""
    return parse(read_text(path, MAX_BYTES), str(path))


def parse(text: str, source: str) -> Document:
    """Parses the mapping in YAML ``text``. An InputError names ``source``."""
    document = _parse_value(text, source)
    if not isinstance(document, dict):
        found = "is empty" if document is None else "does not hold 'key: value' lines"
        raise InputError(f"{source} {found}")
    return document


def dump(document: Document) -> str:
    """Writes ``document`` as YAML text, with its keys in their own order."""
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True)


def override(document: Document, settings: Iterable[str]) -> Document:
    """A copy of ``document`` with each ``section.key=value`` applied."""
    result = copy.deepcopy(document)
    for change in settings:
        path, equals, value = change.partition("=")
        *sections, key = path.strip().split(".")
        if not (equals and key and value.strip()):
            raise InputError(f"cannot set '{change}': write it like world.friction=0.5")
        where = result
        for section in sections:
            if where.get(section) is None:
                where[section] = {}
            where = where[section]
            if not isinstance(where, dict):
                raise InputError(f"cannot set '{change}': '{section}' is not a section")
        where[key] = _parse_value(value, f"the setting '{change}'")
    return result


def setting(key: str, text: str) -> str:
    """The override that sets ``key`` to ``text``, whatever that text looks like."""
    return f"{key}={json.dumps(text, ensure_ascii=False)}"


def check_format(document: Document, newest: int, source: str) -> None:
    """Refuses a file that a later release wrote, before its other keys cause confusion."""
    found = document.get("format")
    if isinstance(found, int) and found > newest:
        raise InputError(
            f"{source} has format {found}, and this release reads up to {newest}: "
            "upgrade simreal_ros"
        )


def check(document: Document, schema: Document, source: str) -> None:
    """Raises one error that names every key of ``document`` that breaks ``schema``."""
    from jsonschema import Draft7Validator  # slow to import, and most commands do not need it

    problems = [
        problem
        for error in Draft7Validator(schema).iter_errors(document)
        for problem in _explain(error)
    ]
    if problems:
        lines = _lines(Path(source)) if os.path.isfile(source) else {}
        texts = [f"line {lines[key]}: {text}" if key in lines else text for key, text in problems]
        raise InputError(f"{source}: " + "; ".join(dict.fromkeys(texts)))


def section(properties: Document, optional: Iterable[str] = ()) -> Document:
    """The schema of a mapping with no keys but these. All but the ``optional`` are required."""
    return {
        "type": "object",
        "properties": properties,
        "required": [key for key in properties if key not in optional],
        "additionalProperties": False,
    }


def number(low: float, high: float) -> Document:
    """The schema of a number from ``low`` to ``high``."""
    return {"type": "number", "minimum": low, "maximum": high}


def vector(item: Document, size: int) -> Document:
    """The schema of a list of ``size`` items."""
    return {"type": "array", "items": item, "minItems": size, "maxItems": size}


def _parse_value(text: str, source: str) -> Any:
    try:
        value = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source} is not valid YAML: {error}") from error
    except RecursionError as error:
        raise InputError(f"{source} is nested more than {_MAX_DEPTH} levels deep") from error
    for count, (path, item) in enumerate(_walk(value, ())):
        if len(path) > _MAX_DEPTH:
            raise InputError(f"{source} is nested more than {_MAX_DEPTH} levels deep")
        if count > _MAX_VALUES:
            raise InputError(f"{source} holds more than {_MAX_VALUES} values")
        if isinstance(item, float) and not math.isfinite(item):
            raise InputError(f"{source}: {_dotted(path) or 'the value'} is {item}, not a number")
    return value


def _walk(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, (*path, key))


def _dotted(path: Iterable[Any]) -> str:
    return ".".join(map(str, path))


def _lines(path: Path) -> dict[str, int]:
    """The line of each dotted key in a file that has already been parsed once."""
    lines: dict[str, int] = {}
    pending = [("", yaml.compose(read_text(path, MAX_BYTES), _Loader))]
    for prefix, node in pending:  # grows as it is walked
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            lines[f"{prefix}{key.value}"] = key.start_mark.line + 1
            pending.append((f"{prefix}{key.value}.", value))
    return lines


def _explain(error: "ValidationError") -> Iterator[tuple[str, str]]:
    """The key that each problem is at, and its words."""
    path = tuple(error.absolute_path)
    where = _dotted(part for part in path if isinstance(part, str))
    schema: Any = error.schema
    given: Any = error.instance
    if error.validator == "additionalProperties":
        known = list(schema["properties"])
        for key in (key for key in given if key not in known):
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"known: {', '.join(known)}"
            name = _dotted((*path, key))
            yield name, f"unknown key '{name}' ({_POINT if str(key).isdigit() else hint})"
    elif error.validator == "required":
        for key in (key for key in schema["required"] if key not in given):
            yield where, f"'{_dotted((*path, key))}' is missing"
    elif error.validator in ("minimum", "maximum"):
        limits = f"{schema['minimum']:g} to {schema['maximum']:g}"
        yield where, f"'{_dotted(path)}' is {given}, and must be from {limits} (units are SI)"
    else:
        numeric = error.validator == "maxItems" or (
            schema.get("type") == "number" and isinstance(given, str)
        )
        hint = f" ({_POINT}, in SI units and without quotes)" if numeric else ""
        yield where, f"'{_dotted(path)}': {error.message}{hint}"
