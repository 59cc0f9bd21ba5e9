"""A quick model of how an arm follows a motion, with the derivatives that a search needs.

The servos and the inertia at the start are a linear filter. A motion starts and ends at rest in one
pose, so it is periodic, and the filter is a product of Fourier transforms. What depends on the pose
is linearised about every eighth frame. Coriolis forces are left out. Nothing here is trusted for
safety: ``rehearsal`` has the last word.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.engines.parameters import DELAY, Values
from simreal_ros.sysid.design.arm import ArmDynamics, ServoedArm
from simreal_ros.sysid.design.envelope import COASTING, Envelope
from simreal_ros.sysid.design.information import PIECES, Knowledge
from simreal_ros.sysid.design.shapes import ArmShapes

_RATE, _BLOCK = 40, 8  # frames in a second, and in a stretch that shares one linearisation
_OF_POSE = ("mass", "stiffness")  # the kinds of parameter whose effect depends on the pose
_STICKING = 0.05, 1.0  # of a joint's top speed: bounds on that below which it partly sticks
_TUNINGS = 1.0, 0.6, 1.6  # factors on the gains
_LOSS = 0.1  # twice the damping ratio that even a model without any is given
_NUDGE = 1e-4  # rad or m
_WATCHED = 3.0  # times its clearance, within which a gap is linearised


@dataclass
class Aims:
    """The fraction of each limit that a search aims at. Rehearsals lower them.

    ``inset`` is instead how far the commands keep inside their lower and upper limits, and
    ``clearance`` a factor on each pair's least distance.
    """

    inset: Floats
    speed: Floats
    effort: Floats
    tool_speed: float
    clearance: Floats


class _Linearised(NamedTuple):
    """A function of the pose at some anchors, and its slopes: anchors × joints × values."""

    values: Floats
    slopes: Floats

    @classmethod
    def of(cls, function: Callable[[Floats], Floats], anchors: Floats) -> "_Linearised":
        count = anchors.shape[1]
        poses = anchors[:, None] + _NUDGE * np.eye(count + 1, count, -1)
        found = function(poses.reshape(-1, count)).reshape(len(anchors), count + 1, -1)
        return cls(found[:, :1], (found[:, 1:] - found[:, :1]) / _NUDGE)

    def at(self, away: Floats) -> Floats:
        """Its value in each frame, given each block's departures from its anchor."""
        return np.asarray(self.values + away @ self.slopes).reshape(-1, self.slopes.shape[2])

    def pulled(self, weights: Floats) -> Floats:
        """The derivative by the pose of the values' weighted sum, in each frame."""
        blocks = weights.reshape(len(self.values), _BLOCK, -1) @ self.slopes.swapaxes(1, 2)
        return np.asarray(blocks.reshape(len(weights), -1))


class Surrogate:
    """The cost of commands, which have a row for each of its ``times``.

    Args:
        arm: What follows them.
        shapes: What it must not meet.
        limits: What it must keep to.
        knowledge: What is to be learned.
        doubts: Other values with which the joints must keep to their speeds too.
        seconds: The motion's duration.
    """

    def __init__(
        self,
        arm: ServoedArm,
        shapes: ArmShapes,
        limits: Envelope,
        knowledge: Knowledge,
        doubts: Sequence[Values],
        seconds: float,
    ) -> None:
        self._shapes, self._limits, self._knowledge = shapes, limits, knowledge
        count = _BLOCK * PIECES * math.ceil(seconds * _RATE / _BLOCK / PIECES)
        self.times = np.arange(count) * seconds / count
        self._rates = 2j * np.pi * np.fft.rfftfreq(count, seconds / count)[:, None, None]
        self._dynamics = arm.dynamics(arm.likely)
        self._terms = terms = self._dynamics.terms
        friction = terms.dry_friction
        losses = (terms.velocity_gain + terms.damping).clip(1e-9)
        self._sticking = np.clip(friction / losses, *np.outer(_STICKING, limits.speed))
        lengths = knowledge.lengths((limits.upper - limits.lower) / 4)[:, None]
        others = [self._rates * self._response(one, 1.0) for one in map(arm.dynamics, doubts)]
        sent = [self._rates**order * np.eye(len(arm.names)) for order in (1, 2)]
        self._tunings = []
        for factor in _TUNINGS:
            own = self._response(self._dynamics, factor)
            # From the commands to their own rates, the joints' accelerations, and their speeds.
            filters = np.concatenate([*sent, self._rates**2 * own, self._rates * own, *others], 1)
            compliance = own / (factor * terms.gain)
            rubbing = np.concatenate([self._rates**2 * compliance, self._rates * compliance], 1)
            self._tunings.append((filters, -friction * rubbing, own / terms.gain / lengths))
        self._loads: list[tuple[ArmDynamics, float]] = []
        self._effects = self._parameter_effects(arm)

    def linearise(self, commands: Floats) -> None:
        """Looks up what depends on the pose, for commands near these."""
        self._anchors = anchors = commands.reshape(-1, _BLOCK, commands.shape[1]).mean(axis=1)
        self._links = _Linearised.of(self._link_terms, anchors)
        self._tips = _Linearised.of(self._shapes.tip_jacobians, anchors)
        gaps, slopes = self._shapes.slopes(anchors, _WATCHED)
        poses, pairs, distances = np.reshape(gaps, (-1, 3)).T
        self._gaps: tuple[Indices, Indices, Floats, Floats]
        self._gaps = poses.astype(int), pairs.astype(int), distances, slopes

    def speeds(self, commands: Floats) -> Floats:
        """Each joint's speed in each frame, on whichever arm it is greatest."""
        rates = _filtered(self._tunings[0][0], commands[:, :, None])
        return np.asarray(np.abs(rates.reshape(len(commands), -1, commands.shape[1])[:, 3:]).max(1))

    def cost(
        self, commands: Floats, aims: Aims | None, stiffness: float, turn: int = 0
    ) -> tuple[float, Floats]:
        """The cost of the intervals plus penalties, and its derivative by each command.

        A penalty is ``stiffness`` times the mean square of the fraction by which an aim is passed.
        Each ``turn`` has the resonances somewhere else, since the real arm's are not the model's.
        """
        (count, joints), terms, limits = commands.shape, self._terms, self._limits
        filters, rubbing, compliance = self._tunings[turn % len(_TUNINGS)]
        rates = _filtered(filters, commands[:, :, None]).reshape(count, -1, joints)
        direction = np.tanh(rates[:, 3] / self._sticking)
        rates[:, 2:4] += _filtered(rubbing, direction[:, :, None]).reshape(count, 2, joints)
        sent, acceleration, speed = rates[:, 0], rates[:, 2], rates[:, 3]
        away = commands.reshape(-1, _BLOCK, joints) - self._anchors[:, None]
        links = self._links.at(away).reshape(count, -1, joints, joints + 2)
        inputs = np.c_[acceleration, np.ones(count), np.zeros(count)]
        loads = (links @ inputs[:, None, :, None])[..., 0]  # the links', then for each _loads
        effort = loads[:, 0] + terms.damping * speed + terms.dry_friction * direction
        error = (effort + terms.velocity_gain * speed) / terms.gain
        features = np.stack(
            [error, speed, direction, acceleration, sent, *loads.swapaxes(0, 1)[1:]]
        )
        value, by_feature = self._interval_cost(features, compliance)

        # From here on, each `by_` is the derivative of the cost by that quantity.
        by_commands, by_rates = np.zeros_like(commands), np.zeros_like(rates)
        by_effort, by_links = np.zeros_like(effort), np.zeros_like(links)
        if aims:
            penalty = _Penalty(stiffness / count)
            half, middle = (limits.upper - limits.lower) / 2, (limits.upper + limits.lower) / 2
            low, high = aims.inset
            by_commands += penalty.beyond(
                commands - middle - (low - high) / 2, half - (low + high) / 2
            )
            by_rates[:, 0] += penalty.beyond(sent, aims.speed * limits.speed)
            by_rates[:, 1] += penalty.beyond(rates[:, 1], 0.97 * limits.acceleration)
            by_rates[:, 3:] += penalty.beyond(rates[:, 3:], aims.speed * limits.speed)
            by_effort += penalty.beyond(effort + links[:, 0, :, -1], aims.effort * limits.effort)
            by_links[:, 0, :, -1] = by_effort
            jacobians = self._tips.at(away).reshape(count, -1, 3, joints)
            tips = (jacobians @ sent[:, None, :, None])[..., 0]
            pace = np.linalg.norm(tips, axis=2, keepdims=True).clip(1e-9)
            by_tips = penalty.beyond(pace, aims.tool_speed * limits.tool_speed) * tips / pace
            by_rates[:, 0] += np.einsum("nta,ntaj->nj", by_tips, jacobians)
            by_commands += self._tips.pulled(by_tips[..., None] * sent[:, None, None])
            by_stop = self._clearance(away + COASTING * sent.reshape(away.shape), aims, penalty)
            by_commands += self._clearance(away, aims, penalty) + by_stop
            by_rates[:, 0] += COASTING * by_stop
            value += penalty.total
        by_error = by_feature[0] / terms.gain
        by_effort += by_error
        by_direction = by_feature[2] + terms.dry_friction * by_effort
        by_loads = np.stack([by_effort, *by_feature[5:]], axis=1)
        by_links += by_loads[..., None] * inputs[:, None, None]
        by_rates[:, 0] += by_feature[4]
        by_rates[:, 2] += by_feature[3] + np.einsum("nlj,nljk->nk", by_loads, links[..., :joints])
        by_rates[:, 3] += by_feature[1] + terms.damping * by_effort + terms.velocity_gain * by_error
        by_direction += _filtered(_adjoint(rubbing), by_rates[:, 2:4].reshape(count, -1, 1))[..., 0]
        by_rates[:, 3] += by_direction * (1 - direction**2) / self._sticking
        by_commands += _filtered(_adjoint(filters), by_rates.reshape(count, -1, 1))[..., 0]
        return value, by_commands + self._links.pulled(by_links)

    def _interval_cost(self, features: Floats, compliance: Any) -> tuple[float, Floats]:
        """Each parameter's change is a small force on the joints, which the servos give way to."""
        count, size = features.shape[1], self._effects.shape[2]
        spectra = np.fft.rfft(features, axis=1).T  # joints × frequencies × features
        moved = np.fft.irfft(compliance @ (spectra @ self._effects).swapaxes(0, 1), count, axis=0)
        pieces = moved.reshape(PIECES, -1, size)
        value, slopes = self._knowledge.cost(pieces.swapaxes(1, 2) @ pieces / count)
        by_moved = (pieces @ slopes).reshape(moved.shape) * 2 / count
        by_forces = _adjoint(compliance) @ np.fft.rfft(by_moved, axis=0)
        by_spectra = by_forces.swapaxes(0, 1) @ self._effects.swapaxes(1, 2)
        return value, np.fft.irfft(by_spectra.T, count, axis=1)

    def _clearance(self, away: Floats, aims: Aims, penalty: "_Penalty") -> Floats:
        poses, pairs, distances, slopes = self._gaps
        wanted = (aims.clearance * self._shapes.required)[pairs, None]
        gaps = distances[:, None] + (away[poses] @ slopes[:, :, None])[..., 0]
        # A gap counts as a fraction of a far longer length, as the other limits' excesses do.
        length = 10 * self._shapes.clearance
        pushes = penalty.beyond((wanted - gaps + length).clip(0), length)
        found = np.zeros_like(away)
        np.add.at(found, poses, -pushes[:, :, None] * slopes[:, None])
        return found.reshape(-1, away.shape[2])

    def _response(self, dynamics: ArmDynamics, stiffer: float) -> Any:
        """At each frequency, how the joints follow their commands, with a factor on the gains."""
        terms, (inertia,) = dynamics.terms, dynamics.at(self._limits.start[None])[0]
        gains = stiffer * terms.gain
        losses = terms.velocity_gain + terms.damping + _LOSS * np.sqrt(gains * np.diag(inertia))
        impedance = np.diag(gains) + self._rates * np.diag(losses) + self._rates**2 * inertia
        return np.linalg.inv(impedance) * gains

    def _link_terms(self, poses: Floats) -> Floats:
        """The columns of ``ArmDynamics.at`` side by side, and then their change with each load."""

        def joined(dynamics: ArmDynamics) -> Floats:
            inertia, *efforts = dynamics.at(poses)
            return np.concatenate([inertia, np.stack(efforts, axis=2)], axis=2)

        own = joined(self._dynamics)
        return np.stack([own, *((joined(one) - own) / step for one, step in self._loads)], axis=1)

    def _parameter_effects(self, arm: ServoedArm) -> Floats:
        """The force on each joint for each feature and parameter. It also fills ``_loads``."""
        space, own = self._knowledge.space, np.array(self._terms[:-1])
        loads = sum(one.kind in _OF_POSE for one in space.parameters)
        found = np.zeros((len(arm.names), 5 + loads, space.size))
        nudges = zip(space.parameters, self._knowledge.nudges(), strict=True)
        for index, (parameter, (values, step)) in enumerate(nudges):
            if parameter.kind == DELAY:
                now = space.numbers(self._knowledge.point)[index]
                found[:, 4, index] = -self._terms.gain * (values[DELAY] - now) / step
            elif parameter.kind in _OF_POSE:
                found[:, 5 + len(self._loads), index] = -1.0
                self._loads.append((arm.dynamics(values), step))
            else:
                changes = (np.array(arm.dynamics(values).terms[:-1]) - own) / step
                gain, velocity_gain, damping, friction, armature = changes
                found[:, :4, index] = np.c_[gain, -velocity_gain - damping, -friction, -armature]
        return found


class _Penalty:
    """Sums the squares of the fractions by which limits are passed."""

    def __init__(self, weight: float) -> None:
        self._weight, self.total = weight, 0.0

    def beyond(self, values: Floats, limit: Floats | float) -> Floats:
        """Adds the penalty for sizes above a limit, and returns its derivative."""
        excess = np.maximum(np.abs(values) / limit - 1, 0)
        self.total += self._weight * float((excess * excess).sum())
        return np.asarray(2 * self._weight * excess * np.sign(values) / limit)


def _filtered(response: Any, columns: Floats) -> Floats:
    return np.fft.irfft(response @ np.fft.rfft(columns, axis=0), len(columns), axis=0)


def _adjoint(response: Any) -> Any:
    return response.conj().swapaxes(1, 2)
