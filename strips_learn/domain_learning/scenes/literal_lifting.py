"""Lifting the edges of a group to effects, preconditions and additional parameters over its terms."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.scenes.argument_inference import MAX_PARAMETERS, EdgeGroup
from strips_learn.domain_learning.scenes.candidate_relations import (
    CandidateRelations,
    Relation,
    compute_row_classes,
)

_SAMPLE_SIZE = 64


class LiftedLiteral(NamedTuple):
    """`positions` are column indices of `EdgeGroup.terms`."""

    relation: Relation
    positions: tuple[int, ...]
    positive: bool


def _build_literals(relation: Relation, true: np.ndarray, false: np.ndarray) -> list[LiftedLiteral]:
    return [
        LiftedLiteral(relation, tuple(positions), positive)
        for positive, mask in ((True, true), (False, false))
        for positions in np.argwhere(mask).tolist()
    ]


def infer_effects(relation: Relation, group: EdgeGroup) -> list[LiftedLiteral] | None:
    """Return the STRIPS effects that produce exactly the changes of `relation`, or None if none do."""
    effects: list[LiftedLiteral] = []
    for edges in (slice(None, None, len(group.sources) // _SAMPLE_SIZE + 1), slice(None)):
        sources, targets, terms = group.sources[edges], group.targets[edges], group.terms[edges]
        before, after = relation.evaluate_terms(sources, terms), relation.evaluate_terms(targets, terms)
        changes = (before != after).any(axis=0)
        effects = _build_literals(relation, changes & after.all(axis=0), changes & ~after.any(axis=0))
        result = relation.truth_values[sources]
        for _, positions, positive in effects:
            result[np.arange(len(sources)), *terms[:, list(positions)].T] = positive
        if (result != relation.truth_values[targets]).any():
            return None
    return effects


class PreconditionCandidates:
    """The literals that are true at the source of every edge of a group."""

    def __init__(self, relations: CandidateRelations, usable: Sequence[Relation], group: EdgeGroup):
        keys = compute_row_classes(np.column_stack([relations.node_to_graph[group.sources], group.terms]))
        representatives = np.unique(keys, return_index=True)[1]
        self.literals: list[LiftedLiteral] = []
        self._masks = []
        for relation in usable:
            relations.deadline.check("finding preconditions")
            edges = representatives if relation.is_static else slice(None)
            values = relation.evaluate_terms(group.sources[edges], group.terms[edges])
            true, false = np.asarray(values.all(axis=0)), np.asarray(~values.any(axis=0))
            if relation is relations.equality:
                true, false = np.triu(true, 1), np.triu(false, 1)
            self.literals += _build_literals(relation, true, false)
            self._masks.append((relation, true.ravel(), false.ravel()))

    def compute_failure_matrix(self, nodes: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Return which of `literals` (columns) are false for each of `nodes` with its `terms` (rows)."""
        columns = []
        for relation, true, false in self._masks:
            values = relation.evaluate_terms(nodes, terms).reshape(len(nodes), -1)
            columns += [~values[:, true], values[:, false]]
        return np.concatenate(columns, axis=1)


def add_discriminating_parameters(
    relations: CandidateRelations,
    usable: Sequence[Relation],
    group: EdgeGroup,
    nodes: np.ndarray,
    terms: np.ndarray,
) -> EdgeGroup | None:
    """Add one or two parameters to `group`, so as to exclude the most actions given by `nodes` and `terms`.

    Such a parameter occurs only in preconditions, like the key that opens a door.
    """
    nodes, terms = nodes[:: len(nodes) // _SAMPLE_SIZE + 1], terms[:: len(nodes) // _SAMPLE_SIZE + 1]

    def count_excluded_actions(extended: EdgeGroup) -> int:
        """Count the actions that fail for all values of the added parameters."""
        actions, all_terms = np.arange(len(nodes)), terms
        for position in range(group.arity, extended.arity):
            rows, objects = np.nonzero(relations.object_exists[relations.node_to_graph[nodes[actions]]])
            actions, all_terms = actions[rows], np.insert(all_terms[rows], position, objects, axis=1)
        preconditions = PreconditionCandidates(relations, usable, extended)
        failures = preconditions.compute_failure_matrix(nodes[actions], all_terms)
        return len(nodes) - len(np.unique(actions[~failures.any(axis=1)]))

    for added_count, is_positive, limit in ((1, True, 64), (2, True, 6), (1, False, 16)):
        groups = [group] if group.arity + added_count <= MAX_PARAMETERS else []
        for _ in range(added_count):
            groups = [
                base.add_parameter(objects)
                for base in groups
                for objects in islice(_enumerate_parameters(relations, usable, base, is_positive), limit)
            ]
        if any(scores := list(map(count_excluded_actions, groups))):
            return groups[scores.index(max(scores))]
    return None


def _enumerate_parameters(
    relations: CandidateRelations, usable: Sequence[Relation], group: EdgeGroup, is_positive: bool
) -> Iterator[np.ndarray]:
    """Yield arrays of one object for each edge, selected greedily to satisfy the most common literals.

    Each array starts from one literal with the polarity `is_positive`.
    """
    exists = relations.object_exists[relations.node_to_graph[group.sources]]
    atoms = []
    for relation in usable:
        rows = relation.rows[group.sources]
        if relation.arity == 1:
            atoms.append(relation.truth_values[rows])
        elif relation.arity == 2:
            for term in group.terms.T:
                atoms += [relation.truth_values[rows, term, :], relation.truth_values[rows, :, term]]
    positives = sorted((atom for atom in atoms if atom.any(axis=1).all()), key=np.count_nonzero)
    negations = [negation for atom in atoms if (negation := exists & ~atom).any(axis=1).all()]
    inequalities = [np.arange(relations.object_count) != term[:, None] for term in group.terms.T]
    seen = {term.tobytes() for term in group.terms.T}
    for candidates in positives if is_positive else negations:
        relations.deadline.check("searching for additional parameters")
        for literal in (*inequalities, *positives, *negations):
            if np.count_nonzero(candidates) == len(exists):
                break
            if (intersection := candidates & literal).any(axis=1).all():
                candidates = intersection
        if (column := candidates.argmax(axis=1)).tobytes() not in seen:
            seen.add(column.tobytes())
            yield column
