"""Ground actions as text, in edge labels and in action traces.

An action is `stack(a,b)`, `(stack a b)` or a bare name. A trace is one action after another, on lines of
their own or separated by ";" or ",".
"""

import re
import warnings
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from strips_learn.errors import InputError
from strips_learn.formats.graphs import builder
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.plans import format_action
from strips_learn.model import Action, Edge, StateGraph
from strips_learn.utils.text import quote_text

_LIST = re.compile(r"\(([^(),]*)\)")
_CALL = re.compile(r"([^(),]+)\(([^()]*)\)")
_STEP = re.compile(
    r"(?:(?P<time>\d++(?:\.\d*+)?)\s*+:\s*+|(?P<ordinal>\d++)\.\s++)?"
    r"(?P<label>\([^()]*+\)|[^\s(),;#]++(?:\s*+\([^()]*+\))?)"
    r"(?:\s*+\[(?:[\d.]*+|D:[\d.]++;\s*+C:[\d.]++)\])?(?P<gap>\s*+)"
)
"""An action, with an optional step number before it and an optional duration after it."""
_SEPARATOR = re.compile(r"[;,.\s]+")
_COMMA = re.compile(r",\s*")
_ACTION_AFTER_SEMICOLON = re.compile(r";\s*\([^()]*\)\s*(?:[;,(#\[]|$)")
_PLAN_HEADER = re.compile(r"\s*(?:Sequential|TimeTriggered)Plan:\s*")
"""The first line of a plan as unified-planning prints it."""
_PLANNER_OUTPUT = re.compile(
    r"^(?:[\[@]|[-=*]{2})|^[^(]*[:=][\d.]*\s*(?:\(|$)|:\s|\s=|(?:^|\s)\([\d.]+\)$|^\W*$"
)
"""Text in the shape of an action that is a heading, a statistic or a cost: `Plan:`, `cost=2`, `rest (1)`."""


class _TraceStep(NamedTuple):
    action: Action
    label: str
    time: float | None


def parse_action(label: str) -> Action | None:
    """Return the name and arguments in `label`, or None if its parentheses are malformed."""
    label = label.strip()
    if list_match := _LIST.fullmatch(label):
        return tuple(list_match[1].split()) or None
    if call_match := _CALL.fullmatch(label):
        parts = call_match[2].split("," if "," in call_match[2] else None)
        action = (call_match[1].strip(), *(part.strip().strip("'\"") for part in parts))
        return action if all(action) else None
    return None if "(" in label or ")" in label else (label,)


def has_arguments(graphs: Iterable[StateGraph]) -> bool:
    """Whether every label is an action, and some action has arguments."""
    actions = [parse_action(label) for graph in graphs for label in graph.labels]
    return None not in actions and any(len(action) > 1 for action in actions if action)


def parse_ground_actions(labels: Iterable[str]) -> dict[str, Action] | None:
    """Map each label to its action, with PDDL names for the objects. Return None if one is not an action."""
    actions = {}
    for label in labels:
        if (action := parse_action(label)) is None:
            return None
        actions[label] = action
    objects = {item for action in actions.values() for item in action[1:]}
    names = generate_pddl_names(objects, default_name="object")
    return {label: (action[0], *map(names.__getitem__, action[1:])) for label, action in actions.items()}


def build_label_function(labels: Mapping[str, str], graph_labels: Collection[str]) -> Callable[[Action], str]:
    """Return a function from ground actions to graph labels, given the `labels` of the schemas.

    The result is the schema's label, unless `graph_labels` have arguments that `labels` do not.
    """
    actions = None if set(graph_labels) <= set(labels.values()) else parse_ground_actions(graph_labels)
    if not actions or all(len(action) == 1 and label == action[0] for label, action in actions.items()):
        return lambda action: labels[action[0]]
    action_to_label = {action: label for label, action in actions.items()}

    @cache
    def get_label(action: Action) -> str:
        labeled_action = (labels[action[0]], *action[1:])
        return action_to_label.get(labeled_action) or format_action(labeled_action)

    return get_label


def normalize_action_labels(graph: StateGraph) -> StateGraph:
    """Return `graph` with one label per action, merging variants such as `stack(a,b)` and `stack(a, b)`."""
    action_to_label: dict[Action | str, str] = {}
    labels = dict.fromkeys((*graph.labels, *builder.list_all_labels(graph)))
    canonical_labels = {
        label: action_to_label.setdefault(parse_action(label) or label, label) for label in labels
    }
    if len(action_to_label) == len(canonical_labels):
        return graph
    edge_to_index: dict[Edge, int] = {}
    for index, edge in enumerate(graph.edges):
        edge_to_index.setdefault(edge._replace(label=canonical_labels[edge.label]), index)
    return replace(
        graph,
        edges=tuple(edge_to_index),
        unfollowed=tuple((node, canonical_labels[label]) for node, label in graph.unfollowed),
        self_loops=frozenset((node, canonical_labels[label]) for node, label in graph.self_loops),
        edge_lines=graph.edge_lines and array("I", map(graph.edge_lines.__getitem__, edge_to_index.values())),
    )


def parse_graph(text: str, path: Path, *, is_log: bool = False) -> StateGraph:
    """Parse a trace as a path whose nodes are all ambiguous and unexpanded."""
    action_to_label: dict[Action, str] = {}
    line_to_steps: dict[str, list[_TraceStep]] = {}
    labels: list[str] = []
    edge_lines = array("I")
    previous_time = 0.0
    for line_number, line in enumerate(text.split("\n"), 1):
        if not labels and _PLAN_HEADER.fullmatch(line):
            continue
        if line not in line_to_steps:
            line_to_steps[line] = list(_parse_steps(line, path, line_number))
        for action, label, time in line_to_steps[line]:
            if time is not None:
                if time < previous_time:
                    cause = f"step {time:g} follows step {previous_time:g}"
                    raise InputError(f"{cause}; a file holds one sequence, in order", path, line_number)
                previous_time = time
            labels.append(action_to_label.setdefault(action, label))
            edge_lines.append(line_number)
    if not labels:
        raise InputError("the trace has no actions", path)
    _reject_text_around_plan(labels, edge_lines, path)
    builder.warn_about_suspicious_labels(set(action_to_label.values()), path)
    nodes = range(len(labels) + 1)
    edges, all_nodes = tuple(map(Edge, nodes, labels, nodes[1:])), frozenset(nodes)
    names = tuple(map(str, nodes))
    return StateGraph(
        path.stem, names, edges, unexpanded=all_nodes, ambiguous=all_nodes, edge_lines=edge_lines
    )


def _parse_steps(line: str, path: Path, line_number: int) -> Iterator[_TraceStep]:
    text, position = line.strip(), 0
    allows_bare_name = True
    while position < len(text) and text[position] not in ";#":
        step = _STEP.match(text, position)
        label, end = (step["label"], step.end()) if step else ("", position)
        action = parse_action(label) if step and not _PLANNER_OUTPUT.search(label) else None
        is_bare_name = not label.endswith(")")
        is_misplaced = is_bare_name and not (allows_bare_name and text[end : end + 1] in ";,#")
        if not step or not action or is_misplaced:
            cause = f"expected name(object,...) or (name object...), found {quote_text(text[position:])}"
            raise InputError(cause, path, line_number)
        time = step["time"] or step["ordinal"]
        yield _TraceStep(action, label, float(time) if time else None)
        # After (name object...), as in a plan file, ";" starts a comment.
        if label.startswith("(") and _ACTION_AFTER_SEMICOLON.match(text, end):
            cause = f"{quote_text(text[end:])} could be a comment or an action; start a comment with #"
            raise InputError(f"{cause}, and an action on a new line", path, line_number)
        match = (_COMMA if label.startswith("(") else _SEPARATOR).match(text, end)
        separator = match[0] if match else ""
        # After an action with brackets, a word that follows no separator, " ;" or ";;" may be a comment.
        starts_comment = separator.startswith(";;") or (bool(step["gap"]) and separator.startswith(";"))
        allows_bare_name = is_bare_name or (bool(separator) and not starts_comment)
        position = end + len(separator)


def _reject_text_around_plan(labels: list[str], edge_lines: Sequence[int], path: Path) -> None:
    """Raise InputError if a plan of `(name object...)` starts or ends with other text, such as `Done`."""
    other_labels = [label for label in labels if not label.startswith("(")]
    if len(other_labels) == len(labels) or any(re.match(r"[^\s(]+\(", label) for label in other_labels):
        return
    for index in (0, -1):
        if other_labels.count(labels[index]) == 1:
            cause = f"expected (name object...) as on the other lines, found {quote_text(labels[index])}"
            raise InputError(cause, path, edge_lines[index])


def format_graph(graph: StateGraph, path: Path) -> str:
    node = graph.initial
    labels: list[str] = []
    while len(graph.outgoing[node]) == 1 and len(labels) < len(graph.edges):
        _, label, node = graph.edges[graph.outgoing[node][0]]
        labels.append(label)
    if not len(labels) == len(graph.edges) == len(graph.nodes) - 1:
        raise InputError("only a graph that is one path can be written as a trace", path)
    for label in graph.labels:
        if "\n" in label or [step.label for step in _parse_steps(label, path, 1)] != [label]:
            raise InputError(f"a trace cannot hold the label {quote_text(label)}; write .json", path)
    _reject_text_around_plan(labels, range(1, len(labels) + 1), path)
    if graph.goals or graph.terminal or graph.self_loops or graph.unfollowed:
        message = "a trace has no goal or terminal marks, self-loops or unfollowed edges; .csv keeps them"
        warnings.warn(f"{path}: {message}", stacklevel=3)
    builder.warn_about_dropped_scenes(graph, path)
    return "".join(f"{label}\n" for label in labels)
