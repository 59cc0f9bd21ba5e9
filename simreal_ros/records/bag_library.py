"""The bag libraries have no Ubuntu package, so they are looked for only when a bag is opened."""

from importlib.util import find_spec

from simreal_ros.config import requirements
from simreal_ros.errors import InputError


def require() -> None:
    if not all(map(find_spec, ("mcap", "rosbags", "zstandard"))):
        raise InputError(f"bags need mcap, rosbags and zstandard. Run: {requirements.command()}")
