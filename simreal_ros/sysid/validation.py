"""Replays a recording in a model, and says how far off that is."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple

from simreal_ros.common.documents import Document
from simreal_ros.data.recording import Selection, TrialId
from simreal_ros.engines.parameters import Values
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid import problem, residuals
from simreal_ros.sysid.episodes import Trials
from simreal_ros.sysid.problem import File
from simreal_ros.sysid.residuals import Deviation, Error
from simreal_ros.sysid.rollouts import RolloutRunner, playing


class Replay(NamedTuple):
    """One trial's episodes, with what the engine made of each."""

    episodes: Sequence[Episode]
    tracks: Sequence[Rollout | None]
    deviations: list[Deviation]


@dataclass(frozen=True)
class Validation:
    """Each error has those that apply of ``position`` (m), ``rotation`` and ``joints`` (rad)."""

    engine: str
    replays: dict[TrialId, Replay] = field(repr=False)
    sliding: set[str]  # the joints whose errors are in metres
    notes: list[str]

    @classmethod
    def of(
        cls, player: RolloutRunner, values: Values, trials: Trials, notes: Sequence[str] = ()
    ) -> "Validation":
        (replays,) = player.play([values], list(trials.values()), _replay)
        sliding = {name for name, joint in player.model.joints.items() if joint.sliding}
        named = dict(zip(trials, replays, strict=True))
        return cls(player.model.engine, named, sliding, list(notes))

    @property
    def error(self) -> Error:
        return residuals.error(replay.deviations for replay in self.replays.values())

    @property
    def by_trial(self) -> dict[TrialId, Error]:
        return {name: residuals.error([one.deviations]) for name, one in self.replays.items()}

    @property
    def by_part(self) -> dict[str, Error]:
        """For each body and joint."""
        trials = [replay.deviations for replay in self.replays.values()]
        return {
            part: residuals.error([one for one in trial if one.part == part] for trial in trials)
            for part in {one.part: None for trial in trials for one in trial}
        }

    @property
    def diverged(self) -> list[TrialId]:
        return [name for name, replay in self.replays.items() if not all(replay.tracks)]

    def summary(self) -> Document:
        return {
            "engine": self.engine,
            "trials": len(self.replays),
            "error": self.error,
            "by_trial": [{"trial": name} | error for name, error in self.by_trial.items()],
            "by_part": [{"name": name} | error for name, error in self.by_part.items()],
            "diverged": self.diverged,
            "notes": self.notes,
        }


def validate(
    model: File,
    source: File,
    *,
    engine: str | None = None,
    match: Mapping[str, str] | None = None,
    namespace: str | None = None,
    topic: str | Sequence[str] = (),
    frame: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    executor: Executor | None = None,
) -> Validation:
    """Replays every trial of ``source`` open loop, in an MJCF, an SDF or a URDF."""
    selection = Selection(namespace, problem.several(topic), problem.several(frame), columns or {})
    opened, trials, notes = problem.read(model, source, engine, match or {}, selection)
    if opened.files.delay:
        notes.append(
            f"commands are delayed by {opened.files.delay:g} s, as the model's comment asks"
        )
    with playing(opened, executor) as player:
        result = Validation.of(player, {}, trials, notes)
    if result.diverged:
        result.notes.append(
            f"the simulation diverged in {len(result.diverged)} of {len(trials)} trials, which get "
            "the worst score. A shorter time step or an implicit integrator may cure that"
        )
    return result


def _replay(episodes: Sequence[Episode], tracks: Sequence[Rollout | None]) -> Replay:
    pairs = zip(episodes, tracks, strict=True)
    return Replay(episodes, tracks, [one for pair in pairs for one in residuals.deviations(*pair)])
