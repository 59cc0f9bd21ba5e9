"""The main job on real input: slides of a tossed cube, from the ContactNets data set."""

import pytest
from support import cube
from support.commands import in_process, simreal
from support.marks import slow

from simreal_ros.pushing.measurement import source


@pytest.mark.parametrize("table", ["pushes.csv", "slides.csv"])
def test_both_tables_give_the_cubes_friction(data, capsys, table):
    result = in_process(capsys, "calibrate", data / "cube_slides" / table)
    assert 0.20 < result["friction"]["low"] < result["friction"]["high"] < 0.23
    assert result["pushes"] > 550
    assert result["speed_dependence"]["low"] > 0.03
    assert result["changes"] == []
    assert 127 in result["outliers"]
    assert len(result["outliers"]) < 6


@pytest.mark.parametrize("table", ["pushes.csv", slow("slides.csv")])
def test_ten_slides_predict_the_others(data, table):
    learn, test = (
        {push.trial: push for push in source.read(data / "cube_slides" / name).pushes}
        for name in (table, "pushes.csv")
    )
    error, covered = cube.held_out(learn, test)
    assert error <= 0.05
    assert covered >= 0.9


@pytest.mark.slow
def test_a_replay_through_the_live_nodes_measures_what_the_table_does(data, tmp_path):
    table = data / "cube_slides/slides.csv"
    result = simreal("replay", table, "--trials", 60, "--out", tmp_path)
    offline = source.read(table).pushes[:60]
    assert [push["trial"] for push in result["pushes"]] == list(range(60))
    for key in ("distance", "launch_speed"):
        expected = [getattr(push, key) for push in offline]
        assert [push[key] for push in result["pushes"]] == pytest.approx(expected)
    assert 0.20 < result["friction"] < 0.23
