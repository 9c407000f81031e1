"""Pools of concepts, roles and features by increasing complexity, deduplicated by denotation."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import permutations, product
from typing import Any

import numpy as np

from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.features.semantics import CONSTRUCTOR_TO_FUNCTION, Role, evaluate_existential
from strips_learn.features.syntax import make_expression
from strips_learn.model.expression import Expression
from strips_learn.utils.deadline import Deadline

type Element = tuple[Expression, Any]
"""An expression with its denotation in the batch."""

POLICY_CONSTRUCTORS = frozenset(
    {"c_not", "c_and", "c_some", "c_all", "c_equal", "r_and", "r_transitive_closure"}
)
"""The constructors for policies and sketches. They need no inverse, since columns come in either order."""


class ElementPool:
    """`concepts[k]` and `roles[k]` hold the elements of complexity k. Each `add_level` adds one k.

    `arities` names the predicates, and `goals` pairs a predicate with its goal version: only such pairs
    are compared or intersected as roles. Closures take primitive roles. `constructors` may hold those of
    POLICY_CONSTRUCTORS, "r_inverse" and "r_compose". With "r_inverse", primitive roles keep their columns in
    order.
    """

    def __init__(
        self,
        batch: StateBatch,
        arities: Mapping[str, int],
        constants: Iterable[str] = (),
        goals: Iterable[tuple[str, str]] = (),
        constructors: Collection[str] = POLICY_CONSTRUCTORS,
    ):
        self.batch = batch
        self.concepts: list[list[Element]] = [[]]
        self.roles: list[list[Element]] = [[]]
        self._arities, self._constants, self._goals = arities, tuple(constants), tuple(goals)
        self._constructors = constructors
        self._seen: set[Any] = {frozenset()}

    @property
    def complexity_bound(self) -> int:
        return len(self.concepts) - 1

    def add_level(self, deadline: Deadline | None = None) -> None:
        complexity = self.complexity_bound + 1
        deadline = deadline or Deadline()
        self.roles.append(self._filter_new_elements(self._generate_roles(complexity), deadline))
        self.concepts.append(self._filter_new_elements(self._generate_concepts(complexity), deadline))

    def enumerate_inclusions(self, complexity: int) -> Iterator[Element]:
        """Yield each b_inclusion of two concepts with its values. Requires level `complexity` - 2."""
        return self._apply_constructor(
            "b_inclusion", _enumerate_pairs(self.concepts, self.concepts, complexity - 1)
        )

    def _filter_new_elements(self, elements: Iterable[Element], deadline: Deadline) -> list[Element]:
        new_elements = []
        for index, element in enumerate(elements):
            if not index & 1023:
                deadline.check("generating features")
            denotation = element[1]
            key = frozenset(denotation.items()) if isinstance(denotation, Role) else denotation
            previous_count = len(self._seen)
            self._seen.add(key)
            if len(self._seen) > previous_count:
                new_elements.append(element)
        return new_elements

    def _apply_constructor(
        self, constructor: str, arguments: Iterable[Sequence[Element]]
    ) -> Iterator[Element]:
        operation, batch = CONSTRUCTOR_TO_FUNCTION[constructor], self.batch
        for parts in arguments:
            expressions, denotations = zip(*parts, strict=True)
            yield Expression(constructor, expressions), operation(batch, *denotations)

    def _build_leaf(self, constructor: str, *arguments: str | int) -> Element:
        expression = make_expression(constructor, *arguments)
        return expression, self.batch.compute_denotation(expression)

    def _list_position_pairs(self, name: str) -> list[tuple[int, ...]]:
        pairs = permutations(range(self._arities[name]), 2)
        return [pair for pair in pairs if pair[0] < pair[1] or "r_inverse" not in self._constructors]

    def _enumerate_goal_pairs(self, complexity: int) -> Iterator[tuple[Element, Element]]:
        for name, goal in self._goals if complexity == 3 else ():
            for columns in self._list_position_pairs(name):
                if (goal_role := self._build_leaf("r_primitive", goal, *columns))[1]:
                    yield self._build_leaf("r_primitive", name, *columns), goal_role

    def _generate_roles(self, complexity: int) -> Iterator[Element]:
        if complexity == 1:
            for name in self._arities:
                for columns in self._list_position_pairs(name):
                    yield self._build_leaf("r_primitive", name, *columns)
        yield from self._apply_allowed_constructors(
            r_inverse=zip(self.roles[complexity - 1]),
            r_transitive_closure=zip(self.roles[1] if complexity == 2 else ()),
            r_and=self._enumerate_goal_pairs(complexity),
            r_compose=_enumerate_pairs(self.roles, self.roles, complexity - 1),
        )

    def _generate_concepts(self, complexity: int) -> Iterator[Element]:
        if complexity == 1:
            yield from (self._build_leaf("c_top"), self._build_leaf("c_bot"))
            # The first of equivalent concepts is kept, so the more readable low arities come first.
            for name, arity in sorted(self._arities.items(), key=lambda item: item[1]):
                yield from (self._build_leaf("c_primitive", name, column) for column in range(arity))
            yield from (self._build_leaf("c_one_of", name) for name in self._constants)
        yield from self._apply_allowed_constructors(
            c_not=zip(self.concepts[complexity - 1]),
            c_equal=self._enumerate_goal_pairs(complexity),
            c_and=_enumerate_pairs(self.concepts, self.concepts, complexity - 1, ordered=False),
            c_some=_enumerate_pairs(self.roles, self.concepts, complexity - 1),
            c_all=_enumerate_pairs(self.roles, self.concepts, complexity - 1),
        )

    def _apply_allowed_constructors(
        self, **constructor_to_arguments: Iterable[Sequence[Element]]
    ) -> Iterator[Element]:
        for constructor, arguments in constructor_to_arguments.items():
            if constructor in self._constructors:
                yield from self._apply_constructor(constructor, arguments)


def _enumerate_pairs(
    left: Sequence[Sequence[Element]], right: Sequence[Sequence[Element]], total: int, ordered: bool = True
) -> Iterator[tuple[Element, Element]]:
    """Yield the pairs whose complexities sum to `total`. The second varies slowest, for cache locality."""
    for size in range(1, total if ordered else total // 2 + 1):
        for index, second in enumerate(right[total - size]):
            for first in left[size] if ordered or 2 * size < total else left[size][:index]:
                yield first, second


class FeaturePool:
    """`levels[k]` holds the features of complexity k that change within some part of the batch.

    They are nullary atoms, the count and emptiness of concepts and roles, and distances. A distance starts
    from a concept that is one object in every state, not always the same, and follows a primitive role that
    has paths, which a primitive concept may restrict.
    """

    def __init__(self, pool: ElementPool, nullary: Iterable[str]):
        self.element_pool = pool
        self.levels: list[list[Expression]] = [[]]
        self._nullary = tuple(nullary)
        self._seen: set[bytes] = set()
        self._sources: list[list[Element]] = []
        lengths = [len(states) for _, states in pool.batch.parts]
        self._starts = np.repeat(np.cumsum([0, *lengths[:-1]]), lengths)

    @property
    def complexity_bound(self) -> int:
        return len(self.levels) - 1

    def add_level(self, deadline: Deadline) -> None:
        complexity = self.complexity_bound + 1
        while self.element_pool.complexity_bound < max(1, complexity - 1):
            self.element_pool.add_level(deadline)
        level = []
        for index, (feature, values) in enumerate(self._generate_candidates(complexity)):
            if not index & 1023:
                deadline.check("generating features")
            buffer = values.tobytes()
            key = blake2b(buffer, digest_size=12).digest()
            if key not in self._seen:
                self._seen.add(key)
                if buffer != values[self._starts].tobytes():
                    level.append(feature)
        self.levels.append(level)

    def _generate_candidates(self, complexity: int) -> Iterator[Element]:
        """Yield features with their values. b_empty is negated, so an equivalent n_count subsumes it."""
        pool, batch = self.element_pool, self.element_pool.batch
        for name in self._nullary if complexity == 1 else ():
            feature = make_expression("b_nullary", name)
            yield feature, batch.compute_denotation(feature).astype(np.int32)
        counted = [*pool.concepts[complexity - 1], *pool.roles[complexity - 1]]
        if complexity == 4:
            counted += self._restrict_roles(pool.roles[1])
        for expression, denotation in counted:
            counts = CONSTRUCTOR_TO_FUNCTION["n_count"](batch, denotation)
            yield make_expression("n_count", expression), counts
            yield make_expression("b_empty", expression), np.minimum(counts, 1)
        yield from self._generate_distance_features(complexity)

    def _restrict_roles(self, roles: Iterable[Element]) -> list[Element]:
        restrict, batch = CONSTRUCTOR_TO_FUNCTION["r_restrict"], self.element_pool.batch
        return [
            (make_expression("r_restrict", role, concept), restricted)
            for (role, pairs), (concept, objects) in product(roles, self.element_pool.concepts[1])
            if (restricted := restrict(batch, pairs, objects)) and restricted != pairs
        ]

    def _is_fluent_singleton(self, concept: int) -> bool:
        slots = self.element_pool.batch.split_slots(concept)
        return bool(slots.any(axis=1).all() and (slots != slots[self._starts]).any())

    def _generate_distance_features(self, complexity: int) -> Iterator[Element]:
        pool, batch = self.element_pool, self.element_pool.batch
        for level in pool.concepts[len(self._sources) : complexity - 2]:
            singletons = [element for element in level if element[1].bit_count() == batch.state_count]
            self._sources.append([element for element in singletons if self._is_fluent_singleton(element[1])])
        chainable_roles = [
            role
            for role in pool.roles[1]
            if evaluate_existential(batch, role[1], evaluate_existential(batch, role[1], batch.top))
        ]
        distance = CONSTRUCTOR_TO_FUNCTION["n_concept_distance"]
        for role, pairs in (*chainable_roles, *self._restrict_roles(chainable_roles)):
            budget = complexity - 1 - role.complexity
            role_domain = evaluate_existential(batch, pairs, batch.top)
            role_range = CONSTRUCTOR_TO_FUNCTION["c_projection"](batch, pairs, 1)
            for size in range(1, budget):
                for source, start in self._sources[size]:
                    for target, end in pool.concepts[budget - size] if start & role_domain else ():
                        if end & role_range:
                            feature = make_expression("n_concept_distance", source, role, target)
                            yield feature, distance(batch, start, pairs, end)
