"""Exploration strategies: generators that follow one edge for each node that they yield."""

from collections.abc import Callable, Iterable, Iterator
from random import Random

from strips_learn.model import StateGraph
from strips_learn.simulators.explorer import Explorer

MAX_STEPS_ON_KNOWN_EDGES = 100

type EdgeRanker = Callable[[StateGraph], Iterable[int]]
"""Returns the indices in a graph's `unfollowed` to follow next, best first."""


def explore_breadth_first(explorer: Explorer) -> Iterator[int]:
    for node, _ in enumerate(explorer.keys):
        for move in list(explorer.pending_moves.get(node, ())):
            yield explorer.follow_move(node, move)


def explore_random_walk(explorer: Explorer, random: Random) -> Iterator[int]:
    """Walk at random, restarting at dead ends and jumping after MAX_STEPS_ON_KNOWN_EDGES known edges."""
    node, known_step_count = 0, 0
    while explorer.pending_moves:
        if known_step_count >= MAX_STEPS_ON_KNOWN_EDGES:
            node = next(reversed(explorer.pending_moves))
            move = random.choice(list(explorer.pending_moves[node]))
        else:
            node = node if explorer.moves.get(node) else 0
            move = random.choice(explorer.moves[node])
        known_step_count = 0 if move in explorer.pending_moves.get(node, ()) else known_step_count + 1
        node = explorer.follow_move(node, move)
        yield node


def explore_by_rank(explorer: Explorer, rank: EdgeRanker, dead_ends: bool) -> Iterator[int]:
    """Follow the edges that `rank` selects, repeatedly, until it selects none."""
    while explorer.pending_moves and (indices := list(rank(explorer.build_graph(dead_ends=dead_ends)))):
        unfollowed = explorer.list_unfollowed_moves()
        for index in indices:
            yield explorer.follow_move(*unfollowed[index])


def advance_exploration(
    explorer: Explorer, steps: Iterator[int], budget: int | None, check_limits: Callable[[], None]
) -> None:
    """Consume `steps` until `budget` new edges are followed, or `check_limits` raises."""
    max_edge_count = None if budget is None else len(explorer.edges) + budget
    while len(explorer.edges) != max_edge_count and next(steps, None) is not None:
        check_limits()
