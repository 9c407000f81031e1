"""unified-planning problems as domains and problems, and plans back in their terms."""

from collections.abc import Iterable, Iterator
from itertools import batched, chain, product
from math import prod
from typing import Any

lazy from unified_planning.model import InstantaneousAction
lazy from unified_planning.model import Problem as UnifiedProblem
lazy from unified_planning.plans import ActionInstance, SequentialPlan

from strips_learn.errors import InputError, InputTooLarge
from strips_learn.formats.names import generate_pddl_names
from strips_learn.model import Atom, Domain, Literal, Plan, Problem, Schema
from strips_learn.model.strips import Arithmetic, CostExpression
from strips_learn.utils.deadline import Deadline

MAX_DISJUNCTS = 4096

_SOURCE = "unified-planning problem"
_OPERATOR_SYMBOLS = {"PLUS": "+", "MINUS": "-", "TIMES": "*", "DIV": "/"}

type Conjunction = tuple[Literal, ...]


def _generate_names(items: Iterable[Any], default_name: str) -> dict[str, str]:
    """Return PDDL names for `items`, keeping the LABEL--1 suffixes that `generate_pddl_names` rewrites."""
    names = generate_pddl_names([item.name for item in items], default_name=default_name)
    return {
        text: text if "--" in text and text.replace("--", "-") == name else name
        for text, name in names.items()
    }


class UnifiedPlanningConverter:
    """Names become PDDL names.

    With `compile_disjunctions`, an action becomes one schema for each disjunct of its precondition, and a
    disjunctive goal becomes an atom that auxiliary schemas add and all others delete. `convert_plan` undoes
    both.
    """

    def __init__(self, problem: Any, deadline: Deadline | None = None, compile_disjunctions: bool = False):
        if type(problem) is not UnifiedProblem:
            raise InputError(f"expected a classical Problem, not a {type(problem).__name__}", _SOURCE)
        for part in ("timed_effects", "timed_goals", "trajectory_constraints", "processes", "events"):
            if getattr(problem, part, None):
                raise _create_unsupported_error(f"a problem with {part.replace('_', ' ')}")
        self._problem = problem
        self._types = _generate_names(problem.user_types, "type")
        if any(user_type.name == "object" and not user_type.father for user_type in problem.user_types):
            self._types["object"] = "object"
        self._predicates = _generate_names(problem.fluents, "predicate")
        self._objects = _generate_names(problem.all_objects, "item")
        self._actions = _generate_names(problem.actions, "action")
        self._deadline, self._compile_disjunctions = deadline or Deadline(), compile_disjunctions
        self._cost_metrics = [
            metric for metric in problem.quality_metrics if metric.is_minimize_action_costs()
        ]
        self._goal: list[Literal] = []
        self._disjunctive_goals: dict[Atom, list[Conjunction]] = {}
        """By auxiliary atom. Its name has a space, so it differs from every PDDL name."""
        for formula in _split_conjunction(problem.goals):
            disjuncts = self._expand_formula(formula, {}, True)
            if len(disjuncts) == 1:
                self._goal += disjuncts[0]
            elif compile_disjunctions:
                self._disjunctive_goals[atom := (f"goal {len(self._disjunctive_goals) + 1}",)] = disjuncts
                self._goal.append(Literal(atom))
            else:
                raise _create_unsupported_error(f"the formula '{formula}'")

    def convert_domain(self) -> Domain:
        """Return the domain, whose constants are the objects that actions mention."""
        problem = self._problem
        types = {
            self._convert_type(child): self._convert_type(child.father) if child.father else "object"
            for child in problem.user_types
        }
        types.pop("object", None)
        predicates = {
            self._predicates[fluent.name]: tuple(self._convert_type(term.type) for term in fluent.signature)
            for fluent in problem.fluents
            if fluent.type.is_bool_type()
        }
        predicates |= {atom[0]: () for atom in self._disjunctive_goals}
        schemas = tuple(schema for action in problem.actions for schema in self._build_schemas(action))
        schemas += tuple(
            Schema(f" {atom[0]} {index}", (), disjunct, (Literal(atom),))
            for atom, disjuncts in self._disjunctive_goals.items()
            for index, disjunct in enumerate(disjuncts)
        )
        literals = (literal for schema in schemas for literal in schema.preconditions + schema.effects)
        used_terms = {term for atom, _ in literals for term in atom[1:]}
        used_terms.update(term for schema in schemas for cost in schema.cost_terms for term in cost[1:])
        objects = self._convert_objects()
        constants = {name: type_name for name, type_name in objects.items() if name in used_terms}
        return Domain(self._get_problem_name(), predicates, schemas, types, constants)

    def convert_problem(self, domain: Domain) -> Problem:
        problem = self._problem
        # Its `initial_values` would list every false atom too.
        assignments = problem.explicit_initial_values.items()
        explicit_values = {self._convert_atom(atom, {}): value for atom, value in assignments}
        init = {atom for atom, value in explicit_values.items() if value.is_true()}
        cost_functions = {term[0] for schema in domain.schemas for term in schema.cost_terms}
        defined_costs = {
            atom: float(value.constant_value())
            for atom, value in explicit_values.items()
            if atom[0] in cost_functions
        }
        for fluent, default in problem.fluents_defaults.items():
            name = self._predicates[fluent.name]
            if default.is_true() or name in cost_functions:
                object_groups = (problem.objects(parameter.type) for parameter in fluent.signature)
                ranges = [[self._objects[item.name] for item in group] for group in object_groups]
                for batch in batched(product([name], *ranges), 10_000, strict=False):
                    self._deadline.check("translating the problem")
                    atoms = [atom for atom in batch if atom not in explicit_values]
                    if default.is_true():
                        init.update(atoms)
                    else:
                        defined_costs |= dict.fromkeys(atoms, float(default.constant_value()))
        all_objects = self._convert_objects()
        objects = {name: type_name for name, type_name in all_objects.items() if name not in domain.constants}
        costs = defined_costs if cost_functions else None
        goal = tuple(dict.fromkeys(self._goal))
        return Problem(
            self._get_problem_name(), objects, frozenset(init), goal, costs, bool(self._cost_metrics)
        )

    def convert_plan(self, plan: Plan) -> Any:
        """Return `plan` as a SequentialPlan over the actions and objects of the original problem."""
        actions = {self._actions[action.name]: action for action in self._problem.actions}
        objects = {self._objects[item.name]: item for item in self._problem.all_objects}
        steps = [
            ActionInstance(action, [objects[item] for item in items])
            for name, *items in plan
            if (action := actions.get(name.partition(" ")[0])) is not None
        ]
        return SequentialPlan(steps, self._problem.environment)

    def _get_problem_name(self) -> str:
        text = self._problem.name or ""
        return generate_pddl_names([text], default_name="unnamed")[text]

    def _convert_type(self, user_type: Any) -> str:
        if not user_type.is_user_type():
            raise _create_unsupported_error(f"a parameter of type {user_type}")
        return self._types[user_type.name]

    def _convert_objects(self) -> dict[str, str]:
        return {self._objects[item.name]: self._convert_type(item.type) for item in self._problem.all_objects}

    def _build_schemas(self, action: Any) -> list[Schema]:
        """Return no schema if the precondition is false or the action has no cost."""
        if type(action) is not InstantaneousAction or action.simulated_effect:
            construct = f"the action {action.name}, which is durative, sensing or simulated,"
            raise _create_unsupported_error(construct)
        variables = {text: f"?{name}" for text, name in _generate_names(action.parameters, "x").items()}
        environment = self._problem.environment
        precondition = environment.expression_manager.And(action.preconditions)
        resets = tuple(Literal(atom, False) for atom in self._disjunctive_goals)
        cases = [(disjunct, resets) for disjunct in self._expand_formula(precondition, variables, True)]
        for effect in action.effects:
            if effect.is_conditional() or effect.is_forall() or not effect.fluent.type.is_bool_type():
                raise _create_unsupported_error(f"the effect '{effect}' of action {action.name}")
            atom = self._convert_atom(effect.fluent, variables)
            cases = [
                (conditions + disjunct, (*effects, Literal(atom, value)))
                for value in (True, False)
                for disjunct in self._expand_formula(effect.value, variables, value)
                for conditions, effects in cases
            ]
            _check_disjunct_count(len(cases), effect)
        if len(cases) > 1 and not self._compile_disjunctions:
            construct = f"the action {action.name}, whose precondition or effect has several cases,"
            raise _create_unsupported_error(construct)
        costs = [metric.get_action_cost(action) for metric in self._cost_metrics]
        if any(cost is None for cost in costs):
            return []
        amounts = tuple(self._convert_cost(cost, variables) for cost in costs)
        return [
            Schema(
                self._actions[action.name] + (f" {index}" if index else ""),
                tuple((variables[term.name], self._convert_type(term.type)) for term in action.parameters),
                tuple(dict.fromkeys(conditions)),
                tuple(dict.fromkeys(effects)),
                Arithmetic("+", amounts) if amounts[1:] else amounts[0] if amounts else 0,
            )
            for index, (conditions, effects) in enumerate(cases)
        ]

    def _convert_cost(self, cost: Any, variables: dict[str, str]) -> CostExpression:
        if cost.is_constant():
            return float(cost.constant_value())
        if (operator := _OPERATOR_SYMBOLS.get(cost.node_type.name)) is None:
            return self._convert_atom(cost, variables)
        return Arithmetic(operator, tuple(self._convert_cost(part, variables) for part in cost.args))

    def _expand_formula(self, formula: Any, variables: dict[str, str], positive: bool) -> list[Conjunction]:
        """Return the disjunctive normal form of `formula`, or of its negation if `positive` is false."""
        self._deadline.check("translating the problem")
        manager = self._problem.environment.expression_manager
        if formula.is_not():
            return self._expand_formula(formula.arg(0), variables, not positive)
        if formula.is_iff():
            left, right = formula.args
            formula = manager.Or(manager.And(left, right), manager.And(manager.Not(left), manager.Not(right)))
        elif formula.is_implies():
            formula = manager.Or(manager.Not(formula.arg(0)), formula.arg(1))
        if not (formula.is_and() or formula.is_or()):
            if not formula.is_fluent_exp() and (constant := formula.simplify()).is_bool_constant():
                return [()] if constant.is_true() == positive else []
            return [(Literal(self._convert_atom(formula, variables), positive),)]
        parts = [self._expand_formula(part, variables, positive) for part in formula.args]
        if formula.is_or() == positive:
            return list(dict.fromkeys(chain(*parts)))
        _check_disjunct_count(prod(map(len, parts)), formula)
        return [tuple(dict.fromkeys(chain(*choice))) for choice in product(*parts)]

    def _convert_atom(self, formula: Any, variables: dict[str, str]) -> Atom:
        self._deadline.check("translating the problem")
        is_flat = all(term.is_parameter_exp() or term.is_object_exp() for term in formula.args)
        if not is_flat or not (formula.is_fluent_exp() or formula.is_equals()):
            raise _create_unsupported_error(f"the formula '{formula}'")
        terms = [
            self._objects[term.object().name] if term.is_object_exp() else variables[term.parameter().name]
            for term in formula.args
        ]
        return ("=" if formula.is_equals() else self._predicates[formula.fluent().name], *terms)


def _split_conjunction(formulas: Iterable[Any]) -> Iterator[Any]:
    for formula in formulas:
        yield from _split_conjunction(formula.args) if formula.is_and() else [formula]


def _check_disjunct_count(count: int, expression: Any) -> None:
    if count > MAX_DISJUNCTS:
        raise InputTooLarge(f"'{expression}' has more than the limit of {MAX_DISJUNCTS:,} disjuncts", _SOURCE)


def _create_unsupported_error(construct: str) -> InputError:
    return InputError(f"{construct} is outside STRIPS", _SOURCE)
