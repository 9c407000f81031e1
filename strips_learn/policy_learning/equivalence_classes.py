"""The pair constraints under a fixed feature set: pairs with equal signatures share one variable."""

from collections.abc import Iterable, Sequence

from strips_learn.model.expression import Expression
from strips_learn.model.rules import Rule
from strips_learn.policy_learning.pair_constraints import PairConstraints, Signature, Witness
from strips_learn.policy_learning.rule_extraction import build_rule, generalize_rules
from strips_learn.policy_learning.sieve_termination import find_unproven_rules
from strips_learn.solvers.sat_formula import SatSolver
from strips_learn.utils.deadline import Deadline

MAX_SIEVE_ROUNDS = 200
MAX_FEATURES_FOR_FULL_SIEVE = 5
"""Each further feature divides the number of Sieve rounds by 4."""


class PairClassSolver:
    """A SAT formula over equivalence classes of pairs, with a selector for each clause."""

    def __init__(self, constraints: PairConstraints, features: Sequence[Expression]):
        self._constraints = constraints
        self._boolean_flags = tuple(feature.is_boolean for feature in features)
        # Maps each literal to that of the first pair of its class. Negative literals index from the end.
        self._literals = [*range(constraints.variable_count + 1), *range(-constraints.variable_count, 0)]
        signature_to_variable: dict[Signature, int] = {}
        signatures = constraints.compute_signatures(features)
        for variable, signature in zip(constraints.pairs, signatures, strict=True):
            representative = self._literals[variable] = signature_to_variable.setdefault(signature, variable)
            self._literals[-variable] = -representative
        self._signatures = {variable: signature for signature, variable in signature_to_variable.items()}
        merged_to_clause: dict[frozenset[int], tuple[int, ...]] = {}
        get_class_literal = self._literals.__getitem__
        for clause in constraints.clauses:
            merged_clause = frozenset(map(get_class_literal, clause))
            if len(clause) <= len(merged_to_clause.setdefault(merged_clause, clause)):
                merged_to_clause[merged_clause] = clause
        self._selector_to_clause = dict(enumerate(merged_to_clause.values(), constraints.variable_count + 1))
        self._solver = SatSolver()
        self.sieve_effort = 0
        self.is_incomplete = False
        """Whether `find_terminating_rules` reached its round limit."""
        self._solver.clauses += [
            (-selector, *clause)
            for selector, clause in zip(self._selector_to_clause, merged_to_clause, strict=True)
        ]

    def find_witness(self) -> Witness | None:
        """Return the groups of equivalent pairs in a minimal unsatisfiable core, or None if satisfiable."""
        if self._solver.solve(self._sort_selectors(self._selector_to_clause)):
            return None
        required: list[int] = []
        untested = self._sort_selectors(self._solver.get_unsat_core())
        while untested:
            selector = untested.pop()
            if self._solver.solve(required + untested):
                required.append(selector)
            else:
                core = set(self._solver.get_unsat_core())
                untested = [candidate for candidate in untested if candidate in core]
        groups: dict[int, dict[int, None]] = {}
        for selector in required:
            for variable in map(abs, self._selector_to_clause[selector]):
                groups.setdefault(self._literals[variable], {})[variable] = None
        return [list(group) for group in groups.values() if len(group) > 1]

    def find_terminating_rules(self, deadline: Deadline) -> list[Rule] | None:
        """Return generalised rules that pass Sieve, or None. Requires that `find_witness` returned None."""
        # The selector of the clauses that block cyclic sets of classes.
        sieve_selector = self._constraints.variable_count + len(self._selector_to_clause) + 1
        self._enforce_clauses()
        excess_feature_count = max(0, len(self._boolean_flags) - MAX_FEATURES_FOR_FULL_SIEVE)
        for _ in range(max(3, MAX_SIEVE_ROUNDS >> 2 * excess_feature_count)):
            if (good_classes := self._find_minimal_good_classes(sieve_selector)) is None:
                return None
            deadline.check("proving termination")
            if not (cyclic_classes := self._find_cyclic_classes(good_classes)):
                return self._generalize_rules(good_classes, True, deadline)
            self.sieve_effort += 100 + len(self._signatures) * len(good_classes) * 5
            for variable in list(cyclic_classes):
                if variable in cyclic_classes:
                    remaining = [member for member in cyclic_classes if member != variable]
                    cyclic_classes = self._find_cyclic_classes(remaining) or cyclic_classes
            self._solver.add_clause(-sieve_selector, *(-variable for variable in cyclic_classes))
        self.is_incomplete = True
        return None

    def find_rules(self, deadline: Deadline) -> list[Rule]:
        """Return generalised rules that satisfy the constraints, with no proof of termination."""
        self._enforce_clauses()
        return self._generalize_rules(self._find_minimal_good_classes() or [], False, deadline)

    def _sort_selectors(self, selectors: Iterable[int]) -> list[int]:
        return sorted(selectors, key=lambda selector: len(self._selector_to_clause[selector]))

    def _enforce_clauses(self) -> None:
        self._solver.clauses += [(selector,) for selector in self._selector_to_clause]
        self._solver.set_phases([-variable for variable in self._signatures])

    def _find_minimal_good_classes(self, *assumptions: int) -> list[int] | None:
        """Return a subset-minimal set of good classes, or None if `assumptions` are unsatisfiable."""
        if not self._solver.solve(assumptions):
            return None
        model = self._solver.get_true_literals()
        for variable in self._signatures:
            if variable in model:
                negated_classes = [
                    -candidate
                    for candidate in self._signatures
                    if candidate not in model or candidate == variable
                ]
                if self._solver.solve([*assumptions, *negated_classes]):
                    model = self._solver.get_true_literals()
        return [variable for variable in self._signatures if variable in model]

    def _find_cyclic_classes(self, good_classes: list[int]) -> list[int]:
        rules = list(map(self._build_rule, good_classes))
        return [good_classes[index] for index in find_unproven_rules(rules)]

    def _build_rule(self, variable: int) -> Rule:
        return build_rule(self._signatures[variable], self._boolean_flags)

    def _generalize_rules(
        self, good_classes: list[int], require_termination: bool, deadline: Deadline
    ) -> list[Rule]:
        def is_feasible(class_bitset: int) -> bool:
            variables = enumerate(self._signatures)
            literals = [variable if class_bitset >> index & 1 else -variable for index, variable in variables]
            return bool(self._solver.solve(literals))

        rules = list(map(self._build_rule, good_classes))
        signatures = list(self._signatures.values())
        return generalize_rules(rules, signatures, is_feasible, require_termination, deadline)
