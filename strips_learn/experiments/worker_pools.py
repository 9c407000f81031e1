"""Worker pools: local threads, or the workers of a Dask scheduler."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

lazy from distributed import Client, get_worker

from strips_learn.errors import InputError, NoResult
from strips_learn.experiments.jobs import Job, JobOutcome, execute_job

CONNECT_TIMEOUT_SECONDS = 10
MAX_QUEUED_CLUSTER_JOBS = 256


class WorkerPool(NamedTuple):
    submit: Callable[[Job], Future]
    capacity: int
    """The maximum number of submitted, unfinished jobs."""


@contextmanager
def open_local_pool(jobs: int | None) -> Iterator[WorkerPool]:
    jobs = jobs or os.process_cpu_count() or 1
    cancelled = threading.Event()
    with ThreadPoolExecutor(jobs) as threads:
        try:
            yield WorkerPool(lambda job: threads.submit(execute_job, job, cancelled.is_set), jobs)
        finally:
            cancelled.set()


@contextmanager
def open_dask_pool(address: str, jobs: int | None) -> Iterator[WorkerPool]:
    """Connect to the scheduler at `address`, which reassigns the jobs of a failed worker."""
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError("dask is not installed; it comes with the extra [cluster]") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the scheduler: {error}", address) from None
    with client:
        executor, capacity = client.get_executor(pure=False), jobs or MAX_QUEUED_CLUSTER_JOBS
        yield WorkerPool(lambda job: executor.submit(_execute_on_worker, job), capacity)


def _execute_on_worker(job: Job) -> JobOutcome | None:
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return execute_job(job, lambda: task.state == "cancelled" or worker.status.name in ("closing", "closed"))


def get_outcome(future: Future) -> JobOutcome | None:
    """Return the outcome, or None if the job was cancelled. Raise NoResult if the pool failed."""
    try:
        outcome: JobOutcome | None = future.result()
    except Exception as error:
        if type(error).__name__ == "KilledWorker":
            return JobOutcome({"status": "error", "message": "every worker that ran it died"})
        cause = f"{type(error).__name__}: {error}".rstrip(": ")
        raise NoResult(f"runs cannot be executed ({cause}); finished ones are kept") from error
    return outcome
