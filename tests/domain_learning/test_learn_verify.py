from hypothesis import given
from hypothesis import strategies as st

from strips_learn.domain_learning.learn_verify import run_learn_verify_loop
from strips_learn.model import Domain, Model, StateGraph


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_loop_learns_only_from_counterexamples_and_keeps_the_graph_order(sizes):
    """The stub model generalizes to graphs with at most one node more than its largest training graph."""
    graphs = [StateGraph(str(index), tuple(map(str, range(size))), ()) for index, size in enumerate(sizes)]
    training_sizes = []

    def learn(training):
        training_sizes[:] = [len(graph.nodes) for graph in training]
        return Model(Domain("stub", {}, ()), tuple(graph.name for graph in training), {})

    def verify(_, graph):
        return graph.name if len(graph.nodes) <= max(training_sizes) + 1 else None

    *_, (model, pending) = run_learn_verify_loop(graphs, 1, learn, verify)
    assert (model.instances, pending) == (tuple(graph.name for graph in graphs), [])
    expected = sizes[:1]
    for size in sorted(sizes[1:]):
        if size > expected[-1] + 1:
            expected.append(size)
    assert training_sizes == expected
