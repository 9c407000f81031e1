"""Reading text in blocks, so that memory does not grow with the size of the file."""

import io
from collections.abc import Iterator
from functools import partial

import webencodings

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike

BLOCK_BYTES = 1 << 20


def read_blocks(path: PathLike) -> Iterator[str]:
    """Yield the text that `read_text` returns, in blocks of whole lines."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    pending: list[str] = []
    line = 1
    try:
        with open(path, "rb") as file:
            chunks = iter(partial(file.read, BLOCK_BYTES), b"")
            for text in webencodings.iter_decode(chunks, "utf-8", errors="strict")[0]:
                lines, separator, rest = newlines.decode(text).rpartition("\n")
                if separator:
                    line += lines.count("\n") + 1
                    yield "".join([*pending, lines, separator])
                    pending.clear()
                pending.append(rest)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", path) from None
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError("not UTF-8 text; save it as UTF-8", path, line) from None
    yield "".join(pending) + newlines.decode("", final=True)
