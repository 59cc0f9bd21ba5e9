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

import numpy as np
from common import table
from scipy import optimize, stats
from support.mcmc import Prediction, by_emcee, pushes
from support.worlds import RIG, SIX, Case

from simreal_ros import Calibrator
from simreal_ros.pushing import slide

SPEEDS = np.geomspace(1.2, 6, 60)
PUSHES, REPEATS, EMCEE_REPEATS = 10, 200, 15
START, BOUNDS = [0.25, 0.0], ([0.01, -0.1], [3, 0.15])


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


def timed(action: Callable[[], object]) -> tuple[object, float]:
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def ours(speeds: np.ndarray, distances: np.ndarray, veer: float = 0.0) -> tuple[Prediction, float]:
    """The time is that of the last push's update, with its intervals."""
    calibrator = Calibrator(RIG)
    sideways = distances * np.random.default_rng(0).normal(veer, veer / 2, len(speeds))
    for speed, distance, aside in zip(speeds[:-1], distances[:-1], sideways[:-1], strict=True):
        calibrator.observe(speed, distance, sideways=aside)

    def update() -> Prediction:
        calibrator.observe(speeds[-1], distances[-1], sideways=sideways[-1])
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
    "this package, with direction": lambda *data: ours(*data, veer=0.02),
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
