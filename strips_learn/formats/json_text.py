"""Parsing JSON, with errors that name the file and line."""

import json
import re
from typing import Any

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike
from strips_learn.utils.text import quote_text

_STRING_OR_BRACE = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')


def parse_json(text: str, path: PathLike) -> Any:
    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            for key, value in pairs:
                if value is not record[key] and value != record[key]:
                    cause = f"an object has the key {quote_text(key)} twice, with different values"
                    raise InputError(cause, path, _find_repeated_key_line(text, key))
        return record

    try:
        return json.loads(text, object_pairs_hook=build_object)
    except json.JSONDecodeError as error:
        cause = "not JSON" if text[error.pos :].strip() and "Unterminated" not in error.msg else "cut off"
        raise InputError(f"{cause}: {error.msg}", path, error.lineno) from None
    except RecursionError, ValueError:
        raise InputError("nested too deeply, or a number is too long", path) from None


def _find_repeated_key_line(text: str, key: str) -> int | None:
    """Return the line on which an object first repeats `key`."""
    has_key: list[bool] = []  # for each enclosing object
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "{":
            has_key.append(False)
        elif token[0] == "}":
            has_key.pop()
        elif token[2] and json.loads(token[1]) == key:
            if has_key[-1]:
                return text.count("\n", 0, token.start()) + 1
            has_key[-1] = True
    return None
