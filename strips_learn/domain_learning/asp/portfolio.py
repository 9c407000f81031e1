"""The ASP engine: a portfolio of ground programs, one per hypothesis space and object count.

Clingo minimizes `Cost` within a program. Programs are compared by `_compute_rank`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from strips_learn.domain_learning import hypothesis_space
from strips_learn.domain_learning.asp.answer_decoding import InvalidAnswerError
from strips_learn.domain_learning.asp.ground_program import INITIAL_CONFLICT_BUDGET, Answer, GroundProgram
from strips_learn.domain_learning.asp.program import AspProgram
from strips_learn.domain_learning.hypothesis_space import MAX_BOUNDS, Bounds, HypothesisSpace
from strips_learn.domain_learning.interface import LearnerOptions
from strips_learn.domain_learning.messages import ModelFound, SearchFinished, SearchMessage, StatusUpdate
from strips_learn.errors import InputError
from strips_learn.model import StateGraph
from strips_learn.solvers.portfolio import Portfolio

_GOAL_PRIORITY = 6
"""Penalties at this priority and above take precedence over the size of a model."""
_IMPROVEMENT_CONFLICT_BUDGET = 4000
_UNLIMITED_CONFLICTS = 2**31
_MAX_EXTRA_OBJECTS = 2
"""The limit on the object count of a competing program, relative to that of the best model."""
_MAX_GROUND_RULES = 5_000_000
_EFFORT_LIMIT = 20_000_000_000
"""The effort after which a search without a model ends."""
_MIN_IMPROVEMENT_EFFORT = 100_000_000
"""The minimum effort spent on other programs after each new best model."""


def run_asp_search(graphs: Sequence[StateGraph], options: LearnerOptions) -> Iterator[SearchMessage]:
    """Yield successively better models of `graphs` that satisfy `options.rules`.

    With `options.prove`, minimization continues until the space of the best model has no cheaper model.
    """
    rules = options.rules
    try:
        yield from _AspPortfolio(graphs, options).run(options.prove)
    except (InvalidAnswerError, RuntimeError) as error:
        if not rules:
            raise
        cause = "an answer set is no model" if isinstance(error, InvalidAnswerError) else "clingo failed"
        raise InputError(f"with these rules {cause}: {error}", ", ".join(rules)) from None


def _build_portfolio(bounds: Bounds) -> dict[HypothesisSpace, float]:
    """Map each space to its priority weight, which is inversely proportional to its share of effort."""
    small = HypothesisSpace(
        function_counts=(0, 0, 1),
        relation_counts=(1, 2),
        has_projections=False,
        max_parameters=2,
        max_effects=4,
        max_prevail_conditions=None,  # The encoding has no such bound.
    )
    medium = replace(small, function_counts=(0, 0, 2), relation_counts=(1, 3))
    medium = replace(medium, max_parameters=3, max_static_arity=4)
    no_inverses = replace(small, assumes_inverse_labels=False)
    widest = hypothesis_space.build_widest_space(bounds)
    relations = replace(no_inverses, function_counts=(), relation_counts=(1, 2, 1))
    weights = {
        small: 1,
        medium: 2,
        replace(no_inverses, relation_counts=(1, 3), redundant_effect_relation_count=1): 6,
        replace(relations, redundant_effect_relation_count=4): 16,
        replace(medium, max_schemas_per_label=3, assumes_inverse_labels=False): 24,
        widest: 32,
        replace(widest, max_schemas_per_label=bounds.schemas or 2): 128,
    }
    return hypothesis_space.restrict_spaces(((weight, space) for space, weight in weights.items()), bounds)


class _AspPortfolio(Portfolio[GroundProgram]):
    def __init__(self, graphs: Sequence[StateGraph], options: LearnerOptions):
        super().__init__()
        self._graphs, self._rules, bounds = graphs, options.rules, options.bounds
        self._program = AspProgram(options.rules, options.seed, options.jobs)
        self._priority_weights = _build_portfolio(bounds)
        node_count = max(len(graph.nodes) + len(graph.unfollowed) for graph in graphs)
        max_object_count = bounds.objects or min(node_count + 2, MAX_BOUNDS["objects"])
        self._max_object_count = 1 if bounds.parameters == 0 else max_object_count
        self._covers_bounds = bounds.parameters == 0 or bounds.objects is not None
        self._answers: dict[GroundProgram, Answer] = {}
        for space in self._priority_weights:
            self._add_program(space, 1)
        if not self.runs:
            cause = "the graphs are too large for the engine asp"
            raise InputError(f"{cause}; use smaller ones, or the engine sat")

    def run(self, prove: bool) -> Iterator[SearchMessage]:
        self.effort_limit = math.inf if prove and self._covers_bounds else _EFFORT_LIMIT
        for program in self.iterate_turns():
            self.remove_run(program)
            best, conflicts, previous_effort = self._best_program, program.conflict_budget, program.effort
            space, count = program.space, program.object_count
            if best and count > best.object_count + _MAX_EXTRA_OBJECTS:
                continue
            yield StatusUpdate(f"{count} objects of a type, {space.max_parameters} parameters a schema")
            if conflicts == INITIAL_CONFLICT_BUDGET:
                self._add_program(space, count + 1)
            incumbent = self._answers[best] if best and best.object_count <= count else None
            yield from self._solve_program(program, conflicts, incumbent)
            if program in self._answers:
                yield from self._minimize_cost(program, _IMPROVEMENT_CONFLICT_BUDGET)
            elif not program.is_exhausted:
                program.conflict_budget = conflicts * 3 // 2
                self.add_run(program)
            self.record_effort(program.effort - previous_effort)
            if self._best_program is not best:
                self.limit_remaining_effort(max(self.effort // 4, _MIN_IMPROVEMENT_EFFORT))
        while prove and (best := self._best_program) and not best.is_exhausted:
            yield StatusUpdate("proving that no model is cheaper")
            yield from self._minimize_cost(best, _UNLIMITED_CONFLICTS)
        yield SearchFinished(not self._answers and not self.runs and self._covers_bounds)

    def _add_program(self, space: HypothesisSpace, object_count: int) -> None:
        if object_count <= self._max_object_count:
            program = GroundProgram(self._graphs, self._program, space, object_count)
            if program.estimated_rule_count <= _MAX_GROUND_RULES:
                self.add_run(program)
            else:
                self._covers_bounds = False

    def compute_priority(self, run: GroundProgram) -> float:
        """Weight the effort of `run` by its object count, and by each pending run with fewer objects."""
        if self.is_exempt_from_limit(run):
            return 0
        smaller_count = sum(r.space == run.space and r.object_count < run.object_count for r in self.runs)
        effort = run.effort + run.estimated_rule_count * run.conflict_budget
        return effort * self._priority_weights[run.space] * (run.object_count + 2) ** 2 * 2**smaller_count

    def is_exempt_from_limit(self, run: GroundProgram) -> bool:
        """A model with the fewest objects is often overfitted, so the next object count always gets turns."""
        best = self._best_program
        is_next = best is not None and (run.space, run.object_count - 1) == (best.space, best.object_count)
        return is_next and run.conflict_budget < _IMPROVEMENT_CONFLICT_BUDGET

    @property
    def _best_program(self) -> GroundProgram | None:
        return min(self._answers, key=self._compute_rank, default=None)

    def _compute_rank(self, program: GroundProgram) -> tuple[int, ...]:
        """Return the penalties from _GOAL_PRIORITY up, followed by the description length and the cost."""
        answer = self._answers[program]
        levels = {level for other in self._answers.values() for level in other.penalties}
        preferred_levels = sorted((level for level in levels if level >= _GOAL_PRIORITY), reverse=True)
        return (*(answer.penalties.get(level, 0) for level in preferred_levels), *answer.rank)

    def _minimize_cost(self, program: GroundProgram, conflicts: int) -> Iterator[ModelFound]:
        """Improve the answer of `program` until `conflicts` conflicts yield no cheaper one."""
        last = None
        while not program.is_exhausted and self._answers[program] is not last:
            last = self._answers[program]
            yield from self._solve_program(program, conflicts, last)

    def _solve_program(
        self, program: GroundProgram, conflicts: int, incumbent: Answer | None
    ) -> Iterator[ModelFound]:
        for answer in program.enumerate_answers(conflicts, incumbent):
            previous_best = self._best_program
            self._answers[program] = answer
            if (best := self._best_program) and program in (previous_best, best):
                yield self._build_model_message(best)
        if program.is_exhausted and program is self._best_program:
            yield self._build_model_message(program)

    def _build_model_message(self, program: GroundProgram) -> ModelFound:
        """Every message has the same rank, so that it replaces the previous one."""
        assumptions = [*program.space.describe_assumptions()]
        if any(graph.goals for graph in self._graphs):
            assumptions.append("a conjunction expresses the goals of as many graphs as possible")
        assumptions += [f"the rules of {name}" for name in self._rules]
        object_counts, model = [program.object_count] * len(self._graphs), self._answers[program].model
        bounds = {"objects of a type": object_counts, **program.space.describe_bounds()}
        return ModelFound((0,), model, program.is_exhausted, bounds, tuple(assumptions))
