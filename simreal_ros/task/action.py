"""What a policy chooses."""

from typing import NamedTuple

from simreal_ros.arrays import Numbers


class Action(NamedTuple):
    """One strike: the speed at which the tip is to meet the box, and the line that it comes on.

    That line has a ``heading`` in the lane's frame, and passes ``offset`` to the left of the box's
    middle. An arm that cannot steer has only the one line, down the middle of the lane.
    """

    speed: Numbers
    heading: Numbers = 0.0
    offset: Numbers = 0.0
