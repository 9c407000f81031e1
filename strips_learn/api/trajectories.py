"""Coercion of the trajectories and the signature of `learn_domain`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from strips_learn.api.inputs import DomainLike, coerce_domain
from strips_learn.errors import InputError
from strips_learn.formats.files import read_text
from strips_learn.formats.trajectories import STEP_LOG_SUFFIXES, has_trajectories
from strips_learn.model.trajectory import Signature
lazy from strips_learn.formats.pddl.signatures import parse_signature


def are_trajectories(sources: Sequence[Any], method: str | None, has_signature: bool) -> bool:
    """Return whether `sources` are files of trajectories. Raises InputError if only some are.

    A step log can also be read as a graph. `method` decides which, and so does a signature.
    """
    is_required = has_signature or method == "trajectories"

    def is_trajectory_file(source: Any) -> bool:
        if not isinstance(source, str | os.PathLike):
            return False
        if Path(source).suffix.lower() in STEP_LOG_SUFFIXES and (has_signature or method):
            return is_required
        return has_trajectories(source)

    graphs = [source for source in sources if not is_trajectory_file(source)]
    if graphs and (is_required or len(graphs) < len(sources)):
        cause = (
            "a signature needs"
            if has_signature
            else "the method needs"
            if is_required
            else "other inputs are"
        )
        source = graphs[0] if isinstance(graphs[0], str | os.PathLike) else None
        raise InputError(f"{cause} trajectories, but this is not a file of trajectories", source)
    if method not in (None, "trajectories") and not graphs:
        raise InputError(f"the method {method} is for graphs, but these are trajectories", sources[0])
    return not graphs


def coerce_signature(signature: DomainLike) -> Signature:
    if isinstance(signature, str | os.PathLike):
        return parse_signature(read_text(signature), signature)
    domain = coerce_domain(signature)
    return domain if isinstance(domain, Signature) else Signature(**vars(domain))
