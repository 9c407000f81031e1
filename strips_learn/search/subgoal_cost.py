"""A lifted estimate of the number of actions that a subgoal needs.

It is the additive heuristic, computed backward to a fixed depth. A parameter that neither the subgoal nor a
rigid condition determines becomes a wildcard, so the work does not depend on the number of objects.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from strips_learn.model import Atom, Literal
from strips_learn.search.transition_graphs import WILDCARD, get_analysis, replace_term
from strips_learn.state_space.conjunctive_query import is_variable
from strips_learn.state_space.lifted_task import LiftedTask, Operator

LOOKAHEAD_DEPTH = 2
WILDCARD_ACTION_COST = 1.5
HORIZON_COST = 2
"""The estimate for a false literal at LOOKAHEAD_DEPTH."""

type Candidate = tuple[Operator, dict[str, str]]
"""An operator with values for some of its parameters."""


def bind_pattern(atom: Atom, binding: dict[str, str]) -> Atom:
    """Return `atom` under `binding`, with WILDCARD for each unbound variable."""
    return tuple([binding.get(term, WILDCARD) if term[0] == "?" else term for term in atom])


class AchieverIndex:
    """The effects of the operators of a task, by predicate and sign."""

    def __init__(self, task: LiftedTask):
        self.task, self.analysis = task, get_analysis(task)
        self._effects: defaultdict[tuple[str, bool], list[tuple[Operator, Atom, bool]]] = defaultdict(list)
        for operator in task.operators.values():
            for atom, positive in operator.schema.effects:
                transitions = (
                    self.analysis.transitions[atom[0]] if self.is_value(Literal(atom, positive)) else []
                )
                is_transition = any((item.operator, item.target) == (operator, atom) for item in transitions)
                self._effects[atom[0], positive].append((operator, atom, is_transition))

    def is_value(self, literal: Literal) -> bool:
        """Return whether `literal` is a node of a transition graph in which at most one node is true."""
        return literal.positive and literal.atom[0] in self.analysis.single_valued

    def get_position_rank(self, literal: Literal) -> int:
        """0 unless transitions lead to `literal`; then 1 if they depend on other such variables, else 2."""
        analysis = self.analysis
        sources = analysis.get_sources(literal.atom) if self.is_value(literal) else 0
        if not sources or analysis.estimate_distance(literal.atom, sources) is None:
            return 0
        transition = analysis.transitions[literal.atom[0]][0]
        conditions = analysis.achievable_conditions[transition.operator]
        return 1 if any(self.is_value(x) and x.atom[0] != literal.atom[0] for x in conditions) else 2

    def find_achievers(self, literal: Literal, with_transitions: bool = False) -> Iterator[Candidate]:
        """Yield the operators with an effect that matches `literal`, whose atom may have wildcards."""
        for operator, effect, is_transition in self._effects[literal.atom[0], literal.positive]:
            if with_transitions or not is_transition:
                binding: dict[str, str] = {}
                for term, value in zip(effect, literal.atom, strict=True):
                    if value != WILDCARD and value != (
                        binding.setdefault(term, value) if term[0] == "?" else term
                    ):
                        break
                else:
                    yield operator, binding


class SubgoalCostEstimator:
    """Estimates in the current state.

    They avoid subgoals for which `is_excluded` holds, and deleting literals for which `is_protected` holds.
    """

    def __init__(
        self,
        achievers: AchieverIndex,
        is_excluded: Callable[[Literal], bool],
        is_protected: Callable[[Literal], bool],
    ):
        self._achievers, self._is_excluded, self._is_protected = achievers, is_excluded, is_protected
        self._task, self._analysis = achievers.task, achievers.analysis
        self._costs: dict[tuple[Literal, int], float] = {}

    def estimate(self, literal: Literal, depth: int = 0) -> float:
        """Return the cost of making a false instance of `literal` true."""
        if (cost := self._costs.get((literal, depth))) is None:
            cost = self._costs[literal, depth] = self._compute_cost(literal, depth)
        return cost

    def _compute_cost(self, literal: Literal, depth: int) -> float:
        self._task.state.step_count += 5
        if self._is_excluded(literal):
            return math.inf
        sources = None
        if self._achievers.is_value(literal) and WILDCARD not in literal.atom:
            sources = self._analysis.get_sources(literal.atom)
            if sources and (distance := self._analysis.estimate_distance(literal.atom, sources)):
                position = self._analysis.transitions[literal.atom[0]][0].position
                source = replace_term(literal.atom, position, next(self._task.state.iterate_objects(sources)))
                # Wildcards hide the paths in other estimates, so a known path must not count in full.
                return math.inf if self._is_protected(Literal(source)) else 1 + math.log(distance)
        if depth == LOOKAHEAD_DEPTH:
            return HORIZON_COST
        cost = math.inf
        for operator, binding in self._achievers.find_achievers(literal, with_transitions=not sources):
            if self._propagate_rigid(operator, binding):
                cost = min(cost, self._sum_preconditions(operator, binding, depth + 1, cost))
        return cost

    def _propagate_rigid(self, operator: Operator, binding: dict[str, str]) -> bool:
        """Extend `binding` by the values that rigid conditions determine. False if they are unsatisfiable."""
        conditions, state = self._analysis.rigid_conditions[operator], self._task.state
        query = self._task.get_query(conditions, binding, operator.layout)
        if next(query.find_rows(binding), None) is None:
            return False
        for atom, positive in conditions:
            unbound = [term for term in atom if is_variable(term) and term not in binding]
            if positive and len(unbound) == 1 and len(atom) > 2 and atom[0] != "=":
                mask = state.get_values(bind_pattern(atom, binding), atom.index(unbound[0]))
                if mask.bit_count() == 1:
                    binding[unbound[0]] = state.objects[mask.bit_length() - 1]
        return True

    def _sum_preconditions(
        self, operator: Operator, binding: dict[str, str], depth: int, bound: float
    ) -> float:
        for atom, positive in operator.schema.effects:
            if self._is_protected(Literal(bind_pattern(atom, binding), not positive)):
                return math.inf
        cost = 1.0 if len(binding) == len(operator.schema.parameters) else WILDCARD_ACTION_COST
        for atom, positive in self._analysis.achievable_conditions[operator]:
            pattern = Literal(bind_pattern(atom, binding), positive)
            if (
                not self._has_true_instance(pattern)
                and (cost := cost + self.estimate(pattern, depth)) >= bound
            ):
                break
        return cost

    def _has_true_instance(self, pattern: Literal) -> bool:
        if WILDCARD not in pattern.atom:
            return self._task.holds(pattern)
        key = tuple([position for position, term in enumerate(pattern.atom) if term != WILDCARD])
        return not pattern.positive or bool(
            self._task.state.get_values(pattern.atom, pattern.atom.index(WILDCARD), key)
        )
