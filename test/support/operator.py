"""Works the driver's services, as a person would from another terminal."""

from std_srvs.srv import Trigger

from simreal_ros.pushing.records.push import Push
from simreal_ros.ros.support import messages, topics


class Operator:
    def __init__(self, probe):
        self.probe = probe
        self.states, self.pushes = probe.collect(topics.ARM_STATE), probe.collect(topics.PUSH)
        for service in ("go", "stop", "clear"):
            probe.client(Trigger, f"arm/{service}")

    def wait(self, state):
        self.probe.wait(lambda: self.states and self.states[-1].data == state)

    def insist(self, service):
        self.probe.wait(lambda: self.probe.call(Trigger, f"arm/{service}").success)

    def home(self):
        self.probe.meet("/driver")
        self.wait("disarmed")
        self.insist("go")
        self.wait("waiting")

    def push(self):
        count = len(self.pushes)
        self.insist("go")
        self.probe.wait(lambda: len(self.pushes) > count)
        return self.last_push()

    def last_push(self):
        return messages.to_record(Push, self.pushes[-1])
