"""The nodes at which a missing edge proves that an action does not change the state."""

from collections import defaultdict
from functools import reduce
from operator import or_
from typing import NamedTuple

from strips_learn.formats.traces import parse_action, parse_ground_actions
from strips_learn.grounding.binding_enumeration import NodeSet
from strips_learn.model import StateGraph
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.grouping import group_pairs


class Coverage(NamedTuple):
    """The coverage of the actions of one name in one graph."""

    all_bindings: NodeSet
    """The nodes at which every such action that changes the state is an edge."""
    self_loops: dict[tuple[str, ...], NodeSet]
    """For labels with arguments, the additional nodes at which one binding is known to have no effect."""

    @property
    def any_binding(self) -> NodeSet:
        return reduce(or_, self.self_loops.values(), self.all_bindings)

    def get_nodes(self, binding: tuple[str, ...]) -> NodeSet:
        return self.all_bindings | self.self_loops.get(binding, 0)


def compute_coverage(graph: StateGraph, name: str, has_arguments: bool) -> Coverage:
    """`name` is a whole label or, with `has_arguments`, an action name."""
    unfollowed = {node for node, label in graph.unfollowed if has_arguments or label == name}
    nodes = (node for node in range(len(graph.nodes)) if node not in unfollowed)
    if not has_arguments:
        return Coverage(build_bitset([node for node in nodes if graph.is_exhaustive(node, name)]), {})
    ineffective = graph.ineffective_labels.items()
    label_to_nodes = group_pairs((label, node) for node, labels in ineffective for label in labels)
    actions = parse_ground_actions([*graph.labels, *filter(parse_action, label_to_nodes)]) or {}
    self_loops: dict[tuple[str, ...], NodeSet] = defaultdict(int)
    for label, action in actions.items():
        if action[0] == name and label in label_to_nodes:
            self_loops[action[1:]] |= build_bitset(label_to_nodes[label])
    return Coverage(build_bitset([node for node in nodes if node not in graph.unexpanded]), dict(self_loops))
