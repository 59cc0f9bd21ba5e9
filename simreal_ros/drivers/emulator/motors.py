"""Geared DC motors under proportional control, as hobby servos are. Units are SI, at the shaft.

The STS3215's figures are those that Rhoban/bam identified (model M3). The XM430-W210's follow from
its data sheet, except for its rotor's inertia and its friction, which are guesses. Left out: the
firmware's D term and overload protection, and the flex of the links.
"""

import math
from typing import NamedTuple

_TICK = math.tau / 4096
_HIGHEST_FOR_7V4 = 8.4  # V


class MotorModel(NamedTuple):
    """A servo's motor, gear and firmware limits, as a simulator needs them.

    Attributes:
        stall: The torque at full duty and at rest, in N m.
        back_emf: The torque lost per unit of speed, in N m s/rad.
        duty: The fraction of the supply that a radian of error asks for, per unit of P gain.
        gain: The P gain that users' servos are likely to hold.
        rotor: The rotor's inertia at the shaft, in kg m².
        friction: The dry friction without a load, in N m.
        load_friction: What each N m of load adds to that.
        viscous: The viscous friction, in N m s/rad.
        top_speed: The most that the firmware's profile reaches, in rad/s.
        acceleration: That profile's limit, in rad/s².
    """

    stall: float
    back_emf: float
    duty: float
    gain: int
    rotor: float
    friction: float
    load_friction: float
    viscous: float
    top_speed: float
    acceleration: float


def sts3215(volts: float) -> MotorModel:
    """The STS3215 on this supply, with LeRobot's P gain of 16.

    Above 8.4 V it is the 12 V winding, and else the 7.4 V one.
    """
    if volts > _HIGHEST_FOR_7V4:
        constant, ohms, duty, mechanics = 2.305, 3.448, 0.1838, (0.0226, 0.17, 0.211, 0.0168, 4.9)
    else:
        constant, ohms, duty, mechanics = 1.265, 2.453, 0.1957, (0.0235, 0.056, 0.212, 0.0315, 5.07)
    stall = 0.97 * volts * constant / ohms
    return MotorModel(stall, constant**2 / ohms, duty / 0.97, 16, *mechanics, 25400 * _TICK)


def xm430(volts: float) -> MotorModel:
    """The XM430-W210 on this supply.

    It gives 3 N m and 77 rpm at 12 V. Each tick of error adds P / 128 to a duty of at most 885.
    """
    unloaded, friction = 77 * math.tau / 60, 0.05
    return MotorModel(
        stall=3.0 * volts / 12,
        back_emf=(3.0 - friction) / unloaded,
        duty=1 / (128 * 885 * _TICK),
        gain=800,
        rotor=0.005,
        friction=friction,
        load_friction=0.1,
        viscous=0.0,
        top_speed=unloaded * volts / 12,
        acceleration=1e4,
    )
