"""Predicates and effect slots from the selected families.

Each label has two sides in a family: the atoms that it deletes and the atoms that it adds. A side is one
literal of the label's schema, so two sides that share an atom have the same predicate.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from strips_learn.factoring.families import Extension, Family, LabelSet, TokenFamily
from strips_learn.factoring.ground_actions import Slot
from strips_learn.factoring.quotients import find_components

MAX_CHANGED_VARIABLES = 2
"""The most variables of one family that an edge may change."""

type Side = tuple[int, bool]
"""A label, and whether the atoms are added."""


class Predicate(NamedTuple):
    adding_labels: LabelSet
    deleting_labels: LabelSet
    extensions: Sequence[Extension]
    """One for each graph."""
    is_boolean: bool = False
    """Whether each atom is one value of a Boolean variable whose other value has no predicate."""
    is_resource: bool = False

    @property
    def labels(self) -> LabelSet:
        return self.adding_labels | self.deleting_labels


def is_liftable(family: Family) -> bool:
    """Whether one schema for each label can have the effects of `family`, and no smaller families do.

    An effect that does not always change its variable must set a Boolean one to a fixed value, or be a
    move whose target may equal its source.
    """
    if not family.variables:
        return True
    graph = family.graph
    change_counts = np.bincount(family.transitions.edges, minlength=len(graph.labels))
    if change_counts.max() > MAX_CHANGED_VARIABLES:
        return False
    # Flags that different labels set in a small graph may be the same flags in a larger one.
    if not (_has_connected_labels(family) or _consists_of_flags(family)):
        return False
    groups = _group_sides([family])
    return (family.is_boolean and len(set(groups.values())) == 2) or all(
        not np.ptp(change_counts[graph.labels == label]) or groups[label, True] == groups[label, False]
        for label in family.labels
    )


def derive_predicates(families: Sequence[Family]) -> list[Predicate]:
    """Group the atoms of corresponding `families`, one for each graph, into predicates."""
    groups = _group_sides(families)
    predicates = []
    for group in sorted(set(groups.values())):
        sides = [side for side in groups if groups[side] == group]
        adding = frozenset(label for label, is_added in sides if is_added)
        deleting = frozenset(label for label, is_added in sides if not is_added)
        extensions = [Extension(family, family.find_atoms(adding, deleting)) for family in families]
        predicates.append(Predicate(adding, deleting, extensions))
    if len(predicates) == 2 and all(family.is_boolean for family in families):
        return [min(predicates, key=_compute_polarity_key)._replace(is_boolean=True)]
    return predicates


def include_complement(predicate: Predicate) -> Predicate:
    """Return the predicate of both values of the Boolean variables of `predicate`."""
    families = [extension.family for extension in predicate.extensions]
    extensions = [Extension(family, np.arange(family.atom_count)) for family in families]
    return Predicate(predicate.labels, predicate.labels, extensions)


def merge_predicates(first: Predicate, second: Predicate) -> Predicate | None:
    """Return the disjoint union, if different labels change the two predicates and in the same way."""
    has_tokens = any(isinstance(item.family, TokenFamily) for item in (*first.extensions, *second.extensions))
    if has_tokens or _get_shape(first) != _get_shape(second) or first.labels & second.labels:
        return None
    extensions = [
        Extension(
            Family(left.family.graph, [*left.family.variables, *right.family.variables]),
            np.concatenate([left.atoms, left.family.atom_count + right.atoms]),
        )
        for left, right in zip(first.extensions, second.extensions, strict=True)
    ]
    adding = first.adding_labels | second.adding_labels
    return Predicate(adding, first.deleting_labels | second.deleting_labels, extensions, first.is_boolean)


def derive_effect_slots(predicates: Sequence[Predicate], label: int) -> Iterator[Slot]:
    """Yield as many slots as an edge of `label` changes atoms."""
    for index, predicate in enumerate(predicates):
        is_guardable = predicate.is_boolean or any(
            isinstance(extension.family, TokenFamily) for extension in predicate.extensions
        )
        for value, labels in ((False, predicate.deleting_labels), (True, predicate.adding_labels)):
            if label not in labels:
                continue
            counts = np.concatenate(
                [
                    extension.count_changes(value)[extension.family.graph.labels == label]
                    for extension in predicate.extensions
                ]
            )
            for rank in range(counts.max()):
                is_guarded = bool(rank < counts.min()) if is_guardable else not value
                yield Slot(index, value, is_effect=True, is_guarded=is_guarded)


def _consists_of_flags(family: Family) -> bool:
    """Whether all variables are Boolean, and no edge returns one to its initial value."""
    return (
        family.is_boolean
        and not np.isin(family.transitions.added, family.atoms[:, family.graph.initial]).any()
    )


def _has_connected_labels(family: Family) -> bool:
    """Whether the labels cannot be split into two sets that change no variable in common."""
    graph = family.graph
    label_sets = [np.unique(graph.labels[graph.find_crossing_edges(values)]) for values in family.variables]
    pairs = np.concatenate([[labels[:-1], labels[1:]] for labels in label_sets], axis=1)
    return not np.ptp(find_components(max(family.labels) + 1, *pairs)[sorted(family.labels)])


def _group_sides(families: Sequence[Family]) -> dict[Side, int]:
    """Return the connected components of the sides, where two are adjacent if they share an atom."""
    labels = sorted(frozenset().union(*(family.labels for family in families)))
    offset = 2 * (labels[-1] + 1)
    sides, atoms = [], []
    for family in families:
        edges, deleted, added = family.transitions
        sides += [2 * family.graph.labels[edges], 2 * family.graph.labels[edges] + 1]
        atoms += [offset + deleted, offset + added]
        offset += family.atom_count
    groups = find_components(offset, np.concatenate(sides), np.concatenate(atoms)).tolist()
    return {(label, is_added): groups[2 * label + is_added] for label in labels for is_added in (False, True)}


def _get_shape(predicate: Predicate) -> tuple[bool, ...]:
    adding, deleting = predicate.adding_labels, predicate.deleting_labels
    return predicate.is_boolean, bool(adding), bool(deleting), adding == deleting


def _compute_polarity_key(predicate: Predicate) -> tuple[bool, int]:
    """Prefer a value that some label adds, and then the one that holds less often."""
    true_count = sum(int(extension.compute_truth_table().sum()) for extension in predicate.extensions)
    return not predicate.adding_labels, true_count
