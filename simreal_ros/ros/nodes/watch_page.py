"""The node that serves the live page of a watch."""

from diagnostic_msgs.msg import DiagnosticArray

from simreal_ros.data import key_values
from simreal_ros.ros.dashboard.watch_monitor import WatchMonitor
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.page_node import PageNode


class WatchPageNode(PageNode):
    """Shows the identifier node's reports and parameters. Its page has no buttons."""

    def __init__(self) -> None:
        super().__init__()
        self._watch = WatchMonitor("watch", self.rules, self.nodes)
        self.serve(self._watch)
        self.listen(topics.PARAMETERS, self._on_parameters, adapt=False)
        self.join_graph()

    def _on_parameters(self, message: DiagnosticArray) -> None:
        pairs = {
            one.name: [(item.key, item.value) for item in one.values] for one in message.status
        }
        self._watch.see_parameters({name: key_values.nest(own) for name, own in pairs.items()})


NODE = WatchPageNode
