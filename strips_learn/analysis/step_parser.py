"""Parsing of steps and literals, validated against a problem."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from strips_learn.analysis.causal_queries import Step
from strips_learn.analysis.name_suggestions import create_unknown_name_error
from strips_learn.analysis.step_classification import is_fully_observed
from strips_learn.errors import InputError
from strips_learn.formats.traces import parse_action
from strips_learn.model import Atom, Instance, Literal, Model, Problem
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.utils.text import quote_text

type Interventions = Literal | str | Iterable[Literal | str] | Mapping[Any, bool]

_INTERVENTION_PATTERN = re.compile(r"\s*set\b[\s:]*(.*\S)\s*", re.IGNORECASE | re.DOTALL)


class StepParser:
    """Reads `(on a b)`, `on(a, b)` and `on a b` alike, in any letter case, and the labels of the graph."""

    def __init__(self, model: Model, subject: Instance | Problem):
        problem = subject.problem if isinstance(subject, Instance) else subject
        self.object_names = subject.object_names if isinstance(subject, Instance) else {}
        self.graph_labels: set[str] = set()
        if isinstance(subject, Instance):
            self.graph_labels = {*subject.graph.labels, *(label for _, label in subject.graph.self_loops)}
        self.is_fully_observed = is_fully_observed(model, subject)
        self.labels = set(model.labels.values())
        self.label_to_schema = {
            (model.labels.get(schema.name), len(schema.parameters)): schema.name
            for schema in model.domain.schemas
        }
        self.objects = {*problem.objects, *model.domain.constants}
        self.predicates = model.domain.predicates
        self.schemas = {schema.name: [*dict(schema.parameters).values()] for schema in model.domain.schemas}
        self.type_to_objects = group_objects_by_type(model.domain, problem)

    def parse_step(self, step: Step) -> Step:
        """Parse a label, a ground action, or "set" followed by a literal."""
        if isinstance(step, Literal):
            return self.parse_literal(step)
        if not isinstance(step, str):
            return self._check_action(tuple(step), "action")
        matching_labels = [label for label in self.labels if label.casefold() == step.strip().casefold()]
        if step in self.labels or len(matching_labels) == 1:
            return step if step in self.labels else matching_labels[0]
        if step in self.graph_labels:
            return self._parse_graph_label(step)
        intervention = _INTERVENTION_PATTERN.fullmatch(step)
        if intervention and (
            "set" not in self.schemas
            or _tokenize_atom(intervention[1])[0].lower() in ("not", *self.predicates)
        ):
            return self.parse_literal(intervention[1])
        return self._check_action(_tokenize_atom(step), "action or label")

    def _parse_graph_label(self, label: str) -> Step:
        """Return the ground action of `label`, or `label` itself if only self-loops have it."""
        name, *arguments = parse_action(label) or (label,)
        schema = self.label_to_schema.get((name, len(arguments)))
        if schema is None:
            return label
        # Answers print actions as (name object...), so in that form the model's names take precedence.
        if label.startswith("(") and name == schema and set(arguments) <= self.objects:
            return (schema, *arguments)
        if all(argument in self.object_names for argument in arguments):
            return (schema, *(self.object_names[argument] for argument in arguments))
        return label

    def _check_action(self, action: Atom, category: str) -> Atom:
        name, *arguments = action
        if name not in self.schemas:
            name = self.label_to_schema.get((name, len(arguments)), name.lower())
        if self.is_fully_observed:
            return self._validate_atom((name, *arguments), self.schemas, category)
        # Types that were inferred from a part of a graph can be too narrow, so any object is accepted.
        untyped = {schema: ["object"] * len(type_names) for schema, type_names in self.schemas.items()}
        if name not in untyped:
            raise InputError(f"not seen in the data: {create_unknown_name_error(category, name, untyped)}")
        for argument in arguments:
            if self._resolve_object(argument) not in self.objects:
                error = create_unknown_name_error("object", argument, self.objects)
                raise InputError(f"not seen in the data: {error}")
        fits_arity = len(arguments) == len(untyped[name])
        return self._validate_atom((name, *arguments), untyped if fits_arity else self.schemas, category)

    def _resolve_object(self, text: str) -> str:
        return text if text in self.objects else self.object_names.get(text, text.lower())

    def parse_interventions(self, settings: Interventions) -> list[Literal]:
        """Read one literal, several, or a mapping from literals to their truth values."""
        if isinstance(settings, Mapping):
            literals = []
            for key, value in settings.items():
                if not isinstance(value, Hashable) or value not in (True, False):
                    found = quote_text(repr(value))
                    raise InputError(f"settings[{key!r}] must be True or False, not {found}")
                atom, positive = self.parse_literal(key)
                literals.append(Literal(atom, positive == bool(value)))
            return literals
        if isinstance(settings, str | Literal) or not isinstance(settings, Iterable):
            return [self.parse_literal(settings)]
        return list(map(self.parse_literal, settings))

    def parse_literal(self, literal: Literal | Atom | str) -> Literal:
        if isinstance(literal, str):
            tokens = _tokenize_atom(literal)
            is_negated = tokens[0].lower() == "not" and len(tokens) > 1
            literal = Literal(tokens[1:], False) if is_negated else Literal(tokens)
        elif not isinstance(literal, Literal):
            has_tokens = isinstance(literal, tuple) and literal
            if not (has_tokens and all(isinstance(token, str) for token in literal)):
                found = quote_text(repr(literal))
                raise InputError(f"a setting must be a literal such as '(p1 a)', not {found}")
            literal = Literal(tuple(map(str, literal)))
        return Literal(self._validate_atom(literal.atom, self.predicates, "predicate"), literal.positive)

    def _validate_atom(self, atom: Atom, signatures: Mapping[str, Sequence[str]], category: str) -> Atom:
        name, arguments = atom[0].lower(), list(map(self._resolve_object, atom[1:]))
        if name not in signatures:
            raise create_unknown_name_error(category, name, signatures)
        type_names = signatures[name]
        if len(type_names) != len(arguments):
            raise InputError(f"{quote_text(' '.join(atom))} does not fit ({' '.join([name, *type_names])})")
        for argument, type_name in zip(arguments, type_names, strict=True):
            if argument not in (candidates := self.type_to_objects[type_name]):
                raise create_unknown_name_error(f"object of type {type_name}", argument, candidates)
        return (name, *arguments)


def _tokenize_atom(text: str) -> Atom:
    # Between the commas of name(a, b), an argument may contain spaces or be quoted.
    if "," in text and (action := parse_action(text)) and len(action[0].split()) == 1 and "¬" not in text:
        return action
    tokens = tuple(re.findall(r"[^\s(),]+", text.replace("¬", "not ")))
    if not tokens or text.count("(") != text.count(")"):
        raise InputError(f"expected a name and its objects, as in (on a b), but found {quote_text(text)}")
    return tokens
