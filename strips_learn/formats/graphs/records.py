"""Graphs as nodes and edges with attributes, which is how JSON, GraphML and networkx hold them.

An edge has `label`. A node may have the Boolean marks, and `unfollowed`: a list of labels or its JSON text.
"""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

lazy import networkx

from strips_learn.errors import InputError
from strips_learn.formats.graphs import field_names
from strips_learn.formats.graphs.builder import GraphBuilder, collect_marks, list_transitions
from strips_learn.model import StateGraph
from strips_learn.utils.grouping import group_by
from strips_learn.utils.text import quote_text

UNDIRECTED_GRAPH_MESSAGE = "the graph is undirected; a state graph has an edge for each direction"
_CATEGORY_KEYS = ("type", "kind", "role")
"""Attributes whose value may name a mark, as in "type": "goal"."""
_SERIAL_ID = re.compile(r"(?:e|edge)?[_-]?\d+", re.IGNORECASE)


def build_graph_from_records(
    nodes: Iterable[tuple[Any, Mapping[str, Any]]],
    edges: Iterable[tuple[Any, Any, Any]],
    source: Path | str,
    *,
    is_log: bool = False,
    edge_lines: Iterable[int] = (),
) -> StateGraph:
    """Build from (node, attributes) and (source, label, target). A target of None was not followed."""
    builder = GraphBuilder(source, is_log=is_log)
    builder.edge_lines.extend(edge_lines)
    node_to_index: dict[Any, int] = {}
    key_to_mark: dict[Any, str | None] = {}
    for node, attributes in nodes:
        if node in node_to_index:
            raise InputError(f"the node {quote_text(str(node))} is declared twice", source)
        index = node_to_index[node] = len(node_to_index)
        for key, value in attributes.items():
            if key not in key_to_mark:
                key_to_mark[key] = field_names.parse_mark_name(str(key))
            if mark := key_to_mark[key]:
                builder.set_mark(mark, index, value, field_name=key)
            elif str(key).lower() == "unfollowed" and value:
                builder.unfollowed += ((index, label) for label in _parse_unfollowed(value, node, source))
            elif isinstance(value, Mapping) or key in _CATEGORY_KEYS:
                for name in map(str, value if isinstance(value, Mapping) else [value]):
                    key_to_mark.setdefault(f"{key}: {name}", None)
    for key in (str(key) for key, mark in key_to_mark.items() if not mark):
        if mark := field_names.find_similar_mark(key):
            cause = f"the node attribute {quote_text(key)} is not read"
            if mark not in builder.marks:
                raise InputError(f"{cause}; name it {mark} if it marks nodes, or else remove it", source)
            warnings.warn(f"{source}: {cause}; another attribute gives the mark {mark}", stacklevel=2)
    builder.nodes = list(map(str, node_to_index))
    if len(set(builder.nodes)) < len(node_to_index):
        raise InputError("two different nodes are written as the same text", source)
    for start, label, end in edges:
        text = "" if label is None else str(label)
        try:
            if end is None:
                builder.unfollowed.append((node_to_index[start], text))
            else:
                builder.edges.append((node_to_index[start], text, node_to_index[end]))
        except KeyError as error:
            role = "target" if start in node_to_index else "source"
            cause = f"dangling {role}: {quote_text(str(error.args[0]))} is not a node"
            raise InputError(cause, source) from None
    return builder.build_graph()


def _parse_unfollowed(value: Any, node: Any, source: Path | str) -> list[str]:
    """Return the labels in `value`, which is a list or, since GraphML has no lists, its JSON text."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, list | tuple):
        cause = f'unfollowed at {quote_text(str(node))} must be a list of labels, such as ["move"]'
        raise InputError(cause, source)
    return list(map(str, value))


def reject_misplaced_marks(keys: Iterable[Any], owner: str, source: Path | str) -> None:
    """Raise InputError if one of the attribute `keys` of `owner`, which is not a node, resembles a mark."""
    for key in sorted(map(str, keys)):
        if mark := field_names.parse_mark_name(key) or field_names.find_similar_mark(key):
            advice = f"set {mark} on the nodes that it marks, or else remove it"
            raise InputError(f"the {owner} attribute {quote_text(key)} is not read; {advice}", source)


class EdgeRecords:
    """Collects edges with their attributes, and determines which attribute holds the labels."""

    def __init__(self, source: Path | str):
        self.source = source
        self._edges: list[tuple[Any, Any, Any]] = []
        self._keys: set[Any] = set()
        self._unlabeled: dict[int, Mapping[str, Any]] = {}
        """The attributes of the edges that have no `label`, by index."""

    def add_edge(self, start: Any, attributes: Mapping[str, Any], end: Any) -> None:
        self._keys.update(attributes)
        if (label := attributes.get("label")) is None or label == "":
            self._unlabeled[len(self._edges)] = attributes
        self._edges.append((start, label, end))

    def resolve_labels(self) -> list[tuple[Any, Any, Any]]:
        """Return the source, label and target of each edge."""
        reject_misplaced_marks(self._keys, "edge", self.source)
        keys = sorted(self._keys, key=str)
        name_to_keys = group_by(keys, lambda key: field_names.normalize_name(str(key)))
        label_keys = [key for name in field_names.LABEL_NAMES for key in name_to_keys.get(name, ())]
        if len(label_keys) > 1:
            listing = ", ".join(map(quote_text, label_keys))
            message = f"{self.source}: an edge's label is the first that it has of {listing}"
            warnings.warn(message, stacklevel=2)
        if not label_keys:
            if candidates := field_names.find_possible_labels(map(str, keys)):
                self._reject_label_key(candidates[0])
            label_keys = [key for key in ("key", "id") if key in self._keys and self._holds_labels(key)]
        for index, attributes in self._unlabeled.items():
            start, _, end = self._edges[index]
            labels = (label for label in map(attributes.get, label_keys) if label not in (None, ""))
            self._edges[index] = start, next(labels, None), end
        return self._edges

    def _holds_labels(self, key: str) -> bool:
        """Whether the identifier `key` was chosen by the user. networkx writes edge keys as `id`."""
        values = [str(attributes.get(key, "")) for attributes in self._unlabeled.values()]
        parallel_counts = Counter((start, end) for start, _, end in self._edges)
        if all(
            not value or (value.isdecimal() and len(value) < 10 and int(value) < parallel_counts[start, end])
            for value, (start, _, end) in zip(values, self._edges, strict=True)
        ):
            return False
        if key == "id" and len(set(values)) == len(values):
            if all(map(_SERIAL_ID.fullmatch, values)):
                return False
            if not all(map(str.isalpha, values)):
                self._reject_label_key(key)
        return True

    def _reject_label_key(self, key: str) -> None:
        advice = f"rename {quote_text(key)} if it holds the labels, or else give the edges an empty label"
        raise InputError(f"no edge has the attribute label; {advice}", self.source)


def build_node_attributes(graph: StateGraph) -> list[dict[str, Any]]:
    attributes: list[dict[str, Any]] = [{} for _ in graph.nodes]
    for mark, nodes in collect_marks(graph).items():
        attributes[graph.initial][mark] = False  # says that the mark was observed, even if no node has it
        for node in nodes:
            attributes[node][mark] = True
    for node, label in graph.unfollowed:
        attributes[node].setdefault("unfollowed", []).append(label)
    return attributes


def from_networkx(graph: networkx.DiGraph, *, is_log: bool = False) -> StateGraph:
    """Convert a DiGraph or MultiDiGraph. Nodes are named by `str`."""
    name = str(graph.name or "graph")
    if not graph.is_directed():
        raise InputError(UNDIRECTED_GRAPH_MESSAGE, name)
    reject_misplaced_marks(graph.graph, "graph", name)
    # networkx's GraphML reader stores the default values of attributes without applying them.
    node_defaults, edge_defaults = graph.graph.get("node_default", {}), graph.graph.get("edge_default", {})
    edges = EdgeRecords(name)
    options = {"keys": True} if graph.is_multigraph() else {}
    for source, target, *key, data in graph.edges(data=True, **options):
        edges.add_edge(source, edge_defaults | ({"key": key[0]} if key else {}) | data, target)
    nodes = ((node, node_defaults | data) for node, data in graph.nodes(data=True))
    return build_graph_from_records(nodes, edges.resolve_labels(), name, is_log=is_log)


def to_networkx(graph: StateGraph) -> networkx.MultiDiGraph:
    """Convert `graph`, with `unfollowed` as JSON text so that networkx can write it as GraphML."""
    result = networkx.MultiDiGraph(name=graph.name)
    for name, attributes in zip(graph.nodes, build_node_attributes(graph), strict=True):
        if "unfollowed" in attributes:
            attributes["unfollowed"] = json.dumps(attributes["unfollowed"], ensure_ascii=False)
        result.add_node(name, **attributes)
    for source, label, target in list_transitions(graph):
        result.add_edge(graph.nodes[source], graph.nodes[target], label=label)
    return result
