"""The .dfa format of Bonet and Geffner: three header lines, then the edges of one node a line.

dfa 2 -1        the number of nodes
2 ON OFF        the number of labels, then the labels
1 0             "1" and the initial node, or "0"
1 ON 1          node 0: its number of edges, then label and target of each
1 OFF 0
"""

import warnings
from itertools import repeat
from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.formats.graphs.builder import (
    GraphBuilder,
    list_all_labels,
    list_transitions,
    warn_about_dropped_scenes,
)
from strips_learn.model import StateGraph
from strips_learn.utils.text import quote_text

MAX_DIGITS = 18


def parse_graph(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    rows = [(line, row) for line, row in enumerate(text.split("\n"), 1) if row.lstrip()[:1] not in "#%"]
    line, header = (rows[0][0], rows[0][1].split()) if rows else (1, [])
    if len(header) < 2 or header[0].lower() != "dfa":
        raise InputError('expected "dfa" and the number of nodes', path, line)
    node_count = _parse_number(header[1], path, line)
    if len(rows) < 3 + node_count:
        found = max(0, len(rows) - 3)
        raise InputError(f"cut off: the file ends after {found} of {node_count} nodes", path, rows[-1][0])
    if len(rows) > 3 + node_count:
        cause = f"more lines than the {node_count} nodes of the header"
        raise InputError(cause, path, rows[3 + node_count][0])

    labels = {label: label for label in _parse_counted_list(*rows[1], 1, "labels", path)}
    builder = GraphBuilder(path, nodes=list(map(str, range(node_count))), is_log=is_log)

    def parse_nodes(words: list[str], line: int, role: str) -> list[int]:
        numbers = [_parse_number(word, path, line) for word in words]
        if numbers and max(numbers) >= node_count:
            raise InputError(f"{role} {max(numbers)}: the nodes are 0 to {node_count - 1}", path, line)
        return numbers

    initial_words = _parse_counted_list(*rows[2], 1, "nodes", path)
    builder.marks["initial"] = set(parse_nodes(initial_words, rows[2][0], "no initial node"))
    for source, (line, row) in enumerate(rows[3:]):
        words = _parse_counted_list(line, row, 2, "edges", path)
        try:
            row_labels = [labels[word] for word in words[::2]]
        except KeyError as error:
            cause = f"the label {quote_text(error.args[0])} is not in the header"
            raise InputError(cause, path, line) from None
        builder.edges += zip(repeat(source), row_labels, parse_nodes(words[1::2], line, "dangling target"))
        builder.edge_lines.extend(repeat(line, len(row_labels)))
    return builder.build_graph()


def _parse_number(word: str, path: Path, line: int) -> int:
    if not word.isdecimal() or len(word) > MAX_DIGITS:
        raise InputError(f"expected a number, found {quote_text(word)}", path, line)
    return int(word)


def _parse_counted_list(line: int, row: str, width: int, item_name: str, path: Path) -> list[str]:
    """Return the words of `row` after its leading count of items, each of which has `width` words."""
    count_text, *words = row.split()
    count = _parse_number(count_text, path, line)
    if len(words) != count * width:
        cause = "cut off" if len(words) < count * width else "too long"
        detail = f"the line announces {count} {item_name}, has {len(words) / width:g}"
        raise InputError(f"{cause}: {detail}", path, line)
    return words


def format_graph(graph: StateGraph, path: Path) -> str:
    for label in list_all_labels(graph):
        if label.split() != [label]:
            cause = f"a .dfa label is one word, unlike {quote_text(label)}; write .csv or .json"
            raise InputError(cause, path)
    if not graph.is_complete:
        raise InputError("a .dfa file holds only complete graphs, and this one is partial; write .csv", path)
    # A terminal node that is not a goal needs no mark, since it has no edges.
    if graph.goals is not None:
        warnings.warn(f"{path}: .dfa has no goal marks; every other format keeps them", stacklevel=3)
    warn_about_dropped_scenes(graph, path)
    rows: list[list[str]] = [[] for _ in graph.nodes]
    for source, label, target in list_transitions(graph):
        rows[source].append(f"{label} {target}")
    header_rows = list_all_labels(graph), [str(graph.initial)]
    counted = [" ".join([str(len(row)), *row]) for row in (*header_rows, *rows)]
    return "\n".join([f"dfa {len(graph.nodes)} -1", *counted, ""])
