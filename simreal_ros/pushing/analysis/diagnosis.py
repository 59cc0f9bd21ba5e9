"""Finds the gaps between the simulator and recorded pushes, and ranks them by what each costs.

A slide is the end of a chain: commanded speed, tip speed, launch speed, distance. Each link that
was measured is compared with the simulator by itself. Links that were not are judged together. The
success that the simulator's own policy loses is then divided among the gaps, by their Shapley
values.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import NotEnoughEvidence, listed
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import experiment_design, offline, steering
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target

_KINDS = ("contact", "actuation", "sensing", "timing", "direction", "long_tail", "unexplained")

_LEAST_LOSS = 0.01  # the fraction of pushes that must miss sideways, for a gap in direction

# The significance level of each test. A run takes about ten, so a false gap stays under 5%.
_FALSE_ALARM = 0.004
_SMALLEST = 0.01  # relative; less than this is within what a track and a joint encoder can promise
_OUTLIER_SDS = 5.0  # standard deviations

_FEWEST_SLIDES, _FEWEST_SINCE_A_CHANGE = 5, 10
_MOSTLY = 0.7  # the fraction of the slides in which a link must be measured for it to be used
_LATE = 0.03  # s; less is within a frame and a message's way
_CLEAR_ODDS = 3.5  # as a logarithm
_ALIKE = 0.02  # the relative difference within which two frictions are one

_SIDEWAYS_CAUSES = "A turned lane, a tilt and a box that is struck off centre all do that."
_CALIBRATE = "Calibrate, and write the friction into your simulator with `simreal export`."
_EXCITE = "Run `simreal excite`, and name its file as the rig's `arm.actuator`."
_TAPE = "Measure one slide with a tape, and compare it with the camera's distance."
_CAMERA = "Film slides in which the box hardly spins: their tracks give the launch speed."
_JOINTS = "Record the joint states, which show the tip's speed at contact."


def diagnose(source: Source, estimate: Estimate | None = None) -> Document:
    """Diagnoses a source's pushes, or those since the latest change in the world.

    Args:
        source: The pushes, and the rig whose belief they are compared with.
        estimate: The source's calibration, where the caller has it already.

    Returns:
        What ``simreal diagnose --json`` gives: the success rates as ``simulated``, ``real`` and
        ``calibrated``; the ``gaps``, costliest first; and the causes that these data leave
        ``ambiguous``. A gap whose removal would lose success has a ``share`` of zero.

    Raises:
        NotEnoughEvidence: There are fewer than five slides with a speed.
    """
    estimate = estimate or offline.calibrate(source).estimate
    rig, pushes, notes = source.rig, source.pushes, []
    latest = offline.segments(rig, pushes)[-1]
    if _FEWEST_SINCE_A_CHANGE <= len(latest) < len(pushes):
        notes.append(f"The world changed at trial {latest[0].trial}. This covers the pushes since.")
        pushes = latest
    result = _Search(rig, pushes, estimate).run()
    typical = median(push.distance for push in pushes if push.distance)
    if not rig.targets.min / 3 < typical < 3 * rig.targets.max:
        notes.append(
            f"The success figures are for the targets of the rig '{rig.name}', and these slides of "
            f"about {typical:.2f} m are nothing like those. Name a rig that fits them."
        )
    by_kind = {kind: [one for one in result.found if one.kind == kind] for kind in _KINDS}
    kinds = [kind for kind in _KINDS if by_kind[kind]]

    def losses(calibrated: bool) -> dict[str, float]:
        values = shapley_values(
            kinds,
            lambda group: (
                -_success_rate(rig, [f for f in result.found if f.kind in group], calibrated)
            ),
        )
        return {kind: max(round(value, 9), 0.0) for kind, value in values.items()}

    lost, remaining = losses(calibrated=False), losses(calibrated=True)
    at_best = _success_rate(rig, result.found, calibrated=True)
    if estimate.record.overrules:  # then the gaps that were found are not all there is
        at_best = min(at_best, experiment_design.advise(estimate, rig).success)
    return {
        "pushes": len(pushes),
        "simulated": _success_rate(rig, []),
        "real": _success_rate(rig, result.found),
        "calibrated": at_best,
        "gaps": [
            {
                "kind": kind,
                "share": lost[kind] / sum(lost.values()) if lost[kind] else 0.0,
                "size": by_kind[kind][0].size,
                "remaining": remaining[kind],
                "evidence": " ".join(one.evidence for one in by_kind[kind]),
                "next": " ".join(dict.fromkeys(one.next for one in by_kind[kind])),
            }
            for kind in sorted(kinds, key=lambda kind: -lost[kind])
        ],
        "ambiguous": [
            {"between": list(one.between), "measure": one.measure} for one in result.ambiguities
        ],
        "notes": notes,
    }


@dataclass(frozen=True)
class _Finding:
    """One way in which the trials differ from the simulator.

    Attributes:
        kind: One of ``_KINDS``.
        size: A ratio, a standard deviation, an angle or a time, as suits the kind.
        evidence: What was seen, for the user.
        next: What the user should do about it.
        bias: For each speed, the logarithm of the factor on the distance.
        scatter: The added relative variance of the distance.
        noise: The added variance of the measured stop, in square metres.
        lost: The fraction of the pushes that miss whatever the aim.
        lost_sideways: The fractions that miss sideways: as it is, and calibrated.
    """

    kind: str
    size: float
    evidence: str
    next: str
    bias: Callable[[Floats], Floats] = np.zeros_like
    scatter: float = 0.0
    noise: float = 0.0
    lost: float = 0.0
    lost_sideways: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class _Ambiguity:
    """Causes that these data cannot tell apart, and what to ``measure`` so that they can."""

    between: tuple[str, ...]
    measure: str


@dataclass
class _Findings:
    found: list[_Finding] = field(default_factory=list)
    ambiguities: list[_Ambiguity] = field(default_factory=list)


def _success_rate(rig: Rig, findings: Sequence[_Finding], calibrated: bool = False) -> float:
    """That of one push by the simulator's own policy, or by one ``calibrated`` to every bias."""
    from scipy.special import ndtr

    targets = rig.targets.evenly(60)
    speeds = slide.speed_for(targets, rig.belief.friction)

    def slid(speeds: Floats) -> Floats:
        bias = sum(one.bias(speeds) for one in findings)
        return np.asarray(slide.distance(speeds, rig.belief.friction) * np.exp(bias))

    # Calibration brings no target within the reach of the rig's speeds.
    reach = slid(np.array([rig.speeds.min, rig.speeds.max]))
    stops = np.clip(targets, *reach) if calibrated else slid(speeds)
    scatter = rig.belief.scatter**2 + sum(one.scatter for one in findings)
    noise = rig.believed_sensor_noise**2 + sum(one.noise for one in findings)
    spread, tolerance = np.sqrt(scatter * stops**2 + noise + 1e-12), rig.targets.tolerance
    within = ndtr((targets + tolerance - stops) / spread) - ndtr(
        (targets - tolerance - stops) / spread
    )
    kept = math.prod((1 - one.lost) * (1 - one.lost_sideways[calibrated]) for one in findings)
    return float(within.mean()) * kept


def shapley_values(
    players: Sequence[str], worth: Callable[[frozenset[str]], float]
) -> dict[str, float]:
    """What each player adds to the worth, on average over every order in which they could join."""
    values, count = dict.fromkeys(players, 0.0), len(players)
    groups = [frozenset(g) for n in range(count + 1) for g in itertools.combinations(players, n)]
    worths = {group: worth(group) for group in groups}
    for group, player in itertools.product(groups, players):
        if player not in group:
            weight = 1 / (count * math.comb(count - 1, len(group)))
            values[player] += weight * (worths[group | {player}] - worths[group])
    return values


@dataclass(frozen=True)
class _Trend:
    """A straight line against the speed, through the logarithm of a ratio that should be 1.

    ``off`` is false, and ``slope`` zero, unless they are significant and large enough to matter.
    Outside the ``speeds`` that were seen, the value is held.
    """

    speeds: tuple[float, float]
    middle: float
    off: bool
    slope: float
    mean: float
    residuals: Floats

    @classmethod
    def fit(cls, speed: Floats, value: Floats) -> "_Trend":
        from scipy.special import stdtrit

        count, middle, mean = len(speed), float(speed.mean()), float(value.mean())
        apart = speed - middle
        leverage = max(float(apart @ apart), 1e-12)
        slope = float(apart @ (value - mean)) / leverage
        residuals = value - mean - slope * apart
        sd = math.sqrt(residuals @ residuals / (count - 2))
        quantile = float(stdtrit(count - 2, 1 - _FALSE_ALARM / 2))
        sure = quantile * sd
        # Short slides are noisier and have high leverage, so a robust standard error counts too.
        swayed = quantile * np.linalg.norm(apart * residuals)
        sloped = abs(slope) > max(sure / leverage**0.5, swayed / leverage)
        return cls(
            (float(speed.min()), float(speed.max())),
            middle,
            abs(mean) > max(sure / count**0.5, _SMALLEST),
            slope if sloped and abs(slope) * np.ptp(speed) > 2 * _SMALLEST else 0.0,
            mean,
            residuals * math.sqrt(count / (count - 2)),
        )

    def __bool__(self) -> bool:
        return bool(self.off or self.slope)

    def at(self, speed: ArrayLike) -> Floats:
        level = self.mean if self else 0.0
        return np.asarray(level + self.slope * (np.clip(speed, *self.speeds) - self.middle))

    def describe(self) -> str:
        """The ratio in percent: at the slowest and the fastest speed, if it has a slope."""
        if not self.slope:
            return f"{math.exp(self.mean):.0%}"
        ends = [f"{np.exp(self.at(v)):.0%} at {v:.1f} m/s" for v in self.speeds]
        return " and ".join(ends)


class _Search:
    """Compares each measured link of the chain with the simulator, and collects the findings.

    The ``estimate`` only gives the friction to quote, so that a report has one value for it.
    """

    def __init__(self, rig: Rig, pushes: Sequence[Push], estimate: Estimate) -> None:
        self._rig, self._estimate, self._result = rig, estimate, _Findings()
        self._struck = [p for p in pushes if p.step == 1 and p.outcome is not PushOutcome.DECLINED]
        slid = [p for p in self._struck if p.outcome is PushOutcome.STOPPED and p.known_speed]
        if len(slid) < _FEWEST_SLIDES:
            raise NotEnoughEvidence(
                f"a diagnosis takes {_FEWEST_SLIDES} slides with a speed, and there are {len(slid)}"
            )
        speeds = np.array([push.known_speed for push in slid])
        outlying = find_outliers(
            speeds, np.array([p.distance for p in slid]), rig.targets.tolerance
        )
        outlying &= (~outlying).sum() >= _FEWEST_SLIDES
        self._outliers = [push for push, out in zip(slid, outlying, strict=True) if out]
        slid = [push for push, out in zip(slid, outlying, strict=True) if not out]
        self._links = [
            name
            for name in ("speed", "tip_speed", "launch_speed")
            if sum(bool(getattr(push, name)) for push in slid)
            >= max(_MOSTLY * len(slid), _FEWEST_SLIDES)
        ]
        whole = [push for push in slid if all(getattr(push, name) for name in self._links)]
        if len(whole) < _FEWEST_SLIDES or not self._links:
            self._links, whole = [], slid
        self._slid = whole

    def run(self) -> _Findings:
        if self._links == ["launch_speed"]:
            self._launch_alone()
        elif "launch_speed" in self._links:
            self._with_launch()
        else:
            self._without_launch()
        self._timing()
        _find_sideways(self._rig, self._struck, self._result)
        self._long_tail()
        return self._result

    def _column(self, name: str) -> Floats:
        return np.array([getattr(push, name) for push in self._slid], dtype=float)

    @cached_property
    def _speed(self) -> Floats:
        return np.array([push.known_speed for push in self._slid], dtype=float)

    @cached_property
    def _distance(self) -> Floats:
        return self._column("distance")

    def _ratio(self, upper: Floats, lower: Floats) -> _Trend:
        return _Trend.fit(self._speed, np.log(upper / lower))

    def _friction(self, speed: Floats, scale: float = 1.0) -> _Trend:
        believed = np.full(len(speed), self._rig.belief.friction * scale)
        return self._ratio(slide.friction_for(speed, self._distance), believed)

    def _add(self, finding: _Finding) -> None:
        self._result.found.append(finding)

    def _ambiguous(self, measure: str, *between: str) -> None:
        self._result.ambiguities.append(_Ambiguity(between, measure))

    def _launch_alone(self) -> None:
        """Slides that no arm was commanded to make."""
        friction = self._friction(self._speed)
        self._contact(friction, "launch")
        self._leftover_scatter(friction, "contact")
        if friction:
            self._ambiguous(_TAPE, "contact", "sensing")

    def _without_launch(self) -> None:
        """All that follows the tip, or the command, shows as one effective friction."""
        joints = "tip_speed" in self._links
        friction = self._friction(self._arm() if joints else self._speed)
        self._contact(friction, "tip's" if joints else "commanded")
        self._leftover_scatter(friction, "unexplained")
        if friction:
            self._ambiguous(f"{_CAMERA} {_TAPE}", "contact", "actuation", "sensing")

    def _with_launch(self) -> None:
        """A camera that errs in scale makes the launch and the friction err by the same factor."""
        launch, joints = self._column("launch_speed"), "tip_speed" in self._links
        leaving = self._arm() if joints else self._speed
        blow, friction = self._ratio(launch, leaving), self._friction(launch)
        rescaled = self._friction(launch, math.exp(blow.mean))
        explains_friction, basis = not rescaled, "launch"
        if blow and not blow.slope and (joints or explains_friction):
            friction, basis = rescaled, "tip's" if joints else "commanded"
            self._scale(blow, "tip's" if joints else "commanded", explains_friction)
        elif blow:
            self._add(
                self._weak(blow, "box leaves at", "tip's" if joints else "commanded", _CALIBRATE)
            )
            if not (joints or blow.slope):
                self._ambiguous(f"{_JOINTS} {_TAPE}", "actuation", "sensing")
        self._contact(friction, basis)
        # A track that is badly measured gives a worse friction too.
        expected = self._rig.belief.scatter**2 + float(np.mean(blow.residuals**2)) * 2
        if extra := _excess_variance(friction.residuals, expected):
            self._add(self._uneven("contact", "friction", friction, extra))
        self._launch_scatter(blow)

    def _contact(self, friction: _Trend, basis: str) -> None:
        """``basis`` names the speed from which ``friction`` was worked out."""
        if not friction:
            return
        belief, size = self._rig.belief.friction, math.exp(friction.mean)
        name, quoted = self._estimate.friction_name, self._estimate.friction.mean
        evidence = f"The {name} is {quoted:.3f}, and the simulator believes {belief:g}."
        # The calibrated value may take in the arm's gain or the camera's scale, or other pushes.
        if friction.slope or abs(belief * size / quoted - 1) > _ALIKE:
            lengths = replace(friction, mean=-friction.mean, slope=-friction.slope)
            evidence += (
                f" As a fraction of its prediction from the {basis} speed, "
                f"the box slides {lengths.describe()}."
            )
        self._add(_Finding("contact", size, evidence, _CALIBRATE, lambda v: -friction.at(v)))

    def _arm(self) -> Floats:
        """Returns the tip's speeds. Scatter that the slides do not follow is the encoders'."""
        tip_speed = self._column("tip_speed")
        arm = self._ratio(tip_speed, self._speed)
        steady = self._speed
        if arm:
            self._add(self._weak(arm, "arm reaches", "commanded", _EXCITE))
            steady = steady * np.exp(arm.mean + arm.slope * (self._speed - arm.middle))
        if self._friction(steady).residuals.std() < self._friction(tip_speed).residuals.std():
            return np.asarray(steady)
        if extra := _excess_variance(2 * arm.residuals, self._rig.belief.scatter**2 / 2):
            self._add(self._uneven("actuation", "tip's speed", arm, extra))
        return tip_speed

    def _weak(self, gain: _Trend, what: str, of: str, cure: str) -> _Finding:
        evidence = f"As a fraction of the {of} speed, the {what} {gain.describe()}."
        return _Finding("actuation", math.exp(gain.mean), evidence, cure, lambda v: 2 * gain.at(v))

    def _scale(self, blow: _Trend, of: str, explains_friction: bool) -> None:
        evidence = f"At every speed the camera shows {blow.describe()} of the {of} speed"
        evidence += ", and the friction is off by the same factor." if explains_friction else "."
        cure = "Check the printed markers' size, the rig's `box.size` and the camera's calibration."
        self._add(_Finding("sensing", math.exp(blow.mean), evidence, cure, blow.at))
        self._ambiguous(
            f"A blow that loses speed would look the same. {_TAPE}", "sensing", "actuation"
        )

    def _launch_scatter(self, blow: _Trend) -> None:
        """An error in the stop's position shows here, as half its fraction of the distance."""
        errors, distance = 2 * blow.residuals, self._distance
        if extra := _excess_variance(errors, (self._rig.believed_sensor_noise / distance) ** 2):
            odds = _odds_of_metres(errors, distance)
            if odds > -_CLEAR_ODDS:
                self._noisy(errors * distance, 0.0)
            else:
                self._add(self._uneven("actuation", "launch speed", blow, extra))
            if abs(odds) < _CLEAR_ODDS:
                self._ambiguous(
                    "Make more pushes, very short and very long.", "sensing", "actuation"
                )

    def _leftover_scatter(self, friction: _Trend, kind: str) -> None:
        rig, distance = self._rig, self._distance
        if extra := _excess_variance(friction.residuals, rig.believed_variance(distance)):
            odds = _odds_of_metres(friction.residuals, distance)
            if odds > 0:
                self._noisy(friction.residuals * distance, rig.belief.scatter)
            else:
                self._add(self._uneven(kind, "distance", friction, extra))
            if odds < _CLEAR_ODDS and kind == "unexplained" and not friction:
                self._ambiguous(_CAMERA, "contact", "actuation", "sensing")

    def _noisy(self, metres: Floats, scatter: float) -> None:
        believed = self._rig.believed_sensor_noise
        variance = max(float(np.mean(metres**2 - (scatter * self._distance) ** 2)), believed**2)
        evidence = (
            f"A stop is measured to {100 * variance**0.5:.1f} cm, "
            f"and the simulator believes {100 * believed:.1f} cm."
        )
        cure = "Bring the camera closer, light the lane better, or print a larger marker."
        self._add(_Finding("sensing", variance**0.5, evidence, cure, noise=variance - believed**2))

    def _uneven(self, kind: str, what: str, link: _Trend, extra: float) -> _Finding:
        sd = float(np.sqrt(np.mean(link.residuals**2)))
        cures = {
            "contact": "Clean the lane and the box, or try the policy world_model or two_push.",
            "actuation": "Look for play in the arm, and place the box with more care.",
            "unexplained": _CAMERA,
        }
        evidence = f"The {what} scatters by {sd:.1%} from push to push."
        return _Finding(kind, sd, evidence, cures[kind], scatter=extra)

    def _timing(self) -> None:
        """A busy computer only ever adds to a delay, so its lower quartile is the constant part."""
        delays = [push.delay for push in self._struck if push.delay is not None]
        if (
            len(delays) >= _FEWEST_SLIDES
            and (late := np.quantile(delays, 0.25) - self._rig.lag) > _LATE
        ):
            evidence = (
                f"The arm starts {1000 * late:.0f} ms late. The box waits, so that costs nothing."
            )
            self._add(
                _Finding("timing", float(late), evidence, "Nothing, while the box is at rest.")
            )

    def _long_tail(self) -> None:
        """A box that slid off the lane was only struck too hard, which the other gaps explain."""
        count, plain = len(self._struck), (PushOutcome.STOPPED, PushOutcome.LEFT_LANE)
        odd = self._outliers + [push for push in self._struck if push.outcome not in plain]
        if odd:
            kinds = Counter(
                "far from the rest" if p.outcome is PushOutcome.STOPPED else p.outcome.value
                for p in odd
            )
            counted = ", ".join(f"{n} {kind.replace('_', ' ')}" for kind, n in kinds.most_common())
            trials = listed([push.trial for push in odd])
            evidence = f"{len(odd)} of {count} pushes went wrong ({counted}): trial {trials}"
            evidence += "" if evidence.endswith(".") else "."
            cure = "Look at those trials in the bag, for something in the way or a lost marker."
            self._add(
                _Finding("long_tail", len(odd) / count, evidence, cure, lost=len(odd) / count)
            )


def _find_sideways(rig: Rig, pushes: Sequence[Push], found: _Findings) -> None:
    """Adds any gap in direction: the simulator's box goes straight, and a real one does not."""
    calibrator = Calibrator(rig)
    for push in pushes:
        calibrator.add(push)
    estimate = calibrator.estimate()
    direction, targets = estimate.direction, rig.targets.evenly(12)
    speeds = np.asarray(estimate.speed_for(targets))
    if not (direction.aim and (mean := direction.unsteered(float(np.median(speeds))))):
        return
    placing = direction.placement_variance()
    straight = steering.chance_across(
        direction, rig, Action(speeds), PlanarPose(0.0), Target(targets), placing
    )
    if (lost := 1 - float(straight.mean())) < _LEAST_LOSS:
        return
    still_lost = 1 - float(steering.chance_in_line(direction, rig, speeds, targets).mean())
    spread = math.sqrt(direction.aim.noise(rig.targets.middle) + placing)
    evidence = (
        f"An unsteered slide runs {_sided(mean.mean)} of the lane, "
        f"and scatters by {math.degrees(spread):.1f}°."
    )
    if (tilt := direction.tilt()) and tilt[1].low * tilt[1].high > 0:
        evidence += f" The table slopes down {_sided(tilt[1].mean)}."
    cure = _cure(rig, estimate, placing > spread**2 / 2)
    found.found.append(
        _Finding("direction", mean.mean, evidence, cure, lost_sideways=(lost, still_lost))
    )
    if not direction.veer:
        measure = f"{_SIDEWAYS_CAUSES} Film the slides: only a tilt bends their paths."
        found.ambiguities.append(_Ambiguity(("heading", "tilt"), measure))


def _sided(angle: float) -> str:
    return f"{math.degrees(abs(angle)):.1f}° to the {'left' if angle > 0 else 'right'}"


def _cure(rig: Rig, estimate: Estimate, placed_badly: bool) -> str:
    cures = []
    if turn := steering.lane_turn(estimate, rig):
        cures.append(f"Turn the lane {_sided(turn)} about the box's mark.")
    elif rig.arm.steering:
        cures.append("Calibrate: a policy that learns steers against it.")
    if placed_badly:
        cures.append("Most of the scatter comes from placing the box: put it against a stop.")
    return " ".join(cures) or "Give the targets more `targets.width`, or bring them nearer."


def _excess_variance(residuals: Floats, expected: Floats | float) -> float:
    """The mean square beyond the ``expected`` variance, or zero unless that is significant."""
    from scipy.special import chdtri

    variance = np.maximum(np.broadcast_to(expected, residuals.shape), _SMALLEST**2 / 4)
    dof = len(residuals) - 2
    if np.mean(residuals**2 / variance) < chdtri(dof, _FALSE_ALARM) / dof:
        return 0.0
    return max(float(np.mean(residuals**2 - expected)), 0.0)


def _odds_of_metres(residuals: Floats, distance: Floats) -> float:
    """The log odds that relative errors are of a size in metres, rather than of one in percent."""
    in_metres = np.mean((residuals * distance) ** 2) * np.exp(-2 * np.log(distance).mean())
    return len(residuals) / 2 * math.log((np.mean(residuals**2) + 1e-18) / (in_metres + 1e-18))


def find_outliers(speed: Floats, distance: Floats, tolerance: float) -> Flags:
    """Marks the slides that lie far from a robust line of distance against speed squared.

    Errors are weighted halfway between percent and metres, and one within 1.5 times the
    ``tolerance`` never counts. Outliers mask each other, so each is compared only with the slides
    nearer to the line.
    """
    value = np.log(distance / speed**2)
    slow, fast = np.array_split(np.argsort(speed), 2)
    apart = np.median(speed[fast]) - np.median(speed[slow])
    errors = value.copy()
    for _ in range(4 if apart > 1e-3 else 0):  # Tukey's resistant line
        errors -= speed * (np.median(errors[fast]) - np.median(errors[slow])) / apart
    errors -= np.median(errors)
    expected = distance * np.exp(-errors)
    sizes = np.abs(errors) * np.sqrt(expected)
    order, nearer = np.argsort(sizes), np.arange(1, len(sizes))
    spread = np.sqrt(np.cumsum(sizes[order] ** 2)[:-1] / np.maximum(nearer - 2, 1))
    far = (sizes[order][1:] > _OUTLIER_SDS * spread) & (nearer > len(sizes) / 2)
    far &= np.abs(distance - expected)[order][1:] > 1.5 * tolerance
    result = np.zeros(len(order), bool)
    if far.any():
        result[order[far.argmax() + 1 :]] = True
    return result
