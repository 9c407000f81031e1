"""The bindings that satisfy a lifted precondition, in all nodes of a graph at once.

A backtracking join binds one parameter at a time. Sets of nodes are bit sets.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from strips_learn.grounding.join import BOUND, build_projection, index_rows
from strips_learn.model import Literal, Schema
from strips_learn.model.strips import resolve_effects
from strips_learn.utils.deadline import Deadline

type Objects = tuple[str, ...]

type NodeSet = int

type PredicateTable = Mapping[Objects, NodeSet]
"""The nodes at which a predicate holds of each tuple. A missing tuple holds at no node."""

ALL_NODES = -1


class LiteralTest(NamedTuple):
    """A literal. Each term is the position of a parameter, or the name of a constant."""

    table: PredicateTable
    terms: tuple[int | str, ...]
    positive: bool = True

    def select_objects(self, binding: Sequence[str]) -> Objects:
        return tuple([binding[term] if isinstance(term, int) else term for term in self.terms])

    def find_satisfying_nodes(self, binding: Sequence[str]) -> NodeSet:
        nodes = self.table.get(self.select_objects(binding), 0)
        return nodes if self.positive else ~nodes


def build_literal_tests(
    schema: Schema, literals: Sequence[Literal], tables: Mapping[str, PredicateTable]
) -> list[LiteralTest]:
    """Compile the `literals` of `schema` against the `tables` of their predicates."""
    positions = {variable: position for position, variable in enumerate(schema.variables)}
    return [
        LiteralTest(tables[atom[0]], tuple(positions.get(term, term) for term in atom[1:]), sign)
        for atom, sign in literals
    ]


def find_changed_nodes(effects: Sequence[LiteralTest], binding: Sequence[str]) -> NodeSet:
    """Return the nodes whose state `effects` change under `binding`."""
    tables = {id(effect.table): effect.table for effect in effects}
    ground_effects = [
        ((id(effect.table), effect.select_objects(binding)), effect.positive) for effect in effects
    ]
    nodes = 0
    for (table_id, objects), value in resolve_effects(ground_effects).items():
        true_nodes = tables[table_id].get(objects, 0)
        nodes |= ~true_nodes if value else true_nodes
    return nodes


def build_equality_table(objects: Sequence[str]) -> PredicateTable:
    return {(name, name): ALL_NODES for name in objects}


class _BindingStep(NamedTuple):
    position: int
    bound_positions: tuple[int, ...]
    candidates: Mapping[Objects, Sequence[Objects]]
    """For each binding of `bound_positions`, the candidate objects as 1-tuples."""
    tests: list[LiteralTest]


def enumerate_bindings(
    choices: Sequence[Sequence[str]], tests: Sequence[LiteralTest], nodes: NodeSet, deadline: Deadline
) -> Iterator[tuple[Objects, NodeSet]]:
    """Yield each binding that passes all `tests` at some of `nodes`, with those nodes.

    `choices` holds the candidate objects of each parameter.
    """
    binding = [""] * len(choices)
    steps = _order_parameters(choices, tests)

    def extend_binding(depth: int, nodes: NodeSet) -> Iterator[tuple[Objects, NodeSet]]:
        if depth == len(steps):
            yield tuple(binding), nodes
            return
        deadline.check("looking for applicable actions")
        position, key_positions, candidates, decidable_tests = steps[depth]
        for (name,) in candidates.get(tuple([binding[key] for key in key_positions]), ()):
            binding[position], remaining = name, nodes
            for test in decidable_tests:
                if not (remaining := remaining & test.find_satisfying_nodes(binding)):
                    break
            else:
                yield from extend_binding(depth + 1, remaining)

    for test in tests:
        if not _get_parameter_positions(test):
            nodes &= test.find_satisfying_nodes(binding)
    if nodes:
        yield from extend_binding(0, nodes)


def _get_parameter_positions(test: LiteralTest) -> set[int]:
    return {term for term in test.terms if isinstance(term, int)}


def _order_parameters(choices: Sequence[Sequence[str]], tests: Sequence[LiteralTest]) -> list[_BindingStep]:
    """Order the parameters greedily, by their branching factor given the preceding parameters."""
    steps: list[_BindingStep] = []
    bound: set[int] = set()
    while len(bound) < len(choices):
        options = []
        for position in sorted(set(range(len(choices))) - bound):
            decidable_tests = [test for test in tests if _get_parameter_positions(test) - bound == {position}]
            options.append(_BindingStep(position, (), {(): [*zip(choices[position])]}, decidable_tests))
            allowed = set(choices[position])
            for test in tests:
                if test.positive and position in test.terms:
                    key_positions = tuple(sorted(_get_parameter_positions(test) & bound))
                    columns = tuple(map(test.terms.index, (*key_positions, position)))
                    projected = dict.fromkeys(map(build_projection(columns), test.table))
                    rows = [row for row in projected if row[-1] in allowed]
                    index = index_rows(rows, (*[BOUND] * len(key_positions), len(key_positions)))
                    options.append(_BindingStep(position, key_positions, index, decidable_tests))
        steps.append(min(options, key=_estimate_branching_factor))
        bound.add(steps[-1].position)
    return steps


def _estimate_branching_factor(step: _BindingStep) -> float:
    mean_count = sum(map(len, step.candidates.values())) / max(1, len(step.candidates))
    return mean_count / (1 + sum(test.positive for test in step.tests))
