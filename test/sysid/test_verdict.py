"""The verdict on a fit, and what `validate` says of rollouts that are nonsense."""

import numpy as np
import pytest
from support import altered

from simreal_ros import identify, validate
from simreal_ros.data import sources
from simreal_ros.data.recording import AUTOMATIC, Signal
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.simulator import Episode, JointState, Rollout
from simreal_ros.sysid import identification, residuals, splits, validation, verdict
from simreal_ros.sysid.matching import match_to_model
from simreal_ros.sysid.problem import Problem
from simreal_ros.sysid.validation import SimulatedTrial, Validation

TIMES = np.arange(200) / 100
WAVE, NOISE = np.sin(2 * np.pi * TIMES) * 2**0.5, 1e-4  # its rms is 1


def undiagnosed(model, log):
    """The problem without the checks that would refuse its log."""
    simulator = open_model(model, None)
    return Problem.of(simulator, match_to_model(sources.read(log, AUTOMATIC), simulator, {}))


def scored(errors, motions=None, lag=0.5):
    """A trial for each dict of rms errors by joint. Commands are off by ``lag`` of the motion."""
    rng, trials = np.random.default_rng(0), {}
    for name, error in enumerate(errors):
        sizes = {joint: (motions or {}).get(joint, 0.5) for joint in error}
        real = {joint: size * WAVE + rng.normal(0, NOISE, 200) for joint, size in sizes.items()}
        states = {
            joint: JointState(0, 0, Signal(TIMES, (1 + lag) * size * WAVE))
            for joint, size in sizes.items()
        }
        episode = Episode(name, TIMES, {}, states, Rollout({}, real))
        rollout = Rollout({}, {joint: (sizes[joint] + error[joint]) * WAVE for joint in error})
        found = residuals.deviations(episode, rollout, {"rail"})
        trials[name] = SimulatedTrial([episode], [rollout], found)
    return Validation("none", trials, {"rail"}, set(errors[0]), [])


def judged(before, after, widened=False, **options):
    """The first two trials are held out."""
    sides = [[e if isinstance(e, dict) else {"a": e} for e in side] for side in (before, after)]
    overall = verdict.BeforeAndAfter(*(scored(side, **options) for side in sides))
    return verdict.judge(overall.without(range(2, len(before))), overall, True, widened)


@pytest.mark.parametrize(
    ("before", "after", "name", "reason"),
    [
        ([0.1] * 6, [0.01] * 6, "better", "more than the trials scatter"),
        ([0.9] * 6, [0.3] * 6, "poor fit", "60% of the recorded motion"),
        ([0.9] * 6, [0.2] * 6, "poor fit", "their commands alone"),
        ([0.1] * 6, [0.095] * 6, "no better", "too little"),
        ([8e-4] * 6, [2e-4] * 6, "no better", "too little"),
        ([0.01] * 6, [0.05] * 6, "no better", "higher"),
        ([0.01] * 6, [0.3] * 6, "no better", "in the fitted model"),
        ([0.05] * 6, [0.03, 0.04, 0.08, 0.03, 0.07, 0.05], "no better", "record more"),
    ],
)
def test_a_fit_is_better_only_if_it_gains_clearly_and_explains_the_motion(
    before, after, name, reason
):
    found = judged(before, after)
    assert found.name == name
    assert reason in found.reason


def test_a_wider_limit_need_help_only_the_trials_that_reach_it_but_may_harm_none():
    before, after = [0.1] + [0.02] * 5, [0.02] * 6
    assert [judged(before, after, widened).name for widened in (False, True)] == [
        "no better",
        "better",
    ]
    assert judged(before, [*after[:5], 0.03], widened=True).name == "no better"
    assert judged(after, after, widened=True).name == "no better"


def test_one_joint_that_is_not_explained_spoils_a_fit_unless_it_is_meant_to_be_still():
    good = dict.fromkeys("abcde", 0.001)
    before, after = [dict.fromkeys("abcdef", 0.3)] * 6, [good | {"f": 0.2}] * 6
    assert "'f' is predicted no better" in judged(before, after, motions={"f": 0.2}).reason
    assert judged(before, [good | {"f": 0.002}] * 6, motions={"f": 0.001}).name == "better"


@pytest.mark.parametrize(("rail", "name"), [(2e-4, "better"), (2e-3, "no better")])
def test_an_error_that_rises_outweighs_one_that_falls_only_if_it_matters(rail, name):
    before, after = [{"a": 0.1, "rail": 0}] * 6, [{"a": 0.001, "rail": rail}] * 6
    assert judged(before, after, motions={"rail": 0.03}).name == name


def test_metres_are_not_added_to_radians():
    mixed = scored([{"a": 0.1, "rail": 0.02}], {"rail": 0.05})
    assert mixed.error == pytest.approx({"joints": 0.1, "sliding": 0.02}, rel=0.01)
    assert mixed.fraction_of_motion == pytest.approx(0.4, rel=0.01)
    alone = scored([{"rail": 0.02}]).error
    assert alone["joints"] == alone["sliding"]
    assert list(residuals.distinct(alone)) == ["sliding"]


def test_a_trial_without_motion_is_never_held_out():
    moving, still = (scored([{"a": 0}], {"a": size}).trials[0].episodes for size in (0.5, 0))
    trials = dict(enumerate([still, still, moving, moving, moving, still]))
    held_out = [splits.split(trials, np.random.default_rng(seed))[1] for seed in range(12)]
    assert {name for one in held_out for name in one} == {2, 3, 4}


@pytest.mark.parametrize("log", ["noise", "unrelated", "reversed", "stuck"])
def test_a_joint_that_ignores_its_commands_gives_no_model_even_undiagnosed(faults, log):
    problem = undiagnosed(faults / "flawed/servo.xml", faults / f"flawed/{log}.csv")
    found = identification.identify(problem, ["gain"])
    assert (found.verdict, found.improved) == ("poor fit", False)
    assert "'elbow'" in found.reason
    assert "say little about the recording" in validation.validate(problem).notes[-1]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "log"), [("servo", "exact"), ("box", "exact_toss1")])
def test_the_model_that_made_the_log_is_no_better(faults, model, log):
    files = faults / f"flawed/{model}.xml", faults / f"flawed/{log}.csv"
    assert identify(*files).verdict == "no better"
    exact = validate(*files)
    assert exact.fraction_of_motion < 0.03
    assert not any("say little" in note for note in exact.notes)


@pytest.mark.parametrize("tossed", [False, True], ids=["slides", "tosses"])
def test_the_integrators_half_step_does_not_pass_for_less_friction(tmp_path, tossed):
    (model := tmp_path / "box.xml").write_text(
        altered.BOX.replace("<option", '<option cone="elliptic"').replace(
            "<geom ", '<geom friction="0.35" '
        )
    )
    log = altered.throws(tmp_path / "log.csv", 0.4, 1, 6, scatter=0, noise=1e-6, tossed=tossed)
    assert identify(model, log, fit="friction").parameters[0].mean == pytest.approx(0.4, rel=0.005)
