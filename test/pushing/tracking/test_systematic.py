"""The live tracker's bound on its own error, against the error that a rendered camera makes."""

import numpy as np
import pytest

from simreal_ros import Rig
from simreal_ros.camera.aruco import Detector
from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.tracking import layout, systematic
from simreal_ros.pushing.tracking.tracker import Tracker
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

RIG, FRICTION, PERIOD = Rig.load("so101"), 0.3, 1 / 30


def measured(turns=0, readout=0.0, sheet=1.0):
    """The relative error in one slide's friction, and the tracker's bound.

    Beside a sheet that is too small, all else is too large.
    """
    sizes = [f"box.size={[side / sheet for side in RIG.box.size]}"]
    sizes += [f"markers.cut_line={layout.cut_line(RIG)}"]
    camera = RenderedCamera(Rig.load("so101", sizes), World.load("so101"), barrel=0)

    def image(time):
        x = float(slide.travelled(time, 1.2, FRICTION)) / sheet
        return np.ascontiguousarray(np.rot90(camera.render([(x, 0, 0, 0)]), turns))

    tracker, bound, meter = Tracker(RIG), systematic.LiveBound(RIG), Meter(RIG, unannounced=True)
    detector, pushes = Detector(RIG.markers.dictionary), []
    for frame, time in enumerate(np.arange(-0.7, 0.9, PERIOD)):
        seen = image(time)
        if readout and time > -PERIOD:
            row = detector.detect(seen)[0].corners[:, 1].mean()
            seen = image(time + readout * row / len(seen))
        if pose := tracker.track(seen, time):
            bound.see(tracker, pose, len(seen), PERIOD)
            pushes += meter.see(round(1e9 * frame * PERIOD), pose.x, pose.y)
    (push,) = pushes
    return slide.friction_for(push.launch_speed, push.distance) / FRICTION - 1, bound


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ({"turns": 1, "readout": 0.03}, "set 'camera.readout'"),
        ({"turns": 3, "readout": 0.03}, "set 'camera.readout'"),
        ({"sheet": 0.96}, "may be +4."),
        ({"sheet": 1.05}, "may be -5."),
    ],
)
def test_the_bound_holds_the_error_and_is_not_far_beyond_it(fault, advice):
    error, bound = measured(**fault)
    assert 0.03 < abs(error) < bound.bound < 2 * abs(error)
    (text,) = bound.advice()
    assert advice in text


def test_a_rolling_shutter_along_the_lane_costs_next_to_nothing():
    error, bound = measured(readout=0.03)
    assert abs(error) < 0.01
    assert (bound.bound < 0.01, bound.advice()) == (True, [])
