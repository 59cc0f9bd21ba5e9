"""From a corrected model to a policy: predictions, what tuning in it gains, and the wrapper's cost.

Usage: transfer.py walking [SEEDS [FIRST]] | cartpole [RUNS] | tuning [SEEDS [FIRST]] | actuators
       | wrapper
The hidden robots run in plain MuJoCo, with their own delay, and share no code with the package.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import go1_task
import gymnasium
import mujoco
import numpy as np
import psutil
from cmaes import CMA
from common import table
from go1_task import walker
from identify import DATA
from robots import fitted, part, written
from support import cartpoles, witness

from simreal_ros import CorrectedEnv, Correction
from simreal_ros.sysid import actuator_parts
from simreal_ros.transfer import episodes, prediction

Policy = Callable[[np.ndarray], Any]
METRICS = ("speed", "height", "power")
WAYS = ("as it came", "guessed randomisation", "corrected", "its draws")


def play(env: gymnasium.Env, policy: Policy, seed: int) -> dict[str, float]:
    (observation, _), total, infos, over = env.reset(seed=seed), 0.0, [], False
    while not over:
        observation, reward, fell, ended, info = env.step(policy(observation))
        total, over, infos = total + reward, fell or ended, [*infos, info]
    means = {key: np.mean([one[key] for one in infos if key in one]) for key in infos[-1]}
    return means | {"return": total, "success": infos[-1]["is_success"]}


def walked(seed: int) -> tuple[Any, Path]:
    truth = walker.Truth(seed)
    found, _ = fitted(walker.NOMINAL, [walker.record(truth, 60, seed)])
    return truth, written(found).parent


def walking(count: int = 12, first: int = 500) -> None:
    """The fit and the prediction were developed on seeds below 500."""
    import score

    def results(seed: int) -> list[float]:
        truth, folder = walked(seed)
        setup = episodes.EnvSetup(folder, "go1_task:Walk", None, True, "")
        (found,) = prediction.predict(setup, ["go1_task:policy"], 24, 2, gaps=False)
        real = [play(go1_task.Walk(truth), walker.policy, k) for k in range(16)]
        true = np.array([np.mean([one[key] for one in real]) for key in METRICS])
        before = np.array([found.before[key].mean for key in METRICS])
        mean, low, high = np.transpose([found.after[key] for key in METRICS])
        envs = go1_task.Shoved(truth), CorrectedEnv(go1_task.Shoved(), folder), go1_task.Shoved()
        falls = [sum(not play(e, walker.policy, k)["success"] for k in range(48)) for e in envs]
        fit, env = Correction.load(folder), go1_task.Walk()
        offsets = [-fit.offsets.get(name, 0.0) for name in walker.JOINTS]
        plain = score.score(folder / "go1.xml", truth, fit.delay, offsets)
        with CorrectedEnv(env, fit, randomise=False):
            gaps = [
                score.gap(o, score._real(truth))
                for o in (score.outcomes(env.robot), score._nominal())
            ]
        row = [*((low <= true) & (true <= high)), *(high - low), *np.abs(before - true)]
        row += [*np.abs(mean - true), *falls, plain, 1 - gaps[0] / gaps[1]]
        print(
            seed,
            np.round(row, 4).tolist(),
            fit.actuators and fit.actuators.summary(),
            file=sys.stderr,
        )
        return row

    rows = np.array([results(seed) for seed in range(first, first + count)])
    covered, widths, gaps, errors, falls, scores = np.split(rows, [3, 6, 9, 12, 15], axis=1)
    header = [f"{count} seeds", "covered", "mean width", "mean gap as it came", "mean error left"]
    sizes = (np.mean(one, axis=0) for one in (widths, gaps, errors))
    cells = zip(METRICS, covered.sum(axis=0), *sizes, strict=True)
    table(header, ([name, f"{n:.0f}", *(f"{v:.3g}" for v in more)] for name, n, *more in cells))
    off = np.abs(falls[:, 1:] - falls[:, :1])
    table(
        ["falls in 48 shoves", "in all", "worst miss", "seeds within 4"],
        [
            ["the robot", f"{falls[:, 0].sum():.0f}", "", ""],
            *(
                [
                    name,
                    f"{falls[:, k + 1].sum():.0f}",
                    f"{off[:, k].max():.0f}",
                    (off[:, k] <= 4).sum(),
                ]
                for k, name in enumerate(("draws", "as it came"))
            ),
        ],
    )
    names = "the plain file", "with the actuator model"
    table(
        ["closed-loop score", "mean", "worst"],
        (
            [name, f"{one.mean():.3f}", f"{one.min():.2f}"]
            for name, one in zip(names, scores.T, strict=True)
        ),
    )


class Guessed(gymnasium.Wrapper):
    """Wide randomisation without data: masses, frictions, gains, and a delay of up to 40 ms."""

    def __init__(self, env: Any, set_delay: Callable[[float], None]) -> None:
        super().__init__(env)
        self.m, self.set_delay = env.model, set_delay
        names = "body_mass", "dof_damping", "dof_frictionloss", "dof_armature", "actuator_gear"
        self.own = {name: getattr(self.m, name).copy() for name in (*names, "geom_friction")}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        rng = np.random.default_rng([seed or 0, 2])
        for (name, own), most in zip(self.own.items(), (1.3, 3, 3, 2, 1, 2), strict=True):
            getattr(self.m, name)[:] = own * most ** rng.uniform(-1, 1)
        mujoco.mj_setConst(self.m, mujoco.MjData(self.m))
        self.set_delay(rng.uniform(0, 0.04))
        return self.env.reset(seed=seed)


def tuned(
    env: Any, policy: Callable[[np.ndarray], Policy], search: CMA, generations: int, each: int
) -> np.ndarray:
    for generation in range(generations):
        seeds = range(1000 + each * generation, 1000 + each * (generation + 1))
        tried = [search.ask() for _ in range(search.population_size)]
        search.tell([(x, -sum(play(env, policy(x), k)["return"] for k in seeds)) for x in tried])
    return search.mean


def four_ways(make: Callable[[], Any], guessed: Any, folder: Path) -> list[Any]:
    return [make(), guessed, CorrectedEnv(make(), folder, False), CorrectedEnv(make(), folder)]


def cartpole(runs: int = 3) -> None:
    """The example's cart-pole, with a linear policy."""
    found, _ = fitted(cartpoles.MODEL, [cartpoles.LOG])
    folder, robot, late = written(found).parent, cartpoles.real(), cartpoles.Delayed()
    guessed = Guessed(late, lambda delay: setattr(late, "delay", delay))

    def policy(logs: np.ndarray) -> Policy:
        gains = np.exp(logs)
        return lambda state: [state @ gains]

    def row(way: str, env: Any) -> list[str]:
        scores = []
        for run in range(runs):
            best = tuned(env, policy, CMA(np.log([10, 40, 10, 8]), 0.5, seed=run), 40, 3)
            print(way, np.exp(best).round(1), file=sys.stderr)
            scores.append([play(robot, policy(best), seed) for seed in range(30)])
        settled = ", ".join(str(sum(one["success"] for one in some)) for some in scores)
        return [way, settled, f"{np.mean([one['return'] for some in scores for one in some]):.1f}"]

    envs = four_ways(cartpoles.CartPole, guessed, folder)
    table(["tuned in", "settled, of 30", "return on the robot"], map(row, WAYS, envs))


def tuning(count: int = 3, first: int = 200) -> None:
    """A wrapper round the Go1's policy scales its commands and actions, and leads its inputs."""

    def policy(x: np.ndarray) -> Policy:
        def act(seen: np.ndarray) -> np.ndarray:
            seen = seen.copy()
            seen[45:] = seen[45:] * (1 + x[:3]) + x[3:6] / 2
            seen[9:21] += x[6] * 0.05 * seen[21:33]
            seen[21:33] *= 1 + x[7]
            seen[3:6] *= 1 + x[8]
            return walker.policy(seen) * (1 + x[9] / 2)

        return act

    def costs(seed: int) -> list[float]:
        (truth, folder), own = walked(seed), go1_task.Joystick()
        guessed = Guessed(own, lambda delay: setattr(own.robot, "delay", delay))
        found = [np.zeros(10)]
        for env in four_ways(go1_task.Joystick, guessed, folder):
            found.append(tuned(env, policy, CMA(found[0], 0.15, seed=seed), 20, 3))
        robot = go1_task.Joystick(truth)
        row = [-np.mean([play(robot, policy(x), k)["return"] for k in range(30)]) for x in found]
        print(seed, np.round(row, 2), file=sys.stderr)
        return row

    rows = np.array([costs(seed) for seed in range(first, first + count)])
    changes = (rows[:, 1:] / rows[:, :1] - 1).T
    table(
        ["tuned in", "mean change of the cost on the robot", "by seed"],
        (
            [way, f"{c.mean():+.0%}", ", ".join(f"{v:+.0%}" for v in c)]
            for way, c in zip(WAYS, changes, strict=True)
        ),
    )


class Replay(gymnasium.Env):
    """Holds a model, for ``CorrectedEnv`` to act on while a plain replay steps it."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model = model


def replayed(env: CorrectedEnv, runs: list[Any], joints: list[str]) -> float:
    """The rms error in degrees, open loop from rest. A PD loop is closed here, at each step."""
    m, errors = env.unwrapped.model, []
    places, dofs = ([getattr(m.joint(n), key)[0] for n in joints] for key in ("qposadr", "dofadr"))
    driven = [list(m.actuator_trnid[:, 0]).index(m.joint(name).id) for name in joints]
    for run in runs:
        real, commands, kp, kd = (
            np.column_stack([run.get(f"{name}.{key}", 0 * run["t"]) for name in joints])
            for key in ("position", "command", "kp", "kd")
        )
        data, times, path = mujoco.MjData(m), run["t"] - run["t"][0], []
        data.qpos[places], steps = real[0], np.arange(0, times[-1] + 0.01, m.opt.timestep)
        for row in np.searchsorted(times, steps + m.opt.timestep / 2).clip(1) - 1:
            path.append(data.qpos[places])
            torques = kp[row] * (commands[row] - path[-1]) - kd[row] * data.qvel[dofs]
            data.ctrl[driven] = torques if kp.any() else commands[row]
            mujoco.mj_step(m, data)
        errors.append(np.array(path)[np.round(times / m.opt.timestep).astype(int)] - real)
    return float(np.degrees(np.sqrt(np.mean(np.vstack(errors) ** 2))))


def actuators() -> None:
    """Real recordings, scored on runs that `identify` never sees."""

    def row(name: str, file: Path, logs: list[Any], held_out: list[Any]) -> list[str]:
        found, spec = fitted(file, logs, base="fixed")[0], mujoco.MjSpec.from_file(str(file))
        for one in [
            *spec.keys,
            *spec.sensors,
            *(j for j in spec.joints if j.name not in found.joints),
        ]:
            spec.delete(one)  # so the base is welded
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        env, errors = CorrectedEnv(Replay(spec.compile()), found, randomise=False), []
        for kept in (False, True):
            env.use(found.with_values(found.values, actuators=kept))
            errors.append(replayed(env, held_out, [*found.joints]))
        parts = ", ".join(found.actuators.parts) if found.actuators else "none"
        return [
            name,
            parts,
            *(f"{one:.3f}°" for one in errors),
            f"{errors[1] / errors[0] - 1:+.0%}",
        ]

    def rows() -> Iterator[list[str]]:
        runs = list(witness.trials(DATA / "go2_stand/joints.csv").values())
        yield row("go2_stand", DATA / "go2_stand/go2.xml", runs[:3], runs[3:])
        (run,) = witness.trials(DATA / "z1_arm/joints.csv").values()
        early, late = part(run, run["t"] < 16), part(run, run["t"] >= 16)
        yield row("z1_arm", DATA / "z1_arm/z1.xml", [early], [late])
        runs = list(witness.trials(DATA / "so101_sage/joints.csv").values())
        yield row("so101_sage", DATA / "so101_model/so101.xml", runs[:5], runs[5:9])

    table(["recording", "parts kept", "the plain file", "with them", "change"], rows())


def with_network(fit: Correction) -> Correction:
    """A network of the usual size that adds no torque: only its cost is of interest."""
    network = actuator_parts._untrained(dict.fromkeys(fit.joints, 1.0), fit.joints)
    return replace(fit, actuators=replace(fit.actuators, network=network))


def wrapper() -> None:
    """Steps a second, with the policy left out. The episodes' resets count."""
    folders = {"cart-pole": written(fitted(cartpoles.MODEL, [cartpoles.LOG])[0]).parent}
    folders["Go1"] = walked(0)[1]

    def rate(env: Any, policy: Policy) -> float:
        seconds = steps = 0
        while seconds < 3:
            began = time.process_time()
            (observation, _), over = env.reset(), False
            seconds += time.process_time() - began
            while not over:
                action, began = policy(observation), time.process_time()
                observation, _, *ends, _ = env.step(action)
                seconds, steps, over = seconds + time.process_time() - began, steps + 1, any(ends)
        return steps / seconds

    def rows() -> Iterator[list[str]]:
        cart, go1 = (Correction.load(folder) for folder in folders.values())
        learned = with_network(go1)
        for name, make, policy, correction in (
            ("cart-pole", cartpoles.CartPole, cartpoles.gentle, cart),
            ("Go1", go1_task.Walk, walker.policy, replace(go1, actuators=None)),
            ("Go1, with load friction", go1_task.Walk, walker.policy, go1),
            ("Go1, with a network too", go1_task.Walk, walker.policy, learned),
        ):
            bare = rate(make(), policy)
            costs = [
                1 - rate(CorrectedEnv(make(), correction, r), policy) / bare for r in (False, True)
            ]
            yield [name, f"{bare:.0f}", *(f"{cost:.0%}" for cost in costs)]

    table(["environment", "bare steps/s", "lost on the fit", "lost with draws"], rows())
    env, sizes = CorrectedEnv(cartpoles.CartPole(), folders["cart-pole"]), []
    for count in (500, 10_000):
        for _ in range(count):
            env.reset()
            env.step([0.0])
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    table(
        ["resets", "growth of the resident memory"], [["10,000", f"{sizes[1] - sizes[0]:.1f} MiB"]]
    )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (walking, cartpole, tuning, actuators, wrapper)}
    if len(sys.argv) < 2 or sys.argv[1] not in jobs:
        raise SystemExit(__doc__)
    jobs[sys.argv[1]](*map(int, sys.argv[2:]))
