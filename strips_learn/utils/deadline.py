"""Time limits, passed explicitly to everything that can run long."""

import math
import numbers
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from strips_learn.errors import InputError, OutOfTime

GRACE_SECONDS = 0.5


class Deadline:
    """A point in time `seconds` from now. With None it never expires."""

    def __init__(self, seconds: float | None = None):
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds >= 0):
            raise InputError(f"the time limit must be a non-negative number of seconds, not {seconds!r}")
        self.seconds = math.inf if seconds is None else float(seconds)
        self.start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.start

    @property
    def remaining(self) -> float:
        return max(0.0, self.seconds - self.elapsed)

    @property
    def expired(self) -> bool:
        return self.elapsed >= self.seconds

    def check(self, activity: str) -> None:
        """Raise OutOfTime if the deadline has expired. `activity` completes "out of time while ..."."""
        if self.expired:
            raise OutOfTime(f"out of time after {round(self.seconds, 3):g} s while {activity}")

    def enforce(self, activity: str) -> AbstractContextManager[None]:
        """Interrupt a block that never calls `check`, GRACE_SECONDS after the deadline expires."""

        def check() -> None:
            if self.elapsed >= self.seconds + GRACE_SECONDS:
                self.check(activity)

        return nullcontext() if self.seconds == math.inf else poll_periodically(check)


class _TimeoutSignal(BaseException):
    """Derives from BaseException so that `except Exception` in the interrupted code does not catch it."""


@contextmanager
def poll_periodically(check: Callable[[], None]) -> Iterator[None]:
    """Interrupt the block once `check` raises OutOfTime. A no-op except in the main thread on POSIX."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def poll(*_: object) -> None:
        try:
            check()
        except OutOfTime as error:
            raise _TimeoutSignal(*error.args) from None

    handler = signal.signal(signal.SIGALRM, poll)
    timer = signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    try:
        yield
    except _TimeoutSignal as alarm:
        raise OutOfTime(*alarm.args) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
