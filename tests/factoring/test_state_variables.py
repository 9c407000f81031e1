"""Finding state variables from the structure of a graph."""

from itertools import product

import numpy as np
import pytest
from factored_systems import (
    build_family,
    convert_graph,
    explore_maze,
    explore_survey,
    explore_system,
    explore_tankers,
    explore_warehouse,
)
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.factoring.families import Family
from strips_learn.factoring.finder import FamilyFinder, find_candidates
from strips_learn.factoring.map_merging import merge_maps
from strips_learn.factoring.products import split_into_factors
from strips_learn.factoring.quotients import group_rows, join_on_keys
from strips_learn.factoring.resources import derive_resources
from strips_learn.factoring.selection import Role, Selector
from strips_learn.utils.deadline import Deadline

KEYS = st.lists(st.integers(0, 4), max_size=12).map(lambda keys: np.array(keys, np.int64))


def select_families(graph):
    candidates = find_candidates([FamilyFinder(convert_graph(graph), Deadline())])
    return [family for (family,) in Selector([len(graph.nodes)], candidates, Deadline()).select().values()]


def select_family_keys(graph):
    return {family.key for family in select_families(graph)}


def explore_carrier(item_count, room_count):
    """One hand carries items between rooms. None is the hand."""

    def generate_moves(state):
        for item, room in product(range(item_count), range(room_count)):
            if state[item] is None:
                yield "drop", (*state[:item], room, *state[item + 1 :])
            elif None not in state:
                yield "pick", (*state[:item], None, *state[item + 1 :])

    return explore_system((0,) * item_count, generate_moves)


@given(KEYS, KEYS)
def test_join_returns_exactly_the_pairs_with_equal_keys(left, right):
    expected = [(i, j) for i, j in product(range(len(left)), range(len(right))) if left[i] == right[j]]
    assert sorted(zip(*join_on_keys(left, right), strict=True)) == expected


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**40])] * 3), min_size=1))
def test_rows_are_grouped_by_value_without_overflow(rows):
    assert group_rows(*np.array(rows).T).tolist() == [sorted(set(rows)).index(row) for row in rows]


@given(st.lists(st.integers(2, 4), min_size=2, max_size=3), st.integers(0, 9))
def test_product_of_cliques_splits_into_its_factors(sizes, seed):
    def generate_moves(state):
        for index, size in enumerate(sizes):
            yield from (("set", (*state[:index], value, *state[index + 1 :])) for value in range(size))

    graph, states = explore_system((0,) * len(sizes), generate_moves, seed)
    (factors,) = split_into_factors(convert_graph(graph))
    expected = build_family(graph, states, *(lambda state, i=i: state[i] for i in range(len(sizes))))
    assert Family(convert_graph(graph), factors).key == expected.key


def test_variables_that_share_a_hand_are_split_by_macro_squares():
    graph, states = explore_carrier(2, 3)
    expected = build_family(graph, states, lambda state: state[0], lambda state: state[1])
    assert select_family_keys(graph) == {expected.key}


def test_resource_counts_the_conflicting_atoms():
    graph, states = explore_carrier(2, 3)
    items = build_family(graph, states, lambda state: state[0], lambda state: state[1])
    hand = build_family(graph, states, lambda state: None in state)
    assert derive_resources(items, graph.labels.index("pick")).key == hand.key


@pytest.mark.parametrize("seed", range(3))
def test_folding_finds_the_heading(seed):
    graph, states = explore_maze(4, walls=[(1, 1)], seed=seed)
    assert build_family(graph, states, lambda state: state[1]).key in select_family_keys(graph)


@pytest.mark.parametrize("seed", range(3))
def test_alignment_finds_the_position_on_a_symmetric_map(seed):
    graph, states = explore_survey([(0, 1), (0, 2), (0, 3)], sites=[1, 2, 2], seed=seed)
    photos = build_family(graph, states, *(lambda state, site=site: site in state[2] for site in range(3)))
    families = select_families(graph)
    assert photos.key in {family.key for family in families}
    (position,) = (family for family in families if family.labels == {graph.labels.index("drive")})
    # Without a charge nothing happens at a leaf, so only the charged states determine the waypoint.
    pairs = {(state[0], value) for state, value in zip(states, position.partition, strict=True) if state[1]}
    assert len(pairs) == position.atom_count == 4


def test_agents_that_consume_the_same_goods_get_a_variable_each():
    graph, states = explore_tankers(3, fires=[1, 2])
    tanks = build_family(graph, states, lambda state: state[0][0][1], lambda state: state[0][1][1])
    assert tanks.key in select_family_keys(graph)


@pytest.mark.parametrize("seed", range(3))
def test_merged_map_has_about_as_many_cells_as_the_warehouse(seed):
    graph, _ = explore_warehouse(5, 4, walls=[(4, 0), (0, 3), (1, 3)], seed=seed)
    arrays = convert_graph(graph)
    cells = merge_maps(arrays, graph.labels.index("move"), graph.labels.index("push"), Deadline())
    assert arrays.find_crossing_edges(cells).all()
    assert 17 <= len(set(cells)) <= 20


def test_selector_returns_none_if_no_families_distinguish_the_nodes():
    graph, states = explore_maze(2)
    heading = build_family(graph, states, lambda state: state[1])
    assert Selector([len(states)], {Role(heading.labels): [[heading]]}, Deadline()).select() is None
