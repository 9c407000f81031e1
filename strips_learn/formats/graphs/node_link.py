"""Node-link JSON, as networkx reads and writes it."""

import json
from pathlib import Path
from typing import Any

from strips_learn.errors import InputError
from strips_learn.formats.graphs import records
from strips_learn.formats.graphs.builder import list_all_labels, list_transitions
from strips_learn.formats.json_text import parse_json
from strips_learn.model import StateGraph
lazy from strips_learn.formats.scenes import FORMAT_VERSION, parse_json_scenes, serialize_scenes

type JsonObject = dict[str, Any]


def parse_graph(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    document = parse_json(text, path)
    if not isinstance(document, dict):
        raise InputError('expected an object with "nodes" and "edges"', path)
    if document.get("directed") in (False, "false"):
        raise InputError(records.UNDIRECTED_GRAPH_MESSAGE, path)
    if "links" in document and "edges" in document:
        raise InputError('both "edges" and "links" are present; keep one list of edges', path)
    records.reject_misplaced_marks(document, "top-level", path)
    if isinstance(graph_attributes := document.get("graph"), dict):
        records.reject_misplaced_marks(graph_attributes, "graph", path)
    edges = records.EdgeRecords(path)
    edges_key = "links" if "links" in document else "edges"
    for edge in _get_records(document, edges_key, ("source", "target"), path):
        edges.add_edge(_coerce_node_name(edge["source"]), edge, _coerce_node_name(edge["target"]))
    nodes = _get_records(document, "nodes", ("id",), path)
    named_nodes = ((_coerce_node_name(node["id"]), node) for node in nodes)
    graph = records.build_graph_from_records(named_nodes, edges.resolve_labels(), path, is_log=is_log)
    try:
        "".join((*graph.nodes, *list_all_labels(graph))).encode()
    except UnicodeEncodeError:
        raise InputError("a name holds half of a surrogate pair", path) from None
    if any("scene" in node for node in nodes):
        return parse_json_scenes(graph, document, path)
    return graph


def _get_records(document: JsonObject, key: str, fields: tuple[str, ...], path: Path) -> list[JsonObject]:
    entries = document.get(key)
    if not isinstance(entries, list):
        raise InputError(f'expected a list "{key}"', path)
    required = set(fields)
    for number, record in enumerate(entries, 1):
        if not isinstance(record, dict) or not record.keys() >= required:
            raise InputError(f'entry {number} of "{key}" must be an object with {" and ".join(fields)}', path)
    return entries


def _coerce_node_name(identifier: Any) -> str | None:
    return None if identifier is None else str(identifier)


def format_graph(graph: StateGraph, path: Path) -> str:
    attributes = records.build_node_attributes(graph)
    nodes = [{"id": name, **marks} for name, marks in zip(graph.nodes, attributes, strict=True)]
    document: JsonObject = {"directed": True, "multigraph": True, "graph": {}}
    if graph.scenes:
        shared = serialize_scenes(graph.scenes, nodes)
        document["graph"]["scenes"] = {"format_version": FORMAT_VERSION, **shared}
    encode = json.JSONEncoder(ensure_ascii=False).encode
    names = list(map(encode, graph.nodes))
    labels = {label: encode(label) for label in list_all_labels(graph)}
    node_lines = ",\n".join(map(encode, nodes))
    edge_lines = ",\n".join(
        f'{{"source": {names[source]}, "label": {labels[label]}, "target": {names[target]}}}'
        for source, label, target in list_transitions(graph)
    )
    return f'{encode(document)[:-1]},\n"nodes": [\n{node_lines}\n],\n"edges": [\n{edge_lines}\n]}}\n'
