import csv
import json
import signal
import subprocess
import sys

import pytest

from strips_learn.errors import InputError
from strips_learn.experiments.runner import experiment


def get_statuses(result):
    return {row["task"]: row["status"] for row in result.rows}


def test_each_failure_mode_gives_one_row(write_suite, tmp_path):
    path = write_suite("""
        [[task]]
        name = "fine"
        command = ["echo", '{"cost": 7}']
        [[task]]
        name = "hung"
        command = "sleep 600"
        time_limit = 0.3
        [[task]]
        name = "greedy"
        command = ["{python}", "-c", "import time; held = b'x' * 90_000_000; time.sleep(600)"]
        memory_limit = 60
        [[task]]
        name = "crash"
        command = ["sh", "-c", "kill -SEGV $$"]
        [[task]]
        name = "absent"
        command = "no-such-program"
        [[task]]
        name = "after-crash"
        command = "cat"
        inputs = "@crash/*"
        [[task]]
        name = "no-product"
        command = "cat"
        inputs = "@fine/*.pddl"
    """)
    result = experiment(path, out=tmp_path / "out")
    assert get_statuses(result) == {
        "fine": "solved",
        "hung": "out of time",
        "greedy": "out of memory",
        "crash": "error",
        "absent": "error",
        "after-crash": "skipped",
        "no-product": "error",
    }
    fine, _, greedy, crash, absent, *_ = result.rows
    assert fine["cost"] == 7 and "strips-learn" in fine["versions"]
    assert fine["peak_mb"] < 60 < greedy["peak_mb"]
    assert "signal" in crash["message"] and "cannot start" in absent["message"]


def test_own_commands_are_chained_and_refuted_differs_from_out_of_time(write_suite, tmp_path, cli):
    (tmp_path / "stuck.pddl").write_text(
        "(define (problem p) (:domain grid) (:objects a b - column) (:init) (:goal (in-column b)))"
    )
    path = write_suite("""
        [[task]]
        run = "graph"
        inputs = ["{domains}/grid/domain.pddl", "{domains}/grid/train/grid-2x2.pddl"]
        [[task]]
        run = "explore"
        inputs = "@graph/*.json"
        options = { share = 0.5 }
        seeds = [3]
        columns = ["edges"]
        [[task]]
        run = "plan"
        inputs = ["{domains}/grid/domain.pddl", "stuck.pddl"]
        [[task]]
        name = "endless"
        run = "explore"
        arguments = "blocks(12)"
        time_limit = 0.1
    """)
    completed = cli("experiment", path, "--out", "out")
    rows = list(map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["solved", "solved", "refuted", "out of time"]
    assert (rows[1]["seed"], rows[1]["result"]["edges"]) == (3, 4)
    assert "[4/4]" in completed.stderr and "1 refuted" in completed.stdout
    assert completed.stdout == (tmp_path / "out/summary.md").read_text()
    table = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert table[1]["result.edges"] == "4"


def test_only_runs_whose_input_or_options_changed_are_repeated(write_suite, tmp_path):
    text = """
        [[task]]
        name = "first"
        each = "*.txt"
        command = ["sh", "-c", "head -c 1 $0 > letter"]
        inputs = "{each}"
        [[task]]
        name = "second"
        each = "*.txt"
        command = "cat"
        inputs = "@first/letter"
    """

    def list_executed_runs(text, **options):
        names = []
        experiment(write_suite(text), out=tmp_path / "out", progress=lambda *n: names.append(n[2]), **options)
        return sorted(names)

    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "b.txt").write_text("b")
    assert len(list_executed_runs(text)) == 4
    assert list_executed_runs(text) == []
    (tmp_path / "a.txt").write_text("z")
    (tmp_path / "b.txt").write_text("b, which gives the same letter")
    assert list_executed_runs(text) == ["first a", "first b", "second a"]
    assert list_executed_runs(text + "options = { -u = true }") == ["second a", "second b"]
    assert list_executed_runs(text, retry=["solved"], tasks=["first"]) == ["first a", "first b"]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_experiment_leaves_no_process_and_loses_no_run(
    signal_number, blocking_suite, tmp_path, wait_until, has_exited
):
    path, read_log = blocking_suite
    command = [sys.executable, "-m", "strips_learn", "experiment", path, "--out", "out", "--jobs", "1"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            _, *processes = wait_until(lambda: read_log()[2:])[0]
            with pytest.raises(InputError, match="another experiment"):
                experiment(path, out=tmp_path / "out")
        finally:
            process.send_signal(signal_number)
        assert signal_number == signal.SIGKILL or "interrupted after 2 of 4" in process.stderr.read()
    wait_until(lambda: all(map(has_exited, processes)))
    (tmp_path / "gate").touch()
    result = experiment(path, out=tmp_path / "out", jobs=1)
    assert result.reused == 2 and [row["status"] for row in result.rows] == ["solved"] * 4
    assert [line[0] for line in read_log()] == ["a", "b", "c", "c", "d"]


def test_files_of_one_directory_stay_together_and_equal_names_stay_apart(write_suite, tmp_path):
    for name in ("a/g.txt", "a/note", "b/g.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name} ")
    path = write_suite("""
        [[task]]
        name = "t"
        command = ["sh", "-c", "cat $0 $@ $(dirname $0)/note"]
        inputs = "*/g.txt"
        beside = "a/note"
    """)
    (row,) = experiment(path, out=tmp_path / "out").rows
    assert (tmp_path / "out" / row["folder"] / "stdout.txt").read_text() == "a/g.txt b/g.txt a/note "


def test_processes_orphaned_by_a_run_are_killed(write_suite, tmp_path, wait_until, has_exited):
    path = write_suite('[[task]]\nname = "t"\ncommand = ["sh", "-c", "sleep 600 & echo $!"]')
    (row,) = experiment(path, out=tmp_path / "out").rows
    wait_until(lambda: has_exited(row["result"]))


def test_report_has_tables_and_plots_and_names_stay_text(write_suite, tmp_path):
    path = write_suite("""
        title = "<script>x</script>"
        cases = { "<b>|" = {}, "=1+1" = {} }
        [[task]]
        name = "t"
        command = ["test", "{size}", "=", "1"]
        grid = { size = [1, 2] }
    """)
    result = experiment(path, out=tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page and "&lt;b&gt;|" in page
    assert page.count("<svg") == 3 and "t size=2 against t size=1" in page
    assert '<td class="all">2/2' in page and '<td class="none">0/2' in page
    assert r"\<b>\|" in result.summary
    assert ",'=1+1," in (tmp_path / "out/results.csv").read_text()


def test_unwritable_output_is_refused_before_anything_runs(blocking_suite, tmp_path):
    path, read_log = blocking_suite
    (tmp_path / "out/report.html").mkdir(parents=True)
    for out in ("log", "out"):
        with pytest.raises(InputError, match="cannot write"):
            experiment(path, out=tmp_path / out)
    assert read_log() == []
