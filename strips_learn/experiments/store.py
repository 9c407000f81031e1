"""The directory of finished runs, each stored atomically under a digest of its inputs."""

import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from strips_learn import __version__
from strips_learn.errors import InputError
from strips_learn.experiments.jobs import Job, JobOutcome, write_files
from strips_learn.experiments.runs import ImplicitInput, RepeatedOption, Run, TaskOutput
from strips_learn.experiments.suite import FORMAT_VERSION
from strips_learn.experiments.templates import find_matching_files
from strips_learn.formats.output import check_writable

type Row = dict[str, Any]

_SCRIPT = re.compile(r"/.*?\.(?:py|sh)(?=:|$)")
_MEASURED_FIELDS = ("status", "seconds", "cpu_seconds", "peak_mb")
_OUTCOME_FIELDS = (*_MEASURED_FIELDS, "cost", "exit", "message", "result", "host", "versions")


def build_row(run: Run, fields: Mapping[str, Any], command: str = "", directory: str = "") -> Row:
    options = {key: value for key, value in run.grid_point.items() if key != "seed"}
    return {
        "format": FORMAT_VERSION,
        "task": run.task.name,
        "case": run.case,
        "item": run.item,
        "options": json.loads(json.dumps(options, default=str)),
        "seed": run.grid_point.get("seed"),
        **{key: fields.get(key) for key in _OUTCOME_FIELDS},
        "time_limit": run.task.time_limit,
        "memory_limit": run.task.memory_limit,
        "command": command,
        "folder": directory,
    }


@dataclass(frozen=True)
class PreparedRun:
    """A run whose inputs all exist."""

    run: Run
    argv: tuple[str, ...]
    files: Mapping[str, Path]
    directory: str
    program_digests: Mapping[str, str]
    """The digest of the executable, and of each script that the command names by its absolute path."""

    def build_job(self) -> Job:
        files = {name: path.read_bytes() for name, path in self.files.items()}
        return Job(self.argv, files, self.run.kill_timeout_seconds, self.run.task.memory_limit)


class RunStore:
    def __init__(self, root: Path):
        self.root = root
        self._digests: dict[Path, str] = {}

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        check_writable(self.root / "runs", is_directory=True)
        (self.root / "runs").mkdir(parents=True, exist_ok=True)
        with (self.root / "runs" / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError("another experiment is running in this directory", self.root) from None
            yield

    def prepare_run(self, run: Run, rows: Mapping[Run, Row]) -> PreparedRun:
        """Resolve the input files of `run` from the `rows` of its dependencies, or raise InputError."""
        argv: list[str] = []
        files: dict[str, Path] = {}
        directories: dict[Path, int] = {}
        for argument in run.argv:
            if isinstance(argument, str):
                argv.append(argument)
                continue
            source = argument.files if isinstance(argument, RepeatedOption | ImplicitInput) else argument
            paths = self._find_task_outputs(source, run, rows) if isinstance(source, TaskOutput) else [source]
            for path in paths:
                name = f"{directories.setdefault(path.parent, len(directories) + 1)}/{path.name}"
                files[name] = path
                if isinstance(argument, RepeatedOption):
                    argv.append(argument.option)
                if not isinstance(argument, ImplicitInput):
                    argv.append(f"../in/{name}")
        digests = {name: self._compute_digest(path) for name, path in files.items()}
        limits = [float(run.task.time_limit), float(run.task.memory_limit)]
        identity = [FORMAT_VERSION, __version__, run.name, argv, limits, digests]
        key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        name_prefix = "-".join(re.findall(r"[A-Za-z0-9_]+", run.name))[:100]
        return PreparedRun(run, tuple(argv), files, f"runs/{name_prefix}-{key}", self._digest_programs(argv))

    def _digest_programs(self, argv: list[str]) -> dict[str, str]:
        scripts = (Path(match[0]) for argument in argv if (match := _SCRIPT.match(argument)))
        executable = argv[0] != "strips-learn" and shutil.which(argv[0])
        paths = [*scripts, *([Path(executable)] if executable else [])]
        return {
            f"sha256 {path.name}": self._compute_digest(path)
            for path in paths
            if path.is_file() and os.access(path, os.R_OK)
        }

    def _find_task_outputs(self, output: TaskOutput, run: Run, rows: Mapping[Run, Row]) -> list[Path]:
        producers = (dependency for dependency in run.dependencies if dependency.task.name == output.task)
        patterns = (f"{rows[producer]['folder']}/out/{output.pattern}" for producer in producers)
        return find_matching_files(patterns, self.root)

    def _compute_digest(self, path: Path) -> str:
        if path not in self._digests:
            with path.open("rb") as file:
                self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digests[path]

    def load_row(self, prepared: PreparedRun) -> Row | None:
        try:
            row = json.loads((self.root / prepared.directory / "row.json").read_bytes())
        except FileNotFoundError, ValueError:
            return None
        if not isinstance(row, dict) or not row.keys() >= build_row(prepared.run, {}).keys():
            return None
        versions, digests = row["versions"] or {}, prepared.program_digests
        is_stale = any(versions.get(name, digest) != digest for name, digest in digests.items())
        return None if is_stale else row

    def save_outcome(self, prepared: PreparedRun, outcome: JobOutcome) -> Row:
        row = build_row(prepared.run, outcome.fields, shlex.join(prepared.argv), prepared.directory)
        row["versions"] = {**prepared.program_digests, **(row["versions"] or {})}
        temporary, target = self.root / "runs" / ".draft", self.root / prepared.directory
        shutil.rmtree(temporary, ignore_errors=True)
        write_files({**outcome.files, "row.json": json.dumps(row).encode()}, temporary)
        shutil.rmtree(target, ignore_errors=True)
        temporary.rename(target)
        for path in outcome.files:
            self._digests.pop(target / path, None)
        return row
