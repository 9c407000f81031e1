"""Trajectories as the instances of a model: state graphs with scenes, and their problems."""

from collections.abc import Sequence

from strips_learn.domain_learning.lifting.step_table import StepTable
from strips_learn.formats.plans import format_action
from strips_learn.model import Action, Domain, Edge, Instance, Problem, Scenes, StateGraph
from strips_learn.model.trajectory import Trajectory
from strips_learn.utils.bitsets import list_bits

MAX_INSTANCES = 100
MAX_INSTANCE_STEPS = 5_000


def build_instances(
    table: StepTable, domain: Domain, actions: Sequence[Action | None]
) -> tuple[Instance, ...]:
    """Return the first trajectories as instances, up to MAX_INSTANCES with MAX_INSTANCE_STEPS steps in
    all.
    """
    instances = []
    for index, trajectory in enumerate(table.trajectories[:MAX_INSTANCES]):
        if (start := int(table.step_starts[index])) < MAX_INSTANCE_STEPS:
            end = min(start + len(trajectory.actions), MAX_INSTANCE_STEPS)
            instances.append(
                _build_instance(trajectory, table.object_types[index], domain, actions[start:end])
            )
    return tuple(instances)


def _build_instance(
    trajectory: Trajectory, object_types: dict[str, str], domain: Domain, actions: Sequence[Action | None]
) -> Instance:
    """The graph has those of the first `len(actions)` steps that the first state reaches."""
    nodes = {trajectory.sources[0]: 0}
    edges: dict[Edge, tuple[Action, int]] = {}
    self_loops = set()
    has_arguments = any(len(action) > 1 for action in trajectory.actions[: len(actions)])
    arities = {schema.name: len(schema.parameters) for schema in domain.schemas}
    for step, action in enumerate(actions):
        source, logged = nodes.get(trajectory.sources[step]), trajectory.actions[step]
        if source is None:
            continue
        if action:
            target = nodes.setdefault(trajectory.targets[step], len(nodes))
            label = format_action((logged[0], *action[1:])) if has_arguments else logged[0]
            edges.setdefault(Edge(source, label, target), (action, trajectory.lines[step]))
        elif logged[1:] and arities.get(logged[0]) == len(logged) - 1:
            self_loops.add((source, format_action(logged)))
    fluents, atoms = domain.fluents, trajectory.atoms
    last_bits = trajectory.states[trajectory.sources[0]]
    initial = frozenset(map(atoms.__getitem__, list_bits(last_bits)))
    state = frozenset(atom for atom in initial if atom[0] in fluents)
    states = []
    for bits in map(trajectory.states.__getitem__, nodes):
        state = state.symmetric_difference(map(atoms.__getitem__, list_bits(bits ^ last_bits)))
        states.append(state)
        last_bits = bits
    goals = frozenset(nodes[node] for node in trajectory.goals if node in nodes)
    graph = StateGraph(
        trajectory.name,
        tuple(map(str, range(len(nodes)))),
        tuple(edges),
        goals=goals or None,
        unexpanded=frozenset(range(len(nodes))),
        scenes=Scenes(tuple(object_types), initial - states[0], tuple(states), tuple(domain.constants)),
        self_loops=frozenset(self_loops),
        edge_lines=[line for _, line in edges.values()],
    )
    objects = {name: type_name for name, type_name in object_types.items() if name not in domain.constants}
    problem = Problem(trajectory.name, objects, initial)
    return Instance(graph, problem, tuple(states), tuple(action for action, _ in edges.values()))
