from hypothesis import given
from random_tasks import compute_successors, generate_tasks

from strips_learn.grounding.join import BOUND, index_rows
from strips_learn.grounding.task import ground_task
from strips_learn.grounding.truth_table import TruthTable
from strips_learn.model import Instance, StateGraph
from strips_learn.model.strips import resolve_effects
from strips_learn.state_space.expansion import expand_state_space


def test_index_omits_rows_that_violate_a_repeated_variable():
    rows = [("p", "a", "a"), ("p", "a", "b"), ("q", "c", "c")]
    assert index_rows(rows, (BOUND, 1, 1)) == {("p",): [("a",)], ("q",): [("c",)]}


def test_add_effect_overrides_delete_effect_in_either_order():
    effects = [("lit", True), ("lit", False), ("open", False)]
    assert resolve_effects(effects) == resolve_effects(effects[::-1]) == {"lit": True, "open": False}


@given(generate_tasks())
def test_truth_table_finds_the_applicable_actions_of_each_node(lifted):
    domain, problem = lifted
    task = ground_task(domain, problem)
    states = tuple(map(task.decode_state, expand_state_space(task).states))
    graph = StateGraph("graph", tuple(map(str, range(len(states)))), ())
    table = TruthTable.from_instance(Instance(graph, problem, states, ()), domain)
    expected = {}
    for node, state in enumerate(states):
        for action in compute_successors(domain, problem, state | task.static):
            expected[action] = expected.get(action, 0) | 1 << node
    actual = {}
    for schema in domain.schemas:
        actual |= table.find_applicable_actions(domain, schema)
    assert actual == expected
