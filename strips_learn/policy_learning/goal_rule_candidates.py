"""The hypothesis space of goal orderings and eager rules, generated from the domain and its problems."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import filterfalse, permutations, product

from strips_learn.model import Domain, Literal, Problem, Schema
from strips_learn.model.goal_rules import EagerRule, GoalOrdering, GoalPattern, get_type_predicate
from strips_learn.state_space.lifted_task import create_type_atoms


class CandidateGenerator:
    """Two argument positions are linked by a candidate only if some object of `problems` occurs at both."""

    def __init__(self, domain: Domain, problems: Sequence[Problem]):
        self._domain = domain
        fluents = domain.fluents
        self._goal_objects: defaultdict[Literal, defaultdict[str, set[tuple[int, str]]]] = defaultdict(
            lambda: defaultdict(set)
        )
        """For each lifted goal and each of its variables, the pairs of problem index and object."""
        self._static_objects: defaultdict[tuple[str, int], set[tuple[int, str]]] = defaultdict(set)
        for index, problem in enumerate(problems):
            for atom, positive in problem.goal:
                variables = [f"?x{position}" for position in range(1, len(atom))]
                objects = self._goal_objects[Literal((atom[0], *variables), positive)]
                for variable, name in zip(variables, atom[1:], strict=True):
                    objects[variable].add((index, name))
            for atom in problem.init:
                if atom[0] not in fluents:
                    for position in range(1, len(atom)):
                        self._static_objects[atom[0], position].add((index, atom[position]))
            for predicate, name in create_type_atoms(domain, problem):
                self._static_objects[predicate, 1].add((index, name))
        self._goals = sorted(self._goal_objects)

    def _get_static_predicates(self, arity: int) -> list[str]:
        names = [name for name, types in self._domain.predicates.items() if len(types) == arity]
        return names + list(map(get_type_predicate, self._domain.types if arity == 1 else ()))

    def generate_orderings(self) -> Iterator[GoalOrdering]:
        """Yield orderings by a shared argument, a binary or unary static atom, and by predicate."""
        for earlier, later in product(self._goals, repeat=2):
            for first, second in product(earlier.atom[1:], later.atom[1:]):
                first_objects, second_objects = (
                    self._goal_objects[earlier][first],
                    self._goal_objects[later][second],
                )
                if first_objects & second_objects and (earlier, first) != (later, second):
                    yield GoalOrdering(GoalPattern(earlier), GoalPattern(_rename_apart(later, second, first)))
                for name, positions in product(self._get_static_predicates(2), ((1, 2), (2, 1))):
                    if (
                        first_objects & self._static_objects[name, positions[0]]
                        and second_objects & self._static_objects[name, positions[1]]
                    ):
                        link = Literal((name, first, "?z") if positions[0] == 1 else (name, "?z", first))
                        yield GoalOrdering(
                            GoalPattern(earlier, (link,)), GoalPattern(_rename_apart(later, second, "?z"))
                        )
        for goal in self._goals:
            for variable, name in product(goal.atom[1:], self._get_static_predicates(1)):
                objects = self._goal_objects[goal][variable]
                if set() < objects & self._static_objects[name, 1] < objects:
                    for positive in (True, False):
                        yield GoalOrdering(
                            GoalPattern(goal, (Literal((name, variable), positive),)),
                            GoalPattern(
                                _rename_apart(goal, variable, "?z"), (Literal((name, "?z"), not positive),)
                            ),
                        )
        for earlier, later in permutations(self._goals, 2):
            yield GoalOrdering(GoalPattern(earlier), GoalPattern(_rename_apart(later, "", "")))

    def generate_eager_rules(self) -> Iterator[EagerRule]:
        """Yield each schema: if it achieves an open goal, if a parameter is in one, and unconditionally.

        Schemas with more preconditions come first, since they can use resources that others would waste.
        """
        schemas = sorted(
            filterfalse(_is_movement, self._domain.schemas), key=lambda schema: -len(schema.preconditions)
        )
        for schema, goal in product(schemas, self._goals):
            for effect in schema.effects:
                if (effect.atom[0], effect.positive) == (goal.atom[0], goal.positive):
                    yield EagerRule((schema.name, *schema.variables), effect)
        for schema in schemas:
            action = (schema.name, *schema.variables)
            for goal, (parameter, type_name) in product(self._goals, schema.parameters):
                for variable in goal.atom[1:2]:
                    objects = self._goal_objects[goal][variable]
                    if objects & self._static_objects[get_type_predicate(type_name), 1]:
                        yield EagerRule(action, _rename_apart(goal, variable, parameter))
            yield EagerRule(action)


def _is_movement(schema: Schema) -> bool:
    """Return whether `schema` adds and deletes the same predicates, so that eager use is a random walk."""
    added, deleted = (
        {atom[0] for atom, positive in schema.effects if positive == sign} for sign in (True, False)
    )
    return added == deleted


def _rename_apart(goal: Literal, variable: str, replacement: str) -> Literal:
    """Substitute `replacement` for `variable` in `goal`, and new names for its other variables."""
    terms = [replacement if term == variable else term.replace("?x", "?other") for term in goal.atom[1:]]
    return Literal((goal.atom[0], *terms), goal.positive)
