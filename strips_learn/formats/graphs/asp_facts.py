"""Graphs as the ASP facts of KR 2021, with further facts for names and marks.

node(0). node(1). labelname(1,"ON"). edge((0,1)). tlabel((0,1),1).
nodename(0,"dark"). initial(0). goal(1). ambiguous(1). unexpanded(1). terminal(1). unfollowed(0,1,1).

The arguments of `unfollowed` are node, label and a number that distinguishes repeats. `goals_observed`
states that goals were observed although no node is one. Facts of other predicates are ignored, unless they
resemble a mark, a label or a scene.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, chain, islice, repeat
from pathlib import Path
from sys import intern

from strips_learn.errors import InputError
from strips_learn.formats.graphs.builder import (
    MARKS,
    GraphBuilder,
    collect_marks,
    list_all_labels,
    list_transitions,
    warn_about_dropped_scenes,
)
from strips_learn.formats.graphs.field_names import find_similar_mark, parse_mark_name
from strips_learn.model import StateGraph
from strips_learn.utils.text import quote_text, truncate_text
lazy from strips_learn.formats.scenes import parse_scene_facts

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TERM = rf"\s*+(-?\w++|{_STRING})\s*+"
_PAIR = rf"\s*+\({_TERM},{_TERM}\)\s*+"
_WHITESPACE_OR_COMMENT = r"(?:\s++|%\*(?s:.*?)\*%|%(?!\*).*+)*+"
_ARGUMENT_LIST = rf'(?:[^"%.)]++|\)(?!\s*+\.)|\.\.|{_STRING})*+'
_PLAIN_EDGE = r"(?:edge\(\((\d++),(\d++)\)\)\.\s*+)?tlabel\(\((\d++),(\d++)\),(\d++)\)\."
_STATEMENT = re.compile(
    rf"{_WHITESPACE_OR_COMMENT}(?:{_PLAIN_EDGE}|([a-z]\w*+)\s*+(?:\(({_ARGUMENT_LIST})\))?\s*+\.|(\S.*))?"
)
"""An edge as programs write it, which is read faster; or else a fact's predicate and arguments; or else the
rest of a line that holds no fact; or else the end."""

_ARGUMENTS = {
    "node": (re.compile(rf"{_TERM}|\s*(\d{{1,9}})\s*\.\.\s*(\d{{1,9}})\s*"), "node(N)"),
    "edge": (re.compile(_PAIR), "edge((SOURCE,TARGET))"),
    "tlabel": (re.compile(f"{_PAIR},{_TERM}"), "tlabel((SOURCE,TARGET),LABEL)"),
    "labelname": (re.compile(f"{_TERM},{_TERM}"), 'labelname(LABEL,"TEXT")'),
    "nodename": (re.compile(f"{_TERM},{_TERM}"), 'nodename(N,"TEXT")'),
    "unfollowed": (re.compile(f"{_TERM},{_TERM},{_TERM}"), "unfollowed(N,LABEL,NUMBER)"),
    "goals_observed": (re.compile(""), "goals_observed"),
    **{mark: (re.compile(_TERM), f"{mark}(N)") for mark in MARKS},
}
_DECLARED_EDGE_COUNT = re.compile(r"%\s*(?:\d+ nodes, (\d{1,18}) edges|Nodes \d+\. Edges (\d{1,18}))")

type Facts = dict[str, dict[tuple[str, ...], int]]
"""For each predicate, the arguments of each fact and its end offset in the text."""


def parse_graph(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    if re.search(r"\bfval\s*\(", text) and "labelname" not in text:
        return parse_scene_facts(text, path, is_log=is_log)

    def create_error(cause: str, position: int) -> InputError:
        return InputError(cause, path, text.count("\n", 0, position) + 1)

    facts: Facts = {predicate: {} for predicate in _ARGUMENTS}
    for statement in _STATEMENT.finditer(text):
        start, end, source, target, label, predicate, arguments, remainder = statement.groups("")
        if label:
            facts["tlabel"].setdefault((intern(source), intern(target), label), statement.end())
            if start and (start != source or end != target):
                facts["edge"][start, end] = statement.end()
        elif remainder:
            cause = "expected a fact, found" if text[statement.end() :].strip() else "cut off in the fact"
            raise create_error(f"{cause} {quote_text(remainder)}", statement.end())
        elif predicate in _ARGUMENTS:
            pattern, form = _ARGUMENTS[predicate]
            if not (terms := pattern.fullmatch(arguments)):
                cause = f"expected {form}, found {quote_text(f'{predicate}({arguments})')}"
                raise create_error(cause, statement.end())
            facts[predicate].setdefault(tuple(map(intern, terms.groups(""))), statement.end())
        elif predicate and (advice := _suggest_fact(predicate)):
            cause = f"the predicate {truncate_text(predicate)} is not read; write {advice}"
            raise create_error(cause, statement.end())

    pairs = {fact[:2] for fact in facts["tlabel"]} if facts["edge"] else set()
    for pair, position in facts["edge"].items():
        if pair not in pairs:
            if pairs:
                ends = ",".join(map(truncate_text, pair))
                raise create_error(f"edge(({ends})) has no tlabel, though others have: cut off?", position)
            facts["tlabel"][(*pair, '""')] = position
    declaration = _DECLARED_EDGE_COUNT.match(text)
    if declaration and len(facts["tlabel"]) < (count := int(declaration[1] or declaration[2])):
        cause = f"cut off: this line announces {count} edges, the file has {len(facts['tlabel'])}"
        raise create_error(cause, 0)

    node_terms = dict.fromkeys(_iterate_declared_nodes(facts, path))
    node_to_index = {term: index for index, term in enumerate(node_terms)}
    for predicate in ("nodename", "labelname"):
        term_to_name: dict[str, str] = {}
        for (term, name), position in facts[predicate].items():
            if term_to_name.setdefault(term, name) != name:
                raise create_error(f"a second {predicate} for {truncate_text(term)}", position)
    names = {term: _decode_term(name) for term, name in facts["nodename"]}
    labels = {term: _decode_term(term) for term in {fact[2] for fact in facts["tlabel"]}}
    labels |= {term: _decode_term(name) for term, name in facts["labelname"]}
    nodes = [names[term] if term in names else _decode_term(term) for term in node_to_index]
    builder = GraphBuilder(path, nodes, is_log=is_log)
    if len(set(builder.nodes)) < len(builder.nodes):
        raise InputError("two nodes have the same name", path)
    for predicate in ("tlabel", "unfollowed", *MARKS):
        for fact, position in facts[predicate].items():
            try:
                if predicate == "tlabel":
                    builder.edges.append((node_to_index[fact[0]], labels[fact[2]], node_to_index[fact[1]]))
                elif predicate == "unfollowed":
                    label = labels.get(fact[1], _decode_term(fact[1]))
                    builder.unfollowed.append((node_to_index[fact[0]], label))
                else:
                    builder.set_mark(predicate, node_to_index[fact[0]], True)
            except KeyError as error:
                missing = truncate_text(error.args[0])
                raise create_error(f"dangling node: there is no fact node({missing})", position) from None
    positions = facts["tlabel"].values()
    newline_counts = map(text.count, repeat("\n"), chain([0], positions), positions)
    builder.edge_lines.extend(islice(accumulate(newline_counts, initial=1), 1, None))
    if facts["goals_observed"]:
        builder.marks.setdefault("goal", set())
    return builder.build_graph()


def _suggest_fact(predicate: str) -> str | None:
    """Return the form of the fact that the unknown `predicate` probably stands for, or None."""
    if mark := parse_mark_name(predicate) or find_similar_mark(predicate):
        return _ARGUMENTS[mark][1]
    if predicate == "fval":
        return "scenes in a file without labelname"
    return _ARGUMENTS["tlabel"][1] if predicate in ("label", "edge_label") else None


def _iterate_declared_nodes(facts: Facts, path: Path) -> Iterator[str]:
    """Yield the terms of the node facts or, if there are none, the endpoints of the edges."""
    if not facts["node"]:
        yield from (term for fact in facts["tlabel"] for term in fact[:2])
    for term, low, high in facts["node"]:
        if term:
            yield term
        elif int(high) - int(low) > len(facts["tlabel"]):
            raise InputError(f"node({low}..{high}) has more nodes than the edges can reach", path)
        else:
            yield from map(str, range(int(low), int(high) + 1))


def _decode_term(term: str) -> str:
    if not term.startswith('"'):
        return term
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], term[1:-1])


def _encode_string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def format_graph(graph: StateGraph, path: Path) -> str:
    warn_about_dropped_scenes(graph, path)
    for text in (*list_all_labels(graph), *graph.nodes):
        if "\r" in text or "\0" in text:
            raise InputError(f"an ASP string cannot hold {quote_text(text)}; write .json", path)
    label_to_index = {label: index for index, label in enumerate(list_all_labels(graph), 1)}
    lines = [f"% {len(graph.nodes)} nodes, {len(graph.edges) + len(graph.self_loops)} edges"]
    lines += (f"node({node})." for node in range(len(graph.nodes)))
    for node, name in enumerate(graph.nodes):
        if name != str(node):
            lines.append(f"nodename({node},{_encode_string(name)}).")
    lines += (f"labelname({index},{_encode_string(label)})." for label, index in label_to_index.items())
    lines += (f"{mark}({node})." for mark, nodes in collect_marks(graph).items() for node in sorted(nodes))
    if graph.goals == frozenset():
        lines.append("goals_observed.")
    for index, (node, label) in enumerate(graph.unfollowed):
        lines.append(f"unfollowed({node},{label_to_index[label]},{index}).")
    for source, label, target in list_transitions(graph):
        lines.append(f"edge(({source},{target})).\ntlabel(({source},{target}),{label_to_index[label]}).")
    return "\n".join([*lines, ""])
