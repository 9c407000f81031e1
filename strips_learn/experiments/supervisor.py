"""A process that runs one command under limits and prints its resource usage as JSON.

It is separate from the runner for two reasons: it kills the command when its stdin closes, however the runner
exits, and a child inherits the peak memory figure of its parent.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from typing import Any

import psutil

POLL_SECONDS = 0.2
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class ProcessTree:
    """A process and every descendant observed so far, with their last measured resource usage."""

    def __init__(self, pid: int):
        self.root = psutil.Process(pid)
        self.cpu_seconds: dict[psutil.Process, float] = {}
        self.peak_bytes = 0

    def measure_usage(self) -> None:
        resident_bytes = 0
        with contextlib.suppress(psutil.Error):
            for process in (self.root, *self.root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    resident_bytes += process.memory_info().rss
                    self.cpu_seconds[process] = sum(process.cpu_times()[:2])
        self.peak_bytes = max(self.peak_bytes, resident_bytes)

    def kill(self) -> None:
        self.measure_usage()
        with contextlib.suppress(OSError):
            os.killpg(self.root.pid, signal.SIGKILL)
        for process in self.cpu_seconds:  # some may have left the group
            with contextlib.suppress(psutil.Error):
                process.kill()


def supervise_command(
    argv: list[str], directory: str, timeout_seconds: float, memory_limit_megabytes: float
) -> dict[str, Any]:
    """Run `argv` in `directory`/out, redirected to `directory`/stdout and `directory`/stderr."""
    start = time.monotonic()
    with open(f"{directory}/stdout", "wb") as stdout, open(f"{directory}/stderr", "wb") as stderr:
        try:
            child = subprocess.Popen(
                argv,
                cwd=f"{directory}/out",
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            stderr.write(f"cannot start {argv[0]}: {getattr(error, 'strerror', error)}".encode())
            return {"exit": 127, "seconds": 0.0, "cpu_seconds": 0.0, "peak_mb": 0.0, "exceeded_limit": None}
    tree, done, abandoned = ProcessTree(child.pid), threading.Event(), threading.Event()
    exit_record: list[Any] = []

    def wait_for_child() -> None:
        exit_record.extend((*os.wait4(child.pid, 0)[1:], time.monotonic() - start))
        done.set()

    def wait_for_runner() -> None:
        os.read(0, 1)
        abandoned.set()
        done.set()

    wait_thread = threading.Thread(target=wait_for_child)
    wait_thread.start()
    threading.Thread(target=wait_for_runner, daemon=True).start()
    exceeded_limit = None
    while not exceeded_limit and not done.wait(min(POLL_SECONDS, start + timeout_seconds - time.monotonic())):
        tree.measure_usage()
        if tree.peak_bytes > memory_limit_megabytes * 1e6:
            exceeded_limit = "memory"
        elif time.monotonic() >= start + timeout_seconds:
            exceeded_limit = "time"
    tree.kill()
    wait_thread.join()
    if abandoned.is_set():
        shutil.rmtree(directory, ignore_errors=True)
        sys.exit(1)
    status, usage, elapsed = exit_record
    child.returncode = os.waitstatus_to_exitcode(status)
    peak = max(tree.peak_bytes, usage.ru_maxrss * MAXRSS_BYTES) / 1e6
    return {
        "exit": child.returncode,
        "seconds": round(elapsed, 3),
        "cpu_seconds": round(max(usage.ru_utime + usage.ru_stime, sum(tree.cpu_seconds.values())), 3),
        "peak_mb": round(peak, 1),
        "exceeded_limit": exceeded_limit or ("memory" if peak > memory_limit_megabytes else None),
    }


if __name__ == "__main__":
    print(json.dumps(supervise_command(**json.loads(sys.stdin.readline()))))
