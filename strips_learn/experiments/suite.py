"""The schema of the TOML file that describes an experiment. docs/experiments.md defines each key."""

import re
import shlex
import tomllib
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text

FORMAT_VERSION = 1
COMMAND_TO_DEFAULT_OUTPUT = {
    "explore": "{name}.json",
    "graph": "{name}.json",
    "learn-domain": ".",
    "verify": ".",
    "learn-policy": "rules.txt",
    "learn-sketch": "rules.txt",
    "learn-value-function": "weights.npz",
    "plan": "plan.txt",
    "solve": ".",
    "score": "",
}
SEEDED_COMMANDS = ("explore", "learn-domain", "learn-value-function", "solve", "score")


def coerce_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _coerce_strings(value: Any) -> Any:
    return list(map(str, coerce_list(value))) if isinstance(value, str | list) else value


def _split_command(command: Any) -> Any:
    return (shlex.split(command) or [""]) if isinstance(command, str) else command


type StringList = Annotated[list[str], BeforeValidator(_coerce_strings)]
type Limit = Annotated[int | float, Field(gt=0, allow_inf_nan=False)]


class _SharedKeys(pydantic.BaseModel, strict=True):
    """The keys that a task inherits from its suite."""

    time_limit: Limit = 300
    memory_limit: Limit = 4000
    seeds: list[NonNegativeInt] = []

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            check_names(table, [field.alias or name for name, field in cls.model_fields.items()], "no key")
        return table


class Task(_SharedKeys):
    """One [[task]] table. Its strings are templates."""

    name: str = ""
    run: str = ""
    command: Annotated[StringList, BeforeValidator(_split_command)] = []
    inputs: StringList = []
    beside: StringList = []
    arguments: StringList = []
    options: dict[str, Any] = {}
    files: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    each: str | list[Any] | dict[str, Any] | None = None
    step: PositiveInt = 1
    cases: StringList = []
    when: str = "always"
    out: str = ""
    columns: StringList = []
    hidden: bool = False

    @property
    def dependencies(self) -> list[str]:
        """The names of the tasks whose output this task reads."""
        option_patterns = (pattern for value in self.files.values() for pattern in coerce_list(value))
        references = map(parse_task_reference, map(str, (*self.inputs, *self.beside, *option_patterns)))
        return list(dict.fromkeys(reference[0] for reference in references if reference))

    def apply_defaults(self, suite: Suite) -> Self:
        defaults = {"name": self.run, "out": COMMAND_TO_DEFAULT_OUTPUT.get(self.run, "")}
        defaults |= suite.model_dump(include={"time_limit", "memory_limit"})
        given = self.model_dump(exclude_unset=True)
        inherits_seeds = self.run in SEEDED_COMMANDS or "{seed}" in str(given)
        return self.model_copy(update=defaults | {"seeds": suite.seeds if inherits_seeds else []} | given)


class Suite(_SharedKeys):
    format: Literal[1] = 1
    title: str = ""
    jobs: PositiveInt | None = None
    compare: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []
    variables: dict[str, Any] = {}
    cases: dict[str, dict[str, Any]] = {}
    task_tables: list[Task] = Field(default=[], alias="task")
    _path: Path
    _tasks: dict[str, Task]

    @property
    def path(self) -> Path:
        return self._path

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks by name, with their defaults applied."""
        return self._tasks


def parse_task_reference(pattern: str) -> tuple[str, str] | None:
    """Return the task name and file pattern of "@task/pattern", or None for any other string."""
    task_name, _, file_pattern = pattern[1:].partition("/")
    return (task_name, file_pattern or "*") if pattern.startswith("@") else None


def read_suite(path: PathLike, time_limit: float | None = None) -> Suite:
    """Read and validate a suite. `time_limit` overrides that of every task."""
    try:
        document = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"not TOML: {error}", path) from None
    try:
        suite = Suite.model_validate({"title": Path(path).stem} | document)
        suite = suite.model_copy(update={"cases": suite.cases or {"": {}}})
        suite._path, suite._tasks = Path(path), _resolve_tasks(suite, time_limit)
    except pydantic.ValidationError as error:
        detail = error.errors()[0]
        keys = [key + 1 if isinstance(key, int) else key for key in detail["loc"]]
        location = " ".join(str(key) for key in keys if key not in ("int", "float", "str"))
        raise InputError(f"{location}: {detail['msg']}, not {detail['input']!r:.40}", path) from None
    except InputError as error:
        raise InputError(str(error), path) from None
    return suite


def _resolve_tasks(suite: Suite, time_limit: float | None) -> dict[str, Task]:
    if not suite.task_tables:
        raise InputError("there is no [[task]]")
    tasks: dict[str, Task] = {}
    for number, table in enumerate(suite.task_tables, 1):
        task = table.apply_defaults(suite).model_copy(update={"time_limit": time_limit} if time_limit else {})
        if bool(task.run) == bool(task.command):
            raise InputError(f"task {number} needs either run or command")
        check_names(filter(None, [task.run]), COMMAND_TO_DEFAULT_OUTPUT, f"task {number}: no command to run")
        if not re.fullmatch(r"[\w.-]+", task.name):
            raise InputError(f"task {number} needs a name of letters, digits, dots and dashes")
        if task.name in tasks:
            raise InputError(f"two tasks are named {task.name}; give each its own name")
        check_names(task.dependencies, tasks, f"task {task.name}: no earlier task")
        check_names(task.cases, suite.cases, f"task {task.name}: no case")
        tasks[task.name] = task
    check_names((name for pair in suite.compare for name in pair), tasks, "compare: no task")
    return tasks


def check_names(names: Iterable[str], known_names: Collection[str], message_prefix: str) -> None:
    """Raise InputError, with the closest match, if one of `names` is not in `known_names`."""
    for name in names:
        if name not in known_names:
            matches = get_close_matches(name, list(known_names), 1)
            listing = ", ".join(known_names) or "none"
            hint = f"did you mean {matches[0]}?" if matches else f"there are: {listing}"
            raise InputError(f"{message_prefix} is named {name!r}; {hint}")
