"""State graphs in the forms that the API accepts."""

import os

lazy import networkx

from strips_learn.errors import InputError
from strips_learn.formats import graphs as files
from strips_learn.formats.files import PathLike
from strips_learn.formats.graphs import from_networkx, read_graph, read_log
from strips_learn.formats.graphs.episodes import get_only_graph, split_log
from strips_learn.model import StateGraph

type GraphLike = PathLike | StateGraph | networkx.DiGraph


def coerce_graph(graph: GraphLike, *, episodes: bool = False) -> StateGraph:
    """Convert a path, StateGraph or networkx graph. With `episodes` it is a log with one start state."""
    return get_only_graph(coerce_graphs(graph, episodes=episodes))


def coerce_graphs(source: GraphLike, *, episodes: bool = False) -> list[StateGraph]:
    """Like `coerce_graph`, but a log gives one graph per start state that no other start state reaches."""
    if isinstance(source, str | os.PathLike):
        return read_log(source) if episodes else [read_graph(source)]
    if hasattr(source, "is_directed"):
        source = from_networkx(source, is_log=episodes)
    elif not isinstance(source, StateGraph):
        raise InputError(f"expected a path, a StateGraph or a networkx graph, not {type(source).__name__}")
    return split_log(source) if episodes else [source]


def write_graph(graph: GraphLike, path: PathLike) -> None:
    """Write `graph` in the format of the suffix of `path`. Warn if the format cannot store all of it."""
    files.write_graph(coerce_graph(graph), path)


def to_networkx(graph: GraphLike) -> networkx.MultiDiGraph:
    """Convert `graph`. Edges get a `label` attribute, and nodes an attribute for each mark."""
    return files.to_networkx(coerce_graph(graph))
