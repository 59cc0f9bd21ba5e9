"""Fits a robot's masses, motor constant and joint dynamics to its inverse-dynamics equations.

This takes no rollout. Its values are physical ones, and it sees the scale of the forces, which
rollouts alone hardly do: they fit a light robot with weak motors about as well.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.parameters import Parameter, Values, changed_inertial
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid.inverse_dynamics import JOINT_TERMS, Equations
from simreal_ros.sysid.objective import ParameterSpace

_CLEARLY = 0.8  # the fraction of the error that may remain, for more values to be worth fitting
_TIE = 0.97  # the same, for as many values on another link
_UNLIKE = 0.5  # the least fraction by which a joint that is unlike the others differs from them
_UNLIKE_MOTOR = 0.1  # the same for its motor
_WORTH = 0.05  # the least fraction of the squared error that this must account for
_MOST_UNLIKE = 4
_RESOLUTION = 0.005  # the relative error that filtering and sampling leave in any case
_STANDING = 0.02  # the same on the floor, where only the light, swinging legs give the scale
_SYSTEMATIC = 0.25  # of the unexplained fraction: the relative error that all trials may share

JointTerm = tuple[str, str]  # a joint, and one of ``JOINT_TERMS``


class Bounded(NamedTuple):
    """A value and its 95% confidence interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class DynamicsFit:
    """What the equations say.

    Attributes:
        inertial: The parameters of masses that were fitted, with their values.
        motor: The effort that the joints make, over that which was logged or asked for.
        joints: Each joint's armature, damping and dry friction, and its own ``motor`` as ``drive``.
            The dry friction is that under the joint's mean load.
        loaded: Its dry friction without a load, and its ``load_friction``.
        with_load: The held-out error with those two, as a fraction of that with one friction.
        unlike: Those that differ from their like joints'.
        scatter: For each, the 95% by which single joints seem to differ from what they share.
        delay: In seconds.
        unexplained: The error as a fraction of the efforts.
    """

    inertial: dict[Parameter, Bounded]
    motor: Bounded
    joints: dict[JointTerm, float]
    loaded: dict[JointTerm, float]
    with_load: float
    unlike: list[JointTerm]
    scatter: dict[JointTerm, float]
    delay: float
    unexplained: float


def regress(
    model: Simulator,
    equations: Equations,
    offered: Sequence[Parameter],
    hypotheses: Sequence[Sequence[Parameter]],
    known: Values,
    scales: Sequence[bool],
) -> DynamicsFit:
    """Fits each hypothesis, and keeps the first that no later one clearly beats.

    Args:
        model: It has a ``tree``.
        equations: They have the links that the hypotheses and ``known`` are about.
        offered: All the model's parameters.
        hypotheses: The parameters of masses that each lets change, the simplest first.
        known: Masses that are given.
        scales: Whether the efforts may be off by a factor. Each hypothesis is tried with each.
    """
    best, *others = (
        _Fit(model, equations, offered, hypothesis, known, scaled, [])
        for hypothesis, scaled in itertools.product(hypotheses, scales)
    )
    for other in others:
        needed = _CLEARLY
        if 0 < other.space.size <= best.space.size and not model.standing:
            # A free scale is always allowed for. Of two links that tie, the outer one is meant.
            needed = 1.0 if other.space.parameters == best.space.parameters else _TIE
        best = other if other.error < needed * best.error else best
    deviations = dict(best.deviations())
    for _ in range(_MOST_UNLIKE):
        clear = {term: one.worth for term, one in deviations.items() if one.clear}
        if not clear:
            break
        unlike = [*best.unlike, max(clear, key=clear.__getitem__)]
        best = _Fit(model, equations, offered, best.space.parameters, known, best.scaled, unlike)
        deviations = dict(best.deviations())
    return best.result(deviations)


class _Deviation(NamedTuple):
    """By how much one joint differs from its like, and what allowing that would explain."""

    size: float
    worth: float
    clear: bool


class _Fit:
    """One hypothesis, fitted. Its equations are divided by the motor constant.

    Otherwise weak motors, with light links, would have the smaller errors. A point has the
    coordinates of ``space``, and then the reciprocal of that constant. Each group of joints' terms
    that share a value has a factor besides.
    """

    def __init__(
        self,
        model: Simulator,
        equations: Equations,
        offered: Sequence[Parameter],
        inertial: Sequence[Parameter],
        known: Values,
        scaled: bool,
        unlike: list[JointTerm],
    ) -> None:
        assert model.tree
        self.space, self.scaled, self.unlike = ParameterSpace(inertial), scaled, unlike
        self._equations, self._known, self._model = equations, known, model
        self._names = [joint.name for joint in model.tree.joints]
        links = [model.tree.links[index] for index in equations.links]
        self._links = [
            (link.inertial, [one for one in offered if one.name.rpartition(".")[0] == link.name])
            for link in links
        ]
        self._nominal = [link.inertial.vector for link in links]
        self._groups: dict[object, list[JointTerm]] = {}
        for kind, name in itertools.product(JOINT_TERMS, self._names):
            key = name if (name, kind) in unlike else model.joints[name].like or name
            if kind != "drive" or (name, kind) in unlike:
                self._groups.setdefault((key, kind, (name, kind) in unlike), []).append(
                    (name, kind)
                )
        self._axes = -np.array([self._axis(group) for group in self._groups.values()]).T
        self._efforts = self._axis([(name, "drive") for name in self._names])
        self._gram = equations.grams.sum(axis=0)
        # The groups' factors enter linearly, and are solved for at each step.
        among = self._axes.T @ self._gram @ self._axes
        self._ridge = 1e-7 * np.diag(among) + 1e-12 * among.max()
        self._factors = -np.linalg.solve(among + np.diag(self._ridge), self._axes.T @ self._gram)
        sizes, vectors = np.linalg.eigh(self._gram)
        root = (vectors * np.sqrt(sizes.clip(0))).T
        self._root = root + root @ self._axes @ self._factors
        self._point, self.error = self._solved()

    def deviations(self) -> Iterator[tuple[JointTerm, _Deviation]]:
        """Tests each joint that shares a value for one of its own (a score test)."""
        slopes, factors = self._slopes(), self._factors @ self._coefficients(self._point)
        shared = {term: k for k, group in enumerate(self._groups.values()) for term in group}
        critical = stdtrit(len(self._equations.grams) - 1, 0.9995)
        for kind, (name, known) in itertools.product(
            JOINT_TERMS[:4], zip(self._names, self._equations.known, strict=True)
        ):
            like = self._model.joints[name].like
            same = [(n, kind) for n in self._names if self._model.joints[n].like == like]
            same = [term for term in same if term not in self.unlike]
            if not (like and known and (name, kind) in same and len(same) > 1):
                continue
            # All the motors of one kind may differ from the others, which is no finding.
            axes = [-self._axis(same)] * (kind == "drive") + [-self._axis([(name, kind)])]
            worth = self._jackknife(np.column_stack([slopes, *axes[:-1]]))[2] if axes[:-1] else 0.0
            move, errors, both = self._jackknife(np.column_stack([slopes, *axes]))
            worth = both - worth
            usual = _UNLIKE_MOTOR if kind == "drive" else _UNLIKE * abs(factors[shared[name, kind]])
            clear = abs(move[-1]) > max(critical * errors[-1], usual) and worth > _WORTH
            yield (name, kind), _Deviation(move[-1] / self._point[-1], worth, bool(clear))

    def result(self, deviations: Mapping[JointTerm, _Deviation]) -> DynamicsFit:
        space, point, motor = self.space, self._point, 1 / self._point[-1]
        unexplained = self.error / np.sqrt(self._efforts @ self._gram @ self._efforts + 1e-30)
        errors = self._jackknife(self._slopes())[1][: len(point)]
        margins = stdtrit(len(self._equations.grams) - 1, 0.975) * errors
        shared = _SYSTEMATIC * unexplained + (_STANDING if self._model.standing else _RESOLUTION)
        inner = point[:-1], np.hypot(margins[:-1], self._systematic(shared))
        ends = [space.numbers(inner[0] + sign * inner[1]).tolist() for sign in (0, -1, 1)]
        margin = motor * np.hypot(margins[-1] * motor, shared) * self.scaled
        joints = {(name, "drive"): motor for name in self._names}
        factors = self._factors @ self._coefficients(point) * motor
        for group, factor in zip(self._groups.values(), factors.tolist(), strict=True):
            joints |= {term: motor - factor if term[1] == "drive" else factor for term in group}
        loaded = {term: value for term, value in joints.items() if term[1] in JOINT_TERMS[3:]}
        unloaded = np.array([group[0][1] != "load_friction" for group in self._groups.values()])
        with_load = self._held_out(self._axes) / (self._held_out(self._axes[:, unloaded]) + 1e-30)
        for name, load in zip(self._names, self._equations.loads, strict=True):
            joints[name, "dry_friction"] += load * joints.pop((name, "load_friction"))
        sizes: dict[JointTerm, list[float]] = {}
        for (name, kind), deviation in deviations.items():
            sizes.setdefault((self._model.joints[name].like, kind), []).append(deviation.size)
        return DynamicsFit(
            dict(zip(space.parameters, map(Bounded, *ends), strict=True)),
            Bounded(motor, max(motor - margin, 0.0), motor + margin),
            joints,
            loaded,
            with_load,
            self.unlike,
            {
                (name, kind): 2 * float(np.std(sizes[self._model.joints[name].like, kind]))
                for name, kind in deviations
            },
            self._equations.delay,
            float(unexplained),
        )

    def _held_out(self, axes: Floats) -> float:
        """The error if each block is predicted by the factors along these axes of all others."""
        here, grams = self._coefficients(self._point), self._equations.grams
        others = self._gram - grams
        among = axes.T @ others @ axes + 1e-3 * self._ridge.min() * np.eye(axes.shape[1])
        factors = np.linalg.solve(among, (others @ here @ axes)[:, :, None])[:, :, 0]
        points = here - factors @ axes.T
        return float(np.sqrt(max(np.einsum("bi,bij,bj->", points, grams, points), 0)))

    def _systematic(self, fraction: float) -> Floats:
        """How far each coordinate moves if the robot's efforts are all off by this fraction."""
        assert self._model.tree
        load, steps = fraction * self._model.tree.mass, []
        for one, value in zip(
            self.space.parameters, self.space.numbers(self._point[:-1]), strict=True
        ):
            carried = one.unit == "kg" and self._model.standing
            steps.append(
                load / (value + one.offset) if carried else fraction if one.unit != "m" else 0
            )
        return np.asarray(np.hypot(steps / self.space.prior_sds, fraction))

    def _axis(self, terms: Sequence[JointTerm]) -> Floats:
        found = np.zeros(self._equations.grams.shape[1])
        for name, kind in terms:
            found[JOINT_TERMS.index(kind) * len(self._names) + self._names.index(name)] = 1
        return found

    def _coefficients(self, point: Floats) -> Floats:
        """What the terms are multiplied by at a point, but for the groups' own."""
        values = {**self._known, **self.space.values(point[:-1])}
        changes = [
            changed_inertial(*link, values).vector - nominal
            for link, nominal in zip(self._links, self._nominal, strict=True)
        ]
        joints = self._efforts[: len(JOINT_TERMS) * len(self._names)]
        return np.concatenate([joints, -point[-1] * np.concatenate([[1], *changes])])

    def _solved(self) -> tuple[Floats, float]:
        space, ends = self.space, (0.1, 10.0) if self.scaled else (1 - 1e-9, 1 + 1e-9)
        bounds = np.r_[space.lower - 1e-9, ends[0]], np.r_[space.upper + 1e-9, ends[1]]
        point = np.r_[[0.5 * (one.kind == "payload") for one in space.parameters], 1.0]
        for _ in range(2):  # the prior's weight depends on the error
            error = np.linalg.norm(self._root @ self._coefficients(point)) + 1e-12
            self._noise = float(error / np.sqrt(self._equations.samples))
            point = least_squares(self._residuals, point, bounds=bounds, ftol=1e-5, max_nfev=30).x
        return point, float(np.linalg.norm(self._root @ self._coefficients(point)))

    def _residuals(self, point: Floats) -> Floats:
        return np.concatenate([self._root @ self._coefficients(point) / self._noise, point[:-1]])

    def _slopes(self) -> Floats:
        """The coefficients' derivatives, by the coordinates and then by the groups' factors."""
        here, steps = self._coefficients(self._point), 1e-5 * np.eye(len(self._point))
        columns = [(self._coefficients(self._point + step) - here) / 1e-5 for step in steps]
        return np.column_stack([*columns, self._axes])

    def _jackknife(self, slopes: Floats) -> tuple[Floats, Floats, float]:
        """A Gauss-Newton step along these slopes, its standard errors, and what it explains."""
        here, grams, size = self._coefficients(self._point), self._equations.grams, self.space.size
        here = here + self._axes @ self._factors @ here
        hessians, gradients = slopes.T @ grams @ slopes, (grams @ here) @ slopes
        prior = np.zeros(slopes.shape[1])
        prior[:size], prior[size] = 1, 0 if self.scaled else 1e18
        prior *= self._noise**2
        total = hessians.sum(axis=0)
        total = total + np.diag(prior + 1e-7 * np.diag(total) + 1e-12 * self._ridge.max())
        gradient = gradients.sum(axis=0)
        gradient[:size] += prior[:size] * self._point[:-1]
        inverse = np.linalg.inv(total)
        moves = np.linalg.solve(total - hessians, (gradient - gradients)[:, :, None])[:, :, 0]
        unsettled = (inverse**2) @ prior * self._noise**2
        errors = np.sqrt((len(grams) - 1) * moves.var(axis=0) + unsettled)
        gradient[size] *= self.scaled
        return -inverse @ gradient, errors, float(gradient @ inverse @ gradient / self.error**2)
