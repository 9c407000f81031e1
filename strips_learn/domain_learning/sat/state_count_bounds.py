"""Upper bounds on the number of states, which exclude object counts that a SAT solver refutes only slowly."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from strips_learn.domain_learning.hypothesis_space import PredicateSlot
from strips_learn.domain_learning.sat.schema_encoding import SchemaEncoding
from strips_learn.model import StateGraph
from strips_learn.solvers.sat_formula import Assignment


class Fluent(NamedTuple):
    slot: PredicateSlot
    is_permutation: bool = False
    """Whether it is an injective binary function that is defined on the same objects in every state."""

    def compute_log_valuation_count(self, object_count: int) -> float:
        """Return the logarithm of the number of interpretations over `object_count` objects of each type."""
        if self.is_permutation:
            return math.lgamma(object_count + 1)
        if self.slot.is_functional:
            return float(object_count ** (self.slot.arity - 1) * math.log(object_count + 1))
        return float(object_count**self.slot.arity * math.log(2))


def decode_fluents(schemas: SchemaEncoding, assignment: Assignment) -> Iterator[Fluent]:
    """Yield the predicates that the domain of `assignment` changes, except projections."""
    slots, is_changed = schemas.predicates, [*map(assignment, schemas.used_predicates)]
    for index, slot in enumerate(slots):
        if is_changed[index] and slot.projection_source is None:
            projections = [i for i in schemas.exact_projections if slots[i].projection_source == index]
            # A projection changes only if it is exact. That onto the values is exact if they are distinct.
            yield Fluent(slot, [is_changed[i] for i in projections] == [True, False])


def find_sufficient_object_count(fluents: Sequence[Fluent], graph: StateGraph, max_count: int) -> int:
    """Return the least count at which `fluents` can distinguish the nodes of `graph`, at most `max_count`."""
    required = math.log(max(1, len(graph.nodes) - len(graph.ambiguous))) - 1e-9
    for count in range(1, max_count):
        if sum(fluent.compute_log_valuation_count(count) for fluent in fluents) >= required:
            return count
    return max_count
