"""The servo protocols that a rig's ``hardware.protocol`` may name."""

from dataclasses import dataclass

from simreal_ros.common.registry import Registry


@dataclass(frozen=True)
class ServoProtocol:
    name: str
    driver: str  # a ``hardware.servos.Servos``
    emulator: str = ""  # a ``sim.emulator.device.Device``; without one, the emulator refuses it
    motor: str = ""  # gives a ``sim.mujoco.motors.MotorModel`` for a voltage; MuJoCo needs one


PROTOCOLS = Registry(
    "servo protocol",
    ServoProtocol(
        "feetech",
        "simreal_ros.drivers.servo.feetech:FeetechServos",
        "simreal_ros.drivers.emulator.sts3215:Sts3215",
        "simreal_ros.drivers.emulator.motors:sts3215",
    ),
    ServoProtocol(
        "dynamixel",
        "simreal_ros.drivers.servo.dynamixel:DynamixelServos",
        "simreal_ros.drivers.emulator.xm430:Xm430",
        "simreal_ros.drivers.emulator.motors:xm430",
    ),
)
