import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process
from support.tracks import detections

from simreal_ros import Estimate, InputError
from simreal_ros.cli.main import main
from simreal_ros.records import tables

CLEAN = "trial,speed,distance\n1,2.5,0.91\n2,3.25,1.55\n3,2,0.58\n"


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.read(path)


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
    ],
    ids=range(10),
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    pushes = read(tmp_path, content).pushes
    assert [(push.trial, push.speed) for push in pushes] == [(1, 2.5), (2, 3.25), (3, 2)]
    assert [push.distance for push in pushes] == pytest.approx([0.91, 1.55, 0.58])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("v,d\n1,2\n", "needs a header with the columns .* It begins: 'v,d'"),
        (CLEAN + "4,fast,1\n", "line 5: 'speed' is 'fast', not a number"),
        (CLEAN + "4,2,-1\n", "line 5: 'distance' is -1, and must be above zero"),
        (CLEAN + "4,2,inf\n", "line 5: 'distance' is 'inf'"),
        (CLEAN + "4,2,5,0,9\n", "line 5: it has 5 cells and the header has 3"),
        (CLEAN + '4,"2,1\n5,2,1\n', "unexpected end of data"),
        ("speed,distance (furlong)\n", "'distance' is in 'furlong'"),
        ("speed,distance,speed\n", "two columns named 'speed'"),
        (b"PK\x03\x04\0\0", "not a text file"),
    ],
    ids=range(10),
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
    assert table.blank == []


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        ("speed,distance\n2.5,91\n3,130\n", "'distance (cm)'"),
        ("speed,distance\n250,0.91\n300,1.3\n", "'speed (m/s)'"),
        ("speed,distance\n0.5,6\n0.6,9\n", "'distance (cm)'"),
        ("trial,t,x,y\n1,0,0,0\n1,0.3,9,0\n", "'x (mm)'"),
        ("trial,t,x,y\n1,0,0,0\n1,300,0.1,0\n", "'t (ms)'"),
    ],
)
def test_numbers_in_what_seems_the_wrong_unit_are_questioned(tmp_path, content, hint):
    with pytest.raises(InputError) as error:
        read(tmp_path, content)
    assert hint in str(error.value)


def test_stated_units_are_believed(tmp_path):
    assert read(tmp_path, "speed (m/s),distance (m)\n2.5,91\n").pushes[0].distance == 91
