"""The literals for novelty: all atoms, and the negations that occur in a precondition or the goal."""

from functools import cached_property

from strips_learn.grounding.action_index import NO_ATOM, ActionMatcher, ColumnIndex
from strips_learn.grounding.task import ActionSet, PackedState, Task
from strips_learn.model import Literal
from strips_learn.utils.bitsets import build_bitset, list_bits

type LiteralSet = int


class LiteralIndex:
    """Sets of literals as bit sets. In a task of n atoms, bit i is atom i and bit n + i its negation.

    Counting negations makes the width of a problem that of its usual compilation to positive STRIPS.
    """

    def __init__(self, task: Task):
        self.task, self.negation_offset = task, len(task.atoms)
        self._negated = set(list_bits(task.goal_false)).union(*task.negative_preconditions) - {NO_ATOM}
        self.negated = build_bitset(self._negated)
        self.goal = task.goal_true | task.goal_false << self.negation_offset
        self.achieved_columns = task.adds + self._build_negated_columns(task.deletes)
        """The literals that each action makes true."""
        self.precondition_columns = task.positive_preconditions + self._build_negated_columns(
            task.negative_preconditions
        )

    def encode_state(self, state: PackedState) -> LiteralSet:
        return state | (self.negated & ~state) << self.negation_offset if self.negated else state

    @staticmethod
    def collect_literals(columns: list[list[int]], actions: ActionSet) -> LiteralSet:
        """Return the literals of `actions` in `columns`."""
        indices = list_bits(actions)
        return build_bitset({column[action] for column in columns for action in indices} - {NO_ATOM})

    def decode_literals(self, literals: LiteralSet) -> list[Literal]:
        return [
            Literal(self.task.atoms[bit % self.negation_offset], bit < self.negation_offset)
            for bit in list_bits(literals)
        ]

    @cached_property
    def achievers(self) -> ColumnIndex:
        return ColumnIndex(self.achieved_columns, len(self.task.actions))

    @cached_property
    def deleters(self) -> ColumnIndex:
        return ColumnIndex(
            self.task.deletes + self._build_negated_columns(self.task.adds), len(self.task.actions)
        )

    @cached_property
    def effect_matcher(self) -> ActionMatcher:
        """Finds the actions that make no literal outside a given set true."""
        return ActionMatcher(self.achievers, self.encode_state(self.task.initial))

    @cached_property
    def precondition_matcher(self) -> ActionMatcher:
        """Finds the actions whose preconditions are all in a given set."""
        index = ColumnIndex(self.precondition_columns, len(self.task.actions))
        return ActionMatcher(index, self.encode_state(self.task.initial))

    def _build_negated_columns(self, columns: list[list[int]]) -> list[list[int]]:
        negated, offset = self._negated, self.negation_offset
        return [
            [atom + offset if atom in negated else NO_ATOM for atom in column]
            for column in columns
            if not negated.isdisjoint(column)
        ]
