"""``simreal doctor``: checks the software, the arm and the camera, and says how to mend them."""

import itertools
from dataclasses import asdict

import click

from simreal_ros.cli import flags, output
from simreal_ros.pushing import backends
from simreal_ros.pushing.backends import BACKENDS, TRACKERS
from simreal_ros.pushing.rig import Rig
from simreal_ros.ros.bringup import settings

_COLOURS = {"ok": "green", "note": "yellow", "fail": "red"}


@click.command()
@flags.run_options("backend", "rig", "overrides", "port", "camera", "tracker", "namespace")
@flags.json
def doctor(
    backend: str,
    rig: str,
    overrides: tuple[str, ...],
    port: str,
    camera: str,
    tracker: str | None,
    namespace: str,
    as_json: bool,
) -> int:
    """Check ROS, Gazebo, the servos or the controller, the camera and the markers. Nothing moves.

    The controller is checked with --backend ros2_control, or if the rig names one and no port.
    The camera is watched for 2 s, for the age of its stamps, its frame rate and its blur.

    Example: simreal doctor --rig so101 --port /dev/ttyACM0 --camera 0
    """
    from simreal_ros.ros.doctor import arm
    from simreal_ros.ros.doctor.camera import check_camera  # OpenCV is slow to import
    from simreal_ros.ros.doctor.software import check_software

    settings.Settings(namespace=namespace).check()
    loaded = Rig.load(rig, [*overrides, *settings.device_overrides(port, camera)])
    named = "controller" in loaded.document.get("hardware", {}) and not loaded.hardware.port
    controlled = BACKENDS[backend].controller or (named and not BACKENDS[backend].bus)
    drive = (
        arm.check_controller(rig, overrides, namespace) if controlled else arm.check_servos(loaded)
    )
    checks = [check_software(), drive]
    if controlled:
        checks.append(arm.aligned(loaded, on_bus=False))
    has_arm = controlled or loaded.hardware.protocol or loaded.camera.device != ""
    kind = TRACKERS[tracker] if tracker else backends.USUAL
    if kind.uses_camera and (tracker or has_arm):
        checks.append(check_camera(loaded, namespace, box_marker=not kind.markerless))
    findings = []
    for finding in itertools.chain(*checks):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:<5}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {finding.check:<12} {finding.detail}")
            if finding.fix:
                click.echo(f"{'':<18} -> {finding.fix}")
    passed = all(finding.status != "fail" for finding in findings)
    if as_json:
        output.print_json({"ok": passed, "checks": [asdict(finding) for finding in findings]})
    return 0 if passed else 1
