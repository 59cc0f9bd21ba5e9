"""The bag libraries have no Ubuntu package, so they are looked for only when a bag is opened."""

from importlib.util import find_spec

from simreal_ros.errors import InputError


def require() -> None:
    if not all(map(find_spec, ("mcap", "rosbags", "zstandard"))):
        raise InputError("bags need two libraries: pip install 'mcap>=1.6' 'rosbags>=0.11'")
