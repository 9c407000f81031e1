from itertools import combinations

import pytest

from strips_learn.policy_learning.training_data import build_training_data
from strips_learn.policy_learning.tuple_graphs import TupleGraphs, iterate_distance_layers
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.utils.deadline import Deadline


def enumerate_admitted_sets(problem, root, width):
    """Yield, for each layer, the node sets of the admitted tuples, computed from the definition."""
    states = [sorted(problem.task.decode_state(state)) for state in problem.states]
    tuples = [
        {atoms for size in range(1, width + 1) for atoms in combinations(state, size)} for state in states
    ]
    seen, admitted = set(tuples[root]), [{root}]
    for layer in iterate_distance_layers(problem, root):
        novel = set().union(*(tuples[node] for node in layer)) - seen
        seen |= novel
        node_sets = {frozenset(node for node in layer if atoms in tuples[node]) for atoms in novel}
        admitted = [
            nodes
            for nodes in node_sets
            if any(
                all(nodes.intersection(problem.successors[node]) for node in earlier) for earlier in admitted
            )
        ]
        yield admitted


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize(("name", "size"), [("delivery", (2, 2, 2)), ("gripper", (3,)), ("blocks-arm", (4,))])
def test_tuple_graphs_follow_their_definition(name, size, width):
    (problem,) = build_training_data(
        load_builtin_domain(name), {"p": generate_builtin_problem(name, *size)}, 999, Deadline(), len
    ).problems
    graphs = TupleGraphs(problem, width)
    for root in problem.alive_nodes[::4]:
        subgoal_sets = graphs.enumerate_subgoal_sets(root, list(iterate_distance_layers(problem, root)))
        for actual, admitted in zip(subgoal_sets, enumerate_admitted_sets(problem, root, width), strict=True):
            assert set(actual) == {
                nodes for nodes in admitted if not any(other < nodes for other in admitted)
            }
