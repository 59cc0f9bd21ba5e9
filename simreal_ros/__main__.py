"""``python -m simreal_ros`` is the ``simreal`` command."""

import sys

from simreal_ros.cli.main import main

sys.exit(main())
