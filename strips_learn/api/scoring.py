"""Scoring a learned domain against a reference."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from strips_learn.analysis.predicate_matching import generate_translations, match_predicates
from strips_learn.analysis.scoring import (
    Accuracy,
    Counts,
    Score,
    StateSample,
    build_sample_graph,
    compare_literals,
    compare_transitions,
    evaluate_planning,
    sample_states,
)
from strips_learn.api.inputs import DomainLike, ProblemLike, coerce_domain, coerce_list, coerce_problem
from strips_learn.api.learning_options import coerce_integer
from strips_learn.errors import InputError
from strips_learn.formats.results import DOMAIN_FILE
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.grounding.task import ground_task
from strips_learn.model import Model
from strips_learn.simulators.protocol import validate_seed
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.api.verification import verify

VERIFICATION_TIMEOUT_SECONDS = 20.0
"""For each problem, if the learned domain has predicates of its own."""


def score(
    learned: DomainLike | Model,
    reference: DomainLike,
    problems: ProblemLike | Iterable[ProblemLike],
    *,
    walks: int = 1,
    steps: int = 25,
    seed: int | None = 0,
    plan_time_limit: float = 10.0,
    only_learned: bool = False,
    time_limit: float | None = None,
) -> Score:
    """Compare `learned`, which may be a model or its directory, with `reference` on `problems` of the latter.

    Transitions are compared along `walks` random walks of `steps` steps in each problem. Each problem with a
    goal is planned for `plan_time_limit` seconds, or not at all if that is 0. With `only_learned`, the means
    omit the actions that `learned` gives no effect. A predicate that `reference` lacks is renamed to the
    most similar one, or else ignored, unless `verify` confirms all transitions.
    """
    deadline, seed = Deadline(time_limit), validate_seed(seed)
    Deadline(plan_time_limit)
    for name, value in (("walks", walks), ("steps", steps)):
        if (coerce_integer(name, value) or 0) < 1:
            raise InputError(f"{name} must be at least 1, not {value}")
    if isinstance(learned, str | os.PathLike) and os.path.isdir(learned):
        learned = Path(learned, DOMAIN_FILE)
    if not (sources := coerce_list(problems)):
        raise InputError("give at least one problem to score on")
    with deadline.enforce("reading the problems"):
        domain = learned.domain if isinstance(learned, Model) else coerce_domain(learned)
        reference = coerce_domain(reference)
        parsed = [coerce_problem(source, reference) for source in sources]
    schemas = [schema for schema in domain.schemas if schema.effects]
    schemas += () if only_learned else reference.schemas
    labels = sorted({get_schema_label(schema.name) for schema in schemas})
    tasks = [ground_task(reference, problem, deadline) for problem in parsed]
    samples = [sample_states(task, walks, steps, seed, deadline) for task in tasks]
    matches = match_predicates(domain, reference)
    results = []
    for translation in generate_translations(domain, matches):
        results.append((translation, accuracy := compare_transitions(translation, samples, labels, deadline)))
        if accuracy.precision == accuracy.recall == 1:
            break
    else:
        if matches and _verify_samples(learned, samples, seed, deadline):
            counts = {name: Counts(*[count.reference] * 3) for name, count in accuracy.actions.items()}
            return Score(Accuracy.from_counts(counts), None, None, {}, has_own_encoding=True)
    domain, transitions = max(results, key=lambda pair: (pair[1].precision or 0) + (pair[1].recall or 0))
    outcomes: dict[str, str] = {}
    for number, (source, task) in enumerate(zip(sources, tasks, strict=True), 1):
        if task.problem.goal and plan_time_limit:
            name = str(source) if isinstance(source, str | os.PathLike) else task.problem.name
            outcome = evaluate_planning(domain, task, Deadline(min(plan_time_limit, deadline.remaining)))
            deadline.check("planning")
            outcomes[f"{name} ({number})" if name in outcomes else name] = outcome
    preconditions, effects = compare_literals(domain, reference, labels)
    return Score(transitions, preconditions, effects, outcomes, matches)


def _verify_samples(
    learned: DomainLike | Model, samples: Sequence[StateSample], seed: int, deadline: Deadline
) -> bool:
    """Return whether some problem of `learned` has exactly the transitions of each of `samples`."""
    for sample in samples:
        time_limit = min(VERIFICATION_TIMEOUT_SECONDS, deadline.remaining)
        (verdict,) = verify(learned, build_sample_graph(sample), time_limit=time_limit, jobs=1, seed=seed)
        deadline.check("verifying the transitions")
        if verdict.answer != "yes":
            return False
    return True
