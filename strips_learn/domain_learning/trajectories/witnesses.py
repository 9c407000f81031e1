"""Selecting the parameters that only preconditions have, such as the key that opens a door.

A seed is the atom that introduces a candidate parameter, and its chain has the seeds that it depends on. An
option is a test, which is any literal, with the chains of its parameters. Options are selected greedily.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.lifting.alignment import ActionSteps
from strips_learn.domain_learning.lifting.groups import (
    StepGroup,
    find_common_literals,
    renumber_literals,
)
from strips_learn.domain_learning.lifting.joins import Bindings, Join
from strips_learn.domain_learning.lifting.step_table import UNBOUND, LiftedLiteral
from strips_learn.domain_learning.trajectories.evidence import (
    ActionSampler,
    compute_evidence,
    compute_negative_cost,
    count_origins,
    select_sample,
)
from strips_learn.domain_learning.trajectories.preconditions import Hypothesis
from strips_learn.domain_learning.trajectories.saturation import compute_parameter_cost, saturate_group

MAX_WITNESSES = 6
MAX_ROWS = 400
HEADER_COST_FACTOR = 0.25
FAILURE_EVIDENCE = 10.0
"""For each failed action that no other precondition forbids."""

type Chain = frozenset[LiftedLiteral]


class PredicateUsage(NamedTuple):
    """What other actions imply about the predicates."""

    core_predicates: set[str]
    """Those that some precondition applies to logged or changed objects."""
    hypotheses: Sequence[tuple[Hypothesis, int]]
    """The schemas of more frequent actions, with their numbers of distinct steps."""

    def collect_explained(self, step_count: int, min_trusted_steps: int) -> set[str]:
        """Return the predicates that have a use: for a rare action, also those of trusted schemas."""
        return self.core_predicates | {
            literal.predicate
            for hypothesis, count in self.hypotheses
            for literal in hypothesis.preconditions
            if literal.positive and step_count < min_trusted_steps <= count
        }

    def collect_shared(self, group: StepGroup) -> set[str]:
        """Return the predicates of the witnesses of those schemas that change the same ones as `group`."""
        changed = {effect.predicate for effect in group.effects}
        return {
            literal.predicate
            for (other, preconditions, _), _ in self.hypotheses
            if changed == {effect.predicate for effect in other.effects}
            for literal in preconditions
            if literal.positive and max(literal.indices, default=-1) >= other.core_width
        }


class _Result(NamedTuple):
    gain: float
    """The evidence minus the cost."""
    has_evidence: bool
    literals: Chain


class WitnessSelector:
    """Extends `group`, which has `step_count` distinct steps, within the header of `action`."""

    def __init__(
        self,
        sampler: ActionSampler,
        group: StepGroup,
        step_count: int,
        usage: PredicateUsage,
        action: ActionSteps,
    ):
        self._sampler, self._table, self._config = sampler, sampler.table, sampler.config
        self._action = action
        self._explained = usage.collect_explained(step_count, self._config.min_trusted_steps)
        self._shared = usage.collect_shared(group)
        # A header shows that further parameters exist, and limits their number.
        self._parameter_cost_factor = 1 if action.header is None else HEADER_COST_FACTOR
        self._weight = sampler.discount_steps(step_count)
        self._core_group = group
        self._group, self._chains = saturate_group(sampler, group)
        self._literals = find_common_literals(self._table, self._group)
        self._chosen: Chain = frozenset()
        self._anchors = [*range(group.width), *filter(self._is_state_variable, self._chains)]
        self._options = self._list_options()
        test_count = sum(
            test.positive and test not in chain for chain, tests in self._options.items() for test in tests
        )
        self._multiplicity_cost = self._config.multiplicity_cost * math.log(1 + test_count)

    def _list_columns(self, literals: Iterable[LiftedLiteral]) -> list[int]:
        return sorted({index for literal in literals for index in literal.indices if index in self._chains})

    def _list_key_positions(self, seed: LiftedLiteral) -> tuple[int, ...]:
        """Return the positions of the columns that `seed` does not introduce."""
        chain = self._chains[max(seed.indices)]
        return tuple(
            position for position, index in enumerate(seed.indices) if self._chains.get(index) != chain
        )

    def _is_state_variable(self, column: int) -> bool:
        """Return whether `column` is the value of a global variable, such as the position of the only
        robot.
        """
        table, nodes = self._table, self._sampler.nodes[:64]
        seed, *others = self._chains[column]
        return (
            not others
            and seed.predicate in table.deleted
            and len(seed.indices) == 1
            and table.is_functional(seed.predicate, ())
            and len(table.list_true_tuples(seed.predicate, nodes)[0]) == len(nodes)
        )

    def _is_anchored(self, literals: Chain) -> bool:
        """Return whether each of `literals` is connected through the others to a core column or a
        variable.
        """
        columns, pending = set(self._anchors), set(literals)
        while linked := {literal for literal in pending if not columns.isdisjoint(literal.indices)}:
            columns.update(*(literal.indices for literal in linked))
            pending -= linked
        return not pending

    def _list_options(self) -> dict[Chain, list[LiftedLiteral]]:
        """Return the tests of each chain. Negative literals of the core compete under the empty chain."""
        options = defaultdict(list)
        for test in self._literals:
            chain = frozenset[LiftedLiteral]().union(*(self._chains.get(index, ()) for index in test.indices))
            if not chain:
                is_option = not test.positive
            elif test.predicate == "=" or (not test.positive and len(chain) > 2):
                is_option = False
            else:
                is_option = (chain == {test} and len(test.indices) == 1) or self._is_anchored(chain | {test})
            if is_option:
                options[chain].append(test)
        return options

    def _fits_limits(self, literals: Chain) -> bool:
        columns = self._list_columns(literals)
        types = [self._group.types[column] for column in columns]
        core_types = self._core_group.types[self._table.constant_count :]
        return len(columns) <= MAX_WITNESSES and self._action.fits_header([*core_types, *types])

    def _compute_costs(self, chain: Chain, tests: Sequence[LiftedLiteral]) -> np.ndarray:
        config, new_seeds = self._config, chain - self._chosen
        if not chain:
            return np.array([compute_negative_cost(self._sampler, self._group, test) for test in tests])
        chain_cost = self._parameter_cost_factor * sum(
            compute_parameter_cost(self._sampler, seed.predicate, self._list_key_positions(seed))
            for seed in sorted(new_seeds)
        )
        seed_predicates = {seed.predicate for seed in new_seeds}
        costs = []
        for test in tests:
            is_fluent = test.predicate in self._table.fluents
            if not test.positive:
                cost = self._multiplicity_cost + config.negative_cost + config.property_cost
            elif test in chain:
                is_plain = (is_fluent and len(chain) == 1) or len(self._list_key_positions(test)) > 1
                cost = config.fluent_cost if is_plain else config.property_cost
            elif len(set(test.indices)) > 1:
                cost = self._multiplicity_cost + (config.fluent_cost if is_fluent else config.static_cost)
            else:
                cost = self._multiplicity_cost + config.property_cost
            predicates = seed_predicates | {test.predicate} if test.positive else seed_predicates
            if not predicates <= self._explained and self._is_anchored(chain | {test}):
                cost -= config.unused_predicate_bonus
            if test.positive and predicates <= self._shared:
                cost = min(cost, config.fluent_cost)
            if not predicates.isdisjoint(self._table.consumables):
                cost += config.property_cost
            costs.append(chain_cost + cost)
        return np.array(costs)

    def _evaluate_option(self, chain: Chain, rows: Bindings, is_failure: np.ndarray) -> _Result:
        """Return the result of the best test of `chain`, on the `rows` that the chosen literals allow."""
        tests, required = self._options[chain], self._chosen | chain
        costs = self._compute_costs(chain, tests)
        row_origins = np.unique(rows.origins)
        failure_count = is_failure[row_origins].sum()
        if not failure_count and compute_evidence(self._weight, len(row_origins), 0) <= costs.min():
            return _Result(0, True, required)
        # The join copies rows, so it gets only the columns that it needs.
        columns = sorted({index for literal in (*chain, *tests) for index in literal.indices})
        unbound = [position for position, column in enumerate(columns) if rows.terms[0, column] == UNBOUND]
        types = [self._group.types[column] for column in columns]
        join = Join(self._table, types, unbound, renumber_literals(sorted(chain - self._chosen), columns))
        origins, nodes, terms = join.find_all(rows._replace(terms=rows.terms[:, columns]))
        holds = self._table.evaluate_literals(nodes, terms, renumber_literals(tests, columns))
        own_failures = is_failure[origins]
        action_counts = count_origins(origins[~own_failures], holds[~own_failures])
        # A static relation with one key only names an object, so only a test of that object has evidence.
        is_definition = any(
            len(self._list_key_positions(seed)) == 1 and seed.predicate not in self._table.fluents
            for seed in chain - self._chosen
        )
        base_count = (
            len(np.unique(origins[~own_failures])) if is_definition else len(row_origins) - failure_count
        )
        evidence = compute_evidence(self._weight, base_count, action_counts)
        evidence += FAILURE_EVIDENCE * (
            failure_count - count_origins(origins[own_failures], holds[own_failures])
        )
        gains = np.where(evidence > 0, evidence - costs, 0)
        best = int(gains.argmax())
        return _Result(gains[best], evidence.any(), required | {tests[best]})

    def select_witnesses(self, failures: Bindings) -> tuple[StepGroup, list[LiftedLiteral]]:
        """Return the group with the parameters that have evidence or forbid `failures`, and their
        literals.
        """
        core = [
            literal for literal in self._literals if literal.positive and not self._list_columns([literal])
        ]
        actions = self._sampler.sample_actions(
            self._core_group, [literal for literal in core if literal.predicate != "="]
        )[0]
        actions, failures = (
            part.select_rows(select_sample(np.arange(len(part.nodes)), MAX_ROWS))
            for part in (actions, failures)
        )
        _, nodes, terms = Bindings.concatenate_rows([actions, failures])
        rows, is_failure = (
            Bindings.create(nodes, terms, self._group.width),
            np.arange(len(nodes)) >= len(actions.nodes),
        )
        results: dict[Chain, _Result] = {}
        pending = list(self._options)
        while len(rows.nodes):
            for chain in pending:
                results.pop(chain, None)
                if self._fits_limits(self._chosen | chain):
                    results[chain] = self._evaluate_option(chain, rows, is_failure)
            best = max(results.values(), key=lambda result: result.gain, default=None)
            if not best or best.gain <= 0:
                break
            added, self._chosen = best.literals - self._chosen, best.literals
            unbound = [column for column in self._list_columns(added) if rows.terms[0, column] == UNBOUND]
            rows = Join(self._table, self._group.types, unbound, sorted(added)).find_all(rows)
            # A gain rarely grows, unless a part of the chain has just been paid for.
            pending = [
                chain
                for chain, result in results.items()
                if result.gain > 0 or (result.has_evidence and chain & added)
            ]
        self._add_marginal_seeds()
        columns = [*range(self._core_group.width), *self._list_columns(self._chosen)]
        required = sorted(literal for literal in self._chosen if self._list_columns([literal]))
        return self._group.select_columns(columns), renumber_literals(required, columns)

    def _add_marginal_seeds(self) -> None:
        """Add conditions such as "some hand holds it" and "some hand is empty" that hold in few states.

        A planner may never visit a state in which only such a precondition fails.
        """
        table, group, generator = self._table, self._group, np.random.default_rng(0)
        indices = generator.integers(len(group.steps), size=MAX_ROWS)
        trajectories = table.step_to_trajectory[group.steps[indices]]
        nodes = generator.integers(table.node_starts[trajectories], table.node_starts[trajectories + 1])
        rows = Bindings.create(nodes, group.terms[indices, : self._core_group.width], group.width)
        seeds = {seed for chain in self._chains.values() if len(chain) == 1 for seed in chain}
        for seed in sorted(seeds - self._chosen):
            keys = self._list_key_positions(seed)
            if (
                seed.predicate in table.deleted
                and len(seed.indices) == len(keys) + 1
                and table.is_functional(seed.predicate, keys) == bool(keys)
                and self._fits_limits(self._chosen | {seed})
            ):
                matches = Join(table, group.types, self._list_columns([seed]), [seed]).find_first(rows)
                evidence = compute_evidence(self._weight, MAX_ROWS, len(matches.nodes))
                if evidence > self._parameter_cost_factor * self._config.marginal_cost:
                    self._chosen |= {seed}
