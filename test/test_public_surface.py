"""All that any release offered its users is still there. More may come, but nothing may go."""

import importlib
import inspect
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from functools import reduce
from operator import attrgetter

import click
import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.node import NodeNameNonExistentError
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from support import RELEASED, ROOT, footage
from support.commands import in_process, node_command, simreal

import simreal_ros
from simreal_ros.cli.main import simreal as command_tree

RELEASES = [RELEASED / "0.2.0", RELEASED / "c380ef3"]  # each lists what it added to those before


def surface_of(release):
    surface = yaml.safe_load((release / "surface.yaml").read_text())
    return surface | {"json": {case["command"]: case for case in surface["json"]}}


def extended(old, new):
    if isinstance(old, dict):
        return old | {key: extended(old[key], new[key]) if key in old else new[key] for key in new}
    return old + new if isinstance(old, list) else old


SURFACE = reduce(extended, map(surface_of, RELEASES))


def lost(old, new, where=""):
    """What ``old`` has and ``new`` has not. A list holds names, in any order."""
    if isinstance(old, dict):
        gone = [f"{where}{key} is gone" for key in old if key not in new]
        kept = (key for key in old if key in new)
        return gone + [one for key in kept for one in lost(old[key], new[key], f"{where}{key}: ")]
    if isinstance(old, list):
        return [f"{where}{name} is gone" for name in old if name not in new]
    return [] if old == new else [f"{where}was {old!r}, and is {new!r}"]


def keys_of(value, prefix=""):
    """Nested keys, joined by dots. ``[]`` stands for the items of a list."""
    if isinstance(value, list):
        return list(dict.fromkeys(key for item in value for key in keys_of(item, f"{prefix}[]")))
    if isinstance(value, dict):
        names = {key: f"{prefix}.{key}" if prefix else key for key in value}
        return [one for key, name in names.items() for one in (name, *keys_of(value[key], name))]
    return []


def command_named(name):
    command = command_tree
    for word in name.split()[1:]:
        command = command.commands[word]
    return command


def flags_of(command):
    found = {"switches": [], "options": [], "repeatable": [], "required": [], "choices": {}}
    for option in command.get_params(click.Context(command, **command_tree.context_settings)):
        if isinstance(option, click.Option):
            flags = sorted(option.opts + option.secondary_opts)
            found["switches" if option.is_flag else "options"] += flags
            found["repeatable"] += flags * option.multiple
            found["required"] += flags * option.required
            if isinstance(option.type, click.Choice):
                found["choices"] |= {flag: list(option.type.choices) for flag in flags}
    return found


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_keeps_its_flags_and_their_choices(name):
    old, new = SURFACE["commands"][name], flags_of(command_named(name))
    assert lost(old, new) == []
    assert lost(new["required"], old.get("required", [])) == []


def write_inputs(folder):
    for release in RELEASES:
        shutil.copytree(release, folder, dirs_exist_ok=True)
    (folder / "cases").mkdir()
    shutil.copy(folder / "case.yaml", folder / "cases")
    footage.write_photo(folder / "bench.png", "paddle")
    footage.write_video(folder / "slide.avi", "so101")
    (folder / "world.xml").write_text(
        '<mujoco><worldbody><geom type="plane" size="1 1 1"/>'
        '<body name="box"><geom type="box" size="1 1 1"/></body></worldbody></mujoco>'
    )

    def table(name, header, rows):
        np.savetxt(folder / name, rows, "%g", ",", header=header, comments="")

    for name, friction in ("left.csv", 0.35), ("right.csv", 0.36):
        pushes = [(speed, speed**2 / (2 * 9.81 * friction)) for speed in np.linspace(1.5, 3.5, 8)]
        table(name, "speed,distance", pushes)
    table("missed.csv", "speed,distance,target", [(*push, 1.0) for push in pushes[:3]])
    times = np.arange(0, 1.2, 0.02)
    slid = np.clip(times - 0.3, 0, 0.5)
    frames = [(1, t, 1.5 * (s - s**2), 0) for t, s in zip(times, slid, strict=True)]
    table("frames.csv", "trial,t,x,y", frames)
    sweeps = [(n, t, np.sin(n * t), np.sin(n * (t - 0.04))) for n in (2, 3, 4) for t in times]
    table("sweeps.csv", "run,t,command,position", sweeps)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The folder and the answer of one run, with a gate and a box that leaves the lane."""
    folder, case = tmp_path_factory.mktemp("run"), SURFACE["run"]
    return folder, simreal(*shlex.split(case["command"]), "--out", folder, status=case["status"])


def test_a_run_keeps_its_json_keys_and_its_files(run):
    folder, answer = run
    assert lost(SURFACE["run"]["keys"], keys_of(answer)) == []
    assert lost(SURFACE["run"]["files"], os.listdir(folder)) == []


@pytest.mark.parametrize("case", SURFACE["json"].values(), ids=lambda case: case["command"][:40])
def test_a_command_keeps_its_json_keys(case, inputs, monkeypatch, capsys):
    words = shlex.split(case["command"])
    if words[0] == "vision":
        pytest.importorskip("torch")
    monkeypatch.chdir(inputs)
    answer = in_process(capsys, *words, status=case.get("status", 0))
    # `rig` prints a file. A user's may set the servos' lag; the bundled ones leave it to physics.
    kept = [key for key in case["keys"] if (words[0], key) != ("rig", "world.servo_lag")]
    assert lost(kept, keys_of(answer)) == []
    for key, names in case.get("rows", {}).items():
        assert lost(names, [row[key] for row in answer["rows"]]) == []


def test_every_command_has_its_json_listed():
    lines = [f"simreal {case['command']} " for case in (SURFACE["run"], *SURFACE["json"].values())]
    for name, flags in SURFACE["commands"].items():
        if "--json" in flags["switches"]:
            assert any(line.startswith(f"{name} ") for line in lines), name


@pytest.mark.parametrize("name", SURFACE["policies"])
def test_a_policy_keeps_its_name(name, inputs, tmp_path, capsys):
    out = tmp_path / "policy.yaml"
    answer = in_process(capsys, "train", inputs / "two_push", "--policy", name, "--out", out)
    assert answer["method"] == name


def records_of(folder):
    """The keys in a run's messages, by topic, and in its files."""
    decoders = [pytest.importorskip("mcap_ros2.decoder").DecoderFactory()]
    found = {file.name: keys_of(yaml.safe_load(file.read_text())) for file in folder.glob("*.yaml")}
    topics = [f"/{name}" for name in SURFACE["records"]]
    for file in folder.glob("bag/*.mcap"):
        reader = make_reader(io.BytesIO(file.read_bytes()), decoder_factories=decoders)
        for _, channel, _, message in reader.iter_decoded_messages(topics):
            if hasattr(message, "status"):
                keys = [pair.key for pair in message.status[0].values]
            else:
                keys = json.loads(message.data)
            name = channel.topic[1:]
            found[name] = list(dict.fromkeys([*found.get(name, []), *keys]))
    return found


def test_the_records_of_a_run_keep_their_keys(run):
    assert lost(SURFACE["records"], records_of(run[0])) == []


def as_meant(text):
    try:
        return float(text)
    except ValueError:
        return text


def lost_launch_arguments(defaults):
    old = {name: as_meant(text) for name, text in SURFACE["launch_arguments"].items()}
    return lost(old, {name: as_meant(text) for name, text in defaults.items()})


def test_the_launch_arguments_keep_their_names_and_defaults():
    from simreal_ros.pushing.options import RunOptions

    assert (
        lost_launch_arguments({one.name: one.default for one in RunOptions.launch_arguments()})
        == []
    )


@pytest.mark.ros2
@pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed")
def test_ros2_launch_shows_the_same_arguments(network):
    command = ["ros2", "launch", "simreal_ros", "simreal.launch.py", "--show-args"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    defaults = re.findall(r"^ +'(\w+)':\n(?:.+\n)*? +\(default: '(.*)'\)$", shown, re.MULTILINE)
    assert lost_launch_arguments(dict(defaults)) == []


@pytest.mark.parametrize("name", SURFACE["executables"])
def test_a_node_keeps_its_executable(name):
    assert os.access(ROOT / "scripts" / name, os.X_OK)


def start_nodes(probe, spawn, folder):
    """Each in a namespace of its own, where no other gives it a target, a strike or a go."""
    processes = {}
    for label, node in SURFACE["nodes"].items():
        given = {
            key: text.format(folder=folder) for key, text in node.get("started_with", {}).items()
        }
        if label == "driver":
            probe.wait((folder / "port").exists)  # the emulator's
        command = node_command(node.get("node", label), "-r", f"__ns:=/{label}", **given)
        # Without a terminal, the console cannot take the keyboard.
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True}
        processes[label] = spawn(command, cwd=folder, **options)
    return processes


def connections_of(probe, name, namespace):
    """Names and types, as the graph has them so far."""
    queries = {
        "publishes": probe.node.get_publisher_names_and_types_by_node,
        "subscribes": probe.node.get_subscriber_names_and_types_by_node,
        "serves": probe.node.get_service_names_and_types_by_node,
    }
    try:
        found = {role: query(name, namespace) for role, query in queries.items()}
    except NodeNameNonExistentError:
        return {}
    return {
        role: {topic.removeprefix(f"{namespace}/"): types[0] for topic, types in pairs}
        for role, pairs in found.items()
    }


def offer_of(probe, topic, namespace):
    """What the node in this namespace offers to the topic's subscribers."""
    publishers = probe.node.get_publishers_info_by_topic(os.path.join(namespace, topic))
    qos = next(one.qos_profile for one in publishers if one.node_namespace == namespace)
    return {
        "reliable": qos.reliability == ReliabilityPolicy.RELIABLE,
        "latched": qos.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    }


def parameters_of(probe, node):
    def ask(kind, service, **fields):
        """Fast DDS may lose the answer to a new client's first call, so it is made again."""
        client, calls = probe.client(kind, f"{node}/{service}"), {}

        def answered():
            if client.service_is_ready() and (second := int(time.monotonic())) not in calls:
                calls[second] = client.call_async(kind.Request(**fields))
            return [call.result() for call in calls.values() if call.done()]

        return probe.wait(answered)[0]

    names = ask(ListParameters, "list_parameters").result.names
    described = ask(DescribeParameters, "describe_parameters", names=names).descriptors
    values = ask(GetParameters, "get_parameters", names=names).values
    found = {}
    for name, descriptor, value in zip(names, described, values, strict=True):
        kind = Parameter.Type(value.type).name.lower()
        found[name] = {"type": kind, "default": parameter_value_to_python(value)}
        for limits in (*descriptor.integer_range, *descriptor.floating_point_range):
            found[name]["range"] = [limits.from_value, limits.to_value]
    return found


def lost_connections(probe, label, node, process):
    def typed(role, section):
        return {name: SURFACE[section][name]["type"] for name in node.get(role, [])}

    old = {role: typed(role, "topics") for role in ("publishes", "subscribes")}
    old["serves"] = typed("serves", "services")

    def missing():
        assert process.poll() is None, f"the {label} node has ended"
        return lost(old, connections_of(probe, node.get("node", label), f"/{label}"))

    probe.meet(f"/{label}/{node.get('node', label)}")
    deadline = time.monotonic() + 15  # for discovery
    probe.wait(lambda: not missing() or time.monotonic() > deadline)
    if gone := missing():
        return gone
    for topic in old["publishes"]:
        promised = {"reliable": True, "latched": SURFACE["topics"][topic].get("latched", False)}
        gone += lost(promised, offer_of(probe, topic, f"/{label}"), f"{topic}: ")
    return gone


def lost_parameters(probe, label, node):
    old = SURFACE["parameters_of_every_node"] | node["parameters"]
    new = parameters_of(probe, f"/{label}/{label}")
    gone = lost(list(old), new)
    for name in old.keys() & new.keys():
        was, now = old[name], new[name]
        for key in ["type"] if name in node.get("started_with", {}) else ["type", "default"]:
            if was[key] != now[key]:
                gone.append(f"{name}: its {key} was {was[key]!r}, and is {now[key]!r}")
        low, high = now.get("range", (-np.inf, np.inf))
        if not all(low <= end <= high for end in was.get("range", ())):
            gone.append(f"{name}: its range was {was['range']}, and is {now['range']}")
    return gone


def test_the_nodes_keep_their_topics_services_and_parameters(inputs, probe, spawn):
    gone = []
    for label, process in start_nodes(probe, spawn, inputs).items():
        node = SURFACE["nodes"][label]
        found = lost_connections(probe, label, node, process)
        if "parameters" in node:
            found += lost_parameters(probe, label, node)
        gone += [f"{label}: {one}" for one in found]
    assert not gone, "\n".join(gone)


def python_name(name):
    if name.startswith("envs."):
        pytest.importorskip("gymnasium")
        importlib.import_module("simreal_ros.envs")
    return attrgetter(name)(simreal_ros)


def examples():
    """One real object of each public class."""
    rig = simreal_ros.Rig.load("paddle")
    calibrator = simreal_ros.Calibrator(rig)
    calibrator.observe(speed=2.0, distance=0.6, launch_speed=1.95, left_lane=False)
    estimate = calibrator.estimate()
    objects = rig, calibrator, estimate, estimate.friction, calibrator.advice()
    return dict(zip(("Rig", "Calibrator", "Estimate", "Interval", "Advice"), objects, strict=True))


def test_the_package_keeps_its_names():
    assert lost(SURFACE["python"]["names"], simreal_ros.__all__) == []
    assert lost(SURFACE["python"]["names"], dir(simreal_ros)) == []
    assert issubclass(simreal_ros.InputError, ValueError)


@pytest.mark.parametrize("name", SURFACE["python"]["arguments"])
def test_a_function_keeps_its_arguments_in_their_order(name):
    old = [text.partition("=") for text in SURFACE["python"]["arguments"][name]]
    new = [p for p in inspect.signature(python_name(name)).parameters.values() if p.name != "self"]
    assert [one.name for one in new[: len(old)]] == [argument for argument, _, _ in old]
    for one, (_, optional, default) in zip(new, old, strict=False):
        assert one.kind is one.POSITIONAL_OR_KEYWORD
        assert not optional or repr(one.default) == default
    for added in new[len(old) :]:
        assert added.default is not added.empty or "VAR" in added.kind.name


@pytest.mark.parametrize("name", SURFACE["python"]["keywords"])
def test_a_function_keeps_its_keywords(name):
    new = inspect.signature(python_name(name)).parameters
    assert lost(SURFACE["python"]["keywords"][name], new) == []


@pytest.mark.parametrize("name", SURFACE["python"]["attributes"])
def test_an_object_keeps_its_attributes(name):
    example = examples()[name]
    assert isinstance(example, python_name(name))
    for attribute in SURFACE["python"]["attributes"][name]:
        attrgetter(attribute)(example)


def test_the_environment_keeps_its_registered_name():
    gymnasium, name = pytest.importorskip("gymnasium"), SURFACE["python"]["environment"]
    assert isinstance(gymnasium.make(name).unwrapped, python_name("envs.PushEnv"))
    assert isinstance(gymnasium.make_vec(name, 2), python_name("envs.PushVectorEnv"))
