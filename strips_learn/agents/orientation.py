"""The direction in which each action acts, so that one rule covers all four rotations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from strips_learn.agents.features import Register, State, list_direction_steps
from strips_learn.agents.observations import MAX_GRID_CELLS, RADIUS
from strips_learn.agents.tracking import list_changed_indices


class Transition(NamedTuple):
    state: State
    action: int
    successor: State


def list_changing_registers(transitions: Iterable[Transition]) -> list[Register]:
    indices = {
        index
        for state, _, successor in transitions
        for index, value in enumerate(state.registers)
        if value != successor.registers[index]
    }
    return list(map(Register, sorted(indices)))


@dataclass(frozen=True)
class Orientation:
    directions: tuple[int | None, ...]
    """For each action its fixed direction, or None if it follows the heading."""
    groups: tuple[int, ...]
    """For each action the index of its rule tree. Actions that move in a fixed direction share one."""
    heading_register: int | None
    headings: dict[int, int]
    """The direction for each value of the heading register."""

    def get_direction(self, state: State, action: int) -> int:
        direction = self.directions[action]
        if direction is None and self.heading_register is not None:
            return self.headings.get(state.registers[self.heading_register], 0)
        return direction or 0


def _find_direction(state: State, successor: State, max_distance: int) -> int | None:
    """Return the direction of a straight move, or else of the only adjacent cell that changed."""
    steps = list_direction_steps(state.stride)
    if shift := successor.position - state.position:
        is_same_row = successor.position // state.stride == state.position // state.stride
        matches = [
            step
            for step in steps[not is_same_row :: 2]
            if shift in range(step, step * (max_distance + 1), step)
        ]
    else:
        changed = list_changed_indices(state.cells, successor.cells)
        matches = [index - state.position for index in changed]
    return steps.index(matches[0]) if len(matches) == 1 and matches[0] in steps else None


def _build_function(pairs: Iterable[tuple[int, int]]) -> dict[int, int] | None:
    """Return `pairs` as a mapping, or None if a key has two values."""
    distinct_pairs = sorted(set(pairs))
    mapping = dict(distinct_pairs)
    return mapping if len(mapping) == len(distinct_pairs) else None


def infer_orientation(transitions: Sequence[Transition], action_count: int) -> Orientation:
    """Find a register that determines the direction of an action, and the actions of fixed direction."""
    evidence: dict[int, list[tuple[State, int]]] = defaultdict(list)
    moving_actions = set()
    # A long move may be a teleport, so it counts only for an action without other evidence.
    for max_distance in (RADIUS, MAX_GRID_CELLS):
        unknown_actions = set(range(action_count)).difference(evidence)
        for state, action, successor in transitions:
            if action in unknown_actions and state != successor:
                if (direction := _find_direction(state, successor, max_distance)) is None:
                    continue
                evidence[action].append((state, direction))
                if state.position != successor.position:
                    moving_actions.add(action)
    register, headings = None, dict[int, int]()
    for samples in sorted(evidence.values(), key=len, reverse=True):
        for index in range(len(samples[0][0].registers)):
            mapping = _build_function((state.registers[index], direction) for state, direction in samples)
            if mapping and len(set(mapping.values())) == len(mapping) > max(1, len(headings)):
                register, headings = index, mapping
    directions: list[int | None] = []
    for action in range(action_count):
        counts = Counter(direction for _, direction in evidence[action])
        commonest = max(counts, key=counts.__getitem__, default=None)
        states = [state for state, direction in evidence[action] if direction == commonest]
        is_fixed = register is None or len({state.registers[register] for state in states}) > 1
        directions.append(commonest if is_fixed else None)
    keys = [
        -1 if action in moving_actions and direction is not None else action
        for action, direction in enumerate(directions)
    ]
    distinct_keys = list(dict.fromkeys(keys))
    return Orientation(tuple(directions), tuple(map(distinct_keys.index, keys)), register, headings)
