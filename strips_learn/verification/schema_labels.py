"""The correspondence between the schemas of a model and the labels of a graph."""

from strips_learn.formats.schema_names import match_schema_labels
from strips_learn.formats.traces import has_arguments
from strips_learn.model import Model, StateGraph
from strips_learn.verification.arguments.verifier import match_action_names


def find_unknown_labels(model: Model, graph: StateGraph) -> list[str]:
    """Return the labels of `graph` that are not the label of any schema."""
    labels = model.labels or match_schema_labels(model.domain, graph.labels)
    return sorted(set(graph.labels) - set(labels.values()))


def has_ground_action_labels(model: Model, graph: StateGraph) -> bool:
    """Whether the labels of `graph` denote ground actions of `model` rather than its schemas."""
    return bool(find_unknown_labels(model, graph)) and has_arguments([graph])


def resolve_schema_labels(model: Model, graph: StateGraph) -> dict[str, str]:
    """Map each schema to its label or, if the labels are ground actions, to its action name in `graph`."""
    if not has_ground_action_labels(model, graph):
        return dict(model.labels) or match_schema_labels(model.domain, graph.labels)
    # A generated schema name such as action_2 depends on the other labels, so the stored label overrides it.
    generated = {
        schema: label
        for schema, label in model.labels.items()
        if label.casefold() != schema.partition("--")[0]
    }
    names = match_action_names(model.domain, graph)
    return {schema: generated.get(schema, name) for schema, name in names.items()}
