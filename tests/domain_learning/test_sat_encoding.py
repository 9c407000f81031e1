"""The SAT learner's encodings, symmetry breaking, ranking and object count schedule."""

from dataclasses import replace
from itertools import permutations

import networkx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_models import assert_exact

from strips_learn import Bounds, explore
from strips_learn.domain_learning.hypothesis_space import HypothesisSpace, PredicateSlot, restrict_spaces
from strips_learn.domain_learning.ranking import compute_base_length, count_objects_per_type
from strips_learn.domain_learning.sat.cegar import UNLIMITED_CONFLICTS, CegarSolver
from strips_learn.domain_learning.sat.hypothesis_space_table import build_space_table
from strips_learn.domain_learning.sat.object_count_schedule import ObjectCountSchedule
from strips_learn.domain_learning.sat.schema_encoding import SchemaEncoding
from strips_learn.domain_learning.sat.skeleton_enumeration import PartialSolution, SkeletonEnumerator
from strips_learn.domain_learning.sat.state_count_bounds import Fluent, find_sufficient_object_count
from strips_learn.domain_learning.sat.symmetry_breaking import break_symmetries, compute_canonical_form
from strips_learn.domain_learning.sat.training_graphs import TrainingGraphs
from strips_learn.domain_learning.search_config import SearchConfig
from strips_learn.model import Cost, Edge, StateGraph
from strips_learn.utils.graph_traversal import find_shortest_cycle

TOKEN_SPACE = HypothesisSpace(function_counts=(0, 1), max_types=1, max_parameters=2)


def create_cycle(node_count):
    edges = tuple(Edge(node, "next", (node + 1) % node_count) for node in range(node_count))
    return TrainingGraphs([StateGraph("cycle", tuple(map(str, range(node_count))), edges)])


def enumerate_orbits(schemas):
    """For each skeleton of the only schema, return its images under all renamings, and its canonical form."""
    (schema,), slots, results = schemas.all_schemas, schemas.predicates, []
    variables = schemas.get_skeleton_variables([schema])
    while schemas.formula.solve([], UNLIMITED_CONFLICTS):
        assignment = schemas.formula.get_assignment()
        skeleton = {variable if assignment(variable) else -variable for variable in variables}
        effects = [(atom, True) for atom in schemas.atoms if schema.adds[atom] in skeleton]
        effects += [(atom, False) for atom in schemas.atoms if schema.deletes[atom] in skeleton]
        parameter_count = sum(map(assignment, schema.active_parameters))
        orbit = frozenset(
            (
                parameter_count,
                *sorted((names[p], *map(order.index, terms), sign) for (p, *terms), sign in effects),
            )
            for names in permutations(range(len(slots)))
            if [slots[index] for index in names] == slots
            for order in permutations(range(schemas.space.max_parameters))
        )
        results.append((orbit, compute_canonical_form(schemas, skeleton)))
        schemas.formula.add_clause(*(-literal for literal in skeleton))
    return results


@settings(max_examples=10, deadline=None)
@given(st.integers(3, 5), st.integers(0, 99))
def test_a_token_on_a_cycle_needs_one_object_per_node(node_count, seed):
    graphs = create_cycle(node_count)
    too_small = CegarSolver(graphs, TOKEN_SPACE, ((0, node_count - 1),), seed)
    assert too_small.solve([], UNLIMITED_CONFLICTS) is False
    model = CegarSolver(graphs, TOKEN_SPACE, ((0, node_count),), seed).solve([], UNLIMITED_CONFLICTS)
    assert_exact(model)
    assert len(model.instances[0].problem.objects) == node_count


def test_a_reference_model_fixes_the_action_of_each_edge():
    graphs = create_cycle(4)
    reference = CegarSolver(graphs, TOKEN_SPACE, ((0, 4),), 0).solve([], UNLIMITED_CONFLICTS)
    model = CegarSolver(graphs, TOKEN_SPACE, ((0, 4),), 1, reference).solve([], UNLIMITED_CONFLICTS)
    assert model.instances[0].actions == reference.instances[0].actions


def test_a_reference_model_leaves_other_graphs_free():
    graphs = TrainingGraphs([*create_cycle(3).graphs, *create_cycle(4).graphs])
    reference = CegarSolver(graphs, TOKEN_SPACE, ((1, 4),), 0).solve([], UNLIMITED_CONFLICTS)
    model = CegarSolver(graphs, TOKEN_SPACE, ((0, 3), (1, 4)), 1, reference).solve([], UNLIMITED_CONFLICTS)
    assert_exact(model)
    assert model.instances[1].actions == reference.instances[0].actions


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 9999))
def test_the_cycle_that_starts_an_encoding_is_nearly_the_shortest(seed):
    graph = networkx.gnm_random_graph(12, 13, seed)
    cycle = find_shortest_cycle(graph.neighbors, 0, max_nodes=12)
    lengths = [len(nodes) for nodes in networkx.simple_cycles(graph) if 0 in nodes]
    assert bool(cycle) == bool(lengths)
    if cycle:
        assert networkx.is_simple_path(graph, cycle)
        assert graph.has_edge(cycle[-1], 0)
        assert 3 <= len(cycle) <= min(lengths) + 1


def test_a_permutation_has_fewer_valuations_than_a_function():
    graph, slot = explore("tiles(2,3)").graph, PredicateSlot(2, is_functional=True)
    assert find_sufficient_object_count([Fluent(slot, is_permutation=True)], graph, 64) == 6
    assert find_sufficient_object_count([Fluent(slot)], graph, 64) == 4


@pytest.mark.parametrize("seed", range(3))
def test_the_counters_of_the_encoding_agree_with_the_decoded_model(seed):
    graphs = TrainingGraphs([explore("delivery(1,2,1)").graph])
    solver = CegarSolver(graphs, HypothesisSpace((0, 1, 1), (0, 1), max_effects=4), ((0, 2),), seed)
    model, schemas = solver.solve([], UNLIMITED_CONFLICTS), solver.schemas
    counts = [sum(map(solver.assignment, literals)) for literals in schemas.get_cost_literals()]
    assert Cost(*counts) == Cost.from_domain(model.domain)
    size = sum(map(solver.assignment, schemas.get_size_literals(schemas.free_schemas)))
    assert compute_base_length(model, schemas.structure) == size + count_objects_per_type(*model.instances)


@pytest.mark.parametrize("function_counts", [(0, 2), (0, 1, 1)])
def test_symmetry_breaking_keeps_a_skeleton_of_every_equivalence_class(function_counts):
    space = replace(TOKEN_SPACE, function_counts=function_counts, has_projections=False)
    unrestricted, restricted = (SchemaEncoding(space, ["act"], {}) for _ in range(2))
    break_symmetries(restricted, order_parameters=True)
    all_skeletons, kept_skeletons = map(enumerate_orbits, (unrestricted, restricted))
    assert dict(kept_skeletons).keys() == dict(all_skeletons).keys()
    assert len(kept_skeletons) < len(all_skeletons)
    form_to_orbit = {form: orbit for orbit, form in all_skeletons}
    assert all(form_to_orbit[form] == orbit for orbit, form in all_skeletons)


def create_schedule(config):
    enumerator = SkeletonEnumerator(create_cycle(4), config, TOKEN_SPACE, ((0, 2),), PartialSolution())
    return ObjectCountSchedule([enumerator], 1, 1.5, 1, 6, {})


def test_the_schedule_increases_the_object_count_until_a_model_exists():
    schedule, result, object_counts = create_schedule(SearchConfig()), None, []
    while not result:
        step = schedule.select_next_step(100)
        enumerator = step.enumerator
        solver = CegarSolver(enumerator.training_graphs, TOKEN_SPACE, enumerator.object_counts, 0)
        result = enumerator.run_step(step.mode, solver, step.max_skeleton_size)
        object_counts.append(enumerator.object_count)
    assert list(dict.fromkeys(object_counts))[:3] == [2, 3, 4]
    assert result[0].object_counts == ((0, 4),)


def test_the_schedule_has_no_step_that_cannot_improve_on_the_upper_bound():
    schedule = create_schedule(SearchConfig())
    assert schedule.select_next_step(4).max_skeleton_size == 1
    assert schedule.select_next_step(3) is None


def test_the_priority_follows_the_config():
    schedules = [create_schedule(SearchConfig(size_penalty=penalty)) for penalty in (1, 2)]
    unpenalized, penalized = (schedule.select_next_step(100).priority for schedule in schedules)
    assert penalized == 2 * unpenalized


@given(st.integers(0, 5), st.integers(1, 6))
def test_every_space_of_the_portfolio_respects_the_bounds(max_parameters, max_types):
    bounds = Bounds(parameters=max_parameters, types=max_types)
    table = build_space_table(bounds, is_reversible=True, label_count=2, has_uneven_degrees=False)
    spaces = restrict_spaces(table.values(), bounds)
    assert table["widest"][1] in spaces
    assert all(space.max_parameters <= max_parameters and space.max_types <= max_types for space in spaces)
