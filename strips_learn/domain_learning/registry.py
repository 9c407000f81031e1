"""The learners for trajectories, and for graphs with scenes, with action arguments and with opaque labels."""

from collections.abc import Sequence
from typing import Any

from strips_learn.domain_learning.interface import DomainLearner, LearnerOptions
from strips_learn.domain_learning.opaque_learner import learn_from_opaque
from strips_learn.errors import InputError, Refuted
from strips_learn.formats.traces import has_arguments, parse_action
from strips_learn.model import Model, StateGraph
from strips_learn.model.trajectory import Trajectory
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.text import quote_text
lazy from strips_learn.domain_learning.arguments.learner import learn_from_arguments
lazy from strips_learn.domain_learning.scenes.learner import learn_from_scenes
lazy from strips_learn.domain_learning.trajectories.learner import learn_from_trajectories

MAX_OPAQUE_LABELS = 64


class TrajectoryLearner:
    def accepts(self, inputs: Sequence[Trajectory | StateGraph]) -> bool:
        return all(isinstance(item, Trajectory) for item in inputs)

    is_default_for = accepts

    def learn(self, inputs: Sequence[Trajectory], options: LearnerOptions, deadline: Deadline) -> Model:
        options.progress("from trajectories")
        return learn_from_trajectories(inputs, options.signature, deadline)


class SceneLearner:
    def accepts(self, graphs: Sequence[StateGraph]) -> bool:
        return all(graph.scenes for graph in graphs)

    def is_default_for(self, graphs: Sequence[StateGraph]) -> bool:
        with_scenes = [graph.name for graph in graphs if graph.scenes]
        without_scenes = [graph.name for graph in graphs if not graph.scenes]
        if with_scenes and without_scenes:
            method = "arguments" if has_arguments(graphs) else "opaque"
            cause = f"{with_scenes[0]} has scenes and {without_scenes[0]} has none"
            raise InputError(f"{cause}; --method {method} ignores them")
        return not without_scenes

    def learn(self, graphs: Sequence[StateGraph], options: LearnerOptions, deadline: Deadline) -> Model:
        options.progress("from scenes")
        return learn_from_scenes(graphs, deadline)


class ArgumentLearner:
    def accepts(self, graphs: Sequence[StateGraph]) -> bool:
        return has_arguments(graphs)

    def is_default_for(self, graphs: Sequence[StateGraph]) -> bool:
        actions = {label: parse_action(label) for graph in graphs for label in graph.labels}
        examples = {action[0]: label for label, action in actions.items() if action and action[1:]}
        for graph in graphs if examples else ():
            is_opaque = not has_arguments([graph])
            for label in graph.labels:
                if (action := actions[label]) is None:
                    cause = f"is not an action with arguments, but {quote_text(min(examples.values()))} is"
                elif is_opaque and not action[1:] and action[0] in examples:
                    cause = f"has no arguments, but {quote_text(examples[action[0]])} has"
                else:
                    continue
                hint = "--method opaque treats all labels as plain text"
                raise InputError(f"the label {quote_text(label)} {cause}; {hint}", graph.name)
        return bool(examples)

    def learn(self, graphs: Sequence[StateGraph], options: LearnerOptions, deadline: Deadline) -> Model:
        options.progress("from arguments")
        try:
            return learn_from_arguments(graphs, deadline)
        except Refuted as error:
            if _count_labels(graphs) > MAX_OPAQUE_LABELS:
                raise
            raise Refuted(f"{error}; if the labels are not ground actions, use --method opaque") from None


class OpaqueLearner:
    def accepts(self, graphs: Sequence[StateGraph]) -> bool:
        return True

    is_default_for = accepts

    def learn(self, graphs: Sequence[StateGraph], options: LearnerOptions, deadline: Deadline) -> Model:
        options.progress("from opaque graphs")
        if (label_count := _count_labels(graphs)) > MAX_OPAQUE_LABELS:
            raise InputError(
                f"{label_count:,} different labels are more than the limit of {MAX_OPAQUE_LABELS}; a label "
                "is the name of an action, with any arguments written as in stack(a,b)",
                graphs[0].name,
            )
        return learn_from_opaque(graphs, options, deadline)


def _count_labels(graphs: Sequence[StateGraph]) -> int:
    return len({label for graph in graphs for label in graph.labels})


LEARNERS: dict[str, DomainLearner[Any]] = {
    "trajectories": TrajectoryLearner(),
    "scenes": SceneLearner(),
    "arguments": ArgumentLearner(),
    "opaque": OpaqueLearner(),
}
"""The learner of each method, in decreasing order of the information that it uses."""


def select_learner[Input: (StateGraph, Trajectory)](
    inputs: Sequence[Input], method: str | None
) -> DomainLearner[Input]:
    """Return the learner of `method` or, if it is None, the first default learner for `inputs`."""
    if method is None:
        return next(learner for learner in LEARNERS.values() if learner.is_default_for(inputs))
    if not LEARNERS[method].accepts(inputs):
        expected = "files of trajectories" if method == "trajectories" else f"graphs that all have {method}"
        raise InputError(f"the method {method} needs {expected}")
    return LEARNERS[method]
