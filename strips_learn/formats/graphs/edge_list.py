"""CSV edge lists: the columns source, label and target, in any order among others.

A row with an empty target is one edge that was seen but not followed. The columns source_MARK and
target_MARK, as in target_goal, mark that end of the row's edge.
"""

import csv
import io
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.formats.graphs.builder import (
    GraphBuilder,
    collect_marks,
    fold_text,
    list_all_labels,
    list_transitions,
    warn_about_dropped_scenes,
)
from strips_learn.formats.graphs.columns import ROLE_TO_NAMES, CsvColumns
from strips_learn.formats.graphs.episodes import convert_to_episode_log
from strips_learn.formats.graphs.field_names import normalize_name
from strips_learn.formats.spreadsheet import escape_cell, format_rows, unescape_cell
from strips_learn.model import StateGraph
from strips_learn.utils.text import quote_text

MISSING_VALUES = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None")
MAX_LINES_ABOVE_HEADER = 100


def parse_graph(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    lines = io.StringIO(text)
    header_line, delimiter, header = _find_header(lines, path)
    builder = GraphBuilder(path, is_log=is_log)
    columns = CsvColumns(header, builder, path, header_line)
    roles = columns.role_to_index
    source_column, label_column, target_column = roles["source"], roles.get("label"), roles["target"]
    width, min_width = len(header), max(*roles.values(), *(column.index for column in columns.marks)) + 1
    has_marks = bool(columns.marks) or columns.reward_index is not None
    header_names = list(map(normalize_name, header))

    node_to_index: dict[str, int] = defaultdict(count().__next__)
    labels: dict[str, str] = {}
    add_edge, add_line = builder.edges.append, builder.edge_lines.append
    has_hash = "#" in text
    hash_line_to_cell: dict[int, str] = {}
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line
    try:
        for row in reader:
            first_line, line = line + 1, header_line + reader.line_num
            if len(row) != width or not (source := row[source_column].strip()):
                if not "".join(row).strip() or row[0].startswith("#"):
                    continue
                _check_row_width(row, min_width, width, delimiter, path, line)
                if not (source := row[source_column].strip()):
                    raise InputError("the source is empty", path, line)
            if row == header:
                continue
            cell = "" if label_column is None else row[label_column]
            if (label := labels.get(cell)) is None:
                if list(map(normalize_name, row)) == header_names:
                    continue
                if label_column is not None and label_column + 1 not in roles.values():
                    _reject_split_label(row[label_column:], delimiter, path, line)
                label = labels[cell] = unescape_cell(cell.strip())
            if has_hash and row[0].startswith("#"):
                hash_line_to_cell[first_line] = row[0].strip()
            source_node = node_to_index[source]
            if target := row[target_column].strip():
                target_node = node_to_index[target]
                add_edge((source_node, label, target_node))
                add_line(line)
            else:
                target_node = None
                builder.unfollowed.append((source_node, label))
            if has_marks:
                columns.record_marks(row, source_node, target_node, line)
    except csv.Error as error:
        cause = f"cut off or wrongly quoted: {error}"
        if "field limit" in cause:
            cause = f"a cell passes the limit of {csv.field_size_limit():,} characters; is a quote left open?"
        raise InputError(cause, path, header_line + reader.line_num) from None
    if not node_to_index:
        raise InputError("no edges below the header", path, header_line)
    builder.nodes = list(map(unescape_cell, node_to_index))
    if hash_line_to_cell:
        _reject_commented_rows(hash_line_to_cell, text, builder, is_source_first=source_column == 0)
    if builder.edges == [(0, "", 0)] and not builder.unfollowed:  # the row that declares the only node
        del builder.edges[0], builder.edge_lines[0]
    _reject_decimal_targets(builder.nodes, builder.edges, "save the targets as integers", path)
    _warn_about_misspelled_node(builder)
    for name in (name for name in MISSING_VALUES if name in node_to_index):
        if all(edge[0] != node_to_index[name] for edge in builder.edges):
            advice = "leave the target empty for an edge that was not followed"
            warnings.warn(f"{path}: {name} counts as a node; {advice}", stacklevel=3)
    if len(builder.unfollowed) == 1 and text.endswith(delimiter) and target_column == width - 1:
        warnings.warn(f"{path}: only the last row has no target; is the file cut off?", stacklevel=3)
    columns.mark_rewarded_goals()
    graph = builder.build_graph()
    log_column = next((role for role in ("episode", "truncated") if role in roles), None)
    if log_column and not is_log and "unexpanded" not in builder.marks:
        warnings.warn(f"{path}: read as a log of episodes, since it has a column {log_column}", stacklevel=3)
        return convert_to_episode_log(graph)
    return graph


def _check_row_width(
    row: list[str], min_width: int, width: int, delimiter: str, path: Path, line: int
) -> None:
    if len(row) < min_width:
        raise InputError(f"cut off: {len(row)} cells where the header has {width}", path, line)
    if "".join(row[width:]).strip():
        cause = f"{len(row)} cells where the header has {width}; quote text that holds {delimiter!r}"
        raise InputError(cause, path, line)


def _reject_split_label(cells: list[str], delimiter: str, path: Path, line: int) -> None:
    """Raise InputError if the label `cells[0]` opens a parenthesis that the following `cells` close."""
    joined = delimiter.join(cells)
    if cells[0].count("(") > cells[0].count(")") and joined.count("(") == joined.count(")"):
        cause = f"the label {quote_text(cells[0])} continues in the next cell"
        raise InputError(f"{cause}; quote text that holds {delimiter!r}", path, line)


def _find_header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """Return the line number, delimiter and cells of the first line that names a source and a target."""
    skipped_lines: list[str] = []
    for line, text in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER + 1), 1):
        for delimiter in ",;\t| ":
            row = _split_line(text, delimiter)
            names = set(map(normalize_name, row))
            is_prose = delimiter == " " and not names <= {"source", "label", "target", ""}
            if not is_prose and all(names.intersection(ROLE_TO_NAMES[end]) for end in ("source", "target")):
                if delimiter != " ":
                    _reject_rows_above_header(skipped_lines, delimiter, len(row), path)
                return line, delimiter, row
        skipped_lines.append(text)
    raise InputError("no header with the columns source, label and target", path, 1)


def _split_line(text: str, delimiter: str) -> list[str]:
    return next(csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))


def _reject_rows_above_header(lines: list[str], delimiter: str, width: int, path: Path) -> None:
    for line, text in enumerate(lines, 1):
        row = _split_line(text, delimiter)
        if len(row) == width and all(map(str.strip, row)) and not row[0].startswith("#"):
            advice = "move it below the header, or start it with # if it is a title"
            raise InputError(f"a full row above the header; {advice}", path, line)


def _reject_commented_rows(
    line_to_cell: dict[int, str], text: str, builder: GraphBuilder, *, is_source_first: bool
) -> None:
    """Raise InputError for a full row that starts with an unquoted "#", unless it is evidently data."""
    if not is_source_first and len(line_to_cell) == len(builder.edges) + len(builder.unfollowed):
        return
    data_cells = {builder.nodes[target] for _, _, target in builder.edges} if is_source_first else set()
    if any(name.startswith("#") for name in data_cells) and builder.nodes[0][1:].strip() not in builder.nodes:
        data_cells.add(builder.nodes[0])
    lines = text.split("\n")
    for line, cell in line_to_cell.items():
        if cell not in data_cells and lines[line - 1].lstrip().startswith("#"):
            advice = f"delete it, or put {quote_text(cell)} in double quotes"
            raise InputError(f"the row could be a comment or data; {advice}", builder.source, line)


def _warn_about_misspelled_node(builder: GraphBuilder) -> None:
    """Warn if a node with at most two edges differs from another only in case, form or a period."""
    keys = [name if name.isdecimal() else fold_text(name).removesuffix(".") for name in builder.nodes]
    if len(set(keys)) == len(keys):
        return
    degrees = Counter(node for source, _, target in builder.edges for node in (source, target))
    key_to_node: dict[str, int] = {}
    for node, key in enumerate(keys):
        first_node = key_to_node.setdefault(key, node)
        if first_node != node and min(degrees[node], degrees[first_node]) <= 2:
            names = " and ".join(quote_text(builder.nodes[index]) for index in (first_node, node))
            warnings.warn(f"{builder.source}: {names} count as different nodes", stacklevel=2)
            return


def _reject_decimal_targets(
    nodes: Sequence[str], edges: Iterable[tuple[int, str, int]], advice: str, path: Path
) -> None:
    """Raise InputError if targets have the form 1.0, in which data frames save integer columns with gaps."""
    stems = {name[:-2] for name in nodes if name.endswith(".0")}
    stem = next(filter(stems.__contains__, nodes), None)
    if stem is not None and not any(nodes[edge[0]].endswith(".0") for edge in edges):
        names = f"{quote_text(f'{stem}.0')} and {quote_text(stem)}"
        raise InputError(f"{names} look like one node; {advice}", path)


def format_graph(graph: StateGraph, path: Path) -> str:
    warn_about_dropped_scenes(graph, path)
    for text in (*list_all_labels(graph), *graph.nodes):
        if text != text.strip() or "\r" in text:
            raise InputError(f"a CSV cell cannot keep the spacing of {quote_text(text)}; write .json", path)
    if "" in graph.nodes:
        raise InputError("a CSV cell cannot hold a node with an empty name; write .json", path)
    _reject_decimal_targets(graph.nodes, list_transitions(graph), "write .json", path)
    transitions: list[tuple[int, str, int | None]] = [*list_transitions(graph)]
    transitions += ((*edge, None) for edge in graph.unfollowed)
    placeholder = (graph.initial, "", graph.initial)
    # An unlabelled loop in the only row declares a node, not a self-loop.
    if transitions in ([], [placeholder]):
        transitions.append(placeholder)
    transitions.sort(key=lambda edge: edge[0] != graph.initial)
    marks = collect_marks(graph)
    del marks["initial"]  # it is the first node named
    # Every other node is the target of some edge.
    columns = [("source", mark) for mark, nodes in marks.items() if graph.initial in nodes or not graph.edges]
    columns += (("target", mark) for mark in marks)
    names = list(map(escape_cell, graph.nodes))
    labels = {label: escape_cell(label) for label in (*list_all_labels(graph), "")}
    rows = (
        [names[source], labels[label], "" if target is None else names[target]]
        + [int((source if end == "source" else target) in marks[mark]) for end, mark in columns]
        for source, label, target in transitions
    )
    header = ["source", "label", "target", *map("_".join, columns)]
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    return format_rows(header, rows, delimiter, quote_text=names[graph.initial].startswith("#"))
