"""Coercion of the options of `learn_domain` and `verify`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from operator import index
from typing import Any

from strips_learn.domain_learning.hypothesis_space import Bounds
from strips_learn.errors import InputError
from strips_learn.utils.text import quote_text


def coerce_integer(name: str, value: Any) -> int | None:
    """Convert the parameter `name`, which is None or any integer type, such as numpy's."""
    if value is None:
        return None
    if not isinstance(value, bool):
        with suppress(TypeError):
            return index(value)
    raise InputError(f"{name} must be an integer or None, not {quote_text(repr(value))}")


def coerce_bounds(bounds: Bounds | Mapping[str, int | None] | None) -> Bounds:
    if bounds is None or isinstance(bounds, Bounds):
        return bounds or Bounds()
    if not isinstance(bounds, Mapping):
        raise InputError(f"bounds must be a Bounds or a dict, not a {type(bounds).__name__}")
    names = [field.name for field in fields(Bounds)]
    for name in bounds:
        if name not in names:
            cause = f"bounds has the unknown key {quote_text(str(name))}"
            raise InputError(f"{cause}; the keys are {', '.join(names)}")
    return Bounds(**{name: coerce_integer(f"bounds[{name!r}]", value) for name, value in bounds.items()})
