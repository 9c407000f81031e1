"""Minimising the cost of a model of all graphs, at fixed object counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from strips_learn.domain_learning import ranking
from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.domain_learning.messages import ModelFound
from strips_learn.domain_learning.ranking import MISSING_GOAL_PENALTY, STATIC_PREDICATE_PENALTY
from strips_learn.domain_learning.sat.cegar import UNLIMITED_CONFLICTS, CegarSolver
from strips_learn.domain_learning.sat.training_graphs import TrainingGraphs
from strips_learn.domain_learning.search_config import SearchConfig
from strips_learn.model import Cost, Model

_FIXED_ARGUMENTS_ASSUMPTION = "each edge keeps the arguments that it had in the first model of this size"
_COMPLETED_GRAPH_ASSUMPTION = (
    "the guessed targets of unfollowed edges and originals of ambiguous nodes are correct"
)


class ModelMinimizer:
    def __init__(self, training_graphs: TrainingGraphs, config: SearchConfig, seed: int, prove: bool):
        self.training_graphs, self.config, self.seed, self.prove = training_graphs, config, seed, prove
        self._minimized_keys: set[tuple[int, int]] = set()

    def minimize(
        self, solver: CegarSolver, skeleton: Sequence[int], model: Model, cost_upper_bound: float
    ) -> Iterator[ModelFound]:
        """Add goals to `model`, minimise its prevail conditions and then its cost, unless it cannot win."""
        length, fixed = ranking.compute_base_length(model, solver.schemas.structure), list(skeleton)
        if self.training_graphs.has_goals:
            result = solver.solve([*fixed, solver.goal_literal], self.config.fixed_arguments_conflict_budget)
            if isinstance(result, Model):
                model, fixed = result, [*fixed, solver.goal_literal]
            else:
                length += MISSING_GOAL_PENALTY
        if length >= cost_upper_bound:
            return
        model = self._minimize_prevail_conditions(solver, fixed, model)
        length += ranking.count_prevail_conditions(model)
        # Models with the same key are usually equal up to renaming, so only the first is minimised.
        key = length, Cost.from_domain(model.domain).parameters
        if length < cost_upper_bound + STATIC_PREDICATE_PENALTY and key not in self._minimized_keys:
            has_goal = solver.goal_literal in fixed
            model = self._minimize_preconditions(solver, skeleton, model, has_goal)
            for message in self._minimize_cost(solver, model, length, has_goal):
                self._minimized_keys.add(key)
                yield message

    def _minimize_prevail_conditions(self, solver: CegarSolver, fixed: list[int], model: Model) -> Model:
        while True:
            limit = ranking.count_prevail_conditions(model) - 1
            bound = solver.encode_at_most(solver.schemas.prevail_literals, limit)
            result = solver.solve([*fixed, bound], self.config.free_arguments_conflict_budget)
            if not isinstance(result, Model):
                return model
            model = result

    def _minimize_preconditions(
        self, first_solver: CegarSolver, skeleton: Sequence[int], model: Model, has_goal: bool
    ) -> Model:
        """Keep the effects and arguments of `model`, so that other effects win only if they are cheaper.

        Among models of equal cost are some that overload a predicate, such as "agent or box" for "agent".
        """
        if not Cost.from_domain(model.domain).statics:
            return model
        graphs, space, counts = self.training_graphs, first_solver.space, first_solver.object_counts
        solver = CegarSolver(graphs, space, counts, self.seed, model)
        bound = solver.encode_at_most(
            solver.schemas.prevail_literals, ranking.count_prevail_conditions(model)
        )
        fixed = [*skeleton, bound, *[solver.goal_literal] * has_goal]
        *_, (best, _) = solver.minimize_cost(model, fixed, self.config.fixed_arguments_conflict_budget)
        return best

    def _minimize_cost(
        self, first_solver: CegarSolver, model: Model, length: int, has_goal: bool
    ) -> Iterator[ModelFound]:
        """Yield `model`, then cheaper models or stronger proofs.

        With the arguments of each edge fixed, the optimum is proved in milliseconds. A short search with free
        arguments follows, or with `prove` a complete one.
        """
        graphs, config, fluents = self.training_graphs, self.config, model.domain.fluents
        if not (restored := graphs.restore_model(model)):
            return
        limit = sum(atom[0] in fluents for schema in model.domain.schemas for atom, _ in schema.preconditions)
        space, object_counts = _expand_projections(first_solver.space, model), first_solver.object_counts
        bounds = {"objects of a type": [count for _, count in object_counts], **space.describe_bounds()}
        assumptions = (*space.describe_assumptions(), *["a conjunction expresses the goals"] * has_goal)
        if any(graphs.get_graph(index, space) is not graph for index, graph in enumerate(graphs.graphs)):
            assumptions += (_COMPLETED_GRAPH_ASSUMPTION,)
        yield ModelFound(ranking.compute_rank(model, length), restored, False, bounds, assumptions, length)
        for fix_arguments in (True, False):
            solver = CegarSolver(graphs, space, object_counts, self.seed, model if fix_arguments else None)
            fixed, budget, assumed = [solver.goal_literal] * has_goal, UNLIMITED_CONFLICTS, assumptions
            if fix_arguments or not self.prove:
                # Without this bound, a predicate is saved by overloading another, which larger graphs refute.
                fixed.append(solver.encode_at_most(solver.schemas.precondition_literals, limit))
                budget = config.free_arguments_conflict_budget
                assumed += (f"at most {limit} preconditions are on changing atoms",)
            if fix_arguments:
                budget = config.fixed_arguments_conflict_budget
                assumed += (_FIXED_ARGUMENTS_ASSUMPTION,)
            for cheaper, is_optimal in solver.minimize_cost(model, fixed, budget):
                if (is_optimal or cheaper is not model) and (restored := graphs.restore_model(cheaper)):
                    model, rank = cheaper, ranking.compute_rank(cheaper, length)
                    yield ModelFound(rank, restored, is_optimal, bounds, assumed, length)


def _expand_projections(space: HypothesisSpace, model: Model) -> HypothesisSpace:
    """Return a space that contains `model`, and in which projections are ordinary predicates."""
    if not space.has_projections:
        return space
    domain, max_static_arity = model.domain, space.bounds.statics
    arities = [len(domain.predicates[name]) for name in domain.fluents]
    return replace(
        space,
        function_counts=(0, 0, arities.count(2)) if 2 in arities else (),
        relation_counts=(max(1, arities.count(0)), arities.count(1)),
        has_projections=False,
        max_effects=max(len(schema.effects) for schema in domain.schemas),
        max_static_arity=space.max_parameters**2 if max_static_arity is None else max_static_arity,
        requires_linked_effects=False,
        requires_balanced_effects=False,
        requires_all_predicates=False,
        requires_distinct_argument_types=False,
        allows_precondition_only_parameters=True,
    )
