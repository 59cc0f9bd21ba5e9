"""Whole commands on tables that other programs and people wrote."""

from pathlib import Path

import pytest
from support.commands import in_process

INPUTS = Path(__file__).parent / "inputs"


@pytest.mark.parametrize(
    ("name", "friction"),
    [
        ("push_mm_thousands_comma.csv", 0.352),
        ("push_with_t_x_y_columns.csv", 0.352),
        ("header_velocity.csv", 0.352),
        ("header_time.csv", 0.35),
        ("export_motive.csv", 0.35),
        ("export_plotjuggler.csv", 0.35),
        ("export_tracker.txt", 0.35),
    ],
)
def test_a_table_gives_its_friction(capsys, name, friction):
    found = in_process(capsys, "calibrate", INPUTS / name)
    assert found["friction"]["mean"] == pytest.approx(friction, abs=0.003)


def test_own_columns_are_listed_and_can_be_named(capsys):
    command = "calibrate", INPUTS / "own_columns.csv"
    assert "'tool_speed', 'travelled'" in in_process(capsys, *command, status=2)["error"]
    named = "--column", "speed=tool_speed", "--column", "distance=travelled"
    found = in_process(capsys, *command, *named)
    assert found["friction"]["mean"] == pytest.approx(0.30, abs=0.003)
    assert found["notes"] == ["ignored the column 'hit'"]


def test_thousands_separators_do_not_pass_a_gate(capsys, tmp_path):
    plain = in_process(capsys, "gate", INPUTS / "gate_mm_plain_reference.csv", status=1)
    assert plain["successes"] == 22
    grouped = INPUTS / "gate_mm_thousands_separator.csv"
    assert "1615 or 1.615" in in_process(capsys, "gate", grouped, status=2)["error"]
    (tmp_path / "t.csv").write_text(grouped.read_text() + '"1,500",998.5\n')
    assert in_process(capsys, "gate", tmp_path / "t.csv", status=1)["successes"] == 22


@pytest.mark.parametrize("kept", [[3], [4], [5], [3, 4, 5], []])
def test_each_of_sideways_success_and_outcome_fails_a_gate(capsys, tmp_path, kept):
    rows = [
        line.split(",")
        for line in (INPUTS / "gate_says_left_lane_and_failed.csv").read_text().split()
    ]
    (tmp_path / "t.csv").write_text("\n".join(",".join(r[i] for i in [1, 2, *kept]) for r in rows))
    found = in_process(capsys, "gate", tmp_path / "t.csv", status=1 if kept else 0)
    assert (found["trials"], found["successes"]) == (100, 0 if kept else 100)


@pytest.mark.parametrize(
    ("name", "joints"),
    [("joints_two_joints_name_column.csv", ["pan", "lift"]), ("joints_torque_True.csv", ["joint"])],
)
def test_a_log_of_joints_gives_each_ones_delay_and_lag(capsys, tmp_path, name, joints):
    found = in_process(capsys, "excite", "--log", INPUTS / name, "--no-servo", "--out", tmp_path)[
        "joints"
    ]
    assert list(found) == joints
    for joint in found.values():
        assert (joint["delay"], joint["lag"]) == pytest.approx((0.018, 0.042), abs=0.003)
