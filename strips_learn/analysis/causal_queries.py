"""Causal queries on a model: prediction, intervention and counterfactual."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from strips_learn.analysis.step_classification import APPLIED, NOT_SEEN, StepClassifier
from strips_learn.errors import InputError
from strips_learn.formats.plans import format_action
from strips_learn.grounding.invariants import find_invariants
from strips_learn.grounding.task import evaluate_atom, ground_task
from strips_learn.grounding.truth_table import TruthTable, ground_literals
from strips_learn.model import Action, Instance, Literal, Model, Problem, State, StateGraph

type Step = Action | Literal | str
"""A ground action, a literal to set by intervention, or an edge label."""


class StepResult(NamedTuple):
    step: Step
    action: Action | None
    """The applied action, or None for an intervention or an inapplicable step."""
    unmet_preconditions: tuple[Literal, ...]
    changes: tuple[Literal, ...]
    node: str | None
    """The node of the resulting state, if the graph has one."""
    status: str = APPLIED
    """One of "applied", "not applicable", "no effect" (a self-loop) and "not seen" (the data cannot tell)."""


@dataclass(frozen=True)
class Rollout:
    """The results of a sequence of steps, and the final state."""

    step_results: tuple[StepResult, ...]
    state: State
    """Static and fluent atoms."""
    node: str | None
    applicable_actions: tuple[Action, ...]
    """The actions that would change the state."""
    is_goal: bool | None
    violated_invariants: tuple[str, ...]
    is_terminal: bool = False
    """Whether the graph marks `node` as the end of an episode."""

    @property
    def is_undecided(self) -> bool:
        """Whether a step was not seen. The other fields then assume that it changes nothing."""
        return any(result.status == NOT_SEEN for result in self.step_results)


@dataclass(frozen=True)
class CausalAnswer:
    question: str
    """One of "prediction", "intervention" and "counterfactual"."""
    start: str | None
    rollout: Rollout
    baseline: Rollout | None
    """The rollout without interventions or, for a counterfactual, with the actual step."""
    fluents: frozenset[str]
    intervention_count: int = 0
    """The number of initial step results that are interventions before step 1."""

    @property
    def differences(self) -> tuple[Literal, ...]:
        """The literals that hold at the end but not at the end of the baseline."""
        return _compute_changes(self.baseline.state, self.rollout.state) if self.baseline else ()


def answer_query(
    model: Model,
    subject: Instance | Problem,
    start: int | None,
    interventions: Sequence[Literal],
    steps: Sequence[Step],
    instead: tuple[int, Step] | None = None,
) -> CausalAnswer:
    """Apply `interventions` and then `steps`, from the node `start` or the initial state.

    `instead` is a 1-based step number and its replacement.
    """
    if instead and not 1 <= instead[0] <= len(steps):
        raise InputError(f"there is no step {instead[0]} to replace: the trace has {len(steps)}")
    simulator, steps = _RolloutSimulator(model, subject), [*interventions, *steps]
    state = simulator.problem.init
    if start is not None and isinstance(subject, Instance):
        state = simulator.static | subject.states[start]
    rollout, baseline, question = simulator.run_steps(state, steps), None, "prediction"
    hints = [result.action for result in rollout.step_results]
    if instead:
        number, step = instead[0] + len(interventions), instead[1]
        hints[number - 1] = None
        baseline, question = rollout, "counterfactual"
        rollout = simulator.run_steps(state, [*steps[: number - 1], step, *steps[number:]], hints)
    elif any(isinstance(step, Literal) for step in steps):
        indices = [index for index, step in enumerate(steps) if not isinstance(step, Literal)]
        action_steps = [steps[index] for index in indices]
        baseline = simulator.run_steps(state, action_steps, [hints[index] for index in indices])
        question = "intervention"
    start_name = simulator.find_node(state)
    return CausalAnswer(question, start_name, rollout, baseline, simulator.fluents, len(interventions))


class _RolloutSimulator:
    def __init__(self, model: Model, subject: Instance | Problem):
        self.model, self.fluents = model, model.domain.fluents
        self.problem = subject.problem if isinstance(subject, Instance) else subject
        self.static = frozenset(atom for atom in self.problem.init if atom[0] not in self.fluents)
        self.schemas = {schema.name: schema for schema in model.domain.schemas}
        self.invariants = find_invariants(model)
        self.state_to_node: dict[State, str] = {}
        self.classifier = StepClassifier(model, subject)
        self.terminal_states: set[State] = set()
        if isinstance(subject, Instance):
            graph = subject.graph
            self.terminal_states = {subject.states[node] for node in graph.terminal}
            for node in sorted(range(len(graph.nodes)), key=graph.ambiguous.__contains__):
                self.state_to_node.setdefault(subject.states[node], graph.nodes[node])

    def find_node(self, state: State) -> str | None:
        return self.state_to_node.get(state - self.static) if self.static <= state else None

    def run_steps(self, state: State, steps: Sequence[Step], hints: Sequence[Action | None] = ()) -> Rollout:
        """Simulate `steps`. `hints` holds, for each step, the action that resolves an ambiguous label."""
        task = ground_task(self.model.domain, replace(self.problem, init=state))
        bits, results = task.initial, []
        for index, step in enumerate(steps):
            previous_state, action = state, None
            if isinstance(step, Literal):
                state = state | {step.atom} if step.positive else state - {step.atom}
                task = ground_task(self.model.domain, replace(self.problem, init=state))
                bits = task.initial
            else:
                successors = dict(task.get_successors(bits))
                if isinstance(step, str):
                    moves = {key: successor for key, successor in successors.items() if successor != bits}
                    action = self._resolve_label(step, moves, hints[index] if hints else None, previous_state)
                elif step in successors:
                    action = step
                if action:
                    bits = successors[action]
                    state = task.static | task.decode_state(bits)
            unmet: tuple[Literal, ...] = ()
            node, status = self.find_node(state), APPLIED
            if not action and not isinstance(step, Literal):
                unmet = () if isinstance(step, str) else tuple(self._find_unmet_preconditions(step, state))
                status = self.classifier.classify_step(None if node is None else state - self.static, step)
            changes = _compute_changes(previous_state, state)
            results.append(StepResult(step, action, unmet, changes, node, status))
        applicable = tuple(action for action, successor in task.get_successors(bits) if successor != bits)
        is_goal = task.is_goal(bits) if self.problem.goal else None
        node = self.find_node(state)
        is_terminal = node is not None and state - self.static in self.terminal_states
        violated = self._find_violated_invariants(state)
        return Rollout(tuple(results), state, node, applicable, is_goal, violated, is_terminal)

    def _resolve_label(
        self, label: str, moves: dict[Action, int], hint: Action | None, state: State
    ) -> Action | None:
        candidates = {
            action: successor for action, successor in moves.items() if self.model.labels[action[0]] == label
        }
        if hint in candidates:
            return hint
        if len(set(candidates.values())) > 1:
            listing = " ".join(map(format_action, list(candidates)[:10]))
            listing += " ..." if len(candidates) > 10 else ""
            node = self.find_node(state)
            location = "" if node is None else f" at node {node}"
            raise InputError(f"{label!r} has several outcomes{location}; give one of {listing}")
        return next(iter(candidates), None)

    def _find_unmet_preconditions(self, action: Action, state: State) -> Iterator[Literal]:
        schema = self.schemas[action[0]]
        for literal in ground_literals(schema, action, schema.preconditions):
            if evaluate_atom(literal.atom, state) != literal.positive:
                yield literal

    def _find_violated_invariants(self, state: State) -> tuple[str, ...]:
        instance = Instance(StateGraph("", ("",), ()), self.problem, (state,), ())
        table = TruthTable(instance, self.problem.objects, dict.fromkeys(state, 1), {})
        domain = self.model.domain
        return tuple(invariant.text for invariant in self.invariants if not invariant.holds_in(domain, table))


def _compute_changes(old: State, new: State) -> tuple[Literal, ...]:
    return (*map(Literal, sorted(new - old)), *(Literal(atom, False) for atom in sorted(old - new)))
