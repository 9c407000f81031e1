"""The steps of all trajectories as columns, with vectorized evaluation of lifted atoms.

Nodes (states) and steps are numbered through the trajectories. Objects are numbered within a trajectory, the
constants first. Only atoms that hold somewhere are stored, so memory is linear in the input.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from strips_learn.errors import InputTooLarge
from strips_learn.model import Domain
from strips_learn.model.strips import split_type
from strips_learn.model.trajectory import Trajectory
from strips_learn.model.type_hierarchy import find_common_supertype, list_supertypes
from strips_learn.utils.bitsets import list_bits
from strips_learn.utils.deadline import Deadline

MAX_DENSE_KEYS = 1 << 24
MAX_CANDIDATE_ATOMS = 200_000
UNBOUND = -1

type LiftedAtom = tuple[str, tuple[int, ...]]
"""A predicate, or "=", and the index of each argument in a row of terms."""


class LiftedLiteral(NamedTuple):
    predicate: str
    indices: tuple[int, ...]
    positive: bool = True


class StepTable:
    """`object_types` has, for each trajectory, the type of each object, the constants of `signature`
    first.
    """

    def __init__(
        self,
        trajectories: Sequence[Trajectory],
        signature: Domain,
        object_types: Sequence[dict[str, str]],
        deadline: Deadline,
    ):
        self.trajectories, self.signature, self.deadline = trajectories, signature, deadline
        self.object_types = object_types
        self.constant_count = len(signature.constants)
        self.size = max(1, *map(len, object_types))
        node_counts = [len(trajectory.states) for trajectory in trajectories]
        step_counts = [len(trajectory.actions) for trajectory in trajectories]
        self.node_starts, self.step_starts = np.cumsum([0, *node_counts]), np.cumsum([0, *step_counts])
        self.node_to_trajectory = np.repeat(np.arange(len(trajectories)), node_counts)
        self.step_to_trajectory = np.repeat(np.arange(len(trajectories)), step_counts)
        first_nodes = self.node_starts[self.step_to_trajectory]
        self.sources = first_nodes + _concatenate(trajectory.sources for trajectory in trajectories)
        self.targets = first_nodes + _concatenate(trajectory.targets for trajectory in trajectories)
        self.change_counts = _concatenate(map(_count_changes, trajectories))
        self._find_changing_predicates()
        self._index_atoms()
        self._pack_states(node_counts)
        self._type_masks: dict[str, np.ndarray] = {}
        self._is_functional: dict[tuple[str, tuple[int, ...]], bool] = {}

    def _index_atoms(self) -> None:
        """Give each possible atom of each trajectory an integer key, and map the keys to bit indices."""
        self._predicate_keys: dict[str, int] = {"=": 0}
        self._key_count = 1
        for predicate, types in self.signature.predicates.items():
            self._predicate_keys[predicate] = self._key_count
            self._key_count += self.size ** len(types)
        total_key_count = self._key_count * len(self.trajectories)
        if total_key_count >= 1 << 62:
            raise InputTooLarge(f"{self.size:,} objects pass the limit of 2^62 possible atoms")
        size, predicate_keys = self.size, self._predicate_keys

        def compute_keys(index: int) -> Iterable[int]:
            self.deadline.check("indexing atoms")
            object_to_index = self.index_objects(index)
            for predicate, *arguments in self.trajectories[index].atoms:
                key = 0
                for name in arguments:
                    key = key * size + object_to_index[name]
                yield key + predicate_keys[predicate] + index * self._key_count

        keys = _concatenate(map(compute_keys, range(len(self.trajectories))))
        # Bit 0 of a packed state is false, and stands for every atom that never holds.
        bits = _concatenate(range(1, len(trajectory.atoms) + 1) for trajectory in self.trajectories).astype(
            np.int32
        )
        order = np.argsort(keys)
        self._keys = np.concatenate([keys[order], [total_key_count]])
        self._bits = np.concatenate([bits[order], np.zeros(1, np.int32)])
        self._key_to_bit = None
        if total_key_count <= MAX_DENSE_KEYS:
            self._key_to_bit = np.zeros(total_key_count, np.int32)
            self._key_to_bit[keys] = bits

    def _pack_states(self, node_counts: Sequence[int]) -> None:
        widths = [len(trajectory.atoms) // 8 + 1 for trajectory in self.trajectories]
        packed = bytearray()
        for trajectory, width in zip(self.trajectories, widths, strict=True):
            packed += b"".join([(state << 1).to_bytes(width, "little") for state in trajectory.states])
        self._packed_states = np.frombuffer(packed, np.uint8)
        self._node_offsets = np.concatenate([[0], np.cumsum(np.repeat(widths, node_counts))])

    def index_objects(self, trajectory_index: int) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.object_types[trajectory_index])}

    def describe_step(self, step: int) -> str:
        index = self.step_to_trajectory[step]
        return self.trajectories[index].describe_step(step - self.step_starts[index])

    def _find_changing_predicates(self) -> None:
        self.deleted: set[str] = set()
        """The predicates of which some step makes an atom false."""
        added_predicates: set[str] = set()
        for trajectory in self.trajectories:
            states, added, deleted = trajectory.states, 0, 0
            for source, target in zip(trajectory.sources, trajectory.targets, strict=True):
                changed = states[source] ^ states[target]
                added, deleted = added | changed & states[target], deleted | changed & states[source]
            self.deleted.update([trajectory.atoms[bit][0] for bit in list_bits(deleted)])
            added_predicates.update([trajectory.atoms[bit][0] for bit in list_bits(added)])
        self.fluents = added_predicates | self.deleted
        self.consumables = self.deleted - added_predicates

    def get_type_mask(self, type_name: str) -> np.ndarray:
        """Return whether each object of each trajectory has `type_name` or one of its subtypes."""
        if type_name not in self._type_masks:
            matches = [self.is_subtype(option, type_name) for option in self.type_names]
            self._type_masks[type_name] = np.array([*matches, False])[self.type_indices]
        return self._type_masks[type_name]

    @cached_property
    def type_names(self) -> list[str]:
        return ["object", *self.signature.types]

    @cached_property
    def type_indices(self) -> np.ndarray:
        """For each object of each trajectory, an index in `type_names`. Padding is -1."""
        type_to_index = {name: index for index, name in enumerate(self.type_names)}
        indices = np.full((len(self.trajectories), self.size), -1, np.int16)
        for row, types in zip(indices, self.object_types, strict=True):
            row[: len(types)] = [type_to_index[name] for name in types.values()]
        return indices

    @cached_property
    def _supertypes(self) -> dict[str, list[str]]:
        return {name: list_supertypes(self.signature, name) for name in self.type_names}

    def is_subtype(self, type_name: str, supertype: str) -> bool:
        """Either type may be an `either` type."""
        options = set(split_type(supertype))
        return all(not options.isdisjoint(self._supertypes[option]) for option in split_type(type_name))

    def check_types(self, nodes: np.ndarray, terms: np.ndarray, types: Sequence[str]) -> np.ndarray:
        """Return whether each row of `terms` has `types`. Unbound terms fit every type."""
        trajectories, fits = self.node_to_trajectory[nodes], np.ones(len(nodes), bool)
        for objects, type_name in zip(
            terms.T[self.constant_count :], types[self.constant_count :], strict=False
        ):
            fits &= self.get_type_mask(type_name)[trajectories, objects] | (objects == UNBOUND)
        return fits

    def find_common_type(self, nodes: np.ndarray, objects: np.ndarray) -> str:
        """Return the most specific type that has each of `objects`, which belong to `nodes`."""
        indices = set(self.type_indices[self.node_to_trajectory[nodes], objects].tolist())
        return find_common_supertype(self.signature, [self.type_names[index] for index in indices])

    def list_atoms(self, term_types: Sequence[str], predicates: Iterable[str]) -> list[LiftedAtom]:
        """Return the well-typed atoms of `predicates` over terms of `term_types`."""
        type_to_indices: dict[str, list[int]] = {}
        atoms: list[LiftedAtom] = []
        for predicate in predicates:
            types, count = self.signature.predicates[predicate], 1
            for name in types:
                if name not in type_to_indices:
                    type_to_indices[name] = [i for i, t in enumerate(term_types) if self.is_subtype(t, name)]
                count *= len(type_to_indices[name])
            if len(atoms) + count > MAX_CANDIDATE_ATOMS:
                raise InputTooLarge(
                    f"with {predicate}, an action passes the limit of {MAX_CANDIDATE_ATOMS:,} candidate atoms"
                )
            atoms += [(predicate, indices) for indices in product(*map(type_to_indices.__getitem__, types))]
        return atoms

    def compute_keys(
        self, nodes: np.ndarray, terms: np.ndarray, atoms: Sequence[LiftedAtom | LiftedLiteral]
    ) -> np.ndarray:
        """Return an integer that identifies each of `atoms` (columns) under each row of `terms`."""
        keys = np.empty((len(atoms), len(nodes)), np.int64)
        keys[:] = np.array([self._predicate_keys[atom[0]] for atom in atoms], np.int64)[:, None]
        keys += self.node_to_trajectory[nodes] * self._key_count
        arguments = [() if atom[0] == "=" else atom[1][::-1] for atom in atoms]
        for position in range(max(map(len, arguments), default=0)):
            rows = [row for row, indices in enumerate(arguments) if position < len(indices)]
            objects = terms.T[[arguments[row][position] for row in rows]]
            keys[rows if len(rows) < len(atoms) else slice(None)] += objects * self.size**position
        return keys.T

    def look_up_keys(self, nodes: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return the value of each atom of each row of `keys`, at the node of that row."""
        if self._key_to_bit is not None:
            bits = self._key_to_bit[keys]
        else:
            positions = np.searchsorted(self._keys, keys)
            bits = np.where(self._keys[positions] == keys, self._bits[positions], 0)
        packed = self._packed_states[self._node_offsets[nodes][:, None] + (bits >> 3)]
        return (packed >> (bits & 7).astype(np.uint8) & 1).view(bool)

    def evaluate_atoms(
        self, nodes: np.ndarray, terms: np.ndarray, atoms: Sequence[LiftedAtom | LiftedLiteral]
    ) -> np.ndarray:
        """Return the value of each of `atoms` (columns) at each of `nodes`, under its row of `terms`."""
        values = self.look_up_keys(nodes, self.compute_keys(nodes, terms, atoms))
        if equalities := [column for column, atom in enumerate(atoms) if atom[0] == "="]:
            left, right = zip(*(atoms[column][1] for column in equalities), strict=True)
            values[:, equalities] = terms[:, left] == terms[:, right]
        return values

    def evaluate_literals(
        self, nodes: np.ndarray, terms: np.ndarray, literals: Sequence[LiftedLiteral]
    ) -> np.ndarray:
        signs = np.array([literal.positive for literal in literals], bool)
        return self.evaluate_atoms(nodes, terms, literals) == signs

    def list_true_tuples(self, predicate: str, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each atom of `predicate` that holds at one of `nodes`, that index and its objects."""
        arity = len(self.signature.predicates[predicate])
        first_keys = self.node_to_trajectory[nodes] * self._key_count + self._predicate_keys[predicate]
        starts, ends = np.searchsorted(self._keys, [first_keys, first_keys + self.size**arity])
        rows, positions = expand_ranges(starts, ends - starts)
        bits = self._bits[positions]
        holds = self._packed_states[self._node_offsets[nodes][rows] + (bits >> 3)] >> (bits & 7) & 1 == 1
        codes = self._keys[positions[holds]] - first_keys[rows[holds]]
        return rows[holds], codes[:, None] // self.size ** np.arange(arity)[::-1] % self.size

    def is_functional(self, predicate: str, key_positions: tuple[int, ...]) -> bool:
        """Return whether, in sampled states, the arguments at `key_positions` determine the others.

        A predicate whose atoms only accumulate does not count, since it may be functional only so far.
        """
        if (predicate, key_positions) not in self._is_functional:
            nodes = np.unique(np.linspace(0, len(self.node_to_trajectory) - 1, 64).astype(int))
            keys, objects = self.list_true_tuples(predicate, nodes)
            for position in key_positions:
                keys = keys * self.size + objects[:, position]
            self._is_functional[predicate, key_positions] = len(np.unique(keys)) == len(keys) and (
                predicate in self.deleted or predicate not in self.fluents
            )
        return self._is_functional[predicate, key_positions]

    @cached_property
    def densities(self) -> dict[str, float]:
        """For each predicate, the estimated share of its well-typed atoms that hold in a state."""
        nodes = np.linspace(0, len(self.node_to_trajectory) - 1, 8).astype(int)
        densities = {"=": 1 / self.size}
        for predicate, types in self.signature.predicates.items():
            counts = np.ones(len(nodes))
            for name in types:
                counts *= self.get_type_mask(name)[self.node_to_trajectory[nodes]].sum(axis=1)
            densities[predicate] = (len(self.list_true_tuples(predicate, nodes)[0]) + 1) / (counts.sum() + 1)
        return densities


def expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each integer of each range, the index of the range and the integer."""
    rows = np.repeat(np.arange(len(starts)), lengths)
    return rows, np.arange(len(rows)) + (starts - np.cumsum(lengths) + lengths)[rows]


def _count_changes(trajectory: Trajectory) -> list[int]:
    states, pairs = trajectory.states, zip(trajectory.sources, trajectory.targets, strict=True)
    return [(states[source] ^ states[target]).bit_count() for source, target in pairs]


def _concatenate(sequences: Iterable[Iterable[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(sequences), np.int64)
