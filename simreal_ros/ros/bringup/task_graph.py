"""The graph for trials of the user's own task: ``simreal trials`` and ``trials.launch.py``."""

import os
import posixpath
import re
import secrets
from dataclasses import dataclass, replace
from typing import Any

from simreal_ros.common.errors import InputError
from simreal_ros.common.options import PageOptions, option
from simreal_ros.common.paths import user_path
from simreal_ros.data.bag import storage
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation import gate, task_run
from simreal_ros.evaluation.task_run import TaskRun
from simreal_ros.ros.bringup import graph
from simreal_ros.ros.bringup.graph import PAGE, Graph

_USUAL_TRIALS, _USUAL_TIMEOUT = 30, 300.0
_LONGEST_POLICY = 200  # characters
_BOTH = ("trials", "recorder")
_EXECUTABLES = {"trials": "task_trials", "recorder": "task_recorder", PAGE: "task_page"}


@dataclass(frozen=True)
class TaskOptions(PageOptions):
    """The options of a run of the user's own task. Each field's help text says what it means."""

    gate: float | None = option(
        None,
        "Run until the success rate is shown to be above or below this.",
        limits=(0, 1),
        nodes=_BOTH,
    )
    trials: int | None = option(
        None,
        f"The most trials: {_USUAL_TRIALS} by default, and more for a gate.",
        limits=(1, 10**6),
        nodes=_BOTH,
        alone=dict.fromkeys(_BOTH, _USUAL_TRIALS),
    )
    timeout: float | None = option(
        None,
        f"Seconds that a trial may take, with its reset: {_USUAL_TIMEOUT:g} by default.",
        limits=(0.1, 10**6),
        nodes=_BOTH,
        alone=dict.fromkeys(_BOTH, _USUAL_TIMEOUT),
    )
    topics: tuple[str, ...] = option(
        (), "A topic to record.", flag="--topic", metavar="NAME", nodes=("recorder",)
    )
    policy: str = option(
        "", "A name for what is tried, for the record.", metavar="NAME", nodes=("recorder", PAGE)
    )
    out: str = option(
        "",
        "The run's folder; a new one under runs/ by default.",
        metavar="DIR",
        nodes=("recorder",),
    )
    resume: str = option("", "An interrupted run's folder, to carry that run on.", metavar="RUN")
    namespace: str = option("", "The ROS namespace of the run's nodes and topics.")
    domain: int | None = option(
        None,
        "The ROS domain of your nodes; ROS_DOMAIN_ID by default.",
        limits=(0, 232),
        argument="",
    )


def describe(options: TaskOptions, verdict_as_status: bool) -> Graph:
    """Checks the options, and returns the graph for this process to start.

    With ``verdict_as_status``, the orchestrator prints a gate's verdict, and exits with it.

    Raises:
        InputError: An option is wrong, the folder is taken, or the run cannot be resumed.
    """
    if options.gate is not None:
        gate.check_requirement(options.gate)
    options.check()
    storage.require()
    if not options.policy.isprintable() or len(options.policy) > _LONGEST_POLICY:
        raise InputError(f"'policy' must be one line, of at most {_LONGEST_POLICY} characters")
    if options.resume:
        options, folder, earlier = _resumed(options)
        notes = [f"the run goes on with trial {len(earlier) + 1}"]
    else:
        folder, earlier, notes = RunFolder.choose(options.out, options.namespace, "trials_"), [], []
    namespace = graph.absolute_namespace(options.namespace)
    options = replace(
        options,
        trials=options.trials
        or (gate.most_trials(options.gate) if options.gate else _USUAL_TRIALS),
        timeout=options.timeout or _USUAL_TIMEOUT,
        topics=tuple(dict.fromkeys(_full_name(name, namespace) for name in options.topics)),
        out=str(folder.path),
    )
    part = f"part-{secrets.token_hex(6)}"
    own: dict[str, dict[str, Any]] = {
        "trials": {
            "part": part,
            "earlier": "".join(one.result.value[0] for one in earlier),
            "verdict_as_status": verdict_as_status,
        },
        "recorder": {"part": part, "follows": earlier[-1].ticket if earlier else ""},
    }
    if options.dashboard:
        own[PAGE] = graph.page_parameters(options.dashboard_address)
    return Graph(
        nodes={
            name: graph.membership(own) | options.parameters_for(name) | own[name] for name in own
        },
        executables=_EXECUTABLES,
        namespace=namespace,
        folder=folder,
        graces={"recorder": graph.RECORDER_GRACE, PAGE: graph.PAGE_GRACE},
        gated=bool(options.gate),
        notes=notes,
    )


def _full_name(topic: str, namespace: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
        raise InputError(f"'{topic}' is not the name of a topic, as /joint_states is")
    return posixpath.join(namespace, topic)


def _resumed(given: TaskOptions) -> tuple[TaskOptions, RunFolder, list[task_run.TaskTrial]]:
    """The options of an interrupted run, the folder of its next part, and its trials so far."""
    folder = RunFolder.holding(user_path(given.resume).absolute())
    if given.out:
        raise InputError("a resumed run records into its own folder, so it takes no 'out'")
    folder.lock().close()
    if not (folder.bag.is_dir() and (run := task_run.read_if_own(folder.path))):
        raise InputError(f"{folder.path} holds no run of `simreal trials`")
    setup = run.setup
    namespace = given.namespace and graph.absolute_namespace(given.namespace)
    kept = {name: getattr(setup, name) for name in ("gate", "timeout", "policy", "namespace")}
    for name, own in kept.items():
        if (value := getattr(replace(given, namespace=namespace), name)) and value != own:
            raise InputError(
                f"the run's '{name}' is {own or 'unset'}, and cannot become {value}: leave it out, "
                "or start a new run"
            )
    here = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0") or "0"
    if given.domain is None and setup.domain is not None and here != str(setup.domain):
        raise InputError(
            f"the run was in ROS domain {setup.domain}, and another robot may listen in {here}: "
            f"set ROS_DOMAIN_ID={setup.domain}, or give --domain {setup.domain}"
        )
    trials = given.trials or setup.trials
    _check_unfinished(run, trials)
    topics = (*setup.topics.split(), *given.topics)
    return replace(given, **kept, trials=trials, topics=topics), folder.next_part, run.trials


def _check_unfinished(run: TaskRun, planned: int) -> None:
    if require := run.setup.gate:
        verdict = gate.Gate.of(run.trials, require).verdict
        if verdict != "inconclusive":
            raise InputError(
                f"the run's gate has its verdict, a {verdict}: see `simreal gate {run.path} "
                f"--require {require:g}`"
            )
    if len(run.trials) >= planned:
        raise InputError(f"the run has made {len(run.trials)} trials: to go on, give more 'trials'")
