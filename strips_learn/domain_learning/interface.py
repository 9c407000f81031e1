"""The interface of a domain learner, and its options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from strips_learn.domain_learning.hypothesis_space import Bounds
from strips_learn.model import Domain, Model, StateGraph
from strips_learn.utils.deadline import Deadline


def ignore_progress(text: str) -> None:
    """The default progress callback."""


@dataclass(frozen=True)
class LearnerOptions:
    engine: str = "sat"
    bounds: Bounds = field(default_factory=Bounds)
    jobs: int = 1
    seed: int = 0
    prove: bool = False
    rules: Mapping[str, str] = field(default_factory=dict)
    """The text of each user-supplied ASP program, by file name."""
    progress: Callable[[str], None] = ignore_progress
    signature: Domain | None = None
    """The name, types, constants, predicates and action headers that a model of trajectories keeps."""


class DomainLearner[Input = StateGraph](Protocol):
    """A learner for one kind of input. Register implementations in `registry.LEARNERS`."""

    def accepts(self, inputs: Sequence[Input]) -> bool:
        """Whether `learn` can run on `inputs`."""
        ...

    def is_default_for(self, inputs: Sequence[Input]) -> bool:
        """Whether to use this learner if no method is given. Raises InputError if `inputs` are mixed."""
        ...

    def learn(self, inputs: Sequence[Input], options: LearnerOptions, deadline: Deadline) -> Model:
        """Return a model with a proof. That of graphs has an instance for each, and is not yet normalized."""
        ...
