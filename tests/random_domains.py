"""Small random STRIPS tasks, with negative preconditions and effects that need not change their atom."""

from dataclasses import replace
from itertools import count, permutations, product
from random import Random

from strips_learn.errors import TooManyStates
from strips_learn.model import Domain, Literal, Problem, Schema, StateGraph
from strips_learn.state_space.expansion import build_state_graph


def generate_random_task(random: Random) -> tuple[Domain, Problem]:
    arities = {f"q{index}": random.choice((0, 1, 1, 2)) for index in range(random.randint(2, 4))}
    schemas = []
    for index in range(random.randint(1, 3)):
        variables = [f"?v{position}" for position in range(random.randint(1, 3))]
        atoms = [
            (name, *terms) for name, arity in arities.items() for terms in permutations(variables, arity)
        ]
        effects, preconditions = [], []
        for atom in random.sample(atoms, min(len(atoms), random.randint(1, 4))):
            sign, role_sample = random.random() < 0.5, random.random()
            effects += [Literal(atom, sign)] * (role_sample < 0.8)
            preconditions += [Literal(atom, not sign)] * (role_sample > 0.2)
        preconditions += [
            Literal(("=", *pair), False) for pair in permutations(variables, 2) if pair[0] < pair[1]
        ]
        parameters = tuple((variable, "object") for variable in variables)
        schemas.append(Schema(f"act{index}", parameters, tuple(preconditions), tuple(effects)))
    objects = dict.fromkeys("abc", "object")
    atoms = [(name, *terms) for name, arity in arities.items() for terms in product(objects, repeat=arity)]
    init = frozenset(atom for atom in atoms if random.random() < 0.5)
    domain = Domain("random", {name: ("object",) * arity for name, arity in arities.items()}, tuple(schemas))
    return domain, Problem("random", objects, init)


def generate_random_graph(seed: int, **options):
    """A domain and one of its graphs, which has 4 to 150 nodes."""
    random = Random(seed)
    while True:
        domain, problem = generate_random_task(random)
        try:
            graph = build_state_graph(domain, problem, max_states=150, **options)
        except TooManyStates:
            continue
        if len(graph.nodes) >= 4:
            return domain, graph


def find_small_graph(seed: int, **options) -> StateGraph:
    """Return a graph of a random domain with at most 16 nodes."""
    graphs = (generate_random_graph(graph_seed, **options)[1] for graph_seed in count(100 * seed))
    return next(graph for graph in graphs if len(graph.nodes) <= 16)


def record_log(graph: StateGraph, seed: int, coverage: float) -> StateGraph:
    """Return a log in which each action is tried at each reached node with probability `coverage`.

    `graph` is complete. Node names are preserved, and a label without an edge at a node is a self-loop there.
    """
    random = Random(seed)
    node_to_index, queue, edges, self_loops = {graph.initial: 0}, [graph.initial], [], set()
    for node in queue:
        outgoing = [graph.edges[index] for index in graph.outgoing[node]]
        for edge in outgoing:
            if not edges or random.random() < coverage:
                if edge.target not in node_to_index:
                    node_to_index[edge.target] = len(queue)
                    queue.append(edge.target)
                edges.append(edge._replace(source=node_to_index[node], target=node_to_index[edge.target]))
        missing = sorted(set(graph.labels) - {edge.label for edge in outgoing})
        self_loops.update((node_to_index[node], label) for label in missing if random.random() < coverage)
    scenes = graph.scenes and replace(
        graph.scenes, at_node=tuple(graph.scenes.at_node[node] for node in queue)
    )
    return StateGraph(
        graph.name,
        tuple(graph.nodes[node] for node in queue),
        tuple(edges),
        unexpanded=frozenset(range(len(queue))),
        scenes=scenes,
        self_loops=frozenset(self_loops),
    )
