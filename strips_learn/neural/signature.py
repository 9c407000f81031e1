"""The inputs of the network for a domain. They do not depend on the order of its declarations."""

from enum import IntEnum
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from strips_learn.model import Atom, Domain, Literal, Schema
from strips_learn.model.goal_rules import get_type_predicate
from strips_learn.model.strips import bind_atom, split_type
from strips_learn.model.type_hierarchy import list_supertypes
from strips_learn.state_space.conjunctive_query import collect_variables

ABSENT = -1


class GoalStatus(IntEnum):
    """A fluent predicate has one relation for each status. A false atom outside the goal is in none."""

    NO_GOAL = 0
    FALSE_POSITIVE_GOAL = 1
    TRUE_POSITIVE_GOAL = 2
    FALSE_NEGATIVE_GOAL = 3
    TRUE_NEGATIVE_GOAL = 4


class Move(NamedTuple):
    """A schema replaces `source` by `target` in an atom, and its static `conditions` relate the two."""

    schema_index: int
    source: str
    target: str
    conditions: tuple[Literal, ...]
    graph_key: tuple[str, int]
    """The predicate and the position that changes. Moves with equal keys are edges of one graph."""

    @property
    def links(self) -> list[Atom]:
        return [atom for atom, _ in self.conditions if self.source in atom and self.target in atom]


def get_constant_predicate(name: str) -> str:
    return f":constant {name}"


def normalize_schema(schema: Schema) -> Schema:
    """Return `schema` with numbered variables and sorted literals."""
    names = {variable: f"?{index}" for index, variable in enumerate(schema.variables)}
    preconditions, effects = (
        tuple(sorted({Literal(bind_atom(atom, names), positive) for atom, positive in literals}))
        for literals in (schema.preconditions, schema.effects)
    )
    parameters = tuple((names[variable], type_name) for variable, type_name in schema.parameters)
    return Schema(schema.name, parameters, preconditions, effects)


class Signature:
    """Numbers the relations, their argument positions (roles) and their pairs of positions (edge types).

    `roles[relation, position]` and `edge_types[relation, source, target]` are ABSENT beyond the arity.
    """

    def __init__(self, domain: Domain):
        self.domain, self.fluents = domain, domain.fluents
        self.schemas = sorted(map(normalize_schema, domain.schemas), key=lambda schema: schema.name)
        self.moves = [move for index in range(len(self.schemas)) for move in self._find_moves(index)]
        self.max_parameters = max((len(schema.parameters) for schema in self.schemas), default=0)

        arities = {name: len(types) for name, types in domain.predicates.items()}
        unary = [*map(get_type_predicate, domain.types), *map(get_constant_predicate, domain.constants)]
        arities |= dict.fromkeys(unary, 1)
        self.max_arity = max([2, *arities.values()])
        self.predicate_to_relation: dict[str, int] = {}
        """The first relation of each predicate that is an input."""
        predicates: list[str] = []
        for name in sorted(arities.keys() - self._find_redundant_predicates()):
            self.predicate_to_relation[name] = len(predicates)
            predicates += [name] * (len(GoalStatus) if name in self.fluents else 1)

        self.roles = np.full((len(predicates), self.max_arity), ABSENT)
        self.edge_types = np.full((len(predicates), self.max_arity, self.max_arity), ABSENT)
        self.role_count = 0
        edge_predicates: list[str] = []
        for relation, name in enumerate(predicates):
            for position in range(max(1, arities[name])):
                self.roles[relation, position] = self.role_count
                self.role_count += 1
            for source, target in permutations(range(arities[name]), 2):
                self.edge_types[relation, source, target] = len(edge_predicates)
                edge_predicates.append(name)
        self.edge_type_count = len(edge_predicates)
        link_predicates = {atom[0] for move in self.moves for atom in move.links}
        self.is_link_edge = np.array([name in link_predicates for name in edge_predicates], bool)
        self.closure_relations = [
            self.predicate_to_relation[name]
            for name in sorted(self.fluents)
            if arities[name] == 2 and self._share_objects(*domain.predicates[name])
        ]
        """The first relations of the binary fluents whose atoms can form chains."""
        self.input_size = 1 + self.role_count * (1 + 2 * len(self.closure_relations))

    def _share_objects(self, first: str, second: str) -> bool:
        return any(
            left in list_supertypes(self.domain, right) or right in list_supertypes(self.domain, left)
            for left, right in product(split_type(first), split_type(second))
        )

    def _find_moves(self, schema_index: int) -> list[Move]:
        schema, moves = self.schemas[schema_index], []
        statics = [item for item in schema.preconditions if item.atom[0] not in (*self.fluents, "=")]
        for (deleted, is_added), (added, is_positive) in permutations(schema.effects, 2):
            if is_added or not is_positive or deleted[0] != added[0]:
                continue
            positions = [index for index, term in enumerate(deleted) if term != added[index]]
            if len(positions) != 1:
                continue
            source, target = deleted[positions[0]], added[positions[0]]
            variables = collect_variables(
                atom for atom, positive in statics if positive and source in atom and target in atom
            )
            if source in variables and target in variables:
                conditions = tuple(
                    item for item in statics if {*collect_variables([item.atom])} <= {*variables}
                )
                moves.append(Move(schema_index, source, target, conditions, (added[0], positions[0])))
        return moves

    def _find_redundant_predicates(self) -> set[str]:
        """Return the predicates that only link schemas with one move. Distances represent them."""
        links: set[str] = set()
        others: set[str] = set()
        for index, schema in enumerate(self.schemas):
            moves = [move for move in self.moves if move.schema_index == index]
            for atom, _ in schema.preconditions:
                (links if len(moves) == 1 and atom in moves[0].links else others).add(atom[0])
        return links - others
