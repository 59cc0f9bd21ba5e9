"""The benches that people really have, and what is scored on them in MuJoCo."""

import numpy as np
from support.one_process import Run

from simreal_ros.pushing.estimation import steering

CAMERA = ["world.jitter=0.0001"]
BY_HAND = [*CAMERA, "world.placement=[0.003, 0.052]"]
FLAWS = {"heading": 0.052, "tilt": 0.0175, "mass_offset": 0.01}
PRACTICE = 10
# The so101 as release 0.2.0 laid it out: stretched, sweeping with the side of its closed jaws.
OLD_LAYOUT = [
    "arm={urdf: 'package://simreal_ros/urdf/so101.urdf', tip: jaw_tip, lag: 0.08, "
    "contact_pose: {shoulder_lift: 1.2, elbow_flex: -0.8, wrist_flex: 0.1}, "
    "swing: {shoulder_pan: 38}}",
    "lane={origin: [0.43, 0.04, 0], heading: 1.5707963, length: 0.5, width: 0.2}",
]


def bench(**flaws):
    """The box is placed by hand, with 3 mm and 3° of scatter."""
    return [*BY_HAND, *(f"world.{key}={value}" for key, value in flaws.items())]


UNTIDY = bench(**FLAWS)


def on_supply(volts):
    """The second setting is what a run reads off the servos."""
    return [f"world.supply={volts}", f"hardware.supply={volts}"]


def scored(rig, settings, seed, trials):
    """The run, and its pushes after the first ten."""
    run = Run(settings, seed, rig, "mujoco")
    return run, run.trials(PRACTICE + trials)[PRACTICE:]


def rates(pushes):
    """The share of hits, and the mean chance that was stated."""
    return np.mean([bool(p.success) for p in pushes]), np.mean([p.chance or 0 for p in pushes])


def advised(rig, flaws, seed, rounds=3):
    """The bench after its lane has been turned as told, with 15 pushes before each turn."""
    heading = flaws.get("heading", 0.0)
    for attempt in range(rounds):
        run = Run(bench(**flaws | {"heading": heading}), 1000 * attempt + seed + 500, rig, "mujoco")
        run.trials(15)
        if not (turn := steering.lane_turn(run.calibrator.estimate(), run.rig)):
            break
        heading += turn
    return flaws | {"heading": heading}
