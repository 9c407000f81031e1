import time
from pathlib import Path

import psutil
import pytest

DOMAINS = Path(__file__).parents[2] / "domains"


@pytest.fixture
def write_suite(tmp_path):
    """Write a suite, replacing {domains} by the repository's directory."""

    def write(text):
        path = tmp_path / "suite.toml"
        path.write_text(text.replace("{domains}", str(DOMAINS)), encoding="utf-8")
        return path

    return write


@pytest.fixture
def wait_until():
    def wait(condition):
        for _ in range(1200):
            if value := condition():
                return value
            time.sleep(0.05)
        raise AssertionError("the condition did not hold within 60 s")

    return wait


@pytest.fixture
def has_exited():
    def check(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return check


@pytest.fixture
def blocking_suite(write_suite, tmp_path):
    """Four runs that log their item, process and supervisor. Run c waits until the file "gate" exists."""
    (tmp_path / "log").touch()
    (tmp_path / "input.txt").write_text("shipped")
    script = "echo {each} $$ $PPID >> {here}/log; cp $0 copy.txt; "
    script += "while [ {each} = c -a ! -e {here}/gate ]; do sleep 0.05; done"
    path = write_suite(f"""
        [[task]]
        name = "work"
        each = ["a", "b", "c", "d"]
        command = ["sh", "-c", "{script}"]
        inputs = "input.txt"
    """)
    return path, lambda: [line.split() for line in (tmp_path / "log").read_text().splitlines()]
