"""Merging partial copies of one map: the position of an agent among obstacles that move.

The edges of a reversible label fall into components, each the part of the map that is accessible in one
context. No component need contain all others. They are embedded one after another as induced subgraphs of a
growing map, each with as few new cells as a bounded search finds.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from strips_learn.factoring.quotients import ArrayGraph, Partition
from strips_learn.utils.deadline import Deadline

MAX_COMPONENT_SIZE = 200
MAX_SEARCH_STEPS = 2000
"""For one component, one seed and one bound."""
NEW_CELL_BOUNDS = (0, 1, 2, 4, 8, MAX_COMPONENT_SIZE)
_NEW_CELL = -1

type _Embedding = dict[int, int]
"""The cell of each node, or `_NEW_CELL`."""


def merge_maps(
    graph: ArrayGraph, walking_label: int, displacing_label: int, deadline: Deadline
) -> Partition | None:
    """Return the cell of each node, or None if the components do not fit together.

    An edge of `displacing_label` is assumed to lead to an adjacent cell that was blocked, as when a box is
    pushed. The edges of all other labels but `walking_label` keep the cell.
    """
    components = graph.contract_edges(graph.labels == walking_label)
    sizes = np.bincount(components)
    if not 2 < sizes.max() <= MAX_COMPONENT_SIZE:
        return None
    merger = _MapMerger(graph, components.tolist(), walking_label, displacing_label)
    queue = [(0, int(components[graph.initial]))]
    pending = set(range(len(sizes)))
    while queue:
        deadline.check("merging maps")
        if (component := heapq.heappop(queue)[1]) in pending:
            pending.remove(component)
            if not merger.add_component(component) or len(merger.adjacent_cells) > MAX_COMPONENT_SIZE:
                return None
            for successor in merger.list_successors(component):
                heapq.heappush(queue, (-sizes[successor], successor))
    return None if pending else np.array([merger.cells[node] for node in range(graph.node_count)])


class _MapMerger:
    def __init__(self, graph: ArrayGraph, components: list[int], walking_label: int, displacing_label: int):
        self.cells: dict[int, int] = {}
        self.adjacent_cells: list[set[int]] = []
        self._distant_cells: list[set[int]] = []
        """For each cell, those known not to be adjacent: one component has both, and no edge between them."""
        self._components = components
        self._members: dict[int, list[int]] = defaultdict(list)
        for node, component in enumerate(components):
            self._members[component].append(node)
        self._neighbours: list[list[int]] = [[] for _ in components]
        self._incoming: list[list[tuple[int, bool]]] = [[] for _ in components]
        self._outgoing: list[list[tuple[int, bool]]] = [[] for _ in components]
        """The other end of each edge between components, and whether the edge changes the cell."""
        for source, label, target in np.column_stack([graph.sources, graph.labels, graph.targets]).tolist():
            if label == walking_label:
                self._neighbours[source].append(target)
            else:
                self._incoming[target].append((source, label == displacing_label))
                self._outgoing[source].append((target, label == displacing_label))

    def list_successors(self, component: int) -> set[int]:
        return {
            self._components[neighbour]
            for node in self._members[component]
            for neighbour, _ in self._outgoing[node]
        }

    def add_component(self, component: int) -> bool:
        """Give cells to the nodes of `component`, extending the map. Return whether that was possible."""
        nodes = self._members[component]
        allowed = {node: cells for node in nodes if (cells := self._compute_allowed_cells(node)) is not None}
        search = _EmbeddingSearch(nodes, self._neighbours, self.adjacent_cells, self._distant_cells, allowed)
        embedding = (
            search.find(list(self._iterate_seeds(nodes))) if self.cells else dict.fromkeys(nodes, _NEW_CELL)
        )
        if embedding is None:
            return False
        for node, cell in embedding.items():
            self.cells[node] = len(self.adjacent_cells) if cell == _NEW_CELL else cell
            if cell == _NEW_CELL:
                self.adjacent_cells.append(set())
                self._distant_cells.append(set())
        cells = {self.cells[node] for node in nodes}
        for node in nodes:
            adjacent = {self.cells[neighbour] for neighbour in self._neighbours[node]}
            self.adjacent_cells[self.cells[node]] |= adjacent
            self._distant_cells[self.cells[node]] |= cells - adjacent
        return True

    def _compute_allowed_cells(self, node: int) -> set[int] | None:
        """Return the cells that the edges to embedded components allow, or None if there is no such edge."""
        constraints = [
            self._find_possible_neighbours(end) - {self.cells[item] for item in self._neighbours[end]}
            if is_displacing
            else {self.cells[end]}
            for end, is_displacing in self._incoming[node]
            if end in self.cells
        ]
        constraints += [
            self._find_possible_neighbours(end) if is_displacing else {self.cells[end]}
            for end, is_displacing in self._outgoing[node]
            if end in self.cells
        ]
        return set.intersection(*constraints) if constraints else None

    def _find_possible_neighbours(self, node: int) -> set[int]:
        """Return the cells that may be adjacent to that of `node`."""
        return {_NEW_CELL, *range(len(self.adjacent_cells))} - self._distant_cells[self.cells[node]]

    def _iterate_seeds(self, nodes: list[int]) -> Iterator[tuple[int, int]]:
        """Yield each node that may have the cell from which one edge enters `nodes`, with that cell."""
        for node in nodes:
            for source, is_displacing in self._incoming[node]:
                if source in self.cells:
                    for seed in self._neighbours[node] if is_displacing else [node]:
                        yield seed, self.cells[source]
                    return


@dataclass
class _EmbeddingSearch:
    """Depth-first search with an increasing bound on the number of new cells."""

    nodes: Sequence[int]
    neighbours: Sequence[Sequence[int]]
    adjacent_cells: Sequence[set[int]]
    distant_cells: Sequence[set[int]]
    allowed_cells: Mapping[int, set[int]]
    remaining_steps: int = 0

    def find(self, seeds: Sequence[tuple[int, int]]) -> _Embedding | None:
        """Return an embedding that has one of `seeds`, each a node and its cell."""
        for bound in NEW_CELL_BOUNDS:
            for node, cell in seeds:
                self.remaining_steps = MAX_SEARCH_STEPS
                if self._is_allowed(node, cell) and (embedding := self._extend({node: cell}, bound)):
                    return embedding
        return None

    def _is_allowed(self, node: int, cell: int) -> bool:
        return node not in self.allowed_cells or cell in self.allowed_cells[node]

    def _extend(self, embedding: _Embedding, bound: int) -> _Embedding | None:
        if bound < 0 or not self.remaining_steps:
            return None
        self.remaining_steps -= 1
        frontier: dict[int, set[int]] = defaultdict(set)
        for node, cell in embedding.items():
            for neighbour in self.neighbours[node]:
                if cell != _NEW_CELL and neighbour not in embedding:
                    frontier[neighbour].add(cell)
        if not frontier:
            remaining = [node for node in self.nodes if node not in embedding]
            is_valid = len(remaining) <= bound and all(
                self._is_allowed(node, _NEW_CELL) for node in remaining
            )
            return embedding | dict.fromkeys(remaining, _NEW_CELL) if is_valid else None
        node = max(frontier, key=lambda node: len(frontier[node]))
        used, expected = set(embedding.values()), frontier[node]
        excluded = used.union(*(self.distant_cells[cell] for cell in expected))
        cells = [
            cell
            for cell, adjacent in enumerate(self.adjacent_cells)
            if cell not in excluded and adjacent & used <= expected
        ]
        cells.sort(key=lambda cell: len(expected - self.adjacent_cells[cell]))
        for cell in (*cells, _NEW_CELL):
            if self._is_allowed(node, cell) and (
                result := self._extend(embedding | {node: cell}, bound - (cell == _NEW_CELL))
            ):
                return result
        return None
