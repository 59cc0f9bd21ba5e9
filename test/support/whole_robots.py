"""Robots with many joints, and their logs. Nothing here comes from the package."""

import itertools

import mujoco
import numpy as np
from support import ur5e

LEGS = [f"{end}_{side}" for end in ("front", "hind") for side in ("left", "right")]
JOINTS = [f"{leg}_{joint}" for leg in LEGS for joint in ("hip", "knee")]
HOME = np.tile([0.6, -1.2], 4)
GAINS = 12.0, 0.3


def dog(payload=0.0, gear=1.0, damping=0.02, friction=0.02, stiff_knee=0.0, floor=True):
    """A small quadruped with two joints a leg, each on a motor. Its IMU is upside down."""
    legs = ""
    for leg, (x, y) in zip(LEGS, itertools.product((0.15, -0.15), (0.1, -0.1)), strict=True):
        extra = stiff_knee * (leg == "hind_left")
        legs += f"""
      <body name="{leg}_thigh" pos="{x} {y} 0">
        <joint name="{leg}_hip" frictionloss="{friction}"/>
        <geom fromto="0 0 0 0 0 -0.12" mass="0.35"/>
        <body name="{leg}_shank" pos="0 0 -0.12">
          <joint name="{leg}_knee" frictionloss="{friction + extra}"/>
          <geom fromto="0 0 0 0 0 -0.12" mass="0.15"/>
          <geom type="sphere" size="0.015" pos="0 0 -0.12" mass="0.03" contype="1"/>
        </body>
      </body>"""
    motors = "".join(
        f'<motor name="{j}" joint="{j}" gear="{gear}" ctrlrange="-8 8"/>' for j in JOINTS
    )
    load = f'<geom type="sphere" size="0.04" pos="0.04 0 0.06" mass="{payload}"/>' * bool(payload)
    return f"""<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" armature="0.004" damping="{damping}"/>
    <geom type="capsule" size="0.01" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    {'<geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>' * floor}
    <body name="trunk" pos="0 0 0.26">
      <freejoint/>
      <geom type="box" size="0.17 0.08 0.03" mass="2.5"/>{load}
      <site name="imu" pos="0.05 0.02 0.03" quat="0 1 0 0"/>{legs}
    </body>
  </worldbody>
  <actuator>{motors}</actuator>
  <sensor>
    <framequat objtype="site" objname="imu"/><gyro site="imu"/><accelerometer site="imu"/>
  </sensor>
  <keyframe><key name="home" qpos="0 0 0.213 1 0 0 0 {" ".join(map(str, HOME))}"/></keyframe>
</mujoco>"""


def trot(xml, seconds=8.0, delay=0.0, held=False, feedforward=0.0, load_friction=0.0):
    """The log of a blind trot at 200 Hz, with the PD loop applied here at each step of 1 ms.

    The columns ``x`` to ``qw`` and ``true.vx`` to ``true.vz`` are the trunk's own.
    """
    spec = mujoco.MjSpec.from_string(xml)
    spec.option.timestep = 0.001
    if held:
        spec.delete(spec.keys[0])
        spec.delete(spec.joints[0])
        spec.body("trunk").pos = [0, 0, 1]
    m, rng, rows = spec.compile(), np.random.default_rng(0), []
    data, phases = mujoco.MjData(m), np.array([0, np.pi, np.pi, 0])
    data.qpos[:], friction = HOME if held else m.key_qpos[0], m.dof_frictionloss[-8:].copy()

    def sent(time):
        time = max(np.floor(time / 0.005 + 1e-6) * 0.005, 0)
        turn = 2 * np.pi * (1.7 * time + 0.3 * np.sin(0.9 * time)) + phases
        lift = 0.4 * np.maximum(np.sin(turn), 0) ** 2 * min(time, 1)
        swing = 0.25 * np.cos(turn) * np.sin(0.7 * time)
        return HOME + np.c_[lift + swing, -2 * lift].ravel(), feedforward * np.sin(5 * time)

    for step in range(round(seconds / 0.001)):
        target, torque = sent(data.time - delay)
        data.ctrl = GAINS[0] * (target - data.qpos[-8:]) - GAINS[1] * data.qvel[-8:] + torque
        m.dof_frictionloss[-8:] = friction + load_friction * np.abs(data.actuator_force)
        if step % 5 == 0:
            mujoco.mj_forward(m, data)
            target, torque = sent(data.time)
            imu = data.sensordata + rng.normal(0, np.repeat([3e-4, 5e-3, 0.05], [4, 3, 3]))
            joints = target, data.qpos[-8:] + rng.normal(0, 5e-5, 8), np.full(8, torque)
            rows.append(np.r_[data.time, np.ravel(joints), imu, data.qpos[:7], data.qvel[:3]])
        mujoco.mj_step(m, data)
    names = ["t", *(f"{j}.{k}" for k in ("command", "position", "effort_command") for j in JOINTS)]
    names += [f"imu.{key}" for key in ["qw", "qx", "qy", "qz", "wx", "wy", "wz", "ax", "ay", "az"]]
    names += ["x", "y", "z", "qw", "qx", "qy", "qz", "true.vx", "true.vy", "true.vz"]
    return dict(zip(names, np.transpose(rows), strict=True))


def onboard(log, imu=True):
    """Only what the robot itself senses."""
    kept = ("t", *JOINTS, "imu") if imu else ("t", *JOINTS)
    return {name: values for name, values in log.items() if name.partition(".")[0] in kept}


def arm(payload=0.0, at=(0.0, 0.0, 0.0)):
    """The bundled UR5e with servos and friction, and a payload on its last link."""
    spec = mujoco.MjSpec.from_file(str(ur5e.URDF))
    spec.option.timestep, spec.option.integrator = 0.004, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    for name, size in zip(ur5e.JOINTS, (1, 1, 1, 0.25, 0.25, 0.25), strict=True):
        joint = spec.joint(name)
        joint.armature, joint.frictionloss = 0.4 * size, 4 * size
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=2000 * size, kv=200 * size)
    if payload:
        spec.body("wrist_3_link").add_body(pos=at).add_geom(
            size=[0.05, 0, 0], mass=payload, contype=0, conaffinity=0
        )
    return spec


def sweep(spec, seconds=12.0, seed=0, effort_factor=1.0):
    """An arm's log at 125 Hz under sums of sines, with its efforts and 0.3 N m of noise on them."""
    m, rng, rows = spec.compile(), np.random.default_rng(seed), []
    data, middle = mujoco.MjData(m), np.array([0, -1.2, 1.2, -1.2, -1.0, 0])
    rates, phases = rng.uniform([[0.4], [1.5]], [[0.9], [3.0]], (2, 6)), rng.uniform(0, 6, (2, 6))
    for step in range(round(seconds / m.opt.timestep)):
        if step % 2 == 0:
            data.ctrl = middle + [0.7, 0.15] @ np.sin(rates * data.time + phases)
            data.qpos = data.qpos if step else data.ctrl
            mujoco.mj_forward(m, data)
            efforts = effort_factor * (data.qfrc_actuator + rng.normal(0, 0.3, 6))
            rows.append(np.r_[data.time, data.ctrl, data.qpos + rng.normal(0, 2e-5, 6), efforts])
        mujoco.mj_step(m, data)
    names = ["t", *(f"{j}.{k}" for k in ("command", "position", "effort") for j in ur5e.JOINTS)]
    return dict(zip(names, np.transpose(rows), strict=True))
