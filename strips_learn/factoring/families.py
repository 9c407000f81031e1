"""A family of state variables: the variables that one set of labels changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from strips_learn.factoring.quotients import (
    ArrayGraph,
    Partition,
    count_blocks,
    find_components,
    find_representatives,
    group_rows,
)

type LabelSet = frozenset[int]
type FamilyKey = frozenset[bytes]


class Transitions(NamedTuple):
    """Edge `edges[i]` changes one variable from the atom `deleted[i]` to the atom `added[i]`."""

    edges: np.ndarray
    deleted: np.ndarray
    added: np.ndarray


@dataclass(frozen=True, eq=False)
class Family:
    """Each variable is a partition of the nodes, and each of its values is an atom."""

    graph: ArrayGraph
    variables: Sequence[Partition]

    @cached_property
    def atoms(self) -> np.ndarray:
        """The index of the true atom, for each variable (row) and node (column)."""
        offsets = np.cumsum([0, *map(count_blocks, self.variables)])[:-1, None]
        return np.array(self.variables, np.int64).reshape(-1, self.graph.node_count) + offsets

    @cached_property
    def atom_count(self) -> int:
        return sum(map(count_blocks, self.variables))

    @cached_property
    def partition(self) -> Partition:
        """The nodes grouped by the values of all variables."""
        return group_rows(np.zeros(self.graph.node_count, np.int64), *self.variables)

    @cached_property
    def key(self) -> FamilyKey:
        """Equal for families that differ only in the numbering of variables and values."""
        return frozenset(find_representatives(variable)[variable].tobytes() for variable in self.variables)

    @cached_property
    def transitions(self) -> Transitions:
        crossing = np.flatnonzero(self.graph.find_crossing_edges(self.partition))
        sources, targets = (
            self.atoms[:, self.graph.sources[crossing]],
            self.atoms[:, self.graph.targets[crossing]],
        )
        edges, variables = np.nonzero((sources != targets).T)
        return Transitions(crossing[edges], sources[variables, edges], targets[variables, edges])

    @cached_property
    def atom_variables(self) -> Partition:
        """The atoms grouped by the transitions between them."""
        return find_components(self.atom_count, self.transitions.deleted, self.transitions.added)

    @cached_property
    def labels(self) -> LabelSet:
        """The labels that change some variable."""
        return frozenset(
            np.unique(self.graph.labels[self.graph.find_crossing_edges(self.partition)]).tolist()
        )

    @cached_property
    def edge_effects(self) -> Partition:
        """The edges grouped by the sums of the atoms that they delete and add."""
        edges, *sides = self.transitions
        size = len(self.graph.sources)
        return group_rows(*(np.bincount(edges, side + 1, size).astype(np.int64) for side in sides))

    @property
    def dimension(self) -> int:
        """The number of linearly independent atoms, which measures the size of the family."""
        return self.atom_count - len(self.variables)

    @property
    def is_boolean(self) -> bool:
        return self.dimension == len(self.variables)

    def find_atoms(self, adding_labels: Collection[int], deleting_labels: Collection[int]) -> np.ndarray:
        """Return the atoms that one of `adding_labels` adds or one of `deleting_labels` deletes."""
        edges, deleted, added = self.transitions
        labels = self.graph.labels[edges]
        return np.union1d(
            added[np.isin(labels, [*adding_labels])], deleted[np.isin(labels, [*deleting_labels])]
        )


class TokenFamily(Family):
    """Indistinguishable objects, such as boxes. Each variable is 1 where its atom holds, and 0 elsewhere.

    An edge that changes the family deletes one atom and adds one.
    """

    @cached_property
    def atoms(self) -> np.ndarray:
        return np.nonzero(np.transpose(self.variables))[1].reshape(self.graph.node_count, -1).T

    @cached_property
    def atom_count(self) -> int:
        return len(self.variables)

    @cached_property
    def key(self) -> FamilyKey:
        return frozenset(variable.astype(bool).tobytes() for variable in self.variables)

    @cached_property
    def transitions(self) -> Transitions:
        edges = np.flatnonzero(self.graph.find_crossing_edges(self.partition))
        truth = np.array(self.variables, np.int8)
        changes = truth[:, self.graph.targets[edges]] - truth[:, self.graph.sources[edges]]
        return Transitions(edges, changes.argmin(axis=0), changes.argmax(axis=0))

    @property
    def dimension(self) -> int:
        return self.atom_count - 1


@dataclass(frozen=True, eq=False)
class Extension:
    """The atoms of one predicate in one graph."""

    family: Family
    atoms: np.ndarray

    @property
    def dimension(self) -> int:
        return len(self.atoms)

    @cached_property
    def partition(self) -> Partition:
        """The nodes grouped by which of the atoms hold."""
        values = np.where(np.isin(self.family.atoms, self.atoms), self.family.atoms + 1, 0)
        return group_rows(np.zeros(self.family.graph.node_count, np.int64), *values)

    @property
    def key(self) -> bytes:
        """Equal for extensions that distinguish the same nodes and have as many true atoms at each."""
        true_counts = np.isin(self.family.atoms, self.atoms).sum(axis=0)
        return find_representatives(self.partition)[self.partition].tobytes() + true_counts.tobytes()

    def count_values(self) -> int:
        """Return the most atoms that one object, such as a vehicle, moves among."""
        return int(np.bincount(self.family.atom_variables[self.atoms]).max(initial=0))

    def count_changes(self, is_added: bool) -> np.ndarray:
        """Return how many of the atoms each edge adds, or else deletes."""
        edges, deleted, added = self.family.transitions
        is_member = np.isin(added if is_added else deleted, self.atoms)
        return np.bincount(edges[is_member], minlength=len(self.family.graph.sources))

    def compute_truth_table(self) -> np.ndarray:
        """Return whether each atom (row) holds at each node (column)."""
        table = np.zeros((self.family.atom_count, self.family.graph.node_count), bool)
        table[self.family.atoms, np.arange(table.shape[1])] = True
        return table[self.atoms]
