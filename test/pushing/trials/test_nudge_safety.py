"""The guard around a nudge, on a clock of the test's own and an arm that follows perfectly."""

import pytest

from simreal_ros import InputError, Rig
from simreal_ros.drivers.arm import JointReading
from simreal_ros.drivers.guard import State
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import Execution, TrialRequest
from simreal_ros.pushing.trials.box_watch import BoxWatch
from simreal_ros.pushing.trials.guard import BoxGuard

NUDGE = TrialRequest(1, step=2, start=1.5)


class PerfectArm:
    longest_gap, interlock, holding, lets_go, cut_out = 0.06, "", False, False, 70

    def __init__(self, positions):
        self.joints, self._motion, self.temperatures = (
            JointReading(positions, 0 * positions),
            None,
            {},
        )

    def engage(self):
        return False

    def check(self, motion):
        pass

    def follow(self, motion, now, sets_down):
        self._motion = motion, now

    def hold(self):
        self._motion = None

    def poll(self, now):
        if self._motion:
            self.joints = JointReading(*self._motion[0].sample(now - self._motion[1]))
        return self.joints


class Bench:
    """The arm is at home, and a nudge waits for its go."""

    def __init__(self, *settings):
        self.rig = Rig.load("gym", ["hardware.confirm=first", *settings])
        self.planner, self.watch = StrikePlanner(self.rig), BoxWatch(self.rig)
        self.arm, self.now, self.box = PerfectArm(self.planner.home), 10.0, (0.0, 0.0)
        self.guard = BoxGuard(self.rig, self.arm, self.watch)
        self.run(0.1)
        self.guard.go(self.now)
        self.run(1)
        self.guard.request(TrialRequest(1))
        self.guard.go(self.now)  # after which `confirm: first` asks for no more
        self.guard.refuse("only the nudge is of interest")
        self.guard.events.clear()
        self.guard.request(NUDGE)
        self.box = (1.488, 0.01)
        self.run(3)

    def run(self, seconds):
        for _ in range(round(100 * seconds)):
            self.now += 0.01
            if self.box:
                self.watch.see(self.now, *self.box)
            self.guard.cycle(self.now)

    def nudge(self):
        self.guard.go(self.now)
        motion = self.planner.plan_nudge(0.7, NUDGE.start)
        self.guard.play(motion, self.now)
        return motion


@pytest.mark.parametrize("settings", [(), ("arm.swing={carriage: 20.0}", "speeds.max=1.5")])
def test_a_nudge_waits_for_a_go_and_is_then_carried_out(settings):
    bench = Bench(*settings)
    assert (bench.guard.state, list(bench.guard.events)) == (State.WAITING, [])
    bench.run(bench.nudge().duration + 0.5)
    assert list(bench.guard.events) == [NUDGE.seen_at(bench.watch.pose), Execution(1)]


def test_a_hand_over_the_box_while_the_arm_travels_stops_the_nudge():
    bench = Bench()
    bench.nudge()
    bench.run(1.5)
    bench.box = None
    bench.run(4)
    assert bench.guard.events[-1] == Execution(1, "the box is not in sight")
    assert bench.rig.chain.position(bench.arm.joints.positions)[0] < 1.3


@pytest.mark.parametrize(
    ("box", "objection"), [((0, 0), "was moved"), ((1.5, 0.08), "to the side")]
)
def test_a_box_that_is_elsewhere_is_not_nudged_and_a_stop_gives_the_trial_up(box, objection):
    bench = Bench()
    bench.box = box
    bench.run(1)
    with pytest.raises(InputError, match=objection):
        bench.guard.go(bench.now)
    bench.guard.stop("asked")
    with pytest.raises(InputError, match="no strike has the operator's go"):
        bench.guard.play(bench.planner.plan_nudge(0.7, 1.5), bench.now)
    offer, execution = bench.guard.events
    assert (offer, bool(execution.problem)) == (NUDGE, True)
