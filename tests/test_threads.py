import subprocess
import sys

SCRIPT = """
import threading
import strips_learn as sl

print("started")
threading.Thread(target=threading.Event().wait, daemon=True).start()
graph = sl.explore("grid(2, 3)").graph
model = sl.learn_domain(graph, jobs=2)
print(len(model.domain.schemas), sl.verify(model, graph, jobs=1)[0].answer)
"""


def test_script_with_a_thread_and_no_main_guard_runs_once_without_warnings(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    result = subprocess.run(
        [sys.executable, "-W", "error", script], capture_output=True, text=True, timeout=300
    )
    assert (result.stdout, result.stderr) == ("started\n4 yes\n", "")
