"""Headless Chromium, as the system has it, on the live page."""

import re
import shutil
from contextlib import contextmanager

DESKTOP = {"viewport": {"width": 1366, "height": 820}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]


def executable():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    # A name that a site could point at this computer. No other name is looked up at all.
    names = "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable(), args=[*_QUIET, names])
        try:
            yield browser
        finally:
            browser.close()


def read_link(lines):
    """The link in what a run prints."""
    seen = []
    for line in lines:
        if found := re.search(r"Live page: (\S+)", line):
            return found[1]
        seen.append(line)
    raise AssertionError(f"the run ended without a link, after {seen}")


def expect(locator):
    """Playwright's assertions, which wait, with the patience that a busy machine needs."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect(locator)


def chromium_or_skip():
    import pytest

    pytest.importorskip("playwright")
    if not executable():
        pytest.skip("the live page is tested in Chromium, and `chromium` is not on the PATH")
    return chromium()
