"""Keeps a node clear of a race in Fast DDS 3's discovery.

``TypeLookupManager::notify_callbacks`` (3.2 to 3.6 at least) walks the endpoints that wait for a
type without its lock, while another thread may add one. The node then crashes, or never learns of
that endpoint. ROS needs no such lookup: without it, topics are matched by the name of their type.
"""

import os

from simreal_ros.config import resources

PROFILE = "FASTDDS_DEFAULT_PROFILES_FILE"
FORMER_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def skip_type_lookup() -> None:
    """Call it before the process makes its first node. A profile of the user's own is kept."""
    if not (os.environ.get(PROFILE) or os.environ.get(FORMER_PROFILE)):
        os.environ[PROFILE] = str(resources.share() / "config" / "fastdds.xml")
