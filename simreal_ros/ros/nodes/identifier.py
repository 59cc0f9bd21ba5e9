"""The identifier node: listens to a working robot, and keeps its model right."""

import itertools
import operator
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import Executor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data import key_values, run_folder
from simreal_ros.data.bag import stream
from simreal_ros.data.bag.storage import Channel, Message
from simreal_ros.ros.support import message_types, messages, topics
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.sysid.drift import options, watcher, wording
from simreal_ros.sysid.drift.session import WatchSession

_QUEUED = 5000  # messages of a topic, which wait during a refit
_STALL = 10**8  # ns for which a busy computer may keep a message waiting
_SILENT, _NEWS = 2.0, 60.0  # s: after which no states are heard; for which a change is a warning
_STATES = {
    watcher.WAITING: "waiting for the robot to move under commands",
    watcher.LEARNING: "learning how the robot usually moves",
    watcher.WATCHING: "watching",
    watcher.IDLE: "the robot is idle",
}


class _Polled(ReentrantCallbackGroup):  # type: ignore[misc]
    """Keeps subscriptions from the executor, which takes longer over a message than its use."""

    def can_execute(self, entity: Any) -> bool:
        return False


class IdentifierNode(GraphNode):
    """Publishes only its report and its parameters. It finds the robot's topics as they appear.

    Messages are timed by the middleware, so a busy node sees no false delay.
    """

    def __init__(self) -> None:
        super().__init__(options.NODE)
        given, namespace = self.declare_options(options.WatchOptions), self.get_namespace()
        if not given.model:
            raise InputError("the parameter 'model' must give the robot's model")
        out = given.out or str(run_folder.dated("watch_", namespace))
        self._session = WatchSession(replace(given, namespace=namespace, out=out), self._on_change)
        self._session.listen(Path(namespace), os.environ.get("ROS_DISTRO", ""))
        self._session.write_summary()  # which claims the folder
        self._heard = dict[tuple[str, str], tuple[Channel, Subscription]]()
        self._polled = _Polled()
        self._next_search, self._last_heard, self._changed = 0.0, -_SILENT, -_NEWS
        self._model_file, self._reason = given.model, ""
        self._parameters = self.advertise(topics.PARAMETERS)
        self._publish()
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        session, own = self._session, self._session.watcher
        silent = time.monotonic() - self._last_heard > _SILENT
        text = "no joint states are heard" if silent else _STATES[own.state]
        if own.state == watcher.WATCHING and own.gap and not silent:
            text += f": the gap is {wording.gap(own.gap)}"
        latest = session.changes[-1] if session.changes else {}
        return text, {
            "state": watcher.WAITING if silent else own.state,
            "time": round(session.seconds, 1),
            "gap": own.gap,
            "usual_gap": own.usual,
            "changes": session.count,
            "change": {key: latest.get(key) for key in ("time", "cause", "text")},
        }

    def alarm(self) -> tuple[bytes, str] | None:
        session, now = self._session, time.monotonic()
        if now - self._changed < _NEWS:
            return DiagnosticStatus.WARN, session.changes[-1]["text"]
        if now - self._last_heard > _SILENT:
            return DiagnosticStatus.WARN, self.state()[0]
        if trouble := session.problem or session.watcher.fault:
            return DiagnosticStatus.WARN, trouble
        return None

    def tick(self) -> None:
        if (now := time.monotonic()) >= self._next_search:
            self._next_search = now + 1
            self._search()
        before = self._session.seconds
        for message in sorted(self._taken(), key=lambda one: one.time_ns):
            self._session.hear(message)
            self.health.tick()  # a backlog must not silence the node
        if self._session.seconds != before:
            self._last_heard = time.monotonic()
        if (reason := self._session.problem or self._session.watcher.fault) != self._reason:
            self._reason = reason
            if reason:
                self.get_logger().warning(reason, throttle_duration_sec=10)

    def close(self, executor: Executor) -> None:
        self._session.close()

    def _taken(self) -> Iterator[Message]:
        """All that wait. Each is timed by when it was sent, plus the least latency among them."""
        for channel, subscription in self._heard.values():
            with subscription.handle:
                take = partial(subscription.handle.take_message, subscription.msg_type, True)
                taken = list(itertools.islice(iter(take, None), _QUEUED))
            sent = [info["source_timestamp"] for _, info in taken]
            came = [info["received_timestamp"] or info["source_timestamp"] for _, info in taken]
            least = min(map(operator.sub, came, sent), default=0)
            for (data, _), begun, arrived in zip(taken, sent, came, strict=True):
                prompt = arrived - begun - least < _STALL  # or else of a publisher on another clock
                yield Message(channel, begun + least if prompt else arrived, data)

    def _search(self) -> None:
        """Subscribes to each topic that may matter, as reliably as all its publishers allow."""
        for topic, kinds in self.get_topic_names_and_types():
            if not stream.is_wanted(Channel(topic, kinds[0]), self._session.selection):
                continue
            offered = [
                one.qos_profile.reliability for one in self.get_publishers_info_by_topic(topic)
            ]
            lossy = ReliabilityPolicy.BEST_EFFORT in offered
            reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
            if known := self._heard.get(key := (topic, kinds[0])):
                if not lossy or known[1].qos_profile.reliability == reliability:
                    continue
                self.destroy_subscription(known[1])
            try:
                kind = message_types.load(kinds[0])
            except InputError as error:
                self._session.watcher.note([f"{topic} was not read: {error}"])
                continue
            qos = QoSProfile(depth=_QUEUED, reliability=reliability)
            self._heard[key] = (
                Channel(topic, kinds[0], "ros2msg", message_types.definition(kind)),
                self.create_subscription(
                    kind, topic, lambda _: None, qos, callback_group=self._polled, raw=True
                ),
            )

    def _on_change(self, entry: Document) -> None:
        self._changed = time.monotonic()
        if entry["parameters"]:
            self._model_file = entry["model"] or ""
        self._publish()
        self.health.report()
        print(wording.change(entry), flush=True)

    def _publish(self) -> None:
        """A status for the model as a whole, and then one for each parameter, with its interval."""
        model, stamp = self._session.watcher.model, self.now()
        whole = {"file": self._model_file, "changes": self._session.count, "delay": model.delay}
        message = messages.status(stamp, "model", key_values.flatten(whole))
        for one in model.parameters:
            values = {
                key: getattr(one, key) for key in ("mean", "low", "high", "unit", "identified")
            }
            message.status += messages.status(stamp, one.name, key_values.flatten(values)).status
        self._parameters.publish(message)


NODE = IdentifierNode
