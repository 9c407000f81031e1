"""Graphs of built-in domains whose nodes are scenes of categories, shapes and spatial relations."""

from dataclasses import replace

from strips_learn.formats.scenes import scenes_of
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.state_space.expansion import build_state_graph


def build_state_scene_graph(name, *sizes, seed=0, **options):
    """A graph whose scenes are the states of a built-in domain."""
    return build_state_graph(
        load_builtin_domain(name), generate_builtin_problem(name, *sizes, seed=seed), scenes=True, **options
    )


def build_overlap_atoms(first, second):
    return [("overlap", first, second), ("overlap", second, first)]


def render_keys_atom(atom):
    match atom:
        case ("agent-at", cell):
            return [*build_overlap_atoms("robot", cell), ("robot", "robot")]
        case ("lies-at", key, cell):
            return build_overlap_atoms(key, cell)
        case ("carrying", key):
            return build_overlap_atoms(key, "robot")
        case ("shut", cell):
            return [("dark", cell)]
        case ("opens", key, cell):
            return [("shape", key, f"{key}-shape"), ("shape", cell, f"{key}-shape")]
        case ("adjacent", cell, second) if cell < second:
            return [("left" if cell[:2] == second[:2] else "below", cell, second)]
        case ("cell" | "key", _):
            return [atom]
    return []


def render_logistics_atom(atom):
    match atom:
        case ("stands-at" | "stored-at" | "inside", first, second):
            return build_overlap_atoms(first, second)
        case ("place", location):
            city = f"city-{location.split('-')[0]}"
            return [atom, ("city", city), *build_overlap_atoms(location, city)]
        case ("has-runway" | "parcel" | "truck" | "plane", _):
            return [atom]
    return []


def render_blocks_atom(atom):
    match atom:
        case ("on", block, second):
            return [("below", second, block)]
        case ("on-table", block):
            return [("below", "table", block)]
        case ("block", _):
            return [atom]
    return []


RENDERERS = {
    "keys": (render_keys_atom, ["robot"]),
    "logistics": (render_logistics_atom, []),
    "blocks": (render_blocks_atom, ["table"]),
}


def build_scene_graph(name, *sizes, seed=0):
    graph, (render, constants) = build_state_scene_graph(name, *sizes, seed=seed, shuffle=1), RENDERERS[name]
    states = [graph.scenes.static | state for state in graph.scenes.at_node]
    scenes = [[observed for atom in state for observed in render(atom)] for state in states]
    return replace(graph, scenes=scenes_of(scenes, constants=constants))
