"""A model's predictions for the unfollowed edges of its graph."""

from collections import Counter
from collections.abc import Iterator

from strips_learn.grounding.task import ground_task
from strips_learn.model import Action, Instance, Model
from strips_learn.state_space.model_validation import Simulation
from strips_learn.utils.grouping import group_pairs


def find_untested_edges(model: Model, instance: Instance) -> list[int]:
    """Return the indices in `unfollowed` whose predicted ground action no edge has shown.

    Schemas with the fewest observed actions come first. Each action is tested at one node only.
    """
    seen = set(instance.actions)
    counts = Counter(action[0] for action in seen)
    ranked = []
    for indices, actions, _ in _iterate_predictions(model, instance):
        if not actions:
            ranked.append((0, indices))
        elif untested := actions - seen:
            seen |= untested
            ranked.append((min(counts[action[0]] for action in untested), indices))
    return [index for _, indices in sorted(ranked) for index in indices]


def find_edges_to_new_states(model: Model, instance: Instance) -> list[int]:
    """Return the indices in `unfollowed` that are predicted to reach a new state, newest nodes first."""
    groups = [indices for indices, _, is_new in _iterate_predictions(model, instance) if is_new]
    return [index for indices in groups for index in indices]


def _iterate_predictions(model: Model, instance: Instance) -> Iterator[tuple[list[int], set[Action], bool]]:
    """For each node and label, yield its indices, its actions, and whether one reaches a new state."""
    task = ground_task(model.domain, instance.problem)
    simulation = Simulation(task, model.labels, instance.graph)
    states = list(map(task.encode_state, instance.states))
    groups = group_pairs((edge, index) for index, edge in enumerate(instance.graph.unfollowed))
    reached = set(states)
    for (node, label), indices in sorted(groups.items(), reverse=True):
        expected = simulation.get_successors(states[node]).get(label, {})
        yield indices, set(expected.values()), not reached.issuperset(expected)
        reached.update(expected)
