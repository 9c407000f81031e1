"""Bit-parallel evaluation of expressions in a batch of states, for learning."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from strips_learn.features.problem_context import ProblemContext
from strips_learn.features.semantics import CONSTRUCTOR_TO_FUNCTION, Role
from strips_learn.features.syntax import INFINITY
from strips_learn.model import Atom
from strips_learn.model.expression import Expression
from strips_learn.utils.bit_matrices import build_bit_matrix

_MAX_CACHED_BITS = 1 << 29


def _convert_to_integer(array: np.ndarray) -> int:
    return int.from_bytes(array.tobytes(), "little")


class StateBatch:
    """The states of one or more problems. Each has a slot of `stride` bits, with one bit for each object."""

    def __init__(self, parts: Sequence[tuple[ProblemContext, Sequence[int]]]):
        self.parts = parts
        self.state_count = sum(len(states) for _, states in parts)
        self.object_count = max([1, *(len(context.objects) for context, _ in parts)])
        # A slot has a spare high bit for the carry of an addition.
        self.stride = next(
            (bits for bits in (8, 16, 32) if bits > self.object_count), self.object_count // 64 * 64 + 64
        )
        self._word_dtype = np.dtype(f"<u{min(self.stride, 64) // 8}")
        self.first_object_mask = self._build_first_object_mask(self.state_count)
        self.top = self._concatenate_concepts(
            self._build_first_object_mask(len(states)) * ((1 << len(context.objects)) - 1)
            for context, states in parts
        )
        self._denotations: dict[Expression, Any] = {}
        self._member_cache: dict[int, list[tuple[int, int]]] = {}

    @classmethod
    def from_atoms(
        cls, scenes: Iterable[tuple[Sequence[str], Iterable[Atom], Iterable[Iterable[Atom]]]]
    ) -> StateBatch:
        """Build a batch from triples of objects, static atoms, and the fluent atoms of each state."""
        parts = []
        for objects, static, states in scenes:
            bits: dict[Atom, int] = {}
            packed = [sum({1 << bits.setdefault(atom, len(bits)) for atom in state}) for state in states]
            parts.append((ProblemContext(objects, tuple(static), tuple(bits)), packed))
        return cls(parts)

    def compute_denotation(self, expression: Expression) -> Any:
        """Return the bits of a concept, a `Role`, or the array of a feature's value in each state."""
        denotation = self._denotations.get(expression)
        if denotation is None:
            if expression.constructor in CONSTRUCTOR_TO_FUNCTION:
                arguments = [
                    self.compute_denotation(argument) if isinstance(argument, Expression) else argument
                    for argument in expression.arguments
                ]
                denotation = CONSTRUCTOR_TO_FUNCTION[expression.constructor](self, *arguments)
            else:
                denotation = self._evaluate_primitive(expression)
            if expression.constructor[0] in "cr":
                if len(self._denotations) * self.state_count * self.stride > _MAX_CACHED_BITS:
                    self.clear_cache()
                self._denotations[expression] = denotation
        return denotation

    def clear_cache(self) -> None:
        """Discard all cached denotations except the primitive ones."""
        self._denotations = {key: value for key, value in self._denotations.items() if not key.subexpressions}
        self._member_cache.clear()

    def evaluate_features(self, features: Sequence[Expression]) -> np.ndarray:
        """Return a matrix with a row for each feature and a column for each state. Booleans are 0 or 1."""
        rows = np.empty((len(features), self.state_count), np.int32)
        for row, feature in zip(rows, features, strict=True):
            row[:] = self.compute_denotation(feature)
        return rows

    def compute_tuples(self, expression: Expression) -> list[set[tuple[str, ...]]]:
        """Return, for each state, the object tuples that satisfy a concept, role or Boolean."""
        denotation = self.compute_denotation(expression)
        if expression.is_boolean:
            return [{()} if value else set() for value in denotation]
        names = [context.objects for context, states in self.parts for _ in states]
        result: list[set[tuple[str, ...]]] = [set() for _ in names]
        columns = denotation.items() if isinstance(denotation, Role) else [(None, denotation)]
        for target, concept in columns:
            bits = np.unpackbits(self.split_slots(concept).view("u1"), bitorder="little")
            for bit in np.flatnonzero(bits).tolist():
                state, member = divmod(bit, self.stride)
                objects = names[state]
                row = (objects[member],) if target is None else (objects[member], objects[target])
                result[state].add(row)
        return result

    def iterate_members(self, concept: int, role: Role | None = None) -> list[tuple[int, int]]:
        if (members := self._member_cache.get(concept)) is None:
            if len(self._member_cache) > 3:
                self._member_cache.clear()
            first_mask, size = self.first_object_mask, self.object_count
            members = self._member_cache[concept] = [
                (member, (flags << size) - flags)
                for member in range(size)
                if (flags := concept >> member & first_mask)
            ]
        return members

    def count_members(self, concept: int) -> np.ndarray:
        counts = np.bitwise_count(self.split_slots(concept))
        return counts[:, 0].astype(np.int32) if self.stride <= 64 else counts.sum(axis=1, dtype=np.int32)

    def find_first_intersection(self, layers: Iterable[int], concept: int) -> np.ndarray:
        total = disjoint = layer_count = 0
        for layer in layers:
            carries = (layer & concept) + self._full_mask >> self.object_count
            disjoint = self.first_object_mask ^ (carries & self.first_object_mask)
            total += disjoint
            layer_count += 1
            if not disjoint:
                break
        distances = self.split_slots(total)[:, 0].astype(np.int32)
        distances[distances == layer_count] = INFINITY
        return distances

    @cached_property
    def _full_mask(self) -> int:
        return (self.first_object_mask << self.object_count) - self.first_object_mask

    @cached_property
    def _atom_matrices(self) -> list[np.ndarray]:
        """For each part, a row for each state and a column for each atom."""
        return [build_bit_matrix(states, len(context.atoms)) for context, states in self.parts]

    def split_slots(self, concept: int) -> np.ndarray:
        """Return `concept` as a matrix with a row of machine words for each state."""
        buffer = concept.to_bytes(self.state_count * self.stride // 8, "little")
        return np.frombuffer(buffer, self._word_dtype).reshape(self.state_count, max(1, self.stride // 64))

    def _build_first_object_mask(self, length: int) -> int:
        return int.from_bytes((1).to_bytes(self.stride // 8, "little") * length, "little")

    def _concatenate_concepts(self, concepts: Iterable[int]) -> int:
        """Concatenate `concepts`, which has one concept for each of `parts`."""
        sizes = (len(states) * self.stride // 8 for _, states in self.parts)
        chunks = [concept.to_bytes(size, "little") for concept, size in zip(concepts, sizes, strict=True)]
        return int.from_bytes(b"".join(chunks), "little")

    def _evaluate_primitive(self, expression: Expression) -> Any:
        columns: list[dict[int, int]] = []
        for (context, states), truth_matrix in zip(self.parts, self._atom_matrices, strict=True):
            static_flags = self._build_first_object_mask(len(states))
            slots = np.zeros((len(states), self.stride // 8), "u1")
            column: dict[int, int] = {}
            for bit, source, target in context.get_primitive_entries(expression):
                if bit is not None:
                    slots[:, 0] = truth_matrix[:, bit]
                if flags := static_flags if bit is None else _convert_to_integer(slots):
                    column[target] = column.get(target, 0) | flags << source
            columns.append(column)
        targets = sorted(set().union(*columns))
        role = Role(
            (target, self._concatenate_concepts(column.get(target, 0) for column in columns))
            for target in targets
        )
        if expression.kind == "role":
            return role
        return self.count_members(role.get(0, 0)) > 0 if expression.is_boolean else role.get(0, 0)
