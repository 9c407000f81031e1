"""One namespace for objects, schemas, predicates and types, which some PDDL parsers require."""

from collections.abc import Collection
from dataclasses import replace

from strips_learn.formats.names import generate_pddl_names
from strips_learn.model import Domain, Model
from strips_learn.model.renaming import Renaming


def collect_names(domain: Domain) -> set[str]:
    """Return the names of the types, constants, predicates and schemas of `domain`."""
    return {*domain.types, *domain.constants, *domain.predicates, *(schema.name for schema in domain.schemas)}


def find_replacements(names: Collection[str], reserved: set[str], in_use: set[str]) -> dict[str, str]:
    """Map each of `names` that is in `reserved` to a numbered variant that is not in `in_use` either."""
    return generate_pddl_names([name for name in names if name in reserved], reserved_names=reserved | in_use)


def resolve_name_clashes(model: Model, *, keep_objects: bool) -> Model:
    """Rename symbols so that no name is used in two of the four namespaces.

    Schemas have priority over predicates, and predicates over types. Objects have the highest priority with
    `keep_objects`, and otherwise the lowest. A schema becomes NAME--1, which still identifies its label.
    """
    domain = model.domain
    objects = set(domain.constants).union(*(instance.problem.objects for instance in model.instances))
    in_use = collect_names(domain) | objects
    reserved = set(objects) if keep_objects else set()
    schemas = {schema.name: f"{schema.name}--1" for schema in domain.schemas if schema.name in reserved}
    reserved.update(schema.name for schema in domain.schemas)
    predicates = find_replacements(domain.predicates, reserved, in_use)
    reserved.update(domain.predicates, predicates.values())
    types = find_replacements(domain.types, reserved, in_use)
    reserved.update(domain.types, types.values())
    object_names = {} if keep_objects else find_replacements(objects, reserved, in_use)
    renaming = Renaming(predicates, types, object_names, schemas)
    if renaming == Renaming():
        return model
    return replace(
        model,
        domain=renaming.rename_domain(domain),
        instances=tuple(map(renaming.rename_instance, model.instances)),
        labels={schemas.get(name, name): label for name, label in model.labels.items()},
        definitions={predicates.get(name, name): text for name, text in model.definitions.items()},
    )
