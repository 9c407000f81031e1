"""A lifted SuccessorGenerator that omits the actions on surplus interchangeable objects."""

from array import array
from collections.abc import Iterable
from itertools import islice

import numpy as np

from strips_learn.errors import TooManyStates
from strips_learn.model import Action, Atom, Domain, Literal, Problem
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.bitsets import build_bitset, list_bits

MAX_APPLICABLE_ACTIONS = 100_000
_REPRESENTATIVE = ":representative"


class SymmetryPrunedTask:
    """A state is the bit set of its true `atoms`. These are the goal atoms, then fluents numbered on demand.

    Two objects are interchangeable if swapping them preserves the state and the goal. Actions use only as
    many objects of such a class as a schema has parameters, so each omitted successor has an isomorphic one.
    """

    def __init__(self, domain: Domain, problem: Problem):
        self.domain, self.problem = domain, problem
        self.lifted_task = task = LiftedTask(domain, problem)
        self.object_numbers = task.state.object_numbers
        self.atoms: list[Atom] = []
        self._atom_to_index: dict[Atom, int] = {}
        self.goal_true, self.goal_false = (
            self.encode_state(atom for atom, positive in problem.goal if positive == sign)
            for sign in (True, False)
        )
        self.goal_count, fluents = len(self.atoms), domain.fluents
        self.initial = self._current = self.encode_state(
            sorted(atom for atom in task.state.atoms if atom[0] in fluents or atom in self._atom_to_index)
        )
        self._class_size = max((len(schema.parameters) for schema in domain.schemas), default=0)
        self._object_hashes = array(
            "q", (hash(name) if name in domain.constants else 0 for name in task.state.objects)
        )
        for atom in task.state.atoms:
            if atom[0] != "=":
                self._toggle_hashes(atom, "state")
        for atom, positive in set(problem.goal):
            self._toggle_hashes(atom, positive)
        self._is_representative = np.ones(len(self.object_numbers), bool)
        for name in task.state.objects:
            task.state.add((_REPRESENTATIVE, name))
        self._queries = {}
        for name, operator in sorted(task.operators.items()):
            restrictions = (Literal((_REPRESENTATIVE, variable)) for variable in operator.schema.variables)
            query = task.get_query((*operator.conditions, *restrictions), (), operator.layout)
            self._queries[name] = query, 1 + len(operator.schema.parameters)

    def encode_state(self, atoms: Iterable[Atom]) -> int:
        indices = []
        for atom in atoms:
            indices.append(index := self._atom_to_index.setdefault(atom, len(self.atoms)))
            if index == len(self.atoms):
                self.atoms.append(atom)
        return build_bitset(indices)

    def _toggle_hashes(self, atom: Atom, tag: object) -> None:
        """Update the Zobrist hash of each argument of `atom`. It covers the other arguments."""
        for position in range(1, len(atom)):
            key = tag, atom[:position], atom[position + 1 :]
            self._object_hashes[self.object_numbers[atom[position]]] ^= hash(key)

    def _toggle_atom(self, atom: Atom) -> None:
        state = self.lifted_task.state
        (state.remove if atom in state.atoms else state.add)(atom)

    def list_applicable_actions(self, state: int, /, kept_objects: Iterable[str] = ()) -> list[Action]:
        """Return the actions in order of schema name. None is omitted because of one of `kept_objects`."""
        for index in list_bits(state ^ self._current):
            self._toggle_atom(self.atoms[index])
            self._toggle_hashes(self.atoms[index], "state")
        self._current = state
        hashes = np.array(self._object_hashes, np.int64)
        order = hashes.argsort(kind="stable")
        is_representative = np.empty(len(hashes), bool)
        class_starts = hashes[order].searchsorted(hashes[order])
        is_representative[order] = np.arange(len(hashes)) - class_starts < self._class_size
        is_representative[[self.object_numbers[name] for name in kept_objects]] = True
        for number in np.flatnonzero(is_representative != self._is_representative):
            self._toggle_atom((_REPRESENTATIVE, self.lifted_task.state.objects[number]))
        self._is_representative = is_representative
        actions: list[Action] = []
        for query, length in self._queries.values():
            actions += [row[:length] for row in islice(query.find_rows({}), MAX_APPLICABLE_ACTIONS + 1)]
            if len(actions) > MAX_APPLICABLE_ACTIONS:
                raise TooManyStates(f"a state passed its limit of {MAX_APPLICABLE_ACTIONS:,} successors")
        return actions

    def apply_action(self, state: int, action: Action, /) -> int:
        instance = self.lifted_task.instantiate(action)
        return state & ~self.encode_state(instance.delete_effects) | self.encode_state(instance.add_effects)

    def count_open_goals(self, state: int) -> int:
        return (self.goal_true & ~state).bit_count() + (self.goal_false & state).bit_count()

    def is_goal(self, state: int, /) -> bool:
        return not self.count_open_goals(state)

    def decode_action(self, action: Action, /) -> Action:
        return action
