"""Sort inference: the partition of a domain's term positions by which can hold the same object.

An object that occurs in positions of two sorts can be split in two without changing the state graph, so
giving each sort its own objects preserves completeness.
"""

from dataclasses import dataclass
from itertools import combinations

from strips_learn.model import Domain
from strips_learn.model.strips import split_type
from strips_learn.model.type_hierarchy import list_supertypes
from strips_learn.utils.grouping import group_by
from strips_learn.utils.union_find import UnionFind

type TermPosition = tuple[str, str, int | str]
"""("predicate", name, position), ("schema", name, variable) or ("constant", name, 0)."""


@dataclass(frozen=True)
class Sort:
    constants: tuple[str, ...]
    types: tuple[str, ...]
    """The types that one of its objects may be given."""


def is_subtype(domain: Domain, type_name: str, expected: str) -> bool:
    return not set(split_type(expected)).isdisjoint(list_supertypes(domain, type_name))


def get_term_position(schema: str, term: str) -> TermPosition:
    return ("schema", schema, term) if term.startswith("?") else ("constant", term, 0)


def infer_sorts(domain: Domain) -> tuple[list[Sort], dict[TermPosition, int]]:
    """Return the sorts, and the sort index of each position that a schema uses."""
    declared: dict[TermPosition, str] = {
        ("constant", name, 0): type_name for name, type_name in domain.constants.items()
    }
    links: list[tuple[TermPosition, TermPosition]] = []
    unbound: set[TermPosition] = set()
    for schema in domain.schemas:
        declared |= {
            get_term_position(schema.name, variable): type_name for variable, type_name in schema.parameters
        }
        bound = {term for atom, sign in schema.preconditions if sign and atom[0] != "=" for term in atom}
        unbound |= {get_term_position(schema.name, name) for name in schema.variables if name not in bound}
        for (predicate, *terms), _ in (*schema.preconditions, *schema.effects):
            positions = [get_term_position(schema.name, term) for term in terms]
            if predicate == "=":
                links.append((positions[0], positions[1]))
            else:
                links += [
                    (position, ("predicate", predicate, index)) for index, position in enumerate(positions)
                ]
    type_names = ["object", *domain.types]
    subtypes = {
        position: {type_name for type_name in type_names if is_subtype(domain, type_name, expected)}
        for position, expected in declared.items()
    }
    # A parameter that no precondition binds ranges over every object of its type.
    links += [
        (first, second)
        for first, second in combinations(declared, 2)
        if {first, second} & unbound and subtypes[first] & subtypes[second]
    ]
    classes = UnionFind[TermPosition]()
    for link in links:
        classes.union(*link)
    groups = group_by(dict.fromkeys((*declared, *(second for _, second in links))), classes.__getitem__)
    sorts: list[Sort] = []
    position_to_sort: dict[TermPosition, int] = {}
    for group in groups.values():
        position_to_sort |= dict.fromkeys(group, len(sorts))
        parameters = [position for position in group if position[0] == "schema"]
        roles: dict[tuple[bool, ...], str] = {}
        for type_name in type_names:
            roles.setdefault(tuple(type_name in subtypes[position] for position in parameters), type_name)
        types = tuple(type_name for role, type_name in roles.items() if any(role))
        sorts.append(
            Sort(tuple(position[1] for position in group if position[0] == "constant"), types or ("object",))
        )
    return sorts, position_to_sort
