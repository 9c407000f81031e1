"""Labelled states from the state spaces of small problems, and from plans for the others."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from strips_learn.errors import InputTooLarge, NoResult, OutOfTime, Refuted, TooManyStates
from strips_learn.grounding.task import ground_task
from strips_learn.model import Problem
from strips_learn.neural.encoding import StateEncoder, StateEncoding
from strips_learn.neural.pruned_task import SymmetryPrunedTask
from strips_learn.neural.signature import Signature
from strips_learn.search.planner import solve_problem
from strips_learn.state_space.expansion import StateSpace, expand_state_space
from strips_learn.utils.deadline import Deadline

MAX_EXPANDED_STATES = 5_000
MAX_EXPANDED_ACTIONS = 5_000
MAX_CONSECUTIVE_FAILURES = 4
"""After this many problems in a row that are too large for a method, it is not tried on larger ones."""
SAMPLED_STATE_COUNT = 5_000
"""The states to sample from all state spaces together, if each problem is small."""
MIN_STATES_PER_SPACE, MAX_STATES_PER_SPACE = 20, 500
MAX_PLAN_STATES = 500
MAX_EXAMPLE_BYTES = 1 << 30
PLANNER_TIME_FRACTION = 0.1
MAX_PLANNER_SECONDS = 10


class Example(NamedTuple):
    encoding: StateEncoding
    goal_distance: int
    """Exact in a state space, and an upper bound on a plan. For a dead end, the value to exceed."""
    is_best: np.ndarray
    """For each action, whether it starts a shortest plan, or the example plan."""
    is_safe: np.ndarray
    """For each action, whether it is not known to lead to a dead end."""
    is_dead_end: bool = False


def collect_examples(
    signature: Signature,
    problems: Sequence[Problem],
    rng: random.Random,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> list[list[Example]]:
    """Return the examples of each usable problem, until `deadline`. `problems` are in ascending size."""
    domain, groups = signature.domain, []
    expansion_failures = planner_failures = byte_count = 0
    for number, problem in enumerate(problems, 1):
        if deadline.expired or planner_failures == MAX_CONSECUTIVE_FAILURES or byte_count > MAX_EXAMPLE_BYTES:
            break
        progress(f"labelling problem {number} of {len(problems)}")
        space, examples = None, []
        if expansion_failures < MAX_CONSECUTIVE_FAILURES:
            with suppress(InputTooLarge, TooManyStates, OutOfTime):
                ground = ground_task(domain, problem, deadline, MAX_EXPANDED_ACTIONS)
                space = expand_state_space(ground, MAX_EXPANDED_STATES, deadline)
            expansion_failures = 0 if space else expansion_failures + 1
        if space:
            sample_size = max(
                MIN_STATES_PER_SPACE, min(MAX_STATES_PER_SPACE, SAMPLED_STATE_COUNT // len(problems))
            )
            examples = list(_label_state_space(signature, space, sample_size, rng))
        else:
            seconds = min(deadline.remaining, PLANNER_TIME_FRACTION * deadline.seconds, MAX_PLANNER_SECONDS)
            try:
                for example in _label_plan(signature, problem, Deadline(seconds), rng):
                    examples.append(example)
                    deadline.check("labelling states")
                planner_failures = 0
            except NoResult as error:
                planner_failures += not isinstance(error, Refuted)
        if examples:
            groups.append(examples)
            byte_count += sum(array.nbytes for example in examples for array in example.encoding)
    return groups


def _label_state_space(
    signature: Signature, space: StateSpace, sample_size: int, rng: random.Random
) -> Iterator[Example]:
    distances = space.goal_distances
    alive = [node for node, distance in enumerate(distances) if distance]
    dead_ends = sorted(
        {target for node in alive for target in space.successors[node] if distances[target] is None}
    )
    dead_end_distance = 2 * max(filter(None, distances), default=0)
    task = SymmetryPrunedTask(signature.domain, space.task.problem)
    encoder = StateEncoder(signature, task)
    for nodes, size in (alive, sample_size), (dead_ends, min(len(alive), sample_size) // 4):
        for node in rng.sample(nodes, min(len(nodes), size)):
            state = task.encode_state(sorted(space.task.decode_state(space.states[node])))
            if (distance := distances[node]) is None:
                empty = np.zeros(0, bool)
                yield Example(encoder.encode(state, []), dead_end_distance, empty, empty, True)
                continue
            actions = task.list_applicable_actions(state)
            targets = dict(
                zip(map(space.task.decode_action, space.actions[node]), space.successors[node], strict=True)
            )
            successor_distances = np.array([distances[targets[action]] for action in actions], float)
            is_best, is_safe = successor_distances < distance, ~np.isnan(successor_distances)
            yield Example(encoder.encode(state, actions), distance, is_best, is_safe)


def _label_plan(
    signature: Signature, problem: Problem, deadline: Deadline, rng: random.Random
) -> Iterator[Example]:
    plan = solve_problem(signature.domain, problem, deadline).plan
    task = SymmetryPrunedTask(signature.domain, problem)
    encoder, state = StateEncoder(signature, task), task.initial
    for index, step in enumerate(plan):
        if rng.randrange(len(plan)) < MAX_PLAN_STATES:
            actions = task.list_applicable_actions(state, kept_objects=step[1:])
            is_best = np.array([action == step for action in actions])
            yield Example(encoder.encode(state, actions), len(plan) - index, is_best, np.ones_like(is_best))
        state = task.apply_action(state, step)
