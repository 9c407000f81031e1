"""A SuccessorGenerator that grounds nothing in advance."""

from collections.abc import Iterable

from strips_learn.errors import TooManyStates
from strips_learn.model import Action, Atom
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask
from strips_learn.utils.bitsets import build_bitset, list_bits
from strips_learn.utils.deadline import Deadline

MAX_APPLICABLE_ACTIONS = 500_000
MAX_INTERLEAVED_BITS = 1 << 22

type StateDelta = int
"""The bit set of the atoms whose values differ from the initial state. Atoms are numbered on demand."""


class LiftedSuccessorGenerator:
    """Takes over `task`, which must be in its initial state.

    Applicable actions are the answers to one query for each schema. Before a query, the indexed state of
    `task` is updated by its difference from the requested state.
    """

    def __init__(self, task: LiftedTask, deadline: Deadline):
        self._task, self._deadline = task, deadline
        self.domain, self.problem = task.domain, task.problem
        self.initial = self._current = 0
        self.atoms: dict[int, Atom] = {}
        self._atom_to_index: dict[Atom, int] = {}
        self._initial_values = 0
        self._goal_true, self._goal_false = (
            self._encode_atoms([atom for atom, positive in task.problem.goal if positive == sign])
            for sign in (True, False)
        )

    def _encode_atoms(self, atoms: list[Atom]) -> int:
        bits = 0
        for atom in atoms:
            if (index := self._atom_to_index.get(atom)) is None:
                index = self._atom_to_index[atom] = self._allocate_index(atom)
                # An atom without an index has never changed, so its current value is the initial one.
                self.atoms[index] = atom
                self._initial_values |= (atom in self._task.state.atoms) << index
            bits |= 1 << index
        return bits

    def _allocate_index(self, atom: Atom) -> int:
        return len(self.atoms)

    def synchronize(self, state: StateDelta) -> None:
        """Make the indexed state of the task equal to `state`."""
        indexed_state = self._task.state
        for atom in map(self.atoms.__getitem__, list_bits(state ^ self._current)):
            (indexed_state.remove if atom in indexed_state.atoms else indexed_state.add)(atom)
        self._current = state

    def list_applicable_actions(self, state: StateDelta) -> list[GroundAction]:
        self.synchronize(state)
        actions = []
        for action in self._task.iterate_applicable_actions():
            actions.append(action)
            if not len(actions) % 1024:
                self._deadline.check("searching")
                if len(actions) > MAX_APPLICABLE_ACTIONS:
                    raise TooManyStates(f"a state passed its limit of {MAX_APPLICABLE_ACTIONS:,} successors")
        return actions

    def apply_action(self, state: StateDelta, action: GroundAction) -> StateDelta:
        added, deleted = self._encode_atoms(action.add_effects), self._encode_atoms(action.delete_effects)
        return ((state ^ self._initial_values) & ~deleted | added) ^ self._initial_values

    def count_open_goals(self, state: StateDelta) -> int:
        values = state ^ self._initial_values
        return (self._goal_true & ~values).bit_count() + (self._goal_false & values).bit_count()

    def is_goal(self, state: StateDelta) -> bool:
        return not self.count_open_goals(state)

    def decode_action(self, action: GroundAction) -> Action:
        return action.action


class InterleavedSuccessorGenerator(LiftedSuccessorGenerator):
    """The indices of one predicate's atoms are congruent, so its mask is known before its atoms are."""

    def __init__(self, task: LiftedTask, deadline: Deadline):
        fluents = sorted(task.domain.fluents.union(atom[0] for atom, _ in task.problem.goal))
        self._next_indices = {predicate: index for index, predicate in enumerate(fluents)}
        super().__init__(task, deadline)
        self._encode_atoms(sorted(atom for atom in task.problem.init if atom[0] in self._next_indices))

    def _allocate_index(self, atom: Atom) -> int:
        if (index := self._next_indices[atom[0]]) >= MAX_INTERLEAVED_BITS:
            count = index // len(self._next_indices)
            raise TooManyStates(f"the search passed its limit of {count:,} atoms of predicate {atom[0]}")
        self._next_indices[atom[0]] += len(self._next_indices)
        return index

    def get_values(self, state: StateDelta) -> int:
        """Return the bit set of the atoms that are true in `state`."""
        return state ^ self._initial_values

    def get_predicate_mask(self, predicates: Iterable[str]) -> int:
        """Return the bit set of all present and future indices of the atoms of `predicates`."""
        period = len(self._next_indices)
        mask = build_bitset([self._next_indices[x] % period for x in predicates if x in self._next_indices])
        while mask and period < MAX_INTERLEAVED_BITS:
            mask, period = mask | mask << period, 2 * period
        return mask
