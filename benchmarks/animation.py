"""Films the live page of a run for the README: `animation.py docs/pictures/so101.gif`."""

import io
import subprocess
import sys
import tempfile
import time

import numpy as np
from PIL import Image
from support import browser
from support.commands import SIMREAL

RUN = "run --backend mujoco --rig so101 --reset arm --dashboard --seed 4"
RATE = 0.5  # of real time, so that the browser keeps up
SPEED, FRAMES_A_SECOND = 2.5, 12.5  # of the film
WINDOW, WIDTH = {"width": 1000, "height": 580}, 800
_HOLD = 4.0  # s, on the last picture


def film(link: str) -> tuple[list[float], list[bytes]]:
    """From the first target until three trials are counted. Times are the robot's."""
    with browser.chromium() as chromium:
        page = chromium.new_page(viewport=WINDOW)
        page.goto(link)
        browser.expect(page.locator("#target")).to_contain_text(" m")
        times, shots, began = [], [], time.monotonic()
        while not page.get_by_text("in 3 trials").count():
            times.append((time.monotonic() - began) * RATE)
            shots.append(page.screenshot())
        shots.append(page.screenshot())
    return [*times, times[-1] + _HOLD], shots


def save(times: list[float], shots: list[bytes], file: str) -> None:
    chosen = np.searchsorted(times, np.arange(0, times[-1], SPEED / FRAMES_A_SECOND))
    size = WIDTH, WIDTH * WINDOW["height"] // WINDOW["width"]
    frames = [Image.open(io.BytesIO(shots[index])).convert("RGB").resize(size) for index in chosen]
    # One palette for all, so that a frame holds only what has changed.
    palette = Image.fromarray(np.vstack(frames[::10])).quantize(200, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(file, save_all=True, append_images=rest, duration=1000 / FRAMES_A_SECOND, loop=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        command = [*SIMREAL, *RUN.split(), "--rate", str(RATE)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=folder) as run:
            try:
                filmed = film(browser.read_link(run.stderr))
            finally:
                run.terminate()
    save(*filmed, sys.argv[1])
