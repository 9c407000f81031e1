"""Scenes: the O2D facts of Occhipinti Liberman, Bonet and Geffner (2022), and JSON.

    instance(2). node(2,0). tlabel(2,(0,1),lift). constant(arm).
    f_complexity(overlap,1). fval(2,(overlap,(arm,cup)),1,1). fval(2,(robot,(arm,)),1).

In JSON a scene is a list of atoms, each `["on", "a", "b"]`, `"on(a,b)"` or `"(on a b)"`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.graphs.builder import MARKS, GraphBuilder
from strips_learn.formats.graphs.field_names import find_similar_mark, parse_mark_name
from strips_learn.formats.json_text import parse_json
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.traces import parse_action
from strips_learn.model import Atom, Scenes, StateGraph
from strips_learn.utils.text import quote_text

FORMAT_VERSION = 1
MAX_RELATION_ARITY = 4

_NAME = r"(-?\w+)"
_COMMENT_OR_SPACE = re.compile(r"%\*(?s:.*?)(?:\*%|\Z)|%.*|[^\S\n]+")
_FACT_ARGUMENT_PATTERNS = {
    "instance": _NAME,
    "constant": _NAME,
    "node": f"{_NAME},{_NAME}",
    "tlabel": rf"{_NAME},\({_NAME},{_NAME}\),{_NAME}",
    "f_complexity": rf"{_NAME},(\d+)",
    "fval": rf"{_NAME},\({_NAME},\(([\w,]*)\)\)(?:,{_NAME})?,([01])",
}
_FACT_PATTERNS = {name: re.compile(rf"{name}\({form}\)") for name, form in _FACT_ARGUMENT_PATTERNS.items()}


class Scene(NamedTuple):
    """One scene, with names as the user wrote them. `objects` may add some that no atom mentions."""

    atoms: Sequence[Atom]
    objects: Sequence[str] = ()
    source: PathLike | None = None


def scenes_of(
    at_node: Sequence[Iterable[Atom]],
    static: Iterable[Atom] = (),
    objects: Iterable[str] = (),
    constants: Sequence[str] = (),
    source: PathLike | None = None,
) -> Scenes:
    """Give relations and objects PDDL names, and make the atoms that hold at every node static."""
    scenes = list(map(frozenset, at_node))
    static_atoms = frozenset(static).union(frozenset.intersection(*scenes))
    atoms = sorted(static_atoms.union(*scenes))
    arities: dict[str, int] = {}
    for name, *arguments in atoms:
        if arities.setdefault(name, len(arguments)) != len(arguments):
            cause = f"{quote_text(name)} has {arities[name]} arguments and also {len(arguments)}"
            raise InputError(cause, source)
        if len(arguments) > MAX_RELATION_ARITY:
            cause = f"{quote_text(name)} passes the limit of {MAX_RELATION_ARITY} arguments"
            raise InputError(cause, source)
    relations = generate_pddl_names(arities, default_name="relation")
    all_objects = [*objects, *constants, *(item for atom in atoms for item in atom[1:])]
    names = generate_pddl_names(all_objects, default_name="object")
    renamed_atoms = {atom: (relations[atom[0]], *map(names.__getitem__, atom[1:])) for atom in atoms}
    return Scenes(
        tuple(names.values()),
        frozenset(map(renamed_atoms.__getitem__, static_atoms)),
        tuple(frozenset(map(renamed_atoms.__getitem__, scene - static_atoms)) for scene in scenes),
        tuple(dict.fromkeys(map(names.__getitem__, constants))),
    )


def parse_scene_facts(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    """Only the features of complexity 1 are observations. The first node reaching all others is initial."""
    facts = _extract_facts(text, path)
    if len(instances := {fact[0] for name in ("instance", "node", "tlabel") for fact, _ in facts[name]}) > 1:
        raise InputError(f"holds {len(instances)} instances; put each in a file of its own", path)
    node_names = dict.fromkeys(fact[1] for fact, _ in facts["node"])
    node_to_index = {node: index for index, node in enumerate(node_names)}

    def get_node_index(node: str, line: int) -> int:
        if node not in node_to_index:
            raise InputError(f"dangling node: there is no fact node(_,{node})", path, line)
        return node_to_index[node]

    builder = GraphBuilder(path, nodes=list(node_to_index), is_log=is_log)
    for (_, source, target, label), line in facts["tlabel"]:
        builder.edges.append((get_node_index(source, line), label, get_node_index(target, line)))
        builder.edge_lines.append(line)
    graph = builder.build_graph()
    observed = {name for (name, complexity), _ in facts["f_complexity"] if complexity == "1"}
    if not observed:
        raise InputError("no feature has a fact f_complexity(_,1), so nothing was observed", path)
    static: list[Atom] = []
    at_node: list[list[Atom]] = [[] for _ in node_to_index]
    declared = {name for (name, _), _ in facts["f_complexity"]}
    for (_, name, arguments, node, value), line in facts["fval"]:
        if name not in declared:
            raise InputError(f"the feature {quote_text(name)} has no fact f_complexity", path, line)
        if name in observed and value == "1":
            atom = (name, *(item for item in arguments.split(",") if item and arguments != "null,"))
            (at_node[get_node_index(node, line)] if node else static).append(atom)
    constants = [name for (name,), _ in facts["constant"]]
    return replace(graph, scenes=scenes_of(at_node, static, (), constants, path))


def _extract_facts(text: str, path: Path) -> dict[str, list[tuple[tuple[str, ...], int]]]:
    """Return the arguments and the line number of each supported fact, by predicate."""
    facts: dict[str, list[tuple[tuple[str, ...], int]]] = {name: [] for name in _FACT_PATTERNS}
    stripped_text = _COMMENT_OR_SPACE.sub(lambda match: "\n" * match[0].count("\n"), text)
    *statements, remainder = stripped_text.split(".")
    line = 1
    for statement in statements:
        line += statement.count("\n")
        fact = statement.replace("\n", "")
        name = fact.partition("(")[0]
        if name in _FACT_PATTERNS and (match := _FACT_PATTERNS[name].fullmatch(fact)):
            facts[name].append((match.groups(""), line))
        elif name in _FACT_PATTERNS or not re.fullmatch(r"[a-z]\w*(\([\w,]*\))?", fact):
            raise InputError(f"expected a fact of a scene graph, found {quote_text(fact)}", path, line)
        elif parse_mark_name(name) or find_similar_mark(name):
            cause = f"{quote_text(fact)} is not read; a scene graph with marks must be a .json file"
            raise InputError(cause, path, line)
    if remainder.strip():
        line += remainder.rstrip().count("\n")
        raise InputError(f"cut off in the fact {quote_text(remainder.strip())}", path, line)
    return facts


def parse_json_scenes(graph: StateGraph, document: Mapping[str, Any], path: Path) -> StateGraph:
    """Add the scenes of a node-link document to the graph that was read from it."""
    attributes = document.get("graph")
    shared = _validate_record(attributes.get("scenes", {}) if isinstance(attributes, dict) else {}, path)
    _reject_unknown_keys(shared, ("objects", "constants", "static"), path)
    at_node = [
        _parse_atoms(node.get("scene"), f"the scene of node {quote_text(name)}", path)
        for name, node in zip(graph.nodes, document["nodes"], strict=True)
    ]
    static = _parse_atoms(shared.get("static", []), '"static"', path)
    objects, constants = (_parse_names(shared, key, path) for key in ("objects", "constants"))
    return replace(graph, scenes=scenes_of(at_node, static, objects, constants, path))


def serialize_scenes(scenes: Scenes, nodes: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Add each node's scene to its record in `nodes`, and return the record of the shared part."""
    for node, scene in zip(nodes, scenes.at_node, strict=True):
        node["scene"] = sorted(scene)
    return {"objects": scenes.objects, "constants": scenes.constants, "static": sorted(scenes.static)}


def read_scene(path: PathLike) -> Scene:
    """Read a JSON file with a list of atoms, or an object with "scene" and optional "objects" keys."""
    return coerce_scene(parse_json(read_text(path), path), path)


def coerce_scene(value: Any, source: PathLike | None) -> Scene:
    record = _validate_record(value if isinstance(value, dict) else {"scene": value}, source)
    atoms = _parse_atoms(record.get("scene"), '"scene"', source)
    _reject_unknown_keys(record, ("scene", "objects"), source, ignored_keys=("id", "unfollowed", *MARKS))
    return Scene(atoms, _parse_names(record, "objects", source), source)


def _validate_record(record: Any, source: PathLike | None) -> Mapping[str, Any]:
    if not isinstance(record, dict):
        raise InputError('"scenes" must be an object', source)
    if (version := record.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        cause = f"the scenes have format version {version!r}; this release reads {FORMAT_VERSION}"
        raise InputError(cause, source)
    return record


def _reject_unknown_keys(
    record: Mapping[str, Any], keys: Sequence[str], source: PathLike | None, ignored_keys: Sequence[str] = ()
) -> None:
    for key in record:
        if key not in (*keys, *ignored_keys, "format_version"):
            raise InputError(f"unknown key {quote_text(str(key))}; expected {', '.join(keys)}", source)


def _is_name_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(type(item) in (str, int) and item != "" for item in value)


def _parse_names(record: Mapping[str, Any], key: str, source: PathLike | None) -> list[str]:
    if not _is_name_list(names := record.get(key, [])):
        raise InputError(f'"{key}" must be a list of names', source)
    return list(map(str, names))


def _parse_atoms(value: Any, description: str, source: PathLike | None) -> list[Atom]:
    if not isinstance(value, list | tuple | set | frozenset):
        raise InputError(f"{description} must be a list of atoms", source)
    atoms = []
    for item in value:
        atom = parse_action(item) if isinstance(item, str) else _is_name_list(item) and tuple(map(str, item))
        if not atom or not atom[0]:
            cause = f'{description}: expected an atom such as "on(a,b)", found {quote_text(str(item))}'
            raise InputError(cause, source)
        atoms.append(atom)
    return atoms
