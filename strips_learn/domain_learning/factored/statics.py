"""Static preconditions, as a graphical model over the parameters of each schema.

The static predicates are the maximal cliques of a dependency graph, and each holds of the tuples that the
ground actions have there. The graph starts complete. A dependency is removed if that allows no further edge
and the training graphs could have shown otherwise, that is, if both parameters vary in one of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import networkx as nx

from strips_learn.factoring.instantiation import Instantiation
from strips_learn.grounding.binding_enumeration import (
    ALL_NODES,
    LiteralTest,
    build_literal_tests,
    enumerate_bindings,
)
from strips_learn.model import Domain, Literal, Schema
from strips_learn.model.strips import bind_atom
from strips_learn.utils.deadline import Deadline

MIN_PAIRS_OF_IMPLIED_DEPENDENCY = 8
"""With fewer pairs of values, the other dependencies may imply one by coincidence."""

type Scope = tuple[int, ...]
"""The indices of the parameters that a static predicate has as arguments."""


def add_static_predicates(
    domain: Domain, labels: Mapping[str, str], instantiations: Sequence[Instantiation], deadline: Deadline
) -> Domain:
    """Return `domain` with static preconditions that exclude the actions which the graphs lack."""
    predicates, schemas = dict(domain.predicates), []
    for schema in domain.schemas:
        label = labels[schema.name]
        checkers = [_ScopeChecker(domain, schema, label, item, deadline) for item in instantiations]
        literals = []
        for scope in _find_scopes(len(schema.parameters), checkers):
            name = f"s{len(predicates) - len(domain.predicates) + 1}"
            predicates[name] = tuple(schema.parameters[index][1] for index in scope)
            literals.append(Literal((name, *(schema.variables[index] for index in scope))))
        schemas.append(replace(schema, preconditions=(*schema.preconditions, *literals)))
    return replace(domain, predicates=predicates, schemas=tuple(schemas))


def _find_scopes(parameter_count: int, checkers: Sequence[_ScopeChecker]) -> list[Scope]:
    dependencies = nx.complete_graph(parameter_count)

    def list_cliques() -> list[Scope]:
        return sorted(tuple(sorted(clique)) for clique in nx.find_cliques(dependencies))

    def compute_density(pair: Scope) -> float:
        """The fraction of the pairs of values that occur together, or 0 if there is too little evidence."""
        counts = [[len(checker.project(pair)), *map(checker.count_values, pair)] for checker in checkers]
        density = min(
            (joint / first / second for joint, first, second in counts if min(first, second) > 1), default=0
        )
        return density if density == 1 or max(counts)[0] >= MIN_PAIRS_OF_IMPLIED_DEPENDENCY else 0

    densities = {pair: compute_density(pair) for pair in combinations(range(parameter_count), 2)}
    for pair in sorted(filter(densities.get, densities), key=densities.__getitem__, reverse=True):
        dependencies.remove_edge(*pair)
        if not all(checker.is_exact(list_cliques()) for checker in checkers):
            dependencies.add_edge(*pair)
    scopes = list_cliques()
    for unary in [scope for scope in scopes if len(scope) == 1]:
        others = [scope for scope in scopes if scope != unary]
        if all(checker.is_exact(others) for checker in checkers):
            scopes = others
    return scopes


class _ScopeChecker:
    """Decides for one schema and one graph whether static predicates on some scopes allow only edges."""

    def __init__(
        self, domain: Domain, schema: Schema, label: str, instantiation: Instantiation, deadline: Deadline
    ):
        self._schema, self._label, self._table, self._deadline = schema, label, instantiation.table, deadline
        self._rows = set(instantiation.arguments[schema.name])
        self._atom_indices = {atom: index for index, atom in enumerate(instantiation.atoms)}
        self._constant_atoms = instantiation.constant_atoms
        columns = dict.fromkeys(instantiation.constant_atoms, ALL_NODES)
        columns.update(zip(instantiation.atoms, self._table.columns, strict=True))
        tables = {
            name: {atom[1:]: nodes for atom, nodes in columns.items() if atom[0] == name}
            for name in domain.predicates
        }
        self._preconditions = build_literal_tests(schema, schema.preconditions, tables)
        self._choices = [
            [name for name, object_type in instantiation.objects.items() if object_type == type_name]
            for _, type_name in schema.parameters
        ]

    def project(self, scope: Scope) -> dict[tuple[str, ...], int]:
        return {tuple(row[index] for index in scope): ALL_NODES for row in self._rows}

    def count_values(self, index: int) -> int:
        """Count the arguments of a parameter. Two that it exchanges with another parameter count as one.

        They may be the states of one door, which say nothing about other doors.
        """
        values = self.project((index,)).keys()
        is_switch = len(values) == 2 and any(
            other != index and self.project((other,)).keys() == values for other in range(len(self._choices))
        )
        return 1 if is_switch else len(values)

    def is_exact(self, scopes: Sequence[Scope]) -> bool:
        tests = [*(LiteralTest(self.project(scope), scope) for scope in scopes), *self._preconditions]
        exhaustive_nodes = self._table.get_exhaustive_nodes(self._label)
        return all(
            row in self._rows or self._is_harmless(row, nodes)
            for row, nodes in enumerate_bindings(self._choices, tests, exhaustive_nodes, self._deadline)
        )

    def _is_harmless(self, row: tuple[str, ...], nodes: int) -> bool:
        """Whether at each of `nodes` the action with the arguments `row` is an edge or changes nothing."""
        binding = dict(zip(self._schema.variables, row, strict=True))
        values = {
            bind_atom(atom, binding): value
            for atom, value in sorted(self._schema.effects, key=lambda e: e.positive)
        }
        effects = []
        for atom, value in values.items():
            if atom in self._atom_indices:
                effects.append((self._atom_indices[atom], value))
            elif value != (atom in self._constant_atoms):
                return False
        return not self._table.find_violations(self._label, nodes, effects)
