"""Reading PDDL. :requirements is ignored: an unsupported construct is rejected where it is used."""

import math
import re
from collections.abc import Container, Iterator, Mapping

from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.s_expressions import Document, Item, SExpression, quote_expression, walk_expressions
from strips_learn.model import Atom, Domain, Literal, Problem, Schema, State
from strips_learn.model.compatibility import find_incompatibility
from strips_learn.model.strips import Arithmetic, CostExpression, join_types

MAX_TYPE_DEPTH = 100

_NAME = re.compile(r"\w[\w.-]*")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_VARIABLE = re.compile(r"\?\w[\w.-]*")
_UNSUPPORTED_CONSTRUCTS = {
    **dict.fromkeys(("or", "imply"), "a disjunction"),
    **dict.fromkeys(("forall", "exists"), "a quantifier"),
    **dict.fromkeys(("<", "<=", ">", ">="), "a numeric condition"),
    **dict.fromkeys(("increase", "decrease", "assign", "scale-up", "scale-down"), "a numeric effect"),
    **dict.fromkeys(("oneof", "probabilistic"), "a nondeterministic effect"),
    **dict.fromkeys((":derived", ":axiom"), "a derived predicate"),
    **dict.fromkeys((":durative-action", ":process", ":event"), "a temporal construct"),
    "when": "a conditional effect",
    "preference": "a preference",
    ":constraints": "a trajectory constraint",
}
_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":action"),
    "problem": (":domain", ":requirements", ":objects", ":init", ":goal", ":metric", ":length"),
}


def read_domain(path: PathLike) -> Domain:
    return parse_domain(read_text(path), path)


def read_problem(path: PathLike, domain: Domain) -> Problem:
    """Unlike `parse_problem`, this also checks the types of the arguments of atoms."""
    parser = _PddlParser(read_text(path), path, "problem")
    problem = parser.build_problem(domain)
    if incompatibility := find_incompatibility(problem, domain):
        atom, cause = incompatibility
        formula = next((item for item in walk_expressions(parser.items) if tuple(item) == atom), parser.items)
        raise parser.create_error(cause, formula)
    return problem


def parse_domain(text: str, source: PathLike | None = None) -> Domain:
    """Parse the domain in `text`. Errors name `source`."""
    parser = _PddlParser(text, source, "domain")
    parser.declare_types()
    constants = parser.parse_objects(":constants", {})
    parser.declare_predicates()
    schemas: dict[str, Schema] = {}
    for section in parser.sections[":action"]:
        schema = parser.parse_schema(section, constants)
        if schemas.setdefault(schema.name, schema) is not schema:
            raise parser.create_error(f"action {quote_expression(schema.name)} is defined twice", section)
    return Domain(parser.name, parser.predicates, tuple(schemas.values()), parser.types, constants)


def parse_problem(text: str, domain: Domain, source: PathLike | None = None) -> Problem:
    """Parse the problem in `text`. Without a :goal section, its goal is empty."""
    return _PddlParser(text, source, "problem").build_problem(domain)


class _PddlParser(Document):
    """The sections of one (define ...), and the vocabulary against which they are checked."""

    def __init__(self, text: str, source: PathLike | None, definition_type: str):
        super().__init__(text, source)
        self.types: dict[str, str] = {}
        self.predicates: dict[str, tuple[str, ...]] = {}
        self.sections: dict[str, list[SExpression]] = {key: [] for key in _SECTIONS[definition_type]}
        form = f"(define ({definition_type} NAME) ...)"
        if not self.items:
            raise self.create_error(f"empty: expected {form}", self.items)
        definition = self.items[0]
        match definition:
            case SExpression(["define", [("domain" | "problem") as actual_type, str(name)], *sections]):
                self.name = name
            case _:
                cause = f"expected {form}, found {quote_expression(definition)}"
                raise self.create_error(cause, self.items, definition)
        for extra in self.items[1:2]:
            if extra[:1] == ["define"]:
                cause = "a second (define ...) starts here: put each domain and each problem in its own file"
                raise self.create_error(cause, definition, extra)
        if actual_type != definition_type:
            raise self.create_error(f"expected a {definition_type}, but this is a {actual_type}", definition)
        if len(self.items) > 1:
            cause = f"follows the end of the {definition_type}: is there a ')' too many before it?"
            raise self.create_error(f"{quote_expression(self.items[1])} {cause}", definition, self.items[1])
        for item in sections:
            section, key = self.expect_list(item, definition, "a section")
            if key not in self.sections:
                self.reject_unsupported_construct(section, key)
                cause = f"unknown section {quote_expression(key)} in a {definition_type}"
                raise self.create_error(cause, section)
            self.sections[key].append(section)

    def find_unclosed(self, innermost: SExpression) -> SExpression:
        """Return the first section that has a keyword in a nested list, where PDDL never has one."""
        definition = self.items[0]
        for section in definition:
            if isinstance(section, SExpression) and section[:1] != ["define"]:
                for nested in walk_expressions(section):
                    if any(isinstance(word, str) and word.startswith(":") for word in nested):
                        return section
        return innermost

    def build_problem(self, domain: Domain) -> Problem:
        self.types, self.predicates = dict(domain.types), dict(domain.predicates)
        terms = self.parse_objects(":objects", domain.constants)
        goal = [
            literal
            for section in self.sections[":goal"]
            for formula in section[1:]
            for literal in self.parse_literals(formula, section, terms)
        ]
        objects = {name: type_name for name, type_name in terms.items() if name not in domain.constants}
        has_metric = any(
            section[1:] in (["minimize", ["total-cost"]], ["minimize", "total-cost"])
            for section in self.sections[":metric"]
        ) and any(schema.cost != 0 for schema in domain.schemas)
        costs = self.parse_defined_costs(domain, terms)
        initial_state = self.parse_initial_state(terms)
        return Problem(self.name, objects, initial_state, tuple(dict.fromkeys(goal)), costs, has_metric)

    def parse_defined_costs(self, domain: Domain, terms: Container[str]) -> dict[Atom, float] | None:
        """Return the values that :init gives the cost terms of `domain`, or None if there are no costs."""
        functions = {term[0] for schema in domain.schemas for term in schema.cost_terms}
        if not functions:
            return None
        has_costs, values = bool(self.sections[":metric"]), {}
        for section in self.sections[":init"]:
            for item in section[1:]:
                match item:
                    case SExpression(["=", SExpression([str(function), *_]) as term, str(text)]):
                        has_costs = True
                        if function in functions:
                            values[self.parse_function_term(term, terms)] = self.parse_number(text, item)
        return values if has_costs else None

    def parse_number(self, text: str, enclosing: SExpression) -> float:
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
            raise self.create_error(f"expected a number, found {quote_expression(text)}", enclosing, text)
        return value

    def parse_cost(self, effect: SExpression, terms: Container[str]) -> CostExpression:
        """Return the amount by which `effect` increases total-cost."""
        amounts = []
        for formula in (effect, *walk_expressions(effect)):
            if formula[:2] == ["increase", ["total-cost"]]:
                if len(formula) != 3:
                    raise self.create_error("(increase (total-cost) ...) takes one amount", formula)
                amounts.append(self.parse_amount(formula[2], formula, terms))
        return Arithmetic("+", tuple(amounts)) if amounts[1:] else amounts[0] if amounts else 0

    def parse_amount(self, item: Item, enclosing: SExpression, terms: Container[str]) -> CostExpression:
        if isinstance(item, str):
            if item != "total-cost" and any([item] in section for section in self.sections[":functions"]):
                return (self.expect_name(item, enclosing),)
            return self.parse_number(item, enclosing)
        formula, head = self.expect_list(item, enclosing, "a cost")
        if head == "total-cost":
            raise self.create_error("a cost that depends on (total-cost) is outside STRIPS", formula)
        if head in ("+", "-", "*", "/") and formula[1:]:
            return Arithmetic(head, tuple(self.parse_amount(part, formula, terms) for part in formula[1:]))
        return self.parse_function_term(formula, terms)

    def parse_function_term(self, term: SExpression, terms: Container[str]) -> Atom:
        self.check_declared_terms(term, terms)
        return (self.expect_name(term[0], term), *map(str, term[1:]))

    def expect_list(self, item: Item, enclosing: SExpression, expected: str) -> tuple[SExpression, str]:
        """Return `item`, which must be a list that starts with a word, and that word."""
        if isinstance(item, str) or not item or not isinstance(item[0], str):
            cause = f"expected {expected} in parentheses, found {quote_expression(item)}"
            raise self.create_error(cause, enclosing, item)
        return item, item[0]

    def reject_unsupported_construct(self, expression: SExpression, head: str) -> None:
        if head in _UNSUPPORTED_CONSTRUCTS:
            cause = f"({head} ...) is {_UNSUPPORTED_CONSTRUCTS[head]}, which is outside STRIPS"
            raise self.create_error(cause, expression)

    def expect_name(self, item: Item, enclosing: SExpression, pattern: re.Pattern[str] = _NAME) -> str:
        if not isinstance(item, str) or not pattern.fullmatch(item):
            expected = "a name" if pattern is _NAME else "a variable such as ?x"
            raise self.create_error(f"expected {expected}, found {quote_expression(item)}", enclosing, item)
        return item

    def parse_typed_list(
        self,
        enclosing: SExpression,
        start: int,
        pattern: re.Pattern[str],
        declared_types: Container[str] | None,
    ) -> list[tuple[str, str]]:
        """Return the (name, type) pairs of a typed list. Types must be in `declared_types`, if given."""
        pairs: list[tuple[str, str]] = []
        names: list[str] = []
        items = iter(enclosing[start:])
        for item in items:
            if not (isinstance(item, str) and item.startswith("-")):
                names.append(self.expect_name(item, enclosing, pattern))
                continue
            type_name = item[1:] or next(items, None)
            if type_name is None:
                raise self.create_error("a type is missing after the last '-'", enclosing)
            is_either = pattern is _VARIABLE and len(type_name) > 1 and type_name[0] == "either"
            alternatives = type_name[1:] if is_either else [type_name]
            options = [self.expect_name(option, enclosing) for option in alternatives]
            for option in options:
                if declared_types is not None and option != "object" and option not in declared_types:
                    cause = f"type {quote_expression(option)} is not declared in :types"
                    raise self.create_error(cause, enclosing, option)
            union = "object" if "object" in options else join_types(sorted(set(options)))
            pairs += [(name, union) for name in names]
            names = []
        return pairs + [(name, "object") for name in names]

    def declare_types(self) -> None:
        """A type that appears only as a parent is thereby declared."""
        for section in self.sections[":types"]:
            for name, parent in self.parse_typed_list(section, 1, _NAME, None):
                self.types.setdefault(parent, "object")
                if self.types.get(name, "object") == "object":
                    self.types[name] = parent
                elif parent not in ("object", self.types[name]):
                    raise self.create_error(f"type {quote_expression(name)} has two parents", section, name)
        if self.types.pop("object", "object") != "object":
            raise self.create_error("the type 'object' cannot have a parent", self.sections[":types"][0])
        for name in self.types:
            ancestor = name
            for _ in range(MAX_TYPE_DEPTH):
                ancestor = self.types.get(ancestor, "object")
            if ancestor != "object":
                cause = f"type {quote_expression(name)} has a cycle of ancestors, or over {MAX_TYPE_DEPTH}"
                raise self.create_error(cause, self.sections[":types"][0], name)

    def parse_objects(self, key: str, constants: Mapping[str, str]) -> dict[str, str]:
        """Return the type of each of `constants` and of each object that the sections `key` declare."""
        objects = dict(constants)
        for section in self.sections[key]:
            for name, type_name in self.parse_typed_list(section, 1, _NAME, self.types):
                if objects.setdefault(name, type_name) != type_name:
                    both_types = " and ".join(map(quote_expression, (objects[name], type_name)))
                    cause = f"object {quote_expression(name)} has two types, {both_types}"
                    raise self.create_error(cause, section, name)
        return objects

    def declare_predicates(self) -> None:
        for section in self.sections[":predicates"]:
            for item in section[1:]:
                declaration, head = self.expect_list(item, section, "a predicate")
                if head in ("and", "not"):
                    cause = f"{quote_expression(head)} cannot be the name of a predicate"
                    raise self.create_error(cause, declaration)
                parameters = self.parse_typed_list(declaration, 1, _VARIABLE, self.types)
                types = tuple(type_name for _, type_name in parameters)
                if self.predicates.setdefault(self.expect_name(head, declaration), types) != types:
                    cause = f"predicate {quote_expression(head)} is declared twice"
                    raise self.create_error(cause, declaration)

    def parse_schema(self, section: SExpression, constants: Mapping[str, str]) -> Schema:
        name = self.expect_name(section[1] if len(section) > 1 else ")", section)
        fields: dict[str, SExpression] = {}
        items = iter(section[2:])
        for key in items:
            if not isinstance(key, str) or key not in (":parameters", ":precondition", ":effect"):
                cause = f"expected :parameters, :precondition or :effect, found {quote_expression(key)}"
                raise self.create_error(cause, section, key)
            value = next(items, "")
            if isinstance(value, str) or key in fields:
                cause = f"action {quote_expression(name)} needs one list in parentheses for {key}"
                raise self.create_error(cause, section, key)
            fields[key] = value
        parameters = self.parse_typed_list(fields.get(":parameters", SExpression()), 0, _VARIABLE, self.types)
        if len(dict(parameters)) < len(parameters):
            cause = f"action {quote_expression(name)} has two parameters of one name"
            raise self.create_error(cause, fields[":parameters"])
        terms = {*constants, *dict(parameters)}
        precondition, effect = (fields.get(key, SExpression()) for key in (":precondition", ":effect"))
        conditions = dict.fromkeys(self.parse_literals(precondition, section, terms))
        effects = dict.fromkeys(self.parse_literals(effect, section, terms, is_effect=True))
        return Schema(
            name, tuple(parameters), tuple(conditions), tuple(effects), self.parse_cost(effect, terms)
        )

    def parse_literals(
        self, item: Item, enclosing: SExpression, terms: Container[str], is_effect: bool = False
    ) -> Iterator[Literal]:
        """Yield the conjuncts of the formula `item`."""
        if item == []:
            return
        formula, head = self.expect_list(item, enclosing, "a formula")
        if head == "and":
            for part in formula[1:]:
                yield from self.parse_literals(part, formula, terms, is_effect)
        elif head == "not":
            if len(formula) != 2:
                raise self.create_error("(not ...) takes one atom", formula)
            yield Literal(self.parse_atom(formula[1], formula, terms, may_be_equality=not is_effect), False)
        elif not (is_effect and formula[:2] == ["increase", ["total-cost"]]):
            yield Literal(self.parse_atom(formula, enclosing, terms, may_be_equality=not is_effect))

    def parse_initial_state(self, terms: Container[str]) -> State:
        """Return the atoms of :init, without function values and negated atoms."""
        true_atoms: set[Atom] = set()
        false_atoms: dict[Atom, SExpression] = {}
        for section in self.sections[":init"]:
            for item in section[1:]:
                match item:
                    case ["=", SExpression(), str()]:
                        pass
                    case ["not", SExpression() as atom]:
                        false_atoms[self.parse_atom(atom, section, terms)] = atom
                    case _:
                        true_atoms.add(self.parse_atom(item, section, terms))
        for fact, formula in false_atoms.items():
            if fact in true_atoms:
                cause = f"{quote_expression(formula)} is stated to be both true and false"
                raise self.create_error(cause, formula)
        return frozenset(true_atoms)

    def parse_atom(
        self, item: Item, enclosing: SExpression, terms: Container[str], may_be_equality: bool = False
    ) -> Atom:
        formula, head = self.expect_list(item, enclosing, "an atom")
        types = ("object", "object") if head == "=" and may_be_equality else self.predicates.get(head)
        if types is None:
            self.reject_unsupported_construct(formula, head)
            if head in ("and", "not", "="):
                raise self.create_error(f"({head} ...) in this position is outside STRIPS", formula)
            if head.startswith(":"):
                raise self.create_error(f"a ')' is missing before ({head} ...)", formula)
            cause = f"predicate {quote_expression(head)} is not declared in the domain"
            raise self.create_error(cause, formula)
        atom, arguments = [head], formula[1:]
        for term in arguments:
            if not isinstance(term, str):
                cause = "has a list as argument: functions and times are outside STRIPS; or is a ')' missing?"
                raise self.create_error(f"{quote_expression(formula)} {cause}", formula)
            atom.append(term)
        self.check_declared_terms(formula, terms)
        if len(arguments) != len(types):
            cause = f"has {len(arguments)} arguments, but {quote_expression(head)} takes {len(types)}"
            raise self.create_error(f"{quote_expression(formula)} {cause}", formula)
        return tuple(atom)

    def check_declared_terms(self, formula: SExpression, terms: Container[str]) -> None:
        for term in formula[1:]:
            if not isinstance(term, str) or term not in terms:
                term_type = "variable" if term[:1] == "?" else "object"
                cause = f"{term_type} {quote_expression(term)} in {quote_expression(formula)} is not declared"
                raise self.create_error(cause, formula)
