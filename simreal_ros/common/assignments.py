"""Reads the options that are written as ``NAME=VALUE``, for a command and for a node alike."""

from collections.abc import Sequence

from simreal_ros.common.errors import InputError


def matches(given: Sequence[str]) -> dict[str, str]:
    """Those of ``--match``: the model's name for each recorded one."""
    if bad := [text for text in given if "=" not in text]:
        raise InputError(f"--match {bad[0]}: write RECORDED=MODEL, as in --match rigid_body_1=cube")
    return {name.strip(): own.strip() for name, _, own in (text.partition("=") for text in given)}


def gains(given: Sequence[str]) -> dict[str, tuple[float, float]] | None:
    """Those of ``--pd``: kp and kd by pattern, or None if there are none."""
    found = {}
    for text in given:
        joint, _, numbers = text.rpartition("=")
        try:
            kp, kd = map(float, numbers.split(","))
        except ValueError:
            raise InputError(f"--pd {text}: write [JOINT=]KP,KD, as in --pd 20,0.5") from None
        found[joint.strip() or "*"] = kp, kd
    return found or None


def columns(given: Sequence[str]) -> dict[str, str]:
    """Those of ``--column``: the source's own header or topic for each name."""
    found = {}
    for text in given:
        name, _, header = map(str.strip, text.partition("="))
        if not (name and header):
            raise InputError(f"--column {text}: write NAME=HEADER, as in --column speed=v0")
        if name in found:
            raise InputError(f"--column names '{name}' twice")
        found[name] = header
    return found
