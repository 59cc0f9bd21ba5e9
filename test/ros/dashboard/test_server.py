import json
import socket
from contextlib import closing

import cv2
import numpy as np
import pytest
from support.commands import in_process
from support.served import Served

from simreal_ros import InputError
from simreal_ros.ros.bringup import fleet
from simreal_ros.ros.bringup.node_table import NODES
from simreal_ros.ros.bringup.settings import Settings
from simreal_ros.ros.dashboard.access import ListenAddress

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture
def served(rig):
    with closing(Served(rig)) as served:
        yield served


def test_only_the_pages_own_files_come_without_the_token(served, caplog):
    assert served.request("GET", "/")[0] == 200
    for query in ("", "token=", "token=%C3%A9", served.query[:-1]):
        assert served.request("POST", f"/command/stop?{query}")[0] == 403
        assert served.request("GET", f"/live?{query}", **UPGRADE)[0] == 403
        for path in ("/about", "/camera.jpg", "/link.png"):
            assert served.request("GET", f"{path}?{query}")[0] == 403
    for path in ("/..", "/../server.py", "/%2e%2e%2fserver.py", "/server.py"):
        assert served.request("GET", path)[0] == 404
    assert served.request("GET", f"/command/stop?{served.query}")[0] == 405
    assert served.heard == []
    assert served.request("POST", f"/command/stop?{served.query}")[0] == 200
    assert served.sent == ["stop"]
    assert served.query not in caplog.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.test:8400", "Origin": "http://rebound.test:8400"},
        {"Host": "127.0.0.1.rebound.test"},
    ],
)
def test_another_origin_is_refused_even_with_the_token(served, headers):
    assert served.request("POST", f"/command/stop?{served.query}", **headers)[0] == 403
    assert served.request("GET", f"/live?{served.query}", **UPGRADE, **headers)[0] == 403
    assert served.heard == []


def test_a_tunnel_may_change_the_name_and_the_port(served):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert served.request("POST", f"/command/stop?{served.query}", **headers)[0] == 200


def test_a_go_needs_the_status_that_it_was_given_on(served):
    path = f"/command/go?{served.query}"
    for body in ("", "[]", "{}", '{"revision": 1e999, "time": 0}', "[" * 4000, b"\xff"):
        assert served.request("POST", path, body)[0] == 400
    old = json.dumps({"revision": served.monitor.status.revision, "time": served.monitor.time - 60})
    status, answer = served.request("POST", path, old)
    assert (status, served.sent) == (409, [])
    assert b"out of date" in answer


def test_a_browser_that_never_reads_holds_up_neither_a_stop_nor_the_end(served):
    with socket.create_connection(("127.0.0.1", served.server.address.port)) as deaf:
        lines = [f"GET /live?{served.query} HTTP/1.1", "Host: localhost"]
        deaf.sendall("\r\n".join([*lines, *map(": ".join, UPGRADE.items()), "", ""]).encode())
        assert b" 101 " in deaf.recv(4096)
        served.monitor.update(last_trial="x" * 30_000_000)  # more than a socket's buffers take
        deaf.sendall(b"\x81\x80\0\0\0\0" * 100)  # each asks for a frame
        assert deaf.recv(1)
        assert served.request("POST", f"/command/stop?{served.query}")[0] == 200
        served.close()


def test_the_qr_code_holds_the_link(served):
    image = np.frombuffer(served.request("GET", f"/link.png?{served.query}")[1], np.uint8)
    framed = np.pad(cv2.imdecode(image, cv2.IMREAD_GRAYSCALE), 24, constant_values=255)
    assert cv2.QRCodeDetector().detectAndDecode(framed)[0] == served.link


def test_pages_take_free_ports_on_loopback():
    address = ListenAddress.parse(Settings().dashboard_address)
    with address.listen() as first, address.listen() as second:
        assert first.getsockname()[0] == "127.0.0.1"
        assert first.getsockname() != second.getsockname()


def test_a_busy_port_is_refused_before_anything_starts(served, capsys, tmp_path):
    options = ["--dashboard", "--dashboard-address", served.server.address, "--out", tmp_path]
    assert "the port is in use" in in_process(capsys, "run", *options, status=2)["error"]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["", ":80", "a:b", "localhost:70000", "http://localhost", "::1"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(InputError, match="give HOST or HOST:PORT"):
        ListenAddress.parse(text)


def test_each_robot_has_a_page_that_knows_nothing_of_the_world():
    given = {"dashboard": True, "record": False, "overrides": ("world.friction=0.4321",)}
    for run in fleet.describe(Settings(robots="2", **given)):
        assert "0.4321" not in str(run.nodes["dashboard"])
        assert "0.4321" in str(run.nodes["simulator"])
    with pytest.raises(InputError, match="cannot share the port"):
        fleet.describe(Settings(robots="2", dashboard_address="127.0.0.1:8400", **given))
    assert NODES["dashboard"].grace >= NODES["driver"].grace  # its Stop works while the arm parks
