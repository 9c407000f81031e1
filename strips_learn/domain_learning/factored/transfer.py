"""Extending a model of some graphs to all, by verifying its domain on the others."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from strips_learn.errors import Refuted, Undecided
from strips_learn.model import Model, StateGraph
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.sat.portfolio import search_instances

MAX_SECONDS_PER_GRAPH = 0.7
"""The effort of the SAT verifier."""
MAX_ARITY = 3
"""With more arguments in a predicate, even one step of the SAT verifier is slow."""


def count_objects(model: Model) -> list[int]:
    return [len(instance.problem.objects) for instance in model.instances]


def extend_model(
    model: Model, graphs: Sequence[StateGraph], max_object_counts: Sequence[int], deadline: Deadline
) -> Model | None:
    """Return `model` with an instance for each of `graphs`, or None if one was not found quickly."""
    if max(map(len, model.domain.predicates.values())) > MAX_ARITY:
        return None
    instances = {id(instance.graph): instance for instance in model.instances}
    pairs = sorted(zip(graphs, max_object_counts, strict=True), key=lambda pair: len(pair[0].edges))
    with suppress(Refuted, Undecided):
        for graph, limit in pairs:
            deadline.check("verifying a domain on further graphs")
            if id(graph) not in instances:
                search = search_instances(model.domain, model.labels, graph, limit, 0, MAX_SECONDS_PER_GRAPH)
                instances[id(graph)] = next(search)
        return replace(model, instances=tuple(instances[id(graph)] for graph in graphs))
    return None
