"""The interface between a task's representation and the algorithms that traverse its states."""

from collections.abc import Sequence
from typing import Protocol

from strips_learn.model import Action, Domain, Problem


class SuccessorGenerator[StateT, ActionT](Protocol):
    """The transition system of `problem`, over opaque states and actions.

    `execute_policy` passes only the most recent state, so it also accepts a generator that updates one state
    in place. `enumerate_states` needs states that remain valid.
    """

    domain: Domain
    problem: Problem
    initial: StateT

    def list_applicable_actions(self, state: StateT, /) -> Sequence[ActionT]: ...

    def apply_action(self, state: StateT, action: ActionT, /) -> StateT:
        """Return the successor of `state`, in which `action` must be applicable."""

    def is_goal(self, state: StateT, /) -> bool: ...

    def decode_action(self, action: ActionT, /) -> Action:
        """Return the schema name and the arguments of `action`."""
