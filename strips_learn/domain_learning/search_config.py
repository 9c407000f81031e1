"""The tuned weights of the SAT learner. They affect speed and which model is found, never correctness.

A penalty multiplies the priority value of a run, and so divides its share of the effort.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    # Curriculum
    preferred_node_count: int = 30
    """Much smaller graphs have too many models, and much larger ones are slow to solve."""
    graph_size_exponent: int = 3
    large_graph_node_count: int = 200
    uneven_degree_ratio: int = 3
    min_nodes_per_object: int = 4
    """A partial solution with fewer nodes per object is probably overfitted."""
    min_overfit_penalty: float = 0.2
    unstaged_penalty: float = 3.0
    """For initial runs on whole graphs with irreversible actions, whose skeletons tend to be large."""
    untyped_penalty: float = 6.0
    """For follow-up runs that do not keep the parameter types."""
    fixed_domain_penalty: float = 0.15
    """For follow-up runs that also keep the preconditions."""
    repeat_penalty: float = 1.3
    """Per partial solution that a schedule has produced."""
    excess_size_penalty: float = 1.6
    """Per unit of skeleton size above the smallest solution of the same stage."""

    # Object count schedule. An object penalty applies per object above the baseline.
    baseline_object_count: int = 2
    base_object_penalty: float = 1.25
    object_penalty_per_binary_predicate: float = 0.5
    """For up to three binary predicates, which produce many states from few objects."""
    single_type_object_penalty: float = 1.35
    first_stage_object_penalty: float = 1.1
    follow_up_object_penalty: float = 1.7
    undecided_penalty: float = 2.0
    """Per smaller object count at which a skeleton that is no larger is undecided."""
    description_length_penalty: float = 1.25
    """Per unit above the best description length for the same graph."""

    # Skeleton enumeration
    initial_conflict_budget: int = 300
    conflict_budget_growth: int = 3
    restart_conflict_budget: int = 8000
    """The first budget for a fixed domain, whose attempts each have a new solver."""
    restart_budget_growth: float = 1.3
    free_skeleton_conflict_budget_growth: int = 2
    shrinking_conflict_budget: int = 3000
    """The minimum budget for shrinking a skeleton that the solver chose."""
    max_conflict_budget: int = 20_000
    max_bounded_conflict_budget: int = 2000
    """Once a model is known, the search may be about to end, and a long attempt would delay that."""
    max_size_per_schema: int = 12
    size_penalty: float = 1.04
    """Per unit of skeleton size."""
    free_skeleton_penalty: float = 8.0
    startup_seconds: float = 0.01
    startup_seconds_per_atom: float = 0.001
    startup_seconds_per_object_triple: float = 0.0001

    # Portfolio
    max_loaded_clauses: int = 3_000_000
    max_follow_up_effort_ratio: int = 3
    """The effort of follow-up runs relative to that of initial runs."""
    reversible_improvement_ratio: float = 0.3
    """The effort for improving a model relative to the effort of finding it."""
    irreversible_improvement_ratio: float = 1.0
    """Irreversible actions constrain a model less, so the first one is more often overfitted."""
    min_improvement_seconds: float = 0.25

    # Minimisation
    fixed_arguments_conflict_budget: int = 3000
    free_arguments_conflict_budget: int = 700
