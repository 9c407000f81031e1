"""Extending the states of a few nodes to a whole graph, by simulating a candidate model."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.isomorphism import find_isomorphism
from strips_learn.state_space.model_validation import Simulation, find_violations, matches_out_degrees
from strips_learn.utils.deadline import Deadline


@dataclass(eq=False)
class StateMatcher:
    """Assigns states to nodes by constraint propagation, and branches without backtracking on ties.

    `counterexample_nodes` are the nodes at which this fails. After branching, the model may still be correct.
    """

    graph: StateGraph
    out_degrees: list[dict[str, int]]
    simulation: Simulation
    known_states: Mapping[int, int]
    deadline: Deadline

    def __post_init__(self) -> None:
        self.states: dict[int, int] = {}
        self.counterexample_nodes: list[int] = []
        self.has_branched = False
        self._assigned_states: set[int] = set()
        self._candidate_states: dict[int, list[int]] = {}
        self._parents: dict[int, list[tuple[int, str]]] = {}
        self._queue: deque[int] = deque()
        for node, state in self.known_states.items():
            self._assign_state(node, state)

    def match_states(self, max_counterexamples: int) -> list[int] | None:
        """Return the state of every node, or None after finding up to `max_counterexamples` failing nodes."""
        while len(self.counterexample_nodes) < max_counterexamples:
            self.deadline.check("simulating a model")
            if self._queue:
                self._propagate_state(self._queue.popleft())
            elif self._candidate_states and not self.counterexample_nodes:
                self._filter_candidates(next(iter(self._candidate_states)), branch=True)
            else:
                break
        if not self.counterexample_nodes:
            states = [self.states[node] for node in range(len(self.graph.nodes))]
            violations = find_violations(self.graph, self.simulation, states)
            self.counterexample_nodes = [node for node, _ in violations][:max_counterexamples]
            if not self.counterexample_nodes:
                return states
        return self._match_by_isomorphism() if self.has_branched and self.graph.is_complete else None

    def _assign_state(self, node: int, state: int) -> None:
        self.states[node] = state
        self._queue.append(node)
        if node not in self.graph.ambiguous:
            self._assigned_states.add(state)

    def _get_outgoing_edges(self, node: int) -> list[Edge]:
        return [self.graph.edges[edge] for edge in self.graph.outgoing[node]]

    def _is_consistent(self, node: int, state: int) -> bool:
        successors, candidates = self.simulation.get_successors(state), self._candidate_states
        if not matches_out_degrees(successors, self.out_degrees[node], self.graph, node):
            return False
        for _, label, target in self._get_outgoing_edges(node):
            if target in self.states:
                if self.states[target] not in successors[label]:
                    return False
            elif target in candidates and successors[label].keys().isdisjoint(candidates[target]):
                return False
        return True

    def _propagate_state(self, node: int) -> None:
        if not self._is_consistent(node, self.states[node]):
            self.counterexample_nodes.append(node)
            return
        successors = self.simulation.get_successors(self.states[node])
        for _, label, target in self._get_outgoing_edges(node):
            if target not in self.states and target not in self.counterexample_nodes:
                self._parents.setdefault(target, []).append((node, label))
                previous = self._candidate_states.get(target, successors[label])
                self._candidate_states[target] = [state for state in previous if state in successors[label]]
                self._filter_candidates(target, branch=False)

    def _filter_candidates(self, node: int, *, branch: bool) -> None:
        excluded, candidates = self._assigned_states, self._candidate_states[node]
        if self.graph.ambiguous:
            siblings = {
                self.states.get(edge.target)
                for parent, label in self._parents[node]
                for edge in self._get_outgoing_edges(parent)
                if edge.label == label
            }
            candidates = [state for state in candidates if state not in siblings]
            excluded = set() if node in self.graph.ambiguous else excluded
        consistent = [s for s in candidates if s not in excluded and self._is_consistent(node, s)]
        self._candidate_states[node] = consistent
        if not consistent:
            del self._candidate_states[node]
            self.counterexample_nodes += [node, *(parent for parent, _ in self._parents[node][1:])]
        elif branch or len(consistent) == 1:
            del self._candidate_states[node]
            self.has_branched |= len(consistent) > 1
            self._assign_state(node, consistent[0])

    def _match_by_isomorphism(self) -> list[int] | None:
        node_count, start = len(self.graph.nodes), self.simulation.task.initial
        states, state_to_node, edges = [start], {start: 0}, []
        for source, state in enumerate(states):
            self.deadline.check("simulating a model")
            for label, successors in self.simulation.get_successors(state).items():
                for successor in successors:
                    if state_to_node.setdefault(successor, len(states)) == len(states):
                        states.append(successor)
                    edges.append(Edge(source, label, state_to_node[successor]))
            if len(states) > node_count:
                return None
        nodes = find_isomorphism(self.graph, StateGraph("", ("",) * len(states), tuple(edges)))
        return None if nodes is None else [states[node] for node in nodes]
