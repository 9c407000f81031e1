import pytest
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.errors import InputError
from strips_learn.formats.plans import format_plan, parse_plan, read_plan

WORDS = st.from_regex(r"[a-z][a-z0-9_-]{0,5}", fullmatch=True)


@given(st.lists(st.lists(WORDS, min_size=1, max_size=4).map(tuple)).map(tuple))
def test_plan_survives_writing_and_reading(plan):
    assert parse_plan(format_plan(plan)) == plan
    assert len(format_plan(plan).splitlines()) == len(plan)


def test_case_comments_and_windows_line_ends_do_not_matter(tmp_path):
    path = tmp_path / "sas_plan"
    path.write_bytes(b"\xef\xbb\xbf(Move  A b)\r\n\r\n(wait )\r\n; cost = 2 (unit cost)\r\n")
    assert read_plan(path) == (("move", "a", "b"), ("wait",))


def test_step_numbers_and_durations_are_skipped():
    text = "0.000: (move a b)  [D:2.00; C:0.10]\n2: (wait) [1] ; (the last step)\n"
    assert parse_plan(text) == (("move", "a", "b"), ("wait",))


@pytest.mark.parametrize(
    "step",
    [
        "SequentialPlan:",
        "plan (cost: 2.0)",
        "(cost: 2.0)",
        "move a b",
        "()",
        "(move (a))",
        "(move a",
        "move)",
    ],
)
def test_malformed_step_is_refused_with_its_line(step):
    with pytest.raises(InputError, match=r"^plan\.txt:2: "):
        parse_plan(f"(wait)\n{step}\n", "plan.txt")
