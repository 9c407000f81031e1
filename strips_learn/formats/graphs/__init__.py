"""State graphs to and from files, in the format that the suffix names, and to and from networkx."""

import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.graphs.episodes import convert_to_episode_log, get_only_graph, split_log
from strips_learn.formats.graphs.records import from_networkx, to_networkx
from strips_learn.formats.output import OutputFile
from strips_learn.model import StateGraph
from strips_learn.utils.garbage_collection import pause_garbage_collection
lazy from strips_learn.formats.graphs import edge_list
lazy from strips_learn.formats.trajectories.npz_logs import convert_to_csv

__all__ = [
    "check_graph_path",
    "convert_to_episode_log",
    "from_networkx",
    "read_graph",
    "read_log",
    "to_networkx",
    "write_graph",
]

SUFFIX_TO_MODULE = {
    ".csv": "graphs.edge_list",
    ".tsv": "graphs.edge_list",
    ".dfa": "graphs.dfa",
    ".graphml": "graphs.graphml",
    ".json": "graphs.node_link",
    ".lp": "graphs.asp_facts",
    ".trace": "traces",
    ".plan": "traces",
}
"""Each module has `parse_graph(text, path, is_log) -> StateGraph` and `format_graph(graph, path) -> str`."""


def read_graph(path: PathLike, *, episodes: bool = False) -> StateGraph:
    """Read a graph, named after the file. With `episodes` it is a log, which must have one start state."""
    return get_only_graph(read_log(path)) if episodes else _parse_file(path, is_log=False)


@pause_garbage_collection()
def read_log(path: PathLike) -> list[StateGraph]:
    """Read a log of episodes as one graph for each start state that no other reaches."""
    return split_log(_parse_file(path, is_log=True))


@pause_garbage_collection()
def _parse_file(path: PathLike, *, is_log: bool) -> StateGraph:
    if Path(path).suffix.lower() == ".npz":
        with pause_garbage_collection():
            return edge_list.parse_graph(convert_to_csv(Path(path)), Path(path), is_log=is_log)
    text = read_text(path)
    if not text or text.isspace():
        raise InputError("the file is empty", path)
    graph: StateGraph = _import_format_module(path).parse_graph(text, Path(path), is_log=is_log)
    return graph


def write_graph(graph: StateGraph, path: PathLike) -> None:
    """Write a graph, with a warning if the format cannot represent some of its data."""
    OutputFile(path).write(_import_format_module(path).format_graph(graph, Path(path)))


def check_graph_path(path: PathLike, inputs: Iterable[object]) -> None:
    """Raise InputError if no graph can be written to `path`, or if it is one of `inputs`."""
    _import_format_module(path)
    OutputFile(path, inputs)


def _import_format_module(path: PathLike) -> ModuleType:
    module = SUFFIX_TO_MODULE.get(Path(path).suffix.lower())
    if module is None:
        raise InputError(f"the name of a graph file must end in one of {', '.join(SUFFIX_TO_MODULE)}", path)
    return importlib.import_module(f"strips_learn.formats.{module}")
