"""Coarsening a quotient into a state variable by merging blocks that must have the same value.

Contracting the edges that do not change a variable leaves one copy of a value for each context that those
edges do not connect. The functions here merge the copies. Each returns None if an edge of `graph` that
crosses `partition` would end up inside a block.
"""

from collections.abc import Iterable

import numpy as np

from strips_learn.factoring.quotients import (
    ArrayGraph,
    Partition,
    count_blocks,
    find_components,
    find_representatives,
    group_rows,
    join_on_keys,
)

MAX_MERGE_ATTEMPTS = 5
MAX_MATCHED_BLOCKS = 40
"""Successors are matched pair by pair only if the forced merges leave at most this many blocks."""


def collapse_labels(graph: ArrayGraph, partition: Partition) -> Partition | None:
    """Merge blocks so that all crossing edges of a label have one source block and one target block."""
    quotient, _ = graph.build_quotient(partition)
    labels = group_rows(quotient.labels)
    first_edges = find_representatives(labels)[labels]
    ends = np.array([quotient.sources, quotient.targets])
    blocks = find_components(quotient.node_count, ends.ravel(), ends[:, first_edges].ravel())
    return blocks[partition] if quotient.find_crossing_edges(blocks).all() else None


def collapse_to_boolean(graph: ArrayGraph, partition: Partition) -> Partition | None:
    """Return the Boolean variable that each label with a crossing edge always sets or always resets."""
    if (collapsed := collapse_labels(graph, partition)) is None:
        return None
    quotient, _ = graph.build_quotient(collapsed)
    size = quotient.node_count
    cover = find_components(
        2 * size,
        np.concatenate([quotient.sources, quotient.sources + size]),
        np.concatenate([quotient.targets + size, quotient.targets]),
    )
    return cover[collapsed] if count_blocks(cover) == 2 else None


def fold_into_counter(graph: ArrayGraph, partition: Partition) -> Partition | None:
    """Return the variable whose value and a label determine its next value."""
    return Folding(graph, partition, is_functional=True).fold()


def merge_goal_values(graph: ArrayGraph, partition: Partition) -> Partition:
    """Merge the blocks of goal nodes that no edge leaves, as when a goal cell is entered from two sides."""
    is_kept = np.zeros(count_blocks(partition), bool)
    is_kept[np.delete(partition, list(graph.goals))] = True
    is_kept[partition[graph.sources[graph.find_crossing_edges(partition)]]] = True
    return group_rows(np.where(is_kept[partition], partition + 1, 0))


def _merge_blocks(blocks: np.ndarray, indices: np.ndarray) -> np.ndarray:
    mapping = np.arange(len(blocks))
    mapping[indices] = indices[0]
    return mapping[blocks]


class Folding:
    """Stallings folding: merge blocks until a block, a label and a context determine the successor block.

    Where a node has several edges of one label, their targets stay in different blocks, and are matched
    greedily with the targets of the other nodes in the block. If `is_functional`, they are merged instead.
    """

    def __init__(
        self,
        graph: ArrayGraph,
        partition: Partition,
        context: Partition | None = None,
        *,
        is_functional: bool = False,
    ):
        graph = graph.select_edges(graph.find_crossing_edges(partition))
        labels = (
            graph.labels
            if context is None
            else group_rows(graph.labels, context[graph.sources], context[graph.targets])
        )
        sibling_groups = np.arange(len(labels)) if is_functional else group_rows(graph.sources, labels)
        sources, targets = partition[graph.sources], partition[graph.targets]
        degrees = np.bincount(sibling_groups)[sibling_groups]
        rows = find_representatives(group_rows(sources, labels, targets, degrees))
        self._partition = partition
        self._edges = ArrayGraph(count_blocks(partition), sources[rows], labels[rows], targets[rows])
        self._degrees = degrees[rows]
        first, second = join_on_keys(sibling_groups, sibling_groups)
        pairs = np.concatenate([[sources, targets], [targets[first], targets[second]]], axis=1)
        pairs = pairs[:, pairs[0] != pairs[1]]
        self._distinct_pairs = pairs[:, find_representatives(group_rows(*pairs))]

    def fold(self) -> Partition | None:
        """Return the partition of the nodes in which no block has more successors than one of its nodes."""
        blocks = self._close(np.arange(self._edges.node_count))
        while blocks is not None and (pairs := self._list_matching_candidates(blocks)) is not None:
            merges = (self._merge(blocks, pair) for pair in pairs[:MAX_MERGE_ATTEMPTS])
            blocks = next((merged for merged in merges if merged is not None), None)
        return None if blocks is None else blocks[self._partition]

    def merge_anchors(self, anchors: Iterable[np.ndarray]) -> Partition:
        """Merge the blocks of each node set in `anchors`, unless that contracts an edge or joins siblings."""
        blocks = np.arange(self._edges.node_count)
        for nodes in anchors:
            merged = _merge_blocks(blocks, blocks[self._partition[nodes]])
            blocks = blocks if self._has_conflict(merged) else merged
        return group_rows(blocks)[self._partition]

    def _merge(self, blocks: Partition, indices: np.ndarray) -> Partition | None:
        return self._close(group_rows(_merge_blocks(blocks, indices)))

    def _has_conflict(self, blocks: np.ndarray) -> bool:
        return bool((blocks[self._distinct_pairs[0]] == blocks[self._distinct_pairs[1]]).any())

    def _group_edges(self, blocks: Partition) -> tuple[Partition, np.ndarray]:
        """Group the edges by source block and label. Also return the largest node degree in each group."""
        groups = group_rows(blocks[self._edges.sources], self._edges.labels)
        degrees = np.zeros(count_blocks(groups), np.int64)
        np.maximum.at(degrees, groups, self._degrees)
        return groups, degrees

    def _close(self, blocks: Partition) -> Partition | None:
        while not self._has_conflict(blocks):
            groups, degrees = self._group_edges(blocks)
            targets = blocks[self._edges.targets]
            first_targets = targets[find_representatives(groups)][groups]
            is_forced = (degrees[groups] == 1) & (targets != first_targets)
            if not is_forced.any():
                return blocks
            merged = find_components(count_blocks(blocks), targets[is_forced], first_targets[is_forced])
            blocks = merged[blocks]
        return None

    def _list_matching_candidates(self, blocks: Partition) -> np.ndarray | None:
        """Return the pairs of surplus successors that may be merged, or None if there is no surplus."""
        groups, degrees = self._group_edges(blocks)
        targets = blocks[self._edges.targets]
        rows = find_representatives(group_rows(groups, targets))
        rows = rows[(np.bincount(groups[rows]) > degrees)[groups[rows]]]
        if not rows.size:
            return None
        if (size := count_blocks(blocks)) > MAX_MATCHED_BLOCKS:
            return np.zeros((0, 2), np.int64)
        first, second = join_on_keys(groups[rows], groups[rows])
        is_candidate = np.zeros((size, size), bool)
        is_candidate[targets[rows[first]], targets[rows[second]]] = True
        is_candidate[*np.sort(blocks[self._distinct_pairs], axis=0)] = False
        return np.argwhere(np.triu(is_candidate, 1))
