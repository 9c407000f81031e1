"""The names and types of trajectories, checked against the signature that the user gives."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress, pairwise
from operator import ne

from strips_learn.domain_learning.lifting.step_table import StepTable
from strips_learn.errors import InputError
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.plans import format_action
from strips_learn.model import Action, Atom, Domain
from strips_learn.model.strips import split_type
from strips_learn.model.trajectory import Trajectory
from strips_learn.model.type_hierarchy import list_supertypes


def normalize_names(trajectories: Sequence[Trajectory], signature: Domain | None) -> Sequence[Trajectory]:
    """Give predicates, objects and types PDDL names. The names that `signature` declares are kept."""
    atoms, actions = collect_atoms(trajectories), _collect_actions(trajectories)
    objects = {name for item in chain(atoms, actions) for name in item[1:]}
    objects.update(
        *(trajectory.object_types for trajectory in trajectories),
        *(trajectory.constants for trajectory in trajectories),
    )
    types = {name for trajectory in trajectories for name in trajectory.object_types.values()} - {"object"}

    def assign_names(texts: set[str], declared: Iterable[str], default_name: str) -> dict[str, str]:
        declared = set(declared)
        matched = {text: text for text in texts & declared}
        return matched | generate_pddl_names(
            texts - matched.keys(), reserved_names=declared, default_name=default_name
        )

    known = signature or Domain("", {}, ())
    predicate_names = assign_names({atom[0] for atom in atoms}, known.predicates, "relation")
    object_names = assign_names(objects, known.constants, "object")
    type_names = assign_names(types, known.types, "type")
    if all(
        text == name for names in (predicate_names, object_names, type_names) for text, name in names.items()
    ):
        return trajectories
    new_atoms = {atom: (predicate_names[atom[0]], *map(object_names.__getitem__, atom[1:])) for atom in atoms}
    new_actions = {action: (action[0], *map(object_names.__getitem__, action[1:])) for action in actions}
    renamed = []
    for trajectory in trajectories:
        object_types = {
            object_names[name]: type_names.get(t, t) for name, t in trajectory.object_types.items()
        }
        renamed.append(
            replace(
                trajectory,
                atoms=tuple(map(new_atoms.__getitem__, trajectory.atoms)),
                actions=list(map(new_actions.__getitem__, trajectory.actions)),
                object_types=object_types,
                constants=tuple(map(object_names.__getitem__, trajectory.constants)),
            )
        )
    return renamed


def collect_atoms(trajectories: Sequence[Trajectory]) -> set[Atom]:
    return set(chain.from_iterable(trajectory.atoms for trajectory in trajectories))


def _collect_actions(trajectories: Sequence[Trajectory]) -> set[Action]:
    return set(chain.from_iterable(trajectory.actions for trajectory in trajectories))


def collect_successful_actions(trajectories: Sequence[Trajectory]) -> set[Action]:
    """Return the actions that changed a state. Others may have failed because of their argument types."""
    parts = (compress(t.actions, map(ne, t.sources, t.targets)) for t in trajectories)
    return set(chain.from_iterable(parts))


def list_objects(trajectory: Trajectory) -> list[str]:
    mentioned = {name for item in chain(trajectory.atoms, set(trajectory.actions)) for name in item[1:]}
    return sorted(mentioned.union(trajectory.object_types))


def locate_error(cause: str, item: Atom, is_action: bool, trajectories: Sequence[Trajectory]) -> InputError:
    """Return an error at the first step that has the atom or action `item`."""
    trajectory = next(
        trajectory
        for trajectory in trajectories
        if item in (trajectory.actions if is_action else trajectory.atoms)
    )
    if is_action:
        step = trajectory.actions.index(item)
    else:
        bit = trajectory.atoms.index(item)
        pairs = enumerate(zip(trajectory.sources, trajectory.targets, strict=True))
        step = next((i for i, pair in pairs if any(trajectory.states[node] >> bit & 1 for node in pair)), 0)
    return InputError(f"{format_action(item)}: {cause}", trajectory.path, trajectory.lines[step])


def assign_types(trajectories: Sequence[Trajectory], signature: Domain) -> list[dict[str, str]]:
    """Return the type of each object of each trajectory, after the constants of `signature`.

    An object that its file does not declare gets the most general type that fits all its occurrences.
    Raises InputError for an atom, action or type that does not fit `signature`.
    """
    declared = {
        pair for trajectory in trajectories for pair in trajectory.object_types.items() if pair[1] != "object"
    }
    for name, type_name in sorted(declared):
        if type_name not in signature.types:
            path = next(
                trajectory.path
                for trajectory in trajectories
                if trajectory.object_types.get(name) == type_name
            )
            raise InputError(f"object {name} has type {type_name}, which the signature lacks", path)
    try:
        shared_types = _constrain_types(trajectories, signature)
    except InputError:  # Perhaps one name has different types in different trajectories.
        shared_types = None
    assignments = []
    for trajectory in trajectories:
        types = shared_types or _constrain_types([trajectory], signature)
        own_types = {name: types.get(name, "object") for name in list_objects(trajectory)}
        assignments.append(dict(signature.constants) | own_types)
    return assignments


def _constrain_types(trajectories: Sequence[Trajectory], signature: Domain) -> dict[str, str]:
    types = dict(signature.constants)
    for trajectory in trajectories:
        for name, type_name in trajectory.object_types.items():
            if type_name != "object" and types.setdefault(name, type_name) != type_name:
                raise InputError(f"{name} has the types {types[name]} and {type_name}", trajectory.path)
    fixed_names = set(types)
    supertypes = {name: list_supertypes(signature, name) for name in ("object", *signature.types)}
    headers = {schema.name: [t for _, t in schema.parameters] for schema in signature.schemas}
    union_constraints = []
    successful_actions = collect_successful_actions(trajectories)
    for is_action, items in enumerate((collect_atoms(trajectories), _collect_actions(trajectories))):
        for item in sorted(items):
            expected = headers.get(item[0]) if is_action else signature.predicates.get(item[0])
            if is_action and (expected is None or len(item) == 1):
                continue
            if expected is None or len(expected) != len(item) - 1:
                cause = f"the signature has no predicate {item[0]}"
                if expected is not None:
                    cause = f"in the signature, {item[0]} has {len(expected)} arguments"
                raise locate_error(cause, item, bool(is_action), trajectories)
            if is_action and item not in successful_actions:
                continue
            for name, type_name in zip(item[1:], expected, strict=True):
                if len(options := split_type(type_name)) > 1:
                    union_constraints.append((name, options))
                elif type_name not in supertypes[current := types.get(name, "object")]:
                    if name in fixed_names or current not in supertypes[type_name]:
                        cause = f"{name} has type {current}, but the signature expects {type_name} there"
                        raise locate_error(cause, item, bool(is_action), trajectories)
                    types[name] = type_name
    for name, options in union_constraints:
        current = types.get(name, "object")
        if name not in fixed_names and set(options).isdisjoint(supertypes[current]):
            types[name] = next((option for option in options if current in supertypes[option]), current)
    return types


def narrow_types(table: StepTable, domain: Domain, actions: Sequence[Action | None]) -> None:
    """Give each object in `table.object_types` the subtype that an inferred one of `actions` requires."""
    headers = {schema.name: [type_name for _, type_name in schema.parameters] for schema in domain.schemas}
    for object_types, (start, end) in zip(
        table.object_types, pairwise(table.step_starts.tolist()), strict=True
    ):
        for name, *arguments in dict.fromkeys(filter(None, actions[start:end])):
            for argument, type_name in zip(arguments, headers[name], strict=True):
                if not table.is_subtype(object_types[argument], type_name):
                    options = [
                        option
                        for option in split_type(type_name)
                        if table.is_subtype(option, object_types[argument])
                    ]
                    object_types[argument] = options[0] if options else object_types[argument]
