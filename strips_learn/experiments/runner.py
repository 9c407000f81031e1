"""Running a suite, and writing its results."""

import json
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from strips_learn.errors import InputError, Interrupted
from strips_learn.experiments import tables
from strips_learn.experiments.html_report import format_page
from strips_learn.experiments.plots import draw_plots
from strips_learn.experiments.runs import plan_runs
from strips_learn.experiments.scheduler import RunScheduler
from strips_learn.experiments.store import Row, RunStore
from strips_learn.experiments.suite import Suite, check_names, read_suite
from strips_learn.experiments.worker_pools import WorkerPool, open_dask_pool, open_local_pool
from strips_learn.formats.files import PathLike
from strips_learn.formats.manifest import MANIFEST_FILE
from strips_learn.formats.output import OutputDirectory

RESULT_FILES = ("results.jsonl", "results.csv", "summary.md", "summary.tex", "report.html")
WRITE_TIME_FRACTION = 0.02
"""The fraction of the elapsed time that refreshing the result files may take."""

type ProgressCallback = Callable[[int, int, str, Row], None]


@dataclass(frozen=True)
class ExperimentResult:
    rows: tuple[Row, ...]
    """One row for each run, in suite order."""
    reused: int
    """The number of rows that were already stored."""
    summary: str
    """Markdown tables."""


def experiment(
    suite: PathLike,
    *,
    out: PathLike,
    scheduler: str | None = None,
    jobs: int | None = None,
    variables: Mapping[str, Any] | None = None,
    cases: Collection[str] = (),
    tasks: Collection[str] = (),
    time_limit: float | None = None,
    retry: Collection[str] = (),
    progress: ProgressCallback | None = None,
) -> ExperimentResult:
    """Execute the runs of `suite` that the directory `out` lacks, and write the results there.

    `jobs` runs execute in parallel, locally or on the Dask `scheduler`. `cases` and `tasks` select runs,
    `time_limit` overrides that of every task, and stored runs with a status in `retry` are repeated.
    `progress` receives the finished and total run counts, and the name and row of the latest run.
    """
    if (jobs is not None and jobs < 1) or (time_limit is not None and not time_limit > 0):
        raise InputError("jobs and time_limit must be above 0")
    check_names(retry, tables.STATUSES, "no status")
    parsed_suite = read_suite(suite, time_limit)
    runs = plan_runs(parsed_suite, variables or {}, cases, tasks)
    # An experiment that wrote no manifest is recognized by its lock file.
    has_runs = Path(out, "runs", ".lock").exists() and not Path(out, MANIFEST_FILE).exists()
    output = OutputDirectory(out, "experiment", [suite], lambda path: has_runs)
    output.reserve(RESULT_FILES)
    store = RunStore(Path(out))
    try:
        with store.acquire_lock():
            run_scheduler = RunScheduler(runs, store, retry)
            try:
                if not run_scheduler.is_finished:
                    local_jobs = jobs or parsed_suite.jobs
                    context = open_dask_pool(scheduler, jobs) if scheduler else open_local_pool(local_jobs)
                    with context as pool:
                        _execute_runs(parsed_suite, run_scheduler, pool, output, progress)
            except KeyboardInterrupt:
                cause = f"interrupted after {len(run_scheduler.rows)} of {len(runs)} runs"
                raise Interrupted(f"{cause}; the same command resumes") from None
            finally:
                if run_scheduler.rows:
                    _write_results(parsed_suite, run_scheduler, output)
    except OSError as error:
        raise InputError(str(error.strerror or error), error.filename or out) from None
    rows = run_scheduler.get_ordered_rows()
    summary = tables.format_summary(parsed_suite, rows)
    return ExperimentResult(tuple(rows), run_scheduler.reused_count, summary)


def _execute_runs(
    suite: Suite,
    run_scheduler: RunScheduler,
    pool: WorkerPool,
    output: OutputDirectory,
    progress: ProgressCallback | None,
) -> None:
    next_write_time, is_stale = 0.0, False
    for finished_runs in run_scheduler.execute_runs(pool):
        is_stale = is_stale or bool(finished_runs)
        if is_stale and (now := time.monotonic()) >= next_write_time:
            _write_results(suite, run_scheduler, output)
            next_write_time, is_stale = now + (time.monotonic() - now) / WRITE_TIME_FRACTION, False
        if progress:
            for run in finished_runs:
                progress(len(run_scheduler.rows), len(run_scheduler.runs), run.name, run_scheduler.rows[run])


def _write_results(suite: Suite, run_scheduler: RunScheduler, output: OutputDirectory) -> None:
    rows = run_scheduler.get_ordered_rows()
    plots = draw_plots(suite, tables.filter_visible_rows(suite, rows))
    texts = (
        "".join(f"{json.dumps(row)}\n" for row in rows),
        tables.format_csv(rows),
        tables.format_summary(suite, rows),
        tables.format_latex_summary(suite, rows),
        format_page(suite, rows, len(run_scheduler.runs), plots.values()),
    )
    plot_files = {f"plot-{stem}.svg": text for stem, text in plots.items()}
    output.write(dict(zip(RESULT_FILES, texts, strict=True)) | plot_files)
