"""The calibrator's model without its outliers, sampled by emcee."""

import emcee
import numpy as np
from scipy import special
from support.worlds import RIG, Case

from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import priors
from simreal_ros.pushing.estimation.curve import powers

Prediction = tuple[np.ndarray, np.ndarray, np.ndarray]
GRID = np.linspace(2, 4.5, 6)


def pushes(case: Case, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    speeds = rng.uniform(1.5, 4.5, count)
    return speeds, np.array([case.measure(speed, rng) for speed in speeds])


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
        return priors.WEAK_NOISE - 0.5 * (misfit + np.log(variances).sum(axis=1))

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
