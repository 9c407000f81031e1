"""Tuple graphs: the states that IW(k) reaches by a shortest path under every tie-breaking order.

A tuple is a set of at most k literals: true atoms, and false ones that a precondition or the goal negates. It
is admitted in the layer where it first holds if, for some tuple admitted in the previous layer, every state
with that tuple has a successor with the new one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, combinations
from operator import or_

from strips_learn.grounding.action_index import NO_ATOM
from strips_learn.policy_learning.training_data import ExpandedProblem
from strips_learn.utils.bitsets import build_bitset, list_bits


def iterate_distance_layers(problem: ExpandedProblem, root: int) -> Iterator[Sequence[int]]:
    """Yield the nodes at distance 1, 2, 3... from `root`."""
    successors = problem.successors
    layer: Sequence[int] = successors[root]
    seen = {root}
    while layer:
        yield layer
        seen.update(layer)
        layer = list(set().union(*map(successors.__getitem__, layer)) - seen)


class _LazyDict(dict[int, int]):
    def __init__(self, compute: Callable[[int], int]):
        self._compute = compute

    def __missing__(self, node: int) -> int:
        value = self[node] = self._compute(node)
        return value


class TupleGraphs:
    """The tuple graph of each node of `problem`, for a `width` of at least 1. Sets of tuples are bitsets."""

    def __init__(self, problem: ExpandedProblem, width: int):
        self.problem, self.width = problem, width
        self._negated = problem.task.goal_false | build_bitset(
            set(chain(*problem.task.negative_preconditions)) - {NO_ATOM}
        )
        self._tuple_to_index: dict[tuple[int, ...], int] = {}
        self._tuples = _LazyDict(self._compute_tuples)
        self._successor_tuples = _LazyDict(lambda node: self._collect_tuples(problem.successors[node]))

    def reaches_targets(self, root: int, layers: Sequence[Sequence[int]], targets: set[int]) -> bool:
        """Return whether an admitted tuple holds, in the last of `layers`, only in `targets`."""
        *_, admitted = self._iterate_admitted_tuples(root, layers)
        return bool(admitted & ~self._collect_tuples(set(layers[-1]) - targets))

    def enumerate_subgoal_sets(
        self, root: int, layers: Sequence[Sequence[int]]
    ) -> Iterator[list[frozenset[int]]]:
        """Yield, for each layer, the subset-minimal sets of its nodes in which an admitted tuple holds."""
        for layer, admitted in zip(layers, self._iterate_admitted_tuples(root, layers), strict=True):
            tuple_to_nodes: dict[int, list[int]] = {}
            for node in layer:
                for index in list_bits(self._tuples[node] & admitted):
                    tuple_to_nodes.setdefault(index, []).append(node)
            minimal: list[frozenset[int]] = []
            for nodes in sorted(dict.fromkeys(map(frozenset, tuple_to_nodes.values())), key=len):
                if not any(map(nodes.issuperset, minimal)):
                    minimal.append(nodes)
            yield minimal

    def _iterate_admitted_tuples(self, root: int, layers: Sequence[Sequence[int]]) -> Iterator[int]:
        seen = admitted = self._tuples[root]
        previous: Sequence[int] = [root]
        for layer in layers:
            novel = self._collect_tuples(layer) & ~seen
            admitted = novel if previous == [root] else self._find_extensions(previous, admitted, novel)
            yield admitted
            seen |= novel
            previous = layer

    def _find_extensions(self, layer: Sequence[int], admitted: int, novel: int) -> int:
        """Return the `novel` tuples that extend one of `admitted`, testing those unique to a node first."""
        tuples, successor_tuples = self._tuples, self._successor_tuples
        entries = [
            (node_tuples, successor_tuples[node] & novel)
            for node in layer
            if (node_tuples := tuples[node] & admitted)
        ]
        in_any_node = in_several_nodes = 0
        for node_tuples, _ in entries:
            in_several_nodes |= in_any_node & node_tuples
            in_any_node |= node_tuples
        extensions, unique = 0, in_any_node ^ in_several_nodes
        for node_tuples, reached in entries:
            if node_tuples & unique:
                extensions |= reached
        for node_tuples, reached in entries:
            if not reached & ~extensions:
                in_several_nodes &= ~node_tuples
        common: dict[int, int] = {}
        for node_tuples, reached in entries if in_several_nodes else ():
            for index in list_bits(node_tuples & in_several_nodes):
                common[index] = common.get(index, reached) & reached
        return reduce(or_, common.values(), extensions)

    def _collect_tuples(self, nodes: Iterable[int]) -> int:
        return reduce(or_, map(self._tuples.__getitem__, nodes), 0)

    def _compute_tuples(self, node: int) -> int:
        state, tuple_to_index = self.problem.states[node], self._tuple_to_index
        literals = state | (self._negated & ~state) << len(self.problem.task.atoms)
        if self.width == 1:
            return literals
        literal_indices = list_bits(literals)
        subsets = chain(*(combinations(literal_indices, size) for size in range(1, self.width + 1)))
        return build_bitset([tuple_to_index.setdefault(subset, len(tuple_to_index)) for subset in subsets])
