import json
from dataclasses import replace

from known_models import build_known_model, remove_types

from strips_learn.cli.views.model import show_model, summarize_model
from strips_learn.domain_learning.normalization.pipeline import normalize_model
from strips_learn.model import Cost, Proof
from strips_learn.verification.goal_inference import add_goals

MODEL = add_goals(normalize_model(remove_types(build_known_model("delivery(1,3,2)"))))


def render_model(capsys, proof=None, **changes):
    (instance,) = MODEL.instances
    instance = replace(instance, graph=replace(instance.graph, **changes))
    show_model(add_goals(replace(MODEL, instances=(instance,), proof=proof)))
    return capsys.readouterr().out


def test_shows_schemas_invariants_goal_and_cost(capsys):
    text = render_model(capsys, dropped_self_loops=4)
    for part in (
        "(pick ?x - type2",
        "each type2 ?x has exactly one",
        "goal: (p4",
        "6 parameters",
        "4 self-loops",
    ):
        assert part in text
    assert "isomorphic to" in text


def test_optimal_is_said_only_with_its_bounds_and_assumptions(capsys):
    proof = Proof("opaque", Cost.from_domain(MODEL.domain), True, {"objects": 5}, ("parameters differ",))
    text = render_model(capsys, proof)
    assert "optimal within the bounds and under the assumptions" in text
    assert "objects 5" in text and "parameters differ" in text
    assert "not proved optimal; stopped at the time limit" in render_model(
        capsys, replace(proof, optimal=False, stopped="time limit")
    )


def test_partial_graph_is_not_called_isomorphic(capsys):
    text = render_model(capsys, unfollowed=((0, "move"),), ambiguous=frozenset({3}))
    assert "isomorphism cannot be tested" in text and "1 edge seen but not followed" in text


def test_says_when_no_goal_exists(capsys):
    assert "no conjunction" in render_model(capsys, goals=frozenset(range(1, 45)))


def test_summary_is_json():
    summary = json.loads(json.dumps(summarize_model(MODEL)))
    assert (summary["effects"], len(summary["schemas"]), len(summary["graphs"][0]["goal"])) == (8, 3, 2)
