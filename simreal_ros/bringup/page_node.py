"""The node that serves the live page."""

from simreal_ros.bringup import scratch
from simreal_ros.bringup.backend_nodes import Nodes
from simreal_ros.bringup.settings import Settings
from simreal_ros.dashboard.address import Address
from simreal_ros.errors import InputError


def serving(settings: Settings) -> Nodes:
    """An address that cannot be had is refused here, before any process starts."""
    address, tracker = Address.parse(settings.dashboard_address), settings.chosen_tracker
    if settings.robots and address.port and not settings.params_file:
        raise InputError(
            "several robots cannot share the port in 'dashboard_address': leave it out, and each "
            "page takes a free one"
        )
    address.listen().close()
    parameters = {
        "camera": bool(tracker and tracker.uses_camera),
        "ros2_control": settings.chosen_backend.controller,
        "unattended": settings.reset == "arm",
        "conclusion": str(scratch.folder() / "conclusion.json"),
    }
    return {"dashboard": parameters}
