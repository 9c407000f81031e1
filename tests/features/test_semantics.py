"""Both evaluators against each other and against dlplan, on random expressions and states."""

import pytest
from dlplan_oracle import start_dlplan  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st

from strips_learn.errors import InputError
from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.features.incremental_evaluator import IncrementalEvaluator
from strips_learn.features.problem_context import ProblemContext, Vocabulary
from strips_learn.features.syntax import INFINITY, SIGNATURES, make_expression, parse_expression
from strips_learn.model import Domain, Literal, Problem

ARITIES = {"flag": 0, "red": 1, "next": 2, "road": 2, "between": 3}
DOMAIN = Domain(
    "things", {name: ("object",) * arity for name, arity in ARITIES.items()}, (), {}, {"o0": "object"}
)
LEAVES = {
    "c": ["c_top", "c_bot", "c_one_of(o0)", "c_primitive(red,0)", "c_primitive(between,2)"],
    "r": ["r_primitive(next,0,1)", "r_primitive(road,1,0)", "r_primitive(between,2,0)", "r_top"],
}


@st.composite
def generate_expressions(draw, prefixes, depth=3):
    if depth == 0:
        return parse_expression(draw(st.sampled_from(LEAVES[prefixes])))
    compound = [
        name for name, letters in SIGNATURES.items() if name[0] in prefixes and set(letters) & set("CRX")
    ]
    constructor, operand_prefix = draw(st.sampled_from(compound)), draw(st.sampled_from("cr"))
    arguments = [
        draw(st.integers(0, 1))
        if letter == "I"
        else draw(
            generate_expressions(
                operand_prefix if letter == "X" else letter.lower(), draw(st.integers(0, depth - 1))
            )
        )
        for letter in SIGNATURES[constructor]
    ]
    return make_expression(constructor, *arguments)


@st.composite
def problem_samples(draw):
    """A problem whose roads are static, its fluent atoms, and some states."""
    objects = [f"o{number}" for number in range(draw(st.sampled_from([1, 3, 7, 8, 20, 70])))]
    random = draw(st.randoms(use_true_random=True))
    atoms = {
        (name, *random.choices(objects, k=arity)) for name, arity in ARITIES.items() for _ in objects * 2
    }
    static = frozenset(atom for atom in atoms if atom[0] == "road")
    fluent = sorted(atoms - static)
    states = [random.getrandbits(len(fluent))]
    for _ in range(4):
        states.append(states[-1] ^ 1 << random.randrange(len(fluent)))
    return Problem("p", dict.fromkeys(objects, "object"), static), fluent, [*states, 0]


FIXED_FEATURES = [
    make_expression("b_nullary", "flag"),
    parse_expression("n_count(c_some(r_transitive_closure(r_primitive(next,0,1)),c_one_of(o0)))"),
    parse_expression("n_count(c_all(r_transitive_closure(r_primitive(next,1,0)),c_primitive(red,0)))"),
]
FEATURES = st.lists(generate_expressions("bn"), min_size=6, max_size=6).map(
    lambda drawn: [*drawn, *FIXED_FEATURES]
)


@given(FEATURES, st.lists(problem_samples(), min_size=1, max_size=3))
@settings(max_examples=60)
def test_batch_and_single_states_agree(features, parts):
    batch = StateBatch(
        [
            (ProblemContext.from_problem(Vocabulary(DOMAIN), problem, atoms), states)
            for problem, atoms, states in parts
        ]
    )
    expected_rows = []
    for problem, atoms, states in parts:
        expected_rows += map(IncrementalEvaluator(features, DOMAIN, problem, atoms).evaluate_features, states)
    assert list(map(tuple, batch.evaluate_features(features).T.tolist())) == expected_rows


@given(FEATURES, problem_samples())
@settings(max_examples=100)
def test_values_and_complexities_equal_those_of_dlplan(query_dlplan, features, sample):
    problem, atoms, states = sample
    expected = query_dlplan(
        "features",
        list(map(str, features)),
        arities=ARITIES,
        constants=["o0"],
        objects=list(problem.objects),
        static=sorted(problem.init),
        states=[[atom for bit, atom in enumerate(atoms) if state >> bit & 1] for state in states],
    )
    assert [feature.complexity for feature in features] == expected["complexities"]
    evaluator = IncrementalEvaluator(features, DOMAIN, problem, atoms)
    assert [list(evaluator.evaluate_features(state)) for state in states] == expected["values"]


@given(generate_expressions("bncr"))
def test_text_round_trips(expression):
    assert parse_expression(str(expression).upper().replace(",", " , ")) == expression


def test_types_goals_and_distances_are_visible():
    domain = Domain(
        "d", {"at": ("room",), "door": ("room", "room")}, (), {"room": "place", "place": "object"}
    )
    doors = frozenset({("door", "a", "b"), ("door", "b", "c")})
    goal = (Literal(("at", "b")), Literal(("at", "a"), False), Literal(("at", "c"), False))
    problem = Problem("p", {"a": "room", "b": "room", "c": "room", "key": "object"}, doors, goal)
    texts = [
        "n_count(c_primitive(place,0))",
        "n_count(c_primitive(at_ng,0))",
        "n_concept_distance(c_primitive(at,0),r_primitive(door,0,1),c_primitive(at_g,0))",
    ]
    evaluator = IncrementalEvaluator(
        list(map(parse_expression, texts)), domain, problem, [("at", x) for x in "abc"]
    )
    assert [evaluator.evaluate_features(state) for state in (1, 2, 4)] == [
        (3, 2, 1),
        (3, 2, 0),
        (3, 2, INFINITY),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n_count(c_top", "unexpected end"),
        ("n_count(b_nullary(p))", "expected a concept or role"),
        ("c_primitive(p,x)", "argument position"),
        ("c_top c_top", "unexpected 'c_top'"),
        ("c_not(" * 99, "limit of 50"),
    ],
)
def test_invalid_expression_error_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_expression(text)
