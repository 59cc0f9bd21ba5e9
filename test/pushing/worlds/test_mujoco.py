"""Full physics: first the engine against the textbook, and then the arms in it."""

import math

import numpy as np
import pytest
from support import benches
from support.benches import UNTIDY
from support.commands import in_process, simreal
from support.marks import slow
from support.one_process import Run

from simreal_ros import InputError, Rig
from simreal_ros.common.paths import share
from simreal_ros.pushing import slide
from simreal_ros.pushing.task import PlanarPose, Target
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.world import World

SO101 = Rig.load("so101")
CLEAR = PlanarPose(0.5, -0.5)  # of the arm


def thrown(world, speed, angle=0.0):
    physics = Physics(SO101, world)
    physics.put_arm(np.zeros(6))
    physics.put_box(CLEAR)
    physics.throw_box(speed * math.cos(angle), speed * math.sin(angle))
    while physics.box_moving:
        physics.advance()
    return np.subtract(physics.box[:2], CLEAR[:2])


@pytest.mark.parametrize("degrees", [0, 20, 45])
def test_a_slide_has_its_length_and_keeps_its_direction(degrees):
    x, y = thrown(World(0.35), 1.2, math.radians(degrees))
    assert math.hypot(x, y) == pytest.approx(slide.distance(1.2, 0.35), rel=0.015)
    assert math.degrees(math.atan2(y, x)) == pytest.approx(degrees, abs=0.3)


def test_a_tilt_bends_a_slide_and_a_slope_lengthens_it():
    x, y = thrown(World(0.35, tilt=0.02), 1.2)
    assert y / x == pytest.approx(0.02 / (2 * 0.35), rel=0.15)
    x, _ = thrown(World(0.35, tilt=[0.035, 0]), 1.2)
    assert x == pytest.approx(slide.distance(1.2, 0.315), rel=0.015)


@pytest.mark.parametrize(
    ("world", "expected"),
    [
        (World(0.35, drag=2), slide.distance(1.2, 0.35, 2)),
        (World(0.35, patch={"start": 0, "end": 9, "friction": 0.6}), slide.distance(1.2, 0.6)),
    ],
)
def test_drag_and_a_patch_shorten_it(world, expected):
    assert thrown(world, 1.2)[0] == pytest.approx(expected, rel=0.025)


@pytest.mark.parametrize("restitution", [0.1, 0.3, 0.6])
def test_a_box_bounces_off_a_heavy_arm_as_the_world_says(restitution):
    rig = Rig.load("gym", ["box.mass=0.001"])
    physics = Physics(rig, World(0.005, restitution=restitution))
    physics.put_arm(np.zeros(2))
    physics.put_box(PlanarPose(0.02))
    physics.throw_box(-1.0)
    places = []
    for _ in range(16):
        physics.advance()
        places.append(physics.box.x)
    assert (places[-1] - places[-3]) / 0.01 == pytest.approx(restitution, abs=0.06)


@pytest.mark.parametrize(("volts", "millimetres"), [(12, 17), (7.4, 37), (5, 58)])
def test_the_stretched_arm_sags_as_real_ones_do(volts, millimetres):
    physics, stretched = Physics(SO101, World(0.35, supply=volts)), np.array([0, 1, -1, 0, 0, 0.0])
    physics.put_box(CLEAR)
    physics.put_arm(stretched)
    for _ in range(200):
        physics.advance()
    sag = SO101.chain.position(stretched)[2] - SO101.chain.position(physics.angles)[2]
    assert 1000 * sag == pytest.approx(millimetres, rel=0.5)


def test_the_old_layout_of_the_so101_drags_its_jaw_unless_the_sag_is_corrected():
    old = Rig.load("so101", benches.OLD_LAYOUT)
    physics = Physics(old, World(0.35, supply=7.4))
    physics.put_box(CLEAR)
    physics.put_arm(np.array([0, 1.2, -0.8, 0.1, 0]))
    for _ in range(100):
        physics.advance()
    assert physics.table_touches


@pytest.mark.parametrize("volts", [12, slow(7.4), slow(5)])
def test_the_so101_hits_on_the_untidy_bench_and_says_so(volts):
    run, pushes = benches.scored("so101", UNTIDY + benches.on_supply(volts), 11, 25)
    hit, stated = benches.rates(pushes)
    assert hit >= 0.85
    assert stated == pytest.approx(hit, abs=0.1)
    assert run.simulation.scene.physics.table_touches == 0
    estimate = run.calibrator.estimate()
    assert estimate.effective or estimate.friction.mean == pytest.approx(0.35, rel=0.03)
    _, across = estimate.direction.tilt()
    assert across.low < 0.0175 < across.high < across.low + 0.035


def test_the_encoders_correct_a_servo_that_is_softer_than_its_gain_says():
    run = Run(["world.servo_lag=0.2"], 0, "so101", "mujoco")  # a third of the stiffness
    physics = run.simulation.scene.physics
    run.trials(1)
    dragged = physics.table_touches  # the driver would have stopped here
    run.trials(3)
    assert physics.table_touches == dragged > 0


@pytest.mark.parametrize("y", [-0.04, slow(0.04)])
def test_the_so101_steers_to_a_target_beside_the_lanes_middle(y):
    run, _ = benches.scored("so101", [*benches.bench(), "targets.spread=0.025"], 3, 0)
    push = run.trial(Target(0.18, y))
    assert push.success
    assert push.sideways == pytest.approx(y, abs=0.012)


@pytest.mark.slow
def test_the_paddle_states_its_low_chance_and_its_advice_raises_it():
    flaws = {"heading": -0.1}
    before = benches.rates(benches.scored("paddle", benches.bench(**flaws), 1, 40)[1])
    advised = benches.advised("paddle", flaws, 1)
    after = benches.rates(benches.scored("paddle", benches.bench(**advised), 1, 60)[1])
    assert max(before) < 0.25
    assert after[0] > 0.6
    assert after[1] == pytest.approx(after[0], abs=0.12)


@pytest.mark.slow
def test_turning_the_lane_moves_the_heading_error_by_as_much():
    def error(heading):
        run, _ = benches.scored("paddle", benches.bench(heading=heading), 2, 10)
        return run.calibrator.estimate().summary()["direction"]["heading_error"]["mean"]

    assert error(0.05) - error(-0.05) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    "setting",
    [
        "tilt=0.01",
        "heading=0.1",
        "mass_offset=0.01",
        "placement=0.003",
        "supply=5",
        "joint_zeros={swing: 0.1}",
    ],
)
def test_the_builtin_backend_refuses_what_it_cannot_play(setting, capsys):
    with pytest.raises(InputError, match=f"'world.{setting.split('=')[0]}' needs full physics"):
        simulation.start("builtin", "gym", [f"world.{setting}"])
    in_process(capsys, "study", "--set", f"world.{setting}", status=2)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("world.mass_offset=0.04", "outside the box"),
        ("world.joint_zeros={elbow: 0.1}", "names the joint 'elbow'"),
        ("world.tilt=1", "must be from -0.2 to 0.2"),
    ],
)
def test_an_impossible_bench_is_refused(setting, words):
    with pytest.raises(InputError, match=words):
        simulation.start("mujoco", "so101", [setting])


def test_an_arm_without_inertias_is_refused(tmp_path):
    text = (share() / "urdf/paddle.urdf").read_text().replace("inertial>", "unknown>")
    (tmp_path / "arm.urdf").write_text(text)
    with pytest.raises(InputError, match="MuJoCo cannot load the arm"):
        simulation.start("mujoco", "paddle", [f"arm.urdf={tmp_path / 'arm.urdf'}"])


@pytest.mark.slow
def test_the_whole_graph_steers_within_the_reach_of_a_5_volt_kit(tmp_path, capsys):
    settings = [part for one in [*UNTIDY, "world.supply=5"] for part in ("--set", one)]
    arguments = ["--rig", "so101", "--backend", "mujoco", "--trials", 14, "--seed", 1]
    result = simreal("run", *arguments, "--out", tmp_path, *settings)
    assert max(push["target"] for push in result["pushes"]) <= 0.14
    assert sum(push["success"] for push in result["pushes"][4:]) >= 9
    again = in_process(capsys, "calibrate", tmp_path)
    assert again["direction"] == result["estimate"]["direction"]
    assert ["friction", "tilt"] in again["inseparable"]
    assert "Where the box stopped" in (tmp_path / "report.html").read_text()
