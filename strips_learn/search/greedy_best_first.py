"""Greedy best-first search with deferred evaluation, preferred actions and novelty. It is complete."""

from collections.abc import Callable, Container, Sequence
from heapq import heappop, heappush
from itertools import count

from strips_learn.errors import TooManyStates
from strips_learn.model import Action, Plan
from strips_learn.state_space.successor_generator import SuccessorGenerator
from strips_learn.utils.bitsets import pack_bits
from strips_learn.utils.deadline import Deadline

PREFERRED_BOOST = 200
"""Turns that the queue of preferred actions gains when the best estimate improves."""
MAX_STORED_BYTES = 1 << 31

type Heuristic = Callable[[int], tuple[int, Container[object]] | None]
"""Maps a state to its estimate and its preferred actions, or to None if it is a dead end."""


class GreedyBestFirstSearch[ActionT]:
    """Alternates between a queue of all actions and a queue of preferred actions. States are bit sets.

    Both queues put novel states first: those with a bit that no earlier state with the same estimate had.
    `action_bytes` is the memory that one queued action takes. `list_actions` replaces the generator's order
    of the applicable actions of the state that `heuristic` has just evaluated; the last is tried first.
    """

    def __init__(
        self,
        generator: SuccessorGenerator[int, ActionT],
        heuristic: Heuristic,
        deadline: Deadline,
        action_bytes: int = 40,
        list_actions: Callable[[int], Sequence[ActionT]] | None = None,
    ):
        self._generator, self._heuristic, self._deadline = generator, heuristic, deadline
        self._action_bytes = action_bytes
        self._list_actions = list_actions or generator.list_applicable_actions
        self.expanded_count = 0

    def find_plan(self, max_states: int) -> Plan | None:
        """Return a plan, or None if there is none. Raise TooManyStates beyond `max_states` states."""
        generator = self._generator
        # An entry ends with an expanded state and those of its actions that remain to be tried.
        queues: tuple[list[tuple[bool, int, int, int, list[ActionT]]], ...] = [], []
        turns, sequence, stored_bytes = [0, 0], count(), 0
        estimate_to_bits: dict[int, int] = {}
        state = generator.initial
        parents: dict[bytes, tuple[int, ActionT] | None] = {pack_bits(state): None}
        while not generator.is_goal(state):
            self._deadline.check("searching")
            if len(parents) > max_states or stored_bytes > MAX_STORED_BYTES:
                raise TooManyStates(f"the search passed its limit of {len(parents) - 1:,} states")
            self.expanded_count += 1
            stored_bytes += 500 + state.bit_length() // 4
            if (evaluation := self._heuristic(state)) is not None:
                estimate, preferred = evaluation
                if estimate < min(estimate_to_bits, default=estimate + 1):
                    turns[1] -= PREFERRED_BOOST
                seen = estimate_to_bits.get(estimate, 0)
                estimate_to_bits[estimate] = seen | state
                applicable = list(self._list_actions(state))
                stored_bytes += self._action_bytes * len(applicable)
                selections = applicable, [action for action in applicable if action in preferred]
                for queue, actions in zip(queues, selections, strict=True):
                    if actions:
                        heappush(queue, (seen | state == seen, estimate, next(sequence), state, actions))
            while True:
                if not queues[0]:
                    return None
                index = int(bool(queues[1]) and turns[1] <= turns[0])
                turns[index] += 1
                parent, actions = queues[index][0][3:]
                state = generator.apply_action(parent, action := actions.pop())
                if not actions:
                    heappop(queues[index])
                if (key := pack_bits(state)) not in parents:
                    parents[key] = parent, action
                    break
        plan: list[Action] = []
        while (edge := parents[pack_bits(state)]) is not None:
            state, action = edge
            plan.append(generator.decode_action(action))
        return tuple(reversed(plan))
