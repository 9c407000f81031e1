"""Incremental evaluation of features in a sequence of states, for planning.

Static subexpressions are evaluated once, primitives are updated from the atoms that changed, and any other
subexpression is reevaluated only if an atom that it reads has changed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import repeat
from operator import or_
from typing import Any, NamedTuple

from strips_learn.features.problem_context import ProblemContext, Vocabulary
from strips_learn.features.semantics import (
    CONSTRUCTOR_TO_FUNCTION,
    Role,
    compute_ancestors,
    evaluate_existential,
    invert_role,
)
from strips_learn.features.syntax import INFINITY, make_expression
from strips_learn.model import Atom, Domain, Problem
from strips_learn.model.expression import Expression
from strips_learn.utils.bitsets import build_bitset, list_bits, pack_bits

MAX_CACHED_BITS = 1 << 26
"""The capacity of each feature's cache, in bits of state keys."""


class _SingleStateLayout:
    first_object_mask = 1

    def __init__(self, size: int):
        self.object_count = size
        self.top = (1 << size) - 1

    def iterate_members(self, concept: int, role: Role | None = None) -> Iterable[tuple[int, int]]:
        if role is not None and concept.bit_count() > 4:
            if role.targets is None:
                role.targets = build_bitset(role)
            concept &= role.targets
        return zip(list_bits(concept), repeat(self.top))

    def count_members(self, concept: int) -> int:
        return concept.bit_count()

    def find_first_intersection(self, layers: Iterable[int], concept: int) -> int:
        if not concept:
            return INFINITY
        return next((distance for distance, layer in enumerate(layers) if layer & concept), INFINITY)


def _evaluate_universal_closure(layout: _SingleStateLayout, role: Role, concept: int) -> int:
    """Return `c_all` over the transitive closure of `role`."""
    return layout.top ^ compute_ancestors(layout, role, layout.top ^ concept)


class _CompiledExpression(NamedTuple):
    mask: int
    """The atoms that the expression reads."""
    evaluate: Callable[[int], Any]


class IncrementalEvaluator:
    """Evaluates `features` in the states of one problem. Bit i of a state is the value of `atoms[i]`."""

    def __init__(
        self, features: Sequence[Expression], domain: Domain, problem: Problem, atoms: Sequence[Atom]
    ):
        vocabulary = Vocabulary(domain)
        vocabulary.check_features(features)
        self.context = ProblemContext.from_problem(vocabulary, problem, atoms)
        self._layout = _SingleStateLayout(len(self.context.objects))
        self._compiled_expressions: dict[Expression, _CompiledExpression] = {}
        nodes = [self._compile_expression(feature) for feature in features]
        self.masks = [node.mask for node in nodes]
        """For each feature, the atoms that its value depends on."""
        self.functions = [self._memoize_expression(node) for node in nodes]
        """For each feature, the function from a state to its value."""

    def evaluate_features(self, state: int) -> tuple[int, ...]:
        return tuple([function(state) for function in self.functions])

    def _memoize_expression(self, node: _CompiledExpression) -> Callable[[int], int]:
        mask, compute = node
        cache: dict[bytes, int] = {}
        cache_capacity = MAX_CACHED_BITS // (mask.bit_length() + 512)

        def evaluate(state: int) -> int:
            if (result := cache.get(key := pack_bits(state & mask))) is None:
                if len(cache) > cache_capacity:
                    cache.clear()
                result = cache[key] = int(compute(state))
            return result

        return evaluate

    def _compile_expression(self, expression: Expression) -> _CompiledExpression:
        if expression.constructor == "r_inverse" and expression.arguments[0].constructor == "r_primitive":
            name, first, second = expression.arguments[0].arguments
            expression = make_expression("r_primitive", name, second, first)
        if expression not in self._compiled_expressions:
            is_compound = expression.constructor in CONSTRUCTOR_TO_FUNCTION
            build = self._compile_compound if is_compound else self._compile_primitive
            self._compiled_expressions[expression] = build(expression)
        return self._compiled_expressions[expression]

    def _compile_compound(self, expression: Expression) -> _CompiledExpression:
        layout, operation = self._layout, CONSTRUCTOR_TO_FUNCTION[expression.constructor]
        parts = [self._compile_expression(part) for part in expression.subexpressions]
        positions = expression.arguments[len(parts) :]
        mask = reduce(or_, (part.mask for part in parts), 0)
        if expression.constructor in ("c_some", "c_all"):
            role = expression.subexpressions[0]
            if not parts[0].mask:
                operation = self._make_incremental(operation)
            elif role.constructor == "r_transitive_closure":
                parts[0] = self._compile_expression(role.subexpressions[0])
                operation = (
                    compute_ancestors if operation is evaluate_existential else _evaluate_universal_closure
                )
        functions = [part.evaluate for part in parts]
        previous_state, result = -1, None

        def evaluate(state: int) -> Any:
            nonlocal previous_state, result
            if (state := state & mask) != previous_state:
                result = operation(layout, *[function(state) for function in functions], *positions)
                previous_state = state
            return result

        return _CompiledExpression(mask, evaluate)

    @staticmethod
    def _make_incremental(operation: Callable[..., int]) -> Callable[..., int]:
        """Return a quantifier over a static role that reevaluates only the neighbors of changed objects."""
        is_universal = operation is not evaluate_existential
        previous_witnesses = result = 0

        def evaluate(layout: _SingleStateLayout, role: Role, concept: int) -> int:
            nonlocal previous_witnesses, result
            witnesses = layout.top ^ concept if is_universal else concept
            removed = previous_witnesses & ~witnesses
            if 16 * removed.bit_count() < witnesses.bit_count():
                affected = evaluate_existential(layout, role, removed)
                if affected.bit_count() < witnesses.bit_count():
                    neighbors = evaluate_existential(layout, invert_role(layout, role), affected)
                    result = result & ~affected | evaluate_existential(
                        layout, role, witnesses & (neighbors | ~previous_witnesses)
                    )
                    previous_witnesses = witnesses
            if previous_witnesses != witnesses:
                previous_witnesses, result = witnesses, evaluate_existential(layout, role, witnesses)
            return layout.top ^ result if is_universal else result

        return evaluate

    def locate_atoms(
        self, primitive: Expression, entries: list[tuple[int | None, int, int]]
    ) -> tuple[int, Callable[[int], tuple[int, int]]]:
        """Return the mask of the fluent atoms of `primitive`, and a map from a bit to its objects."""
        bit_to_pair = {bit: (source, target) for bit, source, target in entries if bit is not None}
        return build_bitset(bit_to_pair), bit_to_pair.__getitem__

    def _compile_primitive(self, expression: Expression) -> _CompiledExpression:
        entries = self.context.get_primitive_entries(expression)
        mask, get_pair = self.locate_atoms(expression, entries)
        support = Counter((source, target) for bit, source, target in entries if bit is None)
        role, previous_state = Role(), 0
        for source, target in support:
            role[target] = role.get(target, 0) | 1 << source
        is_role = expression.kind == "role"

        def evaluate(state: int) -> Any:
            nonlocal role, previous_state
            if (state := state & mask) != previous_state:
                if is_role:
                    role = Role(role)
                for atoms, increment in ((state & ~previous_state, 1), (previous_state & ~state, -1)):
                    for bit in list_bits(atoms):
                        source, target = pair = get_pair(bit)
                        support[pair] += increment
                        if support[pair] == (increment > 0):
                            if column := role.get(target, 0) ^ 1 << source:
                                role[target] = column
                            else:
                                del role[target]
                previous_state = state
            return role if is_role else role.get(0, 0)

        return _CompiledExpression(mask, evaluate)
