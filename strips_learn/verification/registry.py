"""The verifiers for graphs with scenes, with action arguments and with opaque labels."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from strips_learn.errors import OutOfTime, Refuted
from strips_learn.model import Instance
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.text import quote_text
from strips_learn.verification.arguments.verifier import RejectedEdge, verify_with_arguments
from strips_learn.verification.goal_inference import add_goal
from strips_learn.verification.interface import InstanceSearch, VerificationTask, Verifier
from strips_learn.verification.object_names import assign_object_names
from strips_learn.verification.sat.goal_alignment import align_goal
from strips_learn.verification.sat.portfolio import DEFAULT_TIMEOUT_SECONDS, Fallback, search_instances
from strips_learn.verification.schema_labels import find_unknown_labels, has_ground_action_labels
lazy from strips_learn.verification.factored import find_factored_instances
lazy from strips_learn.verification.scenes import verify_with_scenes

SECONDS_BEFORE_FACTORING = 1.0
"""The effort after which one SAT search without an instance is suspended for the factored verifier."""
MAX_FACTORING_SECONDS = 60.0


class SceneVerifier:
    def accepts(self, task: VerificationTask) -> bool:
        return bool(task.graph.scenes and task.model.definitions)

    def create_searches(self, task: VerificationTask) -> list[InstanceSearch]:
        domain, definitions = task.model.domain, task.model.definitions
        verify = partial(verify_with_scenes, domain, definitions, task.graph, Deadline(), task.labels)
        return [partial(_generate_single_instance, verify, task)]


class ArgumentVerifier:
    def accepts(self, task: VerificationTask) -> bool:
        return has_ground_action_labels(task.model, task.graph)

    def create_searches(self, task: VerificationTask) -> list[InstanceSearch]:
        names = assign_object_names(task.model, task.graph)
        verify = partial(verify_with_arguments, task.model.domain, task.graph, Deadline(), task.labels, names)
        return [partial(_generate_single_instance, verify, task)]


class SatVerifier:
    def accepts(self, task: VerificationTask) -> bool:
        return True

    def create_searches(self, task: VerificationTask) -> list[InstanceSearch]:
        if unknown_labels := find_unknown_labels(task.model, task.graph):
            raise RejectedEdge(f"no schema is named after the label {quote_text(unknown_labels[0])}")
        options = task.options
        timeout = DEFAULT_TIMEOUT_SECONDS if task.deadline.remaining == math.inf else math.inf
        search = partial(search_instances, task.model.domain, task.labels, task.graph, options.max_objects)
        searches = [
            partial(search, options.seed * options.jobs + job, timeout) for job in range(options.jobs)
        ]
        # The SAT encoding has a variable for each tuple of objects, so high arities make even one step slow.
        if any(len(types) > 2 for types in task.model.domain.predicates.values()):
            fallback = Fallback(partial(_find_by_factoring, task, MAX_FACTORING_SECONDS), delay_seconds=0)
        else:
            seconds = min(MAX_FACTORING_SECONDS, task.deadline.remaining / 2)
            fallback = Fallback(partial(_find_by_factoring, task, seconds), SECONDS_BEFORE_FACTORING)
        return [*searches[:-1], partial(searches[-1], fallback)]


def _find_by_factoring(task: VerificationTask, timeout: float) -> Instance | None:
    """Return the first instance within the object limit that the factored verifier finds, with its goal."""
    domain, max_objects = task.model.domain, task.options.max_objects
    with suppress(OutOfTime):
        for instance in find_factored_instances(domain, task.labels, task.graph, Deadline(timeout)):
            if max_objects is None or len(instance.problem.objects) <= max_objects:
                return align_goal(instance, domain)
    return None


def _generate_single_instance(verify: Callable[[], Instance], task: VerificationTask) -> Iterator[Instance]:
    instance, max_objects = verify(), task.options.max_objects
    if max_objects is not None and (object_count := len(instance.problem.objects)) > max_objects:
        raise Refuted(f"the graph names {object_count} objects, and at most {max_objects} are allowed")
    yield add_goal(instance, task.model.domain)


VERIFIERS: tuple[Verifier, ...] = (SceneVerifier(), ArgumentVerifier(), SatVerifier())
"""Those that accept a task run in this order, until one finds an instance or raises NoResult."""
