"""Renaming of a model's predicates, types and objects, in its problems and rules too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from strips_learn.analysis.name_suggestions import create_unknown_name_error
from strips_learn.errors import InputError
from strips_learn.features.problem_context import Vocabulary
from strips_learn.features.syntax import PRIMITIVE_CONSTRUCTORS, make_expression
from strips_learn.formats.names import generate_pddl_names
from strips_learn.formats.results import generate_file_stems
from strips_learn.model import Instance, Model, Problem
from strips_learn.model.expression import Expression
from strips_learn.model.renaming import Renaming
from strips_learn.model.rules import Rules
from strips_learn.utils.text import quote_text


class ModelRenamer:
    """Applies the mapping `names`, in which "GRAPH:OBJECT" denotes an object of one problem only.

    `problems` are further problems of the domain, each with its file stem.
    """

    def __init__(self, model: Model, names: Mapping[str, str], problems: Sequence[tuple[str, Problem]] = ()):
        self.model, domain = model, model.domain
        self.stems = generate_file_stems([instance.graph.name for instance in model.instances])
        own_problems = (instance.problem for instance in model.instances)
        scopes = [*zip(self.stems, own_problems, strict=True), *problems]
        shared = [*domain.predicates, *domain.types, *domain.constants]
        objects = {name for _, problem in scopes for name in problem.objects}
        scoped = {f"{stem}:{name}" for stem, problem in scopes for name in problem.objects}
        known = {*shared, *objects, *scoped}
        renames = [
            (key, _parse_new_name(new))
            for old, new in names.items()
            for key in self._resolve_name(old, known)
        ]
        self.names = dict(renames)
        if len(self.names) < len(renames):
            raise InputError("a name is renamed twice; letter case does not matter")
        for old in self.names:
            if old not in known:
                category = "object of a graph" if ":" in old else "predicate, type or object"
                raise create_unknown_name_error(category, old, scoped if ":" in old else {*shared, *objects})
            if model.definitions and old in domain.constants:
                raise InputError(f"{old} is a constant of the scenes, and must keep its name")
        for stem, problem in scopes or [("", Problem("", {}, frozenset()))]:
            pairs = [(name, self.names.get(name, name)) for name in shared]
            pairs += [(name, self._rename_object(stem, name)) for name in problem.objects]
            _check_distinct_names([*pairs, *((schema.name, schema.name) for schema in domain.schemas)])
        constant_names = {old: self.names[old] for old in domain.constants if old in self.names}
        self.shared_renaming = Renaming(self.names, self.names, constant_names)

    def _resolve_name(self, text: str, known: set[str]) -> set[str]:
        """Return the keys that `text` denotes: a name in the model, or an argument in the edge labels."""
        text, constants = text.strip(), self.model.domain.constants
        keys = {
            name if name in constants or name == _parse_old_name(argument) else f"{stem}:{name}"
            for stem, instance in zip(self.stems, self.model.instances, strict=True)
            for argument, name in instance.object_names.items()
            if text == argument or (text == f"{stem}:{argument}" and name != _parse_old_name(argument))
        }
        return keys if keys and text not in known else {_parse_old_name(text)}

    def _rename_instance(self, stem: str, instance: Instance) -> Instance:
        renaming = self.build_renaming(stem, instance.problem)
        names = {
            argument: renaming.objects.get(name, name) for argument, name in instance.object_names.items()
        }
        return replace(renaming.rename_instance(instance), object_names=names)

    def _rename_object(self, stem: str, name: str) -> str:
        return self.names.get(f"{stem}:{name}", self.names.get(name, name))

    def build_renaming(self, stem: str, problem: Problem) -> Renaming:
        objects = {name: self._rename_object(stem, name) for name in problem.objects}
        return replace(self.shared_renaming, objects={**self.shared_renaming.objects, **objects})

    def rename_model(self) -> Model:
        model = self.model
        return replace(
            model,
            domain=self.shared_renaming.rename_domain(model.domain),
            instances=tuple(map(self._rename_instance, self.stems, model.instances, strict=True)),
            definitions={self.names.get(name, name): text for name, text in model.definitions.items()},
        )

    def rename_rules(self, rules: Rules) -> Rules:
        """Rename the predicates in `rules`, including type and goal predicates."""
        domain = self.model.domain
        old, new = Vocabulary(domain), Vocabulary(self.shared_renaming.rename_domain(domain))
        predicate_names = dict(zip(old.arities, new.arities, strict=True))

        def rename_node(node: Expression) -> Expression:
            if node.constructor in (*PRIMITIVE_CONSTRUCTORS, "c_one_of"):
                name, *positions = node.arguments
                table = self.names if node.constructor == "c_one_of" else predicate_names
                return make_expression(node.constructor, table.get(name, name), *positions)
            arguments = (rename_node(arg) if isinstance(arg, Expression) else arg for arg in node.arguments)
            return make_expression(node.constructor, *arguments)

        return replace(rules, features=tuple(map(rename_node, rules.features)))


def _parse_old_name(text: str) -> str:
    stem, colon, name = text.strip().rpartition(":")
    return f"{stem}{colon}{name.lower()}"


def _parse_new_name(text: str) -> str:
    name = text.strip().lower()
    valid = generate_pddl_names([name], default_name="name")[name]
    if valid != name:
        raise InputError(f"{quote_text(text)} cannot be a name in PDDL; {valid} can")
    return name


def _check_distinct_names(pairs: Iterable[tuple[str, str]]) -> None:
    """Raise InputError if two (old, new) `pairs` collide, which some PDDL parsers refuse."""
    new_to_old: dict[str, str] = {}
    for old, new in pairs:
        if new_to_old.setdefault(new, old) != old:
            raise InputError(f"{new_to_old[new]} and {old} would both be named {new}")
