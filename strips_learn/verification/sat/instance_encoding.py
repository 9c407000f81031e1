"""The SAT encoding of an instance of a given domain that generates the expanded part of a graph.

Each sort has a fixed number of objects, plus an overflow value that represents any further object. If the
formula is unsatisfiable even with overflow values, no instance of any size exists.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice, product
from typing import NamedTuple

from strips_learn.formats.distinct_names import collect_names
from strips_learn.graph_encoding.lazy_encoding import LazyGraphEncoding
from strips_learn.model import Action, Atom, Domain, Literal, Schema, StateGraph
from strips_learn.model.strips import bind_atom
from strips_learn.solvers.sat_formula import FALSE, TRUE, Assignment, Formula
from strips_learn.verification.sat.sort_inference import get_term_position, infer_sorts, is_subtype


def generate_object_names(domain: Domain) -> Iterator[str]:
    """Generate o1, o2 and so on, without the names that `domain` declares."""
    declared = collect_names(domain)
    return (name for number in count(1) if (name := f"o{number}") not in declared)


class SchemaChoice(NamedTuple):
    """One schema as the action of one edge."""

    schema: Schema
    selector: int
    arguments: dict[str, dict[str, int]]
    """For each variable and object, whether it is the argument."""
    effects: list[dict[Atom, list[int]]]
    """For each effect and ground atom, the literals whose conjunction grounds the effect to that atom."""
    no_op_literals: list[int]
    """For each effect, a literal that is true only if it changes nothing."""


class InstanceEncoding(LazyGraphEncoding):
    def __init__(
        self,
        formula: Formula,
        domain: Domain,
        labels: Mapping[str, str],
        graph: StateGraph,
        sizes: Sequence[int],
        seed: int,
    ):
        self.domain, self.labels = domain, labels
        self.sorts, self._position_to_sort = infer_sorts(domain)
        names = generate_object_names(domain)
        self.fresh_objects = [list(islice(names, size)) for size in sizes]
        self.objects = [
            [*sort.constants, *new] for sort, new in zip(self.sorts, self.fresh_objects, strict=True)
        ]
        self.existence_literals = [formula.create_variables(size + 1) for size in sizes]
        """For each sort and k, whether more than k of its new objects are in use."""
        self._object_usage_literals = [[FALSE] * (size + 1) for size in sizes]
        self._types = {name: {type_name: TRUE} for name, type_name in domain.constants.items()}
        self._existence = dict.fromkeys(domain.constants, TRUE)
        for sort, new, exists in zip(self.sorts, self.fresh_objects, self.existence_literals, strict=True):
            self._existence |= zip(new, exists, strict=False)
            self._types |= {
                name: dict(zip(sort.types, formula.create_one_hot(len(sort.types)), strict=True))
                for name in new
            }
        literals = [literal for s in domain.schemas for literal in (*s.preconditions, *s.effects)]
        used = sorted({atom[0] for atom, _ in literals} - {"="})
        self._negated = {atom[0] for s in domain.schemas for atom, sign in s.preconditions if not sign}
        fluents = self._fluents = domain.fluents
        self._atoms = {name: list(self._enumerate_ground_atoms(name)) for name in used}
        self._atom_to_index = {
            atom: index for index, atom in enumerate(a for p in used if p in fluents for a in self._atoms[p])
        }
        self._static = {
            atom: formula.create_variable() for p in used if p not in fluents for atom in self._atoms[p]
        }
        self._schema_choices: dict[int, list[SchemaChoice]] = {}
        self._watched_actions: dict[Action, set[int]] = {}
        self._conjunctions: dict[tuple[int, ...], int] = {}
        self.object_counts = tuple(sizes)
        self.assumptions: list[int] = []
        """The assumption literals of heuristics."""
        self.goal_literal = formula.create_variable()
        """The assumption that some conjunction holds in exactly the goal nodes."""
        super().__init__(formula, graph, len(self._atom_to_index), seed)

    def _enumerate_ground_atoms(self, predicate: str) -> Iterator[Atom]:
        positions = range(len(self.domain.predicates[predicate]))
        return product(
            [predicate],
            *(self.objects[self._position_to_sort["predicate", predicate, index]] for index in positions),
        )

    def _get_schemas(self, label: str) -> list[Schema]:
        return [schema for schema in self.domain.schemas if self.labels[schema.name] == label]

    def _get_atom_literal(self, atom: Atom, state: list[int]) -> int:
        if atom[0] == "=":
            return TRUE if atom[1] == atom[2] else FALSE
        return self._static.get(atom) or state[self._atom_to_index[atom]]

    def _get_type_literals(self, name: str, expected: str) -> list[int]:
        return [
            literal
            for type_name, literal in self._types[name].items()
            if is_subtype(self.domain, type_name, expected)
        ]

    def _encode_conjunction(self, literals: Sequence[int]) -> int:
        """Return a literal that implies each of `literals`."""
        key = tuple([literal for literal in literals if literal != TRUE])
        if len(key) <= 1:
            return key[0] if key else TRUE
        if key not in self._conjunctions:
            self._conjunctions[key] = result = self.formula.create_variable()
            self.formula.clauses += [(-result, literal) for literal in key]
        return self._conjunctions[key]

    def get_relaxation_literals(self) -> list[int]:
        return [usage[-1] for usage in self._object_usage_literals]

    def count_used_objects(self, assignment: Assignment) -> tuple[int, ...]:
        """Return, for each sort, how many fresh objects are an argument of some edge in `assignment`."""
        return tuple(sum(map(assignment, usage)) for usage in self._object_usage_literals)

    def create_state_variables(self, entry: int | None) -> list[int]:
        """A node shares the variables of the predicates that the edge into it cannot change."""
        if entry is None:
            return super().create_state_variables(entry)
        source, label, _ = self.edges[entry]
        changing = {atom[0] for schema in self._get_schemas(label) for atom, _ in schema.effects}
        return [
            self.formula.create_variable() if atom[0] in changing else shared
            for atom, shared in zip(self._atom_to_index, self.states[source], strict=True)
        ]

    def _encode_argument(
        self, schema: Schema, variable: str, type_name: str, selector: int
    ) -> dict[str, int]:
        """Encode a one-hot argument. Fresh objects are numbered by first use, to break symmetries."""
        formula, sort = self.formula, self._position_to_sort[get_term_position(schema.name, variable)]
        values = formula.create_variables(len(self.objects[sort]) + 1)
        formula.add_clause(-selector, *values)
        formula.add_at_most_one([-selector, *values])
        before, new = self._object_usage_literals[sort], values[len(self.sorts[sort].constants) :]
        after = self._object_usage_literals[sort] = formula.create_variables(len(new))
        for value, was_used, is_used, exists in zip(
            new, before, after, self.existence_literals[sort], strict=True
        ):
            formula.clauses += [
                (-is_used, was_used, value),
                (-was_used, is_used),
                (-value, is_used),
                (-value, exists),
            ]
        formula.clauses += [(-value, was_used) for value, was_used in zip(new[1:], before, strict=False)]
        arguments = dict(zip(self.objects[sort], values, strict=False))
        formula.clauses += [
            (-value, *self._get_type_literals(name, type_name)) for name, value in arguments.items()
        ]
        return arguments

    @staticmethod
    def _enumerate_groundings(
        atom: Atom, selector: int, arguments: Mapping[str, dict[str, int]]
    ) -> dict[Atom, list[int]]:
        variables = [term for term in dict.fromkeys(atom[1:]) if term in arguments]
        if not variables:
            return {atom: [selector]}
        values = map(list, product(*(arguments[variable].values() for variable in variables)))
        ranges = [arguments[variable] for variable in variables]
        if variables == list(atom[1:]):
            return dict(zip(product(atom[:1], *ranges), values, strict=True))
        bindings = (dict(zip(variables, row, strict=True)) for row in product(*ranges))
        return dict(zip((bind_atom(atom, binding) for binding in bindings), values, strict=True))

    def encode_edge(self, edge: int) -> None:
        source, _, target = self.edges[edge]
        choices = self._schema_choices[edge] = [
            choice._replace(no_op_literals=[]) for choice in self._encode_action(edge)
        ]
        for choice in choices:
            self._encode_preconditions(choice, self.states[source])
        self._encode_effects(choices, self.states[source], self.states[target])

    def _encode_action(self, edge: int) -> list[SchemaChoice]:
        """Encode the choice of a ground action for `edge` whose static preconditions hold."""
        schemas, choices = self._get_schemas(self.edges[edge].label), []
        for schema, selector in zip(schemas, self.formula.create_one_hot(len(schemas)), strict=True):
            arguments = {
                name: self._encode_argument(schema, name, type_name, selector)
                for name, type_name in schema.parameters
            }
            effects = [self._enumerate_groundings(atom, selector, arguments) for atom, _ in schema.effects]
            choices.append(SchemaChoice(schema, selector, arguments, effects, []))
            self._encode_preconditions(choices[-1], None)
        return choices

    def _encode_preconditions(self, choice: SchemaChoice, state: list[int] | None) -> None:
        """Require the fluent preconditions in `state` or, if it is None, the static ones."""
        for atom, positive in choice.schema.preconditions:
            if (atom[0] in self._fluents) == (state is not None):
                for ground, values in self._enumerate_groundings(
                    atom, choice.selector, choice.arguments
                ).items():
                    holds = self._get_atom_literal(ground, state or []) * (1 if positive else -1)
                    if holds != TRUE:
                        self.formula.clauses.append([holds, *[-value for value in values]])

    @staticmethod
    def _collect_effect_conditions(choices: list[SchemaChoice]) -> dict[tuple[Atom, bool], list[list[int]]]:
        """Map each ground literal to the conjunctions under which it is an effect."""
        conditions: dict[tuple[Atom, bool], list[list[int]]] = {}
        for choice in choices:
            for effect, grounded in zip(choice.schema.effects, choice.effects, strict=True):
                for ground, values in grounded.items():
                    conditions.setdefault((ground, effect.positive), []).append(values)
        return conditions

    def _encode_frame_axiom(self, unchanged: tuple[int, int], conjunctions: Sequence[list[int]]) -> None:
        """Require one of the literals of `unchanged`, or one of `conjunctions`."""
        if len(conjunctions) == 1:
            self.formula.clauses += [(*unchanged, value) for value in conjunctions[0]]
        else:
            self.formula.clauses.append((*unchanged, *map(self._encode_conjunction, conjunctions)))

    def _encode_effects(self, choices: list[SchemaChoice], before: list[int], after: list[int]) -> None:
        conditions, clauses = self._collect_effect_conditions(choices), self.formula.clauses
        for choice in choices:
            self._require_state_change(choice, before, after)
        for atom, old, new in zip(self._atom_to_index, before, after, strict=True):
            adds, deletes = conditions.get((atom, True), ()), conditions.get((atom, False), ())
            clauses += [[new, *[-value for value in values]] for values in adds]
            if deletes:
                overrides = [self._encode_conjunction(values) for values in adds]
                clauses += [[-new, *overrides, *[-value for value in values]] for values in deletes]
            if old != new:
                self._encode_frame_axiom((old, -new), adds)
                self._encode_frame_axiom((-old, new), deletes)

    def _require_state_change(self, choice: SchemaChoice, before: list[int], after: list[int]) -> None:
        """Require a state change. An effect that negates a precondition is one, unless an add undoes it."""
        schema = choice.schema
        added = {atom[0] for atom, positive in schema.effects if positive}
        for (atom, positive), grounded in zip(schema.effects, choice.effects, strict=True):
            if Literal(atom, not positive) in schema.preconditions and (positive or atom[0] not in added):
                choice.no_op_literals.append(FALSE)
                continue
            no_op, sign = self.formula.create_variable(), 1 if positive else -1
            choice.no_op_literals.append(no_op)
            for ground, values in grounded.items():
                old, new = before[self._atom_to_index[ground]], after[self._atom_to_index[ground]]
                self.formula.clauses.append([-no_op, old * sign, -new * sign, *[-value for value in values]])
        self.formula.add_clause(-choice.selector, *(-no_op for no_op in choice.no_op_literals))

    def expand_node(self, node: int) -> None:
        super().expand_node(node)
        for action in self._watched_actions:
            self._forbid_action_at_node(node, action)

    def forbid_spurious_action(self, node: int, action: Action) -> None:
        """Forbid `action`, a counterexample at `node`, at all current and future expanded nodes."""
        self._watched_actions.setdefault(action, set())
        for other in self.expanded_nodes:
            self._forbid_action_at_node(other, action)

    def _forbid_action_at_node(self, node: int, action: Action) -> None:
        """Require `action` to be inapplicable at `node`, a no-op, or equivalent to an outgoing edge."""
        if node in self._watched_actions[action] or not self.graph.is_exhaustive(
            node, self.labels[action[0]]
        ):
            return
        self._watched_actions[action].add(node)
        schema = next(schema for schema in self.domain.schemas if schema.name == action[0])
        binding, state = dict(zip(schema.variables, action[1:], strict=True)), self.states[node]
        clause, fluents = self._find_precondition_failures(schema, binding)
        clause += [state[index] * sign for index, sign in fluents]
        results = {
            bind_atom(atom, binding): sign for atom, sign in sorted(schema.effects, key=lambda e: e.positive)
        }
        clause.append(self._encode_conjunction(self._get_state_literals(state, results)))
        for edge in self.outgoing[node]:
            if self.edges[edge].label == self.labels[schema.name]:
                clause.append(self._encode_edge_match(edge, schema, binding, results))
        self.formula.add_clause(*clause)

    def _find_precondition_failures(
        self, schema: Schema, binding: Mapping[str, str]
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the literals and the (atom index, sign) pairs that each make the action inapplicable."""
        literals, fluents = [], []
        for variable, type_name in schema.parameters:
            name = binding[variable]
            literals.append(-self._existence[name])
            literals += set(self._types[name].values()).difference(self._get_type_literals(name, type_name))
        for atom, positive in schema.preconditions:
            ground, sign = bind_atom(atom, binding), -1 if positive else 1
            if ground in self._atom_to_index:
                fluents.append((self._atom_to_index[ground], sign))
            else:
                literals.append(self._get_atom_literal(ground, []) * sign)
        return [literal for literal in dict.fromkeys(literals) if literal != FALSE], fluents

    def _get_state_literals(self, state: list[int], results: Mapping[Atom, bool]) -> list[int]:
        return [state[self._atom_to_index[atom]] * (1 if sign else -1) for atom, sign in results.items()]

    def _encode_edge_match(
        self, edge: int, schema: Schema, binding: Mapping[str, str], results: Mapping[Atom, bool]
    ) -> int:
        """Return a literal implying that the action with effects `results` leads where `edge` does."""
        match, target = self.formula.create_variable(), self.states[self.edges[edge].target]
        self.formula.clauses += [(-match, literal) for literal in self._get_state_literals(target, results)]
        for choice in self._schema_choices[edge]:
            for (_, sign), grounded, no_op in zip(
                choice.schema.effects, choice.effects, choice.no_op_literals, strict=True
            ):
                shared = [grounded[atom] for atom in results if results[atom] == sign and atom in grounded]
                self.formula.add_clause(
                    -match, -choice.selector, no_op, *map(self._encode_conjunction, shared)
                )
        return match

    def decode(self, assignment: Assignment) -> tuple[dict[str, str], set[Atom], list[tuple[int, Atom]]]:
        """Decode the objects and static atoms that some edge requires, and the well-typed fluent atoms."""
        names, static = set(self.domain.constants), set()
        for choices in self._schema_choices.values():
            choice = next(choice for choice in choices if assignment(choice.selector))
            binding = {
                variable: next(name for name, value in values.items() if assignment(value))
                for variable, values in choice.arguments.items()
            }
            names.update(binding.values())
            static |= {bind_atom(atom, binding) for atom, positive in choice.schema.preconditions if positive}
        types = {
            name: next(type_name for type_name, literal in type_literals.items() if assignment(literal))
            for name, type_literals in self._types.items()
            if name in names
        }

        def is_well_typed(atom: Atom) -> bool:
            expected = zip(atom[1:], self.domain.predicates[atom[0]], strict=True)
            return all(
                name in types and is_subtype(self.domain, types[name], type_name)
                for name, type_name in expected
            )

        static &= self._static.keys()
        for predicate in self._negated - self.domain.fluents - {"="}:
            static |= {
                atom
                for atom in self._atoms[predicate]
                if assignment(self._static[atom]) and is_well_typed(atom)
            }
        atoms = [(index, atom) for atom, index in self._atom_to_index.items() if is_well_typed(atom)]
        objects = {name: type_name for name, type_name in types.items() if name not in self.domain.constants}
        return objects, static, atoms
