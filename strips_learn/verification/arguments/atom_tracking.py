"""Bit-parallel propagation of atom values through a graph, given the literals of each ground action.

Only the initial value of an atom is unknown, and atoms are independent. One pass therefore simulates both
cases in one integer: bit 2i if atom i is initially false, and bit 2i + 1 if it is initially true.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from strips_learn.errors import InputError
from strips_learn.grounding.binding_enumeration import NodeSet
from strips_learn.model.strips import resolve_effects
from strips_learn.utils.bit_matrices import transpose_bitsets
from strips_learn.utils.bitsets import find_lowest_bit
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.arguments.action_graph import ActionGraph, Transition

MAX_NODE_ATOMS = 1 << 32
MASKS_PER_ACTION = 4
"""A mask has the size of a state, so a ground action uses the memory of this many nodes."""

_TRANSITIONS_PER_DEADLINE_CHECK = 4096


class Contradiction[Key: Hashable](NamedTuple):
    """An atom without a consistent initial value, and the transitions that exclude its values."""

    atom: Key
    transitions: list[Transition]


class AtomTracker[Key: Hashable]:
    """`get_action_literals` returns the preconditions and the effects of an action."""

    def __init__(
        self,
        graph: ActionGraph,
        get_action_literals: Callable[[int], Sequence[Iterable[tuple[Key, bool]]]],
        deadline: Deadline,
        initial_values: Mapping[Key, bool] | None = None,
    ):
        self._graph, self._get_action_literals = graph, get_action_literals
        self._atom_to_index: dict[Key, int] = {}
        self.default_values: dict[Key, bool] = {}
        """For each affected atom, the initial value that its first effect changes."""
        self._max_atoms = MAX_NODE_ATOMS // (len(graph.graph.nodes) + MASKS_PER_ACTION * len(graph.actions))
        self._excluded_bits = 0
        for atom, value in (initial_values or {}).items():
            self._excluded_bits |= 1 << self._get_bit_index(atom) + (not value)
        # A state stores the difference of each bit from its initial value, so new atoms leave it valid.
        self._states = [0] * len(graph.graph.nodes)
        self.contradiction = self._propagate_values(deadline)

    def _get_bit_index(self, atom: Key) -> int:
        if atom not in self._atom_to_index and len(self._atom_to_index) >= self._max_atoms:
            raise InputError(
                f"{len(self._states):,} nodes and {len(self._graph.actions):,} ground actions allow at most "
                f"{self._max_atoms:,} atoms, and there are more; use a graph with fewer objects",
                self._graph.graph.name,
            )
        return 2 * self._atom_to_index.setdefault(atom, len(self._atom_to_index))

    def _compute_masks(self, action: int) -> tuple[int, int, int, int, int]:
        """Return the bits that are unsatisfiable, required to be 1, tested, affected, and set to 0."""
        preconditions, effects = self._get_action_literals(action)
        zeros = ones = affected = results = 0
        for atom, value in preconditions:
            bit = self._get_bit_index(atom)
            zeros |= 1 << bit + value
            ones |= 1 << bit + (not value)
        for atom, value in resolve_effects(effects).items():
            bit = self._get_bit_index(atom)
            self.default_values.setdefault(atom, not value)
            affected |= 3 << bit
            results |= 1 << bit + (not value)
        return zeros & ones, ones, zeros | ones, affected, affected ^ results

    def _propagate_values(self, deadline: Deadline) -> Contradiction[Key] | None:
        transitions, parents, states = self._graph.transitions, self._graph.parent_transitions, self._states
        action_masks: list[tuple[int, int, int, int, int] | None] = [None] * len(self._graph.actions)
        excluded = self._excluded_bits
        exclusions: list[tuple[int, Transition]] = []
        for start in range(0, len(transitions), _TRANSITIONS_PER_DEADLINE_CHECK):
            deadline.check("propagating atom values")
            for transition in transitions[start : start + _TRANSITIONS_PER_DEADLINE_CHECK]:
                source, action, target = transition
                if (masks := action_masks[action]) is None:
                    masks = action_masks[action] = self._compute_masks(action)
                unsatisfiable, expected, tested, affected, cleared = masks
                before = states[source]
                violated = (before ^ expected) & tested | unsatisfiable
                if target >= 0:
                    after = (before | affected) ^ cleared
                    if parents.get(target) is transition:
                        states[target] = after
                    else:
                        violated |= after ^ states[target]
                if violated | excluded != excluded:
                    exclusions.append((violated & ~excluded, transition))
                    self._excluded_bits = excluded = excluded | violated
                    if both_excluded := excluded & excluded >> 1 & (1 << 2 * len(self._atom_to_index)) // 3:
                        bit = find_lowest_bit(both_excluded)
                        causes = [cause for bits, cause in exclusions if bits >> bit & 3]
                        return Contradiction(list(self._atom_to_index)[bit // 2], causes)
        return None

    def compute_columns(self) -> dict[Key, dict[bool, NodeSet]]:
        """Return for each atom and consistent initial value the nodes at which the atom is true."""
        changed = transpose_bitsets(self._states, 2 * len(self._atom_to_index))
        return {
            atom: {
                value: changed[2 * index + value] ^ (self._graph.all_nodes if value else 0)
                for value in (False, True)
                if not self._excluded_bits >> 2 * index + value & 1
            }
            for atom, index in self._atom_to_index.items()
        }
