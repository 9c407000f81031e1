"""The priors and sample sizes of the trajectory learner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrajectoryConfig:
    """A cost is the evidence, in nats, that a part of a schema must have to be included."""

    fluent_cost: float = 1.0
    """Of a positive literal that excludes some observed action. One that excludes none is kept."""
    static_cost: float = 0.5
    """Likewise. A literal that alone relates two parameters costs a fifth."""
    negative_cost: float = 9.0
    toggle_cost: float = 4.0
    """Of the negation of an add effect that some action undoes."""
    known_negative_cost: float = 3.0
    known_toggle_cost: float = 0.2
    """These replace the two above if the domain is known to have negative preconditions.

    The choice of arguments then adds its description length, and a unary literal costs `fluent_cost`.
    """
    repetition_cost: float = 18.0
    """Of the negation of an add effect that is never undone, since planners avoid repeating it anyway."""
    inequality_cost: float = 4.0
    variable_parameter_cost: float = 0.2
    """Of a parameter that only preconditions have, if a fluent determines it, like the location of a
    rover.
    """
    attribute_parameter_cost: float = 0.6
    """If a static predicate determines it, like the suit of a card."""
    successor_parameter_cost: float = 2.0
    """If that predicate is a static relation on one type, like the cell to the left."""
    parameter_cost: float = 4.0
    """Of any other such parameter."""
    property_cost: float = 5.0
    """Of a test on such a parameter that does not relate it to another."""
    marginal_cost: float = 2.0
    """Of a fluent atom with such a parameter, if it holds in few states but excludes no observed action."""
    multiplicity_cost: float = 0.8
    """Times the logarithm of the number of tests on such parameters, since one of many holds by accident."""
    unused_predicate_bonus: float = 3.5
    """For such a parameter, if its literals have a predicate that no other precondition has."""
    subtype_cost: float = 0.7
    max_cost_per_step: float = 0.9
    """Caps the cost of positive literals and subtypes, so that rarely seen actions keep the selective
    ones.
    """
    independent_steps: float = 4.0
    """The number of steps beyond which evidence grows as a square root, since agents have preferences."""
    exploration_steps: float = 400.0
    """Is added to that, times the squared share of steps that revisit a state, which a planner avoids."""
    schema_cost: float = 20.0
    """Of each further schema of one action name."""
    sample_steps: int = 192
    """The steps of an action that a first hypothesis is learned from. Counterexamples are added to them."""
    sample_states: int = 512
    """The states in which applicable actions are counted."""
    join_rows: int = 16_000
    """The rows that one level of a sampling join may evaluate."""
    max_pruning_steps: int = 6
    """An action with more distinct steps keeps every positive literal that always held."""
    min_trusted_steps: int = 5
    """An action with fewer distinct steps is reported as rarely seen."""


DEFAULT_CONFIG = TrajectoryConfig()
