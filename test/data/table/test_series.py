import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import InputError
from simreal_ros.data import sources
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.sysid.actuator_fit import joint_logs

TIMES = np.arange(6) / 50
PLACES = np.column_stack([np.arange(6) / 10, np.full(6, 0.25)])
MOTIVE = """Format Version,1.25,Take Name,a,Rotation Type,Quaternion,Length Units,Millimeters

,Type{types}
,Name{names}
,ID{ids}
,,Rotation,Rotation,Rotation,Rotation,Position,Position,Position,Mean Marker Error{more}
Frame,Time (Seconds),X,Y,Z,W,X,Y,Z,,X,Y,Z,X,Y,Z
0,0.00,0,0.6,0,0.8,100,20,300,0.1,1,2,3,4,5,6
1,0.01,,,,,,,,,1,2,3,4,5,6
2,0.02,0,0.6,0,0.8,110,20,300,0.1,1,2,3,4,5,6
""".format(
    types=",Rigid Body" * 8 + ",Rigid Body Marker" * 3 + ",Rigid Body" * 3,
    names=",My Box" * 8 + ",My Box:Marker1" * 3 + ",Wand" * 3,
    ids=",1" * 14,
    more=",Position" * 6,
)


def read(folder, content, **selection):
    (folder / "t.csv").write_text(content)
    return sources.read(folder / "t.csv", Selection(**selection))


def table(header, row):
    rows = (
        row.format(t=t, ms=round(1e3 * t), x=x, y=y)
        for t, (x, y) in zip(TIMES, PLACES, strict=True)
    )
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    ("header", "row", "body"),
    [
        ("Time [ms],pos_x,pos_y", "{ms},{x},{y}", ""),
        ("t_s,X Position,Y Position,vel_x,vel_y", "{t},{x},{y},9,9", ""),
        ("# timestamp tx ty", "{t} {x} {y}", ""),
        ("timestamp,x,y", "1700000000{ms:03},{x},{y}", ""),
        ("timestamp,x,y", "2024-05-01T10:00:00.{ms:03}Z,{x},{y}", ""),
        ("time,x,y", "10:00:00.{ms:03},{x},{y}", ""),
        ("sec,nanosec,x,y", "1700000000,{ms}000000,{x},{y}", ""),
        ("t,x,y,hand_x,hand_y,z", "{t},{x},{y},9,9,", ""),
        ("t,speed,distance,x,y", "{t},-{x},{x},{x},{y}", ""),
        ("t (ms),speed,distance,x,y", "{ms},2.5,0.9,{x},{y}", ""),
        ("t,name,x,y", "{t},box,{x},{y}", "box"),
        ("t,box_x,box_y,target_x,target_y", "{t},{x},{y},9,9", "box"),
        (
            "%time,field.pose.position.x,field.pose.position.y",
            "1700000000{ms:03}000000,{x},{y}",
            "",
        ),
        ("__time,/tf/map/box/translation/x,/tf/map/box/translation/y", "{t},{x},{y}", "tf/map/box"),
        (
            "__time,/box/pose/header/stamp,/box/pose/pose/position/x,/box/pose/pose/position/y",
            "{x},{t},{x},{y}",
            "box",
        ),
        (
            "__time,/odom/header/stamp/sec,/odom/header/stamp/nanosec,/odom/pose/pose/position/x,"
            "/odom/pose/pose/position/y,/odom/twist/twist/linear/x,/odom/twist/twist/linear/y",
            "{t},0,0,{x},{y},9,9",
            "odom",
        ),
    ],
    ids=range(16),
)
def test_a_track_under_other_programs_headings(tmp_path, header, row, body):
    (trial,) = read(tmp_path, table(header, row)).trials
    assert list(trial.bodies) == [body]
    poses = trial.bodies[body]
    np.testing.assert_allclose(poses.times - poses.times[0], TIMES, atol=1e-6)
    np.testing.assert_allclose(poses.positions, PLACES)


def test_motives_rigid_bodies_are_read_in_its_units_and_without_its_markers(tmp_path):
    recording = read(tmp_path, MOTIVE)
    assert (list(recording.trials[0].bodies), recording.units_stated) == (["My Box", "Wand"], True)
    chosen = read(tmp_path, MOTIVE, frames=("my box",))
    (box,) = chosen.trials[0].bodies.values()
    np.testing.assert_allclose(box.positions, [[0.1, 0.02, 0.3], [0.11, 0.02, 0.3]])
    np.testing.assert_allclose(box.orientations, [[0, 0.6, 0, 0.8]] * 2)
    assert chosen.notes[-1] == "1 left out for a missing value: line 9"
    with pytest.raises(InputError, match=r"no body 'cube'\. It has: My Box, Wand"):
        read(tmp_path, MOTIVE, frames=("cube",))


def test_trackers_several_masses_are_told_apart(tmp_path):
    content = table("#multi:\n;mass A;;mass B;;\nt;x;y;x;y;", "{t};{y};{x};{x};{y};").replace(
        ".", ","
    )
    bodies = read(tmp_path, content).trials[0].bodies
    np.testing.assert_allclose(bodies["mass A"].positions, PLACES[:, ::-1])
    np.testing.assert_allclose(bodies["mass B"].positions, PLACES)


def test_plotjugglers_rows_of_one_topic_each_keep_their_own_times(tmp_path):
    content = (
        "__time,/joint_states/pan/position,/joint_states/pan/velocity,/commands/pan/position\n"
        "0.00,,,0.5\n0.01,0.1,9,\n0.02,,,0.6\n0.03,0.2,9,\n"
    )
    joint = read(tmp_path, content).trials[0].joints["pan"]
    np.testing.assert_allclose(joint.position, [[0.01, 0.03], [0.1, 0.2]])
    np.testing.assert_allclose(joint.command, [[0, 0.02], [0.5, 0.6]])


def test_a_clock_that_starts_again_begins_a_trial(tmp_path):
    once = table("t,x,y", "{t},{x},{y}")
    recording = read(tmp_path, once + once + once)
    assert [trial.name for trial in recording.trials] == [1, 2, 3]
    assert "starts again 2 times" in recording.notes[0]


def test_trials_of_two_runs_stay_apart_and_in_order(tmp_path):
    parts = [table("run,trial,t,x,y", ids + ",{t},{x},{y}") for ids in ("2,1", "1,2", "1,1")]
    assert [one.name for one in read(tmp_path, "".join(parts)).trials] == ["1/1", "1/2", "2/1"]


@pytest.mark.parametrize("interleaved", [True, False])
def test_joints_in_a_column_of_unknown_name_are_not_mixed(tmp_path, interleaved):
    rows = [f"{t + n / 1e3 * (not interleaved)},{n},{t},{n + t}" for n in (1, 2) for t in TIMES]
    content = "\n".join(["t,axis,command,position", *(sorted(rows) if interleaved else rows)])
    with pytest.raises(InputError, match="--column joint=HEADER"):
        read(tmp_path, content)
    assert list(read(tmp_path, content, columns={"joint": "axis"}).trials[0].joints) == ["1", "2"]


@given(st.permutations(range(12)))
def test_rows_in_any_order_give_the_same_series(tmp_path_factory, order):
    rows = [f"{n % 3},{n // 3},{n},0" for n in order]
    trials = read(tmp_path_factory.getbasetemp(), "\n".join(["trial,t,x,y", *rows])).trials
    assert [one.bodies[""].positions[:, 0].tolist() for one in trials] == [
        list(range(first, 12, 3)) for first in range(3)
    ]


@given(
    st.lists(
        st.sampled_from(["trial", "name", "z", "sec", "position", "command", "kp"]), unique=True
    ),
    st.lists(
        st.lists(st.sampled_from(["", "0", "1", "2.5", "-1", "1,000"]), max_size=5), max_size=8
    ),
)
def test_any_rows_give_sound_series_or_an_error(tmp_path_factory, more, rows):
    content = "\n".join(map(";".join, [["t", "x", "y", *more], *rows]))
    try:
        trials = read(tmp_path_factory.getbasetemp(), content).trials
    except InputError:
        return
    for poses in (poses for trial in trials for poses in trial.bodies.values()):
        assert (np.diff(poses.times) > 0).all()
        assert np.isfinite(poses.positions).all()


def test_a_joint_that_is_misspelt_once_is_named(tmp_path):
    content = table("t,joint,command,position", "{t},pan,{x},{x}").replace("pan", "Pan", 1)
    (tmp_path / "t.csv").write_text(content)
    logs, notes = joint_logs(read_recording(tmp_path / "t.csv"), "t.csv")
    assert (list(logs), notes) == (["pan"], ["left out for having one sample: 'Pan' in run 1"])


def test_real_tosses_and_joints_are_as_numpy_reads_them(data):
    tosses = sources.read(data / "cube_tosses/tosses.csv")
    raw = np.loadtxt(data / "cube_tosses/tosses.csv", delimiter=",", skiprows=1)
    read = np.vstack([np.column_stack(list(vars(t.bodies[""]).values())) for t in tosses.trials])
    assert (len(tosses.trials), tosses.notes) == (537, [])
    np.testing.assert_allclose(read, raw[:, 1:], atol=1e-3)

    chirps = sources.read(data / "so101_chirp/joints.csv").trials
    raw = np.loadtxt(data / "so101_chirp/joints.csv", delimiter=",", skiprows=1, usecols=(1, 4, 9))
    elbows = [trial.joints["elbow_flex"] for trial in chirps]
    assert (raw == np.hstack([[*one.command, one.position.values] for one in elbows]).T).all()


@pytest.mark.parametrize(
    ("header", "row", "hint"),
    [
        ("t,command,position", "{ms},{x},{x}", "Is 't' in seconds"),
        ("t,command,position", "{t},{ms},{ms}", "position .deg."),
        ("t,pan.position", "{t},{x}", "no joint with both"),
        ("t,command,position,kp", "{t},{x},{x},0", "'kp' is 0"),
        ("t,command,position,kp", "{t},{x},{x},-1", "line 2: 'kp' is -1"),
        ("speed,distance", "2.5,0.9", "one push a row"),
    ],
)
def test_a_log_that_cannot_be_fitted_says_why(tmp_path, header, row, hint):
    (tmp_path / "t.csv").write_text(table(header, row))
    with pytest.raises(InputError, match=hint):
        joint_logs(read_recording(tmp_path / "t.csv"), "t.csv")
