"""Lifted effects: finding those that explain observed changes, and testing bindings against them."""

from collections.abc import Sequence

import numpy as np

from strips_learn.domain_learning.lifting.step_table import LiftedLiteral, StepTable


def find_effects(
    table: StepTable, steps: np.ndarray, terms: np.ndarray, types: Sequence[str]
) -> list[LiftedLiteral]:
    """Return an irredundant set of effects that explains as many changes of `steps` as any over `terms`
    can.
    """
    atoms = table.list_atoms(types, sorted(table.fluents))
    keys = table.compute_keys(table.sources[steps], terms, atoms)
    before, after = (table.look_up_keys(nodes[steps], keys) for nodes in (table.sources, table.targets))
    changed = before != after
    is_add = changed.any(axis=0) & after.all(axis=0)
    add_keys = keys[:, is_add]
    columns = np.flatnonzero(is_add).tolist()
    for column in np.flatnonzero((before & ~after).any(axis=0)).tolist():
        kept = after[:, column]
        if (add_keys[kept] == keys[kept, column, None]).any(axis=1).all():  # an add overrides a delete
            columns.append(column)
    # Where arguments coincide, two effects explain one change. The one that explains fewer is tested first.
    if len(columns) > 1:
        same = keys[:, columns, None] == keys[:, None, columns]
        is_kept = np.ones(len(columns), bool)
        for index in np.argsort(changed[:, columns].sum(axis=0), kind="stable"):
            is_kept[index] = False
            is_kept[index] = not same[changed[:, columns[index]], index][:, is_kept].any(axis=1).all()
        columns = [column for column, kept in zip(columns, is_kept, strict=True) if kept]
    return [LiftedLiteral._make((*atoms[column], bool(is_add[column]))) for column in columns]


def _compute_effective_mask(keys: np.ndarray, effects: Sequence[LiftedLiteral]) -> np.ndarray:
    """Return which effects apply in each row: of those on one atom, the first add or else the first
    delete.
    """
    is_effective = np.ones(keys.shape, bool)
    order = sorted(range(len(effects)), key=lambda column: not effects[column].positive)
    for rank, column in enumerate(order):
        for earlier in order[:rank]:
            if effects[earlier].predicate == effects[column].predicate:
                is_effective[:, column] &= keys[:, earlier] != keys[:, column]
    return is_effective


def check_state_changes(
    table: StepTable, nodes: np.ndarray, terms: np.ndarray, effects: Sequence[LiftedLiteral]
) -> np.ndarray:
    """Return whether `effects` change the state of each of `nodes`, under its row of `terms`."""
    keys = table.compute_keys(nodes, terms, effects)
    signs = np.array([effect.positive for effect in effects], bool)
    return ((table.look_up_keys(nodes, keys) != signs) & _compute_effective_mask(keys, effects)).any(axis=1)


def check_targets(
    table: StepTable, steps: np.ndarray, terms: np.ndarray, effects: Sequence[LiftedLiteral]
) -> np.ndarray:
    """Return whether `effects` turn the source of each of `steps` into its target, under its row of
    `terms`.
    """
    keys = table.compute_keys(table.sources[steps], terms, effects)
    signs = np.array([effect.positive for effect in effects], bool)
    is_effective = _compute_effective_mask(keys, effects)
    wrong_before, wrong_after = (
        (table.look_up_keys(nodes[steps], keys) != signs) & is_effective
        for nodes in (table.sources, table.targets)
    )
    return ~wrong_after.any(axis=1) & (wrong_before.sum(axis=1) == table.change_counts[steps])
