"""The supertypes of a type and the objects of a type."""

from collections.abc import Iterable

from strips_learn.model.strips import Domain, Problem, split_type


def list_supertypes(domain: Domain, type_name: str) -> list[str]:
    """Return the plain type `type_name` and its ancestors, nearest first. The last is "object"."""
    supertypes = []
    while type_name != "object" and type_name not in supertypes:
        supertypes.append(type_name)
        type_name = domain.types.get(type_name, "object")
    return [*supertypes, "object"]


def find_common_supertype(domain: Domain, type_names: Iterable[str]) -> str:
    """Return the most specific type of `domain` that includes all `type_names`."""
    first, *others = [list_supertypes(domain, name) for name in type_names] or [["object"]]
    return next(name for name in first if all(name in supertypes for supertypes in others))


class ObjectsByType(dict[str, list[str]]):
    """Maps plain types to objects. Subscripting also accepts `either` types and unknown types."""

    def __missing__(self, type_name: str) -> list[str]:
        return [name for alternative in split_type(type_name) for name in self.get(alternative, ())]


def group_objects_by_type(domain: Domain, problem: Problem) -> ObjectsByType:
    """Return the constants and objects of each type, including those of its subtypes."""
    objects = {**domain.constants, **problem.objects}
    supertypes = {type_name: list_supertypes(domain, type_name) for type_name in set(objects.values())}
    type_to_objects = ObjectsByType((type_name, []) for type_name in ("object", *domain.types))
    for name, type_name in objects.items():
        for supertype in supertypes[type_name]:
            type_to_objects.setdefault(supertype, []).append(name)
    return type_to_objects
