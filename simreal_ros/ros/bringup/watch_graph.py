"""The graph of a live watch: the identifier node and, if it is wanted, its page."""

from dataclasses import replace

from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.ros.bringup import graph
from simreal_ros.ros.bringup.graph import PAGE, Graph
from simreal_ros.sysid.drift.options import NODE, WatchOptions
from simreal_ros.sysid.drift.session import WatchSession

_GRACE = 30  # s in which the node finishes a refit and its bags


def describe(options: WatchOptions) -> Graph:
    """The nodes, with absolute paths.

    Raises:
        InputError: An option is wrong, the model cannot be watched, or the folder is used.
    """
    if not options.model:
        raise InputError("give the robot's model, as in model:=corrected")
    namespace = graph.absolute_namespace(options.namespace)
    out = user_path(options.out) if options.out else run_folder.dated("watch_", namespace)
    options = replace(
        options, model=str(user_path(options.model).absolute()), out=str(out.absolute())
    )
    WatchSession(options, lambda _: None)  # so that what is wrong is said before any node starts
    names = [NODE, PAGE] if options.dashboard else [NODE]
    nodes = {name: graph.membership(names) | options.parameters_for(name) for name in names}
    if options.dashboard:
        nodes[PAGE] |= graph.page_parameters(options.dashboard_address)
    return Graph(
        nodes=nodes,
        namespace=namespace,
        executables={PAGE: "watch_page"},
        graces={NODE: _GRACE, PAGE: graph.PAGE_GRACE},
    )
