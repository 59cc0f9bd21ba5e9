"""The page's real server and monitor, without ROS. The test plays the run."""

import queue
import threading
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

from simreal_ros import InputError
from simreal_ros.drivers.operator import Command, OperatorRules
from simreal_ros.ros.dashboard.access import ListenAddress
from simreal_ros.ros.dashboard.box_monitor import BoxMonitor
from simreal_ros.ros.dashboard.server import PageServer


class Served:
    """``heard`` has all that got past the server, and ``sent`` what the monitor then admitted.

    While ``lock`` is held, the run's time stands still.
    """

    def __init__(self, rig):
        self.monitor = BoxMonitor(rig, OperatorRules(), ["driver"])
        self.monitor.see_arm("waiting", time.monotonic())
        self.heard, self.sent, self.lock = [], [], threading.Lock()
        self._requests, self._open = queue.SimpleQueue(), True
        about = {"namespace": "/", "camera": True}
        address = ListenAddress("127.0.0.1", 0)
        self.server = PageServer(address, self.monitor, self._requests.put, lambda: None, about)
        self.link, self.origin = self.server.access.link, f"http://{self.server.address}"
        self.query = urlsplit(self.link).query
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def request(self, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.server.address.port, timeout=30)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def close(self):
        if self._open:
            self._open = False
            self._thread.join()
            self.server.close()

    def _run(self):
        while self._open:
            with self.lock:
                self.monitor.tick(time.monotonic(), set(Command))
                while not self._requests.empty():
                    self._answer(self._requests.get())
            time.sleep(0.02)

    def _answer(self, request):
        self.heard.append(request.content)
        try:
            shown = request.revision, request.time, time.monotonic()
            self.sent.append(self.monitor.admit(request.content, *shown))
            request.answer.set_result((True, "done"))
        except InputError as error:
            request.answer.set_result((False, str(error)))
