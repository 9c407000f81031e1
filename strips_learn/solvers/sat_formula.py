"""The interface to the incremental SAT solvers, and the general constraint encodings."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

from pysat.card import ITotalizer
from pysat.solvers import Glucose4, Minisat22

from strips_learn.utils.deadline import Deadline

type SatLiteral = int
"""A variable, numbered from 1, or its negation."""

type Assignment = Callable[[SatLiteral], bool]

TRUE, FALSE = 1, -1
"""The constant literals of a `Formula`."""

EFFORT_PER_SECOND = 13_000_000
"""The approximate `Formula.effort` of one CPU second."""

_CONFLICTS_PER_DEADLINE_CHECK = 2000


def decode_one_hot(literals: Sequence[SatLiteral], assignment: Assignment) -> int:
    return [*map(assignment, literals)].index(True)


class SatSolver:
    """An incremental solver. Clauses are buffered in `clauses` until the next call of `solve`.

    The default `backend`, MiniSat, is the fastest for many short calls under assumptions. The variables up to
    `variable_count` are reserved for the caller.
    """

    def __init__(self, variable_count: int = 0, *, backend: Literal["minisat", "glucose"] = "minisat"):
        self.clauses: list[Sequence[SatLiteral]] = []
        self.key_to_variable: dict[Any, int] = {}
        self._max_variable, self._backend = variable_count, backend

    @cached_property
    def _solver(self) -> Any:
        return Minisat22() if self._backend == "minisat" else Glucose4()

    def create_variable(self) -> int:
        self._max_variable += 1
        return self._max_variable

    def create_variables(self, count: int) -> list[int]:
        self._max_variable += count
        return list(range(self._max_variable - count + 1, self._max_variable + 1))

    def get_variable(self, key: Hashable) -> int:
        """Return the variable for `key`, which is created on first use."""
        if (variable := self.key_to_variable.get(key)) is None:
            variable = self.key_to_variable[key] = self.create_variable()
        return variable

    def add_clause(self, *literals: SatLiteral) -> None:
        self.clauses.append(literals)

    def encode_totalizer(self, literals: Sequence[SatLiteral], limit: int) -> list[SatLiteral]:
        """Return bounds, where `bounds[k]` allows at most k true `literals`, for non-trivial k <= `limit`."""
        with ITotalizer(literals, ubound=limit, top_id=self._max_variable) as totalizer:
            self._max_variable = max(self._max_variable, totalizer.top_id)
            self.clauses += totalizer.cnf.clauses
            return [-output for output in totalizer.rhs[: limit + 1]]

    def set_phases(self, literals: Sequence[SatLiteral]) -> None:
        """Make `literals` the preferred decisions."""
        self._load_clauses()
        self._solver.set_phases(literals)

    def _load_clauses(self) -> None:
        add_clause = self._solver.add_clause
        for clause in self.clauses:
            add_clause(clause)
        self.clauses.clear()

    def solve(self, assumptions: Sequence[SatLiteral] = (), conflicts: int = -1) -> bool | None:
        """Return whether the clauses are satisfiable, or None after `conflicts` conflicts (-1: no limit)."""
        self._load_clauses()
        self._solver.conf_budget(conflicts)
        # Without expect_interrupt, PySAT handles SIGINT itself and raises its own exception.
        result: bool | None = self._solver.solve_limited(assumptions, expect_interrupt=True)
        return result

    def solve_before(self, deadline: Deadline, activity: str, assumptions: Sequence[SatLiteral] = ()) -> bool:
        """Return whether the clauses are satisfiable. Raise OutOfTime, naming `activity`, at `deadline`."""
        while True:
            deadline.check(activity)
            if (result := self.solve(assumptions, _CONFLICTS_PER_DEADLINE_CHECK)) is not None:
                return result

    def get_true_literals(self) -> set[SatLiteral]:
        """Return the last satisfying assignment. A variable above all that occur in a clause is absent."""
        return set(self._solver.get_model())

    def get_unsat_core(self) -> list[SatLiteral]:
        """Return a subset of the last assumptions under which the clauses are unsatisfiable."""
        return self._solver.get_core() or []


class Formula(SatSolver):
    """A solver with the constants TRUE and FALSE, Tseitin encodings and a deterministic effort counter."""

    def __init__(self, base: Formula | None = None):
        """Start from a copy of `base`, which must not have been solved."""
        super().__init__(base._max_variable if base else TRUE)
        self.clauses += base.clauses if base else [(TRUE,)]
        self.loaded_clause_count = 0
        self._overhead = 0

    def add_at_most_one(self, literals: Sequence[SatLiteral]) -> None:
        self.clauses += [(-first, -second) for first, second in combinations(literals, 2)]

    def create_one_hot(self, count: int) -> list[SatLiteral]:
        """Return `count` new literals, of which exactly one is true."""
        if count == 1:
            return [TRUE]
        variables = self.create_variables(count)
        self.clauses.append(variables)
        self.add_at_most_one(variables)
        return variables

    def encode_or(self, literals: Iterable[SatLiteral]) -> SatLiteral:
        literals = [literal for literal in dict.fromkeys(literals) if literal != FALSE]
        if len(literals) <= 1:
            return literals[0] if literals else FALSE
        result = self.create_variable()
        self.clauses += [(-result, *literals), *((-literal, result) for literal in literals)]
        return result

    def encode_and(self, literals: Iterable[SatLiteral]) -> SatLiteral:
        return -self.encode_or(-literal for literal in literals)

    def encode_multiplexer(
        self, selectors: Sequence[SatLiteral], literals: Sequence[SatLiteral]
    ) -> SatLiteral:
        """Return a literal equivalent to `literals[i]` whenever `selectors[i]` is true."""
        if len(set(literals)) == 1:
            return literals[0]
        result = self.create_variable()
        for selector, literal in zip(selectors, literals, strict=True):
            self.clauses += [(-selector, -literal, result), (-selector, literal, -result)]
        return result

    def encode_differences(
        self, first: Iterable[SatLiteral], second: Iterable[SatLiteral]
    ) -> list[SatLiteral]:
        """Return literals that each imply that `first` and `second` differ at one index."""
        pairs = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
        differences = self.create_variables(len(pairs))
        for difference, (left, right) in zip(differences, pairs, strict=True):
            self.clauses += [(-difference, left, right), (-difference, -left, -right)]
        return differences

    def add_lexicographic_order(self, pairs: Iterable[tuple[SatLiteral, SatLiteral]]) -> None:
        """Require that the left literal is true in the first of `pairs` whose values differ."""
        prefix_equal = TRUE
        for left, right in pairs:
            if left != right:
                equal = self.create_variable()
                self.add_clause(-prefix_equal, left, -right)
                self.add_clause(-prefix_equal, left, equal)
                self.add_clause(-prefix_equal, -right, equal)
                prefix_equal = equal

    def encode_at_most(self, literals: Sequence[SatLiteral], limit: int) -> list[SatLiteral]:
        """Return for each k <= `limit` a literal that allows at most k true `literals`."""
        literals = [literal for literal in literals if literal != FALSE]
        bounds = self.encode_totalizer(literals, limit) if literals else []
        return bounds + [TRUE] * (limit + 1 - len(bounds))

    def _load_clauses(self) -> None:
        self.loaded_clause_count += len(self.clauses)
        self._overhead += 25 * len(self.clauses) + self._max_variable + 2000
        # The tautology declares every variable, so that assignments are total.
        self.add_clause(self._max_variable, -self._max_variable)
        super()._load_clauses()

    def get_assignment(self) -> Assignment:
        values = self._solver.get_model()
        return lambda literal: values[abs(literal) - 1] == literal

    def add_effort(self, effort: int) -> None:
        """Count work done outside the solver."""
        self._overhead += effort

    @property
    def effort(self) -> int:
        """The cumulative work, in units of about one propagation. Unlike CPU time, it is reproducible."""
        statistics = self._solver.accum_stats()
        return int(statistics["propagations"] + 200 * statistics["conflicts"]) + self._overhead
