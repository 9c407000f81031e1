"""Matching and applying the macro rules and eager rules of GoalRules."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice

from strips_learn.grounding.join import build_selector
from strips_learn.model import Action, Atom, Literal
from strips_learn.model.goal_rules import EagerRule, MacroRule
from strips_learn.model.strips import bind_atom
from strips_learn.search.goal_agenda import GoalAgenda, get_locked_atom, get_open_atom
from strips_learn.search.means_ends import get_falsified_literals
from strips_learn.state_space.conjunctive_query import ConjunctiveQuery
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask
from strips_learn.utils.deadline import Deadline

MAX_MATCHES = 8
"""Matches of one macro rule that are tested in one state."""
MAX_EAGER_STEPS = 2_000
MAX_QUERY_STEPS = 4_000
MIN_QUERY_STEPS = 250
"""The step limit of a macro rule is halved, down to this, each time that it is exhausted without a match."""


def _bind_literals(task: LiftedTask, action: Action, literals: Sequence[Literal]) -> list[Literal]:
    """Return `literals` of the schema of `action`, with the terms of `action` for its parameters."""
    binding = dict(zip(task.operators[action[0]].schema.variables, action[1:], strict=True))
    return [Literal(bind_atom(atom, binding), positive) for atom, positive in literals]


class _CompiledMacro:
    """The query of `rule` also requires the parameter types, and that no secured goal ends up deleted."""

    def __init__(self, task: LiftedTask, rule: MacroRule):
        literals = [Literal(get_open_atom(rule.goal)), *rule.conditions]
        final_values: dict[Atom, bool] = {}
        for action in rule.actions:
            operator = task.operators[action[0]]
            literals += _bind_literals(task, action, operator.implicit_conditions)
            final_values |= sorted(_bind_literals(task, action, operator.schema.effects), key=lambda x: x[1])
        literals += [
            Literal(get_locked_atom(atom), False)
            for atom, value in final_values.items()
            if not value and Literal(atom) in rule.conditions
        ]
        words = dict.fromkeys(term for atom in (rule.goal.atom, *rule.actions) for term in atom)
        self.query = ConjunctiveQuery(task.state, list(dict.fromkeys(literals)), (), tuple(words))
        self.get_goal = build_selector(rule.goal.atom, self.query.layout)
        self.action_getters = [build_selector(action, self.query.layout) for action in rule.actions]


class MacroExecutor:
    """Applies the first of `rules` that matches. `usage` counts the applications by index."""

    def __init__(self, task: LiftedTask, agenda: GoalAgenda, rules: Sequence[MacroRule]):
        self._task, self._agenda = task, agenda
        self.rules: list[MacroRule] = []
        self._relations: list[set[Atom]] = []
        self._compiled: list[_CompiledMacro | None] = []
        self._step_limits: list[int] = []
        self.usage: Counter[int] = Counter()
        for rule in rules:
            self.append(rule)

    def append(self, rule: MacroRule) -> None:
        self.rules.append(rule)
        self._relations.append(self._task.state.relations[get_open_atom(rule.goal)[0]])
        self._compiled.append(None)
        self._step_limits.append(MAX_QUERY_STEPS)

    def apply_first(self) -> bool:
        """Extend the trail so that an open goal holds, as do all secured goals. False if no rule does so."""
        task = self._task
        for index, open_atoms in enumerate(self._relations):
            if not open_atoms:
                continue
            rule = self.rules[index]
            macro = self._compiled[index] or task.get_cached(rule, partial(_CompiledMacro, task, rule))
            self._compiled[index] = macro
            start, step_limit = task.state.step_count, self._step_limits[index]
            for row in islice(macro.query.find_rows({}, step_limit), MAX_MATCHES):
                actions = [task.instantiate(get_action(row)) for get_action in macro.action_getters]
                if self._try_actions(actions, Literal(macro.get_goal(row), rule.goal.positive)):
                    self.usage[index] += 1
                    self._step_limits[index] = min(MAX_QUERY_STEPS, 2 * step_limit)
                    return True
            if task.state.step_count - start >= step_limit:
                self._step_limits[index] = max(MIN_QUERY_STEPS, step_limit // 2)
        return False

    def _try_actions(self, actions: list[GroundAction], goal: Literal) -> bool:
        task, trail_length, protected = self._task, len(self._task.trail), self._agenda.protected
        for action in actions:
            if not task.is_applicable(action):
                break
            task.apply(action)
        else:
            threatened = [x for action in actions for x in get_falsified_literals(action) if x in protected]
            if task.holds(goal) and all(map(task.holds, threatened)):
                return True
        task.roll_back(trail_length)
        return False


class EagerExecutor:
    """Applies eager rules. Each application must add an atom that no earlier one added, so they terminate."""

    def __init__(self, task: LiftedTask, agenda: GoalAgenda, rules: Sequence[EagerRule], deadline: Deadline):
        self._task, self._agenda, self._deadline = task, agenda, deadline
        self._queries = []
        self._deleted_predicates: set[str] = set()
        self._added_atoms: set[Atom] = set()
        for rule in rules:
            operator = task.operators[rule.action[0]]
            effects = _bind_literals(task, rule.action, operator.schema.effects)
            deleted = [atom for atom, positive in effects if not positive]
            self._deleted_predicates.update(atom[0] for atom in deleted)
            literals = _bind_literals(task, rule.action, operator.conditions)
            literals += [Literal(get_locked_atom(atom), False) for atom in deleted]
            if rule.goal is not None:
                literals.append(Literal(get_open_atom(rule.goal)))
            query = task.get_query(tuple(literals), (), tuple(dict.fromkeys(rule.action)))
            self._queries.append((query, build_selector(rule.action, query.layout)))

    def interleave(self, trail_length: int) -> None:
        """Insert eager actions after each action beyond `trail_length`, keeping those actions applicable."""
        if not self._queries:
            return
        task, agenda = self._task, self._agenda
        actions = task.trail[trail_length:]
        task.roll_back(trail_length + 1)
        # Goals that the actions achieve, and atoms that they require to be false, keep their values.
        preserved = {Literal(atom, False) for action in actions for atom in action.negative_preconditions}
        preserved.update(
            Literal(atom, False)
            for action in actions
            for atom in action.delete_effects
            if (atom, False) in agenda.goals
        )
        required = [self._filter_deletable(action.positive_preconditions) for action in actions[1:]]
        goal_atoms = [x for action in actions for x in action.add_effects if (x, True) in agenda.goals]
        for atoms in (goal_atoms, *required):
            for atom in atoms:
                agenda.lock(atom)
        for action, atoms in zip(actions[1:], required, strict=True):
            self._saturate(preserved, goal_atoms)
            task.apply(action)
            for atom in atoms:
                agenda.unlock(atom)
        self._saturate(preserved, goal_atoms)
        for atom in goal_atoms:
            agenda.unlock(atom)

    def _filter_deletable(self, atoms: list[Atom]) -> list[Atom]:
        return [atom for atom in atoms if atom[0] in self._deleted_predicates]

    def _saturate(self, preserved: set[Literal], goal_atoms: list[Atom]) -> None:
        """Apply eager actions until none is left. Goal atoms that they add are locked and appended."""
        while action := self._find_action(preserved):
            self._deadline.check("applying eager rules")
            self._added_atoms.update(action.add_effects)
            self._task.apply(action)
            for atom in action.add_effects:
                if (atom, True) in self._agenda.goals:
                    self._agenda.lock(atom)
                    goal_atoms.append(atom)

    def _find_action(self, preserved: set[Literal]) -> GroundAction | None:
        protected = self._agenda.protected
        for query, get_action in self._queries:
            for row in query.find_rows({}, MAX_EAGER_STEPS):
                action = self._task.instantiate(get_action(row))
                if not self._added_atoms.issuperset(action.add_effects) and not any(
                    literal in protected or literal in preserved for literal in get_falsified_literals(action)
                ):
                    return action
        return None
