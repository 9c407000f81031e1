"""Hypothesis spaces: the sets of domains that the SAT and ASP engines search."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from strips_learn.errors import InputError

MAX_BOUNDS = {
    "objects": 64,
    "types": 6,
    "parameters": 5,
    "predicates": 16,
    "arity": 3,
    "effects": 24,
    "schemas": 6,
}
_MAX_STATIC_ARITY = 25


@dataclass(frozen=True)
class Bounds:
    """Upper bounds that the user sets. The search chooses those that are None."""

    objects: int | None = None
    """Per type and graph."""
    types: int | None = None
    parameters: int | None = None
    """Per schema."""
    predicates: int | None = None
    """The number of fluent predicates."""
    arity: int | None = None
    """Of a fluent predicate."""
    effects: int | None = None
    """Per schema."""
    statics: int | None = None
    """The sum of arities over the static preconditions of one schema."""
    schemas: int | None = None
    """Per label."""

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value, maximum = getattr(self, name), MAX_BOUNDS.get(name, _MAX_STATIC_ARITY)
            minimum = int(name not in ("parameters", "arity", "statics"))
            if value is not None and not minimum <= value <= maximum:
                raise InputError(f"the bound on {name} must be from {minimum} to {maximum}: {value}")


class PredicateSlot(NamedTuple):
    """A fluent predicate that a domain may use."""

    arity: int
    is_functional: bool = False
    """The other arguments determine the last one."""
    allows_redundant_effects: bool = False
    """An effect may add a true atom or delete a false one."""
    projection_source: int | None = None
    """The index of the predicate that this one is an existential projection of."""
    projected_position: int = 0
    """The position of the quantified argument in the source."""

    @property
    def is_relation(self) -> bool:
        return not self.is_functional and self.projection_source is None


@dataclass(frozen=True)
class HypothesisSpace:
    """Bounds and structural assumptions. An assumption shrinks the space, and may exclude every model."""

    function_counts: tuple[int, ...] = ()
    """The maximum number of functional predicates of each arity, from 0."""
    relation_counts: tuple[int, ...] = ()
    """The same for non-functional predicates."""
    redundant_effect_relation_count: int = 0
    """The number of relations that allow redundant effects, unary ones first."""
    has_projections: bool = True
    """Each functional predicate has its projections, such as `clear` for `on`. Their effects are derived,
    so they need no search and do not count against `max_effects`."""
    max_types: int = 3
    max_parameters: int = 3
    max_effects: int = 2
    max_prevail_conditions: int | None = 2
    """The number of fluent atoms that a schema may test without changing them."""
    max_static_arity: int = 2
    max_schemas_per_label: int = 1
    requires_linked_effects: bool = False
    """Two effects share a parameter or a predicate, and functional ones are an add and a delete."""
    requires_balanced_effects: bool = False
    """A schema adds a functional atom if and only if it deletes one."""
    requires_all_predicates: bool = False
    """Every binary function is used, and some relation: domains with fewer belong to another space."""
    requires_distinct_argument_types: bool = False
    """The two arguments of a binary predicate have different types."""
    allows_precondition_only_parameters: bool = True
    """A parameter may occur in no effect."""
    assumes_inverse_labels: bool = True
    """Inverse labels have the same arguments and opposite effects."""
    bounds: Bounds = Bounds()

    @property
    def predicates(self) -> list[PredicateSlot]:
        function_arities, relation_arities = (
            [arity for arity, count in enumerate(counts) for _ in range(count)]
            for counts in (self.function_counts, self.relation_counts)
        )
        slots = [PredicateSlot(arity, is_functional=True) for arity in reversed(function_arities)]
        slots += [
            PredicateSlot(arity, allows_redundant_effects=index < self.redundant_effect_relation_count)
            for index, arity in enumerate(sorted(relation_arities, key=lambda arity: (arity != 1, -arity)))
        ]
        return slots + [
            PredicateSlot(slot.arity - 1, projection_source=index, projected_position=position)
            for index, slot in enumerate(slots)
            if slot.is_functional and self.has_projections
            for position in range(slot.arity)
        ]

    def describe_bounds(self) -> dict[str, int | list[int]]:
        arities = [predicate.arity for predicate in self.predicates]
        limits: dict[str, int | list[int]] = {
            "types": self.max_types,
            "parameters of a schema": self.max_parameters,
            "changing predicates by arity": [arities.count(arity) for arity in range(max(arities) + 1)],
            "effects of a schema": self.max_effects,
            "static arities in a schema": self.max_static_arity,
            "schemas of a label": self.max_schemas_per_label,
        }
        if self.max_prevail_conditions is not None:
            limits["atoms that a schema tests but does not change"] = self.max_prevail_conditions
        return limits | ({"changing predicates": self.bounds.predicates} if self.bounds.predicates else {})

    def describe_assumptions(self) -> Iterator[str]:
        yield "parameters name different objects, and each occurs in a changing atom"
        yield "different ground actions of a label lead to different states"
        yield "static predicates have at most two arguments, and cost once for each use"
        redundant_count = self.redundant_effect_relation_count
        if redundant_count < sum(self.relation_counts) or self.function_counts:
            exception = f", except on {redundant_count} predicate(s)" if redundant_count else ""
            yield f"effects change their atoms{exception}"
        if redundant_count:
            yield "every applicable action changes the state"
        if self.function_counts:
            yield "changing binary predicates are partial functions"
        if self.assumes_inverse_labels:
            yield "labels that undo each other have the same arguments and opposite effects"


def build_widest_space(bounds: Bounds) -> HypothesisSpace:
    """Return the space within `bounds` that makes no optional assumption."""
    parameters = 4 if bounds.parameters is None else bounds.parameters
    arity = min(parameters, 2 if bounds.arity is None else bounds.arity)
    relations = tuple(bounds.predicates or count for count in (2, 7, 3, 1)[: arity + 1])
    return HypothesisSpace(
        relation_counts=relations,
        redundant_effect_relation_count=sum(relations),
        has_projections=False,
        max_types=bounds.types or 3,
        max_parameters=parameters,
        max_effects=bounds.effects or 12,
        max_prevail_conditions=None,
        max_static_arity=parameters**2 if bounds.statics is None else bounds.statics,
        max_schemas_per_label=bounds.schemas or 1,
        assumes_inverse_labels=False,
        bounds=bounds,
    )


def restrict_spaces(
    spaces: Iterable[tuple[float, HypothesisSpace]], bounds: Bounds
) -> dict[HypothesisSpace, float]:
    """Return the distinct non-empty restrictions of `spaces` to `bounds`, each with its lowest weight."""
    space_to_weight: dict[HypothesisSpace, float] = {}
    for weight, space in spaces:
        if (restricted := restrict_space(space, bounds)).predicates:
            space_to_weight[restricted] = min(weight, space_to_weight.get(restricted, weight))
    return space_to_weight


def restrict_space(space: HypothesisSpace, bounds: Bounds) -> HypothesisSpace:
    widest = build_widest_space(bounds)
    arity_count = 1 + min(space.max_parameters, len(widest.relation_counts) - 1)
    return replace(
        space,
        function_counts=space.function_counts[:arity_count],
        relation_counts=space.relation_counts[:arity_count],
        max_types=min(space.max_types, widest.max_types),
        max_parameters=min(space.max_parameters, widest.max_parameters),
        max_effects=min(space.max_effects, widest.max_effects),
        max_static_arity=min(space.max_static_arity, widest.max_static_arity),
        max_schemas_per_label=min(space.max_schemas_per_label, bounds.schemas or space.max_schemas_per_label),
        bounds=bounds,
    )
