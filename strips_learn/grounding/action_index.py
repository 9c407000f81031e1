"""The action table: a row for each ground action, a column for each literal, an atom in each cell.

Sets of actions are bit sets. An action has one atom in a column, so the action sets of distinct atoms are
disjoint there, and one XOR updates the satisfied actions when an atom changes.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import reduce
from operator import or_

from strips_learn.utils.bitsets import build_bitset, build_range_bitset, list_bits

NO_ATOM = -1
"""The cell value if an action has fewer literals than there are columns, or if the atom is unreachable."""

type Column = Sequence[int]

_MAX_CACHED_BITS = 1 << 30


class ColumnIndex:
    """An inverted index from atoms to the actions that have them in `columns`."""

    def __init__(self, columns: Sequence[Column], action_count: int):
        self.columns = columns
        self.all_actions = build_range_bitset(0, action_count)
        self._capacity = _MAX_CACHED_BITS // (1 + action_count * len(columns))
        self._cache: dict[int, list[tuple[int, int]]] = {}
        # Each column's sorted cells with their actions, which takes less memory than a list for each atom.
        self._sorted = [
            (sorted(column), array("i", sorted(range(action_count), key=column.__getitem__)))
            for column in columns
        ]
        self.atoms = build_bitset(set().union(*columns) - {NO_ATOM})

    def _find_column_actions(self, column_index: int, atom: int) -> Sequence[int]:
        cells, actions = self._sorted[column_index]
        return actions[bisect_left(cells, atom) : bisect_right(cells, atom)]

    def get_occurrences(self, atom: int) -> list[tuple[int, int]]:
        """Return the index of each column that contains `atom`, with the actions that have it there."""
        occurrences = self._cache.get(atom)
        if occurrences is None:
            if len(self._cache) > self._capacity:
                self._cache.clear()
            occurrences = self._cache[atom] = [
                (column_index, build_bitset(actions))
                for column_index in range(len(self.columns))
                if (actions := self._find_column_actions(column_index, atom))
            ]
        return occurrences

    def find_actions_with(self, atom: int) -> int:
        """Return the actions that have `atom` in any column."""
        union = 0
        for _, actions in self.get_occurrences(atom):
            union |= actions
        return union

    def find_actions_with_any(self, atoms: int) -> int:
        """Return the actions that have a member of the bit set `atoms` in any column."""
        return reduce(or_, map(self.find_actions_with, list_bits(atoms)), 0)

    def find_actions_within(self, atoms: Sequence[int]) -> list[int]:
        """Return, for each column, the actions whose cell is in `atoms`."""
        return [
            build_bitset(
                [action for atom in atoms for action in self._find_column_actions(column_index, atom)]
            )
            for column_index in range(len(self.columns))
        ]


class ActionMatcher:
    """Finds the actions whose atoms are all in a set, or all outside it if `inside` is false.

    Matching is incremental: its cost is proportional to the difference from the previous set.
    """

    def __init__(self, index: ColumnIndex, atoms: int, inside: bool = True):
        self._index = index
        self._atoms = atoms & index.atoms
        members = list_bits(self._atoms)
        actions = index.find_actions_within([NO_ATOM, *members] if inside else members)
        self._satisfied_actions = actions if inside else [index.all_actions ^ subset for subset in actions]

    def find_matching_actions(self, atoms: int) -> int:
        index, satisfied = self._index, self._satisfied_actions
        atoms &= index.atoms
        for atom in list_bits(atoms ^ self._atoms):
            for column_index, actions in index.get_occurrences(atom):
                satisfied[column_index] ^= actions
        self._atoms = atoms
        matching = index.all_actions
        for actions in satisfied:
            matching &= actions
        return matching
