"""Opening of models, causal queries and reports."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from strips_learn.analysis.causal_queries import CausalAnswer, Step, answer_query
from strips_learn.analysis.name_suggestions import create_unknown_name_error
from strips_learn.analysis.step_parser import Interventions, StepParser
from strips_learn.api.inputs import ProblemLike, coerce_list, coerce_problem
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike
from strips_learn.formats.manifest import DOMAIN_FILE
from strips_learn.formats.output import OutputFile
from strips_learn.formats.pddl import read_domain, read_problem
from strips_learn.formats.plans import read_plan
from strips_learn.formats.results import generate_file_stems, read_result
from strips_learn.model import Instance, Model, Problem
lazy from strips_learn.api.rules import as_rules
lazy from strips_learn.reports.model_report import format_page

type ModelLike = Model | PathLike
"""A Model, its directory, or its result.json."""

_EDITED_FILE_MESSAGE = (
    "differs from the model in result.json; give the path of result.json to ignore the edit; "
)


def coerce_model(model: ModelLike) -> Model:
    return open_model(model)[0]


def open_model(model: ModelLike) -> tuple[Model, dict[str, Any]]:
    if isinstance(model, Model):
        return model, {}
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"expected a model or its directory, not a {type(model).__name__}")
    result, run = read_result(model)
    path = Path(model, DOMAIN_FILE)
    if path.is_file() and read_domain(path) != result.domain:
        raise InputError(_EDITED_FILE_MESSAGE + "verify tests the edited domain", path)
    return result, run


def check_problems_unedited(source: ModelLike, model: Model, instances: Sequence[Instance]) -> None:
    """If `source` is a directory, raise InputError if the problem file of one of `instances` was edited."""
    if isinstance(source, Model):
        return
    stems = generate_file_stems([instance.graph.name for instance in model.instances])
    for stem, instance in zip(stems, model.instances, strict=True):
        path = Path(source, f"{stem}.pddl")
        is_selected = any(instance is selected for selected in instances)
        if is_selected and path.is_file() and read_problem(path, model.domain) != instance.problem:
            raise InputError(_EDITED_FILE_MESSAGE + "what-if takes an edited problem as --problem", path)


def what_if(
    model: ModelLike,
    steps: Sequence[Step] = (),
    *,
    settings: Interventions = (),
    instead: tuple[int, Step] | None = None,
    trace: PathLike | None = None,
    graph: str | None = None,
    start: str | None = None,
    problem: ProblemLike | None = None,
) -> CausalAnswer:
    """Simulate `steps`: each a ground action, an edge label, or "set" followed by a literal.

    The literals of `settings`, or its mapping from atoms to truth values, are set first. The actions of the
    plan file `trace` precede `steps`. `instead` is a 1-based step number and its counterfactual replacement.
    An inapplicable step has no effect, and its `status` gives the reason.

    The simulation starts at the node `start` (default: initial) of `graph` (default: first), or in `problem`.
    """
    source, model = model, coerce_model(model)
    subject: Instance | Problem
    node = None
    if problem is None:
        subject = _select_instance(model, graph)
        check_problems_unedited(source, model, [subject])
        if start is not None:
            name, nodes = str(start), subject.graph.nodes
            if name not in nodes:
                raise create_unknown_name_error(f"node of {subject.graph.name}", name, nodes)
            node = nodes.index(name)
    elif graph is not None or start is not None:
        raise InputError("a problem has its own initial state, so graph and start must not be given")
    else:
        subject = coerce_problem(problem, model.domain)
    parser = StepParser(model, subject)
    interventions = parser.parse_interventions(settings)
    trace_steps = read_plan(trace) if trace else ()
    parsed_steps = list(map(parser.parse_step, (*trace_steps, *coerce_list(steps))))
    replacement = instead and (instead[0], parser.parse_step(instead[1]))
    return answer_query(model, subject, node, interventions, parsed_steps, replacement)


def _select_instance(model: Model, graph: str | None) -> Instance:
    stems = generate_file_stems([instance.graph.name for instance in model.instances])
    if not stems:
        raise InputError("the model has no graph; give a problem")
    if graph is not None and graph not in stems:
        raise create_unknown_name_error("graph", graph, stems)
    return model.instances[0 if graph is None else stems.index(graph)]


def report(model: ModelLike, *, out: PathLike | None = None, rules: Any = None) -> str:
    """Return a self-contained HTML page on `model` and its optional `rules`, and write it to `out`."""
    output = OutputFile(out, [model, rules])
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError("the name of a report must end in .html", out)
    source, model = model, coerce_model(model)
    check_problems_unedited(source, model, model.instances)
    if rules is not None:
        rules = as_rules(rules, model.domain)
    page = format_page(model, rules)
    output.write(page)
    return page
