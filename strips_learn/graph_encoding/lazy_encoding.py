"""Lazy encoding of a graph: only the nodes and constraints that a candidate model violates are added.

A few dozen nodes usually determine a model of a graph with thousands, and simulation checks the rest.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, takewhile

from strips_learn.graph_encoding.graph_index import get_graph_index
from strips_learn.graph_encoding.state_matching import StateMatcher
from strips_learn.grounding.task import ground_task
from strips_learn.model import Action, Atom, Domain, Instance, Problem, StateGraph
from strips_learn.solvers.sat_formula import Assignment, Formula
from strips_learn.state_space.model_validation import Simulation
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.grouping import group_by

_EFFORT_PER_CANDIDATE = 10_000
_EFFORT_PER_NODE = 400


class LazyGraphEncoding(ABC):
    """The part of one graph that a formula constrains. All states list their variables in the same order."""

    def __init__(self, formula: Formula, graph: StateGraph, state_size: int, seed: int):
        self.formula, self.graph, self._state_size = formula, graph, state_size
        self.graph_index = index = get_graph_index(graph)
        self.edges, self.outgoing, self._incoming = index.edges, index.outgoing, index.incoming
        self.states: dict[int, list[int]] = {}
        self.expanded_nodes: dict[int, None] = {}
        """The nodes whose out-edges are all encoded."""
        self._parents = index.get_search_tree(seed)
        self._goal_variables: list[tuple[int, int]] = []
        self._goal_encoded_nodes: set[int] = set()

    @abstractmethod
    def encode_edge(self, edge: int) -> None:
        """Require a ground action with the label of `edge` to lead from its source to its target."""

    @abstractmethod
    def forbid_spurious_action(self, node: int, action: Action) -> None:
        """Require at least that `action`, if it is applicable at `node`, is an edge of `node`."""

    @abstractmethod
    def decode(self, assignment: Assignment) -> tuple[dict[str, str], set[Atom], list[tuple[int, Atom]]]:
        """Return the typed objects, the static atoms, and the fluent atoms with their indices in a state."""

    def get_relaxation_literals(self) -> list[int]:
        """Return literals that let states differ in atoms that have no variable."""
        return []

    def expand_root(self) -> None:
        self.expand_nodes([next(iter(self._parents))])

    def expand_nodes(self, nodes: Sequence[int]) -> None:
        """Expand at least the first of `nodes`, which are the root or counterexamples."""
        for node in nodes:
            self.expand_node(node)

    def expand_node(self, node: int) -> None:
        path = takewhile(lambda ancestor: ancestor not in self.states, self._iterate_ancestors(node))
        for included in (*reversed([*path]), *(self.edges[edge].target for edge in self.outgoing[node])):
            if included not in self.states:
                self._encode_node(included)
        self.expanded_nodes[node] = None

    def expand_subgraph(self, nodes: Sequence[int]) -> None:
        """Start the encoding with the connected `nodes`, before their path to the root and successors."""
        for node in (*nodes, *self._iterate_ancestors(nodes[0])):
            if node not in self.states:
                self._encode_node(node)
        for node in nodes:
            self.expand_node(node)

    def _iterate_ancestors(self, node: int | None) -> Iterator[int]:
        """Yield `node` and its ancestors in the search tree."""
        while node is not None:
            yield node
            node = self._parents[node]

    def refine(
        self,
        domain: Domain,
        labels: Mapping[str, str],
        assignment: Assignment,
        goal_literal: int | None,
        deadline: Deadline,
    ) -> Instance | None:
        """Return the instance that `assignment` encodes, or None after refining the formula.

        `goal_literal`, if given, requires a conjunction that holds in exactly the goal nodes.
        """
        if not self.states:
            self.expand_root()
            return None
        objects, static, atoms = self.decode(assignment)
        root = self.states[next(iter(self._parents))]
        initial = {atom for index, atom in atoms if assignment(root[index])}
        task = ground_task(domain, Problem(self.graph.name, objects, frozenset(static | initial)))
        atom_to_index = task.atom_to_index
        bits = [(index, 1 << atom_to_index[atom]) for index, atom in atoms if atom in atom_to_index]
        known_states = {
            node: sum([bit for index, bit in bits if assignment(state[index])])
            for node, state in self.states.items()
        }
        self.formula.add_effort(_EFFORT_PER_CANDIDATE + _EFFORT_PER_NODE * len(known_states))
        simulation = Simulation(task, labels)
        had_equal_states = self._separate_equal_states(known_states)
        if self._forbid_spurious_actions(known_states, simulation) or had_equal_states:
            return None
        graph_states = {node: state for node, state in known_states.items() if node < len(self.graph.nodes)}
        matcher = StateMatcher(self.graph, self.graph_index.out_degrees, simulation, graph_states, deadline)
        states = matcher.match_states(1 + len(self.expanded_nodes) // 4)
        self.formula.add_effort(_EFFORT_PER_NODE * len(matcher.states))
        if states is None:
            self._expand_counterexamples(matcher.counterexample_nodes)
        elif goal_literal is None or self._refine_goal(states, goal_literal):
            return simulation.build_instance(self.graph, states)
        return None

    def _encode_node(self, node: int) -> None:
        entry_edges = [edge for edge in self._incoming[node] if self.edges[edge].source in self.states]
        self.states[node] = self.create_state_variables(entry_edges[0] if entry_edges else None)
        for edge in (*self._incoming[node], *self.outgoing[node]):
            if self.edges[edge].source in self.states and self.edges[edge].target in self.states:
                self.encode_edge(edge)

    def create_state_variables(self, entry_edge: int | None) -> list[int]:
        """Create the variables of the target of `entry_edge`, or of a node without an encoded in-edge."""
        return self.formula.create_variables(self._state_size)

    def _separate_equal_states(self, known_states: Mapping[int, int]) -> bool:
        """Add disequalities for nodes that wrongly share a state. Return whether there were any."""
        pairs: list[tuple[int, int]] = []
        for nodes in group_by(known_states, known_states.__getitem__).values():
            conflicts = (pair for pair in combinations(nodes, 2) if self._must_differ(*pair))
            pairs += islice(conflicts, 2 * len(nodes))
        for first, second in pairs:
            differences = self.formula.encode_differences(self.states[first], self.states[second])
            self.formula.add_clause(*differences, *self.get_relaxation_literals())
        return bool(pairs)

    def _must_differ(self, first: int, second: int) -> bool:
        if all(node < len(self.graph.nodes) and node not in self.graph.ambiguous for node in (first, second)):
            return True
        first_in_edges, second_in_edges = (
            {self.edges[edge][:2] for edge in self._incoming[node] if self.edges[edge].source in self.states}
            for node in (first, second)
        )
        sources = {source for source, _ in first_in_edges | second_in_edges}
        return bool(first_in_edges & second_in_edges) or first in sources or second in sources

    def _forbid_spurious_actions(self, known_states: Mapping[int, int], simulation: Simulation) -> bool:
        """Forbid the applicable actions that are no edges. Return whether there were any."""
        spurious = []
        for node in self.expanded_nodes:
            if node in self.graph.unexpanded and node not in self.graph.exhaustive_labels:
                continue
            edges = map(self.edges.__getitem__, self.outgoing[node])
            transitions = {(label, known_states[target]) for _, label, target in edges}
            for label, successors in simulation.get_successors(known_states[node]).items():
                if self.graph.is_exhaustive(node, label):
                    for state, action in successors.items():
                        if (label, state) not in transitions:
                            spurious.append((node, action))
        for node, action in spurious:
            self.forbid_spurious_action(node, action)
        return bool(spurious)

    def _expand_counterexamples(self, counterexample_nodes: list[int]) -> None:
        unexpanded = [node for node in counterexample_nodes if node not in self.expanded_nodes]
        if not unexpanded:
            edges = (edge for node in counterexample_nodes for edge in self.graph.outgoing[node])
            candidates = (*(self.edges[edge].target for edge in edges), *self._parents)
            unexpanded = [next(node for node in candidates if node not in self.expanded_nodes)]
        self.expand_nodes(unexpanded)

    def _refine_goal(self, states: list[int], goal_literal: int) -> bool:
        """Whether a conjunction holds in exactly the goal nodes. If not, encode the goal at more nodes."""
        goals = sorted(self.graph.goals or ())
        if not goals:
            return True
        goal_state, varying_bits = states[goals[0]], 0
        for node in goals:
            varying_bits |= states[node] ^ goal_state
        matches = {node for node, state in enumerate(states) if not (state ^ goal_state) & ~varying_bits}
        false_positives = matches.difference(goals)
        if not false_positives:
            return True
        if not self._goal_variables:
            variables = self.formula.create_variables(2 * self._state_size)
            self._goal_variables = list(zip(variables[::2], variables[1::2], strict=True))
        encoded_count = len(self._goal_encoded_nodes)
        for group in (false_positives, set(goals)):
            pending = list(filter((group - self._goal_encoded_nodes).__contains__, self._parents))
            for node in pending[: 2 + len(self._goal_encoded_nodes) // 4]:
                self._encode_goal_status(node, goal_literal)
        if len(self._goal_encoded_nodes) == encoded_count:
            self._expand_counterexamples([])
        return False

    def _encode_goal_status(self, node: int, goal_literal: int) -> None:
        self.expand_node(node)
        self._goal_encoded_nodes.add(node)
        pairs = list(zip(self._goal_variables, self.states[node], strict=True))
        if node in (self.graph.goals or ()):
            for (positive, negative), atom in pairs:
                self.formula.clauses += [(-positive, atom), (-negative, -atom)]
        else:
            violations = self.formula.create_variables(len(pairs))
            for is_violated, ((positive, negative), atom) in zip(violations, pairs, strict=True):
                self.formula.clauses += [(-is_violated, atom, positive), (-is_violated, -atom, negative)]
            self.formula.add_clause(-goal_literal, *violations, *self.get_relaxation_literals())
