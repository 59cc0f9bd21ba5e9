"""The table of run options, and the registries that its choices come from."""

from pkgutil import resolve_name

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process

from simreal_ros import InputError
from simreal_ros.drivers.emulator.servo import Device
from simreal_ros.drivers.servo.servos import Servos
from simreal_ros.pushing.backends import BACKENDS, SIMULATORS, TRACKERS
from simreal_ros.pushing.options import OPTIONS, RunOptions
from simreal_ros.pushing.tracking.tracker import Tracker
from simreal_ros.robot.servo_protocols import PROTOCOLS, ServoProtocol
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.settings import Settings

DEFAULTS = {argument.name: argument.default for argument in RunOptions.launch_arguments()}


def test_the_launch_arguments_defaults_are_the_tables():
    read = RunOptions(**RunOptions.from_launch(DEFAULTS) | {"tracker": None})
    assert read == RunOptions()
    assert all(a.default in a.choices for a in RunOptions.launch_arguments() if a.choices)


@given(st.lists(st.text(min_size=1)), st.integers(0, 2**63 - 1), st.floats(0, 1), st.booleans())
def test_a_value_survives_being_a_launch_argument(overrides, seed, chance, frozen):
    values = {"overrides": tuple(overrides), "seed": seed, "min_chance": chance, "frozen": frozen}
    given = {OPTIONS[name].argument: OPTIONS[name].to_text(value) for name, value in values.items()}
    assert RunOptions.from_launch(DEFAULTS | given).items() >= values.items()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("trials", "1.5", "not a whole number"), ("rate", "x", "a number"), ("set", "a='", "quoted")],
)
def test_a_launch_argument_of_the_wrong_kind_is_named(name, text, message):
    with pytest.raises(InputError, match=f"'{name}' is .*{message}"):
        RunOptions.from_launch(DEFAULTS | {name: text})


def test_an_option_reaches_the_nodes_that_the_table_names_with_its_type():
    nodes = box_graph.describe(Settings(peer_timeout=77, min_chance=1, seed=2**62)).nodes
    assert {given["peer_timeout"] for given in nodes.values()} == {77}
    assert [repr(given["min_chance"]) for given in nodes.values() if "min_chance" in given] == [
        "1.0"
    ]
    assert nodes["simulator"]["seed"] == nodes["policy"]["seed"] == 2**62


def test_every_entry_of_a_registry_names_code_of_its_kind():
    assert len({resolve_name(backend.scene) for backend in SIMULATORS.values()}) == len(SIMULATORS)
    assert [backend.name for backend in BACKENDS.values() if backend.replays] == ["replay"]
    assert all(issubclass(resolve_name(one.code), Tracker) for one in TRACKERS.values() if one.code)
    for protocol in PROTOCOLS.values():
        assert issubclass(resolve_name(protocol.driver), Servos)
        assert issubclass(resolve_name(protocol.emulator), Device)


def test_a_servo_without_an_emulator_is_not_emulated_as_another(monkeypatch, capsys):
    bare = ServoProtocol("dynamixel", PROTOCOLS["dynamixel"].driver)
    monkeypatch.setitem(PROTOCOLS._entries, "dynamixel", bare)
    error = in_process(capsys, "run", "--backend", "emulator", "--rig", "paddle", status=2)["error"]
    assert error == "there is no emulator of dynamixel servos"
