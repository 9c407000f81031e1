from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tasks import compute_depths, compute_successors, generate_tasks, satisfies

from strips_learn import OutOfTime, Refuted, plan
from strips_learn.formats.goal_rules import parse_goal_rules
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.grounding.task import ground_task
from strips_learn.model import Literal
from strips_learn.model.goal_rules import EagerRule, GoalOrdering, GoalPattern, GoalRules
from strips_learn.model.strips import bind_atom
from strips_learn.search import goal_serialization, planner
from strips_learn.search.goal_regression import regress_goal
from strips_learn.search.goal_serialization import GoalSerialization, SerializationLimits
from strips_learn.search.plan_rescheduling import improve_plan
from strips_learn.search.plan_shortening import shorten_plan
from strips_learn.search.subproblem_search import solve_subproblem
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.state_space.conjunctive_query import collect_variables
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.state_space.plan_validation import find_plan_violation
from strips_learn.utils.deadline import Deadline

TICKETS = parse_domain("""(define (domain tickets) (:predicates (unused ?t) (valid ?t ?p) (seated ?p))
    (:action admit :parameters (?t ?p) :precondition (and (unused ?t) (valid ?t ?p))
      :effect (and (seated ?p) (not (unused ?t)))))""")


def load_task(name, *arguments, **options):
    return load_builtin_domain(name), generate_builtin_problem(name, *arguments, **options)


def walk_randomly(domain, problem, rng, length):
    actions, state = [], problem.init
    while len(actions) < length and (options := compute_successors(domain, problem, state)):
        actions.append(rng.choice(sorted(options)))
        state = options[actions[-1]]
    return actions, state


def list_changed_literals(before, after):
    return [Literal(atom, atom in after) for atom in sorted(before ^ after)]


def draw_rules(domain, problem, rng):
    """Return arbitrary orderings and eager rules, and macro rules from random walks."""
    patterns = [
        GoalPattern(Literal((x.atom[0], *rng.choices(["?x", "?y"], k=len(x.atom) - 1)), x.positive))
        for x in problem.goal
    ]
    orderings = [GoalOrdering(*pair) for pair in product(patterns, repeat=2) if rng.random() < 0.2]
    eager_rules = [EagerRule((x.name, *x.variables)) for x in domain.schemas if rng.random() < 0.3]
    actions, state = walk_randomly(domain, problem, rng, 3)
    macro_rules = [regress_goal(domain, goal, actions) for goal in list_changed_literals(problem.init, state)]
    return GoalRules(tuple(orderings), tuple(eager_rules), tuple(macro_rules))


@given(
    st.sampled_from(["logistics", "elevator", "ferry", "delivery", "gripper", "keys"]),
    st.randoms(use_true_random=True),
)
@settings(max_examples=60)
def test_improved_plan_is_valid_and_no_longer(name, rng):
    domain, problem = load_task(name)
    task = ground_task(domain, problem)
    state, actions = task.initial, []
    for _ in range(40):
        action, state = rng.choice(task.get_successors(state))
        actions.append(action)
    goal = list_changed_literals(task.decode_state(task.initial), task.decode_state(state))
    problem = replace(problem, goal=tuple(x for x in goal if rng.random() < (0.8 if x.positive else 0.1)))
    lifted = LiftedTask(domain, problem)
    improved = improve_plan(lifted, list(map(lifted.instantiate, actions)), Deadline())
    assert find_plan_violation(domain, problem, improved) is None
    assert len(improved) <= len(actions)


@settings(max_examples=400)
@given(generate_tasks(), st.randoms(use_true_random=True), st.booleans())
def test_planner_is_sound_and_complete_with_arbitrary_goal_rules(task, rng, has_reachable_goal):
    domain, problem = task
    if has_reachable_goal:
        goal = list_changed_literals(problem.init, walk_randomly(domain, problem, rng, 6)[1])
        problem = replace(problem, goal=tuple(goal))
    rules = draw_rules(domain, problem, rng)
    if any(satisfies(state, problem.goal) for state in compute_depths(domain, problem)):
        solution = planner.solve_problem(domain, problem, Deadline(), rules)
        assert find_plan_violation(domain, problem, solution.plan) is None
    else:
        with pytest.raises(Refuted, match="has no plan"):
            planner.solve_problem(domain, problem, Deadline(), rules)


@settings(max_examples=300)
@given(generate_tasks(), st.randoms(use_true_random=True))
def test_shortened_plan_is_a_valid_subsequence(task, rng):
    domain, problem = task
    actions, state = walk_randomly(domain, problem, rng, 14)
    goal = tuple(Literal(atom, atom in state) for atom, _ in problem.goal)
    ground = list(map(LiftedTask(domain, problem).instantiate, actions))
    shortened = [x.action for x in shorten_plan(ground, problem.init, {x.atom for x in goal}, Deadline())]
    assert find_plan_violation(domain, replace(problem, goal=goal), shortened) is None
    remaining = iter(actions)
    assert all(action in remaining for action in shortened)
    assert goal or not shortened


@settings(max_examples=200)
@given(generate_tasks(), st.randoms(use_true_random=True))
def test_regressed_rule_covers_its_example(task, rng):
    domain, problem = task
    actions, state = walk_randomly(domain, problem, rng, 2)
    for goal in list_changed_literals(problem.init, state):
        rule = regress_goal(domain, goal, actions)
        pairs = zip([rule.goal.atom, *rule.actions], [goal.atom, *actions], strict=True)
        binding = {term: value for pair in pairs for term, value in zip(*pair, strict=True)}
        assert set(collect_variables(atom for atom, _ in rule.conditions)) <= binding.keys()
        assert [bind_atom(action, binding) for action in rule.actions] == actions
        assert satisfies(problem.init, rule.conditions, binding)


@pytest.mark.parametrize(
    "arguments",
    [
        ("gripper", 300),
        ("ferry", 60, 100),
        ("delivery", 12, 12, 20),
        ("logistics", 8, 3, 20),
        ("visit-all", 14, 14),
    ],
)
def test_means_ends_analysis_solves_large_problems_without_rules(arguments):
    solution = plan(*load_task(*arguments), GoalRules())
    assert solution.methods["means-ends analysis"] >= 0.8 * solution.subproblems


def test_large_problem_is_not_grounded():
    assert plan(*load_task("ferry", 100, 100)).search == "goal serialization"


def test_orderings_build_towers_from_the_bottom():
    domain, problem = load_task("blocks-arm", 120)
    rules = parse_goal_rules(
        """(:goal-rules (:version 1)
        (:order (:earlier (on ?x ?y)) (:later (on ?z ?x)))
        (:order (:earlier (on-table ?x)) (:later (on ?z ?x))))""",
        domain,
    )
    assert len(plan(domain, problem, rules).plan) <= 4 * 120


def test_eager_rule_fills_both_hands():
    domain, problem = load_task("gripper", 20, 2, 2)
    pick = next(schema for schema in domain.schemas if schema.name == "pick")
    rules = GoalRules(eager_rules=(EagerRule((pick.name, *pick.variables)),))
    assert len(plan(domain, problem, rules).plan) < len(plan(domain, problem, GoalRules()).plan)


@pytest.mark.parametrize("goal", ["(seated ann) (seated bob)", "(seated bob) (seated ann)"])
@pytest.mark.parametrize("ticket", ["t1", "t2"])
def test_restart_recovers_from_a_dead_end(goal, ticket):
    problem = parse_problem(
        f"""(define (problem p) (:objects t1 t2 ann bob)
        (:init (unused t1) (unused t2) (valid t1 ann) (valid t2 ann) (valid {ticket} bob))
        (:goal (and {goal})))""",
        TICKETS,
    )
    serialization = GoalSerialization(
        LiftedTask(TICKETS, problem), GoalRules(), Deadline(), SerializationLimits()
    )
    assert ("admit", ticket, "bob") in serialization.find_plan()


def test_subproblem_search_needs_only_the_relevant_objects():
    domain, problem = load_task("gripper", 1000)
    task = LiftedTask(domain, problem)
    assert solve_subproblem(task, problem.goal[0], (), 100_000, Deadline())
    assert task.holds(problem.goal[0]) and len(task.trail) == 3


def test_lifted_search_is_complete(monkeypatch):
    monkeypatch.setattr(planner, "MAX_SMALL_ACTIONS", 1)
    monkeypatch.setattr(planner, "MAX_HEURISTIC_ACTIONS", 1)
    monkeypatch.setattr(GoalSerialization, "find_plan", lambda *arguments: None)
    domain, problem = load_task("hanoi", 3, 3)
    assert plan(domain, problem).search == "best-first"
    domain, problem = load_task("gripper")
    contradiction = (problem.goal[0], Literal(problem.goal[0].atom, False))
    with pytest.raises(Refuted, match="none of its reachable states"):
        plan(domain, replace(problem, goal=contradiction))


def test_action_without_a_defined_cost_is_not_used():
    domain = parse_domain("""(define (domain roads) (:predicates (at ?x))
        (:functions (total-cost) (toll ?x ?y))
        (:action go :parameters (?x ?y) :precondition (at ?x)
          :effect (and (at ?y) (not (at ?x)) (increase (total-cost) (toll ?x ?y)))))""")
    problem = parse_problem(
        """(define (problem p) (:objects a b c)
        (:init (at a) (= (toll a b) 1) (= (toll b c) 1)) (:goal (at c)))""",
        domain,
    )
    rules = GoalRules(macro_rules=(regress_goal(domain, problem.goal[0], [("go", "a", "c")]),))
    assert plan(domain, problem, rules).plan == (("go", "a", "b"), ("go", "b", "c"))


def test_time_limit_stops_goal_serialization():
    with pytest.raises(OutOfTime):
        plan(*load_task("hanoi", 3, 30), GoalRules(), time_limit=0.3)


def test_expensive_plan_is_reused_as_a_macro_rule(monkeypatch):
    monkeypatch.setattr(goal_serialization, "MIN_CACHED_STEPS", 0)
    solution = plan(*load_task("gripper", 30), GoalRules())
    assert solution.methods["rules"] >= 27


def solve_text(domain_text, objects, init, goal):
    domain = parse_domain(domain_text)
    text = f"(define (problem p) (:objects {objects}) (:init {init}) (:goal (and {goal})))"
    problem = parse_problem(text, domain)
    limits = SerializationLimits(restart_count=0, subproblem_goal_count=0)
    actions = GoalSerialization(LiftedTask(domain, problem), GoalRules(), Deadline(), limits).find_plan()
    assert find_plan_violation(domain, problem, actions) is None
    return actions


RELAY = """(define (domain relay) (:predicates (at ?p ?s) (in ?p ?v) (docked ?v ?s) (serves ?v ?s))
    (:action move :parameters (?v ?a ?b) :precondition (and (docked ?v ?a) (serves ?v ?b))
      :effect (and (docked ?v ?b) (not (docked ?v ?a))))
    (:action load :parameters (?p ?v ?s) :precondition (and (at ?p ?s) (docked ?v ?s))
      :effect (and (in ?p ?v) (not (at ?p ?s))))
    (:action unload :parameters (?p ?v ?s) :precondition (and (in ?p ?v) (docked ?v ?s))
      :effect (and (at ?p ?s) (not (in ?p ?v)))))"""


@pytest.mark.parametrize("parcel_count", [1, 5])
def test_parcels_share_one_trip_of_each_vehicle_in_a_relay(parcel_count):
    parcels = [f"p{index}" for index in range(parcel_count)]
    objects = " ".join([*parcels, *(f"s{index} v{index}" for index in range(13))])
    init = [f"(docked v{n} s{n}) (serves v{n} s{n}) (serves v{n} s{n + 1})" for n in range(12)]
    init += [f"(at {name} s2)" for name in parcels]
    actions = solve_text(RELAY, objects, " ".join(init), " ".join(f"(at {name} s10)" for name in parcels))
    assert len(actions) == 8 * (1 + 2 * parcel_count)


def test_atom_that_a_later_goal_needs_is_not_consumed():
    domain = """(define (domain seals) (:predicates (intact ?x) (opened) (sold ?x))
        (:action open :parameters (?x) :precondition (intact ?x) :effect (and (opened) (not (intact ?x))))
        (:action sell :parameters (?x) :precondition (and (intact ?x) (opened)) :effect (sold ?x)))"""
    for spare in "abc":
        goal = " ".join(f"(sold {name})" for name in "abc" if name != spare)
        actions = solve_text(domain, "a b c", "(intact a) (intact b) (intact c)", f"(opened) {goal}")
        assert actions[0] == ("open", spare)


def test_secured_goal_is_undone_and_repaired():
    domain = """(define (domain safe) (:predicates (closed) (stored ?x))
        (:action open :precondition (closed) :effect (not (closed)))
        (:action close :effect (closed))
        (:action store :parameters (?x) :precondition (not (closed)) :effect (stored ?x)))"""
    assert solve_text(domain, "a", "(closed)", "(closed) (stored a)") == (
        ("open",),
        ("store", "a"),
        ("close",),
    )
