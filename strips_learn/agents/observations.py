"""Encoding of raw observations as a grid of cells and a vector of scalars."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from strips_learn.errors import InputError, InputTooLarge

type Cell = tuple[int, ...]
"""One value for each channel."""

type Pattern = tuple[tuple[int, int], ...]
"""Pairs of a channel and its required value."""

type UserEncoder = Callable[[Any], Any]

NO_VALUE = -(2**31)
"""The value of each channel outside the grid, and of an empty register."""
RADIUS = 2
"""The Manhattan distance from the avatar within which rules test and change single cells."""
OUTSIDE_ID = 0
MAX_CELL_IDS, MAX_CHANNELS, MAX_SCALARS, MAX_GRID_CELLS = 256, 16, 32, 256 * 256


class Observation(NamedTuple):
    cells: bytes
    """The palette index of each cell in row-major order, padded by RADIUS. Empty without a grid."""
    stride: int
    scalars: tuple[int, ...]


@dataclass
class Episode:
    """`actions[i]` leads from `observations[i]` to `observations[i + 1]`, with `rewards[i]`."""

    observations: list[Observation]
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False


def replace_cell(cells: bytes, index: int, cell_id: int) -> bytes:
    return cells[:index] + bytes([cell_id]) + cells[index + 1 :]


class Palette(dict[Cell, int]):
    """Assigns an index to each cell on its first lookup. `cells` is the inverse mapping."""

    def __init__(self, channel_count: int):
        self.cells: list[Cell] = [(NO_VALUE,) * channel_count]
        self._pattern_to_ids: dict[Pattern, list[int]] = {}
        super().__init__({self.cells[OUTSIDE_ID]: OUTSIDE_ID})

    def find_matches(self, pattern: Pattern) -> list[int]:
        """Return the indices of the cells that match `pattern`."""
        if pattern not in self._pattern_to_ids:
            self._pattern_to_ids[pattern] = [
                cell_id
                for cell, cell_id in self.items()
                if all(cell[channel] == value for channel, value in pattern)
            ]
        return self._pattern_to_ids[pattern]

    def __missing__(self, cell: Cell) -> int:
        if len(self) == MAX_CELL_IDS:
            raise InputTooLarge(f"the grids have more than {MAX_CELL_IDS - 1} distinct cells")
        self[cell] = len(self.cells)
        self.cells.append(cell)
        self._pattern_to_ids.clear()
        return self[cell]


@dataclass(frozen=True)
class ObservationFormat:
    """The entries of an observation that are used. An observation that is no dict has the key ""."""

    grid_key: str | None
    channel_count: int
    scalar_sizes: dict[str, int]
    raw_ranks: dict[str, int]
    """The number of dimensions of each raw entry. A batch has one more."""
    has_user_encoder: bool = False
    factors: tuple[tuple[int, ...], ...] = ()
    """If not empty, the scalars that each value of a Discrete observation stands for."""

    @property
    def scalar_count(self) -> int:
        return len(self.factors[0]) if self.factors else sum(self.scalar_sizes.values())


def _collect_arrays(raw: Any) -> dict[str, Any]:
    """Return the numeric entries of `raw` as arrays. Text is ignored."""
    arrays: dict[str, Any] = {}
    for key, value in raw.items() if isinstance(raw, Mapping) else [("", raw)]:
        if isinstance(value, Mapping):
            arrays |= {f"{key}.{name}": array for name, array in _collect_arrays(value).items()}
        elif isinstance(value, tuple) and any(np.ndim(item) for item in value):
            arrays |= {f"{key}.{index}": np.asarray(item) for index, item in enumerate(value)}
        elif (array := np.asarray(value)).dtype.kind in "biuf":
            arrays[str(key)] = array
    return arrays


def infer_format(
    raw: Any, user_encoder: UserEncoder | None = None, factors: tuple[tuple[int, ...], ...] = ()
) -> ObservationFormat:
    arrays = _collect_arrays(user_encoder(raw) if user_encoder else raw)
    grid_keys = [key for key, array in arrays.items() if array.ndim > 1]
    if not arrays or len(grid_keys) > 1 or any(array.ndim > 3 for array in arrays.values()):
        raise InputError(
            "an observation must hold integers: scalars, vectors and at most one H x W x C grid; "
            "pass an encoder that returns those"
        )
    channel_count = np.atleast_3d(arrays[grid_keys[0]]).shape[2] if grid_keys else 0
    scalar_sizes = {key: array.size for key, array in sorted(arrays.items()) if array.ndim <= 1}
    if channel_count > MAX_CHANNELS or sum(scalar_sizes.values()) > MAX_SCALARS:
        raise InputTooLarge(f"an observation may have {MAX_CHANNELS} channels and {MAX_SCALARS} scalars")
    raw_ranks = {key: array.ndim for key, array in _collect_arrays(raw).items()}
    grid_key = grid_keys[0] if grid_keys else None
    return ObservationFormat(grid_key, channel_count, scalar_sizes, raw_ranks, bool(user_encoder), factors)


class ObservationEncoder:
    def __init__(self, observation_format: ObservationFormat, user_encoder: UserEncoder | None = None):
        self.format, self._user_encoder = observation_format, user_encoder
        self.palette = Palette(observation_format.channel_count)

    def split_batch(self, raw: Any) -> list[Any] | None:
        """Return the observations of a vectorized environment, or None if `raw` is a single observation."""
        for key, array in _collect_arrays(raw).items():
            if array.ndim - 1 == self.format.raw_ranks.get(key):
                return [select_batch_item(raw, index) for index in range(len(array))]
        return None

    def encode(self, raw: Any) -> Observation:
        arrays = _collect_arrays(self._user_encoder(raw) if self._user_encoder else raw)
        scalars: list[int] = []
        for key, size in self.format.scalar_sizes.items():
            if (array := _get_integers(arrays, key)).size != size:
                raise InputError(f"{_describe_entry(key)} has {array.size} values, expected {size}")
            scalars += array.ravel().tolist()
        if self.format.factors:
            if not 0 <= scalars[0] < len(self.format.factors):
                raise InputError(f"the observation {scalars[0]} is outside the training observation space")
            scalars = list(self.format.factors[scalars[0]])
        if (grid_key := self.format.grid_key) is None:
            return Observation(b"", 0, tuple(scalars))
        grid = _get_integers(arrays, grid_key)
        channel_count = self.format.channel_count
        if grid.ndim < 2 or np.atleast_3d(grid).shape[2:] != (channel_count,):
            expected = f"H x W x {channel_count}"
            raise InputError(f"{_describe_entry(grid_key)} has shape {grid.shape}, expected {expected}")
        if grid.size > MAX_GRID_CELLS * channel_count:
            raise InputTooLarge(f"the grid has more than {MAX_GRID_CELLS:,} cells")
        padded = np.pad(np.atleast_3d(grid), [(RADIUS, RADIUS)] * 2 + [(0, 0)], constant_values=NO_VALUE)
        cells = map(tuple, padded.reshape(-1, channel_count).tolist())
        return Observation(bytes(map(self.palette.__getitem__, cells)), padded.shape[1], tuple(scalars))


def select_batch_item(batch: Any, index: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: select_batch_item(value, index) for key, value in batch.items()}
    return batch[index]


def _describe_entry(key: str) -> str:
    return f"the observation's entry {key!r}" if key else "the observation"


def _get_integers(arrays: Mapping[str, Any], key: str) -> Any:
    if key not in arrays:
        missing = f"the entry {key!r}" if key else "a plain array or number"
        raise InputError(f"expected {missing} as in training; apply the same observation wrappers")
    array = arrays[key]
    if array.dtype.kind == "f" and not (np.isfinite(array).all() and (array == array.round()).all()):
        raise InputError(f"{_describe_entry(key)} is not integer; pass an encoder that discretizes it")
    return array.astype(np.int64)
