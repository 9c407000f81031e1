"""Step logs as NumPy archives, with one array a column. A row number stands for a line number."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

lazy import numpy as np

from strips_learn.errors import InputError, InputTooLarge
from strips_learn.formats.spreadsheet import format_rows
from strips_learn.formats.trajectories.builder import Memo
from strips_learn.formats.trajectories.observations import (
    TextDecoder,
    VectorDecoder,
    is_identifier,
    parse_atom,
)
from strips_learn.formats.trajectories.step_logs import StepLog, find_role
from strips_learn.model.trajectory import Trajectory

MAX_ARRAY_BYTES = 1 << 34
_BLOCK_BYTES = 1 << 22
_REQUIRED_ROLES = ("observation", "action", "next_observation")


class _Column:
    """An array in an archive. Text arrays are padded and large, so rows are read in blocks."""

    def __init__(self, path: Path, member: str):
        self._path, self._member = path, member
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            self.shape, self._is_fortran_order, self.dtype = self._read_header(file)
        if self.dtype.kind not in "biufUS":
            advice = "save text as dtype=str, and each field as an array of its own"
            raise InputError(f"{member} has the dtype {self.dtype}, which is not read; {advice}", path)
        if math.prod(self.shape) * self.dtype.itemsize > MAX_ARRAY_BYTES:
            raise InputTooLarge(f"{member} passes the limit of {MAX_ARRAY_BYTES >> 30} GiB", path)
        self.is_text = self.dtype.kind in "US"

    @staticmethod
    def _read_header(file: Any) -> Any:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        return (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )(file)

    def read_blocks(self) -> Iterator[np.ndarray]:
        row_bytes = max(1, math.prod(self.shape[1:]) * self.dtype.itemsize)
        block_rows = max(1, self.shape[0] if self._is_fortran_order else _BLOCK_BYTES // row_bytes)
        with zipfile.ZipFile(self._path) as archive, archive.open(self._member) as file:
            self._read_header(file)
            for start in range(0, self.shape[0], block_rows):
                row_count = min(block_rows, self.shape[0] - start)
                block = np.frombuffer(file.read(row_count * row_bytes), self.dtype)
                block = block.reshape(
                    row_count, *self.shape[1:], order="F" if self._is_fortran_order else "C"
                )
                yield np.char.decode(block, "utf-8") if self.dtype.kind == "S" else block

    def read_rows(self) -> Iterator[Any]:
        """Yield each row as a Python value. A row with one element is that element."""
        for block in self.read_blocks():
            yield from (block.ravel() if block.size == len(block) else block).tolist()


def _open_columns(path: Path) -> dict[str, _Column]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        roles = {member: role for member in members if (role := find_role(member.removesuffix(".npy")))}
        columns = {role: _Column(path, member) for member, role in roles.items()}
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", path) from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"not an archive that numpy.savez wrote: {error}", path) from None
    if len(columns) < len(roles):
        raise InputError(f"two of the arrays {', '.join(roles)} have the same meaning", path)
    for role in _REQUIRED_ROLES:
        if role not in columns:
            raise InputError(f"has no array {role}s; its arrays are {', '.join(members) or 'none'}", path)
    for role, column in columns.items():
        if not column.shape or (role != "names" and column.shape[0] != columns["action"].shape[0]):
            raise InputError(
                f"the array of {role} has the shape {column.shape}; expected one row a step", path
            )
        if len(column.shape) > 2 or (role not in _REQUIRED_ROLES and math.prod(column.shape[1:]) > 1):
            cause = (
                f"the array of {role} has the shape {column.shape}, but a row is text, a number or a vector"
            )
            raise InputError(cause, path)
    return columns


def has_observations(path: Path) -> bool:
    """Return whether the observations of an archive describe states, and do not only name them."""
    columns = _open_columns(path)
    try:
        block = next(columns["observation"].read_blocks(), None)
    except zipfile.BadZipFile, zlib.error, ValueError, EOFError:
        return True  # `read_npz_log` reports it
    return block is None or block.ndim > 1 or not all(map(is_identifier, map(str, block[:200].tolist())))


def convert_to_csv(path: Path) -> str:
    """Return the text of the same log as CSV."""
    columns = {role: column for role, column in _open_columns(path).items() if role != "names"}
    try:
        return format_rows(columns, zip(*(column.read_rows() for column in columns.values()), strict=True))
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"damaged: {error}", path) from None


def read_npz_log(path: Path) -> list[Trajectory]:
    columns, log = _open_columns(path), StepLog(path)
    sources, targets = columns["observation"], columns["next_observation"]
    if (sources.is_text, sources.is_text or sources.shape) != (
        targets.is_text,
        targets.is_text or targets.shape,
    ):
        raise InputError("the observations and next observations differ in shape or dtype", path)
    row_number = None

    def read_column(role: str, default: object) -> Iterator[Any]:
        return columns[role].read_rows() if role in columns else repeat(default)

    def read_observations(column: _Column) -> Iterator[Any]:
        for row in column.read_rows():
            if column.is_text:
                yield row if isinstance(row, str) else " ".join([f'"{text}"' for text in row if text])
            else:
                yield row if isinstance(row, list) else [row]

    def parse_action(value: Any) -> tuple[str, ...]:
        return (
            tuple(str(part).lower() for part in value if part != "")
            if isinstance(value, tuple)
            else parse_atom(str(value))
        )

    try:
        decoder: Any = TextDecoder(log.atom_index)
        if not sources.is_text:
            names = list(map(str, columns["names"].read_rows())) if "names" in columns else ()
            decoder = VectorDecoder(log.atom_index, _collect_values(sources, targets), names)
        actions = Memo(parse_action)
        rows = zip(
            read_observations(sources),
            columns["action"].read_rows(),
            read_observations(targets),
            *(
                read_column(*pair)
                for pair in (("episode", None), ("reward", math.nan), ("terminated", 0), ("done", 0))
            ),
            strict=False,
        )
        for row_number, (source, action, target, episode, reward, terminated, done) in enumerate(rows, 1):
            log.add_row(
                row_number,
                episode,
                decoder.decode_observation(source),
                actions[tuple(action) if isinstance(action, list) else action],
                decoder.decode_observation(target),
                float(reward),
                bool(float(terminated)),
                bool(float(done)),
            )
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(str(error), path, row_number) from None
    return log.build_trajectories(decoder.constants)


def _collect_values(*columns: _Column) -> list[set[float]]:
    """Return the values of each component of the numeric `columns`."""
    values: list[set[float]] = [set() for _ in range(math.prod(columns[0].shape[1:]))]
    for column in columns:
        for block in column.read_blocks():
            block = block.reshape(len(block), -1)
            for component in np.flatnonzero(((block != 0) & (block != 1)).any(axis=0)).tolist():
                values[component].update(np.unique(block[:, component]).tolist())
            for value in (0, 1):
                for component in np.flatnonzero((block == value).any(axis=0)).tolist():
                    values[component].add(value)
    return values
