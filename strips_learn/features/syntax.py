"""Description-logic expressions and their dlplan text.

A concept denotes a set of objects, a role a set of pairs. A feature is a Boolean or a numerical expression.
"""

import re
from typing import Any

from strips_learn.errors import InputError
from strips_learn.model.expression import PREFIX_TO_KIND, Expression

MAX_DEPTH = 50

INFINITY = 2**31 - 1
"""The distance if there is no path."""

# The arguments of each constructor: Concept, Role, either (X), Predicate, Object, position (I).
SIGNATURES = {
    "c_primitive": "PI",
    "c_top": "",
    "c_bot": "",
    "c_one_of": "O",
    "c_not": "C",
    "c_and": "CC",
    "c_or": "CC",
    "c_diff": "CC",
    "c_some": "RC",
    "c_all": "RC",
    "c_equal": "RR",
    "c_subset": "RR",
    "c_projection": "RI",
    "r_primitive": "PII",
    "r_top": "",
    "r_identity": "C",
    "r_not": "R",
    "r_and": "RR",
    "r_or": "RR",
    "r_diff": "RR",
    "r_inverse": "R",
    "r_compose": "RR",
    "r_restrict": "RC",
    "r_til_c": "RC",
    "r_transitive_closure": "R",
    "r_transitive_reflexive_closure": "R",
    "b_nullary": "P",
    "b_empty": "X",
    "b_inclusion": "XX",
    "n_count": "X",
    "n_concept_distance": "CRC",
    "n_sum_concept_distance": "CRC",
    "n_role_distance": "RRR",
    "n_sum_role_distance": "RRR",
}

PRIMITIVE_CONSTRUCTORS = ("c_primitive", "r_primitive", "b_nullary")


def make_expression(constructor: str, *arguments: Expression | str | int) -> Expression:
    return Expression(constructor, arguments)


def parse_expression(text: str, source: str | None = None, line: int | None = None) -> Expression:
    """Parse dlplan text such as `n_count(c_primitive(clear,0))`, ignoring case and whitespace."""
    tokens = re.findall(r"[(),]|[^\s(),]+", text.lower())[::-1]

    def create_error(cause: str) -> InputError:
        return InputError(f"{cause} in {text[:80]!r}", source, line)

    def consume_token(expected: str | None = None) -> str:
        if not tokens:
            raise create_error("unexpected end")
        token = tokens.pop()
        if token != expected if expected else token in "(),":
            raise create_error(
                f"expected {repr(expected) if expected else 'a name'} but found {token[:40]!r}"
            )
        return token

    def parse_argument(letter: str, depth: int) -> Expression | str | int:
        if letter in "PO":
            return consume_token()
        if letter == "I":
            if not re.fullmatch(r"[0-9]{1,4}", position := consume_token()):
                raise create_error(f"expected an argument position but found {position[:40]!r}")
            return int(position)
        part = parse_node(depth + 1)
        allowed = "cr" if letter == "X" else letter.lower()
        if part.constructor[0] not in allowed:
            expected = " or ".join(PREFIX_TO_KIND[prefix] for prefix in allowed)
            raise create_error(f"expected a {expected} but found {part.constructor}")
        return part

    def parse_node(depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise create_error(f"nesting deeper than the limit of {MAX_DEPTH}")
        if (constructor := consume_token()) not in SIGNATURES:
            raise create_error(f"unknown or unsupported constructor {constructor[:40]!r}")
        arguments: list[Any] = []
        for letter in SIGNATURES[constructor]:
            consume_token("," if arguments else "(")
            arguments.append(parse_argument(letter, depth))
        if arguments:
            consume_token(")")
        if constructor == "c_projection" and arguments[1] > 1:
            raise create_error("a role has only the positions 0 and 1")
        if constructor == "b_inclusion" and arguments[0].kind != arguments[1].kind:
            raise create_error("b_inclusion needs two concepts or two roles")
        return make_expression(constructor, *arguments)

    result = parse_node(1)
    if tokens:
        raise create_error(f"unexpected {tokens[-1][:40]!r}")
    return result
