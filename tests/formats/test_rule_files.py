import re
from itertools import combinations, product
from pathlib import Path

import pytest
from dlplan_oracle import start_dlplan  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.errors import InputError
from strips_learn.features.syntax import parse_expression
from strips_learn.formats.rule_notation import describe_features, format_rule_lines
from strips_learn.formats.rules import KEYWORD_TO_EFFECT, format_rules, parse_rules, read_rules
from strips_learn.model.rules import Effect, Rule, Rules
from strips_learn.simulators.domains import load_builtin_domain

R2 = Path(__file__).parents[1] / "policy_learning" / "delivery" / "r2.txt"
FEATURES = (parse_expression("b_nullary(lit)"), parse_expression("n_count(c_primitive(wet,0))"))
CONDITION = st.sampled_from([None, True, False])
BOOLEAN_EFFECT = st.sampled_from([Effect.ANY, Effect.SAME, Effect.TRUE, Effect.FALSE])
RULE = st.builds(Rule, st.tuples(CONDITION, CONDITION), st.tuples(BOOLEAN_EFFECT, st.sampled_from(Effect)))
RULES = st.lists(RULE, max_size=3).map(lambda rules: Rules(("b", "n"), FEATURES, tuple(rules)))


@given(RULES)
def test_written_rules_read_back(rules):
    assert parse_rules(format_rules(rules)) == rules


def assert_same_meaning(query_dlplan, text):
    """Compare the state pairs that the rules in `text` accept, in all states of 3 objects up to renaming."""
    counts = list(product(range(2), range(4)))
    states = [[("lit",)] * lit + [("wet", name) for name in "abc"[:wet]] for lit, wet in counts]
    instance = {"arities": {"lit": 0, "wet": 1}, "constants": [], "objects": list("abc"), "static": []}
    rules = parse_rules(text)
    values = [[state[not feature.is_boolean] for feature in rules.features] for state in counts]
    accepted = [[rules.accepts(before, after) for after in values] for before in values]
    assert accepted == query_dlplan("policy", text, states=states, **instance)


@given(RULES)
def test_dlplan_reads_the_same_meaning(query_dlplan, rules):
    assert_same_meaning(query_dlplan, format_rules(rules))


DECLARATIONS = """(:booleans (b "b_nullary(lit)")) (:numericals (n "n_count(c_primitive(wet,0))"))
    (:concepts (c "c_primitive(wet,0)"))"""


@pytest.mark.parametrize("prefix", "bn")
def test_several_effects_on_one_feature_are_a_conjunction(query_dlplan, prefix):
    keywords = [keyword for keyword in KEYWORD_TO_EFFECT if keyword[3] == prefix]
    for chosen in (choice for count in (1, 2, 3) for choice in combinations(keywords, count)):
        effects = " ".join(f"({keyword} {prefix})" for keyword in chosen)
        text = f"(:policy {DECLARATIONS} (:rule (:conditions) (:effects {effects})))"
        assert_same_meaning(query_dlplan, text)
        assert parse_rules(format_rules(parse_rules(text))) == parse_rules(text)


def test_rule_with_contradictory_conditions_accepts_nothing(query_dlplan):
    rule = "(:rule (:conditions (:c_b_pos b) (:c_b_neg b)) (:effects))"
    assert_same_meaning(query_dlplan, f'(:policy {DECLARATIONS} (:roles (r "r_top")) {rule})')


def test_keywords_for_concepts_refer_to_their_size():
    rules = parse_rules(f"(:policy {DECLARATIONS} (:rule (:conditions (:c_c_gt c)) (:effects (:e_c_dec c))))")
    assert rules.features[2] == FEATURES[1]
    assert rules.rules == (Rule((None, None, True), (Effect.ANY, Effect.ANY, Effect.DOWN)),)


def test_names_that_differ_in_case_or_kind_are_different_features(query_dlplan):
    text = """(:policy (:booleans (n "b_nullary(lit)"))
        (:numericals (n "n_count(c_primitive(wet,0))") (N "n_count(c_not(c_not(c_primitive(wet,0))))"))
        (:rule (:conditions (:c_b_pos n)) (:effects (:e_n_dec n) (:e_n_gt N))))"""
    rules = parse_rules(text)
    assert rules.rules == (Rule((True, None, None), (Effect.ANY, Effect.DOWN, Effect.TRUE)),)
    assert len(set(rules.names)) == 3 and parse_rules(format_rules(rules)) == rules
    assert_same_meaning(query_dlplan, text)


def test_comments_case_and_curly_quotes_change_nothing():
    text = re.sub(r'"(.*?)"', r"“\1”", R2.read_text()).upper().replace("\n", ' ; a "note\n')
    assert parse_rules(text) == read_rules(R2)


def test_files_of_2022_name_features_by_position():
    rules = parse_rules(
        '(:policy (:boolean_features "b_nullary(lit)") (:numerical_features "n_count(c_primitive(wet,0))")'
        " (:rule (:conditions (:c_b_neg 0)) (:effects (:e_n_inc 0))))"
    )
    assert (rules.features, rules.rules) == (FEATURES, (Rule((False, None), (Effect.ANY, Effect.UP)),))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(:e_n_dec n)", "(:e_n_dec m)", "5: no feature is named 'm'"),
        ("(:e_n_dec n)", "(:e_n_dec free)", "5: :e_n_dec does not suit the Boolean free"),
        ("(:e_b_neg free)", "(:e_b_neg free", r"4: '\(:rule .* never closed"),
        ("(:e_n_dec n)", "(:c_n_gt n)", "5: expected"),
        ("at_g", "on_g", "3: .* has no predicate or type on_g"),
        ("at_g,0,1", "at_g,0,2", "3: .* has arity 2"),
        ("b_nullary(hand-empty)", "b_empty(c_one_of(robot))", "2: .* has no constant robot"),
        ("(free", '(free "b_empty(c_top)") (free', "2: feature free is declared twice"),
        (":booleans", ":numericals", "2: free is a Boolean"),
        ("\n)", "", "1: .* never closed"),
        ("\n)", "\n) more", "6: 'more' follows"),
    ],
)
def test_bad_rules_name_line_and_cause(old, new, message):
    with pytest.raises(InputError, match=f"rules.txt:{message}"):
        parse_rules(R2.read_text().replace(old, new), "rules.txt", load_builtin_domain("delivery"))


def test_rules_are_shown_as_in_the_paper():
    rules = read_rules(R2)
    assert format_rule_lines(rules) == ["{free} ↦ {¬free}", "{¬free, n>0} ↦ {free, n↓}"]
    assert describe_features(rules, load_builtin_domain("delivery"))["free"] == "(hand-empty) holds"
