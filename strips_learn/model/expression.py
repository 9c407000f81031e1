"""The syntax tree of a description-logic expression."""

from collections.abc import Iterator
from typing import Any, NamedTuple

PREFIX_TO_KIND = {"c": "concept", "r": "role", "b": "Boolean", "n": "numerical"}


class Expression(NamedTuple):
    """A constructor applied to expressions, names and argument positions. `str` returns dlplan text."""

    constructor: str
    arguments: tuple[Any, ...] = ()

    @property
    def kind(self) -> str:
        return PREFIX_TO_KIND[self.constructor[0]]

    @property
    def is_boolean(self) -> bool:
        return self.constructor[0] == "b"

    @property
    def subexpressions(self) -> tuple[Expression, ...]:
        return tuple(argument for argument in self.arguments if isinstance(argument, Expression))

    @property
    def complexity(self) -> int:
        """The number of constructors, as in dlplan."""
        return 1 + sum(part.complexity for part in self.subexpressions)

    def walk(self) -> Iterator[Expression]:
        yield self
        for part in self.subexpressions:
            yield from part.walk()

    def __str__(self) -> str:
        if not self.arguments:
            return self.constructor
        return f"{self.constructor}({','.join(map(str, self.arguments))})"
