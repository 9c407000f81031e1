"""Executing the actions of a trajectory that records only its first state.

Breadth-first search computes all states that a prefix of the actions can reach under relaxed preconditions.
A precondition that is false in each way to take the next action is refuted, if the actions are a plan.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from strips_learn.model import Literal, Model, Problem, Schema, State
from strips_learn.model.strips import bind_atom
from strips_learn.model.trajectory import Trajectory
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.state_space.batch_successors import generate_changes
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.grouping import group_by

MAX_TRANSITIONS = 2_000
"""The search of one trajectory ends after this many."""


class Execution(NamedTuple):
    step_count: int
    """The number of actions that were executed, until a limit, an unknown action or an inapplicable one."""
    is_blocked: bool
    """Whether the next action is inapplicable."""
    has_causal_link: bool
    """Whether an executed action is inapplicable in the first state, so that an earlier one enables it."""
    refuted: set[tuple[str, Literal]]
    """Names of schemas, each with a precondition."""


def relax_schema(schema: Schema, argument_count: int) -> Schema:
    """Keep the preconditions that are consumed, and those that join a parameter which the log omits.

    If a predicate is both deleted and added, the atoms of other predicates may be deleted by default.
    """
    deleted = [atom for atom, positive in schema.effects if not positive]
    added_predicates = {atom[0] for atom, positive in schema.effects if positive}
    consumed = [atom for atom in deleted if atom[0] in added_predicates] or deleted
    omitted = set(schema.variables[argument_count:])
    preconditions = [
        literal
        for literal in schema.preconditions
        if literal.positive
        and (literal.atom in consumed or (len(literal.atom) > 2 and not omitted.isdisjoint(literal.atom)))
    ]
    return replace(schema, preconditions=tuple(preconditions))


def execute_actions(
    model: Model, trajectory: Trajectory, object_types: Mapping[str, str], deadline: Deadline
) -> Execution:
    """`trajectory` has one state."""
    initial = frozenset(trajectory.atoms)
    type_to_objects = group_objects_by_type(model.domain, Problem("", object_types, initial))
    schemas = [schema for schema in model.domain.schemas if schema.effects]
    label_to_schemas = group_by(schemas, lambda schema: model.labels[schema.name])
    states: list[State] = [initial]
    refuted: set[tuple[str, Literal]] = set()
    step_count, remaining_count, has_causal_link = 0, MAX_TRANSITIONS, False
    for label, *arguments in trajectory.actions:
        if len(options := label_to_schemas.get(label, [])) != 1:
            break
        schema, relaxed = options[0], relax_schema(options[0], len(arguments))
        generator = generate_changes(relaxed, states, type_to_objects, deadline, arguments)
        transitions = list(islice(generator, remaining_count))
        if not transitions:
            return Execution(step_count, True, has_causal_link, refuted)
        if not (remaining_count := remaining_count - len(transitions)):
            break
        has_causal_link = has_causal_link or not any(
            generate_changes(relaxed, [initial], type_to_objects, deadline, arguments)
        )
        violated = [literal for literal in schema.preconditions if literal not in relaxed.preconditions]
        for index, objects, _ in transitions:
            binding = dict(zip(schema.variables, objects, strict=True))
            violated = [
                literal for literal in violated if not _evaluate_literal(literal, binding, states[index])
            ]
        refuted.update((schema.name, literal) for literal in violated)
        states = list(dict.fromkeys(states[index] ^ changes for index, _, changes in transitions))
        step_count += 1
    return Execution(step_count, False, has_causal_link, refuted)


def _evaluate_literal(literal: Literal, binding: dict[str, str], state: State) -> bool:
    atom = bind_atom(literal.atom, binding)
    return (atom[1] == atom[2] if atom[0] == "=" else atom in state) == literal.positive
