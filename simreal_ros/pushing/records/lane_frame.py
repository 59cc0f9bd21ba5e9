"""Expresses poses and points in the lane's frame, from any frame that TF or the rig connects.

``LaneFrame`` does so for a live node and for a bag alike. ``TransformQueue`` holds a node's
messages until TF has their frame, without ever blocking.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from simreal_ros.common import transforms
from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import (
    NO_ROTATION,
    Lookup,
    NotAtThatTime,
    NoTransform,
    Quaternion,
    TooOld,
    Transform,
    ancestry,
)
from simreal_ros.pushing.rig import LANE_FRAME, Rig

_HALF = math.sqrt(0.5)
# By the body's axis that points up, and whether its positive end does: a rotation to make it z.
_TO_Z_UP: dict[tuple[int, bool], Quaternion] = {
    (0, True): (0.5, 0.5, 0.5, 0.5),
    (0, False): (-0.5, -0.5, 0.5, 0.5),
    (1, True): (-_HALF, 0.0, 0.0, _HALF),
    (1, False): (_HALF, 0.0, 0.0, _HALF),
    (2, True): NO_ROTATION,
    (2, False): (1.0, 0.0, 0.0, 0.0),
}
_ON_THE_BOX = 0.1  # m from the box's middle, within which a frame may be one that rides on it
_SAME_PLACE = 0.005  # m
WAIT = 1.0  # s for a message's transform
DISCOVERY = 3.0  # s after the first message, in which TF's publishers may still be unheard

Message = TypeVar("Message")


class Link(NamedTuple):
    """A transform for TF: the pose of ``child`` in ``parent``."""

    parent: str
    child: str
    pose: Transform


def is_lane(frame: str) -> bool:
    """Whether a message's ``frame_id`` is the lane's. An empty one is."""
    return frame.lstrip("/") in ("", LANE_FRAME)


def in_root(rig: Rig) -> Transform:
    """The lane's pose in the arm's root frame."""
    x, y, z = map(float, rig.lane.origin)
    return Transform((x, y, z), transforms.about_z(rig.lane.heading))


def missing_link(rig: Rig, parents: Mapping[str, str]) -> Link | None:
    """The transform to publish so that TF joins the lane to the arm's root, and stays a tree.

    ``parents`` has each frame's parent in TF so far. None if the two are joined, or cannot be.
    """
    root = rig.base_link
    if set(ancestry(root, parents)) & set(ancestry(LANE_FRAME, parents)):
        return None
    if LANE_FRAME not in parents:
        return Link(root, LANE_FRAME, in_root(rig))
    return None if root in parents else Link(LANE_FRAME, root, in_root(rig).inverse())


class LaneFrame:
    """Finds the pose of any frame in the lane's.

    ``lookup`` is None where there is no TF. Only the ``rig`` knows the arm's root frame.
    """

    def __init__(self, rig: Rig | None, lookup: Lookup | None) -> None:
        self._lookup, self._rig = lookup, rig
        self._anchors = {LANE_FRAME: Transform()}
        if rig:
            self._anchors[rig.base_link] = in_root(rig).inverse()

    def needs_tf(self, frame: str) -> bool:
        """Whether a frame is neither the lane's nor the arm's root."""
        return (frame.lstrip("/") or LANE_FRAME) not in self._anchors

    def pose_of(self, frame: str, stamp: int) -> Transform:
        """The pose of ``frame`` in the lane's at a stamp (ns), directly or by the arm's root.

        Raises:
            NoTransform: TF connects it to neither, or not at that stamp.
            InputError: It needs TF, and there is none.
        """
        frame = frame.lstrip("/") or LANE_FRAME
        if frame in self._anchors:
            return self._anchors[frame]
        anchors = " or ".join(f"'{name}'" for name in self._anchors)
        if self._lookup is None:
            raise InputError(
                f"it is in the frame '{frame}', and tf2 is not installed: install ROS's tf2_ros, "
                f"or publish in {anchors}"
            )
        for name, anchor in self._anchors.items():
            try:
                return anchor @ self._lookup(name, frame, stamp)
            except NotAtThatTime as error:
                raise type(error)(
                    f"it is in the frame '{frame}', which TF connects to '{name}', but not at its "
                    "stamp: see that the transform is still published, and by the same clock"
                ) from error
            except NoTransform:
                continue
        raise NoTransform(f"it is in the frame '{frame}', which TF does not connect to {anchors}")

    def box(self, message: Any, stamp: int) -> Transform:
        """The pose in a PoseStamped, in the lane's frame."""
        frame = message.header.frame_id
        given = Transform.of(message.pose.position, message.pose.orientation)
        return given if is_lane(frame) else box_in_lane(self.pose_of(frame, stamp), given)

    def disagreement(self, allowed: float = _SAME_PLACE) -> str:
        """A warning if TF and the rig have the lane over ``allowed`` metres apart, or ''."""
        if not (self._rig and self._lookup):
            return ""
        root, length = self._rig.base_link, self._rig.lane.length
        try:
            error = self._anchors[root] @ self._lookup(root, LANE_FRAME, 0)
        except NoTransform:
            return ""
        ends = Transform(), Transform((length, 0.0, 0.0))
        apart = max(math.dist((error @ end).position[:2], end.position[:2]) for end in ends)
        if apart <= allowed:
            return ""
        return (
            f"seen from '{root}', TF has '{LANE_FRAME}' up to {apart:.3f} m from where the rig has "
            "it. Poses follow TF and the arm follows the rig, so correct one of them"
        )


def box_in_lane(frame: Transform, box: Transform) -> Transform:
    """The pose of a ``box`` that was given in a ``frame``, with its z axis up.

    A body of y-up motion capture, or a marker, has another axis up. Its x axis is kept, unless that
    is the one. A tracker of positions leaves the rotation unset, which is not the frame's own.
    """
    unset = box.rotation == NO_ROTATION and math.hypot(*box.position) > _ON_THE_BOX
    position, rotation = frame @ Transform(box.position, transforms.normalised(box.rotation))
    if unset or not any(box.rotation):
        return Transform(position)
    up = transforms.rotate(transforms.conjugate(rotation), (0.0, 0.0, 1.0))
    axis = max(range(3), key=lambda index: abs(up[index]))
    return Transform(position, transforms.product(rotation, _TO_Z_UP[axis, up[axis] > 0]))


class _Held(NamedTuple):
    frame: str
    stamp: int
    deadline: float


class TransformQueue(Generic[Message]):
    """Delivers each message with the pose of its frame in the lane's, in order, or refuses it.

    One that waits never holds up a later one that need not: it is overtaken, and given up.
    The first messages of a ``stream`` may predate TF, and are dropped without a word.
    ``now`` is in seconds of real time.
    """

    def __init__(
        self,
        lane: LaneFrame,
        deliver: Callable[[Message, Transform], None],
        refuse: Callable[[InputError], None],
        stream: bool,
    ) -> None:
        self._lane, self._deliver, self._refuse = lane, deliver, refuse
        self._stream = stream
        self._held: deque[tuple[Message, _Held]] = deque()
        self._discovered: float | None = None

    def add(self, message: Message, frame: str, stamp: int, now: float) -> None:
        """Takes a message with its frame and stamp (ns), and delivers it at once if it can."""
        if self._discovered is None and self._lane.needs_tf(frame):
            self._discovered = now + DISCOVERY
        self._held.append((message, _Held(frame, stamp, max(now + WAIT, self._discovered or 0))))
        self.release(now)

    def release(self, now: float) -> None:
        """Delivers or refuses what need wait no longer. Call it on new TF, and now and then."""
        overtaken = False
        while self._held:
            message, held = self._held[0]
            found = self._find(held)
            awaited = isinstance(found, NoTransform) and not isinstance(found, TooOld)
            if awaited and now < held.deadline and not overtaken:
                overtaken = isinstance(self._find(self._held[-1][1]), Transform)
                if not overtaken:
                    return
            self._held.popleft()
            if isinstance(found, TooOld) and now < (self._discovered or 0) and self._stream:
                continue  # it is from before TF was heard, which is no one's fault
            try:
                if isinstance(found, InputError):
                    raise found
                self._deliver(message, found)
            except InputError as error:
                self._refuse(error)

    def _find(self, held: _Held) -> Transform | InputError:
        try:
            return self._lane.pose_of(held.frame, held.stamp)
        except InputError as error:
            return error
