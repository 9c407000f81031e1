"""Expanded problems, and the selection of non-redundant ones for training."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import chain, islice, zip_longest

from strips_learn.errors import InputError, TooManyStates
from strips_learn.features.batch_evaluator import StateBatch
from strips_learn.features.problem_context import ProblemContext, Vocabulary
from strips_learn.formats.plans import format_action
from strips_learn.grounding.task import Task, ground_task
from strips_learn.model import Action, Atom, Domain, Problem
from strips_learn.model.expression import Expression
from strips_learn.model.strips import bind_atom
from strips_learn.policy_learning.problem_symmetry import AtomGraph, compute_orbit_representatives
from strips_learn.state_space.expansion import StateSpace, expand_state_space
from strips_learn.utils.deadline import Deadline

MAX_TOTAL_STATES = 500_000
MAX_SAMPLED_PROBLEMS = 24
MAX_SAMPLED_STATES = 320


class SkipReason(StrEnum):
    """Why a problem is not used for learning. The values are shown to the user."""

    ALREADY_SOLVED = "already solved"
    CONTAINED = "contained in another"
    ISOMORPHIC = "isomorphic to another"
    OVERSIZED = "oversized"
    TOTAL_STATE_LIMIT = f"beyond the first {MAX_TOTAL_STATES:,} states"
    UNSOLVABLE = "unsolvable"


class ExpandedProblem:
    """The state space of one problem. A node is an index into `states`, and node 0 is the initial state."""

    def __init__(self, name: str, context: ProblemContext, state_space: StateSpace):
        self.name, self.context = name, context
        self.task, self.states = state_space.task, state_space.states
        self.goal_distances = state_space.goal_distances
        """The distance to the nearest goal; None for a dead end. A node with a positive distance is alive."""
        self.successors = [
            tuple({target: None for target in targets if target != source})
            for source, targets in enumerate(state_space.successors)
        ]
        self.representatives: Sequence[int] = range(len(self.states))
        """For each node, the representative of its orbit under renamings of objects."""

    @cached_property
    def alive_nodes(self) -> list[int]:
        """The representatives of the alive nodes, in order of goal distance."""
        pairs = zip(self.representatives, self.goal_distances, strict=True)
        nodes = {representative: distance for representative, distance in pairs if distance}
        return sorted(nodes, key=nodes.__getitem__)

    @cached_property
    def _batch(self) -> StateBatch:
        return StateBatch([(self.context, self.states)])

    def evaluate_features(self, features: Sequence[Expression]) -> list[tuple[int, ...]]:
        rows = self._batch.evaluate_features(features).tolist()
        self._batch.clear_cache()
        return list(zip(*rows, strict=True)) if rows else [()] * len(self.states)

    def find_action(self, source: int, target: int) -> Action:
        transitions = self.task.get_successors(self.states[source])
        return next(action for action, state in transitions if state == self.states[target])

    def describe_state(self, node: int) -> str:
        return "{" + " ".join(map(format_action, sorted(self.task.decode_state(self.states[node])))) + "}"

    def describe_change(self, source: int, target: int) -> str:
        before, after = (self.task.decode_state(self.states[node]) for node in (source, target))
        signed = (("+", after - before), ("-", before - after))
        return " ".join(sign + format_action(atom) for sign, atoms in signed for atom in sorted(atoms))


@dataclass(frozen=True)
class TrainingData:
    vocabulary: Vocabulary
    problems: list[ExpandedProblem]
    """In order of state count."""
    skipped: dict[SkipReason, list[str]]
    """The names of the redundant or unusable problems, by reason."""

    def sample_states(self) -> list[tuple[ExpandedProblem, int]]:
        """Return a sample for pruning features, stratified by problem size and goal distance."""
        count = min(len(self.problems), MAX_SAMPLED_PROBLEMS)
        problems = [self.problems[(index + 1) * len(self.problems) // count - 1] for index in range(count)]
        rng = random.Random(0)
        sample: list[tuple[ExpandedProblem, int]] = []
        for index, problem in enumerate(problems):
            nodes = sorted(set(problem.representatives))
            rng.shuffle(nodes)
            by_distance: dict[int | None, list[int]] = {}
            for node in nodes:
                by_distance.setdefault(problem.goal_distances[node], []).append(node)
            interleaved = (
                (problem, node) for node in chain(*zip_longest(*by_distance.values())) if node is not None
            )
            sample += islice(interleaved, (MAX_SAMPLED_STATES - len(sample)) // (count - index))
        return sample


def build_training_data(
    domain: Domain,
    problems: Mapping[str, Problem],
    max_states: int,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> TrainingData:
    """Expand `problems`, except those that are isomorphic to another or to a part of its state space.

    Raises TooManyStates or InputError if none is usable.
    """
    vocabulary = Vocabulary(domain)
    training_data = TrainingData(vocabulary, [], {})
    detector = _DuplicateProblemDetector(domain)
    remaining_states = MAX_TOTAL_STATES
    for name in sorted(problems, key=lambda name: (len(problems[name].objects), len(problems[name].init))):
        progress(f"expanding {name}")
        reason: SkipReason | None = SkipReason.TOTAL_STATE_LIMIT
        if remaining_states > 0:
            task = ground_task(domain, problems[name], deadline)
            context = ProblemContext.from_problem(vocabulary, task.problem, task.atoms)
            is_solved = task.is_goal(task.initial)
            reason = SkipReason.ALREADY_SOLVED if is_solved else detector.find_skip_reason(context, task)
        if reason is None:
            try:
                expanded = ExpandedProblem(name, context, expand_state_space(task, max_states, deadline))
            except TooManyStates:
                reason, remaining_states = SkipReason.OVERSIZED, remaining_states - max_states // 2
            else:
                reason = SkipReason.UNSOLVABLE if expanded.goal_distances[0] is None else None
                remaining_states -= len(expanded.states)
        if reason:
            training_data.skipped.setdefault(reason, []).append(name)
        else:
            detector.add_problem(expanded)
            training_data.problems.append(expanded)
    if not training_data.problems:
        reasons = ", ".join(f"{len(names)} {reason}" for reason, names in training_data.skipped.items())
        if SkipReason.OVERSIZED in training_data.skipped:
            advice = f"give problems of at most {max_states:,} states, or raise --max-states"
            raise TooManyStates(f"no problem to learn from ({reasons}): {advice}")
        raise InputError(f"no problem to learn from ({reasons or 'none given'})")
    training_data.problems.sort(key=lambda expanded: len(expanded.states))
    return training_data


class _DuplicateProblemDetector:
    """The problems added so far, up to renaming. Call `add_problem` directly after `find_skip_reason`."""

    def __init__(self, domain: Domain):
        self._constants = domain.constants
        self._problem_keys: set[frozenset[Atom]] = set()
        self._static_key_to_states: dict[frozenset[Atom], list[tuple[dict[Atom, int], set[int]]]] = {}

    def find_skip_reason(self, context: ProblemContext, task: Task) -> SkipReason | None:
        initial = task.decode_state(task.initial)
        problem_graph = AtomGraph(context, {*context.static, *initial}, self._constants)
        canonical_names = problem_graph.compute_canonical_names()
        self._current_problem_key = _rename_atoms(problem_graph.atoms, canonical_names)
        if self._current_problem_key in self._problem_keys:
            return SkipReason.ISOMORPHIC
        self._static_graph = AtomGraph(context, context.static, self._constants)
        self._canonical_names = self._static_graph.compute_canonical_names()
        start = _rename_atoms(list(initial), self._canonical_names)
        self._static_key = _rename_atoms(self._static_graph.atoms, self._canonical_names)
        for atom_to_bit, states in self._static_key_to_states.get(self._static_key, ()):
            if start <= atom_to_bit.keys() and sum(map(atom_to_bit.__getitem__, start)) in states:
                return SkipReason.CONTAINED
        return None

    def add_problem(self, problem: ExpandedProblem) -> None:
        task = problem.task
        self._problem_keys.add(self._current_problem_key)
        atom_to_bit = {
            bind_atom(atom, self._canonical_names): 1 << index for atom, index in task.atom_to_index.items()
        }
        self._static_key_to_states.setdefault(self._static_key, []).append((atom_to_bit, set(problem.states)))
        images = (
            [task.atom_to_index.get(bind_atom(atom, renaming), -1) for atom in task.atoms]
            for renaming in self._static_graph.compute_automorphisms()
        )
        problem.representatives = compute_orbit_representatives(
            problem.states, [image for image in images if -1 not in image]
        )


def _rename_atoms(atoms: Sequence[Atom], names: Mapping[str, str]) -> frozenset[Atom]:
    return frozenset([bind_atom(atom, names) for atom in atoms])
