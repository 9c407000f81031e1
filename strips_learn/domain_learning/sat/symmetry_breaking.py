"""Lex-leader symmetry breaking: of the domains that are equal up to renaming, only the first remains."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise, permutations, product

from strips_learn.domain_learning.sat.schema_encoding import (
    LiftedAtom,
    SchemaEncoding,
    SchemaVariables,
    swap_index,
    swap_parameters,
)
from strips_learn.solvers.sat_formula import FALSE, TRUE

_MAX_PERMUTED_PREDICATES = 4

type Effect = tuple[SchemaVariables, LiftedAtom, bool]
type EffectPermutation = Mapping[Effect, Effect]


def break_symmetries(schemas: SchemaEncoding, *, order_parameters: bool) -> None:
    """Order predicates and fix their polarity. With `order_parameters`, also order parameters and types.

    The order is schema by schema, so a prefix of the schemas of a lex-leader is itself a lex-leader.
    """
    formula = schemas.formula
    effects = list(product(schemas.free_schemas, schemas.free_atoms, (False, True)))

    def get_variable(effect: Effect) -> int:
        schema, atom, added = effect
        return (schema.adds if added else schema.deletes)[atom]

    def add_lex_leader(permutation: EffectPermutation, prefix: Sequence[tuple[int, int]] = ()) -> None:
        pairs = [(get_variable(old), get_variable(new)) for old, new in permutation.items()]
        formula.add_lexicographic_order([*prefix, *pairs])

    for permutation in _enumerate_predicate_permutations(schemas, effects):
        add_lex_leader(permutation)
    if not order_parameters:
        return
    for schema in schemas.free_schemas:
        for index, active_pair in enumerate(pairwise(schema.active_parameters)):
            if index != 1 or schemas.inverse.get(schema) is not schema:
                triples = product([schema], schemas.free_atoms, (False, True))
                swapped = {(s, a, added): (s, swap_parameters(a, index), added) for s, a, added in triples}
                add_lex_leader(swapped, [active_pair])
    used_types = [FALSE] * schemas.space.max_types
    for types in (types for schema in schemas.free_schemas for types in schema.types):
        for has_type, previous_is_used in zip(types[1:], used_types, strict=False):
            formula.add_clause(-has_type, previous_is_used)
        used_types = [formula.encode_or(pair) for pair in zip(used_types, types, strict=True)]


def compute_canonical_form(schemas: SchemaEncoding, skeleton: Collection[int]) -> Hashable:
    """Return a key that also identifies compositions of renamings, which the lex-leader clauses miss."""
    effects = {
        schema: [
            (atom, added)
            for added, variables in enumerate((schema.deletes, schema.adds))
            for atom in schemas.free_atoms
            if variables[atom] in skeleton
        ]
        for schema in schemas.free_schemas
    }
    parameter_counts = {s: sum(p in skeleton or p == TRUE for p in s.active_parameters) for s in effects}
    used = sorted({atom[0] for row in effects.values() for atom, _ in row})
    slots = [schemas.predicates[index] for index in used]

    def compute_schema_key(schema: SchemaVariables, index_map: dict[int, int]) -> tuple[object, ...]:
        min_effects = min(
            sorted((index_map[a[0]], *(order[i] for i in a[1:]), added) for a, added in effects[schema])
            for order in permutations(range(schemas.space.max_parameters))
        )
        return schema.label, schemas.inverse.get(schema) is schema, parameter_counts[schema], *min_effects

    orders = permutations(used) if len(used) <= _MAX_PERMUTED_PREDICATES else [tuple(used)]
    return min(
        tuple(sorted(compute_schema_key(schema, dict(zip(used, order, strict=True))) for schema in effects))
        for order in orders
        if [schemas.predicates[index] for index in order] == slots
    )


def _enumerate_predicate_permutations(
    schemas: SchemaEncoding, effects: list[Effect]
) -> Iterator[EffectPermutation]:
    for index, (predicate, next_predicate) in enumerate(pairwise([*schemas.predicates, None])):
        if predicate == next_predicate:
            yield {(s, a, added): (s, (swap_index(a[0], index), *a[1:]), added) for s, a, added in effects}
        if predicate and not predicate.is_functional:
            yield {(s, atom, added): (s, atom, not added) for s, atom, added in effects if atom[0] == index}
