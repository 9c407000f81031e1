"""Rules over features: as a policy they allow transitions, and as a sketch they define subgoals."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from itertools import product

from strips_learn.model.expression import Expression


class Effect(Enum):
    """How a feature may change. The value is the effect in the papers' notation."""

    ANY = "{}?"
    SAME = "{}="
    UP = "{}↑"
    DOWN = "{}↓"
    TRUE = "{}"
    """True or positive afterwards, whatever held before."""
    FALSE = "¬{}"
    """False or zero afterwards."""
    NOT_DOWN = "{}↑="
    NOT_UP = "{}↓="
    # The conjunctions of those that are not equivalent to one of them. See CONJUNCTS.
    DOWN_TO_POSITIVE = "{0}↓, {0}>0"
    DOWN_TO_ZERO = "{0}↓, {0}=0"
    SAME_POSITIVE = "{0}=, {0}>0"
    SAME_ZERO = "{0}=, {0}=0"
    NOT_DOWN_POSITIVE = "{0}↑=, {0}>0"
    NOT_UP_POSITIVE = "{0}↓=, {0}>0"
    CONTRADICTION = "{0}>0, {0}=0"

    __hash__ = object.__hash__  # Enum's own is written in Python, and rules are hashed often.


EFFECT_TO_TEST: dict[Effect, Callable[[int, int], bool]] = {
    Effect.ANY: lambda before, after: True,
    Effect.SAME: lambda before, after: after == before,
    Effect.UP: lambda before, after: after > before,
    Effect.DOWN: lambda before, after: after < before,
    Effect.TRUE: lambda before, after: after > 0,
    Effect.FALSE: lambda before, after: after == 0,
    Effect.NOT_DOWN: lambda before, after: after >= before,
    Effect.NOT_UP: lambda before, after: after <= before,
}
CONJUNCTS: dict[Effect, tuple[Effect, ...]] = {effect: (effect,) for effect in EFFECT_TO_TEST} | {
    Effect.ANY: (),
    Effect.DOWN_TO_POSITIVE: (Effect.DOWN, Effect.TRUE),
    Effect.DOWN_TO_ZERO: (Effect.DOWN, Effect.FALSE),
    Effect.SAME_POSITIVE: (Effect.SAME, Effect.TRUE),
    Effect.SAME_ZERO: (Effect.SAME, Effect.FALSE),
    Effect.NOT_DOWN_POSITIVE: (Effect.NOT_DOWN, Effect.TRUE),
    Effect.NOT_UP_POSITIVE: (Effect.NOT_UP, Effect.TRUE),
    Effect.CONTRADICTION: (Effect.TRUE, Effect.FALSE),
}
"""Each effect as a conjunction of effects that have a dlplan keyword."""


def _build_conjunction(effects: Collection[Effect]) -> Callable[[int, int], bool]:
    return lambda before, after: all(EFFECT_TO_TEST[effect](before, after) for effect in effects)


EFFECT_TO_TEST |= {effect: _build_conjunction(parts) for effect, parts in CONJUNCTS.items() if len(parts) > 1}


@cache
def conjoin_effects(effects: frozenset[Effect]) -> Effect:
    """Return the effect that allows exactly the changes that all of `effects` allow."""
    allows = _build_conjunction(effects)
    changes = list(product(range(3), repeat=2))  # effects do not distinguish larger values from these
    return next(
        effect for effect in Effect if all(EFFECT_TO_TEST[effect](*pair) == allows(*pair) for pair in changes)
    )


@dataclass(frozen=True)
class Rule:
    """A condition and an effect for each feature. Feature values are integers, and Booleans are 0 or 1."""

    conditions: tuple[bool | None, ...]
    """Whether the feature must be true or positive in the first state; None if it does not matter."""
    effects: tuple[Effect, ...]

    def is_applicable(self, values: Sequence[int]) -> bool:
        return all(
            expected in (None, value > 0) for expected, value in zip(self.conditions, values, strict=True)
        )

    def accepts(self, before: Sequence[int], after: Sequence[int]) -> bool:
        """Whether a pair of states with these values satisfies the rule."""
        changes = zip(self.effects, before, after, strict=True)
        return self.is_applicable(before) and all(
            EFFECT_TO_TEST[effect](old, new) for effect, old, new in changes
        )


@dataclass(frozen=True)
class Rules:
    """A policy or a sketch."""

    names: tuple[str, ...]
    features: tuple[Expression, ...]
    rules: tuple[Rule, ...]

    @property
    def complexity(self) -> int:
        return sum(feature.complexity for feature in self.features)

    def accepts(self, before: Sequence[int], after: Sequence[int]) -> bool:
        return any(rule.accepts(before, after) for rule in self.rules)

    def build_subgoal_test(
        self, functions: Sequence[Callable[[int], int]], root: int
    ) -> Callable[[int], bool]:
        """Return a test of whether `root` and a state satisfy some rule. `functions` evaluate the features.

        It short-circuits, evaluating first the features that must change, by increasing complexity.
        """
        before = [function(root) for function in functions]
        tests = []
        for rule in self.rules:
            if rule.is_applicable(before):
                checks = [
                    (EFFECT_TO_TEST[effect], value, function, feature)
                    for effect, value, function, feature in zip(
                        rule.effects, before, functions, self.features, strict=True
                    )
                    if effect is not Effect.ANY
                ]
                checks.sort(key=lambda check: (check[0](check[1], check[1]), check[3].complexity))
                tests.append(checks)

        def is_subgoal(state: int) -> bool:
            for test in tests:
                for allows, old, function, _ in test:
                    if not allows(old, function(state)):
                        break
                else:
                    return True
            return False

        return is_subgoal


def build_named_rules(features: Sequence[Expression], rules: Sequence[Rule]) -> Rules:
    """Keep the features that the rules mention, as Booleans b1, b2... and numerical features n1, n2..."""
    indices = [
        index
        for index in sorted(range(len(features)), key=lambda index: not features[index].is_boolean)
        if any(rule.conditions[index] is not None or rule.effects[index] is not Effect.ANY for rule in rules)
    ]

    def project[T](values: Sequence[T]) -> tuple[T, ...]:
        return tuple(values[index] for index in indices)

    prefixes = [feature.constructor[0] for feature in project(features)]
    names = tuple(f"{prefix}{prefixes[: index + 1].count(prefix)}" for index, prefix in enumerate(prefixes))
    projected_rules = tuple(Rule(project(rule.conditions), project(rule.effects)) for rule in rules)
    return Rules(names, project(features), projected_rules)
