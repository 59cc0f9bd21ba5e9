"""The MCAP libraries have no Ubuntu package, so they are looked for only when a bag is opened."""

from importlib.util import find_spec

from simreal_ros.errors import InputError


def require() -> None:
    if not all(map(find_spec, ("mcap", "mcap_ros2", "zstandard"))):
        raise InputError("bags need the MCAP libraries: pip install 'mcap>=1.6' mcap-ros2-support")
