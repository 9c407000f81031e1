"""Lifted STRIPS with types, constants, equality and negative preconditions.

Names are lower-case PDDL names. Variables start with "?". A type is a name, "object" at the root;
the type `(either a b)` is written "a|b".
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

type Atom = tuple[str, ...]
"""A predicate followed by its arguments. The predicate "=" is equality."""

type State = frozenset[Atom]

type Action = tuple[str, ...]
"""A ground action: the name of a schema followed by its objects."""

type Plan = tuple[Action, ...]


class Literal(NamedTuple):
    atom: Atom
    positive: bool = True


def split_type(type_name: str) -> list[str]:
    """Return the alternatives of an `either` type, or a plain type alone."""
    return type_name.split("|")


def join_types(type_names: Iterable[str]) -> str:
    """Return the `either` type of `type_names`, or the plain type if there is only one."""
    return "|".join(type_names)


def bind_atom(atom: Atom, binding: Mapping[str, str]) -> Atom:
    """Return `atom` with each argument that is a key of `binding` replaced by its value."""
    return (atom[0], *(binding.get(term, term) for term in atom[1:]))


def resolve_effects[Key](effects: Iterable[tuple[Key, bool]]) -> dict[Key, bool]:
    """Return the value of each atom after the ground `effects`. Add effects override delete effects."""
    values: dict[Key, bool] = {}
    for atom, positive in effects:
        values[atom] = positive or values.get(atom, False)
    return values


type CostExpression = float | Atom | Arithmetic
"""A number, a static function term, or an operation on those."""


@dataclass(frozen=True)
class Arithmetic:
    operator: str
    """One of + - * /."""
    operands: tuple[CostExpression, ...]


def list_function_terms(expression: CostExpression) -> list[Atom]:
    if isinstance(expression, Arithmetic):
        return [term for operand in expression.operands for term in list_function_terms(operand)]
    return [expression] if isinstance(expression, tuple) else []


@dataclass(frozen=True)
class Schema:
    """A lifted action. An atom that is both added and deleted stays true."""

    name: str
    parameters: tuple[tuple[str, str], ...]
    """Pairs of variable and type."""
    preconditions: tuple[Literal, ...]
    effects: tuple[Literal, ...]
    cost: CostExpression = 0
    """The amount by which it increases total-cost."""

    @property
    def cost_terms(self) -> tuple[Atom, ...]:
        """The function terms in `cost`. An action applies only where the problem gives them values."""
        return tuple(dict.fromkeys(list_function_terms(self.cost)))

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(variable for variable, _ in self.parameters)

    @property
    def effect_variables(self) -> list[str]:
        """The variables that occur in some effect."""
        return [name for name in self.variables if any(name in atom for atom, _ in self.effects)]


@dataclass(frozen=True)
class Domain:
    name: str
    predicates: Mapping[str, tuple[str, ...]]
    """The argument types of each predicate."""
    schemas: tuple[Schema, ...]
    types: Mapping[str, str] = field(default_factory=dict)
    """The parent of each type but "object"."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """The type of each constant."""

    @property
    def fluents(self) -> frozenset[str]:
        """The predicates that some effect changes. The others are static."""
        return frozenset(effect.atom[0] for schema in self.schemas for effect in schema.effects)


@dataclass(frozen=True)
class Problem:
    name: str
    objects: Mapping[str, str]
    """The type of each object, without the domain's constants."""
    init: State
    """Static and fluent atoms."""
    goal: tuple[Literal, ...] = ()
    """Empty if the problem has no goal."""
    defined_costs: Mapping[Atom, float] | None = None
    """The values of the ground cost terms, or None if actions apply without them."""
    has_cost_metric: bool = False
    """Whether a plan costs the sum of its actions' costs, instead of its length."""
