"""Learning from opaque graphs: runs an engine in worker processes and keeps the best model."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from strips_learn.domain_learning.hypothesis_space import MAX_BOUNDS, Bounds, build_widest_space
from strips_learn.domain_learning.interface import LearnerOptions, ignore_progress
from strips_learn.domain_learning.messages import (
    ModelFound,
    PartialResult,
    SearchFinished,
    SearchMessage,
    StatusUpdate,
)
from strips_learn.domain_learning.ranking import STATIC_PREDICATE_PENALTY
from strips_learn.domain_learning.sat.portfolio import SatPortfolio
from strips_learn.domain_learning.sat.tabular_model import build_tabular_model
from strips_learn.errors import Interrupted, NoResult, OutOfTime, Refuted, StopReason
from strips_learn.formats.schema_names import generate_schema_names
from strips_learn.model import Cost, Model, Proof, StateGraph
from strips_learn.model.graph import assume_deterministic_labels
from strips_learn.solvers.sat_formula import EFFORT_PER_SECOND
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.worker_processes import PROCESS_CONTEXT, run_workers
lazy from strips_learn.domain_learning.asp.portfolio import run_asp_search
lazy from strips_learn.domain_learning.factored.learner import learn_factored_model

MAX_SEARCH_SECONDS = 900.0
"""The approximate timeout of a search that has no time limit and has found no model."""
SECONDS_BEFORE_FACTORING = 4.0
"""The effort after which a SAT search without a model is suspended for the factored learner."""
MAX_FACTORING_SECONDS = 30.0
MAX_SECONDS_IF_INCONCLUSIVE = 120.0
"""The total effort of a SAT search that may replace an inconclusive factored model."""
MAX_SECONDS_IF_UNDERDETERMINED = 20.0
"""The same for small graphs with irreversible actions, whose structure fits many sets of variables."""
MAX_SMALL_NODE_COUNT = 150

_FACTORING_ASSUMPTION = "the state variables come from the structure of the graphs, and were not minimised"

type Search = Callable[[SearchTask, int], Iterable[SearchMessage]]


@dataclass(frozen=True)
class SearchTask:
    graphs: Sequence[StateGraph]
    options: LearnerOptions
    deadline: Deadline
    initial_bound: float
    """The `cost_upper_bound` of the baseline model, or infinity."""
    shared_bound: Any
    """A double in shared memory, whose `value` is the least `cost_upper_bound` of all accepted models."""


@dataclass(frozen=True)
class Engine:
    package: str
    """The distribution whose version is recorded in the result."""
    searches: Sequence[Search]
    """Each worker runs these in order, passing its index. Only a final result may yield SearchFinished."""
    build_baseline: Callable[[Sequence[StateGraph], Bounds], ModelFound | None] = lambda *_: None
    is_multithreaded: bool = False
    """Whether `jobs` counts the threads of a single worker process."""


def _search_with_sat(task: SearchTask, worker_index: int) -> Iterator[SearchMessage]:
    if task.initial_bound < math.inf:
        # With a baseline model, a long search is worthwhile only for large graphs.
        node_count = sum(len(graph.nodes) for graph in task.graphs)
        timeout = min(MAX_SEARCH_SECONDS, max(4, node_count**2 / 30))
    else:
        timeout = MAX_SEARCH_SECONDS if task.deadline.seconds == math.inf else math.inf
    options = task.options
    portfolio = SatPortfolio(task.graphs, options, timeout, task.initial_bound, worker_index)
    # The factored learner neither obeys bounds nor proves anything.
    is_factoring_pending = worker_index == 0 and options.bounds == Bounds() and not options.prove
    delay_seconds = min(SECONDS_BEFORE_FACTORING, task.deadline.seconds / 4)
    for message in portfolio.run(lambda: task.shared_bound.value):
        is_due = portfolio.effort >= delay_seconds * EFFORT_PER_SECOND
        if isinstance(message, ModelFound) or task.shared_bound.value < task.initial_bound:
            is_factoring_pending = False
        elif is_factoring_pending and (is_due or isinstance(message, SearchFinished)):
            is_factoring_pending = False
            yield from _search_by_factoring(task, portfolio)
        yield message


def _search_by_factoring(task: SearchTask, portfolio: SatPortfolio) -> Iterator[SearchMessage]:
    """Run the factored learner. Its model shortens the search of `portfolio`, whose models rank higher."""
    yield StatusUpdate("factoring the graphs into state variables")
    timeout = min(MAX_FACTORING_SECONDS, task.deadline.remaining / 2)
    try:
        result = learn_factored_model(task.graphs, Deadline(timeout))
    except OutOfTime:
        return
    if result.model is None:
        yield PartialResult(result.summary)
        return
    seconds = SECONDS_BEFORE_FACTORING if result.is_conclusive else MAX_SECONDS_IF_INCONCLUSIVE
    node_count = sum(len(graph.nodes) for graph in task.graphs)
    if node_count <= MAX_SMALL_NODE_COUNT and not portfolio.training_graphs.is_reversible:
        seconds = max(seconds, MAX_SECONDS_IF_UNDERDETERMINED)
    portfolio.effort_limit = min(portfolio.effort_limit, seconds * EFFORT_PER_SECOND)
    # This is the length of the baseline model without its `Cost`, so it ranks just before that model.
    length = int(min(task.initial_bound, sys.maxsize)) + STATIC_PREDICATE_PENALTY
    yield ModelFound((length,), result.model, False, {}, (_FACTORING_ASSUMPTION,))


def _search_with_asp(task: SearchTask, _: int) -> Iterator[SearchMessage]:
    return run_asp_search(task.graphs, task.options)


ENGINES = {
    "sat": Engine("python-sat", [_search_with_sat], build_tabular_model),
    "asp": Engine("clingo", [_search_with_asp], is_multithreaded=True),
}


def learn_from_opaque(graphs: Sequence[StateGraph], options: LearnerOptions, deadline: Deadline) -> Model:
    """Return the best model when the search ends, `deadline` expires or the user interrupts."""
    engine, graphs = ENGINES[options.engine], assume_deterministic_labels(graphs)
    best = engine.build_baseline(graphs, options.bounds)
    bound = PROCESS_CONTEXT.RawValue("d", best.cost_upper_bound if best else math.inf)
    # The progress callback may not be picklable, and workers report through messages.
    task = SearchTask(graphs, replace(options, progress=ignore_progress), deadline, bound.value, bound)
    worker_count = 1 if engine.is_multithreaded else options.jobs
    workers = [partial(_run_searches, engine.searches, task, index) for index in range(worker_count)]
    best_worker, refutations, stop_reason = None, [], StopReason.TIME_LIMIT
    seconds: dict[str, float] = {}
    partial_result = ""
    try:
        with run_workers(workers, deadline) as messages:
            for worker, message in messages:
                if isinstance(message, StatusUpdate):
                    options.progress(message.text + _describe_best_model(best if seconds else None))
                elif isinstance(message, PartialResult):
                    partial_result = message.text
                elif isinstance(message, SearchFinished):
                    refutations.append(message.is_refuted)
                    if worker == best_worker or len(refutations) == worker_count:
                        stop_reason = StopReason.FINISHED
                        break
                elif not best or (message.rank, worker != best_worker) <= (best.rank, False):
                    best, best_worker = message, worker
                    bound.value = min(bound.value, message.cost_upper_bound)
                    seconds.setdefault("first model", round(deadline.elapsed, 3))
                    seconds["best model"] = round(deadline.elapsed, 3)
                    options.progress("minimising" + _describe_best_model(best))
    except KeyboardInterrupt:
        stop_reason = StopReason.INTERRUPTED
    if best is None:
        error = _create_failure_error(stop_reason, all(refutations), options, deadline)
        raise type(error)(f"{error}. Factoring: {partial_result}") if partial_result else error
    cost = Cost.from_domain(best.model.domain)
    assumptions = best.assumptions
    if any(graph.has_deterministic_labels for graph in graphs):
        assumptions += ("a logged label has no other outcome at that node",)
    proof = Proof("opaque", cost, best.optimal, best.bounds, assumptions, stop_reason, seconds)
    return replace(_name_schemas_after_labels(best.model, graphs), proof=proof)


def _run_searches(searches: Iterable[Search], task: SearchTask, worker_index: int) -> Iterator[SearchMessage]:
    for search in searches:
        yield from search(task, worker_index)


def _describe_best_model(best: ModelFound | None) -> str:
    if best is None:
        return ""
    cost = Cost.from_domain(best.model.domain)
    return f"; best so far: {cost.parameters} parameters, {cost.effects} effects"


def _create_failure_error(
    stop_reason: StopReason, is_refuted: bool, options: LearnerOptions, deadline: Deadline
) -> NoResult:
    if stop_reason is StopReason.INTERRUPTED:
        return Interrupted("interrupted before any model was found")
    if stop_reason is StopReason.TIME_LIMIT:
        cause = f"out of time after {deadline.seconds:g} s, before any model was found"
        return OutOfTime(f"{cause}; one may exist")
    if not is_refuted:
        return OutOfTime(
            f"out of time: gave up after {deadline.elapsed:.0f} s without a model, though one may exist. "
            "Add smaller graphs of the same system, or set a time limit to search for longer"
        )
    bounds = options.bounds
    space = replace(build_widest_space(bounds), max_schemas_per_label=bounds.schemas or 2)
    assumptions = [*space.describe_assumptions(), *(f"the rules of {name} hold" for name in options.rules)]
    limits = {"objects of a type": bounds.objects or MAX_BOUNDS["objects"], **space.describe_bounds()}
    return Refuted(
        f"no model exists within these bounds: {', '.join(f'{name} {n}' for name, n in limits.items())}; "
        f"assuming that {'; '.join(assumptions)}"
    )


def _name_schemas_after_labels(model: Model, graphs: Sequence[StateGraph]) -> Model:
    """Rename the schemas, and replace the unpickled graphs of the instances with the caller's `graphs`."""
    schemas = sorted(model.domain.schemas, key=lambda schema: model.labels[schema.name])
    labels = [model.labels[schema.name] for schema in schemas]
    names = dict(zip((schema.name for schema in schemas), generate_schema_names(labels), strict=True))
    instances = []
    for instance, graph in zip(model.instances, graphs, strict=True):
        actions = tuple((names[name], *arguments) for name, *arguments in instance.actions)
        instances.append(replace(instance, graph=graph, actions=actions))
    domain = replace(model.domain, schemas=tuple(replace(s, name=names[s.name]) for s in schemas))
    return Model(domain, tuple(instances), dict(zip(names.values(), labels, strict=True)))
