"""Novelty tables. A state is novel if it satisfies a tuple of at most k literals that no earlier one did."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Protocol

from strips_learn.grounding.action_index import NO_ATOM
from strips_learn.grounding.task import ActionIndex, ActionSet, PackedState
from strips_learn.search.literal_index import LiteralIndex, LiteralSet
from strips_learn.utils.bitsets import find_lowest_bit, list_bits
from strips_learn.utils.deadline import Deadline

type Transitions = Iterator[tuple[ActionIndex, PackedState]]


class NoveltyTable(Protocol):
    def generate_novel_successors(self, state: PackedState, actions: ActionSet) -> Transitions:
        """Yield each of `actions` whose successor is novel, with that successor, and mark it as seen."""


def create_novelty_table(
    literals: LiteralIndex, root: PackedState, width: int, deadline: Deadline
) -> NoveltyTable:
    """Return a table in which only `root` has been seen. `width` must be at least 1."""
    if width == 1:
        return _LiteralNoveltyTable(literals, root)
    if width == 2:
        return _PairNoveltyTable(literals, root)
    return _TupleNoveltyTable(literals, root, width, deadline)


class _LiteralNoveltyTable:
    """Width 1. Actions that add only seen literals are pruned as a set, without being applied."""

    def __init__(self, literals: LiteralIndex, root: PackedState):
        self._literals, self._seen = literals, literals.encode_state(root)
        self._non_novel_actions = literals.effect_matcher.find_matching_actions(self._seen)

    def generate_novel_successors(self, state: PackedState, actions: ActionSet) -> Transitions:
        literals = self._literals
        while actions := actions ^ (actions & self._non_novel_actions):
            action = find_lowest_bit(actions)
            actions ^= 1 << action
            successor = literals.task.apply_action(state, action)
            if (seen := self._seen | literals.encode_state(successor)) != self._seen:
                self._seen = seen
                self._non_novel_actions = literals.effect_matcher.find_matching_actions(seen)
                yield action, successor


class _PairNoveltyTable:
    """Width 2. A pair is stored under the literal that was added last, and looked up under both."""

    def __init__(self, literals: LiteralIndex, root: PackedState):
        self._literals, self._root = literals, literals.encode_state(root)
        self._partners: dict[int, int] = {}

    def generate_novel_successors(self, state: PackedState, actions: ActionSet) -> Transitions:
        literals, partners = self._literals, self._partners
        apply, columns, negated = literals.task.apply_action, literals.achieved_columns, literals.negated
        for action in list_bits(actions):
            successor = apply(state, action)
            true = literals.encode_state(successor) if negated else successor
            is_novel = False
            for column in columns:
                if (added := column[action]) == NO_ATOM or (negated and not true >> added & 1):
                    continue
                stored = partners.get(added) or (self._root if self._root >> added & 1 else 0)
                if (updated := stored | true) == stored:
                    continue
                new_partners = 0 if is_novel else updated ^ stored
                while new_partners:
                    partner = new_partners.bit_length() - 1
                    if not partners.get(partner, 0) >> added & 1:
                        is_novel = True
                        break
                    new_partners ^= 1 << partner
                partners[added] = updated
            if is_novel:
                yield action, successor


class GoalPairNoveltyTable:
    """Between widths 1 and 2: single literals, and pairs with a precondition of a goal's achiever."""

    def __init__(self, literals: LiteralIndex, root: PackedState):
        self._literals, true = literals, literals.encode_state(root)
        achievers = literals.achievers.find_actions_with_any(literals.goal & ~true)
        self._achiever_preconditions = literals.collect_literals(literals.precondition_columns, achievers)
        self._seen, self._partners = true, dict.fromkeys(list_bits(true & self._achiever_preconditions), true)

    def generate_novel_successors(self, state: PackedState, actions: ActionSet) -> Transitions:
        literals, partners = self._literals, self._partners
        for action in list_bits(actions):
            true = literals.encode_state(successor := literals.task.apply_action(state, action))
            previous, self._seen = self._seen, self._seen | true
            is_novel = self._seen != previous
            for precondition in list_bits(true & self._achiever_preconditions):
                if (updated := (stored := partners.get(precondition, 0)) | true) != stored:
                    partners[precondition], is_novel = updated, True
            if is_novel:
                yield action, successor


class _TupleNoveltyTable:
    """Any width k, as a hitting set problem: a state is novel if no seen state has some k of its literals."""

    def __init__(self, literals: LiteralIndex, root: PackedState, width: int, deadline: Deadline):
        self._literals, self._width, self._deadline = literals, width, deadline
        self._seen = [literals.encode_state(root)]
        self._literal_to_differing_states: defaultdict[int, int] = defaultdict(int)
        """For each literal, the indices in `_seen` of the states that differ from the root in it."""

    def generate_novel_successors(self, state: PackedState, actions: ActionSet) -> Transitions:
        for action in list_bits(actions):
            successor = self._literals.task.apply_action(state, action)
            if self._is_novel(true := self._literals.encode_state(successor)):
                for literal in list_bits(true ^ self._seen[0]):
                    self._literal_to_differing_states[literal] |= 1 << len(self._seen)
                self._seen.append(true)
                yield action, successor

    def _is_novel(self, true: LiteralSet) -> bool:
        """Search depth-first, branching on the literals that are false in the last covering state."""
        seen, root = self._seen, self._seen[0]
        stack = [((1 << len(seen)) - 1, self._width, true)]
        while stack:
            self._deadline.check("searching")
            covering_states, budget, candidates = stack.pop()
            for literal in list_bits(candidates & ~seen[covering_states.bit_length() - 1]):
                differing = self._literal_to_differing_states[literal]
                remaining = covering_states & (~differing if root >> literal & 1 else differing)
                if not remaining:
                    return True
                candidates ^= 1 << literal
                if budget > 1:
                    stack.append((remaining, budget - 1, candidates))
        return False
