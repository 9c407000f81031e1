"""Lifting a plan for one goal literal into a macro rule, by goal regression.

Each action gets variables of its own. Two variables are unified only if a causal link of the plan requires
it, so the rule is the most general one that the plan explains.
"""

from collections.abc import Sequence

from strips_learn.model import Action, Atom, Domain, Literal
from strips_learn.model.goal_rules import MacroRule
from strips_learn.model.strips import bind_atom
from strips_learn.state_space.conjunctive_query import collect_variables, is_variable


class _Unifier:
    """A substitution, and the `values` of the variables in the plan."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        self._substitution: dict[str, str] = {}

    def resolve(self, atom: Atom) -> Atom:
        return tuple(map(self._resolve_term, atom))

    def _resolve_term(self, term: str) -> str:
        while term in self._substitution:
            term = self._substitution[term]
        return term

    def unify(self, first: Atom, second: Atom) -> None:
        """`first` and `second` must have the same instance under `values`."""
        for pair in zip(first, second, strict=True):
            left, right = sorted(map(self._resolve_term, pair), key=is_variable)
            if left != right:
                self._substitution[right] = left


def regress_goal(domain: Domain, goal: Literal, plan: Sequence[Action]) -> MacroRule:
    """Return the rule for `plan`, which is valid in some state and has an action that achieves `goal`."""
    schemas, fluents, unifier = {schema.name: schema for schema in domain.schemas}, domain.fluents, _Unifier()
    goal_variables = {f"?goal-{index}": name for index, name in enumerate(goal.atom[1:])}
    unifier.values |= goal_variables
    lifted_goal = Literal((goal.atom[0], *goal_variables), goal.positive)
    required = {goal: lifted_goal}
    """The regressed condition: each ground literal with its lifted form."""
    static: list[Literal] = []
    actions: list[Action] = []
    threats: list[tuple[Atom, Atom]] = []
    for index, action in reversed(list(enumerate(plan))):
        schema = schemas[action[0]]
        renaming = {name: f"{name}-{index}-" for name in schema.variables}
        unifier.values |= zip(renaming.values(), action[1:], strict=True)
        actions.append((schema.name, *renaming.values()))
        effects = [Literal(bind_atom(atom, renaming), positive) for atom, positive in schema.effects]
        for atom, positive in effects:
            if supported := required.pop(Literal(bind_atom(atom, unifier.values), positive), None):
                unifier.unify(supported.atom, atom)
        threats += [
            (atom, other.atom)
            for atom, positive in effects
            for other in required.values()
            if other.atom[0] == atom[0] and other.positive != positive
        ]
        for atom, positive in schema.preconditions:
            literal = Literal(bind_atom(atom, renaming), positive)
            if atom[0] not in fluents:
                static.append(literal)
            else:
                ground = Literal(bind_atom(literal.atom, unifier.values), positive)
                unifier.unify(required.setdefault(ground, literal).atom, literal.atom)
    conditions = [*required.values(), *static]
    for threat in threats:
        pairs = zip(*map(unifier.resolve, threat), strict=True)
        differing = [pair for pair in pairs if len({unifier.values.get(term, term) for term in pair}) == 2]
        # If the atoms differ in several arguments, a violation is rare, and is detected on application.
        if len(differing) == 1:
            conditions.append(Literal(("=", *differing[0]), False))
    return _rename_variables(
        Literal(unifier.resolve(lifted_goal.atom), goal.positive),
        [Literal(unifier.resolve(atom), positive) for atom, positive in conditions],
        [unifier.resolve(action) for action in reversed(actions)],
    )


def _rename_variables(goal: Literal, conditions: list[Literal], actions: list[Action]) -> MacroRule:
    """Return the rule in a canonical form, so that rules that differ only in variable names are equal."""
    renaming = {name: f"?x{n}" for n, name in enumerate(collect_variables([goal.atom, *actions]), 1)}
    renamed = {Literal(bind_atom(atom, renaming), positive) for atom, positive in conditions}
    renamed = {Literal(("=", *sorted(x.atom[1:])), x.positive) if x.atom[0] == "=" else x for x in renamed}
    return MacroRule(
        Literal(bind_atom(goal.atom, renaming), goal.positive),
        tuple(sorted(renamed, key=lambda literal: (not literal.positive, literal.atom))),
        tuple(bind_atom(action, renaming) for action in actions),
    )
