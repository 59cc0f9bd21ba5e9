"""Reads images from a ROS message's data, a file, a video or a USB camera.

Each is grey, or RGB where ``colour`` is asked for.
"""

import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.camera.settings import CameraSettings
from simreal_ros.common.errors import InputError

Image = NDArray[np.uint8]  # rows by columns if grey, and by red, green and blue if in colour

# OpenCV's V4L2 backend passes a control's values on unscaled.
EXPOSURE_UNIT = 1e-4  # seconds, of V4L2_CID_EXPOSURE_ABSOLUTE
_MANUAL, _SHUTTER_PRIORITY = 1, 2  # the modes of V4L2_CID_EXPOSURE_AUTO that keep the time fixed
_MODE, _TIME = cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE

# Each encoding of sensor_msgs/Image: its bytes per pixel, and the conversion or the grey byte.
_COLOUR = {
    "rgb8": (3, cv2.COLOR_RGB2GRAY),
    "bgr8": (3, cv2.COLOR_BGR2GRAY),
    "8uc3": (3, cv2.COLOR_BGR2GRAY),
    "rgba8": (4, cv2.COLOR_RGBA2GRAY),
    "bgra8": (4, cv2.COLOR_BGRA2GRAY),
    # OpenCV names a Bayer pattern by its second row, from the second column.
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2GRAY),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2GRAY),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2GRAY),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2GRAY),
}
_GREY = {
    "mono8": (1, 0),
    "8uc1": (1, 0),
    "mono16": (2, 1),
    "uyvy": (2, 1),
    "yuv422": (2, 1),
    "yuyv": (2, 0),
    "yuv422_yuy2": (2, 0),
}
_ENCODINGS = _GREY | _COLOUR
_TO_RGB = {
    **dict.fromkeys(("bgr8", "8uc3"), cv2.COLOR_BGR2RGB),
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "bayer_rggb8": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr8": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg8": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg8": cv2.COLOR_BayerGB2RGB,
    **dict.fromkeys(("uyvy", "yuv422"), cv2.COLOR_YUV2RGB_UYVY),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), cv2.COLOR_YUV2RGB_YUY2),
}

PREVIEW_PERIOD = 0.2  # s between two previews
_PREVIEW_WIDTH, _PREVIEW_QUALITY = 640, 75


def decode(
    data: bytes | memoryview,
    width: int,
    height: int,
    step: int,
    encoding: str,
    big_endian: bool = False,
    colour: bool = False,
) -> Image:
    """The image in the fields of a ``sensor_msgs/Image``.

    Raises InputError for an unknown encoding, or data that does not fit the stated size.
    """
    name = encoding.lower()
    if name not in _ENCODINGS:
        raise InputError(f"the encoding '{encoding}' is not one of: {', '.join(_ENCODINGS)}")
    depth, how = _ENCODINGS[name]
    if min(width, height) < 32 or step < width * depth or len(data) != step * height:
        raise InputError(
            f"{len(data)} bytes are not a {width}x{height} {encoding} image of step {step}"
        )
    rows = np.frombuffer(data, np.uint8).reshape(height, step)
    pixels = rows[:, : width * depth].reshape(height, width, depth)
    if colour and name in _TO_RGB:
        return _converted(pixels, _TO_RGB[name])
    if name in _COLOUR:
        return np.ascontiguousarray(pixels) if colour else _converted(pixels, how)
    gray = np.ascontiguousarray(pixels[..., 0 if big_endian and name == "mono16" else how])
    return _converted(gray, cv2.COLOR_GRAY2RGB) if colour else gray


def decompress(data: bytes | memoryview, described: str, colour: bool = False) -> Image:
    """The image in a ``sensor_msgs/CompressedImage``. Raises InputError if there is none.

    ``described`` is its format: "rgb8; jpeg compressed bgr8", or just "jpeg". The encoding at its
    end is that of the pixels inside. Without one, they are as at its start.
    """
    original, _, compression = described.lower().partition(";")
    if "compresseddepth" in compression:
        raise InputError(f"'{described}' is a depth image, which shows no markers")
    inside = compression.partition("compressed")[2].strip() or original.strip()
    swapped, mosaic = inside.startswith("rgb"), inside.startswith("bayer")
    mode = cv2.IMREAD_COLOR if swapped or (colour and not mosaic) else cv2.IMREAD_GRAYSCALE
    try:
        # A camera's calibration is of its sensor's rows, whatever way up a tag says they are.
        read = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        read = None
    if read is None:
        raise InputError(f"{len(data)} bytes of '{described}' are not a JPEG, PNG or TIFF image")
    encoding = "rgb8" if swapped else "bgr8" if read.ndim == 3 else "mono8"
    encoding = inside.replace("16", "8") if mosaic else encoding
    height, width = read.shape[:2]
    return decode(read.reshape(-1).data, width, height, read[0].size, encoding, colour=colour)


def read_image(path: Path, colour: bool = False) -> Image | None:
    """The image in a file, or None if it is not a picture. Raises InputError if it is missing."""
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    mode = cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE
    read = cv2.imread(str(path), mode) if cv2.haveImageReader(str(path)) else None
    if read is None:
        return None
    image = np.asarray(read, dtype=np.uint8)
    return _converted(image, cv2.COLOR_BGR2RGB) if colour else image


def read_colour(path: Path) -> Image:
    """The RGB image in a file. Raises InputError if it is missing, or not a picture."""
    if (image := read_image(path, colour=True)) is None:
        raise InputError(f"{path} is not a picture that OpenCV can read")
    return image


def read_video(
    path: Path, colour: bool = False, upright: bool = False
) -> Iterator[tuple[float, Image]]:
    """Yield each frame with its own time in seconds, since a phone's frame rate varies.

    Unless ``upright``, the file's rotation tag is ignored, so that the rows are the sensor's.
    """
    capture = cv2.VideoCapture(str(path.absolute()))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, float(upright))
    try:
        while (frame := _grab(capture, colour)) is not None:
            yield capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, frame
    finally:
        capture.release()


def preview_jpeg(image: Image) -> bytes:
    """A grey or RGB image as a small JPEG, for a person to look at."""
    scale = min(_PREVIEW_WIDTH / image.shape[1], 1.0)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
    if small.ndim == 3:
        small = cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, _PREVIEW_QUALITY])[1].tobytes()


class UsbCamera:
    """An open V4L2 camera. Raises InputError, with the cure, if it cannot be opened.

    Attributes:
        name: Its device file.
        exposure: Reads and sets its exposure time.
        refusal: Why it did not take the exposure of its settings. Empty if it did.
    """

    def __init__(self, camera: CameraSettings, colour: bool = False) -> None:
        self._colour = colour
        self.name = camera.path
        if not os.path.exists(self.name):
            raise InputError(
                f"the camera {self.name} does not exist: `v4l2-ctl --list-devices` lists them"
            )
        if not os.access(self.name, os.R_OK):
            raise InputError(
                f"no permission to use {self.name}: run `sudo usermod -aG video $USER`"
            )
        # Left to choose, OpenCV tries FFmpeg and GStreamer first, which lack V4L2's controls.
        backend = cv2.CAP_V4L2 if Path(self.name).is_char_device() else cv2.CAP_ANY
        self._capture = cv2.VideoCapture(os.path.realpath(self.name), backend)
        if not self._capture.isOpened():
            raise InputError(
                f"{self.name} cannot be opened as a camera: is another program using it?"
            )
        # Over USB 2, most cameras reach their full rate only as MJPEG.
        self._capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, camera.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, camera.height)
        self._capture.set(cv2.CAP_PROP_FPS, camera.fps)
        self.exposure = ExposureControl(self._capture)
        self.refusal = self.exposure.set(camera.exposure) if camera.exposure else ""

    def read(self) -> tuple[float, Image]:
        """Wait for the next frame. Returns its age in seconds, or 0 if unknown, and the frame."""
        attempts = (_grab(self._capture, self._colour) for _ in range(3))
        if (frame := next((image for image in attempts if image is not None), None)) is None:
            raise InputError(f"the camera {self.name} gives no image: is it unplugged?")
        # V4L2 stamps each buffer on the monotonic clock. Any other stamp is of no use.
        age = time.monotonic() - self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return (age if math.isfinite(age) and 0 <= age < 5 else 0.0), frame

    def close(self) -> None:
        """Restore the exposure that the camera had, and release it."""
        self.exposure.restore()
        self._capture.release()


class ExposureControl:
    """A USB camera's exposure time, which the camera keeps even after it is closed."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture
        self._found: dict[int, float] = {}

    def read(self) -> float | None:
        """The exposure in seconds. None if it is automatic, when a camera need not report it."""
        fixed = self._capture.get(_MODE) in (_MANUAL, _SHUTTER_PRIORITY)
        units = self._capture.get(_TIME)
        return units * EXPOSURE_UNIT if fixed and units > 0 else None

    def set(self, seconds: float) -> str:
        """Fix the exposure. Returns why the camera did not take it, or nothing if it did."""
        units = max(round(seconds / EXPOSURE_UNIT), 1)
        # The time comes first, since it can be put back only while the mode is still manual.
        self._found = {control: self._capture.get(control) for control in (_TIME, _MODE)}
        if not self._capture.set(_MODE, _MANUAL):
            self._capture.set(_MODE, _SHUTTER_PRIORITY)
        self._capture.set(_TIME, units)
        taken = self.read()
        if taken and math.isclose(taken, units * EXPOSURE_UNIT, rel_tol=0.1):
            return ""
        reason = f"it reports {1000 * taken:g} ms" if taken else "it has no manual exposure"
        return f"the camera did not take 'camera.exposure' of {1000 * seconds:g} ms: {reason}"

    def restore(self) -> None:
        """Put back the mode and the time that ``set`` found."""
        for control, value in self._found.items():
            if value >= 0:  # OpenCV gives -1 for a control that the camera lacks
                self._capture.set(control, value)


def _converted(pixels: Image, how: int) -> Image:
    return np.asarray(cv2.cvtColor(np.ascontiguousarray(pixels), how), dtype=np.uint8)


def _grab(capture: cv2.VideoCapture, colour: bool) -> Image | None:
    try:
        read, frame = capture.read()
    except cv2.error:  # a spoilt MJPEG frame
        return None
    if not read:
        return None
    image = np.asarray(frame, np.uint8)
    if image.ndim == 2:
        return _converted(image, cv2.COLOR_GRAY2RGB) if colour else image
    return _converted(image, cv2.COLOR_BGR2RGB if colour else cv2.COLOR_BGR2GRAY)
