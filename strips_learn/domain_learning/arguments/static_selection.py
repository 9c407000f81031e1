"""Static preconditions that exclude the unobserved ground actions.

A static predicate is a projection of the arguments of observed actions. Low arity and reuse across schemas
are preferred, so that a map becomes one binary relation and not a table of all ground actions.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice, permutations
from typing import NamedTuple

from strips_learn.domain_learning.arguments.predicate_search import ArgumentPattern
from strips_learn.domain_learning.arguments.predicate_selection import PredicatePool
from strips_learn.domain_learning.predicate_selection import select_candidates
from strips_learn.grounding import binding_enumeration
from strips_learn.grounding.binding_enumeration import ALL_NODES, LiteralTest, Objects, PredicateTable
from strips_learn.verification.arguments.action_graph import ActionSignature

_MAX_CONSTRAINTS_PER_ROUND = 200

type GraphTests = list[LiteralTest]
"""The test of one literal in each graph."""

type StaticPredicate = tuple[ArgumentPattern, ...]
"""A static predicate, identified by its occurrences as a precondition."""


class SchemaContext(NamedTuple):
    """The objects and the fluent literals of one schema in one graph."""

    parameter_domains: Sequence[Sequence[str]]
    preconditions: list[LiteralTest]
    effects: list[LiteralTest]


class _Candidate(NamedTuple):
    pattern: ArgumentPattern
    reused_index: int | None = None
    """The index of an earlier predicate that is true of all tuples of `pattern`."""
    is_inequality: bool = False


class StaticPredicateSelector:
    """Computes `predicates` and `inequalities` on construction."""

    def __init__(self, pool: PredicatePool, contexts: Mapping[ActionSignature, Sequence[SchemaContext]]):
        self._graphs, self._types, self._deadline = pool.graphs, pool.types, pool.deadline
        self._contexts, self._conservative_signatures = contexts, pool.conservative_signatures
        self.predicates: list[StaticPredicate] = []
        self.inequalities: list[ArgumentPattern] = []
        self._tables: dict[StaticPredicate, list[PredicateTable]] = {}
        self._equality_tables = [
            binding_enumeration.build_equality_table(graph.objects) for graph in pool.graphs
        ]
        for signature in sorted(pool.types, key=lambda signature: signature.arity):
            self._select_preconditions(signature)
            while self._merge_predicates():
                pass

    def get_argument_types(self, pattern: ArgumentPattern) -> tuple[int, ...]:
        return tuple(self._types[pattern.signature][index] for index in pattern.terms)

    def _get_tables(self, static: StaticPredicate) -> list[PredicateTable]:
        if static not in self._tables:
            self._tables[static] = [
                {p.select_objects(row): ALL_NODES for p in static for row in g.action_indices[p.signature]}
                for g in self._graphs
            ]
        return self._tables[static]

    def _build_tests(self, pattern: ArgumentPattern, static: StaticPredicate | None) -> GraphTests:
        """Return the tests of `static` on `pattern`. None stands for inequality."""
        tables = self._equality_tables if static is None else self._get_tables(static)
        return [LiteralTest(table, pattern.terms, static is not None) for table in tables]

    def _find_spurious_actions(
        self, signature: ActionSignature, tests: Sequence[GraphTests]
    ) -> Iterator[tuple[int, Objects]]:
        """Yield the graph index and arguments of unobserved actions that pass `tests` and change a state."""
        is_conservative = signature in self._conservative_signatures
        for index, graph in enumerate(self._graphs):
            domains, fluent_tests, effects = self._contexts[signature][index]
            preconditions = [*(test[index] for test in tests), *fluent_tests]
            observed = graph.action_indices[signature]
            scope = graph.all_nodes if is_conservative else graph.get_exhaustive_nodes(signature)
            bindings = binding_enumeration.enumerate_bindings(domains, preconditions, scope, self._deadline)
            for binding, nodes in bindings:
                if not is_conservative:
                    nodes &= graph.get_exhaustive_nodes(signature, binding)
                if binding not in observed and nodes & binding_enumeration.find_changed_nodes(
                    effects, binding
                ):
                    yield index, binding

    def _enumerate_candidates(self, signature: ActionSignature) -> Iterator[tuple[_Candidate, GraphTests]]:
        for arity in range(signature.arity + 1):
            for terms in combinations(range(signature.arity), arity):
                self._deadline.check("finding static preconditions")
                pattern = ArgumentPattern(signature, terms)
                yield _Candidate(pattern), self._build_tests(pattern, (pattern,))
                if arity == 2 and all(x != y for table in self._get_tables((pattern,)) for x, y in table):
                    yield _Candidate(pattern, is_inequality=True), self._build_tests(pattern, None)
        for index, static in enumerate(self.predicates):
            for terms in permutations(range(signature.arity), len(static[0].terms)):
                pattern = ArgumentPattern(signature, terms)
                if self.get_argument_types(pattern) == self.get_argument_types(static[0]):
                    tables = zip(self._get_tables((pattern,)), self._get_tables(static), strict=True)
                    if all(required.keys() <= existing.keys() for required, existing in tables):
                        yield _Candidate(pattern, index), self._build_tests(pattern, static)

    def _select_preconditions(self, signature: ActionSignature) -> None:
        tests = dict(self._enumerate_candidates(signature))

        def generate_constraints(selection: Collection[_Candidate]) -> Iterator[list[_Candidate]]:
            spurious = self._find_spurious_actions(signature, [tests[candidate] for candidate in selection])
            for index, binding in islice(spurious, _MAX_CONSTRAINTS_PER_ROUND):
                yield [c for c, test in tests.items() if not test[index].find_satisfying_nodes(binding)]

        selection = select_candidates(_compute_cost, [generate_constraints], self._deadline)
        for pattern, reused_index, is_inequality in sorted(selection, key=lambda c: c.pattern):
            if is_inequality:
                self.inequalities.append(pattern)
            elif reused_index is None:
                self.predicates.append((pattern,))
            else:
                self.predicates[reused_index] += (pattern,)

    def _merge_predicates(self) -> bool:
        """Replace two predicates by their union if that admits no spurious action. Return whether it did."""
        for first, second in combinations(self.predicates, 2):
            for order in permutations(range(len(second[0].terms))):
                permuted = [pattern.permute_terms(order) for pattern in second]
                if self.get_argument_types(permuted[0]) == self.get_argument_types(first[0]):
                    union = tuple(dict.fromkeys((*first, *permuted)))
                    merged = [union if p == first else p for p in self.predicates if p != second]
                    signatures = dict.fromkeys(pattern.signature for pattern in union)
                    if all(self._is_exact(signature, merged) for signature in signatures):
                        self.predicates = merged
                        return True
        return False

    def _is_exact(self, signature: ActionSignature, predicates: Sequence[StaticPredicate]) -> bool:
        tests = [self._build_tests(p, None) for p in self.inequalities if p.signature == signature]
        for static in predicates:
            tests += (self._build_tests(p, static) for p in static if p.signature == signature)
        return next(self._find_spurious_actions(signature, tests), None) is None


def _compute_cost(candidate: _Candidate) -> tuple[int, int]:
    terms = candidate.pattern.terms
    if candidate.is_inequality or candidate.reused_index is not None:
        return 0, 2 if list(terms) == sorted(terms) else 3
    return 4 ** min(len(terms), 6), 2
