"""Goals that name only some atoms of a scene."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from strips_learn.errors import InputError
from strips_learn.formats.plans import format_action
from strips_learn.grounding.invariants import find_invariants
from strips_learn.grounding.task import ground_task
from strips_learn.model import Atom, Literal, Model, Problem, Scenes, State
from strips_learn.verification.scenes import (
    collect_objects,
    evaluate_scene_states,
    get_scenes,
    reject_static_differences,
)


def _count_atoms(atoms: Iterable[Atom]) -> Counter[str]:
    return Counter(atom[0] for atom in atoms)


def is_partial_scene(model: Model, scenes: Scenes, source: str) -> bool:
    """Whether the second of two `scenes` lacks atoms that the first one and every training scene have.

    Those are the constant number of atoms of a fluent relation, some atom of one that never shrinks, or a
    member of a group in which exactly one atom is true. A relation that shrinks can become empty elsewhere.
    """
    start, goal = (_count_atoms(scenes.static | scene) for scene in scenes.at_node)
    training = [get_scenes(instance.graph) for instance in model.instances]
    fluent_counts = [list(map(_count_atoms, item.at_node)) for item in training]
    for relation in start - goal:
        counts = [{counter[relation] for counter in counters} for counters in fluent_counts]
        is_constant = any(map(max, counts)) and all(len(item) == 1 for item in counts)
        is_never_empty = all(map(min, counts)) and not any(
            counters[edge.target][relation] < counters[edge.source][relation]
            for instance, counters in zip(model.instances, fluent_counts, strict=True)
            for edge in instance.graph.edges
        )
        if is_constant or (is_never_empty and not goal[relation]):
            return True
    states = evaluate_scene_states(model.domain, model.definitions, scenes, source)
    for invariant in find_invariants(model):
        if invariant.is_exactly_one and all(part.positive for part in invariant.parts):
            start_keys, goal_keys = (
                {
                    part.get_key(atom)
                    for part in invariant.parts
                    for atom in state
                    if atom[0] == part.predicate
                }
                for state in states
            )
            if start_keys - goal_keys:
                return True
    return False


def _list_consequences(
    model: Model, background: Scenes, atoms: Iterable[Atom], source: str
) -> list[list[Literal]]:
    """Return for each of `atoms` the literals that change when it is added to the static `background`."""
    at_node: tuple[State, ...] = (frozenset(), *(frozenset([atom]) for atom in atoms))
    scenes = Scenes(background.objects, background.static, at_node)
    base, *states = evaluate_scene_states(model.domain, model.definitions, scenes, source)
    return [[Literal(atom, atom in state) for atom in sorted(base ^ state)] for state in states]


def _select_equivalent_predicates(model: Model, relation: str, source: str) -> set[str]:
    """Return the predicates whose consequences hold in the training scenes exactly if their atom does."""
    cases: list[tuple[list[Literal], Atom, Sequence[tuple[State, State]]]] = []
    for instance in model.instances:
        scenes = get_scenes(instance.graph)
        states = evaluate_scene_states(model.domain, model.definitions, scenes, source)
        atoms = sorted({atom for scene in scenes.at_node for atom in scene if atom[0] == relation})
        nodes = list(zip(scenes.at_node, states, strict=True))
        consequences = _list_consequences(model, scenes, atoms, source)
        cases += [(literals, atom, nodes) for literals, atom in zip(consequences, atoms, strict=True)]
    predicates = set(model.domain.predicates) - {
        atom[0]
        for literals, observed, nodes in cases
        for scene, state in nodes
        if observed in scene
        for atom, positive in literals
        if (atom in state) != positive
    }
    is_sufficient = not any(
        all((atom in state) == positive for atom, positive in literals if atom[0] in predicates)
        for literals, observed, nodes in cases
        for scene, state in nodes
        if observed not in scene
    )
    return predicates if is_sufficient else set()


def build_partial_goal_problem(
    model: Model, start: Scenes, goal_atoms: Collection[Atom], source: str
) -> Problem:
    """Return the problem of making `goal_atoms` true. The static atoms of `start` are those of no fluent."""
    domain = model.domain
    (initial,) = evaluate_scene_states(domain, model.definitions, start, source)
    objects = collect_objects(domain, start)
    task = ground_task(domain, Problem("scenes", objects, initial))
    fluent_atoms, goal = set(task.atoms), dict[Literal, None]()
    relation_to_predicates: dict[str, set[str]] = {}
    atoms = sorted(set(goal_atoms) - start.static)
    for atom, literals in zip(atoms, _list_consequences(model, start, atoms, source), strict=True):
        relation = atom[0]
        if relation not in relation_to_predicates:
            relation_to_predicates[relation] = _select_equivalent_predicates(model, relation, source)
        literals = [item for item in literals if item.atom[0] in relation_to_predicates[relation]]
        if not literals:
            cause = f"no conjunction of the model's predicates is equivalent to {format_action(atom)}"
            raise InputError(f"{cause}; give a whole goal scene", source)
        literals = [item for item in literals if item.atom[0] == relation] or literals
        constant = [item for item in literals if item.atom not in fluent_atoms]
        reject_static_differences(
            [atom for item in constant if (item.atom in initial) != item.positive], source
        )
        goal |= dict.fromkeys(item for item in literals if item not in constant)
    return Problem("scenes", objects, initial, tuple(goal))
