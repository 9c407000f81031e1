"""A planning task that is never grounded: one mutable state, and schemas evaluated as queries on it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from strips_learn.grounding.join import build_selector
from strips_learn.model import Action, Atom, Domain, Literal, Problem, Schema
from strips_learn.model.goal_rules import get_type_predicate
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.state_space.conjunctive_query import ConjunctiveQuery, is_variable
from strips_learn.state_space.indexed_state import IndexedState, order_objects


class GroundAction(NamedTuple):
    """An instance of a schema. No atom is in both `add_effects` and `delete_effects`."""

    action: Action
    positive_preconditions: list[Atom]
    negative_preconditions: list[Atom]
    add_effects: list[Atom]
    delete_effects: list[Atom]


def create_type_atoms(domain: Domain, problem: Problem) -> list[Atom]:
    """Return an atom for each object and each of its types, including the unions that parameters have."""
    type_to_objects = group_objects_by_type(domain, problem)
    type_names = {
        *domain.types,
        *(type_name for schema in domain.schemas for _, type_name in schema.parameters),
    }
    return [
        (predicate, name)
        for type_name in type_names
        for predicate in [get_type_predicate(type_name)]
        for name in type_to_objects[type_name]
    ]


def _get_cost_atom(term: Atom) -> Atom:
    return (f":cost {term[0]}", *term[1:])


class Operator:
    """A schema compiled for rows over `layout`: its name, its parameters, then predicates and constants.

    `conditions` are the preconditions and the `implicit_conditions`: one literal for the type of each
    parameter and, if the problem `has_costs`, one for each cost term, which must have a value.
    """

    def __init__(self, schema: Schema, has_costs: bool):
        self.schema = schema
        self.type_atoms = {
            name: (get_type_predicate(type_name), name) for name, type_name in schema.parameters
        }
        cost_atoms = map(_get_cost_atom, schema.cost_terms if has_costs else ())
        self.implicit_conditions = tuple(map(Literal, (*self.type_atoms.values(), *cost_atoms)))
        self.conditions = (*schema.preconditions, *self.implicit_conditions)
        terms = chain.from_iterable(atom for atom, _ in (*self.conditions, *schema.effects))
        self._words = tuple(term for term in dict.fromkeys(terms) if not is_variable(term))
        self.layout = (schema.name, *schema.variables, *self._words)
        self._getters = [
            [build_selector(atom, self.layout) for atom, positive in literals if positive == sign]
            for literals in (schema.preconditions, schema.effects)
            for sign in (True, False)
        ]

    def instantiate(self, row: Sequence[str]) -> GroundAction:
        """Return the ground action with which `row` starts."""
        action = tuple(row[: 1 + len(self.schema.parameters)])
        row = action + self._words
        positive, negative, added, deleted = self._getters
        add_effects = [get_atom(row) for get_atom in added]
        return GroundAction(
            action,
            [get_atom(row) for get_atom in positive],
            [get_atom(row) for get_atom in negative],
            add_effects,
            [atom for get_atom in deleted if (atom := get_atom(row)) not in add_effects],
        )


class LiftedTask:
    """`state` is the result of applying `trail` to the initial state.

    It also holds equality, types and defined costs, under predicates that PDDL cannot declare.
    """

    def __init__(self, domain: Domain, problem: Problem):
        self.domain, self.problem = domain, problem
        has_costs = problem.defined_costs is not None
        self.operators = {schema.name: Operator(schema, has_costs) for schema in domain.schemas}
        names = [*domain.constants, *problem.objects]
        type_atoms = create_type_atoms(domain, problem)
        objects = order_objects(names, chain(problem.init, (atom for atom, _ in problem.goal)))
        equalities = [("=", name, name) for name in names]
        cost_atoms = map(_get_cost_atom, problem.defined_costs or ())
        self.state = IndexedState(objects, chain(problem.init, type_atoms, equalities, cost_atoms))
        self.trail: list[GroundAction] = []
        self._changes: list[tuple[list[Atom], list[Atom]]] = []
        self._cache: dict[object, object] = {}

    def get_cached[T](self, key: object, create: Callable[[], T]) -> T:
        """Return the result of the first call of `create` under `key`. It lives as long as the task."""
        if key not in self._cache:
            self._cache[key] = create()
        return self._cache[key]  # type: ignore[return-value]

    def get_query(
        self, literals: tuple[Literal, ...], bound: Collection[str] = (), prefix: tuple[str, ...] = ()
    ) -> ConjunctiveQuery:
        key = literals, frozenset(bound), prefix
        return self.get_cached(key, lambda: ConjunctiveQuery(self.state, literals, bound, prefix))

    def instantiate(self, action: Action) -> GroundAction:
        return self.operators[action[0]].instantiate(action)

    def holds(self, literal: Literal) -> bool:
        return (literal[0] in self.state.atoms) == literal[1]

    def is_applicable(self, action: GroundAction) -> bool:
        atoms = self.state.atoms
        return atoms.issuperset(action.positive_preconditions) and atoms.isdisjoint(
            action.negative_preconditions
        )

    def iterate_applicable_actions(self) -> Iterator[GroundAction]:
        """Yield the actions that are applicable in the current state."""
        for operator in self.operators.values():
            for row in self.get_query(operator.conditions, (), operator.layout).find_rows({}):
                yield operator.instantiate(row)

    def apply(self, action: GroundAction) -> None:
        """Append `action` to the trail. Its preconditions are not checked."""
        state, added, removed = self.state, [], []
        for atom in action.delete_effects:
            if atom in state.atoms:
                state.remove(atom)
                removed.append(atom)
        for atom in action.add_effects:
            if atom not in state.atoms:
                state.add(atom)
                added.append(atom)
        state.step_count += 1
        self.trail.append(action)
        self._changes.append((added, removed))

    def roll_back(self, length: int) -> None:
        """Undo actions until the trail has `length` actions."""
        while len(self.trail) > length:
            self.trail.pop()
            added, removed = self._changes.pop()
            for atom in added:
                self.state.remove(atom)
            for atom in removed:
                self.state.add(atom)
