"""Random STRIPS domains with traces and logs of their behaviour."""

from dataclasses import replace
from itertools import permutations, product
from random import Random

from strips_learn.errors import TooManyStates
from strips_learn.formats.plans import format_action
from strips_learn.grounding.task import ground_task
from strips_learn.model import Domain, Edge, Literal, Problem, Schema, StateGraph
from strips_learn.state_space.expansion import build_state_graph

OBJECTS = "abc"


def generate_task(random):
    """Every effect changes its atom and every schema has an inverse, so one trace can cover the graph."""
    arities = {f"q{index}": random.choice((0, 1, 1, 2)) for index in range(random.randint(2, 3))}
    schemas = []
    for index in range(random.randint(1, 2)):
        variables = [f"?v{position}" for position in range(random.randint(1, 2))]
        atoms = [
            (name, *terms) for name, arity in arities.items() for terms in permutations(variables, arity)
        ]
        atoms = random.sample(atoms, min(len(atoms), random.randint(1, 4)))
        literals = [Literal(atom, random.random() < 0.5) for atom in atoms]
        effect_count = random.randint(1, 3)
        effects, conditions = literals[:effect_count], literals[effect_count:]
        inverses = [Literal(atom, not positive) for atom, positive in effects]
        if len(variables) == 2:
            conditions.append(Literal(("=", *variables), False))
        parameters = tuple((variable, "object") for variable in variables)
        schemas.append(Schema(f"do{index}", parameters, (*inverses, *conditions), tuple(effects)))
        schemas.append(Schema(f"undo{index}", parameters, (*effects, *conditions), tuple(inverses)))
    atoms = [(name, *terms) for name, arity in arities.items() for terms in product(OBJECTS, repeat=arity)]
    init = frozenset(atom for atom in atoms if random.random() < 0.5)
    domain = Domain("random", {name: ("object",) * arity for name, arity in arities.items()}, tuple(schemas))
    return domain, Problem("random", dict.fromkeys(OBJECTS, "object"), init)


def generate_reversible_graph(seed):
    random = Random(seed)
    while True:
        try:
            graph = build_state_graph(*generate_task(random), max_states=40, arguments=True)
        except TooManyStates:
            continue
        if len(graph.nodes) >= 4:
            return graph


def build_trace(labels, name="trace"):
    nodes = range(len(labels) + 1)
    edges = tuple(map(Edge, nodes, labels, nodes[1:]))
    return StateGraph(
        name, tuple(map(str, nodes)), edges, unexpanded=frozenset(nodes), ambiguous=frozenset(nodes)
    )


def sample_covering_trace(graph, random, min_length=0):
    """Return a random walk of at least `min_length` steps over all edges of a strongly connected `graph`."""
    node, labels, remaining = graph.initial, [], set(range(len(graph.edges)))
    while remaining or len(labels) < min_length:
        index = random.choice(graph.outgoing[node])
        remaining.discard(index)
        _, label, node = graph.edges[index]
        labels.append(label)
    return build_trace(labels)


def sample_log(graph, random, self_loop_rate):
    """Return `graph` unexpanded, with `self_loop_rate` of the inapplicable actions as self-loops."""
    nodes, effective = range(len(graph.nodes)), {edge[:2] for edge in graph.edges}
    self_loops = frozenset(
        pair
        for pair in product(nodes, graph.labels)
        if pair not in effective and random.random() < self_loop_rate
    )
    return replace(graph, goals=None, unexpanded=frozenset(nodes), self_loops=self_loops)


def find_difference(model, graph):
    """Return a sequence of labels that only one of `graph` and the model's first problem permits, or None."""
    task = ground_task(model.domain, model.instances[0].problem)
    queue = [(graph.initial, task.initial, ())]
    visited = {(graph.initial, task.initial)}
    for node, state, history in queue:
        expected = {graph.edges[index].label: graph.edges[index].target for index in graph.outgoing[node]}
        actual = {
            format_action(action): after for action, after in task.get_successors(state) if after != state
        }
        if differences := expected.keys() ^ actual.keys():
            return (*history, min(differences))
        for label, target in expected.items():
            if (target, actual[label]) not in visited:
                visited.add((target, actual[label]))
                queue.append((target, actual[label], (*history, label)))
    return None
