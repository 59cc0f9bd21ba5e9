"""No topic may delay a stop."""

import sys

import pytest
from std_srvs.srv import Trigger

# The real driver, whose joint states never run dry: each one that it takes, it publishes again.
FLOODED = """
import sys
from sensor_msgs.msg import JointState
from simreal_ros.ros.nodes import driver
from simreal_ros.ros.support import process, topics

class Flooded(driver.NODE):
    def listen(self, topic, callback, **options):
        if topic.name != topics.JOINTS.name:
            return super().listen(topic, callback, **options)
        flood = self.create_publisher(JointState, topic.name, 10)
        self.tick = lambda: flood.publish(JointState())
        super().listen(topic, lambda message: [self.tick(), self.tick()], **options)

    def work(self):
        self.spins = getattr(self, "spins", 0) + 1
        super().work()
        return {timeout}

    def _connect(self):
        return False

driver.NODE = Flooded
sys.exit(process.main("driver"))
"""


@pytest.mark.parametrize("timeout", ["0.01 + 1e-9 * self.spins", "0.01 * (self.spins % 2)"])
def test_a_flood_of_joint_states_does_not_starve_the_stop(probe, spawn, timeout):
    script = FLOODED.format(timeout=timeout)
    spawn([sys.executable, "-c", script, "--ros-args", "-p", "ros2_control:=true"])
    probe.client(Trigger, "arm/stop")
    probe.wait(lambda: len(probe.statuses) > 1)
    assert probe.call(Trigger, "arm/stop").message == "stopped"
