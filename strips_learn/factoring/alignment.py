"""Aligning the copies of one map: the variable of agents that move the same way in every context.

The edges of the moving labels fall into components, one for each context. A SAT solver finds a homomorphism
that maps each component injectively into the largest one and is constant along all other edges. Symmetries of
the map leave several, and soft constraints choose among them:

- A ground action of another label is applicable at the same values in all contexts.
- Of two components that an edge connects, the image of the smaller is part of the image of the larger.
- A node of a partial copy has the degree of its image.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from strips_learn.factoring.quotients import (
    ArrayGraph,
    Partition,
    count_blocks,
    find_representatives,
    group_rows,
    split_by_block,
)
from strips_learn.factoring.squares import compute_edge_classes, find_squares
from strips_learn.solvers.sat_formula import Formula, SatLiteral

MAX_LITERAL_COUNT = 2_000_000
MAX_CONFLICTS_PER_CALL = 5_000
MAX_DROPPED_CONSTRAINTS = 60
MAX_DEGREE_CONSTRAINTS = 20


def align_components(
    graph: ArrayGraph,
    is_moving: np.ndarray,
    blocks: Partition,
    actions: Partition | None = None,
    context: Partition | None = None,
) -> Partition | None:
    """Return the index in the largest component of each node's image, or None if no map was found.

    Args:
        is_moving: The mask of the edges that change the variable.
        blocks: The components of the other edges.
        actions: The ground action of each edge. By default it is derived from commuting squares.
        context: Another variable. If the edges of a label differ among the components, each value of it
            should have its own edge, as each position of a truck has for boarding it.
    """
    components = graph.contract_edges(is_moving)
    component_blocks = [frozenset(row.tolist()) for row in split_by_block(blocks, components)]
    largest = int(np.argmax(list(map(len, component_blocks))))
    reference_blocks = np.array(sorted(component_blocks[largest]))
    reference, _ = graph.select_edges(components[graph.sources] == largest).build_quotient(blocks)
    value_count = len(reference_blocks)
    quotient, _ = graph.build_quotient(blocks)
    literal_count = (
        len(quotient.sources) * (value_count + len(reference.sources)) + quotient.node_count * value_count**2
    )
    if value_count >= quotient.node_count or literal_count > MAX_LITERAL_COUNT:
        return None
    ends = np.searchsorted(reference_blocks, [reference.sources, reference.targets])
    encoding = _AlignmentEncoding(quotient.node_count, value_count)
    encoding.fix_values(reference_blocks)
    for members in dict.fromkeys(component_blocks):
        encoding.add_injectivity(members)
    moves = graph.select_edges(graph.find_crossing_edges(blocks))
    for label in encoding.add_homomorphism(
        quotient, ArrayGraph(value_count, ends[0], reference.labels, ends[1])
    ):
        if context is None or 2 * (quotient.labels == label).sum() > len(quotient.labels):
            return None
        edges = moves.select_edges(moves.labels == label)
        ends = blocks[[edges.sources, edges.targets]]
        rows = find_representatives(group_rows(*ends))
        rows = rows[np.argsort(-np.bincount(blocks)[ends[:, rows]].min(axis=0), kind="stable")]
        encoding.prefer_indexed_edges(ends[:, rows], group_rows(context[edges.sources[rows]]))
    for sources, max_count in _iterate_action_sources(graph, components, blocks, actions):
        if max_count < min(value_count, len(sources)):
            encoding.prefer_few_values(sources, max_count)
    contexts, _ = graph.build_quotient(components)
    neighbours = zip(contexts.sources.tolist(), contexts.targets.tolist(), strict=True)
    for pair in dict.fromkeys(
        (component_blocks[source], component_blocks[target]) for source, target in neighbours
    ):
        encoding.prefer_inclusion(*sorted(pair, key=len))
    degrees = np.bincount(graph.sources[is_moving], minlength=graph.node_count)
    block_degrees = np.zeros(quotient.node_count, np.int64)
    np.maximum.at(block_degrees, blocks, degrees)
    complete_blocks = (members for members in component_blocks if len(members) == value_count)
    for block in sorted(set(range(quotient.node_count)).difference(*complete_blocks))[
        :MAX_DEGREE_CONSTRAINTS
    ]:
        encoding.prefer_values(block, block_degrees[reference_blocks] == block_degrees[block])
    values = encoding.find_values()
    return None if values is None else values[blocks]


class _AlignmentEncoding:
    """One value for each block. Of conflicting soft constraints, the one that was added last is dropped."""

    def __init__(self, block_count: int, value_count: int):
        self._formula, self._value_count = Formula(), value_count
        self._has_value = np.array([self._formula.create_one_hot(value_count) for _ in range(block_count)])
        self._selectors: list[SatLiteral] = []

    def fix_values(self, blocks: np.ndarray) -> None:
        """Give `blocks[i]` the value `i`."""
        self._formula.clauses += self._has_value[blocks].diagonal()[:, None].tolist()

    def add_homomorphism(self, quotient: ArrayGraph, reference: ArrayGraph) -> Iterator[int]:
        """Map the edges of `quotient` to those of `reference`, label by label. Yield the labels that fail."""
        labels, counts = np.unique(quotient.labels, return_counts=True)
        for label in labels[np.argsort(-counts, kind="stable")].tolist():
            edges, selector = quotient.select_edges(quotient.labels == label), self._formula.create_variable()
            for value in range(self._value_count):
                successors = reference.targets[(reference.sources == value) & (reference.labels == label)]
                literals = [
                    np.full(len(edges.sources), -selector),
                    -self._has_value[edges.sources, value],
                    self._has_value[edges.targets[:, None], successors],
                ]
                self._formula.clauses += np.column_stack(literals).tolist()
            if not self._try_selector(selector):
                yield label

    def prefer_indexed_edges(self, ends: np.ndarray, indices: Partition) -> None:
        """Prefer that two edges have equal values at their `ends` exactly if their `indices` are equal."""
        formula, size = self._formula, self._value_count
        transitions = [
            formula.create_one_hot(size) + formula.create_one_hot(size) for _ in range(count_blocks(indices))
        ]
        for first, second in combinations(transitions, 2):
            formula.add_clause(*formula.encode_differences(first, second))
        for blocks, index in zip(ends.T, indices.tolist(), strict=True):
            self._selectors.append(selector := formula.create_variable())
            pairs = zip(self._has_value[blocks].ravel().tolist(), transitions[index], strict=True)
            formula.clauses += [(-selector, -has_value, expected) for has_value, expected in pairs]

    def _try_selector(self, selector: SatLiteral) -> bool:
        """Make `selector` true if that is satisfiable, and otherwise false."""
        is_satisfiable = bool(self._formula.solve([selector], MAX_CONFLICTS_PER_CALL))
        self._formula.add_clause(selector if is_satisfiable else -selector)
        return is_satisfiable

    def add_injectivity(self, blocks: frozenset[int]) -> None:
        for literals in self._has_value[sorted(blocks)].T.tolist():
            if len(blocks) == self._value_count:
                self._formula.add_clause(*literals)
            self._formula.add_at_most_one(literals)

    def prefer_few_values(self, blocks: np.ndarray, max_count: int) -> None:
        """Prefer that `blocks` have at most `max_count` distinct values."""
        is_used = self._formula.create_variables(self._value_count)
        for row in self._has_value[blocks].tolist():
            self._formula.clauses += [(-literal, used) for literal, used in zip(row, is_used, strict=True)]
        self._selectors.append(self._formula.encode_at_most(is_used, max_count)[max_count])

    def prefer_inclusion(self, smaller: frozenset[int], larger: frozenset[int]) -> None:
        """Prefer that the value of each block of `smaller` is that of some block of `larger`."""
        if len(larger) < self._value_count:
            self._selectors.append(selector := self._formula.create_variable())
            for block in sorted(smaller - larger):
                columns = [np.full(self._value_count, -selector), -self._has_value[block]]
                self._formula.clauses += np.column_stack(
                    [*columns, *self._has_value[sorted(larger)]]
                ).tolist()

    def prefer_values(self, block: int, is_preferred: np.ndarray) -> None:
        self._selectors.append(selector := self._formula.create_variable())
        self._formula.add_clause(-selector, *self._has_value[block, is_preferred].tolist())

    def find_values(self) -> np.ndarray | None:
        """Return the value of each block, or None if there is no solution within the limits."""
        for _ in range(MAX_DROPPED_CONSTRAINTS):
            is_satisfiable = self._formula.solve(self._selectors, MAX_CONFLICTS_PER_CALL)
            if is_satisfiable:
                return np.vectorize(self._formula.get_assignment())(self._has_value).argmax(axis=1)
            if is_satisfiable is None or not (core := self._formula.get_unsat_core()):
                break
            self._selectors.remove(max(core, key=abs))
        return None


def _iterate_action_sources(
    graph: ArrayGraph, components: Partition, blocks: Partition, actions: Partition | None
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield the source blocks of each ground action between components, and the most in one component.

    Actions with more source nodes come first.
    """
    contexts, edge_map = graph.build_quotient(components)
    is_between = edge_map >= 0
    if actions is None:
        actions = compute_edge_classes(contexts, find_squares(contexts))[edge_map[is_between]]
    else:
        actions = group_rows(actions[is_between])
    sources = graph.sources[is_between]
    rows = find_representatives(group_rows(actions, components[sources], blocks[sources]))
    actions, sources = actions[rows], sources[rows]
    occurrences = group_rows(actions, components[sources])
    max_counts = np.zeros(count_blocks(actions), np.int64)
    np.maximum.at(max_counts, actions, np.bincount(occurrences)[occurrences])
    action_blocks, sizes = split_by_block(blocks[sources], actions), np.bincount(actions)
    for action in np.argsort(-sizes, kind="stable"):
        if sizes[action] > max_counts[action]:
            yield np.unique(action_blocks[action]), int(max_counts[action])
