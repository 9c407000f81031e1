"""Splitting a variable into atoms by the theory of regions.

A region is a set of nodes that the edges of each class all enter, all leave, or never cross. If the classes
are ground actions, every atom is a region. Unlike a Cartesian factorization, this allows variables that
exclude each other's values, and objects that are indistinguishable.
"""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from strips_learn.factoring.families import Family, TokenFamily
from strips_learn.factoring.quotients import (
    ArrayGraph,
    Partition,
    build_relation,
    count_blocks,
    merge_edge_classes,
)
from strips_learn.factoring.squares import compute_edge_classes, find_squares
from strips_learn.solvers.sat_formula import Formula

MAX_REGION_COUNT = 150
MAX_CONFLICTS_PER_CALL = 2000
MAX_COVER_COUNT = 6
MAX_CLASSES_PER_EDGE = 0.7
"""With more edge classes, most minimal regions are single nodes."""


def split_into_atoms(
    graph: ArrayGraph, values: Partition, effects: Partition, conditions: Sequence[np.ndarray]
) -> Iterator[Family]:
    """Yield families with fewer atoms than the variable `values`, which the same edges change.

    Args:
        effects: The edges grouped by their effects on other variables. These are the classes, or else
            those of the commuting squares.
        conditions: Masks of values that may be atoms, although they are no minimal regions.
    """
    quotient, edge_map = graph.build_quotient(values)
    region_sets = [conditions]
    for classes in (
        compute_edge_classes(quotient, find_squares(quotient)),
        merge_edge_classes(edge_map, effects),
    ):
        if count_blocks(classes) <= MAX_CLASSES_PER_EDGE * len(classes):
            region_sets.append([*conditions, *_find_minimal_regions(quotient, classes)])
    for regions in region_sets:
        for cover in _enumerate_covers(quotient, regions):
            if len(cover) < quotient.node_count:
                yield _build_family(graph, cover[:, values])


def find_obstacles(graph: ArrayGraph, values: Partition, positions: Partition) -> np.ndarray:
    """Return for each position (row) the `values` (columns) with which it is approached but never reached."""
    size = count_blocks(positions)
    reached = build_relation(positions, values, (size, count_blocks(values)))
    adjacency = build_relation(positions[graph.targets], positions[graph.sources], (size, size))
    return np.asarray((adjacency @ reached > reached).toarray())


def _find_minimal_regions(graph: ArrayGraph, classes: Partition) -> list[np.ndarray]:
    """Return the node masks of the regions that contain no other, or none if there are too many."""
    formula = Formula()
    members = np.array(formula.create_variables(graph.node_count))
    entries, exits = np.reshape(formula.create_variables(2 * count_blocks(classes)), (2, -1))
    sources, targets = members[graph.sources], members[graph.targets]
    for crossing, outside, inside in (
        (entries[classes], sources, targets),
        (exits[classes], targets, sources),
    ):
        for columns in ((-crossing, -outside), (-crossing, inside), (crossing, outside, -inside)):
            formula.clauses += np.column_stack(columns).tolist()
    formula.add_clause(*entries.tolist(), *exits.tolist())
    regions: list[np.ndarray] = []
    while len(regions) <= MAX_REGION_COUNT:
        region = None
        assumptions: list[int] = []
        while formula.solve(assumptions, MAX_CONFLICTS_PER_CALL):
            region = np.fromiter(map(formula.get_assignment(), members.tolist()), bool)
            formula.add_clause(*(-members[region]).tolist())
            assumptions = (-members[~region]).tolist()
        if region is None:
            return regions
        regions.append(region)
    return []


def _enumerate_covers(graph: ArrayGraph, regions: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield subsets of `regions`, as rows of node masks, such that each edge leaves one and enters one."""
    masks = np.unique(np.reshape(regions, (-1, graph.node_count)).astype(bool), axis=0)
    masks = masks[~masks.all(axis=1)]
    formula = Formula()
    is_chosen = formula.create_variables(len(masks))
    before, after = masks[:, graph.sources], masks[:, graph.targets]
    for row in dict.fromkeys(map(bytes, np.concatenate([before > after, before < after], axis=1).T)):
        formula.add_clause(*(literals := list(compress(is_chosen, row))))
        formula.add_at_most_one(literals)
    for _ in range(MAX_COVER_COUNT):
        if not formula.solve([], MAX_CONFLICTS_PER_CALL):
            return
        selection = list(map(formula.get_assignment(), is_chosen))
        formula.add_clause(*(-literal for literal in compress(is_chosen, selection)))
        yield masks[selection]


def _build_family(graph: ArrayGraph, cover: np.ndarray) -> Family:
    """Return the family whose atoms are the rows of `cover`, a result of `_enumerate_covers`."""
    tokens = TokenFamily(graph, list(cover.astype(np.int64)))
    components = tokens.atom_variables
    if count_blocks(components) < len(tokens.atoms):
        return tokens
    return Family(graph, [cover[components == index].argmax(axis=0) for index in range(len(tokens.atoms))])
