"""Observed state graphs: opaque nodes and labelled edges."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from strips_learn.model.strips import State


class Edge(NamedTuple):
    source: int
    label: str
    """Any text; empty in a graph without labels."""
    target: int


@dataclass(frozen=True)
class Scenes:
    """The relations observed at each node of a graph."""

    objects: tuple[str, ...]
    static: State
    """Atoms that hold at every node."""
    at_node: tuple[State, ...]
    """The other atoms of each node."""
    constants: tuple[str, ...] = ()
    """The objects that all graphs share, which become domain constants."""


@dataclass(frozen=True)
class StateGraph:
    """Nodes are identified by their index in `nodes`. Edges are distinct, and none is a self-loop."""

    name: str
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    initial: int = 0
    """A node that reaches all others."""
    goals: frozenset[int] | None = None
    """The goal nodes, or None if goals were not observed."""
    unfollowed: tuple[tuple[int, str], ...] = ()
    """Source and label of each edge that was seen but not followed. Repeats are different edges."""
    unexpanded: frozenset[int] = frozenset()
    """Nodes at which actions may be applicable that no edge records."""
    ambiguous: frozenset[int] = frozenset()
    """Nodes that may be the same state as any other."""
    scenes: Scenes | None = None
    dropped_self_loops: int = 0
    """The number of self-loops that were counted but are not in `self_loops`."""
    self_loops: frozenset[tuple[int, str]] = frozenset()
    """Node and label of each action that was tried and did not change the state."""
    terminal: frozenset[int] = frozenset()
    """Nodes at which an episode ends. Those that are not goals are dead ends, and never unexpanded."""
    has_deterministic_labels: bool = field(default=False, compare=False)
    """Whether a label is assumed to have one outcome at a node, so that an edge excludes all others."""
    edge_lines: Sequence[int] = field(default=(), compare=False, repr=False)
    """The line number of each edge in the input file, or empty if unknown."""

    def __post_init__(self) -> None:
        # A plan ends at its first goal state, so only the other terminal nodes constrain a model.
        if dead_ends := self.terminal.difference(self.goals or ()):
            object.__setattr__(self, "unexpanded", self.unexpanded - dead_ends)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The sorted labels of edges and unfollowed edges, without those that only self-loops have."""
        return tuple(sorted({edge.label for edge in self.edges} | {label for _, label in self.unfollowed}))

    @cached_property
    def outgoing(self) -> tuple[list[int], ...]:
        """For each node, the indices in `edges` of its outgoing edges."""
        outgoing: tuple[list[int], ...] = tuple([] for _ in self.nodes)
        for index, edge in enumerate(self.edges):
            outgoing[edge.source].append(index)
        return outgoing

    @cached_property
    def ineffective_labels(self) -> Mapping[int, frozenset[str]]:
        """For each unexpanded node with self-loops, the labels of which no action changes its state.

        A label with both a self-loop and an edge at one node stands for several ground actions. Its
        self-loops do not exclude the other actions, so it is omitted at every node.
        """
        if not (self.self_loops and self.unexpanded):
            return {}
        effective = {*(edge[:2] for edge in self.edges), *self.unfollowed}
        inconclusive_labels = {label for _, label in self.self_loops & effective}
        node_to_labels: dict[int, set[str]] = {}
        for node, label in sorted(self.self_loops):
            if node in self.unexpanded and label not in inconclusive_labels:
                node_to_labels.setdefault(node, set()).add(label)
        return {node: frozenset(labels) for node, labels in node_to_labels.items()}

    @cached_property
    def exhaustive_labels(self) -> Mapping[int, frozenset[str]]:
        """For each unexpanded node that has any, the labels of which all outcomes are recorded."""
        node_to_labels = dict(self.ineffective_labels)
        for source, label, _ in self.edges if self.has_deterministic_labels else ():
            if source in self.unexpanded:
                node_to_labels[source] = node_to_labels.get(source, frozenset()) | {label}
        return node_to_labels

    def is_exhaustive(self, node: int, label: str) -> bool:
        """Whether every action of `label` that changes the state of `node` is an edge or unfollowed edge."""
        return node not in self.unexpanded or label in self.exhaustive_labels.get(node, ())

    def count_outcomes(self) -> Counter[tuple[int, str]]:
        """Count the edges, unfollowed edges and self-loops of each node and label."""
        return Counter([*(edge[:2] for edge in self.edges), *self.unfollowed, *self.self_loops])

    def describe_edge(self, edge_index: int) -> str:
        """Return the source, label and target of an edge for a message, with its line number if known."""
        source, label, target = self.edges[edge_index]
        location = f" (line {self.edge_lines[edge_index]})" if self.edge_lines else ""
        return f"{self.nodes[source]} -{label}-> {self.nodes[target]}{location}"

    def iterate_edges_breadth_first(self, start: int) -> Iterator[int]:
        """Yield the indices of the edges that are reachable from `start`, nearest first."""
        queue, reached = [start], {start}
        for node in queue:
            for index in self.outgoing[node]:
                yield index
                if (target := self.edges[index].target) not in reached:
                    reached.add(target)
                    queue.append(target)

    @property
    def is_complete(self) -> bool:
        """Whether this is the whole state graph, so that a model can be tested for isomorphism with it."""
        return not (self.unfollowed or self.unexpanded or self.ambiguous)


def assume_deterministic_labels(graphs: Sequence[StateGraph]) -> list[StateGraph]:
    """Set `has_deterministic_labels` on the logs among `graphs`, unless a label has two outcomes at a node.

    Such labels are the actions of an agent, and a plan must get the outcome that the log recorded.
    """
    for graph in graphs:
        if graph.ambiguous or "" in graph.labels or max(graph.count_outcomes().values(), default=0) > 1:
            return list(graphs)
    return [
        replace(graph, has_deterministic_labels=True)
        if any(graph.outgoing[node] for node in graph.unexpanded)
        else graph
        for graph in graphs
    ]
