"""A correction's values, put into a scene that has more than the corrected robot."""

import mujoco
import numpy as np
import pytest

from simreal_ros.engines.mujoco.transplant import Transplant


def scene(base="", mass=1, before=""):
    return mujoco.MjModel.from_xml_string(f"""<mujoco><worldbody>{before}
    <body {base}><body><joint name="j" axis="0 1 0" damping="0.5"/>
      <geom size="0.02" pos="0.2 0 0" mass="{mass}"/></body></body></worldbody>
    <tendon><fixed stiffness="4" springlength="0.1"><joint joint="j" coef="2"/></fixed></tendon>
    </mujoco>""")


def settled(m):
    mujoco.mj_step(m, data := mujoco.MjData(m), 2000)
    return data


def test_bodies_without_names_are_found_by_their_joints():
    table = '<body name="table"><body name="tray"><geom size="0.1" mass="5"/></body></body>'
    target = scene(before=table)
    Transplant(target, [scene(), scene(mass=2)], [], ["j"]).apply(scene(mass=2), {})
    assert list(target.body_mass) == [0, 0, 5, 0, 2]


@pytest.mark.parametrize("loaded", [0, 20])
def test_a_tilted_base_keeps_the_place_and_the_heading_that_the_scene_gave_it(loaded):
    target, tilted = scene('pos="1 2 0"'), scene('euler="0 20 0"')
    target.body_quat[1] = turned(loaded)
    Transplant(target, [scene(), tilted], [], ["j"]).apply(tilted, {})
    assert target.body_quat[1] == pytest.approx(turned(20))
    assert list(target.body_pos[1]) == [1, 2, 0]


def turned(pitch):
    mujoco.mju_euler2Quat(found := np.empty(4), np.radians([90, pitch, 0]), "zyx")
    return found


def test_with_an_offset_the_robot_is_where_it_was_and_reads_as_its_encoder_does():
    target, plain = scene(), settled(scene())
    Transplant(target, [scene()], [], ["j"]).apply(scene(), {"j": 0.3})
    assert settled(target).qpos == pytest.approx(plain.qpos - 0.3)
    assert settled(target).geom_xpos == pytest.approx(plain.geom_xpos)
