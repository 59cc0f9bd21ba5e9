"""The page's web server. It has a thread of its own, so that the run never waits for a browser."""

import asyncio
import json
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import cv2
from tornado.httpserver import HTTPServer
from tornado.web import Application, Finish, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from simreal_ros.common.documents import Document
from simreal_ros.drivers.operator import Command
from simreal_ros.ros.dashboard import guidance
from simreal_ros.ros.dashboard.access import Access, ListenAddress, is_loopback
from simreal_ros.ros.dashboard.monitor import RunMonitor

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# The report has its styles and its pictures inline, and a copy that the page keeps has this policy.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'none'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MOST_PAGES, _LARGEST_REQUEST = 32, 4096
# Seconds.
_ANSWER_WITHIN, _IDLE_FOR, _FAREWELL = 5.0, 20.0, 0.3
_RELOADS_WITHIN = 3.0


@dataclass(frozen=True)
class PageRequest:
    """A command or a typed reading, with the ``revision`` and ``time`` of the status on the screen.

    ``answer`` gets whether it was carried out, and a message.
    """

    content: Command | str
    revision: int
    time: float
    answer: Future[tuple[bool, str]] = field(default_factory=Future)


class PageServer:
    """Serves the page over HTTP and a WebSocket, with Tornado, until it is closed.

    Args:
        address: Where to listen.
        monitor: The run's status, which is only read here.
        submit: Takes each command or reading. It is called in the server's thread.
        photograph: Returns the camera's present view as a JPEG, or None. It is called in a worker
            thread.
        about: Facts for the page that never change, beside the monitor's.
    """

    def __init__(
        self,
        address: ListenAddress,
        monitor: RunMonitor,
        submit: Callable[[PageRequest], None],
        photograph: Callable[[], bytes | None],
        about: Document,
    ) -> None:
        self.monitor, self.submit, self.photograph = monitor, submit, photograph
        self.pages: set[_Live] = set()
        self.wanted_until = 0.0  # by a page that has left, but may come back
        self._listener = address.listen()
        self.private = is_loopback(self._listener)
        self.address = address.published(self._listener)
        self.access = Access(self.address)
        self.about = about | monitor.about | {"private": self.private}
        self._closing: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(),), daemon=True)
        self._thread.start()

    @property
    def is_wanted(self) -> bool:
        """False if no page has been opened, or if the last has seen the run end and is closed."""
        return bool(self.pages) or time.monotonic() < self.wanted_until

    def close(self) -> None:
        """Sends the last status to the pages that can take it at once."""
        self._closing.set_result(None)
        self._thread.join(2 * _FAREWELL)

    async def _serve(self) -> None:
        for log in ("tornado.access", "tornado.general"):  # their lines would hold the token
            logging.getLogger(log).setLevel(logging.CRITICAL)
        routes: list[Any] = [
            ("/about", _About),
            ("/live", _Live),
            ("/camera.jpg", _Camera),
            ("/link.png", _LinkCode),
            ("/report.html", _ReportHandler),
            (f"/command/({'|'.join(one.value for one in Command)}|reading)", _CommandHandler),
            (r"/([\w.]*)", _Files),
        ]
        application = Application(
            routes,
            server=self,
            websocket_ping_interval=_IDLE_FOR,
            websocket_max_message_size=_LARGEST_REQUEST,
        )
        http = HTTPServer(
            application,
            max_body_size=_LARGEST_REQUEST,
            idle_connection_timeout=_IDLE_FOR,
            body_timeout=_IDLE_FOR,
        )
        self._listener.setblocking(False)
        http.add_socket(self._listener)
        await asyncio.wrap_future(self._closing)
        http.stop()
        if farewells := [asyncio.create_task(page.end()) for page in self.pages]:
            await asyncio.wait(farewells, timeout=_FAREWELL)


class Feed:
    """What one open page is sent: the motion every time, and the status where it has changed."""

    def __init__(self, monitor: RunMonitor) -> None:
        self._monitor = monitor
        self._sent: Document = {}

    def next_frame(self) -> str:
        """The next message for the page, as JSON."""
        monitor = self._monitor
        # The time is read first, so that the status is at least as new.
        now, shown = monitor.time, _shown(monitor)
        changed = {key: value for key, value in shown.items() if self._is_new(key, value)}
        self._sent |= changed
        frame = {"time": now, "status": changed, **monitor.motion(now)}
        return json.dumps(frame, default=asdict)

    def _is_new(self, key: str, value: object) -> bool:
        return key not in self._sent or self._sent[key] != value


def _shown(monitor: RunMonitor) -> Document:
    status = monitor.status
    return vars(status) | {
        "offered": sorted(status.offered),
        "tally": {
            "hits": status.tally.hits,
            "apart": status.tally.apart,
            "word": status.WORDS.success,
        },
        "guidance": guidance.guide(status)._asdict(),
        "captions": guidance.captions(status, monitor.STAND_INS),
    }


class _Guarded(RequestHandler):
    """Every request passes ``prepare``. Only the page's own files need no token."""

    needs_token = True

    @property
    def server(self) -> PageServer:
        server: PageServer = self.settings["server"]
        return server

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        access, headers = self.server.access, self.request.headers
        if reason := access.foreign(headers.get("Host", ""), headers.get("Origin")):
            self.refuse(403, reason)
        if self.needs_token and not access.admits(self.get_query_argument("token", "")):
            self.refuse(403, "this needs the token in the link that the run printed")

    def refuse(self, status: int, reason: str) -> NoReturn:
        self.set_status(status)
        raise Finish({"message": reason})


class _Files(_Guarded):
    needs_token = False

    def get(self, name: str) -> None:
        if (file := _STATIC / (name or "index.html")) not in _STATIC.iterdir():
            self.refuse(404, "there is no such file")
        self.set_header("Content-Type", _TYPES[file.suffix])
        self.write(file.read_bytes())


class _About(_Guarded):
    def get(self) -> None:
        self.write(self.server.about)


class _Camera(_Guarded):
    async def get(self) -> None:
        if image := await asyncio.to_thread(self.server.photograph):
            self.set_header("Content-Type", "image/jpeg")
            self.write(image)
        else:
            self.set_status(204)


class _ReportHandler(_Guarded):
    def get(self) -> None:
        conclusion = self.server.monitor.status.conclusion
        if not (conclusion and os.path.isfile(conclusion.report)):
            self.refuse(404, "the report is written when the run ends")
        self.write(Path(conclusion.report).read_bytes())


class _LinkCode(_Guarded):
    """The page's link as a QR code, for a phone's camera."""

    def get(self) -> None:
        self.set_header("Content-Type", "image/png")
        modules = cv2.QRCodeEncoder.create().encode(self.server.access.link)
        self.write(cv2.imencode(".png", modules.repeat(6, axis=0).repeat(6, axis=1))[1].tobytes())


class _CommandHandler(_Guarded):
    async def post(self, name: str) -> None:
        request = self._read(name)
        self.server.submit(request)
        try:
            answer = asyncio.shield(asyncio.wrap_future(request.answer))
            done, message = await asyncio.wait_for(answer, _ANSWER_WITHIN)
        except asyncio.TimeoutError:
            self.refuse(504, f"no answer came within {_ANSWER_WITHIN:g} s")
        self.set_status(200 if done else 409)
        self.write({"message": message})

    def _read(self, name: str) -> PageRequest:
        """The request in the body. A command that halts needs no body."""
        if name != "reading" and Command(name).halts:
            return PageRequest(Command(name), 0, 0.0)
        try:
            body = json.loads(self.request.body)
            content = _printable(body["text"]) if name == "reading" else Command(name)
            return PageRequest(content, int(body["revision"]), float(body["time"]))
        except (KeyError, OverflowError, RecursionError, TypeError, ValueError):
            self.refuse(
                400, "the body must be JSON, with the 'revision' and 'time' of a fresh status"
            )


class _Live(_Guarded, WebSocketHandler):
    """A page asks for each frame, so a slow one gets fewer, and nothing queues up for it."""

    def prepare(self) -> None:
        super().prepare()
        if len(self.server.pages) >= _MOST_PAGES:
            self.refuse(503, f"{_MOST_PAGES} pages are open already")

    def open(self, *args: str, **kwargs: str) -> None:
        self._feed = Feed(self.server.monitor)
        self.server.pages.add(self)
        self.set_nodelay(True)

    async def on_message(self, message: str | bytes) -> None:
        with suppress(WebSocketClosedError):
            await self.write_message(self._feed.next_frame())

    def on_close(self) -> None:
        ended = self.server.monitor.status.conclusion
        self.server.wanted_until = time.monotonic() + _RELOADS_WITHIN if ended else math.inf
        self.server.pages.discard(self)

    async def end(self) -> None:
        await self.on_message("")
        self.close()


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()
