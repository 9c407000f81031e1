"""Renaming of the predicates, types, objects and schemas of a model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from strips_learn.model import Action, Atom, Domain, Instance, Literal, Problem
from strips_learn.model.goal_rules import (
    EagerRule,
    GoalOrdering,
    GoalPattern,
    GoalRules,
    MacroRule,
    get_type_predicate,
)
from strips_learn.model.strips import bind_atom, join_types, split_type
from strips_learn.model.trajectory import Signature


@dataclass(frozen=True)
class Renaming:
    """A simultaneous substitution of names. The caller must keep the new names distinct."""

    predicates: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    objects: Mapping[str, str] = field(default_factory=dict)
    schemas: Mapping[str, str] = field(default_factory=dict)

    def rename_atom(self, atom: Atom) -> Atom:
        return bind_atom((self.predicates.get(atom[0], atom[0]), *atom[1:]), self.objects)

    def rename_action(self, action: Action) -> Action:
        return bind_atom((self.schemas.get(action[0], action[0]), *action[1:]), self.objects)

    def rename_literals(self, literals: Iterable[Literal]) -> tuple[Literal, ...]:
        return tuple(Literal(self.rename_atom(atom), positive) for atom, positive in literals)

    def rename_type(self, type_name: str) -> str:
        return join_types(self.types.get(name, name) for name in split_type(type_name))

    def rename_typed_objects(self, name_to_type: Mapping[str, str]) -> dict[str, str]:
        return {
            self.objects.get(name, name): self.rename_type(type_name)
            for name, type_name in name_to_type.items()
        }

    def rename_domain(self, domain: Domain) -> Domain:
        schemas = tuple(
            replace(
                schema,
                name=self.schemas.get(schema.name, schema.name),
                parameters=tuple(
                    (variable, self.rename_type(type_name)) for variable, type_name in schema.parameters
                ),
                preconditions=self.rename_literals(schema.preconditions),
                effects=self.rename_literals(schema.effects),
            )
            for schema in domain.schemas
        )
        predicates = {
            self.predicates.get(name, name): tuple(map(self.rename_type, signature))
            for name, signature in domain.predicates.items()
        }
        types = {
            self.rename_type(type_name): self.rename_type(parent)
            for type_name, parent in domain.types.items()
        }
        if isinstance(domain, Signature):
            functions = {
                name: tuple(map(self.rename_type, argument_types))
                for name, argument_types in domain.functions.items()
            }
            domain = replace(domain, functions=functions)
        constants = self.rename_typed_objects(domain.constants)
        return replace(domain, predicates=predicates, schemas=schemas, types=types, constants=constants)

    def rename_problem(self, problem: Problem) -> Problem:
        init = frozenset(map(self.rename_atom, problem.init))
        return Problem(
            problem.name, self.rename_typed_objects(problem.objects), init, self.rename_literals(problem.goal)
        )

    def rename_goal_rules(self, rules: GoalRules) -> GoalRules:
        type_predicates = {
            get_type_predicate(old): get_type_predicate(new) for old, new in self.types.items()
        }
        rename_literals = replace(self, predicates={**self.predicates, **type_predicates}).rename_literals

        def rename_goal(goal: Literal) -> Literal:
            return rename_literals([goal])[0]

        def rename_pattern(pattern: GoalPattern) -> GoalPattern:
            return GoalPattern(rename_goal(pattern.goal), rename_literals(pattern.conditions))

        return GoalRules(
            tuple(GoalOrdering(rename_pattern(x.earlier), rename_pattern(x.later)) for x in rules.orderings),
            tuple(
                EagerRule(self.rename_action(rule.action), rule.goal and rename_goal(rule.goal))
                for rule in rules.eager_rules
            ),
            tuple(
                MacroRule(
                    rename_goal(rule.goal),
                    rename_literals(rule.conditions),
                    tuple(map(self.rename_action, rule.actions)),
                )
                for rule in rules.macro_rules
            ),
        )

    def rename_instance(self, instance: Instance) -> Instance:
        rename_atom, rename_action = cache(self.rename_atom), cache(self.rename_action)
        states = tuple(frozenset(map(rename_atom, state)) for state in instance.states)
        return Instance(
            instance.graph,
            self.rename_problem(instance.problem),
            states,
            tuple(map(rename_action, instance.actions)),
        )
