import pytest
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.errors import InputError
from strips_learn.formats.graphs import read_graph, write_graph
from strips_learn.formats.traces import normalize_action_labels, parse_action
from strips_learn.model import Edge, StateGraph

STEPS = [("open", "door1"), ("enter", "ann", "door1"), ("rest",)]


def read_trace(tmp_path, text):
    (path := tmp_path / "day.trace").write_bytes(text.encode())
    return read_graph(path)


@pytest.mark.parametrize(
    "text",
    [
        "open(door1)\nenter(ann,door1)\nrest\n",
        "open(door1); enter(ann, door1); rest()",
        "open(door1), enter(ann, door1), rest",
        "\ufeff# Monday\r\n open ( door1 ) \r\n\r\nenter('ann', \"door1\");\r\nrest # at last\r\n",
        "; a plan\n(open door1) ; first\n(enter ann door1)\n(rest)\n; cost = 3 (unit cost)\n",
        "(open door1) (enter ann door1), (rest)",
        "; LPG\n0.03: (open door1) [D:1.00; C:0.10]\n1.0005: (enter ann door1) [D:1; C:1]\n2: (rest)",
        "SequentialPlan:\n    open(door1)\n    enter(ann, door1)\n    rest\n",
        "(open door1) ; (first) step\n(enter ann door1)\n(rest )\n",
        "0.000: (open door1) [1.000]\n1.000: (enter ann door1) [1.000]\n2.000: (rest) [1.000]\n",
        "1. open(door1)\n2. enter(ann,door1)\n3. rest\n",
        "open(door1).\nenter(ann,door1).\nrest()\n",
    ],
)
def test_usual_spellings_give_the_same_steps(tmp_path, text):
    graph = read_trace(tmp_path, text)
    assert [parse_action(edge.label) for edge in graph.edges] == STEPS
    assert graph.ambiguous == graph.unexpanded == {0, 1, 2, 3}


@pytest.mark.parametrize("line", ["open(door1", "(open (door 1))", "open door1", "enter(ann,,door1)", "()"])
def test_bad_step_is_refused_with_its_line(tmp_path, line):
    with pytest.raises(InputError, match=r"day\.trace:2: expected name\(object"):
        read_trace(tmp_path, f"rest\n{line}\n")


@pytest.mark.parametrize(
    "line",
    [
        "plan (cost: 2.0)",
        "plan (cost 2)",
        "(lock door1) ; (last step)",
        "(lock door1) finally",
        "lock(door1) ; finally",
        "rest  (1)",
        "step    2: LOCK DOOR1",
        "Plan-Length:2",
        "Metric (Search):2.0",
        "2.0: -----waiting---- [3.0]",
        "SequentialPlan:",
        "cost=2",
        "Done",
        "0: (open door2)",
    ],
)
def test_planner_output_is_not_read_as_an_action(tmp_path, line):
    with pytest.raises(InputError, match=r"day\.trace:3: "):
        read_trace(tmp_path, f"0: (open door1)\n1: (close door1)\n{line}\n")


def test_steps_have_their_line_numbers(tmp_path):
    assert list(read_trace(tmp_path, "# Monday\nopen(a); rest\n\nopen(a); rest").edge_lines) == [2, 2, 4, 4]


def test_one_spelling_applies_to_self_loops_and_keeps_line_numbers():
    edges = (Edge(0, "go(a, b)", 1), Edge(0, "go(a,b)", 1), Edge(1, "back(a)", 0))
    graph = StateGraph("g", ("0", "1"), edges, self_loops=frozenset({(1, "(go a b)")}), edge_lines=[2, 3, 4])
    unified = normalize_action_labels(graph)
    assert (unified.self_loops, list(unified.edge_lines)) == ({(1, "go(a, b)")}, [2, 4])


def test_trace_of_comments_is_refused(tmp_path):
    with pytest.raises(InputError, match="no actions"):
        read_trace(tmp_path, "; nothing\n")


def test_written_trace_reads_back(tmp_path):
    graph = read_trace(tmp_path, "open(door1); (enter ann door1)\nrest")
    write_graph(graph, tmp_path / "day.plan")
    assert read_graph(tmp_path / "day.plan") == graph


def test_branching_graph_is_not_written_as_a_trace(tmp_path):
    fork = StateGraph("fork", ("0", "1", "2"), (Edge(0, "a(x)", 1), Edge(0, "b(x)", 2)))
    with pytest.raises(InputError, match="one path"):
        write_graph(fork, tmp_path / "fork.trace")


@given(text=st.text("ab1(),;:#. \n", min_size=1, max_size=30))
def test_any_text_gives_actions_or_an_input_error(tmp_path, text):
    try:
        graph = read_trace(tmp_path, text)
    except InputError as error:
        assert "day.trace" in str(error)
    else:
        assert all(map(parse_action, graph.labels))
