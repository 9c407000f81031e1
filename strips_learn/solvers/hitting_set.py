"""Minimum-cost hitting sets whose constraints are generated lazily (implicit hitting sets).

`HittingSetSolver` and `find_minimum_cover` compute one optimum with core-guided MaxSAT (RC2).
`HittingSetEnumerator` lists all solutions within a budget by branch and bound, for very many elements.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_

import pysolvers
from pysat.examples.rc2 import RC2, RC2Stratified
from pysat.formula import WCNF
lazy import numpy as np

from strips_learn.utils.bitsets import build_bitset, find_lowest_bit, list_bits
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.utils.bit_matrices import build_bit_matrix, build_row_bitsets

type ElementSet = int
"""A bit set of element indices."""

_LEXICOGRAPHIC_BASE = 10_000
"""The weight of one component of a cost relative to the next component."""

_NODES_PER_YIELD = 2048
_MAX_GREEDY_CORES = 256
_MAX_GREEDY_ELEMENTS = 4096


class _InterruptibleMaxSat(RC2Stratified):
    def __init__(self, formula: WCNF, deadline: Deadline):
        super().__init__(formula, solver="g4", adapt=True, exhaust=True, minz=True)
        self._deadline = deadline

    def process_core(self) -> None:
        self._deadline.check("choosing predicates")
        super().process_core()


def _compute_optimum(solver: RC2) -> list[int]:
    """Return the true variables of an optimal assignment."""
    try:
        return [literal for literal in solver.compute() if literal > 0]
    except pysolvers.error:  # PySAT's exception for SIGINT
        raise KeyboardInterrupt from None


class HittingSetSolver[Element: Hashable]:
    """Minimizes the lexicographic sum of `compute_cost` over a set closed under `get_implied_elements`."""

    def __init__(
        self,
        compute_cost: Callable[[Element], Sequence[int]],
        get_implied_elements: Callable[[Element], Iterable[Element]] = lambda _: (),
    ):
        self._compute_cost, self._get_implied_elements = compute_cost, get_implied_elements
        self._variables: dict[Element, int] = {}
        self._formula = WCNF()
        self._clauses: set[frozenset[int]] = set()

    def _get_variable(self, element: Element) -> int:
        if element not in self._variables:
            variable = self._variables[element] = len(self._variables) + 1
            weight = 0
            for component in self._compute_cost(element):
                weight = weight * _LEXICOGRAPHIC_BASE + component
            self._formula.append([-variable], weight=max(1, weight))
            for implied in self._get_implied_elements(element):
                self._formula.append([-variable, self._get_variable(implied)])
        return self._variables[element]

    def add_constraint(
        self, elements: Iterable[Element] = (), *, negated_elements: Iterable[Element] = ()
    ) -> None:
        """Require that a solution contains one of `elements` or omits one of `negated_elements`."""
        clause = [*map(self._get_variable, elements), *(-self._get_variable(e) for e in negated_elements)]
        if frozenset(clause) not in self._clauses:
            self._clauses.add(frozenset(clause))
            self._formula.append(clause)

    def solve(self, deadline: Deadline) -> list[Element]:
        """Return an optimum, in order of first occurrence. The constraints must be satisfiable."""
        if not self._variables:
            return []
        with _InterruptibleMaxSat(self._formula, deadline) as solver:
            true_variables = set(_compute_optimum(solver))
        return [element for element, variable in self._variables.items() if variable in true_variables]


def find_minimum_cover(sets: Sequence[int], weights: Sequence[int], universe: int) -> list[int]:
    """Return the indices of the bit sets `sets` that cover `universe` with minimum total `weights`.

    A cover must exist. A member of `universe` becomes a constraint only when a solution leaves it uncovered.
    """
    formula = WCNF()
    for variable, weight in enumerate(weights, 1):
        formula.append([-variable], weight=weight)
    selected: list[int] = []
    with RC2(formula) as solver:
        while uncovered := universe & ~reduce(or_, (sets[index] for index in selected), 0):
            while uncovered:
                member = find_lowest_bit(uncovered)
                indices = [index for index, members in enumerate(sets) if members >> member & 1]
                solver.add_clause([index + 1 for index in indices])
                uncovered &= ~reduce(or_, (sets[index] for index in indices))
            selected = [variable - 1 for variable in _compute_optimum(solver)]
    return selected


class HittingSetEnumerator:
    """Enumerates the sets that intersect all `cores`. `costs` must be in ascending order.

    After receiving a set, the caller must append to `cores` a core that is disjoint from it.
    """

    def __init__(self, costs: Sequence[int], cores: list[ElementSet], deadline: Deadline):
        self._costs, self._cores, self._deadline = costs, cores, deadline
        self.node_count = self._node_count_at_last_yield = 0

    def enumerate_within_budget(
        self, budget: int, required: Sequence[int] = ()
    ) -> Iterator[list[int] | None]:
        """Yield the hitting sets that add at most `budget` to `required`, and None at regular intervals."""
        self._cost_to_elements = [(1 << bisect_right(self._costs, cost)) - 1 for cost in range(budget + 1)]
        while True:
            self._index_cores(budget, build_bitset(required))
            indexed_count, all_cores = len(self._cores), (1 << len(self._sorted_cores)) - 1
            allowed = self._cost_to_elements[budget]
            for result in self._extend_selection([*required], all_cores, allowed, budget):
                if result is None:
                    self._deadline.check("choosing features")
                    yield None
                    continue
                prefix, completions = result
                prefix_set = build_bitset(prefix)
                while True:
                    for core in self._cores[indexed_count:]:
                        if not core & prefix_set and not (completions := completions & core):
                            break
                    if not completions:
                        break
                    yield sorted({*prefix, find_lowest_bit(completions)})
                self.node_count += (len(self._cores) - indexed_count) // 16
                if len(self._cores) > indexed_count * 1.5 + 16:
                    break
            else:
                return

    def select_greedy_element(self, core: ElementSet) -> int:
        """Return the element of `core` that hits the most cores per unit of cost. Small cores weigh more."""
        smallest = sorted(self._cores, key=int.bit_count)[:_MAX_GREEDY_CORES]
        candidates = list_bits(core)[:_MAX_GREEDY_ELEMENTS]
        width = candidates[-1] + 1
        matrix = build_bit_matrix([row & (1 << width) - 1 for row in smallest], width)[:, candidates]
        weights = np.log1p([len(self._costs) / row.bit_count() for row in smallest])
        gains = (weights[:, None] * matrix).sum(axis=0) / [self._costs[element] for element in candidates]
        return candidates[gains.argmax()]

    def _index_cores(self, budget: int, required: ElementSet) -> None:
        """Sort the cores by ascending size, since small cores prune earliest."""
        within_half, within_budget = self._cost_to_elements[budget // 2], self._cost_to_elements[budget]
        cores = {core & within_budget for core in self._cores if not core & required}
        weight = (within_budget.bit_length() + 1) / (within_half.bit_length() + 1)
        self._sorted_cores = sorted(
            cores, key=lambda core: core.bit_count() + weight * (core & within_half).bit_count()
        )
        self._element_to_missed_cores: dict[int, int] = {}

    def _compute_missed_cores(self, element: int) -> int:
        """Return the bit set of the cores without `element`. A block of 256 elements is cached at once."""
        start = element & ~255
        block = build_bit_matrix([core >> start & (1 << 256) - 1 for core in self._sorted_cores], 256)
        self._element_to_missed_cores.update(enumerate(build_row_bitsets(block.T == 0), start))
        return self._element_to_missed_cores[element]

    def _extend_selection(
        self, selected: list[int], open_cores: int, allowed: ElementSet, budget: int
    ) -> Iterator[tuple[list[int], ElementSet] | None]:
        """Yield extensions of `selected`, each with the elements that complete it to a hitting set."""
        self.node_count += 1 + (allowed.bit_length() >> 12)
        if self.node_count > self._node_count_at_last_yield + _NODES_PER_YIELD:
            self._node_count_at_last_yield = self.node_count
            yield None
        cores, costs = self._sorted_cores, self._costs
        within_cost, missed = self._cost_to_elements, self._element_to_missed_cores
        completions, remaining = allowed, open_cores
        while remaining and completions:
            lowest = remaining & -remaining
            completions &= cores[lowest.bit_length() - 1]
            remaining ^= lowest
        if completions:
            yield selected, completions
        # Of two or more added elements, one costs at most `budget` / 2, and one is in each open core.
        branches = allowed & within_cost[budget // 2]
        if not branches:
            return
        branch_count, remaining = branches.bit_count(), open_cores
        usable = allowed & within_cost[budget - costs[find_lowest_bit(branches)]]
        for _ in range(4):
            if remaining:
                lowest = remaining & -remaining
                remaining ^= lowest
                if (count := (core := cores[lowest.bit_length() - 1] & usable).bit_count()) < branch_count:
                    branches, branch_count = core, count
        for element in list_bits(branches):
            usable ^= 1 << element
            slack = budget - costs[element]
            unhit = missed[element] if element in missed else self._compute_missed_cores(element)
            if feasible := usable & within_cost[slack]:
                yield from self._extend_selection([*selected, element], open_cores & unhit, feasible, slack)
