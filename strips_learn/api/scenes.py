"""Planning problems from scenes."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from strips_learn.api.models import ModelLike, coerce_model
from strips_learn.domain_learning.scenes.candidate_relations import collect_arities, list_signatures
from strips_learn.errors import InputError
from strips_learn.formats.distinct_names import collect_names, find_replacements
from strips_learn.formats.files import PathLike
from strips_learn.formats.graphs import read_graph
from strips_learn.formats.output import OutputFile
from strips_learn.formats.pddl import format_problem
from strips_learn.formats.scenes import Scene, coerce_scene, read_scene, scenes_of
from strips_learn.model import Model, Problem, Scenes
from strips_learn.model.renaming import Renaming
from strips_learn.verification.partial_scenes import build_partial_goal_problem, is_partial_scene
from strips_learn.verification.scenes import build_scene_problem, get_scenes, reject_static_differences

type SceneLike = PathLike | Iterable[str | Sequence[str]] | Mapping[str, Any]
"""A JSON file, the content of such a file, or "GRAPH@NODE" for the scene of a node in a graph file."""


def scene_problem(
    model: ModelLike,
    start: SceneLike,
    goal: SceneLike,
    *,
    out: PathLike | None = None,
    partial: bool | None = None,
) -> Problem:
    """Return the problem from the scene `start` to the scene `goal`, for a `model` learned from scenes.

    `goal` may omit entire relations that are static in the training graphs. If `partial`, it lists only
    the atoms to make true. By default it is partial if it lacks atoms that every scene has.
    """
    paths = [os.fspath(scene) for scene in (start, goal) if isinstance(scene, str | os.PathLike)]
    output = OutputFile(out, [model, *paths, *(path.rpartition("@")[0] for path in paths)])
    learned = coerce_model(model)
    if not learned.definitions:
        raise InputError("the model was not learned from scenes, so its predicates have no definitions")
    first, last = _load_scene(start, "start"), _load_scene(goal, "goal")
    name = str(first.source)
    scenes = scenes_of([first.atoms, last.atoms], (), [*first.objects, *last.objects], source=name)
    problem = _build_problem(scenes, learned, partial, name)
    objects = find_replacements(problem.objects, collect_names(learned.domain), set(problem.objects))
    for old, new in objects.items():
        warnings.warn(f"the object {old} is written as {new}, as the domain declares {old}", stacklevel=2)
    problem = Renaming(objects=objects).rename_problem(problem)
    output.write(format_problem(problem, learned.domain))
    return problem


def _load_scene(scene: SceneLike, role: str) -> Scene:
    if not isinstance(scene, str | os.PathLike):
        return coerce_scene(scene, f"the {role} scene")
    path, _, node = os.fspath(scene).rpartition("@")
    if os.path.exists(scene) or not Path(path).is_file():
        return read_scene(scene)
    graph = read_graph(path)
    if node not in graph.nodes:
        raise InputError(f"has no node {node!r}", path)
    scenes = get_scenes(graph)
    return Scene(sorted(scenes.static | scenes.at_node[graph.nodes.index(node)]), scenes.objects, scene)


def _build_problem(scenes: Scenes, model: Model, partial: bool | None, source: str) -> Problem:
    """Validate the start and goal `scenes` against `model`, and return the problem between them."""
    graphs = [instance.graph for instance in model.instances]
    arities = collect_arities(graphs)
    for name, arity in list_signatures(scenes):
        if name not in arities:
            raise InputError(f"unknown relation {name}; expected one of {', '.join(arities)}", source)
        if arities[name] != arity:
            raise InputError(f"{name} has {arity} arguments, expected {arities[name]}", source)
    start, goal = scenes.at_node
    fluents = {atom[0] for graph in graphs for scene in get_scenes(graph).at_node for atom in scene}
    mentioned = fluents | {atom[0] for atom in scenes.static | goal}
    implied = frozenset(atom for atom in start if atom[0] not in mentioned)
    reject_static_differences([atom for atom in goal if atom[0] not in fluents], source)
    objects = tuple(dict.fromkeys([*scenes.objects, *model.domain.constants]))
    completed = Scenes(objects, scenes.static | implied, (start - implied, goal))
    if not (is_partial_scene(model, completed, source) if partial is None else partial):
        reject_static_differences([atom for atom in start - implied if atom[0] not in fluents], source)
        return build_scene_problem(model, completed, source)
    static = frozenset(atom for atom in scenes.static | start if atom[0] not in fluents)
    start_scene = Scenes(objects, static, ((scenes.static | start) - static,))
    return build_partial_goal_problem(model, start_scene, scenes.static | goal, source)
