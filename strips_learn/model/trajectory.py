"""Trajectories of fully observed states, and the signature and proof of a domain that is learned from
them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

from strips_learn.model.learned_model import Proof
from strips_learn.model.strips import Action, Atom, Domain


@dataclass(frozen=True)
class Trajectory:
    """Steps over one set of objects. Step i tries `actions[i]` in `sources[i]` and observes `targets[i]`.

    Sources and targets are indices in `states`. They are equal if the step failed or had no effect.
    """

    name: str
    path: str
    atoms: Sequence[Atom]
    """The atoms that hold in some state."""
    states: Sequence[int]
    """Distinct bit sets: bit i is the value of `atoms[i]`."""
    sources: Sequence[int]
    actions: Sequence[Action]
    """Each is a name, followed by arguments if the log has them."""
    targets: Sequence[int]
    lines: Sequence[int]
    """The line number of each step in `path`, or its row number if the file is not text."""
    object_types: Mapping[str, str] = field(default_factory=dict)
    """The objects that the file declares."""
    constants: tuple[str, ...] = ()
    """The objects that have the same meaning in every trajectory."""
    goals: frozenset[int] = frozenset()
    dead_ends: frozenset[int] = frozenset()
    """The states in which an episode ended in failure."""

    def describe_step(self, step: int) -> str:
        """Return the file and line of `step`, for a message."""
        return f"{self.path}:{self.lines[step]}"


@dataclass(frozen=True, eq=False)
class Signature(Domain):
    """A domain that existing problem files refer to, so that its types and functions are written
    unchanged.
    """

    functions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The argument types of each numeric function, such as total-cost."""

    def __eq__(self, other: object) -> bool:
        """Compare as a `Domain`, so that a written signature equals what `read_domain` returns for it."""
        names = [domain_field.name for domain_field in fields(Domain)]
        return isinstance(other, Domain) and all(
            getattr(self, name) == getattr(other, name) for name in names
        )


@dataclass(frozen=True)
class TrajectoryProof(Proof):
    """Also states how much evidence each schema has."""

    step_counts: Mapping[str, int] = field(default_factory=dict)
    """The number of distinct state-changing steps of each schema."""
    rare_actions: tuple[str, ...] = ()
    """The actions with too few such steps to be trusted, or with none."""
