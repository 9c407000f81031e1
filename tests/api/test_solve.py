import csv
import json
from dataclasses import replace

import pytest
from known_models import assert_exact, build_known_model, relabel_observation

from strips_learn import (
    InputError,
    OutOfTime,
    Refuted,
    explore,
    plan,
    read_model,
    solve,
    what_if,
    write_graph,
)
from strips_learn.analysis.plan_paths import find_shortest_path_to_goal
from strips_learn.api import pipeline
from strips_learn.errors import Undecided
from strips_learn.model import Edge, StateGraph
from strips_learn.verification.goal_inference import add_goals

LAMP = """
class Lamp:
    def initial(self):
        print("starting")
        return "dark"

    def successors(self, state):
        yield ("switch on", "lit") if state == "dark" else ("switch off", "dark")

    def is_goal(self, state):
        return state == "lit"

    def name(self, state):
        return state
"""
SWITCH = StateGraph("switch", ("dark", "lit"), (Edge(0, "on", 1), Edge(1, "off", 0)), goals=frozenset({1}))


@pytest.fixture
def true_domain(monkeypatch):
    """Replace the learner with the true model of built-in problems, keeping the marks of the graphs."""

    def patch_learner(*calls):
        def learn_domain(graphs, **_):
            model = build_known_model(*calls[: len(graphs)])
            pairs = zip(model.instances, graphs, strict=True)
            assert all(instance.graph.edges == graph.edges for instance, graph in pairs)
            instances = map(
                lambda instance, graph: replace(instance, graph=graph), model.instances, graphs, strict=True
            )
            return add_goals(replace(model, instances=tuple(instances)))

        monkeypatch.setattr(pipeline, "learn_domain", learn_domain)

    return patch_learner


def assert_leads_to_a_goal(result):
    graph = result.target.graph
    edges = {(graph.nodes[source], label, graph.nodes[target]) for source, label, target in graph.edges}
    assert set(result.path) <= edges and len(result.path) == len(result.plan)
    visited = [graph.nodes[graph.initial], *(target for _, _, target in result.path)]
    assert [source for source, _, _ in result.path] == visited[:-1]
    assert graph.nodes.index(visited[-1]) in graph.goals
    assert_exact(result.model)


def test_policy_for_clearing_a_block_carries_over_to_a_larger_simulator(tmp_path):
    sources = ["blocks-arm(3, clear)", "blocks-arm(4, clear)"]
    result = solve(sources, "blocks-arm(5, clear)", width=0, out=tmp_path, jobs=1)
    assert_leads_to_a_goal(result)
    assert (result.search, result.replayed, result.notes) == ("policy", True, ())
    name = result.target.graph.name
    again = plan(tmp_path / "domain.pddl", tmp_path / f"{name}.pddl", tmp_path / "rules.txt", width=0)
    assert again.plan == result.plan
    assert read_model(tmp_path).domain == result.model.domain
    assert what_if(tmp_path, graph=name, trace=tmp_path / "plan.txt") == what_if(
        result.model, result.plan, graph=name
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gymnasium:FrozenLake-v1", {"is_slippery": False}),
        ("gymnasium:CliffWalking-v1", {}),
        ("minigrid:MiniGrid-Empty-5x5-v0", {}),
    ],
)
def test_path_reaches_the_goal_in_a_fresh_environment(name, settings, monkeypatch):
    package, _, name = name.partition(":")
    gymnasium = pytest.importorskip("gymnasium")
    pytest.importorskip(package)
    monkeypatch.setattr(pipeline, "DOMAIN_TIME_FRACTION", 0.001)
    arguments = ", ".join(f"{key}={value}" for key, value in settings.items())
    result = solve(f"{package}:{name}({arguments})", time_limit=300, jobs=1)
    assert_leads_to_a_goal(result)
    env = gymnasium.make(name, **settings)
    env.reset(seed=0)
    actions = env.unwrapped.actions if package == "minigrid" else {f"a{n}": n for n in range(4)}
    _, rewards, ends, _, _ = zip(*(env.step(actions[label]) for _, label, _ in result.path), strict=True)
    assert ends[-1] and not any(ends[:-1])
    assert rewards[-1] > 0 or set(rewards) == {-1}  # each step along the cliff costs 1, and a fall 100


def test_command_keeps_the_simulator_labels_and_state_names(cli, tmp_path):
    (tmp_path / "lamp.py").write_text(LAMP)
    summary = json.loads(cli("solve", "lamp:Lamp", "--out", "out", "--jobs", 1, "--json").stdout)
    with (tmp_path / "out" / "path.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows == summary["path"] == [{"source": "dark", "label": "switch on", "target": "lit"}]
    assert summary["replayed"]


def test_target_that_refutes_the_domain_is_learned_from():
    edges = (*SWITCH.edges, Edge(1, "smash", 2))
    fragile = StateGraph("fragile", ("dark", "lit", "broken"), edges, goals=frozenset({2}))
    result = solve([SWITCH], fragile, width=None, jobs=1)
    assert [label for _, label, _ in result.path] == ["on", "smash"]
    assert result.notes == ("fragile refuted the first domain, so it was learned from too",)
    assert result.rules is None and not result.replayed


def test_goal_that_no_conjunction_expresses_becomes_the_nearest_goal_node(true_domain, tmp_path):
    true_domain("delivery(1,3,1)")
    (instance,) = build_known_model("delivery(1,3,1)").instances
    graph, states = instance.graph, instance.states
    far = max(node for node, state in enumerate(states) if state.isdisjoint(states[1]))
    result = solve(replace(graph, goals=frozenset({1, far})), width=None, out=tmp_path)
    assert_leads_to_a_goal(result)
    assert result.path[-1][2] == graph.nodes[1] and "no conjunction" in result.notes[0]
    assert plan(tmp_path / "domain.pddl", tmp_path / "nearest-goal.problem.pddl").plan == result.plan


def test_rules_that_fail_on_the_target_are_learned_from_it_too(true_domain):
    true_domain("gripper(1)")
    result = solve(build_known_model("gripper(1)").instances[0].graph, "gripper(3)", width=0, jobs=1)
    assert_leads_to_a_goal(result)
    assert result.search == "policy" and "failed on the target" in result.notes[0]


def test_plan_over_an_unfollowed_edge_is_replaced_by_a_known_path(monkeypatch):
    model = build_known_model("grid(2,2)")
    complete = model.instances[0].graph
    direct, *others = complete.edges
    graph = replace(complete, edges=tuple(others), unfollowed=(direct[:2],), goals=frozenset({direct.target}))
    monkeypatch.setattr(
        pipeline, "learn_domain", lambda *_, **__: add_goals(relabel_observation(model, graph, range(4)))
    )
    result = solve(graph, width=None)
    assert_leads_to_a_goal(result)
    assert len(result.path) == 3 and "never followed" in result.notes[0]


def test_a_fallback_path_avoids_terminal_nodes():
    edges = (Edge(0, "a", 1), Edge(1, "a", 4), Edge(0, "b", 2), Edge(2, "b", 3), Edge(3, "b", 4))
    graph = StateGraph("fork", tuple("vwxyz"), edges, goals=frozenset({4}), terminal=frozenset({1}))
    assert find_shortest_path_to_goal(graph) == [2, 3, 4]
    with pytest.raises(Undecided, match="no path"):
        find_shortest_path_to_goal(replace(graph, terminal=frozenset({1, 3})))


def test_a_partial_graph_without_a_goal_is_undecided(cli, tmp_path):
    graph = explore("grid(3,3)", budget=2, out=tmp_path / "part.csv").graph
    with pytest.raises(Undecided, match="no state"):
        solve(graph)
    assert "no state" in cli("solve", "part.csv", "--out", "out", status=1).stderr


def test_start_that_is_a_goal_needs_no_step():
    assert solve(replace(SWITCH, goals=frozenset({0})), jobs=1).path == ()


def test_simulator_that_acts_otherwise_when_replayed_is_an_error():
    class Nondeterministic:
        initial, is_goal = staticmethod(lambda: 0), staticmethod(lambda state: state == 1)

        def successors(self, state):
            yield ("on", "off")[state], 1 - state

        def run(self, labels):
            return [0] * (len(labels) + 1)

    with pytest.raises(InputError, match="on"):
        solve(Nondeterministic(), jobs=1)


def test_unusable_requests_are_refused_and_write_nothing(tmp_path):
    for sources, settings, error, message in [
        ([], {}, InputError, "at least one"),
        (SWITCH, {"width": 9}, InputError, "width"),
        (replace(SWITCH, goals=None), {}, InputError, "nothing to plan for"),
        (replace(SWITCH, goals=frozenset()), {}, Refuted, "no state"),
        (explore("delivery(2,3,2)").graph, {"time_limit": 0.01, "jobs": 1}, OutOfTime, "share of the time"),
    ]:
        with pytest.raises(error, match=message):
            solve(sources, out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_input_is_not_replaced_by_the_path(tmp_path):
    write_graph(SWITCH, tmp_path / "path.csv")
    with pytest.raises(InputError, match="would replace an input"):
        solve(tmp_path / "path.csv", out=tmp_path)
