"""A canonical order of arguments, parameters, types and objects, so that equal models are written alike.

It is derived from their roles: an object precedes its location, and a source precedes its destination.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from strips_learn.domain_learning.normalization.rewriter import ModelRewriter
from strips_learn.model import Atom, Literal, Schema
from strips_learn.model.renaming import Renaming
from strips_learn.model.strips import bind_atom

_PARAMETER_NAMES = ("?x", "?y", "?z", "?u", "?v", "?w")

type Permutations = Mapping[str, list[int]]
"""For each predicate or schema, the old argument positions in their new order, counted from 1."""


def apply_canonical_order(rewriter: ModelRewriter) -> ModelRewriter:
    """Reorder and rename everything. Types must have been inferred."""
    fluents, names = rewriter.domain.fluents, rewriter.domain.predicates
    orders = {name: _order_fluent_arguments(rewriter, name) for name in names if name in fluents}
    rewriter = _permute_arguments(rewriter, orders)
    orders = {schema.name: _order_parameters(schema) for schema in rewriter.domain.schemas}
    rewriter = _permute_parameters(rewriter, orders)
    orders = {name: _order_static_arguments(rewriter, name) for name in names if name not in fluents}
    rewriter = _permute_arguments(rewriter, orders)
    return _renumber_types_and_objects(rewriter)


def _order_fluent_arguments(rewriter: ModelRewriter, name: str) -> list[int]:
    """Put first the argument that determines the others, or else the one that occurs in more effects."""
    effects = [[atom for atom, _ in schema.effects] for schema in rewriter.domain.schemas]
    schema_counts = Counter(predicate for atoms in effects for predicate in {atom[0] for atom in atoms})
    pairs = [pair for atoms in effects for pair in product(atoms, atoms) if pair[0][0] == name]

    def compute_key(position: int) -> tuple[int, ...]:
        neighbors = [neighbor for atom, neighbor in pairs if atom[position] in neighbor[1:]]
        same_count, size = sum(atom[0] == name for atom in neighbors), sum(map(len, neighbors))
        schema_count = sum(schema_counts[atom[0]] for atom in neighbors)
        return rewriter.is_exclusive(name, position), same_count, size, schema_count

    return sorted(range(1, len(rewriter.domain.predicates[name]) + 1), key=compute_key, reverse=True)


def _order_parameters(schema: Schema) -> list[int]:
    """Order by role in the effects, with precondition-only parameters last, and group by type."""
    added = [atom for atom, positive in schema.effects if positive]
    deleted = [atom for atom, positive in schema.effects if not positive]
    moves = [(old, new) for old, new in product(deleted, added) if old[0] == new[0]]
    max_length = max((len(old) for old, _ in moves), default=0)

    def compute_key(position: int) -> tuple[object, ...]:
        name = schema.variables[position - 1]
        effects = [literal for literal in schema.effects if name in literal.atom[1:]]
        first_count = sum(len(atom) > 2 and atom[1] == name for atom, _ in effects)
        net_added = sum((name in new[1:]) - (name in old[1:]) for old, new in moves if len(old) == max_length)
        return -first_count, not effects, net_added, -len(effects), sum(positive for _, positive in effects)

    positions = sorted(range(1, len(schema.parameters) + 1), key=compute_key)
    types = [schema.parameters[position - 1][1] for position in positions]
    return sorted(positions, key=lambda position: types.index(schema.parameters[position - 1][1]))


def _order_static_arguments(rewriter: ModelRewriter, name: str) -> list[int]:
    """Return the order that agrees with the parameter order in most occurrences."""
    positions = range(1, len(rewriter.domain.predicates[name]) + 1)
    votes = Counter(
        tuple(sorted(positions, key=lambda position: schema.variables.index(atom[position])))
        for schema, (atom, _) in rewriter.find_occurrences(name)
    )
    return list(max(votes, key=votes.__getitem__, default=positions))


def _permute_atom(item: Atom, orders: Permutations) -> Atom:
    return (item[0], *(item[position] for position in orders[item[0]])) if item[0] in orders else item


def _permute_arguments(rewriter: ModelRewriter, orders: Permutations) -> ModelRewriter:
    declared = rewriter.domain.predicates
    predicates = {name: _permute_atom((name, *types), orders)[1:] for name, types in declared.items()}
    return rewriter.map_atoms(lambda atom: _permute_atom(atom, orders), predicates)


def _permute_parameters(rewriter: ModelRewriter, orders: Permutations) -> ModelRewriter:
    names, parameters = {}, {}
    for schema in rewriter.domain.schemas:
        old = [schema.parameters[position - 1] for position in orders[schema.name]]
        numbered = [f"?x{index}" for index in range(1, len(old) + 1)]
        new = _PARAMETER_NAMES if len(old) <= len(_PARAMETER_NAMES) else numbered
        names[schema.name] = dict(zip(dict(old), new, strict=False))
        parameters[schema.name] = tuple((names[schema.name][name], type_name) for name, type_name in old)

    def rewrite(schema: Schema, literal: Literal) -> Literal:
        name, *terms = bind_atom(literal.atom, names[schema.name])
        return Literal((name, *(sorted(terms) if name == "=" else terms)), literal.positive)

    rewriter = rewriter.map_literals(rewrite)
    rewriter = rewriter.map_schemas(lambda schema: replace(schema, parameters=parameters[schema.name]))
    tables = tuple(
        replace(table, actions={old: _permute_atom(action, orders) for old, action in table.actions.items()})
        for table in rewriter.tables
    )
    return replace(rewriter, tables=tables)


def _renumber_types_and_objects(rewriter: ModelRewriter) -> ModelRewriter:
    """Order types and predicates by their use in schemas, and objects by their use in edges."""
    domain = rewriter.domain
    type_names = [*dict.fromkeys(name for schema in domain.schemas for _, name in schema.parameters)]
    types = {type_name: f"type{index}" for index, type_name in enumerate(type_names, 1)}
    occurrences: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
    for schema, literal in rewriter.find_occurrences():
        role = literal not in schema.effects, schema.name, literal.positive, literal.atom[1:]
        occurrences[literal.atom[0]].append(role)
    predicates = dict(sorted(domain.predicates.items(), key=lambda item: sorted(occurrences[item[0]])))
    tables = []
    for table in rewriter.tables:
        arguments = [name for action in table.actions.values() for name in action[1:]]
        ordered = dict.fromkeys([*arguments, *table.objects])
        objects = [name for type_name in type_names for name in ordered if table.objects[name] == type_name]
        renaming = Renaming(types=types, objects={name: f"o{n}" for n, name in enumerate(objects, 1)})
        typed_objects = renaming.rename_typed_objects({name: table.objects[name] for name in objects})
        columns = {renaming.rename_atom(atom): nodes for atom, nodes in table.columns.items()}
        actions = {old: renaming.rename_action(action) for old, action in table.actions.items()}
        tables.append(replace(table, objects=typed_objects, columns=columns, actions=actions))
    domain = replace(domain, predicates=predicates, types=dict.fromkeys(type_names, "object"))
    return ModelRewriter(Renaming(types=types).rename_domain(domain), tuple(tables))
