"""A run's options as one launcher was given them: what follows from them, and what conflicts."""

import os
import shutil
from dataclasses import dataclass

from simreal_ros.common import documents
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.evaluation import gate
from simreal_ros.pushing import backends
from simreal_ros.pushing.backends import BACKENDS, SIMULATORS, TRACKERS, Backend, TrackerKind
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies.demonstrations import Teleop
from simreal_ros.pushing.rig import Rig
from simreal_ros.ros.bringup.graph import absolute_namespace
from simreal_ros.task.pushing.workspace import check_pushing


@dataclass(frozen=True)
class Settings(RunOptions):
    """The run options, and the choices that are the launcher's and not the user's.

    Attributes:
        verdict_as_status: Whether the orchestrator prints a gate's verdict, and exits with it.
        excite: Whether to run joint sweeps instead of trials.
        keyboard: The terminal that the console reads, or - for stdin.
        shared_keyboard: Whether other arms share it, so that it only stops them.
        given: The options that the user named, which win over ``params_file``.
    """

    verdict_as_status: bool = True
    excite: bool = False
    keyboard: str = "/dev/tty"
    shared_keyboard: bool = False
    given: frozenset[str] = frozenset()

    @property
    def chosen_backend(self) -> Backend:
        """The backend that ``backend`` names."""
        return BACKENDS.choose(self.backend)

    @property
    def chosen_tracker(self) -> TrackerKind | None:
        """The tracker: aruco by default on an arm, or None where the backend reports the pose."""
        if self.tracker:
            return TRACKERS.choose(self.tracker)
        return backends.USUAL if self.chosen_backend.driven else None

    @property
    def on_sim_time(self) -> bool:
        """Whether the nodes keep the time of /clock, as they do by default without a driver."""
        return not self.chosen_backend.driven if self.use_sim_time is None else self.use_sim_time

    @property
    def teleoperated(self) -> bool:
        """Whether a person types the speed of each strike."""
        return self.policy == Teleop.name

    @property
    def all_overrides(self) -> tuple[str, ...]:
        """The user's changes to the rig, and those that follow from other options."""
        overrides = [*self.overrides, *device_overrides(self.port, self.camera)]
        if self.model:
            overrides.append(documents.setting("world.model", absolute(self.model)))
        # Typing stops an arm that may strike unasked, and a markerless tracker may miss a hand.
        if self.teleoperated or (self.chosen_tracker and self.chosen_tracker.markerless):
            overrides.append("hardware.confirm=each")
        if self.teleoperated:  # an emulated operator would not wait for a speed to be typed
            overrides.append("world.operator=false")
        return tuple(overrides)

    def check(self) -> None:
        """Raises ``InputError`` if an option is out of range, or conflicts with another."""
        if self.chosen_backend.replays != bool(self.source):
            raise InputError("the replay backend needs a 'source', and no other takes one")
        if self.gate is not None:
            gate.check_requirement(self.gate)
            if self.chosen_backend.replays or self.teleoperated:
                raise InputError("a gate judges a frozen policy, not a replay or a person")
        super().check()
        absolute_namespace(self.namespace)
        self._check_devices()
        if self.model and not self.chosen_backend.own_scene:
            raise InputError(
                "'model' needs the engine that runs it: the mujoco backend for an MJCF, or the "
                "gazebo backend for an SDF"
            )
        if self.gui:
            self._check_window()

    def check_slow_pushing(self, rig: Rig, corrects: bool) -> None:
        """Refuses slow pushing where the backend, the tracker or the rig cannot do it.

        A run pushes slowly to put the box back, or for a policy that ``corrects`` its strikes.
        """
        fetches = self.reset == "arm"
        if not (fetches or corrects):
            return
        asked = "'reset: arm'" if fetches else "a policy that corrects"
        backend, tracker = self.chosen_backend, self.chosen_tracker
        if backend.replays or backend.batch:
            able = " or ".join(one.name for one in SIMULATORS.values() if not one.batch)
            raise InputError(
                f"{asked} needs an arm that pushes by contact, and the {backend.name} backend "
                f"has none: simulate it with {able}"
            )
        if tracker and tracker.by_hand:
            raise InputError(
                f"{asked} steers by the box's pose, which a tape measure does not give"
            )
        if fetches and backend.driven and tracker and tracker.markerless:
            raise InputError(
                f"the tracker '{tracker.name}' may see the box in spite of a hand, so the arm must "
                "not move without a go: use the marker, or 'reset: hand'"
            )
        if fetches and backend.driven and self.teleoperated:
            raise InputError(
                "typing stops an arm that moves by itself, so teleop needs 'reset: hand'"
            )
        check_pushing(rig)

    def _check_devices(self) -> None:
        backend, tracker = self.chosen_backend, self.chosen_tracker
        if tracker and tracker.needs not in backend.offers:
            possible = [one.name for one in TRACKERS.values() if one.needs in backend.offers]
            raise InputError(
                f"the {backend.name} backend cannot use the tracker '{tracker.name}'. "
                f"It can use: {', '.join(possible) or 'none'}"
            )
        if self.port and not (backend.bus and backend.real):
            raise InputError("'port' is for the hardware backend")
        if self.network and not backend.real:
            raise InputError("'network' is for a real arm: a simulated strike must not reach one")
        if self.camera and not (backend.real and tracker and tracker.uses_camera):
            raise InputError("'camera' is for a real arm, with a tracker that uses one")
        if backend.driven and self.rate not in (None, 1):
            raise InputError(f"the {backend.name} backend runs in real time, and takes no 'rate'")
        if backend.bus and self.on_sim_time:
            raise InputError(f"the {backend.name} backend's servos cannot follow 'use_sim_time'")
        if not self.on_sim_time and self.rate not in (None, 1):
            raise InputError("without 'use_sim_time' a run keeps real time, and takes no 'rate'")

    def _check_window(self) -> None:
        if not (command := self.chosen_backend.window):
            possible = " or ".join(one.name for one in BACKENDS.values() if one.window)
            raise InputError(
                f"'gui' opens a simulator's window, so it needs the {possible} backend"
            )
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError(f"{self.backend}'s window needs a screen, and DISPLAY is not set")
        if not shutil.which(command[0]):
            raise InputError(
                f"{self.backend}'s window needs `{command[0]}`: activate its environment"
            )


def device_overrides(port: str, camera: str) -> list[str]:
    """The changes to the rig that name these devices."""
    given = {
        "hardware.port": absolute(port),
        "camera.device": camera if camera.isdecimal() else absolute(camera),
    }
    return [documents.setting(key, value) for key, value in given.items() if value]


def absolute(path: str) -> str:
    """A path that the user gave, as the nodes need it in their own folder. Empty stays empty."""
    return str(user_path(path).absolute()) if path else ""
