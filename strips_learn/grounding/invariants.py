"""Invariant synthesis: groups of atoms of which at most one, or exactly one, holds at every node.

Candidates are refined as in Helmert's algorithm: a schema that adds a member must delete another, or else one
of its other effects extends the group. The candidates are then checked against the nodes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, permutations, product
from typing import NamedTuple

from strips_learn.grounding.truth_table import TruthTable, build_truth_tables
from strips_learn.model import Atom, Domain, Literal, Model, Schema

MAX_CANDIDATES = 2000
MAX_PARTS = 6


class InvariantPart(NamedTuple):
    """The atoms of one predicate in a group. Arguments outside `key_positions` are counted variables."""

    predicate: str
    key_positions: tuple[int, ...]
    """The positions in an atom of the invariant's parameters."""
    positive: bool = True

    def get_key(self, atom: Atom) -> Key:
        return tuple(atom[position] for position in self.key_positions)


type Key = tuple[str, ...]
type MutexGroup = tuple[InvariantPart, ...]


class _Cardinality(IntEnum):
    """The strongest bound on the true members of a group that holds at every node."""

    UNBOUNDED = 0
    AT_MOST_ONE = 1
    EXACTLY_ONE = 2


@dataclass(frozen=True)
class Invariant:
    """For all objects of `types`, at most one member of `parts` holds at each observed node."""

    parts: MutexGroup
    types: tuple[str, ...]
    is_exactly_one: bool
    """Whether exactly one member holds at each node."""
    is_inductive: bool
    """Whether the schemas preserve "at most one" from every state that satisfies it."""
    text: str

    def holds_in(self, domain: Domain, table: TruthTable) -> bool:
        required = _Cardinality.EXACTLY_ONE if self.is_exactly_one else _Cardinality.AT_MOST_ONE
        return _classify_cardinality(domain, table, self.parts, self.types) >= required


def find_invariants(model: Model) -> list[Invariant]:
    """Return the invariants of `model` that no other invariant subsumes."""
    invariants = synthesize_invariants(model.domain, build_truth_tables(model))
    return [
        invariant
        for invariant in invariants
        if not any(
            set(invariant.parts) < set(other.parts) and other.is_exactly_one >= invariant.is_exactly_one
            for other in invariants
        )
    ]


def synthesize_invariants(domain: Domain, tables: Sequence[TruthTable]) -> list[Invariant]:
    invariants = []
    for group in enumerate_balanced_groups(domain):
        types = _get_key_types(domain, group)
        cardinalities = [_classify_cardinality(domain, table, group, types) for table in tables]
        if cardinalities and _Cardinality.UNBOUNDED not in cardinalities:
            exact = _Cardinality.AT_MOST_ONE not in cardinalities
            inductive = all(_preserves_invariant(schema, group) for schema in domain.schemas)
            text = _describe_invariant(domain, group, types, exact)
            invariants.append(Invariant(group, types, exact, inductive, text))
    return invariants


def find_group_members(group: MutexGroup, literals: Iterable[Literal]) -> list[tuple[Key, Literal]]:
    """Return the `literals` that belong to `group`, each preceded by its key."""
    return [
        (part.get_key(literal.atom), literal)
        for literal in literals
        for part in group
        if (part.predicate, part.positive) == (literal.atom[0], literal.positive)
    ]


def negate_effects(schema: Schema) -> list[Literal]:
    return [Literal(atom, not positive) for atom, positive in schema.effects]


def enumerate_balanced_groups(domain: Domain) -> Iterator[MutexGroup]:
    queue: list[MutexGroup] = []
    for name in sorted(domain.fluents):
        positions = range(1, 1 + len(domain.predicates[name]))
        for size in range(max(0, len(positions) - 1), len(positions) + 1):
            queue += [(InvariantPart(name, subset),) for subset in combinations(positions, size)]
    seen = set(queue)
    for group in queue:
        for schema in domain.schemas:
            deleted_keys = [key for key, _ in find_group_members(group, negate_effects(schema))]
            added_keys = [key for key, _ in find_group_members(group, schema.effects)]
            if unbalanced_adds := [key for key in added_keys if key not in deleted_keys]:
                if len(group) < MAX_PARTS and len(queue) < MAX_CANDIDATES:
                    candidates = _extend_group(group, schema, unbalanced_adds[0])
                    extensions = [candidate for candidate in candidates if candidate not in seen]
                    seen.update(extensions)
                    queue += extensions
                break
        else:
            if len(group) > 1 or len(group[0].key_positions) < len(domain.predicates[group[0].predicate]):
                yield group


def _extend_group(group: MutexGroup, schema: Schema, key: Key) -> list[MutexGroup]:
    extensions = []
    for atom, positive in negate_effects(schema):
        if all(part.predicate != atom[0] for part in group) and (positive or len(atom) == 1 + len(key)):
            for positions in permutations(range(1, len(atom)), len(key)):
                if (part := InvariantPart(atom[0], positions, positive)).get_key(atom) == key:
                    extensions.append(_canonicalize_group((*group, part)))
    return list(dict.fromkeys(extensions))


def _canonicalize_group(parts: MutexGroup) -> MutexGroup:
    first = min(parts).key_positions
    order = sorted(range(len(first)), key=first.__getitem__)
    return tuple(
        part._replace(key_positions=tuple(part.key_positions[index] for index in order))
        for part in sorted(parts)
    )


def _preserves_invariant(schema: Schema, group: MutexGroup) -> bool:
    """Return whether each added member is balanced by a distinct deleted precondition."""
    deleted_preconditions = [effect for effect in negate_effects(schema) if effect in schema.preconditions]
    required_deletes = find_group_members(group, deleted_preconditions)
    matched_deletes: list[tuple[Key, Literal]] = []
    for key, _ in find_group_members(group, schema.effects):
        matched_delete = next((entry for entry in required_deletes if entry[0] == key), None)
        if matched_delete is None:
            return False
        matched_deletes.append(matched_delete)
    return all(
        first.atom[0] != second.atom[0] or _are_distinct(schema, key, second_key)
        for (key, first), (second_key, second) in combinations(matched_deletes, 2)
    )


def _are_distinct(schema: Schema, first: Sequence[str], second: Sequence[str]) -> bool:
    return any(has_inequality(schema, *pair) for pair in zip(first, second, strict=True))


def has_inequality(schema: Schema, first: str, second: str) -> bool:
    """Return whether `schema` has the explicit precondition that `first` and `second` differ."""
    atoms = ("=", first, second), ("=", second, first)
    return any(Literal(atom, False) in schema.preconditions for atom in atoms)


def _get_key_types(domain: Domain, group: MutexGroup) -> tuple[str, ...]:
    signatures = zip(*(part.get_key(("", *domain.predicates[part.predicate])) for part in group), strict=True)
    return tuple(candidates[0] if len(set(candidates)) == 1 else "object" for candidates in signatures)


def _classify_cardinality(
    domain: Domain, table: TruthTable, group: MutexGroup, types: tuple[str, ...]
) -> _Cardinality:
    keys = list(product(*(table.get_objects_of_type(domain, type_name) for type_name in types)))
    columns: defaultdict[Key, list[int]] = defaultdict(list)
    for part in group:
        if part.positive:
            for atom, nodes in table.columns.items():
                if atom[0] == part.predicate:
                    columns[part.get_key(atom)].append(nodes)
        else:
            for key in keys:
                arguments = (name for _, name in sorted(zip(part.key_positions, key, strict=True)))
                columns[key].append(table.find_satisfying_nodes(Literal((part.predicate, *arguments), False)))
    exact = True
    for key in keys:
        covered_nodes = 0
        for nodes in columns[key]:
            if covered_nodes & nodes:
                return _Cardinality.UNBOUNDED
            covered_nodes |= nodes
        exact &= covered_nodes == table.all_nodes
    return _Cardinality.EXACTLY_ONE if exact else _Cardinality.AT_MOST_ONE


def _describe_invariant(domain: Domain, group: MutexGroup, types: tuple[str, ...], exact: bool) -> str:
    quantifier = "exactly one" if exact else "at most one"
    variables = [f"?{'xyz'[index]}" if index < 3 else f"?x{index}" for index in range(len(types))]
    members = []
    for part in group:
        terms = dict(zip(part.key_positions, variables, strict=True))
        arguments = (terms.get(index + 1, "_") for index in range(len(domain.predicates[part.predicate])))
        atom = f"({' '.join([part.predicate, *arguments])})"
        members.append(atom if part.positive else f"(not {atom})")
    listing = ", ".join(members)
    if not types:
        return f"{quantifier} of {listing} holds" if group[1:] else f"{quantifier} {listing} holds"
    if len(group) == 1 and len(types) == 1:
        return f"each {types[0]} has {quantifier} {group[0].predicate}: {listing}"
    subjects = " and ".join(map(" ".join, zip(types, variables, strict=True)))
    return f"each {subjects} has {quantifier} of {listing}"
