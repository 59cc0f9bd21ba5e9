"""The report's robot, charts and residual analysis, on results that are put together by hand."""

import re
from dataclasses import replace
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from support import phone
from support.browser import chromium_or_skip

from simreal_ros.cli.identify import _print
from simreal_ros.engines.mujoco.tree import rigid_body_tree
from simreal_ros.engines.simulator import BaseMotion, Episode, Rollout, Sensed
from simreal_ros.sysid import residuals
from simreal_ros.sysid.correction import FittedParameter
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.report import drawings, overview, page, remainder, sketch, wording
from simreal_ros.sysid.report.excerpt import Excerpt
from simreal_ros.sysid.validation import SimulatedTrial, Validation

TIMES = np.linspace(0, 0.4, 41)


def robot(count):
    """A trunk with so many one-jointed legs, of which only the feet have a surface."""
    names = [f"<b>left_shoulder_pitch_{k}" for k in range(count)]
    legs = "".join(
        f"""<body pos="{0.2 * np.cos(k)} {0.1 * np.sin(k)} 0">
          <joint name="{name.replace("<", "&lt;")}" axis="0 1 0"/>
          <geom size="0.02" pos="0 0 -0.3" mass="0.1"/></body>"""
        for k, name in enumerate(names)
    )
    return names, mujoco.MjModel.from_xml_string(
        f"""<mujoco><worldbody><body name="trunk"><freejoint/>
          <inertial pos="0 0 0" mass="5" diaginertia="0.02 0.06 0.07"/>{legs}
        </body></worldbody></mujoco>"""
    )


def validation(pairs):
    """Of trials that each are a list of episodes with their rollouts."""
    trials = {
        name: SimulatedTrial(
            *zip(*trial, strict=True), [d for pair in trial for d in residuals.deviations(*pair)]
        )
        for name, trial in enumerate(pairs)
    }
    return Validation("MuJoCo", trials, set(), set(), [])


def walked(count, diverges=False):
    """Three trials of three overlapping windows. The model is 0.1 rad off, and the fit 0.01."""
    names, model = robot(count)

    def window(began, error):
        poses = np.tile([0, 0, 0.32, 0, np.sin(0.1), 0, np.cos(0.1)], (len(TIMES), 1))
        poses[:, 0] = began + TIMES
        joints = {name: 0.5 * np.sin(9 * (began + TIMES) + k) for k, name in enumerate(names)}
        recorded = Rollout({"trunk": poses}, joints)
        base = BaseMotion(*np.zeros((3, len(TIMES), 3)), np.ones(len(TIMES), bool))
        episode = Episode(0, TIMES, {"trunk": None}, {}, recorded, began, Sensed(base=base))
        off = replace(recorded, joints={name: log + error for name, log in joints.items()})
        return episode, None if diverges and began == 0.3 else off

    sides = (validation([[window(at, e) for at in (0, 0.3, 0.6)]] * 3) for e in (0.1, 0.01))
    simulator = SimpleNamespace(
        tree=rigid_body_tree(model, names, model.qpos0, free=True),
        standing="trunk",
        self_contained=False,
        joints=names,
        files=SimpleNamespace(delay=0.0, offsets={}),
        copy=lambda *_: {},
    )
    return FitResult(
        [], [], [], {}, 0, {}, {}, None, None, simulator, *sides, "better", "it is so", 9
    )


def test_the_feet_are_drawn_where_mujoco_puts_them():
    found, (names, model) = walked(4), robot(4)
    found = replace(found, offsets={names[0]: 0.4})
    stretch = Excerpt.of(found).stretches[1]
    drawn = sketch.scene(found, [stretch], [stretch.times[::8]]).sketches[0]
    data, feet = mujoco.MjData(model), []
    for motion in stretch.motions:
        for frame in range(0, len(TIMES), 8):
            _, _, z, *vector, w = motion.bodies["trunk"][frame]
            data.qpos = [0, 0, z, w, *vector, *(motion.joints[name][frame] for name in names)]
            data.qpos[7] += 0.4
            mujoco.mj_kinematics(model, data)
            feet.append(data.geom_xpos.copy())
    feet = np.vstack(feet)
    ends = np.vstack([one.bones[:, :, 1] for one in drawn])[:, -4:].reshape(-1, 2)
    view = np.linalg.lstsq(feet, ends, rcond=None)[0]
    assert feet @ view == pytest.approx(ends, abs=1e-9)
    assert view.T @ view == pytest.approx(np.eye(2))
    assert view[2, 1] > 0.9  # up is up


def test_overlapping_windows_are_drawn_whole_and_one_after_another():
    excerpt = Excerpt.of(walked(1, diverges=True))
    (a, wide), (b, _), (c, last) = drawings.bands(excerpt)
    assert 0 == a < a + wide < b < b + wide < c < c + last == 1000
    paths = drawings.chart(excerpt, excerpt.joints[0], sliding=False).paths
    starts = [[int(x) for x in re.findall(r"M(\d+)", path)] for path in paths]
    assert starts == [[a, b, c], [a, c], [a, c]]


def swept(error, seed=0):
    """A noisy joint whose simulation is off by a function of its position and velocity."""
    rng, times, trials = np.random.default_rng(seed), np.linspace(0, 4, 400), []
    for phase in rng.uniform(0, 6, 3):
        angles = 0.6 * np.sin(2 * times + phase) + 0.25 * np.sin(7 * times - phase)
        logged = Rollout(joints={"elbow": angles + rng.normal(0, 0.002, len(times))})
        off = Rollout(joints={"elbow": angles + error(angles, np.gradient(angles, times))})
        trials.append([(Episode(0, times, {}, {}, logged), off)])
    return validation(trials)


def after_reversals(_, speeds):
    kicks = np.diff(np.sign(speeds), prepend=np.sign(speeds[0]))
    return 0.01 * np.convolve(kicks, 0.85 ** np.arange(40))[: len(kicks)]


@pytest.mark.parametrize(
    ("error", "quantity"),
    [
        (lambda q, v: 0.02 * np.sin(q), "position"),
        (lambda q, v: 0.005 * v, "speed"),
        (lambda q, v: 0.005 * np.sign(v), "direction of travel"),
        (after_reversals, "reversals"),
        (lambda q, v: 0.01 + 0 * q, "a constant offset"),
    ],
)
def test_what_is_left_is_traced_to_its_cause(error, quantity):
    assert remainder.pattern(swept(error), "elbow").quantity == quantity


def test_noise_and_drift_are_traced_to_nothing():
    rng = np.random.default_rng(0)

    def drift(angles, _):
        return 0.003 * np.convolve(rng.normal(size=len(angles)), np.hanning(30), "same")

    assert remainder.pattern(swept(lambda q, v: 0 * q), "elbow") is None
    assert not any(remainder.pattern(swept(drift, seed), "elbow") for seed in range(20))


def test_the_terminal_has_one_row_for_like_joints_and_says_each_thing_once(capsys):
    found = walked(4)
    names = found.simulator.joints
    row = FittedParameter("", 0, 0.02, 0.01, 0.025, True, (0, 1), "", "rad", False, effective=True)
    rows = [replace(row, name=f"{name}.offset") for name in names]
    rows += [replace(row, name=f"{name}.damping", shared="*.damping") for name in names]
    notes = ["the true angle is the encoder's plus an offset: 1°. A tilted base would do", "other"]
    found = replace(found, parameters=rows, notes=notes, offsets=dict.fromkeys(names, 0.02))
    _print(found, {})
    text = capsys.readouterr().out
    assert re.findall(r"^(\S+) +0 +0.02† ", text, re.MULTILINE) == ["*.damping"]
    assert (text.count("† effective"), text.count(names[0])) == (1, 1)
    assert "+1.15° (to within 0.57°)" in text
    tilt, other = wording.notes(found)
    assert ("tilted" in tilt, "encoder" in tilt, other) == (True, False, "other")


@pytest.fixture(scope="module")
def humanoid(tmp_path_factory):
    found = walked(29, diverges=True)
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_bytes(page.render(found, "robot.xml", "log.csv", overview.overview(found)))
    return path


def test_29_joints_each_have_a_chart_and_their_names_stay_text(humanoid):
    text = humanoid.read_text()
    assert text.count("<figure>") == 29
    assert "&lt;b&gt;left_shoulder_pitch_28" in text
    assert not re.search("<b>|<script|://", text)


@pytest.mark.slow
def test_29_joints_fit_a_phone(humanoid):
    assert phone.faults(humanoid) == []


@pytest.mark.slow
def test_the_animation_plays_and_pauses(humanoid):
    with chromium_or_skip() as browser:
        tab = browser.new_page()
        tab.goto(humanoid.as_uri())
        reel = "document.querySelector('.reel')"
        tab.check("#pause")
        assert tab.evaluate(f"{reel}.getAnimations()[0].playState") == "paused"
        pictures = []
        for milliseconds in (0, 1000):
            tab.evaluate(f"{reel}.getAnimations()[0].currentTime = {milliseconds}")
            pictures.append(tab.locator(".film").screenshot())
        assert pictures[0] != pictures[1]
