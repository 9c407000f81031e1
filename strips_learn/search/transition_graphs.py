"""Domain transition graphs, generated on demand from the schemas.

A *transition* is a schema that replaces a precondition atom by one that differs in a single argument, such as
the location of a vehicle. Fixing the other arguments gives a graph whose nodes are objects.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from strips_learn.model import Atom, Literal, Schema
from strips_learn.model.strips import bind_atom
from strips_learn.state_space.conjunctive_query import ConjunctiveQuery, is_variable, match_atom
from strips_learn.state_space.lifted_task import LiftedTask, Operator

MAX_CACHED_TABLES = 20_000
WILDCARD = "?"


def replace_term(atom: Atom, position: int, term: str) -> Atom:
    return (*atom[:position], term, *atom[position + 1 :])


def get_analysis(task: LiftedTask) -> TransitionAnalysis:
    """The first call for `task` must be made in its initial state."""
    return task.get_cached(TransitionAnalysis, lambda: TransitionAnalysis(task))


class Relaxation(IntEnum):
    """Which preconditions of a transition must hold in the current state for its edge to exist."""

    NONE = 0
    """All of them."""
    VARIABLES = 1
    """All but those on single-valued predicates that have transitions of their own."""
    ACHIEVABLE = 2
    """Only those that no action can achieve."""


class Transition(NamedTuple):
    """`operator` requires and deletes `source`, and adds `target`. The two differ at `position`."""

    operator: Operator
    source: Atom
    target: Atom
    position: int


class TransitionAnalysis:
    """The transitions and achievable preconditions of `task`, which must be in its initial state."""

    def __init__(self, task: LiftedTask):
        self.task, self.fluents = task, task.domain.fluents
        self.replacements: defaultdict[str, list[tuple[Operator, Atom, Atom]]] = defaultdict(list)
        """By predicate of the add effect: an operator, a precondition that it deletes, and an add effect."""
        self.transitions: defaultdict[str, list[Transition]] = defaultdict(list)
        for operator in task.operators.values():
            for source, target in _list_replacements(operator.schema):
                self.replacements[target[0]].append((operator, source, target))
                if (position := _find_changed_position(source, target)) is not None:
                    self.transitions[target[0]].append(Transition(operator, source, target, position))
        for predicate, transitions in self.transitions.items():
            self.transitions[predicate] = _select_transitions(transitions)
        self.single_valued = {
            name for name, items in self.transitions.items() if self._is_single_valued(items)
        }
        self.rigid_conditions = {
            operator: tuple(
                item for item in operator.conditions if not any(self._find_achievers(operator, item))
            )
            for operator in task.operators.values()
        }
        """The conditions of each operator that no effect can make true."""
        self.achievable_conditions = {
            operator: tuple(item for item in operator.conditions if item not in rigid)
            for operator, rigid in self.rigid_conditions.items()
        }
        self._static_graphs: dict[Hashable, TransitionGraph] = {}
        self._static_tables: dict[Hashable, DistanceTable] = {}

    def _is_single_valued(self, transitions: list[Transition]) -> bool:
        _, _, target, position = transitions[0]
        state, key = self.task.state, (*range(position), *range(position + 1, len(target)))
        return state.count_distinct(target[0], key) == len(state.relations[target[0]])

    def _find_achievers(self, operator: Operator, condition: Literal) -> Iterator[tuple[Operator, Atom]]:
        """Yield the operators and effects that can match `condition` of `operator`."""
        for other in self.task.operators.values():
            for effect, positive in other.schema.effects:
                if (effect[0], positive) == (condition.atom[0], condition.positive) and all(
                    self._get_domain(operator, term) & self._get_domain(other, effect_term)
                    for term, effect_term in zip(condition.atom[1:], effect[1:], strict=True)
                ):
                    yield other, effect

    def _get_domain(self, operator: Operator, term: str) -> int:
        """Return the mask of the objects that the type of `term` and its static unary conditions allow."""
        if not is_variable(term):
            return 1 << self.task.state.object_numbers[term]
        mask = -1
        for atom, positive in operator.conditions:
            if positive and atom[1:] == (term,) and atom[0] not in self.fluents:
                mask &= self.task.state.get_values(atom, 1)
        return mask

    def get_node_mask(self) -> int:
        """Return the mask of the objects that can be nodes of a single-valued graph."""
        mask = 0
        for predicate in self.single_valued:
            for operator, _, target, position in self.transitions[predicate]:
                mask |= self._get_domain(operator, target[position])
        return mask

    def is_changed_only_by_transitions(self, operator: Operator, condition: Atom) -> bool:
        """Return whether `condition` of `operator` is single-valued, and only transitions add it."""
        targets = {(item.operator, item.target) for item in self.transitions.get(condition[0], ())}
        achievers = self._find_achievers(operator, Literal(condition))
        return condition[0] in self.single_valued and targets.issuperset(achievers)

    def get_conditions(self, transition: Transition, relaxation: Relaxation) -> tuple[Literal, ...]:
        rigid = self.rigid_conditions[transition.operator]
        if relaxation is Relaxation.ACHIEVABLE:
            return rigid
        return tuple(
            literal
            for literal in transition.operator.conditions
            if literal.atom != transition.source
            and (
                relaxation is Relaxation.NONE or literal in rigid or literal.atom[0] not in self.single_valued
            )
        )

    def get_sources(self, atom: Atom) -> int:
        """Return the mask of the true nodes in the graph of `atom`, or 0 if it has no graph."""
        transitions = self.transitions.get(atom[0])
        return self.task.state.get_values(atom, transitions[0].position) if transitions else 0

    def estimate_distance(self, atom: Atom, sources: int) -> int | None:
        """Return the number of transitions from `sources` to `atom` without achievable conditions."""
        if (table := self._static_tables.get(atom)) is None:
            if len(self._static_tables) >= MAX_CACHED_TABLES:
                self._static_tables.clear()
            target = atom[self.transitions[atom[0]][0].position]
            if (key := self.get_graph_key(atom)) not in self._static_graphs:
                self._static_graphs[key] = TransitionGraph(self, atom, Relaxation.ACHIEVABLE)
            if (table := self._static_tables.get((key, target))) is None:
                table = self._static_tables[key, target] = DistanceTable(self._static_graphs[key], target)
            self._static_tables[atom] = table
        return table.find_distance(sources)

    def get_graph_key(self, atom: Atom) -> Hashable:
        """Return a key that is equal for atoms with the same static graph, as for vehicles on one map."""
        key: list[object] = [atom[0]]
        for operator, _, target, position in self.transitions[atom[0]]:
            if (binding := match_atom(target, atom)) is None:
                key.append(None)
                continue
            del binding[target[position]]
            for condition, _ in self.rigid_conditions[operator]:
                instance = bind_atom(condition, binding)
                key.append(instance if any(map(is_variable, instance)) else instance in self.task.state.atoms)
        return tuple(key)

    def clear_distances(self) -> None:
        """Rigid conditions can become false, so cached distances are invalid after a restart."""
        self._static_graphs.clear()
        self._static_tables.clear()


class TransitionGraph:
    """The graph that contains `atom`. The predecessors of a node are computed once, when first requested."""

    def __init__(self, analysis: TransitionAnalysis, atom: Atom, relaxation: Relaxation):
        self._analysis, self.atom, self.relaxation = analysis, atom, relaxation
        self.state = analysis.task.state
        transitions = analysis.transitions[atom[0]]
        self.position = transitions[0].position
        self._transitions = [
            (transition, binding)
            for transition in transitions
            if (binding := match_atom(transition.target, atom)) is not None
        ]
        self.predecessors: dict[str, int] = {}
        self._queries: dict[
            tuple[bool, Relaxation], list[tuple[ConjunctiveQuery, dict[str, str], str, str]]
        ] = {}

    def find_neighbors(self, node: str, is_forward: bool, relaxation: Relaxation) -> int:
        """Return the mask of the successors or predecessors of `node` in the current state."""
        if (queries := self._queries.get((is_forward, relaxation))) is None:
            queries = self._queries[is_forward, relaxation] = []
            for transition, binding in self._transitions:
                source, target = transition.source[self.position], transition.target[self.position]
                given, output = (source, target) if is_forward else (target, source)
                fixed = {name: value for name, value in binding.items() if name != target} | {given: node}
                conditions = self._analysis.get_conditions(transition, relaxation)
                queries.append((self._analysis.task.get_query(conditions, fixed), fixed, given, output))
        mask = 0
        for query, fixed, given, output in queries:
            fixed[given] = node
            mask |= query.find_values(fixed, output)
        return mask

    def list_reachable_nodes(self) -> list[str]:
        """Return the nodes that can be reached from the node of `atom`, including itself."""
        nodes = [self.atom[self.position]]
        visited = 1 << self.state.object_numbers[nodes[0]]
        for node in nodes:
            mask = self.find_neighbors(node, True, self.relaxation) & ~visited
            nodes += self.state.iterate_objects(mask)
            visited |= mask
        return nodes

    def get_predecessors(self, node: str) -> int:
        if (mask := self.predecessors.get(node)) is None:
            mask = self.predecessors[node] = self.find_neighbors(node, False, self.relaxation)
        return mask

    def bind_edge(self, source: str, target: str) -> list[tuple[Operator, dict[str, str]]]:
        """Return the partially bound operators that lead from node `source` to node `target`."""
        return [
            (
                item.operator,
                binding | {item.source[self.position]: source, item.target[self.position]: target},
            )
            for item, binding in self._transitions
        ]


class DistanceTable:
    """Backward breadth-first search from `target`, run only as far as needed. `layers` are masks of nodes."""

    def __init__(self, graph: TransitionGraph, target: str):
        self.graph = graph
        self._visited = 1 << graph.state.object_numbers[target]
        self.layers = [self._visited]

    def extend(self) -> bool:
        """Add one layer. False if no further node can reach the target."""
        if self.layers[-1]:
            mask = 0
            for node in self.graph.state.iterate_objects(self.layers[-1]):
                mask |= self.graph.get_predecessors(node)
            self.layers.append(mask & ~self._visited)
            self._visited |= mask
        return bool(self.layers[-1])

    def find_distance(self, sources: int) -> int | None:
        """Return the distance from the nearest of `sources` to the target, or None if there is no path."""
        while not self._visited & sources:
            if not self.extend():
                return None
        return next(distance for distance, layer in enumerate(self.layers) if layer & sources)


def _list_replacements(schema: Schema) -> list[tuple[Atom, Atom]]:
    added = [atom for atom, positive in schema.effects if positive]
    deleted = [atom for atom, positive in schema.effects if not positive and atom not in added]
    return list(product((atom for atom in deleted if (atom, True) in schema.preconditions), added))


def _find_changed_position(source: Atom, target: Atom) -> int | None:
    """Return the only position at which the atoms differ, if each has a variable of its own there."""
    if source[0] != target[0]:
        return None
    positions = [index for index, term in enumerate(source) if term != target[index]]
    terms = [atom[index] for index in positions for atom in (source, target)]
    is_unique = len(positions) == 1 and all(is_variable(x) and (source + target).count(x) == 1 for x in terms)
    return positions[0] if is_unique else None


def _select_transitions(transitions: list[Transition]) -> list[Transition]:
    """Return the `transitions` at one position, except those with more side effects than another."""
    changed = [{atom[0] for atom, _ in item.operator.schema.effects} for item in transitions]
    minimal = [
        item
        for item, own in zip(transitions, changed, strict=True)
        if not any(other < own for other in changed)
    ]
    return [item for item in minimal if item.position == minimal[0].position]
