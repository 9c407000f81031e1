"""Trajectories as S-expressions, in the dialects of AMLGym and of Balyo et al.

(:trajectory (:state (off lamp)) (:action (press lamp)) (:state (lit lamp)))
(trajectory (:objects lamp - light) (:init (off lamp)) (operator: (press lamp)) (:state (lit lamp)))
"""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.formats.s_expressions import quote_expression
from strips_learn.formats.trajectories.builder import AtomIndex, Memo, TrajectoryBuilder
from strips_learn.formats.trajectories.streaming import read_blocks
from strips_learn.model import Action
from strips_learn.model.trajectory import Trajectory

FILE_START = re.compile(r"(?:\s|;.*)*+\(\s*(?::?trajectory(?=\s*[(;])|\(\s*:init\b)", re.IGNORECASE)

_COMMENT = re.compile(r";.*")
_KEYWORD = re.compile(r"\(\s*+(:[\w-]++|operator:|trajectory(?=\s*\()|(?=\(\s*:))")
_ATOM_START = re.compile(r"\s*\(([^()]+)")
_ACTION = re.compile(r"\s*(?:\(([^()]+)\)|([^()]+))\s*")
_NEGATED_ATOM = re.compile(r"\(\s*not\s*\([^()]*\)\s*\)")
_NUMERIC_VALUE = re.compile(r"\(\s*=\s*\(\s*([^\s()]+)[^()]*\)[^()]*\)")


def read_s_expressions(path: Path) -> list[Trajectory]:
    """Return the trajectories of a file, which may hold several one after another."""
    parser = _Parser(path)
    line = 1
    try:
        for keyword, body, line in _split_sections(path):
            parser.parse_section(keyword, body, line)
    except ValueError as error:
        raise InputError(str(error), path, line) from None
    if parser.builder:
        raise InputError(
            "the trajectory is never closed: the file is cut off, or a ')' is missing", path, line
        )
    if parser.function_names - {"total-cost"}:
        names = ", ".join(sorted(parser.function_names))
        warnings.warn(f"{path}: numeric values are outside STRIPS and are ignored: {names}", stacklevel=2)
    return parser.trajectories


def _split_sections(path: Path) -> Iterator[tuple[str, str, int]]:
    """Yield each keyword, the text up to the next keyword, and the line number of the keyword."""
    keyword, parts, line = None, [], 1
    unfinished = ""
    for block in read_blocks(path):
        block = unfinished + _COMMENT.sub("", block).lower()
        # The last "(" may start a keyword that only the next block completes.
        end = max(block.rfind(")") + 1, 0)
        block, unfinished = block[:end], block[end:]
        first, *pieces = _KEYWORD.split(block)
        parts.append(first)
        for next_keyword, next_body in zip(pieces[::2], pieces[1::2], strict=True):
            body = "".join(parts)
            if keyword is not None:
                yield keyword, body, line
            elif body.strip():
                raise InputError(
                    f"expected (:trajectory ...), found {quote_expression(body.strip())}", path, line
                )
            line += body.count("\n")
            keyword, parts = next_keyword, [next_body]
    if keyword is None:
        raise InputError("expected (:trajectory ...)", path, line)
    yield keyword, "".join([*parts, unfinished]), line


class _Parser:
    """Raises ValueError for a malformed section."""

    def __init__(self, path: Path):
        self.path = path
        self.trajectories: list[Trajectory] = []
        self.builder: TrajectoryBuilder | None = None
        self.function_names: set[str] = set()
        self._atom_index = AtomIndex()
        self._text_to_atom = Memo(self._parse_atom)
        self._text_to_action = Memo(self._parse_action)
        self._source: int | None = None
        self._pending_step: tuple[Action, int] | None = None

    def parse_section(self, keyword: str, body: str, line: int) -> None:
        if keyword in (":trajectory", "trajectory", ""):
            if self.builder or body.strip():
                raise ValueError("expected (:state ...) or the ')' that ends the previous trajectory")
            suffix = f"-{len(self.trajectories) + 1}" if self.trajectories else ""
            self.builder = TrajectoryBuilder(self.path.stem + suffix, self.path, self._atom_index)
            self._source = None
            return
        if not (builder := self.builder):
            raise ValueError(f"({keyword} ...) follows the end of the trajectory: is there a ')' too many?")
        body = body.rstrip()
        closing_count = body.count(")") - body.count("(")
        for _ in range(closing_count):
            if closing_count > 2 or not body.endswith(")"):
                raise ValueError(f"unexpected text or ')' after ({keyword} ...)")
            body = body[:-1].rstrip()
        if closing_count < 1:
            raise ValueError(f"({keyword} ...) is never closed: a ')' is missing")
        if keyword in (":state", ":init"):
            self._add_state(builder, body)
        elif keyword in (":action", "operator:", ":operator"):
            if self._source is None or self._pending_step:
                raise ValueError("expected (:state ...) before this action")
            self._pending_step = self._text_to_action[body], line
        elif keyword == ":objects":
            builder.object_types |= _parse_typed_list(body)
        else:
            raise ValueError(
                f"unknown section {quote_expression(keyword)}; expected :objects, :init, :state or :action"
            )
        if closing_count == 2:
            if self._pending_step:
                raise ValueError("expected (:state ...) after this action")
            self.trajectories.append(builder.build_trajectory())
            self.builder = None

    def _add_state(self, builder: TrajectoryBuilder, body: str) -> None:
        if self._source is not None and not self._pending_step:
            raise ValueError("expected (:action ...) between two states")
        try:
            target = builder.add_state(self._parse_atoms(body))
        except ValueError:
            self.function_names.update(_NUMERIC_VALUE.findall(body))
            target = builder.add_state(self._parse_atoms(_NUMERIC_VALUE.sub("", _NEGATED_ATOM.sub("", body))))
        if self._source is not None and self._pending_step:
            builder.add_step(self._source, self._pending_step[0], target, self._pending_step[1])
        self._source, self._pending_step = target, None

    def _parse_atoms(self, body: str) -> frozenset[int]:
        texts = body.split(")")
        if rest := texts.pop().strip():
            raise ValueError(f"expected an atom such as (on a b), found {quote_expression(rest)}")
        return frozenset(map(self._text_to_atom.__getitem__, texts))

    def _parse_atom(self, text: str) -> int:
        if not (match := _ATOM_START.fullmatch(text)) or match[1].isspace():
            raise ValueError(
                f"expected an atom such as (on a b), found {quote_expression(text.strip() + ')')}"
            )
        return self._atom_index[tuple(match[1].split())]

    @staticmethod
    def _parse_action(text: str) -> Action:
        if not (match := _ACTION.fullmatch(text)) or not (words := (match[1] or match[2]).split()):
            raise ValueError(
                f"expected one action such as (stack a b), found {quote_expression(text.strip())}"
            )
        return tuple(words)


def _parse_typed_list(text: str) -> dict[str, str]:
    object_types: dict[str, str] = {}
    names: list[str] = []
    words = iter(text.split())
    for word in words:
        if word not in ("-", "\N{EN DASH}", "\N{EM DASH}"):
            names.append(word)
        elif type_name := next(words, None):
            object_types |= dict.fromkeys(names, type_name)
            names = []
        else:
            raise ValueError("a type is missing after the last '-'")
    if "(" in text:
        raise ValueError("expected names and types in (:objects ...), found a list")
    return object_types | dict.fromkeys(names, "object")
