"""The correspondence between the arguments in a graph's labels and the objects of a model."""

from collections.abc import Mapping
from dataclasses import replace

from strips_learn.formats.distinct_names import collect_names, find_replacements
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.plans import format_action
from strips_learn.formats.traces import parse_action
from strips_learn.model import Domain, Instance, Model, StateGraph
from strips_learn.model.renaming import Renaming
from strips_learn.state_space.model_validation import find_instance_violation


def get_renamed_objects(instance: Instance) -> dict[str, str]:
    """The entries of `instance.object_names` whose two names differ."""
    return {argument: name for argument, name in sorted(instance.object_names.items()) if argument != name}


def assign_object_names(model: Model, graph: StateGraph) -> dict[str, str]:
    """A PDDL name for each argument in the labels of `graph`, which is the name in `model` if it has one."""
    arguments = {argument for label in graph.labels for argument in (parse_action(label) or ())[1:]}
    stored = {pair for instance in model.instances for pair in instance.object_names.items()}
    constants = model.domain.constants
    preferred = {
        pair
        for each in model.instances
        if each.graph.name == graph.name
        for pair in each.object_names.items()
    }
    names: dict[str, str] = {}
    used: set[str] = set()
    for argument, name in sorted(
        stored, key=lambda pair: (pair[1] not in constants, pair not in preferred, pair)
    ):
        if argument in arguments and argument not in names and name not in used:
            names[argument] = name
            used.add(name)
    # A generated name must not coincide with a constant that stands for another argument.
    used |= {
        name for argument, name in stored if name in constants and argument.casefold() != name
    } - arguments
    return names | generate_pddl_names(arguments - names.keys(), reserved_names=used, default_name="object")


def rename_clashing_objects(domain: Domain, instance: Instance) -> Instance:
    """Rename the objects of `instance` whose names `domain` declares."""
    objects = instance.problem.objects
    if not (replacements := find_replacements(objects, collect_names(domain), set(objects))):
        return instance
    object_names = {
        argument: replacements.get(name, name) for argument, name in instance.object_names.items()
    }
    return replace(Renaming(objects=replacements).rename_instance(instance), object_names=object_names)


def find_violation(domain: Domain, labels: Mapping[str, str], instance: Instance) -> str | None:
    """Like `find_instance_violation`, with the arguments of the labels resolved by
    `instance.object_names`.
    """
    if get_renamed_objects(instance):
        instance = replace(instance, graph=translate_labels(instance.graph, instance.object_names))
    return find_instance_violation(domain, labels, instance)


def translate_labels(graph: StateGraph, object_names: Mapping[str, str]) -> StateGraph:
    """Replace the arguments in all labels. Self-loops with an argument that has no name are dropped."""
    translations = {}
    for label in {*graph.labels, *(label for _, label in graph.self_loops)}:
        if (action := parse_action(label)) and all(argument in object_names for argument in action[1:]):
            name, *arguments = action
            arguments = [object_names[argument] for argument in arguments]
            is_word = len(name.split()) == 1
            translations[label] = (
                format_action((name, *arguments)) if is_word else f"{name}({','.join(arguments)})"
            )
    return replace(
        graph,
        edges=tuple(edge._replace(label=translations[edge.label]) for edge in graph.edges),
        unfollowed=tuple((node, translations[label]) for node, label in graph.unfollowed),
        self_loops=frozenset(
            (node, translations[label]) for node, label in graph.self_loops if label in translations
        ),
    )
