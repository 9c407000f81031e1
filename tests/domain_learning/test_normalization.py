from dataclasses import replace
from random import Random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from known_models import (
    add_negative_preconditions,
    assert_exact,
    build_known_model,
    build_model,
    flip_predicate,
    merge_objects,
    overload_predicate,
    relabel_observation,
    remove_types,
    rewrite_model,
)

from strips_learn.domain_learning.normalization.pipeline import normalize_model
from strips_learn.domain_learning.static_predicate_hypotheses import (
    EQUAL_STATICS_ASSUMPTION,
    SINGLETON_ASSUMPTION,
    normalize_opaque_model,
)
from strips_learn.errors import TooManyStates
from strips_learn.formats.pddl import format_domain, parse_domain, parse_problem
from strips_learn.grounding.task import ground_task
from strips_learn.model import Cost, Domain, Literal, Problem, Proof, Schema
from strips_learn.simulators.domains import GENERATORS
from strips_learn.state_space.expansion import expand_state_space
from strips_learn.verification.goal_inference import add_goals


def get_signature(model):
    """The arities of the changing and of the static predicates, and the number of types."""
    domain = model.domain
    arities = [
        sorted(
            len(types) for name, types in domain.predicates.items() if (name in domain.fluents) == is_fluent
        )
        for is_fluent in (True, False)
    ]
    return (*arities, len(domain.types))


def get_negative_preconditions(model, name):
    (schema,) = (schema for schema in model.domain.schemas if schema.name == name)
    return [atom for atom, positive in schema.preconditions if not positive]


def parse_model(actions, predicates, objects, init):
    domain = parse_domain(f"(define (domain d) (:predicates {predicates}) {actions})")
    problem = f"(define (problem p) (:domain d) (:objects {objects}) (:init {init}) (:goal (and)))"
    return build_model(domain, parse_problem(problem, domain))


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("keep_objects", [False, True])
def test_every_builtin_domain_stays_exact_and_grows_no_larger(name, keep_objects):
    denormalized = remove_types(add_negative_preconditions(build_known_model(name)))
    normalized = normalize_model(denormalized, keep_objects=keep_objects)
    assert_exact(normalized)
    before, after = Cost.from_domain(denormalized.domain), Cost.from_domain(normalized.domain)
    assert (after.parameters, after.effects) == (before.parameters, before.effects)
    assert after.preconditions <= before.preconditions
    assert "unused" not in normalized.instances[0].problem.objects


def test_types_replace_unary_static_preconditions():
    assert get_signature(normalize_model(remove_types(build_known_model("gripper(2,2,2)")))) == (
        [1, 1, 2, 2],
        [],
        3,
    )


def test_predicate_on_the_diagonal_is_split_off():
    denormalized = overload_predicate(remove_types(build_known_model("blocks(4)")), "clear", "on")
    assert_exact(denormalized)
    normalized = normalize_model(denormalized)
    assert_exact(normalized)
    assert get_signature(normalized) == ([1, 1, 2], [], 1)


def test_predicate_of_two_types_is_split():
    denormalized = overload_predicate(
        remove_types(build_known_model("delivery(1,3,2)")), "holding", "agent-at"
    )
    normalized = normalize_model(denormalized)
    assert_exact(normalized)
    assert get_signature(normalized) == ([0, 1, 1, 2], [2], 2)


def test_object_that_is_a_cell_and_a_package_is_split():
    model = build_known_model("delivery(1,3,2)")
    objects = model.instances[0].problem.objects
    cells, packages = (
        [name for name in objects if objects[name] == type_name] for type_name in ("cell", "package")
    )
    denormalized = merge_objects(remove_types(model), dict(zip(packages, cells, strict=False)))
    assert_exact(denormalized)
    normalized = normalize_model(denormalized)
    assert_exact(normalized)
    assert sorted(normalized.instances[0].problem.objects.values()) == ["type1"] * 3 + ["type2"] * 2
    assert set(normalize_model(denormalized, keep_objects=True).instances[0].problem.objects) == set(cells)


def test_necessary_inequality_keeps_its_parameters_in_one_type():
    model = parse_model(
        """(:action mark :parameters (?a ?b)
            :precondition (and (not (p ?a)) (not (q ?b)) (not (= ?a ?b))) :effect (and (p ?a) (q ?b)))""",
        "(p ?x) (q ?x)",
        "a b c",
        "",
    )
    normalized = normalize_model(model)
    assert_exact(normalized)
    assert len(normalized.domain.types) == 1


@pytest.mark.parametrize("name", ["at", "agent-at", "adjacent"])
def test_polarity_does_not_depend_on_the_one_learned(name):
    model = remove_types(build_known_model("delivery(2,2,1)"))
    plain, negated = normalize_model(model), normalize_model(flip_predicate(model, name))
    assert_exact(negated)
    assert negated.instances == plain.instances


def test_polarity_makes_the_goal_positive_even_if_atoms_are_then_mostly_true():
    model = remove_types(build_known_model("blocks-arm(2)"))
    (instance,) = model.instances
    block = next(iter(instance.problem.objects))
    for is_clear in (True, False):
        goals = frozenset(
            n for n, state in enumerate(instance.states) if (("clear", block) in state) == is_clear
        )
        marked = replace(model, instances=(replace(instance, graph=replace(instance.graph, goals=goals)),))
        (literal,) = add_goals(normalize_model(marked)).instances[0].problem.goal
        assert literal.positive


def test_position_is_not_flipped_to_list_where_the_agent_is_not():
    model = remove_types(build_known_model("grid(1,5)"))
    (instance,) = model.instances
    marked = replace(instance, graph=replace(instance.graph, goals=frozenset({0, 1})))
    (normalized,) = add_goals(normalize_model(replace(model, instances=(marked,)))).instances
    assert [literal.positive for literal in normalized.problem.goal] == [False] * 3


def shuffle_model(model, random):
    """The same model with its parameters, arguments, predicates and objects in another order."""
    domain = model.domain
    sizes = {name: len(types) for name, types in domain.predicates.items()}
    sizes |= {("schema", schema.name): len(schema.parameters) for schema in domain.schemas}
    orders = {name: random.sample(range(size), size) for name, size in sizes.items()}

    def permute(name, items):
        return tuple(items[index] for index in orders.get(name, range(len(items))))

    def permute_atom(atom):
        return (atom[0], *permute(atom[0], atom[1:]))

    model = rewrite_model(
        model,
        dict(random.sample(list(domain.predicates.items()), len(domain.predicates))),
        lambda literal: Literal(permute_atom(literal.atom), literal.positive),
        lambda state, _: map(permute_atom, state),
    )
    schemas = tuple(
        replace(
            schema,
            parameters=permute(("schema", schema.name), schema.parameters),
            effects=tuple(random.sample(schema.effects, len(schema.effects))),
        )
        for schema in model.domain.schemas
    )
    instances = tuple(
        replace(
            instance,
            problem=replace(instance.problem, objects=dict(reversed(instance.problem.objects.items()))),
            actions=tuple(
                (name, *permute(("schema", name), arguments)) for name, *arguments in instance.actions
            ),
        )
        for instance in model.instances
    )
    return replace(model, domain=replace(model.domain, schemas=schemas), instances=instances)


@pytest.mark.parametrize(
    "name", ["delivery", "gripper", "blocks", "blocks-arm", "grid", "hanoi", "tiles", "ferry"]
)
def test_normal_form_is_invariant_under_permutations(name):
    model = remove_types(build_known_model(name))
    for seed in range(4):
        assert normalize_model(shuffle_model(model, Random(seed))) == normalize_model(model)


def test_parameters_are_ordered_as_object_source_destination():
    (move,) = normalize_model(
        shuffle_model(remove_types(build_known_model("hanoi(3,3)")), Random(0))
    ).domain.schemas
    assert move.variables == ("?x", "?y", "?z")
    assert {Literal(("p2", "?x", "?y"), False), Literal(("p2", "?x", "?z"))} <= set(move.effects)


def test_predicate_that_one_action_adds_and_deletes_is_not_flipped():
    model = parse_model(
        "(:action pass :parameters (?a ?b) :precondition (p ?a) :effect (and (p ?b) (not (p ?a))))",
        "(p ?x)",
        "a b c d",
        "(p a) (p b) (p c)",
    )
    normalized = normalize_model(model)
    assert_exact(normalized)
    assert len(normalized.instances[0].problem.init) == 3


def test_implied_negative_conditions_and_inequalities_are_dropped():
    normalized = normalize_model(remove_types(add_negative_preconditions(build_known_model("blocks(4)"))))
    assert get_negative_preconditions(normalized, "unstack") == []
    assert get_negative_preconditions(normalized, "move") == [("=", "?x", "?z")]


def test_condition_that_only_a_second_box_would_need_is_kept():
    normalized = normalize_model(remove_types(build_known_model("sokoban(3,3,1)")))
    assert "?z" in {atom[-1] for atom in get_negative_preconditions(normalized, "push") if atom[0] != "="}


def test_kept_names_are_preserved_and_negated_ones_get_a_prefix():
    normalized = normalize_model(remove_types(build_known_model("delivery(1,3,2)")), keep_objects=True)
    assert set(normalized.domain.predicates) == {"adjacent", "agent-at", "at", "holding", "not-hand-empty"}


def test_predicates_with_definitions_stay():
    model = replace(build_known_model("delivery(1,3,2)"), definitions={"at": "r_primitive(at,0,1)"})
    normalized = normalize_model(model)
    assert (normalized.domain.predicates, normalized.instances) == (model.domain.predicates, model.instances)


def test_subtypes_stay():
    normalized = normalize_model(build_known_model("hanoi(3,3)"))
    assert_exact(normalized)
    assert set(normalized.domain.types) == {"disc", "peg", "support"}


def test_objects_that_only_unfollowed_edges_need_are_kept():
    model = remove_types(build_known_model("gripper(2,2,2)"))
    graph = model.instances[0].graph
    first, *others = (graph.edges[edge] for edge in graph.outgoing[graph.initial])
    observed = replace(
        graph,
        nodes=("start", "next"),
        edges=(first._replace(source=0, target=1),),
        unfollowed=tuple((0, edge.label) for edge in others),
        unexpanded=frozenset({1}),
        goals=None,
    )
    normalized = normalize_model(relabel_observation(model, observed, [graph.initial, first.target]))
    assert_exact(normalized)
    assert len(normalized.instances[0].problem.objects) == 6


def generate_model(random):
    predicates = {f"q{index}": ("object",) * random.randint(0, 2) for index in range(4)}
    schemas = []
    for index in range(random.randint(1, 3)):
        variables = ["?a", "?b", "?c"][: random.randint(1, 3)]

        def literals(names, count, variables=variables):
            sampled = random.choices(names, k=count)
            atoms = [(name, *random.choices(variables, k=len(predicates[name]))) for name in sampled]
            return [Literal(atom, random.random() < 0.55) for atom in dict.fromkeys(atoms)]

        effects = literals(list(predicates)[:3], random.randint(1, 4))
        conditions = [Literal(atom, not positive) for atom, positive in effects if random.random() < 0.8]
        conditions += literals(list(predicates), random.randint(0, 1))
        pairs = [(first, second) for first in variables for second in variables if first < second]
        conditions += [Literal(("=", *pair), False) for pair in pairs if random.random() < 0.8]
        parameters = tuple((variable, "object") for variable in variables)
        schemas.append(Schema(f"act{index}", parameters, tuple(dict.fromkeys(conditions)), tuple(effects)))
    domain, problems = Domain("random", predicates, tuple(schemas)), []
    for index in range(random.randint(1, 2)):
        objects, density = ["a", "b", "c", "d"][: random.randint(2, 4)], random.choice([1, 2, 6])
        init = {
            (n, *random.choices(objects, k=len(k))) for n, k in predicates.items() for _ in range(density)
        }
        init = frozenset(atom for atom in sorted(init) if random.random() < 0.7)
        problems.append(Problem(f"random{index}", dict.fromkeys(objects, "object"), init))
    try:
        for problem in problems:
            expand_state_space(ground_task(domain, problem), limit=200)
    except TooManyStates:
        return None
    return build_model(domain, *problems)


@settings(max_examples=300)
@given(st.integers(0, 10**9), st.booleans())
def test_random_models_stay_exact_and_can_be_written(seed, keep_objects):
    model = generate_model(Random(seed))
    assume(model)
    normalized = normalize_model(model, keep_objects=True) if keep_objects else normalize_opaque_model(model)
    assert_exact(normalized)
    assert Cost.from_domain(normalized.domain).effects <= Cost.from_domain(model.domain).effects
    assert parse_domain(format_domain(normalized.domain)).predicates == normalized.domain.predicates


def add_proof(model):
    return replace(model, proof=Proof("opaque", Cost.from_domain(model.domain), False))


def test_opaque_learner_merges_equal_statics_and_names_only_the_hypotheses_that_apply():
    action = """(:action %s :parameters (?a ?b) :precondition (and (at ?a) (%s ?a ?b))
        :effect (and (at ?b) (not (at ?a))))"""
    actions = action % ("east", "right") + action % ("west", "left")
    init = "(at a) (right a b) (right b c) (left b a) (left c b)"
    original = add_proof(parse_model(actions, "(at ?x) (right ?x ?y) (left ?x ?y)", "a b c", init))
    model = normalize_opaque_model(original)
    assert_exact(model)
    assert (get_signature(normalize_model(original))[1], get_signature(model)[1]) == ([2, 2], [2])
    assert model.proof.assumptions == (EQUAL_STATICS_ASSUMPTION,)
    assert (
        normalize_opaque_model(add_proof(remove_types(build_known_model("blocks(3)")))).proof.assumptions
        == ()
    )


def test_opaque_learner_links_a_singleton_door_to_its_key_and_its_room():
    domain = parse_domain(
        """(define (domain d) (:predicates (locked ?d) (works ?k ?r) (in ?r) (held ?k))
        (:action go :parameters (?r ?s) :precondition (and (in ?r) (works ?r ?s))
          :effect (and (in ?s) (not (in ?r))))
        (:action unlock :parameters (?d ?k ?r) :precondition (and (locked ?d) (held ?k) (in ?r) (works ?k ?r))
          :effect (and (not (locked ?d)) (not (held ?k)))))""",
        "d",
    )
    problem = parse_problem(
        """(define (problem p) (:domain d) (:objects door key hall yard)
        (:init (locked door) (held key) (in yard) (works yard hall) (works hall yard) (works key hall))
        (:goal (and)))""",
        domain,
        "p",
    )
    original = add_proof(build_model(domain, problem))
    model = normalize_opaque_model(original)
    assert SINGLETON_ASSUMPTION in model.proof.assumptions
    assert get_signature(normalize_model(original))[1] != get_signature(model)[1]
    assert_exact(model)
    unlock = next(schema for schema in model.domain.schemas if schema.name == "unlock")
    statics = [atom for atom, _ in unlock.preconditions if atom[0] not in model.domain.fluents]
    pairs = {frozenset(atom[1:]) for atom in statics if atom[0] != "=" and len(atom) == 3}
    assert len(pairs) == 2
    assert len(frozenset.intersection(*pairs)) == 1
