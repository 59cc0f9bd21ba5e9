"""Holds stamped messages until TF has their frame, without ever blocking."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from simreal_ros.errors import InputError
from simreal_ros.records.lane_frame import LaneFrame
from simreal_ros.records.transform import NoTransform, TooOld, Transform

Message = TypeVar("Message")

WAIT = 1.0  # s for a message's transform
DISCOVERY = 3.0  # s after the first message, in which TF's publishers may still be unheard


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
        if self._discovered is None and self._lane.needs_tf(frame):
            self._discovered = now + DISCOVERY
        self._held.append((message, _Held(frame, stamp, max(now + WAIT, self._discovered or 0))))
        self.release(now)

    def release(self, now: float) -> None:
        """Call it when a transform has come, and now and then."""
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
