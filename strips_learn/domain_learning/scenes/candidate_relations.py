"""The candidate predicates, as truth tables over all scenes of all graphs.

Nodes are indexed consecutively across the graphs. Objects are indexed within a graph, the constants first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from strips_learn.errors import InputError
from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.features.pool_generation import ElementPool
from strips_learn.features.syntax import make_expression
from strips_learn.formats.traces import has_arguments
from strips_learn.grounding.binding_enumeration import ALL_NODES, PredicateTable
from strips_learn.model import Scenes, StateGraph
from strips_learn.model.expression import Expression
from strips_learn.utils.bit_matrices import build_bit_matrix, build_row_bitsets
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.scenes import get_scenes

MAX_CELLS = 1 << 28
"""The maximum size of one truth table: nodes times tuples of objects."""

CONSTRUCTORS = frozenset({"r_inverse", "r_compose", "c_not", "c_and", "c_some"})
ADJACENCY_COMPLEXITY = 3
_REDUNDANT_CONSTRUCTORS = frozenset({"c_top", "c_bot", "c_not", "c_one_of", "r_inverse"})
"""Literals express these by negation, equality or argument order."""


@dataclass(frozen=True, eq=False)
class Relation:
    definition: str
    """An expression, or the name of an observed relation that has too many arguments for one."""
    name: str | None
    """None for a derived relation."""
    complexity: int
    truth_values: np.ndarray
    """Has an axis for rows, then one for each argument."""
    rows: np.ndarray
    """The row of each node. A static relation has one for each graph."""
    is_static: bool
    tables: dict[int, PredicateTable] = field(default_factory=dict)

    @property
    def arity(self) -> int:
        return self.truth_values.ndim - 1

    def evaluate_terms(self, nodes: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Return the value at each of `nodes` for every tuple of objects from that node's row of `terms`."""
        ones = (1,) * self.arity
        axes = [terms.reshape(len(nodes), *ones[:axis], -1, *ones[axis + 1 :]) for axis in range(self.arity)]
        return self.truth_values[self.rows[nodes].reshape(-1, *ones), *axes]

    @cached_property
    def node_classes(self) -> np.ndarray:
        """The equivalence class of each node under equal extensions of the relation."""
        packed = np.packbits(self.truth_values.reshape(len(self.truth_values), -1), axis=1)
        return compute_row_classes(packed)[self.rows]


def compute_row_classes(rows: np.ndarray) -> np.ndarray:
    """Return a class index for each of `rows`, which is equal exactly for equal rows."""
    row_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return np.unique(row_bytes, return_inverse=True)[1]


def list_signatures(scenes: Scenes) -> list[tuple[str, int]]:
    """Return the sorted pairs of relation name and arity that occur in `scenes`."""
    return sorted({(atom[0], len(atom) - 1) for atom in scenes.static.union(*scenes.at_node)})


def collect_arities(graphs: Sequence[StateGraph]) -> dict[str, int]:
    arities: dict[str, int] = {}
    for graph in graphs:
        for name, arity in list_signatures(get_scenes(graph)):
            if arities.setdefault(name, arity) != arity:
                raise InputError(f"{name} has arity {arity} here and {arities[name]} elsewhere", graph.name)
    return dict(sorted(arities.items()))


class CandidateRelations:
    """The `observed_relations` of the scenes, and the relations derived from them in description logic."""

    def __init__(self, graphs: Sequence[StateGraph], deadline: Deadline):
        self.graphs, self.deadline = graphs, deadline
        self.has_arguments = has_arguments(graphs)
        self.scenes = [get_scenes(graph) for graph in graphs]
        self.constants = sorted(set.intersection(*(set(scenes.constants) for scenes in self.scenes)))
        self.objects = [list(dict.fromkeys([*self.constants, *scenes.objects])) for scenes in self.scenes]
        self._object_indices = [{name: i for i, name in enumerate(objects)} for objects in self.objects]
        self.object_count = max(1, *map(len, self.objects))
        node_counts = [len(graph.nodes) for graph in graphs]
        self.node_offsets = np.cumsum([0, *node_counts])
        self.node_to_graph = np.repeat(np.arange(len(graphs)), node_counts)
        self.nodes = np.arange(len(self.node_to_graph))
        self.object_exists = np.arange(self.object_count) < np.array(list(map(len, self.objects)))[:, None]
        arities = collect_arities(graphs)
        if len(self.nodes) * self.object_count ** max([2, *arities.values()]) > MAX_CELLS:
            raise InputError(
                f"{len(self.nodes):,} scenes of {self.object_count:,} objects exceed the limit of "
                f"{MAX_CELLS:,} possible atoms of one relation in all scenes; learn from smaller graphs"
            )
        parts = [(o, s.static, s.at_node) for o, s in zip(self.objects, self.scenes, strict=True)]
        self._batch = StateBatch.from_atoms(parts)
        self._pool = ElementPool(self._batch, arities, self.constants, constructors=CONSTRUCTORS)
        identity = np.tile(np.eye(self.object_count, dtype=bool), (len(graphs), 1, 1))
        self.equality = Relation("=", "=", 0, identity, self.node_to_graph, is_static=True)
        self.observed_relations = list(map(self._build_observed_relation, arities, arities.values()))
        self._levels: list[list[Relation]] = [[self.equality]]
        self._known_keys = {self._compute_key(relation) for relation in self.observed_relations}

    def get_relations_up_to(self, complexity: int) -> list[Relation]:
        while len(self._levels) <= complexity:
            observed = self.observed_relations if len(self._levels) == 1 else []
            self._levels.append([*observed, *self._generate_derived_relations(len(self._levels))])
        return [relation for level in self._levels[: complexity + 1] for relation in level]

    def _build_observed_relation(self, name: str, arity: int) -> Relation:
        values = np.zeros((len(self.nodes), *[self.object_count] * arity), bool)
        for index, scenes in enumerate(self.scenes):
            self.deadline.check("reading scenes")
            object_indices, graph_values = self._object_indices[index], values[self.get_node_slice(index)]
            for rows, atoms in ((slice(None), scenes.static), *enumerate(scenes.at_node)):
                for atom in atoms:
                    if atom[0] == name:
                        graph_values[rows, *map(object_indices.__getitem__, atom[1:])] = True
        constructors = ("b_nullary", "c_primitive", "r_primitive")
        definition = str(make_expression(constructors[arity], name, *range(arity))) if arity <= 2 else name
        return self._build_relation(definition, name, 1, values)

    def _generate_derived_relations(self, complexity: int) -> Iterator[Relation]:
        pool = self._pool
        pool.add_level(self.deadline)
        elements = [*pool.concepts[complexity], *pool.roles[complexity]]
        elements += pool.enumerate_inclusions(complexity)
        if complexity == ADJACENCY_COMPLEXITY:
            elements += ((r, self._batch.compute_denotation(r)) for r in self._build_adjacency_roles())
        for expression, denotation in elements:
            if expression.constructor in _REDUNDANT_CONSTRUCTORS:
                continue
            self.deadline.check("defining predicates")
            values = self._compute_truth_values(expression, denotation)
            relation = self._build_relation(str(expression), None, expression.complexity, values)
            if (key := self._compute_key(relation)) not in self._known_keys:
                self._known_keys.add(key)
                yield relation

    def _build_adjacency_roles(self) -> list[Expression]:
        """Return the symmetric closures of one or two static roles: "adjacent" from "left" and "below"."""
        roles = [
            make_expression("r_or", *(make_expression("r_primitive", name, i, 1 - i) for i in (0, 1)))
            for relation in self.observed_relations
            if relation.is_static and relation.arity == 2 and (name := relation.name)
        ]
        return [*roles, *(make_expression("r_or", *pair) for pair in combinations(roles, 2))]

    def _compute_truth_values(self, expression: Expression, denotation: Any) -> np.ndarray:
        if expression.is_boolean:
            return np.asarray(denotation, bool)
        is_role, batch = expression.kind == "role", self._batch
        columns = [denotation.get(i, 0) for i in range(self.object_count)] if is_role else [denotation]
        bits = build_bit_matrix(columns, batch.state_count * batch.stride)
        bits = bits.reshape(len(columns), batch.state_count, batch.stride)
        values = bits[:, :, : self.object_count].transpose(1, 2, 0).astype(bool, order="C")
        return values if is_role else values[:, :, 0]

    def _build_relation(
        self, definition: str, name: str | None, complexity: int, values: np.ndarray
    ) -> Relation:
        first_rows = values[self.node_offsets[:-1]]
        if (first_rows[self.node_to_graph] == values).all():
            return Relation(definition, name, complexity, first_rows, self.node_to_graph, is_static=True)
        return Relation(definition, name, complexity, values, self.nodes, is_static=False)

    @staticmethod
    def _compute_key(relation: Relation) -> tuple[int, bytes]:
        """Return a deduplication key, which is equal for a role and its inverse."""
        values = relation.truth_values
        views = (values, values.transpose(0, 2, 1)) if relation.arity == 2 else (values,)
        return relation.arity, min(np.packbits(view).tobytes() for view in views)

    def get_node_slice(self, graph: int) -> slice:
        return slice(self.node_offsets[graph], self.node_offsets[graph + 1])

    def encode_terms(self, graph: int, arguments: Sequence[str]) -> list[int]:
        """Return the object indices of `arguments` in `graph`, followed by those of the constants."""
        return [*map(self._object_indices[graph].__getitem__, arguments), *range(len(self.constants))]

    def decode_terms(self, positions: Sequence[int], arity: int) -> tuple[int | str, ...]:
        """Replace each of `positions` that is not one of `arity` parameters by the name of its constant."""
        return tuple(i if i < arity else self.constants[i - arity] for i in positions)

    def get_table(self, relation: Relation, graph: int) -> PredicateTable:
        """Return `relation` in `graph`, by object names and the node indices of that graph."""
        if graph not in relation.tables:
            objects = self.objects[graph]
            rows = slice(graph, graph + 1) if relation.is_static else self.get_node_slice(graph)
            values = relation.truth_values[rows, *[slice(len(objects))] * relation.arity]
            is_ever_true = values.any(axis=0)
            atoms = [tuple(objects[i] for i in row) for row in np.argwhere(is_ever_true).tolist()]
            columns = values.reshape(len(values), -1)[:, is_ever_true.ravel()]
            nodes = [ALL_NODES] * len(atoms) if relation.is_static else build_row_bitsets(columns.T)
            relation.tables[graph] = dict(zip(atoms, nodes, strict=True))
        return relation.tables[graph]

    @cached_property
    def is_trace_only(self) -> bool:
        """Whether every graph has edges from unexpanded nodes, where a missing edge is no evidence."""
        return all(any(g.outgoing[node] for node in g.unexpanded) for g in self.graphs if g.edges)

    @cached_property
    def _distinct_nodes(self) -> np.ndarray:
        ambiguous = [self.node_offsets[i] + node for i, g in enumerate(self.graphs) for node in g.ambiguous]
        return np.setdiff1d(self.nodes, ambiguous)

    def find_indistinguishable_pairs(self, relations: Sequence[Relation]) -> np.ndarray:
        """Return the pairs of nodes that must differ but agree on all `relations`, one in each row."""
        nodes, classes = self._distinct_nodes, [relation.node_classes for relation in relations]
        keys = compute_row_classes(np.stack([self.node_to_graph, *classes], axis=1))[nodes]
        order = np.argsort(keys, kind="stable")
        duplicates = np.flatnonzero(np.diff(keys[order]) == 0)
        return np.stack([nodes[order[duplicates]], nodes[order[duplicates + 1]]], axis=1)

    def describe_node(self, node: int) -> str:
        graph = self.graphs[index := self.node_to_graph[node]]
        return f"node {graph.nodes[node - self.node_offsets[index]]} of {graph.name}"
