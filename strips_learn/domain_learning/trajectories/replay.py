"""Simulating a domain on every step, with none of the joins that learned it."""

from collections.abc import Container, Iterator, Mapping, Sequence
from operator import itemgetter

import numpy as np

from strips_learn.domain_learning.lifting.step_table import StepTable
from strips_learn.domain_learning.trajectories.induction import LearnedSchema
from strips_learn.errors import NoResult, Undecided
from strips_learn.model import (
    Action,
    Atom,
    Domain,
    Literal,
    Schema,
)


def list_ground_actions(table: StepTable, schema: Schema, learned: LearnedSchema) -> Iterator[Action]:
    """Yield the ground action of each step of `learned`. An unused parameter gets the first object that
    fits.
    """
    names = np.array([name for types in table.object_types for name in types], object)
    trajectories = table.step_to_trajectory[learned.steps]
    offsets = np.cumsum([0, *map(len, table.object_types)])[trajectories]
    columns = dict(zip(learned.parameter_indices, learned.terms.T[table.constant_count :], strict=True))
    for index, (variable, type_name) in enumerate(schema.parameters):
        if index not in columns:
            mask = table.get_type_mask(type_name)
            if not (has_object := mask.any(axis=1)[trajectories]).all():
                location = table.describe_step(learned.steps[has_object.argmin()])
                raise Undecided(f"no known object fits {variable} of {schema.name} at {location}")
            columns[index] = mask.argmax(axis=1)[trajectories]
    arguments = [names[offsets + columns[index]].tolist() for index in range(len(schema.parameters))]
    return zip([schema.name] * len(learned.steps), *arguments, strict=True)


class _CompiledSchema:
    """Grounds the literals of a schema by selecting from a tuple of its symbols and arguments."""

    def __init__(self, schema: Schema, table: StepTable):
        self._allowed_types = [
            {name for name in table.type_names if table.is_subtype(name, type_name)}
            for _, type_name in schema.parameters
        ]
        literals = (*schema.preconditions, *schema.effects)
        self.arity = len(schema.parameters)
        self._symbols = tuple({term for atom, _ in literals for term in atom} - set(schema.variables))
        terms = [*self._symbols, None, *schema.variables]

        def compile_literal(literal: Literal) -> itemgetter:
            first, *others = map(terms.index, literal.atom)
            return itemgetter(first, *others) if others else itemgetter(slice(first, first + 1))

        conditions = [literal for literal in schema.preconditions if literal.atom[0] != "="]
        self._equalities = [
            (compile_literal(literal), literal.positive)
            for literal in schema.preconditions
            if literal.atom[0] == "="
        ]
        self._parts = [
            [compile_literal(literal) for literal in part if literal.positive == sign]
            for part in (conditions, schema.effects)
            for sign in (True, False)
        ]

    def compute_masks(
        self, action: Action, atom_to_bit: Mapping[Atom, int], object_types: Mapping[str, str]
    ) -> list[int]:
        """Return the bit sets of positive and negative preconditions, adds and deletes.

        An atom that never holds gets a bit above all others. A false equality or wrong type requires that
        bit.
        """
        terms, false_bit = self._symbols + action, len(atom_to_bit)
        masks = []
        for part in self._parts:
            mask = 0
            for select_atom in part:
                mask |= 1 << atom_to_bit.get(select_atom(terms), false_bit)
            masks.append(mask)
        for select_atom, positive in self._equalities:
            _, left, right = select_atom(terms)
            masks[0] |= ((left == right) != positive) << false_bit
        for name, allowed_types in zip(action[1:], self._allowed_types, strict=True):
            if object_types[name] not in allowed_types:
                masks[0] |= 1 << false_bit
        return masks


def replay_steps(
    table: StepTable, domain: Domain, actions: Sequence[Action | None], inconclusive_labels: Container[str]
) -> None:
    """Raise NoResult unless each step has its observed outcome in `domain`.

    A step that changed nothing is simulated if its logged action is a ground action of `domain`, and not
    one of `inconclusive_labels`.
    """
    schemas = {schema.name: _CompiledSchema(schema, table) for schema in domain.schemas}
    for trajectory, object_types, start in zip(
        table.trajectories, table.object_types, table.step_starts.tolist(), strict=False
    ):
        table.deadline.check("simulating the steps")
        atom_to_bit = {atom: bit for bit, atom in enumerate(trajectory.atoms)}
        action_to_masks: dict[Action, list[int]] = {}
        for step, inferred in enumerate(actions[start : start + len(trajectory.actions)]):
            if not inferred and trajectory.actions[step][0] in inconclusive_labels:
                continue
            action = inferred or trajectory.actions[step]
            source, target = (
                trajectory.states[trajectory.sources[step]],
                trajectory.states[trajectory.targets[step]],
            )
            outcome = source
            if (schema := schemas.get(action[0])) and schema.arity == len(action) - 1:
                if (masks := action_to_masks.get(action)) is None:
                    masks = action_to_masks[action] = schema.compute_masks(action, atom_to_bit, object_types)
                required, forbidden, adds, deletes = masks
                if source & required == required and not source & forbidden:
                    outcome = source & ~deletes | adds
            if outcome != target:
                raise NoResult(
                    f"the model failed its check at {trajectory.describe_step(step)}, which is a bug"
                )
