"""Execution of runs in dependency order, reusing stored results."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter

from strips_learn.errors import InputError
from strips_learn.experiments.runs import Run
from strips_learn.experiments.store import PreparedRun, Row, RunStore, build_row
from strips_learn.experiments.worker_pools import WorkerPool, get_outcome

POLL_INTERVAL_SECONDS = 0.5


class RunScheduler:
    """Executes the `runs` that `store` lacks, or holds with a status in `retry`."""

    def __init__(self, runs: Sequence[Run], store: RunStore, retry: Collection[str] = ()):
        self.runs, self.store, self.retry = runs, store, retry
        self.rows: dict[Run, Row] = {}
        self.reused_count = 0
        self._run_to_index = {run: index for index, run in enumerate(runs)}
        self._sorter = TopologicalSorter({run: run.dependencies for run in runs})
        self._sorter.prepare()
        self._queue: list[tuple[int, PreparedRun]] = []
        self._admit_ready_runs()

    @property
    def is_finished(self) -> bool:
        return not self._sorter.is_active()

    def get_ordered_rows(self) -> list[Row]:
        return [self.rows[run] for run in self.runs if run in self.rows]

    def execute_runs(self, pool: WorkerPool) -> Iterator[list[Run]]:
        """Execute the remaining runs, and yield the newly finished ones at every poll."""
        running: dict[Future, PreparedRun] = {}
        while not self.is_finished:
            while self._queue and len(running) < pool.capacity:
                _, prepared = heapq.heappop(self._queue)
                running[pool.submit(prepared.build_job())] = prepared
            finished_runs = []
            for future in wait(running, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                prepared = running.pop(future)
                if outcome := get_outcome(future):
                    self._record_row(prepared.run, self.store.save_outcome(prepared, outcome))
                    finished_runs.append(prepared.run)
                else:
                    self._enqueue_run(prepared)
            self._admit_ready_runs()
            yield finished_runs

    def _admit_ready_runs(self) -> None:
        """Queue each run whose dependencies have finished, unless it is stored or cannot start."""
        while ready_runs := self._sorter.get_ready():
            for run in ready_runs:
                self._admit_run(run)

    def _admit_run(self, run: Run) -> None:
        failed_runs = (other for other in run.dependencies if self.rows[other]["status"] != "solved")
        if failed := next(failed_runs, None):
            self._record_row(run, build_row(run, {"status": "skipped", "message": f"needs {failed.name}"}))
            return
        try:
            prepared = self.store.prepare_run(run, self.rows)
        except InputError as error:
            self._record_row(run, build_row(run, {"status": "error", "message": str(error)}))
            return
        if (row := self.store.load_row(prepared)) and row["status"] not in self.retry:
            self.reused_count += 1
            self._record_row(run, row)
        else:
            self._enqueue_run(prepared)

    def _enqueue_run(self, prepared: PreparedRun) -> None:
        heapq.heappush(self._queue, (self._run_to_index[prepared.run], prepared))

    def _record_row(self, run: Run, row: Row) -> None:
        self.rows[run] = row
        self._sorter.done(run)
