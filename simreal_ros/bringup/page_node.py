"""The node that serves the live page."""

from simreal_ros.bringup.backend_nodes import Nodes
from simreal_ros.bringup.settings import Settings


def serving(settings: Settings) -> Nodes:
    return {"dashboard": {}}
