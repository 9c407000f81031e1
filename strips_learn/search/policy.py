"""The step-wise policy interface, and the loop that executes a policy to obtain a validated plan."""

from collections.abc import Callable, Sequence
from typing import Protocol

from strips_learn.model import Action, Domain, Plan, Problem
from strips_learn.state_space.plan_validation import find_plan_violation
from strips_learn.state_space.successor_generator import SuccessorGenerator

type ProgressCallback = Callable[[int, int], None]
"""Receives the number of solved subproblems and the length of the plan so far."""


class Policy[StateT, ActionT](Protocol):
    """Selects actions, possibly depending on the states since the last `reset`. It detects its own cycles."""

    def reset(self) -> None:
        """Start an episode."""

    def select_actions(self, state: StateT, /) -> Sequence[ActionT]:
        """Return one or more actions to apply in sequence from the non-goal `state`, or raise NoResult."""


def execute_policy[StateT, ActionT](
    generator: SuccessorGenerator[StateT, ActionT],
    policy: Policy[StateT, ActionT],
    progress: ProgressCallback | None = None,
) -> Plan:
    """Run `policy` from the initial state to a goal state, and return the plan after validating it."""
    policy.reset()
    state, decision_count = generator.initial, 0
    actions: list[Action] = []
    while not generator.is_goal(state):
        for action in policy.select_actions(state):
            state = generator.apply_action(state, action)
            actions.append(generator.decode_action(action))
        decision_count += 1
        if progress:
            progress(decision_count, len(actions))
    require_valid_plan(generator.domain, generator.problem, plan := tuple(actions))
    return plan


def require_valid_plan(domain: Domain, problem: Problem, plan: Plan) -> None:
    if violation := find_plan_violation(domain, problem, plan):
        raise AssertionError(f"the search found an invalid plan: {violation}")
