"""Commuting squares, whose opposite edges have the same effect."""

import numpy as np

from strips_learn.factoring.quotients import (
    ArrayGraph,
    Partition,
    build_relation,
    count_blocks,
    find_components,
    group_rows,
    join_on_keys,
)

MAX_PATH_COUNT = 4_000_000
"""A graph with more paths of length 2 is treated as having no squares, which bounds the memory."""


def find_squares(graph: ArrayGraph) -> np.ndarray:
    """Return four rows of edge indices: two paths `(0, 1)` and `(2, 3)` for each commuting square.

    The paths join the same non-adjacent nodes, have the same labels in opposite order, and are the only
    paths of length 2 with those ends and labels.
    """
    size = graph.node_count
    if np.bincount(graph.sources, minlength=size)[graph.targets].sum() > MAX_PATH_COUNT:
        return np.zeros((4, 0), np.int64)
    first, second = join_on_keys(graph.targets, graph.sources)
    ends = graph.sources[first] * size + graph.targets[second]
    is_chordless = (ends % (size + 1) != 0) & ~np.isin(ends, graph.sources * size + graph.targets)
    first, second, ends = first[is_chordless], second[is_chordless], ends[is_chordless]
    groups = group_rows(ends, *np.sort([graph.labels[first], graph.labels[second]], axis=0))
    paths = np.flatnonzero(np.bincount(groups)[groups] == 2)
    left, right = paths[np.argsort(groups[paths], kind="stable")].reshape(-1, 2).T
    squares = np.array([first[left], second[left], first[right], second[right]])
    has_opposite_labels = graph.labels[squares[0]] == graph.labels[squares[3]]
    return squares[:, has_opposite_labels & (graph.targets[squares[0]] != graph.targets[squares[2]])]


def has_diamonds(graph: ArrayGraph) -> bool:
    """Whether two paths of length 2 join the same two distinct nodes through different ones."""
    adjacency = build_relation(graph.sources, graph.targets, (graph.node_count, graph.node_count)).astype(int)
    paths = (adjacency @ adjacency).tocoo()
    return bool((paths.data[paths.row != paths.col] > 1).any())


def compute_edge_classes(graph: ArrayGraph, squares: np.ndarray) -> Partition:
    """Partition the edges by the transitive closure of being opposite sides of one of `squares`."""
    return find_components(len(graph.sources), squares[[0, 1]].ravel(), squares[[3, 2]].ravel())


def remove_false_squares(graph: ArrayGraph, squares: np.ndarray) -> np.ndarray:
    """Omit the `squares` of each pair of labels that would put two edges of one node in the same class."""

    def is_consistent(selection: np.ndarray) -> bool:
        classes = compute_edge_classes(graph, squares[:, selection])
        return count_blocks(group_rows(graph.sources, classes)) == len(classes)

    pairs = group_rows(*np.sort(graph.labels[squares[:2]], axis=0))
    if is_consistent(pairs >= 0):
        return squares
    is_kept = pairs < 0
    for pair in np.argsort(-np.bincount(pairs), kind="stable"):
        if is_consistent(extended := is_kept | (pairs == pair)):
            is_kept = extended
    return squares[:, is_kept]


def find_macro_squares(graph: ArrayGraph, first_label: int, second_label: int) -> np.ndarray:
    """Return the squares of two-step actions, such as pick then drop, as `find_squares` does for edges.

    Variables that share a resource never commute edge by edge, but they do once the resource is released.
    Each square of macro edges gives four squares, one for each choice of a step in either direction.
    """
    firsts, seconds = (np.flatnonzero(graph.labels == label) for label in (first_label, second_label))
    if (
        np.bincount(graph.sources[seconds], minlength=graph.node_count)[graph.targets[firsts]].sum()
        > MAX_PATH_COUNT
    ):
        return np.zeros((4, 0), np.int64)
    left, right = join_on_keys(graph.targets[firsts], graph.sources[seconds])
    steps = np.array([firsts[left], seconds[right]])
    steps = steps[:, graph.sources[steps[0]] != graph.targets[steps[1]]]
    macros = ArrayGraph(graph.node_count, graph.sources[steps[0]], 0 * steps[0], graph.targets[steps[1]])
    sides = steps[:, find_squares(macros)]
    return np.concatenate(
        [[left[0], right[1], right[2], left[3]] for left in sides for right in sides], axis=1
    )
