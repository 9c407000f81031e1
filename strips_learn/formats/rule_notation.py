"""Rules in the notation of the papers, and features in words."""

from strips_learn.features.problem_context import Vocabulary
from strips_learn.model import Domain
from strips_learn.model.expression import Expression
from strips_learn.model.rules import Effect, Rule, Rules

_CONSTRUCTOR_TO_PHRASE = {
    "c_top": "all objects",
    "c_bot": "no object",
    "c_one_of": "the object {}",
    "c_not": "objects that are not {}",
    "c_and": "{} that are also {}",
    "c_or": "{} and all {}",
    "c_diff": "{} that are not {}",
    "c_some": "objects linked by {} to one of {}",
    "c_all": "objects linked by {} only to {}",
    "c_equal": "objects with the same links by {} as by {}",
    "c_subset": "objects whose links by {} are all links by {}",
    "c_projection": "objects at position {1} of {0}",
    "r_top": "all pairs",
    "r_identity": "links from each of {} to itself",
    "r_not": "the lack of {}",
    "r_and": "both {} and {}",
    "r_or": "{} or {}",
    "r_diff": "{} but not {}",
    "r_inverse": "{} backwards",
    "r_compose": "{} and then {}",
    "r_restrict": "{} into {}",
    "r_til_c": "steps along {} on shortest paths to {}",
    "r_transitive_closure": "a chain of {}",
    "r_transitive_reflexive_closure": "a chain, perhaps empty, of {}",
    "b_nullary": "({}) holds",
    "b_empty": "there are no {}",
    "b_inclusion": "all {} are {}",
    "n_count": "the number of {}",
    "n_concept_distance": "the fewest steps from {0} to {2} along {1}",
    "n_sum_concept_distance": "the sum of the fewest steps from {0} to each of {2} along {1}",
    "n_role_distance": "the fewest steps along {1} from an object's link by {0} to its link by {2}",
    "n_sum_role_distance": "the sum over links by {0} of the fewest steps along {1} to a link by {2}",
}


def describe_features(rules: Rules, domain: Domain) -> dict[str, str]:
    """Map each feature's name to an English description."""
    arities = Vocabulary(domain).arities
    descriptions = (describe_expression(feature, arities) for feature in rules.features)
    return dict(zip(rules.names, descriptions, strict=True))


def format_rule_lines(rules: Rules) -> list[str]:
    return [format_rule(rules, rule) for rule in rules.rules]


def describe_expression(expression: Expression, arities: dict[str, int]) -> str:
    """Return an English description of `expression`. In an atom such as (on x y), x is linked to y."""
    constructor, arguments = expression
    if constructor in ("c_primitive", "r_primitive"):
        name, *positions = arguments
        terms = dict(zip(positions, "xy", strict=False))
        atom = f"({' '.join([name, *(terms.get(index, '_') for index in range(arities[name]))])})"
        return atom if constructor == "r_primitive" else f"x with {atom}"
    parts, is_cardinality = [], constructor in ("n_count", "b_empty")
    for argument in arguments:
        if isinstance(argument, Expression):
            text = describe_expression(argument, arities)
            if argument.kind == "role" and is_cardinality:
                text = f"links by {text}"
            elif argument.constructor not in ("r_primitive", "c_top", "c_bot") and not is_cardinality:
                text = f"[{text}]"
            argument = text
        parts.append(argument)
    return _CONSTRUCTOR_TO_PHRASE[constructor].format(*parts)


def format_rule(rules: Rules, rule: Rule) -> str:
    """Format `rule` as in "{¬b1, n1>0} ↦ {n1↓, n2?}". A feature absent from the effects is unchanged."""
    conditions, effects = [], []
    columns = zip(rules.names, rules.features, rule.conditions, rule.effects, strict=True)
    for name, feature, condition, effect in columns:
        false, true = (f"¬{name}", name) if feature.is_boolean else (f"{name}=0", f"{name}>0")
        if condition is not None:
            conditions.append(true if condition else false)
        if effect is not Effect.SAME:
            effects.append({Effect.TRUE: true, Effect.FALSE: false}.get(effect, effect.value.format(name)))
    return f"{{{', '.join(conditions)}}} ↦ {{{', '.join(effects)}}}"
