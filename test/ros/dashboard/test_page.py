"""The page in Chromium, on the real server. test_runs.py has it on real runs."""

import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.browser import DESKTOP, PHONE, chromium_or_skip, expect
from support.served import Served

from simreal_ros.evaluation.gate import Gate
from simreal_ros.ros.dashboard.status import NodeHealth

pytestmark = pytest.mark.slow

MARKUP = '<img id="injected" src="x"> & ' + "long" * 40


@pytest.fixture(scope="module")
def browser():
    with chromium_or_skip() as browser:
        yield browser


@pytest.fixture
def served(rig):
    with closing(Served(replace(rig, name=MARKUP))) as served:
        yield served


@pytest.fixture
def page(browser, served, request):
    with closing(browser.new_page(**getattr(request, "param", PHONE))) as page:
        yield page


@pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)
def test_the_page_fits_keeps_text_as_text_and_asks_no_other_origin(page, served):
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda socket: asked.append(socket.url.replace("ws", "http", 1)))
    page.on("pageerror", lambda error: errors.append(error))
    # What the content policy blocks is never requested, but is logged.
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    with served.lock:
        served.monitor.see_prompt(MARKUP)
        served.monitor.see_report(NodeHealth(MARKUP, "warn", MARKUP), {}, time.monotonic())
        progress = {"gate": (gate := Gate(0.9, 12, 12)).summary() | {"explanation": gate.explain()}}
        served.monitor.see_report(NodeHealth("trials", "ok", ""), progress, time.monotonic())
    page.goto(served.link)
    expect(page.locator("#gate")).to_contain_text("31 more hits in a row")
    for shown in ("#name", "#instruction", "#nodes"):
        expect(page.locator(shown)).to_contain_text(MARKUP)
    assert page.locator("#injected").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    for button in map(page.locator, ("#go", "#pause", "#stop")):
        expect(button).to_be_in_viewport(ratio=1)
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 80
    expect(page.locator("#no-image")).to_be_visible()
    assert len(asked) > 5
    assert [url for url in asked if not url.startswith(f"{served.origin}/")] == errors == []


def test_a_stale_page_says_so_and_its_delayed_go_starts_nothing(page, served):
    held = []
    page.route("**/command/go*", lambda route: held.append(route))
    page.goto(served.link)
    page.tap("#go")
    with served.lock:
        expect(page.locator("#headline")).to_have_text("Out of date")
        expect(page.locator("#go")).to_be_disabled()
        expect(page.locator("#stop")).to_be_enabled()
        served.monitor.see_arm("waiting", time.monotonic())  # for the next trial
    expect(page.locator("#link")).to_have_text("live")
    held[0].continue_()
    expect(page.locator("#answer")).to_contain_text("Refused")
    assert (served.heard, served.sent) == (["go"], [])

    served.close()
    expect(page.locator("#link")).to_have_text("stale")
    page.tap("#stop")
    expect(page.locator("#answer")).to_contain_text("the stop may not have arrived")


def test_clearing_a_stop_takes_two_decisions(page, served):
    with served.lock:
        served.monitor.see_arm("stopped", time.monotonic())
    page.goto(served.link)
    for button in ("#clear", "#cancel", "#clear"):
        page.tap(button)
    expect(page.locator("#question")).to_contain_text("everyone clear?")
    assert served.heard == []
    with page.expect_response("**/command/clear*"):
        page.tap("#confirmed")
    assert served.sent == ["clear"]


def test_no_command_comes_without_the_token_or_from_another_origin(page, served, tmp_path):
    send = "url => fetch(url, {method: 'POST', mode: 'no-cors'}).then(r => r.status, () => 0)"
    opens = """url => new Promise(done => Object.assign(new WebSocket(url),
        {onopen: () => done(true), onerror: () => done(false)}))"""
    stop = f"/command/stop?{served.query}"
    live = f"ws://{served.server.address}/live?{served.query}"

    page.goto(served.origin)
    expect(page.locator("#headline")).to_have_text("Wrong link")
    assert page.evaluate(send, "/command/stop") == 403

    site = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
    with site:
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
    page.evaluate(send, served.origin + stop)
    assert not page.evaluate(opens, live)

    assert page.goto(served.link.replace("127.0.0.1", "rebound.test")).status == 403
    assert served.heard == []

    page.goto(served.link)
    assert page.evaluate(opens, live)
    assert page.evaluate(send, stop) == 200
