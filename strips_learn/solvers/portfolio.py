"""A portfolio scheduler, which interleaves resumable solver runs.

Effort is a deterministic measure of solver work, such as propagations, so the order of turns is reproducible.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator


class Portfolio[Run: Hashable](ABC):
    """Gives each turn to the eligible run with the lowest priority value, until `effort_limit` is reached.

    A subclass defines `compute_priority` and executes the turns:

        for run in self.iterate_turns():
            self.record_effort(run.resume())
            if run.has_result:
                self.limit_remaining_effort(self.effort // 4)

    Ties go to the run that was added first. For round-robin among ties, remove the run at the start of its
    turn and add it again at the end. Runs may be added and removed during a turn.
    """

    def __init__(self, effort_limit: float = math.inf):
        self.effort, self.effort_limit = 0, effort_limit
        self.runs: dict[Run, None] = {}
        """The pending runs, as an ordered set."""

    @abstractmethod
    def compute_priority(self, run: Run) -> float:
        """Return the priority of `run`, typically its effort times a weight. Called before every turn."""

    def get_eligible_runs(self) -> Iterable[Run]:
        """Return the runs that compete for the next turn, in the order that breaks ties."""
        return self.runs

    def is_exempt_from_limit(self, run: Run) -> bool:
        """Whether `run`, if it is next, gets its turn although the effort limit is reached."""
        return False

    def add_run(self, run: Run) -> None:
        """Append `run`, unless it is already pending."""
        self.runs[run] = None

    def remove_run(self, run: Run) -> None:
        del self.runs[run]

    def record_effort(self, effort: int) -> None:
        self.effort += effort

    def limit_remaining_effort(self, effort: float) -> None:
        """Replace the effort limit, so that the search ends after `effort` more. Used after a result."""
        self.effort_limit = self.effort + effort

    def iterate_turns(self) -> Iterator[Run]:
        """Yield the run for each turn, until none is eligible or the effort limit is reached."""
        while (run := min(self.get_eligible_runs(), key=self.compute_priority, default=None)) is not None:
            if self.effort >= self.effort_limit and not self.is_exempt_from_limit(run):
                return
            yield run
