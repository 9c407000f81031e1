"""Verification of a given domain against state graphs."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from strips_learn.api.graphs import GraphLike, coerce_graphs
from strips_learn.api.inputs import DomainLike, coerce_domain, coerce_list
from strips_learn.api.learning_options import coerce_integer
from strips_learn.errors import InputError
from strips_learn.formats import results
from strips_learn.formats.files import PathLike
from strips_learn.formats.graphs.builder import list_all_labels
from strips_learn.formats.graphs.episodes import reconcile_logs
from strips_learn.formats.manifest import RESULT_FILE
from strips_learn.formats.output import OutputDirectory
from strips_learn.formats.schema_names import match_schema_labels
from strips_learn.formats.traces import has_arguments
from strips_learn.model import Model
from strips_learn.simulators.protocol import validate_seed
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.worker_processes import resolve_job_count
from strips_learn.verification.interface import Verdict, VerifierOptions
from strips_learn.verification.runner import verify_graphs
from strips_learn.verification.schema_labels import find_unknown_labels


def verify(
    domain: DomainLike | Model,
    graphs: GraphLike | Iterable[GraphLike],
    *,
    out: PathLike | None = None,
    time_limit: float | None = None,
    max_objects: int | None = None,
    episodes: bool = False,
    jobs: int | None = None,
    seed: int | None = 0,
    progress: Callable[[str], None] | None = None,
) -> list[Verdict]:
    """Return, for each graph, whether it is the state graph of some problem of `domain`.

    The problems found are written to the directory `out`, also at `time_limit` or after Ctrl-C.
    """
    deadline = Deadline(time_limit)
    max_objects = coerce_integer("max_objects", max_objects)
    if max_objects is not None and max_objects < 0:
        raise InputError("max_objects cannot be negative")
    jobs, seed = resolve_job_count(coerce_integer("jobs", jobs)), validate_seed(seed)
    sources = coerce_list(graphs)
    if not sources:
        raise InputError("no graph was given")
    model = domain if isinstance(domain, Model) else Model(coerce_domain(domain), (), {})
    is_earlier_result = partial(results.is_formatted_problem, domain=model.domain)
    output = OutputDirectory(out, "verify", [domain, *sources], is_earlier_result)
    with deadline.enforce("reading the graphs"):
        all_graphs = [graph for source in sources for graph in coerce_graphs(source, episodes=episodes)]
    # Labels with the same PDDL name get numbered schemas, and only result.json maps these to labels.
    has_numbered_schemas = any(re.search(r"_\d+(--\d+)?$", schema.name) for schema in model.domain.schemas)
    if has_numbered_schemas or any(graph.scenes for graph in all_graphs):
        model = _load_sibling_result(domain, model)
    elif has_arguments(all_graphs) or any(find_unknown_labels(model, graph) for graph in all_graphs):
        with suppress(InputError):  # the result.json may belong to another program
            model = _load_sibling_result(domain, model)
    if episodes:
        graph_labels = {label for graph in all_graphs for label in list_all_labels(graph)}
        schema_labels = model.labels or match_schema_labels(model.domain, graph_labels)
        all_graphs = reconcile_logs(all_graphs, schema_labels.values())
    stems = results.generate_file_stems([graph.name for graph in all_graphs])
    output.reserve(f"{stem}.pddl" for stem in stems)

    options = VerifierOptions(max_objects, jobs, seed)
    verdicts = verify_graphs(model, all_graphs, options, deadline, progress or (lambda _: None))
    if out is not None:
        instances = {
            index: replace(verdict.instance, graph=replace(verdict.graph, name=stems[index]))
            for index, verdict in enumerate(verdicts)
            if verdict.instance
        }
        paths = output.write(results.format_problem_files(model.domain, list(instances.values())))
        for index, path in zip(instances, paths, strict=True):
            verdicts[index] = replace(verdicts[index], file=path)
    return verdicts


def _load_sibling_result(source: object, model: Model) -> Model:
    """Return the model in the result.json next to `source`, or its valid parts if the domain was edited."""
    if isinstance(source, str | os.PathLike) and (path := Path(source).with_name(RESULT_FILE)).is_file():
        learned = results.read_model(path)
        if learned.domain == model.domain:
            return learned
        if learned.domain.predicates == model.domain.predicates:
            has_same_schemas = learned.labels.keys() == {schema.name for schema in model.domain.schemas}
            labels = learned.labels if has_same_schemas else {}
            return replace(learned, domain=model.domain, labels=labels, proof=None)
    return model
