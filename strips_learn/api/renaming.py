"""Renaming the predicates, types and objects of a model, and of its rules, problems and plan."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from strips_learn.analysis.model_renaming import ModelRenamer
from strips_learn.api.inputs import ProblemLike, coerce_list, coerce_problem
from strips_learn.api.models import ModelLike, check_problems_unedited, open_model
from strips_learn.api.rules import RulesLike, coerce_any_rules, format_any_rules
from strips_learn.errors import InputError
from strips_learn.formats import results
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.manifest import GOAL_FILE, PATH_FILE, PLAN_FILE, RESULT_FILE, Manifest
from strips_learn.formats.output import OutputDirectory
from strips_learn.formats.pddl import format_problem
from strips_learn.formats.plans import format_plan, read_plan
from strips_learn.model import Model, Problem
from strips_learn.model.goal_rules import GoalRules
from strips_learn.model.rules import Rules


@dataclass(frozen=True)
class RenameResult:
    model: Model
    problems: tuple[Problem, ...]
    rules: tuple[Rules | GoalRules, ...]
    files: tuple[Path, ...]


def rename(
    model: ModelLike,
    names: Mapping[str, str],
    *,
    out: PathLike | None = None,
    rules: Iterable[RulesLike] = (),
    problems: Iterable[ProblemLike] = (),
) -> RenameResult:
    """Rename predicates, types and objects, all at once, in the model and in further `problems` and `rules`.

    An object is renamed in every problem that has it, or with the key "GRAPH:OBJECT" in that graph's only.
    Everything is written into the directory `out`. If that is the model's own, the other results in it are
    renamed too.
    """
    old_model, run = open_model(model)
    check_problems_unedited(model, old_model, old_model.instances)
    rule_sources, problem_sources = coerce_list(rules), coerce_list(problems)
    rule_count, problem_count = len(rule_sources), len(problem_sources)
    is_in_place = out is not None and _is_model_directory(Path(out), model)
    inputs = [] if is_in_place else [model, *rule_sources, *problem_sources]
    output = OutputDirectory(out, "rename", inputs, _is_formatted_result, is_rewrite=True)
    result_paths = _find_other_results(output.path, old_model) if output.path and is_in_place else {}
    plan_path, graph_path_file = result_paths.pop(PLAN_FILE, None), result_paths.pop(PATH_FILE, None)
    given_names = set(map(partial(_get_file_name, default=""), [*rule_sources, *problem_sources]))
    for name in sorted(result_paths.keys() - given_names):
        (problem_sources if name.endswith(".pddl") else rule_sources).append(result_paths[name])

    old_problems = [coerce_problem(source, old_model.domain) for source in problem_sources]
    file_names = list(map(_get_file_name, problem_sources, (f"{item.name}.pddl" for item in old_problems)))
    scopes = [(Path(name).stem, problem) for name, problem in zip(file_names, old_problems, strict=True)]
    renamer = ModelRenamer(old_model, names, scopes)
    new_model = renamer.rename_model()
    # The plan and the nearest-goal problem of `solve` use the objects of the last graph.
    scope_aliases = {Path(GOAL_FILE).stem: stem for stem in renamer.stems[-1:]}
    new_problems = [
        renamer.build_renaming(scope_aliases.get(stem, stem), item).rename_problem(item)
        for stem, item in scopes
    ]
    new_rules = [
        renamer.shared_renaming.rename_goal_rules(item)
        if isinstance(item, GoalRules)
        else renamer.rename_rules(item)
        for item in (coerce_any_rules(source, old_model.domain) for source in rule_sources)
    ]

    name_to_text = results.format_model_files(new_model, run) if output.path else {}
    if output.path:
        file_names += [
            _get_file_name(item, f"rules-{index}.txt") for index, item in enumerate(rule_sources, 1)
        ]
        texts = [format_problem(item, new_model.domain) for item in new_problems]
        texts += map(format_any_rules, new_rules)
        for name, text in zip(file_names, texts, strict=True):
            if name_to_text.setdefault(name, text) != text:
                raise InputError("two different files would be written under this name", output.path / name)
    if plan_path:
        renaming = renamer.build_renaming(renamer.stems[-1], old_model.instances[-1].problem)
        name_to_text[PLAN_FILE] = format_plan(tuple(map(renaming.rename_action, read_plan(plan_path))))
    if graph_path_file:
        name_to_text[PATH_FILE] = read_text(graph_path_file)
    paths = output.write(name_to_text)
    return RenameResult(new_model, tuple(new_problems[:problem_count]), tuple(new_rules[:rule_count]), paths)


def _get_file_name(source: object, default: str) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else default


def _is_model_directory(directory: Path, model: ModelLike) -> bool:
    if isinstance(model, Model):
        return False
    return Path(model).resolve() in (directory.resolve(), (directory / RESULT_FILE).resolve())


def _find_other_results(directory: Path, model: Model) -> dict[str, Path]:
    """Return the unmodified results in `directory` that use the names of `model` and are not part of it."""
    manifest = Manifest(directory)
    own_names = results.list_model_files([instance.graph for instance in model.instances])
    return {
        name: directory / name
        for name, entry in manifest.entries.items()
        if name not in own_names and entry.command != "experiment" and manifest.is_unmodified(name)
    }


def _is_formatted_result(path: Path) -> bool:
    """Whether `path` holds rules or a problem of the model beside it, as strips-learn formats them."""
    with suppress(InputError):
        domain = results.read_model(path.parent).domain
        is_problem = results.is_formatted_problem(path, domain)
        return is_problem or format_any_rules(coerce_any_rules(path, domain)) == read_text(path)
    return False
