"""The table of nodes: which of them a run starts, and with what parameters of their own.

A node's name here is also that of its module in ``ros/nodes`` and of its executable in
``scripts``. Beside the parameters in this table, a node gets the run options that name it in
``pushing.options``.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.common.documents import Document
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.pushing.backends import Backend, Sensing, TrackerKind
from simreal_ros.ros.bringup.graph import PAGE_GRACE, RECORDER_GRACE, USUAL_GRACE
from simreal_ros.ros.bringup.settings import Settings

_NO_TRACKER = TrackerKind("", Sensing.NOTHING)


@dataclass(frozen=True)
class RunPlan:
    """What the launcher has settled about a run, from which its nodes follow.

    Attributes:
        settings: The run's options, with the defaults filled in.
        corrects: Whether the policy sends goals for slow pushing.
        emulated_operator: Whether the emulator plays the operator too.
        policy_code: The ``file`` and ``sha256`` of a policy that is the user's own class.
        conclusion: The file in which the launcher will tell the live page how the run ended.
        folder: Where the run is recorded, if it is.
        options_record: The options as the run records them, for resuming.
    """

    settings: Settings
    corrects: bool
    emulated_operator: bool
    policy_code: Document = field(default_factory=dict)
    conclusion: str = ""
    folder: RunFolder | None = None
    options_record: str = ""

    @property
    def backend(self) -> Backend:
        """What moves the box."""
        return self.settings.chosen_backend

    @property
    def tracker(self) -> TrackerKind:
        """What sees the box. It needs nothing where the backend reports the pose itself."""
        return self.settings.chosen_tracker or _NO_TRACKER

    @property
    def measures(self) -> bool:
        """Whether pushes are measured, as they are in all but the sweeps of ``simreal excite``."""
        return not self.settings.excite

    @property
    def strikes(self) -> bool:
        """Whether a policy strikes the box, as it does in all but sweeps and replays."""
        return self.measures and not self.backend.replays

    @property
    def has_console(self) -> bool:
        """Whether a person at the keyboard gives an arm its go, or types the speeds."""
        return not self.emulated_operator if self.backend.driven else self.settings.teleoperated


@dataclass(frozen=True)
class NodeSpec:
    """One row of the table.

    Attributes:
        runs: Whether a run has this node.
        parameters: Its parameters that are not run options.
        grace: The seconds that it gets to end by itself: to draw its plot, to park the arm, or to
            outlive the driver.
        knows_world: Whether it plays the simulated world. No other is given the true values.
    """

    runs: Callable[[RunPlan], bool]
    parameters: Callable[[RunPlan], Document] = lambda _: {}
    grace: int = USUAL_GRACE
    knows_world: bool = False


NODES = {
    # The orchestrators. A run has exactly one, and it is its first node.
    "trials": NodeSpec(
        lambda run: run.strikes,
        lambda run: {
            "verdict_as_status": run.settings.verdict_as_status,
            **{f"policy_{key}": value for key, value in run.policy_code.items()},
            **({"run_options": run.options_record} if run.folder else {}),
        },
    ),
    "player": NodeSpec(lambda run: run.backend.replays),
    "exciter": NodeSpec(lambda run: run.settings.excite),
    # What decides on a motion, and what carries it out.
    "policy": NodeSpec(
        lambda run: run.strikes,
        lambda run: {
            "folder": str(Path.cwd()),
            **({"save": str(run.folder.policy)} if run.folder else {}),
        },
    ),
    "simulator": NodeSpec(
        lambda run: bool(run.backend.scene),
        lambda run: {
            "camera": run.tracker.uses_camera,
            "box_marker": not run.tracker.markerless,
            "corrects": run.corrects,
        },
        knows_world=True,
    ),
    "emulator": NodeSpec(
        lambda run: run.backend.emulated,
        lambda run: {"camera": run.tracker.uses_camera},
        grace=60,
        knows_world=True,
    ),
    "driver": NodeSpec(
        lambda run: run.backend.driven,
        lambda run: {
            "ros2_control": run.backend.controller,
            "watch_box": not run.tracker.by_hand,
            "corrects": run.corrects,
        },
        grace=60,
    ),
    "console": NodeSpec(
        lambda run: run.has_console,
        lambda run: {
            "keyboard": run.settings.keyboard,
            "shared_keyboard": run.settings.shared_keyboard,
            "ros2_control": run.backend.controller,
        },
        grace=60,
    ),
    # What sees the box, measures its slide, and estimates the friction.
    "tracker": NodeSpec(lambda run: run.measures and run.tracker.uses_camera),
    "tape": NodeSpec(
        lambda run: run.measures and run.tracker.by_hand,
        lambda run: {"teleop": run.settings.teleoperated},
    ),
    "meter": NodeSpec(
        lambda run: run.measures and not run.tracker.by_hand,
        lambda run: {"unannounced": False, "confirmed": run.backend.driven},
    ),
    "calibrator": NodeSpec(lambda run: run.measures),
    # What only listens.
    "view": NodeSpec(lambda run: run.settings.markers),
    "recorder": NodeSpec(lambda run: run.settings.record, grace=RECORDER_GRACE),
    "dashboard": NodeSpec(
        lambda run: run.settings.dashboard,
        lambda run: {
            "camera": run.tracker.uses_camera,
            "ros2_control": run.backend.controller,
            "unattended": run.settings.reset == "arm",
            "conclusion": run.conclusion,
        },
        grace=PAGE_GRACE,
    ),
}
