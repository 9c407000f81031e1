"""State estimation: the avatar's position, the cell that it hides, and the items that it carries."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np

from strips_learn.agents.features import State
from strips_learn.agents.observations import NO_VALUE, Cell, Episode, Observation, Palette, replace_cell

MOVEMENT_SLOT = -1
"""The inventory slot shared by all steps that move the avatar. Other slots are named by an action."""
MAX_MARKER_CANDIDATES = 32


@lru_cache(maxsize=1 << 13)
def list_changed_indices(before: bytes, after: bytes) -> tuple[int, ...]:
    return tuple((np.frombuffer(before, np.uint8) != np.frombuffer(after, np.uint8)).nonzero()[0].tolist())


def reveal_start_cell(state: State, successor: State) -> State:
    """Return `state` with the cell under the avatar as its first move, to `successor`, uncovers it."""
    return state._replace(cells=replace_cell(state.cells, state.position, successor.cells[state.position]))


@dataclass(frozen=True)
class Marker:
    """The avatar is the only cell that has one of `values` in `channel`."""

    channel: int
    values: tuple[int, ...]

    def locate(self, cells: bytes, palette: Palette) -> int | None:
        """Return the avatar's index, or None unless exactly one cell matches."""
        cell_ids = [
            cell_id
            for value in self.values
            for cell_id in palette.find_matches(((self.channel, value),))
            if cell_id in cells
        ]
        return cells.index(cell_ids[0]) if sum(map(cells.count, cell_ids)) == 1 else None


@dataclass(frozen=True)
class Tracker:
    """Maps a history of observations to a state. Without a grid, `marker` is None."""

    marker: Marker | None = None
    background: Cell = ()
    """The cell that the avatar most often uncovers."""
    residues: tuple[tuple[Cell, Cell], ...] = ()
    """Pairs of a cell that the avatar enters and the different cell that it later uncovers there."""
    underlays: tuple[tuple[Cell, Cell], ...] = ()
    """Pairs of the avatar's cell and the cell that it probably hides at the start, unless `background`."""
    slots: tuple[int, ...] = ()
    """The inventory slots. Each holds the latest item that its steps removed, until that reappears."""

    clocks: tuple[int, ...] = ()
    """The indices of the scalars that change in every step, such as a step count. They are read as 0."""

    def _mask_clocks(self, scalars: tuple[int, ...]) -> tuple[int, ...]:
        if not self.clocks:
            return scalars
        return tuple(0 if index in self.clocks else value for index, value in enumerate(scalars))

    def create_state(
        self, observation: Observation, palette: Palette, hidden_id: int | None = None
    ) -> State | None:
        """Return the first state of an episode, or None if the avatar is not found."""
        cells, stride, scalars = observation
        if self.marker is None:
            return State(cells, stride, 0, scalars)
        if (position := self.marker.locate(cells, palette)) is None:
            return None
        inventory = (NO_VALUE,) * (len(self.slots) * len(self.background))
        avatar = palette.cells[cells[position]]
        if hidden_id is None:
            hidden_id = palette[dict(self.underlays).get(avatar, self.background)]
        registers = avatar + self._mask_clocks(scalars) + inventory
        return State(replace_cell(cells, position, hidden_id), stride, position, registers)

    def update_state(self, state: State, action: int, observation: Observation, palette: Palette) -> State:
        """Return the state after `action`. An avatar that is not found keeps its position."""
        cells, stride, scalars = observation
        if self.marker is None:
            return State(cells, stride, 0, scalars)
        if (position := self.marker.locate(cells, palette)) is None:
            position, avatar = state.position, (NO_VALUE,) * len(self.background)
        else:
            avatar = palette.cells[cells[position]]
        hidden = palette.cells[state.cells[position]]
        if position != state.position:
            hidden = dict(self.residues).get(hidden, hidden)
        registers = avatar + self._mask_clocks(scalars)
        successor = State(replace_cell(cells, position, palette[hidden]), stride, position, registers)
        inventory = state.registers[len(successor.registers) :]
        if self.slots and successor.cells != state.cells:
            slot, removed, added = self.compare_items(state, action, successor, palette)
            size = len(self.background)
            items = [inventory[start : start + size] for start in range(0, len(inventory), size)]
            items = [(NO_VALUE,) * size if item in added else item for item in items]
            if removed and slot in self.slots:
                items[self.slots.index(slot)] = min(removed)
            inventory = sum(items, ())
        return successor._replace(registers=successor.registers + inventory)

    def compare_items(
        self, state: State, action: int, successor: State, palette: Palette
    ) -> tuple[int, set[Cell], set[Cell]]:
        """Return the step's slot, the cells that became background, and those that replaced background."""
        changes = [
            (palette.cells[state.cells[index]], palette.cells[successor.cells[index]])
            for index in list_changed_indices(state.cells, successor.cells)
        ]
        removed = {old for old, new in changes if new == self.background}
        added = {new for old, new in changes if old == self.background}
        slot = action if state.position == successor.position else MOVEMENT_SLOT
        return slot, removed - added, added - removed

    def track_episode(self, episode: Episode, palette: Palette) -> list[State]:
        """Return a state for each observation. The initially hidden cell is filled in with hindsight."""
        first, hidden_id = episode.observations[0], None
        if self.marker and (start := self.marker.locate(first.cells, palette)) is not None:
            for observation in episode.observations:
                if self.marker.locate(observation.cells, palette) not in (start, None):
                    hidden_id = observation.cells[start]
                    break
        state = self.create_state(first, palette, hidden_id)
        assert state is not None, "the marker was inferred from this observation"
        states = [state]
        for action, observation in zip(episode.actions, episode.observations[1:], strict=True):
            states.append(self.update_state(states[-1], action, observation, palette))
        return states


def _enumerate_exact_covers(value_to_mask: dict[int, int], uncovered: int) -> Iterator[tuple[int, ...]]:
    if not uncovered:
        yield ()
    for value, mask in value_to_mask.items():
        if mask & uncovered & -uncovered and not mask & ~uncovered:
            for values in _enumerate_exact_covers(value_to_mask, uncovered & ~mask):
                yield value, *values


@lru_cache(maxsize=1 << 13)
def _count_cell_ids(cells: bytes) -> Counter[int]:
    return Counter(cells)


def _infer_marker(episodes: Sequence[Episode], palette: Palette) -> Marker | None:
    """Return the marker that matches once in each non-terminal grid and moves most often, if any moves."""
    grid_sequences = [
        [item.cells for item in episode.observations[: -1 if episode.terminated else None]]
        for episode in episodes
    ]
    grids = list(dict.fromkeys(grid for sequence in grid_sequences for grid in sequence))
    id_to_mask: dict[int, int] = defaultdict(int)
    repeated_ids = set()
    for index, grid in enumerate(grids):
        for cell_id, count in _count_cell_ids(grid).items():
            id_to_mask[cell_id] |= 1 << index
            if count > 1:
                repeated_ids.add(cell_id)
    markers = []
    for channel in range(len(palette.cells[0])):
        value_to_mask: dict[int, int] = defaultdict(int)
        repeated_values = set()
        for cell_id, mask in id_to_mask.items():
            value = palette.cells[cell_id][channel]
            if cell_id in repeated_ids or value_to_mask[value] & mask:
                repeated_values.add(value)
            value_to_mask[value] |= mask
        unique = {value: mask for value, mask in value_to_mask.items() if value not in repeated_values}
        covers = islice(_enumerate_exact_covers(unique, (1 << len(grids)) - 1), MAX_MARKER_CANDIDATES)
        markers += [Marker(channel, tuple(sorted(values))) for values in covers]
    changes = {pair for sequence in grid_sequences for pair in pairwise(sequence) if pair[0] != pair[1]}
    move_counts = {
        marker: sum(marker.locate(old, palette) != marker.locate(new, palette) for old, new in changes)
        for marker in markers
    }
    best = max(markers, key=lambda marker: (move_counts[marker], -len(marker.values)), default=None)
    return best if best and move_counts[best] else None


def _infer_residues(marker: Marker, episodes: Sequence[Episode], palette: Palette) -> Tracker:
    uncovered_counts: Counter[Cell] = Counter()
    entered_to_uncovered: dict[Cell, Counter[Cell]] = defaultdict(Counter)
    safe_cells, final_cells = set[Cell](), set[Cell]()
    avatar_to_uncovered: dict[Cell, Counter[tuple[bool, Cell]]] = defaultdict(Counter)
    for episode in episodes:
        entered = None
        located = [(item.cells, marker.locate(item.cells, palette)) for item in episode.observations]
        for (before, source), (after, target) in pairwise(located):
            if source is not None and target not in (source, None):
                uncovered_counts[uncovered := palette.cells[after[source]]] += 1
                avatar_to_uncovered[palette.cells[before[source]]][entered is None, uncovered] += 1
                if entered is not None:
                    entered_to_uncovered[entered][uncovered] += 1
                entered = palette.cells[before[target or 0]]
                is_final = episode.terminated and after is located[-1][0]
                (final_cells if is_final else safe_cells).add(entered)
    residues = [(cell, counts.most_common(1)[0][0]) for cell, counts in sorted(entered_to_uncovered.items())]
    background = uncovered_counts.most_common(1)[0][0]
    # The cells that first moves uncover take precedence over those of later moves.
    underlays = [
        (avatar, max(counts.items(), key=lambda item: (item[0][0], item[1]))[0][1])
        for avatar, counts in sorted(avatar_to_uncovered.items())
    ]
    return Tracker(
        marker,
        background,
        # A cell that ends the episode cannot be under a living avatar, so it appears only when that leaves.
        tuple((old, new) for old, new in residues if old != new and new not in final_cells - safe_cells),
        tuple(pair for pair in underlays if pair[1] != background),
    )


def infer_tracker(episodes: Sequence[Episode], palette: Palette) -> Tracker | None:
    """Return None if the episodes have a grid but show no avatar.

    A slot exists only if an item that its steps removed reappeared in a step of another slot.
    """
    if not episodes[0].observations[0].cells:
        return Tracker()
    if (marker := _infer_marker(episodes, palette)) is None:
        return None
    tracker = _infer_residues(marker, episodes, palette)
    slots = set()
    for episode in episodes:
        item_to_slot: dict[Cell, int] = {}
        steps = pairwise(tracker.track_episode(episode, palette))
        for action, (state, successor) in zip(episode.actions, steps, strict=True):
            if state.cells != successor.cells:
                slot, removed, added = tracker.compare_items(state, action, successor, palette)
                slots |= {item_to_slot.pop(item, slot) for item in added} - {slot}
                item_to_slot |= dict.fromkeys(removed, slot)
    scalar_pairs = [
        (old.scalars, new.scalars) for item in episodes for old, new in pairwise(item.observations)
    ]
    indices = range(len(scalar_pairs[0][0]))
    clocks = [index for index in indices if all(old[index] != new[index] for old, new in scalar_pairs)]
    return replace(tracker, slots=tuple(sorted(slots)), clocks=tuple(clocks))
