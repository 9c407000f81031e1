"""The learned model: a decision tree of effects for each group of actions, and one of episode endings."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from strips_learn.agents.features import (
    CellChannel,
    Feature,
    Frame,
    Offset,
    State,
    Variable,
    list_direction_steps,
)
from strips_learn.agents.observations import MAX_CELL_IDS, OUTSIDE_ID, Cell, Palette, Pattern
from strips_learn.agents.orientation import Orientation
from strips_learn.agents.sliding import Slide
from strips_learn.agents.tracking import Tracker


def find_destination(state: State, entrance: int, changes: Pattern, palette: Palette) -> int:
    """Return the index of the only other cell that is the one at `entrance` with `changes`, or `entrance`."""
    cells, overrides = state.cells, dict(changes)
    cell = tuple(overrides.get(channel, old) for channel, old in enumerate(palette.cells[cells[entrance]]))
    cell_id = palette.get(cell, OUTSIDE_ID)
    if cells.count(cell_id) != 1 + (cells[entrance] == cell_id):
        return entrance
    return first if (first := cells.index(cell_id)) != entrance else cells.rindex(cell_id)


class Ending(StrEnum):
    RUNNING = "running"
    WON = "won"
    LOST = "lost"


@dataclass(frozen=True, slots=True)
class Assignment:
    """`target := source + constant`, or `target := constant` without a source."""

    target: Variable
    source: Variable | None
    constant: int


@dataclass(frozen=True, slots=True)
class Effect:
    """Simultaneous changes. All offsets refer to the avatar's position before the step."""

    move: Offset = (0, 0)
    assignments: tuple[Assignment, ...] = ()
    replacements: tuple[tuple[Cell, Cell], ...] = ()
    """Pairs of an old and a new cell, applied to the whole grid but the avatar's cell."""
    teleport: Pattern | None = None
    """If given, the avatar continues from the cell at `move` to the one that differs from it by this."""

    def reads_variables(self) -> bool:
        """Whether it copies or increments a value, and so generalizes over values."""
        return any(assignment.source for assignment in self.assignments)

    def apply(self, state: State, frame: Frame) -> State:
        """Return the successor. An effect that would move or write outside the grid changes nothing."""
        cells, palette = state.cells, frame.palette
        position = frame.locate(state, self.move)
        if position != state.position and cells[position] == OUTSIDE_ID:
            return state
        if self.teleport is not None:
            position = find_destination(state, position, self.teleport, palette)
        registers = list(state.registers)
        index_to_cell: dict[int, list[int]] = {}
        for assignment in self.assignments:
            target, source = assignment.target, assignment.source
            value = assignment.constant + (source.read(state, frame) if source else 0)
            if isinstance(target, CellChannel):
                if cells[index := frame.locate(state, target.offset)] == OUTSIDE_ID:
                    return state
                index_to_cell.setdefault(index, list(palette.cells[cells[index]]))[target.channel] = value
            else:
                registers[target.index] = value
        if index_to_cell or self.replacements:
            buffer = bytearray(cells)
            if self.replacements:
                table = bytearray(range(MAX_CELL_IDS))
                for old, new in self.replacements:
                    table[palette[old]] = palette[new]
                buffer = buffer.translate(table)
                buffer[position] = cells[position]
            for index, cell in index_to_cell.items():
                buffer[index] = palette[tuple(cell)]
            cells = bytes(buffer)
        return State(cells, state.stride, position, tuple(registers))


NO_EFFECT = Effect()


@dataclass(frozen=True, slots=True)
class Branch:
    """An inner node that tests `feature == value`. A child is a branch or the index of an outcome."""

    feature: Feature
    value: int
    if_equal: Branch | int
    otherwise: Branch | int


class Condition(NamedTuple):
    feature: Feature
    value: int
    is_equal: bool


@dataclass(frozen=True)
class DecisionTree[Outcome]:
    root: Branch | int
    outcomes: tuple[Outcome, ...]

    def classify(self, state: State, frame: Frame) -> Outcome:
        node = self.root
        while isinstance(node, Branch):
            node = node.if_equal if node.feature.read(state, frame) == node.value else node.otherwise
        return self.outcomes[node]

    def enumerate_rules(self) -> Iterator[tuple[tuple[Condition, ...], Outcome]]:
        """Yield the conditions and outcome of each leaf. The conditions of two leaves exclude each other."""
        stack: list[tuple[Branch | int, tuple[Condition, ...]]] = [(self.root, ())]
        while stack:
            node, path = stack.pop()
            if isinstance(node, Branch):
                stack.append((node.otherwise, (*path, Condition(node.feature, node.value, False))))
                unrelated = [condition for condition in path if condition.feature != node.feature]
                stack.append((node.if_equal, (*unrelated, Condition(node.feature, node.value, True))))
            else:
                yield path, self.outcomes[node]

    def list_features(self) -> list[Feature]:
        return list({condition.feature: None for path, _ in self.enumerate_rules() for condition in path})


@dataclass(frozen=True)
class WorldModel:
    tracker: Tracker
    orientation: Orientation
    effect_trees: tuple[DecisionTree[Effect], ...]
    slides: tuple[Slide, ...]
    """For each group, the slide that precedes the evaluation of its tree."""
    ending_tree: DecisionTree[Ending]
    """Evaluated on the state after a step."""
    value_range: tuple[int, int]
    """The least and greatest register value in training, which bound a search without a grid."""


class FrameCache:
    def __init__(self, orientation: Orientation, palette: Palette):
        self._orientation, self._palette = orientation, palette
        self._frames: dict[tuple[int, int, int], Frame] = {}

    def get_frame(self, state: State, action: int) -> Frame:
        direction = self._orientation.get_direction(state, action)
        if (frame := self._frames.get(key := (state.stride, direction, action))) is None:
            steps = list_direction_steps(state.stride)
            frame = Frame(action, steps[direction], steps[(direction + 1) % 4], self._palette)
            self._frames[key] = frame
        return frame


class Predictor:
    """Evaluates `model` on states whose cells are indices of `palette`."""

    def __init__(self, model: WorldModel, palette: Palette):
        self.model, self.palette = model, palette
        self.actions = range(len(model.orientation.groups))
        self.get_frame = FrameCache(model.orientation, palette).get_frame
        self._trees = [model.effect_trees[group] for group in model.orientation.groups]
        self._slides = [model.slides[group] for group in model.orientation.groups]

    def predict_step(self, state: State, action: int) -> tuple[State, Ending]:
        frame = self.get_frame(state, action)
        state = self._slides[action].advance(state, frame)
        effect = self._trees[action].classify(state, frame)
        if effect.move != (0, 0) or effect.assignments or effect.replacements or effect.teleport is not None:
            state = effect.apply(state, frame)
            frame = self.get_frame(state, action)
        return state, self.model.ending_tree.classify(state, frame)
