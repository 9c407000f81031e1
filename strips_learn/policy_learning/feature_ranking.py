"""Features that measure progress in lexicographic order, found by beam search.

A ranking is a list of features, each with a direction. A pair of states makes progress if the first feature
that it changes moves in that direction. Rules that require progress terminate, so a ranking under which each
state has a subgoal is a complete sketch.

With n features, measure f is an increase of feature f, and measure n + f is a decrease.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import and_, attrgetter, or_
from typing import NamedTuple

import numpy as np

from strips_learn.model.rules import Effect, Rule
from strips_learn.policy_learning.pair_constraints import SubgoalChoice
from strips_learn.utils.bit_matrices import build_bit_matrix
from strips_learn.utils.bitsets import build_bitset, list_bits
from strips_learn.utils.deadline import Deadline

BEAM_WIDTH = 16
"""The number of partial rankings extended per total cost, length and ordering criterion."""
MAX_RANKING_LENGTH = 5
_WEIGHT_SCALE = 1 << 30


class ProgressMeasure(NamedTuple):
    feature: int
    is_increasing: bool


def build_ranking_rules(ranking: Sequence[ProgressMeasure], boolean_flags: Sequence[bool]) -> list[Rule]:
    """Return one rule per measure, in which it improves and all earlier measures are unchanged."""
    rules = []
    for index, ((_, is_increasing), is_boolean) in enumerate(zip(ranking, boolean_flags, strict=True)):
        condition = None if is_increasing and not is_boolean else not is_increasing
        effect = ((Effect.DOWN, Effect.UP), (Effect.FALSE, Effect.TRUE))[is_boolean][is_increasing]
        later_count = len(ranking) - index - 1
        conditions = (*[None] * index, condition, *[None] * later_count)
        rules.append(Rule(conditions, (*[Effect.SAME] * index, effect, *[Effect.ANY] * later_count)))
    return rules


class _PartialRanking(NamedTuple):
    measures: tuple[ProgressMeasure, ...]
    good_pairs: int
    """The bitset of the pairs that make progress."""
    bad_pairs: int
    """The bitset of the pairs that make no progress under any extension."""
    open_states: list[list[SubgoalChoice]]
    """The feasible choices of each state without a subgoal, restricted to undecided pairs."""


class _RankingExtension(NamedTuple):
    partial: _PartialRanking
    measure: int
    open_state_count: int
    """The number of open states of `partial` that remain open."""
    rank: int
    """The position among the extensions of `partial` with equal cost; the best is 0."""


class RankingBeamSearch:
    """`costs` is ascending. `get_changes` returns the bitsets of a pair's increasing and decreasing features.

    Each of `states` is a list of choices, whose bad pairs include those of all earlier choices.
    """

    def __init__(
        self,
        costs: Sequence[int],
        get_changes: Callable[[int], tuple[int, int]],
        states: Sequence[Sequence[SubgoalChoice]],
        deadline: Deadline,
    ):
        self._costs, self._states, self._deadline = np.array(costs), states, deadline
        self._pair_to_improving: dict[int, int] = {}
        self._pair_to_non_worsening: dict[int, int] = {}
        feature_count, all_measures = len(costs), (1 << 2 * len(costs)) - 1
        for pair in list_bits(reduce(or_, (good | bad for choices in states for good, bad in choices), 0)):
            increasing, decreasing = get_changes(pair)
            self._pair_to_improving[pair] = increasing | decreasing << feature_count
            self._pair_to_non_worsening[pair] = all_measures ^ (decreasing | increasing << feature_count)
        self._effects: dict[int, tuple[int, int]] = {}
        self._choice_count = sum(map(len, states))
        self.effort = 0

    def find_ranking(
        self, is_exhausted: Callable[[int], bool] = lambda effort: False
    ) -> tuple[ProgressMeasure, ...] | None:
        """Return the cheapest ranking found that gives each state a subgoal, until `is_exhausted(effort)`."""
        pending: dict[tuple[int, int], list[_RankingExtension]] = {}
        beam, total_cost, length = [self._build_partial_ranking((), 0, 0)], 0, 0
        seen: set[tuple[int, int]] = set()
        while all(partial.open_states for partial in beam):
            for partial in beam if length < MAX_RANKING_LENGTH else ():
                for extension in self._enumerate_extensions(partial):
                    cost = total_cost + self._costs[extension.measure % len(self._costs)]
                    pending.setdefault((cost, length + 1), []).append(extension)
            if not pending or is_exhausted(self.effort):
                return None
            total_cost, length = min(pending)
            extensions = sorted(pending.pop((total_cost, length)), key=attrgetter("open_state_count"))
            beam = list(islice(self._apply_extensions(extensions, seen), BEAM_WIDTH))
            # Extensions that close the most states often share a prefix; ordering by rank diversifies.
            extensions.sort(key=attrgetter("rank"))
            beam += islice(self._apply_extensions(extensions, seen), BEAM_WIDTH)
        return next(partial.measures for partial in beam if not partial.open_states)

    def _apply_extensions(
        self, extensions: Iterable[_RankingExtension], seen: set[tuple[int, int]]
    ) -> Iterator[_PartialRanking]:
        """Yield the feasible extended rankings whose good and bad pairs are not in `seen`."""
        for partial, measure, _, _ in extensions:
            improved, worsened = self._compute_measure_effect(measure)
            good = partial.good_pairs | improved & ~partial.bad_pairs
            bad = partial.bad_pairs | worsened & ~partial.good_pairs
            if (good, bad) not in seen:
                seen.add((good, bad))
                is_decreasing, feature = divmod(measure, len(self._costs))
                extended = self._build_partial_ranking(
                    (*partial.measures, ProgressMeasure(feature, not is_decreasing)), good, bad
                )
                if all(extended.open_states):
                    yield extended

    def _enumerate_extensions(self, partial: _PartialRanking) -> Iterator[_RankingExtension]:
        """Yield, for each cost, the feasible measures with the highest weighted count of closed states."""
        self._deadline.check("ranking features")
        feature_count = len(self._costs)
        evaluations = [self._evaluate_choices(choices) for choices in partial.open_states]
        measures = np.flatnonzero(
            build_bit_matrix([reduce(and_, (feasible for feasible, _ in evaluations))], 2 * feature_count)
        )
        satisfying_sets = [satisfying for _, satisfying in evaluations]
        closed = build_bit_matrix(satisfying_sets, 2 * feature_count)[:, measures]
        self.effort += 400 + len(evaluations) * feature_count // 2048 + closed.size // 256
        open_counts = len(evaluations) - closed.sum(axis=0, dtype=np.intp)
        # The weight of a state is inversely proportional to the number of measures that close it.
        gains = np.einsum("s,sm->m", _WEIGHT_SCALE // (1 + closed.sum(axis=1, dtype=np.intp)), closed)
        is_useful = open_counts < (len(evaluations) if len(partial.measures) + 1 < MAX_RANKING_LENGTH else 1)
        measures, open_counts, gains = measures[is_useful], open_counts[is_useful], gains[is_useful]
        costs = self._costs[measures % feature_count]
        for cost in np.unique(costs):
            indices = np.flatnonzero(costs == cost)
            best = indices[np.argsort(-gains[indices], kind="stable")[:BEAM_WIDTH]]
            for rank, index in enumerate(best):
                yield _RankingExtension(partial, int(measures[index]), int(open_counts[index]), rank)

    def _evaluate_choices(self, choices: Sequence[SubgoalChoice]) -> tuple[int, int]:
        """Return the bitsets of the measures that keep one of `choices` feasible, and that satisfy one."""
        feasible = satisfying = violating = previous_bad = 0
        for good, bad in choices:
            required, forbidden = list_bits(good), list_bits(bad & ~previous_bad)
            self.effort += (3 + 2 * len(required) + len(forbidden)) * (1 + len(self._costs) // 16384)
            previous_bad = bad
            violating = reduce(or_, map(self._pair_to_improving.__getitem__, forbidden), violating)
            feasible |= reduce(and_, map(self._pair_to_non_worsening.__getitem__, required), ~violating)
            satisfying |= reduce(and_, map(self._pair_to_improving.__getitem__, required), ~violating)
        return feasible, satisfying

    def _compute_measure_effect(self, measure: int) -> tuple[int, int]:
        """Return the bitsets of the pairs that `measure` improves and that it worsens."""
        self._deadline.check("ranking features")
        if measure not in self._effects:
            bit = 1 << measure
            self.effort += len(self._pair_to_improving) * (1 + len(self._costs) // 8192) // 2
            improved = [pair for pair, measures in self._pair_to_improving.items() if measures & bit]
            worsened = [pair for pair, measures in self._pair_to_non_worsening.items() if not measures & bit]
            self._effects[measure] = build_bitset(improved), build_bitset(worsened)
        return self._effects[measure]

    def _build_partial_ranking(
        self, measures: tuple[ProgressMeasure, ...], good: int, bad: int
    ) -> _PartialRanking:
        self.effort += self._choice_count // 2
        undecided = ~(good | bad)
        states = (
            [
                SubgoalChoice(required & undecided, forbidden & undecided)
                for required, forbidden in choices
                if not (required & bad or forbidden & good)
            ]
            for choices in self._states
        )
        open_states = [choices for choices in states if all(choice.good_pairs for choice in choices)]
        return _PartialRanking(measures, good, bad, open_states)
