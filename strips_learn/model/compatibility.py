"""Whether a problem uses only the predicates and types of a domain."""

from strips_learn.model.strips import Atom, Domain, Problem, split_type
from strips_learn.model.type_hierarchy import list_supertypes


def find_incompatibility(problem: Problem, domain: Domain) -> tuple[Atom | None, str] | None:
    """Return an atom (None for an object) that `domain` cannot have and the cause, or None."""
    for name, type_name in problem.objects.items():
        if type_name != "object" and type_name not in domain.types:
            return None, f"domain {domain.name} has no type {type_name}, which object {name} has"
    object_to_type = {**domain.constants, **problem.objects}
    signatures = _collect_argument_types(domain) | {"=": [{"object"}, {"object"}]}
    ancestors = {name: list_supertypes(domain, name) for name in set(object_to_type.values())}

    def find_cause(atom: Atom) -> str | None:
        if (signature := signatures.get(atom[0])) is None or len(signature) != len(atom) - 1:
            return f"domain {domain.name} has no predicate {atom[0]} of arity {len(atom) - 1}"
        for index, name in enumerate(atom[1:]):
            if name not in object_to_type:
                return f"object {name} is not declared"
            if signature[index].isdisjoint(ancestors[object_to_type[name]]):
                expected = " or ".join(split_type(domain.predicates[atom[0]][index]))
                return f"{name} has type {object_to_type[name]}, but {atom[0]} expects type {expected} there"
        return None

    atoms = (*problem.init, *(literal.atom for literal in problem.goal))
    if (atom := min(filter(find_cause, atoms), default=None)) is None:
        return None
    return atom, f"in ({' '.join(atom)}), {find_cause(atom)}"


def _collect_argument_types(domain: Domain) -> dict[str, list[set[str]]]:
    """Return, for each argument of each predicate, its declared types and those that schemas pass to it."""
    signatures = {
        name: [{*split_type(type_name)} for type_name in types] for name, types in domain.predicates.items()
    }
    for schema in domain.schemas:
        term_to_type = {**domain.constants, **dict(schema.parameters)}
        for atom, _ in schema.preconditions + schema.effects:
            for types, term in zip(signatures.get(atom[0], ()), atom[1:], strict=False):
                types.update(split_type(term_to_type.get(term, "object")))
    return signatures
