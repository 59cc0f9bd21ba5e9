"""How soon and how rightly `simreal watch` names a change, its false alarms, and its cost.

    python benchmarks/watch.py [changes] [others] [quiet] [real] [live] [--seed FIRST]

The arms are those of test/support/working_arms.py: pick-and-place at 500 Hz in full physics, with
noisy encoders, and with models that are only approximately right.
"""

import argparse
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from common import SIMREAL, table
from support import ROOT, working_arms
from support.working_arms import ARMS, Shift

import simreal_ros
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.series import read_columns
from simreal_ros.ros.bringup import isolation
from simreal_ros.sysid.drift.options import WatchOptions
from simreal_ros.sysid.drift.session import WatchSession

DATA = ROOT.parent / "shared/data"
WITHIN = 10.0  # s

Row = tuple[Any, ...]


def watched(shift: Shift, seconds: float, folder: Path) -> dict[str, Any]:
    """The summary of a watch, which is given the log a minute at a time."""
    (model := folder / "arm.xml").write_text(shift.xml)
    session = WatchSession(WatchOptions(model=str(model)), lambda _: None)
    for begin in range(0, round(seconds), 60):
        session.replay(read_columns(shift.log(min(seconds - begin, 60)), Selection()))
    return session.summary()


def trials(rows: list[Row], folder: Path, seed: int, count: int) -> Iterator[Row]:
    """Each row is a label, arms, and what draws an event with its parameter and true value."""
    for label, arms, draw in rows:
        right, wrong, covered, waits = 0, 0, 0, []
        for run in range(count):
            rng, seed = np.random.default_rng([seed, 1]), seed + 1
            shift, when = Shift(arms[run % len(arms)], seed), rng.uniform(12, 20)
            event, name, value = draw(shift, rng)
            shift.events.append((when, *event))
            found = watched(shift, when + 12, folder)["changes"]
            named = [{p["name"]: p for p in one["parameters"]} for one in found]
            part = name.rpartition(".")[0]
            own = [all(n.rpartition(".")[0] == part for n in one) and name in one for one in named]
            good = own == [True] and 0 < found[0]["time"] - when <= WITHIN
            wrong += any(one and not fine for one, fine in zip(named, own, strict=True))
            if good:
                right, waits = right + 1, [*waits, found[0]["time"] - when]
                covered += named[0][name]["low"] <= value <= named[0][name]["high"]
            else:
                print(
                    "   ",
                    shift.arm,
                    shift.seed,
                    name,
                    [(round(c["time"] - when, 1), c["text"]) for c in found],
                )
        yield (
            label,
            f"{right} of {count}",
            wrong,
            f"{np.median(waits):.1f} s",
            f"{covered} of {right}",
        )


def payload(shift: Shift, rng: np.random.Generator) -> Row:
    at = rng.uniform([-0.04, -0.04, 0.03], [0.04, 0.04, 0.15])
    return ("payload", 0.5, at), f"{shift.m.body(shift.tool).name}.payload", 0.5


def friction(shift: Shift, rng: np.random.Generator) -> Row:
    joint = rng.integers(shift.m.nu - (shift.arm == "scara"))
    event = "rub", joint, 2.0, rng.random() < 0.5
    return event, f"{shift.names[joint]}.dry_friction", 2 * shift.friction[joint]


def delay(shift: Shift, rng: np.random.Generator) -> Row:
    return ("lag", 0.01), "delay", shift.delay + 0.01


def drive(shift: Shift, rng: np.random.Generator) -> Row:
    joint, m = rng.integers(3), shift.m
    kind = "gain" if shift.gains is None else "gear"
    return (
        ("soften", joint, 0.7),
        f"{shift.names[joint]}.{kind}",
        0.7 * m.actuator_gainprm[joint, 0],
    )


def changes(folder: Path, seed: int) -> None:
    rows = [
        (f"{label}, {group}", arms, draw)
        for group, arms in (("UR5e", ["ur5e"]), ("other arms", ["seven", "scara"]))
        for label, draw in (("0.5 kg", payload), ("friction doubled", friction))
    ]
    header = "change", "named within 10 s", "wrong names", "median wait", "interval holds the truth"
    table(header, trials(rows, folder, seed, 13))


def others(folder: Path, seed: int) -> None:
    rows = [("10 ms more delay", list(ARMS), delay), ("a gain 30% lower", list(ARMS), drive)]
    header = "change", "named within 10 s", "wrong names", "median wait", "interval holds the truth"
    table(header, trials(rows, folder, seed + 500, 6))


def quiet(folder: Path, seed: int, minutes: int = 10) -> None:
    """Each 30 s, on average: a blow of up to 2 s, a rest of up to 20 s, or another pace."""

    def rows() -> Iterator[Row]:
        for run, arm in enumerate(["ur5e", *ARMS, "ur5e", "ur5e"]):
            rng = np.random.default_rng([seed, run])
            kinds = [("collide", 0.1, 2), ("rest", 2, 20), ("hurry", 0.5, 2)]
            events = [
                (when, (kind := kinds[rng.integers(3)])[0], rng.uniform(*kind[1:]))
                for when in np.sort(rng.uniform(0, 60 * minutes, 2 * minutes))
            ]
            found = watched(Shift(arm, seed + 1000 + run, events), 60 * minutes, folder)
            yield arm, minutes, 2 * minutes, [(c["time"], c["text"]) for c in found["changes"]] or 0

    table(("arm", "minutes", "blows, rests and new paces", "false alarms"), rows())


def real(folder: Path, seed: int) -> None:
    log = DATA / "go2_stand/joints.csv"
    simreal_ros.identify(DATA / "go2_stand/go2.xml", log, base="fixed").save(folder / "go2")
    session = WatchSession(WatchOptions(model=str(folder / "go2")), lambda _: None)
    session.read(log)
    found = session.summary()
    row = "go2_stand", found["moving"], found["fits"], len(found["changes"])
    table(("recording", "seconds of motion", "fits", "false alarms"), [row])


def live(folder: Path, seed: int, seconds: int = 150) -> None:
    """The node's CPU time and memory, while a UR5e's states and commands come at 500 Hz."""
    from support.ros_probe import Probe

    shift = Shift("ur5e", seed, [(seconds - 20, "payload", 0.5)])
    (model := folder / "arm.xml").write_text(shift.xml)
    log = shift.log(seconds)
    with isolation.private_network() as environment:
        line = [*SIMREAL, "watch", str(model), "--out", str(folder / "live")]
        command, probe = (
            subprocess.Popen(line, env=environment),
            Probe(int(environment["ROS_DOMAIN_ID"])),
        )
        robot = working_arms.Publisher(probe.node, shift)
        probe.wait(lambda: all(one.get_subscription_count() for one in robot.publishers))
        (node,), rows = psutil.Process(command.pid).children(), []
        for part in np.array_split(np.arange(len(log["t"])), 6):
            used, began = sum(node.cpu_times()[:2]), time.monotonic()
            robot.play({name: column[part] for name, column in log.items()})
            share = (sum(node.cpu_times()[:2]) - used) / (time.monotonic() - began)
            rows.append((f"{log['t'][part[-1]]:.0f}", f"{share:.0%}", node.memory_info().rss >> 20))
        command.send_signal(signal.SIGINT)
        command.wait()
        probe.close()
    table(("up to second", "of a core", "MiB"), rows)


if __name__ == "__main__":
    parts = {one.__name__: one for one in (changes, others, quiet, real, live)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=50_000)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), arguments.seed)
