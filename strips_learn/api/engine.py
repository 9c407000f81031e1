"""The planner as a unified-planning engine. Importing this module needs the `planning` extra."""

import warnings
from typing import Any

from unified_planning.engines import Engine, LogLevel, LogMessage, OptimalityGuarantee, PlanGenerationResult
from unified_planning.engines import PlanGenerationResultStatus as Status
from unified_planning.engines.mixins import OneshotPlannerMixin
from unified_planning.environment import Environment, get_environment
from unified_planning.model import ProblemKind
from unified_planning.model.problem_kind_versioning import LATEST_PROBLEM_KIND_VERSION

from strips_learn import errors
from strips_learn.api.planning import check_search_options
from strips_learn.api.rules import coerce_any_rules
from strips_learn.formats.unified_planning import UnifiedPlanningConverter
from strips_learn.search.planner import solve_problem
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.garbage_collection import pause_garbage_collection

ENGINE_NAME = "strips-learn"

_SUPPORTED_FEATURES = (
    *("ACTION_BASED", "FLAT_TYPING", "HIERARCHICAL_TYPING", "NEGATIVE_CONDITIONS", "EQUALITIES"),
    *("PLAN_LENGTH", "ACTIONS_COST", "INT_NUMBERS_IN_ACTIONS_COST", "REAL_NUMBERS_IN_ACTIONS_COST"),
    *("STATIC_FLUENTS_IN_ACTIONS_COST", "UNDEFINED_INITIAL_NUMERIC"),
)
_FAILURE_TO_STATUS = {
    errors.Status.ERROR: Status.UNSUPPORTED_PROBLEM,
    errors.Status.OUT_OF_TIME: Status.TIMEOUT,
    errors.Status.REFUTED: Status.UNSOLVABLE_PROVEN,
    errors.Status.STUCK: Status.UNSOLVABLE_INCOMPLETELY,
    errors.Status.TOO_LARGE: Status.MEMOUT,
}


def register(environment: Environment | None = None) -> None:
    """Make `OneshotPlanner(name="strips-learn", params={"rules": ..., "width": ...})` available."""
    factory = get_environment(environment).factory
    if ENGINE_NAME not in factory.engines:
        factory.add_engine(ENGINE_NAME, __name__, WidthPlanner.__name__)


class WidthPlanner(Engine, OneshotPlannerMixin):
    """A satisficing one-shot planner. Its parameters are those of `plan`."""

    def __init__(self, rules: Any = None, width: int | None = None, serialize: bool = True):
        Engine.__init__(self)
        OneshotPlannerMixin.__init__(self)
        self._rules, self._width, self._serialize = rules, width, serialize

    @property
    def name(self) -> str:
        return ENGINE_NAME

    @staticmethod
    def supported_kind() -> ProblemKind:
        return ProblemKind(_SUPPORTED_FEATURES, version=LATEST_PROBLEM_KIND_VERSION)

    @staticmethod
    def supports(problem_kind: ProblemKind) -> bool:
        return problem_kind <= WidthPlanner.supported_kind()

    @staticmethod
    def satisfies(optimality_guarantee: OptimalityGuarantee) -> bool:
        return optimality_guarantee == OptimalityGuarantee.SATISFICING

    def _solve(
        self, problem: Any, heuristic: Any = None, timeout: float | None = None, output_stream: Any = None
    ) -> PlanGenerationResult:
        if heuristic is not None:
            warnings.warn(f"{ENGINE_NAME} does not use a heuristic", stacklevel=3)
        try:
            deadline = Deadline(timeout)
            check_search_options(self._rules, self._width, self._serialize)
            with pause_garbage_collection():
                converter = UnifiedPlanningConverter(problem, deadline, compile_disjunctions=True)
                domain = converter.convert_domain()
                rules = None if self._rules is None else coerce_any_rules(self._rules, domain)
                converted = converter.convert_problem(domain)
                with deadline.enforce("planning"):
                    solution = solve_problem(domain, converted, deadline, rules, self._width, self._serialize)
        except (errors.InputError, errors.NoResult) as error:
            status = _FAILURE_TO_STATUS.get(error.status, Status.UNSOLVABLE_INCOMPLETELY)
            messages = [LogMessage(LogLevel.ERROR, str(error))]
            return PlanGenerationResult(status, None, ENGINE_NAME, log_messages=messages)
        metrics = {name: str(value) for name, value in vars(solution).items() if name != "plan"}
        plan = converter.convert_plan(solution.plan)
        return PlanGenerationResult(Status.SOLVED_SATISFICING, plan, ENGINE_NAME, metrics)
