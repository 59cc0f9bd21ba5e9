"""Finds the camera's pose from the markers on the table, so that nothing is measured by hand."""

from collections import defaultdict, deque
from dataclasses import dataclass

import cv2
import numpy as np

from simreal_ros.camera.aruco import Detector, Marker
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout

_Seen = dict[int, Floats]  # the pixel corners of each marker

_CORNER_NOISE = 0.15  # px
_INSET_SD = 0.0005  # m
_ZOOM_SD = 0.2
_WORST_MISFIT = 0.03  # of a marker's side
_CLEARLY_BETTER = 0.9  # one misfit over another

_FRAMES_AVERAGED = 8
_SHIFTED = 1.0  # px by which the table's markers must move for the camera to have moved
_TABLE_IDS = (*layout.SHEET_IDS, *layout.LOOSE_IDS)


@dataclass(frozen=True, eq=False)
class Extrinsics:
    """The camera's pose relative to the lane, and the corrections fitted with it.

    Attributes:
        rotation: The 3×3 rotation from the lane's frame to the camera's.
        translation: The translation that follows it, in metres.
        zoom: The factor that corrects a guessed focal length.
        inset: The metres by which blur and ink shrink every black square, on each side.
        table: By id, the x and y of each table marker's corners, less that inset.
        misfit: The root mean square reprojection error, in pixels.
    """

    intrinsics: Intrinsics
    rotation: Floats
    translation: Floats
    zoom: float
    inset: float
    table: dict[int, Floats]
    misfit: float = 0.0  # rms pixels

    @property
    def position(self) -> Floats:
        """The camera's x, y and z in the lane's frame."""
        return np.asarray(-self.rotation.T @ self.translation)

    def on_plane(self, pixels: Floats, height: float) -> Floats:
        """The x and y at which the pixels' rays meet the level plane at ``height``."""
        rays = np.column_stack([self.intrinsics.rays(pixels) / self.zoom, np.ones(len(pixels))])
        directions, camera = rays @ self.rotation, self.position
        return np.asarray(camera[:2] + directions[:, :2] * (height - camera[2]) / directions[:, 2:])

    def project(self, points: Floats) -> Floats:
        """The pixels of points in the lane's frame. One far out of view gets a negative pixel."""
        in_camera = points.reshape(-1, 3) @ self.rotation.T + self.translation
        rays = self.zoom * in_camera[:, :2] / np.maximum(in_camera[:, 2:], 1e-6)
        # Far outside the picture, a lens's polynomial bends rays back into it.
        widest = 1.3 * np.linalg.norm(self.intrinsics.rays(np.zeros((1, 2))))
        outside = np.linalg.norm(rays, axis=1, keepdims=True) > widest
        pixels = np.where(outside, -10, self.intrinsics.pixels(rays * ~outside))
        return pixels.reshape(*points.shape[:-1], 2)

    def errors(self, rays: _Seen) -> Floats:
        """The reprojection errors of the table's markers, in pixels, from their corners' rays."""
        points = np.concatenate([self.table[number] for number in rays])
        in_camera = points @ self.rotation[:, :2].T + self.translation
        shown = self.zoom * in_camera[:, :2] / in_camera[:, 2:]
        return np.asarray(
            (shown - np.concatenate(list(rays.values()))).ravel() * self.intrinsics.focal
        )


class TableWatch:
    """Keeps the camera's pose up to date from the table's markers, as the images go by.

    The markers are looked at again every ``recheck`` seconds. With ``any_way_up``, the images may
    be rotated from those that the camera was calibrated on. ``extrinsics`` is None while the pose
    is unknown.
    """

    def __init__(
        self, rig: Rig, intrinsics: Intrinsics | None, recheck: float, any_way_up: bool = False
    ) -> None:
        self._any_way_up = any_way_up
        self._rig, self._given_lens, self._recheck = rig, intrinsics, recheck
        self.detector = Detector(rig.markers.dictionary)
        self.extrinsics: Extrinsics | None = None
        self._samples: defaultdict[int, deque[Floats]] = defaultdict(
            lambda: deque(maxlen=_FRAMES_AVERAGED)
        )
        self._shape: tuple[int, ...] = ()
        self._checked = -np.inf

    def is_due(self, image: Image, time: float) -> bool:
        """Whether this image must be searched for the table's markers, and given to ``check``.

        An image of another size makes the camera's pose unknown again.
        """
        if image.shape != self._shape:
            self._shape, self.extrinsics = image.shape, None
            self._samples.clear()
        return self.extrinsics is None or not 0 <= time - self._checked < self._recheck

    def check(self, gray: Image, markers: list[Marker], time: float) -> None:
        """Update the pose from all the image's markers. Raises InputError while it is unknown."""
        self._checked = time
        seen: _Seen = {marker.id: marker.corners for marker in markers if marker.id in _TABLE_IDS}
        if self.extrinsics:
            rays = {
                n: self.extrinsics.intrinsics.rays(seen[n])
                for n in seen
                if n in self.extrinsics.table
            }
            # An arm's shadow may upset one marker. A camera that moves shifts them all.
            shifts = [
                np.abs(self.extrinsics.errors({n: rays[n]}).reshape(4, 2).mean(0)).max()
                for n in rays
            ]
            if sum(shift > _SHIFTED + self.extrinsics.misfit for shift in shifts) >= 2:
                self.extrinsics = _follow(self.extrinsics, seen)
        if self.extrinsics is None:
            if not markers and self.detector.detect(np.ascontiguousarray(gray[:, ::-1])):
                raise InputError("the image is mirrored: switch that off in the camera's driver")
            self._extrinsics(gray, seen)

    def _extrinsics(self, gray: Image, seen: _Seen) -> None:
        fixed = None if self._any_way_up else Intrinsics.of_image(self._given_lens, gray)
        for number, corners in seen.items():
            earlier = self._samples[number]
            if earlier and np.abs(earlier[0] - corners).max() > 2 * _SHIFTED:
                self._samples.clear()  # the camera is moving, so the frames cannot be averaged
                break
        for number, corners in seen.items():
            self._samples[number].append(corners)
        complete = all(number in seen for number in layout.SHEET_IDS)
        # In a video the camera may be in someone's hand, and never keep still.
        wanted = _FRAMES_AVERAGED if self._recheck else 1
        if complete and len(self._samples[layout.SHEET_IDS[0]]) < wanted:
            raise InputError("the table's markers are being located: keep the camera still")
        averaged = {number: np.mean(self._samples[number], axis=0) for number in seen}
        self._samples.clear()
        self.extrinsics = (
            _solve(self._rig, fixed, averaged)
            if fixed
            else solve_any_way_up(self._rig, self._given_lens, gray, averaged)
        )


def solve_any_way_up(rig: Rig, given: Intrinsics | None, image: Image, seen: _Seen) -> Extrinsics:
    """Fit the camera's pose to the pixel corners that were ``seen`` of each marker.

    A phone's picture may be rotated from those that it was calibrated on. No tag says how the phone
    was held for those, so the markers' fit decides. Raises InputError if the sheet is not in view,
    or the markers fit no flat table.
    """
    if given is None:
        return _solve(rig, Intrinsics.of_image(None, image), seen)
    fits, refusals = [], []
    for intrinsics in given.ways_up(image.shape[1], image.shape[0]):
        try:
            fits.append(_solve(rig, intrinsics, seen))
        except InputError as error:
            refusals.append(error)
    if not fits:
        raise refusals[0]
    return fits[-1] if fits[-1].misfit < _CLEARLY_BETTER * fits[0].misfit else fits[0]


def _solve(rig: Rig, intrinsics: Intrinsics, seen: _Seen) -> Extrinsics:
    """Fit the camera's pose, and the loose markers' poses, to all the table's markers at once."""
    if missing := [str(number) for number in layout.SHEET_IDS if number not in seen]:
        raise InputError(f"marker {' and '.join(missing)} of the printed sheet is not in view")
    centres = layout.sheet_centres(rig)
    sheet = {n: layout.corners(*centres[n], 0, layout.TABLE_MARKER_SIZE) for n in centres}
    points = np.column_stack([np.concatenate(list(sheet.values())), np.zeros(8)])
    rays = np.concatenate([intrinsics.rays(seen[number]) for number in sheet])
    # A small flat pattern fits two poses nearly as well. The whole table decides between them.
    _, rotations, shifts, _ = cv2.solvePnPGeneric(
        points, rays, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE
    )
    starts = [
        np.r_[rotation.ravel(), shift.ravel()]
        for rotation, shift in zip(rotations, shifts, strict=True)
    ]
    fits = [_adjust(rig, intrinsics, seen, start) for start in starts if np.isfinite(start).all()]
    side = float(np.linalg.norm(seen[layout.SHEET_IDS[0]][0] - seen[layout.SHEET_IDS[0]][1]))
    best = min(fits, key=lambda fit: fit.misfit, default=None)
    if best is None or best.misfit > _WORST_MISFIT * side or best.position[2] <= rig.box.size[2]:
        raise InputError(
            "the table's markers do not fit one flat table: smooth them out, print them all at "
            "100%, and check the camera's calibration"
        )
    return best


def _follow(before: Extrinsics, seen: _Seen) -> Extrinsics | None:
    """The pose of a camera that has moved over the same table. None if the markers have moved."""
    rays = {
        number: before.intrinsics.rays(seen[number]) for number in seen if number in before.table
    }
    if len(rays) < 2:
        return None
    flat = np.concatenate([before.table[number] for number in rays])
    _, rotation, shift = cv2.solvePnP(
        np.column_stack([flat, np.zeros(len(flat))]),
        np.concatenate(list(rays.values())) / before.zoom,
        np.eye(3),
        None,
        cv2.Rodrigues(before.rotation)[0],
        before.translation.reshape(3, 1).copy(),
        useExtrinsicGuess=True,
    )
    after = Extrinsics(
        before.intrinsics,
        _rotation(rotation),
        shift.ravel().astype(float),
        before.zoom,
        before.inset,
        before.table,
        before.misfit,
    )
    return after if _rms(after.errors(rays)) < before.misfit + 0.5 else None


def _adjust(rig: Rig, intrinsics: Intrinsics, seen: _Seen, start: Floats) -> Extrinsics:
    """Bundle adjustment, from the camera's rotation vector and translation in ``start``."""
    from scipy.optimize import least_squares  # slow to import

    loose = [number for number in layout.LOOSE_IDS if number in seen]
    rays = {number: intrinsics.rays(seen[number]) for number in (*layout.SHEET_IDS, *loose)}
    fixed = {number: (*centre, 0.0) for number, centre in layout.sheet_centres(rig).items()}

    def build(values: Floats, misfit: float = 0.0) -> Extrinsics:
        """Rotation, translation, scores of inset and zoom, and each loose marker's pose."""
        inset, zoom = values[6] * _INSET_SD, np.exp(values[7] * _ZOOM_SD * intrinsics.guessed)
        poses = fixed | dict(zip(loose, values[8:].reshape(-1, 3).tolist(), strict=False))
        size = layout.TABLE_MARKER_SIZE - 2 * inset
        table = {number: layout.corners(x, y, yaw, size) for number, (x, y, yaw) in poses.items()}
        return Extrinsics(
            intrinsics, _rotation(values[:3]), values[3:6], float(zoom), float(inset), table, misfit
        )

    first = build(np.r_[start, 0, 0])
    poses = [layout.marker_pose(first.on_plane(seen[number], 0)) for number in loose]
    fit = least_squares(
        lambda values: np.r_[build(values).errors(rays) / _CORNER_NOISE, values[6:8]],
        np.nan_to_num(np.r_[start, 0, 0, np.ravel(poses)]),
        method="lm",
        max_nfev=2000,
    )
    return build(fit.x, _rms(fit.fun[:-2]) * _CORNER_NOISE)


def _rotation(vector: object) -> Floats:
    return np.asarray(cv2.Rodrigues(np.array(vector, dtype=float))[0], dtype=float)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
