"""Trajectories as CSV: a step log with one row a step, or macq's table with one column a fluent.

episode,observation,action,next_observation          plan,action,lit,plugged
0,(off lamp),(press lamp),(lit lamp)                 0,press,0,1
"""

import csv
import io
import math
from collections.abc import Callable, Iterator
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

from strips_learn.errors import InputError
from strips_learn.formats.graphs.builder import WORD_TO_BOOLEAN
from strips_learn.formats.graphs.columns import ROLE_TO_NAMES as GRAPH_ROLE_TO_NAMES
from strips_learn.formats.graphs.edge_list import MAX_LINES_ABOVE_HEADER
from strips_learn.formats.graphs.field_names import normalize_name
from strips_learn.formats.trajectories.builder import Memo
from strips_learn.formats.trajectories.observations import (
    TextDecoder,
    VectorDecoder,
    is_identifier,
    is_vector,
    parse_atom,
    parse_vector,
)
from strips_learn.formats.trajectories.step_logs import StepLog, find_role
from strips_learn.formats.trajectories.streaming import read_blocks
from strips_learn.model.trajectory import Trajectory
from strips_learn.utils.text import quote_text

MAX_CELL_CHARACTERS = 1 << 24
_SAMPLED_ROWS = 200
_GRAPH_ENDS = ("source", "target")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    role_to_index: dict[str, int]


def _read_lines(path: Path) -> Iterator[str]:
    for block in read_blocks(path):
        yield from io.StringIO(block)


def _find_header(path: Path) -> _Header | None:
    """Return the first line that has a column for the action beside others, or None if a graph header
    precedes it.
    """
    for line, text in enumerate(islice(_read_lines(path), MAX_LINES_ABOVE_HEADER + 1), 1):
        for delimiter in ",;\t|":
            names = next(
                csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), []
            )
            while names and not names[-1].strip():
                names.pop()
            roles = [None if "(" in name else find_role(name) for name in names]
            if "action" in roles and len(roles) > 1:
                role_to_index = {role: index for index, role in enumerate(roles) if role}
                for role in role_to_index.keys() - {"step"}:
                    if roles.count(role) > 1:
                        raise InputError(f"two columns could hold the {role.replace('_', ' ')}", path, line)
                return _Header(line, delimiter, names, role_to_index)
            if all(
                set(map(normalize_name, names)).intersection(GRAPH_ROLE_TO_NAMES[end]) for end in _GRAPH_ENDS
            ):
                return None
    return None


def _read_rows(path: Path, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row, without empty rows, comments and repeated headers."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = islice(_read_lines(path), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width, action_index = len(header.names), header.role_to_index["action"]
    try:
        for row in reader:
            line = header.line + reader.line_num
            if len(row) != width or not row[action_index] or row[0].startswith("#"):
                if not "".join(row).strip() or row[0].startswith("#"):
                    continue
                if len(row) < width or "".join(row[width:]).strip():
                    advice = f"; quote text that holds {header.delimiter!r}" if len(row) > width else ""
                    raise InputError(f"{len(row)} cells where the header has {width}{advice}", path, line)
            if row[0] != header.names[0] or row[:width] != header.names:
                yield line, row
    except csv.Error as error:
        raise InputError(f"cut off or wrongly quoted: {error}", path, header.line + reader.line_num) from None


def has_observations(path: Path) -> bool:
    """Return whether a CSV file holds trajectories, and not a graph whose nodes are names."""
    if not (header := _find_header(path)):
        return False
    names = set(map(normalize_name, header.names))
    indices = [header.role_to_index.get(role, -1) for role in ("observation", "next_observation")]
    if min(indices) < 0:
        return all(names.isdisjoint(GRAPH_ROLE_TO_NAMES[end]) for end in _GRAPH_ENDS)
    rows = islice(_read_rows(path, header), _SAMPLED_ROWS)
    return "state" not in names and not all(is_identifier(row[index]) for _, row in rows for index in indices)


def read_csv_log(path: Path) -> list[Trajectory]:
    if not (header := _find_header(path)):
        raise InputError("no header with the columns observation, action and next_observation", path, 1)
    present = {"observation", "next_observation"} & header.role_to_index.keys()
    if len(present) == 1:
        raise InputError("a step log needs the columns observation and next_observation", path, header.line)
    return (_read_step_log if present else _read_fluent_table)(path, header)


def _parse_boolean(cell: str) -> bool:
    if (value := WORD_TO_BOOLEAN.get(cell.strip().lower())) is None:
        raise ValueError(f"expected true or false, found {quote_text(cell)}")
    return value


def _parse_reward(cell: str) -> float:
    try:
        return float(cell.replace(",", ".")) if cell.strip() else math.nan
    except ValueError:
        raise ValueError(f"reward must be a number, not {quote_text(cell)}") from None


def _read_step_log(path: Path, header: _Header) -> list[Trajectory]:
    log, indices = StepLog(path), header.role_to_index
    source_index, action_index, target_index = map(
        indices.__getitem__, ("observation", "action", "next_observation")
    )
    episode, reward, terminated, done = map(indices.get, ("episode", "reward", "terminated", "done"))
    actions, booleans = Memo(parse_atom), Memo(_parse_boolean)
    line = header.line
    decode_observation: Callable[[str], frozenset[int]] = TextDecoder(log.atom_index).decode_observation
    constants: tuple[str, ...] = ()
    try:
        if any(is_vector(row[source_index]) for _, row in islice(_read_rows(path, header), 1)):
            values: list[set[float]] = []
            for line, row in _read_rows(path, header):  # noqa: B007 (an error names the line)
                for vector in map(parse_vector, (row[source_index], row[target_index])):
                    values = values or [set() for _ in vector]
                    list(map(set.add, values, vector))
            line = header.line
            decoder = VectorDecoder(log.atom_index, values)
            constants = decoder.constants

            def decode_observation(text: str) -> frozenset[int]:
                return decoder.decode_observation(parse_vector(text))

        for line, row in _read_rows(path, header):
            log.add_row(
                line,
                None if episode is None else row[episode].strip(),
                decode_observation(row[source_index]),
                actions[row[action_index]],
                decode_observation(row[target_index]),
                math.nan if reward is None else _parse_reward(row[reward]),
                terminated is not None and booleans[row[terminated]],
                done is not None and booleans[row[done]],
            )
    except ValueError as error:
        raise InputError(str(error), path, line) from None
    return log.build_trajectories(constants)


def _read_fluent_table(path: Path, header: _Header) -> list[Trajectory]:
    """A row has a state and the action taken in it. The next row of its episode has the next state."""
    log, indices = StepLog(path), header.role_to_index
    action_index, episode_index = indices["action"], indices.get("episode")
    is_fluent = [
        "(" in name or find_role(name) not in ("action", "episode", "step", "reward") for name in header.names
    ]
    names = list(compress(header.names, is_fluent))
    actions = Memo(parse_atom)
    values = Memo[str, bool](lambda cell: _parse_boolean(cell.strip() or "an empty cell"))
    previous_rows: dict[str, tuple[int, frozenset[int], str]] = {}
    line = header.line
    try:
        normalized_names = {normalize_name(name) for name in names if "(" not in name}
        if paired := [name for name in sorted(normalized_names) if f"next_{name}" in normalized_names]:
            raise ValueError(f"next_{paired[0]} belongs to a step log, which has one column next_observation")
        atoms = [log.atom_index[parse_atom(name)] for name in names]
        if len(set(atoms)) < len(atoms):
            raise ValueError("two columns name the same fluent")
        for line, row in _read_rows(path, header):
            try:
                state = frozenset(compress(atoms, map(values.__getitem__, compress(row, is_fluent))))
            except ValueError:
                cells = zip(names, compress(row, is_fluent), strict=True)
                name, cell = next(pair for pair in cells if pair[1] not in values)
                raise ValueError(
                    f"the fluent {quote_text(name)} must be 0 or 1, not {quote_text(cell)}"
                ) from None
            episode = "" if episode_index is None else row[episode_index].strip()
            previous = previous_rows.get(episode)
            previous_rows[episode] = line, state, row[action_index].strip()
            if previous and previous[2]:
                line, source, action = previous
                log.add_row(line, episode, source, actions[action], state)
    except ValueError as error:
        raise InputError(str(error), path, line) from None
    return log.build_trajectories()
