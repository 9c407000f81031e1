"""The actions that can increase or decrease a feature, by monotonicity analysis of its expression."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from strips_learn.features.problem_context import ProblemContext
from strips_learn.features.syntax import PRIMITIVE_CONSTRUCTORS
from strips_learn.grounding.action_index import NO_ATOM, ActionMatcher, Column, ColumnIndex
from strips_learn.grounding.task import ActionSet, PackedState, Task
from strips_learn.model import Domain
from strips_learn.model.expression import Expression
from strips_learn.model.rules import CONJUNCTS, EFFECT_TO_TEST, Effect, Rule
from strips_learn.utils.bitsets import build_bitset, list_bits

type ActionFilter = Callable[[PackedState], ActionSet]

_INCREASING_EFFECTS = (Effect.UP, Effect.TRUE, Effect.NOT_DOWN)
_MONOTONE_CONSTRUCTORS = (
    *("c_and", "c_or", "c_some", "c_projection", "n_count", "r_and", "r_or", "r_inverse", "r_compose"),
    *("r_restrict", "r_identity", "r_transitive_closure", "r_transitive_reflexive_closure"),
)
_MONOTONICITY_SIGNS = {
    **dict.fromkeys(_MONOTONE_CONSTRUCTORS, "++"),
    **dict.fromkeys(("c_not", "r_not", "b_empty", "n_concept_distance"), "---"),
    **dict.fromkeys(("c_diff", "r_diff"), "+-"),
    **dict.fromkeys(("c_all", "c_subset", "b_inclusion"), "-+"),
}
"""Whether a constructor is monotone (+) or antitone (-) in each argument. The others are neither."""


def list_required_changes(rule: Rule, before: Sequence[int], after: Sequence[int]) -> list[tuple[int, bool]]:
    """Return the index of each feature whose value `after` violates `rule`, and whether it must increase."""
    return [
        (index, new < old if part is Effect.SAME else part in _INCREASING_EFFECTS)
        for index, (effect, old, new) in enumerate(zip(rule.effects, before, after, strict=True))
        for part in CONJUNCTS[effect]
        if not EFFECT_TO_TEST[part](old, new)
    ]


def find_influencing_predicates(
    domain: Domain, feature: Expression, increases: bool
) -> set[tuple[str, bool]]:
    """Return the predicates and signs of the effects that can increase `feature`, or else decrease it."""
    influences = set()
    for part, sign in _find_influencing_expressions(domain, feature, increases):
        if part.constructor in PRIMITIVE_CONSTRUCTORS:
            influences.add((part.arguments[0], sign))
        else:
            influences |= {(part.subexpressions[0].arguments[0], positive) for positive in (True, False)}
    return influences


def build_relevant_action_filter(
    task: Task, context: ProblemContext, feature: Expression, increases: bool
) -> ActionFilter:
    """Return a filter for a superset of the actions that increase `feature`, or else decrease it."""
    influences = set(_find_influencing_expressions(task.domain, feature, increases))
    primitives = {entry for entry in influences if entry[0].constructor in PRIMITIVE_CONSTRUCTORS}
    constant_actions = 0
    for columns, polarity in ((task.adds, True), (task.deletes, False)):
        mask = task.get_predicate_mask(part.arguments[0] for part, sign in primitives if sign == polarity)
        constant_actions |= _find_actions(columns, set(list_bits(mask)))
    # Deleters of excess atoms, each set with a matcher for those whose target atom holds.
    conditional_actions: list[tuple[ActionSet, ActionMatcher]] = []
    for comparison, _ in influences - primitives:
        target_atoms, excess_to_target = _classify_compared_atoms(context, comparison)
        constant_actions |= _find_actions(task.adds, target_atoms)
        for column in task.deletes:
            if deleters := _find_actions([column], excess_to_target):
                index = ColumnIndex([[excess_to_target.get(atom, NO_ATOM) for atom in column]], len(column))
                conditional_actions.append((deleters, ActionMatcher(index, task.initial)))

    def find_relevant_actions(state: PackedState) -> ActionSet:
        relevant = constant_actions
        for actions, matcher in conditional_actions:
            relevant |= actions & matcher.find_matching_actions(state)
        return relevant

    return find_relevant_actions


def _find_actions(columns: Iterable[Column], atoms: Container[int]) -> ActionSet:
    return build_bitset([action for column in columns for action, atom in enumerate(column) if atom in atoms])


def _find_influencing_expressions(
    domain: Domain, expression: Expression, increases: bool
) -> Iterator[tuple[Expression, bool]]:
    """Yield the primitives and comparisons that can change `expression` as `increases` specifies.

    Each is paired with True if it must grow to do so, and with False if it must shrink.
    """
    is_primitive = expression.constructor in PRIMITIVE_CONSTRUCTORS
    if is_primitive or (increases and _compares_with_static(domain, expression)):
        yield expression, increases
        return
    signs = _MONOTONICITY_SIGNS.get(expression.constructor)
    for index, part in enumerate(expression.subexpressions):
        if signs:
            yield from _find_influencing_expressions(domain, part, increases == (signs[index] == "+"))
        else:
            primitives = [inner for inner in part.walk() if inner.constructor in PRIMITIVE_CONSTRUCTORS]
            yield from ((inner, polarity) for inner in primitives for polarity in (True, False))


def _compares_with_static(domain: Domain, expression: Expression) -> bool:
    """Return whether `expression` is `c_equal` of a binary fluent and a static role."""
    parts = expression.subexpressions
    if expression.constructor != "c_equal" or any(part.constructor != "r_primitive" for part in parts):
        return False
    (name, first, second), other_name = parts[0].arguments, parts[1].arguments[0]
    is_binary_fluent = name in domain.fluents and len(domain.predicates[name]) == 2 and first != second
    return is_binary_fluent and other_name not in domain.fluents


def _classify_compared_atoms(
    context: ProblemContext, comparison: Expression
) -> tuple[set[int], dict[int, int]]:
    """Return the fluent atoms of `comparison` in its static role, and a map from the others to one of those.

    An object enters the `c_equal` concept if an action adds a target atom of the object, or deletes an excess
    atom while the target atom holds.
    """
    fluent, static = map(context.get_primitive_entries, comparison.subexpressions)
    pairs = {(source, target) for _, source, target in static}
    target_atoms = {atom for atom, *pair in fluent if atom is not None and tuple(pair) in pairs}
    source_to_target = {source: atom for atom, source, _ in fluent if atom in target_atoms}
    excess_to_target = {
        atom: source_to_target.get(source, NO_ATOM)
        for atom, source, _ in fluent
        if atom is not None and atom not in target_atoms
    }
    return target_atoms, excess_to_target
