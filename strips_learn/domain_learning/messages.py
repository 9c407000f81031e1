"""Messages from the worker processes of an engine."""

import math
from typing import NamedTuple

from strips_learn.model import Model


class ModelFound(NamedTuple):
    """A model checked by simulation. It replaces one of higher `rank`, or of equal rank from its worker."""

    rank: tuple[int, ...]
    model: Model
    optimal: bool
    bounds: dict[str, int | list[int]]
    assumptions: tuple[str, ...]
    cost_upper_bound: float = math.inf
    """Skeletons whose size plus object count reaches this bound can be pruned."""


class StatusUpdate(NamedTuple):
    text: str


class PartialResult(NamedTuple):
    text: str
    """What a search found before it stopped without a model."""


class SearchFinished(NamedTuple):
    is_refuted: bool
    """Whether it was proved that no model exists within the bounds."""


SearchMessage = ModelFound | StatusUpdate | PartialResult | SearchFinished
