"""The servos' supply voltage, which decides how fast the arm can strike."""

from contextlib import closing, suppress

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import wiring
from simreal_ros.hardware.arm import Fault
from simreal_ros.hardware.bus import Bus

_TRIES = 3
_LEAST = 3.0  # V: no servo runs on less


def measure(rig: Rig) -> float | None:
    """The lowest voltage that a servo reports, or None if none can be asked. It only reads."""
    with suppress(InputError):
        family, ids = wiring.family(rig), [wire.id for wire in wiring.load(rig)]
        with closing(Bus(rig.hardware.port, rig.hardware.baud, family.codec)) as bus:
            for _ in range(_TRIES):
                readings = family(bus).read(ids).values()
                if volts := [one.voltage for one in readings if one.voltage >= _LEAST]:
                    return min(volts)
    return None


def is_low(rig: Rig, volts: float | None) -> bool:
    """Whether this voltage calls for the rig's ``hardware.low_supply`` range."""
    return volts is not None and volts < rig.hardware.low_supply.get("below", 0.0)


def check(rig: Rig, volts: float) -> None:
    """Raises if the rig would ask for more speed than the servos have at this voltage."""
    if is_low(rig, volts) and not is_low(rig, rig.hardware.supply):
        low = rig.hardware.low_supply
        raise Fault(
            f"the servos have {volts:.1f} V, and the rig's range needs {low['below']:g} V: check "
            f"the supply, or set hardware.supply={volts:.1f} for targets up to {low['target']:g} m"
        )
