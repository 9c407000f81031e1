"""Rewriting a model into a readable, canonical one with the same behaviour.

No step adds a parameter or an effect, or changes which edges leave a node. None makes an action applicable
at an unexpanded node either, so self-loops remain self-loops.
"""

from dataclasses import replace

from strips_learn.domain_learning.normalization import implied_preconditions, type_inference
from strips_learn.domain_learning.normalization.canonical_ordering import apply_canonical_order
from strips_learn.domain_learning.normalization.polarity import normalize_polarity
from strips_learn.domain_learning.normalization.predicate_naming import assign_predicate_names
from strips_learn.domain_learning.normalization.rewriter import ModelRewriter
from strips_learn.formats.distinct_names import resolve_name_clashes
from strips_learn.model import Domain, Model
from strips_learn.model.strips import split_type


def normalize_model(model: Model, *, keep_objects: bool = False) -> Model:
    """Infer types, split overloaded predicates, remove implied preconditions, and fix polarities and orders.

    With `keep_objects`, no object is split or renamed, and only numbered predicates (p1, s1...) are renamed.
    Predicates with definitions over scenes are unchanged. Goals must be inferred afterwards.
    """
    if not model.instances:
        return model
    if model.definitions:
        domain = implied_preconditions.remove_implied_preconditions(ModelRewriter.from_model(model)).domain
        return resolve_name_clashes(replace(model, domain=domain), keep_objects=True)
    return build_canonical_model(simplify_predicates(model, keep_objects), model, keep_objects)


def simplify_predicates(model: Model, keep_objects: bool) -> ModelRewriter:
    """The first phase: split predicates, infer types and choose polarities."""
    rewriter = type_inference.split_diagonal_atoms(ModelRewriter.from_model(model))
    if not _allows_type_inference(model.domain):
        return normalize_polarity(rewriter)
    rewriter = type_inference.apply_type_inference(rewriter, keep_objects)
    return implied_preconditions.remove_type_predicates(normalize_polarity(rewriter))


def build_canonical_model(rewriter: ModelRewriter, original: Model, keep_objects: bool) -> Model:
    """The second phase: remove implied preconditions, then order and name everything."""
    rewriter = implied_preconditions.remove_implied_preconditions(rewriter)
    if _allows_type_inference(original.domain) and not keep_objects:
        rewriter = apply_canonical_order(rewriter)
    rewriter = assign_predicate_names(rewriter, keep_objects)
    instances = tuple(table.to_instance(rewriter.domain) for table in rewriter.tables)
    model = replace(original, domain=rewriter.domain, instances=instances)
    return resolve_name_clashes(model, keep_objects=keep_objects)


def _allows_type_inference(domain: Domain) -> bool:
    """Whether `domain` has no constants, subtypes or `either` types."""
    has_either = any(split_type(name)[1:] for schema in domain.schemas for _, name in schema.parameters)
    return set(domain.types.values()) <= {"object"} and not has_either and not domain.constants
