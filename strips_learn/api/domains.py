"""Learning a domain from state graphs or trajectories."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any
lazy from importlib.metadata import version

from strips_learn.api.graphs import GraphLike, coerce_graphs
from strips_learn.api.inputs import DomainLike, coerce_list
from strips_learn.api.learning_options import coerce_bounds, coerce_integer
from strips_learn.api.trajectories import are_trajectories, coerce_signature
from strips_learn.domain_learning.hypothesis_space import Bounds
from strips_learn.domain_learning.interface import LearnerOptions, ignore_progress
from strips_learn.domain_learning.learn_verify import learn_model
from strips_learn.domain_learning.opaque_learner import ENGINES
from strips_learn.domain_learning.registry import LEARNERS, select_learner
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.graphs.episodes import reconcile_logs
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.output import OutputDirectory
from strips_learn.formats.results import format_model_files, is_generated_problem, list_model_files
from strips_learn.formats.trajectories import read_trajectories
from strips_learn.model import Model, StateGraph
from strips_learn.simulators.protocol import validate_seed
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.garbage_collection import pause_garbage_collection
from strips_learn.utils.worker_processes import resolve_job_count


def learn_domain(
    graphs: GraphLike | Iterable[GraphLike],
    *,
    out: PathLike | None = None,
    signature: DomainLike | None = None,
    name: str | None = None,
    names_only: bool = False,
    validate: GraphLike | Iterable[GraphLike] = (),
    time_limit: float | None = None,
    engine: str = "sat",
    jobs: int | None = None,
    seed: int | None = 0,
    bounds: Bounds | Mapping[str, int | None] | None = None,
    prove: bool = False,
    method: str | None = None,
    episodes: bool = False,
    asp_rules: PathLike | Iterable[PathLike] = (),
    progress: Callable[[str], None] | None = None,
) -> Model:
    """Return the most compact domain found, with an instance for each of `graphs`, then of `validate`.

    By default `method` follows from the content of the graphs. `engine`, `bounds`, `prove` and `asp_rules`
    apply to opaque graphs. At `time_limit` or on Ctrl-C the best model so far is returned, and its
    `proof.stopped` says so. Raises InputError, Refuted or OutOfTime.

    `graphs` may instead be files of trajectories. The result then keeps the name, types, constants,
    predicates and action headers of `signature`. `names_only` ignores those headers and the logged
    arguments. `name` sets the name of the domain.
    """
    deadline = Deadline(time_limit)
    sources, validation_sources, rule_files = map(coerce_list, (graphs, validate, asp_rules))
    if engine not in tuple(ENGINES) or method not in (None, *LEARNERS):
        raise InputError(
            f"the engine is one of {', '.join(ENGINES)}, and the method of {', '.join(LEARNERS)}"
        )
    if rule_files and engine != "asp":
        raise InputError("a rules file needs the engine asp", rule_files[0])
    jobs, seed = resolve_job_count(coerce_integer("jobs", jobs)), validate_seed(seed)
    bounds = coerce_bounds(bounds)
    if not sources:
        raise InputError("give at least one graph to learn from")
    if name is not None and (not isinstance(name, str) or generate_pddl_names([name])[name] != name.lower()):
        raise InputError(f"the name of a domain is a letter, then letters, digits, - and _, not {name!r}")
    inputs = [*sources, *validation_sources, *rule_files, signature]
    output = OutputDirectory(out, "learn-domain", inputs, is_generated_problem)
    rules = {str(path): read_text(path) for path in rule_files}
    options = LearnerOptions(engine, bounds, jobs, seed, prove, rules, progress or ignore_progress)
    method = method or ("opaque" if engine == "asp" else None)
    if are_trajectories(sources, method, signature is not None):
        if validation_sources:
            raise InputError("validate is for graphs; learn from all trajectories, and test with score")
        output.reserve(list_model_files([]))
        model = _learn_from_trajectory_files(sources, signature, names_only, options, deadline)
    elif names_only:
        raise InputError("names_only is for trajectories; for graphs, use the method opaque or scenes")
    else:
        all_graphs, training_count = _read_graphs(sources, validation_sources, episodes, deadline)
        output.reserve(list_model_files(all_graphs))
        model = learn_model(all_graphs, training_count, method, options, deadline)
    if name is not None:
        model = replace(model, domain=replace(model.domain, name=name.lower()))
    if model.proof and model.proof.method != "opaque" and (prove or engine == "asp" or bounds != Bounds()):
        cause = f"the method {model.proof.method} ignores bounds, prove and the engine"
        warnings.warn(f"{cause}; they are for the method opaque", stacklevel=2)
    if out is not None:
        run = {"seed": seed, "engine": engine, "jobs": options.jobs, "seconds": round(deadline.elapsed, 3)}
        package = ENGINES[engine].package
        output.write(format_model_files(model, run | {"versions": {package: version(package)}}))
    return model


def _read_graphs(
    sources: Sequence[GraphLike], validation_sources: Sequence[GraphLike], episodes: bool, deadline: Deadline
) -> tuple[list[StateGraph], int]:
    """Return the training graphs followed by the validation graphs, and the number of the former."""
    with deadline.enforce("reading the graphs"):
        training, validation = (
            [graph for source in part for graph in coerce_graphs(source, episodes=episodes)]
            for part in (sources, validation_sources)
        )
    if not any(graph.labels for graph in training):
        raise InputError("has no edges, so there is nothing to learn", training[0].name)
    graphs = [*training, *validation]
    return reconcile_logs(graphs) if episodes else graphs, len(training)


@pause_garbage_collection()
def _learn_from_trajectory_files(
    paths: Sequence[Any],
    signature: DomainLike | None,
    names_only: bool,
    options: LearnerOptions,
    deadline: Deadline,
) -> Model:
    with deadline.enforce("reading the trajectories"):
        signature = None if signature is None else coerce_signature(signature)
        trajectories = [trajectory for path in paths for trajectory in read_trajectories(path)]
    if names_only:
        signature = signature and replace(signature, schemas=())
        trajectories = [replace(t, actions=[action[:1] for action in t.actions]) for t in trajectories]
    return select_learner(trajectories, None).learn(
        trajectories, replace(options, signature=signature), deadline
    )
