"""Removing redundant preconditions.

Redundancy in the training graphs is not sufficient: a precondition must follow from the others and from
inductive invariants, so that it is also redundant in larger problems.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from strips_learn.domain_learning.normalization.rewriter import ModelRewriter
from strips_learn.grounding import invariants
from strips_learn.grounding.invariants import MutexGroup
from strips_learn.model import Atom, Literal, Schema
from strips_learn.model.strips import bind_atom


def remove_type_predicates(rewriter: ModelRewriter) -> ModelRewriter:
    """Remove the unary static preconditions that hold for every object of their type."""
    domain, fluents = rewriter.domain, rewriter.domain.fluents
    type_predicates = {
        name
        for name, types in domain.predicates.items()
        if name not in fluents
        and len(types) == 1
        and all(positive for _, (_, positive) in rewriter.find_occurrences(name))
        and all(
            (name, object_name) in table.columns
            for table in rewriter.tables
            for object_name in table.get_objects_of_type(domain, *types)
        )
    }
    return rewriter.map_literals(lambda _, literal: None if literal.atom[0] in type_predicates else literal)


def remove_implied_preconditions(rewriter: ModelRewriter) -> ModelRewriter:
    """Remove the negative preconditions, and then the inequalities, that the other preconditions imply."""
    reasoner = InvariantReasoner(rewriter)

    def reduce_schema(schema: Schema) -> Schema:
        kept = list(schema.preconditions)
        for literal in sorted(kept, key=lambda literal: (literal.atom[0] == "=", literal)):
            premises = [premise for premise in kept if premise != literal]
            if not literal.positive and reasoner.excludes_literal(premises, Literal(literal.atom)):
                kept = premises
        return replace(schema, preconditions=tuple(kept))

    return rewriter.map_schemas(reduce_schema)


class InvariantReasoner:
    """Entailment under the mutex groups and irreflexive predicates of a model."""

    def __init__(self, rewriter: ModelRewriter):
        domain = rewriter.domain
        # A global count such as "at most one box" is inductive too, but depends on the problem.
        self.groups: list[MutexGroup] = [
            invariant.parts
            for invariant in invariants.synthesize_invariants(domain, rewriter.tables)
            if invariant.is_inductive
            and (invariant.types or any(not domain.predicates[part.predicate] for part in invariant.parts))
        ]
        self.irreflexive = {
            (name, *positions)
            for name, types in domain.predicates.items()
            for positions in combinations(range(1, len(types) + 1), 2)
            if all(
                invariants.has_inequality(schema, atom[positions[0]], atom[positions[1]])
                for schema, (atom, _) in rewriter.find_occurrences(name)
            )
        } - {
            (atom[0], *positions)
            for table in rewriter.tables
            for atom in table.columns
            for positions in combinations(range(1, len(atom)), 2)
            if atom[positions[0]] == atom[positions[1]]
        }

    def excludes_literal(self, literals: Sequence[Literal], extra: Literal) -> bool:
        if extra.atom[0] == "=":
            return self._implies_inequality(literals, *extra.atom[1:])
        conjunction = [*literals, extra]
        return self._is_inconsistent(conjunction) or any(
            self._implies_inequality(literals, *pair)
            for first, second in self._find_mutex_pairs(conjunction)
            if first[0] == second[0]
            for pair in zip(first[1:], second[1:], strict=True)
        )

    def _find_mutex_pairs(self, literals: Collection[Literal]) -> Iterator[tuple[Atom, Atom]]:
        for group in self.groups:
            members = invariants.find_group_members(group, literals)
            for (key, first), (second_key, second) in combinations(members, 2):
                if key == second_key:
                    yield first.atom, second.atom

    def _implies_inequality(self, literals: Sequence[Literal], first: str, second: str) -> bool:
        unified = {Literal(bind_atom(atom, {first: second}), positive) for atom, positive in literals}
        return self._is_inconsistent(unified)

    def _is_inconsistent(self, literals: Collection[Literal]) -> bool:
        """Whether the literals cannot hold together, whichever of their terms are equal."""
        for atom, positive in literals:
            is_false_inequality = atom[0] == "=" and not positive and atom[1] == atom[2]
            if is_false_inequality or Literal(atom, not positive) in literals:
                return True
            if positive and any(name == atom[0] and atom[i] == atom[j] for name, i, j in self.irreflexive):
                return True
        return any(first[0] != second[0] for first, second in self._find_mutex_pairs(literals))
