"""The domain learner for graphs whose labels are ground actions."""

from collections.abc import Mapping, Sequence
from itertools import islice

from strips_learn.domain_learning.arguments.predicate_search import (
    MAX_EFFECTS,
    CandidatePredicate,
    Counterexample,
    PredicateSearch,
    group_patterns_by_types,
)
from strips_learn.domain_learning.arguments.predicate_selection import Condition, PredicatePool
from strips_learn.domain_learning.arguments.static_selection import SchemaContext, StaticPredicateSelector
from strips_learn.domain_learning.domain_builder import DomainBuilder
from strips_learn.errors import Refuted
from strips_learn.formats.schema_names import generate_schema_names
from strips_learn.grounding.binding_enumeration import ALL_NODES, LiteralTest
from strips_learn.model import Cost, Domain, Model, Proof, StateGraph
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.arguments import action_graph
from strips_learn.verification.arguments.action_graph import ActionGraph, ActionSignature
from strips_learn.verification.arguments.verifier import InitialStateSearch

DEFAULT_ARITY = 2
MAX_ARITY = 4
MAX_SHARED_OBJECTS = 50
"""If more objects occur in every graph, none is tried as a constant."""
MAX_STRICT_PREDICATES = 150
"""The limit for each tuple of types. Omitted predicates are found later if a counterexample requires them."""


def learn_from_arguments(graphs: Sequence[StateGraph], deadline: Deadline) -> Model:
    """Learn one schema for each action name and arity, whose parameters are the arguments of the labels."""
    action_graphs = [ActionGraph(graph) for graph in graphs]
    pool, arity = _build_sufficient_pool(action_graphs, deadline)
    predicates, conditions = pool.select_minimum_cost()
    conditions += pool.find_guard_conditions(predicates, conditions)
    names = {predicate: f"p{number}" for number, predicate in enumerate(predicates, 1)}
    inverted = {predicate: _should_invert(pool, predicate, conditions) for predicate in predicates}
    domain, labels = _build_domain(pool, names, inverted, conditions)
    instances = []
    for index, graph in enumerate(action_graphs):
        initial_values = {
            (names[predicate], *objects): bool(nodes >> graph.graph.initial & 1) != inverted[predicate]
            for predicate in predicates
            for objects, nodes in predicate.tables[index].items()
        }
        instances.append(InitialStateSearch(domain, labels, graph, deadline).find_instance(initial_values))
    assumptions = ["each label is a ground action with all its arguments"]
    if pool.conservative_signatures:
        assumptions.append("an action is inapplicable wherever some admissible predicate forbids it")
        assumptions.append("a ground action that was never taken is inapplicable")
    if any(graph.ambiguous for graph in graphs):
        assumptions.append("every step changes the state")
    cost, seconds = Cost.from_domain(domain), {"first model": deadline.elapsed}
    proof = Proof("arguments", cost, False, {"predicate arity": arity}, tuple(assumptions), seconds=seconds)
    return Model(domain, tuple(instances), labels, proof=proof)


def _build_sufficient_pool(graphs: Sequence[ActionGraph], deadline: Deadline) -> tuple[PredicatePool, int]:
    """Return a pool that has no counterexample, and its arity bound. Constants are tried last."""
    types, first_cause = action_graph.infer_argument_types(graphs), None
    shared = action_graph.find_shared_objects(graphs, types)
    stages: list[tuple[dict[str, int], dict[str, int]]] = [({}, {})]
    if 0 < len(shared) <= MAX_SHARED_OBJECTS:
        stages += [(shared, {}), (shared, shared)]
    while True:
        for constants, effect_constants in stages:
            pool = PredicatePool(graphs, types, constants, deadline)
            arity, counterexample = _fill_pool(pool, effect_constants)
            if counterexample is None:
                return pool, arity
        assert counterexample
        graph, action = graphs[counterexample.graph_index], counterexample.inapplicable_action
        first_cause = first_cause or counterexample.describe(graph)
        # If no precondition can exclude the action, its edge may be missing because it is a no-op.
        if action is None or not graph.assume_no_op(counterexample.node, action):
            skipped = f", and no constants among {len(shared):,} objects" * (len(shared) > MAX_SHARED_OBJECTS)
            raise Refuted(
                f"the labels look like ground actions, but no predicate over their arguments {first_cause} "
                f"(up to arity {MAX_ARITY} and {MAX_EFFECTS} effects{skipped}); an action may depend on "
                "objects that its label does not name"
            )


def _fill_pool(pool: PredicatePool, effect_constants: Mapping[str, int]) -> tuple[int, Counterexample | None]:
    """Add predicates by ascending arity. Return the last arity, and an unresolved counterexample if any."""
    searches: list[PredicateSearch] = []
    for arity in range((DEFAULT_ARITY if pool.constants else MAX_ARITY) + 1):
        for types, patterns in group_patterns_by_types(pool.types, arity, effect_constants).items():
            strict_search = PredicateSearch(pool.graphs, types, patterns, pool.deadline, strict=True)
            for predicate in islice(strict_search.enumerate_strict_predicates(), MAX_STRICT_PREDICATES):
                pool.add_predicate(predicate)
            searches.append(PredicateSearch(pool.graphs, types, patterns, pool.deadline, strict=False))
        if arity >= DEFAULT_ARITY:
            while counterexample := pool.find_counterexample():
                resolvers = (search.resolve_counterexample(counterexample) for search in searches)
                if (resolver := next(filter(None, resolvers), None)) is None:
                    break
                pool.add_predicate(resolver)
            else:
                break
    return arity, counterexample


def _should_invert(pool: PredicatePool, predicate: CandidatePredicate, conditions: list[Condition]) -> bool:
    """Whether the negation of `predicate` is true less often or, on a tie, is required more often."""
    true_surplus = 0
    for index, graph in enumerate(pool.graphs):
        node_count = len(graph.graph.nodes)
        true_surplus += sum(2 * nodes.bit_count() - node_count for nodes in predicate.tables[index].values())
        for signature, actions in graph.action_indices.items():
            effects = predicate.get_effect_tests(signature, index)
            for arguments in actions if len(effects) > 1 else ():
                ground_effects = {(effect.select_objects(arguments), effect.positive) for effect in effects}
                if len(dict(ground_effects)) < len(ground_effects):
                    return False  # Adds override deletes, so inversion would change the result.
    signs = [condition.positive for condition in conditions if condition.predicate is predicate]
    if len({sign for _, sign in predicate.effects}) == 1 and not signs:
        return not predicate.effects[0][1]
    return (true_surplus, signs.count(False) - signs.count(True)) > (0, 0)


def _build_domain(
    pool: PredicatePool,
    names: Mapping[CandidatePredicate, str],
    inverted: Mapping[CandidatePredicate, bool],
    conditions: Sequence[Condition],
) -> tuple[Domain, dict[str, str]]:
    """Select the static preconditions. Return the domain and the label of each schema."""
    contexts = _build_schema_contexts(pool, inverted, conditions)
    statics = StaticPredicateSelector(pool, contexts)
    predicate_types = {name: predicate.types for predicate, name in names.items()}
    preconditions = [(names[p], pattern, sign != inverted[p]) for p, pattern, sign in conditions]
    for number, static in enumerate(statics.predicates, 1):
        predicate_types[f"s{number}"] = statics.get_argument_types(static[0])
        preconditions += [(f"s{number}", pattern, True) for pattern in static]
    preconditions += [("=", pattern, False) for pattern in statics.inequalities]
    effects = [(names[p], pattern, sign != inverted[p]) for p in names for pattern, sign in p.effects]
    builder = DomainBuilder(
        {name: tuple(map(_format_type, types)) for name, types in predicate_types.items()},
        {name: _format_type(type_index) for name, type_index in pool.constants.items()},
    )
    labels = [signature.name for signature in pool.types]
    schema_names = generate_schema_names(labels)
    for schema_name, (signature, types) in zip(schema_names, pool.types.items(), strict=True):
        schema_preconditions, schema_effects = (
            [(name, terms, sign) for name, (owner, terms), sign in literals if owner == signature]
            for literals in (preconditions, effects)
        )
        parameter_types = dict(enumerate(map(_format_type, types)))
        builder.add_schema(schema_name, parameter_types, schema_preconditions, schema_effects)
    return builder.build(), dict(zip(schema_names, labels, strict=True))


def _format_type(type_index: int) -> str:
    return f"type{type_index + 1}"


def _build_schema_contexts(
    pool: PredicatePool, inverted: Mapping[CandidatePredicate, bool], conditions: Sequence[Condition]
) -> dict[ActionSignature, list[SchemaContext]]:
    """An atom that no observed action affects is false, unless a positive precondition requires it."""
    contexts: dict[ActionSignature, list[SchemaContext]] = {signature: [] for signature in pool.types}
    effects = [Condition(predicate, *effect) for predicate in inverted for effect in predicate.effects]
    for index, graph in enumerate(pool.graphs):
        tables = {}
        for predicate, is_inverted in inverted.items():
            mask = graph.all_nodes if is_inverted else 0
            tables[predicate] = {atom: nodes ^ mask for atom, nodes in predicate.tables[index].items()}
        for condition in conditions:
            if condition.positive != inverted[condition.predicate]:
                atoms = sorted(atom for owner, atom in pool.assumed_atoms[condition] if owner == index)
                tables[condition.predicate] |= dict.fromkeys(atoms, ALL_NODES)
        for signature in pool.types:
            tests: list[list[LiteralTest]] = []
            for literals in (conditions, effects):
                own = [literal for literal in literals if literal.pattern.signature == signature]
                tests.append([LiteralTest(tables[p], a.terms, sign != inverted[p]) for p, a, sign in own])
            contexts[signature].append(SchemaContext(pool.get_parameter_domains(signature, index), *tests))
    return contexts
