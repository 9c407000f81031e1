"""Errors for unknown names, with suggestions."""

from collections.abc import Iterable
from difflib import get_close_matches

from strips_learn.errors import InputError
from strips_learn.utils.text import quote_text

MAX_LISTED_NAMES = 12


def create_unknown_name_error(category: str, name: str, known: Iterable[str]) -> InputError:
    """Return an error that lists `known` or, if there are many, the closest matches of `name`."""
    names = sorted(known)
    if len(names) > MAX_LISTED_NAMES:
        nearest = get_close_matches(name[:100], names[:10_000], MAX_LISTED_NAMES, cutoff=0)
        return InputError(f"no {category} is named {quote_text(name)}; the nearest are {', '.join(nearest)}")
    return InputError(f"no {category} is named {quote_text(name)}; there are {', '.join(names) or 'none'}")
