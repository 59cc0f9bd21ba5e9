"""A camera's intrinsics, and the conversion between its pixels and rays."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.camera.settings import CameraSettings
from simreal_ros.common import documents, paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_text

# The lengths of D that OpenCV takes. Each of a pinhole's is the one before with more terms, and
# drivers mix up their names: Orbbec's sends eight as plumb_bob. RealSense's pads a fisheye's four.
_PINHOLE_TERMS, _FISHEYE_TERMS = (5, 8, 12, 14), (4,)
_TERMS = {
    "plumb_bob": _PINHOLE_TERMS,
    "rational_polynomial": _PINHOLE_TERMS,
    "equidistant": _FISHEYE_TERMS,
    "fisheye": _FISHEYE_TERMS,
}
_TYPICAL_FIELD_OF_VIEW = math.radians(68)  # across the longer side, for phones and webcams
_USB_CAM_SAMPLE = (438.783, 437.303)  # the focal lengths in the file that usb_cam's launch loads
_UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-4)


@dataclass(frozen=True, eq=False)
class Intrinsics:
    """A pinhole or fisheye camera model, in OpenCV's conventions.

    Attributes:
        matrix: The 3×3 camera matrix, in pixels.
        distortion: The distortion coefficients.
        size: The width and height that it was calibrated at, or None where that is unknown.
        fisheye: Whether the distortion is the equidistant model's.
        guessed: Whether it is a typical lens, and not a calibration.
    """

    matrix: Floats
    distortion: Floats
    size: tuple[int, int] | None
    fisheye: bool = False
    guessed: bool = False

    @classmethod
    def build(
        cls,
        matrix: Sequence[float],
        distortion: Sequence[float],
        model: str,
        size: tuple[int, int] | None,
    ) -> "Intrinsics":
        """From a CameraInfo's K and D, which are for the raw image. Bad ones raise InputError."""
        k, d = np.array(matrix, dtype=float), np.array(distortion, dtype=float)
        if (
            k.size != 9
            or not (np.isfinite(k).all() and np.isfinite(d).all())
            or min(k[0], k[4]) <= 0
        ):
            raise InputError(
                "the camera matrix must be 9 finite numbers, with positive focal lengths"
            )
        if d.any() and model not in _TERMS:
            raise InputError(f"the distortion model '{model}' is not one of: {', '.join(_TERMS)}")
        # A fisheye whose terms are all zero is still a fisheye.
        fisheye = d.size > 0 and _TERMS.get(model) == _FISHEYE_TERMS
        lengths, d = _FISHEYE_TERMS if fisheye else _PINHOLE_TERMS, np.trim_zeros(d.ravel(), "b")
        if len(d) > lengths[-1]:
            raise InputError(
                f"the distortion model '{model}' has at most {lengths[-1]} terms, but term "
                f"{len(d)} is {d[-1]:g}: check the model's name"
            )
        length = min(length for length in lengths if length >= len(d))
        return cls(k.reshape(3, 3), np.pad(d, (0, length - len(d))), size, fisheye)

    @classmethod
    def guess(cls, width: int, height: int) -> "Intrinsics":
        """A typical lens without distortion. Solving the extrinsics refines its focal length."""
        focal = max(width, height) / 2 / math.tan(_TYPICAL_FIELD_OF_VIEW / 2)
        matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(matrix, np.zeros(5), (width, height), guessed=True)

    @classmethod
    def of_image(cls, given: "Intrinsics | None", image: NDArray[np.uint8]) -> "Intrinsics":
        """The ``given`` lens at the image's size, or else a guess."""
        height, width = image.shape[:2]
        return given.fitted_to(width, height) if given else cls.guess(width, height)

    @classmethod
    def load(cls, path: Path) -> "Intrinsics":
        """Read a calibration in ROS's camera_info format, or in OpenCV's. Raises InputError."""
        text = re.sub(
            r"^%YAML.*|!!opencv-matrix", "", read_text(path, documents.MAX_BYTES), flags=re.M
        )
        file = documents.parse(text, str(path))
        try:
            distortion = file["distortion_coefficients"]["data"]
            model = file.get("distortion_model", "plumb_bob")
            size = (
                (int(file["image_width"]), int(file["image_height"]))
                if "image_width" in file
                else None
            )
            return cls.build(file["camera_matrix"]["data"], distortion, model, size)
        except KeyError as error:
            raise InputError(f"{path} is not a camera calibration: it has no {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is not a camera calibration: {error}") from error

    @classmethod
    def configured(cls, camera: CameraSettings, folder: Path) -> "Intrinsics | None":
        """Load the file that ``camera.info`` names, relative to ``folder``. None without one."""
        return cls.load(paths.resolve(camera.info, folder)) if camera.info else None

    @property
    def focal(self) -> float:
        """The horizontal focal length, in pixels."""
        return float(self.matrix[0, 0])

    @property
    def is_sample(self) -> bool:
        """Whether this is usb_cam's sample calibration, which is of somebody else's camera."""
        return bool(np.allclose(self.matrix.diagonal()[:2], _USB_CAM_SAMPLE, rtol=0, atol=1e-3))

    def fitted_to(self, width: int, height: int) -> "Intrinsics":
        """The same lens for an image that is scaled, but not cropped or rotated.

        Raises InputError if the aspect ratio differs.
        """
        if self.size is None or self.size == (width, height):
            return self
        if not math.isclose(self.size[0] * height, self.size[1] * width, rel_tol=0.002):
            raise InputError(
                f"the camera was calibrated at {self.size[0]}x{self.size[1]}, but its images are "
                f"{width}x{height}: calibrate it at that size"
            )
        scale = width / self.size[0]
        resize = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
        return Intrinsics(
            resize @ self.matrix, self.distortion, (width, height), self.fisheye, self.guessed
        )

    def ways_up(self, width: int, height: int) -> tuple["Intrinsics", "Intrinsics"]:
        """The same lens for an image that may also be rotated: both ways to have that shape."""
        # Where the size is not stated, the centre shows which side was the longer.
        across, down = self.size or self.matrix[:2, 2]
        sideways = (across - down) * (width - height) < 0
        lens = replace(self, size=self.size or ((height, width) if sideways else (width, height)))
        first = (lens.turned() if sideways else lens).fitted_to(width, height)
        return first, first.turned().turned()

    def turned(self) -> "Intrinsics":
        """The lens of the image after a quarter turn anticlockwise."""
        assert self.size
        (width, height), (fx, fy, _) = self.size, self.matrix.diagonal()
        cx, cy = self.matrix[:2, 2]
        matrix = np.array([[fy, 0, cy], [0, fx, width - 1 - cx], [0, 0, 1]])
        d = self.distortion.copy()
        # The tangential, prism and tilt terms come in pairs, which turn as vectors do.
        for x, y in () if self.fisheye else ((3, 2), (8, 10), (9, 11), (12, 13)):
            if y < len(d):
                d[x], d[y] = d[y], -d[x]
        return replace(self, matrix=matrix, distortion=d, size=(height, width))

    def rays(self, pixels: Floats) -> Floats:
        """Undistort pixels: a row of x/z and y/z in the camera's optical frame for each."""
        arguments: Any = (pixels.reshape(-1, 1, 2), self.matrix, self.distortion)
        if self.fisheye:
            rays = cv2.fisheye.undistortPoints(*arguments)
        # The default of five rounds leaves pixels of error at the edge of a strong lens.
        elif hasattr(cv2, "undistortPointsIter"):
            rays = cv2.undistortPointsIter(*arguments, None, None, _UNDISTORT_UNTIL)
        else:
            options: Any = {"criteria": _UNDISTORT_UNTIL}
            rays = cv2.undistortPoints(*arguments, **options)
        return np.asarray(rays, dtype=float).reshape(-1, 2)

    def pixels(self, rays: Floats) -> Floats:
        """Project rays to pixels, with distortion. It is the inverse of ``rays``."""
        if self.fisheye:
            pixels = cv2.fisheye.distortPoints(rays.reshape(-1, 1, 2), self.matrix, self.distortion)
        elif self.distortion.any():
            still, points = np.zeros(3), np.column_stack([rays, np.ones(len(rays))])
            # Each call also makes a large Jacobian.
            chunks = np.array_split(points, len(points) // 50_000 + 1)
            optics = (still, still, self.matrix, self.distortion)
            pixels = np.concatenate([cv2.projectPoints(chunk, *optics)[0] for chunk in chunks])
        else:
            pixels = rays @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return np.asarray(pixels, dtype=float).reshape(-1, 2)
