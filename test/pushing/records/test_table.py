import io
import os
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process
from support.tracks import detections

from simreal_ros import Estimate, InputError, Rig
from simreal_ros.cli.main import main
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.measurement import source

RIG = Rig.load("gym")
CLEAN = "trial,speed,distance\n1,2.5,0.91\n2,3.25,1.55\n3,2,0.58\n"


def read(tmp_path, content, name="table.csv", judged=False, **columns):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return source.read(path, RIG, Selection(columns=columns), judged=judged)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.upper().replace(",", " , "),
        ("Pushes, März\n\n" + CLEAN + ",,\n\n").encode("cp1252"),
        'distance,note,speed\n"0,91","a, b",2.5\n1.55,,3.25\n0.58,,2',
        "Trial,Speed [m/s],Distance (cm)\n1.0,2.5,91\n2.0,3.25,155\n3.0,2,58\n",
        "# trial,speed,distance\n1,2.5,0.91\n# wiped the table\n2,3.25,1.55\n3,2,0.58\n",
        CLEAN.replace(",", "   "),
        "Speed and distance\n# trial speed (m/s) distance (cm)\n1 2.5\t91\n 2 3.25 155\n3 2 58\n",
        "trial_id,velocity_mps,distanceMm\n1,2.5,910\n2,3.25,1550\n3,2,580\n",
        "Speed / km/h;Distance in cm\n9;91\n11,7;155\n7,2;58\n",
        'speed,"Distance\n(cm)"\n2.5,91\n3.25,155\n2,58\n',
        CLEAN + "Total,7.75,3.04\n",
        "trial,speed,distance\n3,2,0.58\n1,2.5,0.91\ntrial,speed,distance\n2,3.25,1.55\n",
        "step,speed,v,distance,direction,start\n1,2.5,9,0.91,N,\n2,3.25,9,1.55,N,\n3,2,9,0.58,N,\n",
    ],
    ids=range(18),
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    pushes = read(tmp_path, content).pushes
    assert [(push.trial, push.step) for push in pushes] == [(1, 1), (2, 1), (3, 1)]
    assert [push.speed for push in pushes] == pytest.approx([2.5, 3.25, 2])
    assert [push.distance for push in pushes] == pytest.approx([0.91, 1.55, 0.58])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("v,d\n1,2\n", "needs a header with the columns .* It has 'v', 'd'"),
        (CLEAN + "4,fast,1\n", "line 5: 'speed' is 'fast', not a number"),
        (CLEAN + "4,2,-1\n", "line 5: 'distance' is -1, and must be above zero"),
        (CLEAN + "4,2,inf\n", "line 5: 'distance' is 'inf'"),
        (CLEAN + "4,2,5,0,9\n", "line 5: it has 5 cells and the header has 3"),
        (CLEAN + '4,"2,1\n5,2,1\n', "unexpected end of data"),
        ("speed,distance (furlong)\n", "'distance' is in 'furlong'"),
        ("speed,distance,speed\n", "two columns named 'speed'"),
        (b"PK\x03\x04\0\0", "not a text file"),
        ("velocity,distance,Velocity\n", "two columns named 'speed': 'velocity' and 'Velocity'"),
        ("trial speed distance\n1 2.5\n", "line 2: it has 2 cells .* write nan"),
        (CLEAN + "\n\n4,1_0,1\n", "line 7: 'speed' is '1_0'"),
        ("speed,distance,success\n2.5,0.9,2\n", "'success' is 2, and must be true or false"),
        ("speed,distance,outcome\n2.5,0.9,lost\n2.5,0.9,hm\n", "line 3: 'outcome' is 'hm'"),
        ("speed,distance,step,final,format\n2.5,0.9,1,True,2\n", "a newer release"),
        ("t,elbow.position\n0,1\n", "a log of joints"),
    ],
    ids=range(17),
)
def test_a_bad_table_names_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@given(st.text('0123456789.,;-e"\n\r\t nai', max_size=60))
def test_any_rows_give_pushes_or_an_error(tmp_path_factory, rows):
    try:
        table = read(tmp_path_factory.getbasetemp(), "speed,distance\n" + rows)
    except InputError:
        return
    assert all(push.speed > 0 and push.distance > 0 for push in table.pushes)


def test_rows_left_out_are_counted_aloud(tmp_path, capsys):
    read(tmp_path, CLEAN + "4,2,\n5,nan,1\n")
    assert main(["calibrate", str(tmp_path / "table.csv")]) == 0
    printed = capsys.readouterr()
    assert "2 left out for a missing value: line 5, 6" in printed.err
    assert "effective" in printed.out


def test_a_table_without_pushes_is_not_enough_evidence(tmp_path, capsys):
    read(tmp_path, "speed,distance\n")
    assert "no push" in in_process(capsys, "calibrate", tmp_path / "table.csv", status=3)["error"]


def test_frames_in_any_order_give_the_friction(tmp_path, capsys):
    rows = [
        f"{name},{stamp * 1e-9},{x},{y}"
        for name, speed in (("a", 2), ("b", 3), ("c", 2.5))
        for stamp, x, y in detections(speed, 0.3, lead=0, tail=0.03, heading=speed)
    ]
    read(tmp_path, "\n".join(["trial,t,x,y", *sorted(rows, key=lambda row: row[::-1])]))
    result = in_process(capsys, "calibrate", tmp_path / "table.csv")
    assert (result["pushes"], result["friction"]["effective"]) == (3, False)
    assert result["friction"]["mean"] == pytest.approx(0.3, rel=1e-3)


def test_the_calibration_is_saved_but_never_over_a_file(tmp_path, capsys):
    read(tmp_path, CLEAN)
    command = ("calibrate", tmp_path / "table.csv", "--out")
    result = in_process(capsys, *command, tmp_path / "saved.yaml")
    assert Estimate.load(tmp_path / "saved.yaml").friction.mean == result["friction"]["mean"]
    assert (
        "already exists" in in_process(capsys, *command, tmp_path / "table.csv", status=2)["error"]
    )
    assert (tmp_path / "table.csv").read_text() == CLEAN


def test_a_row_of_units_counts(tmp_path):
    table = read(tmp_path, "trial;speed;distance\n;[km/h];[cm]\n1;9;91\n")
    assert (table.pushes[0].speed, table.pushes[0].distance) == pytest.approx((2.5, 0.91))
    assert table.notes == []


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        ("speed,distance\n2.5,91\n3,130\n", "'distance (cm)'"),
        ("speed,distance\n250,0.91\n300,1.3\n", "'speed (m/s)'"),
        ("speed,distance\n0.5,6\n0.6,9\n", "'distance (cm)'"),
        ("speed,launch_speed,distance\n2.5,2400,0.91\n", "'launch_speed (m/s)'"),
        ("speed,distance,sideways\n2.5,0.91,12\n", "'sideways (mm)'"),
        ("speed,distance,target\n2.5,0.91,90\n", "'target (cm)'"),
        ("trial,t,x,y\n1,0,0,0\n1,0.3,9,0\n", "'x (mm)'"),
        ("trial,t,x,y\n1,0,0,0\n1,300,0.1,0\n", "'t (ms)'"),
    ],
)
def test_numbers_in_what_seems_the_wrong_unit_are_questioned(tmp_path, content, hint):
    with pytest.raises(InputError) as error:
        read(tmp_path, content)
    assert hint in str(error.value)


def test_stated_units_are_believed_with_a_warning(tmp_path):
    table = read(tmp_path, "speed (m/s),distance (m)\n2.5,91\n")
    assert table.pushes[0].distance == 91
    assert "check those units" in table.notes[0]


@given(
    st.lists(st.integers(500, 3000), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from([0, 1, 3]),
    st.sampled_from([1, 3]),
    st.sampled_from(",;\t"),
    st.sampled_from([("mm", 1), ("cm", 10), ("m", 1000)]),
)
def test_numbers_in_any_convention_are_read_right_or_refused(
    tmp_path_factory, millimetres, marks, decimals, speed_decimals, delimiter, unit
):
    def cell(value, places):
        return f'"{value:,.{places}f}"'.translate({44: marks[0], 46: marks[1]})

    name, size = unit
    places = decimals if size == 1 else 3
    rows = [[cell(2.5, speed_decimals), cell(one / size, places)] for one in millimetres]
    text = "\n".join(map(delimiter.join, [["speed (m/s)", f"distance ({name})"], *rows]))
    try:
        found = [1e3 * push.distance for push in read(tmp_path_factory.getbasetemp(), text).pushes]
    except InputError as error:
        found = str(error)
    if isinstance(found, str):
        assert "may mean" in found
        assert (speed_decimals, name) in [(3, "mm"), (3, "cm")]
    else:
        assert found == pytest.approx(millimetres)


def test_a_stray_comma_among_small_numbers_is_no_thousand(tmp_path):
    assert read(tmp_path, CLEAN + '4,3.3,"1,615"\n').pushes[-1].distance == 1.615
    with pytest.raises(InputError, match=r"line 4: .* may mean 1615 or 1\.615"):
        read(tmp_path, 'speed,distance (cm)\n0.5,3.6\n0.4,2.3\n0.3,"1,615"\n')


@pytest.mark.parametrize(
    ("ids", "order"),
    [
        ("10 9 8", [2, 1, 0]),
        ("run10 run2 run9", [1, 2, 0]),
        ("slow fast again", [0, 1, 2]),
        ("1 2 1", [0, 1, 2]),
    ],
)
def test_rows_are_put_in_trial_order_where_their_ids_give_one(tmp_path, ids, order):
    rows = [f"{trial},2.5,{1 + row / 8}" for row, trial in enumerate(ids.split())]
    pushes = read(tmp_path, "\n".join(["trial,speed,distance", *rows])).pushes
    assert [8 * (push.distance - 1) for push in pushes] == order


def test_a_table_sorted_by_distance_shows_the_change_where_it_was(tmp_path, capsys):
    rng = np.random.default_rng(0)
    speeds, frictions = rng.uniform(2, 3.5, 60), np.repeat([0.35, 0.5], 30)
    distances = speeds**2 / (2 * 9.81 * frictions) * rng.normal(1, 0.01, 60)
    for order in (range(60), np.argsort(distances)):
        rows = [f"{n},{speeds[n]},{distances[n]}" for n in order]
        read(tmp_path, "\n".join(["trial,speed,distance", *rows]))
        found = in_process(capsys, "calibrate", tmp_path / "table.csv")
        assert found["changes"] == [pytest.approx(31, abs=2)]
    assert found["friction"]["mean"] == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize(
    ("row", "success"),
    [
        ("1,1.01,,", True),
        ("1,1.01,Hit,yes", True),
        ("1,1.01,miss,", False),
        ("1,1.01,Left lane,", False),
        ("1,1.01,,FALSE", False),
        ("1,1.5,stopped,1", False),
        ("1,,stopped,true", False),
        (",,,no", False),
    ],
)
def test_a_hit_must_be_measured_and_not_gainsaid(tmp_path, row, success):
    table = read(tmp_path, f"target,distance,outcome,success\n{row}\n", judged=True)
    assert [(push.success, push.frozen) for push in table.pushes] == [(success, True)]
    claimed = row.endswith((",1", "true"))
    assert any("count as misses" in note for note in table.notes) == claimed


@pytest.mark.parametrize(("cell", "success"), [("fail", False), ("0", False), ("yes", True)])
def test_a_result_counts_if_it_is_true_or_false(tmp_path, cell, success):
    table = read(tmp_path, f"target,distance,Result\n1,1,{cell}\n", judged=True)
    assert table.pushes[0].success is success


def test_a_result_that_is_neither_stops_only_a_verdict(tmp_path):
    content = "speed,target,distance,Result\n2.5,0.9,0.91,7\n"
    assert read(tmp_path, content).notes == ["ignored the column 'Result'"]
    with pytest.raises(InputError, match="line 2: 'Result' is 7"):
        read(tmp_path, content, judged=True)


@pytest.mark.parametrize(
    ("row", "measured"),
    [
        ("1,,,", False),
        ("1,1,aborted,false", False),
        ("1,1,,error", False),
        ("1,1,skipped,", False),
        ("1,,,false", True),
        ("1,,timeout,", True),
        ("1,1,error,false", True),
        ("1,0,,", True),
    ],
)
def test_a_miss_is_unmeasured_only_if_nothing_says_how_it_ended(tmp_path, row, measured):
    (push,) = read(tmp_path, f"target,distance,outcome,success\n{row}\n", judged=True).pushes
    assert (push.success, push.measured) == (False, measured)


@pytest.mark.parametrize("session", ["1", "{n}"])
def test_pushes_with_a_time_and_a_place_are_not_frames(tmp_path, session):
    rows = [f"{session},{{n}}0,2.5,0.9{n * 7 % 10},0.9,0".format(n=n) for n in range(9)]
    assert len(read(tmp_path, "\n".join(["trial,t,speed,distance,x,y", *rows])).pushes) == 9


def test_an_outcome_in_other_words_stops_only_a_gate(tmp_path):
    content = "speed,target,distance,outcome\n2.5,0.9,0.91,nice\n"
    assert "ignored the column 'outcome'" in read(tmp_path, content).notes[0]
    with pytest.raises(InputError, match="'outcome' is 'nice'"):
        read(tmp_path, content, judged=True)


def test_named_columns_win_and_may_be_given_a_unit(tmp_path):
    content = "speed,Tool (km/h),travel_mm,aim\n7,9,910,90\n"
    table = read(tmp_path, content, speed="tool", distance="travel_mm", target="aim (cm)")
    (push,) = table.pushes
    assert (push.speed, push.distance, push.target) == pytest.approx((2.5, 0.91, 0.9))
    assert table.notes == ["ignored the column 'speed'"]
    with pytest.raises(InputError, match="no column 'goal', which --column gives for target"):
        read(tmp_path, CLEAN, target="goal")
    with pytest.raises(InputError, match="--column sped: no column has that name"):
        read(tmp_path, CLEAN, sped="speed")


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_is_read_from_the_sheet_that_has_a_table(tmp_path):
    rows = [[], [None, "Speed", "Distance (mm)"], [None, 0.1, 1.455], [None, "0.1", None]]
    content = workbook(notes=[["by Ann"]], monday=rows, tuesday=rows[:3])
    table = read(tmp_path, content, "t.XLSX")
    assert [push.distance for push in table.pushes] == pytest.approx([0.001455])
    assert "'monday', and not 'tuesday'" in table.notes[0]
    assert table.notes[1].endswith("line 4")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.xlsx", CLEAN, "cannot be read as a workbook"),
        ("t.xlsx", workbook(a=[["speed", "distance"], [2, "#DIV/0!"]]), "line 2: 'distance' is '#"),
        ("t.xlsx", workbook(), "It is empty"),
        ("t.ods", b"PK", "Save it as .xlsx or .csv"),
    ],
    ids=range(4),
)
def test_a_bad_workbook_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_a_pipe_is_read():
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        pipe.write(CLEAN)
    with open(reading):
        assert len(source.read(Path(f"/dev/fd/{reading}"), RIG).pushes) == 3


def test_a_long_table_is_not_held_as_objects(tmp_path, monkeypatch):
    monkeypatch.setattr("simreal_ros.pushing.measurement.source._MOST_HELD", 1000)
    content = ("speed,distance\n" + "2.5,0.91\n" * 11_999 + "2,0.58\n").encode()
    tracemalloc.start()
    pushes = read(tmp_path, content).pushes
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 30 * len(pushes)
    assert (pushes[-1].trial, pushes[-1].speed) == (12_000, 2)
    assert sum(push.speed == 2.5 for push in pushes) == 11_999
