"""From trajectories to a model that reproduces every step."""

import warnings
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from strips_learn.domain_learning.domain_builder import DomainBuilder, IndexedLiteral, Term
from strips_learn.domain_learning.lifting.alignment import group_steps
from strips_learn.domain_learning.lifting.step_table import LiftedLiteral, StepTable
from strips_learn.domain_learning.trajectories.config import DEFAULT_CONFIG, TrajectoryConfig
from strips_learn.domain_learning.trajectories.evidence import ActionSampler
from strips_learn.domain_learning.trajectories.induction import ActionLearner, LearnedSchema, LogProperties
from strips_learn.domain_learning.trajectories.instances import build_instances
from strips_learn.domain_learning.trajectories.plan_execution import execute_actions
from strips_learn.domain_learning.trajectories.replay import list_ground_actions, replay_steps
from strips_learn.domain_learning.trajectories.signatures import assign_types, narrow_types, normalize_names
from strips_learn.domain_learning.trajectories.type_inference import infer_signature
from strips_learn.errors import InputError
from strips_learn.formats.distinct_names import resolve_name_clashes
from strips_learn.formats.schema_names import generate_schema_names
from strips_learn.model import Action, Cost, Domain, Literal, Model, Schema
from strips_learn.model.trajectory import Signature, Trajectory, TrajectoryProof
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.goal_inference import add_goals

METHOD = "trajectories"
MIN_PLAN_STEPS = 8
"""A shorter trajectory with one state is always read as failed actions."""


def learn_from_trajectories(
    trajectories: Sequence[Trajectory],
    signature: Domain | None,
    deadline: Deadline,
    config: TrajectoryConfig = DEFAULT_CONFIG,
) -> Model:
    """Return a model with the name, types, constants, predicates and action headers of `signature`.

    Raises InputError if steps contradict each other or `signature`, Undecided, or OutOfTime.
    """
    if not any(trajectory.sources != trajectory.targets for trajectory in trajectories):
        raise InputError("no step changes the state, so there is nothing to learn", trajectories[0].path)
    trajectories = normalize_names(
        [trajectory for trajectory in trajectories if trajectory.actions], signature
    )
    if signature is None:
        table = StepTable(trajectories, *infer_signature(trajectories), deadline)
    else:
        table = StepTable(trajectories, signature, assign_types(trajectories, signature), deadline)
    learners = _create_learners(table, config)
    model = _learn_with_plans(learners) or _learn_model(learners)
    return model if signature else resolve_name_clashes(model, keep_objects=True)


def _create_learners(table: StepTable, config: TrajectoryConfig) -> list[ActionLearner]:
    sampler = ActionSampler(table, config)
    learners = [ActionLearner(sampler, action) for action in group_steps(table)]
    _reject_mixed_forms(learners)
    return learners


def _learn_with_plans(learners: Sequence[ActionLearner]) -> Model | None:
    """Return None unless some trajectory is a plan that repeats its first state instead of recording others.

    Such a trajectory has a step that contradicts the other trajectories, and its actions can be executed.
    """
    table, config = learners[0].table, learners[0].config
    is_frozen = np.array(
        [len(t.states) == 1 and len(t.actions) >= MIN_PLAN_STEPS for t in table.trajectories]
    )
    contradictory = {index for learner in learners for index in learner.find_contradictory(is_frozen)}
    if not contradictory:
        return None

    def learn_without(excluded: Container[int]) -> Model:
        indices = [index for index in range(len(is_frozen)) if index not in excluded]
        trajectories, object_types = [table.trajectories[i] for i in indices], table.object_types
        subtable = StepTable(
            trajectories, table.signature, [object_types[i] for i in indices], table.deadline
        )
        return _learn_model(_create_learners(subtable, config))

    frozen = np.flatnonzero(is_frozen).tolist()
    model = learn_without(set(frozen))
    executions = {
        i: execute_actions(model, table.trajectories[i], table.object_types[i], table.deadline)
        for i in frozen
    }
    plans = {
        index
        for index, execution in executions.items()
        if (execution.step_count >= MIN_PLAN_STEPS or not execution.is_blocked)
        and (execution.has_causal_link or index in contradictory)
    }
    if plans.isdisjoint(contradictory):
        return None
    # The recorder is faulty, and a precondition that held by accident may block another plan.
    plans |= contradictory
    if len(plans) < len(frozen):
        model = learn_without(plans)
    is_recorded = ~np.isin(table.step_to_trajectory, list(plans))
    # A precondition that forbids a failed action or a dead end must stay.
    is_relaxable = table.change_counts[is_recorded].all() and not any(t.dead_ends for t in table.trajectories)
    refuted = {pair for index in plans if is_relaxable for pair in executions[index].refuted}
    return _apply_plans(model, [table.trajectories[index] for index in sorted(plans)], refuted)


def _apply_plans(model: Model, plans: Sequence[Trajectory], refuted: Container[tuple[str, Literal]]) -> Model:
    """Return `model` without the `refuted` preconditions, and with an assumption that names `plans`."""
    locations = [trajectory.describe_step(0) for trajectory in plans]
    warnings.warn(
        "these trajectories repeat their first state although their actions succeed elsewhere, so they were "
        f"read as plans without states: {', '.join(locations[:5])}"
        + (f" ({len(plans):,} in all)" if plans[5:] else ""),
        stacklevel=2,
    )
    schemas = tuple(
        replace(s, preconditions=tuple(p for p in s.preconditions if (s.name, p) not in refuted))
        for s in model.domain.schemas
    )
    domain = replace(model.domain, schemas=schemas)
    assert model.proof
    assumption = f"these trajectories are plans whose states were not recorded: {', '.join(locations)}"
    proof = replace(
        model.proof, cost=Cost.from_domain(domain), assumptions=(*model.proof.assumptions, assumption)
    )
    return replace(model, domain=domain, proof=proof)


def _learn_model(learners: Sequence[ActionLearner]) -> Model:
    """Frequent actions are learned first, since their schemas are priors for those of rare ones."""
    sampler = learners[0].sampler
    properties = _survey_log(sampler, learners)
    schemas: list[LearnedSchema] = []
    for learner in sorted(learners, key=lambda learner: -learner.distinct_count):
        schemas += learner.learn_schemas(properties, schemas)
    return _build_model(sampler.table, sorted(schemas, key=lambda s: s.label), learners, sampler.config)


def _reject_mixed_forms(learners: Sequence[ActionLearner]) -> None:
    """Raise InputError if an action with a header is logged both with and without
    arguments.
    """
    first_learners: dict[str, ActionLearner] = {}
    for learner in learners:
        first = first_learners.setdefault(learner.action.label, learner)
        if learner.header is not None and first is not learner:
            locations = [learner.table.describe_step(item.action.steps[0]) for item in (first, learner)]
            cause = f"{learner.action.label} has another number of arguments at {locations[0]}"
            raise InputError(cause, locations[1])


def _survey_log(sampler: ActionSampler, learners: Sequence[ActionLearner]) -> LogProperties:
    """Return what the actions imply about each other, and set `sampler.has_negation`."""
    table = sampler.table
    surveys = [learner.survey_preconditions() for learner in learners]
    if any(survey.has_negation for survey in surveys):
        sampler.has_negation = True
    starts = zip(table.node_starts.tolist(), table.trajectories, strict=False)
    return LogProperties(
        dead_ends=np.array(
            [start + node for start, trajectory in starts for node in trajectory.dead_ends], int
        ),
        has_failures=any(learner.has_failed_steps() for learner in learners),
        has_inconclusive_failures=any(learner.has_inconclusive_failures() for learner in learners),
        has_hidden_arguments=any(survey.has_alternatives for survey in surveys),
        used_predicates={predicate for survey in surveys for predicate in survey.predicates},
    )


def _build_model(
    table: StepTable,
    schemas: Sequence[LearnedSchema],
    learners: Sequence[ActionLearner],
    config: TrajectoryConfig,
) -> Model:
    """Return the model of `schemas`, checked on every step. A header without steps has no effect."""
    signature = table.signature
    names = [
        name if learned.header is None else learned.label
        for name, learned in zip(
            generate_schema_names([learned.label for learned in schemas]), schemas, strict=True
        )
    ]
    actions: list[Action | None] = [None] * len(table.sources)
    name_to_schema = {
        header.name: Schema(header.name, header.parameters, (), ()) for header in signature.schemas
    }
    for name, learned in zip(names, schemas, strict=True):
        schema = name_to_schema[name] = _build_schema(table, name, learned)
        for step, action in zip(
            learned.steps.tolist(), list_ground_actions(table, schema, learned), strict=True
        ):
            actions[step] = action
    unit_cost = int(isinstance(signature, Signature) and "total-cost" in signature.functions)
    costed_schemas = (
        replace(item, cost=unit_cost if item.effects else 0) for item in name_to_schema.values()
    )
    domain = replace(signature, schemas=tuple(costed_schemas))
    if any(learner.header and not learner.action.given_count for learner in learners):
        narrow_types(table, domain, actions)
    inconclusive_labels = [learner.action.label for learner in learners if not learner.obeys_self_loops]
    replay_steps(table, domain, actions, inconclusive_labels)
    labels = {name: name for name in name_to_schema} | {
        n: s.label for n, s in zip(names, schemas, strict=True)
    }
    step_counts = dict.fromkeys(name_to_schema, 0) | {
        n: s.step_count for n, s in zip(names, schemas, strict=True)
    }
    failing_labels = {learner.action.label for learner in learners if learner.header is None} - {
        *labels.values()
    }
    rare_actions = {name for name, count in step_counts.items() if count < config.min_trusted_steps}
    assumptions = ["the states are fully observed, and actions are deterministic"]
    if inconclusive_labels:
        assumptions.append(
            f"a step of {', '.join(inconclusive_labels)} that changed nothing had other arguments"
        )
    proof = TrajectoryProof(
        METHOD,
        Cost.from_domain(domain),
        optimal=False,
        assumptions=tuple(assumptions),
        seconds={"first model": table.deadline.elapsed},
        step_counts=step_counts,
        rare_actions=tuple(sorted(rare_actions | failing_labels)),
    )
    return add_goals(
        Model(domain, build_instances(table, domain, actions), labels, {}, proof), table.deadline
    )


def _build_schema(table: StepTable, name: str, learned: LearnedSchema) -> Schema:
    group, constants = learned.hypothesis.group, table.signature.constants
    types = group.types[len(constants) :] if learned.header is None else learned.header.values()
    terms: list[Term] = [*constants, *learned.parameter_indices]

    def convert_literals(literals: Sequence[LiftedLiteral]) -> list[IndexedLiteral]:
        return [(predicate, map(terms.__getitem__, indices), sign) for predicate, indices, sign in literals]

    builder = DomainBuilder(table.signature.predicates, constants)
    preconditions, effects = map(convert_literals, (learned.hypothesis.preconditions, group.effects))
    variables = None if learned.header is None else list(learned.header)
    builder.add_schema(name, dict(enumerate(types)), preconditions, effects, variables)
    return builder.build().schemas[0]
