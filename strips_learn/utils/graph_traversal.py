"""Breadth-first traversal."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice


def traverse_breadth_first[Node: Hashable](
    starts: Iterable[Node], get_successors: Callable[[Node], Iterable[Node]], visited: set[Node] | None = None
) -> Iterator[Node]:
    """Yield `starts` and the nodes that they reach, nearest first. Each is expanded after it is yielded.

    Successors in `visited` are skipped, and every discovered node is added to it.
    """
    queue = list(dict.fromkeys(starts))
    visited = set() if visited is None else visited
    visited.update(queue)
    for node in queue:
        yield node
        for successor in get_successors(node):
            if successor not in visited:
                visited.add(successor)
                queue.append(successor)


def collect_reachable_nodes(successors: Sequence[Iterable[int]], start: int, reached: set[int]) -> set[int]:
    """Add to `reached` the nodes that `start` reaches without passing through it, and return it."""
    reached.update(traverse_breadth_first([start], successors.__getitem__, reached))
    return reached


def find_shortest_path(
    successors: Mapping[int, Iterable[int]] | Sequence[Iterable[int]], start: int, end: int
) -> list[int]:
    """Return the nodes of a shortest path of at least one edge from `start` to `end`, which must exist."""
    parents: dict[int, int] = {}
    for source in traverse_breadth_first([start], successors.__getitem__):
        for target in successors[source]:
            parents.setdefault(target, source)
        if end in parents:
            break
    path = [end, parents[end]]
    while path[-1] != start:
        path.append(parents[path[-1]])
    return path[::-1]


def find_shortest_cycle(
    get_neighbors: Callable[[int], Iterable[int]], start: int, max_nodes: int
) -> list[int]:
    """Return the nodes of a short undirected cycle through `start`, or none within `max_nodes` nodes.

    The cycle has at least three nodes, and at most one more than the shortest.
    """
    paths = {start: [start]}
    for node in islice(traverse_breadth_first([start], get_neighbors), max_nodes):
        for neighbor in get_neighbors(node):
            path = paths.setdefault(neighbor, [*paths[node], neighbor])
            if start not in (node, neighbor) and path[1] != paths[node][1]:
                return paths[node] + path[:0:-1]
    return []


def build_successor_lists(node_count: int, edges: Iterable[tuple[int, str, int]]) -> list[list[int]]:
    successors: list[list[int]] = [[] for _ in range(node_count)]
    for source, _, target in edges:
        successors[source].append(target)
    return successors
