"""Slippery cells, which a move crosses before the rules of its action apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from strips_learn.agents.features import Frame, Sample, State
from strips_learn.agents.observations import OUTSIDE_ID, Cell, replace_cell


@dataclass(frozen=True)
class Slide:
    cell_pairs: tuple[tuple[Cell, Cell], ...] = ()
    """Each slippery cell, and the cell that it becomes when the avatar enters it."""

    @cached_property
    def _results(self) -> dict[Cell, Cell]:
        return dict(self.cell_pairs)

    def advance(self, state: State, frame: Frame) -> State:
        """Return `state` with the avatar on the last of the consecutive slippery cells ahead."""
        if not self.cell_pairs:
            return state
        cells, position, palette = state.cells, state.position, frame.palette
        while (cell_id := cells[index := position + frame.forward]) != OUTSIDE_ID:
            if (result := self._results.get(palette.cells[cell_id])) is None:
                break
            if palette[result] != cell_id:
                cells = replace_cell(cells, index, palette[result])
            position = index
        return state if position == state.position else State(cells, state.stride, position, state.registers)


def _trace_ray(sample: Sample) -> tuple[list[int], int]:
    """Return the indices of the cells ahead, and the number that the avatar advanced along them, or 0."""
    state, frame, successor = sample
    ray, index = [], state.position
    while state.cells[index := index + frame.forward] != OUTSIDE_ID:
        ray.append(index)
    return ray, ray.index(successor.position) + 1 if successor.position in ray else 0


def infer_slide(samples: Sequence[Sample]) -> Slide:
    """A cell is slippery if the avatar has crossed one, and a slide never ends before one."""
    if not samples or not samples[0].state.cells:
        return Slide()
    paths = [(sample, *_trace_ray(sample)) for sample in samples]
    id_to_result = {
        state.cells[index]: successor.cells[index]
        for (state, _, successor), ray, distance in paths
        for index in ray[: max(distance - 1, 0)]
    }
    while refuted := {
        state.cells[ray[distance]]
        for (state, _, _), ray, distance in paths
        if distance < len(ray) and all(state.cells[index] in id_to_result for index in ray[: distance + 1])
    }:
        id_to_result = {old: new for old, new in id_to_result.items() if old not in refuted}
    first_ids = {state.cells[ray[0]] for (state, _, _), ray, distance in paths if distance > 1}
    if first_ids.isdisjoint(id_to_result):
        return Slide()
    cells = samples[0].frame.palette.cells
    return Slide(tuple(sorted((cells[old], cells[new]) for old, new in id_to_result.items())))
