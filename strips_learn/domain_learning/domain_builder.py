"""The construction of a learned `Domain` from literals over parameter indices."""

from collections.abc import Iterable, Mapping, Sequence

from strips_learn.model import Domain, Literal, Schema

type Term = int | str
"""The index of a parameter, or the name of a constant."""

type IndexedLiteral = tuple[str, Iterable[Term], bool]
"""A predicate name, its terms and the polarity."""


class DomainBuilder:
    """Collects schemas. Types, and the `constants` that occur in a literal, are declared automatically.

    A predicate that is missing from `predicates` is declared with the types of its first occurrence.
    """

    def __init__(
        self,
        predicates: Mapping[str, tuple[str, ...]] = frozendict(),
        constants: Mapping[str, str] = frozendict(),
    ):
        self._predicates, self._constants = dict(predicates), constants
        self._schemas: list[Schema] = []

    def add_schema(
        self,
        name: str,
        parameter_types: Mapping[int, str],
        preconditions: Iterable[IndexedLiteral],
        effects: Iterable[IndexedLiteral],
        variables: Mapping[int, str] | Sequence[str] | None = None,
    ) -> None:
        """`variables[index]` names a parameter. By default the parameters are numbered from ?x1."""
        if variables is None:
            variables = {index: f"?x{number}" for number, index in enumerate(parameter_types, 1)}
        parameters = tuple((variables[index], type_name) for index, type_name in parameter_types.items())
        argument_types = {**self._constants, **dict(parameters)}

        def name_terms(literals: Iterable[IndexedLiteral]) -> Iterable[Literal]:
            for predicate, terms, positive in literals:
                arguments = [term if isinstance(term, str) else variables[term] for term in terms]
                if predicate != "=" and predicate not in self._predicates:
                    self._predicates[predicate] = tuple(argument_types[argument] for argument in arguments)
                yield Literal((predicate, *arguments), positive)

        schema = Schema(name, parameters, tuple(name_terms(preconditions)), tuple(name_terms(effects)))
        self._schemas.append(schema)

    def build(self) -> Domain:
        schemas = tuple(self._schemas)
        type_names = {type_name for schema in schemas for _, type_name in schema.parameters} - {"object"}
        # Sorting by length first puts t10 after t9.
        types = dict.fromkeys(sorted(type_names, key=lambda name: (len(name), name)), "object")
        literals = (literal for schema in schemas for literal in schema.preconditions + schema.effects)
        terms = {term for atom, _ in literals for term in atom[1:]}
        constants = {name: type_name for name, type_name in self._constants.items() if name in terms}
        return Domain("learned", self._predicates, schemas, types, constants)
