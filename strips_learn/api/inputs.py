"""Coercion of paths and of other libraries' objects to domains and problems."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from strips_learn.errors import InputError
from strips_learn.formats.pddl import parse_domain, parse_problem, read_domain, read_problem
from strips_learn.model import Domain, Problem
from strips_learn.model.compatibility import find_incompatibility
lazy from strips_learn.formats.pddl.writer import format_library_domain
lazy from strips_learn.formats.unified_planning import UnifiedPlanningConverter

type DomainLike = Any
"""A path, a Domain, a `pddl` domain, or a unified-planning problem, which holds its domain."""
type ProblemLike = Any
"""A path, a Problem, a `pddl` problem, or a unified-planning problem."""


def coerce_domain(domain: DomainLike) -> Domain:
    if isinstance(domain, Domain):
        return domain
    if isinstance(domain, str | os.PathLike):
        return read_domain(domain)
    if _is_from_package(domain, "pddl"):
        return parse_domain(format_library_domain(domain), "pddl object")
    if _is_from_package(domain, "unified_planning"):
        return UnifiedPlanningConverter(domain).convert_domain()
    raise InputError(f"expected a domain or its path, not a {type(domain).__name__}")


def coerce_problem(problem: ProblemLike, domain: Domain) -> Problem:
    """Raises InputError unless `problem` has only the predicates, types and argument types of `domain`."""
    if isinstance(problem, str | os.PathLike):
        return read_problem(problem, domain)
    if _is_from_package(problem, "pddl"):
        problem = parse_problem(str(problem), domain, "pddl object")
    elif _is_from_package(problem, "unified_planning"):
        problem = UnifiedPlanningConverter(problem).convert_problem(domain)
    elif not isinstance(problem, Problem):
        raise InputError(f"expected a problem or its path, not a {type(problem).__name__}")
    if incompatibility := find_incompatibility(problem, domain):
        raise InputError(incompatibility[1], f"problem {problem.name}")
    return problem


def coerce_problem_with_goal(problem: ProblemLike, domain: Domain) -> Problem:
    """Like `coerce_problem`, but reject an empty goal, which the learners write for an unknown goal."""
    result = coerce_problem(problem, domain)
    if not result.goal:
        source = problem if isinstance(problem, str | os.PathLike) else None
        raise InputError(f"problem {result.name} has no goal: put at least one literal in its :goal", source)
    return result


def coerce_list(items: Any) -> list[Any]:
    """Convert an iterable to a list, or wrap a single item. A string or a networkx graph is a single item."""
    is_single = isinstance(items, str) or hasattr(items, "is_directed") or not isinstance(items, Iterable)
    return [items] if is_single else list(items)


def validate_counts(**counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"{name} must be a positive integer, not {count!r}")


def _is_from_package(value: object, package: str) -> bool:
    """Inspect the class of `value`, because importing `package` for an isinstance test is slow."""
    return any(base.__module__.partition(".")[0] == package for base in type(value).__mro__)
