"""The arguments of steps: those that the log gives, and those that their changes determine."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from strips_learn.domain_learning.lifting.effects import check_targets, find_effects
from strips_learn.domain_learning.lifting.groups import StepGroup, choose_bindings
from strips_learn.domain_learning.lifting.joins import Bindings, Join
from strips_learn.domain_learning.lifting.step_table import UNBOUND, LiftedLiteral, StepTable
from strips_learn.domain_learning.lifting.templates import (
    Template,
    abstract_changes,
    count_parameters,
    generalize_template,
    match_template,
)
from strips_learn.errors import InputTooLarge
from strips_learn.utils.bitsets import list_bits

MAX_CHANGES = 64
MAX_SCHEMAS = 8
MAX_EFFECT_PARAMETERS = 12
MAX_UNBOUND_PARAMETERS = 3
MAX_ROWS_PER_STEP = 256
_ARGUMENTS = ""
"""The relation of a pseudo-effect, which ties the logged arguments to parameters of a template."""


class ActionSteps:
    """All steps with one action name and one number of arguments. A position is an index in `steps`."""

    def __init__(self, table: StepTable, label: str, steps: np.ndarray, arguments: np.ndarray):
        self.table, self.label, self.steps = table, label, steps
        self.given_count = arguments.shape[1]
        self._has_too_many_changes = table.change_counts[steps].max() > MAX_CHANGES
        constants = np.broadcast_to(np.arange(table.constant_count), (len(steps), table.constant_count))
        self.given_terms = np.hstack([constants, arguments])
        self.given_width = self.given_terms.shape[1]
        headers = (dict(schema.parameters) for schema in table.signature.schemas if schema.name == label)
        self.header = next(headers, None)
        self.has_given_header = self.header is not None and len(self.header) == self.given_count

    def assign_parameters(self, types: Sequence[str]) -> list[int] | None:
        """Return a different position in the header for each of `types`, or None if too few positions fit.

        The observed type may be a supertype of the declared one, since states need not reveal subtypes.
        """
        if self.header is None or self.has_given_header:
            return list(range(len(types)))
        is_subtype, declared_types = self.table.is_subtype, list(self.header.values())

        def assign_next(positions: list[int]) -> list[int] | None:
            if len(positions) == len(types):
                return positions
            observed, tried_types = types[len(positions)], set()
            for position in sorted(range(len(declared_types)), key=lambda i: declared_types[i] != observed):
                declared = declared_types[position]
                if position not in positions and declared not in tried_types:
                    tried_types.add(declared)
                    is_related = is_subtype(observed, declared) or is_subtype(declared, observed)
                    if is_related and (assignment := assign_next([*positions, position])):
                        return assignment
            return None

        return assign_next([]) if len(types) <= len(declared_types) else None

    def fits_header(self, types: Sequence[str]) -> bool:
        return self.assign_parameters(types) is not None

    @cached_property
    def _shapes(self) -> tuple[list[Template], np.ndarray, np.ndarray, np.ndarray]:
        """The distinct abstractions of changes; for each step, its index in them and its offset in
        objects.
        """
        table = self.table
        shape_to_index: dict[Template, int] = {}
        indices, offsets, objects = array("q"), array("q"), array("q")
        trajectory_indices = table.step_to_trajectory[self.steps]
        local_steps = (self.steps - table.step_starts[trajectory_indices]).tolist()
        if self._has_too_many_changes:
            location = table.describe_step(self.steps[table.change_counts[self.steps].argmax()])
            raise InputTooLarge(f"the step changes more than the limit of {MAX_CHANGES} atoms", location)
        last_index = None
        for index, step in zip(trajectory_indices.tolist(), local_steps, strict=True):
            if index != last_index:
                table.deadline.check("matching changes")
                last_index, trajectory = index, table.trajectories[index]
                atoms, states, get_index = (
                    trajectory.atoms,
                    trajectory.states,
                    table.index_objects(index).__getitem__,
                )
            source, target = states[trajectory.sources[step]], states[trajectory.targets[step]]
            changes = [
                ((atom := atoms[bit])[0], target >> bit & 1 == 1, atom[1:])
                for bit in list_bits(source ^ target)
            ]
            if self.given_count:
                changes.append((_ARGUMENTS, True, trajectory.actions[step][1:]))
            changes.sort()
            shape, names = abstract_changes(changes)
            indices.append(shape_to_index.setdefault(shape, len(shape_to_index)))
            offsets.append(len(objects))
            objects.extend(map(get_index, names))
        return list(shape_to_index), np.array(indices), np.array(offsets), np.array([*objects, 0])

    def _group_by_shape(self, positions: np.ndarray) -> list[tuple[Template, np.ndarray]]:
        """Return each shape with its indices in `positions`, the shapes with most changes and objects
        first.
        """
        shapes, shape_indices, _, _ = self._shapes
        order = np.argsort(shape_indices[positions], kind="stable")
        indices, starts = np.unique(shape_indices[positions[order]], return_index=True)
        groups = zip(map(shapes.__getitem__, indices), np.split(order, starts[1:]), strict=False)
        return sorted(groups, key=lambda group: (-len(group[0]), -count_parameters(group[0]), -len(group[1])))

    def _match_effects(
        self, positions: np.ndarray, effects: Sequence[LiftedLiteral], width: int
    ) -> Iterator[Bindings]:
        """Yield partial bindings under which `effects` cover the changes. Each has its own unbound
        columns.
        """
        rows = Bindings.create(self.table.sources[self.steps[positions]], self.given_terms[positions], width)
        if all(index < self.given_width for effect in effects for index in effect.indices):
            yield rows
            return
        template = [(effect.predicate, effect.positive, effect.indices) for effect in effects]
        if self.given_count:
            template.append((_ARGUMENTS, True, tuple(range(self.table.constant_count, self.given_width))))
        _, _, offsets, objects = self._shapes
        for shape, indices in self._group_by_shape(positions):
            for match in match_template(template, shape):
                matched = rows.select_rows(indices)
                for column, number in match.items():
                    if column >= self.given_width:
                        matched.terms[:, column] = objects[offsets[positions[indices]] + number]
                yield matched

    def bind_steps(
        self,
        positions: np.ndarray,
        types: Sequence[str],
        effects: Sequence[LiftedLiteral],
        preconditions: Sequence[LiftedLiteral],
    ) -> Bindings:
        """Return a binding for each of `positions` that the schema explains. Origins index `positions`."""
        table, steps = self.table, self.steps[positions]
        found = [Bindings.create(steps[:0], self.given_terms[:0], len(types))]
        for rows in self._match_effects(positions, effects, len(types)):
            unbound = np.flatnonzero(rows.terms[0] == UNBOUND).tolist()
            rows = rows.select_rows(table.check_types(rows.nodes, rows.terms, types))
            for batch in Join(table, types, unbound, preconditions).generate_batches(rows):
                is_exact = check_targets(table, steps[batch.origins], batch.terms, effects)
                found.append(batch.select_rows(is_exact).select_first_rows())
        return Bindings.concatenate_rows(found).select_first_rows()

    def align_given(self, positions: np.ndarray) -> StepGroup:
        """Return the group whose only terms are the given ones. Its effects may not explain every step."""
        header_types = list(self.header.values()) if self.header and self.has_given_header else None
        return self._create_group(positions, self.given_terms[positions], header_types)

    def _create_group(
        self, positions: np.ndarray, terms: np.ndarray, header_types: Sequence[str] | None = None
    ) -> StepGroup:
        table, steps = self.table, self.steps[positions]
        types = [*table.signature.constants.values(), *(header_types or ())]
        types += [table.find_common_type(table.sources[steps], column) for column in terms.T[len(types) :]]
        effects = find_effects(table, steps, terms, types)
        return StepGroup(steps, terms, tuple(types), self.given_count, tuple(effects), len(types))

    def align_whole(self, positions: np.ndarray) -> tuple[StepGroup | None, np.ndarray]:
        """Return a group of all `positions` or None, and the steps whose changes bind each parameter."""
        (template, _), *others = self._group_by_shape(positions)
        for shape, _ in others:
            if not match_template(template, shape):
                template = generalize_template(template, shape)
            if count_parameters(template) > MAX_EFFECT_PARAMETERS or len(template) > MAX_CHANGES:
                return None, positions[:0]
        group = self._align_template(positions, template, allow_unbound=False)
        determined_steps = group.steps if group else positions[:0]
        if len(determined_steps) < len(positions):
            group = self._align_template(positions, template, allow_unbound=True)
        return group if group and len(group.steps) == len(positions) else None, determined_steps

    def align_largest(self, positions: np.ndarray, max_parameters: int) -> StepGroup | None:
        """Return a group of all `positions` if they are instances of their largest change, or else None."""
        if self._has_too_many_changes:
            return None
        (template, _), *others = self._group_by_shape(positions)
        if count_parameters(template) > max_parameters + self.table.constant_count:
            return None
        if not all(match_template(template, shape) for shape, _ in others):
            return None
        group = self._align_template(positions, template, allow_unbound=True)
        is_complete = group and len(group.steps) == len(positions)
        return group if group and is_complete and group.width - self.given_width <= max_parameters else None

    def align_split(self, positions: np.ndarray) -> list[StepGroup] | None:
        """Return a group for each form of change, largest first, or None for more than MAX_SCHEMAS."""
        if self._has_too_many_changes:
            return None
        groups: list[StepGroup] = []
        while len(positions):
            template = self._group_by_shape(positions)[0][0]
            if len(groups) == MAX_SCHEMAS or count_parameters(template) > MAX_EFFECT_PARAMETERS:
                return None
            if not (group := self._align_template(positions, template, allow_unbound=False, exact=True)):
                return None
            groups.append(group)
            positions = positions[~np.isin(self.steps[positions], group.steps)]
        return sorted(groups, key=lambda group: -len(group.steps))

    def _align_template(
        self, positions: np.ndarray, template: Template, *, allow_unbound: bool, exact: bool = False
    ) -> StepGroup | None:
        """Return the group of those `positions` that fit `template`: if `exact`, that change all its
        atoms.
        """
        table, steps = self.table, self.steps[positions]
        given = next((parameters for relation, _, parameters in template if relation == _ARGUMENTS), ())
        inferred = [parameter for parameter in range(count_parameters(template)) if parameter not in given]
        columns = dict(zip((*given, *inferred), range(table.constant_count, 1 << 30), strict=False))
        effects = [
            LiftedLiteral(str(relation), tuple(map(columns.__getitem__, parameters)), value)
            for relation, value, parameters in template
            if relation != _ARGUMENTS
        ]
        width = self.given_width + len(inferred)
        partial_rows = list(self._match_effects(positions, effects, width))
        nodes, terms = Bindings.concatenate_rows(partial_rows)[1:]
        types = [*table.signature.constants.values()] + [
            table.find_common_type(nodes[column != UNBOUND], column[column != UNBOUND])
            for column in terms.T[table.constant_count :]
        ]
        found: list[Bindings] = []
        for rows in partial_rows:
            unbound = np.flatnonzero(rows.terms[0] == UNBOUND).tolist()
            if len(unbound) <= (MAX_UNBOUND_PARAMETERS if allow_unbound else 0):
                found += self._complete_rows(rows, steps, types, unbound, effects)
        if not found:
            return None
        rows = Bindings.concatenate_rows(found)
        if exact:
            rows = rows.select_rows(table.change_counts[steps[rows.origins]] == len(effects))
        if not len(rows.origins):
            return None
        rows = choose_bindings(table, rows.select_rows(np.argsort(rows.origins, kind="stable")), types, 0)
        # A parameter that is always the same constant is that constant.
        is_variable = (rows.terms[0] >= table.constant_count) | (rows.terms != rows.terms[0]).any(axis=0)
        is_variable[: self.given_width] = True
        group = self._create_group(positions[rows.origins], rows.terms[:, is_variable])
        is_exact = check_targets(table, group.steps, group.terms, group.effects)
        return (
            replace(group, steps=group.steps[is_exact], terms=group.terms[is_exact])
            if is_exact.any()
            else None
        )

    def _complete_rows(
        self,
        rows: Bindings,
        steps: np.ndarray,
        types: Sequence[str],
        unbound: Sequence[int],
        effects: Sequence[LiftedLiteral],
    ) -> Iterator[Bindings]:
        """Yield extensions of `rows` under which the effects that change nothing already hold."""
        adds = [
            effect for effect in effects if effect.positive and not set(unbound).isdisjoint(effect.indices)
        ]
        at_targets = rows._replace(nodes=self.table.targets[steps[rows.origins]])
        for batch in Join(self.table, types, unbound, adds).generate_batches(at_targets):
            batch = batch._replace(nodes=self.table.sources[steps[batch.origins]])
            batch = batch.select_rows(check_targets(self.table, steps[batch.origins], batch.terms, effects))
            ranks = np.arange(len(batch.origins)) - np.searchsorted(batch.origins, batch.origins)
            yield batch.select_rows(ranks < MAX_ROWS_PER_STEP)


def group_steps(table: StepTable) -> list[ActionSteps]:
    """Return the steps of each action name and number of arguments, sorted by both."""
    columns: dict[tuple[str, int], tuple[array[int], array[int]]] = {}
    for index, trajectory in enumerate(table.trajectories):
        get_index = table.index_objects(index).__getitem__
        for step, (label, *arguments) in enumerate(trajectory.actions, int(table.step_starts[index])):
            if (key := (label, len(arguments))) not in columns:
                columns[key] = array("q"), array("q")
            steps, objects = columns[key]
            steps.append(step)
            objects.extend(map(get_index, arguments))
    return [
        ActionSteps(table, label, np.array(steps), np.array(objects, np.int64).reshape(len(steps), count))
        for (label, count), (steps, objects) in sorted(columns.items())
    ]
