"""Closes the sim-to-real gap of a pushing task with a handful of real trials.

The names below are the public Python interface. None of them needs ROS.
"""

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.curve import Interval
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.calibration.next_push import Advice
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement.rows import table
from simreal_ros.version import __version__

__all__ = ["Advice", "Calibrator", "Estimate", "InputError", "Interval", "Rig", "__version__", "table"]
