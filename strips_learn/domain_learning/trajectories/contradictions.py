"""Errors that name two steps whose outcomes contradict each other."""

import random
from functools import cache, reduce
from operator import xor

import numpy as np

from strips_learn.domain_learning.lifting.alignment import (
    MAX_EFFECT_PARAMETERS,
    MAX_SCHEMAS,
    ActionSteps,
)
from strips_learn.domain_learning.lifting.effects import check_targets
from strips_learn.domain_learning.lifting.step_table import StepTable
from strips_learn.errors import InputError, Undecided
from strips_learn.model import Action, Atom
from strips_learn.utils.bitsets import list_bits


def find_contradiction(table: StepTable, steps: np.ndarray) -> tuple[int, int] | None:
    """Return the first two of `steps` with one state and action but two outcomes.

    States are compared by 128-bit Zobrist hashes.
    """
    generator = random.Random(0)

    @cache
    def hash_atom(atom: Atom) -> int:
        return generator.getrandbits(128)

    outcomes: dict[tuple[int, Action], tuple[int, int]] = {}
    last_index, last_state, source_hash = -1, 0, 0
    for step, index in zip(steps.tolist(), table.step_to_trajectory[steps].tolist(), strict=True):
        trajectory, local_step = table.trajectories[index], step - int(table.step_starts[index])
        if index != last_index:
            table.deadline.check("looking for contradictory steps")
            last_index, last_state, source_hash = index, 0, 0
        source = trajectory.states[trajectory.sources[local_step]]
        target = trajectory.states[trajectory.targets[local_step]]
        source_difference, change_hash = (
            reduce(xor, [hash_atom(trajectory.atoms[bit]) for bit in list_bits(source ^ other)], 0)
            for other in (last_state, target)
        )
        last_state, source_hash = source, source_hash ^ source_difference
        first = outcomes.setdefault((source_hash, trajectory.actions[local_step]), (step, change_hash))
        if first[1] != change_hash:
            return first[0], step
    return None


def create_conflict_error(
    action: ActionSteps, steps: tuple[int, int], cause: str, is_ground: bool
) -> InputError:
    """Return an error that names two contradictory steps of `action` if there are any, or else `steps`."""
    table = action.table
    if is_ground and (pair := find_contradiction(table, action.steps)):
        steps, cause = pair, "they take the same action in the same state"
    first, second = map(table.describe_step, steps)
    return InputError(
        f"this step of {action.label} contradicts the one at {second}: their outcomes differ, but {cause}",
        first,
    )


def create_effect_error(action: ActionSteps, positions: np.ndarray, is_ground: bool) -> Exception:
    """Return the error for `positions` of `action`, whose changes have no common effects."""
    table = action.table
    if is_ground and (pair := find_contradiction(table, action.steps)):
        return create_conflict_error(action, pair, "", is_ground)
    if action.header is None:
        return Undecided(
            f"the changes of {action.label} need more than {MAX_SCHEMAS} schemas or {MAX_EFFECT_PARAMETERS} "
            f"parameters; its first step is at {table.describe_step(action.steps[0])}"
        )

    def is_explained(positions: np.ndarray) -> bool:
        if action.has_given_header:
            group = action.align_given(positions)
            return bool(check_targets(table, group.steps, group.terms, group.effects).all())
        whole = action.align_whole(positions)[0]
        return whole is not None and action.fits_header(whole.types[table.constant_count :])

    # A shortest run of steps without an explanation starts and ends with steps that conflict.
    positions = positions[table.change_counts[action.steps[positions]] > 0]
    end = next((n for n in range(1, len(positions)) if not is_explained(positions[:n])), len(positions))
    start = next((n for n in reversed(range(end)) if not is_explained(positions[n:end])), 0)
    first, last = action.steps[positions[[start, end - 1]]].tolist()
    if first == last:
        cause = f"the step changes an object that is neither a parameter of {action.label} nor a constant"
        return InputError(f"{cause} in the signature", table.describe_step(first))
    return create_conflict_error(
        action, (first, last), "the signature gives the action one set of effects", False
    )
