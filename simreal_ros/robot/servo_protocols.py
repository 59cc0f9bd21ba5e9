"""The servo protocols that ``hardware.protocol`` may name. Add a family of servos here."""

from dataclasses import dataclass

from simreal_ros.common.registry import Registry


@dataclass(frozen=True)
class ServoProtocol:
    """A family of servos. Its code is named as ``module:name``, and imported only if it is used.

    Attributes:
        name: What ``hardware.protocol`` calls it.
        driver: A subclass of ``drivers.servo.servos.Servos``.
        emulator: A subclass of ``drivers.emulator.servo.Device``. The emulator needs one.
        motor: A function from a voltage to a ``MotorModel``. MuJoCo needs one.
    """

    name: str
    driver: str
    emulator: str = ""
    motor: str = ""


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
