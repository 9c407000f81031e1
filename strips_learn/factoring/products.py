"""Splitting one variable into the factors of a Cartesian product that contains its transition graph."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise, permutations

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.sparse.csgraph import breadth_first_order

from strips_learn.factoring.folding import collapse_labels
from strips_learn.factoring.quotients import (
    ArrayGraph,
    Partition,
    build_relation,
    count_blocks,
    find_components,
    find_representatives,
    group_rows,
)
from strips_learn.factoring.squares import compute_edge_classes, find_macro_squares, find_squares

MAX_FACTOR_COUNT = 40
MAX_MATRIX_SIZE = 1_000_000
"""The most entries, edges times edge classes, of a cycle matrix."""
_TOLERANCE = 1e-6


def split_into_factors(graph: ArrayGraph) -> Iterator[list[Partition]]:
    """Yield lists of partitions that together distinguish all nodes, of which each edge crosses one."""
    squares = find_squares(graph)
    square_sets = [squares] if squares.size else []
    if len(labels := np.unique(graph.labels).tolist()) == 2:
        macro_squares = [find_macro_squares(graph, *pair) for pair in permutations(labels)]
        square_sets += [np.concatenate([squares, item], axis=1) for item in macro_squares if item.size]
    for squares in square_sets:
        classes = compute_edge_classes(graph, squares)
        if factors := _build_factors(graph, classes, _merge_dependent_groups(graph, classes, squares)):
            yield factors
        elif count_blocks(classes) * len(classes) <= MAX_MATRIX_SIZE:
            groups = _find_matroid_components(graph, classes)[classes]
            if factors := _build_factors(graph, classes, _merge_dependent_groups(graph, groups, squares)):
                yield factors


def enumerate_agent_groupings(graph: ArrayGraph, classes: Partition, squares: np.ndarray) -> list[Partition]:
    """Return partitions of the edges that may each have one block for each agent.

    For each label, an edge belongs to the agent whose edges of that label it meets and never commutes with.
    Conflicts between other edges are ignored, since agents may share things such as the goods they consume.
    """
    class_labels = graph.labels[find_representatives(classes)]
    first, second = _find_dependent_groups(graph, classes, squares)
    masks = [class_labels[first] == label for label in np.unique(class_labels)]
    groupings = [find_components(len(class_labels), first[mask], second[mask]) for mask in masks]
    return [groups[classes] for groups in {groups.tobytes(): groups for groups in groupings}.values()]


def split_by_group(
    graph: ArrayGraph, groups: Partition, coarsen: Callable[[ArrayGraph, Partition], Partition | None]
) -> list[Partition] | None:
    """Return for each of several `groups` of edges a variable that exactly they change, if there is one.

    `coarsen` merges the blocks that remain when all other edges are contracted.
    """
    if not 1 < count_blocks(groups) <= MAX_FACTOR_COUNT:
        return None
    variables = []
    for group in range(count_blocks(groups)):
        blocks = graph.contract_edges(groups != group)
        if not graph.find_crossing_edges(blocks)[groups == group].all():
            return None
        if (variable := coarsen(graph, blocks)) is None:
            return None
        variables.append(variable)
    return variables


def merge_jointly_required(factors: Sequence[Partition], node_sets: Iterable[np.ndarray]) -> list[Partition]:
    """Merge the factors that one of `node_sets` restricts together, as a cell does a row and a column."""
    pairs: list[tuple[int, int]] = []
    for nodes in node_sets:
        restricted = [
            index for index, factor in enumerate(factors) if len(np.unique(factor[nodes])) <= factor.max()
        ]
        pairs += pairwise(restricted)
    groups = find_components(len(factors), *np.array(pairs, np.int64).reshape(-1, 2).T)
    return [group_rows(*compress(factors, groups == group)) for group in range(count_blocks(groups))]


def split_into_flags(graph: ArrayGraph) -> list[Partition] | None:
    """Return Boolean variables, each set by the labels that have the same effect in `graph`, if possible.

    The labels must be ground actions. Then no square is needed, and a flag may restrict when another is set.
    """
    classes = group_rows(graph.labels)
    if count_blocks(classes) * len(classes) > MAX_MATRIX_SIZE:
        return None
    groups = _find_matroid_components(graph, classes)[classes]
    unlabelled = replace(graph, labels=0 * classes)
    if not groups.any():
        flag = collapse_labels(unlabelled, np.arange(graph.node_count))
        return None if flag is None else [flag]
    return split_by_group(unlabelled, groups, collapse_labels)


def count_path_edges(graph: ArrayGraph, classes: Partition) -> tuple[np.ndarray, np.ndarray]:
    """Return signed counts of each edge class (column) in the connected `graph`.

    The first matrix has a row for a path from node 0 to each node. The rows of the second span the cycles.
    """
    steps = np.eye(count_blocks(classes), dtype=np.int64)[classes]
    ends = zip(graph.sources.tolist(), graph.targets.tolist(), strict=True)
    edge_indices = {pair: index for index, pair in enumerate(ends)}
    adjacency = build_relation(graph.sources, graph.targets, (graph.node_count, graph.node_count))
    order, parents = breadth_first_order(adjacency, 0, directed=False)
    paths = np.zeros((graph.node_count, steps.shape[1]), np.int64)
    for node, parent in zip(order[1:].tolist(), parents[order[1:]].tolist(), strict=True):
        is_forward = (parent, node) in edge_indices
        step = steps[edge_indices[parent, node]] if is_forward else -steps[edge_indices[node, parent]]
        paths[node] = paths[parent] + step
    return paths, paths[graph.sources] + steps - paths[graph.targets]


def _find_matroid_components(graph: ArrayGraph, classes: Partition) -> Partition:
    """Group the edge classes that occur together in a minimal linear dependency among their effects."""
    cycles = count_path_edges(graph, classes)[1].astype(float)
    triangle, columns = qr(cycles.T @ cycles, mode="r", pivoting=True)
    rank = int((np.abs(triangle.diagonal()) > _TOLERANCE).sum())
    pivots, others = np.nonzero(
        np.abs(solve_triangular(triangle[:rank, :rank], triangle[:rank])) > _TOLERANCE
    )
    return find_components(len(columns), columns[pivots], columns[others])


def _find_dependent_groups(graph: ArrayGraph, groups: Partition, squares: np.ndarray) -> np.ndarray:
    """Return two rows of the groups of edges that meet at a node and are not adjacent sides of any square."""
    size = count_blocks(groups)
    ends = np.concatenate([graph.sources, graph.targets])
    incidence = build_relation(ends, np.tile(groups, 2), (graph.node_count, size))
    commuting = build_relation(groups[squares[0]], groups[squares[1]], (size, size))
    return np.array((incidence.T @ incidence > commuting + commuting.T).nonzero())


def _merge_dependent_groups(graph: ArrayGraph, groups: Partition, squares: np.ndarray) -> Partition:
    return find_components(count_blocks(groups), *_find_dependent_groups(graph, groups, squares))[groups]


def _build_factors(graph: ArrayGraph, classes: Partition, edge_factors: Partition) -> list[Partition] | None:
    """Contract the edges of all factors but one. Where possible, each class gets a single transition."""
    if not 1 < (factor_count := count_blocks(edge_factors)) <= MAX_FACTOR_COUNT:
        return None
    factors = [graph.contract_edges(edge_factors != factor) for factor in range(factor_count)]
    collapsed = [collapse_labels(replace(graph, labels=classes), factor) for factor in factors]
    for partitions in ([item for item in collapsed if item is not None], factors):
        if len(partitions) == factor_count and count_blocks(group_rows(*partitions)) == graph.node_count:
            return partitions if all(item.any() for item in partitions) else None
    return None
