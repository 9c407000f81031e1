"""One flag or counter for each agent or location, such as a cargo flag or a fuel level.

The edges that change such a variable are found by the object that they act on. The functions that are named
`enumerate_` yield candidate families, as lists of partitions of the nodes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from strips_learn.factoring.families import Family
from strips_learn.factoring.folding import collapse_labels, collapse_to_boolean, fold_into_counter
from strips_learn.factoring.products import enumerate_agent_groupings, split_by_group
from strips_learn.factoring.quotients import ArrayGraph, Partition, merge_edge_classes
from strips_learn.factoring.squares import compute_edge_classes

_COARSENINGS = (collapse_to_boolean, fold_into_counter)


def enumerate_by_squares(
    graph: ArrayGraph, blocks: Partition, squares: np.ndarray
) -> Iterator[list[Partition]]:
    """Split `blocks` by the `squares` of `graph`, which stay unambiguous where the quotient's do not."""
    quotient, edge_map = graph.build_quotient(blocks)
    squares = edge_map[squares]
    squares = squares[:, (squares >= 0).all(axis=0)]
    if squares.size:
        by_class = replace(quotient, labels=compute_edge_classes(quotient, squares))
        for agents in enumerate_agent_groupings(quotient, by_class.labels, squares):
            if factors := split_by_group(by_class, agents, collapse_labels):
                yield [factor[blocks] for factor in factors]
            yield from _enumerate_by_groups(quotient, blocks, agents)


def enumerate_by_values(family: Family, blocks: Partition) -> Iterator[list[Partition]]:
    """Split `blocks` by the atom of `family` that an edge deletes or adds, as for fuel at each location."""
    quotient, edge_map = family.graph.build_quotient(blocks)
    edges, *sides = (row[edge_map[family.transitions.edges] >= 0] for row in family.transitions)
    if np.array_equal(edges, np.flatnonzero(edge_map >= 0)):
        for atoms in sides:
            yield from _enumerate_by_groups(quotient, blocks, merge_edge_classes(edge_map[edges], atoms))


def enumerate_by_context(
    graph: ArrayGraph, blocks: Partition, context: Partition
) -> Iterator[list[Partition]]:
    """Split `blocks` by the `context` in which an edge applies, as for the door in front of an agent."""
    quotient, edge_map = graph.build_quotient(blocks)
    yield from _enumerate_by_groups(quotient, blocks, merge_edge_classes(edge_map, context[graph.sources]))


def enumerate_by_variables(
    family: Family, is_changing: np.ndarray, squares: np.ndarray
) -> Iterator[list[Partition]]:
    """Split by the variable of `family` that an edge in the mask `is_changing` changes or depends on."""
    graph, owners = family.graph, _find_edge_owners(family, squares)
    partitions = [
        graph.contract_edges(~is_changing | ((owners >= 0) & (owners != index)))
        for index in range(len(family.variables))
    ]
    if all(partition.any() for partition in partitions):
        for coarsen in _COARSENINGS:
            counters = [item for partition in partitions if (item := coarsen(graph, partition)) is not None]
            if len(counters) == len(partitions):
                yield counters


def _enumerate_by_groups(
    quotient: ArrayGraph, blocks: Partition, groups: Partition
) -> Iterator[list[Partition]]:
    for coarsen in _COARSENINGS:
        if factors := split_by_group(quotient, groups, coarsen):
            yield [factor[blocks] for factor in factors]


def _find_edge_owners(family: Family, squares: np.ndarray) -> np.ndarray:
    """Return for each edge the only variable of `family` that it changes or depends on, or else -1.

    An edge depends on a variable that can change at its source, but in none of its `squares`.
    """
    graph = family.graph
    is_involved = np.zeros((len(family.variables), len(graph.sources)), bool)
    changes = [graph.find_crossing_edges(values) for values in family.variables]
    for row, is_changed in zip(is_involved, changes, strict=True):
        row[:] = np.isin(graph.sources, graph.sources[is_changed])
        row[squares[is_changed[squares[[1, 0, 3, 2]]]]] = False
    is_involved = np.where(np.any(changes, axis=0), changes, is_involved)
    return np.where(is_involved.sum(axis=0) == 1, is_involved.argmax(axis=0), -1)
