"""``simreal evaluate``: predicts what policies will do on the robot."""

import itertools
import uuid
from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.documents import Document
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import percent
from simreal_ros.data.run_folder import write_all
from simreal_ros.transfer import cases, prediction, real_results
from simreal_ros.transfer.episodes import SUCCESS, TERMINATED, EnvSetup
from simreal_ros.transfer.prediction import Metric, Prediction

_NO_SUCCESS = "the environment's info has no 'is_success' or 'success'"


@click.command()
@click.argument("corrected")
@click.option("--env", required=True, metavar="MODULE:MAKE", help="Makes your MuJoCo environment.")
@click.option(
    "--policy",
    "policies",
    required=True,
    multiple=True,
    metavar="MODULE:ACT|FILE.onnx",
    help="From an observation to an action. Repeat it to rank several.",
)
@click.option(
    "--draws", type=click.IntRange(4, 10**4), default=24, show_default=True, help="Drawn models."
)
@click.option(
    "--episodes", type=click.IntRange(2, 10**4), default=4, show_default=True, help="In each draw."
)
@click.option("--steps", type=click.IntRange(1), help="Cuts each episode off after so many.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the draws and the episodes.")
@click.option("--gaps/--no-gaps", default=True, help="Whether to undo each group of corrections.")
@click.option(
    "--pd/--no-pd",
    default=True,
    help="Whether the environment closes the PD loop that the robot was recorded under, if any.",
)
@click.option("--real", metavar="TABLE", help="The robot's own results, to check the prediction.")
@click.option(
    "--cases", "kept", metavar="DIR", help="Keeps each failed episode, for `regress run`."
)
@flags.scheduler
@flags.json
def evaluate(
    corrected: str,
    env: str,
    policies: tuple[str, ...],
    draws: int,
    episodes: int,
    steps: int | None,
    seed: int,
    gaps: bool,
    pd: bool,
    real: str | None,
    kept: str | None,
    scheduler: str,
    as_json: bool,
) -> None:
    """Predict what a policy will do on the robot.

    CORRECTED is the folder that `simreal identify` wrote. Each policy is played in your own
    Gymnasium environment: on the model as it came, and on draws of the corrected one.
    """
    policies = tuple(dict.fromkeys(policies))
    setup = EnvSetup(user_path(corrected).absolute(), env, steps, pd, uuid.uuid4().hex)
    metrics, notes = prediction.try_out(setup, policies), list[str]()
    measured = real_results.read(user_path(real), policies, metrics, notes) if real else {}
    output.notes(notes)
    found = prediction.predict(
        *(setup, policies, draws, episodes, seed, scheduler, gaps),
        lambda done, count: output.progress("Playing", done, count),
    )
    checks = {one.policy: real_results.compare(one, measured.get(one.policy, {})) for one in found}
    files = dict[Path, bytes]()
    for one in found if kept else ():
        if SUCCESS in one.after:
            files |= cases.failures(one, setup, user_path(str(kept)).absolute())
    new = {file: content for file, content in files.items() if not file.exists()}
    write_all(new)
    warnings = [text for one in found for text in one.warnings]
    by_success = kept or any(SUCCESS in one for one in measured.values())
    if by_success and not any(SUCCESS in one.after for one in found):
        warnings.append(
            f"{_NO_SUCCESS} in any episode, so --cases and --real have nothing to go by"
        )
    for text in warnings:
        output.note(f"Warning: {text}")
    ahead = [one.ahead_of(other) for one, other in itertools.pairwise(found)]
    if as_json:
        entries = [
            one.summary() | {"ahead_of_next": share, "real": checks[one.policy] or None}
            for one, share in zip(found, [*ahead, None], strict=True)
        ]
        sizes = {"draws": draws, "episodes": draws * episodes, "cases": list(map(str, files))}
        output.print_json(entries[0] | {"policies": entries, "warnings": warnings} | sizes)
        return
    for one in found:
        _print(one, checks[one.policy])
    for (one, other), share in zip(itertools.pairwise(found), ahead, strict=True):
        output.field("ranking", f"{one.policy} beats {other.policy} in {share:.0%} of the draws")
    if kept:
        output.field("cases", f"{len(new)} new of {len(files)} failed episodes, in {kept}")
    output.field(
        "predicted",
        f"from {draws * episodes} episodes in {draws} drawn models. That is no evidence for a gate",
    )


def _print(one: Prediction, checks: dict[str, Document]) -> None:
    def off(key: str, error: float) -> str:
        return f"{100 * error:+.0f} points" if key == SUCCESS else f"{error:+.3g}"

    def cells(key: str, found: Metric | None) -> list[str]:
        shown = percent if key in (SUCCESS, TERMINATED) else "{:.4g}".format
        return (
            [shown(found.mean), f"{shown(found.low)} to {shown(found.high)}"] if found else ["", ""]
        )

    keys = dict.fromkeys([one.criterion, *one.after])
    rows = [[k, cells(k, one.before.get(k))[0], *cells(k, one.after[k])] for k in keys]
    output.table([one.policy, "as it came", "on the robot", "95% interval"], rows)
    if one.gaps:
        click.echo()
        rows = [
            [gap, f"{e.mean:+.3g}", f"{e.low:+.3g} to {e.high:+.3g}"] for gap, e in one.gaps.items()
        ]
        output.table(["gap", "changes the return by", "95% interval"], rows)
    click.echo()
    if checks:
        rows = [
            [
                *(key, str(check["trials"])),
                *cells(key, Metric(*(check[end] for end in Metric._fields))),
                *(off(key, check[f"error_{when}"]) for when in ("before", "after")),
                "agrees" if check["agrees"] else "CONTRADICTED",
            ]
            for key, check in checks.items()
        ]
        errors = ["error as it came", "error of the prediction"]
        output.table(["measured", "trials", "mean", "95% interval", *errors, ""], rows)
        click.echo()
