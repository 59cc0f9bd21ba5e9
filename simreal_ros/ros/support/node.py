"""The base class of every node: its parameters, guarded subscriptions and health."""

import os
import posixpath
import time
from collections.abc import Callable
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.exceptions import ParameterException
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.common.options import GraphOptions, OptionTable, typed_like
from simreal_ros.ros.bringup.isolation import LAUNCHER
from simreal_ros.ros.support import messages
from simreal_ros.ros.support.health import Health
from simreal_ros.ros.support.topics import Topic

Value = TypeVar("Value", bool, int, float, str, list[str])
Table = TypeVar("Table", bound=OptionTable)

TICK = 0.1  # seconds of real time between calls of `tick`
NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"  # a publisher may be discovered before its node is


class GraphNode(Node):  # type: ignore[misc]
    """A node of a run, which ``process.main`` starts, spins and closes.

    A subclass declares its parameters and makes its topics in ``__init__``, calls ``join_graph``
    last, and implements ``state``. Its module names it as ``NODE``.

    Attributes:
        peers: The names of the run's nodes, or one empty name for a node that was started alone.
        peer_timeout: The seconds of a peer's silence that end this node.
        supervisor: The launcher's process id, which also identifies the run, or 0.
        health: Its report on /diagnostics, and its watch over its peers.
        hardware_id: The robot's name, for that report.
        finished: Set it to end the node, with ``exit_status``.
    """

    health: Health
    hardware_id = ""

    def __init__(self, name: str) -> None:
        self._parent = os.getppid()
        super().__init__(name)
        self._kind = name  # which a remapping does not change
        self.finished = False
        self.exit_status = 0
        self.peers = self.parameter("peers", [""], "The nodes of this run: waited for and watched")
        self.supervisor = self.parameter(
            "supervisor", 0, "The process that this node must not outlive; 0 for none", 0, 2**31
        )
        self.peer_timeout = self.declare_options(GraphOptions).peer_timeout
        # Parameters that were dumped from an earlier run name its supervisor and its peers.
        launched = os.environ.get(LAUNCHER) == str(self.supervisor)
        self._run_is_over = bool(self.supervisor) and not (launched or self._supervisor_lives())
        self._next_tick = 0.0
        self._deferred: list[Callable[[], None]] = []

    def join_graph(self) -> None:
        """Starts to report on /diagnostics, which tells the peers that all other topics exist."""
        self.health = Health(
            self, self.peers, self.supervisor, self.peer_timeout, self._run_is_over
        )

    def state(self) -> tuple[str, Document]:
        """What the node is doing, as a sentence and as named values for /diagnostics."""
        raise NotImplementedError

    def alarm(self) -> tuple[bytes, str] | None:
        """A diagnostic level and a sentence that replace those of ``state``, while they apply."""
        return None

    def tick(self) -> None:
        """Called every ``TICK`` of real time, whatever the ROS clock does."""

    def work(self) -> float:
        """Called between callbacks. Returns the most seconds to wait for the next one."""
        while self._deferred:
            self._deferred.pop()()
        if (now := time.monotonic()) >= self._next_tick:
            self._next_tick = now + TICK
            if self.is_orphaned:
                raise SimrealError("the process that started this run is gone")
            self.health.tick()
            self.tick()
        return TICK

    def close(self, executor: Executor) -> None:
        """Called once, however the node ends. It may still spin the ``executor``."""

    @property
    def is_watched(self) -> bool:
        """Whether the run has a live page."""
        return "dashboard" in self.peers

    @property
    def is_orphaned(self) -> bool:
        """Whether the launcher that started this node is gone."""
        return bool(self.supervisor) and not (self._run_is_over or self._supervisor_lives())

    def now(self) -> int:
        """The time of the node's ROS clock, in ns."""
        return int(self.get_clock().now().nanoseconds)

    def stamp_of(self, message: Any) -> int:
        """A message's stamp in ns, or the present time for one that was sent without."""
        return messages.nanoseconds(message.header.stamp) or self.now()

    def parameter(
        self, name: str, default: Value, description: str, low: float = 0, high: float = 0
    ) -> Value:
        """Declares a read-only parameter, and returns its value in the type of its ``default``.

        A number must be from ``low`` to ``high``.

        Raises:
            InputError: The value that was given has another type, or is out of range.
        """
        descriptor = ParameterDescriptor(description=description, read_only=True)
        if type(default) is int:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high))]
        elif type(default) is float:
            limits = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [limits]
        # It is first declared without a type, to learn what was given.
        given = self.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True))
        self.undeclare_parameter(name)
        value: Value = typed_like(default, name, given.value)
        try:
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        except ParameterException as error:
            raise InputError(f"the parameter '{name}' is wrong: {error}") from error
        return value

    def declare_options(self, table: type[Table]) -> Table:
        """Declares those of a table's options that are for this node, and returns their values."""
        values: Document = {}
        for name, entry in table.table().items():
            if not entry.is_for(self._kind):
                continue
            if self.has_parameter(entry.parameter):
                value = self.get_parameter(entry.parameter).value
            else:
                default = entry.default_for(self._kind)
                value = self.parameter(entry.parameter, default, entry.help, *entry.limits)
            values[name] = tuple(filter(None, value)) if entry.kind is tuple else value
        return table(**values)

    def advertise(self, topic: Topic) -> Publisher:
        """Creates a publisher with the topic's own quality of service."""
        # The default callbacks only warn of what `listen` mends, and each slows every spin.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_publisher(topic.type, topic.name, topic.qos(), event_callbacks=events)

    def listen(
        self,
        topic: Topic,
        callback: Callable[[Any], None],
        raw: bool = False,
        qos: QoSProfile | None = None,
        adapt: bool = True,
    ) -> None:
        """Subscribes. If ``callback`` raises ``InputError``, that is reported, and no more.

        Args:
            topic: The topic.
            callback: Called with each message.
            raw: Whether it gets the serialised bytes.
            qos: A quality of service to use instead of the topic's own.
            adapt: Whether to subscribe again to match a publisher that offers less, and would go
                unheard. That can lose a latched message, so leave it off for a topic on which only
                this package's nodes belong.
        """
        profile = qos or topic.qos()

        def guarded(message: Any) -> None:
            try:
                callback(message)
            except InputError as error:
                self.report_refusal(topic, error)

        def resubscribe() -> None:
            if self.destroy_subscription(subscription):
                self.listen(topic, callback, raw, profile)

        def match(event: Any) -> None:
            if event.last_policy_kind == QoSPolicyKind.RELIABILITY:
                profile.reliability = ReliabilityPolicy.BEST_EFFORT
            profile.durability = DurabilityPolicy.VOLATILE
            self._deferred.append(resubscribe)

        events = SubscriptionEventCallbacks(
            incompatible_qos=match if adapt else None, use_default_callbacks=False
        )
        subscription = self.create_subscription(
            topic.type, topic.name, guarded, profile, event_callbacks=events, raw=raw
        )

    def report_refusal(self, topic: Topic, error: InputError) -> None:
        """Logs why a message on ``topic`` was not used, and shows that on /diagnostics."""
        self.health.complain(f"refused a message on '{topic.name}': {error}")

    def refuse_other_publishers(self, topic: str) -> None:
        """Raises ``InputError`` if a node outside this run publishes on a simulated topic."""
        own = {posixpath.join(self.get_namespace(), one) for one in (self.get_name(), *self.peers)}
        for other in self.get_publishers_info_by_topic(topic):
            name = posixpath.join(other.node_namespace, other.node_name)
            if name not in own and other.node_name != NOT_YET_KNOWN:
                raise InputError(
                    f"{name} publishes {self.resolve_topic_name(topic)}, and a simulated run must "
                    "not mix with a live arm or another simulator: give this run a namespace of "
                    "its own"
                )

    def _supervisor_lives(self) -> bool:
        """A killed parent may linger as a zombie, but its children get a new parent at once."""
        return os.getppid() == self._parent and os.path.exists(f"/proc/{self.supervisor}")
