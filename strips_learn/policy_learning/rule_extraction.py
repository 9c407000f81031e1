"""Extracting a small set of general rules from the good equivalence classes of pairs."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, reduce
from operator import and_, or_

from strips_learn.model.rules import Effect, Rule
from strips_learn.policy_learning.pair_constraints import DECREASES, INCREASES, POSITIVE, Signature
from strips_learn.policy_learning.sieve_termination import find_unproven_rules
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.deadline import Deadline

_CHANGE_TO_EFFECT = {INCREASES: Effect.UP, DECREASES: Effect.DOWN, 0: Effect.SAME}


@lru_cache(1 << 14)
def build_rule(signature: Signature, boolean_flags: tuple[bool, ...]) -> Rule:
    """Return the rule that accepts exactly the pairs with `signature`."""
    effects = [
        (Effect.TRUE if _get_example_values(flags)[1] else Effect.FALSE)
        if is_boolean
        else _CHANGE_TO_EFFECT[flags & ~POSITIVE]
        for flags, is_boolean in zip(signature, boolean_flags, strict=True)
    ]
    return Rule(tuple(bool(flags & POSITIVE) for flags in signature), tuple(effects))


def generalize_rules(
    rules: list[Rule],
    classes: Sequence[Signature],
    is_feasible: Callable[[int], bool],
    require_termination: bool,
    deadline: Deadline,
) -> list[Rule]:
    """Greedily drop the unnecessary effects and conditions of `rules`, then the redundant rules.

    `is_feasible` tests whether exactly a bitset of `classes` can be good. With `require_termination` the
    rules keep passing Sieve. Without it, an effect is dropped only if the rule then covers another class.
    """
    is_feasible = cache(is_feasible)

    @cache
    def get_matching_classes(feature: int, condition: bool | None, effect: Effect) -> int:
        matches = (_matches_signature(condition, effect, signature[feature]) for signature in classes)
        return build_bitset([index for index, is_match in enumerate(matches) if is_match])

    def compute_coverage(rule: Rule) -> int:
        bitsets = map(get_matching_classes, range(len(rule.effects)), rule.conditions, rule.effects)
        return reduce(and_, bitsets, (1 << len(classes)) - 1)

    coverages = list(map(compute_coverage, rules))
    for drop in (_drop_effect, _drop_condition):
        for index in range(len(rules)):
            deadline.check("generalising rules")
            for feature in range(len(rules[index].effects)):
                rule = drop(rules[index], feature)
                covered = compute_coverage(rule)
                candidate_rules = [*rules[:index], rule, *rules[index + 1 :]]
                is_useful = require_termination or drop is _drop_condition or covered != coverages[index]
                if not is_useful or not is_feasible(_compute_union(coverages) | covered):
                    continue
                if not require_termination or not find_unproven_rules(list(dict.fromkeys(candidate_rules))):
                    rules, coverages[index] = candidate_rules, covered
    kept = dict(zip(rules, coverages, strict=True))
    for rule in sorted(kept, key=lambda rule: kept[rule].bit_count()):
        if is_feasible(
            _compute_union(covered for other_rule, covered in kept.items() if other_rule is not rule)
        ):
            del kept[rule]
    return list(kept)


def _compute_union(bitsets: Iterable[int]) -> int:
    return reduce(or_, bitsets, 0)


def _get_example_values(flags: int) -> tuple[int, int]:
    """Return a source and a target value of a feature that has the signature `flags`."""
    return flags & POSITIVE, (flags & POSITIVE) + bool(flags & INCREASES) - bool(flags & DECREASES)


@cache
def _matches_signature(condition: bool | None, effect: Effect, flags: int) -> bool:
    before, after = _get_example_values(flags)
    return Rule((condition,), (effect,)).accepts([before], [after])


def _drop_effect(rule: Rule, feature: int) -> Rule:
    return Rule(rule.conditions, (*rule.effects[:feature], Effect.ANY, *rule.effects[feature + 1 :]))


def _drop_condition(rule: Rule, feature: int) -> Rule:
    """Drop the condition on `feature`, but keep it positive if it decreases, as the papers do."""
    condition = rule.effects[feature] is Effect.DOWN or None
    return Rule((*rule.conditions[:feature], condition, *rule.conditions[feature + 1 :]), rule.effects)
