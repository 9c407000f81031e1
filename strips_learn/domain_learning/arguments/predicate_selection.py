"""The candidate fluents and preconditions of the argument learner, and the constraints on their selection."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import combinations, islice
from operator import or_
from typing import NamedTuple

from strips_learn.domain_learning.arguments.predicate_search import (
    ArgumentPattern,
    CandidatePredicate,
    Counterexample,
    group_patterns_by_types,
)
from strips_learn.domain_learning.predicate_selection import select_candidates
from strips_learn.grounding.binding_enumeration import (
    ALL_NODES,
    LiteralTest,
    NodeSet,
    Objects,
    enumerate_bindings,
    find_changed_nodes,
)
from strips_learn.utils.bit_matrices import transpose_bitsets
from strips_learn.utils.bitsets import build_bitset, find_lowest_bit, list_bits
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.grouping import group_pairs
from strips_learn.verification.arguments import action_graph
from strips_learn.verification.arguments.action_graph import ActionGraph, ActionSignature, ArgumentTypes

_MAX_CONSTRAINTS_PER_ROUND = 40
_MAX_SAMPLED_NODES = 128


class Condition(NamedTuple):
    """A literal that is true wherever an action of `pattern.signature` was observed."""

    predicate: CandidatePredicate
    pattern: ArgumentPattern
    positive: bool


type Candidate = CandidatePredicate | Condition
type Constraints = Iterator[list[Candidate]]

type AssumedAtoms = set[tuple[int, Objects]]
"""Pairs of a graph index and an unaffected atom, whose initial value is assumed to satisfy a condition."""


@dataclass(eq=False)
class PredicatePool:
    """Admissible predicates and their conditions.

    For `conservative_signatures`, a selection must exclude every action that the whole pool excludes.
    """

    graphs: Sequence[ActionGraph]
    types: ArgumentTypes
    constants: Mapping[str, int]
    deadline: Deadline

    def __post_init__(self) -> None:
        graphs, types = self.graphs, self.types
        self.conservative_signatures = action_graph.find_conservative_signatures(graphs)
        self.assumed_atoms: dict[Condition, AssumedAtoms] = {}
        self._get_patterns = cache(partial(group_patterns_by_types, types, constants=self.constants))
        self._predicates: list[CandidatePredicate] = []
        self._conditions: dict[ActionSignature, list[Condition]] = {signature: [] for signature in types}
        self._excluded_nodes = [[0] * len(graph.actions) for graph in graphs]
        """For each graph and action, the nodes at which some condition is false."""
        self._type_to_objects = [
            group_pairs((type_index, name) for name, type_index in sorted(graph.collect_typed_objects(types)))
            for graph in graphs
        ]

    def get_parameter_domains(self, signature: ActionSignature, graph_index: int) -> list[list[str]]:
        return [self._type_to_objects[graph_index].get(index, []) for index in self.types[signature]]

    def add_predicate(self, predicate: CandidatePredicate) -> None:
        self._predicates.append(predicate)
        self.deadline.check("finding preconditions")
        patterns = self._get_patterns(len(predicate.types))[predicate.types]
        candidates = (Condition(predicate, pattern, sign) for pattern in patterns for sign in (True, False))
        valid = {c: atoms for c in candidates if (atoms := self._find_assumed_atoms(c)) is not None}
        self.assumed_atoms |= valid
        if self._find_conflicts(valid):
            # The negative conditions get a copy of the predicate, whose initial values can differ.
            self._predicates.append(copy := replace(predicate))
            valid |= {c._replace(predicate=copy): atoms for c, atoms in valid.items() if not c.positive}
            self.assumed_atoms |= valid
        for condition in valid:
            self._conditions[condition.pattern.signature].append(condition)
            for index, graph in enumerate(self.graphs):
                for arguments, action in graph.action_indices[condition.pattern.signature].items():
                    self._excluded_nodes[index][action] |= self._find_false_nodes(condition, index, arguments)

    def _find_false_nodes(self, condition: Condition, graph_index: int, arguments: Objects) -> NodeSet:
        nodes = condition.predicate.tables[graph_index].get(condition.pattern.select_objects(arguments))
        if nodes is None:
            return 0
        return self.graphs[graph_index].all_nodes ^ nodes if condition.positive else nodes

    def _find_assumed_atoms(self, condition: Condition) -> AssumedAtoms | None:
        """Return None if `condition` is false at the source of an edge of its signature."""
        predicate, pattern, _ = condition
        assumed = set()
        for index, graph in enumerate(self.graphs):
            for arguments, action in graph.action_indices[pattern.signature].items():
                if (atom := pattern.select_objects(arguments)) not in predicate.tables[index]:
                    assumed.add((index, atom))
                elif self._find_false_nodes(condition, index, arguments) & graph.source_nodes[action]:
                    return None
        return assumed

    def _find_conflicts(self, conditions: Iterable[Condition]) -> list[tuple[Condition, Condition]]:
        """Return the pairs of `conditions` that assume opposite initial values for some atom."""
        return [
            (first, second)
            for first, second in combinations(filter(self.assumed_atoms.get, conditions), 2)
            if first.predicate is second.predicate and first.positive != second.positive
            if not self.assumed_atoms[first].isdisjoint(self.assumed_atoms[second])
        ]

    def find_counterexample(self) -> Counterexample | None:
        """Return a requirement that all predicates and conditions together do not satisfy."""
        for index, graph in enumerate(self.graphs):
            for node, other_node in self._find_indistinguishable_pairs(index, self._predicates):
                return Counterexample(index, node, other_node=other_node)
            for action, node in self._find_no_op_actions(index, self._predicates):
                return Counterexample(index, node, effective_action=action)
            for action, (signature, arguments) in enumerate(graph.actions):
                explained = graph.source_nodes[action] | self._excluded_nodes[index][action]
                if nodes := graph.get_exhaustive_nodes(signature, arguments) & ~explained:
                    effects = _collect_effect_tests(self._predicates, signature, index)
                    if nodes := nodes & find_changed_nodes(effects, arguments):
                        return Counterexample(index, find_lowest_bit(nodes), inapplicable_action=action)
        return None

    def _find_indistinguishable_pairs(
        self, graph_index: int, predicates: Iterable[CandidatePredicate]
    ) -> Iterator[tuple[int, int]]:
        if (graph := self.graphs[graph_index]).distinct_nodes:
            columns = list({nodes for p in predicates for nodes in p.tables[graph_index].values()})
            yield from graph.find_indistinguishable_pairs(transpose_bitsets(columns, len(graph.graph.nodes)))

    def _find_no_op_actions(
        self, graph_index: int, predicates: Sequence[CandidatePredicate]
    ) -> Iterator[tuple[int, int]]:
        """Yield the actions that change none of `predicates` on some edge, each with that edge's source."""
        graph = self.graphs[graph_index]
        for signature, actions in graph.action_indices.items():
            effects = _collect_effect_tests(predicates, signature, graph_index)
            for arguments, action in actions.items():
                if nodes := graph.source_nodes[action] & ~find_changed_nodes(effects, arguments):
                    yield action, find_lowest_bit(nodes)

    def select_minimum_cost(self) -> tuple[list[CandidatePredicate], list[Condition]]:
        """Return an optimal selection under `_compute_cost`. The pool must have no counterexample."""
        selection = select_candidates(
            _compute_cost,
            (self._require_preconditions, self._require_distinct_states, self._require_goals),
            self.deadline,
            get_dependencies=lambda c: [c.predicate] if isinstance(c, Condition) else [],
            find_conflicts=lambda selection: self._find_conflicts(self._filter_conditions(selection)),
            initial_constraints=self._require_argument_guards(),
        )
        return self._filter_predicates(selection), self._filter_conditions(selection)

    def _filter_predicates(self, selection: Collection[Candidate]) -> list[CandidatePredicate]:
        return [predicate for predicate in self._predicates if predicate in selection]

    def _filter_conditions(self, selection: Collection[Candidate]) -> list[Condition]:
        return [c for conditions in self._conditions.values() for c in conditions if c in selection]

    def find_guard_conditions(
        self, predicates: Sequence[CandidatePredicate], selected: Sequence[Condition]
    ) -> list[Condition]:
        """Return the guards (preconditions that negate an effect) that `selected` does not imply.

        A small instance can make a guard redundant that a larger one requires. For conservative signatures,
        all other conditions on `predicates` count as guards, since no data shows them to be unnecessary.
        """
        candidates = [Condition(p, pattern, not sign) for p in predicates for pattern, sign in p.effects]
        for signature in sorted(self.conservative_signatures):
            candidates += (c for c in self._conditions[signature] if c.predicate in predicates)
        guards: list[Condition] = []
        for guard in candidates:
            known = [c for c in (*selected, *guards) if c.pattern.signature == guard.pattern.signature]
            if guard in self.assumed_atoms and not self.assumed_atoms[guard] and guard not in known:
                violation = [*known, guard._replace(positive=not guard.positive)]
                if any(self._is_satisfiable(violation, index) for index in range(len(self.graphs))):
                    guards.append(guard)
        return guards

    def _is_satisfiable(self, conditions: Sequence[Condition], graph_index: int) -> bool:
        """Whether some binding of distinct objects satisfies all `conditions` at a sampled node."""
        node_count = len(self.graphs[graph_index].graph.nodes)
        sample = build_bitset(range(0, node_count, node_count // _MAX_SAMPLED_NODES + 1))
        tests = []
        for predicate, pattern, positive in conditions:
            mask, columns = 0 if positive else sample, predicate.tables[graph_index].items()
            table = {atom: nodes for atom, column in columns if (nodes := column & sample ^ mask)}
            tests.append(LiteralTest(table, pattern.terms))
        domains = self.get_parameter_domains(conditions[0].pattern.signature, graph_index)
        bindings = enumerate_bindings(domains, tests, sample, self.deadline)
        return any(len(set(binding)) == len(binding) for binding, _ in bindings)

    def _require_argument_guards(self) -> Constraints:
        """Require a guard on each argument that a unary effect always changes.

        A log rarely contains the counterexample, such as tightening a nut with a used spanner.
        """
        for signature in sorted(self.conservative_signatures):
            conditions = self._conditions[signature]
            guards = [c for c in conditions if (c.pattern, not c.positive) in c.predicate.effects]
            for index in range(signature.arity):
                if any(guard.pattern.terms == (index,) for guard in guards):
                    yield [guard for guard in guards if index in guard.pattern.terms]

    def _require_preconditions(self, selection: Collection[Candidate]) -> Constraints:
        """For some spurious actions under `selection`, yield the conditions that exclude them."""
        for signature, conditions in self._conditions.items():
            spurious = self._find_spurious_actions(signature, [c for c in conditions if c in selection])
            for index, arguments, node in islice(spurious, _MAX_CONSTRAINTS_PER_ROUND):
                yield [c for c in conditions if self._find_false_nodes(c, index, arguments) >> node & 1]

    def _find_spurious_actions(
        self, signature: ActionSignature, conditions: Sequence[Condition]
    ) -> Iterator[tuple[int, Objects, int]]:
        """Yield graph index, arguments and node of actions that the pool excludes but not `conditions`."""
        is_conservative = signature in self.conservative_signatures
        for index, graph in enumerate(self.graphs):
            for arguments, action in graph.action_indices[signature].items():
                nodes = ALL_NODES if is_conservative else graph.get_exhaustive_nodes(signature, arguments)
                excluded = reduce(or_, (self._find_false_nodes(c, index, arguments) for c in conditions), 0)
                if nodes := nodes & self._excluded_nodes[index][action] & ~excluded:
                    yield index, arguments, nodes.bit_length() - 1 if action % 2 else find_lowest_bit(nodes)

    def _require_distinct_states(self, selection: Collection[Candidate]) -> Constraints:
        """Require different states at distinct nodes, and a change of state on every edge."""
        pool, selected = self._predicates, self._filter_predicates(selection)
        for index, graph in enumerate(self.graphs):
            pairs = self._find_indistinguishable_pairs(index, selected)
            for pair in map(build_bitset, islice(pairs, _MAX_CONSTRAINTS_PER_ROUND)):
                yield [p for p in pool if any(0 != row & pair != pair for row in p.tables[index].values())]
            for action, node in islice(self._find_no_op_actions(index, selected), _MAX_CONSTRAINTS_PER_ROUND):
                signature, arguments = graph.actions[action]
                effects = {predicate: predicate.get_effect_tests(signature, index) for predicate in pool}
                yield [p for p in pool if find_changed_nodes(effects[p], arguments) >> node & 1]

    def _require_goals(self, selection: Collection[Candidate]) -> Constraints:
        """Require a conjunction that is true at exactly the goal nodes, if the whole pool has one."""
        for index, graph in enumerate(self.graphs):
            if goals := build_bitset(graph.graph.goals or ()):
                excluded = dict.fromkeys(self._predicates, 0)
                for predicate in self._predicates:
                    for nodes in predicate.tables[index].values():
                        if nodes & goals in (0, goals):
                            excluded[predicate] |= nodes ^ graph.all_nodes if nodes & goals else nodes
                non_goals = graph.all_nodes ^ goals
                if reduce(or_, excluded.values(), 0) == non_goals:
                    covered = reduce(or_, map(excluded.__getitem__, self._filter_predicates(selection)), 0)
                    for node in list_bits(non_goals & ~covered)[:_MAX_CONSTRAINTS_PER_ROUND]:
                        yield [predicate for predicate, nodes in excluded.items() if nodes >> node & 1]


def _collect_effect_tests(
    predicates: Iterable[CandidatePredicate], signature: ActionSignature, graph_index: int
) -> list[LiteralTest]:
    return [test for predicate in predicates for test in predicate.get_effect_tests(signature, graph_index)]


def _compute_cost(candidate: Candidate) -> tuple[int, ...]:
    """Count constants, fluent size, effects and preconditions. Constants generalize worst to other graphs."""
    if isinstance(candidate, Condition):
        return sum(isinstance(term, str) for term in candidate.pattern.terms), 0, 0, 1
    constant_count = sum(isinstance(term, str) for pattern, _ in candidate.effects for term in pattern.terms)
    return constant_count, 1 + len(candidate.types), len(candidate.effects), 0
