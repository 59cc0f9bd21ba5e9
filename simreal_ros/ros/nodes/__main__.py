"""``python -m simreal_ros.ros.nodes NAME --ros-args ...`` runs one node."""

import sys

from simreal_ros.ros.support.process import main

sys.exit(main(sys.argv.pop(1)))
