"""Runs of the user's own task: written with rosbags' encoder, or made by the example's node."""

import json
import sys

from support import ROOT, bags

from simreal_ros.data.bag.writer import BagTopic, BagWriter
from simreal_ros.data.run_folder import RunFolder

_TYPE = "diagnostic_msgs/msg/DiagnosticArray"
_RESULTS = {"s": "success", "f": "failure", "u": "unmeasured"}


def grasp(rate=50.0, seed=1, noise=0.006):
    given = [f"rate:={rate}", f"seed:={seed}", f"noise:={noise}"]
    words = [word for one in given for word in ("-p", one)]
    return [sys.executable, ROOT / "examples/grasp.py", "--ros-args", *words]


def trial_lines(process, count):
    lines = []
    for line in process.stdout:
        lines += [line] if " block at " in line else []
        if len(lines) == count:
            return lines
    raise AssertionError(f"the run ended after {lines}")


def write_part(run, results, first=1, note="", joints=(), **setup):
    """Adds a part as a kill leaves it. A result is an initial, or ? for a trial under way."""
    run = RunFolder(run)
    folder = run.next_part if run.bag.exists() else run
    folder.claim()
    bag = BagWriter(folder.bag, [BagTopic(f"/trial/{one}", _TYPE, "") for one in ("setup", "log")])
    name, follows = run.path.name, f"{first - 1}-{run.path.name}" if first > 1 else ""
    usual = {"version": 1, "part": name, "follows": follows, "namespace": "/", "policy": ""}
    bag.write("/trial/setup", 1, _encode(usual | {"trials": 100, "timeout": 9.0} | setup))
    for trial, result in enumerate(results, first):
        entry = {"trial": trial, "ticket": f"{trial}-{name}", "part": setup.get("part", name)}
        bag.write("/trial/log", 1, _encode(entry | {"result": "begun"}))
        if result != "?":
            ended = {"result": _RESULTS[result], "seconds": 1.5, "note": note}
            bag.write("/trial/log", 1, _encode(entry | ended))
        bag.commit()
    if joints:
        bag.add_topic(BagTopic("/joint_states", joints[0][1].__msgtype__, ""))
    for seconds, state in joints:
        data = bytes(bags.STORE.serialize_cdr(state, state.__msgtype__))
        bag.write("/joint_states", bags.EPOCH * 10**9 + round(seconds * 1e9), data)
    bag.commit()
    return folder


def _encode(values):
    texts = {key: one if key == "result" else json.dumps(one) for key, one in values.items()}
    pairs = [bags.make("diagnostic_msgs/KeyValue", *pair) for pair in texts.items()]
    status = bags.make("diagnostic_msgs/DiagnosticStatus", 0, "", "", "", pairs)
    message = bags.make("diagnostic_msgs/DiagnosticArray", bags.header(0), [status])
    return bytes(bags.STORE.serialize_cdr(message, _TYPE))
