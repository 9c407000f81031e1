"""Ground tasks whose states and action sets are bit sets."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import repeat
from operator import itemgetter

from strips_learn.grounding.action_index import NO_ATOM, ActionMatcher, ColumnIndex
from strips_learn.grounding.relaxed_reachability import RelaxedReachability
from strips_learn.model import Action, Atom, Domain, Problem, State
from strips_learn.utils.bitsets import build_bitset, build_range_bitset, list_bits
from strips_learn.utils.deadline import Deadline

type PackedState = int
"""The bit set of the indices in `Task.atoms` of the true atoms."""
type ActionIndex = int
"""An index into `Task.actions`."""
type ActionSet = int
"""A bit set of action indices."""

_MAX_CACHED_EFFECT_BITS = 1 << 29


def ground_task(
    domain: Domain, problem: Problem, deadline: Deadline | None = None, max_actions: int | None = None
) -> Task:
    """Return the task with the atoms and actions that are reachable in the delete relaxation.

    Raise InputTooLarge beyond `max_actions` actions, by default MAX_GROUND_ACTIONS.
    """
    return Task(domain, problem, RelaxedReachability(domain, problem, deadline or Deadline(), max_actions))


class Task:
    """The ground SuccessorGenerator. `atoms` are sorted; `actions` are in schema order, then sorted.

    `positive_preconditions`, `negative_preconditions`, `adds` and `deletes` are columns of the action table
    (see `action_index`). Applicability is computed incrementally, so a task is not thread-safe.
    """

    def __init__(self, domain: Domain, problem: Problem, reachable: RelaxedReachability):
        fluents = domain.fluents
        self.domain, self.problem = domain, problem
        self.atoms: tuple[Atom, ...] = tuple(
            [atom for predicate in sorted(fluents) for atom in sorted(reachable.atoms[predicate])]
        )
        self.atom_to_index = dict(zip(self.atoms, range(len(self.atoms)), strict=True))
        self.static: State = frozenset([atom for atom in problem.init if atom[0] not in fluents])
        self.initial = self.encode_state(problem.init)

        self.actions: list[Action] = []
        self.schema_actions: list[range] = []
        self.positive_preconditions: list[list[int]] = []
        self.negative_preconditions: list[list[int]] = []
        self.adds: list[list[int]] = []
        self.deletes: list[list[int]] = []
        action_count = sum(map(len, reachable.rows))
        for query, answers in zip(reachable.queries, reachable.rows, strict=True):
            schema, rows, start = query.schema, sorted(answers), len(self.actions)
            self.actions += map(itemgetter(slice(1 + len(schema.parameters))), rows)
            self.schema_actions.append(range(start, len(self.actions)))
            atom_to_column: dict[Atom, list[int]] = {}
            for columns, literals, sign in (
                (self.positive_preconditions, schema.preconditions, True),
                (self.negative_preconditions, schema.preconditions, False),
                (self.adds, schema.effects, True),
                (self.deletes, schema.effects, False),
            ):
                atoms = [atom for atom, positive in literals if positive == sign and atom[0] in fluents]
                columns += [[NO_ATOM] * action_count for _ in range(len(atoms) - len(columns))]
                for column, atom in zip(columns, atoms, strict=False):
                    if atom not in atom_to_column:
                        reachable.deadline.check("grounding")
                        ground_atoms = map(query.build_selector(atom), rows)
                        atom_to_column[atom] = list(
                            map(self.atom_to_index.get, ground_atoms, repeat(NO_ATOM))
                        )
                    column[start : len(self.actions)] = atom_to_column[atom]

        self.goal_true = self.encode_state(atom for atom, positive in problem.goal if positive)
        self.goal_false = self.encode_state(atom for atom, positive in problem.goal if not positive)
        self.impossible_goals = tuple(
            literal
            for literal in problem.goal
            if literal.atom not in self.atom_to_index
            and evaluate_atom(literal.atom, self.static) != literal.positive
        )
        self._effects: dict[int, tuple[int, int]] = {}

    def encode_state(self, atoms: Iterable[Atom]) -> PackedState:
        """Return the state of those `atoms` that are reachable fluents."""
        indices = self.atom_to_index
        return build_bitset([indices[atom] for atom in atoms if atom in indices])

    def decode_state(self, state: PackedState) -> State:
        """Return the fluent atoms of `state`."""
        return frozenset(map(self.atoms.__getitem__, list_bits(state)))

    def get_predicate_mask(self, predicates: Iterable[str]) -> int:
        """Return the bit set of the fluent atoms of `predicates`."""
        mask = 0
        for predicate in predicates:
            mask |= build_range_bitset(
                bisect_left(self.atoms, (predicate,)), bisect_left(self.atoms, (f"{predicate}\0",))
            )
        return mask

    def is_goal(self, state: PackedState) -> bool:
        required = self.goal_true
        return state & required == required and not state & self.goal_false and not self.impossible_goals

    @cached_property
    def _matchers(self) -> tuple[ActionMatcher, ActionMatcher | None]:
        action_count = len(self.actions)
        negative_matcher = (
            ActionMatcher(ColumnIndex(self.negative_preconditions, action_count), self.initial, False)
            if self.negative_preconditions
            else None
        )
        return ActionMatcher(
            ColumnIndex(self.positive_preconditions, action_count), self.initial
        ), negative_matcher

    def get_applicable_actions(self, state: PackedState) -> ActionSet:
        positive_matcher, negative_matcher = self._matchers
        actions = positive_matcher.find_matching_actions(state)
        return actions & negative_matcher.find_matching_actions(state) if negative_matcher else actions

    def list_applicable_actions(self, state: PackedState) -> list[ActionIndex]:
        return list_bits(self.get_applicable_actions(state))

    def decode_action(self, action: ActionIndex) -> Action:
        return self.actions[action]

    def apply_action(self, state: PackedState, action: ActionIndex) -> PackedState:
        """Return the successor of `state` under `action`. Add effects override delete effects."""
        effect = self._effects.get(action)
        if effect is None:
            if len(self._effects) * len(self.atoms) > _MAX_CACHED_EFFECT_BITS:
                self._effects.clear()
            deletes = build_bitset([column[action] for column in self.deletes if column[action] != NO_ATOM])
            adds = build_bitset([column[action] for column in self.adds if column[action] != NO_ATOM])
            effect = self._effects[action] = deletes | adds, deletes & ~adds
        return (state | effect[0]) ^ effect[1]

    def get_successors(self, state: PackedState) -> list[tuple[Action, PackedState]]:
        """Return each applicable action with its successor, which may be `state` itself."""
        return [
            (self.actions[action], self.apply_action(state, action))
            for action in self.list_applicable_actions(state)
        ]


def evaluate_atom(atom: Atom, atoms: State | set[Atom]) -> bool:
    """Return whether the ground `atom`, which may be an equality, is true in the state `atoms`."""
    return atom[1] == atom[2] if atom[0] == "=" else atom in atoms
