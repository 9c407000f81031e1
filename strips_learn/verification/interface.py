"""The interface of a verifier, with its input and output types."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from strips_learn.errors import StopReason
from strips_learn.model import Instance, Model, StateGraph
from strips_learn.utils.deadline import Deadline

type InstanceSearch = Callable[[], Iterable[Instance]]
"""A picklable generator function that runs in a worker process. It raises Refuted if no instance exists."""


@dataclass(frozen=True)
class Verdict:
    graph: StateGraph
    answer: Literal["yes", "no", "undecided"]
    instance: Instance | None = None
    """If `answer` is yes, the instance that generates `graph`. It has a goal if the graph marks one."""
    reason: str = ""
    """The explanation of a no or undecided answer."""
    file: Path | None = None
    """The path of the written problem file."""
    is_unseen: bool = False
    """Whether `answer` is undecided because the model's training logs did not cover an edge of `graph`."""
    stop_reason: StopReason = StopReason.FINISHED


@dataclass(frozen=True)
class VerifierOptions:
    max_objects: int | None = None
    jobs: int = 1
    seed: int = 0


@dataclass(frozen=True)
class VerificationTask:
    model: Model
    graph: StateGraph
    labels: Mapping[str, str]
    """The edge label, or the action name in labels with arguments, of each schema."""
    options: VerifierOptions
    deadline: Deadline


class Verifier(Protocol):
    """A search for instances on one kind of input. Register implementations in `registry.VERIFIERS`."""

    def accepts(self, task: VerificationTask) -> bool: ...

    def create_searches(self, task: VerificationTask) -> list[InstanceSearch]:
        """Return one search per worker process. If one ends with no instance, the next verifier runs."""
        ...
