"""Resource variables: counts of the atoms that compete for a hand, a seat or a cell.

Such a variable distinguishes no nodes that its family does not, but a precondition on it replaces one
precondition for each other variable of the family.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from strips_learn.factoring.families import Extension, Family, LabelSet, TokenFamily
from strips_learn.factoring.products import count_path_edges
from strips_learn.factoring.quotients import (
    ArrayGraph,
    count_blocks,
    find_components,
    group_rows,
    join_on_keys,
)


class Balance(NamedTuple):
    """A counter that one label increments and another decrements, such as the number of open orders."""

    family: Family
    is_limited: bool
    """Whether it has fewer values than the count of either label, which is evidence of a capacity."""


def find_conflicts(family: Family, label: int) -> np.ndarray:
    """Return two rows of atoms of different variables: `label` can add either, but then not the other."""
    if len(family.atoms) < 2:
        return np.zeros((2, 0), np.int64)
    graph, (edges, deleted, added) = family.graph, family.transitions
    has_label = graph.labels[edges] == label
    edges, deleted, added = edges[has_label], deleted[has_label], added[has_label]
    sources, targets = graph.sources[edges], graph.targets[edges]
    first, second = join_on_keys(sources, sources)
    is_enabled = np.isin(
        targets[first] * family.atom_count + added[second], sources * family.atom_count + added
    )
    is_conflict = ~is_enabled & (deleted[first] != deleted[second]) & (edges[first] != edges[second])
    return np.array([added[first[is_conflict]], added[second[is_conflict]]])


def derive_resources(family: Family, label: int) -> Family:
    """Return a counter for each group of conflicting atoms that `label` adds.

    Atoms without any conflict, such as those of a cell with one entrance, are grouped by mutual exclusion.
    """
    atoms, conflicts = family.find_atoms([label], []), find_conflicts(family, label)
    if conflicts.size:
        conflicts = np.concatenate([conflicts, _find_mutexes(family, np.setdiff1d(atoms, conflicts))], axis=1)
    groups = np.full(family.atom_count, -1)
    groups[atoms] = group_rows(find_components(family.atom_count, *conflicts)[atoms])
    counts = [(groups[family.atoms] == group).sum(axis=0) for group in range(count_blocks(groups))]
    resources = Family(family.graph, [group_rows(count) for count in counts if np.ptp(count)])
    is_conserved = resources.variables and not np.ptp(np.sum(resources.variables, axis=0))
    if resources.is_boolean and is_conserved and np.bincount(resources.transitions.edges).max() == 2:
        return TokenFamily(family.graph, resources.variables)
    return resources


def derive_balances(graph: ArrayGraph) -> dict[LabelSet, Balance]:
    """Return for each pair of labels the difference of their counts on a path, if its end determines it."""
    paths, cycles = count_path_edges(graph, graph.labels)
    balances = {}
    for first, second in combinations(np.unique(graph.labels).tolist(), 2):
        if np.array_equal(cycles[:, first], cycles[:, second]):
            values = paths[:, first] - paths[:, second]
            is_limited = bool(np.ptp(values) < np.ptp(paths[:, [first, second]], axis=0).min())
            balances[frozenset([first, second])] = Balance(Family(graph, [values - values.min()]), is_limited)
    return balances


def _find_mutexes(family: Family, atoms: np.ndarray) -> np.ndarray:
    """Return two rows of those `atoms` that belong to different variables and never hold together."""
    truth = Extension(family, atoms).compute_truth_table().astype(np.float32)
    variables = family.atom_variables[atoms]
    return atoms[np.array(np.nonzero((truth @ truth.T == 0) & (variables[:, None] != variables)))]
