"""The one table of run options.

The flags of ``simreal run``, the launch arguments and the nodes' parameters all come from
``RunOptions``. A new field there gives all three, with their range check, and a node that it names
reads it from ``self.options``.
"""

from dataclasses import dataclass

from simreal_ros.common.options import EVERY_NODE, PageOptions, option
from simreal_ros.pushing.backends import BACKENDS, TRACKERS

_ORCHESTRATORS = ("trials", "player")


@dataclass(frozen=True)
class RunOptions(PageOptions):
    """The values of all options of a run. Each field's help text says what it means."""

    backend: str = option(
        "builtin",
        "What moves the box.",
        choices=BACKENDS,
        launch_only=("replay",),  # which has a command of its own
        nodes=(*_ORCHESTRATORS, "simulator"),
    )
    rig: str = option(
        "gym",
        "The arm, the lane and the box: a bundled rig's name, or a rig file.",
        nodes=(EVERY_NODE,),
    )
    overrides: tuple[str, ...] = option(
        (),
        "Changes to the rig, each as in world.friction=0.5.",
        flag="--set",
        argument="set",
        parameter="set",
        metavar="KEY=VALUE",
        nodes=(EVERY_NODE,),
    )
    model: str = option(
        "", "Your own MJCF, SDF or URDF, as the world of a backend that runs it.", metavar="FILE"
    )
    trials: int | None = option(
        None,
        "How many trials: 30 by default, and more for a gate. With 0, targets come from the topic.",
        limits=(0, 10**9),
        nodes=_ORCHESTRATORS,
        alone={"trials": 30},
    )
    seed: int | None = option(
        None,
        "Seed of the targets and the simulated world. A run draws a new one by default.",
        limits=(0, 2**63 - 1),
        nodes=(*_ORCHESTRATORS, "policy", "simulator", "emulator"),
    )
    calibration: str = option(
        "",
        "A saved calibration, or a run's folder, to start from.",
        metavar="FILE",
        nodes=(*_ORCHESTRATORS, "calibrator", "policy", "recorder"),
    )
    source: str = option(
        "", "The table of frames that the replay backend plays.", flag="", nodes=("player",)
    )
    tracker: str | None = option(
        None, "What sees the box: aruco by default on an arm.", choices=TRACKERS, nodes=("tracker",)
    )
    localiser: str = option(
        "localiser.npz",
        "The learned tracker's file.",
        metavar="FILE",
        nodes=("tracker",),
        alone={"tracker": ""},
    )
    port: str = option("", "The arm's serial port, such as /dev/ttyACM0.")
    camera: str = option("", "A USB camera's number or device; camera/image_raw by default.")
    policy: str = option(
        "calibrated",
        "A method, a saved policy, a run's folder or module:Class.",
        nodes=(*_ORCHESTRATORS, "policy"),
        alone=dict.fromkeys(_ORCHESTRATORS, ""),
    )
    practice: int | None = option(
        None,
        "How many practice pushes the policy makes before it aims at targets.",
        limits=(0, 10**9),
        nodes=("policy",),
    )
    frozen: bool = option(False, "Stop the policy's learning once it aims.", nodes=("policy",))
    min_chance: float = option(
        0.0,
        "Decline a strike whose chance of hitting is below this.",
        limits=(0, 1),
        nodes=("policy",),
    )
    gate: float | None = option(
        None,
        "Freeze the policy, and run until its success rate is shown to be above or below this.",
        limits=(0, 1),
        nodes=_ORCHESTRATORS,
    )
    explore: bool = option(
        False, "Let the calibrator choose informative pushes while they help.", nodes=("policy",)
    )
    reset: str = option(
        "hand",
        "Who puts the box back: a hand, or the arm by slow pushing.",
        choices=("hand", "arm"),
        nodes=("trials", "driver", "simulator", "emulator", "tracker"),
    )
    resume: str = option("", "An interrupted run's folder, to carry that run on.", metavar="RUN")
    record: bool = option(True, "Record the run into a folder.", flag="")
    no_report: bool = option(
        False,
        "Draw no plot and no report as the run ends. `simreal report` can make one later.",
        nodes=("recorder",),
    )
    out: str = option(
        "",
        "The run's folder; a new one under runs/ by default.",
        metavar="DIR",
        nodes=("recorder",),
    )
    namespace: str = option("", "The ROS namespace of all nodes and topics.")
    robots: str = option("", "Several robots: a count, or names such as 'left,right'.", flag="")
    markers: bool = option(
        False, "Publish markers for RViz, which launch also opens.", argument="rviz"
    )
    gui: bool = option(False, "Open the simulator's own window.", nodes=("simulator",))
    rate: float | None = option(
        None,
        "Simulated seconds a second, or 0 for as fast as possible. By default 1 if it is watched.",
        limits=(0, 1000),
        nodes=("simulator", "player"),
        alone={"simulator": 1.0, "player": 1.0},
    )
    use_sim_time: bool | None = option(
        None, "Keep the time of /clock. By default a simulator publishes it, and an arm has none."
    )
    params_file: str = option(
        "", "A ROS parameter file. An argument that is given wins over it.", flag=""
    )
    domain: int | None = option(
        None,
        "The ROS domain, on loopback. By default an unused one, or yours for a real arm.",
        limits=(0, 232),
        argument="",
    )
    network: bool = option(False, "Let other computers reach the nodes of a real arm over ROS.")


OPTIONS = RunOptions.table()
