import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simreal_ros import Rig
from simreal_ros.drivers.emulator.servo import Motor
from simreal_ros.drivers.emulator.sts3215 import Sts3215
from simreal_ros.drivers.emulator.xm430 import Xm430
from simreal_ros.drivers.servo import packets
from simreal_ros.drivers.servo.packets import DynamixelCodec, FeetechCodec, Reply
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.world import World

MAKES = pytest.mark.parametrize(
    ("codec", "kind"), [(FeetechCodec(), Sts3215), (DynamixelCodec(), Xm430)]
)
# Bytes that look like headers, lengths and stuffing are what trips a parser.
awkward = st.lists(
    st.sampled_from([b"\xff\xff", b"\xff\xff\xfd", b"\xff\xff\xfd\x00", b"\xfd", b"\x07", b"\x55"])
    | st.binary(max_size=3),
    max_size=12,
).map(b"".join)

PHYSICS = Physics(Rig.load("paddle"), World.load("paddle"))


def from_servo(kind, data):
    return kind(7, Motor(PHYSICS, 0, 0.0, 1.0, 12.0)).reply(data)


@pytest.mark.parametrize(
    ("codec", "instruction", "parameters", "expected"),
    [
        (FeetechCodec(), packets.PING, "", "FF FF 01 02 01 FB"),
        (DynamixelCodec(), packets.PING, "", "FF FF FD 00 01 03 00 01 19 4E"),
        # The maker's SDK fails to stuff this one.
        (
            DynamixelCodec(),
            packets.WRITE,
            "74 00 FF FF FD 00",
            "FF FF FD 00 01 0A 00 03 74 00 FF FF FD FD 00 21 E7",
        ),
    ],
)
def test_the_published_examples(codec, instruction, parameters, expected):
    assert codec.encode(1, instruction, bytes.fromhex(parameters)) == bytes.fromhex(expected)


@MAKES
@settings(max_examples=400)
@given(garbage=awkward, data=awkward, cut=st.integers(0, 60), chunk=st.integers(1, 40))
def test_the_next_good_reply_is_found_after_any_garbage(codec, kind, garbage, data, cut, chunk):
    packet = from_servo(kind, data)
    stream = garbage + from_servo(kind, b"other" + data)[: min(cut, len(packet) - 3)] + packet
    buffer, found = bytearray(), []
    for start in range(0, len(stream), chunk):
        buffer += stream[start : start + chunk]
        while reply := codec.take(buffer, lambda r, _: r.id == 7 and len(r.data) == len(data)):
            found.append(reply)
    assert found == [Reply(7, 0, data)]


@MAKES
@given(data=st.binary(min_size=1, max_size=20), where=st.integers(0), bit=st.integers(0, 7))
def test_no_reply_with_a_flipped_bit_is_taken(codec, kind, data, where, bit):
    packet = bytearray(from_servo(kind, data))
    packet[where % len(packet)] ^= 1 << bit
    assert codec.take(packet, lambda reply, _: len(reply.data) == len(data)) is None


@MAKES
@given(st.lists(awkward, max_size=40))
def test_garbage_does_not_pile_up(codec, kind, chunks):
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk * 20
        assert codec.take(buffer, lambda *_: False) is None
        assert len(buffer) <= codec.longest


@MAKES
@given(garbage=st.binary(max_size=20).map(lambda data: data.replace(b"\xff", b"")), data=awkward)
def test_the_emulator_reads_what_the_driver_writes(codec, kind, garbage, data):
    received = bytearray(garbage + codec.encode(3, packets.WRITE, data))
    assert list(kind.requests(received)) == [(3, packets.WRITE, data)]
