"""``simreal doctor``'s checks of an arm, on a servo bus or behind a controller. Nothing moves."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from serial.tools import list_ports

from simreal_ros.common.errors import InputError
from simreal_ros.drivers import readiness
from simreal_ros.drivers.ros2_control.arm import ControllerArm
from simreal_ros.drivers.servo import mapping
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.drivers.servo.servos import FoundServo, scan
from simreal_ros.pushing.rig import Rig
from simreal_ros.ros.bringup import one_off
from simreal_ros.ros.doctor.result import Check

_ENOUGH_STATES = 45  # joint states a second: a brake is planned from three, within 0.1 s


def check_servos(rig: Rig) -> Iterator[Check]:
    """Checks that the port opens, and that the rig's servos are behind it and sound."""
    port = rig.hardware.port
    if not rig.hardware.protocol or not port:
        yield _no_port(rig)
        return
    mappings = []
    try:
        mappings = mapping.load_mappings(rig)
    except InputError as error:
        yield Check("calibration", "fail", "the joints have no servos", str(error))
    family = mapping.servo_family(rig)
    try:
        found = scan(port, family, rig.hardware.baud, [one.id for one in mappings])
    except InputError as error:
        yield Check("port", "fail", f"{port} cannot be used", str(error))
        return
    yield Check("port", "ok", port)
    timer = Path("/sys/bus/usb-serial/devices", Path(port).resolve().name, "latency_timer")
    if timer.exists() and int(timer.read_text()) > 2:
        yield Check(
            "latency", "note", "the USB adapter delays replies", f"echo 1 | sudo tee {timer}"
        )

    findings = [_servo(rig, servo) for servo in found]
    for one in (one for one in mappings if one.id not in [servo.id for servo in found]):
        fix = "check the servo's power supply and its cable, and that it has this id"
        findings.append(
            Check(f"servo {one.id}", "fail", f"{one.joint} answers at no baud rate", fix)
        )
    yield from findings
    if mappings and all(finding.status == "ok" for finding in findings):
        own = [servo for servo in found if servo.id in [one.id for one in mappings]]
        if volts := [servo.reading.voltage for servo in own if servo.reading]:
            yield _voltage(rig, min(volts))
        yield _gain(rig, [servo.gain for servo in own if servo.gain is not None])
        yield from aligned(rig, on_bus=True)
        yield _connect(rig)


def aligned(rig: Rig, on_bus: bool) -> Iterator[Check]:
    """Yields a check if a run would refuse the rig as not aligned on this arm.

    An arm is checked before it is aligned, so a rig that nobody has aligned is only a note.
    """
    try:
        readiness.check_alignment(rig, on_bus)
    except InputError as error:
        name, detail = "zeros" if on_bus else "alignment", "a run would refuse this rig"
        yield Check(name, "fail" if rig.hardware.zeros else "note", detail, str(error))


def _no_port(rig: Rig) -> Check:
    """Ports are listed but never probed unasked: any device may be behind them."""
    ports = [f"{port.device} ({port.description})" for port in list_ports.comports() if port.vid]
    seen = f"USB serial ports: {', '.join(ports) or 'none'}"
    if not rig.hardware.protocol:
        return Check("port", "note", seen, "to check an arm, add --rig so101 or --rig paddle")
    return Check("port", "fail", seen, "plug the arm in, and name its port with --port")


def _servo(rig: Rig, servo: FoundServo) -> Check:
    number, name = mapping.servo_family(rig).model
    detail = f"{name if servo.model == number else f'model {servo.model}'} at {servo.baud} baud"
    fix = ""
    if reading := servo.reading:
        detail += (
            f", {reading.voltage:.1f} V, {reading.temperature} °C, position {reading.position}"
        )
        detail += "" if servo.gain is None else f", P gain {servo.gain}"
        if reading.problem:
            fix = f"it reports {reading.problem}: remove the cause, and switch it off and on"
    if servo.baud != rig.hardware.baud:
        fix = f"the rig expects {rig.hardware.baud} baud: use --set hardware.baud={servo.baud}"
    return Check(f"servo {servo.id}", "fail" if fix else "ok", detail, fix)


def _voltage(rig: Rig, volts: float) -> Check:
    detail, stated, low = f"{volts:.1f} V", rig.hardware.supply, rig.hardware.low_supply
    if stated and rig.hardware.is_low(volts) != rig.hardware.is_low(stated):
        return Check(
            "voltage",
            "fail" if volts < stated else "note",
            f"{detail}, but 'hardware.supply' is {stated:g} V",
            "check the supply, or take 'hardware.supply' out of the rig: a run then measures it",
        )
    if rig.hardware.is_low(volts):
        return Check(
            "voltage",
            "note",
            f"{detail}, so targets reach {low['target']:g} m and speeds {low['speed']:g} m/s",
            f"the full range needs {low['below']:g} V. Never give servos more than their rating",
        )
    return Check("voltage", "ok", detail)


def _gain(rig: Rig, gains: list[int]) -> Check:
    usual = mapping.servo_family(rig).usual_gain
    detail = f"P is {' or '.join(map(str, sorted(set(gains))))}" if gains else "P is not known"
    if min(gains, default=usual) < usual:
        fix = f"a softer arm sags and lags more than the rig expects: set each P gain to {usual}"
        return Check("gain", "note", detail, fix)
    return Check("gain", "ok", detail)


def _connect(rig: Rig) -> Check:
    with closing(ServoArm(rig)) as arm:
        try:
            arm.connect()
        except InputError as error:
            return Check("arm", "fail", "the driver would refuse it", str(error))
    return Check("arm", "ok", "the servos match the rig")


class Seen(NamedTuple):
    """What a node saw of the ROS graph, besides what it told the arm."""

    limitation: str
    uncompared: str  # why the rig was not compared with robot_description
    arrivals: Sequence[float]  # of the arm's joint states, in seconds
    clock: bool  # whether anything publishes /clock


def check_controller(rig: str, overrides: Sequence[str], namespace: str) -> Iterator[Check]:
    """Checks that the trajectory controller is active, at full speed, and the one for this rig.

    A node in a process of its own listens to the ROS graph, and reports what ``judge`` finds.
    """
    parameters = {"rig": rig, "set": [*overrides] or [""]}
    try:
        printed = one_off.run("controller_snapshot", namespace, parameters)
    except InputError as error:
        yield Check("controller", "fail", "it could not be looked for", str(error))
        return
    yield from (Check(**one) for one in json.loads(printed.splitlines()[-1]))


def judge(arm: ControllerArm, seen: Seen) -> Iterator[Check]:
    """Puts an ``arm`` that has been listening to the driver's own tests, none of which moves it."""
    try:
        arm.engage()
    except InputError as error:
        yield Check("controller", "fail", "the driver would refuse it", str(error))
        return
    if seen.limitation:
        yield Check("controller", "note", "it listens, and drives the joints", seen.limitation)
    else:
        yield Check("controller", "ok", f"{arm.status.name} is active, and drives the joints")
    if seen.uncompared:
        yield Check("description", "note", "the rig is taken on trust", seen.uncompared)
    else:
        yield Check("description", "ok", "the rig has the kinematics of robot_description")
    if interlock := arm.interlock:
        yield Check("speed", "fail", "a strike would be too slow", interlock)
    else:
        yield Check("speed", "ok", "no speed scaling is reported")
    yield _joint_states(seen.arrivals)
    if seen.clock:
        fix = "if the controller runs in that simulator, start the run with 'use_sim_time'"
        yield Check("clock", "note", "something publishes /clock", fix)


def _joint_states(arrivals: Sequence[float]) -> Check:
    rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if len(arrivals) > 1 else 0.0
    detail = f"{rate:.0f} a second"
    if rate >= _ENOUGH_STATES:
        return Check("joint states", "ok", detail)
    fix = (
        "so few may come from a relay, which goes on after its source has died. Remap "
        "joint_states to the joint_state_broadcaster's own topic"
    )
    return Check("joint states", "note", detail, fix)
