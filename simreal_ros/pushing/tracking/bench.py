"""Measures the camera, the lane and the box in one picture, from the printed markers."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from simreal_ros.camera import frames
from simreal_ros.camera.aruco import Detector, Marker, side_lengths
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import extrinsics, layout
from simreal_ros.pushing.tracking.extrinsics import Extrinsics
from simreal_ros.pushing.tracking.overhead import Area, Overhead

_ROLES = {
    layout.BOX_ID: "on the box",
    **dict.fromkeys(layout.SHEET_IDS, "on the printed sheet"),
    **dict.fromkeys(layout.LOOSE_IDS, "beside the lane"),
}
_FRAMES_LOOKED_AT, _EVERY = 120, 5  # of a video: how many, and how far apart
_TEXTURE_PIXELS = 1600  # along the lane

# Finding the edges of the box's top.
_PER_MARKER = 120  # pixels across the marker, in the view that is searched
_REACH = 2 * _PER_MARKER  # from its centre: a box may be four markers long
_OFF_CENTRE = 5  # pixels by which the marker may be off the middle
_CANDIDATES = 12
# A side is real if it stands out by this factor from an even surface beside it. The outermost
# rectangle of such sides is the box's; one within it is the marker's paper.
_STANDS_OUT = 3.0
_BESIDE = np.r_[-10:-4, 5:11]  # pixels
# Just inside two opposite sides, the top has one colour. A side face or a shadow has another.
_INSIDE, _ALIKE = 4, 0.12
_QUIETEST = 0.15  # grey levels a pixel; no picture is smoother


@dataclass(frozen=True)
class BenchMeasurement:
    """What one picture shows of the bench. Lengths are metres, in the lane's frame.

    Attributes:
        image: The picture, in RGB.
        lane: The lane's length and width.
        box: The box's length, width and height.
        box_at: Its x, y and yaw.
        box_colour: The red, green and blue of its top, from 0 to 1.
    """

    image: Image
    extrinsics: Extrinsics
    lane: tuple[float, float]
    box: tuple[float, float, float]
    box_at: tuple[float, float, float]
    box_colour: list[float]

    def box_corners(self, margin: float = 0.0) -> Floats:
        """The box's bottom corners, then its top ones, as x, y and z, ``margin`` outside it."""
        (x, y, yaw), (length, width, height) = self.box_at, self.box
        flat = layout.rectangle([x, y], length + 2 * margin, width + 2 * margin, yaw)
        return np.array([(*corner, z) for z in (0, height) for corner in flat])

    def floor(self, area: Area) -> Image:
        """The surface from above, with the box, the markers and the unseen parts filled in."""
        hidden = np.zeros(self.image.shape[:2], np.uint8)
        things = [self.box_corners(margin=self.box[2] / 2)]  # with room for its shadow
        for corners in self.extrinsics.table.values():
            paper = corners.mean(axis=0) + 1.5 * (corners - corners.mean(axis=0))
            things.append(np.column_stack([paper, np.zeros(4)]))
        for points in things:
            outline = cv2.convexHull(self.extrinsics.project(points).astype(np.int32))
            cv2.fillConvexPoly(hidden, outline, [255])
        overhead = Overhead(self.extrinsics, area, 0.0, (area[1] - area[0]) / _TEXTURE_PIXELS)
        unknown = (overhead.view(hidden, (255, 255, 255)) > 0).astype(np.uint8)
        filled = cv2.inpaint(overhead.view(self.image), unknown, 3, cv2.INPAINT_TELEA)
        return np.asarray(filled, np.uint8)

    def annotated(self) -> Image:
        """The picture, with the lane and the box drawn where they were measured."""
        picture, (length, width) = self.image.copy(), self.lane
        lane = np.array([[0, -1, 0], [1, -1, 0], [1, 1, 0], [0, 1, 0]]) * [length, width / 2, 0]
        bottom, top = np.split(self.box_corners(), 2)
        outlines = [(lane, (0, 200, 70)), (bottom, (255, 0, 200)), (top, (255, 0, 200))]
        outlines += [(np.array(edge), (255, 0, 200)) for edge in zip(bottom, top, strict=True)]
        for points, colour in outlines:
            pixels = np.rint(16 * self.extrinsics.project(points)).astype(np.int32)
            cv2.polylines(
                picture, [pixels], True, colour, picture.shape[1] // 1500 + 1, cv2.LINE_AA, 4
            )
        return picture


def measure(path: Path, rig: Rig, intrinsics: Intrinsics | None) -> BenchMeasurement:
    """Measure the bench in a photo, or in the best frame of a video.

    Args:
        path: The photo or video, which shows all five markers.
        rig: The rig that the markers were printed for.
        intrinsics: The camera's calibration. Without one, a typical lens is assumed.

    Raises:
        InputError: If a marker is missing or misplaced, or the box's edges cannot be made out.
    """
    image, markers = _best_picture(path, Detector(rig.markers.dictionary))
    ids = [marker.id for marker in markers]
    if missing := [f"{number} ({role})" for number, role in _ROLES.items() if number not in ids]:
        raise InputError(
            f"{path} does not show marker {', '.join(missing)}. All five must be in one picture, "
            "sharp and uncovered: `simreal markers` prints them"
        )
    if twice := [number for number in _ROLES if ids.count(number) > 1]:
        raise InputError(f"{path} shows marker {twice[0]} twice: take the spare one away")
    seen = {marker.id: marker.corners for marker in markers if marker.id in _ROLES}
    table = extrinsics.solve_any_way_up(rig, intrinsics, image, seen)
    (near_x, near_y), (far_x, far_y) = sorted(
        table.table[n].mean(axis=0).tolist() for n in layout.LOOSE_IDS
    )
    if near_y * far_y >= 0 or far_x < 2 * layout.TABLE_MARKER_SIZE:
        raise InputError(
            "markers 3 and 4 must lie down the lane, one on each of its edges. They are at "
            f"x {near_x:.2f}, y {near_y:.2f} m and x {far_x:.2f}, y {far_y:.2f} m"
        )

    # The higher the box's marker is, the larger it seems when taken to lie on the table.
    size, corners = layout.box_marker_size(rig), seen[layout.BOX_ID]
    seeming = side_lengths(table.on_plane(corners, 0.0)).mean() + 2 * table.inset
    height = float(table.position[2] * (1 - size / seeming))
    if not 0.003 < height < table.position[2] / 2:
        raise InputError(
            f"the box's marker seems {height:.3f} m above the table. If it is not {size:.3f} m "
            "wide, name the rig that it was printed for, or set 'markers.box_size'"
        )
    pose = layout.marker_pose(table.on_plane(corners, height))
    length, width, colour = _measure_top(image, table, pose, height, size)
    return BenchMeasurement(
        image, table, (far_x, abs(far_y - near_y)), (length, width, height), pose, colour
    )


def _best_picture(path: Path, detector: Detector) -> tuple[Image, list[Marker]]:
    """Of a video's frames, the sharpest of those that show the most of the markers."""
    photo = frames.read_image(path, colour=True)
    video = (frame for _, frame in frames.read_video(path, colour=True, upright=True))
    pictures = (
        [photo]
        if photo is not None
        else itertools.islice(video, 0, _FRAMES_LOOKED_AT * _EVERY, _EVERY)
    )
    best: tuple[tuple[int, float], Image, list[Marker]] | None = None
    for picture in pictures:
        gray = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
        markers = detector.detect(gray)
        merit = (
            len(_ROLES.keys() & {m.id for m in markers}),
            float(cv2.Laplacian(gray, cv2.CV_32F).var()),
        )
        if best is None or merit > best[0]:
            best = merit, picture, markers
    if best is None:
        raise InputError(f"{path} is neither a picture nor a video that OpenCV can read")
    return best[1:]


def _measure_top(
    image: Image,
    extrinsics: Extrinsics,
    pose: tuple[float, float, float],
    height: float,
    marker: float,
) -> tuple[float, float, list[float]]:
    """The length along the lane, the width and the colour of the box's top, from its edges.

    ``pose`` and ``marker`` are the pose and the size of the marker on its middle. The colour is
    taken at the rim, where the paper leaves any.
    """
    scale = marker / _PER_MARKER
    half = scale * (_REACH + 0.5)
    view = Overhead(extrinsics, (-half, half, -half, half), height, scale, 1, pose).view(image)
    smooth = cv2.GaussianBlur(view.astype(np.float32), (0, 0), 1.5)
    # Each has the strength of the edges that cross its columns: the second is turned.
    views = [smooth, smooth.swapaxes(0, 1)]
    edges = [np.linalg.norm(np.gradient(one, axis=1), axis=2) for one in views]
    clear = [
        (xs, ys)
        for xs, ys in itertools.product(*map(_edge_pairs, edges))
        if _are_sides(views[0], edges[0], xs, ys) and _are_sides(views[1], edges[1], ys, xs)
    ]
    if not clear:
        raise InputError("the box's edges cannot be made out: put it on a ground of another colour")
    (left, right), (upper, lower) = max(clear, key=lambda pair: np.ptp(pair[0]) * np.ptp(pair[1]))
    rim = np.zeros(view.shape[:2], bool)
    rim[upper + 3 : lower - 2, left + 3 : right - 2] = True
    rim[upper + 7 : lower - 6, left + 7 : right - 6] = False
    size = [(right - left) * scale, (lower - upper) * scale]
    length, width = size[::-1] if abs(np.sin(pose[2])) > 0.5**0.5 else size
    return length, width, (np.median(view[rim], axis=0) / 255).round(3).tolist()


def _edge_pairs(edges: Floats) -> list[tuple[int, int]]:
    """The columns of the strongest pairs of edges that lie alike on both sides of the marker."""
    from scipy.signal import find_peaks  # slow to import

    beside = np.median(edges[_REACH - _PER_MARKER // 2 : _REACH + _PER_MARKER // 2], axis=0)
    peaks = [
        peak for peak in find_peaks(beside)[0].tolist() if abs(peak - _REACH) > 0.53 * _PER_MARKER
    ]
    pairs = [
        (left, right)
        for left, right in itertools.combinations(peaks, 2)
        if abs(left + right - 2 * _REACH) <= 2 * _OFF_CENTRE
    ]
    return sorted(pairs, key=lambda pair: -beside[pair[0]] * beside[pair[1]])[:_CANDIDATES]


def _are_sides(
    view: NDArray[Any], edges: Floats, columns: tuple[int, int], rows: tuple[int, int]
) -> bool:
    """Whether two columns are sides of the box along most of their length between the ``rows``."""
    along = slice(rows[0] + 4, rows[1] - 3)
    for column in columns:
        side = edges[along, max(column - 1, 0) : column + 2].max(axis=1)
        beside = np.median(edges[along].take(column + _BESIDE, axis=1, mode="clip"), axis=0).min()
        if np.quantile(side, 0.25) < _STANDS_OUT * max(beside, _QUIETEST):
            return False
    left, right = np.median(view[along][:, [columns[0] + _INSIDE, columns[1] - _INSIDE]], axis=0)
    return bool(np.linalg.norm(left - right) < _ALIKE * np.linalg.norm(left + right + 20) / 2)
