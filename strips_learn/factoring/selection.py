"""Choosing the cheapest families or extensions that together distinguish all nodes of each graph."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, compress, islice
from typing import NamedTuple

import numpy as np

from strips_learn.factoring.families import Extension, Family, LabelSet
from strips_learn.factoring.quotients import find_representatives, group_rows
from strips_learn.solvers.hitting_set import HittingSetSolver
from strips_learn.utils.deadline import Deadline

DIMENSION_COST = 3
"""The cost of an independent atom, relative to that of a label in a role."""
MAX_PAIRS_PER_ROUND = 30


class Role(NamedTuple):
    """What identifies a family across the graphs of a domain: its labels and a serial number."""

    labels: LabelSet
    number: int = 0


class _Choice(NamedTuple):
    """An alternative for a role in one graph or, with the defaults, the use of the role in all graphs."""

    role: Role
    graph_index: int = -1
    alternative: Family | Extension | None = None


class Selector[T: (Family, Extension)]:
    """An implicit hitting set problem, with one constraint for each pair of nodes found indistinguishable.

    Args:
        candidates: For each role and each graph, the alternatives. A selection has one of them or none.
            Ties go to the earlier ones.
    """

    def __init__(
        self, node_counts: Sequence[int], candidates: Mapping[Role, Sequence[Sequence[T]]], deadline: Deadline
    ):
        self._node_counts, self._deadline = node_counts, deadline
        self._solver: HittingSetSolver[_Choice | None] = HittingSetSolver(
            self._compute_cost, _list_implied_choices
        )
        self._choices: list[dict[_Choice, T]] = [{} for _ in node_counts]
        self._ranks: dict[_Choice, int] = {}
        for role, alternatives in candidates.items():
            if role.number and Role(role.labels) in candidates:
                self._add_constraint([_Choice(Role(role.labels))], [_Choice(role)])
            for index, options in enumerate(alternatives):
                choices = {_Choice(role, index, option): option for option in options}
                self._choices[index] |= choices
                self._ranks |= {choice: rank for rank, choice in enumerate(choices)}
                self._add_constraint(choices, [_Choice(role)])
                for pair in combinations(choices, 2):
                    self._add_constraint([], pair)

    def select(self) -> dict[Role, list[T]] | None:
        """Return the cheapest selection that is not excluded, with one alternative a graph, or None."""
        while None not in (chosen := set(self._solver.solve(self._deadline))):
            if not sum(
                self._add_separation_constraints(index, chosen) for index in range(len(self._choices))
            ):
                selection: dict[Role, list[T]] = {}
                for choices in self._choices:
                    for choice in filter(chosen.__contains__, choices):
                        selection.setdefault(choice.role, []).append(choices[choice])
                return selection
        return None

    def require_role(self, role: Role) -> None:
        self._add_constraint([_Choice(role)], [])

    def exclude_roles(self, roles: Iterable[Role]) -> None:
        """Exclude every selection that has all of `roles`."""
        self._add_constraint([], map(_Choice, roles))

    def exclude_alternatives(self, selection: Mapping[Role, Sequence[T]], graph_index: int) -> None:
        """Exclude every selection that has all alternatives of `selection` in one graph."""
        self._add_constraint(
            [], [_Choice(role, graph_index, row[graph_index]) for role, row in selection.items()]
        )

    def _add_constraint(self, one_of: Iterable[_Choice], or_not_all: Iterable[_Choice]) -> None:
        """None satisfies every constraint at a prohibitive cost, so it signals that there is no solution."""
        self._solver.add_constraint([None, *one_of], negated_elements=or_not_all)

    def _add_separation_constraints(self, graph_index: int, chosen: set[_Choice | None]) -> int:
        """Add constraints for nodes that `chosen` does not distinguish, and return their number."""
        choices, nodes = self._choices[graph_index], np.arange(self._node_counts[graph_index])
        states = group_rows(
            0 * nodes, *(option.partition for choice, option in choices.items() if choice in chosen)
        )
        twins = find_representatives(states)[states]
        nodes = nodes[twins != nodes]
        differs = np.zeros((len(nodes), len(choices)), bool)
        for column, option in enumerate(choices.values()):
            differs[:, column] = option.partition[nodes] != option.partition[twins[nodes]]
        rows = dict.fromkeys(map(bytes, differs[np.argsort(differs.sum(axis=1), kind="stable")]))
        for row in islice(rows, MAX_PAIRS_PER_ROUND):
            self._add_constraint(compress(choices, row), [])
        return len(rows)

    def _compute_cost(self, choice: _Choice | None) -> tuple[int, ...]:
        if choice is None:
            return 1, 0, 0
        if choice.alternative is None:
            return len(choice.role.labels), 0
        return DIMENSION_COST * choice.alternative.dimension, self._ranks[choice]


def _list_implied_choices(choice: _Choice | None) -> list[_Choice | None]:
    return [_Choice(choice.role)] if choice and choice.alternative else []
