"""The candidate relations and preconditions of the scene learner, and the constraints on their selection."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from strips_learn.domain_learning.predicate_selection import select_candidates
from strips_learn.domain_learning.scenes import literal_lifting
from strips_learn.domain_learning.scenes.argument_inference import EdgeGroup
from strips_learn.domain_learning.scenes.candidate_relations import CandidateRelations, Relation
from strips_learn.domain_learning.scenes.coverage import compute_coverage
from strips_learn.domain_learning.scenes.literal_lifting import LiftedLiteral, PreconditionCandidates
from strips_learn.grounding.binding_enumeration import LiteralTest, enumerate_bindings, find_changed_nodes
from strips_learn.utils.bitsets import build_bitset, list_bits
from strips_learn.utils.grouping import group_pairs

_ACTIONS_PER_BATCH = 256
_MAX_CONSTRAINTS_PER_ROUND = 12

type Candidate = Relation | tuple[int, LiftedLiteral]
"""A relation, or a group index with a precondition."""


class InsufficientRelationsError(Exception):
    """No selection is exact. If one group is the cause, `actions` has nodes and terms of spurious actions."""

    def __init__(
        self, cause: str, group_index: int | None = None, actions: tuple[np.ndarray, np.ndarray] | None = None
    ):
        super().__init__(cause)
        self.group_index, self.actions = group_index, actions


class PredicateSelector:
    """`usable_relations` are the `candidates` that are static or have STRIPS `effects` in every group.

    For logs, a selection must exclude every action that the candidates can exclude.
    """

    def __init__(
        self, relations: CandidateRelations, candidates: Sequence[Relation], groups: Sequence[EdgeGroup]
    ):
        self.relations, self.groups = relations, groups
        self.effects: dict[Relation, list[list[LiftedLiteral]]] = {}
        for relation in candidates:
            relations.deadline.check("finding effects")
            group_effects = []
            for group in () if relation.is_static else groups:
                if (effects := literal_lifting.infer_effects(relation, group)) is None:
                    break
                group_effects.append(effects)
            if len(group_effects) == len(groups):
                self.effects[relation] = group_effects
        self.usable_relations = usable = [r for r in candidates if r.is_static or r in self.effects]
        self._conditions = [PreconditionCandidates(relations, usable, group) for group in groups]
        self._exact_selections: set[tuple[int, frozenset[Relation], frozenset[LiftedLiteral]]] = set()
        self._key_positions = list(map(self._find_key_positions, range(len(groups))))
        self._source_nodes = list(map(self._collect_source_nodes, groups, self._key_positions))
        self._coverage = [
            [compute_coverage(graph, group.label, relations.has_arguments) for graph in relations.graphs]
            for group in groups
        ]

    def select_minimum_cost(self) -> tuple[list[Relation], list[list[LiftedLiteral]]]:
        """Return the relations and the preconditions of each group, or raise InsufficientRelationsError."""
        self._check_feasible()
        selection = select_candidates(
            self._compute_cost,
            (self._require_distinct_states, self._require_preconditions),
            self.relations.deadline,
            get_dependencies=lambda c: [] if isinstance(c, Relation) else [c[1].relation],
        )
        return [r for r in self.usable_relations if r in selection], self._filter_preconditions(selection)

    def get_effects(self, relations: Sequence[Relation], group_index: int) -> list[LiftedLiteral]:
        return [effect for r in relations if not r.is_static for effect in self.effects[r][group_index]]

    def _filter_preconditions(self, selection: Collection[Candidate]) -> list[list[LiftedLiteral]]:
        return [
            [literal for literal in conditions.literals if (index, literal) in selection]
            for index, conditions in enumerate(self._conditions)
        ]

    def _check_feasible(self) -> None:
        """Raise InsufficientRelationsError, before any optimization, if all candidates together fail."""
        fluents = list(self.effects)
        list(self._require_distinct_states(fluents))
        for index, conditions in enumerate(self._conditions):
            literals: dict[LiftedLiteral, None] = {}
            while len(failures := self._find_failure_rows(index, fluents, list(literals))):
                literals |= dict.fromkeys(conditions.literals[column] for column in failures.argmax(axis=1))

    def _compute_cost(self, candidate: Candidate) -> tuple[int, ...]:
        """Count fluents and statics as in `Cost`, then complexity, effects, preconditions and negations."""
        if not isinstance(candidate, Relation):
            index, (relation, positions, positive) = candidate
            is_equality = relation is self.relations.equality
            # "Is a block" generalizes to scenes with other objects; "is not the table" does not.
            compares_constant = is_equality and positions[1] >= self.groups[index].arity
            return 0, 2 * compares_constant, 0, 0, 1, not positive and not is_equality
        complexity = 0 if candidate.name else candidate.complexity
        if candidate.is_static:
            return 0, candidate.arity if candidate.complexity else 0, complexity, 0, 0, 0
        return 1 + candidate.arity, 0, complexity, sum(map(len, self.effects[candidate])), 0, 0

    def _require_distinct_states(self, selection: Collection[Candidate]) -> Iterator[list[Relation]]:
        """For some pairs of nodes that `selection` does not distinguish, yield the relations that do."""
        fluents = [relation for relation in self.effects if relation in selection]
        pair_arrays = [self.relations.find_indistinguishable_pairs(fluents)]
        for group in self.groups:
            is_no_op = np.ones(len(group.sources), bool)
            for relation in fluents:
                is_no_op &= relation.node_classes[group.sources] == relation.node_classes[group.targets]
            pair_arrays.append(np.column_stack([group.sources[is_no_op], group.targets[is_no_op]]))
        pairs = np.concatenate(pair_arrays)
        for first, second in pairs[:: len(pairs) // _MAX_CONSTRAINTS_PER_ROUND + 1]:
            constraint = [r for r in self.effects if r.node_classes[first] != r.node_classes[second]]
            if not constraint:
                nodes = " and ".join(map(self.relations.describe_node, (first, second)))
                raise InsufficientRelationsError(f"no predicate with STRIPS effects distinguishes {nodes}")
            yield constraint

    def _require_preconditions(self, selection: Collection[Candidate]) -> Iterator[list[Candidate]]:
        """For some spurious actions under `selection`, yield the preconditions that exclude them."""
        fluents = [relation for relation in self.effects if relation in selection]
        for index, preconditions in enumerate(self._filter_preconditions(selection)):
            for row in self._find_failure_rows(index, fluents, preconditions):
                yield [(index, self._conditions[index].literals[column]) for column in np.flatnonzero(row)]

    def _find_failure_rows(
        self, group_index: int, fluents: Sequence[Relation], preconditions: Sequence[LiftedLiteral]
    ) -> np.ndarray:
        """Return distinct rows of the failure matrix of some spurious actions, the sparsest first."""
        key = (group_index, frozenset(fluents), frozenset(preconditions))
        conditions, label = self._conditions[group_index], self.groups[group_index].label
        for is_exhaustive in () if key in self._exact_selections else (False, True):
            spurious = self._find_spurious_actions(group_index, fluents, preconditions, is_exhaustive)
            while batch := list(islice(spurious, _ACTIONS_PER_BATCH)):
                nodes, terms, is_mandatory = map(np.array, zip(*batch, strict=True))
                failures = conditions.compute_failure_matrix(nodes, terms := terms.astype(int))
                counts = failures.sum(axis=1)
                if (infeasible := is_mandatory & (counts == 0)).any():
                    nodes, terms = nodes[infeasible], terms[infeasible]
                    node = self.relations.describe_node(nodes[0])
                    cause = f"no precondition forbids an action {label!r} that {node} lacks"
                    raise InsufficientRelationsError(cause, group_index, (nodes, terms))
                if counts.any():
                    order = np.argsort(counts, kind="stable")
                    rows = {failures[row].tobytes(): failures[row] for row in order if counts[row]}
                    return np.array(list(rows.values())[:_MAX_CONSTRAINTS_PER_ROUND])
        self._exact_selections.add(key)
        return np.zeros((0, 0), bool)

    def _find_key_positions(self, group_index: int) -> list[int]:
        """Return the parameters that identify the edge of an action."""
        affected = {i for effects in self.effects.values() for e in effects[group_index] for i in e.positions}
        parameters = range(self.groups[group_index].arity)
        return [i for i in parameters if i in affected or self.relations.has_arguments]

    def _collect_source_nodes(self, group: EdgeGroup, positions: list[int]) -> dict[tuple[int, ...], int]:
        """Map a graph index and the objects at `positions` to the bit set of the sources of their edges."""
        graphs = self.relations.node_to_graph[group.sources]
        sources = group.sources - self.relations.node_offsets[graphs]
        rows = np.column_stack([sources, graphs, group.terms[:, positions]]).tolist()
        key_to_nodes = group_pairs((tuple(key), node) for node, *key in rows)
        return {key: build_bitset(nodes) for key, nodes in key_to_nodes.items()}

    def _find_spurious_actions(
        self,
        group_index: int,
        fluents: Sequence[Relation],
        preconditions: Sequence[LiftedLiteral],
        is_exhaustive: bool,
    ) -> Iterator[tuple[int, list[int], bool]]:
        """Yield the node and terms of applicable actions without an edge, and whether exclusion is mandatory.

        If `is_exhaustive`, yield all that change the state, and otherwise at most one for each binding.
        """
        relations, group = self.relations, self.groups[group_index]
        effects, arity = self.get_effects(fluents, group_index), group.arity
        source_nodes, key_positions = self._source_nodes[group_index], self._key_positions[group_index]
        for index, (graph, objects) in enumerate(zip(relations.graphs, relations.objects, strict=True)):
            offset, coverage = int(relations.node_offsets[index]), self._coverage[group_index][index]
            tests, effect_tests = (
                [
                    LiteralTest(relations.get_table(r, index), relations.decode_terms(terms, arity), sign)
                    for r, terms, sign in literals
                ]
                for literals in (preconditions, effects)
            )
            scope = (1 << len(graph.nodes)) - 1 if relations.is_trace_only else coverage.any_binding
            for binding, nodes in enumerate_bindings([objects] * arity, tests, scope, relations.deadline):
                row, covered = relations.encode_terms(index, binding), coverage.get_nodes(binding)
                if not relations.is_trace_only:
                    nodes &= covered
                if not (nodes := nodes & ~source_nodes.get((index, *(row[i] for i in key_positions)), 0)):
                    continue
                nodes &= find_changed_nodes(effect_tests, binding) if is_exhaustive else nodes & -nodes
                for node in list_bits(nodes):
                    edges = (graph.edges[edge] for edge in graph.outgoing[node])
                    targets = [offset + target for _, label, target in edges if label == group.label]
                    successor = self._find_successor(group_index, fluents, offset + node, row, targets)
                    if successor in (None, offset + node):
                        yield offset + node, row, successor is None and bool(covered >> node & 1)

    def _find_successor(
        self, group_index: int, fluents: Sequence[Relation], node: int, terms: list[int], targets: list[int]
    ) -> int | None:
        """Return the first of `node` and `targets` that has the state which the action produces at `node`."""
        candidates = [node, *targets]
        for relation in fluents:
            after = relation.truth_values[node : node + 1].copy()
            for _, positions, positive in reversed(self.effects[relation][group_index]):  # Adds come last.
                after[0, *(terms[i] for i in positions)] = positive
            expected = after.tobytes()
            if not (candidates := [c for c in candidates if relation.truth_values[c].tobytes() == expected]):
                return None
        return candidates[0]
