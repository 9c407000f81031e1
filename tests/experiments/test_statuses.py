"""The status of a run comes from the type of its failure."""

import pytest

from strips_learn.experiments.jobs import Job, execute_job
from strips_learn.experiments.runner import experiment

FILES = {
    "d.pddl": b"""(define (domain line) (:predicates (at ?x) (next ?x ?y)) (:action go :parameters (?x ?y)
        :precondition (and (at ?x) (next ?x ?y)) :effect (and (not (at ?x)) (at ?y))))""",
    "p.pddl": b"""(define (problem p) (:objects a b c)
        (:init (at a) (next a b) (next b c)) (:goal (at c)))""",
    "unsolvable.pddl": b"(define (problem interrupted) (:objects a) (:init) (:goal (at a)))",
    "empty.rules": b"(:policy)",
    "g.csv": b"source,label,target\n0,go,1\n1,go,2\n",
    "other.csv": b"source,label,target\n0,jump,1\n",
}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("plan p.pddl --width 0 --out plan.txt", "stuck"),
        ("plan unsolvable.pddl --out plan.txt", "refuted"),
        ("plan missing.pddl --out plan.txt", "error"),
        ("graph p.pddl --max-states 2 --out g.csv", "too large"),
        ("check p.pddl --rules ../in/empty.rules --width 0", "refuted"),
        ("check unsolvable.pddl --rules ../in/empty.rules", "undecided"),
        ("verify other.csv --json --out v", "refuted"),
        ("verify g.csv --json --time-limit 0.000001 --out v", "undecided"),
    ],
)
def test_each_kind_of_failure_has_its_status(arguments, expected):
    command, path, *options = arguments.split()
    job = Job(("strips-learn", command, "../in/d.pddl", f"../in/{path}", *options), FILES, 60, 2000)
    assert execute_job(job, lambda: False).fields["status"] == expected


def test_run_is_repeated_after_its_script_changed(write_suite, tmp_path):
    path = write_suite("""
        [[task]]
        name = "script"
        command = ["{python}", "{here}/script.py"]
    """)
    results = []
    for cost in (1, 1, 2):
        (path.parent / "script.py").write_text(f"""print('{{"cost": {cost}}}')""")
        results.append(experiment(path, out=tmp_path / "out"))
    assert [(each.rows[0]["cost"], each.reused) for each in results] == [(1, 0), (1, 1), (2, 0)]
