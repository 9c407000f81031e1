"""Running the registered verifiers under a deadline, and converting their outcomes to verdicts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from strips_learn.errors import NoResult, Refuted, StopReason
from strips_learn.formats.traces import has_arguments
from strips_learn.model import Instance, Model, StateGraph
from strips_learn.model.graph import assume_deterministic_labels
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.worker_processes import run_workers
from strips_learn.verification.arguments.action_graph import is_log
from strips_learn.verification.arguments.verifier import RejectedEdge
from strips_learn.verification.goal_inference import GoalStatus, get_goal_status
from strips_learn.verification.interface import InstanceSearch, Verdict, VerificationTask, VerifierOptions
from strips_learn.verification.object_names import find_violation, rename_clashing_objects
from strips_learn.verification.registry import VERIFIERS
from strips_learn.verification.schema_labels import resolve_schema_labels

DETERMINISTIC_SEARCH_SECONDS = 5.0


def verify_graphs(
    model: Model,
    graphs: Sequence[StateGraph],
    options: VerifierOptions,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> list[Verdict]:
    """Return a verdict for each graph, also at `deadline` or after a KeyboardInterrupt.

    Graphs get equal shares of the remaining time, smallest first. Those that time out are retried once.
    """
    verdicts = [
        Verdict(graph, "undecided", reason="interrupted", stop_reason=StopReason.INTERRUPTED)
        for graph in graphs
    ]
    pending = sorted(range(len(graphs)), key=lambda index: len(graphs[index].edges))
    with suppress(KeyboardInterrupt):
        for _ in range(2):
            for position, index in enumerate(pending):
                progress(graphs[index].name)
                graph_deadline = Deadline(deadline.remaining / (len(pending) - position))
                for verdict in generate_verdicts(model, graphs[index], options, graph_deadline):
                    instance = verdict.instance and rename_clashing_objects(model.domain, verdict.instance)
                    verdicts[index] = replace(verdict, instance=instance)
            pending = [index for index in pending if verdicts[index].stop_reason is StopReason.TIME_LIMIT]
    return verdicts


def generate_verdicts(
    model: Model, graph: StateGraph, options: VerifierOptions, deadline: Deadline
) -> Iterator[Verdict]:
    """Yield at least one verdict on `graph`, each better than the last. KeyboardInterrupt propagates."""
    (strict_graph,) = assume_deterministic_labels([graph])
    if strict_graph is not graph and not graph.scenes and not has_arguments([graph]):
        # A problem in which the logged labels have no other outcomes is preferred, but need not exist.
        timeout = Deadline(min(DETERMINISTIC_SEARCH_SECONDS, deadline.remaining / 2))
        *_, verdict = _run_verifiers(model, strict_graph, options, timeout)
        if verdict.instance:
            return iter([verdict])
    return _run_verifiers(model, graph, options, deadline)


def _run_verifiers(
    model: Model, graph: StateGraph, options: VerifierOptions, deadline: Deadline
) -> Iterator[Verdict]:
    task = VerificationTask(model, graph, resolve_schema_labels(model, graph), options, deadline)
    best: Instance | None = None
    try:
        for verifier in VERIFIERS:
            if best is None and verifier.accepts(task):
                for instance in _run_searches(verifier.create_searches(task), task):
                    if best is None or _rank_instance(instance) < _rank_instance(best):
                        best = instance
                        yield Verdict(graph, "yes", instance)
        failure = Verdict(graph, "undecided", reason="out of time", stop_reason=StopReason.TIME_LIMIT)
    except NoResult as error:
        failure = _convert_error(error, task)
    except MemoryError:
        failure = Verdict(graph, "undecided", reason="out of memory")
    if best is None:
        yield failure


def _convert_error(error: NoResult, task: VerificationTask) -> Verdict:
    """A rejected edge does not refute a model learned from logs, which omit applicable actions."""
    model = task.model
    is_from_logs = model.proof and model.instances and all(is_log(item.graph) for item in model.instances)
    if isinstance(error, RejectedEdge) and is_from_logs:
        reason = f"not seen in the traces and logs that the domain was learned from: {error}"
        return Verdict(task.graph, "undecided", reason=reason, is_unseen=True)
    return Verdict(task.graph, "no" if isinstance(error, Refuted) else "undecided", reason=str(error))


def _rank_instance(instance: Instance) -> tuple[bool, int]:
    return get_goal_status(instance) is GoalStatus.INEXPRESSIBLE, len(instance.problem.objects)


def _run_searches(searches: Sequence[InstanceSearch], task: VerificationTask) -> Iterator[Instance]:
    """Yield the instances of `searches`, which run in parallel until the first one ends."""
    if task.deadline.expired:
        return
    workers = [partial(_validate_instances, search, task) for search in searches]
    with run_workers(workers, task.deadline) as messages:
        for _, instance in messages:
            if instance is None:
                return
            yield instance


def _validate_instances(search: InstanceSearch, task: VerificationTask) -> Iterator[Instance | None]:
    """Yield each instance of `search` after checking it by simulation, then None as a sentinel."""
    for instance in search():
        if violation := find_violation(task.model.domain, task.labels, instance):
            raise NoResult(f"the instance found fails its check: {violation}")
        yield instance
    yield None
