from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from strips_learn.agents.features import Register, State
from strips_learn.agents.tree_induction import build_tree, select_columns
from strips_learn.agents.world_model import DecisionTree
from strips_learn.utils.deadline import Deadline

COLUMN_COUNT = 4
TABLES = st.dictionaries(st.tuples(*[st.integers(0, 2)] * COLUMN_COUNT), st.integers(0, 2), min_size=1)


def determines_labels(table, columns):
    projection = {(tuple(row[column] for column in columns), label) for row, label in table.items()}
    return len(dict(projection)) == len(projection)


@settings(deadline=None, derandomize=True, max_examples=50)
@given(TABLES)
def test_tree_reproduces_the_labels_with_the_fewest_columns(table):
    matrix, labels = np.array(list(table)), np.array(list(table.values()))
    columns = select_columns(matrix, labels, [1] * COLUMN_COUNT, [], Deadline())
    smaller_sets = combinations(range(COLUMN_COUNT), len(columns) - 1) if columns else ()
    assert not any(determines_labels(table, subset) for subset in smaller_sets)
    tree = DecisionTree(build_tree(matrix[:, columns], labels, list(map(Register, columns))), (0, 1, 2))
    assert {row: tree.classify(State(b"", 0, 0, row), None) for row in table} == table
