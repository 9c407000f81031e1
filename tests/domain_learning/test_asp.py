from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from strips_learn.api.domains import learn_domain
from strips_learn.api.simulators import generate
from strips_learn.domain_learning.asp.portfolio import run_asp_search
from strips_learn.domain_learning.hypothesis_space import Bounds
from strips_learn.domain_learning.interface import LearnerOptions
from strips_learn.domain_learning.messages import ModelFound, SearchFinished
from strips_learn.errors import InputError
from strips_learn.model import Cost, Edge, StateGraph
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.state_space.model_validation import find_instance_violation
from strips_learn.verification.goal_inference import infer_goal

TINY = Bounds(objects=1, types=1, parameters=0, schemas=1)
SMALL = Bounds(objects=3, types=2, parameters=2, predicates=3, effects=3, statics=2, schemas=1)


def build_graph(*edges, **marks):
    nodes = tuple(map(str, range(1 + max(max(source, target) for source, _, target in edges))))
    return StateGraph("drawn", nodes, tuple(Edge(*edge) for edge in edges), **marks)


def build_builtin_graph(call):
    return replace(build_state_graph(*generate(call)), goals=None)


def build_corridor(length):
    pairs = [((n, "right", n + 1), (n + 1, "left", n)) for n in range(length - 1)]
    return replace(build_graph(*(edge for pair in pairs for edge in pair)), name=f"corridor-{length}")


SWITCH = build_graph((0, "on", 1), (1, "off", 0))


def run_search(graphs, bounds, rules=None, seed=0):
    """The last model, and whether the bounds were refuted. Every model on the way must fit its graphs."""
    messages = list(
        run_asp_search(graphs, LearnerOptions("asp", bounds, seed=seed, prove=True, rules=rules or {}))
    )
    found = [message for message in messages if isinstance(message, ModelFound)]
    for model in (item.model for item in found):
        assert [instance.graph for instance in model.instances] == list(graphs)
        assert not any(find_instance_violation(model.domain, model.labels, item) for item in model.instances)
    assert isinstance(messages[-1], SearchFinished)
    return found[-1] if found else None, messages[-1].is_refuted


def make_partial(graph):
    """The edges into the last node were not followed."""
    last = len(graph.nodes) - 1
    return replace(
        graph,
        nodes=graph.nodes[:-1],
        edges=tuple(edge for edge in graph.edges if last not in (edge.source, edge.target)),
        unfollowed=tuple(edge[:2] for edge in graph.edges if edge.target == last),
    )


def add_noise(graph, seed):
    """One edge leads to an ambiguous copy of its target."""
    edge, copy = Random(seed).choice([e for e in graph.edges if e.target == graph.initial]), len(graph.nodes)
    edges = [other._replace(target=copy) if other == edge else other for other in graph.edges]
    edges += [other._replace(source=copy) for other in graph.edges if other.source == edge.target]
    return replace(graph, nodes=(*graph.nodes, "copy"), edges=tuple(edges), ambiguous=frozenset({copy}))


@pytest.mark.parametrize(
    "graphs",
    [
        pytest.param([SWITCH], id="switch"),
        pytest.param([build_builtin_graph("grid(2,3)")], id="grid"),
        pytest.param([build_builtin_graph("delivery(1,3,1)")], id="delivery"),
        pytest.param([build_builtin_graph("grid(2,2)"), build_builtin_graph("grid(2,3)")], id="two graphs"),
        pytest.param([make_partial(build_builtin_graph("grid(2,3)"))], id="partial"),
        pytest.param([add_noise(build_builtin_graph("grid(2,3)"), 0)], id="noisy"),
    ],
)
def test_both_engines_prove_the_same_optimum(graphs):
    """With a third predicate, two objects can encode the three columns, and the object counts may differ."""
    bounds = replace(SMALL, predicates=2) if "left" in graphs[0].labels else SMALL
    sat, asp = (
        learn_domain(graphs, engine=name, bounds=bounds, prove=True, jobs=1) for name in ("sat", "asp")
    )
    assert sat.proof.optimal and asp.proof.optimal
    assert sat.proof.cost == asp.proof.cost


def test_object_counts_are_found_without_bounds():
    found, _ = run_search([build_corridor(3), build_corridor(4)], Bounds(parameters=2, arity=1, predicates=1))
    assert Cost.from_domain(found.model.domain) <= (4, 2, 4, 4, 6)
    short, long = (len(instance.problem.objects) for instance in found.model.instances)
    assert short < long <= 5


def test_ambiguous_node_may_repeat_a_state():
    unrolled = build_graph((0, "on", 1), (1, "off", 2), (2, "on", 1))
    found, _ = run_search([replace(unrolled, ambiguous=frozenset({2}))], TINY)
    states = found.model.instances[0].states
    assert states[0] == states[2]
    assert run_search([unrolled], replace(TINY, predicates=1)) == (None, True)


def test_unexpanded_node_may_have_more_actions():
    complete, cut = SWITCH, build_graph((0, "on", 1))
    bounds = replace(TINY, predicates=1)
    assert run_search([complete, cut], bounds) == (None, True)
    assert run_search([complete, replace(cut, unexpanded=frozenset({1}))], bounds)[0].optimal


def test_edge_that_was_not_followed_needs_an_applicable_action():
    bounds = replace(TINY, predicates=1)
    assert run_search([SWITCH, build_graph((0, "on", 1), unfollowed=((1, "off"),))], bounds)[0].optimal
    assert run_search([SWITCH, replace(SWITCH, unfollowed=((1, "off"),))], bounds) == (None, True)


def test_label_gets_several_schemas_unless_that_is_ruled_out():
    toggle = build_graph((0, "", 1), (1, "", 0))
    found, _ = run_search([toggle], replace(TINY, schemas=2))
    assert list(found.model.labels.values()) == ["", ""]
    assert run_search([toggle], TINY) == (None, True)


def test_no_model_without_a_bound_on_objects_is_no_refutation():
    assert run_search([SWITCH], Bounds(parameters=1), {"none.lp": ":- schema(_)."}) == (None, False)


def test_goal_that_a_conjunction_expresses_comes_before_cost():
    square = build_graph((0, "a", 1), (0, "b", 2), (1, "b", 3), (2, "a", 3))
    marked = replace(square, goals=frozenset({1, 2, 3}))
    plain, with_goal = (
        run_search([graph], replace(TINY, predicates=3))[0].model for graph in (square, marked)
    )
    assert infer_goal(replace(plain.instances[0], graph=marked), plain.domain) is None
    assert infer_goal(with_goal.instances[0], with_goal.domain)
    assert Cost.from_domain(with_goal.domain) > Cost.from_domain(plain.domain)


def test_graph_without_edges_needs_no_schema():
    found, _ = run_search([StateGraph("still", ("only",), ())], TINY)
    assert found.optimal and not found.model.domain.schemas


def test_thread_count_above_the_clingo_limit_is_accepted():
    messages = run_asp_search([build_corridor(2)], LearnerOptions("asp", jobs=64))
    assert any(isinstance(message, ModelFound) for message in messages)


def test_equal_seeds_give_equal_models():
    assert run_search([build_corridor(2)], SMALL, seed=5) == run_search([build_corridor(2)], SMALL, seed=5)


@st.composite
def flag_graphs(draw):
    """The graph of a random domain over three flags, in which each action changes the first it names."""
    changes = st.dictionaries(st.integers(0, 2), st.booleans(), min_size=1)
    actions = draw(st.lists(changes, min_size=2, max_size=4))
    states, edges = [tuple(not actions[0].get(flag, True) for flag in range(3))], []
    for source, state in enumerate(states):
        for number, effects in enumerate(actions):
            first = next(iter(effects))
            if state[first] != effects[first]:
                successor = tuple(effects.get(flag, value) for flag, value in enumerate(state))
                states += [successor] * (successor not in states)
                edges.append((source, f"a{number}", states.index(successor)))
    return build_graph(*edges)


@settings(max_examples=12)
@given(flag_graphs())
def test_graph_of_a_random_domain_within_the_bounds_is_learned(graph):
    found, refuted = run_search([graph], replace(TINY, predicates=3))
    assert found.optimal and not refuted
    assert Cost.from_domain(found.model.domain).fluents <= 3


@pytest.mark.parametrize(
    "graph", [build_builtin_graph("delivery(1,2,1)"), build_corridor(3)], ids=["delivery", "corridor"]
)
def test_breaking_symmetries_keeps_the_optimum(graph):
    broken, kept = (
        run_search([graph], replace(SMALL, objects=2), rules)[0] for rules in ({}, {"empty.lp": ""})
    )
    assert broken.bounds == kept.bounds
    assert Cost.from_domain(broken.model.domain) == Cost.from_domain(kept.model.domain)


def test_rule_changes_the_model_and_is_named_as_an_assumption(tmp_path):
    rules = tmp_path / "positive.lp"
    rules.write_text(":- precondition(_, _, _, false).\n")
    free, positive = (
        learn_domain(SWITCH, engine="asp", bounds=TINY, asp_rules=files) for files in ([], [rules])
    )
    assert free.proof.cost == (0, 1, 0, 2, 2)
    assert positive.proof.cost == (0, 2, 0, 4, 2)
    assert f"the rules of {rules}" in positive.proof.assumptions


def test_preference_of_high_priority_comes_before_cost():
    found, _ = run_search([SWITCH], TINY, {"r.lp": ":~ precondition(S, P, Slots, false). [1@7, S, P, Slots]"})
    assert all(positive for schema in found.model.domain.schemas for _, positive in schema.preconditions)


def test_labels_are_text_that_rules_can_name():
    special_label = 'é"). :- #include\n\\'
    graph = build_graph((0, special_label, 1), (1, "off", 0))
    for sign in ("true", "false"):
        rule = rf':- effect(("é\"). :- #include\n\\", _), _, _, {sign}).'
        model = run_search([graph], TINY, {"r.lp": rule})[0].model
        schema = next(schema for schema in model.domain.schemas if model.labels[schema.name] == special_label)
        assert [effect.positive for effect in schema.effects] == [sign == "false"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.\nb :- c(.\n", r"bad\.lp:2: syntax error"),
        ("\ufeffa.\r\nb :- a\r\n", r"bad\.lp:2: syntax error, unexpected EOF"),
        ("\n\np(X) :- not slot(X).", r"bad\.lp:3: unsafe variables: X"),
        (":- efect(_, _, _, true).", r"bad\.lp:1: atom does not occur in any rule head: efect"),
        ("a(@call(1)).", r"bad\.lp:1: operation undefined"),
        ("% é\né.", r"bad\.lp:2: a character that clingo allows only in strings"),
        ("a.\n\0", r"bad\.lp:2: a NUL character"),
        ("#program step(t).", r"bad\.lp:1: only #program base"),
        (
            'effect(("on", 1), 9, (7,), true).',
            r"bad\.lp, after\.lp: with these rules an answer set is no model",
        ),
    ],
)
def test_broken_rules_name_their_file_and_line(text, message):
    with pytest.raises(InputError, match=message):
        run_search([SWITCH], TINY, {"before.lp": "x.\n\ny.", "bad.lp": text, "after.lp": "z."})


def test_rules_neither_include_files_nor_run_scripts(tmp_path):
    other, trace = tmp_path / "other.lp", tmp_path / "trace"
    other.write_text("a.")
    for text in (f'#include "{other}".', f"#script (python)\nopen({str(trace)!r}, 'w')\n#end."):
        with pytest.raises(InputError, match=r"r\.lp:2: #include and #script are not allowed"):
            run_search([SWITCH], TINY, {"r.lp": f"% #include in a comment is harmless\n{text}"})
    assert not trace.exists()


def test_error_in_rules_reaches_the_caller_from_the_child_process(tmp_path):
    (tmp_path / "bad.lp").write_text("a.\n:- b(")
    with pytest.raises(InputError, match=r"bad\.lp:2: syntax error"):
        learn_domain(SWITCH, engine="asp", asp_rules=tmp_path / "bad.lp")


def test_graphs_that_clingo_cannot_take_are_refused():
    with pytest.raises(InputError, match="too large for the engine asp"):
        run_search([build_corridor(3000)], Bounds())
    with pytest.raises(InputError, match="cannot take the label"):
        run_search([build_graph((0, "a\0b", 1))], TINY)


def test_unenforced_bound_on_prevail_conditions_is_not_reported():
    found, _ = run_search([SWITCH], TINY)
    assert "effects of a schema" in found.bounds
    assert not any("does not change" in name for name in found.bounds)
