"""Small robots with any actuators, and logs of them that plain MuJoCo makes."""

import mujoco
import numpy as np
from support import altered


def gantry(actuators, more="", base=""):
    """A vertical slide ``a``, which carries the hinges ``b`` and ``c``."""
    return f"""<mujoco>
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <joint damping="0.2" armature="0.01"/><geom type="capsule" size="0.01" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="base" pos="0 0 1">{base}
      <geom type="sphere" mass="3"/><site name="top" pos="0 0 .3"/>
      <body name="carriage">
        <joint name="a" type="slide" damping="40"/><geom type="sphere" mass="1"/>
        <body name="upper">
          <joint name="b" axis="0 1 0"/><geom fromto="0 0 0 .2 0 0" mass="0.3"/>
          <body name="hand" pos=".2 0 0">
            <joint name="c" axis="0 1 0"/><geom fromto="0 0 0 .2 0 0" mass="0.2"/>
            <site name="tip" pos=".2 0 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>{actuators}</actuator>{more}
</mujoco>"""


def pendulum_urdf(interfaces=None, effort=20):
    """``altered.SERVO_URDF``, with these command interfaces unless None, and this effort limit."""
    text = altered.SERVO_URDF.replace(
        'effort="20" velocity="20"', f'effort="{effort}" velocity="{effort}"'
    )
    if interfaces is None:
        return text
    listed = "".join(f'<command_interface name="{name}"/>' for name in interfaces)
    system = (
        f'<ros2_control name="hw" type="system"><joint name="elbow">{listed}</joint></ros2_control>'
    )
    return text.replace("</robot>", f"{system}</robot>")


def log(path, model, controls, commands, logged):
    """Two seconds at 100 Hz, from rest. ``controls`` and each of ``commands`` take the time."""
    m = mujoco.MjModel.from_xml_string(model)
    data, rows = mujoco.MjData(m), []
    data.ctrl[:] = controls(0.0)
    mujoco.mj_step(m, data, round(2 / m.opt.timestep))
    for time in np.arange(0, 2, 0.01):
        positions = [data.joint(name).qpos[0] for name in logged]
        rows.append([time, *positions, *(command(time) for command in commands.values())])
        data.ctrl[:] = controls(time)
        mujoco.mj_step(m, data, round(0.01 / m.opt.timestep))
    names = [f"{name}.position" for name in logged] + [f"{name}.command" for name in commands]
    return altered.write(path, ",".join(["t", *names]), rows)
