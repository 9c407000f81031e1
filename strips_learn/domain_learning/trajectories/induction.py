"""The schemas of one action name, by counterexample-guided induction from a sample of its steps."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.lifting.alignment import ActionSteps
from strips_learn.domain_learning.lifting.effects import check_state_changes, check_targets
from strips_learn.domain_learning.lifting.groups import StepGroup, find_common_literals
from strips_learn.domain_learning.lifting.joins import Bindings
from strips_learn.domain_learning.lifting.step_table import LiftedLiteral
from strips_learn.domain_learning.trajectories.contradictions import (
    create_conflict_error,
    create_effect_error,
)
from strips_learn.domain_learning.trajectories.evidence import ActionSampler, select_negatives, select_sample
from strips_learn.domain_learning.trajectories.preconditions import (
    Hypothesis,
    generate_allowed,
    select_preconditions,
)
from strips_learn.domain_learning.trajectories.witnesses import PredicateUsage, WitnessSelector
from strips_learn.errors import Undecided

COUNTEREXAMPLES_PER_ROUND = 32


class LogProperties(NamedTuple):
    dead_ends: np.ndarray
    """The nodes at which no action may change the state."""
    has_failures: bool
    """Whether some ground action failed. If none did, one that changed nothing counts as applicable."""
    has_inconclusive_failures: bool
    """Whether a bare name both failed and succeeded in one state, so that its failures prove nothing."""
    has_hidden_arguments: bool
    """Whether a bare name may stand for several actions in one state."""
    used_predicates: set[str]
    """The predicates that some precondition applies to logged or changed objects."""


class PreconditionSurvey(NamedTuple):
    predicates: set[str]
    """Those that hold of logged or changed objects before every sampled step."""
    has_negation: bool
    """Whether a negative precondition has strong evidence."""
    has_alternatives: bool
    """Whether a bare name has several outcomes in one state."""


class LearnedSchema(NamedTuple):
    label: str
    header: Mapping[str, str] | None
    hypothesis: Hypothesis
    parameter_indices: list[int]
    """For each column of `terms` after the constants, its position among the parameters."""
    steps: np.ndarray
    """All steps that the schema explains."""
    terms: np.ndarray
    step_count: int
    """The number of distinct steps."""


class _UnexplainedFailure(Exception):
    """No precondition forbids the action of `step`, or of a dead end if it is negative."""

    def __init__(self, step: int, successful_step: int):
        self.step, self.successful_step = step, successful_step


class ActionLearner:
    """Learns the schemas of `action`, with the parameters of its `header` if the signature has one."""

    def __init__(self, sampler: ActionSampler, action: ActionSteps):
        header = action.header
        self.table = table = sampler.table
        self.sampler, self.config, self.action, self.header = sampler, sampler.config, action, header
        is_changing = table.change_counts[action.steps] > 0
        self.successes, self.self_loops = np.flatnonzero(is_changing), np.flatnonzero(~is_changing)
        has_only_constants = max(map(len, table.object_types)) == table.constant_count
        self.is_ground = bool(action.given_count) or header == {} or has_only_constants
        """Whether a step names one ground action, so that it has one outcome in a state."""
        self._has_given_header = action.has_given_header
        self._sample = select_sample(self.successes, self.config.sample_steps)
        self.distinct_count = self._count_distinct(action.steps[self.successes])
        self._counterexamples = self.successes[:0]
        self._given_group: StepGroup | None = None
        self._alignments = self._align_sample() if len(self._sample) else []
        self._hypotheses: dict[Hashable, list[Hypothesis]] = {}
        self._usage = PredicateUsage(set(), [])
        self._dead_ends = np.zeros(0, int)
        self.obeys_self_loops = True

    def _align_sample(self) -> list[list[StepGroup]]:
        """Return the ways to partition the sample into schemas: as one, or as one for each form of change."""
        action, table = self.action, self.table
        group = action.align_given(self._sample)
        self._given_group = (
            group if check_targets(table, group.steps, group.terms, group.effects).all() else None
        )
        if self._given_group:
            return [[group]]
        if self._has_given_header:
            raise create_effect_error(action, self._sample, self.is_ground)
        positions = np.intersect1d(self._sample, self.successes)
        whole, determined_steps = action.align_whole(positions)
        is_determined = len(determined_steps) == len(positions)
        if whole:  # Effects that coincide in most steps suggest that a few steps are of another kind.
            keys = np.sort(table.compute_keys(table.sources[whole.steps], whole.terms, whole.effects))
            is_determined &= (np.diff(keys) == 0).any(axis=1).mean() <= 0.5
        if whole and len(determined_steps):  # Guessed arguments of other steps would hide preconditions.
            is_kept = np.isin(whole.steps, [*determined_steps, *action.steps[self._counterexamples]])
            whole = replace(whole, steps=whole.steps[is_kept], terms=whole.terms[is_kept])
        alignments = [[whole]] if whole and action.fits_header(whole.types[table.constant_count :]) else []
        if self.header is None and (self.is_ground or not (whole and is_determined)):
            alignments += filter(None, [action.align_split(positions)])
        if not alignments:
            raise create_effect_error(action, self._sample, self.is_ground)
        return alignments

    def survey_preconditions(self) -> PreconditionSurvey:
        predicates, has_negation, has_alternatives = set[str](), False, False
        for group in self._alignments[0] if self._alignments else []:
            literals = find_common_literals(self.table, group)
            positives = [literal for literal in literals if literal.positive and literal.predicate != "="]
            predicates.update(literal.predicate for literal in positives)
            weight = self.sampler.discount_steps(self._estimate_step_count(group, self._alignments[0]))
            has_negation |= select_negatives(self.sampler, group, weight, positives, literals)[1]
            if not self.is_ground and not self.table.change_counts.all():
                rows = self._create_rows(self._sample)
                has_alternatives |= any(generate_allowed(self.table, group, literals, [rows]))
        return PreconditionSurvey(predicates, has_negation, has_alternatives)

    def _estimate_step_count(self, group: StepGroup, groups: Sequence[StepGroup]) -> int:
        """Return the number of distinct steps that `group`, one of the alignment `groups`, stands for."""
        return max(
            1, round(self.distinct_count * len(group.steps) / sum(len(other.steps) for other in groups))
        )

    def find_contradictory(self, is_selected: np.ndarray) -> Iterator[int]:
        """Yield the selected trajectories with a failed step at which all common literals hold."""
        trajectories = self.table.step_to_trajectory
        positions = self.self_loops[is_selected[trajectories[self.action.steps[self.self_loops]]]]
        for group in self._alignments[0] if self._alignments and len(positions) else []:
            literals = find_common_literals(self.table, group)
            for batch in generate_allowed(self.table, group, literals, [self._create_rows(positions)]):
                yield from np.unique(trajectories[batch.origins]).tolist()

    def has_failed_steps(self) -> bool:
        """Return whether some step changed nothing although the effects of its action would have."""
        if not len(self.self_loops) or not self.is_ground:
            return False
        if not self._given_group:
            return bool(len(self.successes))
        rows = self._create_rows(self.self_loops)
        return bool(check_state_changes(self.table, rows.nodes, rows.terms, self._given_group.effects).any())

    def _create_rows(self, positions: np.ndarray) -> Bindings:
        steps = self.action.steps[positions]
        return Bindings(steps, self.table.sources[steps], self.action.given_terms[positions])

    def has_inconclusive_failures(self) -> bool:
        sources = self.table.sources[self.action.steps]
        return not self.is_ground and bool(np.isin(sources[self.self_loops], sources[self.successes]).any())

    def learn_schemas(
        self, properties: LogProperties, others: Sequence[LearnedSchema]
    ) -> list[LearnedSchema]:
        """Return schemas that explain every state-changing step, and forbid the failed ones and dead ends.

        `others` are the schemas of more frequent actions.
        """
        if not len(self.successes):
            return []
        self._dead_ends = properties.dead_ends
        self._usage = PredicateUsage(
            properties.used_predicates,
            [(other.hypothesis, other.step_count) for other in others],
        )
        if properties.has_inconclusive_failures and not self.is_ground:
            self.obeys_self_loops = not len(self.self_loops)
        if len(self.self_loops) and self._given_group and self.is_ground and not properties.has_failures:
            self._sample = np.union1d(self._sample, select_sample(self.self_loops, self.config.sample_steps))
            self._alignments = self._align_sample()
        while True:
            try:
                return self._refine_schemas()
            except _UnexplainedFailure as failure:
                if failure.step < 0:
                    raise Undecided(
                        f"no precondition forbids {self.action.label} where an episode terminated without a "
                        "reward; add the cause to the observations, or remove the column terminated"
                    ) from None
                if self.is_ground or not properties.has_hidden_arguments:
                    cause = "no conjunction of observed atoms tells their states apart"
                    steps = failure.successful_step, failure.step
                    raise create_conflict_error(self.action, steps, cause, is_ground=True) from None
                self.obeys_self_loops = False  # The step may have tried other arguments.

    def _refine_schemas(self) -> list[LearnedSchema]:
        counterexamples = self.successes[:0]
        while True:
            hypotheses = self._propose_hypotheses()
            if len(counterexamples):
                counterexamples = self._bind_steps(hypotheses, counterexamples)[1]
            if not len(counterexamples):
                schemas, counterexamples = self._bind_steps(hypotheses, self.successes)
                if not len(counterexamples):
                    return schemas
            if not len(new := np.setdiff1d(counterexamples, self._counterexamples)):
                location = self.table.describe_step(self.action.steps[counterexamples[0]])
                raise Undecided(
                    f"found no schema of {self.action.label} that explains the step at {location}"
                )
            self._counterexamples = np.union1d(
                self._counterexamples, select_sample(new, COUNTEREXAMPLES_PER_ROUND)
            )
            self._sample = np.union1d(self._sample, self._counterexamples)
            self._alignments = self._align_sample()

    def _bind_steps(
        self, hypotheses: Sequence[Hypothesis], positions: np.ndarray
    ) -> tuple[list[LearnedSchema], np.ndarray]:
        """Return the steps that each of `hypotheses` explains, and the `positions` that none does."""
        schemas = []
        for hypothesis in hypotheses:
            group = hypothesis.group
            if len(positions):
                rows = self.action.bind_steps(positions, group.types, group.effects, hypothesis.preconditions)
                steps = self.action.steps[positions[rows.origins]]
                indices = self.action.assign_parameters(group.types[self.table.constant_count :]) or []
                step_count = self._count_distinct(steps)
                schemas.append(
                    LearnedSchema(
                        self.action.label, self.header, hypothesis, indices, steps, rows.terms, step_count
                    )
                )
                positions = np.delete(positions, rows.origins)
        return [schema for schema in schemas if len(schema.steps)], positions

    def _count_distinct(self, steps: np.ndarray) -> int:
        table = self.table
        return len(np.unique(table.sources[steps] * len(table.node_to_trajectory) + table.targets[steps]))

    def _propose_hypotheses(self) -> list[Hypothesis]:
        """Return the schemas of the most likely alignment."""
        options = []
        for groups in self._alignments:
            key = self.obeys_self_loops, *((group.steps.tobytes(), group.effects) for group in groups)
            try:
                if key not in self._hypotheses:
                    self._hypotheses[key] = self._select_preconditions(groups)
                options.append(self._hypotheses[key])
            except _UnexplainedFailure:
                if not options and groups is self._alignments[-1]:
                    raise
        return max(options, key=lambda hypotheses: sum(hypothesis.score for hypothesis in hypotheses))

    def _select_preconditions(self, groups: Sequence[StepGroup]) -> list[Hypothesis]:
        table, action = self.table, self.action
        failures = [self._create_rows(self.self_loops)] if self.obeys_self_loops else []
        if self.is_ground and not self._given_group:  # No other schema or binding may give another outcome.
            failures.append(self._create_rows(self.successes))
        constants = np.tile(np.arange(table.constant_count), (len(self._dead_ends), 1))
        failures.append(Bindings(np.full(len(self._dead_ends), -1), self._dead_ends, constants))
        hypotheses = []
        for group in groups:
            step_count = self._estimate_step_count(group, groups)
            required: list[LiftedLiteral] = []
            unexplained = self._find_unexplained(group, failures)
            if not self._has_given_header and (unexplained or not self.is_ground):
                rows = unexplained or Bindings.create(group.steps[:0], group.terms[:0], group.width)
                selector = WitnessSelector(self.sampler, group, step_count, self._usage, action)
                group, required = selector.select_witnesses(rows)
                unexplained = unexplained and self._find_unexplained(group, failures)
            if unexplained:
                raise _UnexplainedFailure(int(unexplained.origins[0]), int(group.steps[0]))
            hypotheses.append(
                select_preconditions(
                    self.sampler, group, required, step_count, failures, self._has_given_header
                )
            )
        return hypotheses

    def _find_unexplained(self, group: StepGroup, failures: Sequence[Bindings]) -> Bindings | None:
        """Return some of `failures` that even all common literals of `group` allow."""
        if not any(len(part.nodes) for part in failures):
            return None
        return next(
            generate_allowed(self.table, group, find_common_literals(self.table, group), failures), None
        )
