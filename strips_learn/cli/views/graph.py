"""The size of a state graph, as text and as JSON."""

from typing import Any

from strips_learn.model import StateGraph


def summarize_graph(graph: StateGraph) -> dict[str, Any]:
    return {
        "nodes": len(graph.nodes),
        "edges": len(graph.edges),
        "labels": len(graph.labels),
        "goals": None if graph.goals is None else len(graph.goals),
        "unfollowed": len(graph.unfollowed),
        "unexpanded": len(graph.unexpanded),
        "ambiguous": len(graph.ambiguous),
        "terminal": len(graph.terminal),
        "dropped_self_loops": len(graph.self_loops) + graph.dropped_self_loops,
    }


def describe_graph(graph: StateGraph) -> str:
    """Describe `graph` in one line, omitting counts that are zero or unknown."""
    phrases = {
        "nodes": "node{s}",
        "edges": "edge{s}",
        "labels": "label{s}",
        "goals": "goal node{s}",
        "unfollowed": "edge{s} seen but not followed",
        "unexpanded": "unexpanded node{s}",
        "ambiguous": "ambiguous node{s}",
        "terminal": "terminal node{s}",
        "dropped_self_loops": "self-loop{s}",
    }
    return ", ".join(
        f"{count:,} {phrases[key].format(s='' if count == 1 else 's')}"
        for key, count in summarize_graph(graph).items()
        if count or (count == 0 and key in ("edges", "goals"))
    )
