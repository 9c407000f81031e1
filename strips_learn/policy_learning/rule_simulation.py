"""Exhaustive simulation of rules in a state space.

The subgoals of a state are the nearest states that satisfy a rule together with it. At width 0 they must be
its successors, so the rules are a policy.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from strips_learn.model.rules import Rules
from strips_learn.policy_learning.results import ProblemStatus
from strips_learn.policy_learning.training_data import ExpandedProblem
from strips_learn.policy_learning.tuple_graphs import TupleGraphs, iterate_distance_layers
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.graph_traversal import find_shortest_path, traverse_breadth_first

type Pair = tuple[int, int]


class Violation(NamedTuple):
    status: ProblemStatus
    root: int
    steps: Sequence[Pair] = ()
    """The (state, subgoal) pairs that lead into the dead end or around the cycle."""


class RuleSimulation:
    """The subproblems that `rules` induce in `problem`.

    Goals count as subgoals if `goals_are_subgoals` is set. Otherwise a rule must be satisfied no later than
    at the nearest goal. `tuple_graphs` is sorted by width, and `width` is the largest one required so far.
    """

    def __init__(
        self,
        problem: ExpandedProblem,
        rules: Rules,
        tuple_graphs: Sequence[TupleGraphs],
        goals_are_subgoals: bool = False,
    ):
        self.problem, self.rules = problem, rules
        self._tuple_graphs, self._goals_are_subgoals = tuple_graphs, goals_are_subgoals
        self.width = 0
        self.subgoals: dict[int, list[int]] = {}
        valuation_to_index: dict[tuple[int, ...], int] = {}
        rows = problem.evaluate_features(rules.features)
        self._node_to_valuation = [
            valuation_to_index.setdefault(row, len(valuation_to_index)) for row in rows
        ]
        self._valuations = list(valuation_to_index)
        self._accepted: list[dict[int, bool]] = [{} for _ in valuation_to_index]

    def find_violations(self, roots: Sequence[int], deadline: Deadline) -> Iterator[Violation]:
        """Yield the violations other than cycles at the alive `roots` and at their transitive subgoals."""
        distances, representatives = self.problem.goal_distances, self.problem.representatives

        def get_alive_subgoals(root: int) -> list[int]:
            return [representatives[node] for node in self.subgoals[root] if distances[node]]

        for root in traverse_breadth_first(roots, get_alive_subgoals):
            deadline.check("checking rules")
            layers, subgoals = self._find_nearest_subgoals(root)
            self.subgoals[root] = subgoals
            if not subgoals:
                yield Violation(ProblemStatus.STUCK, root)
            elif dead_ends := [node for node in subgoals if distances[node] is None]:
                yield Violation(ProblemStatus.DEAD_END, root, [(root, dead_ends[0])])
            elif len(layers) > 1 and not self._is_within_width(root, layers, set(subgoals)):
                yield Violation(ProblemStatus.TOO_WIDE, root)

    def find_cycles(self) -> Iterator[Violation]:
        """Yield short, node-disjoint cycles among the subgoals that `find_violations` has visited."""
        representatives = self.problem.representatives
        edges = {
            root: {representatives[node]: node for node in nodes} for root, nodes in self.subgoals.items()
        }
        predecessors: dict[int, list[int]] = {root: [] for root in edges}
        for root, targets in edges.items():
            for target in list(targets):
                if target in predecessors:
                    predecessors[target].append(root)
                else:
                    del targets[target]
        sinks = [root for root, targets in edges.items() if not targets]
        while True:
            for target in sinks:
                for source in predecessors[target]:
                    if edges[source].pop(target, None) is not None and not edges[source]:
                        sinks.append(source)
            node = next((root for root, targets in edges.items() if targets), None)
            if node is None:
                return
            visited = set()
            while node not in visited:
                visited.add(node)
                node = next(iter(edges[node]))
            cycle = list(pairwise(find_shortest_path(edges, node, node)))
            steps = [(source, edges[source][target]) for source, target in cycle]
            yield Violation(ProblemStatus.CYCLE, node, steps)
            sinks = [source for source, _ in cycle]
            for source in sinks:
                edges[source].clear()

    def _find_nearest_subgoals(self, root: int) -> tuple[list[Sequence[int]], list[int]]:
        """Return the distance layers from `root` up to its nearest subgoals, and those subgoals."""
        valuation, values, distances = self._node_to_valuation, self._valuations, self.problem.goal_distances
        accepted, before = self._accepted[valuation[root]], values[valuation[root]]
        layers = []
        max_depth = distances[root] if self._tuple_graphs else 1
        for layer in islice(iterate_distance_layers(self.problem, root), max_depth):
            layers.append(layer)
            accepted_valuations = set()
            for after in set(map(valuation.__getitem__, layer)):
                if after not in accepted:
                    accepted[after] = self.rules.accepts(before, values[after])
                if accepted[after]:
                    accepted_valuations.add(after)
            includes_goals = self._goals_are_subgoals and len(layers) == distances[root]
            if accepted_valuations or includes_goals:
                return layers, [
                    node
                    for node in layer
                    if valuation[node] in accepted_valuations or (includes_goals and distances[node] == 0)
                ]
        return layers, []

    def _is_within_width(self, root: int, layers: list[Sequence[int]], subgoals: set[int]) -> bool:
        for graphs in self._tuple_graphs:
            if graphs.width >= self.width and graphs.reaches_targets(root, layers, subgoals):
                self.width = graphs.width
                return True
        return False
