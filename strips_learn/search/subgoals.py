"""Subgoal strategies: a subproblem ends at the goal, at one more goal literal, or where a rule holds.

Each goal test first restricts the applicable actions, as a bit set, to those that can pass it.
"""

from functools import cache, partial, reduce
from operator import or_
from typing import Protocol

from strips_learn.formats.plans import format_literal
from strips_learn.grounding.action_index import ActionMatcher, ColumnIndex
from strips_learn.grounding.task import ActionIndex, ActionSet, PackedState
from strips_learn.search.iterated_width import GoalTest
from strips_learn.search.literal_index import LiteralIndex, LiteralSet
from strips_learn.utils.bitsets import find_lowest_bit, list_bits, pack_bits
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.features.incremental_evaluator import IncrementalEvaluator
lazy from strips_learn.features.syntax import INFINITY
lazy from strips_learn.model.rules import Rules
lazy from strips_learn.search.feature_influence import (
    ActionFilter,
    build_relevant_action_filter,
    list_required_changes,
)

_MAX_CACHED_BITS = 1 << 28


class SubgoalStrategy(Protocol):
    can_cycle: bool
    """Whether subgoals depend on the root alone, so that a repeated root implies an infinite loop."""

    def create_goal_test(self, root: PackedState) -> GoalTest:
        """Start the subproblem at the non-goal state `root`, and return its goal test."""

    def describe_subproblem(self, root: PackedState) -> str:
        """Return the objective of the subproblem at `root`, for an error message."""


class FullGoalStrategy:
    """One subproblem: the problem itself."""

    can_cycle = False

    def __init__(self, literals: LiteralIndex):
        self.literals, self.task = literals, literals.task

    def create_goal_test(self, root: PackedState) -> GoalTest:
        return self.find_goal_action

    def find_goal_action(self, state: PackedState, actions: ActionSet) -> ActionIndex | None:
        missing = self._find_missing_goals(state)
        if missing.bit_count() <= len(self.literals.achieved_columns):
            achievers = self.literals.achievers.find_actions_with(missing.bit_length() - 1)
            for action in list_bits(actions & achievers):
                if self.task.is_goal(self.task.apply_action(state, action)):
                    return action
        return None

    def describe_subproblem(self, root: PackedState) -> str:
        missing = self.literals.decode_literals(self._find_missing_goals(root))
        suffix = f" and {len(missing) - 5:,} more" if len(missing) > 5 else ""
        return f"goals still open: {' '.join(map(format_literal, missing[:5]))}{suffix}"

    def _find_missing_goals(self, state: PackedState) -> LiteralSet:
        return self.literals.goal ^ (self.literals.goal & self.literals.encode_state(state))


class GoalCountStrategy(FullGoalStrategy):
    """SIW: preserve the protected goal literals, and achieve another.

    A literal is protected only if the remaining goal is relaxed-reachable without deleting it.
    """

    def __init__(self, literals: LiteralIndex, deadline: Deadline):
        super().__init__(literals)
        self._deadline = deadline
        self._protected_goals = self._threatening_actions = 0
        self._effect_matcher = ActionMatcher(literals.achievers, literals.encode_state(self.task.initial))
        self._non_achievers = ActionMatcher(literals.achievers, literals.goal, inside=False)
        self._next_protection: tuple[LiteralSet, ActionSet] | None = None

    def create_goal_test(self, root: PackedState) -> GoalTest:
        literals = self.literals
        self._protected_goals, self._threatening_actions = self._next_protection or (0, 0)
        true = literals.encode_state(root)
        achieved = true & literals.goal & ~self._protected_goals
        for group in (achieved, *(1 << literal for literal in list_bits(achieved))):
            if group & ~self._protected_goals and (protection := self._protect_goals(true, group)):
                self._protected_goals, self._threatening_actions = protection
        open_goals = literals.goal & ~self._protected_goals
        achievers = literals.achievers.all_actions ^ self._non_achievers.find_matching_actions(open_goals)

        def find_subgoal_action(state: PackedState, actions: ActionSet) -> ActionIndex | None:
            if (action := self.find_goal_action(state, actions)) is not None:
                return action
            source_literals = literals.encode_state(state)
            for action in list_bits(actions & achievers):
                true = literals.encode_state(self.task.apply_action(state, action))
                new_goals = true & literals.goal & ~(source_literals | self._protected_goals)
                if new_goals and true & self._protected_goals == self._protected_goals:
                    self._next_protection = self._protect_goals(true, new_goals)
                    if self._next_protection:
                        return action
            return None

        return find_subgoal_action

    def _protect_goals(self, true: LiteralSet, group: LiteralSet) -> tuple[LiteralSet, ActionSet] | None:
        """Return the protected goals extended by `group` and their deleters, or None if inconsistent."""
        literals = self.literals
        threats = self._threatening_actions | literals.deleters.find_actions_with_any(group)
        while threats and literals.goal & ~true:
            self._deadline.check("searching")
            excluded = threats | self._effect_matcher.find_matching_actions(true)
            if not (actions := literals.precondition_matcher.find_matching_actions(true) & ~excluded):
                return None
            true |= literals.collect_literals(literals.achieved_columns, actions)
        return self._protected_goals | group, threats


class SketchStrategy(FullGoalStrategy):
    """SIW_R: reach the goal, or a state that satisfies a rule when paired with the root."""

    can_cycle = True

    def __init__(self, literals: LiteralIndex, rules: Rules, deadline: Deadline):
        super().__init__(literals)
        task = self.task
        self._rules, self._deadline = rules, deadline
        self._evaluator = IncrementalEvaluator(rules.features, task.domain, task.problem, task.atoms)
        # Actions with equal effects on `_relevant_atoms` form a class, of which one member is tested.
        self._relevant_atoms = reduce(or_, self._evaluator.masks, 0)
        relevant = {atom: atom for atom in list_bits(self._relevant_atoms)}
        effects = [map(relevant.get, column) for column in task.adds + task.deletes]
        classes: dict[tuple[int | None, ...], int] = {}
        class_indices = [classes.setdefault(effect, len(classes)) for effect in zip(*effects, strict=True)]
        self._action_to_class = class_indices or [0] * len(task.actions)
        self._class_index = ColumnIndex([self._action_to_class], len(task.actions))
        build_filter = partial(build_relevant_action_filter, task, self._evaluator.context)
        self._get_filter = cache(lambda index, increases: build_filter(rules.features[index], increases))

    def create_goal_test(self, root: PackedState) -> GoalTest:
        is_subgoal = self._rules.build_subgoal_test(self._evaluator.functions, root)
        apply, action_to_class = self.task.apply_action, self._action_to_class
        get_class_actions = self._class_index.find_actions_with
        find_candidates = self._build_candidate_filter(root)
        # States with equal projections on `_relevant_atoms` share their candidate actions.
        candidate_cache: dict[bytes, int] = {}
        cache_capacity = _MAX_CACHED_BITS // (1 + len(self.task.actions) + len(self.task.atoms))

        def find_subgoal_action(state: PackedState, actions: ActionSet) -> ActionIndex | None:
            if (action := self.find_goal_action(state, actions)) is not None:
                return action
            if (candidates := candidate_cache.get(key := pack_bits(state & self._relevant_atoms))) is None:
                candidates = find_candidates(state)
            while actions := actions & candidates:
                self._deadline.check("searching")
                action = find_lowest_bit(actions)
                successor = apply(state, action)
                if not is_subgoal(successor):
                    candidates ^= candidates & get_class_actions(action_to_class[action])
                elif successor == root:
                    actions ^= 1 << action
                else:
                    return action
            if len(candidate_cache) > cache_capacity:
                candidate_cache.clear()
            candidate_cache[key] = candidates
            return None

        return find_subgoal_action

    def _build_candidate_filter(self, root: PackedState) -> ActionFilter:
        """Return a filter for the actions that are relevant to every violated effect of some rule."""
        before = self._evaluator.evaluate_features(root)
        rules = [rule for rule in self._rules.rules if rule.is_applicable(before)]

        def find_candidates(state: PackedState) -> ActionSet:
            candidates, after = 0, self._evaluator.evaluate_features(state)
            for rule in rules:
                relevant_actions = self._class_index.all_actions
                for index, increases in list_required_changes(rule, before, after):
                    relevant_actions &= self._get_filter(index, increases)(state)
                candidates |= relevant_actions
            return candidates

        return find_candidates

    def describe_subproblem(self, root: PackedState) -> str:
        values = self._evaluator.evaluate_features(root)
        return f"{describe_rules(self._rules, values)}; {super().describe_subproblem(root)}"


def describe_rules(rules: Rules, values: tuple[int, ...]) -> str:
    """Return the feature `values` and the rules that apply to them, for an error message."""
    texts = ["∞" if value == INFINITY else value for value in values]
    features = ", ".join(map("{}={}".format, rules.names, texts)) or "none"
    numbers = [number for number, rule in enumerate(rules.rules, 1) if rule.is_applicable(values)]
    applicable = f"rules that apply: {', '.join(map(str, numbers))}" if numbers else "no rule applies"
    return f"features: {features}; {applicable}"
