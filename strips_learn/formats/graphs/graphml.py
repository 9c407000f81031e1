"""GraphML. A node's `unfollowed` labels are a JSON list, since GraphML has no lists."""

import html
import json
import re
from array import array
from pathlib import Path
from typing import Any
from xml.parsers import expat

from strips_learn.errors import InputError
from strips_learn.formats.graphs import builder, records
from strips_learn.model import StateGraph
from strips_learn.utils.text import quote_text

INVALID_XML_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _GraphmlParser:
    """A streaming parser that collects node and edge records without building a tree."""

    def __init__(self, path: Path, line_offset: int):
        self.path, self.line_offset = path, line_offset
        self.nodes: list[tuple[str, dict[str, Any]]] = []
        self.edges = records.EdgeRecords(path)
        self.edge_lines = array("I")
        self.drawing_keys: set[str] = set()
        """The keys under which yEd stores shapes, in which only <EdgeLabel> is read."""
        self.keys: dict[str, tuple[str, str]] = {}
        """The name of each key, and the elements that it is for."""
        self.defaults: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
        self.key = ""
        self.endpoints = ("", "")
        self.graph_data: dict[str, Any] = {}
        self.data = self.graph_data
        self.text: list[str] = []
        self.graph_count = 0
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self.handle_start_element
        self.parser.EndElementHandler = self.handle_end_element
        self.parser.CharacterDataHandler = self.text.append
        self.parser.EntityDeclHandler = self.reject_entity

    def create_error(self, cause: str) -> InputError:
        return InputError(cause, self.path, self.line_offset + self.parser.CurrentLineNumber)

    def reject_entity(self, *_: object) -> None:
        raise self.create_error("entity declarations are not supported")

    def handle_start_element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(" ")[2]
        try:
            if tag == "data":
                self.key = attributes["key"]
                self.text.clear()
            elif tag == "edge":
                self.endpoints = attributes["source"], attributes["target"]
                self.data = self.defaults["edge"] | attributes
                self.edge_lines.append(self.line_offset + self.parser.CurrentLineNumber)
            elif tag == "node":
                self.data = self.defaults["node"] | attributes
                self.nodes.append((attributes["id"], self.data))
            elif tag == "key":
                self.key = attributes["id"]
                self.keys[self.key] = attributes.get("attr.name", self.key), attributes.get("for", "all")
                if "yfiles.type" in attributes:
                    self.drawing_keys.add(self.key)
            elif tag in ("default", "EdgeLabel"):
                self.text.clear()
            elif tag == "hyperedge":
                raise self.create_error("<hyperedge> is not supported")
            elif tag == "graph":
                self.graph_count += 1
                if self.graph_count > 1:
                    raise self.create_error("a second graph; a file holds one")
                self.defaults["edge"]["directed"] = str(attributes.get("edgedefault") != "undirected").lower()
        except KeyError as error:
            raise self.create_error(f"<{tag}> has no {error.args[0]}") from None

    def handle_end_element(self, tag: str) -> None:
        tag = tag.rpartition(" ")[2]
        if tag == "data":
            if self.key not in self.drawing_keys:
                name = self.keys[self.key][0] if self.key in self.keys else self.key
                self.data[name] = "".join(self.text).strip()
        elif tag == "edge":
            if self.data.get("directed") in ("false", "0"):
                raise self.create_error(records.UNDIRECTED_GRAPH_MESSAGE)
            self.edges.add_edge(self.endpoints[0], self.data, self.endpoints[1])
            self.data = self.graph_data
        elif tag == "node":
            self.data = self.graph_data
        elif tag == "EdgeLabel":
            if label := "".join(self.text).strip():
                if (previous := self.data.get("label") or label) != label:
                    cause = f"the edge has two labels, {quote_text(previous)} and {quote_text(label)}"
                    raise self.create_error(cause)
                self.data["label"] = label
        elif tag == "default" and self.key in self.keys and self.key not in self.drawing_keys:
            name, element = self.keys[self.key]
            for element_name in self.defaults if element == "all" else self.defaults.keys() & {element}:
                self.defaults[element_name][name] = "".join(self.text).strip()


def parse_graph(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    document = text.lstrip()
    reader = _GraphmlParser(path, text.count("\n", 0, len(text) - len(document)))
    for chunk, cause in ((document, "not XML"), ("", "cut off")):
        try:
            reader.parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            line = error.lineno + reader.line_offset
            raise InputError(f"{cause}: {expat.ErrorString(error.code)}", path, line) from None
    records.reject_misplaced_marks(reader.graph_data, "graph", path)
    nodes, edges, lines = reader.nodes, reader.edges.resolve_labels(), reader.edge_lines
    return records.build_graph_from_records(nodes, edges, path, is_log=is_log, edge_lines=lines)


def _escape_xml(text: str, path: Path) -> str:
    if INVALID_XML_CHARACTERS.search(text):
        raise InputError(f"XML cannot hold {quote_text(text)}; write .json", path)
    return html.escape(text).replace("\n", "&#10;").replace("\r", "&#13;").replace("\t", "&#9;")


def format_graph(graph: StateGraph, path: Path) -> str:
    builder.warn_about_dropped_scenes(graph, path)
    for label in builder.list_all_labels(graph):
        if label != label.strip():
            raise InputError(f"GraphML cannot keep the spacing of {quote_text(label)}; write .json", path)
    names = [_escape_xml(name, path) for name in graph.nodes]
    labels = {label: _escape_xml(label, path) for label in builder.list_all_labels(graph)}
    keys = [("label", "edge", "string")]
    keys += ((mark, "node", "boolean") for mark in builder.collect_marks(graph))
    if graph.unfollowed:
        keys.append(("unfollowed", "node", "string"))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
    ]
    for key, element, value_type in keys:
        lines.append(f'<key id="{key}" for="{element}" attr.name="{key}" attr.type="{value_type}"/>')
    lines.append('<graph edgedefault="directed">')
    for name, marks in zip(names, records.build_node_attributes(graph), strict=True):
        data = (f'<data key="{key}">{html.escape(json.dumps(value))}</data>' for key, value in marks.items())
        lines.append(f'<node id="{name}">{"".join(data)}</node>')
    for source, label, target in builder.list_transitions(graph):
        label_data = f'<data key="label">{labels[label]}</data>'
        lines.append(f'<edge source="{names[source]}" target="{names[target]}">{label_data}</edge>')
    return "\n".join([*lines, "</graph>", "</graphml>", ""])
