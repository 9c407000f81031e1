from collections import Counter
from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from strips_learn.solvers.portfolio import Portfolio


class WeightedPortfolio(Portfolio):
    """Runs are names, and each turn costs one unit of effort."""

    def __init__(self, weights, effort_limit):
        super().__init__(effort_limit)
        self.weights, self.turn_counts = weights, Counter()
        for run in weights:
            self.add_run(run)

    def compute_priority(self, run):
        return self.turn_counts[run] * self.weights[run]

    def execute_turns(self):
        for run in self.iterate_turns():
            self.turn_counts[run] += 1
            self.record_effort(1)
            yield run


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(0, 60))
def test_effort_is_inversely_proportional_to_weight(weights, effort_limit):
    portfolio = WeightedPortfolio(dict(enumerate(weights)), effort_limit)
    assert len(list(portfolio.execute_turns())) == effort_limit
    lowest = min(map(portfolio.compute_priority, portfolio.runs))
    assert all(portfolio.compute_priority(run) - weights[run] <= lowest for run in portfolio.runs)


def test_ties_go_to_the_run_that_was_added_first():
    assert "".join(WeightedPortfolio({"b": 0, "a": 0}, 3).execute_turns()) == "bbb"


def test_adding_a_run_again_gives_round_robin_among_ties():
    portfolio, order = WeightedPortfolio({"a": 0, "b": 0}, 4), ""
    for run in portfolio.execute_turns():
        portfolio.remove_run(run)
        portfolio.add_run(run)
        order += run
    assert order == "abab"


def test_a_result_replaces_the_effort_limit():
    portfolio = WeightedPortfolio({"a": 1}, 100)
    turns = portfolio.execute_turns()
    assert len(list(islice(turns, 8))) == 8
    portfolio.limit_remaining_effort(portfolio.effort // 4)
    assert len(list(turns)) == 2


def test_an_exempt_run_continues_beyond_the_effort_limit():
    portfolio = WeightedPortfolio({"a": 1, "b": 1, "c": 1}, 1)
    portfolio.is_exempt_from_limit = lambda run: run == "b"
    assert "".join(portfolio.execute_turns()) == "ab"


def test_the_search_ends_when_no_run_is_eligible():
    portfolio = WeightedPortfolio({"a": 1, "b": 1}, 100)
    portfolio.get_eligible_runs = lambda: [run for run in "b" if portfolio.turn_counts[run] < 2]
    assert "".join(portfolio.execute_turns()) == "bb"
