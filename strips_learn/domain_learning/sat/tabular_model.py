"""The model that every graph has: one object for each node, and a static predicate for each label."""

from collections.abc import Sequence

from strips_learn.domain_learning.domain_builder import DomainBuilder
from strips_learn.domain_learning.hypothesis_space import MAX_BOUNDS, Bounds
from strips_learn.domain_learning.messages import ModelFound
from strips_learn.domain_learning.ranking import ModelStructure, compute_description_length, compute_rank
from strips_learn.model import Instance, Model, Problem, StateGraph

_ASSUMPTION = "one object stands for each node, since no more compact model was found"


def build_tabular_model(graphs: Sequence[StateGraph], bounds: Bounds) -> ModelFound | None:
    """Return None if `bounds` exclude the model, or if some edge has no known target."""
    object_count = max(len(graph.nodes) for graph in graphs)
    requirements = ((bounds.parameters, 2), (bounds.statics, 2), (bounds.effects, 2), (bounds.arity, 1))
    if object_count > (bounds.objects or MAX_BOUNDS["objects"]) or any(graph.unfollowed for graph in graphs):
        return None
    if any(bound is not None and bound < required for bound, required in requirements):
        return None
    labels = sorted({label for graph in graphs for label in graph.labels})
    names = {label: f"a{index}" for index, label in enumerate(labels)}
    builder = DomainBuilder({"p0": ("t0",)})
    for name in names.values():
        preconditions = [("p0", [0], True), (f"s-{name}", [0, 1], True)]
        effects = [("p0", [1], True), ("p0", [0], False)]
        builder.add_schema(name, {0: "t0", 1: "t0"}, preconditions, effects, ("?x", "?y"))
    instances = []
    for graph in graphs:
        nodes = [f"o0-{node}" for node in range(len(graph.nodes))]
        actions = tuple((names[label], nodes[source], nodes[target]) for source, label, target in graph.edges)
        init = frozenset([("p0", nodes[graph.initial]), *((f"s-{name}", *pair) for name, *pair in actions)])
        problem = Problem(graph.name, dict.fromkeys(nodes, "t0"), init)
        states = tuple(frozenset([("p0", node)]) for node in nodes)
        instances.append(Instance(graph, problem, states, actions))
    model = Model(builder.build(), tuple(instances), {name: label for label, name in names.items()})
    length = compute_description_length(model, ModelStructure(functions={"p0"})) + 1
    return ModelFound(compute_rank(model, length), model, False, {}, (_ASSUMPTION,), length)
