"""The learn-verify loop, and the post-processing of a learned model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from strips_learn.domain_learning.interface import LearnerOptions
from strips_learn.domain_learning.normalization.pipeline import normalize_model
from strips_learn.domain_learning.registry import select_learner
from strips_learn.domain_learning.static_predicate_hypotheses import normalize_opaque_model
from strips_learn.errors import Interrupted, NoResult, OutOfTime, StopReason
from strips_learn.model import Instance, Model, StateGraph
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.goal_inference import add_goals
from strips_learn.verification.interface import VerifierOptions
from strips_learn.verification.object_names import find_violation
lazy from strips_learn.verification.runner import generate_verdicts

VALIDATION_TIMEOUT_SECONDS = 30.0
"""A validation graph that is not verified within this time becomes a training graph."""


def run_learn_verify_loop(
    graphs: Sequence[StateGraph],
    training_count: int,
    learn: Callable[[list[StateGraph]], Model],
    verify: Callable[[Model, StateGraph], Instance | None],
) -> Iterator[tuple[Model, list[StateGraph]]]:
    """Learn from `graphs[:training_count]`, and add each graph for which `verify` returns None as a
    counterexample, smallest first.

    After each step, yield the model, with its instances in the order of `graphs`, and the unverified graphs.
    """
    training_indices = list(range(training_count))
    while True:
        model = learn([graphs[index] for index in training_indices])
        instances = dict(zip(training_indices, model.instances, strict=True))
        while True:
            pending = [index for index in range(len(graphs)) if index not in instances]
            ordered_instances = tuple(instances[index] for index in sorted(instances))
            yield replace(model, instances=ordered_instances), [graphs[index] for index in pending]
            if not pending:
                return
            index = min(pending, key=lambda index: len(graphs[index].nodes))
            if (instance := verify(model, graphs[index])) is None:
                training_indices.append(index)
                break
            instances[index] = instance


def learn_model(
    graphs: Sequence[StateGraph],
    training_count: int,
    method: str | None,
    options: LearnerOptions,
    deadline: Deadline,
) -> Model:
    """Return the normalized and checked result of the learn-verify loop.

    After a timeout or an interrupt, `proof.unvalidated` names the graphs that have no instance.
    """
    steps = run_learn_verify_loop(
        graphs,
        training_count,
        lambda training: select_learner(training, method).learn(training, options, deadline),
        partial(_validate_model, options, deadline),
    )
    model, pending = next(steps)
    try:
        while pending:
            model, pending = next(steps)
    except (KeyboardInterrupt, OutOfTime) as error:
        is_interrupt = isinstance(error, KeyboardInterrupt | Interrupted)
        reason = StopReason.INTERRUPTED if is_interrupt else StopReason.TIME_LIMIT
        names = tuple(graph.name for graph in pending)
        model = replace(model, proof=model.proof and replace(model.proof, stopped=reason, unvalidated=names))
    return finalize_model(model, deadline)


def was_interrupted(model: Model) -> bool:
    return model.proof is not None and model.proof.stopped == StopReason.INTERRUPTED


def _validate_model(
    options: LearnerOptions, deadline: Deadline, model: Model, graph: StateGraph
) -> Instance | None:
    deadline.check("validating")
    if was_interrupted(model):
        raise KeyboardInterrupt
    options.progress(f"validating on {graph.name}")
    timeout = Deadline(min(VALIDATION_TIMEOUT_SECONDS, deadline.remaining))
    *_, verdict = generate_verdicts(model, graph, VerifierOptions(None, options.jobs, options.seed), timeout)
    if verdict.instance is None:
        deadline.check("validating")
    return verdict.instance


def finalize_model(model: Model, deadline: Deadline) -> Model:
    """Normalize `model`, infer its goals, and check each instance by simulation."""
    if model.proof and model.proof.method != "opaque":
        normalized = normalize_model(model, keep_objects=True)
    else:
        normalized = normalize_opaque_model(model)
    normalized = add_goals(normalized, deadline)
    instances = tuple(
        replace(instance, object_names=original.object_names)
        for instance, original in zip(normalized.instances, model.instances, strict=True)
    )
    for instance in instances:
        if error := find_violation(normalized.domain, normalized.labels, instance):
            raise NoResult(f"the model failed its check on {instance.graph.name}, which is a bug: {error}")
    return replace(normalized, instances=instances)
