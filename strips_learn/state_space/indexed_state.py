"""A mutable set of ground atoms with incrementally maintained indexes.

Objects are numbered, so a set of objects is an integer bit mask. An update costs time proportional to the
number of indexes on the atom's predicate.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from strips_learn.model import Atom


class ProjectionIndex:
    """Maps the terms at `key_positions` to the mask of the objects at `value_position`."""

    __slots__ = ("_get_key", "_multiplicities", "_object_numbers", "_value_position", "masks")

    def __init__(
        self, key_positions: tuple[int, ...], value_position: int, length: int, object_numbers: dict[str, int]
    ):
        self._get_key = itemgetter(*key_positions)
        self._value_position = value_position
        self._object_numbers = object_numbers
        # If a position of the `length` positions is projected away, several atoms can set the same bit.
        self._multiplicities: dict[object, int] | None = {} if len(key_positions) + 1 < length else None
        self.masks: dict[object, int] = {}

    def update(self, atom: Atom, increment: int) -> None:
        """Record that `atom` became true (`increment` 1) or false (`increment` -1)."""
        key, number = self._get_key(atom), self._object_numbers[atom[self._value_position]]
        if (multiplicities := self._multiplicities) is not None:
            previous = multiplicities.get((key, number), 0)
            multiplicities[key, number] = previous + increment
            if previous and previous + increment:
                return
        self.masks[key] = self.masks.get(key, 0) ^ (1 << number)


class IndexedState:
    """The true `atoms` over `objects`. An index is built when it is first requested.

    `fingerprint` is equal for equal sets of atoms. `step_count` accumulates the work done by queries.
    """

    def __init__(self, objects: Sequence[str], atoms: Iterable[Atom]):
        self.objects = objects
        self.object_numbers = {name: number for number, name in enumerate(objects)}
        self.atoms = set(atoms)
        self.relations: defaultdict[str, set[Atom]] = defaultdict(set)
        for atom in self.atoms:
            self.relations[atom[0]].add(atom)
        self.fingerprint = 0
        self.step_count = 0
        self._indexes: defaultdict[str, dict[tuple[tuple[int, ...], int], ProjectionIndex]] = defaultdict(
            dict
        )
        self._distinct_counts: dict[tuple[str, tuple[int, ...]], int] = {}

    def add(self, atom: Atom) -> None:
        """Make `atom` true. It must be false."""
        self.atoms.add(atom)
        self.relations[atom[0]].add(atom)
        self.fingerprint ^= hash(atom)
        for index in self._indexes[atom[0]].values():
            index.update(atom, 1)

    def remove(self, atom: Atom) -> None:
        """Make `atom` false. It must be true."""
        self.atoms.remove(atom)
        self.relations[atom[0]].remove(atom)
        self.fingerprint ^= hash(atom)
        for index in self._indexes[atom[0]].values():
            index.update(atom, -1)

    def get_index(self, pattern: Atom, key_positions: tuple[int, ...], position: int) -> dict[object, int]:
        """Return the live index masks for the predicate of `pattern`. `key_positions` start with 0."""
        indexes = self._indexes[pattern[0]]
        if (index := indexes.get((key_positions, position))) is None:
            index = ProjectionIndex(key_positions, position, len(pattern), self.object_numbers)
            indexes[key_positions, position] = index
            for atom in self.relations[pattern[0]]:
                index.update(atom, 1)
        return index.masks

    def get_values(self, atom: Atom, position: int, key_positions: tuple[int, ...] = ()) -> int:
        """Return the mask of the objects at `position` of true atoms equal to `atom` at `key_positions`.

        By default those are all other positions.
        """
        key_positions = key_positions or (*range(position), *range(position + 1, len(atom)))
        return self.get_index(atom, key_positions, position).get(itemgetter(*key_positions)(atom), 0)

    def count_distinct(self, predicate: str, positions: tuple[int, ...]) -> int:
        """Return the size of the projection of a relation on `positions`, as it was at the first request."""
        if (count := self._distinct_counts.get((predicate, positions))) is None:
            count = len(set(map(itemgetter(*positions), self.relations[predicate])))
            self._distinct_counts[predicate, positions] = count
        return count

    def iterate_objects(self, mask: int) -> Iterator[str]:
        """Yield the objects of `mask`, by descending number."""
        while mask:
            number = mask.bit_length() - 1
            mask ^= 1 << number
            yield self.objects[number]


def order_objects(objects: Sequence[str], atoms: Iterable[Atom]) -> list[str]:
    """Return `objects` by descending frequency in `atoms`, which keeps most index masks short."""
    frequencies = Counter(term for atom in atoms for term in atom)
    return sorted(objects, key=lambda name: frequencies[name].bit_length())[::-1]
