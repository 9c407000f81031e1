"""The input facts of `encodings/domain.lp` for graphs and a hypothesis space."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, product

from clingo import Function, Number, String, Symbol, Tuple_

from strips_learn.domain_learning.graph_preprocessing import find_inverse_labels
from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.errors import InputError
from strips_learn.model import StateGraph

type Term = int | str | Symbol | tuple[Term, ...]

_UNSUPPORTED_CHARACTERS = re.compile(r"[\0\ud800-\udfff]")


def _build_symbol(term: Term) -> Symbol:
    if isinstance(term, tuple):
        return Tuple_([*map(_build_symbol, term)])
    if isinstance(term, str):
        if _UNSUPPORTED_CHARACTERS.search(term):
            raise InputError(f"clingo cannot take the label {term!r}; use the engine sat")
        return String(term)
    return Number(term) if isinstance(term, int) else term


def _build_fact(name: str, *terms: Term) -> Symbol:
    return Function(name, [*map(_build_symbol, terms)])


def compute_node_offsets(graphs: Sequence[StateGraph]) -> list[int]:
    """Return the global index of each graph's node 0. Targets of unfollowed edges come after its nodes."""
    sizes = [len(graph.nodes) + len(graph.unfollowed) for graph in graphs]
    return [sum(sizes[:number]) for number in range(len(graphs))]


def generate_graph_facts(graphs: Sequence[StateGraph]) -> Iterator[Symbol]:
    edge_numbers = count()
    for number, (graph, offset) in enumerate(zip(graphs, compute_node_offsets(graphs), strict=True)):
        seen = range(len(graph.nodes))
        unseen = range(len(seen), len(seen) + len(graph.unfollowed))
        marks = {
            "initial": [graph.initial],
            "goal": graph.goals or (),
            "nongoal": set(seen) - graph.goals if graph.goals else (),
            "ambiguous": [*graph.ambiguous, *unseen],
            "unexpanded": [*graph.unexpanded, *unseen],
        }
        yield from (_build_fact("node", number, offset + node) for node in (*seen, *unseen))
        for mark, nodes in marks.items():
            yield from (_build_fact(mark, offset + node) for node in sorted(nodes))
        for node, labels in graph.exhaustive_labels.items():
            yield from (_build_fact("exhausted", offset + node, label) for label in sorted(labels))
        unfollowed = [(*edge, target) for edge, target in zip(graph.unfollowed, unseen, strict=True)]
        # Objects are numbered by first use, which prunes most if the first edges are adjacent.
        followed = map(graph.edges.__getitem__, graph.iterate_edges_breadth_first(graph.initial))
        for source, label, target in (*followed, *unfollowed):
            yield _build_fact("edge", next(edge_numbers), offset + source, label, offset + target)


def generate_space_facts(
    graphs: Sequence[StateGraph], space: HypothesisSpace, object_count: int
) -> Iterator[Symbol]:
    labels = sorted({label for graph in graphs for label in graph.labels})
    for label in labels:
        yield from (_build_fact("schema", (label, k + 1)) for k in range(space.max_schemas_per_label))
    for name, size in (("slot", space.max_parameters), ("type", space.max_types), ("number", object_count)):
        yield from (_build_fact(name, number + 1) for number in range(size))
    for binding in product(range(1, object_count + 1), repeat=space.max_parameters):
        yield _build_fact("binding", binding)
        yield from (_build_fact("puts", binding, slot, name) for slot, name in enumerate(binding, 1))
    for number, predicate in enumerate(space.predicates, 1):
        yield _build_fact("predicate", number, predicate.arity)
        if predicate.is_functional:
            yield _build_fact("functional", number)
        if not predicate.allows_redundant_effects:
            yield _build_fact("tight", number)
    yield _build_fact("most", Function("effects"), space.max_effects)
    yield _build_fact("most", Function("statics"), space.max_static_arity)
    if space.bounds.predicates is not None:
        yield _build_fact("most", Function("predicates"), space.bounds.predicates)
    if space.assumes_inverse_labels:
        for label, inverse in find_inverse_labels(graphs).items():
            if label != inverse or space.max_parameters > 1:
                yield _build_fact("inverse", label, inverse)
