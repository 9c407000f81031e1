"""The variables that describe the schemas of a space, and the clauses that do not depend on a graph.

A lifted atom is a predicate index followed by distinct parameter indices. Parameters of one type denote
distinct objects. Objects are indexed within their type.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations

from strips_learn.domain_learning.domain_builder import DomainBuilder, IndexedLiteral
from strips_learn.domain_learning.hypothesis_space import MAX_BOUNDS, HypothesisSpace
from strips_learn.domain_learning.ranking import ModelStructure
from strips_learn.model import Domain
from strips_learn.solvers.sat_formula import FALSE, TRUE, Assignment, Formula, decode_one_hot
from strips_learn.utils.grouping import group_pairs

type LiftedAtom = tuple[int, ...]
type ParameterGroup = tuple[int, ...]
"""One or two parameters, on which a schema may have a static precondition."""

PARAMETER_NAMES = ("?x", "?y", "?z", "?u", "?v")
TYPE_NAMES = tuple(f"t{index}" for index in range(MAX_BOUNDS["types"]))


def swap_index(index: int, first: int = 0) -> int:
    """Apply to `index` the transposition of `first` and `first + 1`."""
    return {first: first + 1, first + 1: first}.get(index, index)


def swap_parameters(atom: LiftedAtom, first: int = 0) -> LiftedAtom:
    return (atom[0], *(swap_index(parameter, first) for parameter in atom[1:]))


@dataclass(eq=False)
class SchemaVariables:
    label: str
    present: int
    active_parameters: list[int]
    """For each parameter, whether the schema has it."""
    types: list[list[int]]
    adds: dict[LiftedAtom, int]
    deletes: dict[LiftedAtom, int]
    name: str = ""
    positive_preconditions: dict[LiftedAtom, int] = field(default_factory=dict)
    negative_preconditions: dict[LiftedAtom, int] = field(default_factory=dict)
    static_preconditions: dict[ParameterGroup, int] = field(default_factory=dict)
    effect_prefixes: dict[LiftedAtom, int] = field(default_factory=dict)
    """For each prefix of a lifted atom, whether some effect has that prefix."""
    same_type: dict[ParameterGroup, int] = field(default_factory=dict)
    moves_predicate: list[int] = field(default_factory=list)
    """For each relation, whether the schema both adds and deletes it."""

    def format_static_name(self, group: ParameterGroup) -> str:
        return f"s-{self.name}-{''.join(map(str, group))}"

    @property
    def static_weights(self) -> list[int]:
        return [is_present for group, is_present in self.static_preconditions.items() for _ in group]


class SchemaEncoding:
    """`formula` holds the clauses, and is copied into each solver.

    `inverse` maps a schema to the one that reverses it with the same arguments. If both have the same label,
    the first two arguments are swapped. `free_schemas` are those whose effects are not derived from another.
    """

    def __init__(self, space: HypothesisSpace, labels: Sequence[str], inverse: Mapping[str, str]):
        self.formula, self.space, self.predicates = Formula(), space, space.predicates
        parameters = range(space.max_parameters)
        self.atoms: list[LiftedAtom] = [
            (index, *arguments)
            for index, predicate in enumerate(self.predicates)
            for arguments in permutations(parameters, predicate.arity)
        ]
        self.parameter_groups = [group for size in (1, 2) for group in combinations(parameters, size)]
        self.argument_types: list[list[list[int]]] = []
        self.exact_projections: dict[int, int] = {}
        """For each projection, whether each of its atoms has at most one true source atom."""
        self._projection_sources: dict[LiftedAtom, list[LiftedAtom]] = {}
        self._declare_predicates()
        self.free_atoms = [atom for atom in self.atoms if atom[0] not in self.exact_projections]
        self.label_to_schemas: dict[str, list[SchemaVariables]] = {label: [] for label in labels}
        self.inverse: dict[SchemaVariables, SchemaVariables] = {}
        self.free_schemas: list[SchemaVariables] = []
        self.name_to_schema: dict[str, SchemaVariables] = {}
        for label in labels:
            while len(self.label_to_schemas[label]) < space.max_schemas_per_label:
                self._create_schema(label, inverse.get(label) if space.assumes_inverse_labels else None)
        self.all_schemas = list(self.name_to_schema.values())
        self.structure = ModelStructure(
            functions={f"p{index}" for index, slot in enumerate(self.predicates) if slot.is_functional},
            projections={f"p{index}" for index in self.exact_projections},
            inverse_schemas={schema.name for schema in self.all_schemas if schema not in self.free_schemas},
        )
        self.used_predicates = [
            self.formula.encode_or(s.effect_prefixes.get((index,), FALSE) for s in self.free_schemas)
            for index in range(len(self.predicates))
        ]
        self.precondition_literals: tuple[int, ...] = ()
        """For each schema and atom, whether the schema tests it."""
        self.prevail_literals: tuple[int, ...] = ()
        """For each schema and atom, whether the schema tests it without changing it."""
        for schema in self.all_schemas:
            self._declare_preconditions(schema)
            self._encode_consistency(schema)
            self._encode_bounds(schema)
        self._encode_predicate_constraints()

    def _encode_predicate_constraints(self) -> None:
        formula, space = self.formula, self.space
        if space.requires_all_predicates:
            pairs = list(zip(self.used_predicates, self.predicates, strict=True))
            formula.clauses += [(used,) for used, slot in pairs if slot.arity == 2]
            relations = [used for used, slot in pairs if slot.is_relation]
            formula.add_clause(*relations or [TRUE])
        for types in self.argument_types if space.requires_distinct_argument_types else ():
            if len(types) == 2:
                formula.clauses += [(-first, -second) for first, second in zip(*types, strict=True)]
        if space.bounds.predicates:
            self._add_at_most(self.used_predicates, space.bounds.predicates)

    def _add_at_most(self, literals: Sequence[int], limit: int) -> None:
        self.formula.add_clause(self.formula.encode_at_most(literals, limit)[-1])

    def _declare_predicates(self) -> None:
        formula, argument_types = self.formula, self.argument_types
        for index, (arity, _, _, source, dropped) in enumerate(self.predicates):
            if source is None:
                argument_types.append([formula.create_one_hot(self.space.max_types) for _ in range(arity)])
                continue
            argument_types.append(argument_types[source][:dropped] + argument_types[source][dropped + 1 :])
            self.exact_projections[index] = TRUE if dropped == arity else formula.create_variable()
            for atom in self.atoms:
                if atom[0] == source:
                    projected = (index, *atom[1 : dropped + 1], *atom[dropped + 2 :])
                    self._projection_sources.setdefault(projected, []).append(atom)

    def _create_schema(self, label: str, inverse_label: str | None) -> None:
        """The schemas of a self-inverse label are inverse pairs or self-inverse schemas."""
        formula, space = self.formula, self.space
        remaining_count = space.max_schemas_per_label - len(self.label_to_schemas[label])
        is_unpaired = remaining_count == 1 or space.max_schemas_per_label == 2
        is_self_inverse = inverse_label == label and is_unpaired
        present = TRUE if space.max_schemas_per_label == 1 else formula.create_variable()
        active = formula.create_variables(space.max_parameters)
        types = [formula.create_variables(space.max_types) for _ in active]
        adds, deletes = ({atom: formula.create_variable() for atom in self.free_atoms} for _ in range(2))
        if is_self_inverse:
            active[0] = active[1] = present
            types[1] = types[0]
            adds = {atom: FALSE if swap_parameters(atom) == atom else added for atom, added in adds.items()}
            deletes = {atom: adds[swap_parameters(atom)] for atom in adds}
        for atom, sources in self._projection_sources.items():
            added = formula.encode_or(adds[source] for source in sources)
            deleted = formula.encode_or(deletes[source] for source in sources)
            adds[atom] = formula.encode_and([self.exact_projections[atom[0]], added, -deleted])
            deletes[atom] = formula.encode_and([self.exact_projections[atom[0]], -added, deleted])
        schema = self._register_schema(SchemaVariables(label, present, active, types, adds, deletes))
        self.free_schemas.append(schema)
        if is_self_inverse:
            self.inverse[schema] = schema
        elif inverse_label is not None:
            if inverse_label == label:
                active, types = [*active[1::-1], *active[2:]], [*types[1::-1], *types[2:]]
                adds = {atom: adds[swap_parameters(atom)] for atom in self.atoms}
                deletes = {atom: deletes[swap_parameters(atom)] for atom in self.atoms}
            inverse = SchemaVariables(inverse_label, present, active, types, deletes, adds)
            self._register_schema(inverse)
            self.inverse |= {schema: inverse, inverse: schema}

    def _register_schema(self, schema: SchemaVariables) -> SchemaVariables:
        prefix_to_effects = group_pairs(
            (atom[:length], effect)
            for atom in self.atoms
            for length in range(1, len(atom) + 1)
            for effect in (schema.adds[atom], schema.deletes[atom])
        )
        for prefix, effects in prefix_to_effects.items():
            schema.effect_prefixes[prefix] = self.formula.encode_or(effects)
        schema.name = f"a{len(self.name_to_schema)}"
        self.name_to_schema[schema.name] = schema
        self.label_to_schemas[schema.label].append(schema)
        return schema

    def _declare_preconditions(self, schema: SchemaVariables) -> None:
        formula = self.formula
        for atom in self.atoms:
            schema.positive_preconditions[atom] = formula.create_variable()
            if self.predicates[atom[0]].is_functional and len(atom) > 2:
                schema.negative_preconditions[atom] = schema.adds[atom]
            else:
                schema.negative_preconditions[atom] = formula.create_variable()
        for group in self.parameter_groups:
            schema.static_preconditions[group] = formula.create_variable()
            if len(group) == 2:
                type_pairs = zip(*(schema.types[parameter] for parameter in group), strict=True)
                schema.same_type[group] = formula.encode_or(map(formula.encode_and, type_pairs))

    def _encode_consistency(self, schema: SchemaVariables) -> None:
        """Require consistent, well-typed literals, and an occurrence of each parameter."""
        formula, clauses = self.formula, self.formula.clauses
        uses: list[list[int]] = [[] for _ in schema.active_parameters]
        for atom in self.atoms:
            adds, deletes = schema.adds[atom], schema.deletes[atom]
            positive, negative = schema.positive_preconditions[atom], schema.negative_preconditions[atom]
            clauses += [(-adds, -deletes), (-positive, -negative), (-adds, -positive), (-deletes, -negative)]
            if not self.predicates[atom[0]].allows_redundant_effects:
                clauses += [(-adds, negative), (-deletes, positive)]
            mentioned = formula.encode_or([adds, deletes, positive, negative])
            clauses += [(-mentioned, self.used_predicates[atom[0]]), (-mentioned, schema.present)]
            changed = schema.effect_prefixes[atom]
            use = mentioned if self.space.allows_precondition_only_parameters else changed
            for parameter, argument_types in zip(atom[1:], self.argument_types[atom[0]], strict=True):
                uses[parameter].append(use)
                for has_type, required in zip(schema.types[parameter], argument_types, strict=True):
                    clauses += [(-mentioned, -has_type, required), (-mentioned, has_type, -required)]
        for active, types, occurrences in zip(schema.active_parameters, schema.types, uses, strict=True):
            clauses += [(-active, *types), (-active, *occurrences)]
            formula.add_at_most_one([-active, *types])
        for group, is_present in schema.static_preconditions.items():
            clauses += [(-is_present, schema.active_parameters[parameter]) for parameter in group]
        for prefix in schema.effect_prefixes:
            if self.predicates[prefix[0]].is_functional and len(prefix) == self.predicates[prefix[0]].arity:
                row = [atom for atom in self.atoms if atom[:-1] == prefix]
                formula.add_at_most_one([schema.adds[atom] for atom in row])
                formula.add_at_most_one([schema.positive_preconditions[atom] for atom in row])
        for atom, sources in self._projection_sources.items():
            is_exact, required_true = self.exact_projections[atom[0]], schema.positive_preconditions
            for variables in (schema.adds, required_true):
                clauses += [(-is_exact, -variables[a], -variables[b]) for a, b in combinations(sources, 2)]
            clauses += [(-required_true[source], -schema.negative_preconditions[atom]) for source in sources]

    def _encode_bounds(self, schema: SchemaVariables) -> None:
        formula, space, changes = self.formula, self.space, schema.effect_prefixes
        self._add_at_most(schema.static_weights, space.max_static_arity)
        positive, negative = schema.positive_preconditions, schema.negative_preconditions
        tests = {atom: formula.encode_or([positive[atom], negative[atom]]) for atom in self.atoms}
        conditions = [formula.encode_and([test, -changes[atom]]) for atom, test in tests.items()]
        self.precondition_literals += tuple(tests.values())
        self.prevail_literals += tuple(conditions)
        if space.max_prevail_conditions is not None:
            self._add_at_most(conditions, space.max_prevail_conditions)
        if schema not in self.free_schemas:
            return
        for index, predicate in enumerate(self.predicates):
            if predicate.is_relation:
                atoms = [atom for atom in self.free_atoms if atom[0] == index]
                schema.moves_predicate.append(formula.encode_and(self._encode_any_effects(schema, atoms)))
        effects = [changes[atom] for atom in self.free_atoms]
        formula.add_clause(-schema.present, *effects)
        self._add_at_most(effects, space.max_effects)
        if space.bounds.effects:
            self._add_at_most([changes[atom] for atom in self.atoms], space.bounds.effects)
        if space.requires_balanced_effects:
            functional_atoms = [atom for atom in self.free_atoms if self.predicates[atom[0]].is_functional]
            added, deleted = self._encode_any_effects(schema, functional_atoms)
            formula.clauses += [(-added, deleted), (added, -deleted)]
        for first, second in combinations(self.free_atoms if space.requires_linked_effects else (), 2):
            if first[0] != second[0] and set(first[1:]).isdisjoint(second[1:]):
                formula.add_clause(-changes[first], -changes[second])
            elif self.predicates[first[0]].is_functional and self.predicates[second[0]].is_functional:
                formula.add_clause(-schema.adds[first], -schema.adds[second])
                formula.add_clause(-schema.deletes[first], -schema.deletes[second])

    def _encode_any_effects(self, schema: SchemaVariables, atoms: list[LiftedAtom]) -> list[int]:
        """Return two literals: whether `schema` adds any of `atoms`, and whether it deletes any."""
        encode_or = self.formula.encode_or
        return [encode_or(effects[atom] for atom in atoms) for effects in (schema.adds, schema.deletes)]

    def get_free_schemas(self, labels: Collection[str]) -> list[SchemaVariables]:
        """Return the free schemas that determine the effects of `labels`."""
        return [s for s in self.free_schemas if s.label in labels or self.inverse.get(s, s).label in labels]

    def get_skeleton_variables(self, schemas: Sequence[SchemaVariables]) -> list[int]:
        """Return the parameter and effect variables of `schemas`."""
        effects = [row[atom] for s in schemas for row in (s.adds, s.deletes) for atom in self.free_atoms]
        parameters = [active for schema in schemas for active in schema.active_parameters]
        return [variable for variable in dict.fromkeys(parameters + effects) if variable not in (TRUE, FALSE)]

    def get_precondition_variables(self, labels: Collection[str]) -> list[int]:
        return [
            variable
            for s in self.all_schemas
            if s.label in labels
            for variables in (s.positive_preconditions, s.negative_preconditions, s.static_preconditions)
            for variable in variables.values()
        ]

    def get_size_literals(self, schemas: Sequence[SchemaVariables]) -> list[int]:
        """Return literals whose sum is the skeleton size of `schemas`, as `ranking` defines it."""
        literals = [literal for s in schemas for literal in (*s.active_parameters, *s.moves_predicate)]
        weighted_atoms = [atom for atom in self.free_atoms for _ in atom[1:] or atom]
        return literals + [schema.effect_prefixes[atom] for schema in schemas for atom in weighted_atoms]

    def get_cost_literals(self) -> Iterator[list[int]]:
        """Yield, for each component of `Cost`, the literals whose sum it is."""
        yield [active for schema in self.all_schemas for active in schema.active_parameters]
        used = self.used_predicates
        yield [used[index] for index, slot in enumerate(self.predicates) for _ in range(1 + slot.arity)]
        yield [is_present for schema in self.all_schemas for is_present in schema.static_weights]
        yield [schema.effect_prefixes[atom] for schema in self.all_schemas for atom in self.atoms]
        yield self.get_precondition_variables(self.label_to_schemas)

    def decode_domain(self, assignment: Assignment) -> Domain:
        def decode_type(one_hot: list[int]) -> str:
            return TYPE_NAMES[decode_one_hot(one_hot, assignment)]

        def decode_literals(*polarities: Mapping[LiftedAtom, int]) -> list[IndexedLiteral]:
            return [
                (f"p{atom[0]}", atom[1:], sign)
                for sign, variables in zip((True, False), polarities, strict=True)
                for atom, variable in variables.items()
                if assignment(variable)
            ]

        used = [index for index, is_used in enumerate(self.used_predicates) if assignment(is_used)]
        builder = DomainBuilder({f"p{i}": tuple(map(decode_type, self.argument_types[i])) for i in used})
        for schema in (schema for schema in self.all_schemas if assignment(schema.present)):
            active = [i for i, is_active in enumerate(schema.active_parameters) if assignment(is_active)]
            types = {index: decode_type(schema.types[index]) for index in active}
            conditions = decode_literals(schema.positive_preconditions, schema.negative_preconditions)
            for group in self.parameter_groups:
                if assignment(schema.static_preconditions[group]):
                    conditions.append((schema.format_static_name(group), group, True))
                if assignment(schema.same_type.get(group, FALSE)):
                    conditions.append(("=", group, False))
            effects = decode_literals(schema.adds, schema.deletes)
            builder.add_schema(schema.name, types, conditions, effects, PARAMETER_NAMES)
        return builder.build()
