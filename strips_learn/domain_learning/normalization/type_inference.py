"""Type inference, and the splitting of overloaded predicates and objects.

Minimal models overload names: p(x, x) means "clear" where p(x, y) means "on", q holds for cells and for
packages, and one object is both. Occurrences that share no ground atom become different predicates, and
parameters that share no argument of a fluent predicate get different types.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

from strips_learn.domain_learning.normalization.rewriter import SUFFIX_SEPARATOR, ModelRewriter
from strips_learn.grounding.invariants import has_inequality
from strips_learn.grounding.truth_table import TruthTable
from strips_learn.model import Atom, Domain, Literal, Schema
from strips_learn.utils.union_find import UnionFind

type Parameter = tuple[str, str]
"""The name of a schema and one of its variables. A type is represented by one of its parameters."""
type AtomOccurrence = tuple[str, Atom]
"""The name of a schema and an atom in it."""
type Extent = set[tuple[int, str]]
"""Objects, each with the index of its instance."""


def split_diagonal_atoms(rewriter: ModelRewriter) -> ModelRewriter:
    """Give atoms with repeated arguments a predicate of their own, if the others never have any."""
    predicates, split = dict(rewriter.domain.predicates), set()
    for name, types in rewriter.domain.predicates.items():
        occurrences = [(schema, literal.atom) for schema, literal in rewriter.find_occurrences(name)]
        if any(_collapse_repeated_arguments(atom) != atom for _, atom in occurrences) and all(
            has_inequality(schema, *pair)
            for schema, atom in occurrences
            for pair in combinations(_collapse_repeated_arguments(atom)[1:], 2)
        ):
            split.add(name)
            for _, atom in occurrences:
                collapsed = _collapse_repeated_arguments(atom)
                predicates[collapsed[0]] = tuple(types[atom.index(term, 1) - 1] for term in collapsed[1:])

    return rewriter.map_atoms(
        lambda atom: _collapse_repeated_arguments(atom) if atom[0] in split else atom, predicates
    )


def _collapse_repeated_arguments(atom: Atom) -> Atom:
    terms = list(dict.fromkeys(atom[1:]))
    if len(terms) == len(atom) - 1:
        return atom
    return (f"{atom[0]}{SUFFIX_SEPARATOR}same{''.join(str(terms.index(term)) for term in atom[1:])}", *terms)


class TypeInference:
    """The finest types and predicates that preserve the graphs, as a union-find fixpoint."""

    def __init__(self, rewriter: ModelRewriter, keep_objects: bool):
        self.rewriter, self.fluents = rewriter, rewriter.domain.fluents
        self.types, self.predicates = UnionFind[Parameter](), UnionFind[AtomOccurrence]()
        self.occurrences = [*dict.fromkeys((s.name, atom) for s, (atom, _) in rewriter.find_occurrences())]
        self.parameter_to_objects: dict[Parameter, Extent] = {
            (schema.name, name): set() for schema in rewriter.domain.schemas for name in schema.variables
        }
        variables = {schema.name: schema.variables for schema in rewriter.domain.schemas}
        for index, table in enumerate(rewriter.tables):
            for name, *arguments in table.actions.values():
                for variable, argument in zip(variables[name], arguments, strict=True):
                    self.parameter_to_objects[name, variable].add((index, argument))
        for schema in rewriter.domain.schemas:
            for (name, *terms), positive in schema.preconditions:
                if name == "=" and positive:
                    self.types.union(*((schema.name, term) for term in terms))
        self.extents = self._compute_extents()
        while (
            self._merge_occurrences(fluent=True, can_merge=self._do_types_overlap)
            or (keep_objects and self._merge_overlapping_types())
            or self._merge_static_occurrences()
            or self._merge_compared_types()
        ):
            self.extents = self._compute_extents()

    def _compute_extents(self) -> dict[Parameter, Extent]:
        extents: defaultdict[Parameter, Extent] = defaultdict(set)
        for parameter, objects in self.parameter_to_objects.items():
            extents[self.types[parameter]] |= objects
        return extents

    def get_argument_types(self, occurrence: AtomOccurrence) -> list[Parameter]:
        return [self.types[occurrence[0], term] for term in occurrence[1][1:]]

    def _do_types_overlap(self, first: Parameter, second: Parameter) -> bool:
        """An empty type, which belongs to a schema without edges, overlaps every type."""
        left, right = self.extents[first], self.extents[second]
        return not left or not right or not left.isdisjoint(right)

    def _merge_occurrences(self, *, fluent: bool, can_merge: Callable[[Parameter, Parameter], bool]) -> bool:
        """Unify occurrences of one predicate whose argument types all `can_merge`, until a type changes."""
        for first, second in combinations(self.occurrences, 2):
            if first[1][0] == second[1][0] and (first[1][0] in self.fluents) == fluent:
                pairs = list(zip(*map(self.get_argument_types, (first, second)), strict=True))
                if all(can_merge(*pair) for pair in pairs):
                    self.predicates.union(first, second)
                    if sum(self.types.union(*pair) for pair in pairs):
                        return True
        return False

    def _merge_overlapping_types(self) -> bool:
        return any(
            self.types.union(first, second)
            for first, second in combinations(self.extents, 2)
            if self.extents[first] & self.extents[second]
        )

    def _merge_static_occurrences(self) -> bool:
        """A static predicate can be duplicated, so it never merges two types of fluent predicates."""
        occurrences = [occurrence for occurrence in self.occurrences if occurrence[1][0] in self.fluents]
        fluent_types = {name for occurrence in occurrences for name in self.get_argument_types(occurrence)}

        def can_merge(first: Parameter, second: Parameter) -> bool:
            are_both_fluent = {first, second} <= fluent_types
            return first == second or (not are_both_fluent and self._do_types_overlap(first, second))

        return self._merge_occurrences(fluent=False, can_merge=can_merge)

    def _merge_compared_types(self) -> bool:
        """Merge two types if an inequality between them excludes an action: distinct types are disjoint."""
        for schema in self.rewriter.domain.schemas:
            types = {variable: self.types[schema.name, variable] for variable in schema.variables}
            inequalities = [
                literal
                for literal in schema.preconditions
                if self.spans_types(schema, literal)
                and self._do_types_overlap(*map(types.__getitem__, literal.atom[1:]))
            ]
            if not inequalities:
                continue
            relaxed = replace(schema, preconditions=tuple(set(schema.preconditions).difference(inequalities)))
            for index, table in enumerate(self.rewriter.tables):
                for action in table.find_applicable_actions(self.rewriter.domain, relaxed):
                    binding = dict(zip(schema.variables, action[1:], strict=True))
                    if all((index, binding[name]) in self.extents[types[name]] for name in binding):
                        for (_, first, second), _ in inequalities:
                            if binding[first] == binding[second]:
                                return self.types.union(types[first], types[second])
        return False

    def spans_types(self, schema: Schema, literal: Literal) -> bool:
        return literal.atom[0] == "=" and len(set(self.get_argument_types((schema.name, literal.atom)))) > 1


def apply_type_inference(rewriter: ModelRewriter, keep_objects: bool) -> ModelRewriter:
    """Type the parameters, split predicates and objects by type, and drop the objects that no edge needs."""
    inference = TypeInference(rewriter, keep_objects)
    type_names = {type_name: f"type{index}" for index, type_name in enumerate(inference.extents, 1)}
    class_to_name: dict[AtomOccurrence, str] = {}
    predicates: dict[str, tuple[str, ...]] = {}
    origins: defaultdict[str, list[str]] = defaultdict(list)
    for occurrence in inference.occurrences:
        if inference.predicates[occurrence] not in class_to_name:
            old = occurrence[1][0]
            name = f"{old}{SUFFIX_SEPARATOR}{len(origins[old]) + 1}" if origins[old] else old
            class_to_name[inference.predicates[occurrence]] = name
            origins[old].append(name)
            predicates[name] = tuple(map(type_names.__getitem__, inference.get_argument_types(occurrence)))

    def rewrite(schema: Schema, literal: Literal) -> Literal | None:
        atom = literal.atom
        if atom[0] == "=":
            return None if inference.spans_types(schema, literal) else literal
        return Literal((class_to_name[inference.predicates[schema.name, atom]], *atom[1:]), literal.positive)

    def retype_schema(schema: Schema) -> Schema:
        types = [type_names[inference.types[schema.name, name]] for name in schema.variables]
        return replace(schema, parameters=tuple(zip(schema.variables, types, strict=True)))

    schemas = rewriter.map_literals(rewrite).map_schemas(retype_schema).domain.schemas
    domain = Domain(rewriter.domain.name, predicates, schemas, dict.fromkeys(type_names.values(), "object"))
    tables = []
    for index, table in enumerate(rewriter.tables):
        copies = [
            (name, type_names[type_name])
            for type_name, extent in inference.extents.items()
            for name in table.objects
            if (index, name) in extent
        ]
        names = {copy: copy[0] if keep_objects else f"o{position}" for position, copy in enumerate(copies, 1)}
        tables.append(_retype_table(table, domain, names, origins))
    return ModelRewriter(domain, tuple(tables))


def _retype_table(
    table: TruthTable, domain: Domain, names: dict[tuple[str, str], str], origins: dict[str, list[str]]
) -> TruthTable:
    """`names` maps an object and a type to a new object. `origins` maps a predicate to its splits."""
    columns = {}
    for atom, nodes in table.columns.items():
        for predicate in origins.get(atom[0], ()):
            copies = list(zip(atom[1:], domain.predicates[predicate], strict=True))
            if all(copy in names for copy in copies):
                columns[(predicate, *map(names.__getitem__, copies))] = nodes
    types = {schema.name: [type_name for _, type_name in schema.parameters] for schema in domain.schemas}
    actions = {
        old: (name, *map(names.__getitem__, zip(arguments, types[name], strict=True)))
        for old, (name, *arguments) in table.actions.items()
    }
    objects = {name: type_name for (_, type_name), name in names.items()}
    return TruthTable(table.source_instance, objects, columns, actions)
