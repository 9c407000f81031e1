"""Expansion of a suite into runs: one for each task, case, item, seed and grid point."""

import glob
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice, product
from pathlib import Path
from typing import Any, NamedTuple

from strips_learn.errors import InputError
from strips_learn.experiments.suite import Suite, Task, check_names, coerce_list, parse_task_reference
from strips_learn.experiments.templates import (
    UnsetVariableError,
    Verbatim,
    expand_template,
    find_matching_files,
)
from strips_learn.utils.grouping import group_by

MAX_RUNS = 100_000
GRACE_SECONDS = 5.0
"""The time after its limit in which a strips-learn command may write its best result."""


class TaskOutput(NamedTuple):
    """The files that match `pattern` among those that earlier runs of `task` write."""

    task: str
    pattern: str


class RepeatedOption(NamedTuple):
    """An option that is given once for each file."""

    option: str
    files: Path | TaskOutput


class ImplicitInput(NamedTuple):
    """Files that the command reads without an argument that names them."""

    files: Path | TaskOutput


type CommandArgument = str | Path | TaskOutput | RepeatedOption | ImplicitInput


@dataclass(frozen=True, eq=False)
class Run:
    task: Task
    case: str
    item: str
    grid_point: Mapping[str, Any]
    """The seed and grid values, including those inherited from `dependencies`."""
    argv: tuple[CommandArgument, ...]
    dependencies: tuple[Run, ...]

    @property
    def name(self) -> str:
        point = (f"{key}={value}" for key, value in self.grid_point.items())
        return " ".join(filter(None, (self.task.name, self.case, self.item, *point)))

    @property
    def kill_timeout_seconds(self) -> float:
        return self.task.time_limit + (GRACE_SECONDS if self.task.run else 0)


def plan_runs(
    suite: Suite, variables: Mapping[str, Any], cases: Collection[str] = (), tasks: Collection[str] = ()
) -> list[Run]:
    """Return the runs in topological order. `tasks` selects those tasks and their dependencies."""
    runs: list[Run] = []
    location = ""
    try:
        check_names(variables, suite.variables, "no variable")
        check_names(cases, suite.cases, "no case")
        check_names(tasks, suite.tasks, "no task")
        selected_tasks = set(tasks or suite.tasks)
        for task in reversed(list(suite.tasks.values())):
            selected_tasks.update(task.dependencies if task.name in selected_tasks else ())
        user_values = {name: _resolve_user_value(value) for name, value in variables.items()}
        for case in dict.fromkeys(cases or suite.cases):
            values = {**suite.variables, **suite.cases[case], **user_values, "case": Verbatim(case)}
            values |= {"here": Verbatim(suite.path.absolute().parent), "python": Verbatim("{python}")}
            task_to_runs: dict[str, list[Run]] = {}
            for task in (task for task in suite.tasks.values() if task.name in selected_tasks):
                location = f"task {task.name}{f', case {case}' if case else ''}: "
                new_runs = _expand_runs(task, case, values, task_to_runs)
                task_to_runs[task.name] = list(islice(new_runs, MAX_RUNS + 1 - len(runs)))
                runs += task_to_runs[task.name]
                if len(runs) > MAX_RUNS:
                    raise InputError(f"the suite has more than the limit of {MAX_RUNS:,} runs")
    except InputError as error:
        raise InputError(f"{location}{error}", suite.path) from None
    if not runs:
        raise InputError("no task applies to any case, so there is nothing to run", suite.path)
    return runs


def _resolve_user_value(value: Any) -> Any:
    """Resolve an existing path against the working directory, not that of the suite."""
    if not isinstance(value, str | os.PathLike):
        return value
    path = os.path.expanduser(value)
    return Verbatim(os.path.abspath(path) if os.path.exists(path) else path)


def _expand_runs(
    task: Task, case: str, values: dict[str, Any], task_to_runs: Mapping[str, list[Run]]
) -> Iterator[Run]:
    try:
        if (task.cases and case not in task.cases) or not expand_template(task.when, values):
            return
    except UnsetVariableError:
        return
    grid = {key: coerce_list(expand_template(choices, values)) for key, choices in task.grid.items()}
    grid |= {"seed": task.seeds} if task.seeds else {}
    items = _expand_items(task, values)
    for point in _expand_grid(grid, [task_to_runs[name] for name in task.dependencies]):
        compatible_runs = [
            [run for run in task_to_runs[name] if _are_compatible(run.grid_point, point)]
            for name in task.dependencies
        ]
        by_item = [group_by(runs, lambda run: run.item) for runs in compatible_runs]
        for item, item_values in items.items():
            dependencies = (
                run
                for runs, index in zip(compatible_runs, by_item, strict=True)
                for run in index.get(item, runs)
            )
            run_values = values | point | item_values | {"name": Verbatim(item or case or task.name)}
            argv = _build_argv(task, run_values, {key: point[key] for key in grid})
            yield Run(task, case, item, point, tuple(argv), tuple(dependencies))


def _expand_grid(grid: Mapping[str, list[Any]], dependency_runs: list[list[Run]]) -> Iterator[dict[str, Any]]:
    """Yield the natural join of the points of `grid` with those of each dependency."""
    inherited: list[dict[str, Any]] = [{}]
    for runs in dependency_runs:
        dependency_points = [point for point, _ in groupby(dict(run.grid_point) for run in runs)]
        inherited = [
            point | other_point
            for point in inherited
            for other_point in dependency_points
            if _are_compatible(point, other_point)
        ]
    distinct = [{repr(choice): choice for choice in choices}.values() for choices in grid.values()]
    for point in inherited:
        for choice in product(*distinct):
            if _are_compatible(point, own_point := dict(zip(grid, choice, strict=True))):
                yield point | own_point


def _are_compatible(point: Mapping[str, Any], other_point: Mapping[str, Any]) -> bool:
    return all(other_point.get(key, value) == value for key, value in point.items())


def _expand_items(task: Task, values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the variables of each item of `task.each`, by item name."""
    if task.each is None:
        return {"": {}}
    expanded = expand_template(task.each, values)
    if isinstance(expanded, dict):
        items = {key: {"each": Verbatim(key), "value": value} for key, value in expanded.items()}
    elif any("/" in str(text) or glob.has_magic(str(text)) for text in coerce_list(expanded)):
        patterns = map(str, coerce_list(expand_template(task.each, values, is_glob=True)))
        files = list(dict.fromkeys(find_matching_files(patterns, Path(values["here"]))))
        names = [file.stem for file in files]
        if len(set(names)) < len(names):
            common_directory = os.path.commonpath(files)
            names = [os.path.relpath(file, common_directory).replace(os.sep, "-") for file in files]
        items = {name: {"each": Verbatim(file)} for name, file in zip(names, files, strict=True)}
    else:
        items = {str(text): {"each": Verbatim(text)} for text in coerce_list(expanded)}
    return dict(islice(items.items(), 0, None, task.step))


def _build_argv(task: Task, values: Mapping[str, Any], grid: Mapping[str, Any]) -> Iterator[CommandArgument]:
    def expand_strings(templates: Any) -> list[str]:
        return [str(text) for text in coerce_list(expand_template(templates, values))]

    inputs = _resolve_files(task.inputs, values)
    files = {name: _resolve_files(patterns, values) for name, patterns in task.files.items()}
    yield from map(ImplicitInput, _resolve_files(task.beside, values))
    if task.run:
        yield from ("strips-learn", task.run, *expand_strings(task.arguments), *inputs)
        templates = {"out": task.out or False, "time-limit": task.time_limit, "json": True} | task.options
        options = {name: expand_template(value, values) for name, value in templates.items()}
    else:
        placeholders = {f"{{{name}}}": paths for name, paths in {"inputs": inputs, **files}.items()}
        for argument in task.command:
            yield from placeholders[argument] if argument in placeholders else expand_strings(argument)
        yield from (*expand_strings(task.arguments), *(() if "{inputs}" in task.command else inputs))
        files = {name: paths for name, paths in files.items() if f"{{{name}}}" not in task.command}
        options, grid = {name: expand_template(value, values) for name, value in task.options.items()}, {}
    for name, paths in files.items():
        yield from (RepeatedOption(_format_option(name), path) for path in paths)
    for name, choice in {**options, **grid}.items():
        for value in coerce_list(choice):
            if value is not False:
                yield from (_format_option(name),) if value is True else (_format_option(name), str(value))


def _format_option(name: str) -> str:
    return name if name.startswith("-") else f"--{name.replace('_', '-')}"


def _resolve_files(templates: Any, values: Mapping[str, Any]) -> list[Path | TaskOutput]:
    files: list[Path | TaskOutput] = []
    for is_reference, group in groupby(map(str, coerce_list(templates)), lambda text: text.startswith("@")):
        patterns = [str(pattern) for pattern in expand_template(list(group), values, is_glob=True)]
        if is_reference:
            files += (
                TaskOutput(*reference) for reference in map(parse_task_reference, patterns) if reference
            )
        else:
            files += find_matching_files(patterns, Path(values["here"]))
    return files
