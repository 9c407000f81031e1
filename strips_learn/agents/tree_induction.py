"""Decision trees over a minimum-cost set of features that determines the outcome."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from strips_learn.agents.features import CellChannel, Feature
from strips_learn.agents.world_model import Branch
from strips_learn.errors import Undecided
from strips_learn.solvers.hitting_set import HittingSetSolver
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.grouping import group_pairs

MAX_SELECTED_FEATURES = 10
MAX_SELECTION_ROUNDS = 60
MAX_TREE_DEPTH = 200
DEFAULT_LABEL = 0
_CONFLICTS_PER_ROUND = 6
_SAMPLED_ROWS_PER_CLASS = 12

type Matrix = Any
"""A NumPy array of integers: one row for each sample."""


class InseparableSamples(Exception):
    """Two rows have different labels, and no small set of features tells all such rows apart."""

    def __init__(self, first_row: int, second_row: int):
        self.rows = first_row, second_row


def _find_conflicts(matrix: Matrix, labels: Matrix, columns: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return (Hamming distance, row, row) for rows that agree on `columns` but not on their label."""
    classes = group_pairs((tuple(key), row) for row, key in enumerate(matrix[:, list(columns)].tolist()))
    conflicts = []
    for rows in map(np.array, classes.values()):
        is_majority = labels[rows] == np.bincount(labels[rows]).argmax()
        majority = rows[is_majority]
        for row in rows[~is_majority][-_SAMPLED_ROWS_PER_CLASS:].tolist():
            distances = (matrix[majority] != matrix[row]).sum(axis=1)
            conflicts.append((int(distances.min()), int(majority[distances.argmin()]), row))
    return sorted(conflicts)


def select_columns(
    matrix: Matrix, labels: Matrix, costs: Sequence[int], previous: Sequence[int], deadline: Deadline
) -> list[int]:
    """Return `previous` if it determines `labels`, or else the cheapest columns that do."""
    if not _find_conflicts(matrix, labels, previous):
        return list(previous)
    solver = HittingSetSolver[int](lambda column: (costs[column],))
    columns: list[int] = []
    for _ in range(MAX_SELECTION_ROUNDS):
        if not (conflicts := _find_conflicts(matrix, labels, columns)):
            return columns
        if conflicts[0][0] == 0 or len(columns) > MAX_SELECTED_FEATURES:
            break
        for _, first, second in conflicts[:_CONFLICTS_PER_ROUND]:
            solver.add_constraint(np.flatnonzero(matrix[first] != matrix[second]).tolist())
        columns = sorted(solver.solve(deadline))
    raise InseparableSamples(*conflicts[0][1:])


def _compute_impurity(labels: Matrix) -> float:
    """Return the Gini impurity times the number of samples."""
    return float(len(labels) - (np.bincount(labels) ** 2).sum() / len(labels))


def build_tree(
    matrix: Matrix, labels: Matrix, features: Sequence[Feature], exact_features: Container[Feature] = ()
) -> Branch | int:
    """Return a tree that classifies every row correctly. The columns must determine `labels`.

    It tests the cell ahead first. A case seen with one value of a cell gives DEFAULT_LABEL for the others.
    Every other leaf also requires each of `exact_features` that has one value in its rows.
    """
    offsets = [feature.offset if isinstance(feature, CellChannel) else None for feature in features]
    exact_columns = {column for column, feature in enumerate(features) if feature in exact_features}
    distinct, counts = np.unique(np.column_stack([matrix, labels]), axis=0, return_counts=True)

    def build_node(rows: Matrix, weights: Matrix, depth: int, tested: frozenset[int]) -> Branch | int:
        row_labels = rows[:, -1]
        if (row_labels == row_labels[0]).all():
            node: Branch | int = int(row_labels[0])
            for column in exact_columns - tested if node != DEFAULT_LABEL else ():
                if len(values := np.unique(rows[:, column])) == 1:
                    node = Branch(features[column], int(values[0]), node, DEFAULT_LABEL)
            return node
        if depth == MAX_TREE_DEPTH:
            raise Undecided(
                f"the rules need more than {depth} nested tests; pass an encoder with more structure"
            )
        splits = []
        for column in range(len(features)):
            for value in np.unique(rows[:, column]).tolist():
                if not (mask := rows[:, column] == value).all():
                    impurity = _compute_impurity(row_labels[mask]) + _compute_impurity(row_labels[~mask])
                    # On a tie the rarer value is tested, so unseen values get the common outcome.
                    rank = offsets[column] != (1, 0), round(impurity, 6), int(weights[mask].sum())
                    splits.append((rank, column, value))
        _, column, value = min(splits)
        mask = rows[:, column] == value
        if_equal = build_node(rows[mask], weights[mask], depth + 1, tested | {column})
        otherwise = build_node(rows[~mask], weights[~mask], depth + 1, tested)
        other_values = np.unique(rows[~mask, column]).tolist()
        if offsets[column] and len(other_values) == 1 and otherwise != DEFAULT_LABEL:
            if if_equal == DEFAULT_LABEL:
                return Branch(features[column], other_values[0], otherwise, DEFAULT_LABEL)
            otherwise = Branch(features[column], other_values[0], otherwise, DEFAULT_LABEL)
        return Branch(features[column], value, if_equal, otherwise)

    return build_node(distinct, counts, 0, frozenset())
