"""The makers' own SDKs, as witnesses for both the emulator and the driver."""

import struct
import time
from contextlib import closing

import pytest

from simreal_ros.drivers.servo import mapping
from simreal_ros.drivers.servo.bus import Bus

dynamixel_sdk = pytest.importorskip("dynamixel_sdk")
scservo_sdk = pytest.importorskip("scservo_sdk")


def sent_by(desk, action):
    """The bytes that reach the servos."""
    desk.port.heard.clear()
    action()
    deadline = time.monotonic() + 5
    while not desk.port.heard and time.monotonic() < deadline:
        time.sleep(0.005)
    return b"".join(desk.port.heard)


def by_the_driver(desk, servos):
    family = mapping.servo_family(desk.rig)
    with closing(Bus(desk.rig.hardware.port, desk.rig.hardware.baud, family.codec, 2)) as bus:
        ours = family(bus)
        for servo in servos:
            ours.set_up(servo)
        actions = [
            lambda: ours.model_of(1),
            lambda: ours.set_torque(1, True),
            lambda: ours.read(servos),
            lambda: ours.write_goals({servo: (2000 + servo, 625.3) for servo in servos}),
        ]
        return [sent_by(desk, action) for action in actions], ours.read(servos)


@pytest.fixture(autouse=True)
def _patient_sdks(monkeypatch):
    monkeypatch.setattr(scservo_sdk.port_handler, "LATENCY_TIMER", 1000)
    monkeypatch.setattr(dynamixel_sdk.port_handler, "LATENCY_TIMER", 1000)


def test_feetechs_sdk_works_the_emulator_and_sends_what_the_driver_sends(make_desk):
    desk, ids = make_desk("so101"), [1, 2, 3, 4, 5]
    port = scservo_sdk.PortHandler(desk.rig.hardware.port)
    assert port.openPort()
    sdk = scservo_sdk.sms_sts(port)
    assert sdk.ping(3) == (777, 0, 0)
    reader = scservo_sdk.GroupSyncRead(sdk, 40, 26)
    for servo in ids:
        reader.addParam(servo)
        sdk.SyncWritePosEx(servo, 2000 + servo, 625, 254)
    theirs = [
        sent_by(desk, action)
        for action in (
            lambda: sdk.read2ByteTxRx(1, 3),
            lambda: sdk.write1ByteTxRx(1, 40, 1),
            reader.txRxPacket,
            sdk.groupSyncWrite.txPacket,
        )
    ]
    assert sdk.read2ByteTxRx(2, 42) == (2002, 0, 0)
    assert sdk.scs_tohost(sdk.read2ByteTxRx(5, 31)[0], 11) == -622
    assert sdk.read1ByteTxRx(4, 21) == (16, 0, 0)
    position = sdk.ReadPos(4)[0]
    assert (reader.getData(4, 56, 2), reader.getData(4, 62, 1)) == (position, 120)
    port.closePort()

    ours, readings = by_the_driver(desk, ids)
    assert ours == theirs
    assert (readings[4].position, readings[4].voltage) == (position, 12.0)


def test_robotis_sdk_works_the_emulator_and_sends_what_the_driver_sends(make_desk):
    desk = make_desk("paddle")
    port, sdk = dynamixel_sdk.PortHandler(desk.rig.hardware.port), dynamixel_sdk.PacketHandler(2.0)
    assert port.setBaudRate(57600)
    assert sdk.ping(port, 1) == (1030, 0, 0)
    assert sdk.read4ByteTxRx(port, 1, 132) == (round(2048 - 0.75 * 651.9), 0, 0)
    assert sdk.write4ByteTxRx(port, 1, 116, 5000) == (0, 6)  # beyond the position limit
    desk.servo.put(80, 4, 0x00FDFFFF)  # a reply that must be stuffed
    assert sdk.read4ByteTxRx(port, 1, 80) == (0x00FDFFFF, 0, 0)
    reader = dynamixel_sdk.GroupSyncRead(port, sdk, 128, 19)
    writer = dynamixel_sdk.GroupSyncWrite(port, sdk, 108, 12)
    reader.addParam(1)
    writer.addParam(1, list(struct.pack("<iii", 0, 40, 2001)))
    theirs = [
        sent_by(desk, action)
        for action in (
            lambda: sdk.read2ByteTxRx(port, 1, 0),
            lambda: sdk.write1ByteTxRx(port, 1, 64, 1),
            reader.txRxPacket,
            writer.txPacket,
        )
    ]
    assert sdk.read4ByteTxRx(port, 1, 116) == (2001, 0, 0)
    assert reader.getData(1, 144, 2) == 120
    assert sdk.read2ByteTxRx(port, 1, 84) == (800, 0, 0)
    assert sdk.write1ByteTxRx(port, 1, 11, 1) == (0, 7)  # EEPROM is locked while torque is on
    port.closePort()

    ours, readings = by_the_driver(desk, [1])
    assert ours == theirs
    assert (readings[1].voltage, readings[1].temperature) == (12.0, 35)
