"""The trials node for the user's own task: asks for each trial, and takes its result."""

import time
from collections import deque
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy
from std_msgs.msg import String

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.evaluation import task_run
from simreal_ros.evaluation.gate import SUCCESSES
from simreal_ros.evaluation.task_run import TaskResult, TaskTrial
from simreal_ros.ros.bringup.task_graph import TaskOptions
from simreal_ros.ros.support import message_types, messages, topics
from simreal_ros.ros.support.node import NOT_YET_KNOWN, GraphNode
from simreal_ros.ros.support.orchestrator import OrchestratorNode

_RECENT = 20  # trials that the page shows
_SETTLES = 1.0  # s for the other side to discover us too, and for a last message to arrive
_BYSTANDERS = ("recorder", "rosbag2_recorder", "foxglove_bridge", NOT_YET_KNOWN)
_BY_INITIAL = {one.value[0]: one for one in TaskResult if one is not TaskResult.BEGUN}


class TaskTrialsNode(OrchestratorNode):
    """Sends each trial's ticket once, and counts the first result that bears it in time.

    Without one, nobody knows what the robot is doing. The run then pauses, until the result comes
    after all, the user's node is started again, or the operator resumes it.
    """

    def __init__(self) -> None:
        super().__init__("trials")
        options = self.declare_options(TaskOptions)
        self._part = self.parameter("part", "", "The name of this start of the run, for its log")
        initials = self.parameter("earlier", "", "The initial of each result before a resume")
        if not set(initials) <= set(_BY_INITIAL):
            raise InputError(f"the parameter 'earlier' takes only the letters {[*_BY_INITIAL]}")
        earlier = [TaskTrial(at, _BY_INITIAL[one]) for at, one in enumerate(initials, 1)]
        self.count_from(earlier, options.gate, SUCCESSES)
        self.declare_verdict()
        self.planned, self._timeout = options.trials, options.timeout or 0.0
        self._recent = deque(earlier, _RECENT)
        self._entry = TaskTrial(0, TaskResult.UNMEASURED)  # the latest that was logged
        self._asked_at: float | None = None  # while a result is awaited
        self._unanswered = self._announced = ""
        self._theirs = _TheirNodes(self)
        self._log, self._reset = self.advertise(topics.TASK_LOG), self.advertise(topics.TASK_RESET)
        self.listen(topics.TASK_RESULT, self._on_result)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        doing, figures = super().state()
        latest = [[one.trial, one.result.value, one.seconds, one.note] for one in self._recent]
        return doing, figures | {
            "ticket": None if self._asked_at is None else self._entry.ticket,
            "recent": latest,
            "held": self.pause.held or None,
            "waiting": self._waiting or None,
        }

    def alarm(self) -> tuple[bytes, str] | None:
        problem = self._theirs.mismatch
        return (DiagnosticStatus.ERROR, problem) if problem else None

    def may_begin(self) -> bool:
        return super().may_begin() and (self.is_over or self._theirs.are_ready)

    def tick(self) -> None:
        self._theirs.look()
        self._give_up_if_due()
        if self.pause.held and self._theirs.have_restarted:
            self.pause.held = ""
        if (text := self._theirs.mismatch or self._waiting) != self._announced:
            self._announced = text
            if text:
                self.get_logger().info(text)

    def begin_next(self) -> int | None:
        if self.is_over:
            return None
        self.trial = self.done + 1
        self._write(TaskTrial.begin(self.trial, self._part))
        return self.trial

    def advance(self) -> None:
        entry = self._entry
        if entry.result is not TaskResult.BEGUN:
            print(entry, flush=True)
            self._recent.append(entry)
            self.end_trial(entry)
        elif self._asked_at is None:
            self._theirs.note_request()
            self._asked_at = time.monotonic()
            self._reset.publish(String(data=entry.ticket))
            self.health.report()

    @property
    def _waiting(self) -> str:
        if self.health.graph_is_up and self.trial is None and not self._theirs.are_listening:
            topic = self.resolve_topic_name(topics.TASK_RESET.name)
            return "" if self.is_over else f"waiting for your node to subscribe to {topic}"
        return ""

    def _write(self, entry: TaskTrial) -> None:
        self._entry = entry
        self.await_receipt()
        self._log.publish(messages.from_record(entry, self.now()))
        if self.on_disk:  # there is no recorder to wait for
            self.advance()

    def _end(self, result: TaskResult, note: str) -> None:
        assert self._asked_at is not None
        seconds, self._asked_at = round(time.monotonic() - self._asked_at, 3), None
        self._write(replace(self._entry, result=result, seconds=seconds, note=note))

    def _give_up_if_due(self) -> None:
        if self._asked_at is None:
            return
        if gone := self._theirs.gone:
            reason = f"{gone} ended without a result"
        elif time.monotonic() - self._asked_at > self._timeout:
            reason = f"no result came within {self._timeout:g} s"
        else:
            return
        self._unanswered = self._entry.ticket
        self.pause.held = (
            f"trial {self.trial} got no result, and the robot may still be at it. The pause ends "
            "by itself if your node answers, or is started again"
        )
        self._end(TaskResult.UNMEASURED, reason)

    def _on_result(self, message: String) -> None:
        ticket, result, note = task_run.read_answer(message.data)
        self._give_up_if_due()
        ended = {one.ticket: one.result for one in (*self._recent, self._entry)}
        if ticket == self._entry.ticket and self._asked_at is not None:
            self._end(result, note)
        elif ticket == self._unanswered:
            if ticket == self._entry.ticket:
                self.pause.held = ""
            raise InputError(f"the result for {ticket} came too late, so it stays unmeasured")
        elif ticket not in ended:
            raise InputError(f"{ticket[:40]!r} is not the ticket of the trial under way")
        elif ended[ticket] is not result:
            raise InputError(f"{ticket} has its result already, which stands: check your judge")


class _TheirNodes:
    """What the ROS graph shows of the user's nodes: those that subscribe to the requests.

    Attributes:
        mismatch: What is wrong with how one of them uses a topic, if anything is.
    """

    def __init__(self, node: GraphNode) -> None:
        self._node = node
        self.mismatch = ""
        # Each node's name, by its subscription's id: a node that is started again has a new one.
        self._listening: dict[bytes, str] = {}
        self._asked: dict[bytes, str] = {}
        self._judges: set[str] = set()  # the names of those that have published results
        self._changed_at = 0.0

    def look(self) -> None:
        """Brings all up to date."""
        node, self.mismatch = self._node, ""
        found = node.get_subscriptions_info_by_topic(topics.TASK_RESET.name)
        listening = {
            bytes(one.endpoint_gid): _name(one)
            for one in found
            if one.node_name not in _BYSTANDERS and self._matches(one, topics.TASK_RESET)
        }
        if listening != self._listening:
            self._listening, self._changed_at = listening, time.monotonic()
        found = node.get_publishers_info_by_topic(topics.TASK_RESULT.name)
        judges = {_name(one) for one in found if self._matches(one, topics.TASK_RESULT)}
        self._judges = judges | (self._judges & set(self._asked.values()))

    def note_request(self) -> None:
        """Remembers who has been asked for the trial."""
        self._asked = self._listening

    @property
    def are_listening(self) -> bool:
        """Whether anyone would hear a request."""
        return bool(self._listening)

    @property
    def are_ready(self) -> bool:
        """Whether they have been there for long enough that no message will be lost."""
        return self.are_listening and self._has_settled and not self.mismatch

    @property
    def gone(self) -> str:
        """A node that was asked and would have answered, but has ended. Empty if there is none."""
        left = (name for key, name in self._asked.items() if key not in self._listening)
        return next((name for name in left if name in self._judges and self._has_settled), "")

    @property
    def have_restarted(self) -> bool:
        """Whether a node that was asked, or one that gives results, has subscribed since then."""
        known = self._judges | set(self._asked.values())
        return any(
            key not in self._asked and name in known for key, name in self._listening.items()
        )

    @property
    def _has_settled(self) -> bool:
        return time.monotonic() - self._changed_at >= _SETTLES

    def _matches(self, endpoint: Any, topic: topics.Topic) -> bool:
        wanted = message_types.name_of(topic.type)
        latched = endpoint.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        if endpoint.topic_type != wanted:
            problem = f"has the type {endpoint.topic_type}, and must have {wanted}"
        elif latched and topic is topics.TASK_RESET:
            problem = "is transient local, and must be volatile, so that no trial is made twice"
        else:
            return True
        self.mismatch = f"the topic {topic.name} of {_name(endpoint)} {problem}"
        return False


def _name(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


NODE = TaskTrialsNode
