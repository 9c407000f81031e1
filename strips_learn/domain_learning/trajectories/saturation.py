"""Candidate parameters: an object for each atom that exists in every step, as in the bottom clause of ILP."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from strips_learn.domain_learning.lifting.groups import StepGroup, choose_bindings
from strips_learn.domain_learning.lifting.joins import Bindings
from strips_learn.domain_learning.lifting.step_table import UNBOUND, LiftedLiteral
from strips_learn.domain_learning.trajectories.evidence import ActionSampler

MAX_DEPTH = 3
MAX_CANDIDATES = 20
MAX_OPTIONS_PER_STEP = 16


def compute_parameter_cost(sampler: ActionSampler, predicate: str, key_positions: tuple[int, ...]) -> float:
    """Return the cost of the parameters that `predicate` introduces, given its arguments at
    `key_positions`.
    """
    table, config = sampler.table, sampler.config
    if not table.is_functional(predicate, key_positions):
        return config.parameter_cost
    types = table.signature.predicates[predicate]
    is_successor = len(types) == 2 and types[0] == types[1]
    if predicate in table.fluents:
        return config.variable_parameter_cost
    return config.successor_parameter_cost if is_successor else config.attribute_parameter_cost


def saturate_group(
    sampler: ActionSampler, group: StepGroup
) -> tuple[StepGroup, dict[int, frozenset[LiftedLiteral]]]:
    """Return `group` with candidate columns, and for each of them the chain of atoms that introduces it."""
    table = sampler.table
    nodes, core_width = table.sources[group.steps], group.width
    tuples = {
        name: table.list_true_tuples(name, nodes) for name, t in table.signature.predicates.items() if t
    }
    chains: dict[int, frozenset[LiftedLiteral]] = {}
    first_new_column = 0

    def rank_seed(seed: tuple[str, tuple[int, ...], np.ndarray, np.ndarray]) -> tuple[float, tuple[int, ...]]:
        key_positions = tuple(position for position, column in enumerate(seed[1]) if column != UNBOUND)
        return compute_parameter_cost(sampler, seed[0], key_positions), seed[3].shape

    for _ in range(MAX_DEPTH):
        seeds = [
            (predicate, *seed)
            for predicate, (rows, objects) in tuples.items()
            for seed in _find_seeds(group.terms, first_new_column, rows, objects)
        ]
        first_new_column = group.width
        for predicate, pattern, rows, objects in sorted(seeds, key=rank_seed):
            table.deadline.check("looking for further parameters")
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            is_known = np.logical_or.reduceat(objects[:, :, None] == group.terms[rows][:, None], starts)
            if is_known.all(axis=0).any() or group.width + objects.shape[1] > core_width + MAX_CANDIDATES:
                continue
            types = (*group.types, *(table.find_common_type(nodes[rows], column) for column in objects.T))
            options = Bindings(rows, nodes[rows], np.hstack([group.terms[rows], objects]))
            new_columns = range(group.width, len(types))
            free_columns = iter(new_columns)
            atom = LiftedLiteral(predicate, tuple(next(free_columns) if i == UNBOUND else i for i in pattern))
            chains |= dict.fromkeys(
                new_columns, frozenset([atom]).union(*(chains.get(i, ()) for i in pattern))
            )
            group = replace(
                group, terms=choose_bindings(table, options, types, group.width).terms, types=types
            )
        if group.width == first_new_column:
            break
    return group, chains


def _find_seeds(
    terms: np.ndarray, first_new_column: int, rows: np.ndarray, objects: np.ndarray
) -> Iterator[tuple[tuple[int, ...], np.ndarray, np.ndarray]]:
    """Yield the patterns of one predicate that every step has: with its rows and free objects.

    A pattern fixes some arguments to columns, one of them from `first_new_column` on, and leaves the others
    free.
    """
    step_count = len(terms)
    if not first_new_column and len(rows) <= 4 * step_count and len(np.unique(rows)) == step_count:
        yield (UNBOUND,) * objects.shape[1], rows, objects
    is_term = np.zeros((step_count, max(terms.max(initial=0), objects.max(initial=0)) + 1), bool)
    is_term[np.arange(step_count)[:, None], terms[:, first_new_column:]] = True
    is_anchored = is_term[rows[:, None], objects].any(axis=1)
    rows, objects = rows[is_anchored], objects[is_anchored]
    first_terms = terms[0].tolist()
    patterns = {
        pattern
        for row in objects[rows == 0].tolist()
        for pattern in product(*([UNBOUND, *(i for i, t in enumerate(first_terms) if t == o)] for o in row))
        if 1 <= pattern.count(UNBOUND) <= 2 and max(pattern) >= first_new_column
    }
    for pattern in sorted(patterns):
        is_free = np.array(pattern) == UNBOUND
        anchors = tuple(column for column in pattern if column != UNBOUND)
        matches = (objects[:, ~is_free] == terms[:, anchors][rows]).all(axis=1)
        if step_count <= matches.sum() <= MAX_OPTIONS_PER_STEP * step_count:
            own_rows = rows[matches]
            if np.count_nonzero(np.diff(own_rows)) == step_count - 1:
                yield pattern, own_rows, objects[matches][:, is_free]
