"""What the data says about a step that a model does not apply."""

from collections import defaultdict

from strips_learn.formats.traces import parse_action
from strips_learn.model import Action, Instance, Model, Problem, State

APPLIED, NOT_APPLICABLE, NO_EFFECT, NOT_SEEN = "applied", "not applicable", "no effect", "not seen"


def is_fully_observed(model: Model, subject: Instance | Problem) -> bool:
    """Whether the model's restrictions on `subject` were learned from a graph with no unexpanded node."""
    instances = [subject] if isinstance(subject, Instance) else model.instances
    return not instances or any(not instance.graph.unexpanded for instance in instances)


class StepClassifier:
    def __init__(self, model: Model, subject: Instance | Problem):
        self.labels, self.is_fully_observed = model.labels, is_fully_observed(model, subject)
        self.expanded_states: set[State] = set()
        self.self_loops: dict[State, set[Action | str]] = defaultdict(set)
        """For each state, the labels of its self-loops, and their actions as (label, object...)."""
        if not isinstance(subject, Instance):
            return
        graph, names = subject.graph, subject.object_names
        self.expanded_states = {
            state for node, state in enumerate(subject.states) if node not in graph.unexpanded
        }
        for node, label in graph.self_loops:
            if graph.is_exhaustive(node, label):
                steps = self.self_loops[subject.states[node]]
                steps.add(label)
                if (action := parse_action(label)) and names and all(item in names for item in action[1:]):
                    steps.add((action[0], *(names[item] for item in action[1:])))

    def classify_step(self, state: State | None, step: Action | str) -> str:
        """The status of a step that the model does not apply.

        `state` holds the fluent atoms, and is None if the static atoms differ from the graph's.
        """
        keys: set[Action | str] = (
            {step} if isinstance(step, str) else {self.labels[step[0]], (self.labels[step[0]], *step[1:])}
        )
        if state is not None and keys & self.self_loops.get(state, set()):
            return NO_EFFECT
        return NOT_APPLICABLE if self.is_fully_observed or state in self.expanded_states else NOT_SEEN
