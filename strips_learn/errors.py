"""Exceptions and statuses of calls that end without a result."""

import re
from enum import StrEnum
from os import PathLike

MAX_WORD_LENGTH = 200
STATUS_FILE_VARIABLE = "STRIPS_LEARN_STATUS_FILE"
"""The environment variable that names a file to which a command without a result writes its Status."""


class Status(StrEnum):
    """How a run ended. The values are stored in the rows of experiments."""

    SOLVED = "solved"
    REFUTED = "refuted"
    STUCK = "stuck"
    UNDECIDED = "undecided"
    TOO_LARGE = "too large"
    OUT_OF_TIME = "out of time"
    OUT_OF_MEMORY = "out of memory"
    ERROR = "error"
    SKIPPED = "skipped"


class StopReason(StrEnum):
    """Why a search ended. The values are stored as `Proof.stopped`."""

    FINISHED = "finished"
    TIME_LIMIT = "time limit"
    INTERRUPTED = "interrupted"


class InputError(Exception):
    """The input is invalid. The message names the file, the line if known, and the cause."""

    status = Status.ERROR

    def __init__(self, cause: str, source: str | PathLike[str] | None = None, line: int | None = None):
        # A cause may quote names from the input, and those can have any length.
        cause = re.sub(rf"(?<!\S)(\S{{{MAX_WORD_LENGTH}}})\S+", r"\1...", cause)
        location = ":".join(str(part) for part in (source, line) if part is not None)
        super().__init__(f"{location}: {cause}" if location else cause)


class InputTooLarge(InputError):
    """The input exceeds the size limit that the message names."""

    status = Status.TOO_LARGE


class NoResult(Exception):
    """The input is valid, but there is no result to return."""

    status = Status.UNDECIDED


class Refuted(NoResult):
    """No answer exists within the bounds and assumptions that the message names."""

    status = Status.REFUTED


class TooManyStates(NoResult):
    """The state space is larger than the limit that the message names."""

    status = Status.TOO_LARGE


class Undecided(NoResult):
    """The data or the search does not determine the answer, which may still exist."""


class WorkerCrashed(NoResult):
    """A worker process died. The message names its exit code or signal."""

    status = Status.ERROR


class OutOfTime(NoResult):
    """The search was stopped before it ended. An answer may still exist."""

    status = Status.OUT_OF_TIME


class Interrupted(OutOfTime):
    """The user stopped the search."""
