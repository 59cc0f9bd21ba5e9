import math
from contextlib import suppress

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.ur5e import JOGGED, JOINTS

from simreal_ros import InputError, Rig
from simreal_ros.pushing.alignment.pose_text import parse_pose, true_angles

CHAIN = Rig.load("ur5e").chain
ANGLES = st.lists(st.floats(-3, 3), min_size=6, max_size=6)


def read(text):
    return true_angles(parse_pose(text, CHAIN), CHAIN, {})


def echoed(names, positions, speed=0.0):
    """As `ros2 topic echo --once` prints it."""
    message = {
        "header": {"stamp": {"sec": 1735467715, "nanosec": 120033000}, "frame_id": "base_link"},
        "name": list(names),
        "position": list(positions),
        "velocity": [speed] * len(names),
        "effort": [math.nan] * len(names),
    }
    return yaml.safe_dump(message, sort_keys=False) + "---\n"


MESSAGE = echoed(JOINTS[::-1], np.radians(JOGGED)[::-1].tolist())
TERMINAL = "me@cell:~$ ros2 topic echo --once /joint_states\nA message was lost!!!\n{}me@cell:~$ "


@pytest.mark.parametrize(
    "text",
    [
        "106.33 -55.47 101.65 -136.19 -90 0 deg",
        "[106.33,-55.47,101.65,-136.19,-90,0] degrees",
        "106,33°; \u221255,47°; 101,65°; \u2013136,19°; -90°; 0°",
        "106,33, -55,47, 101,65, -136,19, -90, 0 DEG",
        "Base 106.33°\r\nShoulder -55.47°\r\nElbow 101.65°\r\n"
        "Wrist\u00a01 -136.19°\r\nWrist 2 -90.00°\r\nWrist 3 0.00°\r\n",
        "J1=106.33 J2=-55.47 J3=101.65 J4=-136.19 J5=-90 J6=0 deg",
        "1.85581\t-0.96813\t1.77413\t-2.37696\t-1.5708\t1e-7 rad",
        TERMINAL.format(MESSAGE),
        MESSAGE.replace("\n", "\r"),
        MESSAGE.replace("  ", "\t").replace(": ", ":\u00a0"),
        MESSAGE + echoed(["finger_joint"], [0.0]),
    ],
    ids=range(11),
)
def test_a_pose_is_read_as_people_type_and_paste_it(text):
    assert read(text) == pytest.approx(np.radians(JOGGED), abs=1e-5)


@given(ANGLES, st.permutations(range(6)))
def test_named_joints_may_come_in_any_order(angles, order):
    names, values = [JOINTS[index] for index in order], [angles[index] for index in order]
    typed = ", ".join(f"{name}: {value!r}" for name, value in zip(names, values, strict=True))
    assert read(echoed(names, values)).tolist() == angles
    assert read(f"{{{typed}}} rad").tolist() == angles


@given(ANGLES, st.sampled_from([" ", ",", ", ", "; ", "\n"]))
def test_degrees_come_back_as_radians(angles, separator):
    text = separator.join(f"{math.degrees(angle):.6f}" for angle in angles)
    assert read(f"{text} deg") == pytest.approx(angles, abs=1e-7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1 -1 1.7 -2.3 -1.57 0", "end the pose with one unit"),
        ("1 -1 1.7 rad -2.3 -90 0 deg", "end the pose with one unit"),
        ("106 -55 101 -136 -90 0 rad", "outside its limits"),
        ("106 -55 101 -136 -90 deg", "has 5 numbers"),
        ("106 -55 nan -136 -90 0 deg", "'nan', which is neither"),
        ("X 600 Y 100 Z 20 RX 0 RY 180 RZ 0 deg", "'X', which is neither"),
        ("Elbow 1 Base 1 Shoulder 1 Wrist 1 1 Wrist 2 1 Wrist 3 1 deg", "in order from the base"),
        ("elbow_joint 1 elbow_joint 2 rad", "twice"),
        ("array('d', [1.7, -1.0, 1.8, -2.3, -1.5, 0.0])\n---", "without their names"),
        (echoed(JOINTS, [0.0] * 6, speed=0.5), "was moving"),
        (echoed(JOINTS, [0.0] * 4), "6 names and 4 positions"),
        (echoed([f"left_{name}" for name in JOINTS], [0.0] * 6), "same prefix"),
        ("name: [a\nposition: 1", "not as `ros2 topic echo` prints them"),
    ],
    ids=range(13),
)
def test_a_doubtful_pose_is_refused_with_its_cause(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


@given(st.integers(0, len(MESSAGE)), st.integers(0, 40), st.text(max_size=5))
def test_a_damaged_message_is_read_or_refused(start, length, inserted):
    with suppress(InputError):
        assert np.isfinite(read(MESSAGE[:start] + inserted + MESSAGE[start + length :])).all()
