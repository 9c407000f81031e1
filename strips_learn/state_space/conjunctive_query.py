"""Conjunctive queries on an IndexedState: generic join with graph-based backjumping.

Variables are bound one at a time. The candidates for a variable are the intersection of one index mask for
each literal that contains it, so the first answers are found without materializing any join.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from strips_learn.grounding.join import Projection, Row, build_selector
from strips_learn.model import Atom, Literal
from strips_learn.state_space.indexed_state import IndexedState

type Binding = Mapping[str, str]
type _Lookup = tuple[dict[object, int], Callable[[Sequence[str]], object]]


def is_variable(term: str) -> bool:
    return term[0] == "?"


def collect_variables(atoms: Iterable[Atom]) -> list[str]:
    """Return the variables of `atoms`, in order of first occurrence."""
    return list({term: None for atom in atoms for term in atom if term[0] == "?"})


def match_atom(pattern: Atom, atom: Atom) -> dict[str, str] | None:
    """Return the binding that turns `pattern` into the ground `atom`, or None if there is none."""
    if pattern[0] != atom[0]:
        return None
    binding: dict[str, str] = {}
    for term, value in zip(pattern, atom, strict=True):
        if (binding.setdefault(term, value) if term[0] == "?" else term) != value:
            return None
    return binding


class _Level(NamedTuple):
    """How the variable in `slot` is bound. `parents` is the mask of the earlier levels that constrain it."""

    slot: int
    intersections: list[_Lookup]
    exclusions: list[_Lookup]
    tests: list[tuple[Projection, bool]]
    parents: int


class ConjunctiveQuery:
    """The bindings under which all `literals` hold in `state`, given values for the `bound` variables.

    Answers are rows over `layout`, which starts with `prefix`. The `leading` variables are bound first.
    """

    def __init__(
        self,
        state: IndexedState,
        literals: Sequence[Literal],
        bound: Collection[str] = (),
        prefix: Sequence[str] = (),
        leading: Collection[str] = (),
    ):
        self._state = state
        terms = dict.fromkeys(term for atom, _ in literals for term in atom)
        self.layout = (*prefix, *(term for term in terms if term not in prefix))
        self._bound_slots = [(self.layout.index(name), name) for name in bound if name in self.layout]
        known = {term for term in terms if term in bound or not is_variable(term)}
        self._tests = [
            (build_selector(atom, self.layout), positive)
            for atom, positive in literals
            if known.issuperset(atom)
        ]
        self._levels: list[_Level] = []
        self._depths: dict[str, int] = {}
        occurrences = {
            term: [item for item in literals if term in item.atom] for term in terms.keys() - known
        }
        estimates = {
            term: self._estimate_fanout(term, occurrences[term], known) for term in terms if term not in known
        }
        while estimates:
            variable = min([x for x in leading if x in estimates] or estimates, key=estimates.__getitem__)
            del estimates[variable]
            self._levels.append(self._compile_level(variable, occurrences[variable], known))
            self._depths[variable] = len(self._depths)
            known.add(variable)
            for term in estimates.keys() & {term for atom, _ in occurrences[variable] for term in atom}:
                estimates[term] = self._estimate_fanout(term, occurrences[term], known)

    def _estimate_fanout(self, variable: str, literals: list[Literal], known: set[str]) -> float:
        """Return the expected number of candidates for `variable` once the `known` terms have values."""
        count_distinct, fanout = self._state.count_distinct, float(len(self._state.objects))
        for atom, positive in literals:
            if positive and atom[0] != "=":
                key = tuple([position for position, term in enumerate(atom) if term in known])
                extended = tuple(sorted((*key, atom.index(variable))))
                fanout = min(fanout, count_distinct(atom[0], extended) / (count_distinct(atom[0], key) or 1))
        return fanout

    def _compile_level(self, variable: str, literals: list[Literal], known: set[str]) -> _Level:
        intersections: list[_Lookup] = []
        exclusions: list[_Lookup] = []
        tests, parents = [], 0
        for atom, positive in literals:
            is_complete = all(term in known or term == variable for term in atom)
            if not positive and not is_complete:
                continue
            for term in atom:
                if term in self._depths:
                    parents |= 1 << self._depths[term]
            is_exact = atom[0] != "=" and atom.count(variable) == 1
            if is_complete and not is_exact:
                tests.append((build_selector(atom, self.layout), positive))
            elif atom[0] != "=":
                key = tuple([position for position, term in enumerate(atom) if term in known])
                masks = self._state.get_index(atom, key, atom.index(variable))
                lookup: _Lookup = masks, itemgetter(*[self.layout.index(atom[position]) for position in key])
                (intersections if positive else exclusions).append(lookup)
        return _Level(self.layout.index(variable), intersections, exclusions, tests, parents)

    def find_rows(
        self, binding: Binding, max_steps: float = math.inf, skipped: list[Atom] | None = None
    ) -> Iterator[Row]:
        """Yield the answers that extend `binding`, as far as `max_steps` assignments find them.

        If the caller appends an atom to `skipped`, enumeration resumes at the last variable of that atom.
        The state may change between answers if it is restored before the next one is requested.
        """
        return self._enumerate(binding, max_steps, skipped, None)

    def find_values(self, binding: Binding, variable: str) -> int:
        """Return the mask of the values that `variable` has in the answers that extend `binding`."""
        depth, numbers = self._depths[variable], self._state.object_numbers
        if depth == len(self._levels) - 1 and not self._levels[depth].tests:
            union = [0]
            for _ in self._enumerate(binding, math.inf, None, union):
                pass
            return union[0]
        mask, slot = 0, self._levels[depth].slot
        skipped: list[Atom] = []
        for row in self._enumerate(binding, math.inf, skipped, None):
            mask |= 1 << numbers[row[slot]]
            skipped.append((variable,))
        return mask

    def _enumerate(
        self, binding: Binding, max_steps: float, skipped: list[Atom] | None, union: list[int] | None
    ) -> Iterator[Row]:
        """With `union`, the candidates of the last level are added to `union[0]` and nothing is yielded."""
        state, levels, row = self._state, self._levels, list(self.layout)
        atoms, objects = state.atoms, state.objects
        for slot, name in self._bound_slots:
            row[slot] = binding[name]
        state.step_count += 1
        given = tuple(row)
        for get_atom, positive in self._tests:
            if (get_atom(given) in atoms) != positive:
                return
        if not levels:
            yield given
            return
        last_depth, step_limit = len(levels) - 1, state.step_count + max_steps
        remaining, conflicts = [0] * len(levels), [0] * len(levels)
        depth, is_entering = 0, True
        while state.step_count < step_limit:
            slot, intersections, exclusions, tests, parents = levels[depth]
            if is_entering:
                mask = -1 if intersections else (1 << len(objects)) - 1
                for masks, get_key in intersections:
                    mask &= masks.get(get_key(row), 0)
                for masks, get_key in exclusions:
                    mask ^= mask & masks.get(get_key(row), 0)
                conflicts[depth], is_entering = parents, False
                if union is not None and depth == last_depth:
                    union[0] |= mask
                    mask = 0
            else:
                mask = remaining[depth]
            if not mask:
                if not (conflict := conflicts[depth]):
                    return
                depth = conflict.bit_length() - 1
                conflicts[depth] |= conflict ^ (1 << depth)
                continue
            state.step_count += 1
            number = mask.bit_length() - 1
            remaining[depth], row[slot] = mask ^ (1 << number), objects[number]
            if tests and any((get_atom(tuple(row)) in atoms) != positive for get_atom, positive in tests):
                continue
            if depth < last_depth:
                depth, is_entering = depth + 1, True
                continue
            yield tuple(row)
            if skipped and (depth := max([self._depths.get(term, -1) for term in skipped.pop()])) < 0:
                return
            conflicts[depth] = (1 << depth) - 1
