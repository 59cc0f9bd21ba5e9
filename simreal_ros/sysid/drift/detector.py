"""Finds a lasting change in a robot's balance, by comparing its latest equations with all before.

No model is exact, so the equations are not expected to balance. A Bayesian linear regression learns
how far each term is off: that is the reference, and its size is fixed. A new kind of motion only
tells it something new. A change is a jump of some terms at one moment, and each cause is weighed
by its marginal likelihood, with the reference integrated out. Weights are Student's, so that a
collision neither passes for a change nor is learned.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.sysid.drift.balance import SPACING, Balance, Rows
from simreal_ros.sysid.drift.causes import FRICTION, OUTSIDE, Cause, Priors

# Seconds of motion: that are kept, that are learned at once, and in which a change is first sought.
_KEPT, _LEARNED, _LATEST = 14.0, 2.0, 3.0
_SUPPORT, _LASTS, _PATIENCE = 2.0, 4.0, 8.0  # that must show a change; s over which; unexplained
_STRIDE = 6  # moments between the onsets that are tried first
_MEMORY = 60.0  # over which the noise is averaged
_CORRELATED = 3.0  # samples that count as one, since a model's errors are smooth
_FLOOR = 0.005  # of a joint's load: the least noise
_TAILS = 4.0  # degrees of freedom of Student's distribution
_HINT, _EVIDENCE, _MARGIN = 4.0, 20.0, 5.0  # nats: to look closer, for a change, and over a rival
_VISIBLE, _OFF = 3.0, 3.0  # a change's squared size in noises; deviations that are unexplained
_MOST = 0.7  # of the moments that show a change, which must agree with it


@dataclass(frozen=True)
class Finding:
    """A lasting change.

    Attributes:
        began: When, in seconds.
        causes: What explains it. There are none if nothing does, or if rivals cannot be told apart.
        rivals: Those that would explain it equally.
        joints: The indices of the joints that an unexplained change shows in.
        jump: By how much each term changed.
        sd: The standard deviation of that.
        before: How far each term was off the model before. ``before_sd`` is likewise.
    """

    began: float
    causes: list[Cause]
    rivals: list[Cause]
    joints: list[int]
    jump: Floats
    sd: Floats
    before: Floats
    before_sd: Floats


class _JumpFit(NamedTuple):
    """The rows, in units of their noise, fitted with a jump of all terms at ``onset``.

    ``information`` and ``score`` are of that jump. ``shift`` gives the reference's own shift, as
    its last column less the others times the jump.
    """

    onset: int
    weights: Floats
    information: Floats
    score: Floats
    shift: Floats


class DriftDetector:
    """Learns a reference from the first rows, and then tests those that are added.

    Terms are kept in units of their prior error.

    Attributes:
        priors: The terms' sizes, and the causes.
    """

    def __init__(self, balance: Balance, first: Rows) -> None:
        self.priors = priors = Priors(balance, first)
        self._jumping = np.flatnonzero(priors.least)
        self._wander, self._wide = (
            (sds / priors.error)[self._jumping] for sds in (priors.wander, priors.jump)
        )
        self._mean, self._precision = np.zeros(balance.size), np.eye(balance.size)
        self._floor, self._friction = _FLOOR * np.tile(priors.loads, 2), np.tile(priors.friction, 2)
        self._noise, self._heard = 10 * self._floor, np.zeros(len(self._floor))
        self._pace = np.percentile(first.pace, 95, axis=0)
        self._rows, self._joints = first, len(balance.names)
        self._suspected = list[int]()  # the onset that was likeliest at the last test, if any
        self._learn_first()

    def add(self, rows: Rows) -> Finding | None:
        """Takes later rows, and returns a change once it is sure. The reference then has it."""
        self._rows = Rows.joined([self._rows, rows])
        if not len(self._rows.sample):
            return None
        first, last = self._rows.sample[[0, -1]]
        if (last - first) * SPACING > _KEPT:
            self._scale()
            fit = self._fitted(first)
            self._learn(
                self._rows.sample < first + _LEARNED / SPACING, fit, self._jump(fit, self._wide)[0]
            )
        if (last - self._rows.sample[0]) * SPACING < _SUPPORT:
            return None
        self._scale()
        # Weights follow from an onset, and an onset from weights. So the last one is tried again.
        starts = [*self._suspected, last - round(_LATEST / SPACING)]
        tried = dict[int, float]()
        for start in starts:
            fit, evidence = self._settled(max(start, self._rows.sample[0]))
            if evidence >= _HINT and fit.onset not in tried:
                tried[fit.onset] = evidence
                if finding := self._explained(fit):
                    return finding
        self._suspected = sorted(tried, key=tried.__getitem__)[-1:]
        return self._unexplained(fit)

    def far_off(self) -> list[Cause]:
        """The causes whose terms the reference plainly finds far from the model's."""
        sds = np.sqrt(np.diag(np.linalg.inv(self._precision)))
        far = np.abs(self._mean) > np.maximum(3 * sds, 2 * self.priors.least / self.priors.error)
        named = (one for one in self.priors.causes if one.kind != OUTSIDE)
        return [one for one in named if far[[*one.named.values()]].all()]

    def _scale(self) -> None:
        """Put the kept rows in units of their noise, which grows where the motion is unfamiliar."""
        rows = self._rows
        novelty = (rows.pace / self._pace).max(axis=1).clip(1)
        self._sds = np.hypot(
            self._noise[rows.equation] * novelty, self._friction[rows.equation] * rows.unsure
        )
        self._terms = rows.terms * self.priors.error / self._sds[:, None]
        self._errors = rows.imbalance / self._sds - self._terms @ self._mean
        self._moment = rows.sample - rows.sample[0]

    def _weights(self, residuals: Floats) -> Floats:
        """Student's, for each row and for its moment as a whole: a blow is felt in many joints."""
        counts = np.bincount(self._moment)
        whole = (_TAILS + counts) / (_TAILS + np.bincount(self._moment, residuals**2))
        own = (_TAILS + 1) / (_TAILS + residuals**2)
        return np.asarray(np.minimum(np.minimum(own, 2 * whole[self._moment]), 1))

    def _fitted(self, onset: int) -> _JumpFit:
        after = self._rows.sample >= onset
        weights, jumps = np.where(after, 1, self._weights(self._errors)), self._jumps(onset)
        for _ in range(3):
            weighted = self._terms.T * weights / _CORRELATED
            sides = np.column_stack([jumps, self._errors])
            cross = weighted @ sides
            shift = cho_solve(cho_factor(self._precision + weighted @ self._terms), cross)
            gram = (jumps.T * weights / _CORRELATED) @ sides - cross[:, :-1].T @ shift
            fit = _JumpFit(onset, weights, gram[:, :-1], gram[:, -1], shift)
            weights = self._weights(self._residuals(fit, self._jump(fit, self._wide)[0]))
        return fit

    def _jumps(self, onset: int) -> Floats:
        return np.asarray(self._terms[:, self._jumping] * (self._rows.sample >= onset)[:, None])

    def _jump(self, fit: _JumpFit, sds: Floats) -> tuple[Floats, float]:
        """The likeliest jump under these prior standard deviations, and its log evidence."""
        factor = cho_factor(np.eye(len(sds)) + fit.information * np.outer(sds, sds))
        jump = sds * cho_solve(factor, sds * fit.score)
        return jump, float(fit.score @ jump / 2 - np.log(np.diag(factor[0])).sum())

    def _shift(self, fit: _JumpFit, jump: Floats) -> Floats:
        return np.asarray(fit.shift[:, -1] - fit.shift[:, :-1] @ jump)

    def _residuals(self, fit: _JumpFit, jump: Floats) -> Floats:
        fitted = self._terms @ self._shift(fit, jump) + self._jumps(fit.onset) @ jump
        return np.asarray(self._errors - fitted)

    def _prior(self, causes: list[Cause]) -> Floats:
        free = np.isin(self._jumping, [column for one in causes for column in one.columns])
        return np.where(free, self._wide, self._wander)

    def _evidences(self, fit: _JumpFit, given: list[Cause]) -> dict[int, float]:
        """By each cause's index, the nats that it adds to those that are ``given``."""
        sds, found = self._prior(given), {}
        covariance = np.linalg.inv(np.eye(len(sds)) + fit.information * np.outer(sds, sds))
        mean = covariance @ (sds * fit.score)
        for index, cause in enumerate(self.priors.causes):
            if all(map(cause.rivals, given)):  # a wider prior on a few terms is a small update
                own = np.searchsorted(self._jumping, cause.columns)
                ratios = sds[own] / self._wide[own]
                rest = np.diag(1 / (1 - ratios**2)) - covariance[np.ix_(own, own)]
                occam = np.linalg.slogdet(rest)[1] + np.log(ratios**-2.0 - 1).sum()
                gain = mean[own] @ np.linalg.solve(rest, mean[own])
                found[index] = float(gain - occam) / 2 - cause.doubt
        return found or {0: -np.inf}

    def _settled(self, start: int) -> tuple[_JumpFit, float]:
        """The fit at the likeliest onset that is found from this one, and its best evidence."""
        fit = self._fitted(start)
        for _ in range(2):
            onset, evidence = self._onset(fit)
            if evidence < _HINT or onset == fit.onset:
                break
            fit = self._fitted(onset)
        return fit, evidence

    def _onset(self, fit: _JumpFit) -> tuple[int, float]:
        """The likeliest moment of a jump of any terms under a fit's weights, and its evidence."""
        rows, root = self._rows, np.sqrt(fit.weights / _CORRELATED)
        terms, errors = self._terms * root[:, None], self._errors * root
        factor = np.linalg.cholesky(self._precision + terms.T @ terms)
        whitened = solve_triangular(factor, terms.T, lower=True)
        errors = errors - whitened.T @ (whitened @ errors)
        jumps, tried = terms[:, self._jumping], dict[int, tuple[float, _JumpFit]]()

        def scan(onsets: range) -> int:
            """Tries them from the latest back, each by adding its rows to the sums of the last."""
            gram, cross = np.zeros((2, 1, 1))
            score, end = np.zeros(1), len(errors)
            for onset in onsets:
                part = slice(int(np.searchsorted(rows.sample, onset)), end)
                gram, score = gram + jumps[part].T @ jumps[part], score + errors[part] @ jumps[part]
                cross, end = cross + whitened[:, part] @ jumps[part], part.start
                own = fit._replace(information=gram - cross.T @ cross, score=score)
                tried[max(onset, first)] = self._jump(own, self._wide / 3)[1], own
            return max(tried, key=lambda onset: tried[onset][0])

        first, last = rows.sample[[0, -1]].tolist()
        near = scan(range(last - _STRIDE, first - _STRIDE, -_STRIDE))
        best = scan(range(near + _STRIDE - 2, near - _STRIDE + 1, -1))
        return best, max(self._evidences(tried[best][1], []).values())

    def _explained(self, fit: _JumpFit) -> Finding | None:
        """The change, once it has lasted, and its causes are plain or patience has run out."""
        found, options = list[Cause](), self.priors.causes
        while len(found) < self._joints + 2:
            evidences = self._evidences(fit, found)
            best = max(evidences, key=evidences.__getitem__)
            if evidences[best] < (_EVIDENCE / 2 if found else _EVIDENCE):
                break
            found.append(options[best])
        for place in range(len(found) - 1):  # an early choice may have stood in for a later one too
            evidences = self._evidences(fit, found[:place] + found[place + 1 :])
            found[place] = options[max(evidences, key=evidences.__getitem__)]
        jump = self._jump(fit, self._prior(found))[0]
        residuals, after = self._residuals(fit, jump), self._rows.sample >= fit.onset
        large = [cause for cause in found if self._counts(cause, jump)]
        if not (large and self._lasts(fit, found, jump)):
            return None
        causes = [cause for cause in large if self._lasts(fit, [cause], jump)]
        rivals, margin = [], _MARGIN * max(float(np.minimum(residuals[after] ** 2, 25).mean()), 1)
        for cause in causes:
            evidences = self._evidences(fit, [one for one in found if one is not cause])
            own = next(evidences[k] for k in evidences if options[k] is cause)
            near = (options[k] for k, other in evidences.items() if other > own - margin)
            rivals += [one for one in near if one.rivals(cause)]
        kinds = {cause.kind for cause in large}
        plain = OUTSIDE not in kinds and (len(large) <= 2 or kinds == {FRICTION})
        plain = plain and any(cause is large[0] for cause in causes)
        patient = (self._rows.sample[-1] - fit.onset) * SPACING < _PATIENCE
        if plain and not rivals and (len(causes) == len(large) or not patient):
            return replace(self._found(fit, found, []), causes=causes)
        if patient:
            return None
        joint = self._rows.equation[after] % self._joints
        efforts = (self._jumps(fit.onset) @ jump * self._sds)[after] / self.priors.material[joint]
        joints = np.flatnonzero(np.bincount(joint, efforts**2 - 1) > 0).tolist()
        if not joints:
            return None
        finding = self._found(fit, found, joints)
        return replace(finding, causes=[], rivals=[*causes, *rivals] * (len(large) == 1))

    def _counts(self, cause: Cause, jump: Floats) -> bool:
        """Whether the cause's part of a jump is large enough to be reported."""
        named = [*cause.named.values()]
        return bool((np.abs(self._whole(jump)) >= self.priors.least)[named].any())

    def _whole(self, jump: Floats) -> Floats:
        """A jump as one of all terms, in their own units."""
        whole = np.zeros(len(self._mean))
        whole[self._jumping] = jump
        return np.asarray(whole * self.priors.error)

    def _lasts(self, fit: _JumpFit, causes: list[Cause], jump: Floats) -> bool:
        """Whether causes are borne out by most moments that can show them, up to the latest."""
        residuals, moment = self._residuals(fit, jump), self._moment
        effect = self._jumps(fit.onset) @ (jump * (self._prior(causes) == self._wide))
        size = np.bincount(moment, effect**2)
        seen = np.flatnonzero(size > _VISIBLE)
        missed = np.bincount(moment, residuals * effect)[seen] / size[seen]
        left = np.bincount(moment, residuals**2 - 4)[seen] / size[seen]
        agrees = (np.abs(missed) < 0.5) & (left < 0.25)
        times = self._rows.time[np.searchsorted(moment, seen[agrees])]
        if len(times) * SPACING < _SUPPORT or np.ptp(times) < _LASTS:
            return False
        return bool(min(agrees.mean(), agrees[-round(1 / SPACING) :].mean()) >= _MOST)

    def _unexplained(self, fit: _JumpFit) -> Finding | None:
        """The change, if a joint has long been far off the reference, for no known cause."""
        rows, span = self._rows, round(_PATIENCE / SPACING)
        if (onset := rows.sample[-1] - span) < rows.sample[0]:
            return None
        doubt = (cho_solve(cho_factor(self._precision), self._terms.T).T * self._terms).sum(axis=1)
        doubt += (self._terms[:, self._jumping] ** 2) @ (
            self._wide / 15
        ) ** 2  # a third of what counts
        off, third = (
            np.abs(self._errors) > _OFF * np.sqrt(1 + doubt),
            3 * (rows.sample - onset - 1) // span,
        )
        material = self.priors.material[rows.equation % self._joints]
        off &= np.abs(self._errors) * self._sds > material
        found = []
        for equation in np.flatnonzero(self._heard * SPACING >= _SUPPORT).tolist():
            parts = [off[(rows.equation == equation) & (third == k)] for k in range(3)]
            if all(len(one) * SPACING >= 0.5 and one.mean() > 0.5 for one in parts):
                found.append(equation % self._joints)
        if not found:
            return None
        own = np.isin(rows.equation % self._joints, found)
        later = np.bincount(self._moment, own * (off - 0.25))[::-1].cumsum()[::-1]
        fit = fit._replace(onset=int(rows.sample[0] + later.argmax()))
        return self._found(fit, [], sorted(set(found)))

    def _found(self, fit: _JumpFit, causes: list[Cause], joints: list[int]) -> Finding:
        """Report a change, and make the robot as it now is the reference."""
        sds, error = self._prior(causes), self.priors.error
        jump = self._jump(fit, sds)[0]
        spread = np.sqrt(np.diag(np.linalg.inv(fit.information + np.diag(sds**-2.0))))
        after = self._rows.sample >= fit.onset
        began = float(self._rows.time[after][0])
        self._suspected = []
        self._learn(~after, fit, jump)
        covariance = np.linalg.inv(self._precision)
        before = self._mean * error, np.sqrt(np.diag(covariance)) * error
        covariance[self._jumping, self._jumping] += sds**2
        self._precision = np.linalg.inv(covariance)
        self._mean[self._jumping] += jump
        self._scale()
        self._absorb(np.ones(len(self._errors), bool), fit.weights[after])
        return Finding(began, causes, [], joints, self._whole(jump), self._whole(spread), *before)

    def _learn(self, old: Flags, fit: _JumpFit, jump: Floats) -> None:
        """Move some of the kept rows into the reference, and into the measure of its noise."""
        equation, count = self._rows.equation[old], len(self._noise)
        squares = np.minimum(self._residuals(fit, jump)[old] ** 2, 6.0)
        added = np.bincount(equation, minlength=count)
        self._heard = np.minimum(self._heard + added, _MEMORY / SPACING)
        growth = (np.bincount(equation, squares, count) - added) / (self._heard + 10)
        self._noise = np.maximum(self._noise * np.sqrt(1 + growth), self._floor)
        usual = self._rows.pace[old & (fit.weights > 0.5)]
        if len(usual):
            self._pace = np.maximum(self._pace, np.percentile(usual, 90, axis=0))
        self._absorb(old, fit.weights[old])

    def _absorb(self, old: Flags, weights: Floats) -> None:
        weighted = self._terms[old].T * weights**2 / _CORRELATED
        self._precision = self._precision + weighted @ self._terms[old]
        self._mean = self._mean + np.linalg.solve(self._precision, weighted @ self._errors[old])
        self._rows = self._rows.where(~old)

    def _learn_first(self) -> None:
        """Fit the first rows and each equation's noise in turn: that of a held-out row."""
        equation, weights = self._rows.equation, np.ones(len(self._rows.equation))
        self._heard = np.bincount(equation, minlength=len(self._noise)).astype(float)
        for _ in range(8):
            self._scale()
            weighted = self._terms.T * weights / _CORRELATED
            gains = np.linalg.solve(self._precision + weighted @ self._terms, weighted)
            residuals = self._errors - self._terms @ (gains @ self._errors)
            weights = self._weights(residuals)
            leverage = (_CORRELATED * (self._terms * gains.T).sum(axis=1)).clip(max=0.7)
            for own in np.flatnonzero(self._heard * SPACING >= 1):
                sizes = np.abs(residuals / (1 - leverage))[equation == own]
                self._noise[own] = max(
                    self._noise[own] * np.percentile(sizes, 75) / 1.15, self._floor[own]
                )
        self._scale()
        self._absorb(np.ones(len(equation), bool), weights)
