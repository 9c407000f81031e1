import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tasks import compute_depths, generate_tasks, satisfies

from strips_learn.api.planning import plan
from strips_learn.api.simulators import generate
from strips_learn.errors import InputError, OutOfTime
from strips_learn.features.incremental_evaluator import IncrementalEvaluator
from strips_learn.features.syntax import SIGNATURES, make_expression
from strips_learn.formats.plans import read_plan
from strips_learn.formats.rules import parse_rules
from strips_learn.grounding import relaxed_reachability
from strips_learn.grounding.task import ground_task
from strips_learn.model.rules import Effect, Rule, Rules
from strips_learn.search import lifted_sketch, planner
from strips_learn.search.feature_influence import build_relevant_action_filter
from strips_learn.search.lifted_sketch import InterleavedEvaluator, solve_lifted_task
from strips_learn.search.literal_index import LiteralIndex
from strips_learn.search.solution import Stuck
from strips_learn.search.subgoals import SketchStrategy
from strips_learn.state_space.expansion import expand_state_space
from strips_learn.state_space.lifted_successors import InterleavedSuccessorGenerator
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.state_space.plan_validation import find_plan_violation
from strips_learn.utils.deadline import Deadline

DELIVERY = """(:policy
  (:booleans (free "b_nullary(hand-empty)"))
  (:numericals (done "n_count(r_and(r_primitive(at,0,1),r_primitive(at_g,0,1)))"))
  (:rule (:conditions (:c_b_pos free)) (:effects (:e_b_neg free) (:e_n_bot done)))
  (:rule (:conditions (:c_b_neg free)) (:effects (:e_n_inc done))))"""
CLEARING = """(:policy
  (:booleans (free "b_nullary(arm-empty)"))
  (:numericals (above "n_count(c_some(r_transitive_closure(r_primitive(on,0,1)),c_primitive(clear_g,0)))"))
  (:rule (:conditions (:c_b_pos free)) (:effects (:e_n_dec above)))
  (:rule (:conditions (:c_b_neg free)) (:effects (:e_b_pos free) (:e_n_bot above))))"""
CYCLIC_RULES = """(:policy (:booleans (free "b_nullary(hand-empty)"))
  (:rule (:conditions (:c_b_pos free)) (:effects (:e_b_neg free)))
  (:rule (:conditions (:c_b_neg free)) (:effects (:e_b_pos free))))"""

BLOCKS = expand_state_space(ground_task(*generate("blocks-arm(3)")))


def draw_expression(random, prefix, depth):
    """Any constructor can be drawn, over the predicates of the blocks world."""
    if prefix in "cr" and (depth == 0 or random.random() < 0.2):
        if prefix == "r":
            return make_expression("r_primitive", random.choice(["on", "on", "on_g"]), 0, 1)
        return make_expression(
            "c_primitive", random.choice(["clear", "holding", "on-table", "on", "on_g"]), 0
        )
    name = random.choice(
        [n for n, letters in SIGNATURES.items() if n[0] == prefix and not {*letters} & {*"PO"}]
    )
    letters = SIGNATURES[name].replace("X", random.choice("CR")).lower()
    parts = [
        random.randint(0, 1) if letter == "i" else draw_expression(random, letter, depth - 1)
        for letter in letters
    ]
    return make_expression(name, *parts)


def create_evaluator(features):
    return IncrementalEvaluator(features, BLOCKS.task.domain, BLOCKS.task.problem, BLOCKS.task.atoms)


def assert_filter_covers_every_change(space, feature):
    task = space.task
    evaluator = IncrementalEvaluator([feature], task.domain, task.problem, task.atoms)
    values = list(map(evaluator.functions[0], space.states))
    filters = {
        increases: build_relevant_action_filter(task, evaluator.context, feature, increases)
        for increases in (True, False)
    }
    for node, (state, value) in enumerate(zip(space.states, values, strict=True)):
        for target, action in zip(space.successors[node], space.actions[node], strict=True):
            assert values[target] == value or filters[values[target] > value](state) >> action & 1


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_filter_contains_every_action_that_changes_the_feature(random):
    feature = draw_expression(random, random.choice("bn"), 3)
    assert_filter_covers_every_change(BLOCKS, feature)


@pytest.mark.parametrize("name", ["blocks-arm(3)", "blocks(4)", "delivery(2, 2, 2)"])
@pytest.mark.parametrize("columns", [(0, 1), (1, 0), (0, 0)])
def test_filter_contains_every_action_that_changes_a_goal_equality(name, columns):
    role = "at" if "delivery" in name else "on"
    equal = make_expression(
        "c_equal",
        make_expression("r_primitive", role, *columns),
        make_expression("r_primitive", f"{role}_g", *columns),
    )
    space = expand_state_space(ground_task(*generate(name)))
    for concept in (equal, make_expression("c_not", equal)):
        assert_filter_covers_every_change(space, make_expression("n_count", concept))


def test_picking_up_an_undelivered_package_is_not_tried_as_a_delivery():
    task = ground_task(*generate("gripper(3)"))
    feature = make_expression(
        "n_count",
        make_expression(
            "c_equal", *(make_expression("r_primitive", n, 0, 1) for n in ("lies-in", "lies-in_g"))
        ),
    )
    context = IncrementalEvaluator([feature], task.domain, task.problem, task.atoms).context
    assert not build_relevant_action_filter(task, context, feature, True)(
        task.initial
    ) & task.get_applicable_actions(task.initial)


@settings(max_examples=100)
@given(st.randoms(use_true_random=True))
def test_action_filter_misses_no_subgoal(random):
    features = tuple(draw_expression(random, "n", 2) for _ in range(2))
    random_rules = [
        Rule((random.choice([None, True]), None), tuple(random.choices([*Effect], k=2))) for _ in "ab"
    ]
    rules, task, root = (
        Rules(("m", "n"), features, tuple(random_rules)),
        BLOCKS.task,
        random.choice(BLOCKS.states),
    )
    goal_test, values = (
        SketchStrategy(LiteralIndex(task), rules, Deadline()).create_goal_test(root),
        create_evaluator(features).evaluate_features,
    )
    for node, state in enumerate(BLOCKS.states):
        if node not in BLOCKS.goals:
            expected_actions = [
                action
                for action in BLOCKS.actions[node]
                if task.is_goal(new := task.apply_action(state, action))
                or (new != root and rules.accepts(values(root), values(new)))
            ]
            assert goal_test(state, task.get_applicable_actions(state)) in (expected_actions or [None])


def test_sketch_reduces_delivery_to_width_one():
    solution = plan(*generate("delivery(8, 8, 10)"), parse_rules(DELIVERY))
    assert (solution.search, solution.width, solution.subproblems) == ("SIW_R", 1, 20)


def test_policy_is_followed_without_search():
    solution = plan(*generate("blocks-arm(30, 'clear')"), parse_rules(CLEARING), width=0)
    assert solution.search == "policy"
    assert solution.expanded == solution.subproblems == len(solution.plan) > 3


def test_looping_rules_are_reported():
    with pytest.raises(Stuck, match=r"the rules loop: subproblem \d+ comes back as subproblem \d+"):
        plan(*generate("delivery(3, 3, 2)"), parse_rules(CYCLIC_RULES), width=2)


def test_other_methods_take_over_from_a_failed_sketch_only_without_a_width():
    assert plan(*generate("delivery(3, 3, 2)"), parse_rules(CYCLIC_RULES)).search == "goal serialization"


def test_state_to_which_no_rule_applies_is_described():
    rules = parse_rules(DELIVERY.replace("(:c_b_neg free)", "(:c_b_neg free) (:c_n_gt done)"))
    message = r"subproblem 2, .* \(pick p\d c\d-\d\); features: free=0, done=0; no rule applies"
    with pytest.raises(Stuck, match=message):
        plan(*generate("delivery(3, 3, 2)"), rules, width=2)


def test_timeout_is_not_a_refutation():
    with pytest.raises(OutOfTime):
        plan(*generate("blocks-arm(12)"), width=5, serialize=False, time_limit=0.2)


@pytest.mark.parametrize("options", [{"width": -1}, {"serialize": False, "rules": parse_rules(DELIVERY)}])
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError):
        plan(*generate("delivery"), **options)


@pytest.fixture
def delivery(tmp_path):
    domain, problem = generate("delivery(4, 4, 3)", out=tmp_path)
    (tmp_path / "rules.txt").write_text(DELIVERY)
    return domain, problem, ("plan", "domain.pddl", f"{problem.name}.pddl", "--rules", "rules.txt")


def test_command_writes_the_same_valid_plan_each_time(cli, tmp_path, delivery):
    domain, problem, command = delivery
    assert "largest width: 1" in cli(*command, "--out", "first.plan").stdout
    printed = json.loads(cli(*command, "--out", "second.plan", "--json").stdout)
    assert printed["plan"] == (tmp_path / "first.plan").read_text().splitlines()
    assert find_plan_violation(domain, problem, read_plan(tmp_path / "second.plan")) is None


def test_failure_keeps_an_earlier_plan(cli, tmp_path, delivery):
    (tmp_path / "old.plan").write_text("(old)\n")
    assert "stuck at width 0" in cli(*delivery[2], "--width", 0, "--out", "old.plan", status=1).stderr
    assert (tmp_path / "old.plan").read_text() == "(old)\n"


def test_input_is_never_overwritten(cli, tmp_path, delivery):
    assert "would replace an input" in cli(*delivery[2], "--out", "rules.txt", status=2).stderr
    assert (tmp_path / "rules.txt").read_text() == DELIVERY


def test_rules_of_another_domain_are_refused(cli, tmp_path, delivery):
    (tmp_path / "rules.txt").write_text(CLEARING)
    assert "rules.txt:2" in cli(*delivery[2], "--out", "plan", status=2).stderr


HOLDING_POLICY = """(:policy (:booleans (free "b_nullary(hand-empty)"))
  (:rule (:conditions (:c_b_pos free)) (:effects (:e_b_neg free))))"""


@pytest.fixture
def small_grounding_limits(monkeypatch):
    monkeypatch.setattr(planner, "MAX_SKETCH_ACTIONS", 10)
    monkeypatch.setattr(relaxed_reachability, "MAX_GROUND_ACTIONS", 10)


@pytest.mark.parametrize("width", [None, 1])
@pytest.mark.parametrize("has_proposals", [False, True])
def test_sketch_runs_beyond_the_grounding_limit(small_grounding_limits, monkeypatch, width, has_proposals):
    if not has_proposals:
        monkeypatch.setattr(lifted_sketch._LiftedSketchPolicy, "_generate_proposals", lambda *_: iter([]))
    solution = plan(*generate("delivery(4,4,3)"), parse_rules(DELIVERY), width)
    assert (solution.search, solution.subproblems, solution.sketch_failure) == ("lifted SIW_R", 6, None)


@pytest.mark.parametrize(("text", "message"), [(CYCLIC_RULES, "loop"), (HOLDING_POLICY, "stuck at width")])
def test_failure_of_a_sketch_is_reported(small_grounding_limits, monkeypatch, text, message):
    monkeypatch.setattr(lifted_sketch._LiftedSketchPolicy, "_generate_proposals", lambda *_: iter([]))
    arguments = *generate("delivery(3,3,3)"), parse_rules(text)
    with pytest.raises(Stuck, match=message):
        plan(*arguments, width=1)
    solution = plan(*arguments)
    assert solution.search == "goal serialization"
    assert message in solution.sketch_failure


def test_timeout_leaves_the_task_in_its_initial_state():
    task = LiftedTask(*generate("delivery(4,4,3)"))
    initial, deadline = set(task.state.atoms), Deadline()
    with pytest.raises(OutOfTime):
        solve_lifted_task(
            task, parse_rules(DELIVERY), 1, deadline, lambda *_: setattr(deadline, "seconds", 0)
        )
    assert task.state.atoms == initial


@given(st.randoms(use_true_random=True))
@settings(max_examples=20)
def test_features_equal_those_of_the_ground_task(rng):
    domain, problem = generate("blocks-arm(5)")
    features, task = parse_rules(CLEARING).features, ground_task(domain, problem)
    features += parse_rules(
        '(:policy (:numericals (n "n_count(c_equal(r_primitive(on,0,1),r_primitive(on_g,0,1)))")))'
    ).features
    expected = IncrementalEvaluator(features, domain, problem, task.atoms)
    generator = InterleavedSuccessorGenerator(LiftedTask(domain, problem), Deadline())
    evaluator, state, ground_state = (
        InterleavedEvaluator(features, generator),
        generator.initial,
        task.initial,
    )
    for _ in range(30):
        action = rng.choice(generator.list_applicable_actions(state))
        state = generator.apply_action(state, action)
        ground_state = task.apply_action(ground_state, task.actions.index(action.action))
        assert evaluator.evaluate_features(generator.get_values(state)) == expected.evaluate_features(
            ground_state
        )


@settings(max_examples=300)
@given(generate_tasks())
def test_unbounded_width_is_complete_without_rules(task):
    domain, problem = task
    is_solvable = any(satisfies(state, problem.goal) for state in compute_depths(domain, problem))
    try:
        solve_lifted_task(LiftedTask(domain, problem), Rules((), (), ()), 50, Deadline())
    except Stuck:
        assert not is_solvable
    else:
        assert is_solvable
