"""Decides from a recording how a model stood: in which keyframe, and whether its base was held."""

from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, Recording
from simreal_ros.engines.mujoco import mjcf, tree, wheels
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.rolling import Rolling
from simreal_ros.engines.mujoco.stepper import Staging, Unlogged
from simreal_ros.engines.rigid_body import LinkMotion
from simreal_ros.engines.simulator import held, joint_logs

_TURNING = 0.25  # rad/s, rms: more than a stand sways
_SWAY = 0.005  # m, within which a tracked base was held
_BORNE = 0.3  # of its weight: legs that bear more were not hanging from a stand


def stage(m: mujoco.MjModel, recording: Recording, notes: list[str]) -> Staging:
    """How the model stood during a matched recording. What is assumed is added to ``notes``.

    Raises:
        InputError: A base was not held, and the model or the recording lacks what that takes.
    """
    ids, drivetrain, logs = mjcf.joints(m), Drivetrain(m), joint_logs(recording)
    firsts = {ids[name]: float(series[0].position.values[0]) for name, series in logs.items()}
    keyframe = _keyframe(m, firsts) if firsts else None
    rolling = _rolling(m, recording, pose(m, Staging(keyframe)), notes)
    if not (firsts or rolling):
        return Staging()
    looped = tuple(
        name
        for name, series in logs.items()
        if any(one.has_gains for one in series) and _has_motor(drivetrain, ids[name])
    )
    staging = Staging(keyframe, looped=looped, rolling=rolling)
    if rolling:
        firsts = dict.fromkeys((ids[name] for name in rolling.drive.wheels), 0.0) | firsts
    tracked = {name for trial in recording.trials for name in trial.bodies}
    bases = {
        name: carried
        for name, body in mjcf.free_bodies(m).items()
        if (carried := [j for j in firsts if m.body_rootid[m.jnt_bodyid[j]] == body])
        and not _is_tied(m, body)
    }
    if recording.base == "free" and not bases:
        raise InputError(
            "--base free: the model holds the robot in place. Give its base a free joint"
        )
    for name, carried in bases.items():
        wheeled = len(mjcf.colliding(m, 0)) and sum(wheels.is_wheel(m, j) for j in carried) > 1
        driven = any(joint in drivetrain.driving for joint in carried)
        if recording.base != "fixed" and wheeled:
            if name not in tracked:
                notes.append(f"the pose of '{name}' was not logged, so it starts on its wheels")
        elif recording.base is None and name in tracked and not (driven and tracked == {name}):
            continue  # it is simulated as any loose body is
        elif recording.base != "fixed" and (why := _why_free(m, name, recording, staging)):
            _check_can_stand(m, name, recording, why)
            staging = staging._replace(standing=name)
            if not recording.base:
                notes.append(f"'{name}' is taken to stand on the floor, since {why}")
        else:
            staging = staging._replace(held=(*staging.held, name))
            if not recording.base:
                notes.append(
                    f"'{name}' has a free joint, but nothing shows that it moved or bore weight, "
                    "so it is taken to have been clamped. If it was not, give --base free"
                )
    notes += _unlogged(m, drivetrain, firsts, staging.keyframe)
    return staging._replace(aloft=tracked <= set(staging.held))


def pose(m: mujoco.MjModel, staging: Staging) -> Floats:
    """The model's ``qpos`` before anything logged is put into it."""
    return np.array(m.qpos0 if staging.keyframe is None else m.key_qpos[staging.keyframe])


def _has_motor(drivetrain: Drivetrain, joint: int) -> bool:
    actuator = drivetrain.driving.get(joint)
    return bool(actuator and actuator.interface is Interface.EFFORT and len(actuator.moments) == 1)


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


def _rolling(
    m: mujoco.MjModel, recording: Recording, qpos: Floats, notes: list[str]
) -> Rolling | None:
    """The differential drive whose wheels the recording commands, if there is one.

    Any other wheeled base is replayed as a loose body, which a twist cannot drive.
    """
    trials, joints = recording.trials, mjcf.joints(m)
    tracked, logged = {name for one in trials for name in one.bodies}, joint_logs(recording)
    bases = {}
    for base in wheels.wheeled_bases(m):
        root = mjcf.free_bodies(m)[base]
        own = [name for name, j in joints.items() if m.body_rootid[m.jnt_bodyid[j]] == root]
        if (base in tracked or logged.keys() & own) and not _is_tied(m, root):
            bases[base] = own
    for base, own in bases.items():
        twisted = any(one.needs_twist(own) for one in trials)
        commanded = any(one.command_for(name) for one in trials for name in own)
        if not (twisted or (commanded and recording.base != "fixed")):
            continue
        try:
            chassis = wheels.Chassis(m, base)
            if recording.base == "fixed":
                raise wheels.NoDifferentialDrive("--base says that it was held")
            if others := sorted((tracked | bases.keys()) - {base}):
                raise wheels.NoDifferentialDrive(f"'{others[0]}' was recorded with it")
            for name in chassis.drive.wheels:
                sent = any(
                    t.command_for(name) or t.needs_twist(chassis.drive.wheels) for t in trials
                )
                if not (sent and (name in logged or tracked)):
                    raise wheels.NoDifferentialDrive(f"its wheel '{name}' was not logged")
            return Rolling(chassis.drive, chassis.at_rest(qpos))
        except wheels.NoDifferentialDrive as reason:
            if twisted:
                raise InputError(
                    f"twists cannot be turned into the wheel speeds of '{base}', since {reason}. "
                    "That takes a differential or a skid-steer drive. Log each joint's own "
                    "commands and positions instead"
                ) from None
            if base in tracked:
                notes.append(
                    f"the wheels' radius and track are not fitted for '{base}', since {reason}. "
                    "If they are wrong, the other values stand in for them"
                )
    return None


def _why_free(m: mujoco.MjModel, base: str, recording: Recording, staging: Staging) -> str:
    """What shows that a base was not held, if anything does."""
    if recording.base == "free":
        return "--base says so"
    for trial in recording.trials:
        rates = [
            trial.channels[key].values for a in "xyz" if (key := f"imu.w{a}") in trial.channels
        ]
        if (turning := np.sqrt(sum(np.mean(one**2) for one in rates))) > _TURNING:
            return f"its IMU turns at {turning:.2g} rad/s"
        if base in trial.bodies and trial.bodies[base].positions.std(axis=0).max() > _SWAY:
            return "its recorded pose moves"
    return "its legs seem to bear its weight" if _borne(m, recording, staging) > _BORNE else ""


def _borne(m: mujoco.MjModel, recording: Recording, staging: Staging) -> float:
    """The fraction of the upright robot's weight that its joints' mean efforts would hold up."""
    logs = max(recording.trials, key=lambda trial: len(trial.joints)).joints
    robot = tree.rigid_body_tree(m, logs, pose(m, staging), free=True)
    if not robot:
        return 0.0
    positions, efforts = np.zeros((2, 1, len(robot.joints)))
    for column, joint in enumerate(robot.joints):
        log = logs[joint.name]
        times, positions[0, column] = log.position.times, log.position.values.mean()
        if not (log.command and joint.drive):
            efforts[0, column] = np.nan
            continue
        sent = held(log.command, times)
        if joint.name in staging.looped and log.has_gains:
            sent = held(log.channels["kp"], times) * (sent - log.position.values)
        efforts[0, column] = np.mean(joint.drive.gain * sent - joint.drive.kp * log.position.values)
    upright = LinkMotion.at_rest(robot.links[0].rotation, m.opt.gravity, 1)
    links = robot.motion(upright, positions, 0 * positions, 0 * positions)
    ends = sorted(set(range(1, len(links))) - {link.parent for link in robot.links})
    tips = {
        end: robot.soles(links)[0][0, robot.surface.links == end]
        for end in ends
        if end in robot.surface.links
    }
    tips = {end: points[points[:, 2].argmin()] for end, points in tips.items()}
    lowest = min((tip[2] for tip in tips.values()), default=0.0)
    feet = {end: tip for end, tip in tips.items() if tip[2] < 0.7 * lowest}
    if len(feet) < 2:
        return 0.0
    jacobians = [robot.jacobian(links, end, tip[None])[0, :3] for end, tip in feet.items()]
    standing = (robot.mass * m.opt.gravity @ np.mean(jacobians, axis=0))[6:]
    beyond = (efforts - robot.efforts(links)[:, 6:])[0]
    return float(np.nansum(beyond * standing) / max(standing @ standing, 1e-12))


def _check_can_stand(m: mujoco.MjModel, base: str, recording: Recording, why: str) -> None:
    otherwise = "" if recording.base else ". If it was held, give --base fixed"
    if not tree.floor_geoms(m, mjcf.free_bodies(m)[base], floorless=False):
        raise InputError(
            f"'{base}' was not held, since {why}, but the model has no floor that it could stand "
            f'on. Give the scene\'s file, or add <geom type="plane" size="0 0 1"/>{otherwise}'
        )
    for trial in recording.trials:
        poses = trial.bodies.get(base)
        whole = poses and poses.orientations is not None and poses.positions.shape[1] == 3
        if not (whole or all(f"imu.q{axis}" in trial.channels for axis in "xyzw")):
            raise InputError(
                f"'{base}' was not held, since {why}, but trial {trial.name} lacks its "
                f"orientation. Log an IMU, as imu.qx to imu.qw, or the base's whole pose{otherwise}"
            )
