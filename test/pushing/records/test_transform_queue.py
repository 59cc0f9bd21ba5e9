import pytest

from simreal_ros.common.transforms import NotAtThatTime, NoTransform, TooOld, Transform
from simreal_ros.pushing.records.lane_frame import DISCOVERY, WAIT, LaneFrame, TransformQueue


class Bench:
    """A queue of stamps, whose frame 'camera' is known over a span of time."""

    def __init__(self, stream=True):
        self.span, self.delivered, self.refused = None, [], []
        lane = LaneFrame(None, self._lookup)
        self.queue = TransformQueue(lane, self._deliver, self.refused.append, stream)

    def add(self, stamp, now, frame="camera"):
        self.queue.add(stamp, frame, stamp, now)

    def _lookup(self, _, child, stamp):
        if child != "camera" or not self.span:
            raise NoTransform("")
        if not self.span[0] <= stamp <= self.span[1]:
            raise (TooOld if stamp < self.span[0] else NotAtThatTime)("")
        return Transform((-stamp, 0, 0))

    def _deliver(self, stamp, frame):
        self.delivered.append((stamp, frame.position[0]))


def test_poses_wait_for_a_tf_that_trails_them_and_the_first_hold_nothing_up():
    bench = Bench()
    for stamp in range(1, 7):
        bench.add(stamp, now=0.01 * stamp)
    assert not bench.delivered
    bench.span = 3, 4
    bench.queue.release(0.1)
    assert bench.delivered == [(3, -3), (4, -4)]
    bench.span = 3, 9
    bench.queue.release(0.2)
    assert (bench.delivered[2:], bench.refused) == ([(5, -5), (6, -6)], [])


def test_a_frame_that_never_comes_is_refused_once_tf_has_had_its_time():
    bench = Bench()
    bench.add(1, now=0)
    bench.queue.release(DISCOVERY - 0.1)
    assert not bench.refused
    bench.add(2, now=DISCOVERY)
    assert len(bench.refused) == 1
    bench.queue.release(DISCOVERY + WAIT)
    assert ["does not connect" in str(error) for error in bench.refused] == [True, True]


def test_a_stray_frame_does_not_delay_the_poses_behind_it():
    bench = Bench()
    bench.add(1, now=0, frame="odom")
    bench.add(2, now=0, frame="lane")
    assert bench.delivered == [(2, 0)]
    assert "'odom'" in str(*bench.refused)


@pytest.mark.parametrize(("stream", "now"), [(False, 0), (True, DISCOVERY)])
def test_a_target_or_a_later_pose_from_before_tf_is_refused_at_once(stream, now):
    bench = Bench(stream)
    bench.span = 5, 9
    bench.add(6, now=0)
    bench.add(1, now)
    assert "by the same clock" in str(*bench.refused)
