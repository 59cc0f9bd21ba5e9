"""The recorder for the user's own task: writes the log of trials, their topics and the report."""

import posixpath
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.serialization import serialize_message

from simreal_ros.common.errors import listed
from simreal_ros.data.run_folder import RunFolder, replace_file
from simreal_ros.evaluation import result_tables, task_run
from simreal_ros.evaluation.task_run import TaskSetup, TaskTrial
from simreal_ros.ros.bringup.task_graph import TaskOptions
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.orchestrator import Receipt
from simreal_ros.ros.support.recording import RecordingNode


class TaskRecorderNode(RecordingNode):
    """Says on ``recorded`` when an entry of the log is on the disk. The trial waits for that."""

    def __init__(self) -> None:
        super().__init__()
        options, namespace = self.declare_options(TaskOptions), self.get_namespace()
        named = [posixpath.join(namespace, name) for name in options.topics]
        self._setup = TaskSetup(
            task_run.VERSION,
            self.parameter("part", "", "The name of this start of the run, for its log"),
            self.parameter("follows", "", "The ticket of the last trial before a resume"),
            namespace,
            options.policy,
            options.gate or None,
            options.trials or 0,
            options.timeout or 0.0,
            " ".join(named),
            self.context.get_domain_id(),
        )
        own = {
            posixpath.join(namespace, one.name): one for one in (topics.TASK_SETUP, topics.TASK_LOG)
        }
        setup, self._log = own
        self._has_begun = False
        self.open_bag(RunFolder.choose(options.out, namespace, "trials_"), own)
        self._keep(setup, messages.from_record(self._setup, self.now()))
        self.follow(name for name in named if name not in own)
        self._recorded = self.advertise(topics.RECORDED)
        self.listen(topics.TASK_LOG, self._on_entry, adapt=False)
        self.join_graph()

    def alarm(self) -> tuple[bytes, str] | None:
        if self._has_begun and self.unpublished:
            return DiagnosticStatus.WARN, f"nothing publishes {listed(self.unpublished)}"
        return None

    def finish(self) -> None:
        if run := task_run.read_if_own(self.folder.path):
            page, _ = result_tables.verdict_page(run, None)
            for file in self.folder.reports:
                replace_file(file, page)

    def _on_entry(self, message: DiagnosticArray) -> None:
        entry = messages.to_record(TaskTrial, message)
        if entry.part != self._setup.part:  # as from a bag that is being played
            return
        self.follow()
        self._keep(self._log, message)
        self._recorded.publish(messages.from_record(Receipt(entry.trial), self.now()))
        if not self._has_begun:
            self._has_begun = True
            if alarm := self.alarm():
                self.get_logger().warning(f"{alarm[1]} yet")

    def _keep(self, topic: str, message: DiagnosticArray) -> None:
        self.write(topic, time.time_ns(), serialize_message(message))
        self.commit()


NODE = TaskRecorderNode
