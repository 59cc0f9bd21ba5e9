"""Wheeled robots as MJCF, and logs of them that plain MuJoCo makes."""

import mujoco
import numpy as np

RATE = 50  # Hz
NOMINAL = {"radius": 0.08, "track": 0.36, "kv": 0.6}
TRUE = {"radius": 0.085, "track": 0.33, "kv": 0.35}
DELAY = 0.06

CASTER = '<geom size=".03" pos="{}" condim="1" priority="1" mass=".05"/>'


def _model(body, actuated, kv, floor=""):
    actuators = "".join(f'<velocity joint="{name}" kv="{kv}"/>' for name in actuated)
    return f"""<mujoco><option timestep="0.005" integrator="implicitfast"/>
    <default><joint armature=".004"/></default><worldbody><geom type="plane" size="0 0 1" {floor}/>
    <body name="cart" pos="0 0 .09"><joint type="free" armature="0"/>{body}</body>
    </worldbody><actuator>{actuators}</actuator></mujoco>"""


def _wheel(name, pos, radius, axis="0 1 0", inside=""):
    return f"""<body pos="{pos}"><joint name="{name}" axis="{axis}"/>
    <geom type="cylinder" size="{radius} .01" zaxis="{axis}" mass=".2"/>{inside}</body>"""


def sideways(radius, track, kv):
    """Its front is its y axis. Its cylinders hang from a turned bracket, on opposite axes."""
    wheels = _wheel("port", f"0 {track / 2} 0", radius)
    wheels += _wheel("starboard", f"0 {-track / 2} 0", radius, "0 -1 0")
    body = f"""<geom type="box" size=".1 .15 .02" pos="0 -.06 0" mass="4"/>
    {CASTER.format("0 -.2 -.05")}<body euler="0 0 90">{wheels}</body>"""
    return _model(body, ("port", "starboard"), kv)


def skid_steer(radius, track, kv):
    """Four driven cylinders."""
    places = {"fl": (1, 1), "fr": (1, -1), "rl": (-1, 1), "rr": (-1, -1)}
    body = '<geom type="box" size=".15 .1 .02" mass="4"/>'
    body += "".join(
        _wheel(n, f"{x * 0.1} {y * track / 2} 0", radius) for n, (x, y) in places.items()
    )
    return _model(body, places, kv)


def steered():
    """A tricycle."""
    body = '<geom type="box" size=".15 .1 .02" mass="4"/>'
    body += _wheel("l", "-.1 .18 0", 0.08) + _wheel("r", "-.1 -.18 0", 0.08)
    body += f"""<body pos=".3 0 0"><joint name="steer" axis="0 0 1" range="-40 40"/>
    <geom size=".01" pos="0 0 .1"/>{_wheel("front", "0 0 0", 0.08)}</body>"""
    return _model(body, ("l", "r", "steer"), 0.5)


def mecanum():
    """Its wheels carry a roller each."""
    roller = '<body pos="0 0 -.08"><joint axis="1 1 0"/><geom size=".01"/></body>'
    body = '<geom type="box" size=".15 .1 .02" mass="4"/>'
    body += "".join(
        _wheel(n, f"0 {y} 0", 0.08, inside=roller) for n, y in (("l", 0.2), ("r", -0.2))
    )
    return _model(body, "lr", 0.5)


def drive(text, wheels, seconds=24, seed=0):
    """Drives a model by random twists, through a controller that has the nominal geometry.

    ``wheels`` has each one's side (1 is left) and sign. Gives a table without noise, as a dict.
    """
    m, rng = mujoco.MjModel.from_xml_string(text), np.random.default_rng(seed)
    data, times = mujoco.MjData(m), np.arange(seconds * RATE) / RATE
    mujoco.mj_step(m, data, 200)
    twists = np.repeat(rng.uniform([-0.2, -1.2], [0.6, 1.2], (2 * seconds, 2)), 40, axis=0)
    twists[:20] = 0
    v, w = twists[: len(times)].T
    table = {"t": times, "cmd_v": v, "cmd_w": w}
    for name, (side, sign) in wheels.items():
        table[f"{name}.command"] = sign * (v - side * w * NOMINAL["track"] / 2) / NOMINAL["radius"]
    sent, states = np.column_stack([table[f"{name}.command"] for name in wheels]), []
    for frame in range(len(times)):
        states.append(data.qpos.copy())
        data.ctrl = sent[max(frame - round(DELAY * RATE), 0)]
        mujoco.mj_step(m, data, round(1 / RATE / m.opt.timestep))
    qpos = np.array(states).T
    table |= {f"{name}.position": qpos[m.joint(name).qposadr[0]] for name in wheels}
    yaw = np.unwrap(2 * np.arctan2(qpos[6], qpos[3]))
    return table | {"x": qpos[0], "y": qpos[1], "yaw": yaw}


def dead_reckoning(table, wheels):
    """The pose that a controller with the nominal geometry integrates from the wheels' angles."""
    left, right = (
        np.mean(
            [sign * table[f"{n}.position"] for n, (at, sign) in wheels.items() if at == side], 0
        )
        * NOMINAL["radius"]
        for side in (1, -1)
    )
    yaw = (right - left) / NOMINAL["track"]
    steps = np.diff((left + right) / 2) * np.exp(0.5j * (yaw[1:] + yaw[:-1]))
    path = np.r_[0, np.cumsum(steps)]
    return {"x": path.real, "y": path.imag, "yaw": yaw}
