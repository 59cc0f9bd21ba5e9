"""What a policy chooses."""

from typing import NamedTuple

from simreal_ros.arrays import Numbers


class Action(NamedTuple):
    """One strike: the speed at which the tip is to meet the box."""

    speed: Numbers
