"""Reading text files, with errors that name the file."""

import os
from pathlib import Path

import webencodings

from strips_learn.errors import InputError

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30
BINARY_SUFFIX_TO_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet workbook; export the sheet as CSV"),
    **dict.fromkeys((".npz", ".npy"), "NumPy data; save a step log with numpy.savez"),
    **dict.fromkeys((".parquet", ".feather", ".h5", ".pkl", ".pickle"), "binary data; save the table as CSV"),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zst", ".zip"), "compressed; decompress it first"),
}


def read_text(path: PathLike) -> str:
    """Read UTF-8, or the encoding that a byte order mark names. Line ends become "\\n"."""
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB", path)
        if advice := BINARY_SUFFIX_TO_ADVICE.get(suffix := Path(path).suffix.lower()):
            raise InputError(f"cannot read a {suffix} file, which is {advice}", path)
        text: str = webencodings.decode(Path(path).read_bytes(), "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", path) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text; save it as UTF-8", path, line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
