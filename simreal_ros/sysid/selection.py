"""Decides what is fitted, and what the inverse dynamics settle before any rollout."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.engines import parameters
from simreal_ros.engines.parameters import DELAY, Parameter, Values
from simreal_ros.engines.simulator import Episode, Simulator, held
from simreal_ros.sysid import sharing
from simreal_ros.sysid.inverse_dynamics import equations
from simreal_ros.sysid.problem import Trials
from simreal_ros.sysid.regression import Bounded, DynamicsFit, JointTerm, regress
from simreal_ros.sysid.sharing import MOTOR_KINDS

_PAYLOAD, _OWN = ("payload", "payload_position", "payload_radius"), ("mass", "centre", "inertia")
_OF_DRIVE = ("gain", "velocity_gain", "force_limit", *MOTOR_KINDS)
_OF_STANDING = ("damping", "dry_friction", "armature", "offset", DELAY, *MOTOR_KINDS)
_OF_FEET = ("friction", "contact_time")
_CALIBRATED = 0.06  # of the usual prior of an offset: a robot that can stand has small ones
_TRUSTED = 0.3  # the fraction of the efforts that the regression may leave unexplained
_WEAKEST = 2.5  # the factor by which a motor whose gains are known may be off
_USUAL_DELAY = 0.03  # s
_BLOCKS = 12  # of a log, which err independently
_OBEYED = 0.4  # the fraction by which a measured effort may differ from the commanded one
_FEWEST_JOINTS = 4  # of an arm whose commands alone are searched for a payload


@dataclass(frozen=True)
class Plan:
    """How a model is to be fitted.

    Attributes:
        fitted: The parameters that rollouts fit.
        settled: Those that the inverse dynamics settle, with their values.
        start: Values, by each member's name, from which least squares may start.
        trusted: Whether ``start`` is so good that no global search is needed.
        scatter: By name, the 95% by which single joints differ from the value that they share.
        notes: For the user.
        loaded: A standing robot's load frictions, and the joints' other values that go with them.
        with_load: The regression's held-out error with those, as a fraction of that without.
    """

    fitted: list[Parameter]
    settled: dict[Parameter, Bounded] = field(default_factory=dict)
    start: dict[str, float] = field(default_factory=dict)
    trusted: bool = False
    scatter: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    loaded: dict[str, float] = field(default_factory=dict)
    with_load: float = 1.0

    @property
    def values(self) -> dict[str, float]:
        """The settled values that differ from the model's own, as an engine takes them."""
        return {
            name: value
            for parameter, found in self.settled.items()
            if found.mean != parameter.start
            for name, value in parameter.shared_out(found.mean).items()
        }


class Planner:
    """Chooses the parameters for a model and its trials.

    Attributes:
        recorded: The names of the bodies and the joints in the trials.
        offered: All the parameters that bear on them.

    Raises:
        InputError: ``fit`` is malformed or names no parameter, or the model has none to fit.
    """

    def __init__(self, model: Simulator, trials: Trials, fit: Sequence[str], known: Values) -> None:
        episodes = [one for trial in trials.values() for one in trial]
        self.recorded = {name for one in episodes for name in (*one.bodies, *one.joints)}
        commanded = {name for one in episodes for name, own in one.joints.items() if own.command}
        self.offered = _offered(model, self.recorded, bool(commanded))
        chosen = parameters.select(self.offered, fit)
        self._chosen = [one for one in chosen if one.name not in known]
        if not self._chosen:
            raise InputError(
                f"{model.files.path} has nothing to fit for {', '.join(sorted(self.recorded))}"
            )
        self._model, self._known, self._named = model, known, bool(fit)
        joints = [model.joints[name] for name in commanded]
        self._under_torque = any(joint.interface is Interface.EFFORT for joint in joints)
        stated = bool(model.standing) or any(joint.looped for joint in joints)
        logged = all(one.sensed.efforts.keys() >= commanded for one in episodes)
        self._measured = logged and not (stated or self._under_torque)
        self._gears = dict(_gears(model, episodes, self._chosen)) if logged and not fit else {}
        self._chosen = [one for one in self._chosen if one not in self._gears]
        if model.wheeled and not fit:
            self._chosen = sharing.shared(self._chosen, model.joints, ())
        self._gains_known = stated or self._under_torque
        telling = self._measured or self._under_torque or len(joints) >= _FEWEST_JOINTS
        self._regressed = bool(
            model.tree
            and commanded
            and all(one.divisible for one in episodes)
            and (stated or any(joint.like for joint in joints) or (telling and len(joints) > 1))
        )

    def plan(self, trials: Trials, offsets: Values, earlier: Plan | None = None) -> Plan:
        """The plan that these trials lead to, if the encoders have these offsets.

        With an ``earlier`` plan, only its settled values are estimated again.
        """
        if self._model.wheeled:  # least squares finds its few values, which a search may trap
            return earlier or Plan(self._chosen, start={DELAY: _USUAL_DELAY}, trusted=True)
        if not self._regressed or (earlier and not earlier.settled):
            return earlier or Plan(self._chosen)
        hypotheses = list(self._hypotheses())
        if earlier:
            used = {one.name for one in (*earlier.fitted, *earlier.settled)}
            hypotheses = [
                max(hypotheses, key=lambda some: ({p.name for p in some} <= used, len(some)))
            ]
        if not (found := self._regress(trials, hypotheses, offsets)):
            return earlier or Plan(self._chosen)
        plan = self._plan(found)
        if earlier:
            settled = {p: plan.settled.get(p, v) for p, v in earlier.settled.items()}
            return replace(earlier, settled=settled, loaded=plan.loaded, with_load=plan.with_load)
        return plan

    def _regress(
        self, trials: Trials, hypotheses: Sequence[Sequence[Parameter]], offsets: Values
    ) -> DynamicsFit | None:
        model = self._model
        assert model.tree
        names = [*self._known, *(one.name for some in hypotheses for one in some)]
        parts = {name.rpartition(".")[0] for name in names}
        links = [index for index, link in enumerate(model.tree.links) if link.name in parts]
        if not (found := equations(model, trials, links, offsets, self._measured)):
            return None
        free = not self._under_torque or bool(model.standing)
        free = free and any(one.kind in _OF_DRIVE for one in self._chosen)
        fitted = regress(
            model,
            found,
            self.offered,
            hypotheses,
            self._known,
            [False, True] if self._measured else [free],
        )
        if self._gains_known and not 1 / _WEAKEST < fitted.motor.mean < _WEAKEST:
            # The links' masses then explain too little of the efforts to give them a scale.
            return regress(model, found, self.offered, hypotheses, self._known, [False])
        return fitted

    def _hypotheses(self) -> Iterator[list[Parameter]]:
        """Which masses may differ from the model's: none, a payload, or links' own."""
        tree, joints = self._model.tree, self._model.joints
        assert tree
        if self._named:
            yield [one for one in self._chosen if one.kind in _PAYLOAD + _OWN]
            return

        def of(links: Sequence[str], kinds: Sequence[str]) -> list[Parameter]:
            own = (one for one in self.offered if one.name.rpartition(".")[0] in links)
            return [one for one in own if one.kind in kinds and one.name not in self._known]

        if base := self._model.standing:
            loaded = [] if f"{base}.mass" in self._known else of([base], _PAYLOAD)
            weighed = f"{base}.payload" in self._known
            yield from filter(None, [loaded])
            yield from [] if weighed else [of([base], _OWN)]
            return
        moved = [one.owner for one in self.offered if one.kind == "mass" and one.owner in joints]
        links = {one.owner: one.name[:-5] for one in self.offered if one.kind == "mass"}
        likes = [joints[name].like for name in moved]
        every = [replace(one, doubted=True) for one in of([links[name] for name in moved], _OWN)]
        if self._gears and not any(likes):  # no loop hides the inertias, and the scale is known
            yield every
            return
        yield []
        for end in _ends(self._model):
            if end in links and (not joints[end].like or likes.count(joints[end].like) <= 2):
                yield of([links[end]], _PAYLOAD) or of([links[end]], _OWN)
        if self._under_torque and not any(likes):
            yield every

    def _plan(self, found: DynamicsFit) -> Plan:
        model, trusted = self._model, found.unexplained < _TRUSTED
        sure = bool(model.standing or self._gears)  # of which masses are to be fitted
        inertial = found.inertial if trusted or sure else {}
        chosen = self._chosen
        if inertial and not self._named:
            chosen = [*(one for one in chosen if one.kind not in _OWN), *inertial]
        if self._gains_known and trusted and not self._named:
            chosen = [
                _with_room(one, found.joints.get(_term(one) or ("", ""), 0)) for one in chosen
            ]
        terms = {one.name: term for one in chosen if (term := _term(one))}
        apart = {
            name
            for name, term in terms.items()
            if term in found.unlike or (term[1] == "drive" and self._measured)
        }
        start = {one.name: value.mean for one, value in inertial.items()}
        if not self._measured:
            start[DELAY] = found.delay
            for one in (one for one in chosen if terms.get(one.name) in found.joints):
                value = max(found.joints[terms[one.name]], 0.0)
                scales = one.kind in _OF_DRIVE
                start[one.name] = (
                    one.start if one.kind == "force_limit" else value * (one.start if scales else 1)
                )
        settled = dict(inertial) if self._measured else dict(self._gears)
        if model.standing:
            settled = {p: v for p, v in inertial.items() if not p.name.endswith(("_x", "_y"))}
            if motors := [p for p in chosen if p.kind in MOTOR_KINDS and p.name not in apart]:
                motor = sharing.merged(motors, f"joints.{motors[0].kind}")
                settled[motor] = Bounded(*(motor.start * value for value in found.motor))
            if trusted and not self._named:
                rotors = [one for one in chosen if one.kind == "armature"]
                settled |= _armatures(sharing.shared(rotors, model.joints, apart), found)
        taken = {one.name for own in settled for one in own.members or [own]}
        fitted = sharing.shared(
            [one for one in chosen if one.name not in taken], model.joints, apart
        )
        scatter = {
            one.name: found.scatter[terms[one.name]] * (one.start if one.kind in _OF_DRIVE else 1)
            for one in chosen
            if terms.get(one.name) in found.scatter
        }
        loaded = {}
        if model.standing and trusted:
            own = {t: v for t, v in (found.joints | found.loaded).items() if t[1] != "drive"}
            loaded = {".".join(term): max(value, 0.0) for term, value in own.items()}
        useful = sure or (trusted and (self._gains_known or inertial))
        trusted = bool(model.standing) or (trusted and self._gains_known)
        plan = Plan(fitted, _significant(settled), start if useful else {}, trusted, scatter)
        return replace(
            plan, notes=list(self._notes(found)), loaded=loaded, with_load=found.with_load
        )

    def _notes(self, found: DynamicsFit) -> Iterator[str]:
        joints, differences = self._model.joints, dict[str, list[str]]()
        for name, kind in found.unlike:
            others = [
                value
                for (other, term), value in found.joints.items()
                if term == kind and other != name and joints[other].like == joints[name].like
            ]
            more = "more" if found.joints[name, kind] > np.median(others) else "less"
            what = "motor strength" if kind == "drive" else kind.replace("_", " ")
            differences.setdefault(name, []).append(f"{more} {what}")
        for name, each in differences.items():
            yield f"'{name}' is unlike the same joint of other limbs: it has {' and '.join(each)}"
        if self._measured and found.unexplained >= _TRUSTED:
            yield (
                f"the logged efforts are not used: the model leaves {found.unexplained:.0%} "
                "of them unexplained. They must be in N m or N, with the joints' own signs"
            )
        elif self._measured and found.motor.mean != 1 and abs(found.motor.mean - 1) > 0.01:
            yield (
                f"the logged efforts are {1 / found.motor.mean:.2f} times what the model's links "
                "take. The links' masses are taken to be right"
            )


def _offered(model: Simulator, recorded: set[str], commanded: bool) -> list[Parameter]:
    """The parameters that bear on these bodies and joints, and the delay if any has commands."""
    offered = model.parameters(recorded)
    if model.self_contained:
        return offered
    if commanded:
        offered.append(parameters.delay(model.delay))
    offered += [
        parameters.encoder_offset(name, model.files.offsets.get(name, 0.0))
        for name, joint in model.joints.items()
        if name in recorded and not joint.sliding
    ]
    if not model.standing:
        return offered
    return [
        replace(
            one,
            by_default=one.kind in _OF_FEET
            if one.group.startswith("feet")
            else one.kind in _OF_STANDING and one.owner != model.standing,
            spread=_CALIBRATED if one.kind == "offset" else 1.0,
        )
        for one in offered
    ]


def _armatures(rotors: Sequence[Parameter], found: DynamicsFit) -> dict[Parameter, Bounded]:
    """A standing robot's, which windows from uncertain states would make a third too large.

    One that is less than the model's own is left to the rollouts, which show if it is stable.
    """
    sides = [1 + side * 2 * found.unexplained for side in (0, -1, 1)]
    return {
        one: Bounded(*(value * side for side in sides))
        for one in rotors
        if (value := found.joints.get((one.owner, "armature"), 0.0)) > one.start
    }


def _gears(
    model: Simulator, episodes: Sequence[Episode], chosen: Sequence[Parameter]
) -> Iterator[tuple[Parameter, Bounded]]:
    """The constants of motors that take efforts, from the efforts that they were measured to make.

    One that is far from the model's is left out: its efforts may be currents.
    """
    for gear in (one for one in chosen if one.kind == "gear"):
        pairs = [
            (one.sensed.efforts[gear.owner], gear.start * held(state.command, one.times))
            for one in episodes
            if (state := one.joints.get(gear.owner)) and state.command
        ]
        if not pairs or model.joints[gear.owner].looped or model.standing:
            continue
        made, asked = np.hstack(pairs)
        blocks = zip(*(np.array_split(one, _BLOCKS) for one in (made, asked)), strict=True)
        products, squares = np.array([(one @ other, other @ other) for one, other in blocks]).T
        ratio = products.sum() / (squares.sum() + 1e-30)
        margin = 2.2 * np.linalg.norm(products - ratio * squares) / (squares.sum() + 1e-30)
        # An effort that is only the command again was not measured.
        if abs(ratio - 1) + margin < _OBEYED and np.std(made - asked) > 0.01 * np.std(asked):
            yield gear, Bounded(*(gear.start * (ratio + side * margin) for side in (0, -1, 1)))


def _ends(model: Simulator) -> list[str]:
    """The joints of the last two links of each chain: the very last may be a gripper's finger."""
    assert model.tree
    above: dict[int, list[str]] = {0: []}
    for index, link in enumerate(model.tree.links[1:], 1):
        above[index] = above[link.parent] + ([link.joint.name] if link.joint else [])
    inner = {name for chain in above.values() for name in chain[:-1]}
    chains = [chain for chain in above.values() if chain and chain[-1] not in inner]
    return list(dict.fromkeys(name for chain in chains for name in chain[:-3:-1]))


def _term(parameter: Parameter) -> JointTerm | None:
    """The term of the inverse dynamics that a joint's parameter scales."""
    if parameter.kind in _OF_DRIVE:
        return parameter.owner, "drive"
    own = parameter.kind in ("armature", "damping", "dry_friction")
    return (parameter.owner, parameter.kind) if own else None


def _with_room(parameter: Parameter, value: float) -> Parameter:
    """A friction or an armature whose prior suits this value. A light link may have large gears."""
    if parameter.kind in _OF_DRIVE or not parameter.offset or parameter.low:
        return parameter
    wider = Parameter.around(parameter.owner, parameter.kind, parameter.start, max(value, 1e-12))
    return replace(
        parameter, offset=max(parameter.offset, wider.offset), high=max(parameter.high, wider.high)
    )


def _significant(settled: Mapping[Parameter, Bounded]) -> dict[Parameter, Bounded]:
    """Puts the values back to the model's own if every interval holds that."""
    sizes = {one: found for one, found in settled.items() if one.kind not in _PAYLOAD[1:]}
    if any(not found.low <= one.start <= found.high for one, found in sizes.items()):
        return dict(settled)
    return {one: found._replace(mean=one.start) for one, found in settled.items()}
