"""Ground-truth models of the built-in domains, and transformations that denormalise them."""

from dataclasses import replace
from itertools import combinations, product

from strips_learn.api.simulators import generate
from strips_learn.formats.output import OutputDirectory
from strips_learn.formats.results import format_model_files
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.grounding.relaxed_reachability import group_objects_by_type
from strips_learn.grounding.task import ground_task
from strips_learn.model import Domain, Instance, Literal, Model, Problem
from strips_learn.model.renaming import Renaming
from strips_learn.model.strips import bind_atom
from strips_learn.state_space.expansion import build_state_graph, expand_state_space
from strips_learn.state_space.model_validation import Simulation, find_instance_violation


def build_model(domain, *problems):
    labels = {schema.name: get_schema_label(schema.name) for schema in domain.schemas}
    instances = []
    for problem in problems:
        space = expand_state_space(ground_task(domain, problem))
        instances.append(
            Simulation(space.task, labels).build_instance(build_state_graph(domain, problem), space.states)
        )
    return Model(domain, tuple(instances), labels)


def build_known_model(*calls):
    """The true model of built-in problems such as "delivery(1,3,2)". Its problems have no goals."""
    pairs = [generate(call) for call in calls]
    return build_model(pairs[0][0], *(problem for _, problem in pairs))


def assert_exact(model):
    for instance in model.instances:
        assert find_instance_violation(model.domain, model.labels, instance) is None


def is_found_by_search(model):
    """Whether a solver found the model. The fallback with one object for each node has no search bounds."""
    return bool(model.proof.bounds) and "best model" in model.proof.seconds


def rewrite_model(model, predicates, rewrite_literal, rewrite_state):
    """Map each literal of the schemas, and each whole state, static atoms included."""
    schemas = tuple(
        replace(
            schema,
            preconditions=tuple(map(rewrite_literal, schema.preconditions)),
            effects=tuple(map(rewrite_literal, schema.effects)),
        )
        for schema in model.domain.schemas
    )
    domain = replace(model.domain, predicates=predicates, schemas=schemas)
    old_fluents, fluents, instances = model.domain.fluents, domain.fluents, []
    for instance in model.instances:
        static = {atom for atom in instance.problem.init if atom[0] not in old_fluents}
        full_states = [
            frozenset(rewrite_state(state | static, instance.problem)) for state in instance.states
        ]
        states = tuple(frozenset(atom for atom in state if atom[0] in fluents) for state in full_states)
        problem = replace(instance.problem, init=full_states[instance.graph.initial])
        instances.append(replace(instance, problem=problem, states=states))
    return replace(model, domain=domain, instances=tuple(instances))


def remove_types(model):
    """Types become static predicates, and parameters that never coincide get an inequality."""
    schemas = []
    for schema in model.domain.schemas:
        used = {
            action[1:]
            for instance in model.instances
            for action in instance.actions
            if action[0] == schema.name
        }
        inequalities = [
            Literal(("=", first, second), False)
            for (i, first), (j, second) in combinations(enumerate(schema.variables), 2)
            if all(arguments[i] != arguments[j] for arguments in used)
        ]
        type_tests = [
            Literal((f"is-{type_name}", name))
            for name, type_name in schema.parameters
            if type_name != "object"
        ]
        conditions = tuple(dict.fromkeys([*schema.preconditions, *type_tests, *inequalities]))
        parameters = tuple((name, "object") for name in schema.variables)
        schemas.append(replace(schema, parameters=parameters, preconditions=conditions))
    predicates = {name: ("object",) * len(types) for name, types in model.domain.predicates.items()}
    predicates |= {f"is-{type_name}": ("object",) for type_name in model.domain.types}
    instances = []
    for instance in model.instances:
        problem = instance.problem
        members = group_objects_by_type(model.domain, problem)
        type_tests = {
            (f"is-{type_name}", name) for type_name in model.domain.types for name in members[type_name]
        }
        objects = dict.fromkeys([*problem.objects, "unused"], "object")
        instances.append(replace(instance, problem=Problem(problem.name, objects, problem.init | type_tests)))
    constants = dict.fromkeys(model.domain.constants, "object")
    domain = Domain(model.domain.name, predicates, tuple(schemas), constants=constants)
    return replace(model, domain=domain, instances=tuple(instances))


def flip_predicate(model, name):
    """Replace the predicate `name` of an untyped model by its negation."""

    def negate_state(state, problem):
        objects = [*problem.objects, *model.domain.constants]
        all_atoms = {(name, *terms) for terms in product(objects, repeat=len(model.domain.predicates[name]))}
        return state ^ all_atoms

    return rewrite_model(
        model,
        model.domain.predicates,
        lambda literal: Literal(literal.atom, literal.positive != (literal.atom[0] == name)),
        negate_state,
    )


def overload_predicate(model, name, host):
    """Rewrite the predicate `name` as `host`, repeating its last argument if the arity requires it."""
    arity = len(model.domain.predicates[host])

    def rewrite_atom(atom):
        return (host, *atom[1:], atom[-1])[: 1 + arity] if atom[0] == name else atom

    return rewrite_model(
        model,
        {predicate: types for predicate, types in model.domain.predicates.items() if predicate != name},
        lambda literal: Literal(rewrite_atom(literal.atom), literal.positive),
        lambda state, _: map(rewrite_atom, state),
    )


def merge_objects(model, old_to_new):
    """Merge objects by `old_to_new`, and remove all inequalities."""
    renaming = Renaming(objects=old_to_new)
    schemas = tuple(
        replace(
            schema, preconditions=tuple(literal for literal in schema.preconditions if literal.atom[0] != "=")
        )
        for schema in model.domain.schemas
    )
    instances = tuple(map(renaming.rename_instance, model.instances))
    return replace(model, domain=replace(model.domain, schemas=schemas), instances=instances)


def add_negative_preconditions(model):
    """Require each added atom to be false beforehand, where the graphs allow it."""
    schemas = []
    for schema in model.domain.schemas:
        steps = [
            (dict(zip(schema.variables, action[1:], strict=True)), instance.states[edge.source])
            for instance in model.instances
            for edge, action in zip(instance.graph.edges, instance.actions, strict=True)
            if action[0] == schema.name
        ]
        guards = [
            Literal(atom, False)
            for atom, positive in schema.effects
            if positive and all(bind_atom(atom, binding) not in state for binding, state in steps)
        ]
        schemas.append(replace(schema, preconditions=tuple(dict.fromkeys([*schema.preconditions, *guards]))))
    return replace(model, domain=replace(model.domain, schemas=tuple(schemas)))


def relabel_observation(model, graph, originals):
    """Return `model` for `graph`, a partial or noisy copy whose nodes map to `originals`."""
    (complete,) = model.instances
    actions = dict(zip(complete.graph.edges, complete.actions, strict=True))
    instance = Instance(
        graph,
        complete.problem,
        tuple(complete.states[node] for node in originals),
        tuple(actions[originals[source], label, originals[target]] for source, label, target in graph.edges),
    )
    return replace(model, instances=(instance,))


def write_model(model, directory, run=None):
    return OutputDirectory(directory, "learn-domain").write(format_model_files(model, run))
