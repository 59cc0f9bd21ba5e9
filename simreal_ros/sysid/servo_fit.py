"""Fits one joint's log as a one-joint servo in MuJoCo, to tell its delay from its inertia.

The dead time of ``actuator_fit``'s first-order response absorbs the inertia. Here ``identify`` fits
a proportional loop with inertia, damping, dry friction, a force limit and a pendulum's load. A log
of positions shows only their ratios, so the loop's stiffness is fixed and only the delay is given.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.data.recording import JointSeries, Recording, Signal, Trial
from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.parameters import DELAY, KINDS, Parameter
from simreal_ros.engines.simulator import held
from simreal_ros.sysid.actuator_fit import LONE_JOINT
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.identification import identify
from simreal_ros.sysid.problem import Problem
from simreal_ros.sysid.validation import validate

_JOINT, _STEP, _STIFFNESS = "servo", 0.002, 100.0  # s, and N m/rad at the median gain
# The load is so light, and gravity so strong, that moving its centre adds a torque but no inertia.
# The centre's distance in metres is then the largest sag in radians. A hanging one has z above 0.
_MODEL = f"""<mujoco>
  <option timestep="{_STEP}" gravity="0 0 {1e6 * _STIFFNESS}"/>
  <worldbody>
    <body name="load">
      <joint name="{_JOINT}" axis="0 1 0" armature="{{inertia}}" damping="{{damping}}"
        solimpfriction="0.999 0.9999 0.001"/>
      <inertial pos="0 0 0" mass="1e-6" diaginertia="1e-6 1e-6 1e-6"/>
    </body>
  </worldbody>
  <actuator><motor joint="{_JOINT}" forcerange="{{least}} {{most}}"/></actuator>
</mujoco>
"""
_KINDS = ("armature", "damping", "dry_friction", "force_limit", "centre")
_SHORTEST_LAG = 0.01  # s
_SAGS = (-0.95, 10.0)  # rad. At -1, an upright load would topple the servo
_USUAL_SAG, _SATURATING = 0.15, 0.3  # as fractions of the largest position error
_LIMIT_MUST_CUT = 0.9  # the error, to this fraction
_WIDEST_MARGIN = 0.005  # s from a delay to either end of its interval, for the log to show it


@dataclass(frozen=True)
class ServoFit:
    """What a log shows of a servo's delay. Times are in seconds, and errors in radians.

    Attributes:
        delay: From a command to its effect. None if the log cannot show it.
        reason: Why it cannot, as a sentence without its capital and full stop.
        low: The lower end of its 95% confidence interval. None if no servo explains the log.
        high: The upper end.
        effective: Whether the fit stays far off the log's noise, so that the delay may stand in for
            something that the servo lacks.
        error: The root mean square error on held-out runs, without an actuator model.
        actuators: The actuator model's parts that lower it, as in ``simreal identify --json``.
    """

    delay: float | None = None
    reason: str | None = None
    low: float | None = None
    high: float | None = None
    effective: bool = False
    error: float | None = None
    actuators: Document | None = None


def fit(recording: Recording, joint: str, lag: float) -> ServoFit:
    """Fits the joint of this name, starting from a servo that trails its commands by ``lag`` (s).

    It is fitted without a force limit and, unless that explains the log, again with one. A search
    that starts above a limit finds no slope towards it, and one below may keep a false one.
    """
    runs = _runs(recording, joint)
    fits, errors = [], []
    for saturating in (False, True):
        try:
            problem = _problem(runs, max(lag, _SHORTEST_LAG), saturating)
            result = identify(problem)
        except NotEnoughEvidence as error:
            return ServoFit(reason=str(error))
        fits.append(found := _summary(result))
        if found.delay is not None and not found.effective:
            return found
        # On all runs, since those held out may not reach the limit.
        overall = validate(replace(problem, known=result.values)).error["joints"]
        errors.append(overall * (result.actuators.remaining if result.actuators else 1.0))
    return fits[errors[1] < _LIMIT_MUST_CUT * errors[0]]


def _summary(result: FitResult) -> ServoFit:
    parts, error = result.actuators, result.after.error["joints"]
    found = ServoFit(error=error, actuators=parts.summary() if parts else None)
    if not result.improved:
        return replace(found, reason=f"the servo's fit is rejected: {result.reason}")
    plain = next(one for one in result.parameters if one.name == DELAY)
    # Without its part, backlash passes for a delay.
    delay = parts.values.get(DELAY, plain.mean) if parts else plain.mean
    shift = delay - plain.mean
    # The integrator runs up to half a step ahead of a real joint, and the delay makes up for it.
    low, high = max(plain.low + min(shift, 0) - _STEP / 2, 0.0), plain.high + max(shift, 0)
    found = replace(found, low=low, high=high, effective=not result.after.at_noise)
    if max(delay - low, high - delay) > _WIDEST_MARGIN:
        return replace(found, reason=f"to narrow the interval, {plain.experiment}")
    return replace(found, delay=delay)


def _runs(recording: Recording, joint: str) -> list[JointSeries]:
    """The joint's commanded runs, each with the stiffness of its loop as ``kp``."""
    named = (item for trial in recording.trials for item in trial.joints.items())
    logs = [log for name, log in named if (name or LONE_JOINT) == joint]
    logs = [one for one in logs if one.command and len(one.position.times) > 1]
    gains = [one.channels["kp"].values.max() for one in logs if one.has_gains]
    runs = []
    for log in logs:
        kp = Signal(log.position.times[:1], np.array([_STIFFNESS]))
        if log.has_gains:
            times, values = log.channels["kp"]
            kp = Signal(times, _STIFFNESS * values / np.median(gains))
        elif gains and "kp" in log.channels:  # a gain of zero, at which commands have no effect
            continue
        switch = {name: one for name, one in log.channels.items() if name == "torque_enable"}
        runs.append(JointSeries(log.position, log.command, {"kp": kp, **switch}))
    return runs


def _problem(runs: Sequence[JointSeries], lag: float, saturating: bool) -> Problem:
    """The runs, with a well damped servo of this lag (s) for their model."""
    effort = max(map(_largest_effort, runs))
    limit = _SATURATING * effort if saturating else 0.0  # to MuJoCo, an empty range is no limit
    text = _MODEL.format(
        inertia=_STIFFNESS * lag**2 / 4, damping=0.7 * _STIFFNESS * lag, least=-limit, most=limit
    )
    file = model_files.lay_out({model_files.scratch_folder(_JOINT) / "servo.xml": text.encode()})
    recording = Recording([Trial(k, joints={_JOINT: run}) for k, run in enumerate(runs)])
    model = open_model(file).for_recording(recording)

    def with_prior(one: Parameter) -> Parameter:
        """Unlike that of a drawn link, this load's centre is unknown."""
        if one.kind != "centre":
            return one
        spread = _USUAL_SAG * min(effort / _STIFFNESS, 1.0) / KINDS[one.kind].prior_sd
        one = replace(one, low=_SAGS[0], high=_SAGS[1], offset=1.0, spread=spread)
        return replace(one, doubted=True, by_default=not one.name.endswith("_y"))

    for own in model.parameter_sets:
        own.parameters = [with_prior(one) for one in own.parameters if one.kind in _KINDS]
    return Problem.of(model, recording)


def _largest_effort(run: JointSeries) -> float:
    assert run.command
    times, positions = run.position
    efforts = held(run.channels["kp"], times) * (held(run.command, times) - positions)
    return max(float(np.abs(efforts).max()), 1e-3)
