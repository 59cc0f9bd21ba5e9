"""What the user chose for a run."""

import os
import re
import shutil
from dataclasses import dataclass

from simreal_ros.config import documents
from simreal_ros.config.resources import user_path
from simreal_ros.errors import InputError
from simreal_ros.evaluation import gate
from simreal_ros.policies import catalog
from simreal_ros.policies.demonstrations import Teleop
from simreal_ros.sim import backends

REAL = ("hardware", "ros2_control")
DRIVEN = (*REAL, "emulator")  # those with a driver, which run in real time
BACKENDS = (*backends.NAMES, *DRIVEN, "replay")
TRACKERS = ("aruco", "learned", "manual", "external")
WITH_A_CAMERA = TRACKERS[:2]
_TRACKERS_OF = {
    "replay": (),
    "builtin": ("aruco",),
    "gazebo": WITH_A_CAMERA,
    "emulator": ("aruco", "manual"),
}
_HIGHEST = {"trials": 10**9, "seed": 2**31 - 1, "rate": 1000, "practice": 10**9, "min_chance": 1}


@dataclass(frozen=True)
class Settings:
    """docs/reference.md describes each. ``keyboard`` is where the console reads."""

    backend: str = "builtin"
    rig: str = "gym"
    overrides: tuple[str, ...] = ()
    trials: int | None = None
    seed: int | None = None
    calibration: str = ""
    source: str = ""
    tracker: str | None = None
    localiser: str = "localiser.npz"
    port: str = ""
    camera: str = ""
    record: bool = True
    out: str = ""
    namespace: str = ""
    rate: float | None = None
    gui: bool = False
    markers: bool = False
    policy: str = catalog.DEFAULT
    practice: int | None = None
    frozen: bool = False
    min_chance: float = 0.0
    gate: float | None = None
    verdict_as_status: bool = True
    explore: bool = False
    excite: bool = False
    keyboard: str = "/dev/tty"

    @property
    def all_overrides(self) -> tuple[str, ...]:
        # Typing stops an arm that may strike unasked, and an emulated operator would not wait.
        by_hand = ("hardware.confirm=each", "world.operator=false") if self.teleoperated else ()
        # A hand hides a marker, but the learned tracker may see the box in spite of it.
        wary = ("hardware.confirm=each",) if self.tracker == "learned" else ()
        return (*self.overrides, *device_overrides(self.port, self.camera), *by_hand, *wary)

    @property
    def teleoperated(self) -> bool:
        return self.policy == Teleop.name

    @property
    def chosen_tracker(self) -> str:
        """Empty where a simulator reports the box's pose itself."""
        return self.tracker or ("aruco" if self.backend in DRIVEN else "")

    def check(self) -> None:
        if self.backend not in BACKENDS:
            raise InputError(f"there is no backend '{self.backend}': use {', '.join(BACKENDS)}")
        if (self.backend == "replay") != bool(self.source):
            raise InputError("the replay backend needs a 'source', and no other takes one")
        for name, high in _HIGHEST.items():
            value = getattr(self, name)
            if value is not None and not 0 <= value <= high:
                raise InputError(f"'{name}' is {value}, and must be from 0 to {high}")
        if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", self.namespace, re.ASCII):
            raise InputError(
                f"'{self.namespace}' is not a ROS namespace: each part takes letters, digits and "
                "underscores, and does not begin with a digit"
            )
        if self.gate is not None:
            gate.check_requirement(self.gate)
            if self.backend == "replay" or self.teleoperated:
                raise InputError("a gate judges a frozen policy, not a replay or a person")
        self._check_devices()
        if self.gui:
            self._check_window()

    def _check_devices(self) -> None:
        possible = _TRACKERS_OF.get(self.backend, TRACKERS)
        if self.tracker and self.tracker not in possible:
            raise InputError(
                f"the {self.backend} backend cannot use the tracker '{self.tracker}'. "
                f"It can use: {', '.join(possible) or 'none'}"
            )
        if self.port and self.backend != "hardware":
            raise InputError("'port' is for the hardware backend")
        if self.camera and not (self.backend in REAL and self.chosen_tracker in WITH_A_CAMERA):
            raise InputError("'camera' is for a real arm with the aruco or the learned tracker")
        if self.backend in DRIVEN and self.rate not in (None, 1):
            raise InputError(f"the {self.backend} backend runs in real time, and takes no 'rate'")

    def _check_window(self) -> None:
        if self.backend != "gazebo":
            raise InputError("'gui' opens Gazebo's window, so it needs the gazebo backend")
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError("Gazebo's window needs a screen, and DISPLAY is not set")
        if not shutil.which("gz"):
            raise InputError(
                "Gazebo's window needs the `gz` command: activate Gazebo's environment"
            )


def device_overrides(port: str, camera: str) -> list[str]:
    """The changes to the rig that name these devices."""
    given = {
        "hardware.port": absolute(port),
        "camera.device": camera if camera.isdecimal() else absolute(camera),
    }
    return [documents.setting(key, value) for key, value in given.items() if value]


def absolute(path: str) -> str:
    return str(user_path(path).absolute()) if path else ""
