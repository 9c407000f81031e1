"""The costs of ground actions and plans."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import truediv

from strips_learn.errors import InputError
from strips_learn.model.strips import (
    Action,
    Arithmetic,
    Atom,
    CostExpression,
    Domain,
    Problem,
    bind_atom,
)


class ActionCosts:
    """Each action costs 1 unless `problem` has a cost metric."""

    def __init__(self, domain: Domain, problem: Problem):
        self._schemas = {schema.name: schema for schema in domain.schemas}
        self._values: Mapping[Atom, float] = problem.defined_costs or {}
        self.is_unit_cost = not problem.has_cost_metric

    def compute_action_cost(self, action: Action) -> float:
        """The cost terms of `action` must have values. Raise InputError if its cost is not finite."""
        if self.is_unit_cost:
            return 1
        schema = self._schemas[action[0]]
        cost = self._evaluate(schema.cost, dict(zip(schema.variables, action[1:], strict=True)))
        if not math.isfinite(cost):
            raise InputError(f"the cost of ({' '.join(action)}) divides by zero or overflows")
        return cost

    def compute_plan_cost(self, plan: Sequence[Action]) -> float:
        """Return an int if the cost is integral, and else round it to the 15 digits that a float holds."""
        cost = len(plan) if self.is_unit_cost else sum(map(self.compute_action_cost, plan))
        if not math.isfinite(cost):
            raise InputError("the cost of the plan overflows")
        return int(cost) if cost.is_integer() else float(f"{cost:.15g}")

    def _evaluate(self, expression: CostExpression, binding: Mapping[str, str]) -> float:
        if isinstance(expression, tuple):
            return self._values[bind_atom(expression, binding)]
        if not isinstance(expression, Arithmetic):
            return expression
        values = [self._evaluate(operand, binding) for operand in expression.operands]
        match expression.operator:
            case "+":
                return sum(values)
            case "-":
                return values[0] - sum(values[1:]) if values[1:] else -values[0]
            case "*":
                return math.prod(values)
        return reduce(truediv, values) if all(values[1:]) else math.nan
