"""`gate`, `compare` and `report` on tables of any task's results, as labs keep them."""

import random
import re
import shutil
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RELEASED, ROOT
from support.commands import in_process

from simreal_ros import InputError
from simreal_ros.cli.main import main
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.data.recording import AUTOMATIC, Selection
from simreal_ros.evaluation import result_tables
from simreal_ros.pushing.records.table import read_trial_table

INPUTS = ROOT / "test/data/table/inputs"
RESULTS = [n not in (1, 10, 28, 43) for n in range(60)]  # these pass at 80%
WORDS = """1/0 1.0/0.0 True/FALSE yes/No Y/N pass/fail success/failure hit/miss ✓/✗ ✔️/x ✅/❌
    WAHR/FALSCH ok/timeout Succeeded./Timed-out [True]/[False] 100%/0% 1.00e+00/0E+00"""


def rows(header, row, yes="1", no="0"):
    lines = (row.format(n=n, r=yes if hit else no) for n, hit in enumerate(RESULTS, 1))
    return "\n".join([header, *lines, ""])


@pytest.fixture
def gate(tmp_path, capsys):
    def judge(content, *options, status=0):
        (tmp_path / "t.csv").write_text(content, encoding="utf-8")
        arguments = tmp_path / "t.csv", "--require", 0.8, *options
        return in_process(capsys, "gate", *arguments, status=status)

    return judge


def counts(found):
    return found["successes"], found["trials"], found["unmeasured"]


@pytest.mark.parametrize("name", ["policy_a", "walking"])
def test_another_task_passes_by_its_own_column_with_no_word_of_boxes(name, tmp_path, capsys):
    arguments = [str(INPUTS / f"gate_{name}.csv"), "--require", "0.8"]
    found = in_process(capsys, "gate", *arguments)
    assert (counts(found), found["rig"]) == ((56, 60, 0), None)
    assert main(["gate", *arguments]) == 0
    text = "".join(capsys.readouterr())
    in_process(capsys, "report", *arguments, "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text().partition("<body>")[2]
    assert "Pass: above 80%" in page
    for said in (text, page):
        assert "56 of 60 trials succeeded" in said
        assert "trials are independent" in said
        assert not re.search(r"\b(rig|box|lane|push|gym|hit|friction)", said)


def test_plain_results_are_judged_without_loading_the_box_task(tmp_path):
    a, b = (str(INPUTS / f"gate_policy_{name}.csv") for name in "ab")
    commands = [
        ["gate", a, "--require", "0.8"],
        ["compare", a, b],
        ["report", a, "--out", str(tmp_path / "r.html")],
    ]
    code = f"""
import sys
from simreal_ros.cli.main import main
assert [main(command) for command in {commands}] == [0, 0, 0]
box = [name for name in sys.modules if name.startswith(("simreal_ros.pushing", "simreal_ros.task"))]
assert not box, box
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("target,Distance (cm),success\n1,100,1\n", {}),
        ("Results\ntarget,dist\n1,1.0\n", {}),
        ("target,length,success\n1,1.0,1\n", {"distance": "length"}),
    ],
)
def test_a_table_with_a_distance_is_left_to_the_task_that_may_judge_it(content, columns, tmp_path):
    (path := tmp_path / "t.csv").write_text(content)
    assert result_tables.read_if_plain(path, Selection(columns=columns)) is None


def test_one_odd_word_hides_no_failure(capsys):
    found = in_process(capsys, "gate", INPUTS / "gate_result_with_error.csv", status=1)
    assert counts(found) == (30, 60, 1)
    assert "line 61" in found["notes"][-1]


def test_56_of_60_beats_41_of_60_in_two_tables_or_in_one(capsys):
    first, second, both = (INPUTS / f"gate_{n}.csv" for n in ("policy_a", "policy_b", "both"))
    assert in_process(capsys, "compare", second, first)["winner"] == str(first)
    assert in_process(capsys, "compare", both)["winner"] == "A"
    assert "column 'policy'" in in_process(capsys, "compare", first, status=2)["error"]


@pytest.mark.parametrize(
    "words",
    WORDS.split(),
)
@pytest.mark.parametrize("layout", [("success", "{r}"), ("Trial;Result", "{n};{r}")])
def test_the_usual_words_are_read(gate, words, layout):
    assert counts(gate(rows(*layout, *words.split("/")))) == (56, 60, 0)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",is_success", "{n},{r}"),
        ("Success (1/0)\tnotes", "{r}\t"),
        ("episode success", "{n} {r}"),
        ("Success?", "{r}"),
        ("Pass/Fail", "{r}"),
        ("eval/success_once,success_rate", "{r},0.5"),
        ("Results\nsuccess", "{r}"),
        ("Success of the gripper\n\ntrial;passed;time (s)", "{n};{r};1,5"),
        ("grasp_success,success", "0,{r}"),
        ("next.success,next.done", "{r},{r}"),
        ("success,episodes\n# a comment", "{r},60"),
        ("success,outcome,status,finished", "{r},as it happened,ok,yes"),
        ("success,speed,distance,target", "{r},900,-4,red cup"),
        ("success,target,distance,rig", "{r},1,2,bench 2"),
        ("trial,success,steps,timestamp", "{n},{r},200,{n}0"),
        ("success", "{r}\n"),
        ("trial,success", "{n},{r}\n,"),
    ],
)
def test_the_usual_layouts_are_read(gate, header, row):
    assert counts(gate(rows(header, row))) == (56, 60, 0)


def test_columns_may_ask_the_opposite_or_have_any_name(gate):
    assert counts(gate(rows("failed", "{r}", "no", "yes"))) == (56, 60, 0)
    assert counts(gate(rows("trial,status", "{n},{r}", "success", "failed"))) == (56, 60, 0)
    assert counts(gate(rows("upright,result", "{r},7"), "--column", "success=upright"))[0] == 56
    assert counts(gate(rows("fell", "{r}", "0", "1"), "--column", "failure=fell"))[0] == 56


def test_a_column_that_is_named_must_be_there(gate):
    found = gate(rows("target,distance,success", "1,1,{r}"), "--column", "policy=arm", status=2)
    assert "no column 'arm'" in found["error"]


def test_joined_files_repeat_their_header_and_a_total_is_no_trial(gate):
    assert counts(gate(rows("success", "{r}") * 2 + "Total\n")) == (112, 120, 0)


@pytest.mark.parametrize("cell", ["", '""', "n/a", "error", "Crashed", "aborted"])
@pytest.mark.parametrize("layout", [("success", "{r}"), ("trial,success", "{n},{r}")])
def test_a_trial_without_a_result_is_unmeasured_and_named(gate, cell, layout):
    found = gate(rows(*layout, no=cell) + "\n\n")
    assert (counts(found), found["high"]) == ((56, 60, 4), 1)
    assert "line 3, 12, 30, 45" in found["notes"][-1]


def test_an_interruption_voids_a_failure_and_a_crash_only_describes_it(gate):
    assert counts(gate(rows("success,outcome", "{r}", "1,", "0,aborted"))) == (56, 60, 4)
    assert counts(gate(rows("success,outcome", "{r}", "1,", "0,crashed"))) == (56, 60, 0)


def test_trials_that_the_policy_learnt_from_do_not_count(gate):
    found = gate(rows("success,frozen", "{r},yes") + "0,no\n" * 9)
    assert (counts(found), found["learning"]) == ((56, 60, 0), 9)


def test_a_workbook_is_read_from_the_sheet_with_the_results(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Results"])
    sheet = book.create_sheet("trials")
    for cell in ["Success", *RESULTS[:30], None, *RESULTS[30:], True]:
        sheet.append([None, cell])
    book.save(tmp_path / "t.xlsx")
    assert counts(in_process(capsys, "gate", tmp_path / "t.xlsx", "--require", 0.7)) == (57, 62, 1)


def test_steps_count_once_for_each_episode(gate):
    steps = "{n},0,False\n{n},1,False\n{n},2,{r}"
    assert counts(gate(rows("episode_index,frame_index,next.success", steps))) == (56, 60, 0)
    found = gate("episode,step,success\n" + "".join(f"1,{n},1\n" for n in range(99)), status=3)
    assert counts(found) == (1, 1, 0)


def test_trials_may_be_numbered_within_each_task(gate):
    assert counts(gate(rows("task,trial,success", "lift,{n},{r}\npour,{n},1"))) == (116, 120, 0)


def test_numbers_restore_the_order_of_a_table_that_was_sorted_by_result(gate):
    header, *lines = rows("success,trial", "{r},{n}").split()
    assert gate("\n".join([header, *sorted(lines)]))["streaks"] is None
    assert gate("\n".join(["success", *sorted(line[0] for line in lines)]), status=3)["streaks"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("#", "{n}"),
        ("No.", "{n}"),
        ("when", "2026-01-01 {day:02}:{trial:02}"),
        ("day,trial", "{day},{trial}"),
    ],
)
def test_a_robot_that_has_just_broken_does_not_pass_if_the_newest_row_is_first(gate, header, row):
    results = [1] * 400 + [0, 1] * 8
    lines = [f"{row.format(n=n, day=n // 30, trial=n % 30)},{r}" for n, r in enumerate(results)]
    content = "\n".join([f"{header},success", *reversed(lines)])
    assert gate(content, "--require", 0.9, status=3)["verdict"] == "inconclusive"


def test_policies_that_met_different_mixes_of_tasks_are_not_compared(tmp_path, capsys):
    def compared(easy, status):
        lines = ["A,easy,1"] * easy + ["A,hard,0"] * (100 - easy)
        lines += ["B,easy,1"] * 20 + ["B,hard,0", "B,hard,1"] * 40
        random.Random(0).shuffle(lines)
        (tmp_path / "t.csv").write_text("\n".join(["policy,task,success", *lines]))
        return in_process(capsys, "compare", tmp_path / "t.csv", status=status)

    assert "the same mix of 'task'" in compared(90, status=2)["error"]
    assert compared(22, status=0)["winner"] == "B"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("success\n1\nmaybe\n", "line 3: 'success' is 'maybe'.*'unmeasured'"),
        ("result\nslipped\nsuccess\n", "line 2: 'result' is 'slipped'"),
        ("trial,success\n1,1\n2,0.5\n", "line 3: 'success' is 0.5.*1 or 0"),
        ("policy,success,trials\nA,56,60\n", "line 2: 'success' is 56.*a count"),
        ("trial,success\n1,x\n2,\n", "line 2: 'success' is 'x'"),
        ("target,distance,result\n1,1,true\n1,1,0.4\n", "line 3: 'result' is 0.4"),
        ("success,result\n1,pass\n1,fail\n", "line 3: 'success' says .* 'result' that it failed"),
        ("a_success,b_success\n1,1\n1,0\n", "line 3: .*--column success=HEADER"),
        ("grasp_success,placed\n1,1\n1,0\n", "'grasp_success' may be of one stage, and 'placed'"),
        ("notes,success\n,1\n# 2 slipped,0\n", "line 3: the row begins like a comment"),
        ("task,trial,success\na,1,1\na,2,1\na,avg,1\n", "line 4: .* may be a total"),
        ("task,success,count\na,1,1\nb,0,30\n", "line 3: .* may stand for several trials"),
        ("trial,failed\n1,0\n2,✗\n", "line 3: 'failed' is '✗'"),
        ("trial,success\n1,0\n1,1\n", "line 3: trial 1 comes again"),
        ("trial,arm,success\n1,A,1\n2,A,1\n1,B,0\n", "line 4: .*--column policy=HEADER"),
        ("episode,step,success\n1,1,1\n1,2,0\n", "line 3: trial 1 says success at an earlier step"),
        (rows("step,success", "{n},1"), "the rows are steps.*--column trial=HEADER"),
        (rows("t,success", "{n}e-2,1"), "by their 't', the rows are steps"),
        ("policy,success\nA,1\n,0\nB,1\n", "line 3: the row names no policy"),
        ("policy,success\nA,1\nB,1\n", "2 policies: A, B.*--policy NAME"),
        ("model,checkpoint,success\nA,1,1\nA,2,1\nB,1,1\n", "3 policies: A/1, A/2, B/1"),
        ("policy,target,distance\nA,1,1\nB,1,1\n", "2 policies: A, B"),
        ("trial,score\n1,0.7\n", "--column success=HEADER"),
        ("trial,status\n1,ok\n", "--column success=HEADER"),
        ("timeout\ntimeout\nsuccess\nsuccess\n", "needs a header"),
        ("target,distance,outcome\n1,2,ok\n", "'outcome' says 'ok'.*--rig"),
        ("target,distance,status\n1,2,success\n", "'status' says 'success'.*--rig"),
        ("target,distance,completed\n1,1,yes\n1,1,no\n", "'completed' says 'no'"),
        ("target,distance,grade\n1,1,pass\n1,1,fail\n", "'grade' tells of failures"),
    ],
)
def test_what_could_count_in_two_ways_is_refused_with_the_way_out(gate, content, message):
    assert re.search(message, gate(content, status=2)["error"])


@pytest.mark.parametrize(
    "content",
    [
        rows("policy,success", "A,{r}\nB,0"),
        rows("policy,target,distance", "A,1,{r}\nB,1,2", no="2"),
    ],
    ids=["results", "pushes"],
)
def test_one_of_several_policies_is_gated_and_all_are_compared(gate, content, tmp_path, capsys):
    assert counts(gate(content, "--policy", "A")) == (56, 60, 0)
    assert "It has A, B" in gate(content, "--policy", "C", status=2)["error"]
    assert in_process(capsys, "compare", tmp_path / "t.csv")["winner"] == "A"


def test_only_a_rig_that_is_named_overrules_a_success(gate):
    content = rows("target,distance,success", "1,1.5,{r}")
    assert counts(gate(content)) == (56, 60, 0)
    assert counts(gate(content, "--rig", "gym", status=1)) == (0, 60, 0)
    assert counts(gate(rows("target,distance,success,outcome", "9,8,{r},stopped")))[0] == 56
    assert counts(gate(rows("success", "{r}"), "--rig", "gym")) == (56, 60, 0)


def test_a_column_that_marks_only_the_misses_leaves_the_rest_to_the_rig(gate):
    found = gate(rows("target,distance,outcome", "1,1,{r}", "", "miss"))
    assert (counts(found), found["rig"]) == ((56, 60, 0), "gym")


def test_the_table_of_a_run_on_ones_own_rig_keeps_its_results(tmp_path, capsys):
    run, file = RELEASED / "0.2.0/run", tmp_path / "t.csv"
    in_process(capsys, "table", run, "--out", file)
    ours, its = (in_process(capsys, "gate", path, status=3) for path in (file, run))
    assert counts(ours) == counts(its)


def test_pushes_that_also_state_their_results_keep_their_whole_report(tmp_path, capsys):
    content = rows("speed,target,distance,success", "2.6,1,{r}", "1,1", "1.1,0")
    (tmp_path / "t.csv").write_text(content)
    in_process(capsys, "report", tmp_path / "t.csv", "--out", tmp_path / "r.html")
    assert "Friction over time" in (tmp_path / "r.html").read_text()


def test_a_policys_name_stays_text_in_the_report(tmp_path, capsys):
    (tmp_path / "t.csv").write_text(rows("policy,success", "<b>,{r}"))
    in_process(capsys, "report", tmp_path / "t.csv", "--out", tmp_path / "r.html")
    assert "&lt;b&gt;" in (tmp_path / "r.html").read_text()


def test_tables_join_unless_one_may_be_a_copy_or_of_another_policy(tmp_path, capsys):
    def file(name, policy, numbers):
        frame = pd.DataFrame({"trial": numbers, "policy": policy, "success": True})
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    first = file("first.csv", "A", range(50))
    assert in_process(capsys, "gate", first, file("more.csv", "A", range(50, 99)))["trials"] == 99
    for other, cause in [
        (shutil.copy(first, tmp_path / "copy.csv"), "the same trials"),
        (file("grown.csv", "A", range(70)), "the same trials"),
        (file("rival.csv", "B", range(50, 99)), "the policies A and B"),
        (RELEASED / "0.2.0/run", "only with others of its kind"),
    ]:
        assert cause in in_process(capsys, "gate", first, other, status=2)["error"]


@given(st.lists(st.sampled_from([True, False, None]), min_size=1, max_size=30), st.integers(0, 99))
def test_every_trial_that_pandas_writes_is_read_back(tmp_path_factory, results, seed):
    file, rng = tmp_path_factory.getbasetemp() / "pandas.csv", random.Random(seed)
    yes, no = rng.choice([(True, False), (1, 0), ("success", "failure"), ("✓", "✗")])
    frame = pd.DataFrame({"success": [{True: yes, False: no}.get(one) for one in results]})
    frame.to_csv(file, index=rng.random() < 0.5, sep=rng.choice(",;\t"))
    (trials,) = read_trial_table(file, AUTOMATIC, rig_named=False).policies
    assert [score.success if score.measured else None for score in trials] == results


CELLS = ["success", "failed", "trial", "step", "policy", "status", "0", "1", "2", "", "ok", "x"]


@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=8))
def test_any_jumble_is_read_or_refused(tmp_path_factory, lines):
    file = tmp_path_factory.getbasetemp() / "jumble.csv"
    file.write_text("\n".join(map(",".join, lines)))
    try:
        table = read_trial_table(file, AUTOMATIC, rig_named=False)
    except (InputError, NotEnoughEvidence) as error:
        said = str(error)
    else:
        said = str(table.path)
        assert 0 < sum(len(list(trials)) for trials in table.policies) < len(lines)
    assert str(file) in said
