"""The hypothesis spaces that the SAT learner searches, from narrow and likely to wide."""

from dataclasses import replace

from strips_learn.domain_learning.hypothesis_space import Bounds, HypothesisSpace, build_widest_space

_MOVES = HypothesisSpace(
    function_counts=(0, 3),
    requires_linked_effects=True,
    requires_balanced_effects=True,
    allows_precondition_only_parameters=False,
)
_TYPED_MOVES = replace(_MOVES, requires_all_predicates=True, requires_distinct_argument_types=True)
_FLAGS = HypothesisSpace(
    function_counts=(0, 1),
    max_effects=4,
    max_static_arity=6,
    requires_balanced_effects=True,
    requires_all_predicates=True,
    allows_precondition_only_parameters=False,
)
_TRANSFERS = HypothesisSpace(function_counts=(0, 2, 2), relation_counts=(0, 1), requires_linked_effects=True)
_MULTI_SCHEMA = replace(_TRANSFERS, function_counts=(0, 1, 2), allows_precondition_only_parameters=False)
_GENERAL = HypothesisSpace((0, 2, 2), (1, 2), max_effects=4, max_prevail_conditions=4, max_static_arity=6)


def build_space_table(
    bounds: Bounds, *, is_reversible: bool, label_count: int, has_uneven_degrees: bool
) -> dict[str, tuple[float, HypothesisSpace]]:
    """Return the priority weight and the space of each row. Effort is inversely proportional to the weight.

    `is_reversible` means that every graph is strongly connected. `has_uneven_degrees` means that out-degrees
    vary by a large factor, which suggests several schemas if there is only one label.
    """
    # Unary relations mostly record irreversible changes.
    relation_weight = 15 if is_reversible else 1
    multi_schema_weight = 8 if label_count > 1 else 1 if has_uneven_degrees else 3
    one_binary_function = replace(_TYPED_MOVES, function_counts=(0, 2, 1))
    guarded_moves = replace(one_binary_function, max_static_arity=4, allows_precondition_only_parameters=True)
    single_type = replace(_MOVES, max_types=1, requires_all_predicates=True, requires_balanced_effects=False)
    two_effect_flags = replace(
        _FLAGS,
        relation_counts=(0, 3),
        allows_precondition_only_parameters=True,
        max_effects=2,
        max_static_arity=4,
    )
    two_flags = replace(_FLAGS, relation_counts=(0, 2), max_parameters=2)
    unary_transfers = replace(_TRANSFERS, function_counts=(0, 1), relation_counts=(0, 2))
    stacks = replace(_MULTI_SCHEMA, function_counts=(0, 0, 1), relation_counts=(), max_types=1)
    widest = build_widest_space(bounds)
    return {
        # Each schema changes the value of one function: an agent moves, or an object changes its location.
        "unary functions": (1.5, _MOVES),
        "one binary function": (1, one_binary_function),
        # Objects of one type are stacked or linked.
        "single-type binary function": (
            min(1, label_count / 2) if is_reversible else 4,
            replace(single_type, function_counts=(0, int(label_count > 1), 1)),
        ),
        # Several types of objects have locations.
        "two binary functions": (1, replace(_TYPED_MOVES, function_counts=(0, 1, 2))),
        "three binary functions": (1.5, replace(_TYPED_MOVES, function_counts=(0, 0, 3), max_static_arity=3)),
        # Moves that depend on or change Boolean properties of objects.
        "binary function and flag": (1.5 * relation_weight, replace(guarded_moves, relation_counts=(0, 1))),
        "one flag": (relation_weight, replace(_FLAGS, relation_counts=(0, 1))),
        "three flags, two effects": (1.5 * relation_weight, two_effect_flags),
        "redundant flag effects": (
            3 * relation_weight,
            replace(two_flags, redundant_effect_relation_count=1),
        ),
        # Unbalanced effects: an object leaves a function and enters a relation, or is consumed.
        "binary transfers": (1.5 * relation_weight, replace(_TRANSFERS, function_counts=(0, 1, 1))),
        "unary transfers": (1.5 * relation_weight, unary_transfers),
        # Labels that stand for several schemas, as in graphs without labels.
        "single-type, three schemas": (
            multi_schema_weight**2 / 2,
            replace(stacks, max_schemas_per_label=3, max_static_arity=0),
        ),
        "three schemas": (12 * multi_schema_weight, replace(_MULTI_SCHEMA, max_schemas_per_label=3)),
        "two schemas": (16 * multi_schema_weight, replace(_MULTI_SCHEMA, max_schemas_per_label=2)),
        "four schemas": (40 * multi_schema_weight, replace(_MULTI_SCHEMA, max_schemas_per_label=4)),
        # Unconstrained effects.
        "general": (40, _GENERAL),
        # Everything within `bounds`, as a refutation requires.
        "widest, several schemas": (400, replace(widest, max_schemas_per_label=bounds.schemas or 2)),
        "widest": (200, widest),
    }
