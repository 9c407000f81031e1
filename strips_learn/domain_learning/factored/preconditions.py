"""The fewest precondition slots with which a schema accounts for the edges of its label."""

from collections.abc import Container, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from strips_learn.factoring.ground_actions import AtomTable, Change, GroundAction, SchemaGrounder, Slot
from strips_learn.utils.deadline import Deadline

NEGATION_COST = 20
"""Relative to a ground action."""
MAX_PRECONDITION_COUNT = 5
"""Not counting the guards of effects."""


class GroundSchema(NamedTuple):
    label: str
    slots: Sequence[Slot]
    actions: Sequence[dict[GroundAction, int]]
    """For each graph, the ground actions with the nodes at which they apply."""

    @property
    def action_count(self) -> int:
        return sum(map(len, self.actions))


class UnexplainedLabelError(Exception):
    """No precondition slots account for the edges of `label` in the graph with index `graph_index`."""

    def __init__(self, label: str, graph_index: int):
        super().__init__(label, graph_index)
        self.label, self.graph_index = label, graph_index


def find_preconditions(
    tables: Sequence[AtomTable],
    label: str,
    effects: Sequence[Slot],
    boolean_predicates: Container[int],
    deadline: Deadline,
) -> GroundSchema:
    """Return the schema with fewest preconditions, then fewest ground actions and negations.

    A negation counts unless its predicate is in `boolean_predicates`: excluding one value of a variable
    rarely remains enough when the variable has more values.
    """

    def count_negations(schema: GroundSchema) -> int:
        return sum(not slot.value and slot.predicate not in boolean_predicates for slot in schema.slots)

    literals = [
        Slot(index, value) for value in (True, False) for index in range(len(tables[0].predicate_atoms))
    ]
    counterexamples: list[tuple[int, tuple[Change, int]]] = []
    for size in range(MAX_PRECONDITION_COUNT + 1):
        schemas = []
        for preconditions in combinations_with_replacement(literals, size):
            slots = [*effects, *preconditions]
            grounders = [SchemaGrounder(table, label, slots, deadline) for table in tables]
            if not all(
                any(grounders[index].iterate_actions(*edge)) for index, edge in reversed(counterexamples)
            ):
                continue
            actions = []
            for index, grounder in enumerate(grounders):
                grounding = grounder.ground_edges()
                if grounding.unexplained_edge:
                    counterexamples.append((index, grounding.unexplained_edge))
                    break
                actions.append(grounding.actions)
            else:
                schemas.append(GroundSchema(label, slots, actions))
        if schemas:
            return min(
                schemas, key=lambda schema: schema.action_count + NEGATION_COST * count_negations(schema)
            )
    raise UnexplainedLabelError(label, counterexamples[-1][0])
