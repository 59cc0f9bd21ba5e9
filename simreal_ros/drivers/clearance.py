"""Keeps every link above the table: in a motion as planned, and as the encoders measure it."""

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions, readiness
from simreal_ros.drivers.arm import Fault
from simreal_ros.robot.config import TOUCHING, RobotConfig
from simreal_ros.robot.trajectory import Trajectory

# Metres.
_SLACK, _SLACK_IN_A_SLOW_MOVE = 0.002, 0.008  # a slow move may begin or end on the table
_DEEPEST = 0.05  # that wrong joint zeros may put a link that in truth lies on the table
_LYING, _LIFTED = 0.003, 0.03
_LANDED, _TIP_LANDED = 0.01, 0.06
_SOFTNESS = 0.005  # links that are this close to the lowest are lifted with it
_LIFT_STEP, _LIFT_STEPS = 0.02, 20  # rad or m of the joints, and how many


class Clearance:
    """Checks the height of each link's collision shapes over the table, taken as an endless plane.

    Links that no joint raises from ``home``, such as a turret, are left out, because no motion can
    lower them. So are those of ``arm.ignore``. Heights are in metres.
    """

    def __init__(self, robot: RobotConfig, home: Floats) -> None:
        self._robot, self._nudges = robot, _LIFT_STEP * np.eye(len(home))
        heights = robot.links.heights(home)
        # An upright link may be lowest at its round hub, which a small turn does not move.
        turns = np.multiply.outer([-np.pi, -np.pi / 2, np.pi / 2, np.pi], np.eye(len(home)))
        turned = np.clip(home + turns.reshape(-1, len(home)), robot.chain.lower, robot.chain.upper)
        poses = np.vstack([home + self._nudges, turned])
        rises = np.abs(robot.links.heights(poses) - heights).max(axis=0)
        counted = np.isin(robot.links.names, robot.arm.ignore, invert=True)
        self._watched = np.flatnonzero(counted & (rises > 1e-9))
        self._all_ignored = (rises > 1e-9).any() and not len(self._watched)

    def check_shapes(self) -> None:
        """Raises InputError if these checks would be blind to a link that can meet the table."""
        if self._all_ignored:
            raise InputError("'arm.ignore' leaves no link to check against the table")
        if problems := readiness.unchecked_shapes(self._robot, self._watched, self._robot.home):
            raise InputError(". Also, ".join(problems))

    def route(self, start: Floats, goal: Floats, sets_down: bool = False) -> Trajectory:
        """A slow move that lifts off the table first. One that ``sets_down`` may end on it.

        Raises InputError if it would take a link into the table.
        """
        above_start = self._lifted(start)
        above_goal = self._lifted(goal) if sets_down else goal
        way = motions.waypoints(self._robot, above_start, above_goal)
        motion = motions.slow_move(self._robot, [start, *way, goal])
        self._check_route(motion, sets_down)
        return motion

    def check_low_motion(self, motion: Trajectory, kind: str) -> None:
        """Raises InputError unless a touch of the table would show as a departure from the plan.

        ``kind`` is what the message calls the motion.
        """
        self.check_poses(motion.sample(motion.dense_times())[0], kind)

    def check_poses(self, positions: Floats, kind: str) -> None:
        """The same for rows of joint positions."""
        height, link = self._lowest(positions)
        if height < TOUCHING:
            raise InputError(
                f"the {kind} takes the link '{link}' into the table, or too near it: to a height "
                f"of {1000 * height:.1f} mm, where {1000 * TOUCHING:g} mm is the least"
            )

    def floor(self, motion: Trajectory, low: bool) -> float:
        """The height below which no link may be measured during a motion."""
        height, _ = self._lowest(motion.sample(motion.dense_times())[0])
        return min(TOUCHING, height / 2 if low else height - _SLACK_IN_A_SLOW_MOVE)

    def check_measured(self, positions: Floats, floor: float) -> None:
        """Raises Fault if these joint positions put a link below ``floor``."""
        height, link = self._lowest(positions)
        if height < floor:
            raise Fault(
                f"the link '{link}' has met the table, by the encoders: is the arm overloaded, or "
                "its supply weak? If the link is in fact clear, run `simreal align`"
            )

    def lies(self, positions: Floats) -> bool:
        """Whether the arm's end is on the table, so that going limp would drop nothing."""
        if not len(self._watched):
            return True
        tip = self._robot.chain.position(positions)[2]
        return bool(self._lowest(positions)[0] < _LANDED and tip < _TIP_LANDED)

    def check_rest(self, positions: Floats) -> None:
        """Raises InputError unless a stated rest pose lies on the table: not in it, nor above."""
        height, link = self._lowest(positions)
        if height < -_SLACK:
            raise InputError(
                f"'poses.rest' has the link '{link}' {-100 * height:.1f} cm in the table"
            )
        if not self.lies(positions):
            raise InputError("'poses.rest' is above the table, so the arm would fall when let go")

    def _check_route(self, motion: Trajectory, sets_down: bool) -> None:
        """Raises if a link would go into the table, or further than one seems to be already."""
        lying, _ = self._lowest(motion.positions[[0, -1] if sets_down else [0]])
        height, link = self._lowest(motion.sample(motion.dense_times())[0])
        if height < min(max(lying, -_DEEPEST), 0) - _SLACK:
            raise InputError(
                f"the motion takes the link '{link}' {-100 * height:.1f} cm into the table"
                + (" (if that is wrong, run `simreal align`)" if lying < -_DEEPEST else "")
            )

    def _lowest(self, positions: Floats) -> tuple[float, str]:
        if not len(self._watched):
            return np.inf, ""
        heights = self._heights(np.atleast_2d(positions)).min(axis=0)
        return float(heights.min()), self._robot.links.names[self._watched[heights.argmin()]]

    def _heights(self, positions: Floats) -> Floats:
        return self._robot.links.heights(positions)[..., self._watched]

    def _lifted(self, positions: Floats) -> Floats:
        """If the arm lies on the table, the pose a little above, by steepest ascent."""
        chain, (lying, _) = self._robot.chain, self._lowest(positions)
        lower, upper = np.minimum(chain.lower, positions), np.maximum(chain.upper, positions)
        for _ in range(_LIFT_STEPS if lying < _LYING else 0):
            heights = self._heights(positions)
            if heights.min() > _LIFTED:
                break
            weights = np.exp((heights.min() - heights) / _SOFTNESS)
            slope = (self._heights(positions + self._nudges) - heights) @ weights
            slope[np.where(slope > 0, positions >= upper, positions <= lower)] = 0.0
            step = _LIFT_STEP * slope / max(np.abs(slope).max(), 1e-9)
            positions = np.clip(positions + step, lower, upper)
        return positions
