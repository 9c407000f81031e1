"""The steps of one schema with their arguments, and the literals that they have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from strips_learn.domain_learning.lifting.joins import Bindings
from strips_learn.domain_learning.lifting.step_table import LiftedAtom, LiftedLiteral, StepTable

_LOOKAHEAD_LITERALS = 12


@dataclass(frozen=True, eq=False)
class StepGroup:
    """A row of `terms` has the constants, the `given_count` logged arguments, and then inferred
    parameters.
    """

    steps: np.ndarray
    terms: np.ndarray
    types: tuple[str, ...]
    given_count: int
    effects: tuple[LiftedLiteral, ...]
    core_width: int
    """The number of columns before those that only preconditions have."""

    @property
    def width(self) -> int:
        return len(self.types)

    def select_columns(self, columns: Sequence[int]) -> StepGroup:
        """Keep `columns`, which must include those of the effects."""
        return replace(
            self,
            terms=self.terms[:, columns],
            types=tuple(self.types[column] for column in columns),
            effects=tuple(renumber_literals(self.effects, columns)),
        )


def renumber_literals(literals: Sequence[LiftedLiteral], columns: Sequence[int]) -> list[LiftedLiteral]:
    """Return the literals over `columns`, with each index replaced by its position in `columns`."""
    return [
        literal._replace(indices=tuple(map(columns.index, literal.indices)))
        for literal in literals
        if all(index in columns for index in literal.indices)
    ]


def list_candidate_atoms(
    table: StepTable, types: Sequence[str], first_new_column: int = 0
) -> list[LiftedAtom]:
    """Return the well-typed atoms and equalities that have a column from `first_new_column` on, if it is set.

    Static atoms of constants are omitted, since they are the same in all steps and states of a problem.
    """
    equalities = [
        ("=", (left, right))
        for left, right in combinations(range(len(types)), 2)
        if right >= table.constant_count
        and (table.is_subtype(types[left], types[right]) or table.is_subtype(types[right], types[left]))
    ]
    atoms = [*table.list_atoms(types, table.signature.predicates), *equalities]
    if first_new_column:
        return [atom for atom in atoms if max(atom[1], default=-1) >= first_new_column]
    return [
        atom
        for atom in atoms
        if not atom[1] or max(atom[1]) >= table.constant_count or atom[0] in table.fluents
    ]


def find_common_literals(table: StepTable, group: StepGroup) -> list[LiftedLiteral]:
    """Return the literals that hold before every step of `group`, positive ones first."""
    atoms = list_candidate_atoms(table, group.types)
    values = table.evaluate_atoms(table.sources[group.steps], group.terms, atoms)
    return [
        LiftedLiteral._make((*atoms[column], positive))
        for positive, mask in ((True, values.all(axis=0)), (False, ~values.any(axis=0)))
        for column in np.flatnonzero(mask).tolist()
    ]


def choose_bindings(
    table: StepTable, rows: Bindings, types: Sequence[str], first_new_column: int
) -> Bindings:
    """Return one of `rows` for each origin, chosen greedily so that they have many literals in common.

    `rows` are sorted by origin. Static relations have priority, since they are least likely to be accidents.
    """
    starts = np.flatnonzero(np.diff(rows.origins, prepend=-1))
    if len(starts) == len(rows.origins):
        return rows
    atoms = list_candidate_atoms(table, types, first_new_column)
    values = table.evaluate_atoms(rows.nodes, rows.terms, atoms)
    is_equality = np.array([atom[0] == "=" for atom in atoms], bool)
    is_kept = np.ones(len(rows.origins), bool)
    is_static = np.array([atom[0] != "=" and atom[0] not in table.fluents for atom in atoms], bool)
    is_link = np.array([len(set(atom[1])) > 1 for atom in atoms], bool)
    for literals in (
        values[:, is_static & is_link],
        values[:, ~is_equality],
        ~values[:, is_equality],
        ~values[:, ~is_equality],
    ):
        while True:
            origins, kept_values = rows.origins[is_kept], literals[is_kept]
            starts = np.flatnonzero(np.diff(origins, prepend=-1))
            is_useful = np.logical_or.reduceat(kept_values, starts).all(axis=0) & ~kept_values.all(axis=0)
            if not is_useful.any():
                break
            literals, kept_values = literals[:, is_useful], kept_values[:, is_useful]
            compatible_counts = [
                np.logical_or.reduceat(kept_values & column[:, None], starts).all(axis=0).sum()
                for column in kept_values.T[:_LOOKAHEAD_LITERALS]
            ]
            is_kept &= literals[:, np.argmax(compatible_counts)]
    return rows.select_rows(is_kept).select_first_rows()
