"""The calibrator beside its peers, on the same pushes: `python benchmarks/peers.py`.

It needs the `benchmark` extra. Each method gives the next slide and its 95% interval at any speed.
The least-squares peers fit the slide formula with a gain that falls with speed, as a careful user
would. emcee samples this package's own model, without its outliers.
"""

import io
import itertools
import time
from collections.abc import Callable
from contextlib import redirect_stdout

import emcee
import numpy as np
from common import table
from scipy import optimize, special, stats
from worlds import RIG, SIX, Case

from simreal_ros import Calibrator
from simreal_ros.calibration import priors
from simreal_ros.calibration.curve import powers
from simreal_ros.task import slide

Prediction = tuple[np.ndarray, np.ndarray, np.ndarray]
GRID = np.linspace(2, 4.5, 6)
SPEEDS = np.geomspace(1.2, 6, 60)
PUSHES, REPEATS, EMCEE_REPEATS = 10, 200, 15
START, BOUNDS = [0.25, 0.0], ([0.01, -0.1], [3, 0.15])


def pushes(case: Case, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    speeds = rng.uniform(1.5, 4.5, count)
    return speeds, np.array([case.measure(speed, rng) for speed in speeds])


def by_averaging(speeds: np.ndarray, distances: np.ndarray, at: np.ndarray) -> Prediction:
    each, count = slide.friction_for(speeds, distances), len(speeds)
    half = stats.t.ppf(0.975, count - 1) * each.std(ddof=1) * np.sqrt(1 + 1 / count)
    return tuple(slide.distance(at, max(each.mean() + side * half, 1e-3)) for side in (0, 1, -1))


def log_slide(values: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    return np.log(slide.distance(speeds * (1 - values[1] * speeds), values[0]))


def with_interval(
    values: np.ndarray, speeds: np.ndarray, distances: np.ndarray, at: np.ndarray
) -> Prediction:
    """The textbook linearised interval about a least-squares fit."""

    def jacobian(v: np.ndarray) -> np.ndarray:
        return np.column_stack([np.full(len(v), 1 / values[0]), 2 * v / (1 - values[1] * v)])

    dof, seen = len(speeds) - 2, jacobian(speeds)
    variance = np.sum((log_slide(values, speeds) - np.log(distances)) ** 2) / dof
    leverage = np.sum(jacobian(at) @ np.linalg.inv(seen.T @ seen) * jacobian(at), axis=1)
    half = stats.t.ppf(0.975, dof) * np.sqrt(variance * (1 + leverage))
    return tuple(np.exp(log_slide(values, at) + side * half) for side in (0, -1, 1))


def scipy_fit(speeds: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return optimize.least_squares(
        lambda x: log_slide(x, speeds) - np.log(distances), START, bounds=BOUNDS
    ).x


def sysid_fit(speeds: np.ndarray, distances: np.ndarray) -> np.ndarray:
    from mujoco import sysid

    parameters = sysid.ParameterDict()
    for name, start, low, high in zip(("friction", "drop"), START, *BOUNDS, strict=True):
        parameters.add(sysid.Parameter(name, start, low, high))

    def residual(x: np.ndarray, _: object) -> tuple[list[np.ndarray], None, None]:
        errors = log_slide(x.reshape(2, -1), speeds[:, None]) - np.log(distances)[:, None]
        return [errors if x.ndim == 2 else errors[:, 0]], None, None

    with redirect_stdout(io.StringIO()):
        return sysid.optimize(parameters, residual, verbose=False)[1].x


def by_emcee(
    speeds: np.ndarray, distances: np.ndarray, at: np.ndarray, steps: int = 600
) -> Prediction:
    """Samples the three coefficients. The noise levels and the shapes are summed over."""
    centre, rng = np.log(speeds).mean(), np.random.default_rng(0)
    basis, values = powers(np.log(speeds) - centre), np.log(slide.friction_for(speeds, distances))
    variances = priors.SCATTER[:, None] ** 2 + (priors.SENSOR[:, None] / distances) ** 2
    weights, *spreads = np.array(priors.SHAPES).T
    sds = np.column_stack([np.ones(len(weights)), *spreads])

    def by_level(points: np.ndarray) -> np.ndarray:
        misfit = (values - points @ basis.T) ** 2 @ (1 / variances).T
        return priors.NOISE_LOG_PRIOR - 0.5 * (misfit + np.log(variances).sum(axis=1))

    def log_posterior(points: np.ndarray) -> np.ndarray:
        scores = ((points - [np.log(RIG.belief.friction), 0, 0])[:, None] / sds) ** 2
        prior = np.log(weights / sds.prod(axis=1)) - 0.5 * scores.sum(axis=2)
        return special.logsumexp(prior, axis=1) + special.logsumexp(by_level(points), axis=1)

    sampler = emcee.EnsembleSampler(24, 3, log_posterior, vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(
        np.r_[np.polyfit(basis[:, 1], values, 1)[::-1], 0] + rng.normal(0, 0.01, (24, 3)), steps
    )
    points = sampler.get_chain(discard=steps // 3, thin=3, flat=True)
    levels = (by_level(points) + rng.gumbel(size=(len(points), len(variances)))).argmax(axis=1)
    slides = slide.distance(at, np.exp(points @ powers(np.log(at) - centre).T))
    sd = np.hypot(priors.SCATTER[levels, None], priors.SENSOR[levels, None] / slides)
    drawn = slides * np.exp(sd * rng.normal(size=slides.shape))
    return np.median(slides, axis=0), *np.percentile(drawn, [2.5, 97.5], axis=0)


def timed(action: Callable[[], object]) -> tuple[object, float]:
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def ours(speeds: np.ndarray, distances: np.ndarray) -> tuple[Prediction, float]:
    """The time is that of the last push's update, with its intervals."""
    calibrator = Calibrator(RIG)
    for speed, distance in zip(speeds[:-1], distances[:-1], strict=True):
        calibrator.observe(speed, distance)

    def update() -> Prediction:
        calibrator.observe(speeds[-1], distances[-1])
        assert calibrator.estimate().friction.low
        return tuple(vars(calibrator.estimate().predict(SPEEDS)).values())

    return timed(update)


def fitted(fit: Callable[..., np.ndarray]) -> Callable[..., tuple[Prediction, float]]:
    """The time is that of the point fit alone."""

    def method(speeds: np.ndarray, distances: np.ndarray) -> tuple[Prediction, float]:
        values, seconds = timed(lambda: fit(speeds, distances))
        return with_interval(values, speeds, distances, SPEEDS), seconds

    return method


METHODS = {
    "this package": ours,
    "averaging": lambda *data: timed(lambda: by_averaging(*data, SPEEDS)),
    "scipy least_squares": fitted(scipy_fit),
    "mujoco.sysid": fitted(sysid_fit),
    "emcee": lambda *data: timed(lambda: by_emcee(*data, SPEEDS)),
}


def trial(method: str, case: Case, repeat: int) -> list[float]:
    """The share of targets hit, the share of slides covered, and the seconds taken."""
    rng = np.random.default_rng(repeat)
    (mean, low, high), seconds = METHODS[method](*pushes(case, PUSHES, rng))
    targets = rng.uniform(0.5, 2, 1000)
    speeds = np.interp(np.sqrt(targets), np.sqrt(np.maximum.accumulate(mean)), SPEEDS)
    stops = case.push(speeds, rng)
    inside = (np.interp(speeds, SPEEDS, low) < stops) & (stops < np.interp(speeds, SPEEDS, high))
    return [np.mean(np.abs(stops - targets) <= 0.05), np.mean(inside), seconds]


def main() -> None:
    names = ["reference", "weak arm", "viscous", "glitches"]
    results: dict[str, dict[str, list]] = {
        method: {name: [] for name in names} for method in METHODS
    }
    # The methods take turns, so that a machine whose speed wanders treats them alike.
    for name, repeat, method in itertools.product(names, range(REPEATS), METHODS):
        if method != "emcee" or repeat < EMCEE_REPEATS:
            results[method][name].append(trial(method, SIX[name], repeat))
    times = {m: 1e3 * np.median(np.vstack(list(results[m].values()))[:, 2]) for m in METHODS}
    rows = []
    for method, by_world in results.items():
        cells = [
            "{:.0f} / {:.0f}".format(*100 * np.mean(runs, axis=0)) for runs in by_world.values()
        ]
        rows.append(
            [method, *cells, f"{times[method]:.2f}", f"{times[method] / times['this package']:.2f}"]
        )
    table([f"% hit / covered after {PUSHES} pushes", *names, "ms", "times ours"], rows)


if __name__ == "__main__":
    main()
