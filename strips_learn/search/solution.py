"""The outcomes that all planning methods share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from strips_learn.errors import NoResult, Refuted, Status
from strips_learn.formats.plans import format_literal
from strips_learn.model import Plan
lazy from strips_learn.grounding.task import Task


@dataclass(frozen=True)
class Solution:
    """A plan that has been validated, and how it was found."""

    plan: Plan
    search: str
    """One of "goal rules", "goal serialization", "IW", "SIW", "SIW_R", "policy", "lifted SIW_R",
    "lifted policy" and "best-first"; or "value function, " followed by "greedy", "sampling", "lookahead"
    or "best-first"."""
    subproblems: int
    width: int | None
    """The largest width that a subproblem needed, after a width-based search."""
    expanded: int
    """The states that a width-based or best-first search expanded."""
    methods: Mapping[str, int] = field(default_factory=dict)
    """After goal serialization, the number of subproblems that each method solved."""
    cost: float | None = None
    """The sum of the action costs if the problem minimizes total-cost, else the length of `plan`."""
    sketch_failure: str | None = None
    """Why the given sketch or policy did not produce `plan`, if another search had to."""


class Stuck(NoResult):
    """A subproblem has no solution within the width, or subproblems repeat. The problem may have a plan."""

    status = Status.STUCK


def require_reachable_goals(task: Task) -> None:
    """Raise Refuted if a goal of `task` is unreachable in the delete relaxation."""
    if task.impossible_goals:
        goal = format_literal(task.impossible_goals[0])
        raise Refuted(f"problem {task.problem.name} has no plan: no actions can achieve the goal {goal}")
