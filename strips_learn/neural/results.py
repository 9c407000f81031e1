"""The result of training. This module imports no PyTorch, so that the API can name it without the extra."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from strips_learn.errors import StopReason

if TYPE_CHECKING:
    from strips_learn.neural.network import ValueFunction


@dataclass(frozen=True)
class ValueFunctionResult:
    """The selected checkpoint. Greedily it solves `solved` of the `checked` validation problems."""

    network: ValueFunction
    checked: int
    solved: int
    is_held_out: bool
    """False if only the validation problems gave examples, so that they also served for training."""
    problem_count: int
    example_count: int
    checkpoint_step: int
    step_count: int
    device: str
    stopped: StopReason = StopReason.FINISHED
