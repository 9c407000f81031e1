"""Reading a domain as a signature, with the numeric functions that its problem files may initialize."""

from strips_learn.formats.files import PathLike
from strips_learn.formats.pddl.reader import parse_domain
from strips_learn.formats.s_expressions import Document, SExpression
from strips_learn.model.strips import join_types
from strips_learn.model.trajectory import Signature


def parse_signature(text: str, source: PathLike | None = None) -> Signature:
    domain = parse_domain(text, source)
    functions = {
        str(declaration[0]): _parse_argument_types(declaration)
        for section in Document(text, source).items[0]
        if section[:1] == [":functions"]
        for declaration in section
        if isinstance(declaration, SExpression) and declaration
    }
    return Signature(**vars(domain), functions=functions)


def _parse_argument_types(declaration: SExpression) -> tuple[str, ...]:
    types: list[str] = []
    untyped_count = 0
    items = iter(declaration[1:])
    for item in items:
        if isinstance(item, str) and item.startswith("-"):
            option = item[1:] or next(items, "object")
            types += [
                option if isinstance(option, str) else join_types(sorted(map(str, option[1:])))
            ] * untyped_count
            untyped_count = 0
        else:
            untyped_count += 1
    return (*types, *["object"] * untyped_count)
