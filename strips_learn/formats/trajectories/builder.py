"""Incremental construction of trajectories, in time linear in the input."""

from array import array
from collections.abc import Callable
from pathlib import Path

from strips_learn.model import Action, Atom
from strips_learn.model.trajectory import Trajectory


class Memo[Key, Value](dict[Key, Value]):
    """A dictionary that computes missing values. A hit costs less than a call of `functools.cache`."""

    def __init__(self, compute: Callable[[Key], Value]):
        self._compute = compute

    def __missing__(self, key: Key) -> Value:
        value = self[key] = self._compute(key)
        return value


class AtomIndex(Memo[Atom, int]):
    """Numbers the atoms of one file."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []

    def __missing__(self, atom: Atom) -> int:
        self[atom] = len(self.atoms)
        self.atoms.append(atom)
        return self[atom]


class TrajectoryBuilder:
    """Collects the steps of one trajectory. A state is given as a set of indices in `atom_index`."""

    def __init__(self, name: str, path: Path, atom_index: AtomIndex):
        self._name, self._path, self._atom_index = name, str(path), atom_index
        self._atom_to_bit: dict[int, int] = {}
        self._state_to_index: dict[bytes, int] = {}
        self._last_atoms: frozenset[int] | None = None
        self._last_state = self._last_index = 0
        self._sources, self._targets, self._lines = array("I"), array("I"), array("I")
        self.actions: list[Action] = []
        self.object_types: dict[str, str] = {}

    @property
    def atom_count(self) -> int:
        return len(self._atom_to_bit)

    def add_state(self, atoms: frozenset[int]) -> int:
        """Return the index of the state, which is encoded by its difference from the previous one."""
        if atoms is self._last_atoms:
            return self._last_index
        state, atom_to_bit = self._last_state, self._atom_to_bit
        for atom in sorted(atoms ^ (self._last_atoms or frozenset())):
            state ^= 1 << atom_to_bit.setdefault(atom, len(atom_to_bit))
        self._last_atoms, self._last_state = atoms, state
        # Long integers that differ in few bits have equal hashes, so the key is bytes.
        key = state.to_bytes((state.bit_length() + 7) // 8)
        self._last_index = self._state_to_index.setdefault(key, len(self._state_to_index))
        return self._last_index

    def add_step(self, source: int, action: Action, target: int, line: int) -> None:
        self._sources.append(source)
        self.actions.append(action)
        self._targets.append(target)
        self._lines.append(line)

    def build_trajectory(self) -> Trajectory:
        return Trajectory(
            self._name,
            self._path,
            tuple(map(self._atom_index.atoms.__getitem__, self._atom_to_bit)),
            tuple(map(int.from_bytes, self._state_to_index)),
            self._sources,
            self.actions,
            self._targets,
            self._lines,
            self.object_types,
        )
