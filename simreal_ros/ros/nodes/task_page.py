"""The dashboard node for the user's own task."""

from simreal_ros.ros.bringup.task_graph import TaskOptions
from simreal_ros.ros.dashboard.task_monitor import TaskMonitor
from simreal_ros.ros.support.page_node import PageNode


class TaskPageNode(PageNode):
    """Serves the page from the nodes' reports alone."""

    def __init__(self) -> None:
        super().__init__()
        monitor = TaskMonitor("Trials", self.rules, self.nodes)
        monitor.update(policy=self.declare_options(TaskOptions).policy)
        self.serve(monitor)
        self.join_graph()


NODE = TaskPageNode
