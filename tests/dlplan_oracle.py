"""The fixture `query_dlplan`. DLPLAN_PYTHON names an interpreter in which dlplan is installed."""

import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module", name="query_dlplan")
def start_dlplan():
    if not (interpreter := os.environ.get("DLPLAN_PYTHON")):
        pytest.skip("DLPLAN_PYTHON is not set")
    command = [interpreter, "-I", str(Path(__file__).with_name("dlplan_server.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def query_dlplan(function, argument, **instance):
            print(json.dumps([function, argument, instance]), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield query_dlplan
