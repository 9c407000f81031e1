"""S-expressions with source offsets, so that an error can name its line."""

import re
from collections.abc import Iterator

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike

MAX_NESTING = 100
MAX_CHARACTERS = 1 << 26

_COMMENT = re.compile(r";.*")
_find_words = re.compile(r"[^\s()]+").finditer
# A flat list is a single token, since a large problem consists almost entirely of flat lists.
_TOKEN = re.compile(r"\(([^()]*)\)|[()]|[^\s()]+")


type Item = str | SExpression


class SExpression(list[Item]):
    """The items of a parenthesised list, whose opening parenthesis is at `offset`."""

    __slots__ = ("offset",)
    offset: int


def walk_expressions(expression: SExpression) -> Iterator[SExpression]:
    """Yield the lists inside `expression`, at any depth, in the order of the text."""
    for item in expression:
        if isinstance(item, SExpression):
            yield item
            yield from walk_expressions(item)


def quote_expression(item: Item) -> str:
    """Return a truncated quotation of `item` for a message."""
    if not isinstance(item, str):
        words = [part if isinstance(part, str) else "(...)" for part in item[:6]]
        item = f"({' '.join(words)}{' ...' if len(item) > 6 else ''})"
    return repr(item if len(item) <= 60 else f"{item[:60]}...")


class Document:
    """The top-level `items` of a text, without comments, and in lower case unless `keep_case` is set."""

    def __init__(self, text: str, source: PathLike | None, keep_case: bool = False):
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"longer than the limit of {MAX_CHARACTERS:,} characters", source)
        self.source = source
        # Competition files have variables that touch the word before them: (aircraft?a).
        self.text = _COMMENT.sub("", text if keep_case else text.lower()).replace("?", " ?")
        self.items = current = SExpression()
        current.offset = 0
        enclosing: list[SExpression] = []
        for match in _TOKEN.finditer(self.text):
            if (words := match[1]) is not None:
                flat = SExpression(words.split())
                flat.offset = match.start()
                current.append(flat)
            elif match[0] == "(":
                enclosing.append(current)
                current = SExpression()
                current.offset = match.start()
                enclosing[-1].append(current)
                if len(enclosing) >= MAX_NESTING:
                    raise self.create_error(f"nested deeper than the limit of {MAX_NESTING} levels", current)
            elif match[0] != ")":
                current.append(match[0])
            elif enclosing:
                current = enclosing.pop()
            else:
                raise InputError("this ')' closes nothing", source, self._get_line_number(match.start()))
        if enclosing:
            unclosed = self.find_unclosed(current)
            cause = f"{quote_expression(unclosed)} is never closed: a ')' is missing"
            raise self.create_error(cause, unclosed)

    def find_unclosed(self, innermost: SExpression) -> SExpression:
        """Return the list that lacks a ")", given the `innermost` one that is open at the end of the text."""
        return innermost

    def create_error(self, cause: str, enclosing: SExpression, item: Item | None = None) -> InputError:
        """Return an error at the line of `item`, which is in `enclosing`, or else at that of `enclosing`."""
        offset = item.offset if isinstance(item, SExpression) else enclosing.offset
        if isinstance(item, str):
            words = _find_words(self.text, offset)
            offset = next((word.start() for word in words if word[0] == item), offset)
        return InputError(cause, self.source, self._get_line_number(offset))

    def _get_line_number(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1
