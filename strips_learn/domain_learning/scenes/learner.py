"""The domain learner for graphs whose nodes are scenes. Its predicates are defined over the scenes."""

from collections.abc import Iterator, Sequence

from strips_learn.domain_learning.domain_builder import DomainBuilder
from strips_learn.domain_learning.scenes import argument_inference
from strips_learn.domain_learning.scenes.argument_inference import MAX_PARAMETERS, EdgeGroup
from strips_learn.domain_learning.scenes.candidate_relations import CandidateRelations, Relation
from strips_learn.domain_learning.scenes.literal_lifting import LiftedLiteral, add_discriminating_parameters
from strips_learn.domain_learning.scenes.predicate_selection import (
    InsufficientRelationsError,
    PredicateSelector,
)
from strips_learn.errors import Refuted, Undecided
from strips_learn.formats.distinct_names import resolve_name_clashes
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.schema_names import generate_schema_names
from strips_learn.formats.traces import has_arguments, normalize_action_labels
from strips_learn.model import Cost, Domain, Model, Proof, StateGraph
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.scenes import verify_with_scenes

DEFAULT_COMPLEXITIES = (1, 3)
HIGHER_COMPLEXITIES = (4, 5, 6)


def learn_from_scenes(graphs: Sequence[StateGraph], deadline: Deadline) -> Model:
    """Return the first exact model, in order of ascending predicate complexity and parameter count."""
    graphs = list(map(normalize_action_labels, graphs)) if has_arguments(graphs) else graphs
    relations = CandidateRelations(graphs, deadline)
    for pair in relations.find_indistinguishable_pairs(relations.observed_relations)[:1]:
        raise Refuted(f"{' and '.join(map(relations.describe_node, pair))} are the same scene")
    cause = "the changes of the edges of some label have no common form"
    for complexity, groups, may_extend in _generate_attempts(relations):
        try:
            selection = _select_predicates(relations, complexity, groups, may_extend)
            domain, labels, definitions = _build_domain(*selection)
            instances = [verify_with_scenes(domain, definitions, graph, deadline, labels) for graph in graphs]
        except (InsufficientRelationsError, Refuted) as error:
            cause = str(error)
            continue
        assumptions = ("the arguments of an edge are read off its label or its changes",)
        cost, seconds = Cost.from_domain(domain), {"first model": deadline.elapsed}
        proof = Proof("scenes", cost, False, {"complexity": complexity}, assumptions, seconds=seconds)
        model = Model(domain, tuple(instances), labels, definitions, proof)
        return resolve_name_clashes(model, keep_objects=True)
    raise Undecided(
        f"found no domain over the scenes: {cause}. The search, up to complexity "
        f"{HIGHER_COMPLEXITIES[-1]} and {MAX_PARAMETERS} parameters, is not exhaustive"
    )


def _generate_attempts(relations: CandidateRelations) -> Iterator[tuple[int, list[EdgeGroup], bool]]:
    """Yield a complexity bound, the edges of each schema, and whether parameters may be added."""
    # A log refutes few preconditions, so its first attempt usually succeeds and needs the higher complexity.
    stages = [DEFAULT_COMPLEXITIES[relations.is_trace_only :], *((bound,) for bound in HIGHER_COMPLEXITIES)]
    if relations.has_arguments:
        by_signature = argument_inference.group_by_action_signature(relations)
        yield from ((complexity, by_signature, False) for stage in stages for complexity in stage)
        return
    by_label, by_pattern = argument_inference.align_by_label(relations, DEFAULT_COMPLEXITIES[-1]), None
    for stage in stages:
        attempts = [(complexity, may_extend) for may_extend in (False, True) for complexity in stage]
        if by_label:
            yield from ((complexity, by_label, may_extend) for complexity, may_extend in attempts)
        if by_pattern is None:
            by_pattern = argument_inference.align_by_change_pattern(relations) or []
        if by_pattern and len(by_pattern) != len(by_label or ()):
            yield from ((complexity, by_pattern, may_extend) for complexity, may_extend in attempts)


def _select_predicates(
    relations: CandidateRelations, complexity: int, groups: Sequence[EdgeGroup], may_extend: bool
) -> tuple[PredicateSelector, list[Relation], list[list[LiftedLiteral]]]:
    while True:
        selector = PredicateSelector(relations, relations.get_relations_up_to(complexity), groups)
        try:
            return selector, *selector.select_minimum_cost()
        except InsufficientRelationsError as error:
            if not may_extend or error.group_index is None or error.actions is None:
                raise
            usable, group = selector.usable_relations, groups[error.group_index]
            extended = add_discriminating_parameters(relations, usable, group, *error.actions)
            if extended is None:
                raise
            groups = [*groups[: error.group_index], extended, *groups[error.group_index + 1 :]]


def _build_domain(
    selector: PredicateSelector, selected: Sequence[Relation], preconditions: Sequence[list[LiftedLiteral]]
) -> tuple[Domain, dict[str, str], dict[str, str]]:
    """Return the domain, the label of each schema, and the definition of each predicate."""
    relations = selector.relations
    predicates = [relation for relation in selected if relation is not relations.equality]
    derived = [relation for relation in predicates if not relation.name]
    observed_names = [relation.name or "" for relation in relations.observed_relations]
    numbered = generate_pddl_names([f"d{i + 1}" for i in range(len(derived))], reserved_names=observed_names)
    derived_names = dict(zip(derived, numbered.values(), strict=True))
    names = {relation: relation.name or derived_names[relation] for relation in selected}
    builder = DomainBuilder(
        {names[relation]: ("object",) * relation.arity for relation in predicates},
        dict.fromkeys(relations.constants, "object"),
    )
    labels = [group.label for group in selector.groups]
    schema_names = generate_schema_names(labels)
    for index, group in enumerate(selector.groups):
        effects = selector.get_effects(selected, index)
        used = {position for literal in (*preconditions[index], *effects) for position in literal.positions}
        parameters = {i: "object" for i in range(group.arity) if i in used or relations.has_arguments}
        schema_preconditions, schema_effects = (
            [(names[r], relations.decode_terms(terms, group.arity), sign) for r, terms, sign in literals]
            for literals in (preconditions[index], effects)
        )
        builder.add_schema(schema_names[index], parameters, schema_preconditions, schema_effects)
    definitions = {names[relation]: relation.definition for relation in predicates}
    return builder.build(), dict(zip(schema_names, labels, strict=True)), definitions
