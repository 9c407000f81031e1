import pytest
from known_models import build_known_model, relabel_observation

from strips_learn import OutOfTime, explore, model_guided, read_graph
from strips_learn.api import guided_exploration
from strips_learn.errors import Interrupted

CALL = "blocks(4)"


@pytest.fixture
def true_learner(monkeypatch):
    """Learning gives the true model of the part that was seen."""
    model = build_known_model(CALL)
    complete = explore(CALL).explorer.keys
    simulator = explore(CALL, budget=0)

    def learn_domain(graphs, **_):
        return relabel_observation(model, graphs[0], [complete.index(key) for key in simulator.explorer.keys])

    monkeypatch.setattr(guided_exploration, "learn_domain", learn_domain)
    return simulator, learn_domain


def test_it_stops_early_with_a_goal_and_every_expected_action_seen(true_learner):
    simulator, learn_domain = true_learner
    graph = explore(simulator, strategy=model_guided()).graph
    (complete,), (seen,) = build_known_model(CALL).instances, learn_domain([graph]).instances
    assert graph.goals and len(graph.edges) < 0.6 * len(complete.graph.edges)
    pairs = zip(complete.graph.edges, complete.actions, strict=True)
    assert {action for edge, action in pairs if complete.states[edge.source] in seen.states} == set(
        seen.actions
    )


def test_without_a_model_it_goes_breadth_first(monkeypatch):
    def raise_timeout(*_, **__):
        raise OutOfTime("out of time")

    monkeypatch.setattr(guided_exploration, "learn_domain", raise_timeout)
    assert explore(CALL, strategy=model_guided()).graph == explore(CALL).graph


def test_ctrl_c_while_learning_keeps_what_was_seen(monkeypatch):
    def raise_interrupt(*_, **__):
        raise Interrupted("interrupted before any model was found")

    monkeypatch.setattr(guided_exploration, "learn_domain", raise_interrupt)
    with pytest.raises(OutOfTime, match="interrupted") as caught:
        explore(CALL, strategy=model_guided())
    assert len(caught.value.exploration.graph.edges) >= guided_exploration.MIN_EDGES_FOR_LEARNING


def test_the_model_strategy_sees_every_ground_action_on_fewer_edges_than_breadth_first(cli, tmp_path):
    name = "blocks-arm(4, arguments=true)"
    cli("explore", name, "--strategy", "model", "--out", "g.json")
    complete = explore(name).graph
    for graph in (read_graph(tmp_path / "g.json"), explore(name, strategy="model").graph):
        assert graph.goals and len(graph.edges) < 0.75 * len(complete.edges)
        assert {edge.label for edge in graph.edges} == set(complete.labels)
        assert not explore(name, budget=len(graph.edges)).graph.goals
