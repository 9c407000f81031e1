"""The description length by which both engines rank models of opaque graphs.

`Cost` alone cannot compare models with different object counts: every graph has a cheap tabular model, with
one object per node.
"""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from strips_learn.model import Cost, Instance, Model, Schema

STATIC_PREDICATE_PENALTY = 3
"""For a model with static predicates, which can tabulate what a schema should express."""
MISSING_GOAL_PENALTY = 3
"""For a model in which no conjunction expresses the observed goals."""


class ModelStructure(NamedTuple):
    """The names of the parts of a model that its hypothesis space constrains, and so cost less."""

    functions: Collection[str] = ()
    """Functional predicates. Only other predicates pay for being both added and deleted by a schema."""
    projections: Collection[str] = ()
    """Predicates whose effects follow from those on a functional predicate."""
    inverse_schemas: Collection[str] = ()
    """One schema of each pair that is assumed to have opposite effects."""


def compute_description_length(model: Model, structure: ModelStructure) -> int:
    """Return the skeleton size plus the object count and the prevail conditions."""
    return compute_base_length(model, structure) + count_prevail_conditions(model)


def compute_base_length(model: Model, structure: ModelStructure) -> int:
    """Return the part of the description length that does not depend on preconditions."""
    schemas = [schema for schema in model.domain.schemas if schema.name not in structure.inverse_schemas]
    skeleton_size = sum(_compute_skeleton_size(schema, structure) for schema in schemas)
    object_count = max(map(count_objects_per_type, model.instances))
    return skeleton_size + object_count


def compute_rank(model: Model, description_length: int) -> tuple[int, ...]:
    """Return the sort key of `model`. The lowest is the best, and `Cost` breaks ties."""
    cost = Cost.from_domain(model.domain)
    return (description_length + STATIC_PREDICATE_PENALTY * bool(cost.statics), *cost)


def count_objects_per_type(instance: Instance) -> int:
    """Return the object count of the largest type, and at least 1."""
    return max(Counter(instance.problem.objects.values()).values(), default=1)


def count_prevail_conditions(model: Model) -> int:
    """Count the fluent atoms that a schema tests without changing them. Overfitted models have many."""
    fluents = model.domain.fluents
    return sum(
        len({atom for atom, _ in schema.preconditions if atom[0] in fluents} - dict(schema.effects).keys())
        for schema in model.domain.schemas
    )


def _compute_skeleton_size(schema: Schema, structure: ModelStructure) -> int:
    """Count the parameters, the arguments of effects, and the relations that are both added and deleted."""
    effects = [effect for effect in schema.effects if effect.atom[0] not in structure.projections]
    added = {atom[0] for atom, positive in effects if positive}
    deleted = {atom[0] for atom, positive in effects if not positive}
    argument_count = sum(max(1, len(atom) - 1) for atom, _ in effects)
    return len(schema.parameters) + argument_count + len((added & deleted).difference(structure.functions))
