"""Projections, hash indexes and join ordering for conjunctive queries over tuples of names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from strips_learn.model import Atom, Literal

type Row = tuple[str, ...]
"""The values of some terms. Predicate names and constants are terms, so an atom is a projection of a row."""
type Projection = Callable[[Row], Row]
type Pattern = tuple[int, ...]
"""For each position of a tuple: BOUND if its value is given, else the first position of its variable."""
type HashIndex = defaultdict[Row, list[Row]]

BOUND = -1


class JoinStep(NamedTuple):
    """A hash join with the atoms of `predicate`, or an anti-join if `positive` is false."""

    predicate: str
    pattern: Pattern
    get_key: Projection
    positive: bool


@lru_cache(maxsize=4096)
def build_projection(positions: tuple[int, ...]) -> Projection:
    """Like `itemgetter`, but the result is a tuple for any number of `positions`."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def build_selector(selected_terms: Iterable[str], terms: Sequence[str]) -> Projection:
    """Return the projection from rows over `terms` to rows over `selected_terms`."""
    return build_projection(tuple(map(terms.index, selected_terms)))


@lru_cache(maxsize=4096)
def _compile_pattern(pattern: Pattern) -> tuple[Projection, Projection, list[tuple[int, int]]]:
    """Return the projections on bound and on free positions, and the position pairs that must be equal."""
    entries = list(enumerate(pattern))
    return (
        build_projection(tuple(position for position, first in entries if first == BOUND)),
        build_projection(tuple(position for position, first in entries if first == position)),
        [(position, first) for position, first in entries if BOUND < first < position],
    )


def index_rows(rows: Iterable[Row], pattern: Pattern, index: HashIndex | None = None) -> HashIndex:
    """Map the bound values of the `rows` that match `pattern` to their free values, extending `index`."""
    index = defaultdict(list) if index is None else index
    get_key, get_values, repeats = _compile_pattern(pattern)
    if repeats:
        rows = [row for row in rows if all(row[position] == row[first] for position, first in repeats)]
    for row in rows:
        index[get_key(row)].append(get_values(row))
    return index


def plan_join(
    literals: Iterable[Literal], bound_terms: Iterable[str], first: Atom | None
) -> tuple[list[JoinStep], list[str]]:
    """Order `literals` greedily: `first`, then filters, then atoms that share a bound variable.

    Returns the steps and the terms of the resulting rows, which start with `bound_terms`.
    """
    pending, terms, steps = list(literals), list(bound_terms), []

    def compute_priority(literal: Literal) -> tuple[bool, ...]:
        is_bound = [term in terms for term in literal.atom[1:]]
        return literal != (first, True), not all(is_bound), not literal.positive, not any(is_bound)

    while pending:
        atom, positive = literal = min(pending, key=compute_priority)
        pending.remove(literal)
        pattern = tuple([BOUND if term in terms else atom.index(term) for term in atom])
        get_key = build_selector([term for term in atom if term in terms], terms)
        steps.append(JoinStep(atom[0], pattern, get_key, positive))
        terms += [term for term in dict.fromkeys(atom) if term not in terms]
    return steps, terms
