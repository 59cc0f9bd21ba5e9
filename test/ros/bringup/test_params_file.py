"""A ROS parameter file as the source of a run's options."""

import pytest
import yaml

from simreal_ros import InputError
from simreal_ros.ros.bringup import box_graph, fleet
from simreal_ros.ros.bringup.settings import Settings


@pytest.fixture
def settings(tmp_path):
    def with_file(text, **given):
        (tmp_path / "params.yaml").write_text(text)
        given = {"out": str(tmp_path / "run"), **given}
        return Settings(**given, params_file=str(tmp_path / "params.yaml"), given=frozenset(given))

    return with_file


def test_an_argument_wins_over_a_nodes_entry_and_that_over_a_wildcard(settings):
    text = """
    /**: {ros__parameters: {trials: 2, seed: 1, rate: 1, min_chance: 0.1, set: box.mass=0.2}}
    policy: {ros__parameters: {min_chance: 0.3}}
    /other/policy: {ros__parameters: {frozen: true}}
    """
    run = box_graph.describe(settings(text, seed=5, overrides=("box.mass=0.3",)))
    assert (run.nodes["trials"]["trials"], run.seed, run.rig.box.mass) == (2, 5, 0.3)
    assert (run.nodes["policy"]["min_chance"], run.nodes["policy"]["frozen"]) == (0.3, False)
    assert repr(run.nodes["simulator"]["rate"]) == "1.0"


def test_each_robot_has_the_entries_of_its_namespace(settings):
    text = "left: {'*': {ros__parameters: {trials: 2}}}\n/right/**: {ros__parameters: {trials: 3}}"
    runs = fleet.describe(settings(text, robots="left,right"))
    assert [run.nodes["trials"]["trials"] for run in runs] == [2, 3]


def test_the_worlds_true_values_reach_only_the_simulator(settings):
    run = box_graph.describe(settings("/**: {ros__parameters: {set: [world.friction=0.5]}}"))
    assert [name for name, given in run.nodes.items() if "friction" in str(given)] == ["simulator"]


@pytest.mark.parametrize("backend", ["builtin", "ros2_control"])
def test_the_parameters_of_a_whole_run_give_the_same_run_again(settings, backend):
    given = {"trials": 7, "min_chance": 0.2, "overrides": ("hardware.aligned_on=pose",)}
    first = box_graph.describe(settings("{}", backend=backend, **given))
    dumped = {f"/{name}": {"ros__parameters": given} for name, given in first.nodes.items()}
    assert box_graph.describe(settings(yaml.safe_dump(dumped))).nodes == first.nodes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trials: 3", "'trials' is out of place"),
        ("ros__parameters: {trials: 3}", "is out of place"),
        ("policy: {ros__parameters: {frosen: true}}", "did you mean 'frozen'"),
        ("/**: {ros__parameters: {trails: 3}}", "did you mean 'trials'"),
        ("/**: {ros__parameters: {trials: 1.5}}", "must be a whole number"),
        ("meter: {ros__parameters: {confirmed: true}}", "follows from the backend"),
        (
            "meter: {ros__parameters: {rig: gym}}\npolicy: {ros__parameters: {rig: paddle}}",
            "a run has only one",
        ),
    ],
)
def test_a_file_that_cannot_be_meant_so_is_refused(settings, text, message):
    with pytest.raises(InputError, match=message):
        box_graph.describe(settings(text))
