"""Inferring a signature from the argument positions that objects share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from strips_learn.domain_learning.trajectories.signatures import (
    collect_atoms,
    collect_successful_actions,
    list_objects,
    locate_error,
)
from strips_learn.formats.names import generate_pddl_names
from strips_learn.model import Domain
from strips_learn.model.trajectory import Trajectory
from strips_learn.model.type_hierarchy import find_common_supertype
from strips_learn.utils.union_find import UnionFind

type Position = tuple[bool, str, int]
"""Whether it belongs to an action, the name of the action or predicate, and the index of the argument."""


def infer_signature(trajectories: Sequence[Trajectory]) -> tuple[Domain, list[dict[str, str]]]:
    """Return a domain without schemas, and the type of each object of each trajectory.

    Types are those that the files declare. If some object has none, they are inferred from the argument
    positions that objects share.
    """
    atoms, actions = collect_atoms(trajectories), collect_successful_actions(trajectories)
    arities: dict[str, int] = {}
    for atom in sorted(atoms):
        if arities.setdefault(atom[0], len(atom) - 1) != len(atom) - 1:
            cause = f"elsewhere, {atom[0]} has {arities[atom[0]]} arguments"
            raise locate_error(cause, atom, False, trajectories)
    position_to_objects: dict[Position, set[str]] = defaultdict(set)
    for is_action, items in ((False, atoms), (True, actions)):
        for item in items:
            for index, argument in enumerate(item[1:]):
                position_to_objects[is_action, item[0], index].add(argument)
    object_lists = list(map(list_objects, trajectories))
    objects = set().union(*object_lists)
    declared = {
        pair for trajectory in trajectories for pair in trajectory.object_types.items() if pair[1] != "object"
    }
    object_types = dict(declared)
    if len(declared) == len(object_types) == len(objects):
        types = dict.fromkeys(sorted(object_types.values()), "object")
    else:
        taken = {*objects, *arities, *(action[0] for action in actions)}
        types, object_types = _infer_types(position_to_objects, objects, taken)
    hierarchy = Domain("", {}, (), types)
    predicates = {
        predicate: tuple(
            find_common_supertype(
                hierarchy, {object_types[member] for member in position_to_objects[False, predicate, i]}
            )
            for i in range(arity)
        )
        for predicate, arity in arities.items()
    }
    shared = set.intersection(*(set(trajectory.constants) for trajectory in trajectories)) & objects
    constants = {member: object_types[member] for member in sorted(shared)}
    assignments = [constants | {member: object_types[member] for member in names} for names in object_lists]
    return Domain("learned", predicates, (), types, constants), assignments


def _infer_types(
    position_to_objects: Mapping[Position, set[str]], objects: set[str], taken: set[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the parent of each type and the type of each object, given the objects of each position.

    Positions that share objects have one type. It has subtypes if its positions fall into several components
    without the largest, as trucks and packages do without the first argument of `at`. If an action accepts
    both, the names of the objects must confirm the subtypes, since they could be mere properties.
    """
    groups = list(position_to_objects.values())
    action_groups = [group for (is_action, _, _), group in position_to_objects.items() if is_action]
    types: dict[str, str] = {}
    object_types = dict.fromkeys(objects, "object")

    def add_type(members: set[str], parent: str) -> str:
        (name,) = generate_pddl_names(
            [_find_stem(members) or "type"], reserved_names=[*taken, *types]
        ).values()
        types[name] = parent
        object_types.update(dict.fromkeys(members, name))
        return name

    for members in _find_components(groups):
        name = add_type(members, "object")
        parts = _find_components(group for group in groups if group < members)
        is_confirmed = members not in action_groups or len({"", *map(_find_stem, parts)}) > len(parts)
        if len(parts) > 1 and set().union(*parts) == members and is_confirmed:
            for part in parts:
                add_type(part, name)
    return types, object_types


def _find_stem(names: set[str]) -> str:
    """Return the word that all `names` number, such as "ball" for ball1 and ball2, or an empty string."""
    stem, *others = {re.sub(r"[-_]*\d.*", "", name) for name in names}
    return stem if len(stem) > 1 and not others and stem not in names else ""


def _find_components(groups: Iterable[set[str]]) -> list[set[str]]:
    """Return the unions of overlapping `groups`, in a fixed order."""
    partition, components = UnionFind[str](), defaultdict[str, set[str]](set)
    groups = list(groups)
    for first, *others in groups:
        for member in others:
            partition.union(first, member)
    for group in groups:
        components[partition[min(group)]] |= group
    return sorted(components.values(), key=min)
