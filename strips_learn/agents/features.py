"""Tracked states, and the features of a state that rules test.

Features are deictic: they address cells relative to the avatar, so they apply to a grid of any size.
"""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, NamedTuple

from strips_learn.agents.observations import RADIUS, Palette, Pattern

type Offset = tuple[int, int]
"""The distance from the avatar along the forward axis and along the side axis of a frame."""

OFFSETS: tuple[Offset, ...] = tuple(
    (forward, side)
    for forward, side in product(range(-RADIUS, RADIUS + 1), repeat=2)
    if abs(forward) + abs(side) <= RADIUS
)
MAX_COMPARED_SCALARS = 12


class State(NamedTuple):
    cells: bytes
    """As in Observation, but the cell at `position` is the one that the avatar hides."""
    stride: int
    position: int
    registers: tuple[int, ...]
    """The channels of the avatar's cell, the scalars, then the channels of each inventory slot."""


class Frame(NamedTuple):
    """The context of one action. `forward` and `side` are index differences between adjacent cells."""

    action: int
    forward: int
    side: int
    palette: Palette

    def locate(self, state: State, offset: Offset) -> int:
        return state.position + offset[0] * self.forward + offset[1] * self.side


class Sample(NamedTuple):
    state: State
    frame: Frame
    successor: State


def list_direction_steps(stride: int) -> tuple[int, ...]:
    """Return the index difference for each of the four directions, clockwise along the array's axes."""
    return 1, stride, -1, -stride


@dataclass(frozen=True, slots=True)
class CellChannel:
    offset: Offset
    channel: int
    type: Literal["cell"] = "cell"

    def read(self, state: State, frame: Frame) -> int:
        forward, side = self.offset
        cell_id = state.cells[state.position + forward * frame.forward + side * frame.side]
        return frame.palette.cells[cell_id][self.channel]


@dataclass(frozen=True, slots=True)
class Register:
    index: int
    type: Literal["register"] = "register"

    def read(self, state: State, frame: Frame) -> int:
        return state.registers[self.index]


type Variable = CellChannel | Register


@dataclass(frozen=True, slots=True)
class Equality:
    left: Variable
    right: Variable
    type: Literal["equality"] = "equality"

    def read(self, state: State, frame: Frame) -> int:
        return int(self.left.read(state, frame) == self.right.read(state, frame))


@dataclass(frozen=True, slots=True)
class Presence:
    """Whether at least `min_count` cells, anywhere, match `pattern`."""

    pattern: Pattern
    min_count: int = 1
    type: Literal["presence"] = "presence"

    def count_cells(self, state: State, palette: Palette) -> int:
        return sum(map(state.cells.count, palette.find_matches(self.pattern)))

    def read(self, state: State, frame: Frame) -> int:
        return int(self.count_cells(state, frame.palette) >= self.min_count)


@dataclass(frozen=True, slots=True)
class Counterpart:
    """Whether some cell matches `pattern` and agrees in `channel` with the cell ahead."""

    pattern: Pattern
    channel: int
    type: Literal["counterpart"] = "counterpart"

    def read(self, state: State, frame: Frame) -> int:
        value = frame.palette.cells[state.cells[state.position + frame.forward]][self.channel]
        cell_ids = frame.palette.find_matches((*self.pattern, (self.channel, value)))
        return int(any(cell_id in state.cells for cell_id in cell_ids))


@dataclass(frozen=True, slots=True)
class ActionIndex:
    type: Literal["action"] = "action"

    def read(self, state: State, frame: Frame) -> int:
        return frame.action


type Feature = CellChannel | Register | Equality | Presence | Counterpart | ActionIndex


class RegisterLayout(NamedTuple):
    channel_count: int
    scalar_count: int
    slot_count: int

    @property
    def inventory_start(self) -> int:
        return self.channel_count + self.scalar_count

    def list_registers(self) -> list[Register]:
        return list(map(Register, range(self.inventory_start + self.slot_count * self.channel_count)))

    def get_channel(self, variable: Variable) -> int | None:
        """Return the grid channel whose values `variable` holds, or None for a scalar."""
        if isinstance(variable, CellChannel):
            return variable.channel
        if variable.index >= self.inventory_start:
            return (variable.index - self.inventory_start) % self.channel_count
        return variable.index if variable.index < self.channel_count else None


def list_features(
    layout: RegisterLayout, presences: list[Presence], marker_channel: int | None
) -> list[Feature]:
    registers = layout.list_registers()
    cells = [CellChannel(offset, channel) for offset in OFFSETS for channel in range(layout.channel_count)]
    scalars = registers[layout.channel_count : layout.inventory_start][:MAX_COMPARED_SCALARS]
    equalities = [Equality(*pair) for pair in combinations(scalars, 2)] + [
        Equality(register, cell)
        for register in registers
        for cell in cells
        if cell.offset in ((0, 0), (1, 0))
        and (register in scalars or layout.get_channel(register) == cell.channel)
    ]
    counterparts = [
        Counterpart(presence.pattern, channel)
        for presence in presences
        for channel in range(layout.channel_count)
        if presence.min_count == 1 and list(dict(presence.pattern)) == [marker_channel] != [channel]
    ]
    return [*registers, *cells, *equalities, *presences, *counterparts, ActionIndex()]


def compute_feature_cost(feature: Feature, layout: RegisterLayout, marker_channel: int | None) -> int:
    """Return the description length of `feature`, which grows with its distance from the avatar.

    The channel that marks the avatar probably holds object types, so it wins ties.
    """
    match feature:
        case Register() | CellChannel(offset=(0, 0)):
            cost = 40
        case CellChannel(offset=(1, 0)):
            cost = 44
        case CellChannel(offset=(2, 0)):
            cost = 60
        case CellChannel(offset=(forward, side)):
            cost = 60 + 40 * (abs(forward) + abs(side))
        case Equality():
            return 64
        case Counterpart():
            return 80
        case Presence(min_count=min_count):
            return 52 + 20 * min_count
        case _:
            return 96
    return cost + (layout.get_channel(feature) != marker_channel)
