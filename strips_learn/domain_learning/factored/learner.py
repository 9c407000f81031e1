"""From opaque graphs to a lifted domain: select state variables, find ground actions, then lift them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from strips_learn.domain_learning.factored.arguments import enumerate_domains
from strips_learn.domain_learning.factored.ground_model import FamilyRow, GroundModel, GroundModelBuilder
from strips_learn.domain_learning.factored.preconditions import UnexplainedLabelError
from strips_learn.domain_learning.factored.predicates import is_liftable
from strips_learn.domain_learning.factored.statics import add_static_predicates
from strips_learn.domain_learning.factored.transfer import count_objects, extend_model
from strips_learn.errors import OutOfTime
from strips_learn.factoring.families import Family
from strips_learn.factoring.finder import FamilyFinder, find_candidates
from strips_learn.factoring.instantiation import Instantiation
from strips_learn.factoring.quotients import ArrayGraph, count_blocks, is_factorable
from strips_learn.factoring.selection import Role, Selector
from strips_learn.factoring.squares import has_diamonds
from strips_learn.model import Model, StateGraph
from strips_learn.state_space.model_validation import find_instance_violation
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.text import quote_text

MAX_SELECTION_COUNT = 12
MAX_GROUND_MODEL_COUNT = 4
MAX_TIE_BREAK_COUNT = 5
MAX_PRODUCT_RATIO = 1.25
"""The product of some variables is tried if it has at most this multiple of their values."""
MAX_DIMENSION_PER_NODE = 0.5
"""Families with more independent atoms than this are a table of the nodes, and no factorization."""
MAX_DIMENSION_RATIO = 1.3
"""Selections are tried up to this multiple of the dimension of the cheapest one."""
MAX_ACTIONS_PER_EDGE = 0.4
MIN_NODE_COUNT_BEYOND_SAT = 200
MAX_UNFACTORED_VALUES = 8
MAX_OBJECT_RATIO = 0.85
"""A model from a subset of the graphs is preferred if it needs at most this share of the objects."""
MAX_COMPACT_RATIO = 0.3
"""The instances with at most this share of the objects of the largest one are such a subset."""

type Candidates = dict[Role, list[list[Family]]]


class FactoringResult(NamedTuple):
    model: Model | None
    """A model that passed the simulation check, or None if the incomplete search found none."""
    is_conclusive: bool = False
    """Whether `model` shows no sign of structure that was left unfactored."""
    summary: str = ""
    """If `model` is None, what was found and where the search stopped."""


def learn_factored_model(graphs: Sequence[StateGraph], deadline: Deadline) -> FactoringResult:
    """Learn a domain with one schema for each label. Raises OutOfTime at `deadline`."""
    if not all(map(is_factorable, graphs)):
        return FactoringResult(None)
    labels = sorted({label for graph in graphs for label in graph.labels})
    candidates = _find_liftable_candidates(graphs, labels, deadline)
    result = _learn_from_candidates(graphs, labels, candidates, deadline, MAX_SELECTION_COUNT)
    with suppress(OutOfTime):
        if result.model and (model := _learn_from_subsets(result.model, labels, candidates, deadline)):
            return FactoringResult(model, is_conclusive=True)
    return result


def _learn_from_subsets(
    incumbent: Model, labels: Sequence[str], candidates: Candidates, deadline: Deadline
) -> Model | None:
    """Return the model of some of the graphs, if it accounts for all with fewer objects than `incumbent`.

    A small or symmetric graph has misleading factorizations, and one of them spoils the common domain.
    """
    graphs, counts = [instance.graph for instance in incumbent.instances], count_objects(incumbent)
    largest = max(range(len(graphs)), key=lambda index: len(graphs[index].edges))
    compact = tuple(index for index, count in enumerate(counts) if count <= MAX_COMPACT_RATIO * max(counts))
    for indices in dict.fromkeys([(largest,), compact]):
        subset = [graphs[index] for index in indices]
        if len(subset) == len(graphs) or {label for graph in subset for label in graph.labels} != {*labels}:
            continue
        rows = {role: [row[index] for index in indices] for role, row in candidates.items()}
        partial, is_conclusive, _ = _learn_from_candidates(subset, labels, rows, deadline, 1)
        if not (partial and is_conclusive):
            continue
        max_count = MAX_OBJECT_RATIO * sum(counts[index] for index in indices)
        if indices == compact or sum(count_objects(partial)) <= max_count:
            model = extend_model(partial, graphs, counts, deadline)
            if model and sum(count_objects(model)) <= MAX_OBJECT_RATIO * sum(counts):
                return model
    return None


def _learn_from_candidates(
    graphs: Sequence[StateGraph],
    labels: Sequence[str],
    candidates: Candidates,
    deadline: Deadline,
    max_selection_count: int,
) -> FactoringResult:
    selector = Selector([len(graph.nodes) for graph in graphs], candidates, deadline)
    builder = GroundModelBuilder(graphs, labels, deadline)
    max_dimension = MAX_DIMENSION_PER_NODE * sum(len(graph.nodes) for graph in graphs)
    ground_models: list[GroundModel] = []
    summaries = []
    for _ in range(max_selection_count):
        if len(ground_models) == MAX_GROUND_MODEL_COUNT or not (selection := selector.select()):
            break
        rows = list(selection.values())
        if (dimension := sum(family.dimension for row in rows for family in row)) > max_dimension:
            break
        max_dimension = min(max_dimension, MAX_DIMENSION_RATIO * dimension)
        try:
            ground_models.append(builder.build_model(rows))
            if len(ground_models) == 1:
                ground_models[0] = _break_ties(
                    builder, ground_models[0], rows, [candidates[role] for role in selection]
                )
        except UnexplainedLabelError as error:
            selector.exclude_alternatives(selection, error.graph_index)
            summaries.append(_describe_unexplained_label(graphs, labels, rows, error))
        else:
            selector.exclude_roles(selection)
            summaries.append("state variables explained all labels, but could not be lifted to predicates")
    for ground_model in sorted(ground_models, key=lambda model: model.description_length):
        if model := _lift_ground_model(ground_model, deadline):
            return FactoringResult(model, _is_conclusive(ground_model))
    return FactoringResult(
        None, summary=next(iter(summaries), "no small set of state variables distinguishes all nodes")
    )


def _find_liftable_candidates(
    graphs: Sequence[StateGraph], labels: Sequence[str], deadline: Deadline
) -> Candidates:
    finders = [FamilyFinder(ArrayGraph.from_state_graph(graph, labels), deadline) for graph in graphs]
    return {
        role: [list(filter(is_liftable, families)) for families in alternatives]
        for role, alternatives in find_candidates(finders).items()
    }


def _break_ties(
    builder: GroundModelBuilder,
    model: GroundModel,
    rows: Sequence[FamilyRow],
    alternatives: Sequence[Sequence[Sequence[Family]]],
) -> GroundModel:
    """Improve `model`, the ground model of `rows`, by exchanging families.

    An alternative of equal dimension must shorten the description. The product of a family's variables must
    save a slot, which shows that they were coordinates of one variable, as a row and a column are.
    """
    best, best_rows = model, [list(row) for row in rows]

    def try_families(
        row_index: int, families: Mapping[int, Family], key: Callable[[GroundModel], int]
    ) -> None:
        nonlocal best, best_rows
        swapped = list(best_rows)
        swapped[row_index] = [families.get(index, family) for index, family in enumerate(swapped[row_index])]
        with suppress(UnexplainedLabelError):
            if key(candidate := builder.build_model(swapped)) < key(best):
                best, best_rows = candidate, swapped

    ties = (
        (row_index, {graph_index: family})
        for row_index, row in enumerate(rows)
        for graph_index, selected in enumerate(row)
        for family in alternatives[row_index][graph_index]
        if family.dimension == selected.dimension and family.key != selected.key
    )
    for row_index, families in islice(ties, MAX_TIE_BREAK_COUNT if model.has_redundant_reads else 0):
        try_families(row_index, families, attrgetter("description_length"))
    for row_index, row in enumerate(best_rows):
        products = {
            index: Family(family.graph, [family.partition])
            for index, family in enumerate(row)
            if len(family.variables) > 1
            and count_blocks(family.partition) <= MAX_PRODUCT_RATIO * family.atom_count
        }
        if products and (best.has_redundant_reads or not all(row[index].is_boolean for index in products)):
            try_families(row_index, products, attrgetter("slot_count"))
    return best


def _describe_unexplained_label(
    graphs: Sequence[StateGraph],
    labels: Sequence[str],
    rows: Sequence[FamilyRow],
    error: UnexplainedLabelError,
) -> str:
    variable_count = sum(len(row[error.graph_index].variables) for row in rows)
    return (
        f"{variable_count} state variables distinguish the nodes of {graphs[error.graph_index].name} and "
        f"explain {labels.index(error.label)} of {len(labels)} labels, but not {quote_text(error.label)}"
    )


def _is_conclusive(model: GroundModel) -> bool:
    """Whether ground actions recur, and no large variable of several labels looks like a product.

    In graphs beyond the reach of the SAT learner, it is enough that their effects recur.
    """
    count = sum(schema.action_count for schema in model.schemas)
    if sum(len(table.states) for table in model.tables) >= MIN_NODE_COUNT_BEYOND_SAT:
        count = sum(len(changes) for table in model.tables for changes in table.change_sources.values())
    if count > MAX_ACTIONS_PER_EDGE * sum(len(table.graph.edges) for table in model.tables):
        return False
    families = {extension.family for predicate in model.predicates for extension in predicate.extensions}
    quotients = [family.graph.build_quotient(values)[0] for family in families for values in family.variables]
    return not any(
        quotient.node_count > MAX_UNFACTORED_VALUES and np.ptp(quotient.labels) and has_diamonds(quotient)
        for quotient in quotients
    )


def _lift_ground_model(ground_model: GroundModel, deadline: Deadline) -> Model | None:
    """Return the cheapest lifted model that passes the simulation check."""
    for skeleton in enumerate_domains(ground_model, deadline):
        schemas = {
            lifted.name: ground for lifted, ground in zip(skeleton.schemas, ground_model.schemas, strict=True)
        }
        labels = {name: schema.label for name, schema in schemas.items()}
        instantiations = []
        for index, table in enumerate(ground_model.tables):
            actions = {name: schema.actions[index] for name, schema in schemas.items()}
            instantiations.append(
                Instantiation(skeleton, list(skeleton.predicates), table, actions).share_values()
            )
        domain = add_static_predicates(skeleton, labels, instantiations, deadline)
        instances = tuple(instantiation.build_instance(domain, labels) for instantiation in instantiations)
        if not any(find_instance_violation(domain, labels, instance) for instance in instances):
            return Model(domain, instances, labels)
    return None
