"""Intermediate subgoals for an object that needs a long sequence of actions, such as several vehicles.

The graph's nodes are atoms about one object. An edge is an action that requires and deletes one of them,
and adds another. Of its achievable conditions, only those on transition graphs count: they must be reachable.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial

from strips_learn.grounding.join import build_selector
from strips_learn.model import Atom, Literal
from strips_learn.model.strips import bind_atom
from strips_learn.search.transition_graphs import Relaxation, TransitionGraph, get_analysis, replace_term
from strips_learn.state_space.conjunctive_query import match_atom
from strips_learn.state_space.lifted_task import LiftedTask, Operator
from strips_learn.utils.deadline import Deadline

MAX_EDGES = 30_000
"""For one goal."""
MAX_REACHABLE_ATOMS = 200_000

type WaypointGraph = dict[Atom, list[Atom]]
"""The successors of each node on shortest paths to the goal. The last key is true in the current state."""


class WaypointFinder:
    def __init__(self, task: LiftedTask, deadline: Deadline):
        self._task, self._analysis, self._deadline = task, get_analysis(task), deadline

    def find_graph(self, goal: Literal, with_transitions: bool) -> WaypointGraph:
        """Return the graph for the first argument of `goal` that has a path, or else an empty one."""
        for name in goal.atom[1:] if goal.positive else ():
            if graph := self._search_backward(goal.atom, name, with_transitions):
                return graph
        return {}

    def _search_backward(self, goal: Atom, subject: str, with_transitions: bool) -> WaypointGraph:
        graph: WaypointGraph = {goal: []}
        layer, edge_count = [goal], 0
        while layer:
            self._deadline.check("searching")
            # A query for true predecessors is cheap, and saves enumerating the last layer.
            for must_hold in (True, False):
                predecessors: defaultdict[Atom, list[Atom]] = defaultdict(list)
                for atom in layer:
                    for predecessor in self._find_predecessors(atom, subject, with_transitions, must_hold):
                        if (edge_count := edge_count + 1) > MAX_EDGES:
                            return {}
                        if predecessor not in graph:
                            predecessors[predecessor].append(atom)
                graph |= predecessors
                if predecessors and must_hold:
                    return graph
            layer = list(predecessors)
        return {}

    def _find_predecessors(
        self, atom: Atom, subject: str, with_transitions: bool, must_hold: bool
    ) -> Iterator[Atom]:
        task = self._task
        for operator, source, target in self._analysis.replacements[atom[0]]:
            if not with_transitions and source[0] == target[0]:
                continue
            if (binding := match_atom(target, atom)) is None or subject not in bind_atom(source, binding)[1:]:
                continue
            conditions = task.get_cached(
                (WaypointFinder, operator, source), partial(self._relax_conditions, operator, source)
            )
            conditions += (Literal(source),) if must_hold else ()
            get_source = build_selector(source, operator.layout)
            skipped: list[Atom] = []
            for row in task.get_query(conditions, binding, operator.layout).find_rows(
                binding, skipped=skipped
            ):
                skipped.append(source)
                yield get_source(row)

    def _relax_conditions(self, operator: Operator, source: Atom) -> tuple[Literal, ...]:
        analysis, task = self._analysis, self._task
        conditions = list(analysis.rigid_conditions[operator])
        for atom, positive in analysis.achievable_conditions[operator]:
            if (
                positive
                and atom != source
                and analysis.is_changed_only_by_transitions(operator, atom)
                and task.get_cached((WaypointFinder, atom[0]), partial(self._add_reachable_atoms, atom[0]))
            ):
                conditions.append(Literal(_get_reachable_atom(atom)))
        return tuple(conditions)

    def _add_reachable_atoms(self, predicate: str) -> bool:
        """Record in the state which atoms transitions can reach. False if there are too many."""
        state, reachable = self._task.state, []
        closures: defaultdict[Hashable, dict[str, list[str]]] = defaultdict(dict)
        for atom in sorted(state.relations[predicate]):
            self._deadline.check("searching")
            graph = TransitionGraph(self._analysis, atom, Relaxation.ACHIEVABLE)
            # The closure of a value contains the closures of its members, and stands in for them.
            known = closures[self._analysis.get_graph_key(atom)]
            if (values := known.get(atom[graph.position])) is None:
                values = graph.list_reachable_nodes()
                known |= dict.fromkeys(values, values)
            reachable += [_get_reachable_atom(replace_term(atom, graph.position, value)) for value in values]
            if len(reachable) > MAX_REACHABLE_ATOMS:
                return False
        for atom in set(reachable):
            state.add(atom)
        return True


def _get_reachable_atom(atom: Atom) -> Atom:
    return (f":reachable {atom[0]}", *atom[1:])
