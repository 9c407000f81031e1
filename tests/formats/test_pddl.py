from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pddl.parser.domain import DomainParser
from pddl.parser.problem import ProblemParser
from random_tasks import compute_depths, compute_successors, generate_tasks

from strips_learn.errors import InputError
from strips_learn.formats.pddl import (
    format_domain,
    format_problem,
    parse_domain,
    parse_problem,
    read_domain,
    read_problem,
)
from strips_learn.model import Domain, Literal, Problem, Schema

DOMAIN = """(define (domain post)
  (:requirements :strips :typing)
  (:types van bike - vehicle town)
  (:constants depot - town)
  (:predicates (at ?v - vehicle ?t - town) (shut ?t - town))
  (:action drive
    :parameters (?v - (either van bike) ?from ?to - town)
    :precondition (and (at ?v ?from) (not (shut ?to)) (not (= ?from ?to)))
    :effect (and (at ?v ?to) (not (at ?v ?from)))))
"""
PROBLEM = """(define (problem round) (:domain post)
  (:objects red - van hill - town)
  (:init (at red depot))
  (:goal (and (at red hill) (not (shut depot)))))
"""


def test_types_constants_either_equality_and_negation_are_read():
    domain = parse_domain(DOMAIN)
    assert domain.types == {"vehicle": "object", "van": "vehicle", "bike": "vehicle", "town": "object"}
    assert domain.constants == {"depot": "town"}
    assert domain.schemas[0].parameters == (("?v", "bike|van"), ("?from", "town"), ("?to", "town"))
    assert domain.schemas[0].preconditions[1:] == ((("shut", "?to"), False), (("=", "?from", "?to"), False))
    goal = (Literal(("at", "red", "hill")), Literal(("shut", "depot"), False))
    objects, init = {"red": "van", "hill": "town"}, frozenset({("at", "red", "depot")})
    assert parse_problem(PROBLEM, domain) == Problem("round", objects, init, goal)


@pytest.mark.parametrize(
    "text",
    [
        DOMAIN.upper(),
        DOMAIN.replace("\n", " ; (a comment\n"),
        DOMAIN.replace("(:requirements :strips :typing)", ""),
        DOMAIN.replace(":strips", ":adl"),
        DOMAIN.replace("(at ?v ?to)", "(at?v?to)"),
        DOMAIN.replace("- town", "-town"),
        DOMAIN.replace("vehicle town)", "vehicle town - object object)"),
        DOMAIN.replace("(at ?v ?to)", "(and (at ?v ?to) (increase (total-cost) 0))"),
    ],
)
def test_syntax_variants_of_competition_files_do_not_change_the_domain(text):
    assert parse_domain(text) == parse_domain(DOMAIN)


def test_costs_in_a_problem_are_ignored():
    problem_with_costs = PROBLEM.replace("(:init", "(:metric minimize (total-cost)) (:init (= (toll hill) 3)")
    assert parse_problem(problem_with_costs, parse_domain(DOMAIN)) == parse_problem(
        PROBLEM, parse_domain(DOMAIN)
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(tmp_path, encoding):
    (tmp_path / "d.pddl").write_text(DOMAIN, encoding=encoding, newline="\r\n")
    assert read_domain(tmp_path / "d.pddl") == parse_domain(DOMAIN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(not (shut ?to))", "(or (shut ?to))", r"8: \(or \.\.\.\) is a disjunction"),
        ("(not (shut ?to))", "(not (exists (?t) (shut ?t)))", r"8: \(exists \.\.\.\) is a quantifier"),
        ("(not (shut ?to))", "(not (and (shut ?to)))", r"8: \(and \.\.\.\) in this position"),
        ("(not (shut ?to))", "(> (fuel ?v) 1)", r"8: \(> \.\.\.\) is a numeric condition"),
        ("(at ?v ?to)", "(when (shut ?to) (at ?v ?to))", r"9: \(when \.\.\.\) is a conditional effect"),
        ("(at ?v ?to)", "(increase (fuel ?v) 1)", r"9: \(increase \.\.\.\) is a numeric effect"),
        ("(at ?v ?to)", "(= ?v ?to)", r"9: \(= \.\.\.\) in this position"),
        ("(:action", "(:durative-action", r"6: \(:durative-action \.\.\.\) is a temporal"),
        ("(:action", "(:derived (shut ?t) (and)) (:action", r"6: \(:derived \.\.\.\) is a derived"),
        ("(at ?v ?to)", "(near ?v)", "9: predicate 'near' is not declared"),
        ("(at ?v ?to)", "(at ?v)", "9: .* has 1 arguments, but 'at' takes 2"),
        ("(at ?v ?to)", "(at ?w ?to)", r"9: variable '\?w'"),
        ("?to - town", "?to - city", "7: type 'city' is not declared"),
        ("vehicle town", "vehicle vehicle - van town", "3: .* cycle"),
        ("(at ?v ?from)))))", "(at ?v ?from))))", "1: .* never closed"),
        ("(at ?v ?from)))))", "(at ?v ?from))))))", r"9: this '\)' closes nothing"),
        ("(at ?v ?to)", "(and " * 200, "9: nested deeper than the limit"),
        ("(not (shut ?to))", "(not (shut ?to)", r"6: '\(:action drive .* never closed"),
        ("(shut ?t - town))", "(shut ?t - town)", r"5: '\(:predicates .* never closed"),
        (DOMAIN, DOMAIN + PROBLEM, r"10: a second \(define .* its own file"),
        (DOMAIN, PROBLEM + DOMAIN, r"5: a second \(define .* its own file"),
        (DOMAIN, "; nothing", "1: empty"),
        (DOMAIN, PROBLEM, "1: expected a domain, but this is a problem"),
    ],
)
def test_refused_domain_names_file_line_and_cause(old, new, message):
    with pytest.raises(InputError, match=rf"^post\.pddl:{message}"):
        parse_domain(DOMAIN.replace(old, new), "post.pddl")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(at red depot)", "(at blue depot)", "3: object 'blue'"),
        ("(at red depot)", "(at 10 (shut hill))", "3: .* functions and times are outside STRIPS"),
        ("(at red depot)", "(at red depot) (not (at red depot))", "3: .* both true and false"),
        ("(at red hill)", "(forall (?v) (at ?v hill))", r"4: \(forall \.\.\.\) is a quantifier"),
        ("hill - town", "hill red - town", "2: object 'red' has two types"),
    ],
)
def test_refused_problem_names_file_line_and_cause(old, new, message):
    with pytest.raises(InputError, match=rf"^round\.pddl:{message}"):
        parse_problem(PROBLEM.replace(old, new), parse_domain(DOMAIN), "round.pddl")


def test_problem_file_with_swapped_arguments_is_refused(tmp_path):
    (tmp_path / "p.pddl").write_text(PROBLEM.replace("(at red hill)", "(at hill red)"))
    with pytest.raises(InputError, match=r"p\.pddl:4: .* hill has type town, but at expects type vehicle"):
        read_problem(tmp_path / "p.pddl", parse_domain(DOMAIN))


@given(st.integers(0, len(DOMAIN)), st.integers(0, 12), st.text("()?-:; \nand=x", max_size=5))
def test_damaged_domain_is_refused_or_can_be_read_again(start, length, text):
    try:
        domain = parse_domain(DOMAIN[:start] + text + DOMAIN[start + length :], "post.pddl")
    except InputError as error:
        assert str(error).split(":")[1].isdigit()
        return
    with suppress(InputError):
        assert parse_domain(format_domain(domain)).predicates.keys() == domain.predicates.keys()


@given(generate_tasks())
def test_written_task_has_the_same_transitions_and_goal(task):
    domain, problem = task
    new_domain = parse_domain(format_domain(domain))
    new_problem = parse_problem(format_problem(problem, domain), new_domain)
    assert (new_problem.init, set(new_problem.goal)) == (problem.init, set(problem.goal))
    for state in compute_depths(domain, problem):
        assert compute_successors(new_domain, new_problem, state) == compute_successors(
            domain, problem, state
        )


@settings(max_examples=12)
@given(generate_tasks())
def test_the_pddl_package_reads_what_is_written(task):
    domain, problem = task
    assert len(DomainParser()(format_domain(domain)).actions) == len(domain.schemas)
    assert len(ProblemParser()(format_problem(problem, domain)).init) == len(problem.init)


def test_untyped_parameter_before_a_typed_one_gets_a_root_type():
    domain = Domain("d", {"in": ("object", "box")}, (), {"box": "object"})
    written = parse_domain(format_domain(domain))
    assert written.types == {"anything": "object", "box": "anything"}
    problem = Problem("p", {"o": "object"}, frozenset())
    assert parse_problem(format_problem(problem, domain), written).objects == {"o": "anything"}


def test_domain_with_equalities_alone_declares_a_predicate_for_fast_downward():
    schema = Schema("go", (("?x", "object"),), (Literal(("=", "?x", "?x")),), ())
    assert "(:predicates (unused))" in format_domain(Domain("d", {}, (schema,)))


def test_written_layout_is_stable():
    domain = parse_domain(DOMAIN)
    assert format_domain(domain).splitlines() == [
        "(define (domain post)",
        "    (:requirements :equality :negative-preconditions :strips :typing)",
        "    (:types town vehicle - object",
        "        bike van - vehicle)",
        "    (:constants depot - town)",
        "    (:predicates (at ?x1 - vehicle ?x2 - town) (shut ?x1 - town))",
        "    (:action drive",
        "        :parameters (?v - (either bike van) ?from - town ?to - town)",
        "        :precondition (and (at ?v ?from) (not (shut ?to)) (not (= ?from ?to)))",
        "        :effect (and (at ?v ?to) (not (at ?v ?from)))",
        "    )",
        ")",
    ]
    assert format_problem(parse_problem(PROBLEM, domain), domain).splitlines() == [
        "(define (problem round)",
        "    (:domain post)",
        "    (:requirements :negative-preconditions)",
        "    (:objects hill - town red - van)",
        "    (:init (at red depot))",
        "    (:goal (and (at red hill) (not (shut depot))))",
        ")",
    ]


def test_name_that_would_break_the_text_is_not_written():
    with pytest.raises(InputError, match="cannot be written as PDDL"):
        format_domain(replace(parse_domain(DOMAIN), name="x) (:action"))
