"""Whether a run may push the box slowly: to put it back, or for a policy that corrects."""

from simreal_ros.bringup.settings import Settings
from simreal_ros.config.backends import SIMULATORS
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.task.pushing.workspace import check_pushing


def check(settings: Settings, rig: Rig, corrects: bool) -> None:
    """Raises, before anything moves, if the backend, the tracker or the rig cannot do it."""
    fetches = settings.reset == "arm"
    if not (fetches or corrects):
        return
    asked = "'reset: arm'" if fetches else "a policy that corrects"
    backend, tracker = settings.chosen_backend, settings.chosen_tracker
    if backend.replays or backend.batch:
        able = " or ".join(one.name for one in SIMULATORS.values() if not one.batch)
        raise InputError(
            f"{asked} needs an arm that pushes by contact, and the {backend.name} backend has "
            f"none: simulate it with {able}"
        )
    if tracker and tracker.by_hand:
        raise InputError(f"{asked} steers by the box's pose, which a tape measure does not give")
    if fetches and backend.driven and tracker and tracker.markerless:
        raise InputError(
            f"the tracker '{tracker.name}' may see the box in spite of a hand, so the arm must not "
            "move without a go: use the marker, or 'reset: hand'"
        )
    if fetches and backend.driven and settings.teleoperated:
        raise InputError("typing stops an arm that moves by itself, so teleop needs 'reset: hand'")
    check_pushing(rig)
