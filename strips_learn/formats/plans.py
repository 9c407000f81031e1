"""Plan files: one (action object...) a line. A comment starts with ";"."""

import re

from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.s_expressions import Document, quote_expression
from strips_learn.model import Action, Literal, Plan

_TIMED_STEP = re.compile(
    r"^[ \t]*+(?:\d[\d.]*+[ \t]*+:[ \t]*+)?(\([^()\n]*+\))(?:[ \t]*+\[[^][()\n]*+\])?", re.MULTILINE
)
"""An action with the step number and duration that temporal planners print, as in "0.0: (open box) [1.0]"."""


def format_action(action: Action) -> str:
    return f"({' '.join(action)})"


def format_plan(plan: Plan) -> str:
    return "".join(f"{format_action(action)}\n" for action in plan)


def parse_plan(text: str, source: PathLike | None = None) -> Plan:
    document = Document(_TIMED_STEP.sub(r"\1", text), source)
    plan = []
    for item in document.items:
        words = tuple(word for word in item if isinstance(word, str))
        if isinstance(item, str) or not words or len(words) < len(item) or ":" in "".join(words):
            cause = f"expected (action object...), found {quote_expression(item)}"
            raise document.create_error(cause, document.items, item)
        plan.append(words)
    return tuple(plan)


def read_plan(path: PathLike) -> Plan:
    return parse_plan(read_text(path), path)


def format_literal(literal: Literal) -> str:
    return format_action(literal.atom) if literal.positive else f"(not {format_action(literal.atom)})"
