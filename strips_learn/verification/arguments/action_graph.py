"""A graph whose labels are ground actions, indexed for atom tracking."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from strips_learn.errors import InputError, Refuted
from strips_learn.formats.traces import normalize_action_labels, parse_action, parse_ground_actions
from strips_learn.grounding.binding_enumeration import NodeSet, Objects
from strips_learn.model import StateGraph
from strips_learn.utils.bitsets import build_bitset, build_range_bitset, find_lowest_bit
from strips_learn.utils.text import quote_text
from strips_learn.utils.union_find import UnionFind

MAX_ARGUMENTS = 10


class ActionSignature(NamedTuple):
    """Identifies the ground actions of one schema."""

    name: str
    arity: int


type Transition = tuple[int, int, int]
"""Source, action and target. The target is -1 if the edge was not followed."""

type ArgumentTypes = Mapping[ActionSignature, tuple[int, ...]]
"""The type index of each argument."""


class ActionGraph:
    """A ground action is identified by its index in `actions`."""

    def __init__(self, graph: StateGraph, object_names: Mapping[str, str] | None = None):
        """`object_names` gives the PDDL name of every argument. If it is None, the names are generated."""
        self._input_graph, self.graph = graph, (graph := normalize_action_labels(graph))
        actions = parse_ground_actions(graph.labels)
        if actions is None:
            invalid = next(label for label in graph.labels if parse_action(label) is None)
            raise InputError(f"the label {quote_text(invalid)} is not an action with arguments", graph.name)
        self.labels = list(actions)
        self.label_to_index = {label: index for index, label in enumerate(actions)}
        self.object_names: dict[str, str] = {}
        self.actions: list[tuple[ActionSignature, Objects]] = []
        self.action_indices: dict[ActionSignature, dict[Objects, int]] = defaultdict(dict)
        for index, (label, action) in enumerate(actions.items()):
            arguments = (parse_action(label) or ())[1:]
            if len(arguments) > MAX_ARGUMENTS:
                message = f"{quote_text(action[0])} exceeds the limit of {MAX_ARGUMENTS} arguments"
                raise InputError(message, graph.name)
            objects = action[1:] if object_names is None else tuple(map(object_names.__getitem__, arguments))
            self.object_names.update(zip(arguments, objects, strict=True))
            self.actions.append((signature := ActionSignature(action[0], len(objects)), objects))
            self.action_indices[signature][objects] = index
        self.objects = sorted({name for _, objects in self.actions for name in objects})
        self.all_nodes = build_range_bitset(0, len(graph.nodes))
        self.expanded_nodes = self.all_nodes ^ build_bitset(graph.unexpanded)
        self.distinct_nodes = [node for node in range(len(graph.nodes)) if node not in graph.ambiguous]
        self._order_transitions()
        self.self_loops = self._index_self_loops()
        """For each signature and tuple of objects, the nodes at which that action had no effect."""
        self.source_nodes = self._index_sources()
        """For each action, the nodes at which it changed the state."""

    def _order_transitions(self) -> None:
        """List `transitions` in breadth-first order, and store the search tree in `parent_transitions`."""
        graph, label_to_index = self.graph, self.label_to_index
        edges, outgoing = graph.edges, graph.outgoing
        self.transitions: list[Transition] = []
        self.parent_transitions: dict[int, Transition] = {}
        queue = [graph.initial]
        for node in queue:
            for edge in outgoing[node]:
                _, label, target = edges[edge]
                self.transitions.append(transition := (node, label_to_index[label], target))
                if target not in self.parent_transitions and target != graph.initial:
                    self.parent_transitions[target] = transition
                    queue.append(target)
        if len(queue) < len(graph.nodes):
            raise InputError("some nodes are unreachable from the initial node", graph.name)
        self.transitions += [(node, label_to_index[label], -1) for node, label in graph.unfollowed]

    def _index_self_loops(self) -> dict[ActionSignature, dict[Objects, NodeSet]]:
        """An action on an object that no edge mentions is omitted: no instance has it."""
        label_to_nodes: dict[str, list[int]] = defaultdict(list)
        for node, label in self.graph.self_loops:
            label_to_nodes[label].append(node)
        self_loops: dict[ActionSignature, dict[Objects, NodeSet]] = defaultdict(dict)
        for label, nodes in label_to_nodes.items():
            if (action := parse_action(label)) and all(name in self.object_names for name in action[1:]):
                objects = tuple(self.object_names[name] for name in action[1:])
                table = self_loops[ActionSignature(action[0], len(objects))]
                table[objects] = table.get(objects, 0) | build_bitset(nodes)
        return self_loops

    def _index_sources(self) -> list[NodeSet]:
        """Raise Refuted if a ground action has two outcomes at one node."""
        sources: list[list[int]] = [[] for _ in self.actions]
        for source, action, _ in self.transitions:
            sources[action].append(source)
        source_sets = list(map(build_bitset, sources))
        for action, (signature, objects) in enumerate(self.actions):
            if source_sets[action].bit_count() < len(sources[action]):
                [(node, _)] = Counter(sources[action]).most_common(1)
                raise Refuted(self._describe_outcomes(node, action))
            if conflicts := source_sets[action] & self.self_loops[signature].get(objects, 0):
                raise Refuted(self._describe_outcomes(find_lowest_bit(conflicts), action))
        return source_sets

    def _describe_outcomes(self, node: int, action: int) -> str:
        graph, parsed = self._input_graph, parse_action(self.labels[action])
        target_to_index: dict[int, int] = {}
        for index in graph.outgoing[node]:
            if parse_action(graph.edges[index].label) == parsed:
                target_to_index.setdefault(graph.edges[index].target, index)
        outcomes = list(map(graph.describe_edge, target_to_index.values()))
        for outcome, pairs in (("an unfollowed edge", graph.unfollowed), ("a self-loop", graph.self_loops)):
            outcomes += (outcome for at, label in pairs if at == node and parse_action(label) == parsed)
        subject = self.describe_action(node, action)
        return f"{subject} has two outcomes, and a ground action has one: {' and '.join(outcomes[:2])}"

    def get_exhaustive_nodes(self, signature: ActionSignature, objects: Objects | None = None) -> NodeSet:
        """Return the nodes at which the action changes the state only if it has an edge.

        If `objects` is None, return the union over all actions of `signature`.
        """
        table = self.self_loops[signature]
        if objects is None:
            return reduce(or_, table.values(), self.expanded_nodes)
        return self.expanded_nodes | table.get(objects, 0)

    def assume_no_op(self, node: int, action: int) -> bool:
        """Record that `action` is applicable at `node` without effect. Return whether that is new."""
        is_new = (node, action, node) not in self.transitions
        self.transitions += [(node, action, node)] * is_new
        return is_new

    def iterate_path_actions(self, node: int) -> Iterator[int]:
        """Yield the actions on a shortest path to `node`, in reverse order."""
        while node in self.parent_transitions:
            node, action, _ = self.parent_transitions[node]
            yield action

    def describe_action(self, node: int, action: int) -> str:
        return f"{quote_text(self.labels[action])} at node {self.graph.nodes[node]} of {self.graph.name}"

    def describe_pair(self, first: int, second: int) -> str:
        return f"nodes {self.graph.nodes[first]} and {self.graph.nodes[second]} of {self.graph.name}"

    def find_indistinguishable_pairs(self, states: Sequence[object]) -> Iterator[tuple[int, int]]:
        """Yield pairs of `distinct_nodes` that have equal `states`."""
        state_to_node: dict[object, int] = {}
        for node in self.distinct_nodes:
            if (first := state_to_node.setdefault(states[node], node)) != node:
                yield first, node

    def collect_typed_objects(self, types: ArgumentTypes) -> set[tuple[str, int]]:
        return {pair for signature, row in self.actions for pair in zip(row, types[signature], strict=True)}


def find_conservative_signatures(graphs: Sequence[ActionGraph]) -> set[ActionSignature]:
    """Return the signatures that occur only in traces and logs, which have few negative examples."""
    signatures = {signature for graph in graphs for signature, _ in graph.actions}
    return signatures - {signature for g in graphs if not is_log(g.graph) for signature, _ in g.actions}


def is_log(graph: StateGraph) -> bool:
    """Whether more than half of the nodes with outgoing edges are unexpanded."""
    sources = {edge.source for edge in graph.edges}.union(node for node, _ in graph.unfollowed)
    return 2 * len(sources & graph.unexpanded) > len(sources)


def find_shared_objects(graphs: Sequence[ActionGraph], types: ArgumentTypes) -> dict[str, int]:
    """Return the type of each object that has the same name and type in all `graphs`."""
    typed_objects = set.intersection(*(graph.collect_typed_objects(types) for graph in graphs))
    # Generated names such as object_2 can denote a different argument in each graph.
    spellings = [{(text.casefold(), name) for text, name in graph.object_names.items()} for graph in graphs]
    names = {name for _, name in set.intersection(*spellings)}
    return {name: type_index for name, type_index in sorted(typed_objects) if name in names}


def infer_argument_types(graphs: Sequence[ActionGraph]) -> ArgumentTypes:
    """Give two argument positions the same type if some object of one graph occurs in both."""
    partition = UnionFind[object]()
    for index, graph in enumerate(graphs):
        for signature, actions in graph.action_indices.items():
            for position in range(signature.arity):
                for name in {objects[position] for objects in actions}:
                    partition.union((signature, position), (index, name))
    types: dict[object, int] = {}
    return {
        key: tuple(types.setdefault(partition[key, i], len(types)) for i in range(key.arity))
        for key in sorted({signature for graph in graphs for signature in graph.action_indices})
    }
