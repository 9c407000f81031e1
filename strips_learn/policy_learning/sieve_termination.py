"""The Sieve algorithm: a proof that rules allow no infinite sequence of states in any problem.

A feature takes finitely many values in a problem, so it cannot increase or decrease indefinitely.
"""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from strips_learn.model.rules import CONJUNCTS, EFFECT_TO_TEST, Effect, Rule
from strips_learn.utils.deadline import Deadline

MAX_EDGES = 50_000
MAX_TRACKED_FEATURES = 10
"""The maximum number of features in a Boolean valuation. Ignoring conditions on others is sound."""


class _RuleEdges(NamedTuple):
    """The edges of one rule from the valuation `source` to the bitset `targets`, with bitsets of features."""

    source: int
    targets: int
    may_increase: int
    may_decrease: int
    may_stay: int


def find_unproven_rules(rules: Sequence[Rule], deadline: Deadline | None = None) -> list[int]:
    """Return the indices of the rules in a component that Sieve cannot break; [] proves termination."""
    features = range(len(rules[0].effects)) if rules else ()
    tested = [feature for feature in features if any(_tests_feature(rule, feature) for rule in rules)]
    tracked = tuple(tested[: min(MAX_TRACKED_FEATURES, (MAX_EDGES // (len(rules) + 1)).bit_length())])
    pending = [
        [(index, edges) for index, rule in enumerate(rules) for edges in _build_rule_edges(rule, tracked)]
    ]
    while pending:
        if deadline:
            deadline.check("proving termination")
        for component in _find_strong_components(pending.pop()):
            increasing = reduce(or_, [edges.may_increase for _, edges in component])
            decreasing = reduce(or_, [edges.may_decrease for _, edges in component])
            monotone = increasing ^ decreasing
            kept = [(index, edges) for index, edges in component if not monotone & ~edges.may_stay]
            if len(kept) == len(component):
                return sorted({index for index, _ in component})
            pending.append(kept)
    return []


def _tests_feature(rule: Rule, feature: int) -> bool:
    return rule.conditions[feature] is not None or Effect.DOWN in CONJUNCTS[rule.effects[feature]]


def _find_strong_components(graph: list[tuple[int, _RuleEdges]]) -> list[list[tuple[int, _RuleEdges]]]:
    """Return the edges within each strongly connected component, by Warshall's algorithm on bitsets."""
    reach: dict[int, int] = {}
    for _, edges in graph:
        reach[edges.source] = reach.get(edges.source, 0) | edges.targets
    for middle in reach:
        bit, middle_reach = 1 << middle, reach[middle]
        for source, reached in reach.items():
            if reached & bit:
                reach[source] = reached | middle_reach
    # Two nodes on cycles are in the same component exactly if they reach the same nodes.
    reach_to_component: dict[int, int] = {}
    for source, reached in reach.items():
        reach_to_component[reached] = reach_to_component.get(reached, 0) | reached & 1 << source
    components: dict[int, list[tuple[int, _RuleEdges]]] = {}
    for index, edges in graph:
        component = reach_to_component[reach[edges.source]]
        if component >> edges.source & 1 and component & edges.targets:
            components.setdefault(component, []).append((index, edges))
    return list(components.values())


@cache
def _compute_effect_outcomes(effect: Effect, values: tuple[int, ...]) -> tuple[set[bool], bool, bool, bool]:
    """Return the possible signs after `effect` on `values`, and whether it can increase, decrease or stay."""
    steps = [(old, new) for old in values for new in range(4) if EFFECT_TO_TEST[effect](old, new)]
    changes = {(new > old) - (new < old) for old, new in steps}
    return {new > 0 for _, new in steps}, 1 in changes, -1 in changes, 0 in changes


@lru_cache(1 << 14)
def _build_rule_edges(rule: Rule, tracked: tuple[int, ...]) -> list[_RuleEdges]:
    rule_edges = [_RuleEdges(0, 1, 0, 0, 0)]
    for feature, (condition, effect) in enumerate(zip(rule.conditions, rule.effects, strict=True)):
        bit = 1 << tracked.index(feature) if feature in tracked else 0
        cases: list[tuple[int, ...]] = [(0,), (2,)] if condition is None else [(2 * condition,)]
        extended = []
        for values in cases if bit else [sum(cases, ())]:
            target_signs, can_increase, can_decrease, can_stay = _compute_effect_outcomes(effect, values)
            extended += [
                _RuleEdges(
                    source | (bit if values[0] else 0),
                    (targets if False in target_signs else 0)
                    | (targets << bit if True in target_signs else 0),
                    increasing | can_increase << feature,
                    decreasing | can_decrease << feature,
                    unchanged | can_stay << feature,
                )
                for source, targets, increasing, decreasing, unchanged in (rule_edges if target_signs else ())
            ]
        rule_edges = extended
    return rule_edges
