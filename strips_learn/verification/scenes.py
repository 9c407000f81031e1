"""Conversion of scenes to planning states by evaluating the definitions of the predicates."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from strips_learn.errors import InputError, Refuted
from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.features.syntax import PRIMITIVE_CONSTRUCTORS, parse_expression
from strips_learn.formats.plans import format_action
from strips_learn.formats.schema_names import match_schema_labels
from strips_learn.formats.traces import has_arguments, normalize_action_labels
from strips_learn.grounding.invariants import find_invariants
from strips_learn.grounding.task import ground_task
from strips_learn.model import Atom, Domain, Instance, Literal, Model, Problem, Scenes, State, StateGraph
from strips_learn.state_space.model_validation import Simulation, find_violations
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.arguments.verifier import match_action_names


def evaluate_scene_states(
    domain: Domain, definitions: Mapping[str, str], scenes: Scenes, source: str
) -> list[State]:
    """Return the static and fluent atoms of each scene."""
    if missing := domain.constants.keys() - set(scenes.objects):
        raise InputError(f"has no object {min(missing)}, which the domain's actions name", source)
    batch = StateBatch.from_atoms([(scenes.objects, scenes.static, scenes.at_node)])
    states: list[list[Atom]] = [[] for _ in scenes.at_node]
    for name, types in domain.predicates.items():
        if name not in definitions:
            raise InputError(f"the predicate {name} has no definition over scenes", source)
        definition, arity = definitions[name], len(types)
        extensions = _evaluate_definition(definition, arity, scenes, batch, source)
        for state, rows in zip(states, extensions, strict=True):
            if any(len(row) != arity for row in rows):
                raise InputError(f"{definition} does not give {name} its {arity} arguments", source)
            state += ((name, *row) for row in rows)
    return list(map(frozenset, states))


def _evaluate_definition(
    definition: str, arity: int, scenes: Scenes, batch: StateBatch, source: str
) -> list[set[tuple[str, ...]]]:
    if arity > 2:
        return [{atom[1:] for atom in scenes.static | s if atom[0] == definition} for s in scenes.at_node]
    expression = parse_expression(definition, source)
    name_to_atoms = batch.parts[0][0].predicate_to_atoms
    primitives = (node.arguments for node in expression.walk() if node.constructor in PRIMITIVE_CONSTRUCTORS)
    for name, *positions in primitives:
        if any(len(atom) - 1 <= max(positions, default=-1) for _, atom in name_to_atoms.get(name, ())):
            raise InputError(f"{name} has fewer arguments than in the scenes that were learned from", source)
    return batch.compute_tuples(expression)


def collect_objects(domain: Domain, scenes: Scenes) -> dict[str, str]:
    return {name: "object" for name in scenes.objects if name not in domain.constants}


def verify_with_scenes(
    domain: Domain,
    definitions: Mapping[str, str],
    graph: StateGraph,
    deadline: Deadline,
    labels: Mapping[str, str] | None = None,
) -> Instance:
    """Return the instance in which each node has the state of its scene. Raise Refuted if it is invalid."""
    scenes, graph = get_scenes(graph), normalize_action_labels(graph) if has_arguments([graph]) else graph
    atoms = evaluate_scene_states(domain, definitions, scenes, graph.name)
    problem = Problem(graph.name, collect_objects(domain, scenes), atoms[graph.initial])
    task = ground_task(domain, problem, deadline)
    states = list(map(task.encode_state, atoms))
    for name, state, expected in zip(graph.nodes, states, atoms, strict=True):
        if differences := (task.decode_state(state) | task.static) ^ expected:
            atom = format_action(min(differences))
            raise Refuted(f"no action changes {atom}, but node {name} of {graph.name} does")
    if labels is None and has_arguments([graph]):
        labels = match_action_names(domain, graph)
    elif labels is None:
        labels = match_schema_labels(domain, graph.labels)
    simulation = Simulation(task, labels, graph)
    for state in states:
        deadline.check("verifying")
        simulation.get_successors(state)
    for node, reason in find_violations(graph, simulation, states):
        raise Refuted(f"node {graph.nodes[node]} of {graph.name} {reason}")
    return simulation.build_instance(graph, states)


def build_scene_problem(model: Model, scenes: Scenes, source: str) -> Problem:
    """Return the problem whose initial state is the first of two `scenes` and whose goal is the second.

    The goal is true in no other reachable state. It omits the false atoms that an invariant excludes.
    """
    domain = model.domain
    start, goal = evaluate_scene_states(domain, model.definitions, scenes, source)
    problem = Problem("scenes", collect_objects(domain, scenes), start)
    task = ground_task(domain, problem)
    reject_static_differences((start ^ goal).difference(task.atoms), source)
    true = [atom for atom in task.atoms if atom in goal]
    false = [atom for atom in task.atoms if atom not in goal]
    for invariant in find_invariants(model):
        if invariant.is_inductive and all(part.positive for part in invariant.parts):
            parts = {part.predicate: part for part in invariant.parts}
            keys = {atom: parts[atom[0]].get_key(atom) for atom in (*start, *task.atoms) if atom[0] in parts}
            start_keys = [keys[atom] for atom in start if atom in keys]
            if len(set(start_keys)) == len(start_keys):
                goal_keys = {keys[atom] for atom in true if atom in keys}
                false = [atom for atom in false if keys.get(atom) not in goal_keys]
    return replace(problem, goal=(*map(Literal, true), *(Literal(atom, False) for atom in false)))


def reject_static_differences(atoms: Collection[Atom], source: str) -> None:
    """Raise InputError if there are `atoms` that differ between two scenes although they cannot change."""
    if atoms:
        atom = format_action(min(atoms))
        raise InputError(f"the scenes differ in {atom}, which no action can change", source)


def get_scenes(graph: StateGraph) -> Scenes:
    if graph.scenes is None:
        raise InputError("has no scenes, which every graph needs if one has them", graph.name)
    return graph.scenes
