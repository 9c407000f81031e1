"""Model-guided exploration: follow the edges on which the current model is untested."""

from collections.abc import Callable

from strips_learn.analysis.predictions import find_edges_to_new_states, find_untested_edges
from strips_learn.api.domains import learn_domain
from strips_learn.domain_learning.learn_verify import was_interrupted
from strips_learn.errors import Interrupted, NoResult
from strips_learn.model import StateGraph
from strips_learn.simulators.protocol import validate_seed
from strips_learn.utils.deadline import Deadline

MIN_EDGES_FOR_LEARNING = 24
BATCH_GROWTH_RATIO = 0.5
LEARNING_TIMEOUT_SECONDS = 5.0


def model_guided(
    *, learning_time: float = LEARNING_TIMEOUT_SECONDS, seed: int = 0, time_limit: float | None = None
) -> Callable[[StateGraph], list[int]]:
    """Return a strategy for `explore` that learns a model of the partial graph and tests its predictions.

    It stops once each ground action that the model predicts at a known node has been observed and, if the
    simulator has goals, one has been reached; until then it also selects edges to predicted new states. If no
    model is found within `learning_time`, it is breadth-first. `time_limit` bounds the total learning time.
    """
    deadline, seed = Deadline(time_limit), validate_seed(seed)

    def select_edges(graph: StateGraph) -> list[int]:
        batch_size = max(MIN_EDGES_FOR_LEARNING // 3, int(BATCH_GROWTH_RATIO * len(graph.edges)))
        oldest = list(range(min(batch_size, len(graph.unfollowed))))
        if len(graph.edges) < MIN_EDGES_FOR_LEARNING or deadline.expired:
            return oldest
        timeout_seconds = min(learning_time, deadline.remaining)
        try:
            model = learn_domain([graph], time_limit=timeout_seconds, seed=seed, jobs=1)
        except Interrupted:
            raise KeyboardInterrupt from None
        except NoResult:
            return oldest
        if was_interrupted(model):
            raise KeyboardInterrupt
        selected = find_untested_edges(model, model.instances[0])
        if graph.goals is not None and not graph.goals:
            exploratory = find_edges_to_new_states(model, model.instances[0])
            selected = list(dict.fromkeys([*selected, *exploratory])) or oldest
        return selected[:batch_size]

    return select_edges
