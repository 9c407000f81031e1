"""Learning policies and sketches: Max-SAT by implicit hitting sets, with clauses from counterexamples.

The cheapest feature set that hits all cores is tested. If the constraints are unsatisfiable with it, the
refutation yields a new core. Otherwise the rules are checked on every problem in order of size, and their
violations become clauses. The pool grows whenever that costs no more than the search so far. Effort is
counted, not timed, so runs are reproducible. After a fixed effort, or two thirds of the time limit, features
are taken from a ranking or selected greedily, and then improved by local search.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, combinations, islice

from strips_learn.errors import OutOfTime, Refuted
from strips_learn.model.expression import Expression
from strips_learn.model.rules import Rules, build_named_rules
from strips_learn.policy_learning.equivalence_classes import PairClassSolver
from strips_learn.policy_learning.feature_cores import FeatureCores
from strips_learn.policy_learning.feature_ranking import RankingBeamSearch, build_ranking_rules
from strips_learn.policy_learning.pair_constraints import PairConstraints, ProblemState, Witness
from strips_learn.policy_learning.results import ProblemStatus, SketchResult
from strips_learn.policy_learning.rule_simulation import RuleSimulation, Violation
from strips_learn.policy_learning.training_data import TrainingData
from strips_learn.policy_learning.tuple_graphs import TupleGraphs
from strips_learn.solvers.hitting_set import HittingSetEnumerator
from strips_learn.utils.bitsets import build_bitset, find_lowest_bit
from strips_learn.utils.deadline import Deadline

MAX_VIOLATIONS_PER_ROUND = 6
MAX_STRENGTHENING_ATTEMPTS = 6
"""The number of features tested as additions to a refuted set."""
MAX_REPAIR_ATTEMPTS = 400
"""The number of features tested as single additions that let Sieve prove termination."""

MAX_EXAMPLE_PAIRS = 4000
"""The pair count up to which states that are not counterexamples are added to guide the ranking search."""
MAX_GREEDY_POOL_SIZE = 40_000

# Efforts are in units of about a microsecond.
INITIAL_GROWTH_EFFORT = 150_000
EFFORT_PER_FEATURE = 60
EXACT_EFFORT_LIMIT = 25_000_000
PROOF_EFFORT_LIMIT = 2_000_000
RANKING_EFFORT_LIMIT = 20_000_000
IMPROVEMENT_EFFORT_LIMIT = 20_000_000


class SketchLearner:
    def __init__(
        self,
        training_data: TrainingData,
        width: int,
        max_complexity: int,
        deadline: Deadline,
        progress: Callable[[str], None],
    ):
        self._training_data, self._width, self._max_complexity = training_data, width, max_complexity
        self._deadline, self._progress = deadline, progress
        self._constraints = PairConstraints()
        self._cores = FeatureCores(training_data, self._constraints, deadline)
        self._hitting_sets = HittingSetEnumerator(self._cores.costs, self._cores.core_bitsets, deadline)
        self._get_tuple_graphs = cache(lambda problem: TupleGraphs(problem, width) if width else None)
        self._best_rules: Rules | None = None
        self._terminates = False
        self._is_simplest = False
        self._is_incomplete = False
        """Whether the search for terminating rules reached its round limit for some feature set."""
        self._solving_effort = 0
        self._effort_limit = EXACT_EFFORT_LIMIT

    def learn(self) -> SketchResult:
        """Raise Refuted if the pool is insufficient. At the deadline or Ctrl-C, return any rules found."""
        try:
            self._add_counterexamples(Rules((), (), ()), terminates=True)
            if self._try_features([]):
                self._is_simplest = True
                self._repair_termination()
            self._search_exactly()
            if not self._terminates:
                self._search_rankings()
            if self._best_rules is None:
                self._search_greedily()
        except OutOfTime as error:
            if self._best_rules is None:
                raise OutOfTime(f"{error}; {self._describe_pool()}") from None
        except KeyboardInterrupt:
            if self._best_rules is None:
                raise
        assert self._best_rules is not None
        problems = self._training_data.problems
        trained_on = {problem for problem, _, _ in self._constraints.pairs.values()}
        return SketchResult(
            self._best_rules,
            self._training_data.vocabulary.domain,
            self._width,
            self._terminates,
            self._is_simplest and not (self._terminates and self._is_incomplete),
            len(self._cores.features),
            self._cores.complexity_bound,
            tuple(problem.name for problem in problems),
            sum(len(problem.states) for problem in problems),
            tuple(problem.name for problem in problems if problem in trained_on),
            {str(reason): names for reason, names in self._training_data.skipped.items()},
        )

    @property
    def _effort(self) -> int:
        return self._solving_effort + 3 * self._hitting_sets.node_count + 8 * self._cores.evaluation_count

    def _has_exceeded_time_fraction(self, fraction: float) -> bool:
        """Return whether `fraction` of the time limit has elapsed with no rules found."""
        elapsed = self._deadline.elapsed
        return self._best_rules is None and elapsed > fraction * (elapsed + self._deadline.remaining)

    def _search_exactly(self) -> None:
        """Test feature sets in order of total complexity."""
        cores, budget = self._cores, 0
        while not (self._best_rules and self._terminates and self._best_rules.complexity <= budget + 1):
            budget += 1
            if self._grow_pool(budget):
                budget = 0
                continue
            if cores.is_insufficient and budget > cores.complexity_bound:
                return
            self._progress(f"{len(cores.features):,} features, total complexity {budget}")
            for indices in self._hitting_sets.enumerate_within_budget(budget):
                if indices is not None and self._try_features([cores.features[index] for index in indices]):
                    self._is_simplest = True
                    if self._terminates:
                        return
                    self._repair_termination()
                    budget = 0
                    break
                if self._has_exceeded_time_fraction(2 / 3) or self._effort > self._effort_limit:
                    return
        self._is_simplest = True

    def _search_rankings(self) -> None:
        """Search for a ranking of features, adding the counterexamples of each one to the constraints."""
        cores, states = self._cores, self._constraints.choices
        limit = self._effort + RANKING_EFFORT_LIMIT
        sample = self._training_data.sample_states()
        examples = ((problem, node) for problem, node in sample if problem.goal_distances[node])

        def is_exhausted(additional_effort: int = 0) -> bool:
            return self._effort + additional_effort >= limit or self._has_exceeded_time_fraction(5 / 6)

        while not is_exhausted():
            self._progress(f"{len(cores.features):,} features, measuring progress in {len(states):,} states")
            beam_search = RankingBeamSearch(cores.costs, cores.get_feature_changes, states, self._deadline)
            ranking = beam_search.find_ranking(is_exhausted)
            self._solving_effort += beam_search.effort
            if ranking is None:
                if self._best_rules or is_exhausted():
                    return
                # With few states, features that overfit them displace true progress measures from the beam.
                if not self._require_subgoals(examples):
                    if not self._can_grow_pool or is_exhausted(cores.expected_growth * EFFORT_PER_FEATURE):
                        return
                    self._regenerate_pool(cores.complexity_bound + 1)
                continue
            features = [cores.features[measure.feature] for measure in ranking]
            boolean_flags = [feature.is_boolean for feature in features]
            rules = build_named_rules(features, build_ranking_rules(ranking, boolean_flags))
            if self._accept_rules(rules, terminates=True):
                self._simplify_rules()
                return

    def _require_subgoals(self, states: Iterator[ProblemState]) -> bool:
        """Require subgoals for `states` until the pair count doubles, and return whether it grew."""
        pairs = self._constraints.pairs
        initial_count = len(pairs)
        while len(pairs) < min(2 * initial_count, MAX_EXAMPLE_PAIRS) and (state := next(states, None)):
            problem, node = state
            self._constraints.add_violation(
                problem, Violation(ProblemStatus.STUCK, node), self._get_tuple_graphs(problem)
            )
        return len(pairs) > initial_count

    def _search_greedily(self) -> None:
        """Add a feature from each new core until rules exist."""
        cores = self._cores
        if len(cores.features) > MAX_GREEDY_POOL_SIZE and not cores.is_insufficient:
            cores.regenerate_pool(cores.costs[MAX_GREEDY_POOL_SIZE] - 1)
        features: list[Expression] = []
        while not self._try_features(features):
            self._progress(f"{len(cores.features):,} features, choosing greedily: {len(features)} so far")
            if cores.is_insufficient:
                features = []
                while cores.is_insufficient:
                    self._grow_pool(0)
            else:
                index = self._hitting_sets.select_greedy_element(cores.core_bitsets[-1])
                features.append(cores.features[index])
        self._simplify_rules()
        if not self._terminates:
            self._repair_termination()

    def _simplify_rules(self) -> None:
        self._effort_limit = self._effort + IMPROVEMENT_EFFORT_LIMIT
        while self._improve_rules():
            pass

    def _improve_rules(self) -> bool:
        """Replace up to three features of the best rules by a cheaper set. Return True on success."""
        assert self._best_rules
        cores = self._cores
        self._progress(f"simplifying rules of total complexity {self._best_rules.complexity}")
        best = sorted(map(cores.feature_to_index.__getitem__, self._best_rules.features), reverse=True)
        for dropped in chain(*(combinations(best, size) for size in (1, 2, 3))):
            kept = [index for index in best if index not in dropped]
            budget = min(sum(cores.costs[index] for index in dropped) - 1, cores.complexity_bound + 2)
            kept_bitset = build_bitset(kept)
            kept_only = [kept] if all(core & kept_bitset for core in cores.core_bitsets) else []
            limit = min(self._effort_limit, self._effort + IMPROVEMENT_EFFORT_LIMIT // 20)
            for indices in chain(
                kept_only,
                *(self._hitting_sets.enumerate_within_budget(cost, kept) for cost in range(1, budget + 1)),
            ):
                if self._effort > limit:
                    break
                if indices is not None and self._try_features([cores.features[index] for index in indices]):
                    return True
        return False

    def _grow_pool(self, budget: int) -> bool:
        """Grow the pool if it is insufficient or growth is cheap. Raise Refuted if it must and cannot."""
        cores = self._cores
        can_grow = self._can_grow_pool
        remaining_effort = self._effort_limit - self._effort
        available_effort = remaining_effort if self._best_rules else INITIAL_GROWTH_EFFORT + self._effort // 2
        is_affordable = cores.expected_growth * EFFORT_PER_FEATURE <= available_effort
        must_grow = cores.is_insufficient and self._best_rules is None
        if not (must_grow or (can_grow and is_affordable and budget > cores.complexity_bound)):
            return False
        self._regenerate_pool(cores.complexity_bound + can_grow)
        return True

    @property
    def _can_grow_pool(self) -> bool:
        return self._cores.complexity_bound < self._max_complexity and self._cores.can_grow

    def _regenerate_pool(self, bound: int) -> None:
        self._progress(f"generating features of complexity {bound}")
        if not self._cores.regenerate_pool(bound):
            description = f"sketch of width {self._width}" if self._width else "policy"
            raise Refuted(f"the pool has no {description}: {self._describe_pool()}")

    def _try_features(self, features: Sequence[Expression]) -> bool:
        """Return whether `features` yield new best rules. If not, add a core that excludes them."""
        is_provable = True
        while True:
            solver = self._create_class_solver(features)
            if (witness := solver.find_witness()) is not None:
                self._cores.add_witness(self._strengthen_witness(features, witness))
                return False
            # More clauses cannot make termination provable.
            terminating_rules = solver.find_terminating_rules(self._deadline) if is_provable else None
            is_provable = terminating_rules is not None or solver.is_incomplete
            self._solving_effort += solver.sieve_effort
            self._is_incomplete |= solver.is_incomplete
            cost, best = sum(feature.complexity for feature in features), self._best_rules
            if terminating_rules is None and best and (self._terminates or cost >= best.complexity):
                self._cores.exclude_features(features)
                return False
            self._solving_effort += 2000
            rule_list = solver.find_rules(self._deadline) if terminating_rules is None else terminating_rules
            rules = build_named_rules(features, rule_list)
            if self._accept_rules(rules, terminates=terminating_rules is not None):
                return True

    def _accept_rules(self, rules: Rules, terminates: bool) -> bool:
        """Store `rules` as the best unless they have counterexamples, and return whether they were stored."""
        if self._add_counterexamples(rules, terminates):
            return False
        self._best_rules, self._terminates, self._is_simplest = rules, terminates, False
        return True

    def _create_class_solver(self, features: Sequence[Expression]) -> PairClassSolver:
        self._deadline.check("choosing features")
        self._solving_effort += 200 + len(self._constraints.clauses) + len(self._constraints.pairs)
        return PairClassSolver(self._constraints, features)

    def _strengthen_witness(self, features: Sequence[Expression], witness: Witness) -> Witness:
        """Return a witness that also refutes some cheap features of its core, which shrinks the core."""
        untried = self._cores.find_separating_features(witness)
        for _ in range(MAX_STRENGTHENING_ATTEMPTS):
            if not untried:
                break
            extended = [*features, self._cores.features[find_lowest_bit(untried)]]
            untried &= untried - 1
            if (stronger := self._create_class_solver(extended).find_witness()) is not None:
                features, witness = extended, stronger
                untried &= self._cores.find_separating_features(witness)
        return witness

    def _repair_termination(self) -> None:
        """Search for terminating rules with one more feature, and set the effort limit for simpler ones."""
        assert self._best_rules
        self._progress("looking for rules that provably terminate")
        self._cores.exclude_features(features := self._best_rules.features)
        self._effort_limit = self._effort + PROOF_EFFORT_LIMIT
        while len(self._cores.features) < MAX_REPAIR_ATTEMPTS and self._grow_pool(self._max_complexity):
            pass
        for extra in self._cores.features[:MAX_REPAIR_ATTEMPTS]:
            if self._effort > self._effort_limit or (
                extra not in features and self._try_features([*features, extra])
            ):
                break
        self._effort_limit = self._effort + PROOF_EFFORT_LIMIT // (2 if self._terminates else 1)

    def _add_counterexamples(self, rules: Rules, terminates: bool) -> bool:
        """Add the violations of `rules` in the smallest problem that has any, and return whether one has."""
        for problem in self._training_data.problems:
            tuple_graphs = self._get_tuple_graphs(problem)
            simulation = RuleSimulation(problem, rules, [tuple_graphs] if tuple_graphs else [])
            cycles = () if terminates else simulation.find_cycles()
            violations = chain(simulation.find_violations(problem.alive_nodes, self._deadline), cycles)
            counterexamples = list(islice(violations, MAX_VIOLATIONS_PER_ROUND))
            self._solving_effort += 200 + len(problem.states) + 5 * len(simulation.subgoals)
            for violation in counterexamples:
                self._constraints.add_violation(problem, violation, tuple_graphs)
            if counterexamples:
                return True
        return False

    def _describe_pool(self) -> str:
        cores = self._cores
        pool = f"the {len(cores.features):,} features of complexity up to {cores.complexity_bound}"
        if cores.is_insufficient:
            return f"{pool} are too weak. {cores.describe_indistinguishable_pairs()}"
        return f"{pool} may be enough"
