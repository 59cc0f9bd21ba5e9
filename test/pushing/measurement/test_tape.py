import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import InputError
from simreal_ros.pushing.measurement import tape
from simreal_ros.pushing.measurement.meter import Confirmation
from simreal_ros.pushing.records.push import Execution, Push, PushOutcome, Strike


@pytest.mark.parametrize("text", ["93 cm", "0,93", ".93", " 0.93M ", "930mm", "93,0 CM", '36.614"'])
def test_a_reading_as_people_type_it(text):
    assert tape.metres(text, 1.3) == pytest.approx(0.93, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("93", "if you mean centimetres, type 93 cm"),
        ("1,200 mm", "two ways"),
        ("-5 cm", "not a distance"),
        ("9 3 cm", "not a distance"),
        ("nan", "not a distance"),
        ("2 m", "type `off`"),
    ],
)
def test_a_doubtful_reading_is_questioned(text, message):
    with pytest.raises(InputError, match=message):
        tape.metres(text, 1.3)


@given(st.text('0123456789., cmoffin"-e', max_size=8))
def test_any_text_gives_a_push_or_a_question(rig, text):
    try:
        push = tape.measure(rig, Strike(1, 1.0, 2.0), text)
    except InputError:
        return
    assert push.distance is None or 0 < push.distance <= rig.lane.length
    assert push.success == (push.distance is not None and abs(push.distance - 1) <= 0.05)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("problem", "outcome"), [("", PushOutcome.STOPPED), ("unplugged", PushOutcome.ABORTED)]
)
def test_a_push_counts_only_if_its_strike_was_carried_out(order, problem, outcome):
    confirmation = Confirmation()
    first, second = [Push(3, speed=2.0, distance=0.6), Execution(3, problem)][::order]
    assert confirmation.add(Execution(2)) == confirmation.add(first) == []
    (push,) = confirmation.add(second)
    assert (push.outcome, push.free_distance) == (outcome, None if problem else 0.6)
