"""The ground actions and atoms that are reachable in the delete relaxation, by semi-naive evaluation.

Each schema's precondition is a conjunctive query, evaluated by hash joins over lists of rows. A round joins
only the atoms that the previous round added, so the work is about proportional to the size of the result.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice

from strips_learn.errors import InputTooLarge
from strips_learn.grounding import join
from strips_learn.grounding.join import HashIndex, JoinStep, Pattern, Projection, Row, index_rows
from strips_learn.model import Atom, Domain, Literal, Problem, Schema
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.utils.deadline import Deadline

MAX_GROUND_ACTIONS = 5_000_000
_ROWS_PER_DEADLINE_CHECK = 128


class SchemaQuery:
    """A relaxed precondition. Its answers are rows over `terms`: the name, parameters, then constants."""

    def __init__(self, schema: Schema, fluents: frozenset[str]):
        self.schema = schema
        atoms = [atom for atom, _ in (*schema.preconditions, *schema.effects)] + list(schema.cost_terms)
        required = [atom for atom, positive in schema.preconditions if positive]
        constrained_terms = {term for atom in required for term in atom}
        # A type is a static predicate with a name that PDDL cannot declare.
        typed = [
            pair for pair in schema.parameters if pair[1] != "object" or pair[0] not in constrained_terms
        ]
        type_atoms = [(f"- {type_name}", name) for name, type_name in typed]
        self.predicate_to_type = {f"- {type_name}": type_name for _, type_name in typed}
        constants = {term: None for atom in atoms + type_atoms for term in atom if term[0] != "?"}
        self.constant_terms = (schema.name, *constants)
        self.terms = (schema.name, *schema.variables, *constants)
        self.literals = [Literal(atom) for atom in dict.fromkeys(required + type_atoms)]
        self.triggers = [atom for atom, _ in self.literals if atom[0] in fluents]
        self.literals += [
            literal
            for literal in schema.preconditions
            if not literal.positive and literal.atom[0] not in fluents
        ]
        self.adds = [(atom[0], self.build_selector(atom)) for atom, positive in schema.effects if positive]
        self._plans: dict[Atom | None, tuple[list[JoinStep], Projection]] = {}

    def build_selector(self, terms: Iterable[str]) -> Projection:
        return join.build_selector(terms, self.terms)

    def get_plan(self, first: Atom | None) -> tuple[list[JoinStep], Projection]:
        """Return the steps that start with `first`, and the projection from their rows to answers."""
        if first not in self._plans:
            steps, terms = join.plan_join(self.literals, self.constant_terms, first)
            self._plans[first] = steps, join.build_selector(self.terms, terms)
        return self._plans[first]


_get_query = lru_cache(maxsize=512)(SchemaQuery)


class RelaxedReachability:
    """`atoms` maps each predicate to its reachable atoms; `rows` holds the answers of each of `queries`."""

    def __init__(self, domain: Domain, problem: Problem, deadline: Deadline, max_actions: int | None = None):
        fluents, objects = domain.fluents, group_objects_by_type(domain, problem)
        self.problem, self.deadline = problem, deadline
        self._max_actions = max_actions or MAX_GROUND_ACTIONS
        self.queries = [_get_query(schema, fluents) for schema in domain.schemas]
        self.rows: list[dict[Row, None]] = [{} for _ in self.queries]
        self.atoms: defaultdict[str, dict[Atom, None]] = defaultdict(dict)
        self._indexes: defaultdict[str, dict[Pattern, HashIndex]] = defaultdict(dict)
        for atom in problem.init:
            self.atoms[atom[0]][atom] = None
        self.atoms["="] = {("=", name, name): None for name in objects["object"]}
        for predicate, type_name in {
            pair for query in self.queries for pair in query.predicate_to_type.items()
        }:
            self.atoms[predicate] = {(predicate, name): None for name in objects[type_name]}
        delta = self._run_round(None)
        while delta:
            delta = self._run_round(delta)

    def _run_round(self, delta: dict[str, list[Atom]] | None) -> dict[str, list[Atom]]:
        """Find the actions that require an atom of `delta` (all, if None), and return their new atoms."""
        next_delta: dict[str, list[Atom]] = {}
        for query, answers in zip(self.queries, self.rows, strict=True):
            previous_count = len(answers)
            if delta is None:
                answers.update(self._evaluate_query(query, None, ()))
            else:
                for trigger in query.triggers:
                    if trigger[0] in delta:
                        answers.update(self._evaluate_query(query, trigger, delta[trigger[0]]))
            if len(answers) == previous_count:
                continue
            self._check_size(sum(map(len, self.rows)), query)
            rows = list(islice(reversed(answers), len(answers) - previous_count))
            for predicate, select in query.adds:
                relation = self.atoms[predicate]
                if new_atoms := [atom for atom in dict.fromkeys(map(select, rows)) if atom not in relation]:
                    relation.update(dict.fromkeys(new_atoms))
                    next_delta.setdefault(predicate, []).extend(new_atoms)
                    for pattern, index in self._indexes[predicate].items():
                        index_rows(new_atoms, pattern, index)
        return next_delta

    def _evaluate_query(
        self, query: SchemaQuery, trigger: Atom | None, delta: Iterable[Atom]
    ) -> dict[Row, None]:
        """Return the answers of `query` in which `trigger`, unless it is None, is an atom of `delta`."""
        self.deadline.check("grounding")
        steps, get_answer = query.get_plan(trigger)
        rows = [query.constant_terms]
        index: HashIndex | None
        for predicate, pattern, get_key, positive in steps:
            relation, indexes = self.atoms[predicate], self._indexes[predicate]
            if trigger is None and max(pattern) == join.BOUND:
                rows = [row for row in rows if (get_key(row) in relation) == positive]
            else:
                if trigger is not None:
                    trigger, index = None, index_rows(delta, pattern)
                elif (index := indexes.get(pattern)) is None:
                    index = indexes[pattern] = index_rows(relation, pattern)
                look_up = index.get
                if len(rows) * len(relation) > self._max_actions:
                    self._check_size(sum([len(look_up(get_key(row), ())) for row in rows]), query)
                rows = [
                    row + values for row in self._iterate_rows(rows) for values in look_up(get_key(row), ())
                ]
            if not rows:
                break
        answers = dict.fromkeys(map(get_answer, self._iterate_rows(rows)))
        if (defined_costs := self.problem.defined_costs) is not None:
            for select in map(query.build_selector, query.schema.cost_terms):
                answers = {row: None for row in answers if select(row) in defined_costs}
        return answers

    def _iterate_rows(self, rows: list[Row]) -> Iterable[Row]:
        """Return `rows` as an iterable that raises OutOfTime soon after the deadline."""

        def generate_batches() -> Iterator[list[Row]]:
            for start in range(0, len(rows), _ROWS_PER_DEADLINE_CHECK):
                self.deadline.check("grounding")
                yield rows[start : start + _ROWS_PER_DEADLINE_CHECK]

        return chain.from_iterable(generate_batches()) if len(rows) > _ROWS_PER_DEADLINE_CHECK else rows

    def _check_size(self, row_count: int, query: SchemaQuery) -> None:
        self.deadline.check("grounding")
        if row_count > self._max_actions:
            raise InputTooLarge(
                f"problem {self.problem.name} is too large: grounding action {query.schema.name} "
                f"passes the limit of {self._max_actions:,} ground actions"
            )
