"""Recordings of models whose true values are known, made with nothing but MuJoCo's own stepping.

Each trial draws its own values around the truth, and every frame has noise.
"""

import mujoco
import numpy as np

BOX = """<mujoco>
  <option timestep="0.004"/>
  <worldbody>
    <geom name="floor" type="plane" size="5 5 0.1"/>
    <body name="box" pos="0 0 0.02">
      <freejoint/>
      <geom name="shell" type="box" size="0.05 0.04 0.02" mass="0.2"/>
    </body>
  </worldbody>
</mujoco>
"""

SERVO = """<mujoco>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <joint damping="0.3" armature="0.01"/>
  </default>
  <worldbody>
    <body name="link" pos="0 0 1">
      <joint name="elbow" axis="0 1 0" range="-100 100"/>
      <inertial pos="0 0 -0.15" mass="0.4" diaginertia="0.003 0.003 0.0001"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="elbow" kp="10"/>
  </actuator>
</mujoco>
"""

BOX_URDF = """<robot name="box">
  <link name="box">
    <inertial><mass value="0.2"/><inertia ixx="1.3e-4" iyy="1.9e-4" izz="2.7e-4" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision name="shell"><geometry><box size="0.1 0.08 0.04"/></geometry></collision>
  </link>
  <gazebo reference="box"><mu1 value="0.9"/><mu2 value="0.9"/></gazebo>
</robot>
"""

SERVO_URDF = """<robot name="arm">
  <link name="base">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <link name="link">
    <inertial>
      <origin xyz="0 0 -0.15"/><mass value="0.4"/>
      <inertia ixx="0.013" iyy="0.013" izz="0.0001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="base"/><child link="link"/><axis xyz="0 1 0"/>
    <limit lower="-1.7" upper="1.7" effort="20" velocity="20"/>
  </joint>
</robot>
"""

POSE_COLUMNS = "trial,t,x,y,z,qx,qy,qz,qw"


def write(path, header, rows):
    np.savetxt(path, np.vstack(rows), "%.6g", ",", header=header, comments="")
    return path


def throws(
    path, friction, seed=0, trials=8, scatter=0.05, noise=5e-4, tossed=False, cone="elliptic"
):
    """The box slides to rest in any direction, or is tossed spinning from a hand's height."""
    rng, rows = np.random.default_rng(seed), []
    model = mujoco.MjModel.from_xml_string(BOX.replace("<option", f'<option cone="{cone}"'))
    for trial in range(trials):
        model.geom_friction[:, 0] = friction * np.exp(rng.normal(0, scatter))
        data, heading = mujoco.MjData(model), rng.uniform(0, 2 * np.pi)
        data.qvel[:2] = rng.uniform(0.7, 1.3) * np.array([np.cos(heading), np.sin(heading)])
        if tossed:
            data.qpos[2], data.qvel[3:] = 0.16, rng.normal(0, 2, 3)
        poses = []
        while data.time < 0.2 or (np.abs(data.qvel).max() > 0.01 and data.time < 2):
            poses.append([trial, data.time, *data.qpos[[0, 1, 2, 4, 5, 6, 3]]])
            mujoco.mj_step(model, data, 2)
        poses = np.array(poses)
        poses[:, 2:] += rng.normal(0, 1, poses[:, 2:].shape) * noise * np.r_[[1] * 3, [3] * 4]
        poses[:, 5:] /= np.linalg.norm(poses[:, 5:], axis=1, keepdims=True)
        rows.append(poses)
    return write(path, POSE_COLUMNS, rows)


def sweeps(path, truth, seed=0, trials=8, scatter=0.05, noise=1e-3, seconds=1.5, reach=0.6):
    """``truth`` has the servo's ``gain``, ``damping``, ``dry_friction`` and ``delay``."""
    rng, rows = np.random.default_rng(seed), []
    model = mujoco.MjModel.from_xml_string(SERVO.replace(' range="-100 100"', ""))
    times = np.arange(0, seconds, 0.02)
    for trial in range(trials):
        gain, model.dof_damping[0], model.dof_frictionloss[0] = (
            truth[key] * np.exp(rng.normal(0, scatter))
            for key in ("gain", "damping", "dry_friction")
        )
        model.actuator_gainprm[0, 0], model.actuator_biasprm[0, 1] = gain, -gain
        waves = np.sin(np.outer(np.maximum(times - 0.2, 0), rng.uniform([1, 4, 10], [4, 10, 25])))
        commands, data, positions = (
            waves @ (reach * np.array([1, 0.4, 0.15])),
            mujoco.MjData(model),
            [],
        )
        for step in range(5 * len(times)):
            if step % 5 == 0:
                positions.append(data.qpos[0] + rng.normal(0, noise))
            data.ctrl[0] = commands[max(step - round(truth["delay"] / 0.004), 0) // 5]
            mujoco.mj_step(model, data)
        rows.append(np.c_[np.full(len(times), trial), times, commands, positions])
    return write(path, "trial,t,elbow.command,elbow.position", rows)


def drawn(path, seed):
    """A model as it came, a recording of an altered one, and that one's values and cone."""
    rng = np.random.default_rng([seed, 1])
    if seed % 3 < 2:
        friction, cone = rng.uniform(0.2, 0.6), rng.choice(["elliptic", "pyramidal"])
        throws(path, friction, seed, tossed=seed % 3 == 1, cone=cone)
        return BOX, {"box.friction": friction}, cone
    truth = {
        "gain": 10 * np.exp(rng.uniform(-0.7, 0.7)),
        "damping": 0.3 * np.exp(rng.uniform(-0.7, 0.7)),
        "dry_friction": rng.uniform(0.03, 0.15),
        "delay": 0.004 * rng.integers(2, 12),
    }
    sweeps(path, truth, seed)
    return (
        SERVO,
        {key if key == "delay" else f"elbow.{key}": value for key, value in truth.items()},
        None,
    )
