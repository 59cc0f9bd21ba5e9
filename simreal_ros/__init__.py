"""System identification for robots: corrects a MuJoCo or Gazebo model from real recordings.

``identify`` and ``validate`` serve any robot. They read files, or a ``Recording`` that is built of
``Trial``, ``JointSeries``, ``PoseSeries`` and ``Signal``. A ``Correction`` gives the corrected
model and draws of it, and ``CorrectedEnv`` puts a Gymnasium environment on those. ``Calibrator``,
``Rig`` and ``table`` belong to the worked example, in which an arm slides a box onto a target.

The names below are the public Python interface. None of them needs ROS. Each is imported when it
is first used, so that a command or a node has its signal handlers in place before anything slow.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from simreal_ros.version import __version__ as __version__

if TYPE_CHECKING:
    from simreal_ros.api import identify as identify
    from simreal_ros.api import validate as validate
    from simreal_ros.common.errors import InputError as InputError
    from simreal_ros.data.recording import JointSeries as JointSeries
    from simreal_ros.data.recording import PoseSeries as PoseSeries
    from simreal_ros.data.recording import Recording as Recording
    from simreal_ros.data.recording import Signal as Signal
    from simreal_ros.data.recording import Trial as Trial
    from simreal_ros.pushing.estimation.calibrator import Calibrator as Calibrator
    from simreal_ros.pushing.estimation.curve import Interval as Interval
    from simreal_ros.pushing.estimation.estimate import Estimate as Estimate
    from simreal_ros.pushing.estimation.experiment_design import Advice as Advice
    from simreal_ros.pushing.measurement.rows import table as table
    from simreal_ros.pushing.rig import Rig as Rig
    from simreal_ros.sysid.correction import Correction as Correction
    from simreal_ros.transfer.environment import CorrectedEnv as CorrectedEnv

_MODULES = {
    "Advice": "pushing.estimation.experiment_design",
    "Calibrator": "pushing.estimation.calibrator",
    "CorrectedEnv": "transfer.environment",
    "Correction": "sysid.correction",
    "Estimate": "pushing.estimation.estimate",
    "InputError": "common.errors",
    "Interval": "pushing.estimation.curve",
    "JointSeries": "data.recording",
    "PoseSeries": "data.recording",
    "Recording": "data.recording",
    "Rig": "pushing.rig",
    "Signal": "data.recording",
    "Trial": "data.recording",
    "identify": "api",
    "validate": "api",
    "table": "pushing.measurement.rows",
}
__all__ = [*(name for name in _MODULES if name != "CorrectedEnv"), "__version__"]  # needs an extra


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
