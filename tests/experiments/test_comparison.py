from xml.etree import ElementTree

import pytest

from strips_learn import experiment
from strips_learn.experiments.comparison import compare_tasks


def create_row(task, item, seconds, cost):
    status = "out of time" if cost is None else "solved"
    return {"task": task, "case": "c", "item": item, "status": status, "seconds": seconds, "cost": cost}


def test_comparison_covers_the_items_that_both_tasks_ran():
    rows = [
        *(create_row("a", *fields) for fields in [("1", 1, 10), ("2", 2, 40), ("3", 1, 5), ("4", 1, 5)]),
        *(create_row("b", *fields) for fields in [("1", 4, 20), ("2", 32, 20), ("3", 60, None)]),
    ]
    case, total = compare_tasks(rows, "a", "b")
    assert total == case | {"Case": "all"}
    assert case == {
        "Case": "c",
        "Items": 3,
        "Solved: a": 3,
        "Quality: a": 2.5,
        "Solved: b": 2,
        "Quality: b": 1.5,
        "Cost: a": 50,
        "Cost: b": 40,
        "Time ratio": pytest.approx(8),
        "Cost ratio": pytest.approx(1),
    }
    assert compare_tasks(rows, "a", "absent") == []


def test_latex_tables_and_plot_files_keep_names_as_text(write_suite, tmp_path):
    suite = write_suite(r"""
        compare = [["a_1", "b"]]
        cases = { '[50%] & \input{x} <$>' = {} }
        task = [
          { name = "a_1", command = ["echo", "Plan cost: 4"] },
          { name = "b", command = ["echo", "Plan cost: 8"] },
        ]
    """)
    experiment(suite, out=tmp_path / "out", jobs=1)
    latex = (tmp_path / "out/summary.tex").read_text()
    assert r"{[}50\%] \& \textbackslash{}input\{x\} \textless{}\$\textgreater{} & a\_1 & 1/1" in latex
    assert "all & 1 & 1 & 1.00 & 1 & 0.50 & 4 & 8 & " in latex
    plots = {path.stem: ElementTree.parse(path) for path in (tmp_path / "out").glob("*.svg")}
    assert plots.keys() == {"plot-cactus", "plot-memory", "plot-time-1", "plot-cost-1"}
    assert r"[50%] & \input{x} <$>" in plots["plot-cost-1"].getroot().itertext()


def test_positive_cost_has_no_quality_beside_a_cost_of_zero():
    case, _ = compare_tasks([create_row("a", "1", 1, 0), create_row("b", "1", 1, 4)], "a", "b")
    assert (case["Quality: a"], case["Quality: b"]) == (1, 0)


def test_printed_plan_cost_keeps_its_decimals_and_exponent(write_suite, tmp_path):
    suite = write_suite("""
        task = [{ name = "a", each = ["2.5", "1e+06", "7."], command = ["echo", "Plan cost: {each}"] }]
    """)
    rows = experiment(suite, out=tmp_path / "out", jobs=1).rows
    assert sorted(row["cost"] for row in rows) == [2.5, 7, 1_000_000]


def test_latex_tables_and_plot_files_omit_control_characters(write_suite, tmp_path):
    suite = write_suite(r"""
        compare = [["a", "b"]]
        cases = { "left\u0001right" = {} }
        task = [{ name = "a", command = ["true"] }, { name = "b", command = ["true"] }]
    """)
    experiment(suite, out=tmp_path / "out", jobs=1)
    assert "leftright & a" in (tmp_path / "out/summary.tex").read_text()
    assert "leftright" in ElementTree.parse(tmp_path / "out/plot-time-1.svg").getroot().itertext()
