"""The working representation of normalisation: a domain, and a truth table for each instance."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from strips_learn.grounding.truth_table import TruthTable, build_truth_tables, ground_literals
from strips_learn.model import Atom, Domain, Literal, Model, Schema
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.grouping import group_pairs

SUFFIX_SEPARATOR = " "
"""Separates a predicate's original name from the suffix that a step appends. No PDDL name contains it."""


@dataclass(frozen=True)
class ModelRewriter:
    domain: Domain
    tables: tuple[TruthTable, ...]

    @classmethod
    def from_model(cls, model: Model) -> ModelRewriter:
        tables = tuple(_add_unfollowed_actions(table, model) for table in build_truth_tables(model))
        return cls(model.domain, tables)

    def map_schemas(self, rewrite: Callable[[Schema], Schema]) -> ModelRewriter:
        return replace(self, domain=replace(self.domain, schemas=tuple(map(rewrite, self.domain.schemas))))

    def map_literals(self, rewrite: Callable[[Schema, Literal], Literal | None]) -> ModelRewriter:
        """Replace each literal of the schemas, or remove it if `rewrite` returns None."""

        def rewrite_schema(schema: Schema) -> Schema:
            preconditions, effects = (
                tuple(dict.fromkeys(filter(None, (rewrite(schema, literal) for literal in literals))))
                for literals in (schema.preconditions, schema.effects)
            )
            return replace(schema, preconditions=preconditions, effects=effects)

        return self.map_schemas(rewrite_schema)

    def map_atoms(
        self, rewrite: Callable[[Atom], Atom | None], predicates: Mapping[str, tuple[str, ...]]
    ) -> ModelRewriter:
        """Replace or remove each lifted and each ground atom, and declare `predicates`."""
        tables = []
        for table in self.tables:
            columns = {new: nodes for old, nodes in table.columns.items() if (new := rewrite(old))}
            tables.append(replace(table, columns=columns))
        return ModelRewriter(replace(self.domain, predicates=predicates), tuple(tables)).map_literals(
            lambda _, literal: Literal(atom, literal.positive) if (atom := rewrite(literal.atom)) else None
        )

    def find_occurrences(self, predicate: str | None = None) -> Iterator[tuple[Schema, Literal]]:
        """Yield the effects and preconditions on `predicate`, or by default on any but equality."""
        for schema in self.domain.schemas:
            for literal in (*schema.effects, *schema.preconditions):
                if literal.atom[0] == predicate or (predicate is None and literal.atom[0] != "="):
                    yield schema, literal

    def is_exclusive(self, predicate: str, *positions: int) -> bool:
        """Whether no node has two atoms of `predicate` that agree at `positions`, counted from 1."""
        for table in self.tables:
            key_to_nodes: defaultdict[tuple[str, ...], int] = defaultdict(int)
            for atom, nodes in table.columns.items():
                if atom[0] == predicate:
                    key = tuple(atom[position] for position in positions)
                    if key_to_nodes[key] & nodes:
                        return False
                    key_to_nodes[key] |= nodes
        return True

    def find_required_literals(self, table: TruthTable, predicate: str) -> set[Literal]:
        """Return the ground literals of `predicate` in the actions of `table`."""
        lifted = group_pairs((schema.name, literal) for schema, literal in self.find_occurrences(predicate))
        schemas = {schema.name: schema for schema in self.domain.schemas if schema.name in lifted}
        return {
            literal
            for action in table.actions.values()
            if action[0] in schemas
            for literal in ground_literals(schemas[action[0]], action, lifted[action[0]])
        }


def _add_unfollowed_actions(table: TruthTable, model: Model) -> TruthTable:
    """An unfollowed edge has no known action, so add every action that it could be."""
    sources = group_pairs((label, node) for node, label in table.source_instance.graph.unfollowed)
    if not sources:
        return table
    # Labels with arguments name no schema, so any schema may be theirs.
    unmatched_nodes = [node for label in sources.keys() - model.labels.values() for node in sources[label]]
    actions = dict(table.actions)
    for schema in model.domain.schemas:
        if source_nodes := build_bitset([*sources.get(model.labels[schema.name], ()), *unmatched_nodes]):
            applicable = table.find_applicable_actions(model.domain, schema)
            actions |= {action: action for action, nodes in applicable.items() if nodes & source_nodes}
    return replace(table, actions=actions)
