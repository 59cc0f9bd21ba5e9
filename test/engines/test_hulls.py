"""Rollouts on a model's convex hulls, against MuJoCo on its whole meshes."""

import mujoco
import numpy as np
import pytest
from scipy.spatial import ConvexHull

from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.mujoco import hulls
from simreal_ros.engines.simulator import BodyState, Episode, Rollout

ROCK = """<mujoco>
  <asset><mesh file="rock.obj" scale="1 2 0.7" refpos="0.01 0 0.02" refquat="1 0.3 0 0"/></asset>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="rock" pos="0 0 0.2">
      <freejoint/>{}<geom type="mesh" mesh="rock" pos="0.02 0 0" euler="10 20 0"/>
    </body>
  </worldbody>
</mujoco>"""


@pytest.mark.parametrize(
    "inertial", ['<inertial pos="0 0 0" mass="1" diaginertia=".01 .01 .01"/>', ""]
)
def test_a_dented_rock_falls_as_its_whole_mesh_does(tmp_path, inertial):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2500, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    hull = ConvexHull(points)
    inward = np.linalg.det(points[hull.simplices]) < 0
    faces = np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices) + 1
    points *= 0.05 * np.where(np.arange(len(points)) < 30, 1.0, 0.5)[:, None]
    lines = [f"v {x} {y} {z}" for x, y, z in points] + [f"f {a} {b} {c}" for a, b, c in faces]
    (tmp_path / "rock.obj").write_text("\n".join(lines))
    (file := tmp_path / "rock.xml").write_text(ROCK.format(inertial))
    spec = mujoco.MjSpec.from_file(str(file))
    m = spec.compile()
    assert bool(hulls.of(spec, m)) == bool(inertial)  # without it, the dents change the mass
    data = mujoco.MjData(m)
    mujoco.mj_step(m, data, 120)
    start = BodyState(np.array([0, 0, 0.2]), np.array([0, 0, 0, 1.0]), np.zeros(3), np.zeros(3))
    episode = Episode(0, np.array([0, 0.24]), {"rock": start}, {}, Rollout())
    (rollout,) = open_model(file).rollout({}, [episode])
    assert data.ncon
    assert rollout.bodies["rock"][-1, :3] == pytest.approx(data.qpos[:3], abs=2e-4)
