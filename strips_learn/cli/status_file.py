"""The status of a command without a result, reported to the experiment runner that started it."""

import os
from pathlib import Path

from strips_learn.errors import STATUS_FILE_VARIABLE, Status


def report_status(status: Status) -> None:
    """Write `status` to the file that the environment variable STATUS_FILE_VARIABLE names, if it is set."""
    if path := os.environ.get(STATUS_FILE_VARIABLE):
        Path(path).write_text(status, encoding="utf-8")
