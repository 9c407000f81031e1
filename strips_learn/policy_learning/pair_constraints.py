"""The constraints derived from counterexamples: clauses over which pairs of states are good.

A pair is good if it satisfies a rule. Its signature records, for each feature, whether the feature is
positive in the source and whether it increases or decreases. Rules cannot distinguish equal signatures.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np

from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.model.expression import Expression
from strips_learn.policy_learning.results import ProblemStatus
from strips_learn.policy_learning.rule_simulation import Violation
from strips_learn.policy_learning.training_data import ExpandedProblem
from strips_learn.policy_learning.tuple_graphs import TupleGraphs, iterate_distance_layers
from strips_learn.utils.bit_matrices import build_row_bitsets
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.deadline import Deadline

POSITIVE, INCREASES, DECREASES = 1, 2, 4
"""The flags of one feature in a signature."""

type ProblemState = tuple[ExpandedProblem, int]
type StatePair = tuple[ExpandedProblem, int, int]
type Signature = tuple[int, ...]
type Witness = list[list[int]]
"""Groups of pair variables. The clauses are unsatisfiable unless a feature separates two pairs of a group."""

_FEATURE_BLOCK_SIZE = 4096


class SubgoalChoice(NamedTuple):
    """One subgoal of a state, as the bitsets of the pairs that must be good and that must not be good."""

    good_pairs: int
    bad_pairs: int


class PairConstraints:
    """CNF clauses. Each variable, from 1, is auxiliary or states that its entry of `pairs` is good."""

    def __init__(self) -> None:
        self.clauses: list[tuple[int, ...]] = []
        self.variable_count = 0
        self.pairs: dict[int, StatePair] = {}
        self.choices: list[list[SubgoalChoice]] = []
        """The alternative subgoals of each state that requires one."""
        self._variables: dict[StatePair, int] = {}
        self._roots: set[ProblemState] = set()
        self._evaluator: _SignatureEvaluator | None = None
        self._signatures: dict[Expression, list[int]] = {}

    def add_violation(
        self, problem: ExpandedProblem, violation: Violation, tuple_graphs: TupleGraphs | None
    ) -> None:
        """Add clauses that exclude all rules with `violation`."""
        if violation.status is ProblemStatus.CYCLE:
            self.clauses.append(tuple(-self._get_pair_variable(problem, *step) for step in violation.steps))
        elif (problem, violation.root) not in self._roots:
            self._roots.add((problem, violation.root))
            self._require_subgoal(problem, violation.root, tuple_graphs)

    def compute_signatures(self, features: Sequence[Expression]) -> list[Signature]:
        """Return the signature of each of `pairs` under `features`."""
        self._evaluator = self._evaluator or _SignatureEvaluator(list(self.pairs.values()))
        for feature in features:
            if feature not in self._signatures:
                self._signatures[feature] = self._evaluator.compute_signatures([feature])[0].tolist()
        rows = [self._signatures[feature] for feature in features]
        return list(zip(*rows, strict=True)) if rows else [()] * len(self.pairs)

    def _require_subgoal(self, problem: ExpandedProblem, root: int, tuple_graphs: TupleGraphs | None) -> None:
        """Require a good successor or tuple of `root`, with no good pair nearer and no good dead end."""
        max_depth = problem.goal_distances[root] if tuple_graphs else 1
        layers = list(islice(iterate_distance_layers(problem, root), max_depth))
        subgoal_sets_by_depth = [[frozenset([node]) for node in layers[0]]]
        if tuple_graphs:
            deeper_sets = islice(tuple_graphs.enumerate_subgoal_sets(root, layers), 1, None)
            subgoal_sets_by_depth += filter(None, deeper_sets)
        depth_guard: tuple[int, ...] = ()
        choices: list[SubgoalChoice] = []
        bad_pairs = 0
        for depth, (layer, subgoal_sets) in enumerate(zip(layers, subgoal_sets_by_depth, strict=False), 1):
            dead_ends = {node for node in layer if problem.goal_distances[node] is None}
            dead_end_variables = [self._get_pair_variable(problem, root, node) for node in sorted(dead_ends)]
            self.clauses += [(*depth_guard, -pair) for pair in dead_end_variables]
            bad_pairs |= build_bitset(dead_end_variables)
            subgoal_literals = []
            for nodes in filter(dead_ends.isdisjoint, subgoal_sets):
                good_variables = [self._get_pair_variable(problem, root, node) for node in nodes]
                choices.append(SubgoalChoice(build_bitset(good_variables), bad_pairs))
                subgoal_literals.append(self._encode_conjunction(good_variables))
            if depth == len(subgoal_sets_by_depth):
                self.clauses.append((*depth_guard, *subgoal_literals))
            else:
                is_deeper = self._create_variable()
                self.clauses.append((*depth_guard, *subgoal_literals, is_deeper))
                layer_variables = [
                    self._get_pair_variable(problem, root, node) for node in layer if node not in dead_ends
                ]
                self.clauses += [(-is_deeper, -pair) for pair in layer_variables]
                bad_pairs |= build_bitset(layer_variables)
                depth_guard = (-is_deeper,)
        self.choices.append(choices)

    def _encode_conjunction(self, good_variables: list[int]) -> int:
        if len(good_variables) == 1:
            return good_variables[0]
        conjunction = self._create_variable()
        self.clauses += [(-conjunction, variable) for variable in good_variables]
        return conjunction

    def _get_pair_variable(self, problem: ExpandedProblem, source: int, target: int) -> int:
        pair = problem, source, target
        if pair not in self._variables:
            self._variables[pair] = self._create_variable()
            self.pairs[self.variable_count] = pair
            self._evaluator, self._signatures = None, {}
        return self._variables[pair]

    def _create_variable(self) -> int:
        self.variable_count += 1
        return self.variable_count


class SignatureTable:
    """The signatures of all pairs under a growing list of `features`, as three bitsets per pair."""

    def __init__(self, constraints: PairConstraints, features: Sequence[Expression], deadline: Deadline):
        self._constraints, self._features, self._deadline = constraints, features, deadline
        self._bits: dict[int, list[int]] = {}
        self._evaluated_feature_count = 0
        self.evaluation_count = 0

    def clear(self) -> None:
        """Discard all rows. Call this after replacing the features."""
        self._bits.clear()
        self._evaluated_feature_count = 0

    def find_separating_features(self, witness: Witness) -> int:
        """Return the bitset of the features that distinguish two pairs of a group of `witness`."""
        self._ensure_rows(chain(*witness))
        separating = 0
        for first, *remaining in witness:
            positive, increasing, decreasing = self._bits[first]
            for row in map(self._bits.__getitem__, remaining):
                separating |= positive ^ row[0] | increasing ^ row[1] | decreasing ^ row[2]
        return separating

    def get_feature_changes(self, variable: int) -> tuple[int, int]:
        """Return the bitsets of the features that increase and that decrease in the pair `variable`."""
        self._ensure_rows([variable])
        return self._bits[variable][1], self._bits[variable][2]

    def _ensure_rows(self, variables: Iterable[int]) -> None:
        if self._evaluated_feature_count < len(self._features):
            self._fill_rows(list(self._bits), self._evaluated_feature_count)
            self._evaluated_feature_count = len(self._features)
        if any(variable not in self._bits for variable in variables):
            missing = [variable for variable in self._constraints.pairs if variable not in self._bits]
            self._fill_rows(missing, 0)

    def _fill_rows(self, variables: list[int], start: int) -> None:
        if not variables:
            return
        evaluator = _SignatureEvaluator([self._constraints.pairs[variable] for variable in variables])
        rows = [self._bits.setdefault(variable, [0, 0, 0]) for variable in variables]
        self.evaluation_count += len(self._features) - start
        for offset in range(start, len(self._features), _FEATURE_BLOCK_SIZE):
            self._deadline.check("evaluating features")
            block = self._features[offset : offset + _FEATURE_BLOCK_SIZE]
            signatures = np.ascontiguousarray(evaluator.compute_signatures(block).T)
            for index, flag in enumerate((POSITIVE, INCREASES, DECREASES)):
                for row, bits in zip(rows, build_row_bitsets(signatures & flag), strict=True):
                    row[index] |= bits << offset


def build_batch(states: Iterable[ProblemState]) -> tuple[StateBatch, dict[ProblemState, int]]:
    """Return `states` as a batch, and the index of each state in it."""
    ordered = sorted(states, key=lambda state: (state[0].name, state[1]))
    groups = groupby(ordered, key=lambda state: state[0])
    batch = StateBatch(
        [(problem.context, [problem.states[node] for _, node in group]) for problem, group in groups]
    )
    return batch, {state: index for index, state in enumerate(ordered)}


class _SignatureEvaluator:
    def __init__(self, pairs: Sequence[StatePair]):
        states = {(problem, node) for problem, *nodes in pairs for node in nodes}
        self._batch, state_to_index = build_batch(states)
        self._sources = np.array([state_to_index[problem, source] for problem, source, _ in pairs], np.intp)
        self._targets = np.array([state_to_index[problem, target] for problem, _, target in pairs], np.intp)

    def compute_signatures(self, features: Sequence[Expression]) -> np.ndarray:
        """Return a matrix of flags with a row per feature and a column per pair."""
        values = self._batch.evaluate_features(features)
        before, after = values[:, self._sources], values[:, self._targets]
        increases, decreases = (after > before).view("u1"), (after < before).view("u1")
        return (before > 0).view("u1") | increases * INCREASES | decreases * DECREASES
