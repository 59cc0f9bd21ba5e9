"""Decides from a recording how a model stood: in which keyframe, and whether its base was held."""

from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Recording
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.stepper import Staging, Unlogged
from simreal_ros.engines.simulator import joint_logs

_TURNING = 0.25  # rad/s, rms: more than a stand sways


def stage(m: mujoco.MjModel, recording: Recording, notes: list[str]) -> Staging:
    """How the model stood during a matched recording. What is assumed is added to ``notes``.

    Raises:
        InputError: A free base has no recorded pose, and its IMU shows that it moved.
    """
    ids, drivetrain = mjcf.joints(m), Drivetrain(m)
    firsts = {
        ids[n]: float(logs[0].position.values[0]) for n, logs in joint_logs(recording).items()
    }
    if not firsts:
        return Staging()
    tracked = {name for trial in recording.trials for name in trial.bodies}
    held = []
    for name, body in mjcf.free_bodies(m).items():
        carried = [joint for joint in firsts if m.body_rootid[m.jnt_bodyid[joint]] == body]
        if not carried or name in tracked or _is_tied(m, body):
            continue
        if len(mjcf.colliding(m, 0)) and sum(_is_wheel(m, joint) for joint in carried) > 1:
            notes.append(f"the pose of '{name}' was not logged, so it starts at rest on its wheels")
            continue
        _check_still(name, recording)
        held.append(name)
        notes.append(
            f"'{name}' has a free joint, but only joints were logged, so it is taken to have been "
            f"clamped{'' if tracked else ' with nothing touching it'}. If it moved, log its pose"
        )
    keyframe = _keyframe(m, firsts)
    notes += _unlogged(m, drivetrain, firsts, keyframe)
    return Staging(keyframe, tuple(held), not tracked)


def _keyframe(m: mujoco.MjModel, firsts: Mapping[int, float]) -> int | None:
    """The keyframe named ``home``, or else the one nearest to where the logged joints start."""
    names = [m.key(key).name for key in range(m.nkey)]
    if "home" in names:
        return names.index("home")
    gaps = m.key_qpos[:, m.jnt_qposadr[list(firsts)]] - list(firsts.values())
    return int(np.linalg.norm(gaps, axis=1).argmin()) if names else None


def _unlogged(
    m: mujoco.MjModel, drivetrain: Drivetrain, logged: Mapping[int, float], keyframe: int | None
) -> Iterator[str]:
    """A note on each joint that was not logged, unless a logged one moves it."""
    qpos, source = m.qpos0, ""
    if keyframe is not None:
        qpos = m.key_qpos[keyframe]
        source = f", as in the keyframe {m.key(keyframe).name or keyframe!r}"
    parts = dict[Unlogged, list[str]]()
    for name, joint in mjcf.joints(m).items():
        if (role := Unlogged.of(drivetrain, joint, logged)) is not Unlogged.COUPLED:
            unit = "m" if m.jnt_type[joint] == mjcf.SLIDE else "rad"
            parts.setdefault(role, []).append(f"'{name}' {qpos[m.jnt_qposadr[joint]]:.3g} {unit}")
    for role, places in parts.items():
        yield f"not logged, and so {role.value}: {', '.join(places)}{source}"


def _is_tied(m: mujoco.MjModel, body: int) -> bool:
    """Whether an equality already welds a free body to the world or to a mocap body."""
    for index in np.flatnonzero(m.eq_active0 & (m.eq_type == int(mujoco.mjtEq.mjEQ_WELD))):
        ends = [m.eq_obj1id[index], m.eq_obj2id[index]]
        if m.eq_objtype[index] == int(mujoco.mjtObj.mjOBJ_SITE):
            ends = m.site_bodyid[ends].tolist()
        if (m.body_rootid[ends] == body).sum() == 1:
            return True
    return False


def _is_wheel(m: mujoco.MjModel, joint: int) -> bool:
    """Whether a hinge turns without limit, and ends in a shape that is centred on its axis."""
    body = m.jnt_bodyid[joint]
    if m.jnt_type[joint] != mjcf.HINGE or m.jnt_limited[joint]:
        return False
    geoms = mjcf.colliding(m, body)
    geoms = geoms[m.geom_bodyid[geoms] == body]
    aside = np.cross(m.geom_pos[geoms] - m.jnt_pos[joint], m.jnt_axis[joint])
    return bool((np.linalg.norm(aside, axis=1) < 0.1 * m.geom_rbound[geoms]).any())


def _check_still(base: str, recording: Recording) -> None:
    for trial in recording.trials:
        rates = [
            trial.channels[key].values for a in "xyz" if (key := f"imu.w{a}") in trial.channels
        ]
        if (turning := np.sqrt(sum(np.mean(one**2) for one in rates))) > _TURNING:
            raise InputError(
                f"'{base}' has a free joint, and its IMU turns at {turning:.2g} rad/s, so it was "
                "not clamped. Log its pose too, or record the robot on a stand"
            )
