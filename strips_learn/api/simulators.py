"""Exploration of simulators, and generation of built-in problems."""

import itertools
import mmap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from random import Random
from typing import Any

from strips_learn.errors import InputError, Interrupted, NoResult, OutOfTime, Status
from strips_learn.formats.files import PathLike
from strips_learn.formats.graphs import check_graph_path, write_graph
from strips_learn.formats.manifest import DOMAIN_FILE
from strips_learn.formats.output import OutputDirectory
from strips_learn.formats.pddl import format_problem
from strips_learn.model import Domain, Problem, StateGraph
from strips_learn.simulators import domains, sampling, strategies
from strips_learn.simulators.explorer import MAX_STATES, Explorer
from strips_learn.simulators.loading import load_simulator, parse_call
from strips_learn.simulators.protocol import CALL_TIMEOUT_SECONDS, SimulatorError, validate_seed
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.garbage_collection import pause_garbage_collection
lazy from strips_learn.api.guided_exploration import model_guided

MAX_UNFOLLOWED_KEPT = 100_000
"""An aborted exploration with more unfollowed edges omits them, so that it ends promptly."""
WRITE_SECONDS_PER_EDGE = 5e-6
"""The estimated cost of writing. Exploration stops if it would overrun the time limit by a second."""
RESERVE_BYTES = 32 << 20
"""Address space reserved during exploration, so that cleanup can run after a MemoryError."""


@dataclass(frozen=True)
class Exploration:
    """The result of `explore`, which also accepts it to resume."""

    graph: StateGraph
    explorer: Explorer
    goal_rule: str | None = None
    """The rule that marked the goals of an environment, as text. None for other simulators."""

    def replay(self, path: Iterable[str | tuple[str, str]]) -> bool:
        """Execute `path` in the simulator from its initial state, and return whether it reaches a goal.

        A step is a label, or a label and the name of its target node before any noise or shuffling.
        Raises InputError at the first step that is inapplicable, ambiguous or reaches another node.
        """
        name_to_node = {name: node for node, name in enumerate(self.explorer.build_graph().nodes)}
        try:
            steps = [
                (step, None) if isinstance(step, str) else (step[0], name_to_node[step[1]]) for step in path
            ]
        except KeyError as error:
            raise InputError(f"no node is named {error.args[0]!r}", self.graph.name) from None
        return self.explorer.replay(steps)


def explore(
    simulator: Any,
    *,
    out: PathLike | None = None,
    arguments: Mapping[str, Any] | None = None,
    strategy: str | strategies.EdgeRanker = "breadth-first",
    budget: int | None = None,
    dead_ends: bool = False,
    share: float | None = None,
    noise: float | None = None,
    shuffle: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    call_limit: float = CALL_TIMEOUT_SECONDS,
    max_states: int = MAX_STATES,
    progress: Callable[[int, int], None] | None = None,
) -> Exploration:
    """Build the state graph of `simulator`, which is an object, a name, or an Exploration to resume.

    `strategy` is "breadth-first", "walk", "model", or a function from the current graph to the indices in its
    `unfollowed` to follow next. `budget` bounds the new edges. Terminal goals are unexpanded, or have no
    actions with `dead_ends`. `share`, `noise` and `shuffle` sample, perturb and renumber the result.
    `progress` receives the node and edge counts.

    On InputError or NoResult, the partial result is the `exploration` of the exception. It is also written to
    `out`, or to NAME.partial.json if `out` exists or is a .dfa file.
    """
    deadline, seed = Deadline(time_limit), validate_seed(seed)
    if strategy == "model":
        strategy = model_guided(seed=seed, time_limit=time_limit)
    if not callable(strategy) and strategy not in ("breadth-first", "walk"):
        raise InputError(f"strategy must be breadth-first, walk, model or a function, not {strategy!r}")
    if budget is not None and (not isinstance(budget, Integral) or budget < 0 or share is not None):
        raise InputError("budget must be a non-negative integer, and cannot be combined with share")
    for name, value in (("share", share), ("noise", noise)):
        sampling.check_fraction(name, value or 0)
    if out is not None:
        check_graph_path(
            out, [simulator, simulator.partition(":")[0] if isinstance(simulator, str) else None]
        )
        if _is_dfa_path(out) and (budget is not None or share is not None or noise):
            raise InputError(".dfa cannot hold a partial or noisy graph; every other format can", out)
    if isinstance(simulator, Exploration):
        if arguments:
            raise InputError("a resumed exploration takes no arguments", simulator.graph.name)
        explorer = simulator.explorer
        explorer.max_states = max_states
    else:
        with deadline.enforce("loading the simulator"):
            explorer = Explorer(*load_simulator(simulator, arguments), max_states)

    def check_limits() -> None:
        deadline.check(f"exploring {explorer.name}")
        if out is not None and WRITE_SECONDS_PER_EDGE * len(explorer.edges) > deadline.remaining + 1:
            cause = "the remaining time is needed for writing"
            raise OutOfTime(f"out of time while exploring {explorer.name}: {cause}")
        if progress:
            progress(len(explorer.keys), len(explorer.edges))

    try:
        with explorer.simulator.enforce_timeouts(deadline, call_limit), mmap.mmap(-1, RESERVE_BYTES):
            explorer.start()
            steps = _create_step_iterator(explorer, strategy, seed, dead_ends)
            strategies.advance_exploration(explorer, steps, budget, check_limits)
            explorer.check_determinism(deadline)
    except (SimulatorError, NoResult) as error:
        raise _attach_partial_exploration(error, explorer, dead_ends, out) from error.__cause__
    except KeyboardInterrupt:
        raise _attach_partial_exploration(Interrupted("interrupted"), explorer, dead_ends, out) from None
    except MemoryError:
        raise _create_out_of_memory_error(explorer, dead_ends, out) from None

    graph = explorer.build_graph(dead_ends=dead_ends)
    if share is not None:
        graph = sampling.sample_partial_graph(graph, share, seed)
    if noise:
        graph = sampling.add_noise(graph, noise, seed)
    elif shuffle:
        graph = sampling.shuffle_graph(graph, seed)
    if out is not None:
        write_graph(graph, out)
    return _build_exploration(graph, explorer)


def _build_exploration(graph: StateGraph, explorer: Explorer) -> Exploration:
    describe_goal_rule = getattr(explorer.simulator.simulator, "describe_goal_rule", None)
    return Exploration(graph, explorer, describe_goal_rule() if describe_goal_rule else None)


def _create_step_iterator(
    explorer: Explorer, strategy: str | strategies.EdgeRanker, seed: int, dead_ends: bool
) -> Iterator[int]:
    if callable(strategy):
        return strategies.explore_by_rank(explorer, strategy, dead_ends)
    if strategy == "walk":
        return strategies.explore_random_walk(explorer, Random(seed))
    return strategies.explore_breadth_first(explorer)


def _is_dfa_path(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".dfa"


def _find_unused_path(out: Path) -> Path:
    """Return the first of `out`, NAME.partial.json, NAME.partial-2.json... that does not exist."""
    numbered = (out.with_suffix(f".partial-{number}.json") for number in itertools.count(2))
    preferred = [] if _is_dfa_path(out) else [out]
    candidates = itertools.chain(preferred, [out.with_suffix(".partial.json")], numbered)
    return next(path for path in candidates if not path.exists())


@pause_garbage_collection()
def _attach_partial_exploration(
    error: Exception, explorer: Explorer, dead_ends: bool, out: PathLike | None
) -> Exception:
    if explorer.keys:
        omit_unfollowed = sum(map(len, explorer.pending_moves.values())) > MAX_UNFOLLOWED_KEPT
        graph = explorer.build_graph(dead_ends=dead_ends, omit_unfollowed=omit_unfollowed)
        vars(error)["exploration"] = _build_exploration(graph, explorer)
        if out is not None:
            path = _find_unused_path(Path(out))
            write_graph(graph, path)
            size = f"{len(graph.nodes):,} nodes and {len(graph.edges):,} edges"
            error.args = (f"{error}\nkept {size} in {path}",)
    return error


def _create_out_of_memory_error(explorer: Explorer, dead_ends: bool, out: PathLike | None) -> Exception:
    """Return an error with a partial exploration, halving the graph until it fits in memory."""
    edge_count = len(explorer.edges)
    while True:
        try:
            explorer.truncate_edges(edge_count)
            error = NoResult(f"out of memory while exploring {explorer.name}")
            error.status = Status.OUT_OF_MEMORY
            return _attach_partial_exploration(error, explorer, dead_ends, out)
        except MemoryError:
            if not edge_count:
                raise
            edge_count //= 2


def builtin_domains() -> dict[str, dict[str, Any]]:
    """Return the generator parameters and their defaults for each built-in domain."""
    return {name: domains.get_generator_parameters(name) for name in domains.GENERATORS}


def generate(
    name: str, *, out: PathLike | None = None, arguments: Mapping[str, Any] | None = None
) -> tuple[Domain, Problem]:
    """Return a built-in domain and a problem, such as "delivery(rows=5)", and write both in `out`."""
    output = OutputDirectory(out, "generate")
    name, values, keywords = parse_call(name)
    domain = domains.load_builtin_domain(name)
    problem = domains.generate_builtin_problem(name, *values, **{**keywords, **(arguments or {})})
    problem_text = format_problem(problem, domain)
    output.write({DOMAIN_FILE: domains.read_domain_text(name), f"{problem.name}.pddl": problem_text})
    return domain, problem
