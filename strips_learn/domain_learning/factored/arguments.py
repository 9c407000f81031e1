"""Choosing the types, and so the arguments of each predicate and the parameters of each schema.

A type is a set of links. A predicate has one argument for each chosen type that it takes part in, and one
more, with an object for each atom, if those arguments do not distinguish its atoms.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, combinations, pairwise
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.factored.ground_model import GroundModel
from strips_learn.domain_learning.factored.links import Link, LinkSearch, collect_predicates
from strips_learn.factoring.quotients import Partition, find_components, group_rows
from strips_learn.formats.schema_names import generate_schema_names
from strips_learn.model import Domain, Literal, Schema
from strips_learn.utils.deadline import Deadline

MAX_LINKED_TYPE_COUNT = 10
MAX_LINKED_DOMAIN_COUNT = 4
PRODUCT_COST = 10
"""The cost of a type with an object for each pair of a variable and a value."""
PARAMETER_COST = 2
REDUNDANT_ARGUMENT_COST = 4
"""The cost of an argument that the predicate's others determine. An object or another argument costs 1."""


class _Type(NamedTuple):
    predicates: frozenset[int]
    objects: Partition
    """The object of each atom. Only those of the atoms of `predicates` count."""
    parameters: Sequence[Partition]
    """For each schema, its slots grouped by parameter."""
    cost: int
    """Of its arguments and parameters."""
    object_count: int


def enumerate_domains(model: GroundModel, deadline: Deadline) -> Iterator[Domain]:
    """Yield the cheapest domains, without static predicates, and at last the one without any link."""
    search = LinkSearch(model)
    link_sets = search.find_link_sets(MAX_LINKED_TYPE_COUNT, deadline)
    linked_types = [_build_type(model, search, collect_predicates(links), links) for links in link_sets]
    private_types = {
        index: _build_type(model, search, frozenset([index]), [])
        for index in range(len(model.predicates))
        if not _is_nullary(model, index)
    }

    @cache
    def count_values(predicate: int, type_indices: tuple[int, ...]) -> list[int]:
        """For each graph, the most atoms of `predicate` that have the same arguments of these types."""
        atoms = np.flatnonzero(search.atom_predicates == predicate)
        graphs = search.atom_graphs[atoms]
        groups = group_rows(graphs, *(linked_types[index].objects[atoms] for index in type_indices))
        counts = np.zeros(len(model.tables), np.int64)
        np.maximum.at(counts, graphs, np.bincount(groups)[groups])
        return list(counts.tolist())

    def distinguishes_atoms(predicate: int, type_indices: tuple[int, ...]) -> bool:
        return bool(type_indices) and max(count_values(predicate, type_indices)) <= 1

    variable_sizes = [
        [item.count_values() for item in predicate.extensions] for predicate in model.predicates
    ]

    def count_private_objects(predicate: int, type_indices: tuple[int, ...]) -> int:
        """Different variables share their values."""
        return sum(map(max, count_values(predicate, type_indices), variable_sizes[predicate]))

    def mixes_variables(predicate: int, type_indices: tuple[int, ...]) -> bool:
        """Whether the predicate has more atoms with equal arguments than one variable has values."""
        pairs = zip(variable_sizes[predicate], count_values(predicate, type_indices), strict=True)
        return any(1 < size < count for size, count in pairs)

    def select_types(predicate: int, type_indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(index for index in type_indices if predicate in linked_types[index].predicates)

    def complete_types(type_indices: tuple[int, ...]) -> list[_Type]:
        return [linked_types[index] for index in type_indices] + [
            private_type._replace(
                object_count=count_private_objects(predicate, select_types(predicate, type_indices))
            )
            for predicate, private_type in private_types.items()
            if not distinguishes_atoms(predicate, select_types(predicate, type_indices))
        ]

    def compute_cost(type_indices: tuple[int, ...]) -> int:
        cost = sum(type_.cost + type_.object_count for type_ in complete_types(type_indices))
        for predicate in private_types:
            own_indices = select_types(predicate, type_indices)
            cost += PRODUCT_COST * mixes_variables(predicate, own_indices)
            fewer = combinations(own_indices, max(0, len(own_indices) - 1))
            cost += REDUNDANT_ARGUMENT_COST * any(distinguishes_atoms(predicate, subset) for subset in fewer)
        return cost

    subsets = chain(*(combinations(range(len(linked_types)), size) for size in range(len(linked_types) + 1)))
    ranked = sorted(subsets, key=compute_cost)
    for subset in dict.fromkeys([*ranked[:MAX_LINKED_DOMAIN_COUNT], ()]):
        yield _build_domain(model, complete_types(subset))


def _is_nullary(model: GroundModel, predicate: int) -> bool:
    """A resource with one atom is nullary. Any other predicate may have more atoms in a larger graph."""
    return (
        model.predicates[predicate].is_resource
        and all(len(table.predicate_atoms[predicate]) <= 1 for table in model.tables)
        and not any(
            atom is None and slot.predicate == predicate
            for schema in model.schemas
            for action in chain(*schema.actions)
            for slot, atom in zip(schema.slots, action, strict=True)
        )
    )


def _build_type(
    model: GroundModel, search: LinkSearch, predicates: frozenset[int], links: Sequence[Link]
) -> _Type:
    objects = search.unify_atoms(links)
    object_count = len(np.unique(objects[np.isin(search.atom_predicates, [*predicates])]))
    cost, parameters = len(predicates), []
    for index, schema in enumerate(model.schemas):
        pairs = [pair for link in links if link.schema_index == index for pair in pairwise(link.slot_indices)]
        groups = find_components(len(schema.slots), *np.array(pairs, np.int64).reshape(-1, 2).T)
        parameters.append(groups)
        cost += PARAMETER_COST * len(set(groups[[slot.predicate in predicates for slot in schema.slots]]))
    return _Type(predicates, objects, parameters, cost, object_count)


def _build_domain(model: GroundModel, types: Sequence[_Type]) -> Domain:
    type_names = [f"type{index + 1}" for index in range(len(types))]
    predicate_names = [f"p{index + 1}" for index in range(len(model.predicates))]
    signatures = [
        [index for index, type_ in enumerate(types) if predicate in type_.predicates]
        for predicate in range(len(model.predicates))
    ]
    schemas = []
    for schema_index, name in enumerate(generate_schema_names([schema.label for schema in model.schemas])):
        variables: dict[tuple[int, int], str] = {}
        preconditions: list[Literal] = []
        effects: list[Literal] = []
        for slot_index, slot in enumerate(model.schemas[schema_index].slots):
            keys = [
                (i, int(types[i].parameters[schema_index][slot_index])) for i in signatures[slot.predicate]
            ]
            arguments = [variables.setdefault(key, f"?x{len(variables) + 1}") for key in keys]
            atom = (predicate_names[slot.predicate], *arguments)
            (effects if slot.is_effect else preconditions).append(Literal(atom, slot.value))
            if slot.is_guarded:
                preconditions.append(Literal(atom, not slot.value))
        parameters = tuple((variable, type_names[index]) for (index, _), variable in variables.items())
        schemas.append(Schema(name, parameters, tuple(preconditions), tuple(effects)))
    predicates = {
        name: tuple(type_names[index] for index in signature)
        for name, signature in zip(predicate_names, signatures, strict=True)
    }
    return Domain("learned", predicates, tuple(schemas), dict.fromkeys(type_names, "object"))
