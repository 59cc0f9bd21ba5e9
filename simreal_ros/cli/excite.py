"""``simreal excite``: sweeps an arm, and fits an actuator model to each joint."""

from pathlib import Path
from typing import Any

import click

from simreal_ros.cli import flags, output, run
from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.backends import BACKENDS, BY_HAND
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.robot import actuator
from simreal_ros.ros.bringup.settings import Settings
from simreal_ros.sysid import actuator_fit, servo_fit

_FILE = "actuator.yaml"
_DRIVEN = [backend.name for backend in BACKENDS.values() if backend.driven]


@click.command()
@click.option("--backend", type=click.Choice(_DRIVEN), default="hardware", show_default=True)
@flags.run_options("rig", "overrides", "port", "network")
@click.option("--log", type=click.Path(path_type=Path), help="Move nothing: fit this table or run.")
@click.option(
    "--out", default="", metavar="DIR", help=f"Where {_FILE} goes.  [default: runs/DATE, or here]"
)
@click.option("--no-servo", is_flag=True, help="Skip the slower fit of each delay in a --log.")
@flags.selection_options
@flags.json
def excite(
    log: Path | None, no_servo: bool, selection: Selection, as_json: bool, **options: Any
) -> None:
    """Sweep the arm, and fit how its joints follow their commands.

    The sweeps stop short of the box. Each joint gets a dead time, a lag, a speed limit and
    backlash, for the planner. With --log it is also fitted as a servo in MuJoCo, which tells its
    delay from its inertia. A table for --log has the columns t, command and position, and may have
    run, joint, kp and torque_enable.
    """
    folder, as_servos = Path(options["out"]), bool(log) and not no_servo
    if log or options["out"]:
        output.check_unused(folder / _FILE)
    if log is None:
        options["namespace"] = selection.namespace or ""
        settings = Settings(**options, excite=True, tracker=BY_HAND.name, keyboard="-")
        described, supervisor = run.prepare(settings, as_json)
        run.supervise(described, supervisor)
        assert described.folder is not None
        log = folder = described.folder.path
    recording = read_recording(log, selection)
    logs, notes = actuator_fit.joint_logs(recording, str(log))
    output.notes(notes)
    if not logs:
        raise NotEnoughEvidence(f"{log} holds no motion that was carried out in full")
    fits = {joint: actuator_fit.fit(runs) for joint, runs in logs.items()}
    models = {joint: fit.model_document() for joint, fit in fits.items()}
    output.write_new(
        folder / _FILE, documents.dump({"format": actuator.FORMAT, "joints": models}).encode()
    )

    servos = {
        joint: servo_fit.fit(recording, joint, fit.model.delay + fit.model.lag)
        for joint, fit in fits.items()
        if as_servos
    }
    joints = {joint: _summary(fit, servos.get(joint)) for joint, fit in fits.items()}
    if as_json:
        output.print_json({"joints": joints, "actuator": str(folder / _FILE), "notes": notes})
        return
    for joint, found in joints.items():
        limit = f"{found['speed_limit']:.2f}/s" if found["speed_limit"] else "not seen"
        click.echo(
            f"{joint}: dead time {found['delay']:.3f} s, lag {found['lag']:.3f} s, "
            f"backlash {found['backlash']:.4f}, speed limit {limit}\n"
            f"  held-out error {found['error']:.4f}, against {found['naive_error']:.4f} for the "
            f"bare command; the learned residual is {'kept' if found['residual'] else 'left out'}"
        )
        if joint in servos:
            click.echo(_described(servos[joint]))
    click.echo(f"To use it, set the rig's arm.actuator to {(folder / _FILE).absolute()}")


def _summary(fit: actuator_fit.ActuatorFit, servo: servo_fit.ServoFit | None) -> Document:
    figures = {"residual": bool(fit.model.residual), "runs": fit.runs, "error": fit.error}
    errors = {"physical_error": fit.physical, "naive_error": fit.naive}
    return vars(fit.model) | figures | errors | {"servo": vars(servo) if servo else None}


def _described(servo: servo_fit.ServoFit) -> str:
    interval = f" (95%: {servo.low:.4f} to {servo.high:.4f})" if servo.high is not None else ""
    if servo.delay is None:
        lines = [f"as a servo with inertia: this log cannot show its delay{interval}"]
        lines.append(str(servo.reason))
    else:
        lines = [f"as a servo with inertia: delay {servo.delay:.4f} s{interval}"]
    if servo.error is not None:
        lines.append(f"held-out error {servo.error:.4f}")
    if parts := servo.actuators:
        names = ", ".join(parts["parts"]).replace("_", " ")
        lines[-1] += f", and {1 - parts['remaining']:.0%} less with an actuator model ({names})"
    if servo.effective:
        lines.append("that is far above the noise, so the true delay may lie outside the interval")
    return "  " + "\n    ".join(lines)
