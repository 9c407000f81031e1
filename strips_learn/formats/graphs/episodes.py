"""Logs of episodes: which nodes are expanded, and one graph for each start state."""

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from strips_learn.errors import InputError
from strips_learn.formats import traces
from strips_learn.formats.graphs.builder import find_roots, list_all_labels
from strips_learn.model import Edge, StateGraph
from strips_learn.utils.graph_traversal import build_successor_lists, collect_reachable_nodes

MAX_REPEATED_TRANSITIONS = 2_000_000
"""How many more edges and self-loops the graphs of a log's start states may have than the log itself."""


def convert_to_episode_log(graph: StateGraph) -> StateGraph:
    """Return `graph` as a log, in which a node is unexpanded unless every label was tried there."""
    unexpanded = frozenset(range(len(graph.nodes))) - _find_exhausted_nodes(graph)
    return replace(graph, unexpanded=unexpanded | graph.unexpanded)


def _find_exhausted_nodes(graph: StateGraph) -> set[int]:
    """Return the nodes at which every action of the system was tried.

    That is known only if each label is one action. A label with two outcomes at a node is several, as is the
    empty label. Labels with arguments are ground actions, of which a log need not show all. A log
    without self-loops omits failed actions, so it does not show which were tried.
    """
    labels = list_all_labels(graph)
    if not graph.self_loops or "" in labels:
        return set()
    if any(len(traces.parse_action(label) or ()) > 1 for label in labels):
        return set()
    outcome_counts = graph.count_outcomes()
    if max(outcome_counts.values()) > 1:
        return set()
    label_counts = Counter(node for node, _ in outcome_counts)
    return {node for node, count in label_counts.items() if count == len(labels)}


def _group_by_node(graph: StateGraph, pairs: Iterable[tuple[int, str]]) -> list[list[str]]:
    labels: list[list[str]] = [[] for _ in graph.nodes]
    for node, label in pairs:
        labels[node].append(label)
    return labels


def reconcile_logs(logs: Sequence[StateGraph], known_labels: Collection[str] = ()) -> list[StateGraph]:
    """Make all nodes unexpanded in each log that never tried one of `known_labels` or of the other logs'."""
    label_sets = [set(list_all_labels(log)) for log in logs]
    all_labels = set(known_labels).union(*label_sets)
    return [
        log if labels == all_labels else replace(log, unexpanded=frozenset(range(len(log.nodes))))
        for log, labels in zip(logs, label_sets, strict=True)
    ]


def split_log(graph: StateGraph) -> list[StateGraph]:
    """Return the subgraph of the log that `graph.initial` reaches, and one for each other start state.

    A start state that another one reaches gets no graph of its own.
    """
    log = convert_to_episode_log(graph)
    successors = build_successor_lists(len(log.nodes), log.edges)
    if len(collect_reachable_nodes(successors, log.initial, set())) == len(log.nodes):
        return [log]
    roots = find_roots(successors, [log.initial])
    splitter = _LogSplitter(log)
    sizes = [
        len(targets) + len(splitter.loop_labels[node]) + len(splitter.unfollowed_labels[node])
        for node, targets in enumerate(successors)
    ]
    remaining_size = sum(sizes) + MAX_REPEATED_TRANSITIONS
    start_to_nodes = {}
    for start in dict.fromkeys([log.initial, *roots]):
        nodes = start_to_nodes[start] = sorted(collect_reachable_nodes(successors, start, set()))
        remaining_size -= sum(map(sizes.__getitem__, nodes))
        if remaining_size < 0:
            cause = f"the graphs of its {len(roots):,} start states repeat more than the limit of"
            raise InputError(f"{cause} {MAX_REPEATED_TRANSITIONS:,} edges; use fewer episodes", log.name)
    return [
        splitter.extract_subgraph(log.name if number == 1 else f"{log.name}-start{number}", start, nodes)
        for number, (start, nodes) in enumerate(start_to_nodes.items(), 1)
    ]


class _LogSplitter:
    """Indexes a log by node, so that extracting a subgraph takes time linear in the subgraph."""

    def __init__(self, log: StateGraph):
        self.log = log
        self.loop_labels = _group_by_node(log, log.self_loops)
        self.unfollowed_labels = _group_by_node(log, log.unfollowed)

    def extract_subgraph(self, name: str, start: int, nodes: list[int]) -> StateGraph:
        log = self.log
        new_index = {node: index for index, node in enumerate(nodes)}
        edge_indices = sorted(index for node in nodes for index in log.outgoing[node])
        edges = map(log.edges.__getitem__, edge_indices)

        def restrict_mark(marked: frozenset[int]) -> frozenset[int]:
            return frozenset(index for node, index in new_index.items() if node in marked)

        def restrict_labels(labels: list[list[str]]) -> Iterable[tuple[int, str]]:
            return ((index, label) for node, index in new_index.items() for label in labels[node])

        return StateGraph(
            name,
            tuple(log.nodes[node] for node in nodes),
            tuple(Edge(new_index[source], label, new_index[target]) for source, label, target in edges),
            initial=new_index[start],
            goals=None if log.goals is None else restrict_mark(log.goals),
            unfollowed=tuple(restrict_labels(self.unfollowed_labels)),
            unexpanded=restrict_mark(log.unexpanded),
            ambiguous=restrict_mark(log.ambiguous),
            scenes=log.scenes and replace(log.scenes, at_node=tuple(log.scenes.at_node[n] for n in nodes)),
            self_loops=frozenset(restrict_labels(self.loop_labels)),
            terminal=restrict_mark(log.terminal),
            edge_lines=array("I", map(log.edge_lines.__getitem__, edge_indices)) if log.edge_lines else (),
        )


def get_only_graph(graphs: Sequence[StateGraph]) -> StateGraph:
    """Return the graph of a log that must have a single start state."""
    if len(graphs) > 1:
        cause = f"the log has {len(graphs)} start states that do not reach each other, so it is not one graph"
        raise InputError(cause, graphs[0].name)
    return graphs[0]
