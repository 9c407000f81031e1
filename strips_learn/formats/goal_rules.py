"""The text format of GoalRules: s-expressions whose literals and actions are written as in PDDL."""

import re
from collections.abc import Iterable, Mapping

from strips_learn.formats.files import PathLike
from strips_learn.formats.s_expressions import Document, SExpression, quote_expression
from strips_learn.model import Atom, Domain, Literal
from strips_learn.model.goal_rules import (
    EagerRule,
    GoalOrdering,
    GoalPattern,
    GoalRules,
    MacroRule,
    get_type_predicate,
)

HEADER = ":goal-rules"
VERSION = "1"
MAX_RULES = 5_000
MAX_SECTION_LENGTH = 200


def format_goal_rules(rules: GoalRules) -> str:
    lines = [f"({HEADER} (:version {VERSION})"]
    for ordering in rules.orderings:
        earlier, later = (
            map(_format_literal, (x.goal, *x.conditions)) for x in (ordering.earlier, ordering.later)
        )
        lines.append(_format_rule(":order", {":earlier": earlier, ":later": later}))
    for eager in rules.eager_rules:
        goals = [] if eager.goal is None else [_format_literal(eager.goal)]
        lines.append(_format_rule(":eager", {":goal": goals, ":actions": [_format_atom(eager.action)]}))
    for macro in rules.macro_rules:
        sections = {
            ":goal": [_format_literal(macro.goal)],
            ":conditions": map(_format_literal, macro.conditions),
            ":actions": map(_format_atom, macro.actions),
        }
        lines.append(_format_rule(":macro", sections))
    return "\n".join(lines) + ")\n"


def _format_atom(atom: Atom) -> str:
    return f"({' '.join(atom)})"


def _format_literal(literal: Literal) -> str:
    return _format_atom(literal.atom) if literal.positive else f"(not {_format_atom(literal.atom)})"


def _format_rule(keyword: str, sections: Mapping[str, Iterable[str]]) -> str:
    lines = [f"  ({name} {text})" for name, items in sections.items() if (text := " ".join(items))]
    return "\n".join([f" ({keyword}", *lines]) + ")"


def has_goal_rules_header(text: str) -> bool:
    """Return whether `text` starts, after white space and comments, like a file of goal rules."""
    return re.match(rf"(?:\s|;.*)*+\(\s*{HEADER}", text, re.IGNORECASE) is not None


def parse_goal_rules(text: str, domain: Domain, source: PathLike | None = None) -> GoalRules:
    """Return the rules in `text`. Raise InputError unless they fit the vocabulary of `domain`."""
    return _Parser(text, domain, source).parse()


class _Parser(Document):
    def __init__(self, text: str, domain: Domain, source: PathLike | None):
        super().__init__(text, source)
        self._constants = domain.constants
        self._predicate_arities = {name: len(types) for name, types in domain.predicates.items()} | {"=": 2}
        self._predicate_arities |= dict.fromkeys(map(get_type_predicate, domain.types), 1)
        self._schema_arities = {schema.name: len(schema.parameters) for schema in domain.schemas}

    def parse(self) -> GoalRules:
        match self.items:
            case [SExpression([":goal-rules", [":version", str(version)], *items]) as root]:
                if version != VERSION:
                    raise self.create_error(
                        f"format version {quote_expression(version)} is not supported, only {VERSION}", root
                    )
            case _:
                raise self.create_error(f"expected one ({HEADER} (:version {VERSION}) ...)", self.items)
        if len(items) > MAX_RULES:
            raise self.create_error(f"more than the limit of {MAX_RULES:,} rules", root)
        orderings, eager_rules, macro_rules = [], [], []
        for item in items:
            match item:
                case SExpression([":order", *_]):
                    orderings.append(self._parse_ordering(item))
                case SExpression([":eager", *_]):
                    eager_rules.append(self._parse_eager_rule(item))
                case SExpression([":macro", *_]):
                    macro_rules.append(self._parse_macro_rule(item))
                case _:
                    raise self.create_error(
                        f"expected :order, :eager or :macro, found {quote_expression(item)}", root, item
                    )
        return GoalRules(tuple(orderings), tuple(eager_rules), tuple(macro_rules))

    def _parse_ordering(self, rule: SExpression) -> GoalOrdering:
        sections = self._split_sections(rule, (":earlier", ":later"), ())
        earlier, later = (self._parse_literals(sections[name]) for name in (":earlier", ":later"))
        return GoalOrdering(GoalPattern(earlier[0], earlier[1:]), GoalPattern(later[0], later[1:]))

    def _parse_eager_rule(self, rule: SExpression) -> EagerRule:
        sections = self._split_sections(rule, (":actions",), (":goal",))
        action, *others = self._parse_actions(sections[":actions"])
        if others:
            raise self.create_error("an :eager rule has exactly one action", sections[":actions"])
        return EagerRule(action, self._parse_goal(sections[":goal"]) if ":goal" in sections else None)

    def _parse_macro_rule(self, rule: SExpression) -> MacroRule:
        sections = self._split_sections(rule, (":goal", ":actions"), (":conditions",))
        return MacroRule(
            self._parse_goal(sections[":goal"]),
            self._parse_literals(sections.get(":conditions", SExpression())),
            self._parse_actions(sections[":actions"]),
        )

    def _split_sections(
        self, rule: SExpression, required: tuple[str, ...], optional: tuple[str, ...]
    ) -> dict[str, SExpression]:
        sections: dict[str, SExpression] = {}
        for item in rule[1:]:
            if isinstance(item, str) or not item or item[0] not in required + optional:
                raise self.create_error(
                    f"expected {' or '.join(required + optional)}, found {quote_expression(item)}", rule, item
                )
            if sections.setdefault(str(item[0]), item) is not item:
                raise self.create_error(f"this rule has two {item[0]} sections", item)
            if len(item) - 1 > MAX_SECTION_LENGTH:
                raise self.create_error(
                    f"{item[0]} has more than the limit of {MAX_SECTION_LENGTH} items", item
                )
        for name in required:
            if len(sections.get(name, ())) < 2:
                raise self.create_error(f"this rule needs a non-empty {name} section", rule)
        return sections

    def _parse_goal(self, section: SExpression) -> Literal:
        if len(section) != 2:
            raise self.create_error(":goal takes exactly one literal", section)
        return self._parse_literals(section)[0]

    def _parse_literals(self, section: SExpression) -> tuple[Literal, ...]:
        literals = []
        for item in section[1:]:
            positive = not (isinstance(item, SExpression) and len(item) == 2 and item[0] == "not")
            atom = self._parse_atom(
                item if positive else item[1], section, self._predicate_arities, "predicate"
            )
            literals.append(Literal(atom, positive))
        return tuple(literals)

    def _parse_actions(self, section: SExpression) -> tuple[Atom, ...]:
        return tuple(self._parse_atom(item, section, self._schema_arities, "action") for item in section[1:])

    def _parse_atom(
        self, item: str | SExpression, section: SExpression, arities: Mapping[str, int], category: str
    ) -> Atom:
        if isinstance(item, str) or not item or not all(isinstance(word, str) for word in item):
            raise self.create_error(
                f"expected ({category.upper()} TERM...), found {quote_expression(item)}", section, item
            )
        name, *terms = map(str, item)
        if name == ":type" and terms:
            name = get_type_predicate(terms.pop(0))
        if arities.get(name) != len(terms):
            raise self.create_error(
                f"the domain has no {category} {quote_expression(name)} of arity {len(terms)}", item
            )
        for term in terms:
            if not term.startswith("?") and term not in self._constants:
                raise self.create_error(
                    f"{quote_expression(term)} is neither a variable nor a constant of the domain", item
                )
        return (name, *terms)
