"""Ground models: atoms and ground actions for all graphs, with the slots that their schemas share."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations, islice

from strips_learn.domain_learning.factored.preconditions import (
    GroundSchema,
    UnexplainedLabelError,
    find_preconditions,
)
from strips_learn.domain_learning.factored.predicates import (
    Predicate,
    derive_effect_slots,
    derive_predicates,
    include_complement,
    is_liftable,
    merge_predicates,
)
from strips_learn.factoring.families import Family
from strips_learn.factoring.ground_actions import AtomTable, Slot
from strips_learn.factoring.resources import derive_balances, derive_resources, find_conflicts
from strips_learn.model import StateGraph
from strips_learn.utils.deadline import Deadline

MAX_RESOURCE_COUNT = 3
SLOT_COST = 2
"""The cost of a slot, relative to that of an atom or a ground action."""

type FamilyRow = Sequence[Family]
"""Corresponding families, one for each graph."""


@dataclass(frozen=True)
class GroundModel:
    predicates: Sequence[Predicate]
    tables: Sequence[AtomTable]
    """One for each graph."""
    schemas: Sequence[GroundSchema]
    """One for each label."""

    @property
    def slot_count(self) -> int:
        return sum(len(schema.slots) for schema in self.schemas)

    @property
    def precondition_count(self) -> int:
        return sum(not slot.is_effect for schema in self.schemas for slot in schema.slots)

    @property
    def has_redundant_reads(self) -> bool:
        """Whether a schema tests further atoms of a multi-valued predicate that it changes.

        That is typical of variables whose values were exchanged in some contexts.
        """
        return any(
            not slot.is_effect
            and not self.predicates[slot.predicate].is_boolean
            and label in self.predicates[slot.predicate].labels
            for label, schema in enumerate(self.schemas)
            for slot in schema.slots
        )

    @property
    def description_length(self) -> int:
        atom_count = sum(len(table.columns) for table in self.tables)
        return atom_count + SLOT_COST * self.slot_count + sum(schema.action_count for schema in self.schemas)


class GroundModelBuilder:
    """Builds the ground model of selected families, and rewrites its predicates to save preconditions."""

    def __init__(self, graphs: Sequence[StateGraph], labels: Sequence[str], deadline: Deadline):
        self._graphs, self._labels, self._deadline = graphs, labels, deadline

    def build_model(self, rows: Sequence[FamilyRow]) -> GroundModel:
        """Raises UnexplainedLabelError if the families and their resources cannot express a precondition."""
        resources = list(islice(self._iterate_resources(rows), MAX_RESOURCE_COUNT))
        model = self._ground([*chain(*map(derive_predicates, rows)), *chain(*resources)])
        for resource in resources:
            others = [predicate for predicate in model.predicates if predicate not in resource]
            model = self._select_better(model, others, min_saving=0)
        for predicate in _find_predicates_with_both_values(model):
            predicates = [
                include_complement(item) if item is predicate else item for item in model.predicates
            ]
            model = self._select_better(model, predicates, min_saving=1)
        while merged := _merge_alternating_predicates(model):
            model = self._ground(merged)
        return model

    def _iterate_resources(self, rows: Sequence[FamilyRow]) -> Iterator[list[Predicate]]:
        balances = [derive_balances(family.graph) for family in rows[0]]
        for labels in balances[0]:
            is_new = not any(labels <= family.labels for row in rows for family in row)
            found = [item[labels] for item in balances if labels in item]
            if is_new and len(found) == len(balances) and any(balance.is_limited for balance in found):
                predicates = derive_predicates([balance.family for balance in found])
                yield [item._replace(is_resource=True) for item in predicates]
        for row in rows:
            for label in range(len(self._labels)):
                if any(find_conflicts(family, label).size for family in row):
                    resources = [derive_resources(family, label) for family in row]
                    if all(map(is_liftable, resources)) and any(family.variables for family in resources):
                        yield [item._replace(is_resource=True) for item in derive_predicates(resources)]

    def _select_better(
        self, model: GroundModel, predicates: Sequence[Predicate], min_saving: int
    ) -> GroundModel:
        """Return the model of `predicates` if it has `min_saving` fewer preconditions, or else `model`."""
        with suppress(UnexplainedLabelError):
            rewritten = self._ground(predicates)
            if rewritten.precondition_count + min_saving <= model.precondition_count:
                return rewritten
        return model

    def _ground(self, predicates: Sequence[Predicate]) -> GroundModel:
        tables = [
            AtomTable(graph, [predicate.extensions[index] for predicate in predicates])
            for index, graph in enumerate(self._graphs)
        ]
        booleans = {index for index, predicate in enumerate(predicates) if predicate.is_boolean}
        schemas = [
            find_preconditions(
                tables, label, [*derive_effect_slots(predicates, index)], booleans, self._deadline
            )
            for index, label in enumerate(self._labels)
        ]
        return GroundModel(predicates, tables, schemas)


def _find_predicates_with_both_values(model: GroundModel) -> list[Predicate]:
    """Return the Boolean predicates for which one schema has a positive and a negative precondition slot."""
    return [
        predicate
        for index, predicate in enumerate(model.predicates)
        if predicate.is_boolean
        and any({Slot(index, True), Slot(index, False)} <= set(schema.slots) for schema in model.schemas)
    ]


def _merge_alternating_predicates(model: GroundModel) -> list[Predicate] | None:
    """Merge two predicates that one schema requires but none of its ground actions does, if there are any.

    The positions of trucks and of planes are such a pair if one label loads both.
    """
    for schema in model.schemas:
        preconditions = [(index, slot) for index, slot in enumerate(schema.slots) if not slot.is_effect]
        for (first_index, first), (second_index, second) in combinations(preconditions, 2):
            pair = model.predicates[first.predicate], model.predicates[second.predicate]
            if (
                first.value == second.value
                and all(
                    None in (action[first_index], action[second_index]) for action in chain(*schema.actions)
                )
                and (merged := merge_predicates(*pair))
            ):
                return [*(predicate for predicate in model.predicates if predicate not in pair), merged]
    return None
