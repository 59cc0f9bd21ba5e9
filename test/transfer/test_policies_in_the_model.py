"""From a saved correction to an environment, a prediction and regression cases."""

import copy
import json
import os
import runpy
import shutil
import sys

import mujoco
import numpy as np
import pytest
from support import ROOT, witness
from support.cluster import cluster
from support.commands import in_process

import simreal_ros
from simreal_ros import Correction, InputError, identify

gymnasium = pytest.importorskip("gymnasium")
cartpoles = pytest.importorskip("support.cartpoles")
CartPole, gentle, CorrectedEnv = cartpoles.CartPole, cartpoles.gentle, simreal_ros.CorrectedEnv

TASK = """
import numpy as np
from support.cartpoles import CartPole, gentle

def make(): return CartPole()
def stiff(state): return state @ [225, 240, 102, 43]
def pair(state): return [1.0, 2.0]
def lost(state): return np.nan
def raises(state): return 1 / 0
def needs_a_file(file): return CartPole(file)

class Breaks(CartPole):
    def advance(self): raise RuntimeError("the belt came off")
"""
FEW = "--draws", 6, "--episodes", 2


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    """The folder of the example's corrected cart-pole."""
    return identify(cartpoles.MODEL, cartpoles.LOG).save(tmp_path_factory.mktemp("cartpole")).parent


@pytest.fixture
def evaluate(cartpole, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "test"), prepend=os.pathsep)
    (tmp_path / "my_task.py").write_text(TASK)

    def run(*policies, env="my_task:make", more=(), status=0):
        named = [
            w for one in policies for w in ("--policy", one if "." in one else f"my_task:{one}")
        ]
        return in_process(
            capsys, "evaluate", cartpole, "--env", env, *named, *FEW, *more, status=status
        )

    yield run
    sys.modules.pop("my_task", None)


def states(env, seed=0, policy=gentle):
    (state, _), found, over = env.reset(seed=seed), [], False
    while not over:
        state, _, *ends, info = env.step(policy(state))
        found, over = [*found, state], any(ends)
    return np.array(found), info["is_success"]


def test_the_file_as_plain_mujoco_loads_it_has_the_delay(cartpole):
    assert Correction.load(cartpole).delay == 0
    real, _ = states(cartpoles.real())
    assert states(CartPole(cartpole / "cartpole.xml"))[0][:, :2] == pytest.approx(
        real[:, :2], abs=0.01
    )
    assert np.abs(states(CartPole())[0] - real)[:, :2].max() > 0.03


def test_the_wrapper_gives_the_same_whichever_file_the_environment_loads(cartpole):
    file = cartpole / "cartpole.xml"
    expected, _ = states(CartPole(file))
    for env in (CartPole(), CartPole(file)):
        wrapped = CorrectedEnv(env, cartpole, randomise=False)
        assert states(wrapped)[0] == pytest.approx(expected, abs=3e-3)
        wrapped.use(wrapped.correction.with_values({}))
        assert states(wrapped)[0] == pytest.approx(states(CartPole())[0], abs=1e-4)


def test_each_reset_draws_anew_and_a_seed_gives_the_draws_again(cartpole):
    env, fit = CorrectedEnv(CartPole(), cartpole), Correction.load(cartpole)

    def drawn(seed=None):
        info = env.reset(seed=seed)[1]
        assert env.unwrapped.model.dof_damping == pytest.approx(
            fit.sample(info["draw"]).dof_damping
        )
        return info["draw"]

    first = [drawn(5), drawn(), drawn()]
    assert len(set(first)) == 3
    assert [drawn(5), drawn(), drawn()] == first
    with pytest.raises(TypeError, match="lose its delay"):
        copy.deepcopy(env)


def test_draws_vary_widely_and_still_fit_the_log_as_independent_ones_do_not(cartpole):
    fit, run = Correction.load(cartpole), witness.trials(cartpoles.LOG)["1"]
    drawn = [fit.draw(seed).values for seed in range(20)]

    def error(values):
        data, path = mujoco.MjData(m := fit.with_values(values).model()), []
        data.qpos[1] = np.pi
        for data.ctrl[0] in run["slider.command"]:
            path.append(data.qpos[0])
            mujoco.mj_step(m, data, 4)
        return np.std(path - run["slider.position"])

    rng = np.random.default_rng(0)
    shuffled = [{name: drawn[rng.integers(20)][name] for name in drawn[0]} for _ in drawn]
    assert np.std([one["slider.gear"] for one in drawn]) > 0.05
    assert np.median(list(map(error, drawn))) < np.median(list(map(error, shuffled))) / 3


def test_a_robot_in_a_larger_scene_is_found_under_its_prefix(cartpole):
    scene = mujoco.MjSpec.from_string(
        '<mujoco><option timestep="0.005" integrator="implicitfast"><flag contact="disable"/>'
        '</option><worldbody><body><freejoint/><geom size="0.1"/></body></worldbody></mujoco>'
    )
    scene.attach(
        mujoco.MjSpec.from_file(str(cartpoles.MODEL)), "robot/", frame=scene.worldbody.add_frame()
    )
    env = gymnasium.Env()
    env.sim = type("Sim", (), {})()
    m = env.sim.compiled = scene.compile()
    CorrectedEnv(env, cartpole, randomise=False)
    assert m.joint("robot/slider").damping[0] == pytest.approx(2.5, rel=0.05)
    assert not m.dof_damping[:6].any()
    with pytest.raises(InputError, match="wrapped already"):
        CorrectedEnv(env, cartpole)


def test_what_the_environments_reset_writes_counts_and_no_command_outlasts_it(cartpole):
    class Own(CartPole):
        def reset(self, **options):
            self.model.actuator_gainprm[0, 0] = 0.9
            self.data.qpos, self.data.qvel, self.steps = [0.1, 0.05], 0, 0
            mujoco.mj_forward(self.model, self.data)
            return np.r_[self.data.qpos, 0, 0], {}

    expected, env = states(Own(cartpole / "cartpole.xml"))[0], CorrectedEnv(Own(), cartpole, False)
    for _ in range(2):
        assert states(env)[0][:50] == pytest.approx(expected[:50], abs=1e-3)


def test_another_robot_is_refused(cartpole):
    with pytest.raises(InputError, match="lacks the recorded joints slider, hinge"):
        CorrectedEnv(CartPole(ROOT / "examples/arm.xml"), cartpole)


@pytest.mark.slow
def test_offsets_and_a_servos_delay_need_no_code_from_the_user():
    made = runpy.run_path(str(ROOT / "examples/make_arm_log.py"))
    fit = identify(ROOT / "examples/arm.xml", ROOT / "examples/arm_log.csv")
    env, offsets = gymnasium.Env(), {"shoulder": 0.3, "elbow": -0.2}
    env.model = mujoco.MjModel.from_xml_path(str(ROOT / "examples/arm.xml"))
    wrapped = CorrectedEnv(env, fit)
    values = made["TRUE"] | {f"{name}.offset": size for name, size in offsets.items()}
    wrapped.use(fit.with_values(values))
    run, joints = witness.trials(ROOT / "examples/arm_log.csv")["1"], tuple(offsets)
    encoded = {key: rows - offsets.get(key.partition(".")[0], 0) for key, rows in run.items()}
    assert witness.arm_error(env.model, [encoded], joints=joints) < 0.3
    assert witness.arm_error(env.model, [run], joints=joints) > 0.4


def test_a_folder_can_be_moved_but_an_edited_model_gives_no_draws(cartpole, tmp_path):
    folder = shutil.copytree(cartpole, tmp_path / "moved here")
    file = folder / "cartpole.xml"
    assert (
        Correction.load(file).sample(1).dof_damping[0]
        == Correction.load(cartpole).sample(1).dof_damping[0]
    )
    file.write_text(file.read_text().replace('mass="0.8"', 'mass="2"'))
    assert Correction.load(folder).model().body("cart").mass == 2
    with pytest.raises(InputError, match="has been edited"):
        Correction.load(folder).sample(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"delay": float("nan")}, "NaN is not a number"),
        ({"model": "../other.xml"}, "outside its folder"),
        ({"distribution": {"names": ["a"]}}, "damaged: it lacks 'mean'"),
        ({"as_it_came": {"cartpole.xml": "gone.orig"}}, "gone.orig is missing"),
    ],
)
def test_a_damaged_result_is_refused(cartpole, tmp_path, change, message):
    file = shutil.copytree(cartpole, tmp_path / "copy") / "correction.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Correction.load(file.parent).sample(0)


def test_a_model_of_the_third_release_opens_with_its_delay():
    found = Correction.load(ROOT / "test/released/c380ef3/corrected")
    assert found.delay == pytest.approx(0.0601, abs=1e-4)
    assert found.model().nu
    with pytest.raises(InputError, match="Run `simreal identify` again"):
        found.sample(0)


def test_evaluate_predicts_which_policy_works_on_the_robot_and_why_the_other_fails(evaluate):
    found = evaluate("stiff", "gentle")
    best, worst = found["policies"]
    assert (found["policy"], best["ahead_of_next"]) == ("my_task:gentle", 1)
    assert found["after"] == best["after"]
    assert worst["before"]["return"]["mean"] > best["before"]["return"]["mean"]
    assert (worst["before"]["success"]["mean"], worst["after"]["success"]["mean"]) == (1, 0)
    assert next(iter(worst["gaps"])) == "delay"
    assert "'hinge' in 100% of the steps" in found["warnings"][0]  # the log has it hanging down
    real, returns = cartpoles.real(), []
    for seed in range(30):
        (state, _), total = real.reset(seed=seed), 0
        for _ in range(200):
            state, reward, *_ = real.step(gentle(state))
            total += reward
        returns.append(total)
    assert best["after"]["return"]["low"] < np.mean(returns) < best["after"]["return"]["high"]


def test_an_onnx_file_gives_what_its_function_does(evaluate):
    onnx, _ = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    helper, kind = onnx.helper, onnx.TensorProto.FLOAT
    gains = helper.make_tensor("gains", kind, [4, 1], [20, 80, 20, 13])
    ends = ([helper.make_tensor_value_info(n, kind, ["batch", k])] for n, k in (("x", 4), ("u", 1)))
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "gains"], ["u"])], "p", *ends, [gains]
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
        "p.onnx",
    )
    one, other = evaluate("p.onnx", "gentle", more=["--no-gaps"])["policies"]
    assert one["after"]["return"] == pytest.approx(other["after"]["return"], rel=1e-3)


@pytest.mark.slow
def test_a_cluster_gives_the_same_prediction(evaluate):
    pytest.importorskip("distributed")
    with cluster(1) as (address, _):
        assert evaluate("gentle", more=["--scheduler", address]) == evaluate("gentle")


@pytest.mark.parametrize(
    ("env", "policy", "message"),
    [
        (
            "make",
            "pair",
            "policy 'my_task:pair' failed: its action has the shape (2,), and must have (1,)",
        ),
        ("make", "lost", "policy 'my_task:lost' failed: its action is not finite"),
        ("make", "raises", "policy 'my_task:raises' failed: ZeroDivisionError"),
        ("make", "absent", "policy 'my_task:absent' cannot be imported"),
        ("make", "absent.onnx", "absent.onnx cannot be loaded"),
        ("Breaks", "gentle", "environment 'my_task:Breaks' failed in step: RuntimeError: the belt"),
        ("needs_a_file", "gentle", "'my_task:needs_a_file' cannot be made without arguments"),
    ],
)
def test_a_fault_in_the_users_code_is_named(evaluate, env, policy, message):
    assert message in evaluate(policy, env=f"my_task:{env}", status=2)["error"]


def test_real_results_say_how_good_the_prediction_was(evaluate, tmp_path):
    (tmp_path / "real.csv").write_text("policy,success\n" + "stiff,0\ngentle,0\n" * 30)
    found = evaluate("stiff", "gentle", more=["--real", "real.csv", "--no-gaps"])["policies"]
    checks = [one["real"]["success"] for one in found]
    assert [(one["agrees"], one["error_after"]) for one in checks] == [(False, 1), (True, 0)]
    assert checks[1]["error_before"] == 1


@pytest.mark.parametrize(
    "text", ["Return,steps\n1.5,7\n2.5,\n", "success;return\nyes;1,5\nno;2,5\nno;\n"]
)
def test_any_metric_is_checked_against_the_robot(evaluate, tmp_path, text):
    (tmp_path / "real.csv").write_text(text)
    found = evaluate("gentle", more=["--real", "real.csv", "--no-gaps"])
    real = found["real"]["return"]
    assert (real["mean"], real["trials"]) == (2, 2)
    assert real["error_after"] == pytest.approx(found["after"]["return"]["mean"] - 2)
    assert "steps" not in found["real"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("steps (s)\n1\n2\n", "states a unit"),
        ("colour\n1\n2\n", "one of the columns 'success', 'return'"),
        ("policy,return\nother,1\nother,2\n", "too few trials of my_task:gentle"),
    ],
)
def test_real_results_that_cannot_be_compared_are_refused(evaluate, tmp_path, text, error):
    (tmp_path / "real.csv").write_text(text)
    assert error in evaluate("gentle", more=["--real", "real.csv"], status=2)["error"]


def test_a_failed_episode_is_a_case_that_the_next_policy_must_pass(evaluate, capsys, tmp_path):
    keep = ["--cases", "regression", "--no-gaps"]
    assert evaluate("stiff", more=keep)["cases"] == evaluate("stiff", more=keep)["cases"]
    assert len(list(tmp_path.glob("regression/*"))) == 12

    def regress(*words, status):
        return in_process(capsys, "regress", "run", *words, status=status)

    assert "give --env my_task:make" in regress("--policy", "my_task:gentle", status=2)["error"]
    assert regress("--env", "my_task:make", "--policy", "my_task:stiff", status=1)["failed"] == 12
    assert regress("--env", "my_task:make", "--policy", "my_task:gentle", status=0)["passed"] == 12
