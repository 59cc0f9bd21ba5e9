"""`simreal run --dashboard`, worked from Chromium."""

import json
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from subprocess import PIPE
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from support.browser import DESKTOP, PHONE, chromium_or_skip, expect, read_link
from support.commands import SIMREAL, node_command, nodes_of

from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing.measurement import source

PATIENT = ["--dashboard", "--peer-timeout", 120, "--seed", 1]


@pytest.fixture
def browser():
    with chromium_or_skip() as browser:
        yield browser


def opened(browser, link, screen):
    page = browser.new_page(**screen)
    page.set_default_timeout(60_000)
    page.goto(link)
    return page


@pytest.mark.slow
def test_a_simulated_run_is_shown_paused_and_outlives_its_page(browser, spawn, tmp_path):
    options = [*PATIENT, "--trials", 10000, "--rate", 5, "--out", tmp_path, "--json"]
    run = spawn([*SIMREAL, "run", *options], stdout=PIPE, stderr=PIPE)
    link = read_link(run.stderr)
    token = urlsplit(link).query.removeprefix("token=")
    opened(browser, link, DESKTOP).close()
    page = opened(browser, link, PHONE)
    expect(page.locator("#recent li").first).to_be_visible()
    page.tap("#stop")
    expect(page.locator("#headline")).to_have_text("Paused")
    expect(page.locator("#nodes .ok")).to_have_count(len(nodes := nodes_of(run)))
    assert float(page.inner_text("#friction")) == pytest.approx(0.35, abs=0.05)
    assert token not in Path(nodes["dashboard"].cwd(), "dashboard.yaml").read_text()

    held_at = page.text_content("#trial")
    page.tap("#go")
    expect(page.locator("#trial")).not_to_have_text(held_at)
    page.tap("#pause")
    expect(page.locator("#headline")).to_have_text("Paused")
    run.send_signal(signal.SIGINT)
    expect(page.locator("#headline")).to_have_text("The run has ended")
    hits = page.inner_text("#hits")
    page.close()
    output, errors = run.communicate(timeout=120)
    assert hits == "{successes} of {trials}".format(**json.loads(output))
    assert (run.returncode, "Traceback" in errors) == (130, False), errors
    assert token not in output
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.rglob("*.*"))
    recorded = b"".join(message.data for message in BagReader(tmp_path).messages())
    assert (b"serving http://" in recorded, token.encode() in recorded) == (True, False)


def watched(browser, spawn, tmp_path, *options):
    """A run that waits until its page is open."""
    command = [*SIMREAL, "run", *PATIENT, "--rate", 30, "--out", tmp_path, *options]
    run = spawn(command, stdout=PIPE, stderr=PIPE)
    link, simulator = read_link(run.stderr), nodes_of(run)["simulator"]
    simulator.suspend()
    page = opened(browser, link, PHONE)
    expect(page.locator("#link")).to_have_text("live")
    simulator.resume()
    return run, page


def last_frame(page, run):
    """What the page says after a reload, once the run has ended; and the terminal's two streams."""
    expect(page.locator("#link")).to_have_text("ended")
    shown = page.inner_text("main")
    page.reload()
    expect(page.locator("#link")).to_have_text("ended")
    assert page.inner_text("main").partition("Trials")[0] == shown.partition("Trials")[0]
    page.wait_for_load_state("networkidle")
    run.send_signal(signal.SIGINT)
    return run.communicate(timeout=60)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "headline", "status"),
    [
        ("--trials 4", "The run has ended", 0),
        ("--gate 0.5 --practice 3", "The gate is passed", 0),
        ("--gate 0.9 --policy sim_only", "The gate is failed", 1),
    ],
    ids=["finish", "pass", "fail"],
)
def test_the_last_frame_says_what_the_terminal_does(
    browser, spawn, tmp_path, options, headline, status
):
    run, page = watched(browser, spawn, tmp_path, *options.split())
    output, _ = last_frame(page, run)
    summary = {line[:12].strip(): line[13:] for line in output.splitlines()}
    assert (page.text_content("#headline"), run.returncode) == (headline, status)
    assert page.text_content("#hits") == summary["hits"]
    assert page.text_content("#count").partition("practice: ")[2] == summary.get("practice", "")
    if "--gate" in options:
        verdict = page.text_content("#gate-title").split()[-1]
        assert page.text_content("#gate-text") == summary[verdict]
    assert page.text_content("#report-file") == summary["report"]
    assert page.locator("#nodes li:not(.ended)").count() == 0
    page.wait_for_selector("#report-link[href^=blob]")  # the server has gone
    with page.expect_popup() as report:
        page.tap("#report-link")
    expect(report.value.locator("h1")).to_be_visible()
    assert report.value.evaluate("document.styleSheets.length && document.images[0].naturalWidth")


@pytest.mark.slow
def test_the_last_frame_names_a_node_that_died(browser, spawn, tmp_path):
    run, page = watched(browser, spawn, tmp_path, "--trials", 10000)
    expect(page.locator("#recent li").first).to_be_visible()
    nodes_of(run)["meter"].kill()
    output, errors = last_frame(page, run)
    assert page.text_content("#headline") == "The run has failed"
    assert page.text_content("#instruction") == "The meter node died (signal SIGKILL)."
    assert "Error: the meter node died (signal SIGKILL)" in errors
    assert page.locator("#nodes .error b").all_inner_texts() == ["meter"]
    hits, trials = output.count(" hit "), output.count("trial ")
    assert page.text_content("#hits") == f"{hits} of {trials}"


@pytest.mark.slow
def test_a_usb_camera_reaches_the_page_through_the_tracker(probe, spawn, tmp_path):
    video = cv2.VideoWriter(
        str(tmp_path / "usb.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (1280, 720)
    )
    for _ in range(5):
        video.write(np.full((720, 1280, 3), 200, np.uint8))
    video.release()
    device = f"['camera.device={tmp_path / 'usb.avi'}']"
    spawn(node_command("tracker", rig="so101", set=device))
    node = spawn(node_command("dashboard", rig="so101", set=device, camera="true"), stdout=PIPE)
    link = urlsplit(read_link(node.stdout))

    def photograph():
        with closing(HTTPConnection(link.netloc, timeout=30)) as connection:
            connection.request("GET", f"/camera.jpg?{link.query}")
            return connection.getresponse().read()

    image = cv2.imdecode(np.frombuffer(probe.wait(photograph), np.uint8), cv2.IMREAD_GRAYSCALE)
    assert image.shape == (360, 640)
    assert image.mean() == pytest.approx(200, abs=3)


def operate(page, press, done):
    """Gives each go that is asked for. On a busy machine the arm may fault, and is cleared."""
    from playwright.sync_api import TimeoutError

    deadline = time.monotonic() + 150
    while not done():
        assert time.monotonic() < deadline, page.inner_text("#guidance")
        assert page.text_content("#link") != "ended"
        with suppress(TimeoutError):  # the page has moved on
            if page.is_visible("#confirmed"):
                press("#confirmed", timeout=3000)
            elif page.is_visible("#clear"):
                press("#clear", timeout=3000)
            elif "give the go" in page.text_content("#instruction") and page.is_enabled("#go"):
                press("#go", timeout=3000)
        page.wait_for_timeout(100)


def strike(page, press):
    expect(page.locator("#link")).not_to_have_text("connecting")
    before = page.locator("#recent li").count()
    operate(page, press, lambda: page.locator("#recent li").count() > before)
    operate(page, press, lambda: "The arm is waiting" in page.text_content("#headline"))


@pytest.mark.realtime
def test_the_page_works_the_emulated_arm(browser, spawn, tmp_path, capsys):
    options = ["--backend", "emulator", "--rig", "paddle", "--set", "world.operator=false"]
    run = spawn([*SIMREAL, "run", *options, *PATIENT, "--out", tmp_path], stdin=PIPE, stderr=PIPE)
    link = read_link(run.stderr)
    relay = threading.Thread(target=sys.stderr.writelines, args=(run.stderr,), daemon=True)
    relay.start()
    with closing(opened(browser, link, DESKTOP)) as page:
        expect(page.locator("#camera")).to_be_visible()
        expect(page.locator("#no-image")).to_be_hidden()
        strike(page, page.click)
    page = opened(browser, link, PHONE)
    strike(page, page.tap)

    print("pause", file=run.stdin, flush=True)  # at the console
    expect(page.locator("#pause")).to_contain_text("Resume")
    expect(page.locator("#go")).to_be_disabled()

    stop = page.locator("#stop").bounding_box()
    run.send_signal(signal.SIGINT)
    page.locator("#headline", has_text="Parking").wait_for()
    page.touchscreen.tap(stop["x"] + 20, stop["y"] + 20)  # at once: parking takes seconds
    expect(page.locator("#link")).to_have_text("ended")
    farewell = page.text_content("#instruction").removesuffix(" It was interrupted.")
    assert farewell.startswith("The arm is left holding its position, because the operator stopped")
    assert (page.get_attribute("#guidance", "data-tone"), page.text_content("#answer")) == (
        "stopped",
        "",
    )
    page.close()
    assert run.wait(120) == 130
    relay.join()
    assert farewell in capsys.readouterr().err
    pushes = source.read(tmp_path).pushes
    assert len(pushes) >= 2
    assert any(push.distance for push in pushes)  # on a busy machine, a swing may falter
