"""Grounding the encoding with the user's rules, and mapping clingo's errors to their source lines."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files

from clingo import Control, MessageCode, Symbol, ast
from clingo.core import Logger

from strips_learn.errors import InputError

_MAX_THREADS = 12
"""Later solvers of clingo's portfolio cannot take the domain heuristic."""
_DIRECTIVES = re.compile("#include|#script")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_MESSAGE = re.compile(r"<\w+>:(\d+):[-\d:]+ \w+: ")


class AspProgram:
    """The encoding and the rules files, with consecutive line numbers because clingo gets no file names."""

    def __init__(self, rules: Mapping[str, str], seed: int, jobs: int):
        thread_count = min(jobs, _MAX_THREADS)
        self._arguments = [f"--seed={seed % 2**31}", f"--parallel-mode={thread_count}", "--heuristic=domain"]
        self._texts = [files("strips_learn.encodings").joinpath("domain.lp").read_text(encoding="utf-8")]
        if not rules:
            self._texts.append("symmetric(slots; predicates; signs).")
        self._line_offsets: dict[str, int] = {}
        for name, text in rules.items():
            self._line_offsets[name] = self._texts[-1].count("\n") + 1
            self._texts.append("\n" * self._line_offsets[name] + text.removeprefix("\ufeff"))
            self._check_syntax(self._texts[-1])

    def ground(self, facts: Iterable[Symbol]) -> Control:
        with self._translate_errors() as logger:
            control = Control(self._arguments, logger=logger)
            with control.backend() as backend:
                for fact in facts:
                    backend.add_rule([backend.add_atom(fact)])
            for text in self._texts:
                control.add("base", [], text)
            control.ground([("base", [])])
        return control

    def _check_syntax(self, text: str) -> None:
        """Parse a copy of `text` in which directives and non-ASCII characters are lexer errors.

        Clingo would read included files while parsing, and truncates multibyte characters in its messages.
        """
        if "\0" in text:
            line = text.partition("\0")[0].count("\n") + 1
            raise self._create_error("a NUL character; save the file as UTF-8", line)
        sanitized = _NOT_ASCII.sub("`", _DIRECTIVES.sub("#refused", text))
        statements: list[ast.AST] = []
        with self._translate_errors() as logger:
            ast.parse_string(sanitized, statements.append, logger=logger)
        for statement in statements:
            is_program = statement.ast_type == ast.ASTType.Program
            if is_program and (statement.name != "base" or statement.parameters):
                raise self._create_error("only #program base is grounded", statement.location.begin.line)

    @contextmanager
    def _translate_errors(self) -> Iterator[Logger]:
        """Clingo drops a rule with a misspelt atom or an undefined term. Here its warnings are errors."""
        messages: list[tuple[MessageCode, str]] = []
        failure = None
        try:
            yield lambda code, message: messages.append((code, message))
        except RuntimeError as error:
            failure = error
            messages.append((MessageCode.RuntimeError, str(error)))
        for _, message in sorted(messages, key=lambda entry: entry[0] != MessageCode.RuntimeError):
            for line in map(int, _MESSAGE.findall(message)):
                if any(line > offset for offset in self._line_offsets.values()):
                    raise self._create_error(_describe_clingo_message(message), line) from None
        if failure:
            raise failure

    def _create_error(self, cause: str, line: int) -> InputError:
        offset, name = max((offset, name) for name, offset in self._line_offsets.items() if offset < line)
        last = self._texts[-1].rstrip().count("\n") + 1
        return InputError(cause, name, max(1, min(line, last) - offset))


def _describe_clingo_message(message: str) -> str:
    if "unexpected #refused" in message:
        return "#include and #script are not allowed in a rules file"
    if re.search("lexer error, unexpected `", message):
        return "a character that clingo allows only in strings and comments"
    if unsafe := re.findall(r"note: '(\w+)' is unsafe", message):
        return f"unsafe variables: {', '.join(unsafe)}"
    return " ".join(_MESSAGE.sub("", message).split())[:200]
