"""Best-first width search in the learned model."""

import heapq
from collections.abc import Container, Hashable, Iterator
from typing import NamedTuple

from strips_learn.agents.features import Presence, Register, State
from strips_learn.agents.tracking import list_changed_indices
from strips_learn.agents.world_model import NO_EFFECT, Ending, Predictor

MAX_NOVELTY = 4
"""The novelty of a state with no new atom (1), and no new pair of the avatar and a changed cell that is next
to it (2) or anywhere (3)."""

type StepKey = tuple[int, tuple[int, ...], int]
"""The avatar's position, the registers and an action."""


class Node(NamedTuple):
    state: State
    ending: Ending
    depth: int
    action: int
    parent: Node | None

    def list_steps(self) -> list[Node]:
        """Return the nodes after the root, up to this one."""
        steps, node = [], self
        while node.parent is not None:
            steps.append(node)
            node = node.parent
        return steps[::-1]


class _GoalDistance:
    """Counts the cells that a win or a rule requires to be absent, and the counters that it requires at 0."""

    def __init__(self, predictor: Predictor):
        model, self._palette = predictor.model, predictor.palette
        paths = [path for path, ending in model.ending_tree.enumerate_rules() if ending is Ending.WON]
        for tree in model.effect_trees:
            paths += [path for path, effect in tree.enumerate_rules() if effect != NO_EFFECT]
        zeros = {
            feature: None
            for path in paths
            for feature, value, is_equal in path
            if (bool(value) != is_equal if isinstance(feature, Presence) else not value and is_equal)
        }
        effects = [effect for tree in model.effect_trees for effect in tree.outcomes]
        updates = [item for effect in effects for item in effect.assignments if model.tracker.marker]
        increased = {item.target for item in updates if not (item.source and item.constant < 0)}
        counters = {item.target for item in updates} - increased
        self._counter_indices = [
            item.index for item in zeros if isinstance(item, Register) and item in counters
        ]
        self._depleted = [feature for feature in zeros if isinstance(feature, Presence)]
        trees = *model.effect_trees, model.ending_tree
        features = [feature for tree in trees for feature in tree.list_features()]
        self._presences = [feature for feature in features if isinstance(feature, Presence)]
        self._grid_summaries: dict[bytes, tuple[int, Hashable]] = {}

    def summarize_state(self, state: State) -> tuple[int, Hashable]:
        """Return the distance, and the truth value of each presence test of the model."""
        if (summary := self._grid_summaries.get(state.cells)) is None:
            distance = sum(presence.count_cells(state, self._palette) for presence in self._depleted)
            flags = tuple(
                item.count_cells(state, self._palette) >= item.min_count for item in self._presences
            )
            summary = self._grid_summaries[state.cells] = distance, flags
        if self._counter_indices:
            return summary[0] + sum(abs(state.registers[index]) for index in self._counter_indices), summary[
                1
            ]
        return summary


def enumerate_steps(
    predictor: Predictor,
    start: State,
    max_expansions: int,
    max_novelty: int = MAX_NOVELTY,
    is_goal_directed: bool = True,
    excluded_steps: Container[StepKey] = (),
) -> Iterator[Node]:
    """Yield a node for each action in each expanded state. Terminal states are not expanded.

    States are expanded by novelty, then by the number of cells that remain to be removed, of covered
    background cells and of changed cells if `is_goal_directed`, then by depth. Novelty is relative to the
    states in which equally many remain.
    """
    summarize_state = _GoalDistance(predictor).summarize_state
    limits = *predictor.model.value_range, *start.registers
    value_range = range(min(limits), max(limits) + 1)
    seen_states = {start}
    seen_atoms: set[Hashable] = {(summarize_state(start), start.position, start.registers)}
    background_id = predictor.palette.get(predictor.model.tracker.background)
    nearby_shifts = {row * start.stride + column for row in (-1, 0, 1) for column in (-1, 0, 1)}
    no_changes: frozenset[tuple[int, int]] = frozenset()
    queue = [((1, 0, 0, 0), 0, 0, Node(start, Ending.RUNNING, 0, 0, None), no_changes)]
    for _ in range(max_expansions):
        if not queue:
            return
        *_, depth, _, parent, parent_changes = heapq.heappop(queue)
        state = parent.state
        for action in predictor.actions:
            if excluded_steps and (state.position, state.registers, action) in excluded_steps:
                continue
            successor, ending = predictor.predict_step(state, action)
            yield (node := Node(successor, ending, depth + 1, action, parent))
            if successor is state or ending is not Ending.RUNNING or successor in seen_states:
                continue
            if not (start.cells or all(value in value_range for value in successor.registers)):
                continue
            seen_states.add(successor)
            summary = summarize_state(successor)
            avatar_atom = summary, successor.position, successor.registers
            atoms: list[Hashable] = [avatar_atom]
            changes = parent_changes
            if successor.cells != state.cells:
                indices = list_changed_indices(state.cells, successor.cells)
                new_changes = [(index, successor.cells[index]) for index in indices]
                atoms += [(summary, change) for change in new_changes]
                changes = frozenset(
                    [pair for pair in changes if pair[0] not in indices]
                    + [pair for pair in new_changes if pair[1] != start.cells[pair[0]]]
                )
            novelty = 1 if not seen_atoms.issuperset(atoms) else MAX_NOVELTY
            if max_novelty > 1:
                for change in changes:
                    if (pair := (avatar_atom, change)) not in seen_atoms:
                        atoms.append(pair)
                        novelty = min(novelty, 2 if change[0] - successor.position in nearby_shifts else 3)
            if novelty <= max_novelty:
                seen_atoms.update(atoms)
                priority = novelty, 0, 0, 0
                if is_goal_directed:
                    added_count = sum(start.cells[index] == background_id for index, _ in changes)
                    priority = novelty, summary[0], added_count, len(changes)
                heapq.heappush(queue, (priority, depth + 1, len(seen_states), node, changes))


def find_plan(
    predictor: Predictor, start: State, max_expansions: int, excluded_steps: Container[StepKey] = ()
) -> list[Node] | None:
    """Return the steps to a predicted win, or None if none is found within `max_expansions`."""
    for node in enumerate_steps(predictor, start, max_expansions, excluded_steps=excluded_steps):
        if node.ending is Ending.WON:
            return node.list_steps()
    return None
