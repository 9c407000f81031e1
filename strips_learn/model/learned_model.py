"""The result of domain learning: a domain, and an instance for each graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from strips_learn.model.graph import StateGraph
from strips_learn.model.strips import Action, Domain, Problem, State


class Cost(NamedTuple):
    """The size of a domain, compared lexicographically: the three sums of KR 2021, then two counts."""

    parameters: int
    fluents: int
    """The sum of 1 + arity over fluent predicates."""
    statics: int
    """The sum of arities over static predicates."""
    effects: int
    preconditions: int
    """Without equalities."""

    @classmethod
    def from_domain(cls, domain: Domain) -> Cost:
        fluents, schemas = domain.fluents, domain.schemas
        return cls(
            sum(len(schema.parameters) for schema in schemas),
            sum(1 + len(types) for name, types in domain.predicates.items() if name in fluents),
            sum(len(types) for name, types in domain.predicates.items() if name not in fluents),
            sum(len(schema.effects) for schema in schemas),
            sum(atom[0] != "=" for schema in schemas for atom, _ in schema.preconditions),
        )


@dataclass(frozen=True)
class Instance:
    """A problem whose state graph is `graph`, with the correspondence between the two."""

    graph: StateGraph
    problem: Problem
    states: tuple[State, ...]
    """The fluent atoms of each node."""
    actions: tuple[Action, ...]
    """The ground action of each edge."""
    object_names: Mapping[str, str] = field(default_factory=dict, compare=False)
    """If the labels have arguments, the name in `problem` of each argument as the labels spell it."""


@dataclass(frozen=True)
class Proof:
    """The optimality status of a learned domain, with the bounds and assumptions of the search."""

    method: str
    """Which part of the input was used: "opaque", "arguments" or "scenes"."""
    cost: Cost
    """The cost that was minimised: that of the domain before normalisation."""
    optimal: bool
    """Whether no cheaper domain exists within `bounds` and under `assumptions`."""
    bounds: Mapping[str, int | list[int]] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    stopped: str = "finished"
    """Why the search ended: "finished", "time limit" or "interrupted"."""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """The elapsed time at each event of the search, such as "first model"."""
    unvalidated: tuple[str, ...] = ()
    """The validation graphs that the domain had not been verified on when the search was stopped."""


@dataclass(frozen=True)
class Model:
    domain: Domain
    instances: tuple[Instance, ...]
    labels: Mapping[str, str]
    """The edge label of each schema."""
    definitions: Mapping[str, str] = field(default_factory=dict)
    """For a model learned from scenes, the expression that defines each predicate."""
    proof: Proof | None = None
