"""Arms to design motions for, and a replay of a table that shares no code with the designer."""

import itertools
from typing import NamedTuple

import mujoco
import numpy as np
from support import ROOT

from simreal_ros.engines.catalog import open_model


def seven_joints():
    """As the MuJoCo Menagerie writes an arm: <general> servos, meshes, a tendon gripper, a home."""
    ranges = [2.8, 1.7, 2.8, 2.6, 2.8, 2.0, 2.8]
    lengths, masses = [0.15, 0.16, 0.16, 0.18, 0.18, 0.1, 0.07], [4, 3, 3, 2.5, 2, 1.5, 0.7]
    meshes = links = servos = ""
    for k, (limit, length, mass) in enumerate(zip(ranges, lengths, masses, strict=True)):
        corners = itertools.product((-0.04, 0.04), (-0.035, 0.035), (0.0, length))
        meshes += f'<mesh name="m{k}" vertex="{" ".join(map(str, np.ravel([*corners])))}"/>'
        links += (
            f'<body name="link{k + 1}" pos="0 0 {[0.12, *lengths][k]}"><joint name="joint{k + 1}" '
            f'axis="0 {k % 2} {1 - k % 2}" range="{-limit} {limit}"/>'
            f'<geom type="mesh" mesh="m{k}" mass="{mass}"/>'
        )
        gain, force = (3000, 87) if k < 4 else (800, 12)
        servos += (
            f'<general joint="joint{k + 1}" biastype="affine" gainprm="{gain}" '
            f'biasprm="0 {-gain} {-gain / 15:.0f}" forcerange="{-force} {force}" '
            f'ctrlrange="{-limit} {limit}"/>'
        )
    fingers = "".join(
        f'<body name="{name}_finger" pos="0 0 0.07"><joint name="{name}" type="slide" '
        f'axis="0 {side} 0" range="0 0.04"/><geom type="box" size="0.01 0.005 0.025" '
        f'pos="0 {0.005 * side} 0.025" mass="0.03"/></body>'
        for name, side in (("left", 1), ("right", -1))
    )
    return f"""<mujoco>
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <default><joint armature="0.1" damping="1" frictionloss="0.2"/></default>
  <asset>{meshes}</asset>
  <worldbody>
    <body name="base"><geom type="cylinder" size="0.07 0.05" pos="0 0 0.05"/>
      {links}{fingers}{"</body>" * 7}
    </body>
  </worldbody>
  <tendon>
    <fixed name="split"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/></fixed>
  </tendon>
  <equality><joint joint1="left" joint2="right" solref="0.005 1"/></equality>
  <actuator>{servos}
    <general tendon="split" biastype="affine" gainprm="0.1568627" biasprm="0 -1000 -50"
             ctrlrange="0 255" forcerange="-100 100"/>
  </actuator>
  <keyframe><key name="home" qpos="0 0.2 0 1.3 0 1.0 0 0.04 0.04"/></keyframe>
</mujoco>"""


def scara():
    """A URDF with a slide that can reach the table, an endless joint, and a mimic gripper."""

    def link(name, mass, centre, size):
        a, b, c = np.square(size) * mass / 12
        origin = f'<origin xyz="{centre}"/>'
        return (
            f'<link name="{name}"><inertial>{origin}<mass value="{mass}"/><inertia ixx="{b + c}" '
            f'iyy="{a + c}" izz="{a + b}" ixy="0" ixz="0" iyz="0"/></inertial><collision>{origin}'
            f'<geometry><box size="{" ".join(map(str, size))}"/></geometry></collision></link>'
        )

    def joint(name, kind, parent, child, at, axis, limit, more=""):
        return (
            f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
            f'<origin xyz="{at}"/><axis xyz="{axis}"/><limit {limit}/>{more}</joint>'
        )

    turns = 'lower="-2.9" upper="2.9" velocity="3" effort="{}"'.format
    grips = 'lower="0" upper="0.03" velocity="0.1" effort="40"'
    lifts = 'lower="-0.25" upper="0" velocity="0.5" effort="150"'
    parts = [
        link("column", 5, "0 0 0.19", (0.1, 0.1, 0.38)),
        link("inner", 2, "0.14 0 0", (0.34, 0.07, 0.04)),
        link("outer", 1.5, "0.11 0 0", (0.28, 0.06, 0.04)),
        link("quill", 0.5, "0 0 0.05", (0.02, 0.02, 0.4)),
        link("hand", 0.4, "0 0 -0.02", (0.04, 0.1, 0.04)),
        *(link(f"{n}_jaw", 0.05, "0 0 -0.025", (0.02, 0.008, 0.05)) for n in ("left", "right")),
        joint("shoulder", "revolute", "column", "inner", "0 0 0.4", "0 0 1", turns(30)),
        joint("elbow", "revolute", "inner", "outer", "0.28 0 0.045", "0 0 1", turns(15)),
        joint("lift", "prismatic", "outer", "quill", "0.22 0 0", "0 0 1", lifts),
        joint(
            "spin", "continuous", "quill", "hand", "0 0 -0.15", "0 0 1", 'effort="3" velocity="6"'
        ),
        joint("grip", "prismatic", "hand", "left_jaw", "0 0.004 -0.04", "0 1 0", grips),
        joint(
            *("other_grip", "prismatic", "hand", "right_jaw", "0 -0.004 -0.04", "0 -1 0", grips),
            '<mimic joint="grip"/>',
        ),
    ]
    return f'<robot name="scara">{"".join(parts)}</robot>'


def arms(folder):
    """The files of five kinds of arm, by name."""
    found = {name: ROOT / f"urdf/{name}.urdf" for name in ("ur5e", "so101")}
    found["two joints"] = ROOT / "examples/arm.xml"
    for name, file, text in (
        ("seven joints", "seven.xml", seven_joints()),
        ("scara", "scara.urdf", scara()),
    ):
        found[name] = folder / file
        found[name].write_text(text)
    return found


def altered(path, seed):
    """Values for a real arm of this model: other gains, losses, inertias, a load and a delay."""
    rng, model = np.random.default_rng([seed, 25]), open_model(path, "mujoco")
    m, driven = model.compiled({}), [name for name, one in model.joints.items() if one.driven]
    offered = {one.name: one for one in model.parameters(driven) if one.by_default}
    values = {"delay": 0.002 * rng.integers(1, 16)}
    for name, one in offered.items():
        if one.kind in ("gain", "velocity_gain", "damping", "dry_friction", "armature"):
            usual = one.start
            if not usual and one.kind != "velocity_gain":  # a URDF has none of these
                joint = m.joint(one.owner)
                force = m.jnt_actfrcrange[joint.id, 1] * (0.02 if one.kind != "armature" else 0.003)
                usual = force or 0.0
            values[name] = usual * np.exp(rng.uniform(-0.5, 0.5))
        elif one.kind == "mass":
            values[name] = one.start * rng.uniform(0.8, 1.6)
    return {name: float(f"{value:.4g}") for name, value in values.items()}


class Replay(NamedTuple):
    """By joint or for each, in every step: what the arm did. ``touched`` has pairs of bodies."""

    times: np.ndarray
    positions: dict
    speeds: dict
    efforts: dict  # as fractions of each limit
    beyond: list  # the joints that reached a limit of position
    touched: set


def replay(path, table, values=None, held=False, height=0.0):
    """Steps plain MuJoCo through a table's columns, over a table, with all links colliding.

    Commands change linearly between rows, unless they are ``held``.
    """
    values = dict(values or {})
    delay, simulator = values.pop("delay", 0.0), open_model(path, "mujoco")
    spec = _spec(simulator, values)
    for body in (body for body in spec.bodies if body.joints):  # links overlap at their joint
        spec.add_exclude(bodyname1=body.parent.name, bodyname2=body.name)
    desk = spec.worldbody.add_body(name="table", pos=[0, 0, height])
    desk.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    bare = not any(geom.contype for geom in spec.geoms if geom.parent.name != "table")
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = int(bool(geom.contype or bare))
    m = spec.compile()
    data, step = mujoco.MjData(m), m.opt.timestep
    times = np.arange(-1, table["t"][-1] + 0.3, step)  # it first takes its own weight
    names = [key.removesuffix(".command") for key in table if key != "t"]
    rows = np.searchsorted(table["t"], times - delay + 1e-9, "right").clip(1) - 1
    controls = np.zeros((len(times), m.nu))
    for k, name in enumerate(names):  # these models have their actuators in their joints' order
        column = table[f"{name}.command"]
        sent = column[rows] if held else np.interp(times - delay, table["t"], column)
        controls[:, k] = sent * -m.actuator_biasprm[k, 1] / m.actuator_gainprm[k, 0]
        data.joint(name).qpos = column[0]
    for one, other in zip(m.eq_obj1id, m.eq_obj2id, strict=True):
        data.qpos[[one, other]] = data.qpos[[one, other]].max()
    touched, states = set(), np.empty((len(times), 3, m.nv))
    for index, control in enumerate(controls):
        data.ctrl[:] = control
        states[index, 0], states[index, 1] = data.qpos, data.qvel
        mujoco.mj_step(m, data)
        states[index, 2] = data.qfrc_actuator
        if data.ncon:
            touched |= {tuple(m.body(b).name for b in m.geom_bodyid[g]) for g in data.contact.geom}
    limits = np.where(m.jnt_actfrclimited, m.jnt_actfrcrange[:, 1], np.inf)
    for k, name in enumerate(names):
        if m.actuator_forcelimited[k]:
            limits[m.joint(name).id] = min(limits[m.joint(name).id], m.actuator_forcerange[k, 1])
    states, joints = states[times > -1e-9], [m.joint(k).name for k in range(m.njnt)]
    positions, (low, high) = states[:, 0], m.jnt_range.T
    outside = m.jnt_limited.astype(bool) & ((positions <= low) | (positions >= high)).any(axis=0)
    columns = positions, states[:, 1], states[:, 2] / limits
    return Replay(
        times[times > -1e-9],
        *(dict(zip(joints, one.T, strict=True)) for one in columns),
        list(itertools.compress(joints, outside)),
        touched,
    )


def _spec(simulator, values):
    (content,) = simulator.copy(values, ROOT).values()
    return mujoco.MjSpec.from_string(content.decode())


def read_table(file):
    header, *rows = file.read_text().splitlines()
    return dict(zip(header.split(","), np.loadtxt(rows, delimiter=",").T, strict=True))


def log_of(path, table, values, noise, seed):
    """What an arm with these values logs when each row is sent to it, as a table's columns."""
    played, rng = replay(path, table, values, held=True), np.random.default_rng(seed)
    log = dict(table)
    joints = open_model(path, "mujoco").joints
    for name in (key.removesuffix(".command") for key in table if key != "t"):
        slides = joints[name].sliding
        seen = np.interp(table["t"], played.times, played.positions[name])
        log[f"{name}.position"] = seen + rng.normal(0, noise * (0.1 if slides else 1), len(seen))
    return log
