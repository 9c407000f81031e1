"""Splitting a variable into counters or regions, and sharing values among variables."""

from itertools import combinations, product

import numpy as np
import pytest
from factored_systems import (
    build_family,
    convert_graph,
    explore_corridor,
    explore_fleet,
    explore_railway,
    explore_system,
    explore_workshop,
    replace_item,
)
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.factoring import counters
from strips_learn.factoring.alignment import align_components
from strips_learn.factoring.families import Family, TokenFamily
from strips_learn.factoring.finder import FamilyFinder, find_candidates
from strips_learn.factoring.quotients import count_blocks, group_rows
from strips_learn.factoring.regions import split_into_atoms
from strips_learn.factoring.squares import compute_edge_classes, find_squares, remove_false_squares
from strips_learn.factoring.value_sharing import find_shared_values
from strips_learn.model.strips import bind_atom
from strips_learn.utils.deadline import Deadline


def list_candidate_keys(graph):
    candidates = find_candidates([FamilyFinder(convert_graph(graph), Deadline())])
    return [family.key for (families,) in candidates.values() for family in families]


@pytest.mark.parametrize("seed", range(3))
def test_each_plane_has_a_position_and_a_fuel_level(seed):
    graph, states = explore_fleet(2, 3, 3, seed)
    keys = list_candidate_keys(graph)
    for item in (0, 1):
        projections = [lambda state, plane=plane, item=item: state[0][plane][item] for plane in (0, 1)]
        assert build_family(graph, states, *projections).key in keys


def test_each_location_has_its_own_fuel_counter():
    def generate_moves(state):
        location, levels = state
        for target in {0, 1, 2} - {location} if levels[location] else ():
            yield "move", (target, replace_item(levels, location, levels[location] - 1))

    graph, states = explore_system((0, (3, 2, 2)), generate_moves)
    position = build_family(graph, states, lambda state: state[0])
    expected = build_family(
        graph, states, *(lambda state, index=index: state[1][index] for index in range(3))
    )
    candidates = counters.enumerate_by_values(position, np.arange(len(states)))
    assert expected.key in [Family(position.graph, variables).key for variables in candidates]


def test_doors_that_confine_the_agent_become_boolean_variables():
    graph, states = explore_corridor(8, doors=[2, 4, 6])
    position = build_family(graph, states, lambda state: state[0])
    arrays = position.graph
    blocks = arrays.contract_edges(arrays.labels != graph.labels.index("toggle"))
    (variables,) = counters.enumerate_by_context(arrays, blocks, position.partition)
    assert Family(arrays, variables).is_boolean
    assert count_blocks(group_rows(position.partition, *variables)) == len(states)


@pytest.mark.parametrize("seed", range(3))
def test_parts_that_compete_for_machines_are_separate_variables(seed):
    graph, states = explore_workshop(2, 3, seed)
    expected = build_family(graph, states, lambda state: state[0][0], lambda state: state[0][1])
    assert expected.key in list_candidate_keys(graph)


@pytest.mark.parametrize("seed", range(3))
def test_trains_that_block_each_other_are_separate_variables(seed):
    graph, states = explore_railway(2, [(0, 1), (1, 2), (0, 2), (2, 3)], seed)
    expected = build_family(graph, states, lambda state: state[0][0], lambda state: state[0][1])
    assert expected.key in list_candidate_keys(graph)


def test_indistinguishable_tokens_have_one_atom_for_each_cell():
    def generate_moves(cells):
        for cell, step in product(cells, (-1, 1)):
            if 0 <= cell + step < 7 and cell + step not in cells:
                yield "slide", cells - {cell} | {cell + step}

    graph, states = explore_system(frozenset([0, 1]), generate_moves)
    arrays = convert_graph(graph)
    moves = group_rows(np.array([min(states[source] ^ states[target]) for source, _, target in graph.edges]))
    directions = np.array([sum(states[source]) < sum(states[target]) for source, _, target in graph.edges])
    expected = TokenFamily(arrays, [np.array([cell in state for state in states], int) for cell in range(7)])
    families = split_into_atoms(arrays, np.arange(len(states)), group_rows(moves, 1 * directions), [])
    assert expected.key in [family.key for family in families]
    assert (expected.dimension, len(expected.atoms)) == (6, 2)


def test_alignment_with_a_context_allows_a_label_whose_edges_differ_among_the_copies():
    def generate_moves(state):
        driver, truck = state
        for step in (-1, 1):
            if driver is None and 0 <= truck + 2 * step < 5:
                yield "drive", (None, truck + 2 * step)
            elif driver is not None and 0 <= driver + step < 6:
                yield "walk", (driver + step, truck)
        if driver in (None, truck):
            yield ("leave", (truck, truck)) if driver is None else ("board", (None, truck))

    graph, states = explore_system((0, 0), generate_moves)
    truck = build_family(graph, states, lambda state: state[1])
    arrays = truck.graph
    is_moving = arrays.labels != graph.labels.index("drive")
    blocks = arrays.contract_edges(~is_moving)
    assert align_components(arrays, is_moving, blocks) is None
    values = align_components(arrays, is_moving, blocks, context=truck.partition)
    assert count_blocks(values) == 7
    assert count_blocks(group_rows(values, truck.partition)) == len(states)


def test_false_squares_do_not_put_two_edges_of_a_node_in_one_class():
    def generate_moves(state):
        tanks, fire_count = state
        for index, is_full in enumerate(tanks):
            if not is_full:
                yield "fill", (replace_item(tanks, index, True), fire_count)
            elif fire_count:
                yield "spray", (replace_item(tanks, index, False), fire_count - 1)

    graph = convert_graph(explore_system(((False, False), 2), generate_moves)[0])
    squares = find_squares(graph)
    clash_counts = [
        len(graph.sources) - count_blocks(group_rows(graph.sources, compute_edge_classes(graph, item)))
        for item in (squares, remove_false_squares(graph, squares))
    ]
    assert clash_counts[0] > clash_counts[1] == 0


def test_shared_values_keep_the_order_of_a_counter():
    objects = dict.fromkeys("ab", "plane") | dict.fromkeys(
        ["a0", "a1", "a2", "b2", "b0", "b1", "unused"], "level"
    )
    atoms = [("fuel", name[0], name) for name in objects if name[1:].isdigit()]
    actions = [
        ("refuel", plane, f"{plane}{level}", f"{plane}{level + 1}") for plane in "ab" for level in (0, 1)
    ]
    mapping = find_shared_values(objects, atoms, actions)
    assert {name: image for name, image in mapping.items() if name != image} == {
        "b0": "a0",
        "b1": "a1",
        "b2": "a2",
    }


@given(st.sets(st.tuples(st.sampled_from("pq"), st.sampled_from("abcd"), st.sampled_from("abcdwxyz"))))
def test_shared_values_keep_atoms_distinct_and_types_unchanged(atoms):
    objects = dict.fromkeys("abcd", "first") | dict.fromkeys("wxyz", "second")
    mapping = find_shared_values(objects, sorted(atoms), sorted(atoms))
    assert all(
        bind_atom(first, mapping) != bind_atom(second, mapping) for first, second in combinations(atoms, 2)
    )
    assert all(objects[name] == objects[image] for name, image in mapping.items())
