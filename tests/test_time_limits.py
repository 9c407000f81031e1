import time

import pytest

from strips_learn import InputError, OutOfTime, generate, learn_domain, learn_policy, plan, solve, state_graph

DOMAIN, _ = generate("grid")
CALLS = {
    "learn_domain": lambda: learn_domain("huge.csv", time_limit=0.2),
    "solve": lambda: solve("huge.csv", time_limit=0.2),
    "plan": lambda: plan(DOMAIN, "huge.pddl", time_limit=0.2),
    "state_graph": lambda: state_graph(DOMAIN, "huge.pddl", time_limit=0.2),
    "learn_policy": lambda: learn_policy(DOMAIN, "huge.pddl", time_limit=0.2),
}


@pytest.mark.parametrize("name", CALLS)
def test_time_limit_interrupts_reading(monkeypatch, tmp_path, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "huge.csv").write_text("source,label,target\n")
    monkeypatch.setattr("strips_learn.utils.deadline.GRACE_SECONDS", 0)
    for reader in ("graphs.read_graph", "inputs.read_problem"):
        monkeypatch.setattr(f"strips_learn.api.{reader}", lambda *_: time.sleep(600))
    with pytest.raises(OutOfTime, match="while reading"):
        CALLS[name]()


@pytest.mark.parametrize("time_limit", [float("nan"), -1, "10"])
def test_invalid_time_limit_is_an_input_error(time_limit):
    with pytest.raises(InputError, match="time limit must be a non-negative number"):
        plan(*generate("grid"), time_limit=time_limit)
