"""Inverse kinematics for a tool that points down, for many places at once."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arrays import Flags, Floats
from simreal_ros.robot.chain import Chain

# Weights of the least squares, per metre and per radian. The tool's tilt has a weight of 1, so it
# leans only where the arm could not otherwise reach, or would come near a singularity.
_PLACE, _HEADING, _POSTURE, _DAMPING = 500.0, 20.0, 0.15, 0.15
_LONGEST_STEP = 0.4  # rad or m
_OFF_LIMITS = 0.01  # the share of its travel that each joint keeps from a limit, or of a turn
_PLACE_MET, _HEADING_MET = 5e-4, 0.01  # m and rad


@dataclass(frozen=True, eq=False)
class Tool:
    """A ``point``, and two unit vectors, in the frame of the last joint that leads to the tip.

    ``down`` is to point at the table. The heading of ``across`` is the tool's.
    """

    point: Floats
    down: Floats
    across: Floats

    def placed(self, chain: Chain, angles: Floats) -> "Tool":
        """In the chain's base frame, with a row for each row of ``angles``."""
        return self.moved(chain.frames(angles)[len(chain.leading) - 1])

    def moved(self, frame: Floats) -> "Tool":
        turn = frame[..., :3, :3]
        return Tool(turn @ self.point + frame[..., :3, 3], turn @ self.down, turn @ self.across)

    @property
    def heading(self) -> Floats:
        return np.asarray(np.arctan2(self.across[..., 1], self.across[..., 0]))

    @property
    def lean(self) -> Floats:
        return np.asarray(np.arccos(np.clip(-self.down[..., 2], -1, 1)))


def travel(chain: Chain) -> tuple[Floats, Floats]:
    """The lowest and highest position that a solution gives each joint."""
    margin = _OFF_LIMITS * np.minimum(chain.upper - chain.lower, 2 * np.pi)
    return chain.lower + margin, chain.upper - margin


def solve(
    chain: Chain,
    tool: Tool,
    places: Floats,
    seeds: Floats,
    posture: Floats,
    headings: Floats | None = None,
    steps: int = 5,
    upright: bool = True,
) -> tuple[Floats, Flags]:
    """Joint positions for each row of ``places``, and whether they meet it and its heading.

    Levenberg-Marquardt steps lead from the ``seeds``. Any freedom that is left holds the tool
    ``upright``, and the joints near the ``posture``. Held joints stay as they are in the seeds.
    """
    count = len(chain.leading)
    lower, upper = (limit[:count] for limit in travel(chain))
    angles = np.array(np.broadcast_to(seeds, (len(places), len(chain.names))))
    moving = angles[:, :count]
    for _ in range(steps):
        errors, slopes = _linearised(chain, tool, angles, places, headings, upright)
        pull = np.einsum("nej,ne->nj", slopes, errors) + _POSTURE**2 * (posture - angles)[:, :count]
        normal = slopes.swapaxes(1, 2) @ slopes + (_POSTURE**2 + _DAMPING**2) * np.eye(count)
        step = np.linalg.solve(normal, pull[..., None])[..., 0]
        if (stuck := np.where(step > 0, moving >= upper, moving <= lower)).any():
            normal += 1e12 * stuck[..., None] * np.eye(count)
            step = np.linalg.solve(normal, pull[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        moving[:] = np.clip(moving + step, lower, upper)
    placed = tool.placed(chain, angles)
    met = np.linalg.norm(places - placed.point, axis=1) < _PLACE_MET
    if headings is not None:
        met &= np.abs(wrapped(headings - placed.heading)) < _HEADING_MET
    return angles, met


def wrapped(angles: Floats | float, period: float = 2 * np.pi) -> Floats:
    """The equivalent angles that are nearest to zero."""
    return np.asarray((angles + period / 2) % period - period / 2)


def _linearised(
    chain: Chain, tool: Tool, angles: Floats, places: Floats, headings: Floats | None, upright: bool
) -> tuple[Floats, Floats]:
    """The weighted errors, and their Jacobian of shape ``(places, errors, joints)``."""
    frames = np.stack(chain.frames(angles)[: len(chain.leading)], axis=1)
    placed = tool.moved(frames[:, -1])
    axes = np.einsum("njab,jb->nja", frames[..., :3, :3], [joint.axis for joint in chain.leading])
    spins = axes * np.array([not joint.slides for joint in chain.leading])[:, None]
    moves = np.cross(spins, placed.point[:, None] - frames[..., :3, 3]) + axes - spins
    errors, slopes = [_PLACE * (places - placed.point)], [_PLACE * moves]
    if upright:
        errors.append([0, 0, -1] - placed.down)
        slopes.append(np.cross(spins, placed.down[:, None]))
    if headings is not None:
        across = placed.across[:, None]
        turning = np.cross(across, np.cross(spins, across))[..., 2:]
        errors.append(_HEADING * wrapped(headings - placed.heading)[:, None])
        slopes.append(_HEADING * turning / np.maximum(1 - across[..., 2:] ** 2, 0.1))
    return np.concatenate(errors, axis=1), np.concatenate(slopes, axis=2).swapaxes(1, 2)
