"""SIW and SIW_R: a task is solved as a sequence of subproblems, each by IW."""

from collections.abc import Callable
from functools import partial

from strips_learn.errors import OutOfTime, TooManyStates
from strips_learn.formats.plans import format_action
from strips_learn.grounding.task import ActionIndex, PackedState, Task
from strips_learn.search.iterated_width import MAX_SEARCH_STATES, WidthSearch
from strips_learn.search.policy import ProgressCallback, execute_policy
from strips_learn.search.solution import Solution, Stuck, require_reachable_goals
from strips_learn.search.subgoals import FullGoalStrategy, GoalCountStrategy, SketchStrategy, SubgoalStrategy
from strips_learn.state_space.expansion import compute_state_limit
from strips_learn.utils.bitsets import pack_bits
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.model.rules import Rules

DEFAULT_WIDTH = 2


class SubproblemPolicy:
    """Selects a path to a subgoal by IW up to `max_width`. Rules at width 0 give a reactive policy."""

    def __init__(self, search: WidthSearch, create_strategy: Callable[[], SubgoalStrategy], max_width: int):
        self._search, self._create_strategy, self._max_width = search, create_strategy, max_width
        self._max_subproblems = compute_state_limit(search.task, MAX_SEARCH_STATES)

    def reset(self) -> None:
        self._strategy = self._create_strategy()
        self._root_to_number: dict[bytes, int] = {}
        self.subproblem_count = self.largest_width = self._step_count = self._last_action = 0

    def select_actions(self, state: PackedState) -> list[ActionIndex]:
        number = self.subproblem_count = self.subproblem_count + 1
        if self._strategy.can_cycle:
            first = self._root_to_number.setdefault(pack_bits(state), number)
            if first != number:
                raise Stuck(
                    f"the rules loop: subproblem {first:,} comes back as {self._describe_subproblem(state)}"
                )
        width = self._max_width
        try:
            if number > self._max_subproblems:
                raise TooManyStates(f"the plan passed its limit of {number - 1:,} subproblems")
            result = self._search.run_iterated_width(state, width, self._strategy.create_goal_test(state))
        except (OutOfTime, TooManyStates) as error:
            raise type(error)(f"{error}, in {self._describe_subproblem(state)}") from None
        if result is None:
            cause = f"IW({width}) reaches no subgoal" if width else "no single action reaches a subgoal"
            raise Stuck(f"stuck at width {width}: {cause} in {self._describe_subproblem(state)}")
        path, width = result
        self.largest_width = max(self.largest_width, width)
        self._step_count, self._last_action = self._step_count + len(path), path[-1]
        return path

    def _describe_subproblem(self, root: PackedState) -> str:
        start = "the initial state"
        if self._step_count:
            action = format_action(self._search.task.actions[self._last_action])
            start = f"the state after step {self._step_count:,}, {action}"
        return (
            f"subproblem {self.subproblem_count:,}, from {start}; {self._strategy.describe_subproblem(root)}"
        )


def solve_task(
    task: Task,
    deadline: Deadline,
    rules: Rules | None = None,
    width: int | None = None,
    serialize: bool = True,
    progress: ProgressCallback | None = None,
    max_states: int | None = None,
) -> Solution:
    """Run SIW_R if there are `rules`, else SIW, or plain IW if `serialize` is false.

    If `width` is None the bound is DEFAULT_WIDTH. `max_states` lowers the state limit of each subproblem.
    """
    require_reachable_goals(task)
    search = WidthSearch(task, deadline)
    create_strategy: Callable[[], SubgoalStrategy]
    if rules is not None:
        name = "policy" if width == 0 else "SIW_R"
        create_strategy = partial(SketchStrategy, search.literals, rules, deadline)
    elif serialize and search.literals.goal.bit_count() > 1:
        name, create_strategy = "SIW", partial(GoalCountStrategy, search.literals, deadline)
    else:
        name, create_strategy = "IW", partial(FullGoalStrategy, search.literals)
    policy = SubproblemPolicy(search, create_strategy, DEFAULT_WIDTH if width is None else width)

    def solve_subproblems() -> Solution:
        plan = execute_policy(task, policy, progress)
        return Solution(plan, name, policy.subproblem_count, policy.largest_width, search.expanded_count)

    search.allows_shortcuts = name != "IW" or max_states is not None
    search.max_states = min(search.max_states, max_states or search.max_states)
    try:
        return solve_subproblems()
    except Stuck:
        if not search.took_shortcut:
            raise
    # A sketch avoids dead ends only at the closest subgoals, which a shortcut may have skipped.
    search.allows_shortcuts = False
    return solve_subproblems()
