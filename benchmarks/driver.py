"""The driver's control cycle beside the makers' SDKs, on the same emulated bus.

A cycle is one write of every servo's goal and one read of every servo's state. The driver's also
samples the trajectory and makes the guard's checks. The emulator runs in a process of its own.
A pty has no wire time: at 57600 baud a real bus adds 13 ms a cycle, and at 1 Mbaud 1 to 2 ms.
"""

import multiprocessing
import struct
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import dynamixel_sdk
import numpy as np
import scservo_sdk
from common import table

from simreal_ros import Rig
from simreal_ros.drivers import motions
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.emulator.bench import prepare
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.mover import MotionWatch
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.trials.guard import BoxGuard
from simreal_ros.pushing.worlds import emulator as bench
from simreal_ros.pushing.worlds.world import World

Cycle = Callable[[], object]
CYCLES, PACED_RATE = 1000, 100


def serve(name: str, settings: list[str]) -> None:
    bench.EmulatedBench(Rig.load(name, settings), World.load(name))
    time.sleep(600)


@contextmanager
def ours(rig: Rig) -> Iterator[Cycle]:
    arm = ServoArm(rig)
    guard = BoxGuard(rig, arm, box=None)
    arm.connect()
    here = guard.cycle(time.monotonic()).positions
    arm.engage()
    crawl = motions.slow_move(rig, [here, here + 0.05 * (np.arange(len(here)) == 0)])
    crawl.times[-1] = 59
    watch = MotionWatch(rig, Clearance(rig, StrikePlanner(rig).home), crawl)
    guard.state = State.HOMING
    guard._mover.start(watch, time.monotonic())
    yield lambda: guard.cycle(time.monotonic())
    assert guard.state is State.HOMING, guard.reason
    arm.close()


@contextmanager
def makers(rig: Rig) -> Iterator[Cycle]:
    if rig.hardware.protocol == "feetech":
        port = scservo_sdk.PortHandler(rig.hardware.port)
        sdk = scservo_sdk.sms_sts(port)
        reader, writer = scservo_sdk.GroupSyncRead(sdk, 56, 10), sdk.groupSyncWrite
        goal = struct.pack("<BHHH", 0, 2048, 0, 5)
    else:
        port, sdk = dynamixel_sdk.PortHandler(rig.hardware.port), dynamixel_sdk.PacketHandler(2.0)
        reader = dynamixel_sdk.GroupSyncRead(port, sdk, 128, 19)
        writer = dynamixel_sdk.GroupSyncWrite(port, sdk, 108, 12)
        goal = struct.pack("<iii", 0, 1, 2048)
    port.setBaudRate(rig.hardware.baud)
    ids = range(1, len(rig.chain.names) + 1)
    for servo in ids:
        reader.addParam(servo)

    def cycle() -> object:
        writer.clearParam()
        for servo in ids:
            writer.addParam(servo, list(goal))
        writer.txPacket()
        return reader.txRxPacket()

    yield cycle
    port.closePort()


def measure(cycle: Cycle) -> list[float]:
    """Cycles a second flat out; then, at a steady rate, the p99 jitter in ms and the CPU share."""
    started = time.perf_counter()
    for _ in range(CYCLES):
        cycle()
    flat_out = CYCLES / (time.perf_counter() - started)
    started, cpu, ends = time.perf_counter(), time.process_time(), []
    for index in range(CYCLES):
        time.sleep(max(started + index / PACED_RATE - time.perf_counter(), 0))
        cycle()
        ends.append(time.perf_counter())
    jitter = np.percentile(np.abs(np.diff(ends) - 1 / PACED_RATE), 99)
    return [flat_out, 1e3 * jitter, 100 * (time.process_time() - cpu) / (ends[-1] - started)]


def rows(name: str) -> list[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        settings = prepare(Rig.load(name), Path(folder))
        rig = Rig.load(name, settings)
        emulator = multiprocessing.get_context("spawn").Process(target=serve, args=(name, settings))
        emulator.start()
        try:
            while not Path(rig.hardware.port).exists() and emulator.is_alive():
                time.sleep(0.1)
            results = []
            for client in (ours, makers):
                with client(rig) as cycle:
                    results.append(np.array(measure(cycle)))
        finally:
            emulator.kill()
    labelled = zip(
        ("driver", "maker's SDK", "ratio"), (*results, results[0] / results[1]), strict=True
    )
    return [
        [f"{name}: {label}", *(f"{value:.4g}" for value in row.round(2))] for label, row in labelled
    ]


if __name__ == "__main__":
    header = ["", "cycles a second", "p99 jitter at 100 Hz (ms)", "CPU at 100 Hz (%)"]
    table(header, rows("so101") + rows("paddle"))
