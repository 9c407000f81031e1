"""The feature pool and its cores: sets of features of which every solution contains at least one."""

from collections.abc import Collection, Iterable
from itertools import islice

from strips_learn.features.pool_generation import ElementPool, FeaturePool
from strips_learn.model.expression import Expression
from strips_learn.policy_learning.pair_constraints import (
    PairConstraints,
    ProblemState,
    SignatureTable,
    Witness,
    build_batch,
)
from strips_learn.policy_learning.training_data import ExpandedProblem, TrainingData
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.deadline import Deadline

MAX_POOL_SIZE = 200_000
MAX_POOL_BITS = 1 << 31
MAX_WITNESS_STATES = 160
"""The maximum number of witness states added to the sample on which the pool is pruned."""
MAX_SHOWN_GROUPS = 3
_EVALUATIONS_PER_GENERATED_FEATURE = 3


class FeatureCores:
    """`features` is sorted by `costs`, and each of `core_bitsets` is a bitset of feature indices.

    Pruning on a sample can discard a feature that differs from another only in a few states. The pool is
    therefore regenerated whenever it grows, on a sample that includes the states of the smallest cores.
    """

    def __init__(self, training_data: TrainingData, constraints: PairConstraints, deadline: Deadline):
        self._training_data, self._constraints, self._deadline = training_data, constraints, deadline
        self._base_sample = training_data.sample_states()
        self._witnesses: list[Witness] = []
        self._excluded_sets: list[Collection[Expression]] = []
        self._witness_cores: list[int] = []
        self.core_bitsets: list[int] = []
        self.features: list[Expression] = []
        self.costs: list[int] = []
        self._table = SignatureTable(constraints, self.features, deadline)
        self.feature_to_index: dict[Expression, int] = {}
        self._generated_count = 0
        self._reset_pool(set(self._base_sample))

    @property
    def complexity_bound(self) -> int:
        return self._pool.complexity_bound

    @property
    def evaluation_count(self) -> int:
        return self._table.evaluation_count + _EVALUATIONS_PER_GENERATED_FEATURE * self._generated_count

    @property
    def is_insufficient(self) -> bool:
        return 0 in self.core_bitsets

    @property
    def expected_growth(self) -> int:
        """An estimate of the number of features of the next complexity."""
        *_, previous_size, last_size = 1, 1, *(len(level) + 1 for level in self._pool.levels)
        return int(last_size * min(max(last_size / previous_size, 2), 4))

    @property
    def can_grow(self) -> bool:
        batch = self._pool.element_pool.batch
        max_pool_size = min(MAX_POOL_SIZE, MAX_POOL_BITS // (batch.state_count * batch.stride))
        return len(self.features) + self.expected_growth <= max_pool_size

    def find_separating_features(self, witness: Witness) -> int:
        return self._table.find_separating_features(witness)

    def get_feature_changes(self, variable: int) -> tuple[int, int]:
        return self._table.get_feature_changes(variable)

    def add_witness(self, witness: Witness) -> None:
        self._witnesses.append(witness)
        self._witness_cores.append(self._table.find_separating_features(witness))
        self.core_bitsets.append(self._witness_cores[-1])

    def exclude_features(self, features: Collection[Expression]) -> None:
        """Add a core that excludes `features` and all of its subsets."""
        self._excluded_sets.append(features)
        self.core_bitsets.append(self._compute_complement(features))

    def regenerate_pool(self, bound: int) -> bool:
        """Generate the pool up to complexity `bound`, and return whether the bound or the sample changed."""
        required_states = dict.fromkeys(
            self._base_sample + list(islice(self._get_witness_states(), MAX_WITNESS_STATES))
        )
        if required_states.keys() <= self._sample and bound == self.complexity_bound:
            return False
        if not required_states.keys() <= self._sample or bound < self.complexity_bound:
            retained_states = self._sample if bound == self.complexity_bound else set()
            self._reset_pool(required_states.keys() | retained_states)
        while self.complexity_bound < bound:
            self._pool.add_level(self._deadline)
            self.features += self._pool.levels[-1]
            self._generated_count += len(self._pool.levels[-1])
            self.costs += [self.complexity_bound] * len(self._pool.levels[-1])
        self.feature_to_index = {feature: index for index, feature in enumerate(self.features)}
        self._witness_cores = list(map(self._table.find_separating_features, self._witnesses))
        self.core_bitsets[:] = [*self._witness_cores, *map(self._compute_complement, self._excluded_sets)]
        return True

    def describe_indistinguishable_pairs(self) -> str:
        """Describe the pairs of states that no feature distinguishes. Requires `is_insufficient`."""
        if 0 not in self._witness_cores:
            return "The set of all features is insufficient too."
        groups = self._witnesses[self._witness_cores.index(0)]
        lines: list[str] = []
        for group in groups[:MAX_SHOWN_GROUPS]:
            lines.append("nor these:" if lines else "No feature distinguishes these transitions:")
            lines += [
                _describe_transition(*self._constraints.pairs[variable]) for variable in (group[0], group[-1])
            ]
        return "\n".join(lines)

    def _reset_pool(self, sample: set[ProblemState]) -> None:
        vocabulary = self._training_data.vocabulary
        goals = [(name, goal) for (name, _), goal in vocabulary.goals.items()]
        elements = ElementPool(build_batch(sample)[0], vocabulary.arities, vocabulary.domain.constants, goals)
        self._pool = FeaturePool(elements, [name for name, arity in vocabulary.arities.items() if not arity])
        self._sample = sample
        self.feature_to_index = {}
        self.features.clear()
        self.costs.clear()
        self._table.clear()

    def _get_witness_states(self) -> Iterable[ProblemState]:
        order = sorted(range(len(self._witnesses)), key=lambda index: self._witness_cores[index].bit_count())
        groups = (group for index in order for group in self._witnesses[index])
        pairs = (self._constraints.pairs[variable] for group in groups for variable in group)
        return dict.fromkeys((problem, node) for problem, *nodes in pairs for node in nodes)

    def _compute_complement(self, features: Collection[Expression]) -> int:
        indices = [self.feature_to_index[feature] for feature in features if feature in self.feature_to_index]
        return (1 << len(self.features)) - 1 ^ build_bitset(indices)


def _describe_transition(problem: ExpandedProblem, source: int, target: int) -> str:
    suffix = {None: ", a dead end", 0: ", a goal"}.get(problem.goal_distances[target], "")
    state, change = problem.describe_state(source), problem.describe_change(source, target)
    return f"  {problem.name}: from {state} by {change}{suffix}"
