"""An agent's sketch: an ordered list of features to decrease, learned from plans in the world model.

A rule decreases its feature, keeps those of earlier rules, and may change those of later ones.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from strips_learn.agents.features import Presence, State
from strips_learn.agents.observations import Palette, Pattern
from strips_learn.agents.planning import find_plan
from strips_learn.agents.world_model import Predictor
from strips_learn.model.rules import Effect, Rule
from strips_learn.policy_learning.sieve_termination import find_unproven_rules
from strips_learn.utils.deadline import Deadline

MAX_EXAMPLE_PLANS, MAX_EXAMPLE_STARTS, MAX_EXAMPLE_EXPANSIONS = 30, 60, 5000
MAX_SUBGOALS = 8
MIN_SUPPORT = 0.85
"""Of the plans in which a rule is applicable, the share that must apply it and never undo it."""


@dataclass(frozen=True)
class CellCount:
    pattern: Pattern
    type: Literal["count"] = "count"

    def evaluate(self, state: State, palette: Palette) -> int:
        return Presence(self.pattern).count_cells(state, palette)


@dataclass(frozen=True)
class RegisterTest:
    index: int
    value: int
    type: Literal["test"] = "test"

    def evaluate(self, state: State, palette: Palette) -> int:
        return int(state.registers[self.index] == self.value)


type SketchFeature = CellCount | RegisterTest


@dataclass(frozen=True)
class Subgoal:
    """Decrease `feature`, or make it true if `is_negated`, while `guard` is positive or zero as given."""

    feature: SketchFeature
    is_negated: bool = False
    guard: tuple[SketchFeature, bool] | None = None
    weight: int = 1

    def count_remaining(self, state: State, palette: Palette) -> int:
        """Return how often this subgoal can still be reached from `state`."""
        if self.guard and bool(self.guard[0].evaluate(state, palette)) != self.guard[1]:
            return 0
        value = self.feature.evaluate(state, palette)
        return 1 - value if self.is_negated else value


@dataclass(frozen=True)
class Sketch:
    subgoals: tuple[Subgoal, ...] = ()

    def list_features(self) -> list[SketchFeature]:
        guards = [subgoal.guard[0] for subgoal in self.subgoals if subgoal.guard]
        return list(dict.fromkeys([*(subgoal.feature for subgoal in self.subgoals), *guards]))

    def build_rules(self) -> tuple[Rule, ...]:
        """Return a rule over `list_features()` for each subgoal."""
        features, rules = self.list_features(), []
        for index, subgoal in enumerate(self.subgoals):
            conditions = dict([(subgoal.feature, not subgoal.is_negated), *filter(None, [subgoal.guard])])
            effects = {earlier.feature: Effect.SAME for earlier in self.subgoals[:index]}
            boolean_effect = Effect.TRUE if subgoal.is_negated else Effect.FALSE
            is_count = isinstance(subgoal.feature, CellCount)
            effects[subgoal.feature] = Effect.DOWN if is_count else boolean_effect
            all_effects = tuple(effects.get(feature, Effect.ANY) for feature in features)
            rules.append(Rule(tuple(map(conditions.get, features)), all_effects))
        return tuple(rules)

    def compute_potential(self, state: State, palette: Palette) -> int:
        """Return minus the weighted number of remaining subgoals, of which the win is the last."""
        return -1 - sum(item.weight * item.count_remaining(state, palette) for item in self.subgoals)


class _Examples:
    """The steps of example plans, concatenated."""

    def __init__(self, plans: Sequence[Sequence[State]], palette: Palette):
        self._plans, self._palette = plans, palette
        self._plan_indices = np.array([index for index, plan in enumerate(plans) for _ in plan[1:]], int)
        self._is_win = np.diff(self._plan_indices, append=len(plans)) > 0
        self.is_open = ~self._is_win
        """For each step, whether it neither wins nor changes a feature of the subgoals selected so far."""
        self._tables: dict[Subgoal, Any] = {}

    def tabulate(self, subgoal: Subgoal) -> Any:
        """Return two arrays: the remaining count of `subgoal` before each step, and after it."""
        if subgoal not in self._tables:
            counts = [
                [subgoal.count_remaining(state, self._palette) for state in plan] for plan in self._plans
            ]
            pairs = [pair for sequence in counts for pair in pairwise(sequence)]
            self._tables[subgoal] = np.array(pairs, int).reshape(-1, 2).T
        return self._tables[subgoal]

    def count_covered_steps(self, subgoal: Subgoal) -> int:
        """Return the number of open steps that reach `subgoal`, or 0 if it lacks MIN_SUPPORT."""
        before, after = self.tabulate(subgoal)
        masks = before > 0, (self.is_open | self._is_win) & (after < before), self.is_open & (after > before)
        applicable, reaching, undoing = (set(self._plan_indices[mask].tolist()) for mask in masks)
        if len(reaching - undoing) < MIN_SUPPORT * len(applicable):
            return 0
        return int((self.is_open & (after < before)).sum())


def _collect_plans(predictor: Predictor, starts: Iterable[State], deadline: Deadline) -> list[list[State]]:
    plans = []
    for start in list(dict.fromkeys(starts))[-MAX_EXAMPLE_STARTS:]:
        deadline.check("learning the sketch")
        if steps := find_plan(predictor, start, MAX_EXAMPLE_EXPANSIONS):
            plans.append([start, *(node.state for node in steps)])
        if len(plans) == MAX_EXAMPLE_PLANS:
            break
    return plans


def _list_cell_counts(
    predictor: Predictor, plans: Sequence[Sequence[State]], patterns: Iterable[Pattern]
) -> list[CellCount]:
    """Return the counts, simplest first. Background cells are counted only if a win leaves none."""
    tracker, palette = predictor.model.tracker, predictor.palette
    marker_channel = tracker.marker.channel if tracker.marker else None
    return [
        CellCount(pattern)
        for pattern in sorted(patterns, key=lambda pattern: (len(pattern), pattern[0][0] != marker_channel))
        if palette[tracker.background] not in palette.find_matches(pattern)
        or not any(CellCount(pattern).evaluate(plan[-1], palette) for plan in plans)
    ]


def _list_register_tests(predictor: Predictor, plans: Sequence[Sequence[State]]) -> list[RegisterTest]:
    """Return a test for each value that a step changes, unless the step also changes the heading."""
    heading_register = predictor.model.orientation.heading_register
    tests: dict[RegisterTest, None] = {}
    for state, successor in (step for plan in plans for step in pairwise(plan)):
        changes = {
            index: values
            for index, values in enumerate(zip(state.registers, successor.registers, strict=True))
            if values[0] != values[1]
        }
        if heading_register not in changes:
            tests |= {RegisterTest(index, value): None for index in changes for value in changes[index]}
    return [test for test in tests if test.index >= len(predictor.model.tracker.background)]


def learn_subgoals(
    predictor: Predictor, starts: Iterable[State], patterns: Iterable[Pattern], deadline: Deadline
) -> Sketch:
    """Greedily select the subgoals that plans from `starts` reach and never undo, except for earlier ones.

    Sieve proves that the rules terminate. The weights make each subgoal in those plans raise the potential.
    """
    plans = _collect_plans(predictor, starts, deadline)
    examples = _Examples(plans, predictor.palette)
    tests = _list_register_tests(predictor, plans)
    boolean_candidates = [Subgoal(test, is_negated) for is_negated in (True, False) for test in tests]
    candidates = [*map(Subgoal, _list_cell_counts(predictor, plans, patterns)), *boolean_candidates]
    selected: list[tuple[Subgoal, Any]] = []
    while len(selected) < MAX_SUBGOALS and (ranked := list(filter(examples.count_covered_steps, candidates))):
        deadline.check("learning the sketch")
        # An unguarded subgoal is preferred, since a guard must name the feature of an earlier one.
        best = max(ranked, key=lambda item: (item.guard is None, examples.count_covered_steps(item)))
        candidates.remove(best)
        if find_unproven_rules(Sketch((*(item for item, _ in selected), best)).build_rules()):
            continue
        before, after = examples.tabulate(best)
        selected.append((best, examples.is_open & (after < before)))
        examples.is_open = examples.is_open & (after == before)
        candidates += [
            replace(candidate, guard=(best.feature, is_positive))
            for is_positive in (True, False)
            for candidate in boolean_candidates
            if candidate.feature != best.feature
        ]
    subgoals: list[Subgoal] = []
    losses = np.zeros(len(examples.is_open), int)
    for subgoal, is_covered in reversed(selected):
        subgoals.insert(0, replace(subgoal, weight=1 + int(losses[is_covered].max(initial=0))))
        before, after = examples.tabulate(subgoal)
        losses += subgoals[0].weight * (after - before)
    return Sketch(tuple(subgoals))
