"""Selecting preconditions among the literals that held before every step of a schema."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.lifting.effects import check_state_changes, check_targets
from strips_learn.domain_learning.lifting.groups import StepGroup, find_common_literals
from strips_learn.domain_learning.lifting.joins import Bindings, Join
from strips_learn.domain_learning.lifting.step_table import UNBOUND, LiftedLiteral, StepTable
from strips_learn.domain_learning.trajectories.evidence import (
    ActionSampler,
    compute_evidence,
    count_origins,
    select_negatives,
)
from strips_learn.solvers.hitting_set import HittingSetSolver

MAX_COUNTEREXAMPLES = 512


class Hypothesis(NamedTuple):
    """A schema over the columns of `group`."""

    group: StepGroup
    preconditions: tuple[LiftedLiteral, ...]
    score: float
    """The log-likelihood of its steps minus the cost of its parts, up to a constant."""


def generate_allowed(
    table: StepTable, group: StepGroup, literals: Sequence[LiftedLiteral], failures: Sequence[Bindings]
) -> Iterator[Bindings]:
    """Yield batches of extensions of `failures` that satisfy `literals` and cause an unobserved change.

    An origin in `failures` is a step, whose target is the only observed outcome, or -1 for a dead end.
    """
    for part in failures:
        if len(part.nodes):
            rows = Bindings.create(part.nodes, part.terms, group.width)._replace(origins=part.origins)
            unbound = np.flatnonzero(rows.terms[0] == UNBOUND).tolist()
            rows = rows.select_rows(table.check_types(rows.nodes, rows.terms, group.types))
            for batch in Join(table, group.types, unbound, literals).generate_batches(rows):
                is_wrong = check_state_changes(table, batch.nodes, batch.terms, group.effects)
                is_wrong &= (batch.origins < 0) | ~check_targets(
                    table, batch.origins, batch.terms, group.effects
                )
                if is_wrong.any():
                    yield batch.select_rows(is_wrong)


def select_preconditions(
    sampler: ActionSampler,
    group: StepGroup,
    required: Sequence[LiftedLiteral],
    step_count: int,
    failures: Sequence[Bindings],
    has_header: bool,
) -> Hypothesis:
    """Return the `required` literals, those that have evidence, and those that are needed to forbid
    `failures`.

    The common literals of `group` must forbid all `failures`. `step_count` counts distinct steps.
    """
    table, config = sampler.table, sampler.config
    weight = sampler.discount_steps(step_count)
    candidates = find_common_literals(table, group)
    chosen = [
        literal
        for literal in candidates
        if (literal.positive and literal.predicate != "=") or literal in required
    ]
    if step_count <= config.max_pruning_steps:
        chosen = _prune_positives(sampler, group, weight, chosen, required)
    chosen += _forbid_failures(table, group, chosen, candidates, failures)
    negatives, _, action_count = select_negatives(sampler, group, weight, chosen, candidates)
    chosen += negatives
    score = step_count * math.log(step_count / action_count)
    score -= config.fluent_cost * (len(chosen) + len(group.effects) + group.width) + config.schema_cost
    if not has_header:
        group = _generalize_types(sampler, group, weight, chosen, failures)
    return Hypothesis(group, tuple(chosen), score)


def _prune_positives(
    sampler: ActionSampler,
    group: StepGroup,
    weight: float,
    literals: list[LiftedLiteral],
    required: Sequence[LiftedLiteral],
) -> list[LiftedLiteral]:
    """Remove, by backward elimination, the literals that exclude actions but may have held by accident."""
    config = sampler.config
    # An atom that no action restores is a resource of the action that deletes it.
    foreign = sampler.table.consumables - {effect.predicate for effect in group.effects}
    literals = [literal for literal in literals if literal in required or literal.predicate not in foreign]
    deleted = [effect._replace(positive=True) for effect in group.effects if not effect.positive]
    while soft := [literal for literal in literals if literal not in deleted and literal not in required]:
        hard = [literal for literal in literals if literal not in soft]
        rows = sampler.sample_actions(group, hard, soft)[0]
        violated = ~sampler.table.evaluate_literals(rows.nodes, rows.terms, soft)
        is_allowed = ~violated.any(axis=1, keepdims=True)
        counts = count_origins(rows.origins, np.hstack([is_allowed, violated | is_allowed]))
        evidence = compute_evidence(weight, counts[1:], counts[0])
        links = Counter(frozenset(literal.indices) for literal in literals)
        costs = np.array(
            [
                (config.fluent_cost if literal.predicate in sampler.table.fluents else config.static_cost)
                * (0.2 if len(key := frozenset(literal.indices)) > 1 and links[key] == 1 else 1)
                + config.fluent_cost * (max(literal.indices, default=-1) >= group.core_width)
                for literal in soft
            ]
        )
        deficits = np.where(evidence > 0, np.minimum(costs, config.max_cost_per_step * weight) - evidence, 0)
        if deficits.max() <= 0:
            break
        literals.remove(soft[deficits.argmax()])
    return literals


def _generalize_types(
    sampler: ActionSampler,
    group: StepGroup,
    weight: float,
    preconditions: Sequence[LiftedLiteral],
    failures: Sequence[Bindings],
) -> StepGroup:
    """Give each parameter the most general type that its literals allow, unless a subtype has evidence."""
    table, config = sampler.table, sampler.config
    bounds: dict[int, str] = {}
    for predicate, indices, _ in (*preconditions, *group.effects):
        for column, type_name in zip(indices, table.signature.predicates.get(predicate, ()), strict=False):
            if table.is_subtype(type_name, bounds.setdefault(column, type_name)):
                bounds[column] = type_name
    for column, bound in sorted(bounds.items()):
        if column >= table.constant_count and bound not in (group.types[column], "object"):
            general = replace(group, types=(*group.types[:column], bound, *group.types[column + 1 :]))
            rows = sampler.sample_actions(general, preconditions)[0]
            mask = table.get_type_mask(group.types[column])
            holds = mask[table.node_to_trajectory[rows.nodes], rows.terms[:, column], None]
            evidence = compute_evidence(
                weight, len(np.unique(rows.origins)), count_origins(rows.origins, holds)
            )
            is_accident = 0 < evidence[0] < min(config.subtype_cost, config.max_cost_per_step * weight)
            if is_accident and not next(generate_allowed(table, general, preconditions, failures), None):
                group = general
    return group


def _forbid_failures(
    table: StepTable,
    group: StepGroup,
    chosen: Sequence[LiftedLiteral],
    candidates: Sequence[LiftedLiteral],
    failures: Sequence[Bindings],
) -> list[LiftedLiteral]:
    """Return a cheapest set of further `candidates` that forbids `failures`, as an implicit hitting set."""
    hitting_set: HittingSetSolver[LiftedLiteral] = HittingSetSolver(
        lambda literal: (1, not literal.positive, len(literal.indices))
    )
    added: list[LiftedLiteral] = []
    while allowed := next(generate_allowed(table, group, [*chosen, *added], failures), None):
        rows = allowed.select_rows(slice(MAX_COUNTEREXAMPLES))
        for row in np.unique(~table.evaluate_literals(rows.nodes, rows.terms, candidates), axis=0):
            hitting_set.add_constraint([candidates[column] for column in np.flatnonzero(row)])
        added = hitting_set.solve(table.deadline)
    return added
