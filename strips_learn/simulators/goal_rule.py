"""The rule that decides which terminal states of an environment are goals."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple


class Outcome(NamedTuple):
    """How an episode ended."""

    reward: float | None
    """The reward of the last step, or None if the episode was truncated."""
    is_success: bool | None = None
    """The environment's own verdict, if it reports one."""


@dataclass
class GoalRule:
    """Uses `goal_reward`, else the environment's verdict, else `reward_range`, else the observed rewards."""

    goal_reward: float | None = None
    declared_max_reward: float | None = None
    is_graph_complete: bool = False
    reports_success: bool = False
    max_final_reward: float = -math.inf
    best_final_states: set[Hashable] = field(default_factory=set)
    """The keys of the terminal states with `max_final_reward`."""
    min_step_reward: float = math.inf
    max_step_reward: float = -math.inf

    def record_step(self, reward: float, outcome: Outcome | None, state_key: Hashable) -> None:
        if outcome is None:
            self.min_step_reward = min(self.min_step_reward, reward)
            self.max_step_reward = max(self.max_step_reward, reward)
        elif outcome.reward is not None:
            if reward > self.max_final_reward:
                self.max_final_reward, self.best_final_states = reward, set()
            if reward == self.max_final_reward:
                self.best_final_states.add(state_key)
            self.reports_success |= outcome.is_success is not None

    def is_goal(self, outcome: Outcome) -> bool:
        if self.goal_reward is None and self.reports_success:
            return bool(outcome.is_success)
        threshold, _ = self._select_threshold()
        return outcome.reward is not None and outcome.reward >= threshold

    def describe_rule(self) -> str:
        if self.goal_reward is None and self.reports_success:
            return 'terminal states with info["is_success"]'
        threshold, reason = self._select_threshold()
        if threshold == math.inf:
            return f"none, because {reason}; goal_reward=R marks those with a final reward of at least R"
        return f"terminal states with a final reward of at least {threshold:g} ({reason})"

    def _select_threshold(self) -> tuple[float, str]:
        """Return the lowest final reward of a goal, which is infinite if none qualifies, and the reason."""
        if self.goal_reward is not None:
            return self.goal_reward, "goal_reward"
        if self.declared_max_reward is not None and self.declared_max_reward > 0:
            return self.declared_max_reward, "the maximum of reward_range"
        best = self.max_final_reward
        if best == -math.inf:
            return math.inf, "no episode terminated"
        # If every step earns at least as much, the reward is for survival and termination is a failure.
        if best > 0 and (best > self.min_step_reward or self.min_step_reward == math.inf):
            return best, "the highest observed"
        # In a shortest-path task termination is the only incentive. A failure may look the same until
        # a higher final reward is observed, so this case requires the complete graph.
        if -math.inf < self.max_step_reward < 0 and best >= self.max_step_reward:
            if len(self.best_final_states) > 1:
                return (
                    math.inf,
                    f"several terminal states have the final reward {best:g}, and some may be failures",
                )
            if self.is_graph_complete:
                return best, "every step has a cost, and termination has no penalty"
            return math.inf, f"the graph is partial and no terminal state has a final reward above {best:g}"
        reason = f"the terminal states have a final reward of at most {best:g}, which shows no success"
        return math.inf, reason
