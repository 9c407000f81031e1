"""The FF heuristic (Hoffmann and Nebel, JAIR 2001) on a ground task."""

from strips_learn.grounding.action_index import NO_ATOM
from strips_learn.grounding.task import Task
from strips_learn.utils.bitsets import list_bits


class RelaxedPlanHeuristic:
    """Negative preconditions are ignored, and each violated negative goal counts as one action."""

    def __init__(self, task: Task):
        self._task = task
        self._preconditions = _transpose(task.positive_preconditions, len(task.actions))
        self._add_effects = _transpose(task.adds, len(task.actions))
        self._precondition_counts = list(map(len, self._preconditions))
        self._consumers: list[list[int]] = [[] for _ in task.atoms]
        for action, atoms in enumerate(self._preconditions):
            for atom in atoms:
                self._consumers[atom].append(action)
        self._unconditional = [action for action, atoms in enumerate(self._preconditions) if not atoms]

    def evaluate(self, state: int) -> tuple[int, set[int]] | None:
        """Return the estimate and the actions of the relaxed plan, or None if `state` is a dead end."""
        goals = list_bits(self._task.goal_true & ~state)
        if self._task.impossible_goals or (supporters := self._explore(state, set(goals))) is None:
            return None
        relaxed_plan: set[int] = set()
        while goals:
            if (action := supporters[goals.pop()]) >= 0 and action not in relaxed_plan:
                relaxed_plan.add(action)
                goals += self._preconditions[action]
        return len(relaxed_plan) + (self._task.goal_false & state).bit_count(), relaxed_plan

    def _explore(self, state: int, unreached: set[int]) -> dict[int, int] | None:
        """Return the first achiever of each atom (-1 if it is true), until `unreached` is empty."""
        counts, add_effects, consumers = self._precondition_counts.copy(), self._add_effects, self._consumers
        queue = list_bits(state)
        supporters = dict.fromkeys(queue, -1)
        for action in self._unconditional:
            for added in add_effects[action]:
                if supporters.setdefault(added, action) == action:
                    queue.append(added)
        for atom in queue:
            unreached.discard(atom)
            if not unreached:
                break
            for action in consumers[atom]:
                counts[action] = count = counts[action] - 1
                if not count:
                    for added in add_effects[action]:
                        if added not in supporters:
                            supporters[added] = action
                            queue.append(added)
        return None if unreached else supporters


def estimate_expansion_steps(task: Task) -> int:
    """Return the time to evaluate and expand one state of `task`, in steps of a conjunctive query."""
    return 20 + len(task.actions) // 8


def _transpose(columns: list[list[int]], action_count: int) -> list[list[int]]:
    """Return the distinct atoms of each action."""
    rows = zip(*columns, strict=True) if columns else [()] * action_count
    return [[atom for atom in dict.fromkeys(row) if atom != NO_ATOM] for row in rows]
