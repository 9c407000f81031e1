"""Lifted effects that explain observed transitions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product, starmap
from typing import NamedTuple

from strips_learn.agents.features import (
    OFFSETS,
    CellChannel,
    Offset,
    Register,
    RegisterLayout,
    Sample,
    Variable,
)
from strips_learn.agents.observations import OUTSIDE_ID, Cell, Pattern
from strips_learn.agents.tracking import list_changed_indices
from strips_learn.agents.world_model import NO_EFFECT, Assignment, Effect, find_destination
from strips_learn.utils.grouping import group_by

MIN_MOVE_SHARE = 0.25


class NonlocalChange(Exception):
    """No effect expresses the sample at `index`."""

    def __init__(self, index: int, cause: str):
        self.index, self.cause = index, cause


class _Signature(NamedTuple):
    """What a step changes, without the new values of single cells and registers."""

    move: Offset
    teleport: Pattern | None
    changed_offsets: tuple[Offset, ...]
    replacements: tuple[tuple[Cell, Cell], ...]
    changes_inventory: bool


def _list_teleports(sample: Sample) -> list[tuple[Offset, Pattern]]:
    """Return each offset of an entrance, with the changes to it, that identifies the avatar's new cell."""
    state, frame, successor = sample
    if successor.position in (state.position, state.position + frame.forward):
        return []
    destination, teleports = frame.palette.cells[state.cells[successor.position]], []
    for offset in ((1, 0), (0, 0)):
        entrance = frame.palette.cells[state.cells[index := frame.locate(state, offset)]]
        changes = tuple((channel, new) for channel, new in enumerate(destination) if new != entrance[channel])
        is_inside = state.cells[index] != OUTSIDE_ID
        if is_inside and find_destination(state, index, changes, frame.palette) == successor.position:
            teleports.append((offset, changes))
    return teleports


def _compute_signatures(samples: Sequence[Sample], inventory_start: int) -> list[_Signature]:
    """A change of a cell is a replacement if it also occurs far from the avatar, and spares no cell."""
    neighborhoods = [
        {frame.locate(state, offset): offset for offset in OFFSETS} for state, frame, _ in samples
    ]
    changes = [
        {index: (old.cells[index], new.cells[index]) for index in list_changed_indices(old.cells, new.cells)}
        for old, _, new in samples
    ]
    remote_pairs = {
        pair
        for neighborhood, index_to_pair in zip(neighborhoods, changes, strict=True)
        for index, pair in index_to_pair.items()
        if index not in neighborhood
    }
    remote_teleports = Counter(
        teleport
        for sample, neighborhood in zip(samples, neighborhoods, strict=True)
        for teleport in _list_teleports(sample)
        if sample.successor.position not in neighborhood or not teleport[1]
    )
    signatures = []
    for sample_index, (state, frame, successor) in enumerate(samples):
        neighborhood, index_to_pair = neighborhoods[sample_index], changes[sample_index]
        teleport: Pattern | None = None
        if teleports := [item for item in _list_teleports(samples[sample_index]) if item in remote_teleports]:
            move, teleport = max(teleports, key=lambda item: (not item[1], remote_teleports[item]))
        elif successor.position not in neighborhood:
            raise NonlocalChange(sample_index, "moves the avatar by more than two cells")
        else:
            move = neighborhood[successor.position] if state.cells else (0, 0)
        visible = {index: pair for index, pair in index_to_pair.items() if index != successor.position}
        replaced = {
            (old, new)
            for (old, new), count in Counter(visible.values()).items()
            if (old, new) in remote_pairs
            and count == state.cells.count(old) - (state.cells[successor.position] == old)
        }
        indices = [index for index in index_to_pair if visible.get(index) not in replaced]
        if not all(index in neighborhood for index in indices):
            raise NonlocalChange(sample_index, "changes a distant cell, but not all cells that equal it")
        # A replacement whose inverse also occurs is a swap, so one rule covers both states of a switch.
        replaced |= {
            (new, old) for old, new in replaced if (new, old) in remote_pairs and new not in state.cells
        }
        cells = frame.palette.cells
        signatures.append(
            _Signature(
                move,
                teleport,
                tuple(sorted(neighborhood[index] for index in indices)),
                tuple(sorted((cells[old], cells[new]) for old, new in replaced)),
                state.registers[inventory_start:] != successor.registers[inventory_start:],
            )
        )
    return signatures


def _explain_variable(
    target: Variable,
    samples: Sequence[Sample],
    sources: Sequence[Variable],
    prefers_copy: bool,
    is_derived: bool,
) -> list[Assignment | None]:
    """Return for each sample an assignment to `target`, or None to keep it, by greedy set cover.

    If `is_derived`, the new value is independent of the old one, so it is assigned even if they are equal.
    """
    pairs = [
        (target.read(state, frame), target.read(successor._replace(position=state.position), frame))
        for state, frame, successor in samples
    ]
    if not is_derived and all(old == new for old, new in pairs):
        return [None] * len(samples)
    if prefers_copy or is_derived or len({new for _, new in pairs}) > 1:
        for source in sources:
            if all(
                source.read(state, frame) == new
                for (state, frame, _), (_, new) in zip(samples, pairs, strict=True)
            ):
                return [Assignment(target, source, 0)] * len(samples)
    if is_derived:
        return [Assignment(target, None, new) for _, new in pairs]
    pair_to_assignment: dict[tuple[int, int], Assignment | None] = {
        (old, new): None for old, new in pairs if old == new
    }
    while unexplained := sorted(set(pairs) - pair_to_assignment.keys()):
        covers: dict[Assignment, list[tuple[int, int]]] = defaultdict(list)
        for old, new in unexplained:
            covers[Assignment(target, None, new)].append((old, new))
        for old, new in unexplained:
            if isinstance(target, Register):
                covers[Assignment(target, target, new - old)].append((old, new))
        best = max(covers, key=lambda assignment: len(covers[assignment]))
        pair_to_assignment |= dict.fromkeys(covers[best], best)
    if len(new_values := {new for _, new in pairs}) == 1:
        return [Assignment(target, None, new_values.pop())] * len(samples)
    return [pair_to_assignment[pair] for pair in pairs]


def _list_sources(target: Variable, signature: _Signature, layout: RegisterLayout) -> list[Variable]:
    """Return the variables that `target` may copy: those of its channel, or scalars from and to cells."""
    registers, channel = layout.list_registers(), layout.get_channel(target)
    offsets = *signature.changed_offsets, signature.move
    if channel is None:
        return [CellChannel(*item) for item in product(offsets, range(layout.channel_count))]
    cells: list[Variable] = [CellChannel(offset, channel) for offset in offsets]
    if isinstance(target, Register):
        return cells
    items = [item for item in registers[layout.inventory_start :] if layout.get_channel(item) == channel]
    scalars = registers[layout.channel_count : layout.inventory_start]
    return [*items] if signature.changes_inventory else [*cells, *scalars]


def _cover_samples(samples: Sequence[Sample], candidates: Sequence[Effect]) -> list[Effect]:
    """Return for each sample a candidate that reproduces it, by greedy set cover, or else NO_EFFECT."""
    effects = {index: NO_EFFECT for index, sample in enumerate(samples) if sample.state == sample.successor}
    covers = {
        effect: {
            index
            for index, (state, frame, successor) in enumerate(samples)
            if index not in effects and effect.apply(state, frame) == successor
        }
        for effect in candidates
    }
    while covers:
        best = max(covers, key=lambda effect: len(covers[effect] - effects.keys()))
        effects = dict.fromkeys(covers.pop(best), best) | effects
    return [effects.get(index, NO_EFFECT) for index in range(len(samples))]


def _find_terrain_registers(samples: Sequence[Sample], channel_count: int) -> set[Variable]:
    """Return the avatar's channels that vary, and that the cell under it determines after each move."""
    moved = [successor for state, _, successor in samples if state.position != successor.position]
    registers: set[Variable] = set()
    for channel in range(channel_count):
        pairs = {(state.cells[state.position], state.registers[channel]) for state in moved}
        if len(pairs) == len(mapping := dict(pairs)) and len(set(mapping.values())) > 1:
            registers.add(Register(channel))
    return registers


def _find_counters(samples: Sequence[Sample], layout: RegisterLayout) -> set[Variable]:
    """Return the scalars that take three values in steps of one size.

    Without a grid, one change by 1 suffices, unless the action is mostly idle and so unlike a move.
    """
    counters: set[Variable] = set()
    for index in range(layout.channel_count, layout.inventory_start):
        pairs = [(state.registers[index], successor.registers[index]) for state, _, successor in samples]
        changes = [(old, new) for old, new in pairs if old != new]
        sizes = {abs(new - old) for old, new in changes}
        is_regular = len(sizes) == 1 and len({value for change in changes for value in change}) > 2
        is_unit_step = not layout.channel_count and sizes == {1} and len(set(changes)) == 1
        if is_regular or (is_unit_step and len(changes) >= MIN_MOVE_SHARE * len(pairs)):
            counters.add(Register(index))
    return counters


def _explain_counter(target: Variable, samples: Sequence[Sample]) -> list[Assignment | None]:
    deltas = [
        target.read(successor, frame) - target.read(state, frame) for state, frame, successor in samples
    ]
    return [Assignment(target, target, delta) if delta else None for delta in deltas]


def induce_effects(samples: Sequence[Sample], layout: RegisterLayout) -> list[Effect]:
    """Return for each sample an effect that reproduces it, with few distinct effects overall."""
    signatures = _compute_signatures(samples, layout.inventory_start)
    groups = group_by(range(len(samples)), signatures.__getitem__)
    effects: dict[int, Effect] = {}
    terrain_registers = _find_terrain_registers(samples, layout.channel_count)
    counters = _find_counters(samples, layout)
    for signature, indices in groups.items():
        members = [samples[index] for index in indices]
        cells = starmap(CellChannel, product(signature.changed_offsets, range(layout.channel_count)))
        targets: list[Variable] = [*layout.list_registers(), *cells]
        columns = [
            _explain_counter(target, members)
            if target in counters
            else _explain_variable(
                target,
                members,
                _list_sources(target, signature, layout),
                signature.changes_inventory and layout.get_channel(target) is not None,
                signature.move != (0, 0) and target in terrain_registers,
            )
            for target in targets
        ]
        candidates = [
            Effect(
                signature.move, tuple(filter(None, assignments)), signature.replacements, signature.teleport
            )
            for assignments in dict.fromkeys(zip(*columns, strict=True))
        ]
        effects |= zip(indices, _cover_samples(members, candidates), strict=True)
    return [effects[index] for index in range(len(samples))]
