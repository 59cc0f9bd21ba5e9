import pytest

from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import Command, OperatorRules

AT_REST = ["disarmed", "waiting", "stopped"]
MOVING = sorted({state.value for state in State}.difference(AT_REST) | {"fetching", "unheard_of"})


def rules_at(*states, **options):
    rules = OperatorRules(**options)
    for state in states:
        rules.see(state, 100.0)
    return rules


def offered(rules, now=200.0, paused=False):
    return {command.value for command in rules.applicable(paused, now)}


@pytest.mark.parametrize("state", MOVING)
def test_typing_at_a_moving_arm_stops_it(state):
    rules = rules_at(state)
    for line in ("", "go", "clear", "release", "asdf", "93 cm"):
        assert rules.meaning(line, 200.0) is Command.STOP
    for line in ("park", "Pause", "resume"):
        assert rules.meaning(line, 200.0) is Command(line.lower())
    assert not offered(rules) & {"go", "clear", "release"}


def test_enter_is_still_a_stop_just_after_a_move_or_a_go():
    rules = rules_at("striking", "waiting")
    assert [rules.meaning("", now) for now in (101.4, 101.6)] == [Command.STOP, Command.GO]
    assert ["go" in offered(rules, now) for now in (101.4, 101.6)] == [False, True]
    rules.given(Command.GO, 110.0)
    assert rules.meaning("", 110.2) is Command.STOP
    rules.refused()
    assert rules.meaning("", 110.2) is Command.GO


def test_what_is_no_command_is_a_reading():
    assert rules_at("waiting").meaning("93 cm", 200.0) is None


def test_each_state_has_its_commands():
    disarmed = rules_at("disarmed")
    assert offered(disarmed) == {"go", "park", "release", "stop", "pause"}
    disarmed.holding = False
    assert offered(disarmed) == {"go", "stop", "pause"}
    assert offered(rules_at("waiting"), paused=True) == {"park", "stop", "resume"}
    assert offered(rules_at("stopped")) == {"clear", "release", "stop", "pause"}
    held = rules_at("stopped", lets_go=False)
    assert offered(held) == {"clear", "stop", "pause"}
    assert held.help.endswith("stop, clear, pause, resume.")


def test_a_run_that_is_ending_can_only_be_stopped():
    rules = rules_at("waiting")
    rules.closing = True
    assert rules.meaning("resume", 200.0) is Command.STOP
    assert offered(rules) == {"stop"}


def test_a_second_tap_on_pause_does_not_resume():
    rules = OperatorRules()
    rules.given(Command.PAUSE, 10.0)
    assert [Command.RESUME in rules.applicable(True, now) for now in (11, 12)] == [False, True]
