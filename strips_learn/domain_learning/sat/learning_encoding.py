"""The clauses under which unknown schemas generate the encoded part of a graph."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, product
from typing import NamedTuple

from strips_learn.domain_learning.sat import schema_encoding
from strips_learn.domain_learning.sat.schema_encoding import LiftedAtom, ParameterGroup, SchemaVariables
from strips_learn.graph_encoding.lazy_encoding import LazyGraphEncoding
from strips_learn.model import Action, Atom, Edge, Model, StateGraph
from strips_learn.solvers.sat_formula import FALSE, TRUE, Assignment, Formula, decode_one_hot

type AtomValues = dict[LiftedAtom, tuple[int, int]]
"""For each lifted atom of an edge, its literals in the source state and in the target state."""
type FailureLiterals = dict[tuple[tuple[int, ...], tuple[int, ...]], list[int]]
"""For parameters and their arguments, literals that imply that a precondition on exactly these is false."""


class EdgeVariables(NamedTuple):
    """The ground action of an edge."""

    schemas: Sequence[SchemaVariables]
    schema_selectors: Sequence[int]
    """A one-hot vector over `schemas`."""
    arguments: Sequence[list[int]]
    """For each parameter, a one-hot vector over objects. An inactive parameter has object 0."""

    def decode_action(self, assignment: Assignment) -> tuple[SchemaVariables, tuple[int, ...]]:
        schema = self.schemas[decode_one_hot(self.schema_selectors, assignment)]
        return schema, tuple([decode_one_hot(one_hot, assignment) for one_hot in self.arguments])


class LearningEncoding(LazyGraphEncoding):
    """A state lists its atoms by predicate, then by arguments, the last one varying fastest.

    Each type has `object_count` objects. Edges keep the ground actions that they have in `reference`.
    """

    def __init__(
        self,
        formula: Formula,
        schemas: schema_encoding.SchemaEncoding,
        graph: StateGraph,
        object_count: int,
        seed: int,
        reference: Model | None,
    ):
        self.schemas, self.object_count = schemas, object_count
        self._predicate_slices: list[slice] = []
        start = 0
        for predicate in schemas.predicates:
            self._predicate_slices.append(slice(start, start := start + object_count**predicate.arity))
        super().__init__(formula, graph, start, seed)
        self.edge_variables: dict[int, EdgeVariables] = {}
        self._exhaustive_pairs: set[tuple[int, SchemaVariables]] = set()
        types, objects = range(schemas.space.max_types), range(object_count)
        self._object_names = [[f"o{type_index}-{index}" for index in objects] for type_index in types]
        self.existence_literals = [formula.create_variables(object_count) for _ in types]
        self._object_usage_literals = [[FALSE] * object_count for _ in types]
        self._allowed_arguments = {s: self._encode_static_relations(s) for s in schemas.all_schemas}
        self._fixed_actions = list(self._index_actions(reference)) if reference else []

    def _index_actions(self, model: Model) -> Iterator[tuple[SchemaVariables, dict[int, int]]]:
        """For each edge, yield its schema in `model` and the object index of each parameter index."""
        variables = {schema.name: schema.variables for schema in model.domain.schemas}
        indices = {name: index for names in self._object_names for index, name in enumerate(names)}
        for name, *objects in next((i.actions for i in model.instances if i.graph is self.graph), ()):
            parameters = map(schema_encoding.PARAMETER_NAMES.index, variables[name])
            pairs = zip(parameters, objects, strict=True)
            yield self.schemas.name_to_schema[name], {index: indices[item] for index, item in pairs}

    def _encode_static_relations(self, schema: SchemaVariables) -> dict[ParameterGroup, list[int]]:
        """For each group, encode which arguments its types, inequality and static precondition allow."""
        formula, size, clauses = self.formula, self.object_count, self.formula.clauses
        allowed = {}
        for group, static in schema.static_preconditions.items():
            allowed[group] = formula.create_variables(size ** len(group))
            if len(group) == 2:
                same_type = schema.same_type[group]
                for index, pair in enumerate(allowed[group]):
                    if index % (size + 1) == 0:  # Both arguments have the same object index.
                        clauses += [(static, pair, same_type), (-pair, -same_type)]
                    else:
                        clauses.append((static, pair))
                continue
            active, (first, *others) = schema.active_parameters[group[0]], allowed[group]
            clauses += [(active, first), *((active, -member) for member in others)]
            for has_type, objects in zip(schema.types[group[0]], self.existence_literals, strict=True):
                for member, exists in zip(allowed[group], objects, strict=True):
                    clauses += [(-has_type, -member, exists), (-has_type, static, -exists, member)]
        return allowed

    def expand_nodes(self, nodes: Sequence[int]) -> None:
        """Refinement would close a long cycle only after a large tree, which too many models fit."""
        super().expand_nodes(self.graph_index.find_long_cycle(nodes[0]) or nodes)

    def create_state_variables(self, entry_edge: int | None) -> list[int]:
        state = super().create_state_variables(entry_edge)
        for predicate, span in enumerate(self._predicate_slices):
            if self.schemas.predicates[predicate].is_functional:
                for start in range(span.start, span.stop, self.object_count):
                    self.formula.add_at_most_one(state[start : start + self.object_count])
        for predicate, exact in self.schemas.exact_projections.items():
            arity, _, _, source, dropped = self.schemas.predicates[predicate]
            assert source is not None
            stride = self.object_count ** (arity - dropped)
            atoms = state[self._predicate_slices[source]]
            for index, projected in enumerate(state[self._predicate_slices[predicate]]):
                start = index // stride * stride * self.object_count + index % stride
                sources = atoms[start : start + stride * self.object_count : stride]
                self.formula.clauses += [(-projected, *sources), *((-atom, projected) for atom in sources)]
                if exact != TRUE:
                    self.formula.clauses += [(-exact, -a, -b) for a, b in combinations(sources, 2)]
        return state

    def _find_reverse_edge(self, edge: int) -> int | None:
        source, label, target = self.edges[edge]
        inverse = self.schemas.inverse.get(self.schemas.label_to_schemas[label][0])
        return self.graph_index.edge_to_index.get(Edge(target, inverse.label, source)) if inverse else None

    def _create_edge_variables(self, edge: int) -> None:
        label, formula = self.edges[edge].label, self.formula
        schemas = self.schemas.label_to_schemas[label]
        arguments = [formula.create_one_hot(self.object_count) for _ in schemas[0].active_parameters]
        steps = {edge: EdgeVariables(schemas, formula.create_one_hot(len(schemas)), arguments)}
        if (reverse := self._find_reverse_edge(edge)) is not None:
            if self.edges[reverse].label == label:
                arguments = [arguments[schema_encoding.swap_index(index)] for index in range(len(arguments))]
            inverses = map(self.schemas.inverse.__getitem__, schemas)
            selectors = dict(zip(inverses, steps[edge].schema_selectors, strict=True))
            schemas = self.schemas.label_to_schemas[self.edges[reverse].label]
            steps[reverse] = EdgeVariables(schemas, [selectors[schema] for schema in schemas], arguments)
        self.edge_variables |= steps
        for step in steps.values():
            for schema, selector in zip(step.schemas, step.schema_selectors, strict=True):
                guard = () if selector == TRUE else (-selector,)
                formula.add_clause(-selector, schema.present)
                for group, allowed in self._allowed_arguments[schema].items():
                    tuples = product(*([-argument for argument in step.arguments[i]] for i in group))
                    for objects, is_allowed in zip(tuples, allowed, strict=True):
                        formula.clauses.append((*guard, *objects, is_allowed))

    def encode_edge(self, edge: int) -> None:
        if edge in self.edge_variables:
            return
        self._create_edge_variables(edge)
        step, reverse = self.edge_variables[edge], self._find_reverse_edge(edge)
        source, label, target = self.edges[edge]

        if not self._fixed_actions:
            self._break_object_symmetry(step)
        elif edge < len(self._fixed_actions):
            schema, arguments = self._fixed_actions[edge]
            self.formula.add_clause(step.schema_selectors[step.schemas.index(schema)])
            for parameter, index in arguments.items():
                is_active = schema.active_parameters[parameter]
                self.formula.add_clause(-is_active, step.arguments[parameter][index])
        values: AtomValues = {}
        for predicate, span in enumerate(self._predicate_slices):
            before, after = self.states[source][span], self.states[target][span]
            self._encode_frame_axioms((predicate,), before, after, step, values)
        self._encode_schema_literals(step, values)
        if reverse is not None:
            rename = schema_encoding.swap_index if self.edges[reverse].label == label else int
            reverse_values = {(atom[0], *map(rename, atom[1:])): pair[::-1] for atom, pair in values.items()}
            self._encode_schema_literals(self.edge_variables[reverse], reverse_values)

    def _break_object_symmetry(self, step: EdgeVariables) -> None:
        """Require the objects of each type to be indexed in the order of their first use as an argument."""
        formula = self.formula
        for parameter, arguments in enumerate(step.arguments):
            for type_index, before in enumerate(self._object_usage_literals):
                types = [schema.types[parameter][type_index] for schema in step.schemas]
                has_type = formula.encode_multiplexer(step.schema_selectors, types)
                after = [*formula.create_variables(self.object_count - 1), FALSE]
                self._object_usage_literals[type_index] = after
                for (argument, successor), old, new in zip(pairwise(arguments), before, after, strict=False):
                    formula.clauses += [(-new, old, has_type), (-new, old, argument)]
                    formula.add_clause(-successor, -has_type, old)
                    formula.clauses += [(-old, new), (-has_type, -argument, new)]

    def _encode_frame_axioms(
        self,
        prefix: LiftedAtom,
        before: list[int],
        after: list[int],
        step: EdgeVariables,
        values: AtomValues,
        guard: tuple[int, ...] = (),
    ) -> None:
        """Relate the source and target values of the ground atoms that match `prefix`.

        The atoms form one row per value of the next argument. Each parameter selects a row, which is encoded
        recursively, and a row without effects is unchanged. `values` receives each complete lifted atom.
        """
        formula, size = self.formula, self.object_count
        clauses = formula.clauses
        if len(prefix) > self.schemas.predicates[prefix[0]].arity:
            values[prefix] = before[0], after[0]
            if len(prefix) == 1 and prefix[0] not in self.schemas.exact_projections:
                has_effect = self._get_effect_literal(step, prefix)
                clauses += [(has_effect, -before[0], after[0]), (has_effect, before[0], -after[0])]
            return
        width = len(before) // size
        row_effects: list[list[int]] = []
        for parameter, arguments in enumerate(step.arguments):
            next_prefix = (*prefix, parameter)
            if next_prefix not in step.schemas[0].effect_prefixes:
                continue
            rows = formula.create_variables(width), formula.create_variables(width)
            guards = [-argument for argument in arguments for _ in range(width)]
            for row, atoms in zip(rows, (before, after), strict=True):
                for unselected, selected, atom in zip(guards, row * size, atoms, strict=True):
                    clauses += ((unselected, -selected, atom), (unselected, selected, -atom))
            has_effect = self._get_effect_literal(step, next_prefix)
            self._encode_frame_axioms(next_prefix, *rows, step, values, (-has_effect,))
            if prefix[0] in self.schemas.exact_projections:
                continue
            row_effects.append(formula.create_variables(size))
            for changed, argument in zip(row_effects[-1], arguments, strict=True):
                clauses += ((-changed, argument), (-changed, has_effect), (changed, -argument, -has_effect))
        if prefix[0] in self.schemas.exact_projections:
            return
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            causes = (*guard, *[changed[index // width] for changed in row_effects])
            clauses += ((-old, new, *causes), (old, -new, *causes))

    def _get_effect_literal(self, step: EdgeVariables, prefix: LiftedAtom) -> int:
        effects = [schema.effect_prefixes[prefix] for schema in step.schemas]
        return self.formula.encode_multiplexer(step.schema_selectors, effects)

    def _encode_schema_literals(self, step: EdgeVariables, values: AtomValues) -> None:
        clauses = self.formula.clauses
        for schema, selector in zip(step.schemas, step.schema_selectors, strict=True):
            guard = () if selector == TRUE else (-selector,)
            for atom, (before, after) in values.items():
                clauses += (
                    (*guard, -schema.positive_preconditions[atom], before),
                    (*guard, -schema.negative_preconditions[atom], -before),
                    (*guard, -schema.adds[atom], after),
                    (*guard, -schema.deletes[atom], -after),
                )

    def forbid_spurious_action(self, node: int, action: Action) -> None:
        """Require every applicable ground action of the schema of `action` to be an edge of `node`."""
        schema = self.schemas.name_to_schema[action[0]]
        if (node, schema) in self._exhaustive_pairs:
            return
        self._exhaustive_pairs.add((node, schema))
        formula, size = self.formula, self.object_count
        reasons = self._encode_precondition_failures(schema, self.states[node])
        edges = [edge for edge in self.outgoing[node] if self.edges[edge].label == schema.label]
        steps = [self.edge_variables[edge] for edge in edges]
        selectors = [step.schema_selectors[step.schemas.index(schema)] for step in steps]
        # For each argument prefix: literals that make it inapplicable, and whether each edge matches it.
        frontier: list[tuple[tuple[int, ...], list[int], list[int]]]
        frontier = [((), [-schema.present, *reasons.get(((), ()), [])], selectors)]
        subsets: list[tuple[int, ...]] = [()]
        for parameter in range(self.schemas.space.max_parameters):
            new_subsets = [(*subset, parameter) for subset in subsets]
            subsets += new_subsets
            next_frontier = []
            for objects, failures, matches in frontier:
                for last in range(size):
                    arguments = (*objects, last)
                    new_failures = [
                        failure
                        for subset in new_subsets
                        for failure in reasons.get((subset, tuple([arguments[i] for i in subset])), ())
                    ]
                    next_matches = []
                    for step, match in zip(steps, matches, strict=True):
                        argument = step.arguments[parameter][last]
                        next_matches.append(argument if match == TRUE else formula.create_variable())
                        if match != TRUE:
                            formula.clauses += ((-next_matches[-1], match), (-next_matches[-1], argument))
                    next_frontier.append((arguments, failures + new_failures, next_matches))
            frontier = next_frontier
        formula.clauses += [failures + matches for _, failures, matches in frontier]

    def _encode_precondition_failures(self, schema: SchemaVariables, state: list[int]) -> FailureLiterals:
        formula, objects = self.formula, range(self.object_count)
        failures: FailureLiterals = {}
        for group, allowed in self._allowed_arguments[schema].items():
            for arguments, is_allowed in zip(product(objects, repeat=len(group)), allowed, strict=True):
                failures[group, arguments] = [-is_allowed]
        for atom in self.schemas.atoms:
            subset = tuple(sorted(atom[1:]))
            order = [atom.index(parameter, 1) - 1 for parameter in subset]
            values = state[self._predicate_slices[atom[0]]]
            positive, negative = schema.positive_preconditions[atom], schema.negative_preconditions[atom]
            tuples = product(objects, repeat=len(subset))
            violations = formula.create_variables(len(values))
            for arguments, value, is_violated in zip(tuples, values, violations, strict=True):
                formula.clauses += ((-is_violated, value, positive), (-is_violated, -value, negative))
                failures.setdefault((subset, tuple([arguments[i] for i in order])), []).append(is_violated)
        for key, literals in failures.items():
            if len(literals) > 2:
                failures[key] = [formula.create_variable()]
                formula.add_clause(-failures[key][0], *literals)
        return failures

    def decode(self, assignment: Assignment) -> tuple[dict[str, str], set[Atom], list[tuple[int, Atom]]]:
        """Include only the objects and static atoms that some edge needs."""
        actions = dict.fromkeys(step.decode_action(assignment) for step in self.edge_variables.values())
        objects, static_atoms = {}, set()
        for schema, arguments in actions:
            names = {}
            for parameter, one_hot in enumerate(schema.types):
                if assignment(schema.active_parameters[parameter]):
                    type_index = decode_one_hot(one_hot, assignment)
                    names[parameter] = self._object_names[type_index][arguments[parameter]]
                    objects[names[parameter]] = schema_encoding.TYPE_NAMES[type_index]
            for group, has_static in schema.static_preconditions.items():
                if assignment(has_static):
                    static_atoms.add((schema.format_static_name(group), *map(names.__getitem__, group)))
        atoms = []
        for predicate, types in enumerate(self.schemas.argument_types):
            if assignment(self.schemas.used_predicates[predicate]):
                columns = [self._object_names[decode_one_hot(one_hot, assignment)] for one_hot in types]
                for index, terms in enumerate(product(*columns), self._predicate_slices[predicate].start):
                    if len(objects.keys() & terms) == len(terms):
                        atoms.append((index, (f"p{predicate}", *terms)))
        return dict(sorted(objects.items())), static_atoms, atoms
