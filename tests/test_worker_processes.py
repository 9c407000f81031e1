import os
import signal
import sys
from functools import partial

import pytest

from strips_learn.errors import WorkerCrashed
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.worker_processes import run_workers


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("task", "error_type", "message"),
    [
        (partial(os._exit, 7), WorkerCrashed, "exited with code 7"),
        (partial(signal.raise_signal, signal.SIGTERM), WorkerCrashed, "signal 15"),
        (partial(signal.raise_signal, 9), MemoryError, "SIGKILL"),
    ],
)
def test_worker_death_names_its_cause(task, error_type, message):
    with pytest.raises(error_type, match=message), run_workers([task], Deadline()) as messages:
        list(messages)
