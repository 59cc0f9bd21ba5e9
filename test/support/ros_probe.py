"""A real rclpy node in the test's process, which talks to the nodes under test."""

import importlib.util
import os
import time
from unittest import mock

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from simreal_ros.ros.support import process, topics


def needs_tf2(test):
    missing = not importlib.util.find_spec("tf2_ros")
    return pytest.mark.ros2(pytest.mark.skipif(missing, reason="tf2 is not installed")(test))


class Probe:
    def __init__(self, domain):
        self._context = rclpy.Context()
        options = SignalHandlerOptions.NO
        rclpy.init(args=[], context=self._context, domain_id=domain, signal_handler_options=options)
        with mock.patch.dict(os.environ):  # the nodes under test must see to this themselves
            process.skip_type_lookup()
            self.node = rclpy.create_node("probe", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.statuses = []
        self._clients = {}
        self.node.create_subscription(
            topics.DIAGNOSTICS.type, "/diagnostics", lambda m: self.statuses.extend(m.status), 50
        )

    def collect(self, topic, prefix=""):
        """A list that grows with the topic's messages whenever the probe waits.

        Unless the topic is latched, ``meet`` its publisher before anything that must be heard.
        """
        heard = []
        self.node.create_subscription(topic.type, prefix + topic.name, heard.append, topic.qos())
        return heard

    def publisher(self, topic, prefix="", qos=None, listeners=1):
        """A publisher, once its listeners have found it too."""
        publisher = self.node.create_publisher(topic.type, prefix + topic.name, qos or topic.qos())
        self.wait(lambda: publisher.get_subscription_count() >= listeners)
        seen = len(self.statuses)
        self.wait(lambda: len(self.statuses) > seen)
        return publisher

    def wait(self, condition, timeout=40):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, f"timed out; last statuses: {self.statuses[-6:]}"
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def wait_for_status(self, node, text, alarmed=False):
        """The node's first report whose message holds ``text``."""

        def matches(status):
            quiet = alarmed and status.level == status.OK
            return status.name.endswith(node) and text in status.message and not quiet

        return self.wait(lambda: next(filter(matches, self.statuses), None))

    def meet(self, *nodes):
        """A run waits for its own nodes alone, and any of them may find the probe seconds later."""
        for node in nodes:
            self.wait_for_status(node, "")

    def client(self, kind, service):
        """One client for each service: Fast DDS may lose the answer to a new one's first call."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        return self._clients[service]

    def call(self, kind, service, request=None):
        client = self.client(kind, service)
        self.wait(client.service_is_ready)
        answer = client.call_async(request or kind.Request())
        self.wait(answer.done)
        return answer.result()

    def close(self):
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
