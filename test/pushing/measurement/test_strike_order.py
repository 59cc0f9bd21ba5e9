from support.tracks import detections

from simreal_ros.pushing.measurement.meter import Meter, StrikeOrder
from simreal_ros.pushing.records.push import PushOutcome, Strike


def test_strikes_that_outrun_the_poses_of_a_looping_bag_still_meet_their_slides(rig):
    meter, pushes = Meter(rig, unannounced=True), []
    order = StrikeOrder(meter)
    for _ in range(2):
        for trial in (1, 2):
            order.add(Strike(trial, speed=trial, duration=1.0), round((10 * trial + 0.3) * 1e9))
    for trial in (1, 2, 1, 2):
        for stamp, x, y in detections(trial, t0=10 * trial):
            while due := order.pop(stamp):
                pushes += meter.announce(*due)
            pushes += meter.see(stamp, x, y)
    found = [(push.trial, push.outcome, round(push.launch_speed, 2)) for push in pushes]
    assert found == [(trial, PushOutcome.STOPPED, trial) for trial in (1, 2, 1, 2)]


def test_a_strike_waits_only_behind_an_open_one_and_while_poses_come(rig):
    meter = Meter(rig, unannounced=False)
    order = StrikeOrder(meter)
    order.add(Strike(1), 5)
    order.add(Strike(2), 6)
    meter.announce(*order.pop())
    assert order.pop() is None
    assert order.pop(starved=True) == (Strike(2), 6)


def test_a_replayed_strike_without_its_poses_holds_up_no_new_one(rig):
    order = StrikeOrder(Meter(rig, unannounced=False))
    for strike in (Strike(1), Strike(1)):
        order.add(strike, 5)
    assert (order.pop(), order.pop()) == ((Strike(1), 5), None)
    order.add(Strike(2), 6)
    assert order.pop() == (Strike(2), 6)
