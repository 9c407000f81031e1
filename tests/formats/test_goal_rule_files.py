import pytest

from strips_learn.errors import InputError
from strips_learn.formats.goal_rules import format_goal_rules, has_goal_rules_header, parse_goal_rules
from strips_learn.formats.pddl import parse_domain

DOMAIN = parse_domain("""(define (domain d) (:types item) (:constants lid - item)
    (:predicates (open ?x - item))
    (:action shut :parameters (?x - item) :precondition (open ?x) :effect (not (open ?x))))""")
TEXT = """(:goal-rules (:version 1)
 (:order
  (:earlier (open ?x) (:type item ?x))
  (:later (not (open ?x))))
 (:eager
  (:actions (shut lid)))
 (:macro
  (:goal (not (open ?x)))
  (:conditions (open ?x) (not (= ?x lid)))
  (:actions (shut ?x))))
"""


def test_text_round_trips():
    assert format_goal_rules(parse_goal_rules(TEXT, DOMAIN)) == TEXT


def test_comments_and_letter_case_are_ignored():
    text = f"; (:policy\n\n  {TEXT.upper()}"
    assert has_goal_rules_header(text) and not has_goal_rules_header("; (:goal-rules\n(:policy)")
    assert parse_goal_rules(text, DOMAIN) == parse_goal_rules(TEXT, DOMAIN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(:version 1)", "(:version 2)", "r.txt:1: format version '2' is not supported"),
        ("(:version 1)", "", r"r.txt:1: expected one \(:goal-rules"),
        ("(:eager", "(:lazy", "r.txt:5: expected :order, :eager or :macro"),
        ("(shut lid)", "(shut box)", "r.txt:6: 'box' is neither a variable nor a constant"),
        ("(shut lid)", "(shut lid) (shut lid)", "r.txt:6: an :eager rule has exactly one action"),
        ("(shut ?x)", "(shut ?x ?y)", "r.txt:10: the domain has no action 'shut' of arity 2"),
        ("(:type item", "(:type box", "r.txt:3: the domain has no predicate ':type box'"),
        ("(:actions (shut ?x))", "", "r.txt:7: this rule needs a non-empty :actions section"),
        ("(:conditions", "(:goal", "r.txt:9: this rule has two :goal sections"),
        ("(:conditions (open ?x)", "(:conditions open", r"r.txt:9: expected \(PREDICATE TERM...\)"),
    ],
)
def test_error_names_the_line_and_the_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_goal_rules(TEXT.replace(old, new), DOMAIN, "r.txt")
