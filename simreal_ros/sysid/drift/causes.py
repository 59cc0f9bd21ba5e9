"""What may change on a robot, as priors on the terms of its balance.

Every term may be a little off in any model, and may wander a little on any robot. A cause lets a
few of them jump.
"""

from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.sysid.drift.balance import Balance, Rows

PAYLOAD, FRICTION, DRIVE, DELAY = "payload", "friction", "drive", "delay"
OUTSIDE = "outside"  # a force from outside, such as a cable's: a rival that no model can hold
ALL = "all joints"  # as the part that changes: their drives weaken together when the supply sags

# The least change that counts: of a friction, a drive and the moving mass as a fraction, and in s.
_LEAST = {FRICTION: 0.3, DRIVE: 0.1, PAYLOAD: 0.01, DELAY: 0.004}
# Standard deviations, as multiples of that. Friction and delays wander most, as with heat.
_WANDER, _WANDER_MOST, _JUMP = 0.03, 0.15, 5.0
_ERROR = 0.15  # the fraction by which a model's masses are usually off
_LESS_LIKELY, _UNLIKELY = 3.0, 7.0  # nats against a cause's less usual forms


class Cause(NamedTuple):
    """A way in which a robot may change.

    Attributes:
        kind: ``PAYLOAD``, ``FRICTION``, ``DRIVE``, ``DELAY`` or ``OUTSIDE``.
        part: The link or joint that changes.
        columns: The terms that jump.
        named: Those of them that are reported, by their kind in ``Balance.columns``.
        doubt: The nats by which it is less likely than others beforehand.
    """

    kind: str
    part: str
    columns: Indices
    named: dict[str, int]
    doubt: float = 0.0

    def rivals(self, other: "Cause") -> bool:
        """Whether it names something else, and not the same in another form."""
        if self.kind != other.kind:
            return True
        return (
            self.kind != PAYLOAD and self.part != other.part and ALL not in (self.part, other.part)
        )

    def apart(self) -> list["Cause"]:
        """A change of all drives as one for each joint. Any other stays as it is."""
        if self.part != ALL:
            return [self]
        terms = ((name.rsplit(".", 1), column) for name, column in self.named.items())
        return [Cause(DRIVE, joint, np.array([k]), {term: k}) for (joint, term), k in terms]

    def __str__(self) -> str:
        named = {PAYLOAD: "a payload", DELAY: "the delay", OUTSIDE: "an outside force"}
        return named.get(self.kind, f"the {self.kind} of {self.part}")


class Priors:
    """The sizes of a robot's terms, from its model and the loads in its first equations.

    Attributes:
        causes: All that can be named.
        loads: The size of each joint's load.
        friction: Its dry friction, or a usual one.
        material: The least effort on it that is worth a report, if no parameter explains it.
        error: For each term, the standard deviation of the model's error.
        least: The least change of it that counts. It is 0 for a term that no cause changes.
    """

    def __init__(self, balance: Balance, rows: Rows) -> None:
        columns, count = balance.columns, len(balance.names)
        own = [rows.load[rows.equation == joint] for joint in range(count)]
        loads = np.array([np.sqrt(np.mean(one**2)) if len(one) else 0.0 for one in own])
        self.loads = loads = np.maximum(loads, balance.friction + balance.inertia * balance.units)
        friction, speed = np.maximum(balance.friction, 0.03 * loads), balance.units
        damping = np.maximum(balance.damping, friction / speed)
        servo = np.array([one.kd if one else 0.0 for one in balance.drives])
        self.friction, self.error, self.least = friction, *np.zeros((2, balance.size))
        self.material = 0.5 * friction + 0.03 * loads
        errors = {
            "dry_friction": friction + 0.1 * loads,
            "damping": damping + 0.2 * servo,
            "gain": 0.2,
            "strength": 0.2,
            "armature": 0.3 * balance.inertia,
            "load_friction": 0.05,
            "stribeck": 0.3 * friction,
            "drag": 0.2 * damping / speed,
            "bias": 0.05 * loads + 0.3 * friction,
            "spring": 0.05 * loads,
            "scale": 0.1,
            "offset": 0.3 * loads,
            "delay": [0.01, 1e-4],
        }
        for kind, error in errors.items():
            self.error[columns[kind]] = error
        self.least[columns["dry_friction"]] = _LEAST[FRICTION] * friction
        self.least[columns["damping"]] = _LEAST[FRICTION] * damping
        self.least[columns["bias"]] = self.least[columns["spring"]] = 0.3 * friction + 0.02 * loads
        self.least[columns["gain"]] = self.least[columns["strength"]] = _LEAST[DRIVE]
        self.least[columns["delay"]] = _LEAST[DELAY], _JUMP * _LEAST[DELAY] ** 2
        self._wander = np.full(balance.size, _WANDER)
        self._wander[np.r_[columns["dry_friction"], columns["damping"], columns["delay"]]] = (
            _WANDER_MOST
        )
        self.causes = [Cause(DELAY, "", columns["delay"], {DELAY: columns["delay"][0]})]
        self._of_joints(balance)
        self._of_links(balance)

    @property
    def wander(self) -> Floats:
        """For each term, the standard deviation of changes that do not count."""
        return np.asarray(self._wander * self.least)

    @property
    def jump(self) -> Floats:
        """The same for those that do."""
        return _JUMP * self.least

    def _of_joints(self, balance: Balance) -> None:
        for joint, (name, drive) in enumerate(zip(balance.names, balance.drives, strict=True)):
            forms = [(FRICTION, ["dry_friction"], 0.0), (FRICTION, ["damping"], 0.0)]
            forms += [(FRICTION, ["dry_friction", "damping"], 1.0)]
            forms += [(OUTSIDE, ["bias", "spring"], _UNLIKELY)]
            if drive and (drive.kp or drive.kd):
                forms += [(DRIVE, ["gain"], 0.0), (DRIVE, ["strength"], _LESS_LIKELY)]
            elif drive and drive.gain:
                forms += [(DRIVE, ["strength"], 0.0)]
            for kind, terms, doubt in forms if drive else ():
                named = {term: int(balance.columns[term][joint]) for term in terms}
                self.causes.append(Cause(kind, name, np.array([*named.values()]), named, doubt))
        for term in ("gain", "strength"):
            each = [one for one in self.causes if one.kind == DRIVE and term in one.named]
            if len(named := {f"{one.part}.{term}": one.named[term] for one in each}) > 1:
                doubt = max(one.doubt for one in each)
                self.causes.append(Cause(DRIVE, ALL, np.array([*named.values()]), named, doubt))

    def _of_links(self, balance: Balance) -> None:
        """A payload is looked for on each last link, and on the one before: a gripper's hand."""
        links = balance.tree.links
        mass = sum(links[k].inertial.mass for k in balance.links)
        reach = max(float(np.linalg.norm(links[k].position)) for k in balance.links) / 3
        push = balance.columns["push"]
        self.least[push] = self.error[push] = 10 * _LEAST[PAYLOAD] * mass
        self.causes.append(Cause(OUTSIDE, "", push, dict(zip("xyz", push, strict=True)), _UNLIKELY))
        chains = [balance.movers(k) for k in balance.links]
        inner = {joint for chain in chains for joint in chain[1:]}
        hands = {chain[1] for chain in chains if chain[0] not in inner and len(chain) > 1}
        for place, (k, chain) in enumerate(zip(balance.links, chains, strict=True)):
            columns = balance.columns["links"][place]
            size = max(reach, float(np.linalg.norm(links[k].inertial.centre)), 0.02)
            shape = np.repeat([1, size, size**2], [1, 3, 6])
            self.error[columns] = _ERROR * links[k].inertial.mass * shape
            first = [one[0] for one in chains].index(chain[0]) == place
            if first and (chain[0] not in inner or chain[0] in hands):
                self.least[columns] = _LEAST[PAYLOAD] * mass * shape
                self.error[columns] += 2 * self.least[columns] * (chain[0] not in inner)
                named, doubt = {PAYLOAD: int(columns[0])}, _UNLIKELY * (chain[0] in inner)
                if len(chain) == 1 and not balance.tree.joints[chain[0]].sliding:
                    # A hinge alone feels only a load's moments, and much as it does its drive.
                    lever = max(2 * float(np.linalg.norm(links[k].inertial.centre)), 0.02)
                    shape = np.repeat([1, lever, lever**2], [1, 3, 6])
                    self.least[columns] = _LEAST[DRIVE] / 2 * links[k].inertial.mass * shape
                    named = {f"moment {n}": int(one) for n, one in enumerate(columns[1:])}
                self.causes.append(Cause(PAYLOAD, links[k].name, columns, named, doubt))
