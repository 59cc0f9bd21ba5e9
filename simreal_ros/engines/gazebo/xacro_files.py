"""Expands a xacro file with xacro itself, in a process of its own."""

import importlib.util
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.common.text import check_size, read_bytes
from simreal_ros.engines.model_files import MAX_BYTES, holds_macros

_TIMEOUT = 120.0  # s
# The expansion, a NUL, and each included file.
_PROGRAM = """
import sys, xacro
_, path, *pairs = sys.argv
try:
    text = xacro.process_file(path, mappings=dict(zip(pairs[::2], pairs[1::2]))).toprettyxml("  ")
except Exception as error:
    sys.exit(str(error) or repr(error))
sys.stdout.buffer.write("\\0".join([text, *xacro.all_includes]).encode())
"""


class Expansion(NamedTuple):
    """A xacro file's result, the ``path`` that it would have beside that, and the files read."""

    path: Path
    content: bytes
    sources: list[Path]


def is_xacro(path: Path) -> bool:
    """Whether a file is for xacro. One that is named so may have substitutions, and no macros."""
    return holds_macros(read_bytes(path, MAX_BYTES)) or path.suffix == ".xacro"


def expand(path: Path, arguments: Mapping[str, str]) -> Expansion:
    """Expand a file with these values of its ``<xacro:arg>``.

    Raises:
        InputError: xacro is not installed, or refuses the file.
    """
    if not importlib.util.find_spec("xacro"):
        raise InputError(
            f"{path} holds xacro macros, and this Python has no xacro: source ROS, or "
            "`pip install xacro`, or expand them with `xacro FILE > model.urdf`"
        )
    pairs = [str(word) for pair in arguments.items() for word in pair]
    command = [sys.executable, "-c", _PROGRAM, str(path.absolute()), *pairs]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_TIMEOUT, check=False)
    except subprocess.TimeoutExpired:
        raise InputError(f"xacro did not expand {path} within {_TIMEOUT:g} s") from None
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[-500:].rstrip(".")
        raise InputError(
            f"xacro cannot expand {path}: {reason}. Source the workspace that has its packages, "
            "and give its arguments with --xacro-arg NAME:=VALUE"
        )
    content, *included = done.stdout.split(b"\0")
    check_size(path, len(content), MAX_BYTES)
    plain = path.with_suffix("") if path.suffix == ".xacro" else path
    if not plain.suffix:
        plain = plain.with_suffix(".sdf" if b"</sdf>" in content else ".urdf")
    sources = [path, *(Path(name.decode()) for name in included)]
    return Expansion(plain, content, list(dict.fromkeys(file.resolve() for file in sources)))
