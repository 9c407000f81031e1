"""The columns of a CSV edge list: which are read, and how they mark nodes."""

import re
import warnings
from dataclasses import dataclass
from math import inf
from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.formats.graphs import field_names
from strips_learn.formats.graphs.builder import GraphBuilder
from strips_learn.utils.text import quote_text

ROLE_TO_NAMES = {
    "source": ("source", "from", "state", "observation", "obs"),
    "label": field_names.LABEL_NAMES,
    "target": ("target", "to", "next_state", "next_observation", "next_obs"),
    "episode": ("episode", "episode_id"),
    "truncated": ("truncated", "is_truncated", "truncation", "truncations", "timeout", "timeouts"),
    "reward": ("reward", "rewards"),
}
_END_PREFIX = re.compile(r"(?:(source|from|state)_|(target|to|next_state|next)_)?(.*)")


@dataclass(frozen=True, slots=True)
class MarkColumn:
    index: int
    name: str
    mark: str
    marks_source: bool
    includes_truncation: bool
    """Whether the column is also true where a step limit ended the episode, as `done` is."""
    node_to_cell: dict[int | None, str]
    """The cell last recorded for each node, so that repeats are not parsed again."""


class CsvColumns:
    """Interprets `header`, and records in `builder` what the cells of each row say about its nodes."""

    def __init__(self, header: list[str], builder: GraphBuilder, path: Path, line: int):
        self.builder, self.path = builder, path
        self.role_to_index: dict[str, int] = {}
        names = list(map(field_names.normalize_name, header))
        unread = dict(enumerate(header))
        for role, synonyms in ROLE_TO_NAMES.items():
            for name in filter(names.__contains__, synonyms):
                if names.count(name) > 1:
                    raise InputError(f"two columns are named {name}", path, line)
                if (index := self.role_to_index.setdefault(role, names.index(name))) != names.index(name):
                    self._warn(f"the column {name} is ignored; the {role} is read from {names[index]}")
                del unread[names.index(name)]
        parsed_columns = (self._parse_mark_column(index, name, line) for index, name in unread.items())
        self.marks = [column for column in parsed_columns if column]
        for column in self.marks:
            del unread[column.index]
        if any(column.mark == "terminal" and not column.includes_truncation for column in self.marks):
            self.marks = [column for column in self.marks if not column.includes_truncation]
        self._check_unread_columns(list(unread.values()), line)
        self.truncated_index = self.role_to_index.get("truncated")
        has_goals = any(column.mark == "goal" for column in self.marks)
        self.reward_index = None if has_goals else self.role_to_index.get("reward")
        self.reward_to_targets: dict[str, set[int]] = {}

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}", stacklevel=2)

    def _parse_mark_column(self, index: int, name: str, line: int) -> MarkColumn | None:
        match = _END_PREFIX.fullmatch(field_names.normalize_name(name))
        assert match
        source_prefix, target_prefix, suffix = match.groups()
        has_prefix = bool(source_prefix or target_prefix)
        if not (mark := field_names.parse_mark_name(suffix)) or (suffix == "start" and not has_prefix):
            return None
        if not has_prefix and mark not in ("goal", "terminal"):
            cause = f"the column {quote_text(name)} could mark either end"
            raise InputError(f"{cause}; name it source_{mark} or target_{mark}", self.path, line)
        return MarkColumn(index, name.strip(), mark, bool(source_prefix), "done" in suffix, {})

    def _check_unread_columns(self, names: list[str], line: int) -> None:
        for name in names:
            if mark := field_names.find_similar_mark(name):
                if all(column.mark != mark for column in self.marks):
                    advice = f"name it source_{mark} or target_{mark} if it marks nodes, or else remove it"
                    raise InputError(f"the column {quote_text(name)} is not read; {advice}", self.path, line)
                self._warn(f"the column {quote_text(name)} is ignored; another column gives the mark {mark}")
        if "label" not in self.role_to_index and (candidates := field_names.find_possible_labels(names)):
            listing = " or ".join(map(quote_text, candidates[:3]))
            advice = f"rename {listing} if it holds the labels, or else add an empty column label"
            raise InputError(f"no column is named label; {advice}", self.path, line)

    def record_marks(self, row: list[str], source: int, target: int | None, line: int) -> None:
        for column in self.marks:
            node, cell = source if column.marks_source else target, row[column.index]
            if column.node_to_cell.get(node) == cell:
                continue
            if node is None:
                self.builder.marks.setdefault(column.mark, set())
                if self.builder.parse_boolean(column.name, cell, line):
                    raise InputError(f"{column.name} is true, but the row has no target", self.path, line)
            elif not (column.includes_truncation and self._is_truncated(row, line)):
                self.builder.set_mark(column.mark, node, cell, line, column.name)
                column.node_to_cell[node] = cell
        if self.reward_index is not None and target is not None:
            self.reward_to_targets.setdefault(row[self.reward_index], set()).add(target)

    def _is_truncated(self, row: list[str], line: int) -> bool:
        index = self.truncated_index
        return index is not None and self.builder.parse_boolean("truncated", row[index], line)

    def mark_rewarded_goals(self) -> None:
        """Without a goal column, mark the terminal nodes whose reward is positive and the highest of all."""
        if self.reward_index is None:
            return
        rewards = {cell: self._parse_reward(cell) for cell in self.reward_to_targets}
        best_reward = max(rewards.values(), default=0)
        best_cells = (cell for cell, reward in rewards.items() if reward == best_reward)
        goals = {node for cell in best_cells for node in self.reward_to_targets[cell]}
        if best_reward > 0 and goals <= self.builder.marks.get("terminal", set()):
            self.builder.marks["goal"] = goals
            rule = f"the goals are the terminal nodes with reward {best_reward:g}"
            self._warn(f"{rule}; is_goal overrides this")
        else:
            self._warn("the column reward does not identify goals; add a column is_goal to mark them")

    def _parse_reward(self, cell: str) -> float:
        try:
            return float(cell.replace(",", ".")) if cell.strip() else -inf
        except ValueError:
            raise InputError(f"reward must be a number, not {quote_text(cell)}", self.path) from None
