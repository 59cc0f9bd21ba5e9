"""The one description of a graph of nodes, which ``ros2 launch`` and ``simreal`` both start."""

import atexit
import os
import posixpath
import re
import shutil
import signal
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from simreal_ros.common import workers
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation.conclusion import Conclusion
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.dashboard.access import ListenAddress

PAGE = "dashboard"  # the node that outlives the others, to show how they ended
USUAL_GRACE, RECORDER_GRACE, PAGE_GRACE = 5, 60, 90  # s


def node_environment() -> dict[str, str]:
    """The variables that every node of this launcher needs."""
    return workers.ONE_THREAD | {isolation.LAUNCHER: str(os.getpid())}


def membership(nodes: Iterable[str]) -> Document:
    """The parameters by which each of these nodes waits for the others, and for this launcher."""
    return {"peers": list(nodes), "supervisor": os.getpid()}


def page_parameters(address: str) -> Document:
    """Those that the launcher gives to a live page. Raises ``InputError`` if it cannot listen."""
    ListenAddress.parse(address).listen().close()
    return {"conclusion": str(scratch_folder() / "conclusion.json")}


def absolute_namespace(namespace: str) -> str:
    """A namespace as ROS spells it in full. Raises ``InputError`` if it is none."""
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", namespace, re.ASCII):
        raise InputError(
            f"'{namespace}' is not a ROS namespace: each part takes letters, digits and "
            "underscores, and does not begin with a digit"
        )
    return "/" + namespace.strip("/")


def launch_namespace(configurations: Mapping[str, str]) -> str:
    """A launch file's ``namespace`` argument, within any namespace that its parent has pushed."""
    pushed, own = configurations.get("ros_namespace", ""), configurations.get("namespace", "")
    # A parent often pushes the very `namespace` argument that is inherited here.
    repeated = own and pushed.endswith("/" + own.strip("/"))
    return pushed if repeated else posixpath.join(pushed, own)


def scratch_folder() -> Path:
    """A new folder for files that the launcher and its nodes share, removed when it exits."""
    path = tempfile.mkdtemp(prefix="simreal-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


@dataclass(frozen=True, eq=False, kw_only=True)
class Graph:
    """The processes for one robot, checked and ready to start.

    Attributes:
        nodes: Each node's parameters, by its name. That is also the name of its module in
            ``ros/nodes``, and of its executable in ``scripts``.
        executables: For a node whose module and executable have another name, that name.
        namespace: The absolute ROS namespace of every node.
        folder: Where the run is recorded, if it is.
        environment: The variables that every process gets, on top of the launcher's.
        remappings: The topics that every node has under another name.
        graces: The seconds that a node gets to end by itself, where it needs more than is usual.
        windows: The commands of programs that only show the run, and may be closed.
        gated: Whether the orchestrator's exit status is a gate's verdict.
        drives_controller: Whether the driver's arm is a controller, which goes on without it.
        forks: Whether nodes may be forked. Not if importing a user's code has changed the launcher.
        notes: For the user: what could not be checked before a real arm moves, and with which
            trial a resumed run goes on.
    """

    nodes: dict[str, Document]
    executables: dict[str, str] = field(default_factory=dict)
    namespace: str = "/"
    folder: RunFolder | None = None
    environment: dict[str, str] = field(default_factory=node_environment)
    remappings: list[tuple[str, str]] = field(default_factory=list)
    graces: dict[str, int] = field(default_factory=dict)
    windows: dict[str, list[str]] = field(default_factory=dict)
    gated: bool = False
    drives_controller: bool = False
    forks: bool = True
    notes: list[str] = field(default_factory=list)

    @property
    def orchestrator(self) -> str:
        """The first node, which begins each trial. The run has ended well when this node has."""
        return next(iter(self.nodes))

    @property
    def keeps_to_loopback(self) -> bool:
        """Whether a real arm's nodes are hidden from other computers."""
        return isolation.LOOPBACK.items() <= self.environment.items()

    def executable(self, node: str) -> str:
        """The name of a node's module in ``ros/nodes``, and of its executable in ``scripts``."""
        return self.executables.get(node, node)

    def grace(self, process: str) -> int:
        """The seconds that a node or a window gets to end by itself, before it is killed."""
        return self.graces.get(process, USUAL_GRACE)

    def warning_after(self, node: str, status: int) -> str:
        """The warning for the operator when ``node`` has exited with ``status``, or nothing.

        A driver parks on any signal that it can catch. One that dies of SIGINT had barely started.
        """
        if node != "driver" or status >= 0 or status == -signal.SIGINT:
            return ""
        if self.drives_controller:
            return (
                "The driver was killed. The controller finishes the motion that it was sent, and "
                "only the arm's emergency stop ends it sooner."
            )
        return (
            "The driver was killed, so the arm was not parked. It may still be holding its "
            "position: support it before you switch it off."
        )

    def conclude(self, conclusion: Conclusion) -> None:
        """Tells the live page, if there is one, how the run has ended, and where its report is."""
        if PAGE in self.nodes:
            report = self.folder.report.absolute() if self.folder else None
            named = replace(conclusion, report=str(report) if report and report.exists() else "")
            named.save(Path(self.nodes[PAGE]["conclusion"]))
