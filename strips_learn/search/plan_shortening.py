"""Greedy action elimination (Nakhost and Müller, ICAPS 2010) in time linear in the plan length.

An action is removed together with the later actions that become inapplicable, if the goal still holds. Only
the atoms whose values differ from the original execution are simulated. The result is a subsequence of the
plan, so its cost is no greater under any non-negative action costs.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Sequence
from heapq import heappop, heappush

from strips_learn.model import Atom
from strips_learn.state_space.lifted_task import GroundAction
from strips_learn.utils.deadline import Deadline

MAX_REMOVED_AT_ONCE = 24


def shorten_plan(
    plan: Sequence[GroundAction], initial: Container[Atom], goal_atoms: Container[Atom], deadline: Deadline
) -> list[GroundAction]:
    """Return a subsequence of `plan` valid in `initial` that preserves the final values of `goal_atoms`.

    When `deadline` expires, the plan is returned as far as it has been shortened.
    """
    timeline = _Timeline(plan, initial, goal_atoms)
    removed: set[int] = set()
    for index in range(len(plan)):
        if not index % 256 and deadline.expired:
            break
        if index not in removed and (indices := timeline.find_removable(index)):
            timeline.remove(indices)
            removed.update(indices)
    return [action for index, action in enumerate(plan) if index not in removed]


class _Timeline:
    """For each atom that the plan changes, the ascending indices of the actions that write or access it."""

    def __init__(self, plan: Sequence[GroundAction], initial: Container[Atom], goal_atoms: Container[Atom]):
        self._initial, self._goal_atoms = initial, goal_atoms
        self._effects = [
            dict.fromkeys(action.delete_effects, False) | dict.fromkeys(action.add_effects, True)
            for action in plan
        ]
        self._writes: defaultdict[Atom, list[int]] = defaultdict(list)
        for index, effects in enumerate(self._effects):
            for atom in effects:
                self._writes[atom].append(index)
        changed = self._writes.keys()
        self._reads = [
            changed & (action.positive_preconditions + action.negative_preconditions) for action in plan
        ]
        self._accesses: defaultdict[Atom, list[int]] = defaultdict(list)
        for index, effects in enumerate(self._effects):
            for atom in self._reads[index].union(effects):
                self._accesses[atom].append(index)

    def find_removable(self, first: int) -> list[int] | None:
        """Return `first` and the indices of the actions that depend on it, or None if the goal needs them."""
        removed: list[int] = []
        inverted: set[Atom] = set()
        queue, previous = [first], -1
        while queue:
            if (index := heappop(queue)) == previous:
                continue
            previous, effects = index, self._effects[index]
            if index != first and inverted.isdisjoint(self._reads[index]):
                inverted.difference_update(effects)
                continue
            if len(removed) == MAX_REMOVED_AT_ONCE:
                return None
            removed.append(index)
            for atom, value in effects.items():
                if self._get_value_before(atom, index) != value:
                    inverted ^= {atom}
                if atom in inverted and atom in self._goal_atoms and self._writes[atom][-1] == index:
                    return None
            for atom in inverted.intersection((*effects, *self._reads[index])):
                accesses = self._accesses[atom]
                if (position := bisect_right(accesses, index)) < len(accesses):
                    heappush(queue, accesses[position])
        return removed

    def _get_value_before(self, atom: Atom, index: int) -> bool:
        writes = self._writes[atom]
        position = bisect_left(writes, index)
        return self._effects[writes[position - 1]][atom] if position else atom in self._initial

    def remove(self, indices: list[int]) -> None:
        for index in indices:
            for atom in self._effects[index]:
                del self._writes[atom][bisect_left(self._writes[atom], index)]
            for atom in self._reads[index].union(self._effects[index]):
                del self._accesses[atom][bisect_left(self._accesses[atom], index)]
