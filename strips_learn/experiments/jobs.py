"""Execution of one run on any machine. A job contains its input files, and its outcome the output files."""

import json
import os
import platform
import re
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from strips_learn import __version__
from strips_learn.errors import STATUS_FILE_VARIABLE, Status

MAX_LOG_BYTES = 1 << 24
MAX_OUTPUT_BYTES = 1 << 30
MAX_FIELD_LENGTH = 2000
PACKAGES = ("python-sat", "clingo", "numpy", "igraph")

_PLAN_COST = re.compile(r"Plan cost: ([0-9]{1,15}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?)\b")


@dataclass(frozen=True)
class Job:
    argv: tuple[str, ...]
    """The command, which starts in the empty directory "out" beside "in"."""
    files: Mapping[str, bytes]
    """The inputs, by their paths below "in"."""
    timeout_seconds: float
    memory_limit_megabytes: float


@dataclass(frozen=True)
class JobOutcome:
    fields: Mapping[str, Any]
    """The measured fields of the row."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The logs, and the output files below "out"."""


def execute_job(job: Job, is_cancelled: Callable[[], bool]) -> JobOutcome | None:
    """Run `job` to completion, or return None once `is_cancelled` is true."""
    is_own_command = job.argv[0] == "strips-learn"
    argv = [argument.replace("{python}", sys.executable) for argument in job.argv]
    if is_own_command:
        argv[:1] = [sys.executable, "-m", "strips_learn"]
    with tempfile.TemporaryDirectory(prefix="strips-learn-", ignore_cleanup_errors=True) as name:
        directory = Path(name)
        (directory / "out").mkdir()
        write_files(job.files, directory / "in")
        request = {
            "argv": argv,
            "directory": name,
            "timeout_seconds": job.timeout_seconds,
            "memory_limit_megabytes": job.memory_limit_megabytes,
        }
        status_file = directory / "status"
        environment = os.environ | {STATUS_FILE_VARIABLE: str(status_file)}
        if (usage := _run_supervisor(request, environment, is_cancelled)) is None:
            return None
        logs = {f"{log}.txt": _read_tail(directory / log) for log in ("stdout", "stderr")}
        stdout, stderr = (log.decode(errors="replace") for log in logs.values())
        has_status = is_own_command and status_file.exists()
        reported_status = Status(status_file.read_text("utf-8")) if has_status else None
        fields = _classify_outcome(usage, stdout, stderr, reported_status)
        fields |= {"host": platform.node(), "versions": get_versions()}
        output_paths = [path for path in sorted((directory / "out").rglob("*")) if path.is_file()]
        if sum(path.stat().st_size for path in output_paths) > MAX_OUTPUT_BYTES:
            cause = f"wrote more than the limit of {MAX_OUTPUT_BYTES >> 30} GiB"
            return JobOutcome(fields | {"status": "error", "message": cause}, logs)
        outputs = {str(path.relative_to(directory)): path.read_bytes() for path in output_paths}
        return JobOutcome(fields, logs | outputs)


def write_files(name_to_bytes: Mapping[str, bytes], directory: Path) -> None:
    for name, content in name_to_bytes.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


@cache
def get_versions() -> dict[str, str]:
    versions = {"strips-learn": __version__, "python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _run_supervisor(
    request: dict[str, Any], environment: Mapping[str, str], is_cancelled: Callable[[], bool]
) -> dict[str, Any] | None:
    command = [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py"))]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, env=environment, start_new_session=True
    ) as supervisor:
        assert supervisor.stdin and supervisor.stdout
        print(json.dumps(request), file=supervisor.stdin, flush=True)
        while not select.select([supervisor.stdout], [], [], 0.1)[0]:
            if is_cancelled():
                return None
        if not (response := supervisor.stdout.read()):
            raise OSError("the supervisor process exited without a response")
        return dict(json.loads(response))


def _read_tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - MAX_LOG_BYTES))
        return file.read()


def _classify_outcome(
    usage: dict[str, Any], stdout: str, stderr: str, reported_status: Status | None
) -> dict[str, Any]:
    """Return the fields of a row. `reported_status` comes from a strips-learn command."""
    exceeded_limit, exit_code = usage.pop("exceeded_limit"), usage["exit"]
    lines = stderr.strip().splitlines() or stdout.strip().splitlines() or [f"exit status {exit_code}"]
    message = next((line for line in reversed(lines) if line.startswith(("no result:", "error:"))), lines[-1])
    try:
        result = json.loads(stdout, parse_constant=str)
    except ValueError, RecursionError:
        result = None
    if exceeded_limit:
        status = Status.OUT_OF_TIME if exceeded_limit == "time" else Status.OUT_OF_MEMORY
        message = f"exceeded the {exceeded_limit} limit"
    elif exit_code == 0:
        status, message = Status.SOLVED, ""
    elif exit_code > 0 and reported_status:
        status = reported_status
    elif re.search(r"MemoryError|bad_alloc", message):  # an uncaught exception of any program
        status = Status.OUT_OF_MEMORY
    else:
        status, message = Status.ERROR, f"ended by signal {-exit_code}" if exit_code < 0 else message
    fields = {
        "cost": _extract_cost(result, stdout),
        "message": message[:500],
        "result": _drop_long_fields(result),
    }
    return {"status": str(status), **usage, **fields}


def _drop_long_fields(result: Any) -> Any:
    """Drop long fields, such as a plan, which remain in the log."""
    if isinstance(result, dict):
        return {key: part for key, part in result.items() if len(str(part)) <= MAX_FIELD_LENGTH}
    return result if len(str(result)) <= MAX_FIELD_LENGTH else None


def _extract_cost(result: Any, stdout: str) -> Any:
    """Return the domain cost, rule complexity or plan length in `result`, or a "Plan cost" in `stdout`."""
    if result is None and (costs := _PLAN_COST.findall(stdout)):
        return int(cost) if (cost := float(costs[-1])).is_integer() else cost
    keys = ("cost", "complexity", "length") if isinstance(result, dict) else ()
    return next((result[key] for key in keys if key in result), None)
