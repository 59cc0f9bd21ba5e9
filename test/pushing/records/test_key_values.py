import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import InputError
from simreal_ros.data import key_values
from simreal_ros.pushing.records.push import Push, PushOutcome

positive = st.floats(1e-6, 1e4)
keys = st.text("abc_", min_size=1)
leaves = st.booleans() | st.integers() | st.text() | st.floats(allow_nan=False) | st.lists(positive)
sections = st.recursive(
    leaves, lambda inner: st.dictionaries(keys, inner, min_size=1), max_leaves=8
)


@given(st.dictionaries(keys, sections))
def test_a_document_survives_being_flattened(document):
    assert key_values.nest(key_values.flatten(document)) == document


@given(
    st.builds(
        Push,
        trial=st.integers() | st.text(),
        outcome=st.sampled_from(PushOutcome),
        distance=positive,
        speed=st.none() | positive,
        success=st.none() | st.booleans(),
    )
)
def test_a_push_arrives_exactly(push):
    assert key_values.to_record(Push, key_values.from_record(push)) == push


@given(st.dictionaries(st.sampled_from(list(Push.__annotations__)), st.text("019.e-[]{}naif")))
def test_any_pairs_give_a_push_or_an_error(pairs):
    try:
        push = key_values.to_record(Push, pairs.items())
    except InputError:
        return
    assert 0 < push.distance < float("inf")


def test_a_typed_push_is_understood_and_newer_keys_are_passed_over():
    pairs = {"trial": "3", "speed": "2", "distance": ".9", "colour": "red"}
    assert key_values.to_record(Push, pairs.items()) == Push(3, speed=2.0, distance=0.9)


@pytest.mark.parametrize("text", ["nan", "NaN", "inf", "-1", "far", "true", "[1]"])
def test_a_bad_value_is_named(text):
    with pytest.raises(InputError, match="'distance' is"):
        key_values.to_record(Push, [("trial", "1"), ("distance", text)])
