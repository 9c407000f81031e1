"""The searches for one goal literal. Each extends the trail of the task, or leaves it unchanged and fails."""

from collections.abc import Callable, Collection
from enum import StrEnum

from strips_learn.model import Literal
from strips_learn.search.goal_agenda import GoalAgenda
from strips_learn.search.means_ends import MeansEndsSearch, get_falsified_literals
from strips_learn.search.transition_graphs import Relaxation
from strips_learn.search.waypoints import WaypointFinder, WaypointGraph
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.search.subproblem_search import solve_subproblem

MAX_DIRECT_STEPS = 2
"""Means-ends analysis needs no waypoints on a path of at most this many edges."""
MAX_WAYPOINT_OPTIONS = 3
MAX_REPAIRED_GOALS = 8
MAX_SUBPROBLEM_STEPS = 1_500_000


class Method(StrEnum):
    """What achieved a goal."""

    RULE = "rules"
    MEANS_ENDS = "means-ends analysis"
    SUBPROBLEM = "subproblem search"


class GoalSearches:
    """By default, a search preserves the protected literals of `agenda`."""

    def __init__(self, task: LiftedTask, agenda: GoalAgenda, deadline: Deadline, subproblem_steps: int):
        self._task, self._agenda, self._deadline = task, agenda, deadline
        self._protected = agenda.protected
        self._means_ends = MeansEndsSearch(task, deadline)
        self._waypoints = WaypointFinder(task, deadline)
        self.subproblem_steps = subproblem_steps

    def search_directly(self, goal: Literal) -> bool:
        """Run means-ends analysis, through waypoints if `goal` is far, else on paths without obstacles."""
        graph = self._waypoints.find_graph(goal, with_transitions=False)
        if _count_steps(graph) > MAX_DIRECT_STEPS and self._follow_waypoints(graph, self._solve_cheaply):
            return True
        return self._means_ends.achieve_goal(goal, self._protected, Relaxation.VARIABLES)

    def search_thoroughly(self, goal: Literal, protected: Collection[Literal] | None = None) -> bool:
        """Run means-ends analysis that also clears obstacles from paths, and tries several bindings."""
        protected = self._protected if protected is None else protected
        return self._means_ends.achieve_goal(goal, protected, Relaxation.ACHIEVABLE)

    def search_and_repair(self, goal: Literal) -> bool:
        """Achieve `goal` regardless of the secured goals, and then restore those."""
        task, trail_length = self._task, len(self._task.trail)
        if not self._agenda.secured or not self._solve_cheaply(goal, self._protected - self._agenda.secured):
            return False
        falsified = (x for action in task.trail[trail_length:] for x in get_falsified_literals(action))
        undone = [x for x in dict.fromkeys(falsified) if x in self._protected and not task.holds(x)]
        protected = self._protected.difference(undone) | {goal}
        if len(undone) <= MAX_REPAIRED_GOALS:
            while undone and self._solve_cheaply(undone[-1], protected):
                protected.add(undone.pop())
        if undone:
            task.roll_back(trail_length)
        return not undone

    def search_subproblem(self, goal: Literal, protected: Collection[Literal] | None = None) -> bool:
        task, start = self._task, self._task.state.step_count
        protected = self._protected if protected is None else protected
        if not solve_subproblem(task, goal, protected, self.subproblem_steps, self._deadline):
            return False
        self.raise_subproblem_steps(3 * (task.state.step_count - start))
        return True

    def raise_subproblem_steps(self, step_count: int) -> None:
        self.subproblem_steps = max(self.subproblem_steps, min(MAX_SUBPROBLEM_STEPS, step_count))

    def search_each_step(self, goal: Literal) -> bool:
        """Solve a subproblem for each edge on a path to `goal` where means-ends analysis fails."""
        graph = self._waypoints.find_graph(goal, with_transitions=True)
        return _count_steps(graph) > 1 and self._follow_waypoints(
            graph, lambda literal: self.search_directly(literal) or self.search_subproblem(literal), 1
        )

    def _solve_cheaply(self, literal: Literal, protected: Collection[Literal] | None = None) -> bool:
        protected = self._protected if protected is None else protected
        return any(
            self._means_ends.achieve_goal(literal, protected, relaxation)
            for relaxation in (Relaxation.VARIABLES, Relaxation.ACHIEVABLE)
        )

    def _follow_waypoints(
        self, graph: WaypointGraph, solve: Callable[[Literal], bool], option_count: int = MAX_WAYPOINT_OPTIONS
    ) -> bool:
        trail_length, atom = len(self._task.trail), next(reversed(graph))
        while graph[atom]:
            options = self._means_ends.sort_by_cost(map(Literal, graph[atom]))[:option_count]
            if (waypoint := next(filter(solve, options), None)) is None:
                self._task.roll_back(trail_length)
                return False
            atom = waypoint.atom
        return True


def _count_steps(graph: WaypointGraph) -> int:
    count, successors = 0, next(reversed(graph.values()), [])
    while successors:
        count, successors = count + 1, graph[successors[0]]
    return count
