"""The world model as a PDDL domain with a schema for each effective rule, and the sketch over that domain."""

from collections.abc import Iterable
from functools import partial, reduce

from strips_learn.agents.agent import AgentDefinition
from strips_learn.agents.features import (
    ActionIndex,
    Counterpart,
    Equality,
    Offset,
    Presence,
    Register,
    Variable,
)
from strips_learn.agents.observations import NO_VALUE, Pattern
from strips_learn.agents.sketch import CellCount
from strips_learn.agents.world_model import NO_EFFECT, Condition, Effect, Ending
from strips_learn.features.syntax import make_expression
from strips_learn.formats.pddl import format_domain
from strips_learn.formats.plans import format_literal
from strips_learn.formats.schema_names import generate_schema_names
from strips_learn.model import Atom, Domain, Literal, Schema
from strips_learn.model.rules import Rules

DOMAIN_HEADER = """\
; Schema aN is action N of the environment, and vN is the integer N. An action without an applicable schema
; changes nothing. Directions d0 to d3 are: next column, next row, previous column, previous row.
"""
GLOBAL_PREDICATE_NOTE = """\
; Beyond STRIPS: (at-least-N-PATTERN) is derived by counting the cells that match, and
; (replace-OLD-by-NEW) stands for changing every such cell. In a pattern, c0v5 is value 5 in channel 0.
"""


def format_value(value: int) -> str:
    return "none" if value == NO_VALUE else f"v{value}"


def _format_pattern(pattern: Pattern) -> str:
    return "-".join(f"c{channel}{format_value(value)}" for channel, value in pattern)


def list_register_names(definition: AgentDefinition) -> list[str]:
    observation_format = definition.observation_format
    channels = range(observation_format.channel_count)
    slots = range(len(definition.model.tracker.slots))
    return [
        *(f"avatar-{channel}" for channel in channels),
        *(f"scalar-{index}" for index in range(observation_format.scalar_count)),
        *(f"item-{slot}-{channel}" for slot in slots for channel in channels),
    ]


class _SchemaBuilder:
    """Translates one rule. Each cell or value that it refers to becomes a parameter on first use."""

    def __init__(self, definition: AgentDefinition, conditions: Iterable[Condition], action: int | None):
        self.terms: dict[str, str] = {}
        """The type of each variable and constant."""
        self.preconditions: dict[Literal, None] = {}
        self.effects: list[Literal] = []
        self._orientation, self._action = definition.model.orientation, action
        self._register_names = list_register_names(definition)
        self._values: dict[Variable, str] = {}
        for condition in sorted(conditions, key=lambda item: isinstance(item.feature, Equality)):
            self._add_condition(condition, definition.first_action)

    def _declare(self, term: str, type_name: str) -> str:
        self.terms.setdefault(term, type_name)
        return term

    def _require(self, *atom: str, positive: bool = True) -> None:
        self.preconditions[Literal(atom, positive)] = None

    def _get_constant(self, value: int) -> str:
        return self._declare(format_value(value), "value")

    def _get_forward_direction(self) -> str:
        register = self._orientation.heading_register
        direction = None if self._action is None else self._orientation.directions[self._action]
        if self._action is not None and (direction is not None or register is None):
            return self._declare(f"d{direction or 0}", "direction")
        self._declare("?forward", "direction")
        if register is not None:
            self._require("faces", self._get_value(Register(register)), "?forward")
        return "?forward"

    def _get_cell(self, offset: Offset) -> str:
        forward, side = offset
        if offset == (0, 0):
            self._require("at", self._declare("?here", "cell"))
            return "?here"
        sign = 1 if (side or forward) > 0 else -1
        previous = self._get_cell((forward, side - sign) if side else (forward - sign, 0))
        direction = self._get_forward_direction()
        if side:
            self._require("clockwise", direction, self._declare("?side", "direction"))
            direction = "?side"
        words = ["ahead" if forward > 0 else "behind"] * abs(forward)
        words += ["beside" if side > 0 else "opposite"] * abs(side)
        cell = self._declare("?" + "-".join(words), "cell")
        source, target = (previous, cell) if sign > 0 else (cell, previous)
        self._require("adjacent", source, direction, target)
        return cell

    def _get_prefix(self, variable: Variable) -> Atom:
        """Return the atom that holds the value of `variable`, without its last argument."""
        if isinstance(variable, Register):
            return (self._register_names[variable.index],)
        return f"channel-{variable.channel}", self._get_cell(variable.offset)

    def _get_value(self, variable: Variable) -> str:
        if variable not in self._values:
            prefix = self._get_prefix(variable)
            name = "?" + "-".join(part.removeprefix("?") for part in reversed(prefix))
            self._values[variable] = self._declare(name, "value")
            self._require(*prefix, name)
        return self._values[variable]

    def _add_condition(self, condition: Condition, first_action: int) -> None:
        feature, value, is_equal = condition
        match feature:
            case Equality(left, right):
                self._require("=", *map(self._get_value, (left, right)), positive=is_equal == bool(value))
            case Presence(pattern, min_count):
                name = f"at-least-{min_count}-{_format_pattern(pattern)}"
                self._require(name, positive=is_equal == bool(value))
            case Counterpart(pattern, channel):
                name = f"some-{_format_pattern(pattern)}-has-c{channel}-of"
                self._require(name, self._get_cell((1, 0)), positive=is_equal == bool(value))
            case ActionIndex():
                if self._action is None:
                    self._require("last-action", self._get_constant(value + first_action), positive=is_equal)
            case _:
                self._require(*self._get_prefix(feature), self._get_constant(value), positive=is_equal)
                if is_equal:
                    self._values.setdefault(feature, format_value(value))

    def _replace_atom(self, old: Atom, new: Atom) -> None:
        if old != new:
            self.effects += [Literal(old, False), Literal(new)]

    def add_effect(self, effect: Effect) -> None:
        if effect.teleport is not None:
            name = f"twin-{_format_pattern(effect.teleport)}".rstrip("-")
            self._require(name, self._get_cell(effect.move), self._declare("?twin", "cell"))
            self._replace_atom(("at", self._get_cell((0, 0))), ("at", "?twin"))
        elif effect.move != (0, 0):
            self._replace_atom(("at", self._get_cell((0, 0))), ("at", self._get_cell(effect.move)))
        for assignment in effect.assignments:
            new = self._get_value(assignment.source) if assignment.source else None
            if new and assignment.constant:
                old, new = new, self._declare(f"?new-{len(self.effects) // 2}", "value")
                name = "successor" if abs(assignment.constant) == 1 else f"plus-{abs(assignment.constant)}"
                self._require(name, *((old, new) if assignment.constant > 0 else (new, old)))
            prefix = self._get_prefix(assignment.target)
            new = new or self._get_constant(assignment.constant)
            self._replace_atom((*prefix, self._get_value(assignment.target)), (*prefix, new))
        for cells in effect.replacements:
            old, new = (_format_pattern(tuple(enumerate(cell))) for cell in cells)
            self.effects.append(Literal((f"replace-{old}-by-{new}",)))

    def list_parameters(self) -> tuple[tuple[str, str], ...]:
        return tuple(item for item in self.terms.items() if item[0].startswith("?"))


def build_sketch_rules(definition: AgentDefinition) -> Rules:
    """Return the sketch, with features that are expressions over the predicates of `build_domain`."""
    names, expressions = [], []
    for feature in definition.sketch.list_features():
        if isinstance(feature, CellCount):
            concepts = [
                make_expression(
                    "c_some",
                    make_expression("r_primitive", f"channel-{channel}", 0, 1),
                    make_expression("c_one_of", format_value(value)),
                )
                for channel, value in feature.pattern
            ]
            names.append(f"cells-{_format_pattern(feature.pattern)}")
            expressions.append(
                make_expression("n_count", reduce(partial(make_expression, "c_and"), concepts))
            )
        else:
            register, constant = list_register_names(definition)[feature.index], format_value(feature.value)
            names.append(f"{register}-is-{constant}")
            concepts = [make_expression("c_one_of", constant), make_expression("c_primitive", register, 0)]
            expressions.append(make_expression("b_inclusion", *concepts))
    return Rules(tuple(names), tuple(expressions), definition.sketch.build_rules())


def build_domain(definition: AgentDefinition) -> Domain:
    model = definition.model
    rules = [
        (action, conditions, effect)
        for action, group in enumerate(model.orientation.groups)
        for conditions, effect in model.effect_trees[group].enumerate_rules()
        if effect != NO_EFFECT
        and all(
            (action == value) == is_equal
            for feature, value, is_equal in conditions
            if isinstance(feature, ActionIndex)
        )
    ]
    names = generate_schema_names([f"a{action + definition.first_action}" for action, _, _ in rules])
    schemas, predicates, constants = [], {}, dict[str, str]()
    for name, (action, conditions, effect) in zip(names, rules, strict=True):
        builder = _SchemaBuilder(definition, conditions, action)
        builder.add_effect(effect)
        schema = Schema(name, builder.list_parameters(), tuple(builder.preconditions), tuple(builder.effects))
        schemas.append(schema)
        constants |= {term: type_name for term, type_name in builder.terms.items() if term[0] != "?"}
        for (predicate, *terms), _ in schema.preconditions + schema.effects:
            if predicate != "=":
                predicates[predicate] = tuple(builder.terms[term] for term in terms)
    for node in (node for feature in build_sketch_rules(definition).features for node in feature.walk()):
        if node.constructor == "c_one_of":
            constants[node.arguments[0]] = "value"
        elif node.constructor.endswith("_primitive"):
            predicates[node.arguments[0]] = ("cell", "value") if node.kind == "role" else ("value",)
    types = dict.fromkeys(("cell", "direction", "value"), "object")
    return Domain("agent", predicates, tuple(schemas), types, constants)


def format_agent_domain(definition: AgentDefinition) -> str:
    domain = build_domain(definition)
    header = DOMAIN_HEADER + (GLOBAL_PREDICATE_NOTE if () in domain.predicates.values() else "")
    for value, direction in definition.model.orientation.headings.items():
        header += f"; (faces {format_value(value)} d{direction}) always holds.\n"
    for action, group in enumerate(definition.model.orientation.groups, definition.first_action):
        for cells in definition.model.slides[group].cell_pairs:
            old, new = (_format_pattern(tuple(enumerate(cell))) for cell in cells)
            header += f"; Beyond STRIPS: a{action} first slides over each cell {old} ahead, leaving {new}.\n"
    return header + format_domain(domain)


def format_endings(definition: AgentDefinition) -> str:
    """Return a line with a PDDL condition for each way to win or lose."""
    lines = []
    for conditions, ending in definition.model.ending_tree.enumerate_rules():
        if ending is not Ending.RUNNING:
            builder = _SchemaBuilder(definition, conditions, None)
            formula = f"(and {' '.join(map(format_literal, builder.preconditions))})"
            if parameters := " ".join(map(" - ".join, builder.list_parameters())):
                formula = f"(exists ({parameters}) {formula})"
            lines.append(f"{ending}: {formula}\n")
    return "".join(sorted(lines, reverse=True))
