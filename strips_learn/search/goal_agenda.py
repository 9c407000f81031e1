"""The open and secured goals of a lifted task, stored as relations of its state for use in queries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from strips_learn.model import Atom, Literal
from strips_learn.model.goal_rules import GoalOrdering, GoalPattern
from strips_learn.model.strips import bind_atom
from strips_learn.search.transition_graphs import get_analysis
from strips_learn.state_space.conjunctive_query import collect_variables, match_atom
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask

type _Barrier = tuple[int, tuple[str, ...]]
"""The index of an ordering and values of its shared variables. It avoids an edge for each pair of goals."""


def get_open_atom(goal: Literal) -> Atom:
    """Return the atom that is true while `goal` is open."""
    return (f":open {goal.positive} {goal.atom[0]}", *goal.atom[1:])


def get_locked_atom(atom: Atom) -> Atom:
    """Return the atom that is true while `atom` must not be deleted."""
    return (f":locked {atom[0]}", *atom[1:])


class GoalAgenda:
    """Tracks the goals of `task`, which is in its initial state, under `orderings`.

    `open_goals` is an ordered set. Once a cycle blocks all remaining goals, the orderings are dropped.
    `protected` holds the secured goals, and the atoms that other goals need and that no action adds.
    """

    def __init__(self, task: LiftedTask, orderings: Sequence[GoalOrdering]):
        self._task, self.goals = task, dict.fromkeys(task.problem.goal)
        self._blocked_barriers: defaultdict[Literal, list[_Barrier]] = defaultdict(list)
        self._waiting_goals: defaultdict[_Barrier, list[Literal]] = defaultdict(list)
        for index, ordering in enumerate(orderings):
            earlier, later = (_get_variables(item) for item in (ordering.earlier, ordering.later))
            shared = [name for name in earlier if name in later]
            for goal, values in self._match_goals(ordering.later, shared):
                self._waiting_goals[index, values].append(goal)
            for goal, values in self._match_goals(ordering.earlier, shared):
                self._blocked_barriers[goal].append((index, values))
        self.open_goals: dict[Literal, None] = {}
        self.secured: set[Literal] = set()
        self.protected: set[Literal] = set()
        self._prerequisites = _find_irreversible_prerequisites(task)
        self._blocker_counts: Counter[_Barrier] = Counter()
        self._barrier_counts: Counter[Literal] = Counter()
        self._lock_counts: Counter[Atom] = Counter()

    def _match_goals(
        self, pattern: GoalPattern, shared: list[str]
    ) -> Iterator[tuple[Literal, tuple[str, ...]]]:
        bound = collect_variables([pattern.goal.atom])
        query = self._task.get_query(pattern.conditions, bound, tuple(shared))
        for goal in self.goals:
            binding = match_atom(pattern.goal.atom, goal.atom)
            if binding is not None and goal.positive == pattern.goal.positive:
                for values in dict.fromkeys(row[: len(shared)] for row in query.find_rows(binding)):
                    yield goal, values

    @property
    def is_complete(self) -> bool:
        return len(self.secured) == len(self.goals)

    def clear(self) -> None:
        """Remove the agenda's atoms from the state."""
        for goal in self.open_goals:
            self._task.state.remove(get_open_atom(goal))
        for atom in self._lock_counts:
            self._task.state.remove(get_locked_atom(atom))
        self._lock_counts.clear()
        self.open_goals.clear()
        self.secured.clear()
        self.protected.clear()

    def recompute(self) -> None:
        """Derive the open and secured goals from the current state."""
        self.clear()
        for atoms in self._prerequisites.values():
            for atom in filter(self._task.state.atoms.__contains__, atoms):
                self.protected.add(Literal(atom))
                self.lock(atom)
        self._blocker_counts = Counter(x for barriers in self._blocked_barriers.values() for x in barriers)
        self._barrier_counts = Counter(
            goal for barrier in self._blocker_counts for goal in self._waiting_goals.get(barrier, ())
        )
        self._release([goal for goal in self.goals if not self._barrier_counts[goal]])

    def update(self, actions: Iterable[GroundAction]) -> None:
        """Secure the open goals that `actions`, which have been applied, made true."""
        achieved = []
        for action in actions:
            for atoms, positive in ((action.add_effects, True), (action.delete_effects, False)):
                for atom in atoms:
                    if (goal := Literal(atom, positive)) in self.open_goals and self._task.holds(goal):
                        del self.open_goals[goal]
                        self._task.state.remove(get_open_atom(goal))
                        achieved.append(goal)
        self._release(achieved)

    def _release(self, goals: list[Literal]) -> None:
        """Open or secure `goals`, whose predecessors are secured, and then the goals that waited for them."""
        for goal in goals:
            if not self._task.holds(goal):
                self.open_goals[goal] = None
                self._task.state.add(get_open_atom(goal))
                continue
            self.secured.add(goal)
            self.protected.add(goal)
            if goal.positive:
                self.lock(goal.atom)
            for atom in self._prerequisites.get(goal, ()):
                if (atom, True) in self.protected:
                    self.unlock(atom)
                    if atom not in self._lock_counts:
                        self.protected.remove(Literal(atom))
            for barrier in self._blocked_barriers.get(goal, ()):
                self._blocker_counts[barrier] -= 1
                if not self._blocker_counts[barrier]:
                    for successor in self._waiting_goals.get(barrier, ()):
                        self._barrier_counts[successor] -= 1
                        if not self._barrier_counts[successor]:
                            goals.append(successor)
        if not self.open_goals and not self.is_complete:
            self._blocked_barriers.clear()
            self._release([goal for goal in self.goals if goal not in self.secured])

    def postpone(self, goal: Literal) -> None:
        """Move the open `goal` to the end of `open_goals`."""
        self.open_goals[goal] = self.open_goals.pop(goal)

    def lock(self, atom: Atom) -> None:
        self._lock_counts[atom] += 1
        if self._lock_counts[atom] == 1:
            self._task.state.add(get_locked_atom(atom))

    def unlock(self, atom: Atom) -> None:
        self._lock_counts[atom] -= 1
        if not self._lock_counts[atom]:
            del self._lock_counts[atom]
            self._task.state.remove(get_locked_atom(atom))


def _find_irreversible_prerequisites(task: LiftedTask) -> dict[Literal, list[Atom]]:
    """Return for each goal the fluent atoms that no action adds, and that all its achievers need and keep."""
    analysis = get_analysis(task)
    achievers: defaultdict[tuple[str, bool], list[tuple[Atom, list[Atom]]]] = defaultdict(list)
    for operator, conditions in analysis.rigid_conditions.items():
        effects = operator.schema.effects
        kept = [x.atom for x in conditions if x.positive and (x.atom, False) not in effects]
        for effect, positive in effects:
            atoms = [atom for atom in kept if atom[0] in analysis.fluents and set(atom[1:]) <= set(effect)]
            achievers[effect[0], positive].append((effect, atoms))
    prerequisites = {}
    for goal in task.problem.goal:
        if (items := achievers[goal.atom[0], goal.positive]) and all(atoms for _, atoms in items):
            alternatives = [
                {bind_atom(atom, binding) for atom in atoms}
                for effect, atoms in items
                if (binding := match_atom(effect, goal.atom)) is not None
            ]
            prerequisites[goal] = sorted(set.intersection(*alternatives or [set()]))
    return prerequisites


def _get_variables(pattern: GoalPattern) -> list[str]:
    return collect_variables(atom for atom, _ in (pattern.goal, *pattern.conditions))
