"""Worker processes that can be killed at any time and do not outlive their parent."""

import gc
import multiprocessing
import numbers
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing.connection import Connection, wait
from typing import Any

from strips_learn.errors import InputError, WorkerCrashed
from strips_learn.utils.deadline import Deadline

PROCESS_CONTEXT: Any = multiprocessing.get_context("spawn")
_SPAWN_LOCK = threading.Lock()


def resolve_job_count(jobs: int | None) -> int:
    """Return `jobs` after validation, or the number of available cores if it is None."""
    if jobs is not None:
        if not isinstance(jobs, numbers.Integral) or jobs < 1:
            raise InputError(f"jobs must be an integer of at least 1, not {jobs!r}")
        return int(jobs)
    return os.process_cpu_count() or 1


@contextmanager
def run_workers[Message](
    tasks: Sequence[Callable[[], Iterable[Message]]], deadline: Deadline
) -> Iterator[Iterator[tuple[int, Message]]]:
    """Run each generator function in a process, and provide (index in `tasks`, yielded message) pairs.

    The pairs end when all workers have returned or at `deadline`. A worker's exception is re-raised here.
    """
    processes, pipes = [], {}
    # Daemon processes, such as pool members, may not have children. These workers exit with their parent.
    parent = multiprocessing.current_process()
    was_daemon, parent.daemon = parent.daemon, False
    try:
        for index, task in enumerate(tasks):
            reader, writer = PROCESS_CONTEXT.Pipe(duplex=False)
            processes.append(_start_process(task, writer))
            writer.close()
            pipes[reader] = index
        yield _receive_messages(dict(pipes), processes, deadline)
    finally:
        parent.daemon = was_daemon
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        for pipe in pipes:
            pipe.close()


def _start_process(task: Callable[[], Iterable[Any]], pipe: Connection) -> Any:
    """Fork where that is safe: on Linux, with a single Python thread. Otherwise spawn, which is slower."""
    can_fork = sys.platform == "linux" and len(sys._current_frames()) == 1
    context = multiprocessing.get_context("fork") if can_fork else PROCESS_CONTEXT
    process = context.Process(target=_run_worker, args=(task, pipe), daemon=True)
    if can_fork:
        # The warning also counts the idle thread pools of native libraries, such as BLAS.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process.start()
        return process
    # A module named __main__ is not imported in the child, so the caller's script needs no main guard.
    main_module = sys.modules["__main__"]
    with _SPAWN_LOCK:
        main_spec, main_module.__spec__ = main_module.__spec__, ModuleSpec("__main__", None)
        try:
            process.start()
        finally:
            main_module.__spec__ = main_spec
    return process


def _receive_messages(
    pipes: dict[Any, int], processes: Sequence[Any], deadline: Deadline
) -> Iterator[tuple[int, Any]]:
    while pipes and not deadline.expired:
        pipe: Any
        for pipe in wait(pipes, min(deadline.remaining, 3600)):
            try:
                message = pipe.recv()
            except EOFError, OSError:
                raise _create_exit_error(processes[pipes[pipe]]) from None
            if isinstance(message, StopIteration):
                del pipes[pipe]
            elif isinstance(message, Exception):
                raise message
            else:
                yield pipes[pipe], message


def _create_exit_error(process: Any) -> Exception:
    """Return the error for a worker that died. The kernel's out-of-memory killer sends SIGKILL."""
    process.join()
    if (exit_code := process.exitcode) >= 0:
        return WorkerCrashed(f"a worker process exited with code {exit_code}")
    if -exit_code == signal.SIGKILL:
        return MemoryError("a worker process was killed by SIGKILL")
    return WorkerCrashed(
        f"a worker process was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    )


def _run_worker(task: Callable[[], Iterable[Any]], pipe: Connection) -> None:
    if hasattr(os, "setpgid"):
        # Solvers install their own handlers, so Ctrl-C at a terminal must not reach them at all.
        os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    try:
        for message in task():
            pipe.send(message)
        pipe.send(StopIteration())
    except Exception as error:
        pipe.send(error)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
