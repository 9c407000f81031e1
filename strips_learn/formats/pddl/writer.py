"""Writing PDDL, with every section sorted and long lines wrapped.

The layout is fixed: `results.is_formatted_problem` recognises stored files by comparing their text.
"""

import re
import textwrap
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from strips_learn.errors import InputError
from strips_learn.formats.names import RESERVED_WORDS, generate_pddl_names
from strips_learn.formats.plans import format_action, format_literal
from strips_learn.model import Domain, Literal, Problem
from strips_learn.model.strips import split_type
from strips_learn.model.trajectory import Signature
from strips_learn.utils.grouping import group_pairs
from strips_learn.utils.text import quote_text

LINE_WIDTH = 100

_NAME = re.compile(r"[A-Za-z][-_A-Za-z0-9]*")
_UNIT_COST = Literal(("increase", "(total-cost)", "1"))
_KEYWORDS = RESERVED_WORDS - {"number"}
_UNBREAKABLE = re.compile(r"\(not \([^()]*\)\)|\((?!:)(?:[^()]|\(either [^()]*\))*\)| - ")


def format_domain(domain: Domain) -> str:
    root_type = _choose_root_type(domain)
    literals = [literal for schema in domain.schemas for literal in schema.preconditions]
    # Fast Downward accepts "=" only if some predicate is declared.
    predicates = domain.predicates or ({"unused": ()} if literals else {})
    _validate_names(domain.name, *domain.types, *predicates)
    requirements = {":strips", *([":typing"] if domain.types else []), *_compute_requirements(literals)}
    functions = domain.functions if isinstance(domain, Signature) else {}
    requirements |= {":action-costs"} if functions else set()

    def format_declarations(name_to_types: Mapping[str, tuple[str, ...]]) -> Iterable[str]:
        for name, types in sorted(name_to_types.items(), key=lambda item: item[0].lower()):
            parameters = [(f"?x{number}", type_name) for number, type_name in enumerate(types, 1)]
            yield format_action((name, *_format_parameters(parameters, domain, root_type)))

    lines = [
        f"(define (domain {domain.name})",
        *_format_section(":requirements", sorted(requirements)),
        *_format_types(domain.types, root_type),
        *_format_section(":constants", _format_objects(domain.constants, root_type)),
        *_format_section(":predicates", list(format_declarations(predicates))),
        *_format_section(":functions", [f"{text} - number" for text in format_declarations(functions)]),
    ]
    for index, schema in enumerate(sorted(domain.schemas, key=lambda schema: schema.name)):
        _validate_names(schema.name, *(variable[1:] for variable in schema.variables))
        effects = [*schema.effects, *([_UNIT_COST] if "total-cost" in functions and schema.effects else [])]
        lines += [
            f"    {' ' if index else ''}(:action {schema.name}",
            f"        :parameters ({' '.join(_format_parameters(schema.parameters, domain, root_type))})",
            f"        :precondition {_format_conjunction(schema.preconditions)}",
            f"        :effect {_format_conjunction(effects)}",
            "    )",
        ]
    return _wrap_lines([*lines, ")"])


def format_problem(problem: Problem, domain: Domain) -> str:
    _validate_names(problem.name, domain.name, *domain.constants, *domain.predicates)
    lines = [
        f"(define (problem {problem.name})",
        f"    (:domain {domain.name})",
        *_format_section(":requirements", sorted(_compute_requirements(problem.goal))),
        *_format_section(":objects", _format_objects(problem.objects, _choose_root_type(domain))),
        f"    {format_action((':init', *sorted(map(format_action, problem.init))))}",
        f"    (:goal {_format_conjunction(problem.goal)})",
    ]
    return _wrap_lines([*lines, ")"])


def format_library_domain(domain: object) -> str:
    """Return the text of a domain of the `pddl` package, which omits "either" and prints () as (or )."""
    bare_union = re.compile(r"(?<= - )[^\s?()]+(?: [^\s?()]+)+")
    text = re.sub(r":parameters \(.*", lambda line: bare_union.sub(r"(either \g<0>)", line[0]), str(domain))
    return re.sub(r"(:precondition|:effect) \(or \)", r"\1 (and)", text)


def _validate_names(*names: str) -> None:
    for name in names:
        if name in _KEYWORDS or not _NAME.fullmatch(name):
            cause = "is a keyword" if name in _KEYWORDS else "must be a letter, then letters, digits, - and _"
            raise InputError(f"cannot be written as PDDL: the name {quote_text(name)} {cause}")


def _choose_root_type(domain: Domain) -> str:
    """Return "object", or a new type to replace it if a parameter of that type precedes a typed one.

    Only there must the type be explicit, and the parser of the `pddl` package rejects "- object".
    A signature keeps "object", since existing problems may have objects of that type.
    """
    if isinstance(domain, Signature):
        return "object"
    signatures = list(domain.predicates.values())
    signatures += (tuple(dict(schema.parameters).values()) for schema in domain.schemas)
    if any(first == "object" != second for types in signatures for first, second in pairwise(types)):
        reserved_names = [*domain.types, *domain.predicates]
        return generate_pddl_names(["anything"], reserved_names=reserved_names)["anything"]
    return "object"


def _format_section(keyword: str, items: Collection[str]) -> list[str]:
    return [f"    ({keyword} {' '.join(items)})"] if items else []


def _group_by_type(name_to_type: Mapping[str, str], root_type: str) -> dict[str, list[str]]:
    """Return the sorted names of each type, in order of type."""
    name_types = sorted(name_to_type.items())
    groups = group_pairs((root_type if key == "object" else key, name) for name, key in name_types)
    return dict(sorted(groups.items(), key=lambda item: item[0].lower()))


def _format_types(type_to_parent: Mapping[str, str], root_type: str) -> list[str]:
    """Return one line per parent type, in topological order."""
    if not type_to_parent:
        return []
    pending = _group_by_type(type_to_parent, root_type)
    top_types = {*pending.pop("object", ()), *(pending.keys() - type_to_parent.keys())}
    lines = [f"    (:types {' '.join(sorted(top_types))} - object"]
    while pending:
        children = {child for group in pending.values() for child in group}
        if (parent := min(pending.keys() - children, default=None)) is None:
            raise InputError("cannot be written as PDDL: the types form a cycle")
        lines.append(f"        {' '.join(pending.pop(parent))} - {parent}")
    return [*lines[:-1], f"{lines[-1]})"]


def _format_objects(name_to_type: Mapping[str, str], root_type: str) -> list[str]:
    _validate_names(*name_to_type, *set(name_to_type.values()) - {"object"})
    groups = _group_by_type(name_to_type, root_type)
    untyped = groups.pop("object", [])
    return [f"{' '.join(names)} - {type_name}" for type_name, names in groups.items()] + untyped


def _format_parameters(parameters: Iterable[tuple[str, str]], domain: Domain, root_type: str) -> list[str]:
    items: list[str] = []
    is_last = True
    for variable, type_name in reversed(list(parameters)):
        options = sorted(split_type(root_type if type_name == "object" else type_name))
        if undeclared := set(options).difference(domain.types, domain.types.values(), [root_type]):
            raise InputError(f"cannot be written as PDDL: type {quote_text(min(undeclared))} is not declared")
        text = format_action(("either", *options)) if len(options) > 1 else options[0]
        is_last &= text == "object"  # Only trailing parameters may omit their type.
        items.append(variable if is_last else f"{variable} - {text}")
    return items[::-1]


def _format_conjunction(literals: Iterable[Literal]) -> str:
    conjuncts = list(dict.fromkeys(map(format_literal, literals)))
    return conjuncts[0] if len(conjuncts) == 1 else format_action(("and", *conjuncts))


def _compute_requirements(conditions: Collection[Literal]) -> set[str]:
    requirements = {":equality" for literal in conditions if literal.atom[0] == "="}
    return requirements | {":negative-preconditions" for literal in conditions if not literal.positive}


def _wrap_lines(lines: Iterable[str]) -> str:
    """Join `lines`, breaking long ones between literals and never inside one."""
    wrapper = textwrap.TextWrapper(LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    wrapped = []
    for line in lines:
        wrapper.subsequent_indent = " " * (len(line) - len(line.lstrip()) + 4)
        wrapped += wrapper.wrap(_UNBREAKABLE.sub(lambda match: match[0].replace(" ", "\0"), line))
    return "\n".join(wrapped).replace("\0", " ") + "\n"
