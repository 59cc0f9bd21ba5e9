"""Chooses which of a table's columns make up its bodies and its joints."""

from simreal_ros.errors import InputError, listed
from simreal_ros.records.selection import Selection
from simreal_ros.records.series import UNNAMED
from simreal_ros.records.table import series_headings as names
from simreal_ros.records.table.headings import Key
from simreal_ros.records.table.sheet import Found, Sheet

T, BODY, JOINT, ERROR = Key("t"), Key("body"), Key("joint"), Key("systematic_error")
_WHOLES = (("x", "y"), ("z",), names.TURN, names.VELOCITY, names.ANGULAR_VELOCITY)


def bodies(found: Found) -> list[str]:
    return [key.owner for key in found if key.name == "x" and Key("y", key.owner) in found]


def joints(found: Found) -> list[str]:
    return [key.owner for key in found if key.name == "position"]


def fits(found: Found) -> bool:
    timed = T in found or any(key.name == "sec" for key in found)
    commanded = any(Key("command", joint) in found for joint in joints(found))
    return timed and bool(bodies(found) or commanded or any(joints(found)))


def chosen(sheet: Sheet, present: list[str], selection: Selection) -> list[str]:
    """The bodies that the user names, or else all."""
    wanted = [*selection.frames, *selection.topics]
    picked = []
    for name in wanted:
        ending = "/" + names.owner_named(name).lower()
        if not (matches := [body for body in present if f"/{body.lower()}".endswith(ending)]):
            named = listed([body for body in present if body])
            has = f"It has: {named}" if named else "It names none"
            raise InputError(f"{sheet.path} has no body '{name}'. {has}")
        picked += matches
    return list(dict.fromkeys(picked)) if wanted else present


def wanted(sheet: Sheet, found: Found, selection: Selection) -> Found:
    """Plain ``x`` and ``y``, or a plain ``position``, leave no doubt of what the table is about."""
    some_bodies, some_joints = bodies(found), joints(found)
    picking = selection.frames or selection.topics
    if UNNAMED in some_bodies and (BODY in found or not picking):
        some_bodies = [UNNAMED]
    elif some_bodies:
        some_bodies = chosen(sheet, some_bodies, selection)
    if UNNAMED in some_joints:
        plain = Key("command") in found or not some_bodies
        some_joints = [UNNAMED] if plain else [joint for joint in some_joints if joint]
    if UNNAMED in some_joints and UNNAMED not in some_bodies and BODY in found:
        found = {JOINT: found[BODY]} | found  # a 'name' is then the joint's

    keys = [T, Key("trial"), Key("run")]
    keys += [BODY] * (UNNAMED in some_bodies) + [JOINT] * (UNNAMED in some_joints)
    keys += [ERROR] * bool(some_bodies)
    for body in some_bodies:
        for whole in _WHOLES:
            if all(Key(name, body) in found for name in whole):
                keys += [Key(name, body) for name in whole]
    keys += [Key(name, joint) for joint in some_joints for name in names.OF_JOINT]
    keys += [Key(name) for name in names.EXTRAS if some_joints]
    # Each topic's stamps may be on a clock of its own, so only a lone body's are of use.
    stamped = some_bodies[0] if len(some_bodies) == 1 and not some_joints else None
    if T not in found and (stamped is None or Key("sec", stamped) not in found):
        stamped = next(key.owner for key in found if key.name == "sec")
    if stamped is not None and Key("sec", stamped) in found:
        keys += [Key("sec", stamped), Key("nanosec", stamped)]
    return {key: found[key] for key in keys if key in found}
