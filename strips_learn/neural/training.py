"""Training a value function, and selecting its checkpoint by greedy coverage on held-out problems."""

import math
import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from strips_learn.errors import OutOfTime, StopReason, TooManyStates, Undecided
from strips_learn.model import Domain, Problem
from strips_learn.neural.examples import Example, collect_examples
from strips_learn.neural.network import ValueFunction, use_one_thread
from strips_learn.neural.planning import RolloutPolicy, StateEvaluator
from strips_learn.neural.results import ValueFunctionResult
from strips_learn.neural.signature import Signature
from strips_learn.search.policy import execute_policy
from strips_learn.search.solution import Stuck
from strips_learn.utils.deadline import Deadline

BATCH_SIZE = 24
LEARNING_RATE = 3e-3
WARMUP_STEPS = 50
WEIGHT_DECAY = 0.05
VALUE_LOSS_WEIGHT = 0.2
DEAD_END_LOSS_WEIGHT = 5.0
ADVANTAGE_PENALTY = 1e-4
CHECKPOINT_FRACTIONS = (0.1, 0.4, 0.7, 0.85, 1.0)
LABELLING_TIME_FRACTION = 0.35
VALIDATION_TIME_FRACTION = 0.06
"""The share of the time limit for each checkpoint."""
MAX_VALIDATION_PROBLEMS = 8
_MASKED = -1e9


class _Optimizer:
    """AdamW with gradient clipping. `torch.optim.AdamW` imports the compiler, which takes seconds."""

    def __init__(self, network: ValueFunction):
        self._parameters = list(network.parameters())
        self._moments = [list(map(torch.zeros_like, self._parameters)) for _ in range(2)]
        self._steps = [parameter.new_zeros(()) for parameter in self._parameters]

    def apply_step(self, loss: Tensor, learning_rate: float) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        tensors = self._parameters, [item.grad for item in self._parameters], *self._moments, [], self._steps
        settings = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
        with torch.no_grad():
            adamw(*tensors, fused=True, lr=learning_rate, weight_decay=WEIGHT_DECAY, **settings)


def compute_loss(network: ValueFunction, examples: Sequence[Example]) -> Tensor:
    """Return the listwise ranking loss over sibling actions, plus the error of the values."""
    encodings, distances, best_flags, safe_flags, dead_end_flags = zip(*examples, strict=True)
    values, advantages = network(network.collate(encodings))
    counts = np.array(list(map(len, best_flags)))
    is_action = np.arange(max(1, counts.max())) < counts[:, None]
    masks = np.zeros((3, *is_action.shape), bool)
    masks[:, is_action] = np.ones(counts.sum(), bool), np.concatenate(best_flags), np.concatenate(safe_flags)
    masks = torch.from_numpy(masks).to(values.device)
    logits = values.new_zeros(is_action.shape).masked_scatter(masks[0], advantages)
    log_probabilities = torch.where(masks[0], logits, _MASKED).log_softmax(1)
    total, best, safe = torch.where(masks, log_probabilities, _MASKED).logsumexp(2)
    ranking_losses = total - best + DEAD_END_LOSS_WEIGHT * (total - safe)
    # The ranking loss is invariant under a shift of the advantages, which would drift without a penalty.
    penalties = ADVANTAGE_PENALTY * logits.square().sum(1) / masks[0].sum(1).clamp(min=1)
    targets = values.new_tensor(distances)
    errors = (targets - values) / targets.sqrt()
    errors = torch.where(values.new_tensor(dead_end_flags).bool(), errors.relu(), errors.abs())
    return (ranking_losses + penalties + VALUE_LOSS_WEIGHT * errors).mean()


def count_solved(evaluators: Sequence[StateEvaluator], deadline: Deadline) -> int:
    """Return how many problems of `evaluators` the greedy policy solves before `deadline`."""
    solved_count = 0
    for evaluator in evaluators:
        try:
            execute_policy(evaluator.task, RolloutPolicy(evaluator, deadline))
        except Stuck, OutOfTime, TooManyStates:
            continue
        solved_count += 1
    return solved_count


def split_problems(problems: Sequence[Problem]) -> tuple[list[Problem], list[Problem]]:
    """Return the training problems and the largest ones, for validation, each in ascending size."""
    ordered = sorted(problems, key=lambda item: (len(item.objects), len(item.init) + len(item.goal)))
    count = min(MAX_VALIDATION_PROBLEMS, math.ceil(len(ordered) / 8))
    return ordered[:-count], ordered[-count:]


@use_one_thread()
def train_value_function(
    domain: Domain,
    problems: Sequence[Problem],
    max_steps: int,
    seed: int,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> ValueFunctionResult:
    """Train for `max_steps` or until `deadline`. An interruption returns the best checkpoint so far."""
    signature, rng = Signature(domain), random.Random(seed)
    training_problems, validation_problems = split_problems(problems)
    labelling_deadline = Deadline(LABELLING_TIME_FRACTION * deadline.remaining)
    groups = collect_examples(signature, training_problems, rng, labelling_deadline, progress)
    is_held_out = bool(groups)
    groups = groups or collect_examples(signature, validation_problems, rng, labelling_deadline, progress)
    if not (examples := list(chain(*groups))):
        if labelling_deadline.expired:
            raise OutOfTime(f"out of time while labelling states: {deadline.seconds:g} s is too short")
        raise Undecided("no problem to learn from: each is solved, unsolvable or too hard for the planner")
    feature_keys = np.unique(np.concatenate([item.encoding.features[:, 1] for item in examples]))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(rng.getrandbits(63))
        network = ValueFunction(signature, feature_keys).to(device)
    optimizer = _Optimizer(network)
    evaluators = [StateEvaluator(network, problem) for problem in validation_problems]
    validation_seconds = VALIDATION_TIME_FRACTION * deadline.seconds
    schedule = Deadline((1 - VALIDATION_TIME_FRACTION) * deadline.remaining)
    best: ValueFunctionResult | None = None
    step, fraction, coverage = 0, 0.0, ""
    try:
        for checkpoint_fraction in CHECKPOINT_FRACTIONS:
            if fraction >= checkpoint_fraction:
                continue
            while fraction < checkpoint_fraction:
                step += 1
                loss = compute_loss(network, rng.choices(examples, k=BATCH_SIZE))
                optimizer.apply_step(loss, LEARNING_RATE * min(step / WARMUP_STEPS, 1, 1.5 * (1 - fraction)))
                fraction = max(step / max_steps, schedule.elapsed / max(schedule.seconds, 1e-9))
                progress(f"step {step:,} ({min(fraction, 1):.0%}), loss {loss.item():.3f}{coverage}")
            solved = count_solved(evaluators, Deadline(min(validation_seconds, deadline.remaining)))
            if best is None or solved >= best.solved:
                best = ValueFunctionResult(
                    network=deepcopy(network, {id(signature): signature}).cpu(),
                    checked=len(evaluators),
                    solved=solved,
                    is_held_out=is_held_out,
                    problem_count=len(groups),
                    example_count=len(examples),
                    checkpoint_step=step,
                    step_count=step,
                    device=device,
                )
                coverage = f", best checkpoint solves {solved} of {len(evaluators)}"
        stopped = StopReason.FINISHED if step == max_steps else StopReason.TIME_LIMIT
    except KeyboardInterrupt:
        if best is None:
            raise
        stopped = StopReason.INTERRUPTED
    assert best is not None
    return replace(best, step_count=step, stopped=stopped)
