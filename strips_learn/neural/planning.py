"""Planning with a value function alone: greedily, with a width-based lookahead, or by best-first search."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from strips_learn.errors import Refuted
from strips_learn.grounding.task import ActionIndex, ActionSet, PackedState, ground_task
from strips_learn.model import Action, Plan, Problem
from strips_learn.model.action_costs import ActionCosts
from strips_learn.neural.encoding import StateEncoder
from strips_learn.neural.network import ValueFunction, use_one_thread
from strips_learn.neural.pruned_task import SymmetryPrunedTask
from strips_learn.search.greedy_best_first import GreedyBestFirstSearch
from strips_learn.search.iterated_width import WidthSearch
from strips_learn.search.plan_shortening import shorten_plan
from strips_learn.search.planner import MAX_STATES
from strips_learn.search.policy import ProgressCallback, execute_policy, require_valid_plan
from strips_learn.search.solution import Solution, Stuck, require_reachable_goals
from strips_learn.utils.bitsets import list_bits, pack_bits
from strips_learn.utils.deadline import Deadline

MIN_ROLLOUT_LIMIT = 50
ROLLOUT_STEPS_PER_OBJECT = 4
SAMPLED_ROLLOUT_COUNT = 8
PREFERRED_ADVANTAGE_GAP = 2.0
"""Best-first search prefers the actions whose advantage is within this gap of the highest."""


class Evaluation(NamedTuple):
    value: float
    actions: list[Action]
    """By ascending advantage."""
    preferred_count: int


class StateEvaluator:
    """Applies `value_function` to the states of one problem. All successors of a state form one batch."""

    def __init__(self, value_function: ValueFunction, problem: Problem):
        self.task = SymmetryPrunedTask(value_function.signature.domain, problem)
        self._value_function = value_function
        self._encoder = StateEncoder(value_function.signature, self.task)
        self.evaluation_count = 0

    def evaluate_state(self, state: int, rng: np.random.Generator | None = None) -> Evaluation:
        """With `rng`, the order of the actions is sampled from the softmax of their advantages."""
        self.evaluation_count += 1
        actions = self.task.list_applicable_actions(state)
        values, advantages = self._value_function.evaluate([self._encoder.encode(state, actions)])
        if rng:
            advantages = advantages + rng.gumbel(size=len(actions))
        order = advantages.argsort(kind="stable")
        is_preferred = advantages >= advantages[order[-1:]] - PREFERRED_ADVANTAGE_GAP
        return Evaluation(float(values[0]), [actions[index] for index in order.tolist()], is_preferred.sum())


class RolloutPolicy:
    """Follows the value function greedily to a state with fewer open goals.

    If that rollout fails, it is repeated from each state that IW up to `max_width` reaches. If `max_width` is
    None, it is instead repeated with sampled actions.
    """

    def __init__(self, evaluator: StateEvaluator, deadline: Deadline, max_width: int | None = 0):
        self._evaluator, self._task = evaluator, evaluator.task
        self._deadline, self._max_width = deadline, max_width
        self._max_length = MIN_ROLLOUT_LIMIT + ROLLOUT_STEPS_PER_OBJECT * len(self._task.object_numbers)

    def reset(self) -> None:
        self.subproblem_count = self.largest_width = self.sampled_count = 0
        self._rng = np.random.default_rng(0)

    def select_actions(self, state: int) -> list[Action]:
        self.subproblem_count += 1
        open_goal_count = self._task.count_open_goals(state)
        actions = self._roll_out(state, open_goal_count)
        if actions is None and self._max_width:
            actions = self._look_ahead(state, open_goal_count, self._max_width)
        for _ in range(SAMPLED_ROLLOUT_COUNT if self._max_width is None else 0):
            if actions is None:
                self.sampled_count += 1
                actions = self._roll_out(state, open_goal_count, self._rng)
        if actions is None:
            raise Stuck(
                f"stuck at width {self._max_width}: the value function achieves no further goal within "
                f"{self._max_length:,} steps in subproblem {self.subproblem_count:,}; "
                f"goals still open: {open_goal_count:,}"
            )
        return actions

    def _roll_out(
        self, state: int, open_goal_count: int, rng: np.random.Generator | None = None
    ) -> list[Action] | None:
        """Repeat the best action that leads to an unvisited state, until fewer goals are open."""
        actions: list[Action] = []
        visited = set()
        while self._task.count_open_goals(state) >= open_goal_count:
            self._deadline.check("following the value function")
            if len(actions) == self._max_length:
                return None
            visited.add(pack_bits(state))
            for action in reversed(self._evaluator.evaluate_state(state, rng).actions):
                if pack_bits(successor := self._task.apply_action(state, action)) not in visited:
                    break
            else:
                return None
            actions.append(action)
            state = successor
        return actions

    @cached_property
    def _search(self) -> WidthSearch:
        ground = ground_task(self._task.domain, self._task.problem, self._deadline)
        require_reachable_goals(ground)
        return WidthSearch(ground, self._deadline)

    def _look_ahead(self, root: int, open_goal_count: int, max_width: int) -> list[Action] | None:
        task, ground = self._task, self._search.task
        ground_root = ground.encode_state(map(task.atoms.__getitem__, list_bits(root)))
        tested_states, rollouts = {pack_bits(root)}, []

        def test_rollout(ground_state: PackedState, _: ActionSet) -> ActionIndex | None:
            state = root ^ task.encode_state(sorted(ground.decode_state(ground_state ^ ground_root)))
            if pack_bits(state) in tested_states:
                return None
            tested_states.add(pack_bits(state))
            rollouts.append(self._roll_out(state, open_goal_count))
            return None if rollouts[-1] is None else 0  # The rollout replaces this last action.

        if (result := self._search.run_iterated_width(ground_root, max_width, test_rollout)) is None:
            return None
        path, width = result
        self.largest_width = max(self.largest_width, width)
        return [*map(ground.decode_action, path[:-1]), *(rollouts[-1] or ())]


def _search_best_first(evaluator: StateEvaluator, deadline: Deadline) -> Plan:
    """Order states by value, and the actions of each state by advantage."""
    task, evaluate_state = evaluator.task, lru_cache(maxsize=1)(evaluator.evaluate_state)

    def estimate_state(state: int) -> tuple[int, set[Action]]:
        value, actions, preferred_count = evaluate_state(state)
        return round(value), set(actions[-preferred_count:])

    search = GreedyBestFirstSearch(
        task,
        estimate_state,
        deadline,
        action_bytes=100,
        list_actions=lambda state: evaluate_state(state).actions,
    )
    if (plan := search.find_plan(MAX_STATES)) is None:
        raise Refuted(f"problem {task.problem.name} has no plan: none of its reachable states is a goal")
    return plan


@use_one_thread()
def solve_with_value_function(
    value_function: ValueFunction,
    problem: Problem,
    deadline: Deadline,
    width: int | None = None,
    progress: ProgressCallback | None = None,
) -> Solution:
    """Return a validated plan. If `width` is None, best-first search takes over from stuck rollouts."""
    with deadline.enforce("indexing the problem"):
        evaluator = StateEvaluator(value_function, problem)
    task, policy = evaluator.task, RolloutPolicy(evaluator, deadline, width)
    try:
        plan = execute_policy(task, policy, progress)
        method = "lookahead" if policy.largest_width else "sampling" if policy.sampled_count else "greedy"
        subproblem_count = policy.subproblem_count
    except Stuck:
        if width is not None:
            raise
        plan, method, subproblem_count = _search_best_first(evaluator, deadline), "best-first", 1
    if width is None:
        instances, goal_atoms = list(map(task.lifted_task.instantiate, plan)), task.atoms[: task.goal_count]
        plan = tuple(item.action for item in shorten_plan(instances, problem.init, set(goal_atoms), deadline))
        require_valid_plan(task.domain, problem, plan)
    name, largest_width = f"value function, {method}", None if width is None else policy.largest_width
    cost = ActionCosts(task.domain, problem).compute_plan_cost(plan)
    return Solution(plan, name, subproblem_count, largest_width, evaluator.evaluation_count, cost=cost)
