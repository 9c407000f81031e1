"""The denotation of each constructor, in one state or in a batch of states.

A concept is an integer with a bit for each object of each state. A role is a sparse bit matrix, with one such
integer for each object that has predecessors. A `BitLayout` assigns the bits.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import reduce
from itertools import repeat, tee
from operator import and_, or_, xor
from typing import Any, Protocol

from strips_learn.features.syntax import INFINITY


class Role(dict[int, int]):
    """Maps each object to the non-empty concept of its predecessors. Must not be mutated once in use."""

    inverse: Role | None = None
    targets: int | None = None
    """The bit set of the keys, cached by layouts that need it."""
    distance_layers: tuple[int, Iterator[int]] | None = None
    """The source concept of the last distance query, and its distance layers."""


class BitLayout(Protocol):
    object_count: int
    """The maximum number of objects in a state."""
    top: int
    first_object_mask: int
    """The bit of object 0 in each state."""

    def iterate_members(self, concept: int, role: Role | None = None) -> Iterable[tuple[int, int]]:
        """Return each object that is in `concept` in some state, with the mask of those states.

        Objects that are not keys of `role` may be omitted.
        """

    def count_members(self, concept: int) -> Any:
        """Return the size of `concept`: an integer, or an array with an entry for each state."""

    def find_first_intersection(self, layers: Iterable[int], concept: int) -> Any:
        """Return the index of the first of the nested `layers` that intersects `concept`, or INFINITY."""


def evaluate_existential(layout: BitLayout, role: Role, concept: int) -> int:
    result = 0
    for member, states in layout.iterate_members(concept, role):
        if member in role:
            result |= role[member] & states
    return result


def invert_role(layout: BitLayout, role: Role) -> Role:
    if role.inverse is None:
        result = Role()
        for target, sources in role.items():
            unit = layout.first_object_mask << target
            for source, states in layout.iterate_members(sources):
                result[source] = result.get(source, 0) | unit & states
        role.inverse = result
    return role.inverse


def compute_transitive_closure(layout: BitLayout, role: Role) -> Role:
    """Return the closure by breadth-first search, which stops at objects whose ancestors are known."""
    closure = Role()
    # Multiplicative hashing spreads the closed objects evenly for any numbering, which keeps searches short.
    for target in sorted(role, key=lambda target: target * 40503 & 0xFFFF):
        reached = frontier = role[target]
        while frontier:
            successors = 0
            for member, states in layout.iterate_members(frontier, role):
                if member in closure:
                    reached |= closure[member] & states
                elif member in role:
                    successors |= role[member] & states
            frontier = successors & ~reached
            reached |= frontier
        closure[target] = reached
    return closure


def compute_ancestors(layout: BitLayout, role: Role, concept: int) -> int:
    """Return `evaluate_existential` over the transitive closure of `role`, without building the closure."""
    return reduce(or_, _iterate_distance_layers(layout, evaluate_existential(layout, role, concept), role), 0)


def _compute_distance(layout: BitLayout, source: int, role: Role, target: int) -> Any:
    if role.distance_layers is None or role.distance_layers[0] != source:
        layers = _iterate_distance_layers(layout, source, invert_role(layout, role))
        role.distance_layers = source, tee(layers, 1)[0]
    return layout.find_first_intersection(copy(role.distance_layers[1]), target)


def _select_value(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Evaluate a conditional expression on numbers, or elementwise on arrays."""
    return if_false + (if_true - if_false) * condition


def _sum_distances(layout: BitLayout, reversed_role: Role, pairs: Iterable[tuple[int, int]]) -> Any:
    """Return the sum over `pairs` of concepts of the distances from the first to each member of the second.

    It is infinite if a member is unreachable, or if there is no member at all.
    """
    total, members, unreachable = layout.count_members(0), 0, 0
    for source, target in pairs:
        members |= target
        for layer in _iterate_distance_layers(layout, source, reversed_role):
            if not (target := target & ~layer):
                break
            total = total + layout.count_members(target)
        unreachable |= target
    is_infinite = (layout.count_members(unreachable) > 0) | (layout.count_members(members) == 0)
    return _select_value(is_infinite, INFINITY, total)


def _compute_role_distance(layout: BitLayout, source: Role, role: Role, target: Role) -> Any:
    """Return the least distance from a `source` successor to a `target` successor of the same object."""
    minimum, targets = layout.count_members(0) + INFINITY, invert_role(layout, target)
    for member, sources in invert_role(layout, source).items():
        distance = _compute_distance(layout, sources, role, targets.get(member, 0))
        minimum = _select_value(distance < minimum, distance, minimum)
    return minimum


def _sum_role_distances(layout: BitLayout, source: Role, role: Role, target: Role) -> Any:
    """Return the sum over pairs (x, y) of `source` of the distance from y to a `target` successor of x."""
    targets = invert_role(layout, target)
    pairs = ((targets.get(member, 0), sources) for member, sources in invert_role(layout, source).items())
    return _sum_distances(layout, role, pairs)


def _restrict_to_shortest_paths(layout: BitLayout, role: Role, concept: int) -> Role:
    """Return the pairs of `role` that lie on a shortest path to `concept`."""
    result, previous = Role(), 0
    for layer in _iterate_distance_layers(layout, concept, role):
        for target, sources in _restrict_role(layout, role, layer & ~previous).items():
            if outer_sources := sources & ~layer:
                result[target] = result.get(target, 0) | outer_sources
        previous = layer
    return result


def _iterate_distance_layers(layout: BitLayout, concept: int, reversed_role: Role) -> Iterator[int]:
    """Yield the objects within 0, 1, 2, ... steps of `concept`, up to the fixed point."""
    reached = frontier = concept
    while frontier:
        yield reached
        frontier = evaluate_existential(layout, reversed_role, frontier) & ~reached
        reached |= frontier


def _build_role(columns: Iterable[tuple[int, int]]) -> Role:
    return Role(column for column in columns if column[1])


def _combine_roles(operation: Callable[[int, int], int], left: Role, right: Role) -> Role:
    return _build_role(
        (target, operation(left.get(target, 0), right.get(target, 0))) for target in left | right
    )


def _subtract_bits(left: int, right: int) -> int:
    return left & ~right


def _collect_sources(role: Role) -> int:
    return reduce(or_, role.values(), 0)


def _find_differing_objects(left: Role, right: Role) -> int:
    """Return the objects whose successors differ between `left` and `right`."""
    result = reduce(or_, map(xor, left.values(), map(right.get, left, repeat(0))), 0)
    return reduce(or_, map(right.__getitem__, right.keys() - left.keys()), result)


def _build_identity_role(layout: BitLayout, concept: int) -> Role:
    return Role(
        (member, layout.first_object_mask << member & states)
        for member, states in layout.iterate_members(concept)
    )


def _build_universal_role(layout: BitLayout) -> Role:
    return Role((member, layout.top & states) for member, states in layout.iterate_members(layout.top))


def _restrict_role(layout: BitLayout, role: Role, concept: int) -> Role:
    return _build_role(
        (member, role.get(member, 0) & states) for member, states in layout.iterate_members(concept, role)
    )


def _count_members(layout: BitLayout, denotation: int | Role) -> Any:
    if isinstance(denotation, Role):
        return sum(map(layout.count_members, denotation.values()), layout.count_members(0))
    return layout.count_members(denotation)


def _is_empty(layout: BitLayout, denotation: int | Role) -> Any:
    concept = _collect_sources(denotation) if isinstance(denotation, Role) else denotation
    return layout.count_members(concept) == 0


def _is_included(layout: BitLayout, left: Any, right: Any) -> Any:
    return _is_empty(
        layout, _combine_roles(_subtract_bits, left, right) if isinstance(left, Role) else left & ~right
    )


# All constructors except those that name a predicate or an object, which the evaluators read from states.
CONSTRUCTOR_TO_FUNCTION: dict[str, Callable[..., Any]] = {
    "c_top": lambda layout: layout.top,
    "c_bot": lambda layout: 0,
    "c_not": lambda layout, c: layout.top ^ c,
    "c_and": lambda layout, c, d: c & d,
    "c_or": lambda layout, c, d: c | d,
    "c_diff": lambda layout, c, d: c & ~d,
    "c_some": evaluate_existential,
    "c_all": lambda layout, r, c: layout.top ^ evaluate_existential(layout, r, layout.top ^ c),
    "c_equal": lambda layout, r, s: layout.top ^ _find_differing_objects(r, s),
    "c_subset": lambda layout, r, s: layout.top ^ _collect_sources(_combine_roles(_subtract_bits, r, s)),
    "c_projection": lambda layout, r, position: _collect_sources(invert_role(layout, r) if position else r),
    "r_top": _build_universal_role,
    "r_identity": _build_identity_role,
    "r_not": lambda layout, r: _combine_roles(_subtract_bits, _build_universal_role(layout), r),
    "r_and": lambda layout, r, s: _combine_roles(and_, r, s),
    "r_or": lambda layout, r, s: _combine_roles(or_, r, s),
    "r_diff": lambda layout, r, s: _combine_roles(_subtract_bits, r, s),
    "r_inverse": invert_role,
    "r_compose": lambda layout, r, s: _build_role(
        (target, evaluate_existential(layout, r, middle)) for target, middle in s.items()
    ),
    "r_restrict": _restrict_role,
    "r_til_c": _restrict_to_shortest_paths,
    "r_transitive_closure": compute_transitive_closure,
    "r_transitive_reflexive_closure": lambda layout, r: _combine_roles(
        or_, compute_transitive_closure(layout, r), _build_identity_role(layout, layout.top)
    ),
    "b_empty": _is_empty,
    "b_inclusion": _is_included,
    "n_count": _count_members,
    "n_concept_distance": _compute_distance,
    "n_sum_concept_distance": lambda layout, c, r, d: _sum_distances(
        layout, invert_role(layout, r), [(c, d)]
    ),
    "n_role_distance": _compute_role_distance,
    "n_sum_role_distance": _sum_role_distances,
}
