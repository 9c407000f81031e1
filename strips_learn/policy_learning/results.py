"""The results of learning and checking rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from strips_learn.errors import Status
from strips_learn.model import Domain
from strips_learn.model.goal_rules import GoalRules
from strips_learn.model.rules import Rules


class ProblemStatus(StrEnum):
    """The result of checking rules on one problem. The values are printed and written as JSON."""

    SOLVED = "solved"
    UNSOLVABLE = "unsolvable"
    STUCK = "stuck"
    TOO_WIDE = "too wide"
    DEAD_END = "dead end"
    CYCLE = "cycle"


@dataclass(frozen=True)
class SketchResult:
    """Rules that were checked in every alive state of the `checked` problems. A policy has width 0."""

    rules: Rules
    domain: Domain
    width: int
    terminates: bool
    """Whether Sieve proves that the rules terminate on all problems, not only on those checked."""
    simplest: bool
    """Whether no cheaper feature set of the pool has a solution (a terminating one, if `terminates`)."""
    pool_size: int
    pool_bound: int
    checked: Sequence[str]
    states: int
    trained_on: Sequence[str]
    """The problems that gave counterexamples."""
    skipped: Mapping[str, Sequence[str]]
    """The names of the unused problems, by reason."""


@dataclass(frozen=True)
class GoalRuleResult:
    """Goal rules, with the largest training problems (`checked`) and those of them that were `solved`."""

    rules: GoalRules
    domain: Domain
    checked: Sequence[str]
    solved: Sequence[str]
    terminates: bool = True
    """Goal serialization terminates with any goal rules."""


@dataclass(frozen=True)
class ProblemOutcome:
    problem: str
    status: ProblemStatus
    width: int | None = None
    """The largest width of a subproblem, if it is solved."""
    states: int | None = None
    """The state count, or None (goal rules, or above `max_states`) if `status` is that of one planner run."""
    counterexample: Sequence[str] = ()


@dataclass(frozen=True)
class CheckResult:
    rules: Rules | GoalRules
    domain: Domain
    unproven_rules: Sequence[int]
    """The one-based indices of the rules that Sieve leaves on a cycle."""
    outcomes: Sequence[ProblemOutcome]

    @property
    def terminates(self) -> bool:
        return not self.unproven_rules

    @property
    def status(self) -> Status:
        """REFUTED if a problem has a violation, UNDECIDED if all are unsolvable, and otherwise SOLVED."""
        statuses = {outcome.status for outcome in self.outcomes}
        if statuses - {ProblemStatus.SOLVED, ProblemStatus.UNSOLVABLE}:
            return Status.REFUTED
        return Status.SOLVED if ProblemStatus.SOLVED in statuses else Status.UNDECIDED

    @property
    def passed(self) -> bool:
        """Whether the rules solve some problem, and no problem has a violation."""
        return self.status is Status.SOLVED
