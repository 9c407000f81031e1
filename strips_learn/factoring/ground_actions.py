"""Ground actions that account for the edges of one label, given the atoms. Sets of nodes are bit sets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, permutations, product
from typing import NamedTuple

import numpy as np

from strips_learn.factoring.families import Extension
from strips_learn.model import StateGraph
from strips_learn.utils.bit_matrices import build_row_bitsets, transpose_bitsets
from strips_learn.utils.bitsets import build_bitset, build_range_bitset, find_lowest_bit, list_bits
from strips_learn.utils.deadline import Deadline

type Change = frozenset[tuple[int, bool]]
"""The atoms whose value an edge changes, each with its new value."""

type GroundAction = tuple[int | None, ...]
"""The atom in each slot. None is an atom outside the extension that always has the value of its slot."""


class Slot(NamedTuple):
    """A fluent literal of a schema, without its arguments."""

    predicate: int
    value: bool
    is_effect: bool = False
    is_guarded: bool = False
    """For an effect, whether a precondition requires the opposite value."""


def group_equal_slots(slots: Sequence[Slot]) -> list[tuple[int, ...]]:
    return [tuple(index for index, peer in enumerate(slots) if peer == slot) for slot in dict.fromkeys(slots)]


class Grounding(NamedTuple):
    """The ground actions of one schema, or else the edge that none accounts for."""

    actions: dict[GroundAction, int]
    """The nodes at which each action is applicable."""
    unexplained_edge: tuple[Change, int] | None = None
    """Its change and its source."""


class AtomTable:
    """The truth values of the atoms of some predicates in one graph. Atoms are numbered consecutively."""

    def __init__(self, graph: StateGraph, extensions: Sequence[Extension]):
        self.graph = graph
        ends = np.cumsum([len(extension.atoms) for extension in extensions]).tolist()
        self.predicate_atoms = [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self.atom_predicates = [index for index, atoms in enumerate(self.predicate_atoms) for _ in atoms]
        self.columns = [
            column
            for extension in extensions
            for column in build_row_bitsets(extension.compute_truth_table())
        ]
        """The nodes at which each atom holds."""
        self.states = transpose_bitsets(self.columns, len(graph.nodes))
        """The atoms that hold at each node."""
        sources: dict[tuple[str, int, int], list[int]] = defaultdict(list)
        for source, label, target in graph.edges:
            difference = self.states[source] ^ self.states[target]
            sources[label, difference, difference & self.states[target]].append(source)
        self.change_sources: dict[str, dict[Change, int]] = defaultdict(dict)
        """For each label and change, the nodes that have such an edge."""
        for (label, difference, added), nodes in sources.items():
            change = frozenset((atom, bool(added >> atom & 1)) for atom in list_bits(difference))
            self.change_sources[label][change] = build_bitset(nodes)
        self._exhaustive_nodes: dict[str, int] = {}

    def get_exhaustive_nodes(self, label: str) -> int:
        """Return the nodes at which every action of `label` that changes the state is an edge."""
        if label not in self._exhaustive_nodes:
            others = [node for node in self.graph.unexpanded if not self.graph.is_exhaustive(node, label)]
            self._exhaustive_nodes[label] = build_range_bitset(0, len(self.states)) ^ build_bitset(others)
        return self._exhaustive_nodes[label]

    def get_nodes(self, atom: int | None, value: bool) -> int:
        """Return the nodes at which `atom` has `value`. The set may be infinite, that is, negative."""
        return -1 if atom is None else self.columns[atom] if value else ~self.columns[atom]

    def split_by_change(self, nodes: int, effects: Sequence[tuple[int, bool]]) -> dict[Change, int]:
        """Partition `nodes` by which of `effects` change their atom."""
        parts: dict[Change, int] = {frozenset(): nodes}
        for atom, value in effects:
            unchanged = self.get_nodes(atom, value)
            parts = {
                key: subset
                for change, part in parts.items()
                for key, subset in ((change, part & unchanged), (change | {(atom, value)}, part & ~unchanged))
                if subset
            }
        return parts

    def find_violations(self, label: str, nodes: int, effects: Sequence[tuple[int, bool]]) -> int:
        """Return those of `nodes` at which an action with `effects` would be an edge that the graph lacks."""
        violations, sources = 0, self.change_sources[label]
        for change, part in self.split_by_change(nodes & self.get_exhaustive_nodes(label), effects).items():
            if change:
                violations |= part & ~sources.get(change, 0)
        return violations


class SchemaGrounder:
    """Fills the slots of one schema with atoms, so that each edge of `label` is an action and no other is.

    The effect slots must precede the precondition slots.
    """

    def __init__(self, table: AtomTable, label: str, slots: Sequence[Slot], deadline: Deadline):
        self._table, self._label, self._deadline = table, label, deadline
        self._effects = [slot for slot in slots if slot.is_effect]
        self._preconditions = slots[len(self._effects) :]

    def ground_edges(self) -> Grounding:
        """Cover the edges greedily, those with the largest change first.

        An effect that changes nothing gets an atom that accompanied the other effects before, if possible.
        """
        uncovered = dict(self._table.change_sources[self._label])
        actions: dict[GroundAction, int] = {}
        known_pairs: set[tuple[int | None, int | None]] = set()

        def list_effect_pairs(action: GroundAction) -> list[tuple[int | None, int | None]]:
            return list(combinations(action[: len(self._effects)], 2))

        def compute_preference(option: tuple[GroundAction, int]) -> tuple[int, ...]:
            action, nodes = option
            is_familiar = known_pairs.issuperset(
                pair for pair in list_effect_pairs(action) if (pair[0] in changed) != (pair[1] in changed)
            )
            return is_familiar, nodes.bit_count(), action.count(None)

        for change in sorted(uncovered, key=len, reverse=True):
            changed = {atom for atom, _ in change}
            while uncovered[change]:
                source = find_lowest_bit(uncovered[change])
                if not (options := list(self.iterate_actions(change, source))):
                    return Grounding(actions, (change, source))
                action, nodes = max(options, key=compute_preference)
                known_pairs.update(list_effect_pairs(action))
                actions |= dict.fromkeys(self._iterate_permutations(action), nodes)
                for covered, part in self._table.split_by_change(nodes, self._list_effects(action)).items():
                    if covered in uncovered:
                        uncovered[covered] &= ~part
        return Grounding(actions)

    def iterate_actions(self, change: Change, source: int) -> Iterator[tuple[GroundAction, int]]:
        """Yield the actions that cause `change` at `source` and no missing edge, with where they apply."""
        table = self._table
        for effect_atoms in product(*self._list_effect_choices(change, source)):
            self._deadline.check("finding ground actions")
            if change not in table.split_by_change(1 << source, self._list_effects(effect_atoms)):
                continue
            nodes = build_range_bitset(0, len(table.states))
            for slot, atom in zip(self._effects, effect_atoms, strict=True):
                if slot.is_guarded:
                    nodes &= table.get_nodes(atom, not slot.value)
            violations = table.find_violations(self._label, nodes, self._list_effects(effect_atoms))
            unfilled = (None,) * len(self._preconditions)
            for atoms, applicable in self._fill_preconditions(unfilled, source, nodes, violations):
                yield effect_atoms + atoms, applicable

    def _iterate_permutations(self, action: GroundAction) -> Iterator[GroundAction]:
        """Yield `action` with the atoms of equal slots in every order."""
        groups = group_equal_slots([*self._effects, *self._preconditions])
        indices = list(chain(*groups))
        for orders in product(*map(permutations, groups)):
            mapping = dict(zip(indices, chain(*orders), strict=True))
            yield tuple(action[mapping[index]] for index in range(len(action)))

    def _list_effects(self, atoms: GroundAction) -> list[tuple[int, bool]]:
        """An atom that is both deleted and added stays true."""
        effects = [
            (atom, slot.value) for slot, atom in zip(self._effects, atoms, strict=False) if atom is not None
        ]
        return [(atom, value) for atom, value in effects if value or (atom, True) not in effects]

    def _list_effect_choices(self, change: Change, source: int) -> list[Sequence[int | None]]:
        """Assign the changed atoms to slots.

        A remaining slot takes an atom that has its value already or, if guarded, that is added again.
        """
        table, remaining = self._table, sorted(change)
        choices: list[Sequence[int | None]] = []
        for slot in self._effects:
            atoms = table.predicate_atoms[slot.predicate]
            if match := next(
                (pair for pair in remaining if pair[0] in atoms and pair[1] == slot.value), None
            ):
                remaining.remove(match)
                choices.append([match[0]])
            else:
                value = slot.value != slot.is_guarded
                options = [atom for atom in atoms if table.states[source] >> atom & 1 == value]
                choices.append(options if slot.is_guarded else [None, *options])
        return [[]] if remaining else choices

    def _fill_preconditions(
        self, atoms: GroundAction, source: int, nodes: int, violations: int
    ) -> Iterator[tuple[GroundAction, int]]:
        """Branch on the literals that hold at `source` and exclude the first of `violations`."""
        table = self._table
        if not violations:
            yield atoms, nodes
            return
        free_slots: dict[Slot, int] = {}
        for index, slot in enumerate(self._preconditions):
            if atoms[index] is None:
                free_slots.setdefault(slot, index)
        if not free_slots:
            return
        self._deadline.check("finding ground actions")
        state = table.states[source]
        for atom in list_bits(state ^ table.states[find_lowest_bit(violations)]):
            slot = Slot(table.atom_predicates[atom], bool(state >> atom & 1))
            if slot in free_slots:
                index, allowed = free_slots[slot], table.get_nodes(atom, slot.value)
                filled = (*atoms[:index], atom, *atoms[index + 1 :])
                yield from self._fill_preconditions(filled, source, nodes & allowed, violations & allowed)
