"""Closes the sim-to-real gap of a pushing task with a handful of real trials.

The names below are the public Python interface. None of them needs ROS. Each is imported when it
is first used, so that a command or a node has its signal handlers in place before anything slow.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from simreal_ros.version import __version__ as __version__

if TYPE_CHECKING:
    from simreal_ros.calibration.calibrator import Calibrator as Calibrator
    from simreal_ros.calibration.curve import Interval as Interval
    from simreal_ros.calibration.estimate import Estimate as Estimate
    from simreal_ros.calibration.next_push import Advice as Advice
    from simreal_ros.config.rig import Rig as Rig
    from simreal_ros.errors import InputError as InputError
    from simreal_ros.identification.identify import identify as identify
    from simreal_ros.identification.validation import validate as validate
    from simreal_ros.measurement.rows import table as table

_MODULES = {
    "Advice": "calibration.next_push",
    "Calibrator": "calibration.calibrator",
    "Estimate": "calibration.estimate",
    "InputError": "errors",
    "Interval": "calibration.curve",
    "Rig": "config.rig",
    "identify": "identification.identify",
    "validate": "identification.validation",
    "table": "measurement.rows",
}
__all__ = [*_MODULES, "__version__"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
