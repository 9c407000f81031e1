"""Heuristic assumptions that hold in most hand-written problems and speed up the search for an instance.

An instance found under these assumptions is valid, but unsatisfiability proves nothing.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

from strips_learn.grounding.invariants import (
    MutexGroup,
    enumerate_balanced_groups,
    find_group_members,
    negate_effects,
)
from strips_learn.model import Atom, Domain, Literal, Schema, StateGraph
from strips_learn.model.strips import bind_atom
from strips_learn.solvers.sat_formula import TRUE, Formula
from strips_learn.verification.sat.instance_encoding import InstanceEncoding, SchemaChoice
from strips_learn.verification.sat.sort_inference import get_term_position

_MAX_GROUND_ACTIONS = 3500


def find_likely_mutex_groups(domain: Domain) -> list[MutexGroup]:
    """Return the groups in which every schema balances each add effect with a delete effect."""

    def count_members(group: MutexGroup, literals: Sequence[Literal]) -> Counter[tuple[str, ...]]:
        return Counter(key for key, _ in find_group_members(group, literals))

    def is_likely(group: MutexGroup) -> bool:
        precondition_counts = [count_members(group, schema.preconditions) for schema in domain.schemas]
        if is_agent_group(group) and not (
            all(precondition_counts) and all(len(domain.predicates[part.predicate]) <= 1 for part in group)
        ):
            return False
        return (
            any(count_members(group, schema.effects) for schema in domain.schemas)
            and all(
                count_members(group, s.effects) <= count_members(group, negate_effects(s))
                for s in domain.schemas
            )
            and all(count == 1 for row in precondition_counts for count in row.values())
        )

    return list(filter(is_likely, enumerate_balanced_groups(domain)))


def is_agent_group(group: MutexGroup) -> bool:
    """Whether `group` has no key object, like the position of an implicit agent."""
    return not group[0].key_positions


class _GroundAction(NamedTuple):
    schema: str
    literals: list[int]
    fluents: list[tuple[int, int]]
    """(atom index, sign) pairs. Any of these or of `literals` makes the action inapplicable."""
    arguments: list[tuple[str, str]]


class HeuristicInstanceEncoding(InstanceEncoding):
    """Assumes that no edge adds and deletes the same atom, and that distinct effects give distinct targets.

    Each literal of `assumptions` states that at most one atom of its group holds at the root. With
    `parallel_edges` this holds at every node, and edges with the same representative share a ground action.
    """

    def __init__(
        self,
        formula: Formula,
        domain: Domain,
        labels: Mapping[str, str],
        graph: StateGraph,
        sizes: Sequence[int],
        seed: int,
        groups: Sequence[MutexGroup],
        parallel_edges: Mapping[int, int] | None,
    ):
        super().__init__(formula, domain, labels, graph, sizes, seed)
        self.assumptions = formula.create_variables(len(groups))
        self._mutex_rows: list[tuple[int, bool, list[tuple[int, int]]]] = []
        for assumption, group in zip(self.assumptions, groups, strict=True):
            rows: dict[tuple[str, ...], list[tuple[int, int]]] = {}
            for part in group:
                for atom in self._atoms[part.predicate]:
                    rows.setdefault(part.get_key(atom), []).append(
                        (self._atom_to_index[atom], 1 if part.positive else -1)
                    )
            self._mutex_rows += [
                (assumption, is_agent_group(group) or parallel_edges is not None, row)
                for row in rows.values()
            ]
        self._parallel_edges = parallel_edges or {}
        self._actions: dict[int, list[SchemaChoice]] = {}
        self._encoded_mutexes: set[tuple[int, ...]] = set()
        self._identifying_variables = {
            schema.name: _find_identifying_variables(schema) for schema in domain.schemas
        }

    def expand_initial_nodes(self, nodes: Sequence[int]) -> None:
        """Expand `nodes`, a movement component, first, so that its locations become the first objects."""
        if not nodes:
            return self.expand_root()
        self.expand_subgraph(nodes)
        for first, second in combinations(nodes, 2):
            self.formula.add_clause(
                *self.formula.encode_differences(self.states[first], self.states[second]),
                *self.get_relaxation_literals(),
            )

    def _encode_action(self, edge: int) -> list[SchemaChoice]:
        if (representative := self._parallel_edges.get(edge, edge)) not in self._actions:
            self._actions[representative] = super()._encode_action(edge)
        return self._actions[representative]

    def create_state_variables(self, entry: int | None) -> list[int]:
        state = super().create_state_variables(entry)
        for assumption, is_global, row in self._mutex_rows:
            if is_global or entry is None:
                self._add_at_most_one(assumption, [state[index] * sign for index, sign in row])
        return state

    def _add_at_most_one(self, assumption: int, literals: list[int]) -> None:
        if (key := (assumption, *literals)) not in self._encoded_mutexes:
            self._encoded_mutexes.add(key)
            previous_prefix = literals[0]
            for literal in literals[1:]:
                prefix = self.formula.create_variable()
                self.formula.clauses += [
                    (-assumption, -previous_prefix, -literal),
                    (-previous_prefix, prefix),
                    (-literal, prefix),
                ]
                previous_prefix = prefix

    def _encode_effects(self, choices: list[SchemaChoice], before: list[int], after: list[int]) -> None:
        if not all(self._identifying_variables[choice.schema.name] for choice in choices):
            return super()._encode_effects(choices, before, after)
        conditions, clauses = self._collect_effect_conditions(choices), self.formula.clauses
        for atom, old, new in zip(self._atom_to_index, before, after, strict=True):
            for positive, sign in ((True, 1), (False, -1)):
                conjunctions = conditions.get((atom, positive), ())
                clauses += [[new * sign, *[-value for value in values]] for values in conjunctions]
                if old != new:
                    self._encode_frame_axiom((old * sign, -new * sign), conjunctions)

    def _encode_edge_match(
        self, edge: int, schema: Schema, binding: Mapping[str, str], results: Mapping[Atom, bool]
    ) -> int:
        if not all(self._identifying_variables[choice.schema.name] for choice in self._schema_choices[edge]):
            return super()._encode_edge_match(edge, schema, binding, results)
        choice = next(choice for choice in self._schema_choices[edge] if choice.schema is schema)
        return self._encode_conjunction(
            [choice.arguments[name][binding[name]] for name in self._identifying_variables[schema.name]]
        )

    def expand_node(self, node: int) -> None:
        """Also require each argument of an applicable action to occur on an edge, which saves refinements."""
        is_new = node not in self.expanded_nodes
        super().expand_node(node)
        if not is_new or (node in self.graph.unexpanded and node not in self.graph.exhaustive_labels):
            return
        state, clauses = self.states[node], self.formula.clauses
        argument_literals: dict[tuple[str, tuple[str, str]], list[int]] = {}
        for edge in self.outgoing[node]:
            for choice in self._schema_choices[edge]:
                for variable, values in choice.arguments.items():
                    for name, value in values.items():
                        argument_literals.setdefault((choice.schema.name, (variable, name)), []).append(value)
        present = {schema for schema, _ in argument_literals}
        for schema, literals, fluents, arguments in self._ground_actions:
            if not self.graph.is_exhaustive(node, self.labels[schema]):
                continue
            failures = literals + [state[index] * sign for index, sign in fluents]
            if schema in present:
                clauses += [failures + argument_literals[schema, argument] for argument in arguments]
            else:
                clauses.append(failures)

    @cached_property
    def _ground_actions(self) -> list[_GroundAction]:
        return [
            action for schema in self.domain.schemas for action in self._enumerate_effective_actions(schema)
        ]

    def _enumerate_effective_actions(self, schema: Schema) -> Iterator[_GroundAction]:
        """Yield the ground actions that always change the state, if within _MAX_GROUND_ACTIONS."""
        identifying = self._identifying_variables[schema.name]
        ranges = [
            self.objects[self._position_to_sort[get_term_position(schema.name, name)]]
            for name in schema.variables
        ]
        changes = any(literal in schema.preconditions for literal in negate_effects(schema))
        if identifying and changes and math.prod(map(len, ranges)) <= _MAX_GROUND_ACTIONS:
            for names in product(*ranges):
                binding = dict(zip(schema.variables, names, strict=True))
                literals, fluents = self._find_precondition_failures(schema, binding)
                affected = {bind_atom(atom, binding) for atom, _ in schema.effects}
                if TRUE not in literals and len(affected) == len(schema.effects):
                    yield _GroundAction(
                        schema.name, literals, fluents, [(v, binding[v]) for v in identifying]
                    )


def _find_identifying_variables(schema: Schema) -> list[str]:
    """Return the effect variables, or an empty list if the effects are symmetric in two of them."""
    variables = schema.effect_variables
    for first, second in combinations(variables, 2):
        swap = dict(zip(variables, variables, strict=True)) | {first: second, second: first}
        if {Literal(bind_atom(atom, swap), sign) for atom, sign in schema.effects} == set(schema.effects):
            return []
    return variables
