"""Whatever is done to a file, its reader gives a result or a short InputError."""

import re
from pathlib import Path

import pytest

from strips_learn.errors import InputError
from strips_learn.formats.graphs import asp_facts, dfa
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.formats.rules import parse_rules

DOMAIN = """(define (domain d) (:types a - b) (:constants k - a) (:predicates (p ?x - (either a b)))
  (:action m :parameters (?x - a) :precondition (not (= ?x k)) :effect (and (p ?x))))"""
SAMPLES = {
    "domain": (parse_domain, DOMAIN),
    "problem": (
        lambda text, path: parse_problem(text, parse_domain(DOMAIN), path),
        "(define (problem q) (:domain d) (:objects o - b) (:init (p o)) (:goal (not (p k))))",
    ),
    "dfa": (dfa.parse_graph, "dfa 2 -1\n2 on off\n1 0\n1 on 1\n1 off 0\n"),
    "facts": (asp_facts.parse_graph, 'node(0..1). labelname(1,"on"). edge((0,1)). tlabel((0,1),1). goal(1).'),
    "scenes": (
        asp_facts.parse_graph,
        "node(2,0). node(2,1). tlabel(2,(0,1),lift). f_complexity(on,1). fval(2,(on,(a,b)),1,1).",
    ),
    "rules": (
        parse_rules,
        '(:policy (:numericals (n "n_count(c_top)")) (:rule (:conditions (:c_n_gt n)) (:effects)))',
    ),
}
DAMAGE = ["", "(", ")", "()", "-", '"', "\0", "²", "%*", "9" * 5000, "x" * 5000, f'"{"x " * 2500}"']


@pytest.mark.parametrize("name", SAMPLES)
def test_any_replaced_token_gives_a_result_or_a_short_error(name):
    parse, sample = SAMPLES[name]
    parse(sample, Path("input"))
    messages = []
    for token in re.finditer(r"\w+|\S", sample):
        for damage in DAMAGE:
            try:
                parse(sample[: token.start()] + damage + sample[token.end() :], Path("input"))
            except InputError as error:
                messages.append(str(error))
    assert all(message.startswith("input:") for message in messages)
    assert len(max(messages, key=len)) < 500
