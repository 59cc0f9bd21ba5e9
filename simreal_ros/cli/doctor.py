"""``simreal doctor``."""

import itertools
from dataclasses import asdict

import click

from simreal_ros.bringup import settings
from simreal_ros.cli import output
from simreal_ros.config.rig import Rig

_COLOURS = {"ok": "green", "note": "yellow", "fail": "red"}


@click.command()
@output.rig_option
@output.set_option
@output.port_option
@output.camera_option
@click.option(
    "--tracker", type=click.Choice(settings.TRACKERS), help="Aruco and learned need a camera."
)
@click.option("--namespace", default="", help="The namespace of the camera's topics.")
@output.json_option
def doctor(
    rig: str,
    overrides: tuple[str, ...],
    port: str,
    camera: str,
    tracker: str | None,
    namespace: str,
    as_json: bool,
) -> int:
    """Check ROS, Gazebo, the port, the servos, the camera and the markers. Nothing moves.

    Example: simreal doctor --rig so101 --port /dev/ttyACM0 --camera 0
    """
    from simreal_ros.doctor import arm, software
    from simreal_ros.doctor import camera as sight  # OpenCV is slow to import

    settings.Settings(namespace=namespace).check()
    loaded = Rig.load(rig, [*overrides, *settings.device_overrides(port, camera)])
    checks = [software.check(), arm.check(loaded)]
    has_arm = loaded.hardware.protocol or loaded.camera.device != ""
    if tracker in settings.WITH_A_CAMERA or (tracker is None and has_arm):
        checks.append(sight.check(loaded, namespace, box_marker=tracker != "learned"))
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
