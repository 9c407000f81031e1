"""Learning and loading general value functions. PyTorch is imported only when they are used."""

import importlib
import os
from collections.abc import Callable, Iterable

from strips_learn.api import inputs
from strips_learn.api.inputs import DomainLike, ProblemLike
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike
from strips_learn.formats.output import OutputFile
from strips_learn.model import Domain
from strips_learn.neural.results import ValueFunctionResult
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.neural.network import ValueFunction
lazy from strips_learn.neural.storage import check_domain, format_value_function, read_value_function
lazy from strips_learn.neural.training import train_value_function
lazy from strips_learn.simulators.protocol import validate_seed

MAX_STEPS = 4_000

type ValueFunctionLike = PathLike | ValueFunctionResult


def _require_torch() -> None:
    try:
        importlib.import_module("torch")
    except ImportError as error:
        raise InputError(
            f"value functions need PyTorch ({error}); in the clone, run pip install '.[neural]'"
        ) from None


def coerce_value_function(value_function: ValueFunctionLike, domain: Domain) -> ValueFunction:
    """Coerce a weights file or the learner's result, and check that it was trained for `domain`."""
    _require_torch()
    if isinstance(value_function, str | os.PathLike):
        return read_value_function(value_function, domain)
    if not isinstance(value_function, ValueFunctionResult):
        raise InputError(f"expected a value function or its path, not a {type(value_function).__name__}")
    check_domain(value_function.network, domain)
    return value_function.network


def learn_value_function(
    domain: DomainLike,
    problems: Iterable[ProblemLike],
    *,
    out: PathLike | None = None,
    time_limit: float | None = None,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> ValueFunctionResult:
    """Train a graph neural network on `problems`, for `max_steps` gradient steps or until `time_limit`.

    The largest problems are held out, and the checkpoint that solves most of them greedily is returned, also
    after KeyboardInterrupt. Raises OutOfTime if no problem could be labelled in time.
    """
    deadline = Deadline(time_limit)
    inputs.validate_counts(max_steps=max_steps)
    seed = validate_seed(seed)
    if not (problems := inputs.coerce_list(problems)):
        raise InputError("problems is empty: learn_value_function needs at least one problem")
    output = OutputFile(out, [domain, *problems])
    _require_torch()
    with deadline.enforce("reading problems"):
        domain = inputs.coerce_domain(domain)
        problems = [inputs.coerce_problem_with_goal(problem, domain) for problem in problems]
    result = train_value_function(
        domain, problems, max_steps, seed, deadline, progress or (lambda text: None)
    )
    output.write(format_value_function(result.network))
    return result
