"""The parts shared by all graph formats: node marks, validation, and construction of the StateGraph."""

import unicodedata
import warnings
from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from operator import itemgetter
from pathlib import Path

from strips_learn.errors import InputError
from strips_learn.model import Edge, StateGraph
from strips_learn.utils.graph_traversal import build_successor_lists, collect_reachable_nodes
from strips_learn.utils.text import quote_text

MARKS = ("initial", "goal", "ambiguous", "unexpanded", "terminal")

WORD_TO_BOOLEAN = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "y", "t", "x"), True),
    **dict.fromkeys(("false", "0", "0.0", "no", "n", "f", "", "none"), False),
}
_EPISODES_ADVICE = "; for a log with several start states, use --episodes"
_TRUNCATION_ADVICE = "; a node at which only a step limit ended the episode is truncated, not terminal"


@dataclass
class GraphBuilder:
    """A graph as it was read: edges may repeat or be self-loops, and no node need be marked initial."""

    source: Path | str
    """The file, or a name for a graph that has none."""
    nodes: list[str] = field(default_factory=list)
    edges: list[tuple[int, str, int]] = field(default_factory=list)
    unfollowed: list[tuple[int, str]] = field(default_factory=list)
    marks: dict[str, set[int]] = field(default_factory=dict)
    """The nodes of each of `MARKS` that the input mentions."""

    edge_lines: array[int] = field(default_factory=lambda: array("I"))
    """The line number of each of `edges`, or empty if the format has none."""
    is_log: bool = False
    """Whether several start states are allowed, so that the initial node need not reach all others."""
    _explicit_values: dict[str, dict[int, tuple[bool, int | None]]] = field(
        default_factory=lambda: {"goal": {}, "terminal": {}}
    )
    """For the marks that are properties of a state: each node's first explicit value, and its line."""

    def parse_boolean(self, field_name: str, value: object, line: int | None) -> bool:
        is_true = WORD_TO_BOOLEAN.get(str(value).strip().lower())
        if is_true is None:
            cause = f"{field_name} must be true or false, not {quote_text(str(value))}"
            raise InputError(cause, self.source, line)
        return is_true

    def set_mark(
        self, name: str, node: int, value: object, line: int | None = None, field_name: str = ""
    ) -> None:
        """Record the mark `name`, which the input calls `field_name`. An empty `value` contradicts none."""
        is_true = self.parse_boolean(field_name or name, value, line)
        marked = self.marks.setdefault(name, set())
        if is_true:
            marked.add(node)
        if (values := self._explicit_values.get(name)) is not None and line is not None:
            if node not in values:
                if str(value).strip():
                    values[node] = is_true, line
            elif values[node][0] != is_true and str(value).strip():
                cause = f"{field_name or name} contradicts line {values[node][1]}, which marks the same node"
                advice = _TRUNCATION_ADVICE if name == "terminal" else ""
                raise InputError(cause + advice, self.source, line)

    def build_graph(self) -> StateGraph:
        """Merge repeated edges, separate the self-loops and select the initial node, keeping node indices."""
        if not self.nodes:
            raise InputError("the graph has no nodes", self.source)
        self._check_dead_ends()
        edge_to_line: dict[tuple[int, str, int], int] = {}
        deque(map(edge_to_line.setdefault, self.edges, self.edge_lines or repeat(0)), maxlen=0)
        warn_about_suspicious_labels(set(map(itemgetter(1), edge_to_line)), self.source)
        loops = [edge for edge in edge_to_line if edge[0] == edge[2]]
        for loop in loops:
            del edge_to_line[loop]
        return StateGraph(
            name=self.source.stem if isinstance(self.source, Path) else self.source,
            nodes=tuple(self.nodes),
            initial=self._select_initial(),
            edges=tuple(map(tuple.__new__, repeat(Edge), edge_to_line)),
            goals=frozenset(self.marks["goal"]) if "goal" in self.marks else None,
            unfollowed=tuple(self.unfollowed),
            unexpanded=frozenset(self.marks.get("unexpanded", ())),
            ambiguous=frozenset(self.marks.get("ambiguous", ())),
            self_loops=frozenset(edge[:2] for edge in loops),
            terminal=frozenset(self.marks.get("terminal", ())),
            edge_lines=array("I", list(edge_to_line.values())) if self.edge_lines else (),
        )

    def _check_dead_ends(self) -> None:
        """Raise InputError if an edge leaves a terminal node that is not a goal."""
        if not (dead_ends := self.marks.get("terminal", set()) - self.marks.get("goal", set())):
            return
        edges = zip(self.edges, self.edge_lines or repeat(None), strict=False)
        departures = chain(
            ((source, label, line) for (source, label, target), line in edges if source != target),
            ((source, label, None) for source, label in self.unfollowed),
        )
        for node, label, line in departures:
            if node in dead_ends:
                _, mark_line = self._explicit_values["terminal"].get(node, (True, None))
                location = f" (line {mark_line})" if mark_line else ""
                cause = f"the edge {quote_text(label)} leaves {self._format_node_list([node])}"
                cause += f", which is terminal{location} and not a goal{_TRUNCATION_ADVICE}"
                raise InputError(cause, self.source, line)

    def _select_initial(self) -> int:
        marked = sorted(self.marks.get("initial", ()))
        if len(marked) > 1 and not self.is_log:
            cause = f"several nodes are marked initial: {self._format_node_list(marked)}{_EPISODES_ADVICE}"
            raise InputError(cause, self.source)
        first = marked[0] if marked else 0
        # If every other node has a predecessor with a lower index, node 0 reaches all by induction.
        forward_targets = {target for source, _, target in self.edges if source < target}
        if first == 0 and len(forward_targets) == len(self.nodes) - 1:
            return first
        successors = build_successor_lists(len(self.nodes), self.edges)
        reached = collect_reachable_nodes(successors, first, set())
        if len(reached) == len(self.nodes) or (self.is_log and len(marked) == 1):
            return first
        roots = find_roots(successors, marked)
        if self.is_log or (len(roots) == 1 and not marked):
            return roots[0]
        unreached = [node for node in range(len(self.nodes)) if node not in reached]
        raise InputError(
            f"{len(unreached)} of {len(self.nodes)} nodes are unreachable from the "
            f"{'initial' if marked else 'first'} node {self._format_node_list([first])}"
            f"{'' if marked else ', and no other node reaches all'}: {self._format_node_list(unreached)}"
            f"{_EPISODES_ADVICE}",
            self.source,
        )

    def _format_node_list(self, nodes: Sequence[int]) -> str:
        return ", ".join(quote_text(self.nodes[node]) for node in nodes[:3]) + (", ..." if nodes[3:] else "")


def find_roots(successors: list[list[int]], preferred: Sequence[int]) -> list[int]:
    """Return a minimal list of nodes that together reach all, choosing `preferred` and then low indices."""
    reached: set[int] = set()
    candidates = []
    for node in chain(preferred, range(len(successors))):
        if node not in reached:
            candidates.append(node)
            collect_reachable_nodes(successors, node, reached)
    # No candidate reaches a later one, so each is redundant exactly if a later one reaches it.
    reached.clear()
    roots = []
    for node in reversed(candidates):
        if node not in reached:
            roots.append(node)
            collect_reachable_nodes(successors, node, reached)
    return roots[::-1]


def fold_text(text: str) -> str:
    """Return `text` without the differences of case, Unicode form and spacing that typing introduces."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def warn_about_suspicious_labels(labels: set[str], source: Path | str) -> None:
    """Warn of labels that are valid but probably typing errors."""
    if "" in labels and len(labels) > 1:
        warnings.warn(f"{source}: some edges have no label; they count as one action", stacklevel=2)
    normalized_to_label: dict[str, str] = {}
    for label in sorted(labels):
        if (similar := normalized_to_label.setdefault(fold_text(label), label)) != label:
            message = f"{source}: {quote_text(similar)} and {quote_text(label)} count as different labels"
            warnings.warn(message, stacklevel=2)
            return


def collect_marks(graph: StateGraph) -> dict[str, frozenset[int]]:
    """Return the nodes of each mark that a file must contain."""
    marks = {"initial": frozenset({graph.initial})}
    if graph.goals is not None:
        marks["goal"] = graph.goals
    optional = {"ambiguous": graph.ambiguous, "unexpanded": graph.unexpanded, "terminal": graph.terminal}
    return marks | {name: nodes for name, nodes in optional.items() if nodes}


def list_transitions(graph: StateGraph) -> list[tuple[int, str, int]]:
    """Return the edges of `graph`, followed by its self-loops as loop edges."""
    return [*graph.edges, *((node, label, node) for node, label in sorted(graph.self_loops))]


def list_all_labels(graph: StateGraph) -> list[str]:
    """Return the sorted labels of `graph`, including those that only self-loops have."""
    return sorted({*graph.labels, *(label for _, label in graph.self_loops)})


def warn_about_dropped_scenes(graph: StateGraph, path: Path) -> None:
    if graph.scenes:
        warnings.warn(f"{path}: the scenes are not written; a .json file keeps them", stacklevel=4)
