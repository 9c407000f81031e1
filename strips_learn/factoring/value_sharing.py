"""Sharing the values of different variables, such as the fuel levels of two vehicles.

Unification gives each variable its own values. Objects that no atom requires to be distinct are merged here,
so that the object count is the sum of the variables and their values instead of the product.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import islice, permutations

import networkx as nx

from strips_learn.model import Atom
from strips_learn.utils.grouping import group_by
from strips_learn.utils.union_find import UnionFind

MAX_EMBEDDING_COUNT = 50
MAX_EMBEDDED_OBJECTS = 30
"""A larger group is not matched by subgraph search, whose worst case is exponential."""


def find_shared_values(
    objects: Mapping[str, str], atoms: Collection[Atom], actions: Collection[Atom]
) -> dict[str, str]:
    """Return a representative of each of `objects`, such that distinct `atoms` stay distinct.

    Merged objects have the same type and, if possible, the same relations in the ground `actions`. An
    object that occurs in none of `atoms` is never merged.
    """
    mapping = {name: name for name in objects}
    names = dict.fromkeys(name for _, *arguments in atoms for name in arguments)
    for members in sorted(group_by(names, objects.__getitem__).values(), key=len, reverse=True):
        groups = _group_alternatives(members, _rename_atoms(atoms, mapping))
        reference, *others = (_build_graph(group, _rename_atoms(actions, mapping)) for group in groups)
        for graph in others:
            mapping |= _embed_graph(graph, reference)
    return mapping


def _rename_atoms(atoms: Iterable[Atom], mapping: Mapping[str, str]) -> list[Atom]:
    return [(name, *map(mapping.__getitem__, arguments)) for name, *arguments in atoms]


def _group_alternatives(members: Sequence[str], atoms: Iterable[Atom]) -> list[list[str]]:
    """Group the `members` that distinguish two atoms. The largest group is first."""
    groups, member_set = UnionFind[str](), set(members)
    first_members: dict[Hashable, str] = {}
    for name, *arguments in atoms:
        pattern = name, *(None if item in member_set else item for item in arguments)
        for item in filter(member_set.__contains__, arguments):
            groups.union(first_members.setdefault(pattern, item), item)
    return sorted(group_by(members, groups.__getitem__).values(), key=len, reverse=True)


def _build_graph(group: Sequence[str], actions: Iterable[Atom]) -> nx.DiGraph[str]:
    """Label objects and pairs with the parameters that they fill, and objects with their co-arguments."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from((name, {"roles": set()}) for name in group)
    for schema, *arguments in actions:
        occurrences = [(index, name) for index, name in enumerate(arguments) if name in graph]
        for index, name in occurrences:
            others = (item for item in enumerate(arguments) if item[1] not in graph)
            graph.nodes[name]["roles"].update((schema, index, other) for other in (None, *others))
        for (first_index, first), (second_index, second) in permutations(occurrences, 2):
            if first != second:
                graph.add_edge(first, second)
                graph[first][second].setdefault("roles", set()).add((schema, first_index, second_index))
    return graph


def _embed_graph(graph: nx.DiGraph[str], reference: nx.DiGraph[str]) -> dict[str, str]:
    """Return an injection into `reference`. One that preserves all relations is preferred."""
    embeddings: list[dict[str, str]] = []
    if len(reference) <= MAX_EMBEDDED_OBJECTS:
        matcher = nx.isomorphism.DiGraphMatcher(
            reference, graph, edge_match=lambda first, second: first["roles"] >= second["roles"]
        )
        embeddings += islice(matcher.subgraph_monomorphisms_iter(), MAX_EMBEDDING_COUNT)

    def count_differences(embedding: Mapping[str, str]) -> int:
        return sum(len(reference.nodes[a]["roles"] ^ graph.nodes[b]["roles"]) for a, b in embedding.items())

    best = min(embeddings, key=count_differences, default=dict(zip(reference, graph, strict=False)))
    return {name: image for image, name in best.items()}
