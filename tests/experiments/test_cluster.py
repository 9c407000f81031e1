import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from strips_learn.errors import InputError
from strips_learn.experiments.runner import experiment

pytest.importorskip("distributed")


@pytest.fixture
def dask_cluster(tmp_path, wait_until):
    """A scheduler and two workers on loopback. Gives its address and the workers by process id."""
    processes = []

    def start(program, *arguments):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.{program}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0", *arguments]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        file = tmp_path / "scheduler.json"
        start("dask_scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            start("dask_worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        yield address, {process.pid: process for process in processes[1:]}
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_no_run_is_lost_when_a_worker_or_the_client_is_killed(
    dask_cluster, blocking_suite, tmp_path, wait_until, has_exited
):
    (address, workers), (path, read_log) = dask_cluster, blocking_suite

    def wait_for_attempt(number):
        """The process and the supervisor of that attempt at the run which waits."""
        return wait_until(lambda: [line[1:] for line in read_log() if line[0] == "c"][number:])[0]

    command = [sys.executable, "-m", "strips_learn", "experiment", path, "--out", "out", "--jobs", "1"]
    with subprocess.Popen([*command, "--scheduler", address], cwd=tmp_path) as client:
        try:
            first = wait_for_attempt(0)
        finally:
            client.kill()
    wait_until(lambda: all(map(has_exited, first)))

    with ThreadPoolExecutor() as threads:
        try:
            running = threads.submit(experiment, path, out=tmp_path / "out", scheduler=address, jobs=1)
            second = wait_for_attempt(1)
            workers[psutil.Process(int(second[1])).ppid()].kill()
            wait_until(lambda: all(map(has_exited, second)))
        finally:
            (tmp_path / "gate").touch()
        result = running.result()
    assert result.reused == 2 and [row["status"] for row in result.rows] == ["solved"] * 4
    assert [line[0] for line in read_log()] == ["a", "b", "c", "c", "c", "d"]
    assert {(tmp_path / "out" / row["folder"] / "out/copy.txt").read_text() for row in result.rows} == {
        "shipped"
    }


def test_a_malformed_address_is_bad_input(blocking_suite, tmp_path):
    with pytest.raises(InputError, match="cannot reach the scheduler"):
        experiment(blocking_suite[0], out=tmp_path / "out", scheduler="nonsense://127.0.0.1")
