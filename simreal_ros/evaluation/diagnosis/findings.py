"""Looks for each kind of gap in the pushes.

A slide is the end of a chain: commanded speed, tip speed, launch speed, distance. Each link that
was measured is compared with the simulator by itself. Links that were not are judged together.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.errors import NotEnoughEvidence, listed
from simreal_ros.evaluation.diagnosis import sideways, trend
from simreal_ros.evaluation.diagnosis.gap import Ambiguity, Finding, Findings
from simreal_ros.evaluation.diagnosis.trend import Trend
from simreal_ros.records.push import Outcome, Push
from simreal_ros.task import slide

FEWEST = 5

_MOSTLY = 0.7  # the share of the slides in which a link must be measured for it to be used
_LATE = 0.03  # s; less is within a frame and a message's way
_CLEAR_ODDS = 3.5  # as a logarithm
_ALIKE = 0.02  # two frictions

_CALIBRATE = "Calibrate, and write the friction into your simulator with `simreal export`."
_EXCITE = "Run `simreal excite`, and name its file as the rig's `arm.actuator`."
_TAPE = "Measure one slide with a tape, and compare it with the camera's distance."
_CAMERA = "Film slides in which the box hardly spins: their tracks give the launch speed."
_JOINTS = "Record the joint states, which show the tip's speed at contact."


def find(rig: Rig, pushes: Sequence[Push], estimate: Estimate) -> Findings:
    """The ``estimate`` only gives the friction to quote, so that a report has one value for it."""
    return _Search(rig, pushes, estimate).run()


class _Search:
    def __init__(self, rig: Rig, pushes: Sequence[Push], estimate: Estimate) -> None:
        self._rig, self._estimate, self._result = rig, estimate, Findings()
        self._struck = [p for p in pushes if p.step == 1 and p.outcome is not Outcome.DECLINED]
        slid = [p for p in self._struck if p.outcome is Outcome.STOPPED and p.known_speed]
        if len(slid) < FEWEST:
            raise NotEnoughEvidence(
                f"a diagnosis takes {FEWEST} slides with a speed, and there are {len(slid)}"
            )
        speeds = np.array([push.known_speed for push in slid])
        outlying = trend.outliers(
            speeds, np.array([p.distance for p in slid]), rig.targets.tolerance
        )
        outlying &= (~outlying).sum() >= FEWEST
        self._outliers = [push for push, out in zip(slid, outlying, strict=True) if out]
        slid = [push for push, out in zip(slid, outlying, strict=True) if not out]
        self._links = [
            name
            for name in ("speed", "tip_speed", "launch_speed")
            if sum(bool(getattr(push, name)) for push in slid) >= max(_MOSTLY * len(slid), FEWEST)
        ]
        whole = [push for push in slid if all(getattr(push, name) for name in self._links)]
        if len(whole) < FEWEST or not self._links:
            self._links, whole = [], slid
        self._slid = whole

    def run(self) -> Findings:
        if self._links == ["launch_speed"]:
            self._launch_alone()
        elif "launch_speed" in self._links:
            self._with_launch()
        else:
            self._without_launch()
        self._timing()
        sideways.find(self._rig, self._struck, self._result)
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

    def _ratio(self, upper: Floats, lower: Floats) -> Trend:
        return Trend.fit(self._speed, np.log(upper / lower))

    def _friction(self, speed: Floats, scale: float = 1.0) -> Trend:
        believed = np.full(len(speed), self._rig.belief.friction * scale)
        return self._ratio(slide.friction_for(speed, self._distance), believed)

    def _add(self, finding: Finding) -> None:
        self._result.found.append(finding)

    def _ambiguous(self, measure: str, *between: str) -> None:
        self._result.ambiguities.append(Ambiguity(between, measure))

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
        if extra := trend.excess(friction.residuals, expected):
            self._add(self._uneven("contact", "friction", friction, extra))
        self._launch_scatter(blow)

    def _contact(self, friction: Trend, basis: str) -> None:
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
                f" As a share of its prediction from the {basis} speed, "
                f"the box slides {lengths.describe()}."
            )
        self._add(Finding("contact", size, evidence, _CALIBRATE, lambda v: -friction.at(v)))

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
        if extra := trend.excess(2 * arm.residuals, self._rig.belief.scatter**2 / 2):
            self._add(self._uneven("actuation", "tip's speed", arm, extra))
        return tip_speed

    def _weak(self, gain: Trend, what: str, of: str, cure: str) -> Finding:
        evidence = f"As a share of the {of} speed, the {what} {gain.describe()}."
        return Finding("actuation", math.exp(gain.mean), evidence, cure, lambda v: 2 * gain.at(v))

    def _scale(self, blow: Trend, of: str, explains_friction: bool) -> None:
        evidence = f"At every speed the camera shows {blow.describe()} of the {of} speed"
        evidence += ", and the friction is off by the same factor." if explains_friction else "."
        cure = "Check the printed markers' size, the rig's `box.size` and the camera's calibration."
        self._add(Finding("sensing", math.exp(blow.mean), evidence, cure, blow.at))
        self._ambiguous(
            f"A blow that loses speed would look the same. {_TAPE}", "sensing", "actuation"
        )

    def _launch_scatter(self, blow: Trend) -> None:
        """An error in the stop's place shows here, at half its share of the distance."""
        errors, distance = 2 * blow.residuals, self._distance
        if extra := trend.excess(errors, (self._rig.believed_sensor_noise / distance) ** 2):
            odds = trend.odds_of_metres(errors, distance)
            if odds > -_CLEAR_ODDS:
                self._noisy(errors * distance, 0.0)
            else:
                self._add(self._uneven("actuation", "launch speed", blow, extra))
            if abs(odds) < _CLEAR_ODDS:
                self._ambiguous(
                    "Make more pushes, very short and very long.", "sensing", "actuation"
                )

    def _leftover_scatter(self, friction: Trend, kind: str) -> None:
        rig, distance = self._rig, self._distance
        if extra := trend.excess(friction.residuals, rig.believed_variance(distance)):
            odds = trend.odds_of_metres(friction.residuals, distance)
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
        self._add(Finding("sensing", variance**0.5, evidence, cure, noise=variance - believed**2))

    def _uneven(self, kind: str, what: str, link: Trend, extra: float) -> Finding:
        sd = float(np.sqrt(np.mean(link.residuals**2)))
        cures = {
            "contact": "Clean the lane and the box, or try the policy world_model or two_push.",
            "actuation": "Look for play in the arm, and place the box with more care.",
            "unexplained": _CAMERA,
        }
        evidence = f"The {what} scatters by {sd:.1%} from push to push."
        return Finding(kind, sd, evidence, cures[kind], scatter=extra)

    def _timing(self) -> None:
        """A busy computer only ever adds to a delay, so its lower quartile is the constant part."""
        delays = [push.delay for push in self._struck if push.delay is not None]
        if len(delays) >= FEWEST and (late := np.quantile(delays, 0.25) - self._rig.lag) > _LATE:
            evidence = (
                f"The arm starts {1000 * late:.0f} ms late. The box waits, so that costs nothing."
            )
            self._add(
                Finding("timing", float(late), evidence, "Nothing, while the box is at rest.")
            )

    def _long_tail(self) -> None:
        """A box that slid off the lane was only struck too hard, which the other gaps explain."""
        count, plain = len(self._struck), (Outcome.STOPPED, Outcome.LEFT_LANE)
        odd = self._outliers + [push for push in self._struck if push.outcome not in plain]
        if odd:
            kinds = Counter(
                "far from the rest" if p.outcome is Outcome.STOPPED else p.outcome.value
                for p in odd
            )
            told = ", ".join(f"{n} {kind.replace('_', ' ')}" for kind, n in kinds.most_common())
            trials = listed([push.trial for push in odd])
            evidence = f"{len(odd)} of {count} pushes went wrong ({told}): trial {trials}"
            evidence += "" if evidence.endswith(".") else "."
            cure = "Look at those trials in the bag, for something in the way or a lost marker."
            self._add(Finding("long_tail", len(odd) / count, evidence, cure, lost=len(odd) / count))
