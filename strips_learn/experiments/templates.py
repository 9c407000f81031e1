"""Expansion of a suite's templates and glob patterns."""

import glob
import re
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from strips_learn.errors import InputError
from strips_learn.experiments.suite import check_names, coerce_list

_VARIABLE = re.compile(r"\{\{|\}\}|\{([A-Za-z_][\w-]*)\}")
MAX_DEPTH = 20
MAX_EXPANSIONS = 100_000


class Verbatim(str):
    """A string, such as a path, in which braces and glob characters are literal."""


class UnsetVariableError(InputError):
    """A variable that the suite declares empty, and that the caller did not set."""


def expand_template(
    template: Any, values: Mapping[str, Any], *, is_glob: bool = False, depth: int = 0
) -> Any:
    """Substitute `values` for each {variable}. A list value expands to one string for each element.

    A template that is a single variable keeps the type of its value. `is_glob` escapes Verbatim values.
    """
    if depth > MAX_DEPTH:
        raise InputError(f"variables are cyclic, or nested more than {MAX_DEPTH} deep")
    if isinstance(template, list | tuple):
        parts = (expand_template(part, values, is_glob=is_glob, depth=depth) for part in template)
        return [value for part in parts for value in coerce_list(part)]
    if isinstance(template, Verbatim):
        return glob.escape(template) if is_glob else template
    if not isinstance(template, str):
        return template
    names = list(dict.fromkeys(filter(None, _VARIABLE.findall(template))))
    check_names(names, values, "no variable")
    for name in names:
        if values[name] == "":
            raise UnsetVariableError(f"the variable {name} has no value; give it one, as in --set {name}=...")
    resolved = [expand_template(values[name], values, is_glob=is_glob, depth=depth + 1) for name in names]
    if names and template == f"{{{names[0]}}}":
        return resolved[0]
    if prod(len(coerce_list(value)) for value in resolved) > MAX_EXPANSIONS:
        raise InputError(f"{template[:80]!r} expands to more than {MAX_EXPANSIONS:,} strings")
    bindings = (dict(zip(names, choice, strict=True)) for choice in product(*map(coerce_list, resolved)))
    expansions = [_substitute_variables(template, binding) for binding in bindings]
    return expansions if any(isinstance(value, list) for value in resolved) else expansions[0]


def _substitute_variables(template: str, values: Mapping[str, Any]) -> str:
    return _VARIABLE.sub(lambda match: str(values[match[1]]) if match[1] else match[0][0], template)


def find_matching_files(patterns: Iterable[str], directory: Path) -> list[Path]:
    """Return the matches of each pattern in natural order. "!pattern" removes earlier matches."""
    files: list[Path] = []
    for pattern in patterns:
        names = glob.glob(pattern.removeprefix("!"), root_dir=directory, recursive=True)
        paths = (directory / name for name in sorted(names, key=_get_natural_sort_key))
        matches = [path for path in paths if path.is_file()]
        if not matches:
            raise InputError(f"no file matches {directory / pattern.removeprefix('!')}")
        if pattern.startswith("!"):
            excluded = set(matches)
            files = [file for file in files if file not in excluded]
        else:
            files += matches
    return files


def _get_natural_sort_key(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
