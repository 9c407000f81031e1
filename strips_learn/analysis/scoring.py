"""Precision and recall of a learned domain against a reference, and the validity of its plans."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from strips_learn.errors import OutOfTime, Refuted, TooManyStates
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.grounding.task import Task, ground_task
from strips_learn.model import Domain, Edge, Literal, Plan, Problem, Schema, State, StateGraph
from strips_learn.model.strips import bind_atom
from strips_learn.model.type_hierarchy import find_common_supertype, group_objects_by_type, list_supertypes
from strips_learn.search.planner import solve_problem
from strips_learn.state_space.batch_successors import generate_changes
from strips_learn.state_space.plan_validation import find_plan_violation
from strips_learn.utils.deadline import Deadline


class StateSample(NamedTuple):
    task: Task
    """A problem of the reference."""
    states: list[int]


class Counts(NamedTuple):
    """The numbers of items that both domains have, that the learned one has, and that the reference has."""

    common: int
    learned: int
    reference: int


@dataclass(frozen=True)
class Accuracy:
    """Precision and recall are means over the actions for which they are defined, or None if there is
    none.
    """

    precision: float | None
    recall: float | None
    actions: Mapping[str, Counts]

    @classmethod
    def from_counts(cls, actions: Mapping[str, Counts]) -> Accuracy:
        precisions = [counts.common / counts.learned for counts in actions.values() if counts.learned]
        recalls = [counts.common / counts.reference for counts in actions.values() if counts.reference]
        return cls(fmean(precisions) if precisions else None, fmean(recalls) if recalls else None, actions)


@dataclass(frozen=True)
class Score:
    transitions: Accuracy
    preconditions: Accuracy | None
    """None unless the learned actions have the names and parameter counts of the reference. So is
    `effects`.
    """
    effects: Accuracy | None
    problems: Mapping[str, str]
    """The outcome of each problem that was planned: "solved", "false plan", "no plan" or "out of time"."""
    matched_predicates: Mapping[str, str | None] = field(default_factory=dict)
    """The counterpart of each learned predicate that the reference lacks, or None if it was ignored."""
    has_own_encoding: bool = False
    """Whether `verify` confirmed the transitions over other predicates, so that nothing else is compared."""

    def _compute_share(self, outcome: str) -> float | None:
        return fmean(value == outcome for value in self.problems.values()) if self.problems else None

    @property
    def solved(self) -> float | None:
        """The share of problems for which the learned domain gives a plan that is valid in the reference."""
        return self._compute_share("solved")

    @property
    def false_plans(self) -> float | None:
        return self._compute_share("false plan")


def compare_literals(
    learned: Domain, reference: Domain, labels: Sequence[str]
) -> tuple[Accuracy, Accuracy] | tuple[None, None]:
    """Return the accuracy of the preconditions and of the effects of `labels`, with parameters paired in
    order.
    """
    own, expected = ({schema.name: schema for schema in domain.schemas} for domain in (learned, reference))
    if any(
        name not in expected or len(s.parameters) != len(expected[name].parameters) for name, s in own.items()
    ):
        return None, None

    def normalize_literals(schema: Schema | None, part: str) -> set[Literal]:
        if schema is None:
            return set()
        positions = {variable: f"?{index}" for index, variable in enumerate(schema.variables)}
        literals = [Literal(bind_atom(atom, positions), positive) for atom, positive in getattr(schema, part)]
        return {
            literal._replace(atom=tuple(sorted(literal.atom))) if literal.atom[0] == "=" else literal
            for literal in literals
        }

    def compare_part(part: str) -> Accuracy:
        counts = {}
        for name, schema in expected.items():
            if get_schema_label(name) in labels:
                predictions, references = (
                    normalize_literals(own.get(name), part),
                    normalize_literals(schema, part),
                )
                counts[name] = Counts(len(predictions & references), len(predictions), len(references))
        return Accuracy.from_counts(counts)

    return compare_part("preconditions"), compare_part("effects")


def translate_problem(problem: Problem, reference: Domain, learned: Domain) -> Problem:
    """Return `problem` with only the atoms that `learned` can express, and with objects of its types."""
    init = frozenset(atom for atom in problem.init if atom[0] in learned.predicates)
    goal = tuple(literal for literal in problem.goal if literal.atom[0] in (*learned.predicates, "="))
    objects = {**reference.constants, **problem.objects}
    if learned.types != reference.types:
        objects = _translate_types(objects, init, reference, learned)
    objects = {name: type_name for name, type_name in objects.items() if name not in learned.constants}
    return replace(problem, objects=objects, init=init, goal=goal)


def _translate_types(
    objects: Mapping[str, str], atoms: State, reference: Domain, learned: Domain
) -> dict[str, str]:
    """Return a type of `learned` for each of `objects`, whose types are those of `reference`.

    Types correspond if they have one name, or the same argument of a predicate or of an action with equal
    arity.
    """
    argument_lists = [
        (reference.predicates.get(name, ()), types) for name, types in learned.predicates.items()
    ]
    headers = {schema.name: tuple(dict(schema.parameters).values()) for schema in reference.schemas}
    action_lists = [(headers.get(s.name, ()), tuple(dict(s.parameters).values())) for s in learned.schemas]
    if (
        all(len(declared) == len(own) for declared, own in action_lists)
        and learned.types.keys() - reference.types.keys()
    ):
        argument_lists += action_lists
    counterparts = defaultdict(list)
    for declared_types, own_types in argument_lists:
        for declared, own in zip(declared_types, own_types, strict=False):
            counterparts[declared].append(own)
    counterparts.update({name: [name] for name in learned.types.keys() & reference.types.keys()})
    types = {}
    for name, type_name in objects.items():
        options = next(filter(None, map(counterparts.get, list_supertypes(reference, type_name))), ())
        types[name] = find_common_supertype(learned, options)
    for predicate, *arguments in sorted(atoms):
        for name, type_name in zip(arguments, learned.predicates[predicate], strict=False):
            if type_name in learned.types and types[name] in list_supertypes(learned, type_name):
                types[name] = type_name
    return types


def compare_transitions(
    learned: Domain, samples: Sequence[StateSample], labels: Sequence[str], deadline: Deadline
) -> Accuracy:
    """Compare the pairs of label and next state with those of the reference, in the states of `samples`."""
    common, predicted, expected = Counter[str](), Counter[str](), Counter[str]()
    for task, visited in samples:
        references = {
            (index, get_schema_label(action[0]), task.decode_state(state ^ successor))
            for index, state in enumerate(visited)
            for action, successor in task.get_successors(state)
            if successor != state
        }
        problem = translate_problem(task.problem, task.domain, learned)
        states = [task.decode_state(state) | task.static for state in visited]
        type_to_objects = group_objects_by_type(learned, problem)
        predictions = {
            (index, get_schema_label(schema.name), changes)
            for schema in learned.schemas
            for index, objects, changes in generate_changes(schema, states, type_to_objects, deadline)
            if _has_defined_cost(schema, objects, problem)
        }
        for counter, transitions in (
            (common, predictions & references),
            (predicted, predictions),
            (expected, references),
        ):
            counter.update(label for _, label, _ in transitions)
    return Accuracy.from_counts(
        {name: Counts(common[name], predicted[name], expected[name]) for name in labels}
    )


def _has_defined_cost(schema: Schema, objects: Sequence[str], problem: Problem) -> bool:
    if problem.defined_costs is None:
        return True
    binding = dict(zip(schema.variables, objects, strict=True))
    return all(bind_atom(term, binding) in problem.defined_costs for term in schema.cost_terms)


def sample_states(
    task: Task, walk_count: int, walk_length: int, seed: int, deadline: Deadline
) -> StateSample:
    """Return the distinct states of random walks from the initial state. A walk ends at a dead end."""
    states, generator = {task.initial: None}, random.Random(seed)
    for _ in range(walk_count):
        state = task.initial
        for _ in range(walk_length):
            deadline.check("sampling states")
            if successors := [successor for _, successor in task.get_successors(state) if successor != state]:
                state = generator.choice(successors)
                states[state] = None
    return StateSample(task, list(states))


def build_sample_graph(sample: StateSample) -> StateGraph:
    """Return the graph of all transitions from the states of `sample`. Its other nodes are unexpanded."""
    nodes = {state: index for index, state in enumerate(sample.states)}
    edges = dict.fromkeys(
        Edge(index, get_schema_label(action[0]), nodes.setdefault(successor, len(nodes)))
        for index, state in enumerate(sample.states)
        for action, successor in sample.task.get_successors(state)
        if successor != state
    )
    names, unexpanded = tuple(map(str, range(len(nodes)))), frozenset(range(len(sample.states), len(nodes)))
    return StateGraph(sample.task.problem.name, names, tuple(edges), unexpanded=unexpanded)


def evaluate_planning(learned: Domain, task: Task, deadline: Deadline) -> str:
    """Plan with `learned` for the problem of the reference `task`, and return one of `Score.problems`."""
    problem = translate_problem(task.problem, task.domain, learned)
    if problem.goal != task.problem.goal:
        return "no plan"
    try:
        plan = solve_problem(learned, problem, deadline).plan
    except Refuted:
        return "no plan"
    except OutOfTime, TooManyStates:
        return "out of time"
    if find_plan_violation(task.domain, task.problem, plan) is None:
        return "solved"
    return "solved" if _follow_plan(plan, ground_task(learned, problem), task) else "false plan"


def _follow_plan(plan: Plan, learned_task: Task, task: Task) -> bool:
    """Return whether the reference `task` has a plan with the same labels and states, whatever its
    arguments.
    """
    learned_state, state = learned_task.initial, task.initial
    for action in plan:
        learned_successor = dict(learned_task.get_successors(learned_state))[action]
        transition = get_schema_label(action[0]), learned_task.decode_state(learned_state ^ learned_successor)
        matches = [
            successor
            for own_action, successor in task.get_successors(state)
            if (get_schema_label(own_action[0]), task.decode_state(state ^ successor)) == transition
        ]
        if not matches:
            return False
        learned_state, state = learned_successor, matches[0]
    return task.is_goal(state)
