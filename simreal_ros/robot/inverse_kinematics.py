"""Inverse kinematics by least squares. The caller gives a task error and the options.

There are two ways to damp the steps:

- ``damped_least_squares`` takes a fixed number of steps with a fixed damping. Its time is known
  beforehand, and it solves many poses at once, so it suits a control loop. ``place_tool`` is that
  solver with the task of pointing a tool down at given positions.
- ``trust_region`` adapts the step and runs until it converges, for one pose from a rough start.

They are not interchangeable: where the task leaves an arm any freedom, they end in different poses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.robot.kinematics import Chain, wrapped

Limits = tuple[Floats, Floats]  # the lowest and the highest position of each joint

_LIMIT_MARGIN = 0.01  # the fraction of its range, or of a turn, that a joint keeps from a limit
_SINGULAR = 1e-6  # a singular value below this fraction of the largest counts as zero
_LOCKED = 1e12  # the damping that holds a joint at its limit

# The weights of ``place_tool``, per metre and per radian. The tool's tilt has a weight of 1, so it
# tilts only where the arm could not otherwise reach, or would come near a singularity.
_POSITION_WEIGHT, _HEADING_WEIGHT, _POSTURE_WEIGHT, _DAMPING = 500.0, 20.0, 0.15, 0.15
_MAX_STEP = 0.4  # rad or m
_POSITION_TOLERANCE, _HEADING_TOLERANCE = 5e-4, 0.01  # m and rad


def damped_least_squares(
    task: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    steps: int,
    *,
    damping: float = 0.0,
    scale: Floats | float = 1.0,
    posture: Floats | float = 0.0,
    posture_weight: float = 0.0,
    limits: Limits | None = None,
    max_step: float = np.inf,
) -> Floats:
    """Reduce a task error by a fixed number of damped Gauss-Newton steps.

    From joint positions q, with error e and Jacobian J, each step d minimises
    ``|J d - e|² + posture_weight² |q + d - posture|² + damping² |d / scale|²``.

    Args:
        task: Gives e, the goal less the value at q, and J, the derivative of that value.
        start: Joint positions, of shape ``(..., joints)``. Each row is a problem of its own.
        steps: How many steps to take.
        damping: With none, and no posture, the step is ``least_norm_motion``. That takes only a
            single problem.
        scale: How readily each joint moves. One with a scale of 0 stays where it is.
        posture: The joint positions to stay near, as far as the task allows.
        posture_weight: How much that counts, in units of the error per radian or metre.
        limits: The joints stay within them. In a damped step, the others make up for one that is
            at its limit.
        max_step: The most that any joint moves in one step, in radians or metres.

    Returns:
        The joint positions after the last step, whether or not they meet the task.
    """
    positions, identity = start, np.eye(start.shape[-1])
    lower, upper = limits or (-np.inf, np.inf)
    for _ in range(steps):
        error, jacobian = task(positions)
        if damping or posture_weight:
            scaled, stiffness = jacobian * scale, posture_weight**2 * scale
            pull = np.einsum("...ej,...e->...j", scaled, error) + stiffness * (posture - positions)
            normal = scaled.swapaxes(-1, -2) @ scaled + (stiffness * scale + damping**2) * identity
            step = np.linalg.solve(normal, pull[..., None])[..., 0]
            if (at_limit := np.where(step > 0, positions >= upper, positions <= lower)).any():
                normal += _LOCKED * at_limit[..., None] * identity
                step = np.linalg.solve(normal, pull[..., None])[..., 0]
            step *= scale
        else:
            step = least_norm_motion(jacobian, error, scale)
        step /= np.maximum(np.abs(step).max(axis=-1, keepdims=True) / max_step, 1)
        positions = np.clip(positions + step, lower, upper)
    return positions


def least_norm_motion(jacobian: Floats, motion: Floats, scale: Floats | float = 1.0) -> Floats:
    """The smallest joint motion that best gives a small task ``motion`` (weighted pseudo-inverse).

    Each joint's motion is measured in units of its ``scale``. It serves for velocities too.
    """
    return np.asarray(scale * np.linalg.lstsq(jacobian * scale, motion, rcond=_SINGULAR)[0])


def trust_region(
    error: Callable[[Floats], Floats],
    start: Floats,
    *,
    moving: int | None = None,
    jacobian: Callable[[Floats], Floats] | None = None,
    limits: Limits | None = None,
    method: Literal["trf", "dogbox"] = "trf",
    gradient_tolerance: float = 1e-8,
    max_evaluations: int | None = None,
) -> Floats:
    """Minimise a task error for one pose, by SciPy's trust-region least squares.

    Args:
        error: Gives the weighted errors for the positions of all joints.
        start: The positions of all joints, within the ``limits``.
        moving: How many of the first joints may move. By default all do.
        jacobian: Gives the derivative of ``error``. By default it is a finite difference.
        limits: The joints stay within them.
        method: "dogbox" takes the shortest steps, so a redundant arm stays near its start.
        gradient_tolerance: It stops once the gradient of the cost is smaller than this.
        max_evaluations: It stops after so many trial poses. The default is SciPy's.

    Returns:
        The positions of all joints, whether or not they meet the task.
    """
    from scipy.optimize import least_squares  # slow to import

    count = len(start[:moving])

    def whole(positions: Floats) -> Floats:
        return np.concatenate([positions, start[count:]])

    solution = least_squares(
        lambda positions: error(whole(positions)),
        start[:count],
        (lambda positions: jacobian(whole(positions))[:, :count]) if jacobian else "2-point",
        bounds=[limit[:count] for limit in limits] if limits else (-np.inf, np.inf),
        method=method,
        gtol=gradient_tolerance,
        max_nfev=max_evaluations,
    )
    return whole(solution.x)


@dataclass(frozen=True, eq=False)
class Tool:
    """A point and two unit vectors, fixed in the frame of the last joint that leads to the tip.

    ``down`` is to point at the table. The heading of ``across`` is the tool's heading.
    """

    point: Floats
    down: Floats
    across: Floats

    def placed(self, chain: Chain, angles: Floats) -> "Tool":
        """The tool in the chain's base frame, with a row for each row of ``angles``."""
        return self.transformed(chain.frames(angles)[len(chain.leading) - 1])

    def transformed(self, frame: Floats) -> "Tool":
        """The tool after 4×4 transforms, of shape ``(..., 4, 4)``."""
        rotation = frame[..., :3, :3]
        point = rotation @ self.point + frame[..., :3, 3]
        return Tool(point, rotation @ self.down, rotation @ self.across)

    @property
    def heading(self) -> Floats:
        """The direction of ``across`` in the xy plane, in radians anticlockwise from x."""
        return np.asarray(np.arctan2(self.across[..., 1], self.across[..., 0]))

    @property
    def tilt(self) -> Floats:
        """The angle between ``down`` and straight down, in radians."""
        return np.asarray(np.arccos(np.clip(-self.down[..., 2], -1, 1)))


def usable_range(chain: Chain) -> Limits:
    """The joint limits less a small margin, within which ``place_tool`` stays."""
    margin = _LIMIT_MARGIN * np.minimum(chain.upper - chain.lower, 2 * np.pi)
    return chain.lower + margin, chain.upper - margin


def place_tool(
    chain: Chain,
    tool: Tool,
    points: Floats,
    seeds: Floats,
    posture: Floats,
    headings: Floats | None = None,
    steps: int = 5,
    upright: bool = True,
) -> tuple[Floats, Flags]:
    """Find joint positions that put a tool at each of many points.

    Args:
        chain: The arm. Its held joints stay as they are in the seeds.
        tool: What is to be placed.
        points: A row of x, y and z for each pose, in the chain's base frame.
        seeds: The joint positions to start from: one row for all, or one for each point.
        posture: The joint positions to stay near, with any freedom that is left.
        headings: The tool's heading at each point, in radians. By default any will do.
        steps: How many steps of damped least squares to take.
        upright: Whether freedom that is left also keeps the tool pointing down.

    Returns:
        A row of joint positions for each point, and whether it meets the point and the heading.
    """
    count = len(chain.leading)
    lower, upper = usable_range(chain)
    seeds = np.broadcast_to(seeds, (len(points), len(chain.names)))

    def whole(moving: Floats) -> Floats:
        return np.hstack([moving, seeds[:, count:]])

    moving = damped_least_squares(
        lambda moving: _tool_task(chain, tool, whole(moving), points, headings, upright),
        seeds[:, :count],
        steps,
        damping=_DAMPING,
        posture=posture[..., :count],
        posture_weight=_POSTURE_WEIGHT,
        limits=(lower[:count], upper[:count]),
        max_step=_MAX_STEP,
    )
    placed = tool.placed(chain, angles := whole(moving))
    met = np.linalg.norm(points - placed.point, axis=1) < _POSITION_TOLERANCE
    if headings is not None:
        met &= np.abs(wrapped(headings - placed.heading)) < _HEADING_TOLERANCE
    return angles, met


def _tool_task(
    chain: Chain, tool: Tool, angles: Floats, points: Floats, headings: Floats | None, upright: bool
) -> tuple[Floats, Floats]:
    """The weighted errors of ``place_tool``, and their Jacobian: ``(points, errors, joints)``."""
    frames = np.stack(chain.frames(angles)[: len(chain.leading)], axis=1)
    placed = tool.transformed(frames[:, -1])
    axes = np.einsum("njab,jb->nja", frames[..., :3, :3], [joint.axis for joint in chain.leading])
    angular = axes * np.array([not joint.slides for joint in chain.leading])[:, None]
    linear = np.cross(angular, placed.point[:, None] - frames[..., :3, 3]) + axes - angular
    errors, jacobians = [_POSITION_WEIGHT * (points - placed.point)], [_POSITION_WEIGHT * linear]
    if upright:
        errors.append([0, 0, -1] - placed.down)
        jacobians.append(np.cross(angular, placed.down[:, None]))
    if headings is not None:
        across = placed.across[:, None]
        turning = np.cross(across, np.cross(angular, across))[..., 2:]
        errors.append(_HEADING_WEIGHT * wrapped(headings - placed.heading)[:, None])
        jacobians.append(_HEADING_WEIGHT * turning / np.maximum(1 - across[..., 2:] ** 2, 0.1))
    return np.concatenate(errors, axis=1), np.concatenate(jacobians, axis=2).swapaxes(1, 2)
