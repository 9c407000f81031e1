import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pddl
import psutil
import pytest

from strips_learn import InputError, explore, learn_domain, read_model, report, verify, write_graph
from strips_learn.api.simulators import generate
from strips_learn.formats.output import OutputDirectory
from strips_learn.state_space.expansion import build_state_graph

DELIVERY = Path(__file__).parents[2] / "domains/delivery/graphs/delivery-1x3-2.csv"


def test_the_files_are_valid_and_the_same_for_the_same_seed(cli, tmp_path):
    output = cli("learn-domain", DELIVERY, "--out", "one", "--jobs", 1, "--seed", 3).stdout
    summary = json.loads(
        cli("learn-domain", DELIVERY, "--out", "two", "--jobs", 1, "--seed", 3, "--json").stdout
    )
    for name in ("domain.pddl", "delivery-1x3-2.pddl"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()
    assert len(pddl.parse_domain(tmp_path / "one/domain.pddl").actions) == 3
    assert pddl.parse_problem(tmp_path / "one/delivery-1x3-2.pddl").objects
    assert len(read_model(tmp_path / "one").instances[0].states) == 45
    assert "exactly one" in output
    assert summary["object_per_node"] is False


def test_bad_input_leaves_an_earlier_result_alone(cli, tmp_path):
    OutputDirectory(tmp_path / "out", "learn-domain").write({"domain.pddl": "earlier"})
    (tmp_path / "cut.csv").write_text("source,label,target\na,go,b\nc,go,a\nd,go,a\n")
    assert "cut.csv" in cli("learn-domain", "cut.csv", "--out", "out", status=2).stderr
    assert (
        "must be from 1" in cli("learn-domain", DELIVERY, "--out", "out", "--max-objects", 0, status=2).stderr
    )
    refuted = cli(
        "learn-domain", DELIVERY, "--out", "out", "--max-objects", 1, "--max-parameters", 1, status=1
    )
    assert "no model exists within" in refuted.stderr
    assert [path.read_text() for path in (tmp_path / "out").glob("*.pddl")] == ["earlier"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_best_model_and_no_process(signal_number, tmp_path):
    write_graph(explore("hanoi(3,3)").graph, tmp_path / "hanoi.csv")
    # With these bounds only the model with one object for each node is left, so the search does not end soon.
    options = ["--out", "out", "--jobs", "2", "--max-parameters", "2", "--max-arity", "1"]
    command = [sys.executable, "-m", "strips_learn", "learn-domain", "hanoi.csv", *options]
    process = subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    while len(children := psutil.Process(process.pid).children()) < 2:
        assert process.poll() is None
        time.sleep(0.02)
    time.sleep(0.3)
    process.send_signal(signal_number)
    _, errors = process.communicate(timeout=120)
    _, alive = psutil.wait_procs(children, timeout=0 if signal_number != signal.SIGKILL else 3)
    assert not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
    if signal_number != signal.SIGKILL:
        assert process.returncode == 0, errors
        assert read_model(tmp_path / "out").proof.stopped == "interrupted"


def test_a_bound_that_the_method_ignores_gets_a_warning(cli, tmp_path):
    (tmp_path / "day.trace").write_text("pick(a)\ndrop(a)\npick(b)\ndrop(b)\n")
    assert "ignores bounds" in cli("learn-domain", "day.trace", "--max-arity", 1, "--out", "model").stderr
    assert not cli("learn-domain", "day.trace", "--out", "model").stderr


def test_action_with_two_targets_is_refuted_with_both_rows(cli, tmp_path):
    rows = "u,open(lid),v\nv,shut(lid),u\nu,open(lid),w\nw,shut(lid),u\n"
    (tmp_path / "lid.csv").write_text("source,label,target\n" + rows)
    message = cli("learn-domain", "lid.csv", "--out", "model", status=1).stderr
    assert "u -open(lid)-> v (line 2) and u -open(lid)-> w (line 4)" in message
    assert "--method opaque" in message
    assert learn_domain(tmp_path / "lid.csv", method="opaque", jobs=1).proof.method == "opaque"


def test_graphs_that_call_for_different_methods_are_refused(tmp_path):
    task = generate("delivery(1,2,1)")
    plain, with_arguments = build_state_graph(*task), build_state_graph(*task, arguments=True)
    with pytest.raises(InputError, match=r"has scenes and .* has none; --method opaque"):
        learn_domain([build_state_graph(*task, scenes=True), plain])
    with pytest.raises(InputError, match=r"has no arguments, but .* --method opaque"):
        learn_domain([with_arguments, plain])
    (tmp_path / "typo.csv").write_text("source,label,target\nu,open(lid),v\nv,shut(lid,u\n")
    with pytest.raises(InputError, match=r"'shut\(lid' is not an action"):
        learn_domain(tmp_path / "typo.csv")


def test_log_with_two_start_states_is_learned_and_verified(cli, tmp_path):
    (tmp_path / "log.csv").write_text("source,label,target\nw,step,x\nx,step,y\nz,step,y\n")
    output = cli("learn-domain", "log.csv", "--episodes", "--jobs", 1, "--out", "model").stdout
    assert "the problem has no goal" in output
    graphs = [instance.graph for instance in read_model(tmp_path / "model").instances]
    assert {graph.nodes[graph.initial] for graph in graphs} == {"w", "z"}
    verdicts = verify(tmp_path / "model/domain.pddl", tmp_path / "log.csv", episodes=True, jobs=1)
    assert [verdict.answer for verdict in verdicts] == ["yes", "yes"]


def test_summary_and_report_show_self_loops_and_terminal_nodes(cli, tmp_path):
    rows = "u,open(lid),v,0\nv,shut(lid),u,0\nu,shut(lid),u,0\nv,snap(lid),w,1\n"
    (tmp_path / "lid.csv").write_text("source,label,target,target_terminal\n" + rows)
    output = cli("learn-domain", "lid.csv", "--episodes", "--out", "model").stdout
    assert "1 self-loop" in output and "1 terminal node" in output
    page = report(tmp_path / "model")
    assert '"selfLoops": ["shut(lid)"]' in page and 'class="node terminal"' in page


@pytest.mark.parametrize(("seed", "stored_seed"), [(None, 0), (np.int64(5), 5)])
def test_any_integer_type_and_a_dict_of_bounds_are_accepted(tmp_path, seed, stored_seed):
    graph = build_state_graph(*generate("delivery(1,2,1)"))
    model = learn_domain(graph, seed=seed, jobs=np.int8(1), bounds={"parameters": 2}, out=tmp_path)
    assert max(len(schema.parameters) for schema in model.domain.schemas) <= 2
    assert json.loads((tmp_path / "result.json").read_text())["seed"] == stored_seed
    assert verify(model, graph, seed=seed, jobs=np.int8(1))[0].answer == "yes"


@pytest.mark.parametrize("options", [{"jobs": "2"}, {"jobs": 1.5}, {"jobs": 0}, {"seed": "x"}])
def test_invalid_integer_option_is_refused(options):
    [name] = options
    with pytest.raises(InputError, match=f"{name} must be"):
        learn_domain(DELIVERY, **options)
    with pytest.raises(InputError, match=f"{name} must be"):
        verify(DELIVERY.parents[1] / "domain.pddl", DELIVERY, **options)


@pytest.mark.parametrize("bounds", [{"colours": 2}, {"arity": "2"}, 3])
def test_invalid_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="bounds"):
        learn_domain(DELIVERY, bounds=bounds)


def test_a_negative_number_of_jobs_is_refused():
    with pytest.raises(InputError, match="jobs must be an integer of at least 1"):
        learn_domain(DELIVERY, jobs=-1)


def test_the_model_with_an_object_per_node_is_not_presented_as_compact(cli, tmp_path):
    write_graph(explore("hanoi(3,3)").graph, tmp_path / "hanoi.csv")
    options = ["--jobs", 1, "--max-parameters", 2, "--max-arity", 1, "--time-limit", 1]
    assert cli("learn-domain", "hanoi.csv", "--out", "out", *options).stdout.startswith("This model is not")
    cli("report", "out", "--out", "report.html")
    assert "not compact" in (tmp_path / "report.html").read_text()
