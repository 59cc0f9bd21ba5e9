"""Compares a designed 20 s with a chirp and with pick-and-place, on altered arms of five kinds.

    python benchmarks/design.py [--arms 10] [--fitted 1] [--seed 100]

Each motion is made for the model as it came, and played on arms with other values. A width is the
geometric mean over the parameters of the 95% intervals' widths. For every arm they come from the
fit's own jackknife, linearised at the true values in full physics. For the first `--fitted` of each
kind, they also come from `identify` itself. All designed motions are replayed in plain MuJoCo, to
count the limits that they break.
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import table
from scipy import ndimage, optimize
from support import designed

from simreal_ros import api
from simreal_ros.data.recording import Selection
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.simulator import interpolated
from simreal_ros.sysid import residuals, splits
from simreal_ros.sysid.conditions import Conditions
from simreal_ros.sysid.design import designer, rehearsal
from simreal_ros.sysid.design.information import Knowledge
from simreal_ros.sysid.design.search import BANDWIDTH
from simreal_ros.sysid.design.surrogate import Surrogate
from simreal_ros.sysid.identification import IDENTIFIABLE
from simreal_ros.sysid.objective import Objective, ParameterSpace
from simreal_ros.sysid.rollouts import rollout_runner
from simreal_ros.sysid.uncertainty import Linearised

Motion = designer.DesignedMotion
Widths = dict[str, tuple[float, bool]]  # by parameter: the width, and whether it is identified
Columns = dict[str, np.ndarray]
BASELINES = ("chirp", "pick-and-place")
WAYS = {"linearised": "from the linearised fit", "identify": "from `identify`"}
PERIOD = 1 / designer.RATE


def chirp(motion: Motion, quick: Surrogate, top: float, logarithmic: bool) -> np.ndarray:
    """All joints sweep from 0.1 Hz, out of step, as widely as each frequency allows."""
    arm, shapes, limits, times = motion.arm, motion.shapes, motion.limits, motion.times
    count = len(arm.names)
    along = np.outer(times / times[-1], np.ones(count))
    along[:, 1::2] = 1 - along[:, 1::2]
    along = along ** np.linspace(0.8, 1.25, count)
    rates = 2 * np.pi * (0.1 * (top / 0.1) ** along if logarithmic else 0.1 + (top - 0.1) * along)
    waves = np.sin(np.cumsum(rates, axis=0) * PERIOD)
    waves *= np.sin(np.pi / 2 * np.minimum(np.minimum(times, times[-1] - times), 1))[:, None] ** 2
    room = np.minimum(limits.upper - limits.start, limits.start - limits.lower)
    sizes = np.minimum(room, np.minimum(limits.speed / rates, limits.acceleration / rates**2))
    for _ in range(60):  # it shrinks only where a limit is broken, and for the joints at fault
        commands = limits.start + sizes * waves
        speeds = np.gradient(commands, PERIOD, axis=0)
        accelerations = np.gradient(speeds, PERIOD, axis=0)
        faulty = (np.abs(speeds) > limits.speed) | (np.abs(accelerations) > limits.acceleration)
        followed = quick.speeds(interpolated(quick.times, times, commands))
        faulty |= interpolated(times, quick.times, followed) > limits.speed
        shares = shapes.tip_jacobians(commands[::10]) * speeds[::10, None, None]
        fast = np.linalg.norm(shares.sum(axis=3), axis=2).max(axis=1) > limits.tool_speed
        blames = np.linalg.norm(shares, axis=2).max(axis=1) * fast[:, None]
        for gap, slope in zip(*shapes.slopes(commands[::10], 1.0), strict=True):
            blames[gap.pose] = (slope * (limits.start - commands[10 * gap.pose])).clip(1e-9)
        faulty[::10] |= blames > blames.max(axis=1, keepdims=True) / 2
        if not faulty.any():
            return np.asarray(commands)
        around = ndimage.maximum_filter1d(faulty.astype(float), 120, axis=0)
        sizes *= 1 - 0.08 * ndimage.gaussian_filter1d(around, 40, axis=0)
    raise SystemExit(f"no chirp keeps the limits of {arm.name}")


def best_chirp(motion: Motion) -> np.ndarray:
    """Of six sweeps, the one that the designer's own measure likes best."""
    arm, times = motion.arm, motion.times
    knowledge = Knowledge(arm, designer.NOISE, len(times))
    quick = Surrogate(
        arm,
        motion.shapes,
        motion.limits,
        knowledge,
        rehearsal.doubts(arm, motion.limits.start),
        times[-1],
    )

    def cost(commands: np.ndarray) -> float:
        rows = interpolated(quick.times, times, commands)
        quick.linearise(rows)
        return quick.cost(rows, None, 0.0)[0]

    tops = (BANDWIDTH / 4, BANDWIDTH / 2, BANDWIDTH)
    return min(
        (chirp(motion, quick, top, kind) for top in tops for kind in (True, False)), key=cost
    )


def shuttle(motion: Motion, rng: np.random.Generator, ordinary: bool) -> np.ndarray:
    """To and fro between two stations, with a dip and a pause at each, as fast as is allowed.

    In `ordinary` pick-and-place, the stations are at one height and half of the tool's reach apart,
    and the tool keeps its tilt. Otherwise every joint has a random goal anywhere in its range.
    """
    arm, shapes, limits = motion.arm, motion.shapes, motion.limits
    while True:
        above = rng.uniform(limits.lower, limits.upper, (2, len(arm.names)))
        below = above + rng.normal(0, 0.08, above.shape) * (limits.upper - limits.lower)
        if ordinary:
            reach = np.linalg.norm(shapes.tip_positions(arm.qpos(above))[:, 0], axis=1).max()
            heading, down = rng.uniform(0, 2 * np.pi), np.array([0, 0, -reach / 10])
            across = reach / 2 * np.array([np.cos(heading), np.sin(heading), 0])
            above[1] = _shifted(motion, above[0], across, reach)
            below = np.array([_shifted(motion, one, down, reach) for one in above])
            tips = shapes.tip_positions(arm.qpos(above))[:, 0]
            if np.linalg.norm(tips[1] - tips[0]) < reach / 3:
                continue
        below = below.clip(limits.lower, limits.upper)
        if shapes.gaps(arm.qpos(np.vstack([below, np.linspace(*above, 20)])), 1.0):
            continue
        rows, grippers = [above[0]], np.isin(arm.names, ["gripper", "grip", "left"])
        for station in itertools.cycle((0, 1)):
            for goal in (below[station], None, above[station], above[1 - station]):
                if goal is None:  # it grips, or lets go
                    goal = np.where(grippers, (limits.lower, limits.upper)[station], rows[-1])
                    rows += [rows[-1]] * 30
                else:
                    goal = np.where(grippers, rows[-1], goal)
                rows += [*_move(motion, rows[-1], goal)] if (goal != rows[-1]).any() else []
            if len(rows) >= len(motion.times):
                return np.array(rows[: len(motion.times)])


def _shifted(motion: Motion, pose: np.ndarray, shift: np.ndarray, reach: float) -> np.ndarray:
    """The pose in which the tool is shifted and has the same tilt, as nearly as it can."""
    body, _ = motion.shapes.tips[0]

    def tool(positions: np.ndarray) -> np.ndarray:
        data = motion.shapes.posed(motion.arm.qpos(positions[None])[0])
        return np.r_[data.xpos[body], reach / 10 * data.xmat[body, 6:], reach / 100 * positions]

    goal = tool(pose) + np.r_[shift, np.zeros(3 + len(pose))]
    bounds = motion.limits.lower - 1e-9, motion.limits.upper + 1e-9
    return optimize.least_squares(lambda x: tool(x) - goal, pose, bounds=bounds, max_nfev=30).x


def _move(motion: Motion, start: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """A straight line in the joints, with the quickest trapezoid of speed."""
    limits, far = motion.limits, np.abs(goal - start).clip(1e-9)
    tips = motion.shapes.tip_positions(motion.arm.qpos(np.linspace(start, goal, 11)))
    length = 10 * np.linalg.norm(np.diff(tips, axis=0), axis=2).max() + 1e-9
    speeding = (limits.acceleration / far).min()
    speed = min((limits.speed / far).min(), limits.tool_speed / length, np.sqrt(speeding))
    times = np.arange(PERIOD / 2, seconds := max(1 / speed + speed / speeding, PERIOD), PERIOD)
    done = np.cumsum(np.minimum(speeding * np.minimum(times, seconds - times), speed))
    return np.asarray(start + np.outer(done / done[-1], goal - start))


def columns(motion: Motion, commands: np.ndarray) -> Columns:
    names = (f"{name}.command" for name in motion.arm.names)
    return {"t": motion.times} | dict(zip(names, commands.T, strict=True))


def linearised(motion: Motion, path: Path, log: Columns, truth: dict[str, float]) -> Widths:
    """The jackknife of `identify`, on its own pieces of the log, with Jacobians at the truth."""
    problem = api._open(path, log, "mujoco", {}, Selection(), Conditions())
    trials = list(splits.with_enough_trials(problem.trials, []).values())
    space = ParameterSpace(motion.arm.parameters)
    point, steps = space.point_of(truth), space.steps(0.01)
    lengths = residuals.length_scales(problem.model, [one for trial in trials for one in trial])
    with rollout_runner(problem.model, None) as runner:
        objective = Objective(runner, space, trials, {}, lambda count: None, lengths)
        here, *moved = objective.residuals([point, *(point + np.diag(steps))])
    jacobians = [
        np.transpose([one[k] - here[k] for one in moved]) / steps for k in range(len(here))
    ]
    linear = Linearised._of(space, point, here, jacobians, 0.003)
    halves = linear.intervals(np.zeros(space.size, bool)).mean
    widths = space.numbers(point + halves) - space.numbers(point - halves)
    rows = zip(space.parameters, widths, halves, strict=True)
    return {one.name: (width, half < IDENTIFIABLE) for one, width, half in rows}


def fitted(path: Path, log: Columns, seed: int) -> Widths:
    found = api.identify(path, log, engine="mujoco", seed=seed)
    return {one.name: (one.high - one.low, one.identified) for one in found.parameters}


def ratios(each: list[Widths], identified: bool) -> list[float]:
    """The first's width over each other's: of all parameters, or of those that any identifies."""
    names = [name for name in each[0] if all(name in one for one in each)]
    names = [name for name in names if not identified or any(one[name][1] for one in each)]
    logs = [np.mean([np.log(one[name][0]) for name in names]) for one in each]
    return [float(np.exp(logs[0] - other)) for other in logs[1:]]


def faults(motion: Motion, path: Path, truth: dict[str, float]) -> list[str]:
    played, limits = designed.replay(path, columns(motion, motion.commands), truth), motion.limits
    found = [f"{one} touches {other}" for one, other in played.touched] + played.beyond
    for name, speed in zip(motion.arm.names, limits.speed, strict=True):
        if (fastest := np.abs(played.speeds[name]).max()) > speed:
            found.append(f"{name} at {fastest / speed:.0%} of its speed")
        if (most := np.abs(played.efforts[name]).max()) > 0.8:
            found.append(f"{name} at {most:.0%} of its effort")
    return found


def summed(rows: list[list[float]]) -> list[str]:
    """Each column's geometric mean, and its worst."""
    return [f"{np.exp(np.log(one).mean()):.2f} ({max(one):.2f})" for one in np.transpose(rows)]


class Kind:
    """One kind of arm: its motions, and what has been measured on its altered arms."""

    def __init__(self, name: str, path: Path, seed: int, ordinary: bool) -> None:
        self.name, self._path, self._ordinary, began = name, path, ordinary, time.process_time()
        self._motion = designer.design(path, seed=seed)
        self.seconds, self._chirp = time.process_time() - began, best_chirp(self._motion)
        self.broken, self.predicted = list[str](), list[tuple[float, bool]]()
        self.ratios = {way: list[list[float]]() for way in WAYS}

    def measure(self, way: str, seed: int) -> None:
        motion, path, truth = self._motion, self._path, designed.altered(self._path, seed)
        work = shuttle(motion, np.random.default_rng(seed), self._ordinary)
        logs = [
            designed.log_of(path, columns(motion, one), truth, designer.NOISE, seed)
            for one in (motion.commands, self._chirp, work)
        ]
        if way == "identify":
            own, *_ = each = [fitted(path, log, seed) for log in logs]
            for one in (one for one in motion.parameters if one.identified and one.name in own):
                self.predicted.append(((one.high - one.low) / own[one.name][0], own[one.name][1]))
        else:
            each = [linearised(motion, path, log, truth) for log in logs]
            self.broken += faults(motion, path, truth)
        self.ratios[way].append(row := ratios(each, True) + ratios(each, False))
        print(self.name, seed, way, np.round(row, 3), self.broken, file=sys.stderr)


def report_widths(kinds: list[Kind], way: str) -> None:
    print(f"The designed motion's width, {WAYS[way]}: geometric mean (worst arm)\n")
    header = [f"{which}, over {one}" for which in ("identified", "all") for one in BASELINES]
    found = {one.name: one.ratios[way] for one in kinds}
    found["all"] = [row for rows in found.values() for row in rows]
    table(["arm", "arms", *header], ([name, len(r), *summed(r)] for name, r in found.items()))


def report_predictions(kinds: list[Kind]) -> None:
    found, rows = {one.name: one.predicted for one in kinds}, []
    found["all"] = [row for some in found.values() for row in some]
    for name, (factors, kept) in ((name, np.transpose(one)) for name, one in found.items()):
        quartiles = ", ".join(f"{one:.2f}" for one in np.percentile(factors, [25, 50, 75]))
        within = np.mean(np.abs(np.log(factors)) < np.log(2))
        rows.append([name, len(factors), f"{kept.mean():.0%}", quartiles, f"{within:.0%}"])
    header = ["predicted to be identified", "were", "predicted width over `identify`'s: quartiles"]
    table(["arm", *header, "within a factor of 2"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, default=10, help="altered arms of each kind")
    parser.add_argument("--fitted", type=int, default=1, help="of those, how many `identify` fits")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--kind", action="append", help="only this kind of arm")
    parser.add_argument("--random-goals", action="store_true", help="in place of pick-and-place")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, mjcf.silenced():
        kinds = [
            Kind(name, path, given.seed, not given.random_goals)
            for name, path in designed.arms(Path(folder)).items()
            if name in (given.kind or [name])
        ]
        for way, count in zip(WAYS, (given.arms, given.fitted), strict=True):
            for index, kind in itertools.product(range(count), kinds):
                kind.measure(way, given.seed + index)
            if count:
                report_widths(kinds, way)
            if count and way == "linearised":
                rows = ([k.name, f"{k.seconds:.1f}", "; ".join(k.broken) or "none"] for k in kinds)
                table(["arm", "CPU s to design", "limits broken, and collisions"], rows)
        if given.fitted:
            report_predictions(kinds)


if __name__ == "__main__":
    main()
