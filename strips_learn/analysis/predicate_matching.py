"""Translating a domain whose predicates have other names into the predicates of a reference."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, permutations, product

from strips_learn.formats.schema_names import get_schema_label
from strips_learn.model import Domain, Literal

MAX_ARGUMENT_ORDERS = 32
"""The number of combinations of argument orders that are tried."""

type Profile = Counter[tuple[str, bool, bool]]
"""The occurrences of a predicate: the action name, whether it is in an effect, and the sign."""


def _compute_profiles(domain: Domain) -> dict[str, Profile]:
    profiles: dict[str, Profile] = defaultdict(Counter)
    for schema in domain.schemas:
        for is_effect, literals in ((False, schema.preconditions), (True, schema.effects)):
            for atom, positive in literals:
                if atom[0] != "=":
                    profiles[atom[0]][get_schema_label(schema.name), is_effect, positive] += 1
    return dict(profiles)


def match_predicates(learned: Domain, reference: Domain) -> dict[str, str | None]:
    """Map each used predicate of `learned` that `reference` lacks to another of equal arity, or to None.

    Pairs are chosen greedily, by the Jaccard similarity of their occurrences in the actions.
    """
    own, expected = _compute_profiles(learned), _compute_profiles(reference)
    arities = {name: len(types) for name, types in reference.predicates.items()}
    matches: dict[str, str | None] = {
        name: None for name in sorted(own) if arities.get(name) != len(learned.predicates[name])
    }
    available = expected.keys() - (own.keys() - matches.keys())
    pairs = sorted(
        (-(own[name] & expected[other]).total() / (own[name] | expected[other]).total(), name, other)
        for name, other in product(matches, available)
        if len(learned.predicates[name]) == arities[other] and own[name] & expected[other]
    )
    for _, name, other in pairs:
        if matches[name] is None and other not in matches.values():
            matches[name] = other
    return matches


def generate_translations(learned: Domain, matches: Mapping[str, str | None]) -> Iterator[Domain]:
    """Yield `learned` with the names of `matches`, for each order of their arguments.

    The literals of a predicate without a match are removed.
    """
    orders = [
        islice(permutations(range(len(learned.predicates[name]))), MAX_ARGUMENT_ORDERS if other else 1)
        for name, other in matches.items()
    ]
    for combination in islice(product(*orders), MAX_ARGUMENT_ORDERS):
        yield _translate_domain(learned, matches, dict(zip(matches, combination, strict=True)))


def _translate_domain(
    domain: Domain, matches: Mapping[str, str | None], orders: Mapping[str, Sequence[int]]
) -> Domain:
    def translate_literals(literals: Sequence[Literal]) -> tuple[Literal, ...]:
        return tuple(
            Literal((target, *(terms[i] for i in orders.get(name, range(len(terms))))), positive)
            for (name, *terms), positive in literals
            if (target := matches.get(name, name))
        )

    predicates = {name: types for name, types in domain.predicates.items() if name not in matches}
    predicates |= {
        target: tuple(domain.predicates[name][i] for i in orders[name])
        for name, target in matches.items()
        if target
    }
    schemas = tuple(
        replace(s, preconditions=translate_literals(s.preconditions), effects=translate_literals(s.effects))
        for s in domain.schemas
    )
    return replace(domain, predicates=predicates, schemas=schemas)
